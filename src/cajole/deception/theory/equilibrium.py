"""The equilibrium that honest learners reach, and the deceptive one, on the whole sets or the shrunken ones."""

import numpy as np

from cajole.deception.theory.injection import Gains, Injected, Injection, as_market, injection_of
from cajole.deception.theory.rest_point import packed, solve_deceptive
from cajole.equilibria.continuous.batch import at_rows
from cajole.equilibria.continuous.nash import Equilibrium, nash_equilibria
from cajole.equilibria.continuous.search import HELD, SAME
from cajole.equilibria.continuous.variational import Solution
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario


def honest_equilibrium(scenario: Scenario) -> Equilibrium | None:
    """The Nash equilibrium that the scenario's learners reach from their start, or else the first, or None."""
    injection = injection_of(scenario)
    found, end = nash_equilibria(injection.scenario.game).found, injection.honest_ends[0]
    margins = SAME * injection.model.region.units[0]
    reached = (each for each in found if (np.abs(each.actions - end) <= margins).all())
    return next(reached, found[0] if found else None)


def deceptive_equilibria(scenario: Scenario, gains: Gains | None = None, *, shrunk: bool = False) -> Solution:
    """The deceptive equilibrium: where the slopes that the learners feel vanish, or point out of their sets.

    It is the one found from honest play or, if learners would leave that one, the one that they go to.

    Args:
        scenario: A continuous game with its leaks.
        gains: Rows with a number or a square matrix for each leak. By default, one row of the scenario's own.
        shrunk: Whether to solve on the sets that leave room for every probe.

    Returns:
        The actions by row and coordinate, NaN where the gains are infeasible or the solver failed.
    """
    injection = injection_of(as_market(scenario))
    return solve_deceptive(injection.at(packed(injection, gains)), shrunk=shrunk)[0]


def family_equilibria(family: Family) -> dict[str, np.ndarray]:
    """By point: `nash_action`, `_objective`, `_quantity`, `_residual` and `_converged`, and the same for `deceptive`.

    Values are NaN where none was found. A regulated gain is taken where it comes to rest. The result is empty if the
    couplings are unknown, and lacks `deceptive` if there are leaks on a grid.
    """
    injection = Injection(family)
    if not injection.known:
        return {}
    injected, model = injection.at(packed(injection)), injection.model
    nash, by_slopes = _honest_equilibria(injected)
    deceptive = nash
    if injection.scenario.leaks:
        lost = np.flatnonzero(~by_slopes)
        deceptive = solve_deceptive(injected)[0].updated(lost, Solution.failed(len(lost), len(model.owners)))
    found: dict[str, np.ndarray] = {}
    has_replies = len(injection.scenario.leaks) < len(family.scenario.leaks)
    solutions = {"nash": nash} if has_replies else {"nash": nash, "deceptive": deceptive}
    for name, solution in solutions.items():
        missing = np.where(solution.converged, 0.0, np.nan)[:, None]
        found |= {
            f"{name}_action": solution.actions,
            f"{name}_objective": model.objectives(solution.actions) + missing,
            f"{name}_quantity": model.quantities(solution.actions) + missing,
            f"{name}_residual": solution.residuals,
            f"{name}_converged": solution.converged,
        }
    return found


def _honest_equilibria(injected: Injected) -> tuple[Solution, np.ndarray]:
    """`honest_equilibrium` at each point, and whether the slopes hold it there."""
    findings, model, points = injected.injection.findings, injected.model, np.arange(injected.points)
    listed, rows = findings.equilibria, points if findings.model.points > 1 else np.zeros_like(points)
    # A point's equilibria are those from `first` up to `past` in the list.
    first, past = np.searchsorted(listed.rows, rows), np.searchsorted(listed.rows, rows, side="right")
    has_one = past > first
    if not len(listed.rows):
        return Solution.failed(len(points), len(model.owners)), has_one
    chosen = np.minimum(first, len(listed.rows) - 1)
    for later in range(1, (past - first).max()):
        other = np.minimum(first + later, past - 1)
        reached = np.abs(listed.actions[other] - injected.origins) <= SAME * at_rows(model.region.units, points)
        chosen = np.where(reached.all(axis=1) & has_one, other, chosen)
    actions, by_slopes = listed.actions[chosen], has_one & (findings.verdicts[chosen] != HELD)
    residuals = np.where(by_slopes, model.inequality().residuals(actions), np.where(has_one, 0.0, np.inf))
    return Solution(np.where(has_one[:, None], actions, np.nan), residuals, has_one), by_slopes
