"""Simulate a scenario: from its start, or on from an earlier result."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.results import LazyAttributes, check_recorded_bytes, recorded_rounds
from cajole.simulation.collusion import JointPayoffs, has_pricing_bots, is_quickly_solved, joint_payoffs
from cajole.simulation.family import Family
from cajole.simulation.hedge.description import UnsuitedError
from cajole.simulation.own_code import own_parts
from cajole.simulation.recording import variables_of
from cajole.simulation.resume import carried_on, with_saved_defaults
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulator import EngineSimulator, Records, Simulator
from cajole.simulation.size import size_of
from cajole.simulation.tuned import TunedSimulator, has_tuned_path

DEFAULT_GPU_BYTES = 1 << 30
"""The most that a default number of runs may take, which any card and any host can spare."""


def simulator_for(family: Family, hardware: Hardware, *, log: bool = False, tally: bool = False) -> Simulator:
    """The quickest way to play the family."""
    on_plain_cpu = hardware.device == "cpu" and hardware.precision == "float64"
    if on_plain_cpu and not log and not family.symbols.size and has_tuned_path(family.scenario):
        with contextlib.suppress(UnsuitedError):
            return TunedSimulator(family, hardware)
    return EngineSimulator(family, hardware, log=log, tally=tally)


def sized(scenario: Scenario, hardware: Hardware) -> Scenario:
    """The scenario with its rounds and runs filled in."""
    rounds, runs = size_of(scenario)
    if own_parts(scenario) and not (scenario.rounds and scenario.runs):
        # A leak that leaves its reply to an audit cannot be played.
        stated = [leak for leak in scenario.leaks if leak.gain is not None or leak.reply is not None]
        simulator = simulator_for(Family(replace(scenario, leaks=stated)), hardware)
        rounds, runs = simulator.rounds, simulator.runs
    return _with_size(scenario, rounds, runs)


def runs_to_fill_gpu(scenario: Scenario, hardware: Hardware) -> int:
    """As many runs as keep the GPU busy, or as many as a modest memory holds, and no fewer than on the CPU."""
    from cajole.engine.cuda import lanes_to_fill

    simulator = EngineSimulator(Family(scenario), hardware, tally=True)
    marks = recorded_rounds(simulator.rounds, scenario.record)
    state = sum(array.nbytes for array in simulator.start(range(1)).arrays)
    fitting = int(DEFAULT_GPU_BYTES / (state + _recorded_bytes(simulator, len(marks), log=False)))
    return max(simulator.runs, min(lanes_to_fill(), fitting))


def _recorded_bytes(simulator: Simulator, marks: int, log: bool) -> float:
    """Of one run. Each record is held as a total and as a mean, for every player, coordinate, quantity and payment."""
    game, payments = simulator.scenario.played, simulator.scenario.payments
    entries = 2 * (2 * len(game.names) + len(simulator.measures) + len(payments)) + (4 if log else 1) * game.dimension
    return 8.0 * entries * (marks + 4)


def simulate_scenario(
    scenario: Scenario,
    hardware: Hardware = Hardware(),
    *,
    until: int | None = None,
    resume: Runs | None = None,
    log: bool = False,
    simulator: Simulator | None = None,
) -> Runs:
    """Simulate `scenario`, or its rounds up to `until`. Going on from `resume` gives the numbers of an unbroken run.

    With `log`, each recorded round also shows what was `played`, in which `direction`, the `dither` that leaked,
    whether it was `refreshed`, and the objective `observed`. A `simulator` that is at hand spares making one.
    """
    written = simulator = simulator or simulator_for(Family(scenario), hardware, log=log, tally=True)
    rounds, runs, game = simulator.rounds, simulator.runs, scenario.played
    if until is not None and until < 1:
        raise InputError(f"until must be a round from 1 to {rounds:,}, got {until}.")
    marks = recorded_rounds(min(until or rounds, rounds), scenario.record)
    check_recorded_bytes(_recorded_bytes(simulator, len(marks), log) * runs)

    if resume is None:
        batch, earlier = simulator.start(range(runs)), None
    else:
        if (as_saved := with_saved_defaults(scenario, resume)) is not scenario:
            simulator = simulator_for(Family(as_saved), hardware, log=log, tally=True)
        batch, earlier = carried_on(resume, written, simulator, marks)
        if resume.rounds == marks[-1]:
            return resume
    batch, records = simulator.advance(batch, marks[marks > (resume.rounds if resume else 0)])
    totals = np.concatenate([records.sums["objective"][:, -1], records.sums["quantity"][:, -1]], axis=1)
    if not (defined := np.isfinite(totals).all(axis=1)).all():
        _explain_undefined(simulator, int(np.argmin(defined)))
    if earlier:
        records = Records(*map(_joined, earlier, records))

    attributes: dict[str, Any] = {
        "scenario": lambda: scenario.toml(rounds=rounds, runs=runs),
        "fingerprint": written.fingerprint,
        "title": scenario.title,
        "seed": scenario.seed,
        "rounds": int(marks[-1]),
        "planned_rounds": rounds,
        "runs": runs,
        "burn_in": game.burn_in,
    }
    if has_pricing_bots(scenario) and is_quickly_solved(scenario):
        attributes |= _joint_payoff_attributes(scenario)
    if simulator.slow_path:
        attributes["slow_path"] = simulator.slow_path
    variables = variables_of(simulator, batch, marks, records)
    return Runs(variables, LazyAttributes(attributes), lambda: _with_size(scenario, rounds, runs))


def _with_size(scenario: Scenario, rounds: int, runs: int) -> Scenario:
    if (rounds, runs) == (scenario.rounds, scenario.runs):
        return scenario
    return replace(scenario, rounds=rounds, runs=runs)


def _joint_payoff_attributes(scenario: Scenario) -> dict[str, Callable[[], float]]:
    """Each is worked out when first read, since most simulations of an audit are never asked."""
    found = cache(partial(joint_payoffs, scenario))

    def figure(name: str) -> float:
        return float(getattr(found(), name))

    return {f"{name}_payoff": partial(figure, name) for name in JointPayoffs._fields}


def _joined(earlier: dict[str, np.ndarray], later: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What an earlier release did not record counts as zero."""
    kept = next(iter(earlier.values())).shape[1] if earlier else 0
    return {
        name: np.concatenate([earlier.get(name, np.zeros((len(array), kept, array.shape[2]))), array], axis=1)
        for name, array in later.items()
    }


def _explain_undefined(simulator: Simulator, run: int) -> NoReturn:
    """Replay the run in which a value was not finite, to tell the user where."""
    scenario = replace(simulator.scenario, rounds=simulator.rounds)
    for chunk in EngineSimulator(Family(scenario), replace(simulator.hardware, device="cpu"), log=True).chunks(run):
        defined = np.isfinite(np.hstack([chunk["objective"], chunk["quantity"]])).all(axis=1)
        if defined.all():
            continue
        first = np.argmin(defined)
        place = f"in round {chunk['round'][first]:,} of run {run}"
        if not np.isfinite(chunk["played"][first]).all():
            raise InputError(f"an action became NaN {place}. Check the steps of the learners, leaks and defences.")
        scenario.played.check_defined(chunk["played"][first])
        raise InputError(f"an objective overflowed or had no value {place}. Use larger units, or define it there.")
    raise InputError(f"an objective was not finite in run {run}. Narrow the action sets, or use larger units.")
