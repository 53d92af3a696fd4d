"""Logs of play, a row for each round: written by a simulation, and read to detect deception."""

import csv
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cajole import progress
from cajole.checks import MOST_RUNS, as_count
from cajole.deception.detection.detector import DecoyDetector, Detector
from cajole.deception.detection.result import Detection
from cajole.engine.threads import Hardware
from cajole.errors import InputError, at
from cajole.files.tables import key, open_table, source_place, stream_table
from cajole.games.continuous import ContinuousGame
from cajole.results import writing
from cajole.simulation.family import Family
from cajole.simulation.radii import shared_radius
from cajole.simulation.scenario import Scenario

DIGITS = 14
CELLS_PER_WRITE = 1 << 16

Columns = str | Sequence[str]
"""Names of columns, in a list or separated by commas."""


def detect(
    log: Any,
    *,
    dither: Columns,
    suspect: Columns | Mapping[str, Columns] | None = None,
    radius: float | Sequence[float] | np.ndarray | None = None,
    cost: str | None = None,
    decoy: Columns | None = None,
    refreshed: str | None = None,
    alpha: float = 0.05,
    game: ContinuousGame | Scenario | None = None,
    victim: str | None = None,
) -> Detection:
    """Whether a `suspect` follows the victim's `dither` in `log`: a CSV file, a data frame or a dictionary of columns.

    Several suspects come as a dictionary by name. With only her own records, the victim names her `cost`, her `decoy`
    and the flag `refreshed` instead. Given the `game`, the result says what the coupling costs the `victim`, who need
    not be named if the columns are named after her coordinates; a scenario also supplies her `radius`.
    """
    dithers, own = _names(dither), {"cost": cost, "decoy": decoy, "refreshed": refreshed}
    if [given is None for given in own.values()] != [suspect is not None] * len(own):
        raise InputError("give either the suspect's columns, or all three of cost, decoy and refreshed.")
    suspects = {} if suspect is None else _suspects(suspect)
    parties = None if game is None else _parties(game, victim, dithers, suspects)
    if radius is None:
        if parties is None or not isinstance(game, Scenario):
            raise InputError("the victim's radius is missing. Give how far she probes from her action (--radius).")
        radii = np.concatenate(game.radii)[parties.dithers]
        radius = shared_radius(radii) or np.where(radii > 0, radii, radii.max())

    detector: Detector | DecoyDetector
    if suspect is not None:
        detector = Detector(dithers, suspects, radius, alpha)
        groups = [dithers, [column for columns in suspects.values() for column in columns]]
    else:
        detector = DecoyDetector(dithers, radius, alpha, cost=str(cost))
        groups = [dithers, [str(cost)], _names(decoy or ()), [str(refreshed)]]
    names, ends = [name for group in groups for name in group], np.cumsum(list(map(len, groups)))
    for name, count in Counter(map(key, names)).most_common(1):
        if count > 1:
            raise InputError(f"the column {name!r} is named twice. Give each column one role.")
    chunks, length = _open(log, names)
    with closing(chunks), threadpool_limits(1, "blas"), progress.task("Reading the log", length) as advance:
        for chunk in chunks:
            detector.observe(*np.split(chunk, ends[:-1], axis=1))
            advance(len(chunk))
    result = detector.result()
    return replace(result, price=parties.price(result)) if parties else result


def write_log(
    scenario: Scenario,
    path: str | os.PathLike[str],
    hardware: Hardware = Hardware(),
    *,
    run: int = 0,
    overwrite: bool = False,
) -> None:
    """Write every round of one `run` of `scenario` as a CSV file that `detect` reads."""
    from cajole.simulation.simulator import EngineSimulator

    if any(actions.finite for actions in scenario.played.sets):
        raise InputError("only a continuous game has dithers to log. Leave out the log.")
    columns = _log_columns(scenario)
    row = ",".join([f"%.{DIGITS}g"] * (1 + len(columns))) + "\n"
    with writing(path, overwrite=overwrite) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["round", *columns])
        for chunk in EngineSimulator(Family(scenario), hardware, log=True).chunks(as_count(run, "run", 0, MOST_RUNS)):
            table = np.column_stack([chunk["round"], *(chunk[name][:, entry] for name, entry in columns.values())])
            for undefined in np.flatnonzero(~np.isfinite(table).all(axis=1))[:1]:
                raise InputError(f"a value is undefined in round {chunk['round'][undefined]:,}. Simulate to see where.")
            for part in np.array_split(table, 1 + table.size // CELLS_PER_WRITE):
                file.write(row * len(part) % tuple(part.ravel().tolist()))


def _log_columns(scenario: Scenario) -> dict[str, tuple[str, int]]:
    """Each heading, with the record of the simulation and the entry in it that fill its column."""
    game, columns = scenario.game, dict[str, tuple[str, int]]()
    for player, (name, own, defence) in enumerate(zip(game.names, game.slices, scenario.defences, strict=True)):
        records = {"played": "played", "dither": "direction"} | ({"decoy": "dither"} if defence.name != "none" else {})
        for prefix, record in records.items():
            columns |= {f"{prefix}_{game.coordinates[entry]}": (record, entry) for entry in range(own.start, own.stop)}
        if "decoy" in records:
            columns[f"refreshed_{name}"] = "refreshed", player
        columns[f"{game.objective_name(player)}_{name}"] = "observed", player
    return columns


def _parties(game: Any, victim: str | None, dithers: Sequence[str], suspects: Mapping[str, Sequence[str]]) -> Any:
    from cajole.deception.detection.price import Parties

    return Parties.of(getattr(game, "game", game), victim, dithers, suspects)


def _suspects(given: Columns | Mapping[str, Columns]) -> dict[str, list[str]]:
    """Each suspect's columns. Text such as `south=a,b` carries her name."""
    suspects = {}
    for name, columns in (given if isinstance(given, Mapping) else {",".join(_names(given)): given}).items():
        if isinstance(columns, str) and "=" in columns:
            name, columns = columns.split("=", 1)
        if name in suspects:
            raise InputError(f"two suspects are named {name!r}. Give each her own name.")
        suspects[name] = _names(columns)
    return suspects


def _names(columns: Columns) -> list[str]:
    return [name.strip() for name in columns.split(",")] if isinstance(columns, str) else list(map(str, columns))


def _open(log: Any, names: Sequence[str]) -> tuple[Any, float]:
    """The named columns in chunks, and about how many rounds there are."""
    with at(source_place(log)):
        table = open_table(log, set(map(key, names)).__contains__)

    def chunks() -> Iterator[np.ndarray]:
        with at(source_place(log)):
            for chunk in stream_table(log, table, names):
                yield chunk.floats(names, truths=True)

    return chunks(), table.length
