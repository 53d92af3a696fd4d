"""A game with its learners, leaks, payments and defences."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from cajole.checks import (
    MOST_MAGNITUDE,
    MOST_ROUNDS,
    MOST_RUNS,
    as_count,
    as_dictionary,
    as_list,
    as_number,
    check_known,
    require,
    settle,
)
from cajole.documents import as_toml, storable
from cajole.engine.symbolic import stack, symbols
from cajole.errors import InputError, at
from cajole.games.finite import FiniteGame
from cajole.games.game import Game, as_game
from cajole.games.grid import Grid
from cajole.games.opening import opening_round
from cajole.games.own import check_game
from cajole.games.paid import Paid
from cajole.games.payment import Payment, Transfer, as_payments, transfers
from cajole.leaks.catalogue import as_defence
from cajole.leaks.defences import Defence
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import Leak
from cajole.leaks.replies import ReplyTable, checked_leaks
from cajole.learners.catalogue import as_learner
from cajole.learners.learner import Learner, Seat
from cajole.results import plain
from cajole.simulation.couplings import check_room, coupling_matrices, leak_order, offset_lengths
from cajole.simulation.document import PLAYER_SETTINGS, SIMULATION_KEYS, attack_document, document
from cajole.simulation.player_settings import each_player, first_iterate, learner_by_player, named_by_player
from cajole.simulation.probing import radii_at, starts_at
from cajole.simulation.radii import radii_by_player, stated_radii

UNITS = ("money", "time")

G = TypeVar("G", bound=Game)


@dataclass(frozen=True, eq=False)
class Scenario(Generic[G]):
    """What is played, by which learners, under which leaks and payments. Change one with `dataclasses.replace`.

    `learner`, `radius`, `defence`, `noise`, `start`, `grid` and `every` each take one value for all players, or a
    dictionary by name. `learner` also takes a list with one for each. The plurals `learners`, `radii`, `defences`,
    `noises` and `starts` give each player's value in order, with the defaults filled in.

    Attributes:
        game: A market, a table, an auction or a `Game` of your own.
        leaks: Who sees whose exploration. Any `Payment` among them is moved to `payments`.
        learner: A name, a `Learner`, settings such as `{"name": "hedge", "step": 4}`, or an ask/tell agent.
        radius: How far a learner dithers (the paper's delta): a number, a list, or a dictionary by coordinate.
        defence: A name, a `Defence`, or settings such as `{"name": "mask", "flip": 0.25}`.
        noise: The standard deviation of the noise in the payoff that a learner sees.
        start: The first iterate in a convex set.
        rounds: The length of a run. By default it suits the learners.
        runs: How many independent runs to play.
        seed: The seed of their random numbers.
        record: Record every so-many-th round, in place of log-spaced ones.
        title: The heading of reports.
        payments: Who pays whom in each round.
        parameters: Named numbers for the payments' formulas, beside the game's own.
        cap: The most that an audit lets one player pay another in a round (the paper's M).
        payers: The names of those whom an audit lets pay. By default all may.
        grid: For a convex set, a count of even points over its bounds or a list of actions, from which to pick.
        every: A player acts anew only every so-many-th round, and learns from her mean payoff over those rounds.
        units: What pages call the unit of `"money"`, and of the `"time"` that a round takes.
    """

    game: G
    leaks: Sequence[Any] = ()
    learner: Any = None
    radius: Any = None
    defence: Any = None
    noise: Any = None
    start: Any = None
    rounds: int | None = None
    runs: int | None = None
    seed: int = 0
    record: int | None = None
    title: str = ""
    _: KW_ONLY
    payments: Sequence[Payment] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    cap: float | None = None
    payers: Sequence[str] | None = None
    grid: Any = None
    every: Any = None
    units: Mapping[str, str] = field(default_factory=dict)

    played: Paid = field(init=False, repr=False)
    """The game as the learners meet it: on its grid, and net of the payments."""
    learners: Sequence[Learner] = field(init=False, repr=False)
    defences: Sequence[Defence] = field(init=False, repr=False)
    noises: Sequence[Any] = field(init=False, repr=False)
    block_lengths: Sequence[int] = field(init=False, repr=False)
    """For each player, her `every`."""
    replies: Mapping[int, ReplyTable] = field(init=False, repr=False)
    """By number, the table of each leak that states a `reply`."""
    held_moves: Mapping[int, Any] = field(init=False, repr=False)
    """By the position of each deceiver who has an `otherwise`, its position on her menu."""

    def __post_init__(self) -> None:
        check_game(self.game)
        self._settle_words()
        self._settle_numbers()
        self._settle_game()
        sets = self.played.sets
        learner, defence = learner_by_player(self.game, self.learner), named_by_player(self.game, self.defence)
        settle(
            self,
            learners=each_player(self.game, learner, lambda given, player: as_learner(given, sets[player])),
            defences=each_player(self.game, defence, lambda given, _: as_defence(given)),
            noises=each_player(
                self.game, self.noise, lambda given, _: 0.0 if given is None else as_number(given, "noise", 0)
            ),
            block_lengths=each_player(
                self.game, self.every, lambda given, _: 1 if given is None else as_count(given, "every", 1, MOST_ROUNDS)
            ),
        )
        replies, held_moves = checked_leaks(self.leaks, self.played.game)
        settle(self, replies=replies, held_moves=held_moves)
        self._check_players()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Scenario) and self._compared() == other._compared())

    def __hash__(self) -> int:
        return hash((tuple(self.game.names), self.leaks, self.seed))

    @property
    def transfers(self) -> Sequence[Transfer]:
        """The payments, checked against the game."""
        return self.played.transfers

    @property
    def no_regret(self) -> bool:
        """Whether all the learners are known to be no-regret."""
        return all(learner.no_regret for learner in self.learners)

    def may_pay(self, name: str) -> bool:
        """Whether the player of that name is among the `payers`."""
        return self.payers is None or name in self.payers

    def with_learner(self, learner: Any) -> Self:
        """The scenario with `learner` in place of its own."""
        return replace(self, learner=learner)

    def with_payments(self, payments: Sequence[Payment], parameters: Mapping[str, Any]) -> Self:
        """The scenario with these in place of its own. Unlike `replace`, it keeps all that is known of the game."""
        other, game = copy.copy(self), self.played.game
        parameters = _as_parameters(parameters)
        played = Paid(game, transfers(game, payments, parameters))
        settle(other, payments=as_payments(payments), parameters=parameters, played=played)
        return other

    def table(self, paid: bool = True) -> FiniteGame:
        """The payoff table on the scenario's grid, net of the payments or without them."""
        return (self.played if paid else self.played.game).table()

    def on_convex_sets(self, *, paid: bool = True) -> "Scenario":
        """The scenario that the theory of continuous games can speak of.

        It has no grid, and default learners in place of those on menus. Its game is net of the payments or without
        them; one with a state stands as in its first round.
        """
        is_net = paid and bool(self.payments)
        convex: Any = (self.played.continuous or opening_round(self.played)) if is_net else self.convex_game
        dithering = self._dithering()
        if convex is self.game and not self.payments and len(dithering) == len(self.game.names):
            return self
        return replace(
            self,
            game=convex,
            leaks=[leak for leak in self.leaks if leak.deceiver in dithering and leak.victim in dithering],
            learner={name: self.learners[player] for name, player in dithering.items()},
            defence={name: self.defences[player] for name, player in dithering.items()},
            payments=(),
            grid=None,
        )

    def bare_seat(self, player: int) -> Seat:
        """The seat of the player at that position, before any default is worked out."""
        game, own = self.played, self.played.layout[self.played.names[player]]
        noise, has_value = self.noises[player], game.auction is not None
        return Seat(game.sets[player], player, game.shape, own, noise=noise, layout=game.layout, has_value=has_value)

    def ends(self, leak: Leak) -> tuple[int, int]:
        """The positions of a leak's deceiver and victim."""
        return self.game.index(leak.deceiver), self.game.index(leak.victim)

    def shape(self, leak: Leak) -> tuple[int, int]:
        """The dimensions of a leak's deceiver and victim."""
        deceiver, victim = self.ends(leak)
        return self.game.sets[deceiver].dimension, self.game.sets[victim].dimension

    def lag(self, leak: Leak) -> int:
        """How many rounds late a leak arrives."""
        return max(self.defences[self.game.index(leak.victim)].lag, int(leak.source == "previous"))

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The leaks' numbers, each after those that shape the played action that it reads."""
        return leak_order(self.leaks)

    @cached_property
    def gains(self) -> list[Any]:
        """Each leak's gain; for one that adapts, its first. One between menus has 0."""
        gains = [0.0 if leak.gain is None else leak.gain for leak in self.leaks]
        return [gain.start if isinstance(gain, GainRule) else gain for gain in gains]

    @cached_property
    def largest_gains(self) -> list[Any]:
        """Each leak's gain; for one that adapts, the greatest size that it may play."""
        pairs = zip(self.leaks, self.gains, strict=True)
        return [leak.gain.largest if isinstance(leak.gain, GainRule) else gain for leak, gain in pairs]

    @cached_property
    def convex_game(self) -> Any:
        """The game as written, over convex sets. Default radii, starts and steps come from it."""
        return self.game.continuous or opening_round(self.game)

    @cached_property
    def stated_radii(self) -> list[list[Any]]:
        """By player and coordinate, the radius that is stated: 0 on a menu or if it is fixed, and otherwise None."""
        return stated_radii(self.played, self.radius)

    @cached_property
    def stated_starts(self) -> list[Any]:
        """Each player's first iterate if it is stated, and otherwise None."""
        return each_player(self.game, self.start, lambda given, player: first_iterate(given, self.played.sets[player]))

    @cached_property
    def radii(self) -> list[Any]:
        """By player and coordinate, how far she dithers. On a menu that is 0. A default takes a solve of the game."""
        if not self.has_default_radii:
            return list(map(stack, self.stated_radii))
        radii = radii_at(self, symbols("none", 0), np.zeros((1, 0)))[0]
        return [radii[own] for own in self.game.slices]

    @property
    def named_radii(self) -> dict[str, float | dict[str, float]]:
        """By player: one number if her coordinates share a radius, and otherwise a dictionary by coordinate."""
        owners = [self.game.names[owner] for owner in self.game.owners]
        return radii_by_player(owners, self.game.coordinates, np.concatenate(self.radii))

    @cached_property
    def reaches(self) -> list[Any]:
        """By player and coordinate, the farthest that she ever plays from her iterate (the feasibility radius)."""
        return self.reaches_at(self.largest_gains)

    def reaches_at(self, gains: Sequence[Any]) -> list[Any]:
        """The feasibility radii under other gains, one for each leak."""
        return [radius * length for radius, length in zip(self.radii, offset_lengths(self, gains), strict=True)]

    @cached_property
    def starts(self) -> list[Any]:
        """Each player's first iterate; None on a menu. By default, her action at the first equilibrium."""
        if not self.has_default_starts:
            return self.stated_starts
        starts = starts_at(self, symbols("none", 0), np.zeros((1, 0)))[0]
        pairs = zip(self.played.sets, self.game.slices, strict=True)
        return [None if actions.finite else starts[own] for actions, own in pairs]

    @property
    def has_default_radii(self) -> bool:
        """Whether any radius is left to its default."""
        return any(radius is None for radii in self.stated_radii for radius in radii)

    @property
    def has_default_starts(self) -> bool:
        """Whether any player in a convex set leaves her first iterate to its default."""
        pairs = zip(self.stated_starts, self.played.sets, strict=True)
        return any(start is None and not actions.finite for start, actions in pairs)

    @property
    def has_default_probing(self) -> bool:
        """Whether any radius or start is left to its default."""
        return self.has_default_radii or self.has_default_starts

    def pinned(self) -> Self:
        """The scenario with its default radii and starts stated, so that no change of its leaks can move them."""
        if not self.has_default_probing:
            return self
        radius = {name: self.radii[player] for name, player in self._dithering().items()}
        start = {name: self.starts[player] for name, player in self._dithering().items()}
        # The defaults need no checking, which in a large market takes longer than working them out.
        other = copy.copy(self)
        settle(other, radius=radius, start=start, stated_radii=list(map(list, self.radii)), stated_starts=self.starts)
        return other

    def probing_with(self, radii: Any, starts: Any) -> Self:
        """A copy that plays with these vectors by coordinate, which may hold symbols. They are not checked."""
        other = copy.copy(self)
        vars(other).pop("reaches", None)
        settle(other, radii=[radii[own] for own in self.game.slices], starts=[starts[own] for own in self.game.slices])
        return other

    def couplings(self) -> dict[tuple[int, int], Any] | None:
        """The matrices K, by (mover, learner): how the mover's offset follows the direction that the learner plays.

        The learner then descends her own gradient plus, for each mover, K transposed times her gradient in the mover's
        action. None if a defence or a learner does not say how much of a coupling survives it.
        """
        return coupling_matrices(self)

    def document(self) -> dict[str, Any]:
        """The scenario as the dictionary that its file holds. Functions and users' own classes stay as they are."""
        return document(self)

    def attack_document(self) -> dict[str, Any]:
        """Its `leaks` and `payments` as a file states them, in values that JSON holds."""
        return storable(attack_document(self))

    def toml(self, **changes: Any) -> str:
        """The text of its file, with any `changes` to its `title`, `rounds` or `runs`."""
        return as_toml(document(self, **changes))

    def _dithering(self) -> dict[str, int]:
        """By name, the position of each player who picks from a convex set."""
        return {name: player for player, name in enumerate(self.game.names) if not self.played.sets[player].finite}

    def _settle_words(self) -> None:
        settle(self, units=as_dictionary(self.units, "units"))
        check_known("unit", self.units, UNITS)
        texts = {f"units.{unit}": name for unit, name in self.units.items()} | {"the title": self.title or ""}
        for what, words in texts.items():
            if not isinstance(words, str):
                raise InputError(f"{what} must be text, got {words!r:.60}.")

    def _settle_numbers(self) -> None:
        for name, most in {"rounds": MOST_ROUNDS, "runs": MOST_RUNS, "record": MOST_ROUNDS}.items():
            if (value := getattr(self, name)) is not None:
                settle(self, **{name: as_count(value, name, 1, most)})
        settle(
            self,
            seed=as_count(self.seed, "seed", 0, 2**63 - 1),
            cap=None if self.cap is None else as_number(self.cap, "the cap", 0, MOST_MAGNITUDE),
            parameters=_as_parameters(self.parameters),
        )

    def _settle_game(self) -> None:
        given = list(self.leaks) if isinstance(self.leaks, Iterable) else [self.leaks]
        leaks = tuple(each for each in given if isinstance(each, Leak))
        payments = as_payments([each for each in given if not isinstance(each, Leak)]) + as_payments(self.payments)
        grids = each_player(self.game, self.grid, lambda given, _: given)
        game = Grid(self.game, grids) if any(grid is not None for grid in grids) else self.game
        settle(self, leaks=leaks, payments=payments, played=Paid(game, transfers(game, payments, self.parameters)))
        if self.payers is not None:
            payers = [self.payers] if isinstance(self.payers, str) else as_list(self.payers, "payers")
            with at("payers"):
                settle(self, payers=tuple(self.game.names[self.game.index(name)] for name in payers))

    def _check_players(self) -> None:
        waves: list[Any] = []
        for player, (learner, defence) in enumerate(zip(self.learners, self.defences, strict=True)):
            seat = self.bare_seat(player)
            with at(f"players.{self.game.names[player]}"):
                learner.check(seat)
                if self.block_lengths[player] > 1 and not learner.by_value:
                    raise InputError(f"the learner {learner.name} answers each round's value. Leave out `every`.")
                defence.check(learner, seat)
                waves.extend(learner.frequencies_of(seat.coordinates))
        check_room(self)
        require(
            np.diff(np.sort(stack(waves))) > 0 if waves else True,
            lambda: "two coordinates have one frequency, so their players mislead each other. Change one.",
        )
        _ = self.stated_starts  # Reading them checks them.

    def _compared(self) -> list[Any]:
        """What two equal scenarios share. Learners and defences count as filled in, and the rest as stated."""
        by_player = [name for name in PLAYER_SETTINGS if name not in ("learner", "defence")]
        names = [*by_player, *SIMULATION_KEYS, "title", "parameters", "cap", "payers", "units"]
        settings = plain([getattr(self, name) for name in names])
        defences = [defence if defence.name != "none" else None for defence in self.defences]
        return [self.game, self.leaks, self.payments, self.learners, defences, settings]


def _as_parameters(given: Any) -> dict[str, Any]:
    return {
        name: as_number(value, f"the parameter {name}") for name, value in as_dictionary(given, "parameters").items()
    }


def as_scenario(given: Scenario | Game, **changes: Any) -> Scenario:
    """A scenario with `changes` to its fields. A bare game stands for the scenario that has all the defaults."""
    if isinstance(given, Scenario):
        return replace(given, **changes) if changes else given
    return Scenario(as_game(given), **changes)
