"""A game's values and derivatives at many profiles at once, and from them the field that its learners descend."""

import copy
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cajole.engine.symbolic import Symbolic
from cajole.equilibria.continuous.batch import ALL, Rows, at_rows, batches
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.matrices import Dense, Matrices
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.variational import POLISH, Inequality, Kinks
from cajole.errors import InputError
from cajole.games.continuous import ContinuousGame

COST_ROUNDING = 1e-13
"""The relative error of a cost that is worked out in some hundreds of operations."""
DIFFERENCE = 2e-5
"""In units, about the cube root of a cost's rounding error, where a central difference is at its best."""
DIFFERENCE_TOLERANCE = 1e-7
"""The residual that such differences allow."""
SECOND_DIFFERENCE = 25 * DIFFERENCE
"""The same for second differences, at about the fourth root."""
WIDEST_DIFFERENCE = 0.02
LOOSEST_TOLERANCE = 1e-4
"""However many digits a large fixed cost uses up, differences get no wider and the tolerance no looser than these."""
DITHER_RAMP = 0.1
"""In lengths, from one end of a default dither to the other."""
OPERATIONS_IN_PYTHON = 30_000
"""A call of a cost that is not compiled takes about as long as so many arithmetic operations."""
ERROR_MARGIN = 100
"""An error of the solver's tolerance may show so many times larger in a cost or a residual, if the game is stiff."""
CURVATURE_MARGIN, CURVATURE_DIGITS = 10, 0.7
"""A margin on the error of second derivatives, and the share of the first differences' digits that second ones keep."""
USUAL_LEVEL = 100
"""In stakes, the size of cost that `DIFFERENCE` suits. Beyond it the best width grows as the cube root."""
STENCIL_ROOM, SECOND_STENCIL_ROOM = 1.01, 2.1
"""In steps, the room that first and second differences need. It is a little over one and two, against rounding."""
STENCIL_SHARE = 0.9
"""The most of a narrow set's room that a difference takes, which leaves the shrunken set an inside."""
STEADINESS_REPEATS = 4
"""How often a cost is worked out to see whether it is random. Two draws might agree by chance."""


class Breakpoints(NamedTuple):
    """Values of single coordinates at which a formula does something of note, with the others held.

    Attributes:
        coordinates: For each breakpoint, the position of its coordinate.
        values: By point and breakpoint; NaN where there is none.
        jumps: For each breakpoint, whether a cost may jump there.
    """

    coordinates: np.ndarray
    values: np.ndarray
    jumps: np.ndarray


class Scale(NamedTuple):
    """A game's own scale near a profile, at each point of a family.

    Attributes:
        actions: The profile, by point and coordinate.
        lengths: For each coordinate, the move that costs its player about her stake; 1 for a fixed one.
        slopes: The size of the slope of her cost in it, where a bound or a kink holds it.
        curvatures: The size of her cost's curvature in it.
        stakes: By point and player, about how much her rivals' moves of one length change her cost.
        levels: By point and player, the size of her cost, which says only how it is rounded.
    """

    actions: np.ndarray
    lengths: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    stakes: np.ndarray
    levels: np.ndarray

    def take(self, rows: Rows) -> "Scale":
        """The scale at some of the points."""
        return Scale(*(at_rows(part, rows) for part in self))


