"""Where the iterates really converge: the zero of the dither-averaged field on the shrunken sets."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from cajole.checks import as_count
from cajole.deception.theory.injection import Gains, Injected, Injection, as_market, injection_of
from cajole.deception.theory.probes import Probes
from cajole.equilibria.continuous.batch import Rows, at_rows, batches, finite
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.stability import attracts, solve_stably
from cajole.equilibria.continuous.variational import Inequality, Solution, differenced
from cajole.errors import SolverError
from cajole.games.sets import Box
from cajole.leaks.gains import GainRule, Regulator
from cajole.simulation.scenario import Scenario

SAMPLES = 4096
"""Quadrature nodes, which place the rest point of the paper's example to about 1e-5."""
MOST_SAMPLES = 1 << 20
SAMPLES_IN_PYTHON = 256
"""For a game that cannot be traced, where each node is a call of its objectives."""
MANY_COORDINATES, SAMPLES_FOR_MANY = 32, SAMPLES // 4
"""Past so many coordinates each node is dear, and there are fewer."""
MOST_SIGN_BITS = 9
"""Where only signs are random, the nodes go through their patterns, up to 2 to this power."""
JACOBIAN_SAMPLES = 128
"""A Jacobian need only be good to a few per cent."""
MOST_DIFFERENCED = 12
"""In a game of up to this many coordinates, a rest point that is missed is sought again with a differenced Jacobian."""


@dataclass(frozen=True, eq=False)
class Rest:
    """Where learners rest, for each row of gains. Values are NaN where the gains are infeasible or the solver failed.

    Attributes:
        actions: The iterates, by row and coordinate.
        objectives: Each player's objective at the iterates.
        realised: Her objective averaged over what is played, which counts the price of exploring and injecting.
        quantities: The game's named quantities, averaged likewise.
        residuals: How far the averaged field would still move the iterates, as a share of the game's scale.
        converged: Whether the rest point was found.
        stable: Whether it was, and learners near it stay near.
    """

    actions: np.ndarray
    objectives: np.ndarray
    realised: np.ndarray
    quantities: np.ndarray
    residuals: np.ndarray
    converged: np.ndarray
    stable: np.ndarray


def rest_points(scenario: Scenario, gains: Gains | None = None, samples: int | None = None) -> Rest:
    """Where the scenario's learners come to rest. Many rows in one call cost little more than one.

    Args:
        scenario: A continuous game with its leaks.
        gains: Rows with a number or a square matrix for each leak. By default, one row of the scenario's own.
        samples: How many quadrature nodes to average over. More make the result finer.

    Returns:
        By row: the actions by coordinate, the objectives and what is realised by player, and whether it `converged`.
    """
    injection = injection_of(as_market(scenario))
    samples = None if samples is None else as_count(samples, "samples", 1, MOST_SAMPLES)
    return solve_rest(injection.at(packed(injection, gains)), samples)


def packed(injection: Injection, gains: Gains | None = None) -> np.ndarray:
    """Rows of packed `gains`; by default the scenario's own, with regulated ones where they rest."""
    return resting_gains(injection) if gains is None else injection.pack(gains)


def solve_deceptive(injected: Injected, *, shrunk: bool = False) -> tuple[Solution, np.ndarray]:
    """The deceptive equilibrium at each point, and whether learners near it stay near."""
    model, count = injected.model, injected.points
    usable = np.isfinite(injected.gains).all(axis=1) & (injected.injection.known and model.steady)
    rows = np.flatnonzero(np.broadcast_to(usable & (model.region.fits(injected.reaches) if shrunk else True), count))
    solution, stable = Solution.failed(count, len(model.owners)), np.zeros(count, bool)
    if not rows.size:
        return solution, stable
    problem = model.inequality(injected.couplings, injected.reaches if shrunk else None)
    starts = np.broadcast_to(injected.origins, solution.actions.shape)[rows]
    found, stable[rows] = solve_stably(model, problem, starts, rows)
    return solution.updated(rows, found), stable


def default_samples(injection: Injection) -> int:
    """Fewer for a larger game or one that is evaluated in Python, but enough to keep all dithers uncorrelated."""
    size, sampler = len(injection.model.owners), injection.sampler
    wanted = SAMPLES if size <= MANY_COORDINATES else SAMPLES_FOR_MANY
    if not injection.model.exact:
        wanted = SAMPLES_IN_PYTHON
    if sampler.signs_only:
        wanted = min(wanted, 2 ** min(len(sampler.coordinates) + 2, MOST_SIGN_BITS))
    return max(wanted, _fewest_samples(injection))


