"""One player's side of a round: choose a move, then learn from it. Simulations and live agents share it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.engine.tables import Table
from cajole.engine.tree import map_leaves
from cajole.errors import InputError
from cajole.games.game import State, View
from cajole.leaks.defences import Defence
from cajole.learners import checked
from cajole.learners.learner import Feedback, Learner, Seat, Turn, as_index
from cajole.simulation.blocks import Blocks

Projection = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Bot(ABC):
    """A learner with her defence.

    Attributes:
        learner: How she learns.
        defence: What she does about leaks.
        seats: One for each private value that she may have. She learns apart in each.
        every: She acts anew every so-many-th round, and holds her action in between.
    """

    learner: Learner
    defence: Defence
    seats: Sequence[Seat]
    every: int = field(default=1, kw_only=True)

    @property
    def seat(self) -> Seat:
        return self.seats[0]

    def init(self) -> State:
        if len(self.seats) == 1:
            return self._begin(self.seat)
        states = []
        for seat in self.seats:
            # A run that is extended has the state of an unbroken one, so the plan is kept only where it is read.
            planned = seat.rounds if self.learner.plans_ahead else 0.0
            states.append({**self._begin(seat), "round": 0.0, "seat": {"rounds": planned, "scale": seat.scale}})
        return map_leaves(_stacked, *states)

    def recall(self, state: State, view: View) -> State:
        """The part of her state that belongs to this round's private value."""
        if len(self.seats) == 1:
            return state
        own = map_leaves(
            lambda table, first: table.part(view.context) if isinstance(first, Table) else table[view.context],
            state,
            {**self._begin(self.seat), "round": 0.0, "seat": {"rounds": 0.0, "scale": self.seat.scale}},
        )
        return {**own, "round": own["round"] + 1}

    def store(self, state: State, own: State, view: View) -> State:
        """Her whole state, once the part that `recall` gave has become `own`."""
        if len(self.seats) == 1:
            return own
        learned = {name: part for name, part in state.items() if name != "seat"}
        return {**state, **map_leaves(lambda table, part: table.set(view.context, part), learned, own)}

    def turn(self, state: State, round: Any, random: Random, view: View, project: Projection) -> Turn:
        """What she knows in `round`, given the part of her state that `recall` gave."""
        seat = self.seat
        if len(self.seats) > 1:
            round, seat = state["round"], replace(seat, **state["seat"])
        return Turn(round if self.every == 1 else self._blocks.number(round), seat, random, view, project)

    def choose(self, state: State, turn: Turn) -> tuple[State, Any, Any]:
        """Her state, the draft of her move, which may leak, and the move that she means to make."""
        if self.every == 1:
            return self._choose(state, turn)
        state = self._blocks.choose(state, turn, self._choose)
        return state, self._as_move(state["block"]["draft"]), self._as_move(state["block"]["meant"])

    def commit(self, state: State, move: Any) -> tuple[State, Any]:
        """Her state and the move that she plays, given `move`, which is what her leaks made of the one she meant."""
        if self.every == 1:
            return state, move
        state = self._blocks.hold(state, move)
        return state, self._as_move(state["block"]["move"])

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        """Her state after a round."""
        if self.every == 1:
            return self._learn(state, feedback, turn)
        return self._blocks.learn(state, feedback, partial(self._learn, turn=turn))

    def projection(self, reach: Any) -> Projection:
        """The projection that leaves her room to play up to `reach` from her iterate."""
        return lambda point: point

    def confine(self, state: State, project: Projection) -> State:
        """The state with any iterate projected."""
        return state

    @abstractmethod
    def play(self, state: State, move: Any) -> Any:
        """The coordinates of her action, for a move that leaks may have changed."""

    @abstractmethod
    def estimate(self, state: State, move: Any) -> Any:
        """The action that results report."""

    @abstractmethod
    def _choose(self, state: State, turn: Turn) -> tuple[State, Any, Any]:
        """As `choose`, in a round in which she acts anew."""

    def _begin(self, seat: Seat) -> State:
        # A user's own learner may change in place what it took from the seat, such as the start.
        state = {"learner": deepcopy(checked.begin(self.learner, seat)), "defence": self.defence.begin(seat)}
        if self.every > 1:
            state["block"] = self._blocks.init(seat, self.learner, self.defence)
        return state

    def _learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        defence = self.defence.watch(state["defence"], -feedback.payoff, self.learner, turn)
        defence, feedback = self.defence.adjusted(defence, feedback, turn)
        return {**state, "defence": defence, "learner": checked.learn(self.learner, state["learner"], feedback, turn)}

    def _as_move(self, move: Any) -> Any:
        """On a menu, a plain move is an integer, so that it can index an array."""
        return as_index(move) if self.seat.actions.finite else move

    @property
    def _blocks(self) -> Blocks:
        return Blocks(self.every)


