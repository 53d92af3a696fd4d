"""Constraints that players share, each priced by an operator who raises its multiplier while it is broken.

The operator is one more player, who does not dither. Where all rest is the variational equilibrium.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_list, as_parameters, check_distinct, check_known
from cajole.engine.symbolic import Untraceable, is_symbolic, stack
from cajole.equilibria.continuous.nash import model_of, nash_equilibria, require_nash
from cajole.errors import InputError, SolverError, at
from cajole.games.continuous import ContinuousGame, OfProfile
from cajole.games.formula import Formula, evaluate
from cajole.games.game import Game, State, Transform
from cajole.games.player import Player
from cajole.games.sets import Box

OPERATOR = "the operator"
PACE = 8
"""The operator's step in round k undoes this multiple of 1 / k of a breach, once the players have answered it. Swings
between her and them die as fast as they can from a quarter on. The rest allows for players whom a bound holds back."""
OFFSET = 100
"""About how many rounds the learners take to answer. Her first steps wait so long, and a breach counts over so many."""
FLAT = 1e-4
"""A curvature below this share of the typical one counts as none."""

_SIDES = {ast.LtE: 1.0, ast.Lt: 1.0, ast.GtE: -1.0, ast.Gt: -1.0, ast.Eq: 1.0}


@dataclass(frozen=True)
class Constraint:
    """A limit on what the players do together.

    Attributes:
        name: Its name in results.
        formula: One comparison with `<=`, `>=` or `==`, of the game's coordinates, parameters and quantities.
    """

    name: str
    formula: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.formula, str)):
            raise InputError("a constraint's name and formula are text. Put each in quotes.")
        tree = self._parsed.tree
        if not (isinstance(tree, ast.Compare) and len(tree.ops) == 1 and type(tree.ops[0]) in _SIDES):
            raise InputError(f'the formula must be one comparison, such as "x1 + x2 <= 10", got {self.formula!r:.60}.')

    @property
    def is_equation(self) -> bool:
        """Whether it must hold exactly, so that its multiplier may have either sign."""
        return isinstance(self._comparison.ops[0], ast.Eq)

    @property
    def names(self) -> set[str]:
        """The variables that it reads."""
        return self._parsed.names

    def excess(self, variables: Mapping[str, Any]) -> Any:
        """By how much it is broken. That is negative where it has slack."""
        tree = self._comparison
        return _SIDES[type(tree.ops[0])] * (evaluate(tree.left, variables) - evaluate(tree.comparators[0], variables))

    @cached_property
    def _parsed(self) -> Formula:
        return Formula(self.formula)

    @property
    def _comparison(self) -> Any:
        return self._parsed.tree


class Priced(Transform):
    """`game` under shared `constraints`, whose multipliers are its state. They start at the equilibrium's.

    In each round every learner feels each multiplier times its constraint's excess as a charge. See `earned` for what
    results report. The quantities gain `NAME_excess` and `NAME_multiplier` for each constraint.

    Args:
        game: A continuous game.
        constraints: The limits that its players share.
        parameters: Named numbers for their formulas, beside the game's own.
    """

    def __init__(
        self, game: Game, constraints: Sequence[Constraint], parameters: Mapping[str, Any] | None = None
    ) -> None:
        if game.continuous is not game:
            raise InputError("constraints need a market or another game of continuous actions. Leave them out.")
        super().__init__(game)
        self.unpriced: ContinuousGame = game
        self.constraints = tuple(as_list(constraints, "the constraints"))
        given = as_parameters(parameters)
        self._own_parameters, self.parameters = given, {**given, **game.parameters}
        known = [*game.formula_names, *self.parameters, *self.unpriced.quantities]
        for constraint in self.constraints:
            if not isinstance(constraint, Constraint):
                raise InputError(f"expected a Constraint(name, formula), got {constraint!r:.60}.")
            with at(f"the constraint {constraint.name}"):
                check_known("name", sorted(constraint.names), known)
        check_distinct("constraint", [constraint.name for constraint in self.constraints])

    def init(self) -> State:
        """The `multipliers`, the `recent` mean of each excess, and the number of rounds played."""
        return {
            "multipliers": self._equilibrium[self.dimension :],
            "recent": np.zeros(len(self.constraints)),
            "round": 0.0,
        }

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        _, objectives, quantities = self.game.step({}, values, profile)
        multipliers, excesses = state["multipliers"], self._excesses(profile, quantities)
        priced = dict(quantities)
        for constraint, excess, multiplier in zip(self.constraints, excesses, multipliers, strict=True):
            priced |= {f"{constraint.name}_excess": excess, f"{constraint.name}_multiplier": multiplier}
        raised = multipliers + self._steps / (state["round"] + OFFSET) * excesses
        following = {
            "multipliers": np.maximum(raised, self._floors),
            "recent": state["recent"] + (excesses - state["recent"]) / OFFSET,
            "round": state["round"] + 1,
        }
        return following, objectives + self.signs * (multipliers @ excesses), priced

    def earned(self, state: State, objectives: Any, quantities: Mapping[str, Any]) -> Any:
        """The game's own objectives, less a fine while a limit stays broken, so that breaking it is never a gain."""
        excesses = stack([quantities[f"{constraint.name}_excess"] for constraint in self.constraints])
        rise, recent = state["multipliers"] - self._equilibrium[self.dimension :], state["recent"]
        broken = (recent > 0) | np.isinf(self._floors)
        fine = np.sum(np.where(broken, np.maximum(rise * recent, 0.0), 0.0))
        return objectives + self.signs * (fine - state["multipliers"] @ excesses)

    @property
    def continuous(self) -> None:
        """The paper's theory is about separate action sets, and does not hold with an operator."""
        return None

    @property
    def deterministic(self) -> bool:
        return False

    def document(self) -> dict[str, Any]:
        tables = [{"name": constraint.name, "formula": constraint.formula} for constraint in self.constraints]
        document = self.game.document()
        parameters = {**self._own_parameters, **document.get("parameters", {})}
        return {**document, "parameters": parameters, "constraints": tables}

    @cached_property
    def extended(self) -> ContinuousGame:
        """The game of costs with the operator as its last player. Its Nash equilibria are the variational ones."""
        game, size = self.unpriced, self.dimension
        players = [Player(player.name, player.actions, coordinates=player.coordinates) for player in game.players]
        prices = [f"the multiplier of {constraint.name}" for constraint in self.constraints]
        operator = Player(OPERATOR, Box(self._floors, np.inf), coordinates=prices)

        def costs(profile: Any) -> Any:
            actions, multipliers = profile[:size], profile[size:]
            charge = multipliers @ self.excesses(actions)
            return np.concatenate([game.signs * game.objectives(actions) + charge, stack([-charge])])

        return ContinuousGame([*players, operator], costs=OfProfile(costs))

    def excesses(self, profile: Any) -> Any:
        """By how much each constraint is broken at `profile`."""
        return self._excesses(profile, dict(zip(self.unpriced.quantities, self.unpriced.measure(profile), strict=True)))

    def _excesses(self, profile: Any, quantities: Mapping[str, Any]) -> Any:
        variables = {**quantities, **self.parameters, **dict(zip(self.unpriced.formula_names, profile, strict=True))}
        return stack([constraint.excess(variables) for constraint in self.constraints])

    @cached_property
    def _floors(self) -> np.ndarray:
        """The least that each multiplier may be."""
        return np.array([-np.inf if constraint.is_equation else 0.0 for constraint in self.constraints])

    @cached_property
    def _equilibrium(self) -> np.ndarray:
        centre = self.unpriced.centre
        if is_symbolic([centre, self.unpriced.objectives(centre), self.excesses(centre)]):
            raise Untraceable("the operator starts from the equilibrium, which is solved for with plain numbers")
        if nash_equilibria(self.extended).first is None:
            raise SolverError(
                "no equilibrium was found under these constraints, so the operator has no prices to start from. "
                "Check that they can all be met at once within the players' bounds."
            )
        return require_nash(self.extended)

    @cached_property
    def _steps(self) -> np.ndarray:
        """`PACE` over how far a unit of each multiplier lowers its excess, once each player has answered it."""
        model, size = model_of(self.extended), self.dimension
        slopes = model.jacobian(self._equilibrium[None])[0]
        # Each coordinate answers by its own curvature or, where it has none, by what is at stake over its scale.
        curvatures = np.abs(slopes.diagonal()[:size])
        typical = (model.scale.stakes[0, model.owners] / model.scale.lengths[0] ** 2)[:size]
        curvatures = np.where(curvatures > FLAT * typical, curvatures, typical)
        responses = (slopes[size:, :size] ** 2 / curvatures).sum(axis=1)
        return PACE / np.where(responses > 0, responses, np.inf)
