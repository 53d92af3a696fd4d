"""Continuous games: each player picks a point of a convex set, and has a cost or a payoff."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_array, settle
from cajole.documents import settings
from cajole.engine.symbolic import Symbolic, Untraceable, is_symbolic, lift, stack, symbols
from cajole.engine.tape import consult
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError, at, unknown
from cajole.games.formula import Formula
from cajole.games.game import Game, State, coordinate_names
from cajole.games.sets import MOST_COORDINATES, ActionSet, Ball, Box
from cajole.games.totals import Budget, Simplex

Expression = str | Callable[..., Any]
"""A formula, or a function with arguments named after coordinates, players, parameters or `x`, the whole profile."""

PROFILE = "x"
WHOLE = "the profile"
"""A name for it that no coordinate hides."""
PROBES = 8
SCREENED_NUMBERS = 1024
"""A small game is also searched for undefined values, at this many points over its coordinates and players."""
COORDINATES_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Player:
    """A player of a continuous game. Give her a `cost` or a `payoff`.

    Attributes:
        name: Her name.
        actions: A set, or `{coordinate: (lower, upper)}`.
        cost: What she minimises, as a formula or a function.
        payoff: What she maximises, likewise.
        coordinates: The names of a set's coordinates. By default one is named as she is, and more are numbered.
    """

    name: str
    actions: Any
    cost: Expression | None = None
    payoff: Expression | None = None
    coordinates: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.actions, Mapping):
            bounds = [_as_pair(pair, name) for name, pair in self.actions.items()]
            box = Box([pair[0] for pair in bounds], [pair[1] for pair in bounds])
            settle(self, coordinates=tuple(self.actions), actions=box)
        if not isinstance(self.actions, ActionSet):
            raise InputError(
                f"the actions of {self.name} must be a set such as Box(0, 1), or {{name: (lower, upper)}}."
            )
        size = self.actions.dimension
        settle(self, coordinates=tuple(self.coordinates or coordinate_names(self.name, size)))
        if len(self.coordinates) != size:
            raise InputError(f"{self.name} names {len(self.coordinates)} coordinates for a set that has {size}.")

    def document(self) -> dict[str, Any]:
        """Her table in a scenario file."""
        actions, names = self.actions, list(self.coordinates)
        table: dict[str, Any]
        if type(actions) is Box:
            table = {"actions": {name: [actions.lower[at], actions.upper[at]] for at, name in enumerate(names)}}
        elif type(actions) is Ball:
            table = {"actions": names, "ball": settings(actions)}
        elif type(actions) in (Budget, Simplex):
            table = {"actions": names, "total" if actions.flat else "budget": actions.total, "caps": actions.caps}
        else:
            table = {"actions": names, "set": actions}
        return table | ({"cost": self.cost} if self.payoff is None else {"payoff": self.payoff})


@dataclass(frozen=True, eq=False)
class ContinuousGame(Game):
    """A game in which each player chooses a point of a convex set.

    Write functions with NumPy and they are compiled; any other function runs too, round by round.

    Attributes:
        players: In the order of their coordinates in a profile.
        parameters: Numbers by name, for formulas and functions to read.
        quantities: Further figures by name, such as a price or a surplus, as formulas or functions.
        costs: A function that gives all players' costs at once, in shape (players,). It replaces their own objectives,
            and is quicker for a large market.
        payoffs: The same for payoffs.
        market: For a game from the catalogue, the table that describes it in a scenario file.
        notes: What a page should say of how the game was read.
    """

    players: Sequence[Player]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    quantities: Mapping[str, Expression] = field(default_factory=dict)
    costs: Callable[..., Any] | None = None
    payoffs: Callable[..., Any] | None = None
    market: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        values = {name: as_array(value, f"the parameter {name}")[()] for name, value in self.parameters.items()}
        settle(self, players=tuple(self.players), parameters=values)
        if not self.players:
            raise InputError("the game has no players. Add one.")
        if self.dimension > MOST_COORDINATES:
            raise InputError(f"the game has {self.dimension:,} coordinates, and the limit is {MOST_COORDINATES:,}.")
        _check_unique("player", self.names)
        _check_unique("coordinate or parameter", [*self.coordinates, *self.parameters])
        for player in self.players:
            given = [player.cost, player.payoff, self.costs, self.payoffs]
            if sum(objective is not None for objective in given) != 1:
                raise InputError(f"{player.name} needs either a cost or a payoff, and only one.")
        settle(self, _objectives=self._bind_objectives(), _quantities=self._bind_quantities())

    _objectives: Sequence["_Bound"] = field(init=False, repr=False)
    _quantities: Sequence["_Bound"] = field(init=False, repr=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(player.name for player in self.players)

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(name for player in self.players for name in player.coordinates)

    @cached_property
    def sets(self) -> tuple[ActionSet, ...]:
        return tuple(player.actions for player in self.players)

    @cached_property
    def ranges(self) -> tuple[range, ...]:
        """The positions of each player's coordinates in a profile."""
        return tuple(range(own.start, own.stop) for own in self.slices)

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
        settle(
            changed,
            _objectives=[
                _Bound("the objectives", len(self.players), [WHOLE], lambda **given: objectives(given[WHOLE]))
            ],
        )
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
        kinds = [f"the {self.objective_name(player)} of {name}" for player, name in enumerate(self.names)]
        raise self._undefined(f"{[*kinds, *self.quantities][np.argmin(np.isfinite(values))]} is undefined", profile)

    def _undefined(self, what: str, profile: np.ndarray) -> InputError:
        pairs = zip(self.coordinates[:COORDINATES_SHOWN], profile, strict=False)
        point = ", ".join(f"{name} = {value:.6g}" for name, value in pairs) + ", ..." * (
            len(profile) > COORDINATES_SHOWN
        )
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
        if is_symbolic(
            [
                *(actions.centre for actions in self.sets),
                *(actions.inner_radius for actions in self.sets),
                *self.parameters.values(),
            ]
        ):
            return None
        points, expected = self.probed
        try:
            profile, objectives, quantities = self.traced
            self.project(profile)
            traced = np.concatenate([objectives, quantities])
        except Exception as error:  # Whatever stops a user's function here, it ran on plain numbers just above.
            return reason_untraceable(error)
        evaluate, more = (
            vectorised(profile, lift(traced)),
            self._scattered(SCREENED_NUMBERS // self.dimension // len(self.players)),
        )
        for point in more[~np.isfinite(evaluate(more)).all(axis=1)]:
            self.check_defined(point)
        found = evaluate(points)
        if (np.abs(found - expected) <= 1e-8 * np.abs(expected).max(axis=0)).all():
            return None
        return "its trace disagrees with the function itself, as when it is random or keeps state"

    def _scattered(self, count: int) -> np.ndarray:
        """Profiles all over the sets, many of them just inside an edge. On the very edge nobody plays."""
        centre = np.concatenate([actions.centre for actions in self.sets])
        span = np.concatenate([actions.span for actions in self.sets])
        offsets = np.random.default_rng(0).uniform(-0.7, 0.7, (count, self.dimension))
        nearest = np.reshape([self.project(centre + span * offset) for offset in offsets], offsets.shape)
        return centre + (1 - 1e-6) * (nearest - centre)

    @cached_property
    def _places(self) -> dict[str, int | slice]:
        """Where in a profile each name points. A later meaning of a name hides an earlier one."""
        places: dict[str, int | slice] = {PROFILE: slice(None), **dict(zip(self.names, self.slices, strict=True))}
        return places | {name: index for index, name in enumerate(self.coordinates)}

    def _bind_objectives(self) -> list["_Bound"]:
        if joint := self.costs or self.payoffs:
            return [self._bind(joint, "the objectives", len(self.players))]
        return [
            self._bind(player.payoff if player.cost is None else player.cost, f"the objective of {player.name}")
            for player in self.players
        ]

    def _bind_quantities(self) -> list["_Bound"]:
        return [self._bind(expression, f"the quantity {name}") for name, expression in self.quantities.items()]

    def _bind(self, expression: Any, what: str, size: int = 1) -> "_Bound":
        with at(what):
            if isinstance(expression, str):
                formula, known = Formula(expression), {*self.coordinates, *self.parameters}
                bound = _Bound(what, size, sorted(formula.names), lambda **values: formula.evaluate(values))
            elif callable(expression):
                known = {*self._places, *self.parameters}
                arguments = inspect.signature(expression).parameters.values()
                wanted = [item.name for item in arguments if item.name in known or item.default is item.empty]
                bound = _Bound(what, size, wanted, expression)
            else:
                raise InputError(f"expected a formula in quotes or a function, got {expression!r:.60}.")
            for name in bound.names:
                if name not in known:
                    raise unknown("name", name, sorted(known))
        return bound

    def _evaluate(self, functions: Sequence["_Bound"], profile: Any) -> Any:
        profile = profile if isinstance(profile, Symbolic) else stack(profile)
        values = {**self.parameters, WHOLE: profile}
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
class _Bound:
    """A formula or function with the names that it reads."""

    what: str
    size: int
    names: Sequence[str]
    call: Callable[..., Any]


def reason_untraceable(error: BaseException) -> str:
    """Why a trace failed, in words. NumPy wraps our own explanation in an error of its own."""
    for cause in (error, error.__cause__):
        if isinstance(cause, Untraceable):
            return str(cause)
    return f"it fails on symbols with {type(error).__name__}: {error!s:.100}"


def _as_pair(bounds: Any, coordinate: str) -> Sequence[Any]:
    """A lower and an upper bound, which the box checks further."""
    if isinstance(bounds, str | Mapping) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise InputError(f"[lower, upper] of {coordinate} must have shape (2,), got {bounds!r:.60}.")
    return list(bounds)


def _check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {what} {name!r} occurs {count} times. Give each its own name.")
