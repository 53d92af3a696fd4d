"""The strongest deceiver: the gain that serves her best once the price of injecting and her shrunken set are counted.

Only gains at which learners come to a stable rest are considered. Scalar gains are searched over a grid, and matrices
locally. In a game with several equilibria, learners may never reach the rest point that is found: the audit, which
simulates them, shows what they do.
"""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from cajole.checks import as_positive
from cajole.deception.attacks.channel import CURVE_SAMPLES, Channel, GainOutcome
from cajole.deception.attacks.minimisers import descend, zoom
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.equilibria.continuous.stability import responses
from cajole.leaks.leak import operator_norm
from cajole.simulation.scenario import Scenario

SLIGHT_COUPLING = 0.02
"""The spacing of a grid of gains near zero, as a coupling. It moves a victim by about one per cent."""
GRID_POINTS, CURVE_POINTS = 9, 40
"""The gains on each side of zero, in a search and in a curve."""
ZOOMS = 4
"""Each makes the grid around the best gain about three times finer, which places it to under one per cent."""
COARSE_FROM = 200
"""From this many coordinates on, the best scalar gain is placed to a few per cent."""
MATRIX_EVALUATIONS = 600
"""About how many rest points the search for a matrix may solve, which takes a second or so."""
ENOUGH_SHARE = 1e-4
"""That search ends once a few steps add less than this share of what its start gains."""
LEAST_CROWDING = 20.0
"""However small the strongest coupling, a grid's outer steps are about so many times as wide as its inner ones."""
COUPLING_STEPS, STARTING_STEPS = 200, 10
"""The most steps towards the best coupling: as a result, and as a start for the search for a matrix."""
RANDOM_DIRECTIONS, START_ANGLES = 8, (-1.4, -0.4, 0.0, 0.1, 0.4, 1.4)
"""It starts in the steepest direction or in one of some random ones, at the largest norm times a sine of these."""


@dataclass(frozen=True, eq=False)
class GainCurve:
    """Outcomes against a scalar gain. The first axis of each array runs over `gains`, and what has no value is NaN.

    Attributes:
        deceiver: Her name.
        victim: The same.
        gains: In rising order.
        actions: The deceptive equilibrium, by gain and coordinate.
        objectives: By gain and player, at that equilibrium.
        quantities: By gain and named quantity, likewise.
        realised: By gain and player, her objective over what is played once learners rest.
        stable: Whether learners near the equilibrium stay near.
        guaranteed: Whether they reach it from every start.
    """

    deceiver: str
    victim: str
    gains: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray
    realised: np.ndarray
    stable: np.ndarray
    guaranteed: np.ndarray


@dataclass(frozen=True, eq=False)
class BestCoupling:
    """A coupling, and what follows from it.

    Attributes:
        coupling: The paper's K, by the deceiver's coordinates and the victim's.
        actions: The deceptive equilibrium, by coordinate.
        objectives: By player, at that equilibrium.
    """

    coupling: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray


def best_scalar_gain(scenario: Scenario, deceiver: str, victim: str) -> GainOutcome:
    """The number that serves a deceiver best as the gain of a leak, once learning is over and injecting is paid for.

    Args:
        scenario: A continuous game. Its leak between these players is used or, if it states none, a perfect one.
        deceiver: Her name.
        victim: The same.

    Returns:
        The leak with that gain, which is 0 if none helps, and what follows from it.

    Raises:
        InputError: If a learner or a defence does not say how much of a leak survives it.
        SolverError: If the game has no equilibrium to start from.
    """
    channel = Channel.between(scenario, deceiver, victim)
    return channel.outcome(search_scalars(channel))


def best_matrix_gain(scenario: Scenario, deceiver: str, victim: str) -> GainOutcome:
    """The best matrix that a local search finds for that gain. It is never worse than the best number.

    Args:
        scenario: As for `best_scalar_gain`, like `deceiver` and `victim`.

    Returns:
        The leak with that gain, and what follows from it.
    """
    channel = Channel.between(scenario, deceiver, victim)
    return search_matrices(channel, channel.outcome(search_scalars(channel)))


def best_coupling(scenario: Scenario, deceiver: str, victim: str, norm: float) -> BestCoupling:
    """The coupling K whose equilibrium is best for the deceiver, if injecting were free.

    Args:
        scenario: As for `best_scalar_gain`, like `deceiver` and `victim`.
        norm: The largest operator norm that K may have.

    Returns:
        The coupling, in shape (deceiver's coordinates, victim's), with its equilibrium's actions and objectives.
    """
    channel = Channel.between(scenario, deceiver, victim)
    coupling = _search_couplings(channel, as_positive(norm, "norm"), COUPLING_STEPS)
    actions = channel.equilibria(coupling[None])
    return BestCoupling(coupling, actions[0], channel.model.objectives(actions)[0])


def gain_curve(scenario: Scenario, deceiver: str, victim: str) -> GainCurve:
    """Outcomes over the range of scalar gains, at points that crowd around zero.

    Args:
        scenario: As for `best_scalar_gain`, like `deceiver` and `victim`.

    Returns:
        A row for each gain: the equilibrium, what is realised there, and whether it is stable and guaranteed.
    """
    channel = Channel.between(scenario, deceiver, victim)
    model, gains = channel.model, gain_grid(channel, CURVE_POINTS)
    couplings = channel.couplings(gains)
    actions, guaranteed = channel.equilibria(couplings), np.zeros(len(gains), bool)
    for outward in (range(CURVE_POINTS, len(gains)), range(CURVE_POINTS, -1, -1)):
        held = takewhile(lambda place: monotonicity(model, channel.directions(couplings[place])).holds, outward)
        guaranteed[list(held)] = True
    return GainCurve(
        channel.leak.deceiver,
        channel.leak.victim,
        gains,
        actions,
        model.objectives(actions),
        model.quantities(actions),
        channel.rests(gains, CURVE_SAMPLES).realised,
        channel.stable(actions, couplings),
        guaranteed,
    )


