"""Logs of play, a row for each round: written by a simulation, and read to detect deception."""

import csv
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cajole import progress
from cajole.checks import MOST_RUNS, as_count
from cajole.deception.detection.detector import DecoyDetector, Detector
from cajole.deception.detection.result import Detection
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.files.tables import Table, key, opened, read_numbers, rows_per_chunk
from cajole.games.continuous import ContinuousGame
from cajole.results import writing
from cajole.simulation.radii import shared_radius
from cajole.simulation.scenario import DeceptionScenario, Family

DIGITS = 14
CELLS_PER_WRITE = 1 << 16
SAMPLED_CHARACTERS = 1 << 18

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
    game: ContinuousGame | DeceptionScenario | None = None,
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
        if parties is None or not isinstance(game, DeceptionScenario):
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
    # The next chunk is read while this one is tested. BLAS's threads would only take the reader's core.
    with (
        closing(chunks),
        ThreadPoolExecutor(1) as reader,
        threadpool_limits(1, "blas"),
        progress.task("Reading the log", length) as advance,
    ):
        for chunk in _without_total(_read_ahead(chunks, reader)):
            detector.observe(*np.split(chunk, ends[:-1], axis=1))
            advance(len(chunk))
    result = detector.result()
    return replace(result, price=parties.price(result)) if parties else result


def write_log(
    scenario: DeceptionScenario,
    path: str | os.PathLike[str],
    hardware: Hardware = Hardware(),
    *,
    run: int = 0,
    overwrite: bool = False,
) -> None:
    """Write every round of one `run` of `scenario` as a CSV file that `detect` reads."""
    from cajole.simulation.simulator import Simulator

    if not isinstance(scenario, DeceptionScenario):
        raise InputError("only a continuous game has dithers to log. Leave out the log.")
    columns = _log_columns(scenario)
    row = ",".join([f"%.{DIGITS}g"] * (1 + len(columns))) + "\n"
    with writing(path, overwrite=overwrite) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["round", *columns])
        for chunk in Simulator(Family(scenario), hardware, log=True).chunks(as_count(run, "run", 0, MOST_RUNS)):
            table = np.column_stack([chunk["round"], *(chunk[name][:, entry] for name, entry in columns.values())])
            for undefined in np.flatnonzero(~np.isfinite(table).all(axis=1))[:1]:
                raise InputError(f"a value is undefined in round {chunk['round'][undefined]:,}. Simulate to see where.")
            for part in np.array_split(table, 1 + table.size // CELLS_PER_WRITE):
                file.write(row * len(part) % tuple(part.ravel().tolist()))


def _log_columns(scenario: DeceptionScenario) -> dict[str, tuple[str, int]]:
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
    if isinstance(log, str | os.PathLike):
        with opened(log, math.inf) as file:
            opening = file.read(SAMPLED_CHARACTERS)
        return read_numbers(log, names), Path(log).stat().st_size * opening.count("\n") / (len(opening) or 1)
    if not isinstance(log, Mapping) and not hasattr(log, "columns"):
        raise InputError(f"a log is a CSV file, a data frame or a dictionary of columns, got {type(log).__name__}.")
    headings = list(getattr(log, "columns", log))
    header = Table(list(map(str, headings)), [], ",", 1)
    columns = [np.asanyarray(log[headings[header.column(name)]]) for name in names]
    for name, column in zip(names, columns, strict=True):
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise InputError(f"the column {name!r} has shape {column.shape}. Give each column one number a round.")
    return _frame_chunks(columns, names), len(columns[0])


def _read_ahead(chunks: Iterator[np.ndarray], reader: Executor) -> Iterator[np.ndarray]:
    coming = reader.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = reader.submit(next, chunks, None)
        yield chunk


def _without_total(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Refuse a spreadsheet's row of totals at the end, which would outweigh every round in the estimate."""
    totals, ending = np.zeros(1), list[np.ndarray]()
    for chunk in chunks:
        yield chunk
        totals, ending = totals + chunk.sum(axis=0), [*ending, *chunk[-2:].copy()][-2:]
    leaps = len(ending) == 2 and (abs(ending[1]) > 2 * abs(ending[0])).any()
    if leaps and np.allclose(totals, 2 * ending[1], rtol=1e-3, atol=1e-12 * abs(ending[1]).max()):
        raise InputError("the last row of the log is the total of the others, and not a round. Remove it.")


def _frame_chunks(columns: Sequence[np.ndarray], names: Sequence[str]) -> Iterator[np.ndarray]:
    rows = rows_per_chunk(len(columns))
    for start in range(0, len(columns[0]), rows):
        parts = (column[start : start + rows] for column in columns)
        yield np.array([_floats(part, name, start) for part, name in zip(parts, names, strict=True)]).T


def _floats(cells: np.ndarray, name: str, start: int) -> np.ndarray:
    if cells.dtype.kind not in "biuf":
        import pandas

        cells = pandas.to_numeric(cells.astype(str if cells.dtype.kind in "mMc" else object), errors="coerce")
    values = np.ma.filled(cells.astype(float), np.nan)
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(
            f"the column {name!r} has no number in round {start + row + 1:,}. Fill it in, or drop the row."
        )
    return values
