"""A game's derivatives, and from them the field that its learners descend: the deceptive pseudogradient.

Couplings enter as `directions`, a matrix whose row i is how the whole profile moves when coordinate i is dithered. The
field's entry i is the slope of its owner's cost along that row. So one trace serves every gain and every pair.
"""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from cajole.engine.symbolic import Symbolic
from cajole.equilibria.continuous.region import ALL, Region, Rows, pick
from cajole.equilibria.continuous.variational import BATCH_ENTRIES, TOLERANCE, Inequality, Kinks
from cajole.games.continuous import ContinuousGame

STEP = 2e-5
DIFFERENCE_TOLERANCE = 1e-7
RAMP_TOLERANCE = 1e-12
"""A ramp is steep and a residual is sized by curvature, so a game with kinks needs a finer tolerance."""
DITHER_WIDTH = 0.05


class Model:
    """A game known only by its values. Derivatives are finite differences that stay inside the action sets.

    Profiles come in batches, with points first. `step` is the width of a difference, or of the ramp over a kink, as a
    share of the set. A model that is `rough` may have kinks.
    """

    exact, rough = False, True

    def __init__(self, game: ContinuousGame, parameters: Symbolic, values: np.ndarray, step: float = STEP) -> None:
        self.game, self.parameters, self.values = game, parameters, values
        self.region = Region(game.sets, parameters, values, traced=self.exact)
        self.owners = self.region.owners
        # A large fixed cost uses up digits, which calls for wider differences and a looser tolerance.
        blur = 1.0 if self.exact else max(1.0, self._level_over_range() / 100) ** (1 / 3)
        self.step = max(step, min(STEP * blur, 0.01))
        self.bend_step = max(self.step, min(25 * self.step, 0.02))
        self.tolerance = TOLERANCE if self.exact else min(DIFFERENCE_TOLERANCE * blur**2, 1e-4)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = {name: value for name, value in vars(self).items() if name != "dithered"}
        return other

    def take(self, rows: Rows) -> Self:
        """The model at some of its points."""
        if len(self.values) == 1:
            return self
        other = copy.copy(self)
        other.values, other.region = pick(self.values, rows), self.region.take(rows)
        return other

    def rounded(self, width: float) -> Self:
        """The model with its kinks rounded off over at least this share of the sets."""
        if not self.rough:
            return self
        other = copy.copy(self)
        other.step = other.bend_step = max(width, self.step)
        return other

    @cached_property
    def dithered(self) -> Self:
        """The model with the kinks that its trace shows rounded off about as much as dithers round them."""
        return self.rounded(DITHER_WIDTH) if self.exact else self

    def objectives(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """Each player's cost or payoff, with the sign that it was written in."""
        return self._outcomes(actions)[..., : len(self.game.players)]

    def quantities(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self._outcomes(actions)[..., len(self.game.players) :]

    def costs(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self.game.signs * self.objectives(actions, rows)

    def replies(self, actions: np.ndarray, players: np.ndarray, others: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """Points by k: the cost of `players[k]` if she alone leaves `actions` for `others[:, choices[k]]`."""
        size = max(1, BATCH_ENTRIES // actions.size)
        costs = []
        for first in range(0, len(players), size):
            movers, chosen = players[first : first + size], choices[first : first + size]
            profiles = np.where(self.owners == movers[:, None], others[:, chosen], actions[:, None])
            costs.append(self._own_costs(profiles, movers))
        return np.concatenate(costs, axis=1)

    def gradients(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """Points by players by coordinates: the gradient of each cost."""
        # Each difference is centred a little way inside, and two of them extrapolate back to the profile itself.
        near, far = (self._differences(self.costs, actions, rows, self.step * depth) for depth in (1, 2))
        return (2 * near - far).swapaxes(1, 2)

    def field(self, actions: np.ndarray, directions: np.ndarray | None = None, rows: Rows = ALL) -> np.ndarray:
        gradients = self.gradients(actions, rows)
        if directions is None:
            return gradients[:, self.owners, np.arange(len(self.owners))]
        return np.einsum("pij,pij->pi", gradients[:, self.owners], pick(directions, rows, 3))

    def jacobian(self, actions: np.ndarray, directions: np.ndarray | None = None, rows: Rows = ALL) -> np.ndarray:
        """The field's Jacobian: entry (i, j) is the slope of the field's entry i in coordinate j."""
        return self.bend(
            actions, self.owners, np.eye(len(self.owners))[None] if directions is None else directions, rows
        )

    def bend(self, actions: np.ndarray, players: np.ndarray, directions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """Row k is the Hessian of the cost of `players[k]` times row k of `directions`."""

        def slopes(profiles: np.ndarray, rows: Rows) -> np.ndarray:
            return self._differences(self.costs, profiles, rows, self.bend_step)

        hessians = self._differences(slopes, actions, rows, self.bend_step)
        return np.einsum("pjlk,pkl->pkj", hessians[..., players], pick(directions, rows, 3))

    def directions(self, couplings: Mapping[tuple[int, int], Any]) -> np.ndarray:
        """The directions for matrices K by (mover, learner). A matrix may have a first axis of points."""
        count = max((len(matrix) for matrix in couplings.values() if np.ndim(matrix) == 3), default=1)
        directions = np.tile(np.eye(len(self.owners)), (count, 1, 1))
        for (mover, learner), matrix in couplings.items():
            directions[:, self.game.slices[learner], self.game.slices[mover]] += np.swapaxes(matrix, -1, -2)
        return directions

    def inequality(self, directions: np.ndarray | None = None, reaches: np.ndarray | None = None) -> Inequality:
        """The problem whose solution is the equilibrium, on sets shrunk by `reaches` (points by coordinates)."""
        return Inequality(
            lambda actions, rows: self.field(actions, directions, rows),
            lambda actions, rows: self.jacobian(actions, directions, rows),
            self.region if reaches is None else self.region.shrunk(reaches),
            RAMP_TOLERANCE if self.exact and self.rough else self.tolerance,
            kinks=self.kinks(lambda model: model.inequality(directions, reaches)),
        )

    def kinks(self, pose: Callable[[Self], Inequality]) -> Kinks | None:
        """What the solver needs to know of any kinks, for the problem that `pose` makes of a model."""
        return Kinks(self.step, lambda width: pose(self.rounded(width))) if self.rough else None

    def savings(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """How much better off each player is at one equilibrium than at another. What is only rounding is zero."""
        savings = self.costs(before[None])[0] - self.costs(after[None])[0]
        # In a very wide set, the range of a cost says little of the error here, and its slope says more.
        by_slope = 10 * self.tolerance * np.abs(self.gradients(before[None])[0]) @ self.region.units[0]
        by_level = 1e-13 * np.abs(self.costs(before[None])[0]) + self.tolerance * self.negligible
        return np.where(np.abs(savings) <= np.minimum(self.negligible, by_slope + by_level), 0.0, savings)

    @cached_property
    def negligible(self) -> np.ndarray:
        """By player, a change of cost that the error of a solved equilibrium could make."""
        costs = self.costs(self.region.scatter(16)[0])
        costs = np.where(np.isfinite(costs), costs, self.costs(self.region.centre))
        return 10 * self.tolerance * np.ptp(costs, axis=0) + 1e-13 * np.abs(costs).max(axis=0)

    @cached_property
    def steady(self) -> bool:
        """Whether a profile has the same costs each time. Differences of costs that do not are only noise."""
        if self.exact:
            return True
        costs = self.costs(np.repeat(self.region.centre[:1, None], 4, axis=1))[0]
        return bool((np.ptp(costs, axis=0) <= 1e-14 * np.abs(costs[0])).all())

    @property
    def quadratic(self) -> bool:
        """Whether every cost is known to have a constant Hessian."""
        return False

    def _own_costs(self, profiles: np.ndarray, players: np.ndarray) -> np.ndarray:
        """The cost of `players[k]` at `profiles[:, k]`."""
        return self.costs(profiles)[:, np.arange(len(players)), players]

    def _level_over_range(self) -> float:
        """The most that a cost's size exceeds its variation by."""
        costs = self.costs(0.9 * self.region.scatter(8)[0] + 0.1 * self.region.centre)
        ranges = np.ptp(costs, axis=0)
        return float((np.abs(costs).max(axis=0) / np.where(ranges > 0, ranges, np.inf)).max())

    def _outcomes(self, actions: np.ndarray) -> np.ndarray:
        known = np.isfinite(actions).all(axis=-1)
        outcomes = np.full((*known.shape, len(self.game.players) + len(self.game.quantities)), np.nan)
        for index in zip(*np.nonzero(known), strict=True):
            outcomes[index] = self.game.check_defined(actions[index])
        return outcomes

    def _differences(
        self, function: Callable[..., np.ndarray], actions: np.ndarray, rows: Rows, step: float
    ) -> np.ndarray:
        """Central differences of `function` in each coordinate, along a new axis after those that count profiles."""
        centre, units = (pick(part, rows, actions.ndim) for part in (self.region.centre, self.region.units))
        inside = actions + 1.01 * step * (centre - actions)
        moves = step * units[..., None] * np.eye(len(self.owners))
        change = function(inside[..., None, :] + moves, rows) - function(inside[..., None, :] - moves, rows)
        return change / (2 * step * units.reshape(units.shape + (1,) * (change.ndim - units.ndim)))


def steered_rows(directions: np.ndarray) -> np.ndarray:
    """The coordinates whose dither moves any other, at any point."""
    return np.flatnonzero((directions != np.eye(directions.shape[-1], dtype=bool)).any(axis=(0, 2)))
