"""Default step sizes, `scale / (round + offset)`, from the honest game near its equilibrium.

With a scale of `decay / (rate * stiffness)`, the slowest error falls like `round ** -decay`, where `rate` is that
error's rate under steps of one over the stiffness. The offset is the first round at which such steps are safe.
"""

from typing import TYPE_CHECKING

import numpy as np

from cajole.engine.symbolic import Symbolic, stack
from cajole.equilibria.continuous.batch import at_rows, batches, finite, tabulate
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.stability import decay_rates, flow_matrices
from cajole.simulation.probing import Probing, noise_levels, scaled_model

if TYPE_CHECKING:
    from cajole.simulation.scenario import Scenario

DECAY = 1.5
"""A decay of 1 leaves the least noise, and one of a half or less never forgets the start. This leaves an eighth more
noise than the least, and still converges under an attack that takes two thirds off the slowest rate."""
MOST_DECAY = 4.0
"""From a start far away, errors must fall faster. This leaves 2.3 times the least noise."""
MOST_SPEEDUP = 100.0
"""The most that steps are lengthened for a weakly determined direction, since the offset grows in proportion."""
MOST_FLATNESS = 3.0
"""The most that they are lengthened for a start from which the costs slope more gently than near the equilibrium."""
STRONGEST_COUPLING = 10.0
"""Steps must not overshoot under a coupling of this size, which adds up to as much to a victim's own curvature."""
FORGETTING = 0.1
"""The rate at which a baseline forgets, for a learner that does not say."""
LAG_MARGIN = 2.0
"""A baseline's lag dies down in mean square at half the offset, but under strong couplings some runs blow up."""
SCATTER = 0.25
"""How many lengths the noise may scatter an iterate over at first."""
MOST_OFFSET = 10_000.0
"""Players share one offset, so noise and a far start may hold all of them back by no more than this."""
AVERAGING_SPEEDUP = 2.0
"""An average forgives long steps, and needs the iterates to forget faster than it does."""
SLOWEST_FORGETTING, FASTEST_FORGETTING = 0.01, 0.5
"""A baseline's lag is taken to be that of a rate between these. The estimate divides by the rate, and holds only while
that is small."""
BESIDE = 1e-3
"""How far from a bound or a kink the game counts as smooth again, in units of the region."""
CURVATURE_TRUSTED = 10.0
"""A second derivative that is further than this factor from the chord's is taken to vanish or to be infinite."""
FLAT_RATE = 1e-6
"""A direction that decays more slowly than this share of the stiffness is flat."""


def default_schedules(
    scenario: "Scenario", symbols: Symbolic, values: np.ndarray, probing: Probing
) -> tuple[np.ndarray, np.ndarray]:
    """The default steps of a scenario that may hold `symbols`, at each row of their `values`.

    Returns:
        The scales by point and coordinate, and the offsets by point. One row may serve all points.
    """
    model, learners = scaled_model(scenario, symbols, values), scenario.learners
    noises = noise_levels(scenario, model, symbols, values)
    rates = [FORGETTING if learner.baseline_rate is None else learner.baseline_rate for learner in learners]
    forgetting = tabulate(stack(rates), symbols, values)
    speedups = np.array([1.0 if learner.averaging is None else AVERAGING_SPEEDUP for learner in learners])[model.owners]
    settings = probing.radii, probing.starts, noises, forgetting
    count, parts = max(model.points, *map(len, settings)), []
    for rows in batches(count, len(model.owners) * len(learners)):
        size = len(range(count)[rows])
        chosen = (np.broadcast_to(at_rows(each, rows), (size, each.shape[1])) for each in settings)
        with np.errstate(all="ignore"):
            parts.append(_schedules(model.take(rows), speedups, *chosen))
    scales, offsets = map(np.concatenate, zip(*parts, strict=True))
    return scales, offsets


