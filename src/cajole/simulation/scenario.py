"""A continuous game with its learners, leaks and defences."""

import graphlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from cajole.checks import as_array, as_number, require, settle, settle_simulation
from cajole.documents import as_toml
from cajole.engine.symbolic import Symbolic, stack, symbols
from cajole.errors import InputError, at, choose
from cajole.games.continuous import ContinuousGame
from cajole.games.sets import ActionSet, Box
from cajole.leaks.defences import DEFENCES, Defence
from cajole.leaks.gains import GainRule
from cajole.leaks.guard import Guard
from cajole.leaks.leak import Leak, amplify, is_present, operator_norm
from cajole.learners.black_box import BlackBoxLearner
from cajole.learners.gradient import LEARNERS, BanditLearner, Sinusoid
from cajole.learners.schedules import Schedule
from cajole.simulation.document import document
from cajole.simulation.radii import radii_by_player, stated_radii

RADIUS_SHARE = 0.05
"""The default radius, as a share of half a box's side, or of another set's inner radius."""

NAMED_DEFENCES: dict[str, type[Defence]] = {**DEFENCES, "guard": Guard}

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DeceptionScenario:
    """What is played, by which learners, under which leaks.

    `learner`, `radius` (the paper's delta), `defence`, `noise` (the standard deviation of an observed cost) and `start`
    each take one value for all players, or a dictionary by player. Their plurals give the value for each player in
    order, defaults filled in. `record` keeps every so-manieth round in place of log-spaced ones.

    A player's radius is a number, a list, or a dictionary by coordinate; `radii` holds a vector for each player.
    """

    game: ContinuousGame
    leaks: Sequence[Leak] = ()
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

    learners: Sequence[BanditLearner] = field(init=False, repr=False)
    radii: Sequence[Any] = field(init=False, repr=False)
    defences: Sequence[Defence] = field(init=False, repr=False)
    noises: Sequence[Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        settle_simulation(self)
        sets = self.game.sets
        settle(
            self,
            leaks=tuple(self.leaks),
            learners=self._each(self.learner, lambda given, _: _made(given or "baseline", "learner", LEARNERS)),
            defences=self._each(self.defence, lambda given, _: _made(given or "none", "defence", NAMED_DEFENCES)),
            noises=self._each(self.noise, lambda given, _: 0.0 if given is None else as_number(given, "noise", 0)),
            radii=list(map(_with_defaults, stated_radii(self.game, self.radius), sets)),
        )
        for number, leak in enumerate(self.leaks):
            with at(f"leaks.{number}"):
                leak.check_shapes(self.shape(leak))
        for player, (reach, actions) in enumerate(zip(self.reaches, sets, strict=True)):
            require((reach < actions.room)[actions.free], partial(self._no_room, player))
        self._check_learners()
        _ = self.starts

    def with_learner(self, learner: str | BanditLearner) -> Self:
        """The scenario with everyone using `learner`."""
        return replace(self, learner=learner)

    def ends(self, leak: Leak) -> tuple[int, int]:
        """The positions of a leak's deceiver and victim."""
        return self.game.index(leak.deceiver), self.game.index(leak.victim)

    def shape(self, leak: Leak) -> tuple[int, int]:
        """The dimensions of a leak's deceiver and victim."""
        deceiver, victim = self.ends(leak)
        return self.game.sets[deceiver].dimension, self.game.sets[victim].dimension

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The leaks' numbers, each after those that shape the played action that it reads."""
        by_deceiver: dict[str, list[int]] = {}
        for number, leak in enumerate(self.leaks):
            by_deceiver.setdefault(leak.deceiver, []).append(number)
        needs = {
            number: by_deceiver.get(leak.victim, []) if leak.source == "played" else []
            for number, leak in enumerate(self.leaks)
        }
        try:
            return tuple(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            names = " reads ".join(self.leaks[number].deceiver for number in reversed(error.args[1]))
            raise InputError(f'leaks of played actions form a cycle ({names}). Give one source = "dither".') from None

    @cached_property
    def reaches(self) -> list[Any]:
        """By player and coordinate, the farthest that she ever plays from her iterate (the feasibility radius)."""
        return self.reaches_at(
            [leak.gain.largest if isinstance(leak.gain, GainRule) else leak.gain for leak in self.leaks]
        )

    def reaches_at(self, gains: Sequence[Any]) -> list[Any]:
        """The feasibility radii under other gains, one for each leak."""
        lengths: list[Any] = [learner.dither_bound for learner in self.learners]
        for number in self.order:
            leak = self.leaks[number]
            deceiver, victim = self.ends(leak)
            seen = lengths[victim] if leak.source == "played" else self.learners[victim].dither_bound
            lengths[deceiver] = lengths[deceiver] + operator_norm(gains[number]) * leak.bound(self.shape(leak), seen)
        return [radius * length for radius, length in zip(self.radii, lengths, strict=True)]

    @cached_property
    def gains(self) -> list[Any]:
        """Each leak's gain; for one that adapts, its first."""
        return [leak.gain.start if isinstance(leak.gain, GainRule) else leak.gain for leak in self.leaks]

    @property
    def named_radii(self) -> dict[str, float | dict[str, float]]:
        """By player: one number if her coordinates share a radius, and otherwise a dictionary by coordinate."""
        return radii_by_player(self.game.owners, self.game.coordinates, np.concatenate(self.radii))

    @cached_property
    def starts(self) -> list[Any]:
        """Each player's first iterate: her set's centre by default."""

        def first(given: Any, player: int) -> Any:
            actions = self.game.sets[player]
            if given is None:
                return actions.centre
            start = as_array(given, "start", (actions.dimension,))
            inside = np.linalg.norm(actions.project(start) - start) <= 1e-9 * actions.inner_radius
            require(inside, lambda: f"start {start.tolist()} lies outside the action set. Move it inside.")
            return start

        return self._each(self.start, first)

    def couplings(self) -> dict[tuple[int, int], Any] | None:
        """The matrices K, by (mover, learner): how the mover's offset follows the direction that the learner plays.

        The learner then descends her own gradient plus, for each mover, K transposed times her gradient in the mover's
        action. None if a defence does not say how much of a coupling survives it.
        """
        # By mover, then by (learner, lag, whether it follows her played direction rather than her dither).
        follows: dict[int, dict[tuple[int, int, bool], Any]] = {}
        for number in self.order:
            leak = self.leaks[number]
            deceiver, victim = self.ends(leak)
            shape, played = self.shape(leak), leak.source == "played"
            seen = {(victim, 0, played): np.eye(shape[1]), **(follows.get(victim, {}) if played else {})}
            terms = follows.setdefault(deceiver, {})
            for (learner, lag, of_played), matrix in seen.items():
                passed = amplify(self.gains[number], leak.mean(shape) @ matrix)
                for extra, weight in enumerate([1.0, leak.echo] if is_present(leak.echo) else [1.0]):
                    key = (learner, lag + extra + self.defences[victim].lag, of_played)
                    terms[key] = terms.get(key, 0.0) + weight * passed
        couplings: dict[tuple[int, int], Any] = {}
        for mover, terms in follows.items():
            for (learner, lag, of_played), matrix in terms.items():
                surviving = self.defences[learner].surviving
                if surviving is None or self.learners[learner].opaque:
                    return None
                share = surviving if not of_played else 1.0 if lag == 0 else surviving**2
                share = share * self.learners[learner].memory(lag, self.game.ranges[learner])
                free = self.game.sets[learner].free
                ratio = self.radii[mover].reshape(-1, 1) * (free / (self.radii[learner] + 1.0 * ~free))
                couplings[mover, learner] = couplings.get((mover, learner), 0.0) + ratio * share * matrix
        return couplings

    def document(self) -> dict[str, Any]:
        """The scenario as the dictionary that its file holds. Functions and users' own classes stay as they are."""
        return document(self)

    def toml(self) -> str:
        return as_toml(self.document())

    def _each(self, setting: Any, resolve: Callable[[Any, int], T]) -> list[T]:
        names = self.game.names
        given = setting if isinstance(setting, Mapping) else dict.fromkeys(names, setting)
        for name in given:
            self.game.index(name)
        values = []
        for player, name in enumerate(names):
            with at(f"players.{name}"):
                values.append(resolve(given.get(name), player))
        return values

    def _check_learners(self) -> None:
        waves: list[Any] = []
        for player, learner, own in zip(self.game.players, self.learners, self.game.ranges, strict=True):
            with at(f"players.{player.name}"):
                if isinstance(learner.step_size, Schedule) and np.ndim(learner.step_size.scale):
                    as_array(learner.step_size.scale, "the step's scale", (len(own),))
                    if not isinstance(player.actions, Box):
                        raise InputError("only a box can have a step for each coordinate. Give one scale.")
                if isinstance(learner, Sinusoid):
                    waves.extend(learner.frequencies_of(own))
        distinct = np.diff(np.sort(stack(waves))) > 0 if waves else True
        require(
            distinct,
            lambda: "two coordinates have one frequency, so their players mislead each other. Change one.",
        )

    def _no_room(self, player: int) -> str:
        actions, coordinates = self.game.sets[player], self.game.players[player].coordinates
        tightest = int(np.argmax(self.reaches[player] / (actions.room + ~actions.free)))
        radius, reach, room = self.radii[player][tightest], self.reaches[player][tightest], actions.room[tightest]
        where = f" in {coordinates[tightest]}" if len(coordinates) > 1 else ""
        own = radius * self.learners[player].dither_bound
        message = (
            f"players.{self.game.names[player]}: probes reach {reach:.6g} from the iterate{where}, and the action set "
            f"has room for less than {room:.6g}. Use a radius below {radius * room / reach:.6g}"
        )
        gains = [leak.gain for leak in self.leaks if leak.deceiver == self.game.names[player]]
        if own >= room:
            return f"{message}."
        scale = (room - own) / (reach - own)
        if len(gains) == 1 and not isinstance(gains[0], GainRule):
            return f"{message}, or a gain of size below {scale * operator_norm(gains[0]):.6g}."
        return f"{message}, or gains below {scale:.6g} times these."


@dataclass(frozen=True, eq=False)
class Family:
    """Scenarios that differ only in numbers: one that holds `symbols`, and a row of their `values` for each point."""

    scenario: DeceptionScenario
    symbols: Symbolic = field(default_factory=lambda: symbols("none", 0))
    values: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))


def _with_defaults(stated: Sequence[Any], actions: ActionSet) -> Any:
    defaults = RADIUS_SHARE * (actions.span / 2 if actions.separable else actions.room)
    return stack([default if radius is None else radius for radius, default in zip(stated, defaults, strict=True)])


def _made(given: Any, what: str, options: Mapping[str, Any]) -> Any:
    if isinstance(given, str):
        return choose(what, given, options)()
    if what == "learner" and hasattr(given, "ask"):
        return BlackBoxLearner(given)
    if not isinstance(given, BanditLearner if what == "learner" else Defence):
        raise InputError(f"expected a {what} or the name of one, got {given!r:.60}.")
    return given
