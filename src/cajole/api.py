"""The main jobs, for any kind of game. Each imports only the theory that its game needs."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cajole import progress
from cajole.engine.threads import hardware_for
from cajole.errors import InputError, unknown
from cajole.files.scenario import read_scenario
from cajole.games.game import Game
from cajole.results import check_writable
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario, as_scenario
from cajole.simulation.simulate import runs_to_fill_gpu, simulate_scenario, sized

if TYPE_CHECKING:
    from cajole.auditing.result import Audit
    from cajole.auditing.threat import Threat
    from cajole.deception.theory.constrained import ConstrainedSolution
    from cajole.deception.theory.solution import DeceptionSolution
    from cajole.payments.solve import FiniteSolution

Source = Scenario | Game | str | os.PathLike[str]
"""A scenario, a bare game, the path of a scenario file or a payoff table, or the name of a built-in example."""

QUESTIONS = ("deception", "payments")


def load(
    game: Source,
    *,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    learner: Any = None,
    record: int | None = None,
) -> Scenario:
    """Anything that stands for a scenario, as that scenario.

    Args:
        game: A scenario, a bare game, the path of a scenario file or a payoff table, or the name of an example.
        rounds: The length of a run, in place of the scenario's own.
        runs: How many runs to play, likewise.
        seed: The seed of their random numbers, likewise.
        learner: One learner for all players, a list with one for each, or a dictionary by name.
        record: Record every so-many-th round, in place of log-spaced ones.

    Returns:
        The scenario.

    Raises:
        InputError: If the file or a setting is wrong. The message names the place, the cause and the fix.
    """
    given = {"rounds": rounds, "runs": runs, "seed": seed, "learner": learner, "record": record}
    changes = {name: value for name, value in given.items() if value is not None}
    return as_scenario(read_scenario(game) if isinstance(game, str | os.PathLike) else game, **changes)


@progress.shown("Solving")
def solve(
    game: Source,
    *,
    learner: Any = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    record: int | None = None,
) -> "DeceptionSolution | ConstrainedSolution | FiniteSolution":
    """The equilibria and bounds of a game, net of its payments and without simulation.

    Args:
        game: As for `load`, like `learner`, `rounds`, `runs`, `seed` and `record`.

    Returns:
        For a market, its Nash and deceptive equilibria. For a table or an auction, its pure and correlated equilibria.
    """
    scenario = load(game, rounds=rounds, runs=runs, seed=seed, learner=learner, record=record)
    if scenario.game.constraints:
        from cajole.deception.theory.constrained import solve_constrained

        return solve_constrained(scenario)
    solution: DeceptionSolution | FiniteSolution
    if scenario.played.continuous:
        from cajole.deception.theory.solve import solve_deception

        solution = solve_deception(scenario)
    else:
        from cajole.payments.solve import solve_payments

        solution = solve_payments(scenario)
    if scenario.leaks:
        from cajole.deception.menus.solution import solve_replies

        return replace(solution, replies=solve_replies(scenario))
    return solution


@progress.shown("Auditing")
def audit(
    game: Source,
    *,
    threat: str | None = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    learner: Any = None,
    record: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> "Audit":
    """Who can steer the learners, what it gains them, who pays, and what stops it.

    Args:
        game: As for `load`, like `rounds`, `runs`, `seed`, `learner` and `record`.
        threat: "deception" or "payments" to ask that question alone. By default both are asked.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".

    Returns:
        The verdict, the attacks that were found, the remedies that were tried, and each claim with its basis.
    """
    from cajole.auditing.result import run_audit

    scenario = load(game, rounds=rounds, runs=runs, seed=seed, learner=learner, record=record)
    return run_audit(scenario, threats_to(scenario, threat), hardware_for(threads, device))


def threats_to(scenario: Scenario, question: str | None = None) -> list["Threat"]:
    """Both threats to a scenario, or the one that answers `question`. Payments lead in a table or an auction."""
    if question not in (None, *QUESTIONS):
        raise unknown("threat", question, QUESTIONS)
    order = ("payments", "deception") if _is_discrete(scenario.game) else ("deception", "payments")
    threat_for = {"deception": _deception, "payments": _payments}
    return [threat_for[each](scenario) for each in order if question in (None, each)]


def _is_discrete(game: Game) -> bool:
    """Whether its actions are finite by nature, and not a grid on a market."""
    return game.finite and not game.continuous


def _deception(scenario: Scenario) -> "Threat":
    if scenario.played.finite:
        from cajole.deception.menus.threat import ReplyDeception

        return ReplyDeception()
    if any(actions.finite for actions in scenario.played.sets):
        from cajole.deception.mixed import MixedDeception

        return MixedDeception()
    from cajole.deception.audit.threat import DitherDeception

    return DitherDeception()


def _payments(scenario: Scenario) -> "Threat":
    if scenario.game.auction:
        from cajole.payments.auctions.audit import AuctionPayments

        return AuctionPayments()
    if _is_discrete(scenario.game):
        from cajole.payments.finite.audit import TablePayments

        return TablePayments()
    from cajole.payments.markets.audit import MarketPayments

    return MarketPayments()


@progress.shown("Simulating")
def simulate(
    game: Source,
    *,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    learner: Any = None,
    record: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    precision: str = "float64",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: Runs | str | os.PathLike[str] | None = None,
) -> Runs:
    """What the learners do in the scenario as written.

    Args:
        game: As for `load`, like `rounds`, `runs`, `seed`, `learner` and `record`.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".
        precision: "float64" or "float32".
        out: Where to save the result. A long simulation keeps a checkpoint beside it, from which the same call goes on
            after a crash.
        overwrite: Whether to replace `out`, and a checkpoint there that is not of this simulation.
        resume: An earlier result or its file, to be extended to more `rounds`.

    Returns:
        The runs, as labelled arrays.
    """
    scenario = load(game, rounds=rounds, runs=runs, seed=seed, learner=learner, record=record)
    hardware = hardware_for(threads, device, precision)
    if device == "cuda" and scenario.runs is None and resume is None:
        scenario = replace(scenario, runs=runs_to_fill_gpu(scenario, hardware))
    if out is None and resume is None:
        return simulate_scenario(scenario, hardware)
    from cajole.files.checkpoints import checkpoint_of, simulate_with_checkpoints
    from cajole.files.saved import open_result

    extends_out = False
    earlier: Any = resume
    if isinstance(resume, str | os.PathLike):
        extends_out = out is not None and Path(out).resolve() == Path(resume).resolve()
        earlier = open_result(resume)
    if not isinstance(earlier, Runs | None):
        raise InputError("only a simulation can be extended.")
    if earlier and scenario.runs is None and earlier.runs != sized(scenario, hardware).runs:
        scenario = replace(scenario, runs=earlier.runs)
    run = partial(simulate_scenario, scenario, hardware)
    if out is None:
        return run(resume=earlier)
    check_writable(out, overwrite=overwrite or extends_out)
    planned = sized(scenario, hardware).rounds or 0
    result = simulate_with_checkpoints(run, planned, Path(out), earlier, overwrite=overwrite)
    result.save(out, overwrite=overwrite or extends_out)
    checkpoint_of(Path(out)).unlink(missing_ok=True)
    return result
