"""Many variants of one scenario, for sweeps and for searches: side by side in one kernel, where they can share one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cajole import progress
from cajole.checks import deferring
from cajole.engine.runners import Compiled
from cajole.engine.symbolic import lift, symbols
from cajole.engine.threads import Hardware, run_jobs
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError
from cajole.results import recorded_rounds
from cajole.simulation.defaults import default_rows
from cajole.simulation.family import Family
from cajole.simulation.own_code import own_parts
from cajole.simulation.recording import coordinates_on_menus, first_scored, mean_actions, scored_mean
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario, simulator_for
from cajole.simulation.simulator import EngineSimulator, Simulator
from cajole.simulation.tuned import has_tuned_path


class Outcomes(NamedTuple):
    """By point, run and entry, as in `Runs`. A point that is infeasible has NaN.

    Attributes:
        objectives: Each player's realised objective, net of payments.
        quantities: Each named quantity, as realised.
        actions: Each coordinate's last iterate or, on a menu, its mean.
    """

    objectives: np.ndarray
    quantities: np.ndarray
    actions: np.ndarray


def outcomes_of(
    simulator: Simulator,
    runs: range,
    rounds: int,
    values: np.ndarray | None = None,
    seed: int | None = None,
    burn_in: float | None = None,
) -> Outcomes:
    """Play `runs` at each row of `values`, and keep only their means after `burn_in`, by default the game's."""
    scenario, game = simulator.scenario, simulator.scenario.played
    burn_in = game.burn_in if burn_in is None else burn_in
    start = first_scored(recorded_rounds(rounds, scenario.record), burn_in)
    marks = np.array([start, rounds] if start else [rounds])
    batch, (observed, sums) = simulator.advance(simulator.start(runs, values, seed), marks)
    means = {name: scored_mean(total, marks, burn_in) for name, total in sums.items()}
    if "action" in observed:
        actions = observed["action"][:, -1]
        actions[:, coordinates_on_menus(game)] = means["chosen"]
    else:
        actions = mean_actions(game, simulator.counts(batch)["played"] / rounds)
    figures = means["objective"], means["quantity"], actions
    return Outcomes(*(each.reshape(len(each) // len(runs), len(runs), each.shape[-1]) for each in figures))


class Variants:
    """The scenarios `build(numbers)`, for vectors of numbers such as the gains of leaks or the sizes of payments.

    `build` is first given symbols, so that one kernel serves every vector. Where it cannot take them, or the scenario
    has a quicker way of its own, each variant is built and played by itself. All get the same random numbers.

    Args:
        build: Makes a scenario, or raises `InputError` if the numbers are infeasible.
        example: A feasible vector.
        hardware: Where to simulate.
        same_defaults: Whether all have the example's default steps and scales, which are then worked out once.
    """

    def __init__(
        self, build: Callable[[Any], Scenario], example: np.ndarray, hardware: Hardware, *, same_defaults: bool = False
    ) -> None:
        self._same_defaults = same_defaults
        self.build, self.hardware, self._size = build, hardware, len(example)
        self.example = build(np.asarray(example, float))

    def outcomes(
        self,
        values: np.ndarray,
        *,
        runs: int,
        rounds: int,
        seed: int,
        burn_in: float | None = None,
        defaults: np.ndarray | None = None,
    ) -> Outcomes:
        """The outcomes at each row of `values`, after the share `burn_in` of the rounds, by default the game's.

        A shared kernel plays all with the row of `defaults`, if one is given, in place of working out their own.
        """
        values = np.asarray(values, float).reshape(-1 if self._size else 1, self._size)
        parts: list[tuple[Any, Outcomes]] = []
        with progress.listening(None):
            if self._shared:
                simulator, feasible = self._shared
                simulator = simulator if defaults is None else simulator.with_defaults(defaults)
                usable = np.flatnonzero(feasible(values) == 1)
                # A black box knows its run by its random numbers, which all variants share, so they play in turn.
                opaque = any(learner.opaque for learner in self.example.learners)
                batches = [np.array([row]) for row in usable] if opaque else [usable]
                for rows in filter(len, batches):
                    parts.append((rows, outcomes_of(simulator, range(runs), rounds, values[rows], seed, burn_in)))
            else:
                play = partial(outcomes_of, runs=range(runs), rounds=rounds, seed=seed, burn_in=burn_in)
                parts = [([row], found) for row, found in enumerate(self._one_by_one(values, play)) if found]
        game = self.example.game
        measures = parts[0][1].quantities.shape[-1] if parts else 0
        whole = Outcomes(
            *(np.full((len(values), runs, n), np.nan) for n in (len(game.names), measures, game.dimension))
        )
        for places, part in parts:
            for target, found in zip(whole, part, strict=True):
                target[places] = found
        return whole

    @property
    def operations(self) -> int | None:
        """How many a usual round of the shared kernel takes, by which to size a search. None if Python is needed."""
        if not self._shared or self._shared[0].slow_path or not isinstance(runner := self._shared[0].runner, Compiled):
            return None
        return len(runner.program.instructions) - len(runner.program.guards)

    def runs(self, values: np.ndarray, scenario: Scenario) -> Runs:
        """The full result of `scenario`, which must play as the variant at `values` does. It cannot be extended."""
        simulator = self._shared[0].at(values, scenario) if self._shared else None
        return simulate_scenario(scenario, self.hardware, simulator=simulator)

    def _one_by_one(self, values: np.ndarray, play: Callable[[Simulator], Outcomes]) -> list[Outcomes | None]:
        """Each variant by itself, or None if it is infeasible. A user's own code is never run on several threads."""
        workers = min(self.hardware.workers, len(values)) if has_tuned_path(self.example) else 1
        hardware = replace(self.hardware, threads=self.hardware.workers // max(workers, 1))
        found: list[Outcomes | None] = [None] * len(values)

        def job(row: int) -> Iterator[float]:
            try:
                scenario = self.build(values[row])
            except InputError:
                return
            found[row] = play(simulator_for(Family(scenario), hardware))
            yield 1

        jobs = map(job, range(len(values)))
        if workers > 1:
            run_jobs(jobs, workers, "Simulating", len(values))
        else:
            list(chain.from_iterable(jobs))
        return found

    @cached_property
    def _shared(self) -> tuple[EngineSimulator, Callable[[np.ndarray], np.ndarray]] | None:
        """The kernel of all variants, and a function that gives 1 for each feasible row of values."""
        if has_tuned_path(self.example):
            return None
        if own_parts(self.example) and not EngineSimulator(Family(self.example), self.hardware).is_traced:
            return None
        unknowns = symbols("varied", self._size)
        try:
            with deferring() as conditions:
                family = Family(self.build(unknowns), unknowns, np.zeros((0, self._size)), self.build)
            if self._same_defaults:
                family = replace(family, defaults=default_rows(Family(self.example))[0])
            return EngineSimulator(family, self.hardware), vectorised(unknowns, lift(np.all(lift([1.0, *conditions]))))
        except Exception:  # Any real fault comes up again when the variants are built one by one.
            return None
