"""Exact derivatives from one trace of a game, and the choice between those and finite differences."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, symbols
from cajole.equilibria.continuous.batch import ALL, BATCH_ENTRIES, Batched, Rows, at_rows, nonzeros
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.derivatives import (
    LEAST_COMPACT,
    Jacobian,
    JacobianFunction,
    chunks,
    differentiate,
    merged,
)
from cajole.equilibria.continuous.kinks import CORNERS, JUMPS, BreakpointFinder, Graph, Ramps
from cajole.equilibria.continuous.matrices import Matrices
from cajole.equilibria.continuous.model import Breakpoints, Model
from cajole.equilibria.continuous.variational import TOLERANCE, Inequality, Kinks
from cajole.games.continuous import ContinuousGame

RAMP = 1e-7
"""The width of the ramp over a kink, in units. Across it, rounding still leaves nine digits of the slope."""
RAMP_TOLERANCE = 1e-12
"""A residual is sized by curvature and a ramp is steep, so a game with kinks needs a finer tolerance."""
INSET = 1e-12
"""How far inside, in units, a derivative is taken that has no value on the boundary, as that of sqrt(x) at zero."""
MOST_FULLY_COUPLED = 8
"""Up to this many coordinates, one trace of the field serves all couplings."""
NODES_IN_A_GROUP = 250
"""A player's cost is worked out with those of a few others, and what all have in common once for each such group."""
MOST_CONSTANT_ENTRIES = 8 * BATCH_ENTRIES
"""A quadratic game's Jacobians are worked out once and kept, if they take no more memory than a few batches."""
TRACES_KEPT = 32
"""Each pattern of couplings, and each pair of players, has a trace of its own. The latest so many are kept."""


