"""What a trace shows of where a game is not smooth.

A gradient that jumps, as those of abs, min and max do, is made continuous so that an equilibrium can sit on the kink.
Each jump comes from a comparison, and each comparison becomes a ramp. Away from the ramps nothing changes; on one, the
gradient runs through all the slopes between the kink's two sides.
"""

from collections.abc import Collection, Sequence

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic
from cajole.equilibria.continuous.batch import Batched, finite, nonzeros, places_of
from cajole.equilibria.continuous.model import Breakpoints

ORDERINGS = (casadi.OP_LT, casadi.OP_LE, casadi.OP_SIGN)
JUMPS = (*ORDERINGS, casadi.OP_EQ, casadi.OP_NE, casadi.OP_NOT, casadi.OP_FLOOR)
CORNERS = (casadi.OP_FABS, casadi.OP_FMIN, casadi.OP_FMAX)
POWERS = (casadi.OP_SQ, casadi.OP_POW, casadi.OP_CONSTPOW)

MOST_STUDIED = 64
"""In a game of more coordinates, only the breakpoints of jumps are looked for."""
MOST_REFINED = 256
"""Up to so many breakpoints get `REFINING_STEPS` further steps of Newton's method."""
REFINING_STEPS = 2
BREAKPOINTS_EACH = 32
"""The most breakpoints for each coordinate, on average, that are worth their time."""
UNEVEN_WEIGHTS = (0.7, 1.3)
"""The range of the weights on a move's coordinates: near 1, yet so unequal that a difference of two does not cancel."""
LEAST_SPAN = 1e-12
"""The share of a margin's size that is its span where it has no slope, as x * x - 1 has none at 0."""


class Graph:
    """The operations in a column of `expressions` of the `profile`."""

    def __init__(self, expressions: casadi.SX, profile: casadi.SX) -> None:
        self.profile, self._function = profile, casadi.Function("graph", casadi.symvar(expressions), [expressions])
        places = range(self._function.n_instructions())
        self._operations = np.fromiter(map(self._function.instruction_id, places), int)

    def nodes(self, operations: Collection[int]) -> list[casadi.SX]:
        """The nodes that apply any of `operations` to something that depends on the profile."""
        places = np.flatnonzero(np.isin(self._operations, list(operations))).tolist()
        if not places:
            return []
        nodes = self._function.instructions_sx()[places]
        dependent = casadi.which_depends(casadi.vcat(list(map(_margin, nodes.elements()))), self.profile, 1, True)
        return [node for node, depends in zip(nodes.elements(), dependent, strict=True) if depends]

    def all_nodes(self) -> list[casadi.SX]:
        """Every operation, each after its operands."""
        return [node for node in self._function.instructions_sx().elements() if not node.is_leaf()]


class Ramps:
    """A column of `gradients` with a ramp for each comparison, of about `widths` in each coordinate of the profile.

    Attributes:
        gradients: The column with its ramps.
        distances: For each ramp, how far the profile is from its middle, in half widths, with a sign.
        supports: By ramp and coordinate, whether that distance depends on the coordinate.
    """

    def __init__(self, gradients: casadi.SX, profile: casadi.SX, widths: casadi.SX) -> None:
        self.gradients, self.distances = gradients, casadi.SX(0, 1)
        self.supports = np.zeros((0, profile.numel()), bool)
        if gradients.is_smooth():
            return
        graph = Graph(gradients, profile)
        if not (comparisons := graph.nodes(ORDERINGS)):
            return
        margins = casadi.vcat(list(map(_margin, comparisons)))
        self.distances = 2 * margins / _spans(margins, profile, widths)
        self.supports = np.array(casadi.DM(casadi.jacobian_sparsity(margins, profile), 1)) > 0
        signs = casadi.fmin(casadi.fmax(self.distances, -1), 1).elements()
        rebuilt = {
            node.element_hash(): sign if node.op() == casadi.OP_SIGN else (1 + sign) / 2
            for node, sign in zip(comparisons, signs, strict=True)
        }
        for node in graph.all_nodes():
            parts = [node.dep(place) for place in range(node.n_dep())]
            if node.element_hash() not in rebuilt and any(part.element_hash() in rebuilt for part in parts):
                parts = [rebuilt.get(part.element_hash(), part) for part in parts]
                rebuilt[node.element_hash()] = _blend(node.op(), parts)
        self.gradients = casadi.vcat([rebuilt.get(entry.element_hash(), entry) for entry in gradients.elements()])