@dataclass(frozen=True, eq=False)
class MenuBot(Bot):
    """Her move is the index of an action on her menu. If she `marks_trials`, her state tells of each draft's kind."""

    marks_trials: bool = False

    def play(self, state: State, move: Any) -> Any:
        return self.seat.actions.at(move)

    def estimate(self, state: State, move: Any) -> Any:
        return self.play(state, move)

    def _begin(self, seat: Seat) -> State:
        return super()._begin(seat) | ({"trial": 0.0} if self.marks_trials else {})

    def _choose(self, state: State, turn: Turn) -> tuple[State, Any, Any]:
        chosen, move = self._act(deepcopy(state) if self.defence.redraws else state, turn)
        draft = move
        if self.defence.redraws:
            # A second choice from the same state is as likely as the first, so either may be the one that is discarded.
            chosen["defence"], redrawn = self.defence.redrawn(state["defence"], turn.random)
            discarded, decoy = self._act(state, turn)
            draft = as_index(np.where(redrawn, decoy, move))
            if self.marks_trials:
                chosen["trial"] = np.where(redrawn, discarded["trial"], chosen["trial"])
        return chosen, draft, self.learner.aim(chosen["learner"], move, turn)

    def _act(self, state: State, turn: Turn) -> tuple[State, Any]:
        learner, move = checked.act(self.learner, state["learner"], turn)
        state = {**state, "learner": learner}
        if self.marks_trials:
            if (is_trial := self.learner.is_trial(learner, move, turn)) is None:
                raise InputError(
                    f"the learner {self.learner.name} does not say which of its actions are tests. "
                    "Leave out `trials_only`."
                )
            state["trial"] = 1.0 * is_trial
        return state, move


@dataclass(frozen=True, eq=False)
class DitheringBot(Bot):
    """Her move is an offset from her iterate, in units of her `radius`, which is 0 for a fixed coordinate."""

    radius: Any
    precision: str = "float64"

    def projection(self, reach: Any) -> Projection:
        return self.seat.actions.shrunk(reach, float(np.finfo(self.precision).eps))

    def play(self, state: State, move: Any) -> Any:
        action = self.iterate(state) + self.radius * self.seat.actions.along(move)
        # Only a black box leaves no room for that in her set.
        return self.seat.actions.project(action) if self.learner.opaque else action

    def _learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        state = self.confine(super()._learn(state, feedback, turn), turn.project)
        if (power := self.learner.averaging) is not None:
            weight = (power + 1) / (turn.round + power)
            state["average"] = state["average"] + weight * (self.iterate(state) - state["average"])
        return state

    def confine(self, state: State, project: Projection) -> State:
        return {**state, "learner": {**state["learner"], "action": project(self.iterate(state))}}

    def iterate(self, state: State) -> Any:
        """The point that is dithered."""
        return state["learner"]["action"]

    def estimate(self, state: State, move: Any) -> Any:
        return state.get("average", self.iterate(state))

    def _choose(self, state: State, turn: Turn) -> tuple[State, Any, Any]:
        learner, draft = checked.act(self.learner, state["learner"], turn)
        defence, move = self.defence.step(state["defence"], draft, turn.random)
        return {**state, "learner": learner, "defence": defence}, draft, self.learner.aim(learner, move, turn)

    def _begin(self, seat: Seat) -> State:
        state = super()._begin(seat)
        return state if self.learner.averaging is None else {**state, "average": seat.start}


def _stacked(*leaves: Any) -> Table:
    """One table for the same leaf of several states, with a first axis that runs over them."""
    if not isinstance(leaves[0], Table):
        return Table(list(leaves))
    values, shape = stack([table.values for table in leaves]), leaves[0].shape
    spare_axes = (1,) * (1 + len(shape) - values.ndim)
    return Table(values.reshape(len(leaves), *spare_axes, *values.shape[1:]), (len(leaves), *shape))
