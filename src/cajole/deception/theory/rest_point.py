"""Where the iterates really converge: the zero of the dither-averaged field on the shrunken sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cajole.deception.theory.equilibrium import packed, solve_deceptive
from cajole.deception.theory.injection import Gains, Injection, Probes, injection_of
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.region import Region, Rows, pick
from cajole.equilibria.continuous.variational import Inequality, Solution, differenced
from cajole.errors import SolverError
from cajole.games.sets import Box
from cajole.leaks.gains import GainRule, Regulator
from cajole.simulation.scenario import Scenario

SAMPLES = 4096
SAMPLE_ENTRIES = 1 << 21
MOST_DIFFERENCED = 100


@dataclass(frozen=True, eq=False)
class Rest:
    """By point: the iterate, the `objectives` at it, and the objectives and quantities `realised` by what is played.

    NaN where the gains are infeasible or the solver failed.
    """

    actions: np.ndarray
    objectives: np.ndarray
    realised: np.ndarray
    quantities: np.ndarray
    residuals: np.ndarray
    converged: np.ndarray


def rest_points(scenario: Scenario, gains: Gains | None = None, samples: int | None = None) -> Rest:
    """The rest point under each row of `gains`, or the scenario's own. More `samples` make the averages finer."""
    injection = injection_of(scenario)
    return solve_rest(injection, packed(injection, gains), injection.model, samples)


def default_samples(model: Model) -> int:
    """Fewer for a larger game or one that is evaluated in Python, but enough to keep all dithers uncorrelated."""
    size = len(model.owners)
    least = 256 if not model.exact else SAMPLES if size <= 32 else SAMPLES // 4
    return min(max(least, 2 * size + 32), SAMPLES)


