"""Whatever a user names as a game: a scenario file, a table of payoffs, or a built-in example."""

import os
import tomllib
from importlib import resources
from pathlib import Path

from cajole.errors import InputError, choose
from cajole.files.scenario_file import from_document
from cajole.files.text import opened
from cajole.simulation.scenario import Scenario

MOST_SCENARIO_BYTES = 20_000_000


def example_scenarios() -> dict[str, str]:
    """The built-in examples.

    Returns:
        By name, the text of a scenario file whose first line describes it.
    """
    files = sorted((resources.files("cajole") / "examples").iterdir(), key=lambda file: file.name)
    return {Path(file.name).stem: file.read_text(encoding="utf-8") for file in files if file.name.endswith(".toml")}


def read_scenario(source: str | os.PathLike[str]) -> Scenario:
    """The scenario in a .toml or .nfg file or a payoff table, or the built-in example of that name."""
    path = Path(source)
    if not path.suffix and not path.is_file():
        return from_text(choose("example", os.fspath(source), example_scenarios()), Path())
    if path.suffix.lower() == ".toml":
        with opened(path, MOST_SCENARIO_BYTES) as file:
            return from_text(file.read(), path.parent)
    from cajole.files.game_file import read_game_file

    game = read_game_file(path)
    return Scenario(game, title=game.title or path.name)


def from_text(text: str, folder: Path) -> Scenario:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error!s:.200}. Formulas and names go in straight quotes.") from None
    return from_document(document, folder)
