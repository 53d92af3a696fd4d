"""What every learner is: pure steps in NumPy style, and the traits that theory may rely on.

Traced, the steps become part of the compiled round on a CPU or a GPU. Called on plain arrays, they drive a live agent.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn

import numpy as np

from cajole.checks import settle
from cajole.engine.random import Random
from cajole.errors import InputError
from cajole.games.game import Game, State, View
from cajole.learners.traits import reset_stale_traits

SCALES = ("lowest", "highest", "spread", "means")
"""The figures about her payoffs that a learner on a menu may ask for."""
FEEDBACKS = ("bandit", "full", "expected")
NEVER, ALMOST_ONE = 1e-30, 1 - 1e-7
"""A chance that no draw falls below, and a share that never rounds up to 1. Single precision holds both."""


class _Scale(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f'seat.scale has only what a learner asks for. Give its class `scales = ("{name}",)`.')


@dataclass(frozen=True, eq=False)
class Seat:
    """What a learner knows of her place in the game before it begins.

    Attributes:
        actions: Her action set: a `Menu`, or a convex set.
        player: Her position among the players, from 0.
        shape: How many actions each player has on a menu.
        coordinates: Her positions in a profile.
        rounds: How many rounds she can expect to play.
        noise: The standard deviation of the noise in the payoff that she sees.
        scale: The figures about her payoffs that her learner's `scales` and `calibrated` ask for.
        start: In a convex set, her first action.
        radius: In a convex set, how far she dithers each coordinate. A fixed one has 1, which can be divided by.
        schedule: In a convex set, her step size as a function of the round.
        layout: By name, the positions in a profile of each player's coordinates.
        has_value: Whether she is shown a value in each round, as in an auction.
        agents: Python objects that a black box keeps beside its state, for as long as the seat lasts.
    """

    actions: Any
    player: int = 0
    shape: Sequence[int] = ()
    coordinates: range = range(1)
    rounds: Any = 1
    noise: Any = 0.0
    scale: Mapping[str, Any] = field(default_factory=dict)
    start: Any = None
    radius: Any = None
    schedule: Any = None
    layout: Mapping[str, range] = field(default_factory=dict)
    has_value: bool = False
    agents: dict[Any, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settle(self, scale=_Scale(self.scale))

    @property
    def size(self) -> int:
        """How many actions are on her menu."""
        return self.actions.size


@dataclass(frozen=True)
class Turn:
    """What a learner knows in one round, before she acts.

    Attributes:
        round: Counted from 1. With random private values, it counts the rounds in which she had this value. If she
            acts only every so many rounds, it counts those blocks.
        seat: Her place in the game.
        random: The run's random numbers.
        view: Her private value, her budget and the actions open to her, where the game has such things.
        project: In a convex set, the projection that leaves room for her dither.
    """

    round: Any
    seat: Seat
    random: Random
    view: View = View()  # noqa: RUF009
    project: Callable[[Any], Any] = lambda point: point

    def best(self, scores: Any) -> Any:
        """The first open action with the highest of `scores`, which has one for each action on her menu."""
        if np.shape(scores) != (self.seat.size,):
            raise InputError(f"best() takes a score for each of her {self.seat.size} actions, got {np.shape(scores)}.")
        return np.argmax(self.among_open(scores, -np.inf))

    def draw(self, weights: Any) -> Any:
        """An open action, drawn in proportion to `weights`, of which some open one must be above zero."""
        return self._at_share(weights, self.random.uniform())

    def next_in_order(self, waiting: Any) -> Any:
        """The next in a random order of the actions marked as `waiting`. If she chooses again, the order stands."""
        return self._at_share(waiting, self._order_draw)

    @cached_property
    def _order_draw(self) -> Any:
        return self.random.uniform()

    def any(self) -> Any:
        """An open action, each as likely as another."""
        return self._open_at_share(self.random.uniform())

    def nearest(self, move: Any) -> Any:
        """`move` if it is open, and otherwise the open action that is nearest to it on her menu."""
        if self.view.open is None:
            return move
        if self.view.open_count is not None:
            return np.minimum(move, self.view.open_count - 1)
        return self.best(-abs(np.arange(self.seat.size) - move))

    def explore(self, chance: Any) -> tuple[Any, Any]:
        """Whether she explores, which she does with this `chance`; and if so, an open action drawn as by `any`."""
        draw = self.random.uniform()
        explores = draw < chance
        # A draw that falls below the chance is spread evenly there, and so serves twice.
        return explores, self._open_at_share(np.minimum(draw * (1 / np.maximum(chance, NEVER)), ALMOST_ONE))

    def _open_at_share(self, share: Any) -> Any:
        if self.view.open is None or self.view.open_count is not None:
            return as_index(np.floor(share * self.open_count))
        return self._at_share(np.ones(self.seat.size), share)

    def _at_share(self, weights: Any, share: Any) -> Any:
        running = np.cumsum(self.among_open(weights, 0.0))
        return (running[:-1] <= share * running[-1]).sum()

    def among_open(self, values: Any, otherwise: float) -> Any:
        """`values` for the actions that are open to her in this round, and `otherwise` for the rest."""
        return values if self.view.open is None else np.where(self.view.open, values, otherwise)

    @property
    def open_count(self) -> Any:
        """How many actions are open to her in this round."""
        if self.view.open_count is not None:
            return self.view.open_count
        return self.seat.size if self.view.open is None else self.view.open.sum()

    @property
    def actions(self) -> Any:
        """Her set or her menu."""
        return self.seat.actions

    @property
    def coordinates(self) -> range:
        """The positions of her coordinates in a profile."""
        return self.seat.coordinates

    @property
    def dimension(self) -> int:
        """How many coordinates she has."""
        return len(self.seat.coordinates)

    @property
    def radius(self) -> Any:
        """How far she dithers, in shape (dimension,)."""
        return self.seat.radius

    @property
    def schedule(self) -> Callable[[Any], Any]:
        """Her step size as a function of the round."""
        return self.seat.schedule

    @property
    def step_size(self) -> Any:
        """Her step size in this round."""
        return self.seat.schedule(self.round)


class Feedback(NamedTuple):
    """What a learner is told after a round.

    Attributes:
        move: What she played in the end: an index on her menu, or the direction of her dither.
        payoff: What she saw of her payoff, net of payments and with any noise. A cost arrives negated.
        payoffs: With full feedback, what each action on her menu would have paid. Otherwise None.
        moves: Every player's move. Only those on menus are public.
        profile: The value of every coordinate, as played.
    """

    move: Any
    payoff: Any
    payoffs: Any = None
    moves: Sequence[Any] = ()
    profile: Any = None


class Strategy(NamedTuple):
    """How a learner would go on if she neither explored nor learned.

    Attributes:
        moves: Her move in each situation.
        situation: The number of the present one.
        after: The next situation, from a situation and every player's move.
    """

    moves: np.ndarray
    situation: int
    after: Callable[[Any, Sequence[Any]], Any]


class Learner(ABC):
    """A way to learn. Subclass it with `begin`, `act` and `learn` to write your own.

    Its state is a dictionary of numbers, arrays and tables. On a menu, a *move* is the index of an action. In a convex
    set it is a dither, by which she strays from the iterate that her state holds under `"action"`.

    Attributes:
        name: Its name in results and scenario files.
        finite: True if it picks from a menu, False if from a convex set, and None if it can do either.
        feedback: "bandit" if it is told only its own payoff, and "full" if that of each action. "expected" is the same,
            averaged over the `chances` of the rivals who have this feedback too.
        scales: Which figures about her payoffs it needs in `seat.scale`, so that no setting depends on units: the
            "lowest" and the "highest", the widest "spread" between two of her actions in one round, and the "means" of
            her actions against rivals who play at random.
        calibrated: The names of further numbers that it needs in `seat.scale`, and that `calibrate` finds in the game.
        horizon: How many rounds it needs, where a scenario does not say.
        patience: If it has `changed` and a `strategy`: after how many rounds without a change it has converged.
        plans_ahead: Whether its play depends on `seat.rounds`, so that its runs cannot be extended.
        by_value: Whether it learns apart for each private value. If not, it has one state, and reads `turn.view`.
        no_regret: Whether its average regret vanishes against any rivals. None if that is not known.
        mean_based: Whether it all but stops playing an action whose mean payoff trails another's. None if not known.
        explores: On a menu, whether it tries each action, and judges it by what it then paid. None if not known.
        farsighted: Whether it values an action also by what rivals may do after it, so that later rewards can sway it.
        explore_only: Whether it learns only from the rounds that `is_trial` marks.
        weighs_all: Whether it goes over all of its actions in every round, so that a huge menu is refused at once.
        opaque: Whether it chooses its actions outside cajole, so that theory knows nothing of it.
        tuned: Whether it is plain Hedge, for which `simulation/hedge/` has a quicker way.
    """

    name: str = "custom"
    finite: ClassVar[bool | None] = True
    feedback: Literal["bandit", "full", "expected"] = "bandit"
    scales: tuple[str, ...] = ()
    calibrated: ClassVar[tuple[str, ...]] = ()
    horizon: int = 100_000
    patience: int | None = None
    plans_ahead: bool = False
    by_value: ClassVar[bool] = True
    no_regret: bool | None = None
    mean_based: bool | None = None
    explores: ClassVar[bool | None] = None
    farsighted: bool = False
    explore_only: bool = False
    weighs_all: ClassVar[bool] = False
    opaque: ClassVar[bool] = False
    tuned: ClassVar[bool] = False

    # What a learner in a convex set may declare besides. See `BanditLearner`.
    step_size: Any = None
    averaging: Any = None
    dither_bound: ClassVar[float] = 1.0
    """The greatest length of a dither."""
    fresh_dithers: ClassVar[bool | None] = None
    """Whether each round's dither is independent of the past. None if that is not known."""
    estimator: ClassVar[Literal["one-point", "baseline", "two-point"] | None] = None
    """Which textbook estimate of the gradient it steps on, with dithers uniform on the sphere. None if none."""
    baseline_rate: Any = None
    """If it takes a running mean off its costs, the weight of the latest cost in that mean."""
    cycle: ClassVar[int] = 1
    """How many rounds make up one estimate of the gradient."""

    _rule_methods: ClassVar[tuple[str, ...]] = ("begin", "act", "aim", "learn", "chances")
    """A subclass that overrides one of these has another rule, and inherits neither its name nor what is proved."""

    def __init_subclass__(cls) -> None:
        unknown = {"name": "custom", "no_regret": None, "mean_based": None, "explores": None, "estimator": None}
        reset_stale_traits(cls, cls._rule_methods, {**unknown, "tuned": False})
        reset_stale_traits(cls, ("act", "aim"), {"fresh_dithers": None, "dither_memory": Learner.dither_memory})

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def begin(self, seat: Seat) -> State:
        """The state before the first round."""

    @abstractmethod
    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        """The state, and the move that she means to make. This is what a leak sees, and what a defence may change."""

    def aim(self, state: State, move: Any, turn: Turn) -> Any:
        """The move to play, given what a defence made of hers."""
        return move

    @abstractmethod
    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        """The state after a round."""

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        """On a menu, whether the `move` that `act` gave with this `state` is a trial. None if she does not say."""
        return None

    def chances(self, state: State, turn: Turn) -> Any:
        """Her chance of playing each action in this round. Asked only if her feedback is "expected"."""
        raise NotImplementedError

    def calibrate(self, game: Game | None, player: int) -> Mapping[str, float]:
        """The numbers that `calibrated` names, for the player at that position. A live agent may know no `game`."""
        return {}

    def changed(self, state: State) -> Any:
        """Whether her strategy in the last round differed from that before. Asked only if she has a `patience`."""
        raise NotImplementedError

    def strategy(self, state: State, seat: Seat) -> Strategy:
        """What she has learned, from a state of plain numbers. Asked only if she has a `patience`."""
        raise NotImplementedError

    def dither_memory(self, lag: int, coordinates: range) -> Any:
        """The share of a coupling that works although the leak is `lag` rounds old. None if that is not known."""
        return None

    def check(self, seat: Seat) -> None:
        """Raise an `InputError` if its settings do not suit `seat`, of which only the sets are filled in."""
        return

    def frequencies_of(self, coordinates: range) -> Any:
        """The frequencies of her dither, if it is made of waves. No two coordinates of a game may share one."""
        return ()


def as_index(whole: Any) -> Any:
    """A whole number as something that can index an array: an integer, unless it is traced."""
    return int(whole) if isinstance(whole, float | np.ndarray) else whole
