"""Our learners as ask/tell objects for a user's own loop. They run the code that simulations compile."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from cajole.checks import as_array, as_count, as_list, as_number
from cajole.engine.random import Random, Stream, SystemRandom, stream_starts
from cajole.engine.tree import flatten, unflatten
from cajole.errors import InputError, at
from cajole.games.continuous import ContinuousGame
from cajole.games.game import View
from cajole.games.player import Player
from cajole.games.sets import MOST_COORDINATES
from cajole.leaks.guard import Guard
from cajole.learners.learner import Feedback, Seat, Turn
from cajole.results import writing
from cajole.simulation.agent_menu import UntoldMoves, menu_bot
from cajole.simulation.agent_state import (
    Progress,
    check_format,
    check_settings,
    read_progress,
    refusing_damage,
    written_state,
)
from cajole.simulation.agent_steps import sized_step
from cajole.simulation.defaults import blank_defaults, default_rows
from cajole.simulation.family import Family
from cajole.simulation.probing import by_set_alone
from cajole.simulation.radii import shared_radius, stated_radii
from cajole.simulation.scenario import Scenario
from cajole.simulation.seating import seated_bots
from cajole.simulation.size import size_of

RELEASED_RADIUS_SHARE = 0.05
"""The default radius of every coordinate in release 0.1.0, as a share of the set's inner radius."""


