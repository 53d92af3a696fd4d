"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cajole.errors import InputError

GAME_HELP = "A scenario .toml, a Gambit .nfg, a payoff table (.csv, .xlsx, .parquet), or a built-in example."


def count(text: str) -> int:
    """A whole number, also written as 1e6 or 100_000."""
    try:
        if (value := float(text)).is_integer():
            return int(value)
    except ValueError:
        pass
    raise typer.BadParameter(f"expected a whole number such as 100000 or 1e5, got {text!r}.")


def radii(text: str) -> float | list[float]:
    """One radius, or several separated by commas."""
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--radius {text}: write a number such as 0.25, or several with commas between.") from None
    return numbers if len(numbers) > 1 else numbers[0]


def _example_names(typed: str) -> list[str]:
    from cajole.files.game_file import GAME_SUFFIXES
    from cajole.files.scenario import example_scenarios

    files = [path.name for path in Path().iterdir() if path.name.lower().endswith((".toml", *GAME_SUFFIXES))]
    return [name for name in [*example_scenarios(), *files] if name.startswith(typed)]


Game = Annotated[str, typer.Argument(metavar="GAME", help=GAME_HELP, autocompletion=_example_names)]
Games = Annotated[list[str], typer.Argument(metavar="GAME...", help=GAME_HELP, autocompletion=_example_names)]
Example = Annotated[str | None, typer.Argument(metavar="[NAME]", autocompletion=_example_names)]
Rounds = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Rounds in each run, such as 1e6.")]
Runs = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Independent runs.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Decides every random number.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="All cores by default. Changes no result.")]
Learner = Annotated[str | None, typer.Option(metavar="NAME", help="Give every player this learner, such as thompson.")]
Device = Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to simulate: on the processor or a GPU.")]
Precision = Annotated[str, typer.Option(metavar="float64|float32", help="The numbers to simulate in.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained report.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Details = Annotated[bool, typer.Option("--details", help="Also print theorems, constants and conditions.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def axes(specifications: list[str]) -> dict[str, str]:
    """The `--vary` options, as the text of the values by path."""
    varied: dict[str, str] = {}
    for specification in specifications:
        path, equals, values = (part.strip() for part in specification.partition("="))
        if not (path and equals):
            raise InputError(f"--vary {specification}: write PATH=START:STOP:COUNT or PATH=a,b,c.")
        if path in varied:
            raise InputError(f"--vary names {path} twice. Give each path once.")
        varied[path] = values
    return varied
