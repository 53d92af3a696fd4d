"""Our learners as ask/tell objects for a user's own loop. They run the code that simulations compile."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from cajole.checks import MOST_ROUNDS, as_array, as_count, as_number
from cajole.engine.random import STREAM_WORDS, Random, Stream, SystemRandom, stream_starts
from cajole.engine.tree import flatten, unflatten
from cajole.errors import InputError, at
from cajole.games.continuous import ContinuousGame, Player
from cajole.leaks.guard import Guard
from cajole.learners.learner import Feedback, Turn
from cajole.results import plain, writing
from cajole.simulation.defaults import blank_defaults, default_rows
from cajole.simulation.family import Family
from cajole.simulation.radii import shared_radius, stated_radii
from cajole.simulation.scenario import Scenario
from cajole.simulation.seating import seated_bots

FORMAT, FORMAT_VERSION = "cajole-agent", 1
STRIDE, STRIDE_POWER = 0.5, 2 / 3
"""With no step given, a move in round k is about STRIDE / k ** STRIDE_POWER of the way from the centre to a corner."""
FORGETTING = 3
"""In the mean size of a gradient estimate, round k weighs about k ** FORGETTING, so an early shock does not last."""


class Agent:
    """A bandit learner in `actions`: a set, or `{coordinate: (lower, upper)}`. `ask`, play, and `tell` the cost.

    `learner`, `radius`, `defence` and `start` are as in a scenario. A learner without a `step_size` sizes its steps by
    the costs that it sees, whatever their units. Exploration comes from the operating system unless there is a `seed`
    (or a source of the engine's random numbers): whoever can guess a dither needs no leak.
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
    ) -> None:
        # A game of one, whose cost is never read, checks the settings as any scenario's are checked.
        game = ContinuousGame([Player("agent", actions, cost="0")])
        alone = Scenario(game, learner=learner, radius={"agent": radius}, defence=defence, start=start)
        self._sit(alone, 0, blank_defaults(alone), seed, paced=alone.learners[0].step_size is None)

    @classmethod
    def seated(cls, scenario: Scenario, player: str, *, seed: int | Random | None = None) -> Self:
        """The `player` of `scenario`, with its steps, and with room in her set for what her leaks add to her action."""
        agent, defaults = cls.__new__(cls), unflatten(default_rows(Family(scenario))[0], blank_defaults(scenario))
        agent._sit(scenario, scenario.game.index(player), defaults, seed, paced=False)
        return agent

    def _sit(self, scenario: Scenario, player: int, defaults: Mapping[str, Any], seed: Any, *, paced: bool) -> None:
        if scenario.learners[player].opaque:
            raise InputError("this learner is an ask/tell agent already. Use it as it is.")
        self._paced = paced
        self._bot: Any = seated_bots(scenario, defaults, scenario.rounds or 1)[player]
        self._player, self._reach = player, scenario.reaches[player]
        self._default_radius = None in stated_radii(scenario.game, scenario.radius)[player]
        self._seeded = not (seed is None or isinstance(seed, Random))
        self._random: Any = seed or SystemRandom()
        self.reseed(seed)
        start = self._bot.seat.start
        self._memory = {"seat": self._bot.init(), "dither": 0 * start, "direction": 0 * start, "gradient": 0.0}
        self.rounds, self._asked = 0, False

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
        """How far it probes: one number if its coordinates share a radius, and otherwise one for each."""
        return shared_radius(self._bot.radius) or np.array(self._bot.radius)

    @property
    def action(self) -> np.ndarray:
        """Its best action so far, without a dither."""
        return np.array(self._bot.estimate(self._memory["seat"], None))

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
        return bool(self._memory["seat"]["defence"].get("refreshed", False))

    def ask(self) -> np.ndarray:
        """The action to play, which lies in the set. Until `tell`, asking again gives the same."""
        if not self._asked:
            state, dither, direction = self._bot.choose(self._memory["seat"], self._turn())
            self._keep(seat=state, dither=dither, direction=direction)
        return self._bot.play(self._memory["seat"], self._memory["direction"])

    def tell(self, cost: float) -> None:
        """Learn from the `cost` of that action. For a payoff, tell its negative."""
        if not self._asked:
            raise InputError("this cost belongs to no action. Call ask() before each tell().")
        cost = as_number(cost.item() if getattr(cost, "size", 0) == 1 else cost, "the cost")  # type: ignore[attr-defined]
        memory, turn = self._memory, self._turn()
        with np.errstate(all="ignore"):
            gradient, turn = self._pace(cost, turn) if self._paced else (0.0, turn)
            state = self._bot.learn(memory["seat"], Feedback(memory["direction"], -cost), turn)
        if not (math.isfinite(gradient) and np.isfinite(self._bot.iterate(state)).all()):
            raise InputError(f"a cost of {cost:g} leaves the action undefined. Check the step, or use larger units.")
        self._keep(seat=state, gradient=gradient)
        self.rounds += 1

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, in plain JSON values. Keep it secret: it holds a pending dither, and any seed."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "settings": self._settings(),
            "rounds": self.rounds,
            "asked": self._asked,
            "memory": plain(self._memory),
            # As text, since many readers of JSON round whole numbers of 64 bits.
            "stream": [f"{word:016x}" for word in self._random.words] if self._seeded else None,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Carry on from the `state` of an agent that was made with the same settings."""
        if not isinstance(state, Mapping) or state.get("format") != FORMAT:
            raise InputError("this is not the state of an agent. Give what state() returned, or save() wrote.")
        if (version := state.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"the state has format {version!r:.20}, and this cajole reads {FORMAT_VERSION}. Upgrade it."
            )
        try:
            settings, radii = self._settings(), self._bot.radius
            if self._default_radius and state["settings"]["radius"] == 0.05 * self._bot.seat.actions.inner_radius:
                # Release 0.1.0 gave all coordinates this radius, and an agent goes on as it began.
                del settings["radius"]
            differing = [(name, own) for name, own in settings.items() if state["settings"][name] != own]
            if not differing:
                radii = as_array(state["settings"]["radius"], "the radius", radii.shape) * self._bot.seat.actions.free
                memory = unflatten(as_array(flatten(state["memory"], self._memory), "the memory"), self._memory)
                rounds, asked = as_count(state["rounds"], "rounds", 0, MOST_ROUNDS), bool(state["asked"])
                words = [int(state["stream"][index], 16) for index in range(STREAM_WORDS * self._seeded)]
                random = Stream(words) if self._seeded else self._random
        except (LookupError, TypeError, ValueError, OverflowError):
            raise InputError("the state is damaged: a part is missing or malformed. Restore an earlier one.") from None
        for name, own in differing:
            saved = state["settings"][name]
            raise InputError(f"the state has {name} {saved!r:.60}, and this agent {own!r:.60}. Make the agent alike.")
        self._memory, self.rounds, self._asked, self._random = memory, rounds, asked, random
        self._reach = self._reach * radii / (self._bot.radius + ~self._bot.seat.actions.free)
        seat = replace(self._bot.seat, radius=radii + ~self._bot.seat.actions.free)
        self._bot = replace(self._bot, seats=[seat], radius=radii)
        vars(self).pop("_project", None)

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

    def _turn(self) -> Turn:
        return Turn(self.rounds + 1.0, self._bot.seat, self._random, project=self._project)

    def _keep(self, **parts: Any) -> None:
        """End an `ask` or a `tell`."""
        self._memory, self._asked = self._memory | parts, not self._asked
        if self._seeded:
            self._random.end_round()

    def _pace(self, cost: float, turn: Turn) -> tuple[float, Turn]:
        """The mean square of the learner's moves for a step of 1, and the turn with the step that it calls for."""
        bot, memory = self._bot, self._memory
        relative = bot.radius / (bot.radius.max() or 1.0)
        # A trial move of about a radius is neither lost in rounding nor too large for it.
        trial = turn.radius**2 / (abs(cost) or 1.0)
        moved = bot.learner.step(
            memory["seat"]["learner"],
            memory["direction"],
            cost,
            replace(turn, seat=replace(turn.seat, schedule=lambda round: trial)),
        )
        # In radii, a move's coordinates are comparable whatever their units.
        move = (moved["action"] - bot.iterate(memory["seat"])) / trial * relative
        weight = (FORGETTING + 1) / (turn.round + FORGETTING)
        gradient = memory["gradient"] + weight * (move @ move - memory["gradient"])
        # Each coordinate of a box may have its own units. In another set, unequal steps would move the rest point.
        widths = bot.seat.actions.span
        reach = (
            relative * widths * math.sqrt(len(widths)) / 2 if bot.seat.actions.separable else np.linalg.norm(widths) / 2
        )
        step = STRIDE * reach / turn.round**STRIDE_POWER / math.sqrt(gradient) if gradient else 0.0
        return float(gradient), replace(turn, seat=replace(turn.seat, schedule=lambda round: step))

    def _settings(self) -> dict[str, Any]:
        bot = self._bot
        names = {"learner": bot.learner.name, "defence": bot.defence.name, "seeded": self._seeded}
        return plain({**names, "radius": self.radius, "lower": bot.seat.actions.lower, "upper": bot.seat.actions.upper})


class GuardedAgent(Agent):
    """An agent that plays decoys in a `share` of rounds, and refreshes every dither once they reveal a deceiver.

    Honest rivals ever ring its alarm with a chance of at most `alpha`.
    """

    def __init__(
        self, actions: Any, learner: Any = None, *, share: float = 0.2, alpha: float = 0.05, **settings: Any
    ) -> None:
        super().__init__(actions, learner, defence=Guard(share, alpha), **settings)

    @classmethod
    def seated(cls, scenario: Scenario, player: str, *, seed: int | Random | None = None) -> Self:
        """The `player` of `scenario`, whose defence there must be a `Guard`."""
        if not isinstance(scenario.defences[scenario.game.index(player)], Guard):
            raise InputError(f"{player} has no guard in this scenario. Give her defence=Guard().")
        return super().seated(scenario, player, seed=seed)

    @property
    def alarm(self) -> bool:
        return self.first_alarm_round is not None

    @property
    def first_alarm_round(self) -> int | None:
        return int(self._memory["seat"]["defence"]["alarm_round"]) or None

    @property
    def log_evidence(self) -> float:
        """The alarm rings when this reaches log(1 / alpha)."""
        return float(self._memory["seat"]["defence"]["evidence"])