class Agent:
    """Any learner as an object: `ask` for an action, play it, and `tell` what it cost.

    Args:
        actions: A convex set, `{coordinate: (lower, upper)}`, or a `Menu`.
        learner: As in a scenario. In a convex set, one without a `step_size` sizes its steps by the costs that it sees.
        radius: In a convex set, how far it dithers.
        defence: A name or a `Defence`.
        start: In a convex set, its first iterate.
        seed: A number, or a source of the engine's random numbers. By default exploration comes from the operating
            system, since whoever can guess a dither needs no leak.
        scale: On a menu, the figures about its payoffs (costs negated) that the learner needs. From the `"lowest"` and
            the `"highest"` follow defaults for the `"spread"` between two actions and for the `"means"` of each.
        rounds: How many rounds are planned, for a learner whose step is fixed by that.
        shape: How many actions each player has, for a learner on a menu that watches its rivals' moves.
        player: Its position in `shape`, from 0. Agents with one seed and different positions explore independently.
        rivals: In a convex set, how many numbers of others it sees after a round, as the defence "adjust" needs. The
            `profile` that it is told is then its own action followed by those.

    Attributes:
        rounds: How many rounds it has learned from.
    """

    def __init__(
        self,
        actions: Any,
        learner: Any = None,
        *,
        radius: float | Sequence[float] | Mapping[str, float] | None = None,
        defence: Any = None,
        start: Any = None,
        seed: int | Random | None = None,
        scale: Mapping[str, Any] | None = None,
        rounds: int | None = None,
        shape: Sequence[int] | None = None,
        player: int = 0,
        rivals: int = 0,
    ) -> None:
        if shape is not None:
            shape = tuple(as_count(size, "a size in shape", 0, 2**63 - 1) for size in as_list(shape, "shape"))
        self._player = as_count(player, "player", 0, len(shape) - 1 if shape else 2**63 - 1)
        if getattr(actions, "finite", False):
            if radius is not None or start is not None:
                raise InputError("an agent on a menu does not dither. Leave out radius and start.")
            place, sizes = (self._player, shape) if shape else (0, (actions.size,))
            seat = Seat(actions, place, sizes, has_value=True)
            self._begin(menu_bot(seat, learner, defence, scale or {}, rounds), seed)
            return
        # A game of one, whose cost is never read, checks the settings as any scenario's are checked.
        game = ContinuousGame([Player("agent", actions, cost="0")])
        alone = Scenario(game, learner=learner, radius={"agent": radius}, defence=defence, start=start, rounds=rounds)
        defaults = blank_defaults(alone) | {"calibrated": [alone.learners[0].calibrate(None, 0)]}
        self._sit(by_set_alone(alone), 0, defaults, seed)
        self._sizes_steps = alone.learners[0].step_size is None
        self._watch(as_count(rivals, "rivals", 0, MOST_COORDINATES))

    @classmethod
    def seated(cls, scenario: Scenario, player: str, *, seed: int | Random | None = None) -> Self:
        """A player of a scenario, with her settings and with the defaults that come from its game.

        Args:
            scenario: In a convex set, she leaves room for what its leaks add to her action.
            player: Her name.
            seed: As for `Agent`.
        """
        agent, defaults = cls.__new__(cls), unflatten(default_rows(Family(scenario))[0], blank_defaults(scenario))
        agent._player = scenario.game.index(player)
        agent._sit(scenario, agent._player, defaults, seed)
        return agent

    def _sit(self, scenario: Scenario, player: int, defaults: Mapping[str, Any], seed: Any) -> None:
        self._begin(seated_bots(scenario, defaults, size_of(scenario)[0])[player], seed)
        self._reach: Any = scenario.reaches[player]
        self._default_radius = None in stated_radii(scenario.game, scenario.radius)[player]

    def _begin(self, bot: Any, seed: Any) -> None:
        if bot.learner.opaque:
            raise InputError("this learner is an ask/tell agent already. Use it as it is.")
        self._bot: Any = bot
        self._on_menu = bot.seat.actions.finite
        self._reach = 0.0
        self._default_radius = self._sizes_steps = False
        self._seeded = not (seed is None or isinstance(seed, Random))
        self._random: Any = seed if isinstance(seed, Random) else SystemRandom()
        self.reseed(seed)
        no_move = 0.0 if self._on_menu else np.zeros(bot.seat.actions.dimension)
        self._memory: dict[str, Any] = {"seat": bot.init(), "dither": no_move, "direction": no_move, "gradient": 0.0}
        self._view: View | None = None
        self.rounds, self._asked = 0, False

    def _watch(self, count: int) -> None:
        """Make room in her profile for `count` numbers of others."""
        seat = self._bot.seat
        others = range(seat.coordinates.stop, seat.coordinates.stop + count)
        self._bot = replace(self._bot, seats=[replace(seat, layout={**seat.layout, "rivals": others})])
        self._memory["seat"] = self._bot.init()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.action} after {self.rounds:,} rounds>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_project"}

    @cached_property
    def _project(self) -> Callable[[Any], Any]:
        return self._bot.projection(self._reach)

    def reseed(self, seed: int) -> None:
        """Explore from this seed on. An agent that was made without one keeps its source of randomness."""
        if self._seeded:
            runs = range(self._player, self._player + 1)
            self._random = Stream(stream_starts(as_count(seed, "seed", 0, 2**63 - 1), runs)[:, 0])

    @property
    def radius(self) -> float | np.ndarray:
        """How far it probes: one number if its coordinates share a radius, and otherwise one for each. 0 on a menu."""
        if self._on_menu:
            return 0.0
        return shared_radius(self._bot.radius) or np.array(self._bot.radius)

    @property
    def action(self) -> np.ndarray:
        """Its best action so far, without a dither. On a menu, its latest."""
        return np.array(self._bot.estimate(self._own_state(), self._memory["direction"]))

    @property
    def move(self) -> int:
        """On a menu, the index of its latest action."""
        if not self._on_menu:
            raise InputError("only an agent on a menu has moves. Read direction.")
        return int(self._memory["direction"])

    @property
    def dither(self) -> np.ndarray:
        """The latest dither as it was drawn, which is what could leak. In a refreshed round it is the decoy."""
        return np.array(self._memory["dither"])

    @property
    def direction(self) -> np.ndarray:
        """The latest direction played."""
        return np.array(self._memory["direction"])

    @property
    def refreshed(self) -> bool:
        """Whether its defence replaced the latest dither."""
        return bool(self._own_state()["defence"].get("refreshed", False))

    def ask(self, view: View | None = None) -> np.ndarray:
        """The action to play, as a vector of coordinates that lies in the set. Until `tell`, it stays the same.

        Args:
            view: What she knows of this round, where the game has private values or budgets. `Game.view` gives it.
        """
        if not isinstance(view, View | None):
            raise InputError(f"expected a View, as in View(value=2.0), got {view!r:.60}.")
        if view is None and (len(self._bot.seats) > 1 or not self._bot.learner.by_value):
            raise InputError("her play depends on her private value. Give ask() this round's View.")
        if not self._asked or self._view is None:
            self._view = view or View()
        if not self._asked:
            own = self._own_state()
            chosen, dither, direction = self._bot.choose(own, self._turn(own))
            chosen, direction = self._bot.commit(chosen, direction)
            if len(self._bot.seats) > 1:
                # Recalling her state counts a round for this private value, and `tell` will recall it again.
                chosen["round"] -= 1
            self._keep(chosen, dither=dither, direction=direction)
        return self._bot.play(self._own_state(), self._memory["direction"])

    def tell(self, cost: Any, *, moves: Sequence[int] | None = None, profile: Any = None) -> None:
        """Learn from the round. For a payoff, tell its negative.

        Args:
            cost: The cost of the action played. On a menu it may also be the cost of each action, shape (actions,),
                which a learner with full feedback needs.
            moves: The index of each player's action, her own included, for a learner that watches them.
            profile: The value of every coordinate as played, for a learner that watches that.
        """
        if not self._asked or (self._view is None and len(self._bot.seats) > 1):
            raise InputError("this cost belongs to no action. Call ask() before each tell().")
        own, gradient = self._own_state(), 0.0
        feedback, turn = self._feedback(cost, moves, profile), self._turn(own)
        with np.errstate(all="ignore"):
            if self._sizes_steps:
                gradient, turn = sized_step(self._bot, self._memory, feedback, turn)
            learned = self._bot.learn(own, feedback, turn)
        if not np.isfinite(np.append(flatten(learned, learned), gradient)).all():
            raise InputError(
                f"a cost of {-feedback.payoff:g} leaves the action undefined. Check the step, or use larger units."
            )
        self._keep(learned, gradient=gradient)
        self.rounds += 1

    @property
    def progress(self) -> Progress:
        """How far it has come."""
        return Progress(self.rounds, self._asked, self._memory, self._random.words.tolist() if self._seeded else [])

    def take_over(self, progress: Progress) -> Self:
        """Carry on from the `progress` of an agent with the same learner, on its own random numbers. Returns itself."""
        self.rounds, self._asked, self._memory, self._view = progress.rounds, progress.asked, progress.memory, None
        return self

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, in plain JSON values. Keep it secret: it holds a pending dither, and any seed."""
        return written_state(self._settings(), self.progress)

    def restore(self, state: Mapping[str, Any]) -> Self:
        """Make this agent carry on from a saved state, and return it.

        Args:
            state: What `state()` returned for an agent that was made with the same settings.

        Raises:
            InputError: If the state is damaged or of another agent. This one is then left as it was.
        """
        check_format(state)
        with refusing_damage():
            released = self._settings_as_released(state["settings"])
        check_settings(state, self._settings() | released)
        progress = read_progress(state, self._memory)
        self.take_over(progress)
        if self._seeded:
            self._random = Stream(progress.stream)
        if "radius" in released:
            self._set_radius(released["radius"])
        return self

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `state()` to a JSON file that only its owner can read."""
        with writing(path, overwrite=overwrite) as draft:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(self.state(), indent=1), encoding="utf-8")

    def load(self, path: str | os.PathLike[str]) -> None:
        """Carry on from a file that `save` wrote."""
        with at(path):
            try:
                state = json.loads(Path(path).read_text(encoding="utf-8-sig"))
            except (OSError, ValueError) as error:
                raise InputError(f"cannot be read as the state of an agent: {error}.") from None
            self.restore(state)

    def _own_state(self) -> dict[str, Any]:
        """Her state for this round's private value."""
        return self._bot.recall(self._memory["seat"], self._view or View())

    def _turn(self, own: dict[str, Any]) -> Turn:
        return self._bot.turn(own, self.rounds + 1.0, self._random, self._view or View(), self._project)

    def _keep(self, own: dict[str, Any], **parts: Any) -> None:
        """End an `ask` or a `tell`."""
        seat = self._bot.store(self._memory["seat"], own, self._view or View())
        self._memory, self._asked = self._memory | parts | {"seat": seat}, not self._asked
        if self._seeded:
            self._random.end_round()

    def _feedback(self, cost: Any, moves: Sequence[int] | None, profile: Any) -> Feedback:
        seat, learner = self._bot.seat, self._bot.learner
        profile = None if profile is None else as_array(profile, "the profile")
        if not self._on_menu:
            cost = as_number(cost.item() if getattr(cost, "size", 0) == 1 else cost, "the cost")
            return Feedback(self._memory["direction"], -cost, profile=profile)
        if moves is None and len(seat.shape) == 1:
            moves = [self.move]
        elif moves is not None:
            moves = as_list(moves, "moves")
            if len(moves) != len(seat.shape):
                raise InputError(f"moves has {len(moves)} entries, and the agent knows of {len(seat.shape)} players.")
            moves = [as_count(move, "a move", 0, (size or 1) - 1) for move, size in zip(moves, seat.shape, strict=True)]
        if np.iterable(cost):
            payoffs = -as_array(cost, "the payoffs or costs", (seat.size,))
            return Feedback(self.move, payoffs[self.move], payoffs, moves or UntoldMoves(), profile)
        if learner.feedback != "bandit":
            raise InputError(
                f"{learner.name} needs the outcome of each of its {seat.size:,} actions. With only that of the action "
                "played, use a bandit such as exp3."
            )
        return Feedback(self.move, -as_number(cost, "the cost"), None, moves or UntoldMoves(), profile)

    def _set_radius(self, radius: float) -> None:
        fixed = ~self._bot.seat.actions.free
        radii = np.where(fixed, 0.0, radius)
        self._reach = self._reach * radii / np.where(fixed, 1.0, self._bot.radius)
        seats = [replace(seat, radius=np.where(fixed, 1.0, radii)) for seat in self._bot.seats]
        self._bot = replace(self._bot, seats=seats, radius=radii)
        vars(self).pop("_project", None)

    def _settings_as_released(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the `saved` settings that release 0.1.0 gave an agent like this one, which goes on as it began."""
        bot = self._bot
        released: dict[str, list[Any]] = {}
        if self._default_radius and not self._on_menu:
            released["radius"] = [RELEASED_RADIUS_SHARE * float(bot.seat.actions.inner_radius)]
        for key, rule in {"learner": bot.learner, "defence": bot.defence}.items():
            if rule.name == "custom":
                # A subclass without a name of its own had its parent's.
                released[key] = [getattr(parent, "name", "custom") for parent in type(rule).__mro__]
        return {key: saved[key] for key, options in released.items() if saved[key] in options}

    def _settings(self) -> dict[str, Any]:
        bot = self._bot
        names = {"learner": bot.learner.name, "defence": bot.defence.name, "seeded": self._seeded}
        return {**names, "radius": self.radius, "lower": bot.seat.actions.lower, "upper": bot.seat.actions.upper}


class GuardedAgent(Agent):
    """An agent that plays decoys, and refreshes every dither once they reveal a deceiver.

    Args:
        actions: As for `Agent`, like `learner`, `radius`, `start`, `seed` and `rounds`.
        share: The share of rounds with a decoy.
        alpha: The greatest chance that honest rivals ever ring its alarm.
    """

    def __init__(
        self,
        actions: Any,
        learner: Any = None,
        *,
        share: float = 0.2,
        alpha: float = 0.05,
        radius: float | Sequence[float] | Mapping[str, float] | None = None,
        start: Any = None,
        seed: int | Random | None = None,
        rounds: int | None = None,
    ) -> None:
        super().__init__(
            actions, learner, radius=radius, defence=Guard(share, alpha), start=start, seed=seed, rounds=rounds
        )

    @classmethod
    def seated(cls, scenario: Scenario, player: str, *, seed: int | Random | None = None) -> Self:
        """The `player` of `scenario`, whose defence there must be a `Guard`."""
        if not isinstance(scenario.defences[scenario.game.index(player)], Guard):
            raise InputError(f"{player} has no guard in this scenario. Give her defence=Guard().")
        return super().seated(scenario, player, seed=seed)

    @property
    def alarm(self) -> bool:
        """Whether the decoys have revealed a deceiver."""
        return self.first_alarm_round is not None

    @property
    def first_alarm_round(self) -> int | None:
        """The round in which they did, or None."""
        return int(self._own_state()["defence"]["alarm_round"]) or None

    @property
    def log_evidence(self) -> float:
        """The alarm rings when this reaches log(1 / alpha)."""
        return float(self._own_state()["defence"]["evidence"])
