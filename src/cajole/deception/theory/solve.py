"""All that theory says of a scenario, without simulation."""

from dataclasses import replace

import numpy as np

from cajole import progress
from cajole.deception.theory.bounds import Bounds, Constants, error_bounds, game_constants, outside_bounds
from cajole.deception.theory.constants import monotone_gains
from cajole.deception.theory.equilibrium import honest_equilibrium
from cajole.deception.theory.error_law import ErrorLaw, error_law, outside_law
from cajole.deception.theory.injection import Injected, injection_of, unknown_coupling
from cajole.deception.theory.rest_point import Rest, default_samples, rest_points, solve_deceptive, with_resting_gains
from cajole.deception.theory.sensitivity import feasible_gain, leak_sensitivity, profitable_gains, unit_couplings
from cajole.deception.theory.solution import DeceptionSolution, LeakTheory
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import Equilibrium, nash_equilibria
from cajole.equilibria.continuous.replies import has_jumps
from cajole.equilibria.continuous.search import SAME
from cajole.equilibria.continuous.stability import Stability, feels_slopes, follow_flow, stability_of
from cajole.equilibria.continuous.starts import starts_near_and_far
from cajole.equilibria.continuous.variational import Inequality
from cajole.equilibria.grid import equilibria_on_grid
from cajole.errors import SolverError
from cajole.leaks.gains import GainRule, Regulator
from cajole.simulation.scenario import Scenario

ACCURACY = 0.01
"""The accuracy that rounds are quoted for, as a share of the game's own scale."""
MOST_LEAKS_STUDIED = 12
MOST_SEARCHED = 120
"""The most coordinates for which ranges of gains and the error law are worked out unasked."""
MOST_SEARCHED_BY_VALUES = 4
"""The same for ranges of gains in a game that cannot be traced."""
MOST_FINELY_SAMPLED = 12
"""Up to this many coordinates, the rest point gets four times the usual quadrature nodes."""


def solve_deception(scenario: Scenario, *, brief: bool = False) -> DeceptionSolution:
    """The equilibria, the rest point and the paper's guarantees, for a scenario whose game has convex sets.

    If `brief`, the ranges of gains and the error law are left out, which take the longest.
    """
    with progress.task("Solving", 5) as advance:
        convex = scenario.pinned().on_convex_sets().pinned()
        equilibria, nash = nash_equilibria(convex.game), honest_equilibrium(convex)
        model = injection_of(convex).model
        others = [each for each in equilibria.found if each is not nash]
        solution = DeceptionSolution(
            scenario=scenario,
            theory=convex,
            traced=model.exact,
            equilibria=equilibria,
            nash=nash,
            others={"nash": others},
            on_grid=equilibria_on_grid(scenario.played),
            jumps=has_jumps(model),
            accuracy=ACCURACY * float(np.linalg.norm(model.scale.lengths * model.region.free)),
        )
        advance(1)
        if nash and scenario.played.finite:
            omission = "where learners rest, since they pick from a grid; simulate or audit instead"
            return replace(solution, omitted=[omission])
        if nash is None or nash.stability == "unknown":
            cause = "a jump in a cost holds the equilibrium" if nash else "there is no equilibrium to start from"
            subject = "the leaks and where learners rest" if convex.leaks else "where learners rest"
            return replace(solution, omitted=[f"{subject}, since {cause}; simulate or audit instead"])

        omitted: list[str] = []
        settled = _with_fixed_gains(solution.theory, omitted)
        injected = injection_of(settled).at(injection_of(settled).pack())
        deceptive = _deceptive(injected, shrunk=False) if settled.leaks else None
        if settled.leaks and not deceptive:
            omitted.append("the deceptive equilibrium, which the solver did not find; simulate or audit instead")
        shrunken = _deceptive(injected, shrunk=True)
        advance(1)
        rests = _rests(settled, omitted)
        advance(1)

        constants, found = game_constants(settled), dict(solution.others)
        if deceptive:
            unique = constants.deceived.holds and constants.exact
            found["deceptive"] = [] if unique else _further_deceptive(injected, deceptive)
        constants = constants.refuted(
            honest=bool(others) or nash.extent is not None, deceived=bool(found.get("deceptive"))
        )
        bounds, sharp_bounds = _bounds(settled, constants, omitted) if deceptive or not settled.leaks else (None, None)
        advance(1)

        leaks = _leak_theories(settled, constants, omitted, brief=brief)
        law = None if brief else _law(solution.theory, rests, omitted)
        advance(1)
    return replace(
        solution,
        gains=settled.gains,
        deceptive=deceptive,
        shrunken=shrunken,
        rests=rests,
        others=found,
        constants=constants,
        bounds=bounds,
        sharp_bounds=sharp_bounds,
        error_law=law,
        leaks=leaks,
        benefits=model.savings(nash.actions, deceptive.actions) if deceptive else None,
        omitted=omitted,
    )


def _is_small(model: Model) -> bool:
    return len(model.owners) <= (MOST_SEARCHED if model.exact else MOST_SEARCHED_BY_VALUES)