class TracedModel(Model):
    """A game traced once, with exact derivatives."""

    exact = True

    def __init__(self, game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> None:
        super().__init__(game, parameters, values)
        self._trace = trace = _Trace(game, parameters, self.owners)
        self.kinked, self.discontinuous, self.quadratic = trace.kinked, trace.discontinuous, trace.quadratic
        self.width, self.tolerance = RAMP, RAMP if self.kinked else TOLERANCE
        self.effort = trace.effort

    def unrounded(self) -> Self:
        return self._changed(width=RAMP)

    def objectives(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self._trace.objectives(actions, at_rows(self.values, rows, actions.ndim))

    def quantities(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        return self._trace.quantities(actions, at_rows(self.values, rows, actions.ndim))

    def own_costs(self, profiles: np.ndarray, players: np.ndarray, rows: np.ndarray) -> np.ndarray:
        firsts, groups = self._trace.groups
        costs = np.empty(len(players))
        chosen = np.searchsorted(firsts, players, side="right") - 1
        for group in np.unique(chosen):
            mine = np.flatnonzero(chosen == group)
            theirs = groups[group](profiles[mine], at_rows(self.values, rows[mine]))
            costs[mine] = theirs[np.arange(len(mine)), players[mine] - firsts[group]]
        return costs

    def gradients(self, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        function = self._trace.gradients
        return function.dense(self._evaluate(function.entries, actions, rows))

    def field(self, actions: np.ndarray, couplings: Couplings | None = None, rows: Rows = ALL) -> np.ndarray:
        field, strengths = self._trace.coupled(couplings, rows)
        return self._evaluate(field.values, actions, rows, strengths)

    def jacobians(self, actions: np.ndarray, couplings: Couplings | None = None, rows: Rows = ALL) -> Matrices:
        field, strengths = self._trace.coupled(couplings, rows)
        return field.jacobian.compact(self._evaluate(field.jacobian.entries, actions, rows, strengths))

    def hessian_rows(self, actions: np.ndarray, player: int, mover: int) -> np.ndarray:
        function = self._trace.hessian_rows(player, mover)
        return function.dense(self._evaluate(function.entries, actions, ALL))

    def inequality(self, couplings: Couplings | None = None, reaches: np.ndarray | None = None) -> Inequality:
        problem = super().inequality(couplings, reaches)
        if self.kinked and problem.kinks:
            distances, supports = self._trace.distances, self._trace.ramps.supports
            kinks = Kinks(
                self.width, problem.kinks.rounded, lambda x, rows: distances(*self._inputs(x, rows)), supports
            )
            return replace(problem, tolerance=RAMP_TOLERANCE, kinks=kinks)
        problem = replace(problem, kinks=None)
        points = max(len(self.values), 1 if couplings is None else len(couplings))
        entries = points * len(self.owners) * min(len(self.owners), LEAST_COMPACT)
        if self.quadratic and entries <= MOST_CONSTANT_ENTRIES:
            constant = self.jacobians(self.region.centre, couplings)
            return replace(problem, jacobian=lambda actions, rows: constant.take(rows))
        return problem

    def breakpoints(self, actions: np.ndarray) -> Breakpoints:
        with np.errstate(all="ignore"):
            return self._trace.breakpoints(actions, self.values)

    def _inputs(self, actions: np.ndarray, rows: Rows) -> tuple[np.ndarray, ...]:
        inputs = actions, at_rows(self.values, rows, actions.ndim)
        return (*inputs, self.width * at_rows(self.region.units, rows, actions.ndim)) if self.kinked else inputs

    def _evaluate(self, derivative: Batched, actions: np.ndarray, rows: Rows, *more: np.ndarray) -> np.ndarray:
        values = derivative(*self._inputs(actions, rows), *more)
        defined = np.isfinite(values)
        if defined.all():
            return values
        inside = self.region.inside(actions, INSET, rows)
        return np.where(defined, values, derivative(*self._inputs(inside, rows), *more))


def build_model(game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> Model:
    """The model of a game that holds the symbols `parameters`, with a row of their `values` for each point."""
    return (Model if game.obstacle else TracedModel)(game, parameters, values)


def single_model(game: ContinuousGame) -> Model:
    """The model of a game of plain numbers, which is a family of one point."""
    return build_model(game, symbols("none", 0), np.zeros((1, 0)))


class _Trace:
    """A game's expressions, and the functions made of them, each when first needed. Copies of a model share it."""

    def __init__(self, game: ContinuousGame, parameters: Symbolic, owners: np.ndarray) -> None:
        self.parameters, self.owners = parameters, owners
        self.profile, objectives, self._quantities = game.traced
        widths = symbols("width", game.dimension)
        objectives = Symbolic(merged(objectives.column), objectives.shape)
        self.objectives = Batched([self.profile, parameters], objectives)
        self.costs, x = (objectives * game.signs).column, self.profile.column
        self.graph = Graph(self.costs, x)
        self.discontinuous = bool(self.graph.nodes(JUMPS))

        parts = differentiate(self.costs, x)
        self.ramps = Ramps(casadi.vcat([nonzeros(part).column for part in parts]), x, widths.column)
        ends = np.cumsum([0, *(part.nnz() for part in parts)]).tolist()
        pieces = casadi.vertsplit(self.ramps.gradients, ends)
        self.gradient = Jacobian(
            *(casadi.SX(part.sparsity(), piece) for part, piece in zip(parts, pieces, strict=True))
        )
        self.kinked = bool(len(self.ramps.supports))
        self.inputs = [self.profile, parameters, widths] if self.kinked else [self.profile, parameters]

        # A step or a corner leaves no mark in second derivatives.
        smooth = not (self.discontinuous or self.graph.nodes(CORNERS))
        self.quadratic = smooth and casadi.is_quadratic(casadi.dot(casadi.SX.sym("w", len(objectives)), self.costs), x)
        self._field = lru_cache(maxsize=TRACES_KEPT)(self._trace_field)
        self.hessian_rows = lru_cache(maxsize=TRACES_KEPT)(self._trace_hessian_rows)

    @cached_property
    def quantities(self) -> Batched:
        return Batched([self.profile, self.parameters], self._quantities)

    @cached_property
    def groups(self) -> tuple[list[int], list[Batched]]:
        """The first player of each group, and the function that gives its costs."""
        groups = chunks(self.costs, NODES_IN_A_GROUP)
        costs = (Symbolic(self.costs[group.tolist()], group.shape) for group in groups)
        return [group[0] for group in groups], [Batched([self.profile, self.parameters], each) for each in costs]

    @property
    def effort(self) -> int:
        first = chunks(self.costs, NODES_IN_A_GROUP)[0]
        return casadi.n_nodes(self.costs[first.tolist()]) + len(self.profile)

    @cached_property
    def gradients(self) -> JacobianFunction:
        return JacobianFunction(self.gradient, self.inputs, self.owners)

    @cached_property
    def distances(self) -> Batched:
        return Batched(self.inputs, Symbolic(self.ramps.distances, (len(self.ramps.supports),)))

    @cached_property
    def breakpoints(self) -> BreakpointFinder:
        return BreakpointFinder(self.graph, self.profile, self.parameters)

    def coupled(self, couplings: Couplings | None, rows: Rows) -> tuple["_Field", np.ndarray]:
        """The field that has the entries of `couplings` as inputs, and their values at `rows`."""
        size = len(self.owners)
        if couplings is None:
            return self._field(b""), np.zeros((1, 0))
        places, strengths = couplings.learners * size + couplings.movers, at_rows(couplings.values, rows)
        if size > MOST_FULLY_COUPLED:
            return self._field(places.tobytes()), strengths
        spread = np.zeros((len(strengths), size**2))
        spread[:, places] = strengths
        return self._field(np.arange(size**2).tobytes()), spread

    def _trace_field(self, places: bytes) -> "_Field":
        size = len(self.owners)
        learners, movers = np.divmod(np.frombuffer(places, int), size)
        strengths, field = symbols("coupling", len(learners)), self.gradient.entries(self.owners, np.arange(size))
        if len(learners):
            terms = strengths.column * self.gradient.entries(self.owners[learners], movers)
            adding = casadi.DM(casadi.Sparsity.triplet(size, len(learners), learners.tolist(), range(len(learners))), 1)
            field = field + casadi.mtimes(adding, terms)
        inputs = [*self.inputs, strengths]
        return _Field(
            Batched(inputs, Symbolic(field, (size,))),
            lambda: JacobianFunction(differentiate(field, self.profile.column), inputs, self.owners),
        )

    def _trace_hessian_rows(self, player: int, mover: int) -> JacobianFunction:
        columns = np.flatnonzero(self.owners == mover)
        slopes = self.gradient.entries(np.full(len(columns), player), columns)
        return JacobianFunction(differentiate(slopes, self.profile.column), self.inputs, self.owners)


class _Field:
    """A field's `values`, and its Jacobian once that is asked for."""

    def __init__(self, values: Batched, trace_jacobian: Callable[[], JacobianFunction]) -> None:
        self.values, self._trace_jacobian = values, trace_jacobian

    @cached_property
    def jacobian(self) -> JacobianFunction:
        return self._trace_jacobian()