def _schedules(
    model: Model,
    speedups: np.ndarray,
    radii: np.ndarray,
    starts: np.ndarray,
    noises: np.ndarray,
    forgetting: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    region, owners, lengths, home = model.region, model.owners, model.scale.lengths, model.scale.actions
    sizes, stiffness = np.bincount(owners)[owners], region.largest_by_set(model.stiffness)
    slowest, overshoot = _rates(model, stiffness)
    away = (starts - home) * region.free
    distance = (np.abs(away) / lengths).max(axis=1)
    slopes = np.abs(finite(model.gradients(home))) if model.steady else np.zeros((1, len(model.game.players), 1))
    speed = np.clip(1 + np.log(distance), DECAY, MOST_DECAY) / slowest
    if distance.any() and model.steady:
        # The chord from the start is flatter than the curvature promises where a cost levels off, as demand does.
        pull = ((model.field(starts) - model.field(home)) * away).sum(axis=1)
        promised = slowest * (stiffness * away**2).sum(axis=1)
        flatness = np.select([pull > 0, distance > 0], [promised / pull, np.inf], default=1.0)
        speed = speed * np.clip(flatness, 1, MOST_FLATNESS)
        slopes = np.maximum(slopes, np.abs(finite(model.gradients(starts))))
    scales = speed[:, None] * speedups / stiffness

    # No step may overshoot, be it along the stiffest direction, under a strong coupling, or because an estimate
    # along one random direction is as many times too long as there are coordinates.
    by_stability = speed * speedups.max() * (overshoot + STRONGEST_COUPLING * sizes.max())
    # An attack may drive an action a length away, where its own slope is no longer zero.
    slopes = np.maximum(slopes, (owners == np.arange(len(noises.T))[:, None]) * (stiffness * lengths)[:, None])
    # In round k, a surprise in a player's cost moves each coordinate by this much, in mean square, over k squared.
    jitter = np.where(radii > 0, scales**2 * sizes / radii**2, 0.0)
    surprises = (slopes**2 @ (radii**2 / sizes)[..., None])[..., 0] + noises**2
    moves = jitter * surprises[:, owners]
    # Those moves change the costs, a baseline lags behind them, and its lag is more surprise. That must die down.
    forgetting = np.clip(forgetting, SLOWEST_FORGETTING, FASTEST_FORGETTING)
    loop_gains = (slopes**2 @ moves[..., None])[..., 0] / (surprises * 2 * forgetting)
    by_lag = LAG_MARGIN * np.sqrt(finite(loop_gains).max(axis=1))
    # The moves add up to a variance of `moves / (2 speed k)`. A bound that holds an action confines it anyway.
    unconfined = ~region.touches(home) & (region.room > lengths)
    by_scatter = finite(unconfined * moves / (2 * speed[:, None] * (SCATTER * lengths) ** 2)).max(axis=1)
    return scales, np.maximum(by_stability, np.minimum(np.maximum(by_lag, by_scatter), MOST_OFFSET))


def _rates(model: Model, stiffness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under steps of one over the stiffness: the slowest rate of decay, and the offset at which none overshoots."""
    home, region = model.scale.actions, model.region
    if not model.steady:
        return np.ones(len(home)), np.full(len(home), float(len(model.owners)))
    # An attack may push an action off its bound or its kink, so the rates are those of the smooth game just beside.
    beside = region.inside(home + BESIDE * region.units * region.free, BESIDE)
    jacobians = model.jacobians(beside)
    flows = flow_matrices(jacobians, 1 / stiffness, region, home, model.field(home))
    # Where a second derivative vanishes or is infinite, the chord that gave the stiffness stands in for it.
    ones, diagonal = np.ones(stiffness.shape), flows.diagonal()
    degenerate = (diagonal < 1 / CURVATURE_TRUSTED) | (diagonal > CURVATURE_TRUSTED)
    rates = decay_rates(flows.scaled(ones, ones, np.where(degenerate, 1 - diagonal, 0.0)))
    # A flat direction needs no learning, and no step mends one that grows.
    slowest = np.where(rates.real > FLAT_RATE, rates.real, 1.0).min(axis=1)
    overshoot = np.abs(rates) ** 2 / np.maximum(rates.real, np.abs(rates) / MOST_SPEEDUP)
    return np.clip(slowest, 1 / MOST_SPEEDUP, 1), finite(overshoot).max(axis=1)