class BreakpointFinder:
    """Solves, along each coordinate, for where the costs in `graph` may jump, turn a corner, or square a zero.

    A search by samples would miss what happens only there: a tie, a fee at zero, or a narrow peak. Where costs may
    jump, the zeros of factors are found too, since undercutting ends where a margin vanishes.
    """

    def __init__(self, graph: Graph, profile: Symbolic, parameters: Symbolic) -> None:
        margins = list(map(_margin, graph.nodes(JUMPS)))
        jumping, most = len(margins), BREAKPOINTS_EACH * len(profile)
        if len(profile) <= MOST_STUDIED:
            margins += map(_margin, graph.nodes(CORNERS + POWERS))
            if jumping:
                margins += [node.dep(side) for node in graph.nodes([casadi.OP_MUL]) for side in (0, 1)]
        column = casadi.vcat([casadi.SX(0, 1), *margins])
        # Those that come first matter most, and one that reads many coordinates has a breakpoint in each.
        sizes = np.diff(casadi.jacobian_sparsity(column, profile.column).T.colind()) if margins else np.zeros(0)
        column = column[: int((sizes.cumsum() <= most).sum()), 0]
        slopes = casadi.jacobian(column, profile.column)
        owners, self._coordinates = places_of(slopes)
        self._jumps = owners < jumping
        self._exact = self._jumps | (jumping > 0 and len(owners) <= MOST_REFINED)
        misses = Symbolic(column[owners.tolist(), 0], owners.shape) / nonzeros(slopes)
        self._misses = Batched([profile, parameters], misses)

    def __call__(self, actions: np.ndarray, values: np.ndarray) -> Breakpoints:
        """The breakpoints by Newton's method from `actions`. One step is exact for a linear formula."""
        roots = actions[:, self._coordinates] - self._misses(actions, values)
        # Where costs jump, a breakpoint must be right to the last digit, or `x == 2.7` would never hold.
        places = np.flatnonzero(self._exact)
        if 0 < len(places) <= MOST_REFINED:
            each = np.arange(len(places))
            for _ in range(REFINING_STEPS):
                profiles = np.repeat(actions[:, None], len(places), axis=1)
                profiles[:, each, self._coordinates[places]] = roots[:, places]
                refined = roots[:, places] - self._misses(profiles, values[:, None])[:, each, places]
                roots[:, places] = finite(refined, roots[:, places])
        return Breakpoints(self._coordinates, finite(roots, np.nan), self._jumps)


def _margin(node: casadi.SX) -> casadi.SX:
    """An expression that is zero at the node's kink or jump. For an ordering it is positive where that holds."""
    if node.op() == casadi.OP_FLOOR:
        return node.dep(0) - casadi.floor(node.dep(0) + 0.5)
    if node.n_dep() == 1 or node.op() in POWERS:
        return node.dep(0)
    return node.dep(0) * node.dep(1) if node.op() == casadi.OP_MUL else node.dep(1) - node.dep(0)


def _spans(margins: casadi.SX, profile: casadi.SX, widths: casadi.SX) -> casadi.SX:
    """About how much each margin changes when the coordinates move by their `widths`.

    Two uneven moves stand in for one along each axis, since a margin is hardly ever level along both.
    """
    weights = np.random.default_rng(0).uniform(*UNEVEN_WEIGHTS, profile.numel())
    moves = casadi.horzcat(widths * weights, widths * (weights[::-1] * np.resize([1, -1], len(weights))))
    changes = casadi.jtimes(margins, profile, moves)
    return casadi.sum2(casadi.fabs(changes)) / 2 + LEAST_SPAN * casadi.fabs(margins)


def _blend(operation: int, parts: Sequence[casadi.SX]) -> casadi.SX:
    """An operation whose conditions may now lie between false and true."""
    if operation == casadi.OP_NOT:
        return 1 - parts[0]
    if operation == casadi.OP_IF_ELSE_ZERO:
        # A branch need have no value beyond its own side of the kink.
        return parts[0] * casadi.if_else(casadi.logic_and(parts[0], parts[1] == parts[1]), parts[1], 0)
    operation = {casadi.OP_AND: casadi.OP_FMIN, casadi.OP_OR: casadi.OP_FMAX}.get(operation, operation)
    return casadi.SX.unary(operation, *parts) if len(parts) == 1 else casadi.SX.binary(operation, *parts)
