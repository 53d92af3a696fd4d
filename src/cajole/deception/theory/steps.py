"""Default step sizes, `scale / (round + offset)`, from the game's own curvature around where learning ends.

Scales make the slowest error decay a little faster than 1 / round, which is where the noise that remains is least.
The offset holds the first steps back until neither the learners' coupling nor their noise can feed on itself.
"""

from dataclasses import replace

import numpy as np

from cajole.deception.theory.injection import Injection
from cajole.equilibria.continuous.field import Model, steered_rows
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.stability import decay_rates, flow_matrix
from cajole.equilibria.continuous.variational import BATCH_ENTRIES
from cajole.simulation.family import Family

DECAY = 1.3
MOST_SPEEDUP = 20.0
"""The most that steps are lengthened for the sake of a weakly determined direction."""
MOST_NOISE_OFFSET = 10_000.0
"""Players share one offset, so one who is lost in noise may hold the others back by no more than this."""
NEAR = 0.1
WIDE_DIFFERENCE = 0.02
MOST_DIFFERENCED = 24


def default_schedules(family: Family) -> tuple[np.ndarray, np.ndarray]:
    """The scales, by point and coordinate, and the offsets, by point."""
    injection = Injection(family)
    model, gains, count = injection.model.dithered, injection.pack(), len(family.values)
    if not model.exact:
        # A black box may be rough or random, and only the broad shape of its costs matters here.
        model = Model(model.game, model.parameters, model.values, WIDE_DIFFERENCE)
    scenario = family.scenario
    settings = {
        "gains": gains,
        "starts": injection.starts(model),
        "noises": injection.table(scenario.noises),
        "rates": injection.table([getattr(learner, "rate", 0.1) for learner in scenario.learners]),
    }
    settings = {name: np.broadcast_to(table, (count, table.shape[1])) for name, table in settings.items()}
    size = max(1, BATCH_ENTRIES // len(model.owners) ** 2)
    with np.errstate(all="ignore"):
        parts = [
            _schedules(injection, model.take(rows), **{name: table[rows] for name, table in settings.items()})
            for rows in (slice(first, first + size) for first in range(0, count, size))
        ]
    scales, offsets = map(np.concatenate, zip(*parts, strict=True))
    return scales, offsets


def _schedules(
    injection: Injection, model: Model, gains: np.ndarray, starts: np.ndarray, noises: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    owners, size = model.owners, len(model.owners)
    directions = injection.directions(gains, model)
    problem = model.inequality(directions, injection.reaches(gains, model))
    region, affordable = problem.region, model.exact or size <= MOST_DIFFERENCED
    actions = starts = region.project(starts)
    if affordable:
        tolerance, iterations = (1e-4, 60) if model.exact else (1e-2, 10)
        brief = replace(problem, tolerance=tolerance, iterations=iterations, polish=1e-3, kinks=None)
        found = brief.solve(starts, restarts=0)
        actions = np.where(found.converged[:, None], found.actions, starts)

    gradients = _finite(model.gradients(actions))
    felt = gradients.copy()
    if directions is not None:
        steered = steered_rows(directions)
        felt[..., steered] = gradients @ directions[:, steered].mT
    field, own = felt[:, owners, np.arange(size)], gradients[:, owners, np.arange(size)]
    unsteady = np.zeros(1) if model.exact else model.costs(np.repeat(actions[:, None], 8, axis=1)).std(axis=1)
    curvatures = _curvatures(model, region, actions, field - own, gradients, unsteady)

    # Averaging forgives long steps, and needs the iterates to forget faster than it does.
    eager = np.array([1.0 if learner.averaging is None else 2.0 for learner in injection.scenario.learners])[owners]
    slowest, fastest = np.ones(len(actions)), np.ones(len(actions))
    if affordable:
        slowest, fastest = _rates(_finite(model.jacobian(actions, directions)), 1 / curvatures, region, actions, field)
    speedup = DECAY / np.where(slowest > 0, np.clip(slowest, 1 / MOST_SPEEDUP, 1), 1)
    scales = speedup[:, None] * eager / curvatures

    sizes, radii, units = np.bincount(owners)[owners], injection.radii(model), region.units
    # Near the end, a player's own gradient is that of a fair-sized error.
    error = (owners == np.arange(len(model.game.players))[:, None]) * (2 * NEAR * units * curvatures)[:, None] ** 2
    spreads = ((felt**2 + error) * (radii**2 / sizes)[:, None]).sum(axis=2)
    jitter = scales**2 * sizes * region.free / (radii + ~region.free) ** 2
    # A baseline lags behind a cost that the others' jitter keeps moving, and its lag is more jitter.
    echoes = ((gradients**2 + error) * (jitter * spreads[:, owners])[:, None]).sum(axis=2) / spreads
    by_lag = np.sqrt(_finite(echoes / (2 * np.clip(rates, 0.01, 0.5))).max(axis=1))
    # Neither one step nor the scatter that they add up to should be more than a fraction of the set.
    scatter = (jitter * (spreads + noises**2 + unsteady**2)[:, owners] / units**2).max(axis=1)
    by_noise = np.maximum(4 * np.sqrt(scatter), 2 * scatter)
    by_start = 2 * (scales * np.abs(_finite(model.field(starts, directions))) / units).max(axis=1)
    by_coupling = speedup * eager.max() * (fastest + sizes.max())
    noisy = np.minimum(_finite(np.max([by_lag, by_noise, by_start], axis=0)), MOST_NOISE_OFFSET)
    return scales, np.maximum(noisy, by_coupling)


def _curvatures(
    model: Model, region: Region, actions: np.ndarray, tilt: np.ndarray, gradients: np.ndarray, unsteady: np.ndarray
) -> np.ndarray:
    """How steeply each coordinate's cost rises away from `actions`, as the curvature of a parabola that does the same.

    Secants serve where second derivatives do not: at kinks, in flat valleys and against a bound. `tilt` is what
    deception adds to the slope that the learner feels.
    """
    owners, units = model.owners, region.units
    level = model.costs(actions)
    blur = (1e-13 * np.abs(level) + 4 * unsteady)[:, owners]
    mine = owners == owners[:, None]
    rises, squares = [], []
    sides = region.spans
    for stride in (NEAR * units, -NEAR * units, sides, -sides):
        moved = region.project(actions[:, None] + stride[..., None] * np.eye(len(owners)))
        moves = (moved - actions[:, None]) * mine
        costs = model.replies(actions, owners, moved, np.arange(len(owners)))
        rises.append(costs - level[:, owners] + (moves * tilt[:, None]).sum(axis=2))
        squares.append((moves**2).sum(axis=2))

    def secant(rise: np.ndarray, square: np.ndarray, least: float) -> np.ndarray:
        return np.where((np.abs(rise) > blur) & (square > (least * units) ** 2), 2 * np.abs(rise) / square, np.inf)

    near = secant(rises[0] + rises[1], squares[0] + squares[1], NEAR / 10)
    far = np.minimum(secant(rises[2], squares[2], 3 * NEAR), secant(rises[3], squares[3], 3 * NEAR))
    # Where the far side is flatter, allow for the way back, but not at any price in noise.
    free = (np.minimum(squares[0], squares[1]) > (NEAR * units / 2) ** 2) & np.isfinite(near)
    curvatures = np.maximum(np.minimum(near, far), np.where(free, near / 3, 0))
    curvatures = -region.largest_by_set(-curvatures)
    # A cost that ignores its own coordinate still has a scale, from what the others do to it.
    reach = np.abs(gradients * units[:, None]).max(axis=2) + _player_rise(curvatures, units, region)
    fallback = region.largest_by_set(np.where(reach > 0, reach, 1.0)[:, owners] / units**2)
    return np.where(np.isfinite(curvatures), curvatures, fallback)


def _player_rise(curvatures: np.ndarray, units: np.ndarray, region: Region) -> np.ndarray:
    return np.maximum.reduceat(_finite(curvatures * units**2), region.firsts, axis=1)


def _rates(
    jacobian: np.ndarray, steps: np.ndarray, region: Region, actions: np.ndarray, field: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slowest rate of decay under `steps`, and the offset at which a step no longer overshoots in any direction."""
    # Where the second derivative all but vanishes, the secant that set the step stands in for it.
    diagonal = np.einsum("pii->pi", jacobian)
    diagonal[:] = np.where(np.abs(diagonal * steps) < 0.02, 1 / steps, diagonal)
    values = decay_rates(flow_matrix(jacobian, steps, region, actions, field))
    overshoot = _finite(np.abs(values) ** 2 / np.maximum(values.real, np.abs(values) / MOST_SPEEDUP))
    return values.real.min(axis=1), overshoot.max(axis=1)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0.0)
