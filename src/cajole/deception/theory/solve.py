"""All that theory says of a scenario, without simulation."""

from dataclasses import replace

import numpy as np

from cajole import progress
from cajole.deception.theory.bounds import Bounds, Constants, error_bounds, game_constants, outside_bounds
from cajole.deception.theory.constants import monotone_gains
from cajole.deception.theory.equilibrium import better_replies, deceptive_equilibria, nash_equilibrium, require_nash
from cajole.deception.theory.error_law import ErrorLaw, error_law, outside_law
from cajole.deception.theory.injection import injection_of, unknown_coupling
from cajole.deception.theory.rest_point import default_samples, rest_points, with_resting_gains
from cajole.deception.theory.sensitivity import (
    feasible_gain,
    leak_sensitivity,
    profitable_gains,
    unit_directions,
)
from cajole.deception.theory.solution import DeceptionSolution, Equilibrium, LeakTheory
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.stability import stability_signs
from cajole.equilibria.continuous.variational import Inequality, Solution
from cajole.errors import SolverError
from cajole.leaks.gains import GainRule, Regulator
from cajole.leaks.leak import operator_norm
from cajole.simulation.scenario import Scenario

MOST_LEAKS_STUDIED = 12
MOST_SEARCHED = 120
"""The most coordinates for which ranges of gains and the error law are worked out unasked."""
MOST_SEARCHED_BLIND = 4
"""The same for ranges of gains in a game that cannot be traced."""
STARTS = 32


def solve_deception(scenario: Scenario) -> DeceptionSolution:
    """The equilibria, the rest point and the paper's guarantees."""
    with progress.task("Solving", 5) as advance:
        omitted: list[str] = []
        settled = _with_fixed_gains(scenario, omitted)
        injection = injection_of(settled)
        model, gains = injection.model, injection.pack()
        require_nash(model)
        nash = _equilibrium(model, model.inequality(), nash_equilibrium(model))
        advance(1)

        deceptive = shrunken = None
        directions = injection.directions(gains, model)
        on_shrunken = model.inequality(directions, injection.reaches(gains, model))
        if settled.leaks:
            found = deceptive_equilibria(settled)
            if not found.converged[0]:
                raise SolverError(
                    f"no deceptive equilibrium was found (least residual {found.residuals[0]:.1e}). Try a smaller "
                    "gain, or simulate the scenario instead."
                )
            deceptive = _equilibrium(model, model.inequality(directions), found)
        if (found := deceptive_equilibria(settled, shrunk=True)).converged[0]:
            shrunken = _equilibrium(model, on_shrunken, found)
        advance(1)

        rows = [settled.gains, [0.0] * len(settled.leaks)] if settled.leaks else [[]]
        rests = rest_points(settled, rows, default_samples(model) * (4 if len(model.owners) <= 12 else 1))
        if not rests.converged.all():
            omitted.append("the rest point, which the solver did not find")
        advance(1)

        constants = game_constants(settled)
        others = {"nash": [] if constants.honest.holds else _other_equilibria(model, None, nash)}
        if deceptive:
            others["deceptive"] = [] if constants.deceived.holds else _other_equilibria(model, directions, deceptive)
        bounds, sharp_bounds = _bounds(settled, constants, omitted)
        advance(1)

        if len(settled.leaks) > MOST_LEAKS_STUDIED:
            omitted.append(f"sensitivities past the first {MOST_LEAKS_STUDIED} leaks (call leak_sensitivity)")
        searched = _is_small(model)
        if settled.leaks and not searched:
            omitted.append("the profitable and the monotone gains, as the game is large (call profitable_gains)")
        studied = range(min(len(settled.leaks), MOST_LEAKS_STUDIED))
        leaks = [_leak_theory(settled, number, constants, searched) for number in studied]
        law = _law(scenario, rests.actions[0], omitted)
        advance(1)
    return DeceptionSolution(
        scenario, settled.gains, model.exact, nash, deceptive, shrunken, rests, others, constants,
        bounds, sharp_bounds, law, leaks, omitted,
    )  # fmt: skip


