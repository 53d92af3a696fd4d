"""Exact derivatives from one trace of a game, and the choice between those and finite differences."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.equilibria.continuous.field import Model, steered_rows
from cajole.equilibria.continuous.kinks import has_jumps, ramped
from cajole.equilibria.continuous.region import ALL, Batched, Rows, pick
from cajole.equilibria.continuous.variational import TOLERANCE, Inequality
from cajole.games.continuous import ContinuousGame

MOST_GROUPS = 64
GROUP_INSTRUCTIONS = 250
LEAST_TABULATED = 40
NUDGE = 1e-12
RAMP = 1e-7


class TracedModel(Model):
    """A game traced once, with exact derivatives.

    Players are differentiated in groups: a row of the Jacobian then costs only its group's share of the game, while
    what all players have in common, such as a market's total, is traced only once for each group.
    """

    exact = True

    def __init__(self, game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> None:
        super().__init__(game, parameters, values)
        self._profile = symbols("x", game.dimension)
        self._traced = _merged(lift(game.objectives(self._profile)))
        self._objectives = Batched([self._profile, parameters], self._traced)
        self._quantities = Batched([self._profile, parameters], game.measure(self._profile))
        costs = self._traced * game.signs
        count = min(MOST_GROUPS, len(costs), 1 + casadi.n_nodes(costs.column) // GROUP_INSTRUCTIONS)
        shares = np.array_split(np.arange(len(costs)), count)
        self._groups = [_Group(costs[each], each[0], self._profile, parameters, self._spreads) for each in shares]
        self.step, self.rough = RAMP, any(group.rough for group in self._groups)
        self.tolerance = RAMP if self.rough else TOLERANCE

    def objectives(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self._objectives(actions, pick(self.values, rows, actions.ndim))

    def quantities(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self._quantities(actions, pick(self.values, rows, actions.ndim))

    def gradients(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        def exactly(profiles: np.ndarray) -> np.ndarray:
            inputs = self._inputs(profiles, rows)
            return np.concatenate([group.gradient(*inputs, group.choices) for group in self._groups], axis=1)

        return self._finite(exactly, actions, rows)

    def bend(self, actions: np.ndarray, players: np.ndarray, directions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        def exactly(profiles: np.ndarray) -> np.ndarray:
            inputs, along = self._inputs(profiles, rows), pick(directions, rows, 3)
            bent = np.empty((max(len(profiles), len(along)), len(players), len(self.owners)))
            for group, mine in self._grouped(players):
                bent[:, mine] = group.bend(*inputs, group.choices[players[mine] - group.first], along[:, mine])
            return bent

        return self._finite(exactly, actions, rows)

    def inequality(self, directions: np.ndarray | None = None, reaches: np.ndarray | None = None) -> Inequality:
        problem = super().inequality(directions, reaches)
        if len(self.owners) < LEAST_TABULATED or len(self.values) > 1 or self.rough or not self.quadratic:
            return problem
        # The field of a quadratic game is affine, and a matrix product is far quicker than a large trace.
        centre, (gradients, slopes) = self.region.centre, self._at_centre
        offsets = gradients.diagonal()[None]
        if directions is not None:
            steered = steered_rows(directions)
            offsets, slopes = np.einsum("ij,pij->pi", gradients, directions), slopes.repeat(len(directions), axis=0)
            slopes[:, steered] = self.bend(centre, self.owners[steered], directions[:, steered])

        def field(actions: np.ndarray, rows: Rows) -> np.ndarray:
            return pick(offsets, rows) + (pick(slopes, rows, 3) @ (actions - centre)[..., None])[..., 0]

        def jacobian(actions: np.ndarray, rows: Rows) -> np.ndarray:
            return np.broadcast_to(pick(slopes, rows, 3), (len(actions), *slopes.shape[1:]))

        return replace(problem, field=field, jacobian=jacobian)

    @cached_property
    def _at_centre(self) -> tuple[np.ndarray, np.ndarray]:
        """For each coordinate, its owner's gradient; and the honest Jacobian."""
        return self.gradients(self.region.centre)[0, self.owners], self.jacobian(self.region.centre)

    @cached_property
    def quadratic(self) -> bool:
        if any(group.curved() for group in self._groups):
            return False
        # A kink, as in abs(x), leaves no trace in second derivatives.
        ends = self.region.scatter(16)[0]
        outer, middle = self.costs(ends[None])[0], self.costs((ends + ends[::-1])[None] / 2)[0]
        thirds = [self.costs((ends + share * (ends[::-1] - ends))[None])[0] for share in (1 / 3, 2 / 3)]
        cubic = outer - 3 * thirds[0] + 3 * thirds[1] - outer[::-1]
        return bool((np.abs(cubic) <= 1e-12 * np.maximum(np.abs(outer), np.abs(middle)).max(axis=0)).all())

    def _inputs(self, profiles: np.ndarray, rows: Rows) -> tuple[np.ndarray, ...]:
        return profiles[:, None], pick(self.values, rows, 3), np.array([self.step])

    def _spreads(self, expressions: Symbolic) -> np.ndarray:
        """The range of each expression over the sets, at the first point of the family."""
        profiles = 0.99 * self.region.scatter(16, slice(1))[0] + 0.01 * self.region.centre[0]
        values = Batched([self._profile, self.parameters], expressions)(profiles, self.values[:1])
        values[~np.isfinite(values)] = np.nan
        return np.fmax.reduce(values) - np.fmin.reduce(values)

    def _own_costs(self, profiles: np.ndarray, players: np.ndarray) -> np.ndarray:
        costs = np.empty(profiles.shape[:2])
        for group, mine in self._grouped(players):
            theirs = group.costs(profiles[:, mine], self.values[:, None])
            costs[:, mine] = theirs[:, np.arange(len(mine)), players[mine] - group.first]
        return costs

    def _grouped(self, players: np.ndarray) -> Iterator[tuple["_Group", np.ndarray]]:
        """Each group that holds any of `players`, with their places."""
        for group in self._groups:
            places = np.flatnonzero((group.first <= players) & (players < group.first + len(group.choices)))
            if places.size:
                yield group, places

    def _finite(self, derivative: Callable[[np.ndarray], np.ndarray], actions: np.ndarray, rows: Rows) -> np.ndarray:
        """`derivative`, taken a hair inside where it has no value on the boundary, as that of sqrt(x) at zero."""
        values = derivative(actions)
        lost = ~np.isfinite(values)
        if lost.any():
            values = np.where(lost, derivative(actions + NUDGE * (pick(self.region.centre, rows) - actions)), values)
        return values


