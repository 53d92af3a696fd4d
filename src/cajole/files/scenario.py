"""Whatever a user names as a game: a scenario file, a table of payoffs, or a built-in example."""

import os
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cajole.errors import InputError, at, choose, unknown
from cajole.files.text import opened

if TYPE_CHECKING:
    from cajole.payments.scenario import PaymentScenario
    from cajole.simulation.scenario import DeceptionScenario

    Scenario = DeceptionScenario | PaymentScenario

MOST_SCENARIO_BYTES = 20_000_000

_CONTINUOUS_KEYS = ("players", "market", "leaks")
_PAYMENT_KEYS = ("auction", "game", "payments")


def example_scenarios() -> dict[str, str]:
    """The built-in examples by name, each as the text of a scenario file whose first line describes it."""
    files = sorted((resources.files("cajole") / "examples").iterdir(), key=lambda file: file.name)
    return {Path(file.name).stem: file.read_text(encoding="utf-8") for file in files if file.name.endswith(".toml")}


def read_scenario(source: str | os.PathLike[str]) -> "Scenario":
    """The scenario in a .toml or .nfg file or a payoff table, or the built-in example of that name."""
    path = Path(source)
    if not path.suffix and not path.is_file():
        return from_text(choose("example", os.fspath(source), example_scenarios()), Path())
    if path.suffix.lower() == ".toml":
        with opened(path, MOST_SCENARIO_BYTES) as file:
            return from_text(file.read(), path.parent)
    from cajole.files.game_file import read_game_file
    from cajole.payments.scenario import PaymentScenario

    game = read_game_file(path)
    return PaymentScenario(game, title=game.title or path.name)


def from_text(text: str, folder: Path) -> "Scenario":
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error!s:.200}. Formulas and names go in straight quotes.") from None
    return from_document(document, folder)


def from_document(document: Mapping[str, Any], folder: Path) -> "Scenario":
    """The scenario that a file's contents describe. Files that it names are looked for in `folder`."""
    if any(key in document for key in _CONTINUOUS_KEYS):
        from cajole.files.deception_scenario import deception_scenario

        return deception_scenario(document, folder)
    if any(key in document for key in _PAYMENT_KEYS):
        from cajole.files.payment_scenario import payment_scenario

        return payment_scenario(dict(document), folder)
    with at("the scenario has no [players], [market], [auction] or [game]"):
        for key in document.keys() - {"title", "cap", "parameters", "quantities", "learning", "simulation"}:
            raise unknown("table", key, (*_CONTINUOUS_KEYS, *_PAYMENT_KEYS))
        raise InputError("add one. `cajole examples NAME` prints a scenario to start from.")