def _is_small(model: Model) -> bool:
    return len(model.owners) <= (MOST_SEARCHED if model.exact else MOST_SEARCHED_BLIND)


def _with_fixed_gains(scenario: Scenario, omitted: list[str]) -> Scenario:
    """The scenario that theory can speak of, noting what that leaves out."""
    if not injection_of(scenario).known:
        omitted.append(f"the leaks, as {unknown_coupling(scenario)}; simulate or audit instead")
        return replace(scenario, leaks=(), defence=None)
    for leak in scenario.leaks:
        if isinstance(leak.gain, GainRule) and not isinstance(leak.gain, Regulator):
            omitted.append(f"how {leak.label} adapts its gain, which is taken at its start (simulate, or audit)")
    return with_resting_gains(scenario)


def _equilibrium(model: Model, problem: Inequality, solution: Solution) -> Equilibrium:
    actions = solution.actions[:1].copy()
    return Equilibrium(
        actions=actions[0],
        objectives=model.objectives(actions)[0],
        quantities=model.quantities(actions)[0],
        residual=float(solution.residuals[0]),
        stability=("degenerate", "stable", "unstable")[int(stability_signs(problem, actions)[0])],
        on_boundary=problem.region.touches(actions)[0],
    )


def _other_equilibria(model: Model, directions: np.ndarray | None, known: Equilibrium) -> list[Equilibrium]:
    """Those that are found from starts all over the sets."""
    problem, units, count = model.inequality(directions), model.region.units, STARTS
    if not _is_small(model):
        problem, count = replace(problem, iterations=25), 3
    found, distinct = problem.solve(model.region.scatter(count)[0], restarts=0), [known]
    for row in np.flatnonzero(found.converged):
        one = found.take(slice(row, row + 1))
        if any(np.abs((one.actions - other.actions) / units).max() < 1e-4 for other in distinct):
            continue
        if directions is not None or (better_replies(model, one.actions) == one.actions).all():
            distinct.append(_equilibrium(model, problem, one))
    return distinct[1:]


def _bounds(scenario: Scenario, constants: Constants, omitted: list[str]) -> tuple[Bounds | None, Bounds | None]:
    """The bounds on the paper's gamma_c and on the true modulus, where each is positive."""
    if reason := outside_bounds(scenario):
        omitted.append(f"the paper's bounds, which do not cover {reason}")
    covered = not reason and constants.deceived.holds
    return (
        error_bounds(scenario, constants) if covered and constants.margin > 0 else None,
        error_bounds(scenario, constants, sharp=True) if covered and constants.deceived.modulus > 0 else None,
    )


def _leak_theory(scenario: Scenario, number: int, constants: Constants, searched: bool) -> LeakTheory:
    model, (deceiver, victim) = injection_of(scenario).model, scenario.ends(scenario.leaks[number])
    unit, slices = unit_directions(scenario, number), scenario.game.slices
    spill = operator_norm(unit[0, slices[victim], slices[deceiver]]) * constants.cross[deceiver, victim]
    honest, modulus = constants.honest, constants.honest.modulus
    monotone = honest.holds and modulus > 0
    return LeakTheory(
        sensitivity=leak_sensitivity(scenario, number),
        feasible=feasible_gain(scenario, number),
        sufficient=(modulus / spill if spill else np.inf) if monotone else 0.0,
        monotone=monotone_gains(model, unit) if searched and monotone else None,
        guaranteed=monotone_gains(model, unit, honest.weights) if searched and honest.holds else None,
        profitable=profitable_gains(scenario, number) if searched else None,
    )


def _law(scenario: Scenario, rest: np.ndarray, omitted: list[str]) -> ErrorLaw | None:
    if reason := outside_law(scenario):
        omitted.append(f"the error law, which does not cover {reason}")
    elif len(rest) > MOST_SEARCHED:
        omitted.append("the error law, as the game is large (call error_law)")
    elif not np.isnan(rest).any():
        return error_law(scenario, rest)
    return None
