"""How a sweep is cut into shards. The cut depends on the study alone, so any machine may compute any shard."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cajole.checks import deferring
from cajole.documents import PYTHON_MARK, meaning
from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.engine.threads import Hardware
from cajole.errors import InputError, UnknownName
from cajole.files.scenario_file import from_document
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulator import EngineSimulator
from cajole.simulation.size import size_of
from cajole.simulation.tally import is_tallied
from cajole.sweeps.grid import edited
from cajole.version import __version__

SHARD_FORMAT = 1
SHARD_WORK = 2 * 10**9
"""Rounds times runs times coordinates in a shard: a few seconds of one core."""

FEWEST_LANES, MOST_LANES, GPU_LANES = 128, 1 << 15, 1 << 18
"""Points times runs that are played side by side: enough for every core or a whole card, in little memory."""
FINITE_SHARD_ROUNDS, MOST_FINITE_POINTS = 10**8, 64
"""The same few seconds for tables and auctions, whose points are set up and solved one by one."""
SAMPLED_POINTS = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """A scenario's document and its grid.

    The paths in `inputs` become inputs of one kernel, with their points side by side in its lanes. Each combination of
    the other paths is a group with a kernel of its own; without inputs, every point is run by itself. Points are
    counted with the inputs changing fastest, and a shard is `shard_size` of them in a row, within one group.
    With `questions`, each point is audited for those of them that make sense there.
    """

    document: Mapping[str, Any]
    axes: Mapping[str, np.ndarray]
    inputs: tuple[str, ...]
    shard_size: int
    digest: str
    questions: tuple[str, ...] = ()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return (*(path for path in self.axes if path not in self.inputs), *self.inputs)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.axes[path]) for path in self.paths)

    @cached_property
    def group_size(self) -> int:
        return math.prod(len(self.axes[path]) for path in self.inputs or self.paths)

    @cached_property
    def shards(self) -> list[range]:
        points, group = math.prod(self.shape), self.group_size
        return [
            range(start, min(start + self.shard_size, first + group))
            for first in range(0, points, group)
            for start in range(first, first + group, self.shard_size)
        ]

    def values(self, points: Any) -> dict[str, Any]:
        """The value of each path at a point, or at each of several."""
        indices = np.unravel_index(points, self.shape)
        return {path: self.axes[path][index] for path, index in zip(self.paths, indices, strict=True)}

    def scenario(self, point: int) -> Scenario:
        return from_document(edited(self.document, self.values(point)), Path())

    def family(self, point: int) -> tuple[Family, Symbolic]:
        """The group of a point as a family without values, and whether values for its symbols are feasible."""
        fixed = self.values(point)
        scenario, unknowns, feasible = _with_symbols(self.document, fixed, self.inputs)

        def build(values: np.ndarray) -> Scenario:
            return from_document(edited(self.document, fixed | dict(zip(self.inputs, values, strict=True))), Path())

        return Family(scenario, unknowns, np.zeros((0, unknowns.size)), build), feasible


def plan_sweep(scenario: Scenario, axes: Mapping[str, np.ndarray], hardware: Hardware) -> Plan:
    """The plan for simulation and theory at each point. Its digest tells its shards from any other sweep's."""
    inputs: tuple[str, ...] = ()
    if is_tallied(scenario.played):
        work = math.prod(size_of(scenario))
        size = min(FINITE_SHARD_ROUNDS // work, MOST_FINITE_POINTS)
        # In release 0.1.0 a seed gave other draws here, so its shards must not be mixed with today's.
        identity = f"{meaning(scenario.toml())} {_code_at_samples(scenario, axes, hardware)} with the draws of 0.2.0"
    else:
        simulator = EngineSimulator(Family(scenario), hardware)
        if not scenario.rounds and (rounds := _longest_horizon(scenario, axes)) > simulator.rounds:
            simulator = EngineSimulator(Family(replace(scenario, rounds=rounds)), hardware)
        scenario = replace(scenario, rounds=simulator.rounds, runs=simulator.runs)
        sampled = [simulator, *_samples(scenario, axes, hardware)]
        if not any(sample.slow_path for sample in sampled):
            inputs = tuple(path for path, values in axes.items() if _can_be_input(scenario.document(), path, values))
        identity = f"{' '.join(sample.fingerprint() for sample in sampled)} {simulator.rounds}"
        if scenario.has_default_radii:
            # Release 0.1.0 took default radii from the box, and its shards must not be mixed with today's.
            identity += " with radii from the game"
        size = _lanes(simulator) // simulator.runs if inputs else 1
    document = scenario.document()
    _check_names(document, axes)
    return Plan(document, axes, inputs, max(size, 1), _digest(identity, axes, inputs, size, hardware))


def _lanes(simulator: EngineSimulator) -> int:
    """How many points times runs make up a shard."""
    if simulator.hardware.device == "cuda":
        return GPU_LANES
    work = simulator.rounds * simulator.scenario.game.dimension
    return int(np.clip(SHARD_WORK // work, FEWEST_LANES, MOST_LANES))


def plan_audits(
    scenario: Scenario, axes: Mapping[str, np.ndarray], hardware: Hardware, questions: tuple[str, ...]
) -> Plan:
    """An audit takes seconds, so each is a shard. Another release may search otherwise, and so has other shards."""
    document = scenario.document()
    _check_names(document, axes)
    identity = (__version__, questions, meaning(scenario.toml()), _code_at_samples(scenario, axes, hardware))
    return Plan(document, axes, (), 1, _digest(identity, axes, (), 1, hardware), questions)


def _digest(
    identity: Any, axes: Mapping[str, np.ndarray], inputs: tuple[str, ...], size: int, hardware: Hardware
) -> str:
    grid = [(path, values.tolist()) for path, values in axes.items()]
    return hashlib.sha256(repr((SHARD_FORMAT, identity, grid, inputs, size, hardware.device)).encode()).hexdigest()


def _longest_horizon(scenario: Scenario, axes: Mapping[str, np.ndarray]) -> int:
    """The most rounds that any of the varied learners needs, since all points of a market play equally many."""
    horizons = [0]
    for path, values in axes.items():
        if {"learner", "every"} & set(path.split(".")):
            for value in values if values.dtype.kind == "U" else (values.min(), values.max()):
                with suppress(InputError):
                    horizons.append(size_of(from_document(edited(scenario.document(), {path: value}), Path()))[0])
    return max(horizons)


def _samples(scenario: Scenario, axes: Mapping[str, np.ndarray], hardware: Hardware) -> Iterator[EngineSimulator]:
    """A few points across the grid. Python code may do there what it does not at the scenario's own numbers."""
    if PYTHON_MARK not in scenario.toml():
        return
    document = scenario.document()
    for share in np.linspace(0, 1, SAMPLED_POINTS):
        changed = edited(document, {path: values[round(share * (len(values) - 1))] for path, values in axes.items()})
        with suppress(InputError):
            yield EngineSimulator(Family(from_document(changed, Path())), hardware)


def _code_at_samples(scenario: Scenario, axes: Mapping[str, np.ndarray], hardware: Hardware) -> list[str]:
    """What tells one version of a user's Python code from another, since the scenario's text has only its name."""
    return [sample.fingerprint() for sample in _samples(scenario, axes, hardware)]


def _with_symbols(
    document: Mapping[str, Any], values: Mapping[str, Any], inputs: tuple[str, ...]
) -> tuple[Any, Symbolic, Symbolic]:
    unknowns = symbols("varied", len(inputs))
    with deferring() as conditions:
        scenario = from_document(edited(document, {**values, **dict(zip(inputs, unknowns, strict=True))}), Path())
    return scenario, unknowns, np.all(lift([1.0, *conditions]))  # type: ignore[return-value]


def _can_be_input(document: Mapping[str, Any], path: str, values: np.ndarray) -> bool:
    """Whether a symbol can stand at `path`. It cannot for a count, say, or where a user's code branches on it."""
    if values.dtype.kind not in "iuf":
        return False
    try:
        scenario, unknowns, _ = _with_symbols(document, {}, (path,))
        EngineSimulator(Family(scenario, unknowns, np.zeros((0, 1))), Hardware())
    except Exception:  # Any real fault comes up again when the points are built one by one.
        return False
    return True


def _check_names(document: Mapping[str, Any], axes: Mapping[str, np.ndarray]) -> None:
    """Refuse a misspelt path or choice now, since it would otherwise read as so many infeasible points."""
    first = {path: values[0] for path, values in axes.items()}
    names = [{path: value} for path, values in axes.items() if values.dtype.kind == "U" for value in values]
    for change in [{}, *names]:
        changed = edited(document, first | change)
        try:
            from_document(changed, Path())
        except UnknownName:
            raise
        except InputError:
            continue