def gain_grid(channel: Channel, points: int) -> np.ndarray:
    """Zero and `points` gains on each side: evenly spaced where the coupling is slight, by ratios further out."""
    strongest = channel.limit * operator_norm(channel.unit)
    stretch = np.arcsinh(max(strongest / (points * SLIGHT_COUPLING), LEAST_CROWDING))
    return channel.limit * np.sinh(stretch * np.arange(-points, points + 1) / points) / np.sinh(stretch)


def search_scalars(channel: Channel) -> float:
    """The best scalar gain, or 0 if none helps."""
    if not channel.unit.any():
        return 0.0
    grid = gain_grid(channel, GRID_POINTS)
    zooms = ZOOMS if channel.scenario.game.dimension < COARSE_FROM else ZOOMS - 2
    # Quadrature is dear, so it is spared for the gains whose equilibrium is at least no worse than honesty.
    shrunk = deceptive_equilibria(channel.scenario, grid[:, None].tolist(), shrunk=True).actions
    plain = channel.model.costs(shrunk)[:, channel.deceiver]
    promising = (plain <= plain[GRID_POINTS] + channel.negligible) | (grid == 0)
    costs = np.full(len(grid), np.inf)
    costs[promising] = channel.realised_costs(grid[promising])
    gain, cost = zoom(channel.realised_costs, grid, costs, zooms)
    return gain if cost < channel.honest_cost - channel.negligible else 0.0


def search_matrices(channel: Channel, scalar: GainOutcome) -> GainOutcome:
    """The best matrix gain that is found from two starts, the best `scalar` and a coupling of rank one; or `scalar`."""
    size = channel.shape[0]
    if channel.shape == (1, 1) or not channel.unit.any():
        return scalar
    norm = operator_norm(scalar.coupling) or min(1.0, channel.limit * operator_norm(channel.unit) / 2)
    coupling = _search_couplings(channel, norm, STARTING_STEPS)
    rotated = channel.rotated_for(coupling)
    nearest = coupling @ np.linalg.pinv(rotated.unit)
    # The best coupling may need what this leak does not show, so the steepest of those it allows is tried too.
    steepest = _steepest(rotated) @ rotated.unit.T
    sizes = gain_grid(rotated, GRID_POINTS)[-GRID_POINTS:, None, None]
    shapes = [shape / operator_norm(shape) for shape in (nearest, steepest) if shape.any()]
    starts = np.concatenate([[scalar.leak.gain * np.eye(size)], *(sizes * shape for shape in shapes)])
    costs = rotated.realised_costs(starts)
    start = starts[np.argmin(costs)]
    if not (np.isfinite(costs.min()) and start.any()):
        return scalar
    # An iteration solves for two differences in each entry, and for the steps of a line search.
    iterations = max(2, MATRIX_EVALUATIONS // (2 * size**2 + 12))
    enough = ENOUGH_SHARE * abs(channel.honest_cost - costs.min())
    gain = descend(rotated.realised_costs, start, operator_norm(start), iterations, enough)
    found = rotated.outcome(gain)
    return found if found.realised_benefit > scalar.realised_benefit + channel.negligible else scalar


def _steepest(channel: Channel) -> np.ndarray:
    """The change of K that lowers the deceiver's cost fastest at Nash, were the victim free to leave her bounds."""
    model, slices = channel.model, channel.scenario.game.slices
    nash = channel.nash
    gradients = model.gradients(nash[None])[0]
    leverage = gradients[channel.victim, slices[channel.deceiver]]
    worth = np.nan_to_num(responses(model, nash, np.eye(len(nash)))) @ gradients[channel.deceiver]
    worth = worth[slices[channel.victim]]
    return -np.outer(leverage, worth if worth.any() else -gradients[channel.deceiver, slices[channel.victim]])


def _search_couplings(channel: Channel, norm: float, iterations: int) -> np.ndarray:
    """Only K^T times one gradient matters, so a best K has rank one, and the Frobenius ball can stand for the other."""

    def wrapped(matrices: np.ndarray) -> np.ndarray:
        """A matrix of length t goes to the one of length `norm` sin t, so that the search needs no constraint."""
        return norm * matrices * np.sinc(np.linalg.norm(matrices, axis=(-2, -1), keepdims=True) / np.pi)

    def costs(matrices: np.ndarray) -> np.ndarray:
        couplings = wrapped(matrices)
        actions = channel.equilibria(couplings)
        return np.where(channel.stable(actions, couplings), channel.model.costs(actions)[:, channel.deceiver], np.inf)

    shapes = [_steepest(channel), *np.random.default_rng(0).normal(size=(RANDOM_DIRECTIONS, *channel.shape))]
    shapes = [shape / np.linalg.norm(shape) for shape in shapes if shape.any()]
    starts = np.array([angle * shape for shape in shapes for angle in START_ANGLES])
    return wrapped(descend(costs, starts[np.argmin(costs(starts))], 1.0, iterations, channel.negligible))