def _with_fixed_gains(scenario: Scenario, omitted: list[str]) -> Scenario:
    """The scenario that theory can speak of, noting what that leaves out."""
    if not injection_of(scenario).known:
        omitted.append(f"the leaks, as {unknown_coupling(scenario)}; simulate or audit instead")
        return replace(scenario, leaks=(), defence=None)
    for leak in scenario.leaks:
        if isinstance(leak.gain, GainRule) and not isinstance(leak.gain, Regulator):
            omitted.append(f"how {leak.label} adapts its strength, which is taken at its start (simulate, or audit)")
    try:
        return with_resting_gains(scenario)
    except SolverError:
        omitted.append("the leaks, as no strength was found at which the regulators rest; simulate or audit instead")
        return replace(scenario, leaks=(), defence=None)


def _deceptive(injected: Injected, *, shrunk: bool) -> Equilibrium | None:
    solution, _ = solve_deceptive(injected, shrunk=shrunk)
    problem = injected.model.inequality(injected.couplings, injected.reaches if shrunk else None)
    return _described(injected.model, problem, solution.actions[0]) if solution.converged[0] else None


def _described(model: Model, problem: Inequality, actions: np.ndarray) -> Equilibrium:
    verdict = stability_of(model, problem, actions[None])[0]
    # An affine field that is flat in some direction has a whole segment of solutions, to which learners return.
    on_continuum = verdict == Stability.NEUTRAL and model.quadratic
    extent = np.full((len(actions), 2), np.nan) if on_continuum else None
    return Equilibrium.at(model, problem, actions, verdict, extent)


def _further_deceptive(injected: Injected, known: Equilibrium) -> list[Equilibrium]:
    """Those that are found from starts all over the sets, the stable ones first. Flat regions are left out."""
    model, problem = injected.model, injected.model.inequality(injected.couplings)
    rows, starts, flowing = starts_near_and_far(model, np.zeros(1, int))
    starts[flowing] = follow_flow(model, problem, starts[flowing], rows[flowing])
    solution = problem.solve(starts, rows, persistent=False)
    found = solution.actions[solution.converged]
    verdicts = stability_of(model, problem, found, rows[: len(found)])
    felt = feels_slopes(model, problem, found, rows[: len(found)])
    distinct = [known]
    for place in np.argsort(-verdicts, kind="stable"):
        seen = any((np.abs(found[place] - each.actions) <= SAME * model.region.units[0]).all() for each in distinct)
        if felt[place] and verdicts[place] != Stability.NEUTRAL and not seen and known.extent is None:
            distinct.append(_described(model, problem, found[place]))
    return distinct[1:]


def _rests(scenario: Scenario, omitted: list[str]) -> Rest:
    """The scenario's own rest point, and then that of honest play."""
    rows = [scenario.gains, [0.0] * len(scenario.leaks)] if scenario.leaks else [[]]
    fineness = 4 if scenario.game.dimension <= MOST_FINELY_SAMPLED else 1
    rests = rest_points(scenario, rows, fineness * default_samples(injection_of(scenario)))
    if not rests.converged.all():
        omitted.append("the rest point, which the solver did not find")
    return rests


def _bounds(scenario: Scenario, constants: Constants, omitted: list[str]) -> tuple[Bounds | None, Bounds | None]:
    """The bounds on the paper's gamma_c and on the true modulus, where each is positive."""
    if reason := outside_bounds(scenario):
        omitted.append(f"the paper's bounds, which do not cover {reason}")
    covered = not reason and constants.deceived.holds
    return (
        error_bounds(scenario, constants) if covered and constants.margin > 0 else None,
        error_bounds(scenario, constants, sharp=True) if covered and constants.deceived.modulus > 0 else None,
    )


def _leak_theories(scenario: Scenario, constants: Constants, omitted: list[str], *, brief: bool) -> list[LeakTheory]:
    model, honest, theories = injection_of(scenario).model, constants.honest, []
    # A probe that reaches a jump can pay where slopes show nothing.
    jumps = has_jumps(model)
    searched, monotone = _is_small(model) and not brief, honest.holds and honest.modulus > 0
    if len(scenario.leaks) > MOST_LEAKS_STUDIED:
        omitted.append(f"sensitivities past the first {MOST_LEAKS_STUDIED} leaks (call leak_sensitivity)")
    if scenario.leaks and not _is_small(model):
        omitted.append("the profitable and the monotone strengths, as the game is large (call profitable_gains)")
    for number, leak in enumerate(scenario.leaks[:MOST_LEAKS_STUDIED]):
        unit, (deceiver, victim) = unit_couplings(scenario, number), scenario.ends(leak)
        coupling = unit.matrix(scenario.game.slices, deceiver, victim)
        spill = np.linalg.norm(coupling, 2) * constants.cross[deceiver, victim]
        sufficient = honest.modulus / spill if spill else np.inf
        theory = LeakTheory(
            sensitivity=leak_sensitivity(scenario, number),
            feasible=feasible_gain(scenario, number),
            sufficient=sufficient if monotone else 0.0,
            monotone=monotone_gains(model, unit) if searched and monotone else None,
            guaranteed=monotone_gains(model, unit, honest.weights) if searched and honest.holds else None,
            profitable=profitable_gains(scenario, number) if searched and not jumps else None,
        )
        theories.append(theory)
    return theories


def _law(scenario: Scenario, rests: Rest, omitted: list[str]) -> ErrorLaw | None:
    if reason := outside_law(scenario):
        omitted.append(f"the error law, which does not cover {reason}")
    elif scenario.game.dimension > MOST_SEARCHED:
        omitted.append("the error law, as the game is large (call error_law)")
    elif rests.stable[0] and np.concatenate(scenario.radii).any():
        return error_law(scenario, rests.actions[0])
    return None
