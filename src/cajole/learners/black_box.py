"""A user's own agent, seated among our learners and attackers. The round is compiled around its `ask` and `tell`."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cajole.checks import as_array
from cajole.engine.symbolic import stack
from cajole.engine.tape import consult
from cajole.errors import InputError, at, unknown
from cajole.games.game import State
from cajole.learners.copies import reseeded_copy
from cajole.learners.learner import Feedback, Learner, Seat, Turn, as_index
from cajole.learners.schedules import Schedule

RATE = 0.1
"""How fast the running mean of its actions forgets."""
ROUNDING = 1e-7
"""How far outside its set an action may lie, as a share of the set's size: enough for single precision."""
REASON = "a black-box agent chooses its own actions, so no theorem about learning covers it"
AGENT_FEEDBACKS = ("full", "bandit")


@dataclass(frozen=True, eq=False)
class BlackBoxLearner(Learner):
    """Seats any object with `ask()` and `tell(...)`.

    In a convex set, `ask` returns an action and `tell` gets its cost. What leaks is the agent's `dither` attribute if
    it has one, and otherwise how far its action lies from the running mean of its earlier ones, in radii and cut to
    length 1. That mean is the action that results report. On a menu, `ask` returns an index.

    Attributes:
        agent: The agent, of which each run plays a copy whose random generators are seeded afresh. Or a function that
            makes one: of nothing, of a `seed` or, on a menu, of `(actions, seed)`.
        feedback: On a menu, whether `tell` gets the payoff of every action ("full") or of the one played ("bandit").
    """

    agent: Any
    feedback: Any = "full"

    name = "black-box"
    finite = None
    opaque = True
    step_size = Schedule(1.0)
    """It takes its own steps. Naming one here spares the search for a default."""

    def __post_init__(self) -> None:
        if not (callable(self.agent) or is_agent(self.agent)):
            raise InputError(
                f"expected an agent with ask() and tell(), or a function that makes one, got {self.agent!r:.60}."
            )
        if self.feedback not in AGENT_FEEDBACKS:
            raise unknown("feedback", self.feedback, AGENT_FEEDBACKS)

    def begin(self, seat: Seat) -> State:
        if seat.actions.finite:
            return {"seed": 0.0}
        return {"action": seat.start, "mean": seat.start, "offset": 0 * seat.start, "seed": 0.0}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        seat, first = turn.seat, turn.round == 1
        seed = np.where(first, np.floor(2**32 * turn.random.uniform()), state["seed"])
        if seat.actions.finite:
            question = stack([seed, turn.view.context, turn.round, _menu_length(turn)])
            move = as_index(consult(partial(self._ask_index, seat), question, 1, REASON)[0])
            return {"seed": seed}, turn.nearest(move) if turn.view.open_count is None else move
        size = turn.dimension
        answer = consult(partial(self._ask_point, seat), stack([seed, 0, turn.round, 0]), 2 * size + 1, REASON)
        action, own_dither, has_dither = answer[:size], answer[size:-1], answer[-1]
        mean = np.where(first, action, state["mean"])
        offset = _shortened((action - mean) / turn.radius)
        state = {"action": action - turn.radius * offset, "mean": mean + RATE * (action - mean), "offset": offset}
        return {**state, "seed": seed}, np.where(has_dither, _shortened(own_dither), offset)

    def aim(self, state: State, move: Any, turn: Turn) -> Any:
        return move if turn.actions.finite else state["offset"]

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        finite = turn.actions.finite
        if finite and self.feedback == "full":
            count, told = _menu_length(turn), feedback.payoffs
        else:
            count, told = 0, stack([feedback.payoff if finite else -feedback.payoff])
        message = np.concatenate([stack([state["seed"], turn.view.context, count]), told])
        consult(partial(_tell, turn.seat), message, 0, REASON)
        return state if finite else {**state, "action": state["mean"]}

    def _ask_index(self, seat: Seat, question: np.ndarray) -> list[int]:
        agent, count = self._agent(seat, question), int(question[3])
        action = agent.ask()
        if not (isinstance(action, int | np.integer) and 0 <= action < count):
            raise InputError(
                f"the agent of player {seat.player + 1} chose {action!r:.40}. ask() must return the index of an action "
                f"(in an auction, a number of ticks) from 0 to {count - 1}."
            )
        return [int(action)]

    def _ask_point(self, seat: Seat, question: np.ndarray) -> np.ndarray:
        """The action, the agent's own dither, and whether it has one."""
        agent, size = self._agent(seat, question), seat.actions.dimension
        action, dither = agent.ask(), getattr(agent, "dither", None)
        with at(f"{type(agent).__name__}, round {question[2]:,.0f}"):
            shown = np.zeros(size) if dither is None else as_vector(dither, "its dither", size)
            return np.concatenate([_checked(action, seat.actions), shown, [dither is not None]])

    def _agent(self, seat: Seat, question: np.ndarray) -> Any:
        """A run is known by the seed that it drew in its first round, and has an agent for each private value."""
        seed, context, round, count = map(int, question)
        if round == 1 or (seed, context) not in seat.agents:
            seat.agents[seed, context] = self._fresh(seed, count)
        return seat.agents[seed, context]

    def _fresh(self, seed: int, actions: int) -> Any:
        if is_agent(self.agent):
            return reseeded_copy(self.agent, seed)
        signature = inspect.signature(self.agent)
        if actions and _takes(signature, actions, seed):
            agent = self.agent(actions, seed)
        else:
            keywords = {"seed": seed} if "seed" in signature.parameters else {}
            if not _takes(signature, **keywords):
                given = "(actions, seed), a seed or nothing" if actions else "a seed or nothing"
                raise InputError(f"the function that makes an agent takes {signature}. Let it take {given}.")
            agent = self.agent(**keywords)
        if not is_agent(agent):
            raise InputError(f"the function must return an agent with ask() and tell(), got {agent!r:.60}.")
        return agent