def _fewest_samples(injection: Injection) -> int:
    """A mirrored pair of nodes for each sampled coordinate, and a few for the round and the leaks' noise."""
    return min(2 * len(injection.sampler.coordinates) + 8, SAMPLES)


def solve_rest(injected: Injected, samples: int | None = None) -> Rest:
    """The rest point at each point."""
    if samples is None or injected.injection.sampler.signs_only:
        samples = default_samples(injected.injection)
    samples = max(samples, _fewest_samples(injected.injection))
    smoothed = replace(injected, model=injected.model.dithered)
    starts, stable = solve_deceptive(smoothed, shrunk=True)
    parts = [
        _solve(smoothed.take(rows), starts.actions[rows], stable[rows], samples)
        for rows in batches(injected.points, samples * len(injected.model.owners) // 4)
    ]
    return Rest(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def resting_gains(injection: Injection) -> np.ndarray:
    """The scenario's packed gains, with each regulated one where it rests: on its target as realised, or at a limit.

    They are NaN at points where no such gain was found.
    """
    scenario, family, gains = injection.scenario, injection.family, injection.pack()
    regulated = [(place, leak) for place, leak in enumerate(scenario.leaks) if isinstance(leak.gain, Regulator)]
    if not (regulated and injection.known):
        return gains
    rules = [leak.gain for _, leak in regulated]
    deceivers = [scenario.game.index(leak.deceiver) for _, leak in regulated]
    rates, targets, starts = (
        injection.table([getattr(rule, name) for rule in rules]) for name in ("rate", "target", "start")
    )
    spread = injection.pack(np.eye(len(scenario.leaks))[[place for place, _ in regulated]])
    fixed = injection.at(gains * ~spread.any(axis=0))
    limits = Box([rule.lowest for rule in rules], [rule.highest for rule in rules])
    region = Region([limits], family.symbols, family.values, traced=True)

    def drift(values: np.ndarray, rows: Rows) -> np.ndarray:
        some = fixed.take(rows)
        realised = solve_rest(replace(some, gains=some.gains + values @ spread)).realised[:, deceivers]
        return -at_rows(rates, rows) * scenario.game.signs[deceivers] * (realised - at_rows(targets, rows))

    problem = Inequality(drift, differenced(drift, region), region, tolerance=1e-7, iterations=40, polish=1e-8)
    return fixed.gains + problem.solve(np.broadcast_to(starts, (len(family.values), len(rules)))).actions @ spread


def with_resting_gains(scenario: Scenario) -> Scenario:
    """The scenario with each regulated gain fixed where it rests, and any other adaptive one where it starts."""
    if not any(isinstance(leak.gain, GainRule) for leak in scenario.leaks):
        return scenario
    injection = injection_of(scenario)
    gains = resting_gains(injection)[0]
    if np.isnan(gains).any():
        raise SolverError("no strength was found at which the regulators rest. Simulate the scenario instead.")
    pairs = zip(scenario.leaks, injection.unpack(gains), strict=True)
    leaks = [replace(leak, gain=gain[0, 0]) if isinstance(leak.gain, GainRule) else leak for leak, gain in pairs]
    return replace(scenario.pinned(), leaks=leaks)


def _solve(injected: Injected, starts: np.ndarray, stable: np.ndarray, samples: int) -> Rest:
    """The rest points near `starts`, the deceptive equilibria on the shrunken sets, of which some are `stable`."""
    model, probes = injected.model, injected.probes(samples)
    solution, rows = Solution.failed(*starts.shape), np.flatnonzero(np.isfinite(starts).all(axis=1))
    if rows.size:
        problem = _averaged(injected, probes)
        solution = solution.updated(rows, problem.solve(starts[rows], rows, persistent=False))
        missed = rows[stable[rows] & ~solution.converged[rows]]
        if missed.size and len(model.owners) <= MOST_DIFFERENCED:
            plain = replace(problem, jacobian=differenced(problem.field, problem.region), tolerance=1e-6)
            solution = solution.updated(missed, plain.solve(starts[missed], missed))
        if model.kinked and model.exact:
            # Dithers of a stated size may round a kink otherwise than the model does.
            stable = attracts(model, problem, solution.actions)
    missing, played = np.where(solution.converged, 0.0, np.nan)[:, None], probes.played(solution.actions)
    outcomes = np.hstack([measure(played).mean(axis=(1, 2)) for measure in (model.objectives, model.quantities)])
    if len(probes.coordinates) < len(model.owners):
        outcomes = outcomes + _price_of_bystanders(injected.injection)
    realised, quantities = np.split(outcomes + missing, [len(model.game.players)], axis=1)
    objectives, converged = model.objectives(solution.actions) + missing, solution.converged
    return Rest(solution.actions, objectives, realised, quantities, solution.residuals, converged, stable & converged)


def _averaged(injected: Injected, probes: Probes) -> Inequality:
    """The problem for the mean of the gradient estimates.

    The part of a cost that is linear in the offsets gives the deceptive field exactly, and mirrored samples cancel the
    quadratic part, so that quadrature meets only what is left.
    """
    model, sampled, couplings = injected.model, probes.coordinates, injected.couplings
    exact, owners = model.inequality(couplings, injected.reaches), model.owners[sampled]
    offsets, weights = _by_sample(probes)
    linear = weights.mT @ offsets

    def field(actions: np.ndarray, rows: Rows) -> np.ndarray:
        played = replace(probes, offsets=at_rows(offsets, rows)[:, :, None]).played(actions)[:, :, 0]
        costs = model.costs(played, rows)
        estimates = np.einsum("psi,psi->pi", (costs - costs[:, :1])[..., owners], at_rows(weights, rows))
        slopes = model.gradients(actions, rows)[:, owners[:, None], sampled]
        values = exact.field(actions, rows)
        values[:, sampled] += estimates - (slopes * at_rows(linear, rows)).sum(axis=2)
        return values

    problem = replace(
        exact, field=field, tolerance=max(1e-8, 0 if model.exact else model.tolerance), polish=1e-8, kinks=None
    )
    if not (model.kinked and model.exact and len(sampled) == len(model.owners)):
        return problem
    # Near a kink, the averaged field bends where a probe meets it, which the slopes at the probes show.
    few = min(offsets.shape[1], max(JACOBIAN_SAMPLES, 4 * len(sampled)))
    few_offsets, few_weights = _by_sample(injected.probes(few))
    sharp = model.unrounded()

    def jacobian(actions: np.ndarray, rows: Rows) -> np.ndarray:
        gradients = sharp.gradients(actions[:, None] + at_rows(few_offsets, rows), rows)
        return np.einsum("psij,psi->pij", gradients[:, :, owners], at_rows(few_weights, rows))

    return replace(problem, jacobian=jacobian)


def _by_sample(probes: Probes) -> tuple[np.ndarray, np.ndarray]:
    """The offsets, and weights that add up to the mean, with the rounds of a cycle as further samples."""
    offsets, weights = (part.reshape(len(part), -1, part.shape[-1]) for part in (probes.offsets, probes.weights))
    return offsets, weights / offsets.shape[1]


def _price_of_bystanders(injection: Injection) -> np.ndarray:
    """What the dithers that are not sampled add to the objectives and quantities, to second order, at honest play."""
    model, radii = injection.model, injection.radii[0].copy()
    radii[injection.sampler.coordinates] = 0.0
    home = model.region.shrunk(injection.radii[:1]).project(injection.honest_ends[:1])[0]
    return _second_order_change(model, home.tobytes(), radii.tobytes())


@lru_cache(maxsize=2)
def _second_order_change(model: Model, home_bytes: bytes, radii_bytes: bytes) -> np.ndarray:
    home, radii, model = np.frombuffer(home_bytes), np.frombuffer(radii_bytes), model.take(slice(1))
    deviations, moved = radii / np.sqrt(np.bincount(model.owners)[model.owners]), np.flatnonzero(radii)

    def outcomes(profiles: np.ndarray) -> np.ndarray:
        return np.hstack([model.objectives(profiles), model.quantities(profiles)])

    centre = outcomes(home[None])[0]
    change = np.zeros(len(centre))
    for part in batches(len(moved), len(home)):
        moves = (moved[part, None] == np.arange(len(home))) * deviations
        change += finite((outcomes(home + moves) + outcomes(home - moves)) / 2 - centre).sum(axis=0)
    return change
