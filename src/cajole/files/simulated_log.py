"""Writing a simulated run as a log."""

import csv
import os

import numpy as np

from cajole.checks import MOST_RUNS, as_count
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.games.game import Game
from cajole.results import writing
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario, as_scenario
from cajole.simulation.simulator import EngineSimulator

DIGITS = 14
CELLS_PER_WRITE = 1 << 16


def write_log(
    scenario: Scenario | Game, path: str | os.PathLike[str], *, run: int = 0, overwrite: bool = False
) -> None:
    """Write every round of one run as a CSV file that `detect` reads.

    Args:
        scenario: A scenario or a bare game, in which every player has continuous actions.
        path: The file.
        run: Which run, counted from 0.
        overwrite: Whether to replace a file that exists.
    """
    scenario = as_scenario(scenario)
    if any(actions.finite for actions in scenario.played.sets):
        raise InputError("only a continuous game has dithers to log. Leave out the log.")
    columns = _log_columns(scenario)
    row = ",".join([f"%.{DIGITS}g"] * (1 + len(columns))) + "\n"
    with writing(path, overwrite=overwrite) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["round", *columns])
        simulator = EngineSimulator(Family(scenario), Hardware(), log=True)
        for chunk in simulator.chunks(as_count(run, "run", 0, MOST_RUNS)):
            table = np.column_stack([chunk["round"], *(chunk[name][:, entry] for name, entry in columns.values())])
            if len(undefined := chunk["round"][~np.isfinite(table).all(axis=1)]):
                raise InputError(f"a value is undefined in round {undefined[0]:,}. Simulate to see where.")
            for part in np.array_split(table, 1 + table.size // CELLS_PER_WRITE):
                file.write(row * len(part) % tuple(part.ravel().tolist()))


def _log_columns(scenario: Scenario) -> dict[str, tuple[str, int]]:
    """Each heading, with the record of the simulation and the entry in it that fill its column."""
    game = scenario.game
    columns: dict[str, tuple[str, int]] = {}
    for player, (name, own, defence) in enumerate(zip(game.names, game.slices, scenario.defences, strict=True)):
        records = {"played": "played", "dither": "direction"}
        if defence.name != "none":
            records["decoy"] = "dither"
        for prefix, record in records.items():
            columns |= {f"{prefix}_{game.coordinates[entry]}": (record, entry) for entry in range(own.start, own.stop)}
        if "decoy" in records:
            columns[f"refreshed_{name}"] = "refreshed", player
        columns[f"{game.objective_name(player)}_{name}"] = "observed", player
    return columns
