"""What every game is: players, their action sets, and a pure step from a profile to what each of them gets."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import accumulate, pairwise
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from cajole.engine.random import Random, Stream, stream_starts
from cajole.engine.symbolic import stack
from cajole.engine.vectorise import over
from cajole.errors import InputError, choose, listing
from cajole.games.formula import as_names

if TYPE_CHECKING:
    from cajole.games.auction import Auction
    from cajole.games.continuous import ContinuousGame
    from cajole.games.finite import FiniteGame

State = dict[str, Any]
"""Numbers, arrays and tables by name. Dictionaries and lists may nest."""

OUTSIDERS = {"consumer_surplus": 1.0, "revenue": 1.0, "bill": -1.0}
"""The quantities that are somebody's money outside the game, with the sign of a change that serves them."""


class Purse(NamedTuple):
    """A bidder's budget, as she sees it before a round.

    Attributes:
        budget: What she may spend in all, or between two refills.
        left: What she may still spend.
        spent: What she spent in the last round.
        refill: After how many rounds the budget is restored. None if it never is.
    """

    budget: float
    left: Any
    spent: Any
    refill: int | None


class View(NamedTuple):
    """What a player knows of a round before she acts.

    Attributes:
        context: Which of her possible private values she has, from 0.
        value: That value in money, where the game has one.
        purse: Her budget, if she has one.
        open: For each action on her menu, whether she may play it. None if all are open.
        open_count: How many are open, where those are the first on her menu. Otherwise None.
        menu_length: How many her value alone would open, whatever is left of her budget. None as for `open_count`.
    """

    context: Any = 0
    value: Any = None
    purse: Purse | None = None
    open: Any = None
    open_count: Any = None
    menu_length: Any = None


class Game(ABC):
    """A game that learners play round after round. Subclass it with `names`, `sets` and `step` to write your own.

    Its methods are pure NumPy code, which is traced and compiled with the learners. A *profile* is one vector with the
    value of every coordinate: outputs, prices, bids in money, or a table's action indices.

    Attributes:
        names: The players' names.
        sets: Each player's actions: a `Menu`, or a convex set such as a `Box`.
        title: What pages call it, where its scenario has no title.
        parameters: Named numbers that payments' formulas may read.
        notes: What a reader should know of how the game was read from a file.
        constraints: The limits that players share, each with a price. See `Priced`.
        action_noun: What pages call an action, such as "price" or "bid".
        burn_in: The share of a run that its headline figures leave out, so that they describe what was learned.
        is_table: Whether it is written as a payoff table, so that `table()` costs nothing.
    """

    # Typed loosely, so that a subclass may give each as a plain attribute or as a property.
    names: Any
    sets: Any
    title: Any = ""
    parameters: Any = MappingProxyType({})
    notes: Sequence[str] = ()
    constraints: Sequence[Any] = ()
    action_noun: Any = "action"
    burn_in: float = 0.5
    is_table: ClassVar[bool] = False

    def init(self) -> State:
        """The state before the first round, such as budgets. Most games have none."""
        return {}

    def draw(self, random: Random) -> State:
        """This round's private values and luck. Most games have none."""
        return {}

    @abstractmethod
    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        """Play one round.

        Args:
            state: What `init` or the last step returned.
            values: What `draw` returned for this round.
            profile: The value of each coordinate, shape (coordinates,).

        Returns:
            The next state; each player's objective, which is a payoff unless `signs` says otherwise; and named
            quantities, each one number or a number for each player.
        """

    def earned(self, state: State, objectives: Any, quantities: Mapping[str, Any]) -> Any:
        """The objectives of a step from `state` as results report them, without any charge that guides learners."""
        return objectives

    def view(self, state: State, values: State, player: int) -> View:
        """What the player at that position knows before she acts."""
        return View()

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        """Her objective for each action on her menu, had the others played as in `profile`."""
        own = self.slices[player]

        def objective(action: Any, others: Any) -> Any:
            changed = np.concatenate([others[: own.start], action, others[own.stop :]])
            return self.step(deepcopy(state), values, changed)[1][player]

        if self.obstacle:
            return stack([objective(action, profile) for action in self.sets[player].points])
        return over(objective, self.sets[player].points, profile)

    def variables(self, values: State, actions: Sequence[Any], state: State | None = None) -> dict[str, Any]:
        """What a payment's formula may read in a round. `actions` has a number or a vector for each coordinate.

        A variable that is dear to work out may be a function without arguments, which is called only if it is read.
        """
        return {**self.parameters, **dict(zip(self.formula_names, actions, strict=True))}

    @cached_property
    def formula_names(self) -> list[str]:
        """The coordinates as a formula reads them: `E.ON gas` is `E_ON_gas`."""
        return as_names(self.coordinates, self.parameters)

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        """The name of each entry of a profile."""
        pairs = zip(self.names, self.sets, strict=True)
        return tuple(name for player, actions in pairs for name in coordinate_names(player, actions.dimension))

    @cached_property
    def signs(self) -> np.ndarray:
        """1 for a player with a cost and -1 for one with a payoff: her objective times this is her cost."""
        return -np.ones(len(self.names))

    @cached_property
    def contexts(self) -> tuple[Sequence[float], ...]:
        """For each player, the chance of each private value that she may have. She learns apart for each."""
        return ((1.0,),) * len(self.names)

    @property
    def deterministic(self) -> bool:
        """Whether what a profile pays, or pays on average over luck, depends on nothing else."""
        return not (self.init() or self.sample_values())

    @cached_property
    def obstacle(self) -> str | None:
        """Why `step` must call plain Python, or None if it need not."""
        return None

    @property
    def tabulated(self) -> bool:
        """Whether a compiled round looks all outcomes up, so that no `obstacle` slows it."""
        return False

    @property
    def has_written_payoffs(self) -> bool:
        """Whether `table()` holds numbers as somebody wrote them, which are kept exact, and not what floats gave."""
        return self.is_table

    @property
    def resolution(self) -> float:
        """Values closer than this are equal in a payment's formula."""
        return 0.0

    @property
    def continuous(self) -> "ContinuousGame | None":
        """The game over convex sets that this one is, or is a grid on. Its theory is about that game."""
        return None

    @property
    def auction(self) -> "Auction | None":
        """The auction that is held, if any. Its rules are a designer's to choose."""
        return None

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Where each player's coordinates lie in a profile."""
        ends = accumulate((actions.dimension for actions in self.sets), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(ends))

    @cached_property
    def layout(self) -> dict[str, range]:
        """The same by name, as ranges."""
        return {name: range(own.start, own.stop) for name, own in zip(self.names, self.slices, strict=True)}

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each coordinate's player."""
        return np.repeat(np.arange(len(self.sets)), [actions.dimension for actions in self.sets])

    @property
    def dimension(self) -> int:
        """The length of a profile."""
        return len(self.coordinates)

    @property
    def finite(self) -> bool:
        """Whether every player picks from a menu."""
        return all(actions.finite for actions in self.sets)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """How many actions each player has on her menu; 0 for one who picks from a convex set."""
        return tuple(actions.size if actions.finite else 0 for actions in self.sets)

    def index(self, player: str) -> int:
        """The position of the player of that name, from 0."""
        if not isinstance(player, str):
            raise InputError(
                f"give a player by her name, not as {player!r:.30}: {listing(list(map(repr, self.names)))}."
            )
        return choose("player", player, self._positions)

    def action_label(self, player: int, action: int) -> str:
        """An action on the menu of the player at that position, in words."""
        return ", ".join(f"{value:.6g}" for value in self.sets[player].points[action])

    def objective_name(self, player: int) -> str:
        """Whether the player at that position has a "cost" or a "payoff"."""
        return "cost" if self.signs[player] > 0 else "payoff"

    def table(self) -> "FiniteGame":
        """The game as a payoff table, for the solvers. Simulation never needs one."""
        from cajole.games.tabulate import tabulate

        return tabulate(self)

    def check_defined(self, profile: np.ndarray) -> Any:
        """Raise an error that says what has no value at `profile`, if the game can tell."""
        return None

    def document(self) -> dict[str, Any]:
        """The tables that describe the game in a scenario file. One written in Python stands there as itself."""
        return {"game": self}

    def sample_values(self) -> State:
        """One round's `values`, always the same."""
        return self.draw(Stream(stream_starts(0, range(1))[:, 0]))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}


