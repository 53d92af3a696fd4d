"""Newton's method for a batch of variational inequalities.

It solves the normal map `z - P(z) + S F(P(z)) = 0`, whose root projects to the solution, so the field F is only ever
evaluated inside the region. `S` divides each row by its own curvature, which frees every decision of units. Where a
Newton step fails, it is damped into an implicit step of the learners' own flow.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.matrices import Dense, Matrices, as_matrices
from cajole.equilibria.continuous.region import Region

if TYPE_CHECKING:
    from cajole.equilibria.continuous.variational import Inequality

LEAST_DAMPING = 1e-9
"""Keeps a step defined where the Jacobian is singular, and is far enough above rounding not to magnify that."""
LEAST_DAMPING_ON_RAMPS = 1e-11
"""Along a kink, the curvature is a ten-millionth of that across its ramp, and must still outweigh the damping."""
FIRST_DAMPING, MOST_DAMPING = 0.02, 1e12
"""The damping after a first failed step, and that at which steps are too short to matter."""
IDLE_STEPS = 7
"""The quick method gives up after so many steps in a row that hardly lower the residual, as on a plateau."""
PROGRESS = 0.9
"""A step counts as progress if it leaves less than this share of the error."""
LONGEST_STEP = 1e3
"""In units, the step of a row that has a slope and no curvature. A longer move runs along a flat valley."""
POLISHING_PROGRESS = 0.8
"""Past the tolerance, steps go on while each leaves less than this share of the residual. Rounding gains less."""
LEAST_SIZE = 1e-3
"""In units, the least size that an action counts as in polishing, or one at zero would be polished for ever."""
FORESEEN = 0.5
"""A step is also taken if its linear model misses by less than this share of the error, as in a trust region."""
DAMPING_FALL, DAMPING_RISE = 0.4, 4
"""The damping's factors after a step that is taken, at most, and one that fails. Their product is above 1, so that
successes and failures in turn still end in short steps."""
PAST_BOUND = 1e-12
"""A step to a bound is longer by this share, so that it is projected onto the bound exactly."""
LEAST_STIFFNESS = np.finfo(float).tiny * 1e20
"""A row that is flatter counts as level, since one over its stiffness could overflow in a product."""


class Tactics(NamedTuple):
    """The choices in which attempts differ.

    Attributes:
        active_set: Whether a bound counts as binding just while the field presses on it, and steps stop at kinks and
            bounds that they would leap. That takes few steps, but may go in circles.
        descending: Whether to treat each cost as convex. Otherwise a worst reply draws the method as a best one does.
        patience: The share of an old error that a step may still return to, while the binding limits are sorted out.
    """

    active_set: bool
    descending: bool
    patience: float


@dataclass
class _Iterates:
    """The points of a batch that are still at work, with a row of each array for each."""

    places: np.ndarray
    rows: np.ndarray
    actions: np.ndarray
    field: np.ndarray
    normals: np.ndarray
    damping: np.ndarray
    allowed_error: np.ndarray
    starts: np.ndarray
    idle_steps: np.ndarray
    kink_distances: np.ndarray
    crossed: np.ndarray

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(*(values[kept] for values in vars(self).values()))


class Newton:
    """One attempt at the `rows` of a problem, from `starts`."""

    def __init__(self, problem: "Inequality", starts: np.ndarray, rows: np.ndarray, tactics: Tactics) -> None:
        self.problem, self.tactics, self.region = problem, tactics, problem.region.take(rows)
        self.kinks = problem.kinks if tactics.active_set and problem.kinks and problem.kinks.distances else None
        self.least_damping = LEAST_DAMPING_ON_RAMPS if problem.kinks else LEAST_DAMPING
        # Each of a player's coordinates may take a step to reach a bound, with nothing to show for it yet.
        sizes = np.bincount(self.region.owners)
        self.most_idle_steps = IDLE_STEPS + sizes.max() if tactics.active_set else problem.iterations
        actions, count = self.region.project(starts), len(rows)
        field, distances = problem.field(actions, rows), self._kink_distances(actions, rows)
        self.best, self.residuals = actions.copy(), np.full(count, np.inf)
        self.now = _Iterates(
            places=np.arange(count),
            rows=rows,
            actions=actions,
            field=field,
            normals=self._pressure(actions, field),
            damping=np.full(count, self.least_damping),
            allowed_error=np.zeros(count),
            starts=actions.copy(),
            idle_steps=np.zeros(count, int),
            kink_distances=distances,
            crossed=np.zeros(distances.shape, bool),
        )

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """The best profile seen for each point, and its residual."""
        for remaining in range(self.problem.iterations, -1, -1):
            jacobians = as_matrices(self.problem.jacobian(self.now.actions, self.now.rows))
            steps = natural_steps(self.now.field, jacobians, self.region)
            going = self._record(steps)
            if not (remaining and going.any()):
                break
            if not going.all():
                self.now, self.region = self.now.take(going), self.region.take(going)
                jacobians, steps = jacobians.take(going), steps[going]
            self._step(jacobians, steps)
        return self.best, self.residuals

    def _record(self, steps: np.ndarray) -> np.ndarray:
        """Keep any iterate that is the best so far, and say which points are neither solved nor lost."""
        now, units, problem = self.now, self.region.units, self.problem
        residuals, gaps = residuals_of(now.actions, steps * now.field, self.region)
        least = self.residuals[now.places]
        better = residuals < least
        self.best[now.places[better]], self.residuals[now.places[better]] = now.actions[better], residuals[better]
        # The units may be far larger than the action, so go on past the tolerance for as long as steps still help.
        sizes = np.minimum(np.maximum(np.abs(now.actions), LEAST_SIZE * units), units)
        helped = (residuals < POLISHING_PROGRESS * least) & (gaps > problem.polish * sizes).any(axis=1)
        solved = (np.minimum(least, residuals) <= problem.tolerance) & ~helped
        now.idle_steps = np.where(residuals < PROGRESS * least, 0, now.idle_steps + 1)
        lost = (now.damping >= MOST_DAMPING) | (now.idle_steps > self.most_idle_steps) | ~np.isfinite(residuals)
        if np.isfinite(problem.reach):
            lost |= (np.abs(now.actions - now.starts) > problem.reach * units).any(axis=1)
        return ~(solved | lost)

    def _step(self, jacobians: Matrices, steps: np.ndarray) -> None:
        now, region, units = self.now, self.region, self.region.units
        outside = now.actions + steps * now.normals
        error = steps * (now.normals + now.field) / units
        move = self._move(jacobians, steps, outside, error)
        usable = np.isfinite(move).all(axis=1)
        move = finite(move)
        shares = np.minimum(self.problem.stride / np.abs(move).max(axis=1, keepdims=True), 1)
        if self.tactics.active_set:
            shares = np.minimum(shares, self._up_to_bounds(move))
        outside = outside + units * shares * move
        actions = region.project(outside)
        forced, retried = (shares < 1).any(axis=1), np.zeros(len(move), bool)
        distances = self._kink_distances(actions, now.rows)
        if self.kinks:
            outside, actions, distances, stopped, retried = self._up_to_kinks(outside, actions, distances)
            forced |= stopped

        field = self.problem.field(actions, now.rows)
        normals = (outside - actions) / steps
        if self.tactics.active_set:
            normals = np.where(region.boxed, self._pressure(actions, field), normals)
        new_error = steps * (normals + field) / units
        damping = now.damping[:, None]
        before, after, unforeseen = (_lengths(each) for each in (error, new_error, new_error + damping * move))
        allowed = np.maximum(now.allowed_error, before)
        taken = ((after < PROGRESS * allowed) | (unforeseen < FORESEEN * before) | forced) & usable & np.isfinite(after)

        now.actions[taken], now.field[taken], now.normals[taken] = actions[taken], field[taken], normals[taken]
        now.kink_distances[taken] = distances[taken]
        eased = np.maximum(now.damping * np.fmin(DAMPING_FALL, after / before), self.least_damping)
        raised = np.where(retried, now.damping, np.maximum(DAMPING_RISE * now.damping, FIRST_DAMPING))
        now.damping, now.allowed_error = np.where(taken, eased, raised), self.tactics.patience * allowed

    def _move(self, jacobians: Matrices, steps: np.ndarray, outside: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The damped Newton step for the normal map, in the region's units."""
        region, units, damping = self.region, self.region.units, self.now.damping[:, None]
        shift = np.zeros(steps.shape)
        if self.tactics.descending:
            shift = 2 * steps * np.maximum(-jacobians.diagonal(), 0)
        if not region.all_boxed:
            excess = jacobians.scaled(steps / units, units, shift - 1).dense()
            slopes = region.times_slope(excess, outside) + (1 + damping[..., None]) * np.eye(steps.shape[1])
            return -Dense(slopes).solve(error)
        moving = region.unblocked(outside)
        while True:
            move = -jacobians.scaled(steps / units, units * moving, np.where(moving, shift, 1.0) + damping).solve(error)
            if not self.tactics.active_set:
                return move
            # A valley that leads straight out of the box is closed, and the step is taken without that coordinate.
            actions, move = self.now.actions, move * moving
            closed = np.where(move > 0, actions >= region.upper, actions <= region.lower) & (abs(move) > LONGEST_STEP)
            if not closed.any():
                return move
            moving = moving & ~closed

    def _pressure(self, actions: np.ndarray, field: np.ndarray) -> np.ndarray:
        """The force with which each coordinate's own bounds hold it against the field."""
        region = self.region
        pressed = ((actions <= region.lower) & (field > 0)) | ((actions >= region.upper) & (field < 0))
        return np.where(pressed & region.boxed, -field, 0.0)

    def _up_to_bounds(self, move: np.ndarray) -> np.ndarray:
        """The share of `move` to take: all of it, but along a flat valley only as far as its player's first bound.

        Plants of different cost make such a valley, and this shifts output between them as the simplex method would.
        """
        region, actions = self.region, self.now.actions
        moving = (self.now.normals == 0) & region.boxed
        if not (endless := (np.abs(move) > LONGEST_STEP) & moving).any():
            return np.ones((1, 1))
        reach = (np.where(move > 0, region.upper, region.lower) - actions) / (region.units * move)
        reach = np.where(endless & (reach > 0), reach * (1 + PAST_BOUND), 1.0)
        return np.minimum(-region.by_player(-reach), 1)[:, region.owners]

    def _up_to_kinks(self, outside: np.ndarray, actions: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, ...]:
        """Stop a step on any kink that it crosses a second time, since the solution then lies on or near that kink.

        Returns:
            The three arguments for the step as stopped; whether it must be taken, as it ends on or leaves a ramp; and
            whether it crosses a kink for the first time, so that a failure is no reason to damp it.
        """
        assert self.kinks
        now = self.now
        on_ramp = np.abs(now.kink_distances) <= 1
        crossing = (now.kink_distances * distances < 0) & ~on_ramp & (np.abs(distances) > 1)
        again, first = crossing & now.crossed, crossing & ~now.crossed
        now.crossed |= crossing
        if again.any():
            kinks = again.any(axis=0)
            reach = np.where(again, now.kink_distances / (now.kink_distances - distances), 1.0)[:, kinks]
            shares = np.where(self.kinks.supports[kinks], reach[..., None], 1.0).min(axis=1)
            shares = self.region.least_by_set(shares)
            outside = np.where(shares < 1, now.actions + shares * (actions - now.actions), outside)
            actions = self.region.project(outside)
            distances = self._kink_distances(actions, now.rows)
        leaving = on_ramp & (np.abs(distances) > 1)
        return outside, actions, distances, (again | leaving).any(axis=1), first.any(axis=1)

    def _kink_distances(self, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.kinks.distances(actions, rows) if self.kinks and self.kinks.distances else np.zeros((len(rows), 0))


def natural_steps(field: np.ndarray, jacobians: Matrices, region: Region) -> np.ndarray:
    """For each row of the field, the step that undoes its largest change across one unit. A flat row's is long."""
    change = np.maximum(jacobians.largest(region.units * region.free), np.abs(field) / LONGEST_STEP)
    stiffness = region.largest_by_set(change / region.units)
    return 1 / np.where(stiffness < LEAST_STIFFNESS, 1.0, stiffness)


def residuals_of(actions: np.ndarray, moves: np.ndarray, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """How far the projection lets `actions` go against `moves`: the most in units by point, and by coordinate."""
    gaps = np.abs(actions - region.project(actions - moves))
    return (gaps / region.units).max(axis=1), gaps


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("pi,pi->p", vectors, vectors))