class _Group:
    """The gradient, and the Hessian times a direction, of whichever of some costs a row of `choices` picks."""

    def __init__(
        self,
        costs: Symbolic,
        first: int,
        profile: Symbolic,
        parameters: Symbolic,
        spreads: Callable[[Symbolic], np.ndarray],
    ) -> None:
        self.first, self.choices = first, np.eye(len(costs))
        choice, direction = symbols("choice", len(costs)), symbols("direction", len(profile))
        gradient = casadi.densify(casadi.jtimes(costs.column, profile.column, choice.column, True))
        width, self.rough = symbols("width", 1), has_jumps(gradient)
        if self.rough:
            gradient = ramped(gradient, width, spreads)
        bend = casadi.densify(casadi.jtimes(gradient, profile.column, direction.column))
        self.curved = partial(casadi.depends_on, bend, profile.column)
        self.costs = Batched([profile, parameters], costs)
        self.gradient = Batched([profile, parameters, width, choice], Symbolic(gradient, profile.shape))
        self.bend = Batched([profile, parameters, width, choice, direction], Symbolic(bend, profile.shape))


def _merged(objectives: Symbolic) -> Symbolic:
    """With what each player works out anew, such as a total, traced once. That is slow, so two players try it first."""
    pair = objectives[:2].column
    repeats = casadi.n_nodes(casadi.cse(pair)) < 0.8 * casadi.n_nodes(pair)
    return Symbolic(casadi.cse(objectives.column), objectives.shape) if repeats else objectives


@lru_cache(maxsize=4)
def model_of(game: ContinuousGame) -> Model:
    """The model of a game of plain numbers. Those of the last few games are kept."""
    return build_model(game, symbols("none", 0), np.zeros((1, 0)))


def build_model(game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> Model:
    """The model of a game that holds the symbols `parameters`, with a row of their `values` for each point."""
    return (Model if game.obstacle else TracedModel)(game, parameters, values)
