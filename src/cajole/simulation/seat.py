"""One player's side of a round: choose a direction, then learn from the cost. Simulations and live agents share it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.random import Random
from cajole.games.sets import ActionSet
from cajole.leaks.defences import Defence
from cajole.learners.gradient import BanditLearner, State, Turn


@dataclass(frozen=True, eq=False)
class Seat:
    """A learner with her defence, in her set. `radius` has an entry for each of her `coordinates` in a profile."""

    actions: ActionSet
    learner: BanditLearner
    defence: Defence
    radius: Any
    schedule: Callable[[Any], Any]
    coordinates: range
    precision: str = "float64"

    def projection(self, reach: Any) -> Callable[[Any], Any]:
        """Projection onto the set shrunk to leave room for probes that go `reach` from the iterate."""
        return self.actions.shrunk(reach, float(np.finfo(self.precision).eps))

    def turn(self, round: Any, project: Callable[[Any], Any], random: Random) -> Turn:
        return Turn(round, self.coordinates, self._divisors, self.schedule, project, random, self.actions)

    @cached_property
    def _divisors(self) -> Any:
        """The radii that learners divide by. A fixed coordinate has 1, and the projection undoes any step in it."""
        return self.radius + 1.0 * ~self.actions.free

    def init(self, start: Any) -> State:
        state = {"learner": self.learner.init(start), "defence": self.defence.init(self.actions.dimension)}
        return state if self.learner.averaging is None else {**state, "average": start}

    def explore(self, state: State, turn: Turn) -> tuple[State, Any, Any]:
        """The dither, which may leak, and the direction that is played."""
        learner, dither = self.learner.explore(state["learner"], turn)
        defence, direction = self.defence.step(state["defence"], dither, turn.random)
        return {**state, "learner": learner, "defence": defence}, dither, self.learner.aim(learner, direction, turn)

    def play(self, state: State, offset: Any) -> Any:
        """The action `offset` radii from the iterate. Only a black box leaves no room for that in her set."""
        action = self.iterate(state) + self.radius * offset
        return self.actions.project(action) if self.learner.opaque else action

    def learn(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        state = {**state, "defence": self.defence.watch(state["defence"], cost, self.learner, turn)}
        state = self.confine(
            {**state, "learner": self.learner.step(state["learner"], direction, cost, turn)}, turn.project
        )
        if (power := self.learner.averaging) is not None:
            weight = (power + 1) / (turn.round + power)
            state["average"] = state["average"] + weight * (self.iterate(state) - state["average"])
        return state

    def confine(self, state: State, project: Callable[[Any], Any]) -> State:
        """The state with its iterate projected."""
        return {**state, "learner": {**state["learner"], "action": project(self.iterate(state))}}

    def iterate(self, state: State) -> Any:
        """The point that is dithered."""
        return state["learner"]["action"]

    def estimate(self, state: State) -> Any:
        """The action that results report: the iterate, or the average of iterates."""
        return state.get("average", self.iterate(state))
