"""The main jobs, for any kind of game. Each imports only the half of cajole that its game needs."""

import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.files.scenario import read_scenario
from cajole.games.auction import Auction
from cajole.games.continuous import ContinuousGame
from cajole.games.finite import FiniteGame
from cajole.payments.scenario import PaymentScenario
from cajole.results import check_writable
from cajole.simulation.scenario import DeceptionScenario

Scenario = DeceptionScenario | PaymentScenario
Source = Scenario | ContinuousGame | FiniteGame | Auction | str | os.PathLike[str]
"""A scenario, a bare game, the path of a .toml, .nfg or .csv file, or the name of a built-in example."""

# For a continuous game, a finite one and an auction.
_JOBS = {
    "solve": ("deception.theory.solve:solve_deception", *["payments.solve:solve_payments"] * 2),
    "simulate": ("simulation.runs:simulate_deception", *["payments.simulate:simulate_payments"] * 2),
    "audit": (
        "deception.audit.run:audit_deception",
        "payments.finite.audit:audit_finite",
        "payments.auctions.audit:audit_auction",
    ),
}


def load(
    game: Source,
    *,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    learner: Any = None,
    record: int | None = None,
) -> Scenario:
    """`game` as a scenario, with any of these settings in place of its own. `learner` applies to every player.

    The other jobs take the same settings.
    """
    scenario: Scenario
    if isinstance(game, str | os.PathLike):
        scenario = read_scenario(game)
    elif isinstance(game, ContinuousGame):
        scenario = DeceptionScenario(game)
    elif isinstance(game, FiniteGame | Auction):
        scenario = PaymentScenario(game)
    elif isinstance(game, DeceptionScenario | PaymentScenario):
        scenario = game
    else:
        raise InputError(f"expected a game, a scenario, a path or the name of an example, got {type(game).__name__}.")
    given = {"rounds": rounds, "runs": runs, "seed": seed, "record": record}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    scenario = replace(scenario, **changes) if changes else scenario
    return scenario if learner is None else scenario.with_learner(learner)


def solve(game: Source, **settings: Any) -> Any:
    """The equilibria and bounds of a game, without simulation."""
    scenario = load(game, **settings)
    return job("solve", scenario)(scenario)


def audit(game: Source, *, threads: int | None = None, device: str = "cpu", **settings: Any) -> Any:
    """Who can steer the learners, what each player gains or loses, whether simulation agrees, and what stops it."""
    scenario = load(game, **settings)
    return job("audit", scenario)(scenario, hardware_for(scenario, threads, device))


def simulate(
    game: Source,
    *,
    threads: int | None = None,
    device: str = "cpu",
    precision: str = "float64",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: Any = None,
    **settings: Any,
) -> Any:
    """What the learners do in the scenario as written.

    With `out`, the result is saved there, and a long simulation keeps a checkpoint beside it, from which the same call
    goes on after a crash. `resume`, an earlier result or its file, extends that simulation to more `rounds`.
    """
    scenario = load(game, **settings)
    run = partial(job("simulate", scenario), scenario, hardware_for(scenario, threads, device, precision))
    if out is None and resume is None:
        return run()
    from cajole.files.checkpoints import checkpoint_of, simulate_with_checkpoints
    from cajole.files.saved import open_result

    if isinstance(resume, str | os.PathLike):
        overwrite = overwrite or (out is not None and Path(out).resolve() == Path(resume).resolve())
        resume = open_result(resume)
    if resume is not None and not hasattr(resume, "resumable"):
        raise InputError("only a simulation can be extended.")
    if out is None:
        return run(resume=resume)
    check_writable(out, overwrite=overwrite)
    result = (
        simulate_with_checkpoints(run, scenario.rounds, Path(out), resume) if scenario.rounds else run(resume=resume)
    )
    result.save(out, overwrite=overwrite)
    if scenario.rounds:
        checkpoint_of(Path(out)).unlink(missing_ok=True)
    return result


def job(name: str, scenario: Scenario) -> Callable[..., Any]:
    """The function that does a job for this kind of game."""
    kind = 0 if isinstance(scenario, DeceptionScenario) else 2 if isinstance(scenario.game, Auction) else 1
    module, function = _JOBS[name][kind].split(":")
    return getattr(importlib.import_module(f"cajole.{module}"), function)


def hardware_for(scenario: Scenario, threads: int | None, device: str, precision: str = "float64") -> Hardware:
    """The hardware asked for, refused at once if the scenario cannot run on it."""
    hardware = Hardware(threads, device, precision)
    if device == "cuda":
        if isinstance(scenario, PaymentScenario):
            raise InputError("finite games and auctions run on the CPU. Leave out --device cuda.")
        from cajole.engine.cuda import check_available

        check_available()
    return hardware