class HasGame(Protocol):
    """A scenario, which stands for the game that its learners play: on its grid, and net of its payments."""

    @property
    def played(self) -> Game: ...


def as_game(given: Game | HasGame) -> Game:
    """A game itself, or the one that is played in a scenario."""
    game = getattr(given, "played", given)
    if not isinstance(game, Game):
        raise InputError(
            f"expected a game or a scenario, got {type(given).__name__}. cajole.load() reads a file or an example."
        )
    return game


def coordinate_names(player: str, count: int) -> list[str]:
    """A single coordinate is named as its player is, and several are numbered."""
    return [player] if count == 1 else [f"{player}_{index + 1}" for index in range(count)]


class Transform(Game):
    """A game made from another `game`, and like it in all that a subclass leaves alone."""

    def __init__(self, game: Game) -> None:
        self.game = game
        for name in ("names", "sets", "parameters", "notes", "burn_in", "coordinates", "signs", "contexts", "obstacle"):
            setattr(self, name, getattr(game, name))
        self.action_noun = game.action_noun

    def init(self) -> State:
        return self.game.init()

    def draw(self, random: Random) -> State:
        return self.game.draw(random)

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        return self.game.step(state, values, profile)

    def earned(self, state: State, objectives: Any, quantities: Mapping[str, Any]) -> Any:
        return self.game.earned(state, objectives, quantities)

    def view(self, state: State, values: State, player: int) -> View:
        return self.game.view(state, values, player)

    def variables(self, values: State, actions: Sequence[Any], state: State | None = None) -> dict[str, Any]:
        return self.game.variables(values, actions, state)

    def check_defined(self, profile: np.ndarray) -> Any:
        return self.game.check_defined(profile)

    def action_label(self, player: int, action: int) -> str:
        if self.sets is self.game.sets:
            return self.game.action_label(player, action)
        return super().action_label(player, action)

    def table(self) -> "FiniteGame":
        return self.game.table() if self.sets is self.game.sets else super().table()

    @property
    def deterministic(self) -> bool:
        return self.game.deterministic

    @property
    def tabulated(self) -> bool:
        return self.game.tabulated

    @property
    def has_written_payoffs(self) -> bool:
        return self.game.has_written_payoffs

    @property
    def resolution(self) -> float:
        return self.game.resolution

    @property
    def continuous(self) -> "ContinuousGame | None":
        return self.game.continuous

    @property
    def auction(self) -> "Auction | None":
        return self.game.auction