class Model:
    """A game known only by its values. Derivatives are finite differences that stay inside the action sets.

    Profiles come in batches, by point and then coordinate, and `rows` says which points of the family they stand for.
    A cost that is undefined is NaN.

    Args:
        game: The game, which may hold symbols.
        parameters: Those symbols.
        values: A row of their values for each point.

    Attributes:
        exact: Whether derivatives come from a trace.
        kinked: Whether a gradient may jump.
        discontinuous: Whether a cost may jump, as it may wherever a formula compares or rounds.
        quadratic: Whether every cost is known to have a constant Hessian.
        width: That of a difference, or of the ramp over a kink, in the region's units.
        tolerance: How far a solution may be from the true one, in those units.
        scale: The game's own scale, which a model has once it comes from `scale.near`.
        effort: About how many arithmetic operations it takes to work out one player's cost.
    """

    exact, kinked, discontinuous, quadratic = False, True, True, False
    effort = OPERATIONS_IN_PYTHON
    scale: Scale

    def __init__(self, game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> None:
        self.game, self.parameters, self.values = game, parameters, values
        self.region = Region(game.sets, parameters, values, traced=self.exact)
        self.owners = self.region.owners
        self.width, self.tolerance = DIFFERENCE, DIFFERENCE_TOLERANCE
        # On a kink, Newton's method needs second differences as narrow as the first, so `rounded` makes this 1.
        self._second_ratio = SECOND_DIFFERENCE / DIFFERENCE

    @property
    def points(self) -> int:
        """How many points of a family the model stands for."""
        return max(len(self.values), len(self.region.units))

    @property
    def stiffness(self) -> np.ndarray:
        """By point and coordinate, the force that it takes to move an action one length, over that length."""
        scale = self.scale
        stiffness, stakes = scale.curvatures + scale.slopes / scale.lengths, scale.stakes[:, self.owners]
        # A cost that ignores its own coordinate still has a scale, from what the others do to it.
        return np.where(stiffness > 0, stiffness, np.where(stakes > 0, 2 * stakes, 1.0) / scale.lengths**2)

    @property
    def negligible(self) -> np.ndarray:
        """By player, at the first point, a change of cost that the error of a solved equilibrium could make."""
        return ERROR_MARGIN * self.tolerance * self.scale.stakes[0] + COST_ROUNDING * self.scale.levels[0]

    @property
    def curvature_error(self) -> float:
        """The relative error of second derivatives. Second differences keep fewer digits than the first do."""
        return CURVATURE_MARGIN * (self.tolerance if self.exact else self.tolerance**CURVATURE_DIGITS)

    def take(self, rows: Rows) -> Self:
        """The model at some of its points."""
        other = self._changed(values=at_rows(self.values, rows), region=self.region.take(rows))
        if hasattr(self, "scale"):
            other.scale = self.scale.take(rows)
        return other

    def with_units(self, units: np.ndarray) -> Self:
        """The model with another yardstick for tolerances, ramps and differences, by point and coordinate."""
        return self._changed(region=self.region.with_units(units))

    def with_scale(self, scale: Scale) -> Self:
        """The model with the lengths of `scale` as its yardstick."""
        other = self.with_units(scale.lengths)
        other.scale = scale
        if not self.exact:
            # A large fixed cost uses up digits, which calls for wider differences and a looser tolerance.
            levels = (scale.levels / np.where(scale.stakes > 0, scale.stakes, np.inf)).max(axis=1).min()
            widening = min(max(1.0, levels / USUAL_LEVEL) ** (1 / 3), WIDEST_DIFFERENCE / DIFFERENCE)
            other.width = DIFFERENCE * widening
            other.tolerance = min(DIFFERENCE_TOLERANCE * widening**2, LOOSEST_TOLERANCE)
        return other

    def rounded(self, width: float) -> Self:
        """The model with its kinks rounded off over at least so many units."""
        return self._changed(width=max(width, self.width), _second_ratio=1.0) if self.kinked else self

    @property
    def dithered(self) -> Self:
        """The model with the kinks that its trace shows rounded off about as much as default dithers round them."""
        return self.rounded(DITHER_RAMP) if self.exact else self

    def unrounded(self) -> Self:
        """The model with its kinks as sharp as it can make them."""
        return self

    def objectives(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """Each player's cost or payoff, with the sign that it was written in."""
        return self._outcomes(actions)[..., : len(self.game.players)]

    def quantities(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """The game's named quantities."""
        return self._outcomes(actions)[..., len(self.game.players) :]

    def costs(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """Each player's cost, or her payoff's negative."""
        return self.game.signs * self.objectives(actions, rows)

    def own_costs(self, profiles: np.ndarray, players: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The cost of `players[k]` at `profiles[k]`, at the point `rows[k]`."""
        return self.costs(profiles, rows)[np.arange(len(players)), players]

    def costs_after(
        self, actions: np.ndarray, rows: np.ndarray, coordinates: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """The cost to its owner of moving `coordinates[k]` alone from `actions[rows[k]]` to `values[k]`.

        In a set that is no box, her action is then projected.
        """
        costs = np.empty(len(rows))
        for part in batches(len(rows), actions.shape[1]):
            profiles = actions[rows[part]]
            profiles[np.arange(len(profiles)), coordinates[part]] = values[part]
            if not self.region.all_boxed:
                profiles = self.region.project(profiles, rows[part])
            costs[part] = self.own_costs(profiles, self.owners[coordinates[part]], rows[part])
        return costs

    def costs_along(self, actions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The same for `values` by point, coordinate and sample. A value that is NaN costs NaN, and no time."""
        costs, places = np.full(values.shape, np.nan), np.nonzero(np.isfinite(values))
        costs[places] = self.costs_after(actions, places[0], places[1], values[places])
        return costs

    def savings(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """How much better off each player is at one equilibrium than at another. What is only rounding is zero."""
        savings = self.costs(before[None])[0] - self.costs(after[None])[0]
        return np.where(np.abs(savings) <= self.negligible, 0.0, savings)

    def gradients(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """The gradient of each cost, by point, player and coordinate."""
        slopes = self._differences(actions, rows, self.width)
        # Near an edge, differences are centred a little way inside, and two of them extrapolate back to the profile.
        if not np.array_equal(self.region.inside(actions, STENCIL_ROOM * self.width, rows), actions):
            slopes = 2 * slopes - self._differences(actions, rows, 2 * self.width)
        return slopes

    def field(self, actions: np.ndarray, couplings: Couplings | None = None, rows: Rows = ALL) -> np.ndarray:
        """For each coordinate, the slope of its owner's cost that she feels: her own, plus what `couplings` add."""
        return self._felt(self.gradients(actions, rows), couplings, rows)

    def jacobians(self, actions: np.ndarray, couplings: Couplings | None = None, rows: Rows = ALL) -> Matrices:
        """The field's Jacobians: entry (i, j) is the slope of the field's entry i in coordinate j."""
        hessians = self._hessians(actions, rows)
        columns = [self._felt(hessians[:, column], couplings, rows) for column in range(len(self.owners))]
        return Dense(np.stack(columns, axis=2))

    def jacobian(self, actions: np.ndarray, couplings: Couplings | None = None, rows: Rows = ALL) -> np.ndarray:
        """The same as an array, by point, row and column."""
        return self.jacobians(actions, couplings, rows).dense()

    def hessian_rows(self, actions: np.ndarray, player: int, mover: int) -> np.ndarray:
        """The rows of the Hessian of `player`'s cost that belong to the coordinates of `mover`, for each point."""
        return self._hessians(actions, ALL)[:, :, player, self.game.slices[mover]].mT

    def inequality(self, couplings: Couplings | None = None, reaches: np.ndarray | None = None) -> Inequality:
        """The first-order conditions of an equilibrium under `couplings`, on sets shrunk by any `reaches`."""
        return Inequality(
            lambda actions, rows: self.field(actions, couplings, rows),
            lambda actions, rows: self.jacobians(actions, couplings, rows),
            self.region if reaches is None else self.region.shrunk(reaches),
            self.tolerance,
            polish=POLISH if self.exact else DIFFERENCE_TOLERANCE,
            kinks=Kinks(self.width, lambda width: self.rounded(width).inequality(couplings, reaches)),
        )

    def breakpoints(self, actions: np.ndarray) -> Breakpoints:
        """Where along each coordinate a formula compares, has a kink or peaks. Values alone show none."""
        return Breakpoints(np.zeros(0, int), np.zeros((len(actions), 0)), np.zeros(0, bool))

    @cached_property
    def steady(self) -> bool:
        """Whether a profile has the same costs each time. Differences of costs that do not are only noise."""
        if self.exact:
            return True
        costs = self.costs(np.repeat(self.game.probed[0][:1], STEADINESS_REPEATS, axis=0))
        return bool((np.ptp(costs, axis=0) <= COST_ROUNDING * np.abs(costs[0])).all())

    def _changed(self, **attributes: object) -> Self:
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def _felt(self, gradients: np.ndarray, couplings: Couplings | None, rows: Rows) -> np.ndarray:
        own = gradients[:, self.owners, np.arange(len(self.owners))]
        return own if couplings is None else own + couplings[rows].pushes(gradients, self.owners)

    def _outcomes(self, actions: np.ndarray) -> np.ndarray:
        known = np.isfinite(actions).all(axis=-1)
        outcomes = np.full((*known.shape, len(self.game.players) + len(self.game.quantities)), np.nan)
        for index in zip(*np.nonzero(known), strict=True):
            with suppress(InputError):
                outcomes[index] = self.game.check_defined(actions[index])
        return outcomes

    def _hessians(self, actions: np.ndarray, rows: Rows) -> np.ndarray:
        """By point, coordinate, player and coordinate."""
        width = 2 * max(self.width, min(self.width * self._second_ratio, WIDEST_DIFFERENCE))
        size = len(self.owners)
        first, second = np.triu_indices(size, 1)
        axes = np.diag(self.region.free.astype(float))
        inside, steps = self._stencil(actions, rows, width, SECOND_STENCIL_ROOM)
        moves = steps * np.vstack([axes, axes[first] + axes[second]])
        ahead, behind = (self.costs(inside[:, None] + side * moves, rows) for side in (1, -1))
        along = ahead + behind - 2 * self.costs(inside, rows)[:, None]
        hessians = np.empty((len(actions), size, size, along.shape[2]))
        hessians[:, np.arange(size), np.arange(size)] = along[:, :size]
        mixed = (along[:, size:] - along[:, first] - along[:, second]) / 2
        hessians[:, first, second] = hessians[:, second, first] = mixed
        return (hessians / (steps.mT * steps)[..., None]).swapaxes(2, 3)

    def _differences(self, actions: np.ndarray, rows: Rows, width: float) -> np.ndarray:
        """Central differences of the costs, by point, player and coordinate."""
        inside, steps = self._stencil(actions, rows, width, STENCIL_ROOM)
        moves = steps * np.diag(self.region.free)
        return (self.costs(inside[:, None] + moves, rows) - self.costs(inside[:, None] - moves, rows)).mT / (2 * steps)

    def _stencil(self, actions: np.ndarray, rows: Rows, width: float, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Steps of about `width` units that fit the sets, and the nearest profiles with room for `margin` of them."""
        region = self.region.take(rows)
        steps = np.where(region.free, np.minimum(width * region.units, STENCIL_SHARE * region.room / margin), 1.0)
        return region.shrunk(margin * steps).project(actions), steps[:, None]