def solve_rest(injection: Injection, gains: np.ndarray, model: Model, samples: int | None = None) -> Rest:
    """The same for packed gains."""
    model, samples = model.dithered, samples or default_samples(model)
    count, size = max(len(gains), len(model.values)), max(1, SAMPLE_ENTRIES // (samples * len(model.owners)))
    starts = solve_deceptive(injection, gains, model, shrunk=True).actions
    batches = [slice(first, first + size) for first in range(0, count, size)]
    parts = [_solve(injection, pick(gains, rows), model.take(rows), starts[rows], samples) for rows in batches]
    return Rest(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def estimator_weights(injection: Injection, model: Model) -> np.ndarray:
    """By coordinate, what a learner multiplies her cost and direction by: her dimension over her radius."""
    sizes, free = np.bincount(model.owners)[model.owners], model.region.free
    return sizes * free / (injection.radii(model) + ~free)


def resting_gains(injection: Injection) -> np.ndarray:
    """The scenario's packed gains, with each regulated one where it rests: on its target as realised, or at a limit.

    They are NaN at points where no such gain was found.
    """
    scenario, model, gains = injection.scenario, injection.model, injection.pack()
    regulated = [(place, leak) for place, leak in enumerate(scenario.leaks) if isinstance(leak.gain, Regulator)]
    if not (regulated and injection.known):
        return gains
    rules = [leak.gain for _, leak in regulated]
    deceivers = [scenario.game.index(leak.deceiver) for _, leak in regulated]
    rates, targets, starts = (
        injection.table([getattr(rule, name) for rule in rules]) for name in ("rate", "target", "start")
    )
    spread = injection.pack([[float(place == other) for other in range(len(scenario.leaks))] for place, _ in regulated])
    fixed = gains * ~spread.any(axis=0)
    # A gain whose limits coincide still needs a box.
    limits = Box([rule.lowest - 1e-12 for rule in rules], [rule.highest for rule in rules])
    region = Region([limits], model.parameters, model.values, traced=True)

    def drift(values: np.ndarray, rows: Rows) -> np.ndarray:
        realised = solve_rest(injection, pick(fixed, rows) + values @ spread, model.take(rows)).realised[:, deceivers]
        return -pick(rates, rows) * model.game.signs[deceivers] * (realised - pick(targets, rows))

    starts = np.broadcast_to(starts, (len(model.values), len(rules)))
    return (
        fixed
        + Inequality(drift, differenced(drift, region), region, 1e-7, 40, 1e-8).solve(starts, restarts=0).actions
        @ spread
    )


def with_resting_gains(scenario: Scenario) -> Scenario:
    """The scenario with each regulated gain fixed where it rests, and any other adaptive one where it starts."""
    if not any(isinstance(leak.gain, GainRule) for leak in scenario.leaks):
        return scenario
    injection = injection_of(scenario)
    gains = resting_gains(injection)[0]
    if np.isnan(gains).any():
        raise SolverError("no gain was found at which the regulators rest. Simulate the scenario instead.")
    pairs = zip(scenario.leaks, injection.unpack(gains), strict=True)
    leaks = [replace(leak, gain=gain[0, 0]) if isinstance(leak.gain, GainRule) else leak for leak, gain in pairs]
    return replace(scenario, leaks=leaks)


def _solve(injection: Injection, gains: np.ndarray, model: Model, starts: np.ndarray, samples: int) -> Rest:
    reaches, probes = injection.reaches(gains, model), injection.probes(gains, model, samples)
    feasible = model.region.fits(reaches) & np.isfinite(gains).all(axis=1) & (injection.known and model.steady)
    solution = Solution.failed(*starts.shape)
    starts = np.where(np.isnan(starts), model.region.centre, starts)
    for problem in _averaged(injection, gains, model, reaches, probes):
        rows = np.flatnonzero(feasible & ~solution.converged)
        if not rows.size:
            break
        solution = solution.mended(rows, problem.solve(starts[rows], rows, restarts=0))
    played, lost = solution.actions[:, None, None] + probes.offsets, np.where(solution.converged, 0.0, np.nan)[:, None]
    realised, quantities = (
        measure(played).mean(axis=(1, 2)) + lost for measure in (model.objectives, model.quantities)
    )
    objectives = model.objectives(solution.actions) + lost
    return Rest(solution.actions, objectives, realised, quantities, solution.residuals, solution.converged)


def _averaged(
    injection: Injection, gains: np.ndarray, model: Model, reaches: np.ndarray, probes: Probes
) -> Iterator[Inequality]:
    """The problem for the mean of the gradient estimates: a sharp form for smooth costs, then a plain one for the rest.

    In the first, the part of a cost that is linear in the offsets gives the deceptive field exactly, and mirrored
    samples cancel the quadratic part, so that quadrature meets only what is left.
    """
    directions, weights = injection.directions(gains, model), estimator_weights(injection, model)
    offsets, aims = (part.reshape(len(part), -1, part.shape[-1]) for part in (probes.offsets, probes.directions))
    aims = aims * (weights[:, None] / offsets.shape[1])
    missed = (np.eye(len(model.owners)) if directions is None else directions) - aims.mT @ offsets

    def sampled(actions: np.ndarray, rows: Rows) -> np.ndarray:
        costs = model.costs(actions[:, None] + pick(offsets, rows, 3), rows)
        return np.einsum("psi,psi->pi", (costs - costs[:, :1])[..., model.owners], pick(aims, rows, 3))

    def sharp(actions: np.ndarray, rows: Rows) -> np.ndarray:
        return sampled(actions, rows) + model.field(actions, missed, rows)

    plain = model.inequality(directions, reaches)
    plain = replace(plain, tolerance=max(1e-8, model.tolerance), iterations=30, polish=1e-9, kinks=None)
    yield replace(plain, field=sharp, secants=model.rough)
    if len(model.owners) <= MOST_DIFFERENCED:
        yield replace(plain, field=sampled, jacobian=differenced(sampled, plain.region), tolerance=1e-6, iterations=80)
