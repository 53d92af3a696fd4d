"""A user's own agent, seated among our learners and deceivers."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_array
from cajole.engine.symbolic import Symbolic, Untraceable
from cajole.errors import InputError, at
from cajole.learners.copies import reseeded_copy
from cajole.learners.gradient import BanditLearner, State, Turn

RATE = 0.1
"""How fast the running mean of its actions forgets."""
ROUNDING = 1e-7
"""How far outside its set an action may lie, as a share of the set's size: enough for single precision."""


@dataclass(frozen=True, eq=False, init=False)
class BlackBoxLearner(BanditLearner):
    """Seats an `agent` with `ask() -> action` and `tell(cost)`, or a function that makes one. It runs round by round.

    Each run plays a copy whose random generators are seeded afresh, or a new agent, made with a `seed` if the function
    takes one. What leaks is the agent's `dither` attribute if it has one, and otherwise how far its action lies from
    the running mean of its earlier ones, in radii and cut to length 1. That mean is the action that results report.
    """

    agent: Any = None

    name = "black-box"
    opaque = True

    def __init__(self, agent: Any) -> None:
        if not (callable(agent) or _is_agent(agent)):
            raise InputError(
                f"expected an agent with ask() and tell(cost), or a function that makes one, got {agent!r:.60}."
            )
        # It takes its own steps. Naming one here spares the search for a default.
        super().__init__(step_size=1.0)
        object.__setattr__(self, "agent", agent)

    def init(self, start: Any) -> State:
        return {"action": start, "mean": start, "offset": 0 * start, "dither": 0 * start, "agent": None}

    def explore(self, state: State, turn: Turn) -> tuple[State, Any]:
        if isinstance(turn.round, Symbolic):
            raise Untraceable("a black-box agent chooses its own actions, so no theorem about gradient play covers it")
        first = state["agent"] is None
        agent = self._fresh(int(2**32 * turn.random.uniform())) if first else state["agent"]
        action, dither = agent.ask(), getattr(agent, "dither", None)
        with at(f"{type(agent).__name__}, round {turn.round:,.0f}"):
            action = _checked(action, turn)
            mean = action if first else state["mean"]
            offset = _shortened((action - mean) / turn.radius)
            dither = offset if dither is None else _shortened(as_vector(dither, "its dither", turn.dimension))
        memory = {"mean": mean + RATE * (action - mean), "offset": offset, "dither": dither, "agent": agent}
        return {"action": action - turn.radius * offset, **memory}, dither

    def aim(self, state: State, direction: Any, turn: Turn) -> Any:
        if not np.array_equal(direction, state["dither"]):
            raise InputError("a black-box agent plays its own actions. Build the defence into it, or use a delay.")
        return state["offset"]

    def step(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        state["agent"].tell(float(cost))
        return {**state, "action": state["mean"]}

    def _fresh(self, seed: int) -> Any:
        if _is_agent(self.agent):
            return reseeded_copy(self.agent, seed)
        agent = self.agent(seed=seed) if "seed" in inspect.signature(self.agent).parameters else self.agent()
        if not _is_agent(agent):
            raise InputError(f"expected the function to make an agent with ask() and tell(cost), got {agent!r:.60}.")
        return agent


def as_vector(value: Any, what: str, size: int) -> np.ndarray:
    """`size` finite numbers. A single one needs no brackets."""
    vector = as_array(value, what).ravel()
    if vector.size != size:
        raise InputError(f"{what} must be {size} number(s), got {vector.size}.")
    return vector


def _is_agent(candidate: Any) -> bool:
    return not isinstance(candidate, type) and all(callable(getattr(candidate, name, None)) for name in ("ask", "tell"))


def _checked(action: Any, turn: Turn) -> np.ndarray:
    action, actions = as_vector(action, "the action", turn.dimension), turn.actions
    nearest = actions.project(action)
    if (abs(nearest - action) > ROUNDING * (2 * abs(actions.centre) + actions.span)).any():
        raise InputError(
            f"the action {action} lies outside the player's set, whose nearest point is {nearest}. Clip it."
        )
    return nearest


def _shortened(vector: np.ndarray) -> np.ndarray:
    return vector / max(1.0, np.sqrt(vector @ vector))