def as_vector(value: Any, what: str, size: int) -> np.ndarray:
    """`size` finite numbers. A single one needs no brackets."""
    vector = as_array(value, what).ravel()
    if vector.size != size:
        raise InputError(f"{what} must be {size} number(s), got {vector.size}.")
    return vector


def is_agent(candidate: Any) -> bool:
    """Whether it is an object, and no class, with `ask` and `tell`."""
    return not isinstance(candidate, type) and all(callable(getattr(candidate, name, None)) for name in ("ask", "tell"))


def _takes(signature: inspect.Signature, *arguments: int, **keywords: int) -> bool:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _menu_length(turn: Turn) -> Any:
    """An agent keeps one menu for each value. The auction itself lowers a bid that her budget cannot cover.

    Where the open actions are not known to come first, she has the whole menu, and plays the nearest open one.
    """
    view = turn.view
    if view.open_count is None:
        return turn.seat.size
    return view.open_count if view.menu_length is None else view.menu_length


def _tell(seat: Seat, message: np.ndarray) -> None:
    """`message` holds the run's seed, its context, how many payoffs to pass on (0 for one bare number), and those."""
    seed, context, count = map(int, message[:3])
    seat.agents[seed, context].tell(message[3 : 3 + count] if count else float(message[3]))


def _checked(action: Any, actions: Any) -> np.ndarray:
    action = as_vector(action, "the action", actions.dimension)
    nearest = actions.project(action)
    if (abs(nearest - action) > ROUNDING * (2 * abs(actions.centre) + actions.span)).any():
        raise InputError(
            f"the action {action} lies outside the player's set, whose nearest point is {nearest}. Clip it."
        )
    return nearest


def _shortened(vector: Any) -> Any:
    return vector / np.maximum(1.0, np.sqrt(vector @ vector))
