"""Continuous games: each player picks a point of a convex set, and has a cost or a payoff."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_dictionary, as_list, as_parameters, check_distinct, check_known, settle
from cajole.engine.symbolic import Symbolic, Untraceable, is_symbolic, lift, stack, symbols
from cajole.engine.tape import consult
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError, at
from cajole.games.formula import Formula
from cajole.games.game import Game, HasGame, State, as_game
from cajole.games.player import Expression, Player
from cajole.games.sets import MOST_COORDINATES, ActionSet

PROFILE = "x"
WHOLE_PROFILE = "the profile"
"""A name for it that no player or coordinate hides."""
PROBES = 8
"""At how many profiles the functions are checked, and compared with their trace."""
SCREENED_NUMBERS = 1024
"""A small game is also searched for undefined values, at this many points over its coordinates and players."""
TRACE_AGREEMENT = 1e-8
"""How far a trace may be from its function, as a share of the largest value. Rounding leaves far less."""
TRACE_DISAGREES = "its trace disagrees with the function itself, as when it is random or keeps state"
COORDINATES_SHOWN = 12


@dataclass(frozen=True)
class OfProfile:
    """A function of the whole profile, even in a game where a player or a coordinate is called `x`."""

    function: Callable[[Any], Any]

    def __call__(self, profile: Any) -> Any:
        return self.function(profile)


@dataclass(frozen=True, eq=False)
class ContinuousGame(Game):
    """A game in which each player picks a point of a convex set.

    Functions that are written with NumPy are compiled. Any other function runs too, round by round.

    Attributes:
        players: Each with her actions, and with her objective unless `costs` or `payoffs` gives it.
        parameters: Named numbers that formulas and functions may read.
        quantities: Further things to measure, such as a price or a surplus, each as a formula or a function.
        costs: A function that gives every player's cost at once, which is quicker for a large market.
        payoffs: The same for payoffs.
        market: For a game from the catalogue, the table that describes it in a scenario file.
        notes: What a reader should know of how the game was read from a file.
        action_noun: What pages call an action, such as "price".
    """

    players: Sequence[Player]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    quantities: Mapping[str, Expression] = field(default_factory=dict)
    costs: Callable[..., Any] | None = None
    payoffs: Callable[..., Any] | None = None
    market: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    action_noun: str = "action"
    _objectives: Sequence["_Function"] = field(init=False, repr=False)
    _quantities: Sequence["_Function"] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        settle(
            self,
            players=tuple(as_list(self.players, "the players")),
            parameters=as_parameters(self.parameters),
            quantities=as_dictionary(self.quantities, "the quantities"),
        )
        if not self.players:
            raise InputError("the game has no players. Add one.")
        for player in self.players:
            if not isinstance(player, Player):
                raise InputError(f"each player must be a Player(name, actions, ...), got {player!r:.60}.")
        if self.dimension > MOST_COORDINATES:
            raise InputError(f"the game has {self.dimension:,} coordinates, and the limit is {MOST_COORDINATES:,}.")
        check_distinct("player", self.names)
        check_distinct("coordinate or parameter", [*self.coordinates, *self.parameters])
        for player in self.players:
            given = [player.cost, player.payoff, self.costs, self.payoffs]
            if sum(objective is not None for objective in given) != 1:
                raise InputError(f"{player.name} needs either a cost or a payoff, and only one.")
        settle(self, _objectives=self._bind_objectives(), _quantities=self._bind_quantities())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(player.name for player in self.players)

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(name for player in self.players for name in player.coordinates)

    @cached_property
    def sets(self) -> tuple[ActionSet, ...]:
        return tuple(player.actions for player in self.players)

    @property
    def centre(self) -> Any:
        """The profile at the centre of every player's set."""
        return np.concatenate([actions.centre for actions in self.sets])

    @cached_property
    def signs(self) -> np.ndarray:
        """1 for a player with a cost and -1 for one with a payoff: her objective times this is her cost."""
        return np.array([1.0 if self.payoffs is None and player.payoff is None else -1.0 for player in self.players])

    @property
    def continuous(self) -> "ContinuousGame":
        return self

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        players = len(self.players)
        if self.obstacle or not is_symbolic([profile, *self.parameters.values()]):
            reason = f"the game cannot be compiled: {self.obstacle}"
            outcome = consult(self.check_defined, profile, players + len(self.quantities), reason)
        else:
            outcome = np.concatenate([self.objectives(profile), self.measure(profile)])
        return state, outcome[:players], dict(zip(self.quantities, outcome[players:], strict=True))

    def document(self) -> dict[str, Any]:
        if self.market:
            return {"market": dict(self.market)}
        return {
            "parameters": dict(self.parameters),
            "quantities": dict(self.quantities),
            "costs": self.costs,
            "payoffs": self.payoffs,
            "players": {player.name: player.document() for player in self.players},
        }

    def with_objectives(self, objectives: Callable[[Any], Any]) -> "ContinuousGame":
        """The game in which `objectives(profile)` replaces the players' own, each keeping its sign."""
        changed = copy.copy(self)
        for name in ("probed", "traced", "obstacle"):
            vars(changed).pop(name, None)
        settle(changed, _objectives=[self._bind(OfProfile(objectives), "the objectives", len(self.players))])
        return changed

    def objectives(self, profile: Any) -> Any:
        """Each player's cost or payoff, with the sign that it was written in, for numbers or symbols."""
        return self._evaluate(self._objectives, profile)

    def measure(self, profile: Any) -> Any:
        """The values of `quantities`, in their order."""
        return self._evaluate(self._quantities, profile)

    def project(self, profile: Any) -> Any:
        """The nearest profile in which every action lies in its set."""
        return np.concatenate(
            [actions.project(profile[own]) for actions, own in zip(self.sets, self.slices, strict=True)]
        )

    def check_defined(self, profile: np.ndarray) -> np.ndarray:
        """The objectives and then the quantities at `profile`, or an error that gives the point."""
        try:
            with np.errstate(all="ignore"):
                values = self._evaluate([*self._objectives, *self._quantities], profile)
        except InputError:
            raise
        except (ArithmeticError, ValueError) as error:
            raise self._undefined(f"an objective fails ({error})", profile) from error
        if np.isfinite(values).all():
            return values
        objectives = [f"the {self.objective_name(player)} of {name}" for player, name in enumerate(self.names)]
        first_undefined = [*objectives, *self.quantities][np.argmin(np.isfinite(values))]
        raise self._undefined(f"{first_undefined} is undefined", profile)

    def _undefined(self, what: str, profile: np.ndarray) -> InputError:
        point = point_in_words(self.coordinates, profile)
        return InputError(f"{what} at {point}. Narrow the action sets, or define it there.")

    @cached_property
    def probed(self) -> tuple[np.ndarray, np.ndarray]:
        """A few fixed profiles, and the objectives and quantities at each."""
        points = self._scattered(PROBES)
        return points, np.array([self.check_defined(point) for point in points])

    @cached_property
    def traced(self) -> tuple[Symbolic, Symbolic, Symbolic]:
        """Symbols for a profile, and the objectives and the quantities in terms of them. See `obstacle` first."""
        profile = symbols("x", self.dimension)
        return profile, lift(self.objectives(profile)), lift(self.measure(profile))

    @cached_property
    def obstacle(self) -> str | None:
        """Why the game cannot be compiled and differentiated, or None if it can.

        A trace counts only if it agrees with the functions themselves at several points.
        """
        sizes_of_sets = [(actions.centre, actions.inner_radius) for actions in self.sets]
        if is_symbolic([*sizes_of_sets, *self.parameters.values()]):
            return None
        points, expected = self.probed
        try:
            profile, objectives, quantities = self.traced
            self.project(profile)
            traced = np.concatenate([objectives, quantities])
        except Exception as error:  # Whatever stops a user's function here, it ran on plain numbers just above.
            return reason_untraceable(error)
        evaluate = vectorised(profile, lift(traced))
        screened = self._scattered(SCREENED_NUMBERS // self.dimension // len(self.players))
        for point in screened[~np.isfinite(evaluate(screened)).all(axis=1)]:
            self.check_defined(point)
        agrees = np.abs(evaluate(points) - expected) <= TRACE_AGREEMENT * np.abs(expected).max(axis=0)
        return None if agrees.all() else TRACE_DISAGREES

    def _scattered(self, count: int) -> np.ndarray:
        """Profiles all over the sets, many of them just inside an edge. On the very edge nobody plays."""
        centre, span = self.centre, np.concatenate([actions.span for actions in self.sets])
        # An offset past half the span lies outside, and is projected onto the edge.
        offsets = np.random.default_rng(0).uniform(-0.7, 0.7, (count, self.dimension))
        nearest = np.reshape([self.project(centre + span * offset) for offset in offsets], offsets.shape)
        return centre + (1 - 1e-6) * (nearest - centre)

    @cached_property
    def _places(self) -> dict[str, int | slice]:
        """Where in a profile each name points. A later meaning of a name hides an earlier one."""
        places: dict[str, int | slice] = {PROFILE: slice(None), **dict(zip(self.names, self.slices, strict=True))}
        return places | {name: index for index, name in enumerate(self.coordinates)}

    def _bind_objectives(self) -> list["_Function"]:
        if joint := self.costs or self.payoffs:
            return [self._bind(joint, "the objectives", len(self.players))]
        return [
            self._bind(player.payoff if player.cost is None else player.cost, f"the objective of {player.name}")
            for player in self.players
        ]

    def _bind_quantities(self) -> list["_Function"]:
        return [self._bind(expression, f"the quantity {name}") for name, expression in self.quantities.items()]

    def _bind(self, expression: Any, what: str, size: int = 1) -> "_Function":
        with at(what):
            if isinstance(expression, OfProfile):
                return _Function(what, size, [WHOLE_PROFILE], lambda **values: expression(values[WHOLE_PROFILE]))
            if isinstance(expression, str):
                formula = Formula(expression)
                names = sorted(formula.names)
                check_known("name", names, [*self.coordinates, *self.parameters])
                return _Function(what, size, names, lambda **values: formula.evaluate(values))
            if not callable(expression):
                raise InputError(f"expected a formula in quotes or a function, got {expression!r:.60}.")
            known = self._places | dict.fromkeys(self.parameters)
            arguments = inspect.signature(expression).parameters.values()
            names = [item.name for item in arguments if item.name in known or item.default is item.empty]
            check_known("name", names, known)
            return _Function(what, size, names, expression)

    def _evaluate(self, functions: Sequence["_Function"], profile: Any) -> Any:
        profile = profile if isinstance(profile, Symbolic) else stack(profile)
        values = {**self.parameters, WHOLE_PROFILE: profile}
        results = []
        for function in functions:
            for name in function.names:
                if name not in values:
                    values[name] = profile[self._places[name]]
            # Copies, so that a function that changes its arguments harms nobody else.
            result = stack(function.call(**{name: values[name].copy() for name in function.names}))
            if result.size != function.size:
                raise InputError(f"{function.what} must be {function.size} number(s), got shape {result.shape}.")
            results.append(result.ravel())
        return np.concatenate(results) if results else np.zeros(0)


@dataclass(frozen=True)
class _Function:
    """A formula or function with the names that it reads."""

    what: str
    size: int
    names: Sequence[str]
    call: Callable[..., Any]


def as_continuous(given: Game | HasGame) -> ContinuousGame:
    """The game over convex sets that a game or a scenario is, or is a grid on, net of any payments."""
    if (game := as_game(given).continuous) is None:
        raise InputError(
            "this needs a market or another continuous game, with no shared constraints. cajole.solve() takes any game."
        )
    return game


def point_in_words(coordinates: Sequence[str], values: np.ndarray, most: int = COORDINATES_SHOWN) -> str:
    """Such as `q1 = 2, q2 = 3.5`, cut short after the `most` coordinates."""
    pairs = [f"{name} = {value:.6g}" for name, value in zip(coordinates[:most], values, strict=False)]
    return ", ".join(pairs if len(coordinates) <= most else [*pairs, "..."])


def reason_untraceable(error: BaseException) -> str:
    """Why a trace failed, in words. NumPy wraps our own explanation in an error of its own."""
    for cause in (error, error.__cause__):
        if isinstance(cause, Untraceable):
            return str(cause)
    return f"it fails on symbols with {type(error).__name__}: {error!s:.100}"
