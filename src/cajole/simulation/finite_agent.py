"""A live agent in the terms of a finite game: it is asked for an index, and told payoffs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper
from typing import Any, Self

import numpy as np

from cajole.checks import MOST_RUNS, as_array, as_count, as_number, as_positive
from cajole.documents import written
from cajole.engine.random import Random
from cajole.errors import InputError
from cajole.games.menu import Menu
from cajole.learners.catalogue import LEARNERS, as_learner
from cajole.learners.learner import Learner
from cajole.results import plain
from cajole.simulation.agent import Agent
from cajole.simulation.agent_state import refusing_damage
from cajole.simulation.released_learners import released_agent

MOST_ACTIONS = 10_000_000
MOST_PLAYERS = 2**20
"""Each run has a stream for so many players."""


class _also_on_class:
    """A method of a state. Called on the class, it works on a new agent, made with the arguments in that state."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, agent: Any, owner: Any) -> Callable[[Mapping[str, Any]], Any]:
        def on_new_agent(state: Mapping[str, Any]) -> Any:
            return self._method(owner._made_for(state), state)

        return update_wrapper(on_new_agent if agent is None else partial(self._method, agent), self._method)


class FiniteAgent:
    """An `Agent` on the menu 0, 1, ...: call `ask()` for an action, and then `tell()` what each would have paid.

    Args:
        actions: How many it has.
        learner: Any learner that picks from a list: a name, its settings, or a `Learner`.
        spread: The most by which two actions' payoffs differ in a round. For a bandit, the range of all payoffs.
        highest: The highest payoff, which a bandit needs.
        rounds: How many rounds are planned, which a fixed step needs.
        seed: As for `Agent`. By default its randomness comes from the operating system.
        run: Agents with one seed draw independently if they differ in `run` or in `player`.
        player: A number from 0.

    >>> agent = FiniteAgent(2, spread=1.0, seed=0)
    >>> for _ in range(100):
    ...     action = agent.ask()
    ...     agent.tell([0.0, 1.0])
    >>> action
    1
    """

    def __init__(
        self,
        actions: int,
        learner: str | Mapping[str, Any] | Learner = "hedge",
        *,
        spread: float,
        highest: float | None = None,
        rounds: int | None = None,
        seed: int | Random | None = None,
        run: int = 0,
        player: int = 0,
    ) -> None:
        self.actions = as_count(actions, "actions", 1, MOST_ACTIONS)
        self.learner = as_learner(learner, Menu([0]))
        scale = {"spread": as_positive(spread, "spread")}
        if highest is not None:
            scale |= {"highest": as_number(highest, "highest"), "lowest": highest - spread}
        elif set(self.learner.scales) - scale.keys():
            raise InputError(f"{self.learner.name} counts losses from the highest possible payoff. Give highest.")
        self._arguments = {"spread": spread, "highest": highest, "rounds": rounds}
        self._make = partial(Agent, Menu(np.arange(self.actions)), self.learner, scale=scale, rounds=rounds)
        self._agent = self._make(seed=seed, player=_stream_of(run, player))

    def reseed(self, seed: int, *, run: int = 0, player: int = 0) -> None:
        """Keep what was learned, and draw other random numbers from now on."""
        seeded = self._make(seed=seed, player=_stream_of(run, player))
        self._agent = seeded.take_over(self._agent.progress)

    def ask(self) -> int:
        """This round's action, from 0. Asking again before `tell` gives the same one."""
        self._agent.ask()
        return self._agent.move

    def tell(self, payoffs: float | Sequence[float] | np.ndarray) -> None:
        """Learn from the round.

        Args:
            payoffs: What each action would have paid, shape (actions,). A bandit also takes just what it got.
        """
        self._agent.tell(-as_array(payoffs, "payoffs", (self.actions,) if np.iterable(payoffs) else ())[()])

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, in values that JSON holds."""
        arguments = {"actions": self.actions, "learner": written(self.learner), **self._arguments}
        if not isinstance(arguments["learner"], str | dict):
            arguments["learner"] = self.learner.name
        return {**self._agent.state(), "arguments": plain(arguments)}

    @_also_on_class
    def restore(self, state: Mapping[str, Any]) -> Self:
        """Make this agent carry on from a saved state, and return it. `FiniteAgent.restore(state)` first makes one.

        Args:
            state: What `state()` returned for an agent that was made with the same arguments.

        Raises:
            InputError: If the state is damaged or of another agent.
        """
        with refusing_damage():
            released = None if "format" in state else released_agent(state)
            saved = released.arguments if released else state["arguments"]
            if saved["actions"] != self.actions:
                raise ValueError("it has another number of actions")
        if released is None:
            self._agent.restore(state)
        elif released.arguments["learner"]["name"] != self.learner.name:
            raise InputError(f"the state is of another learner than {self.learner.name}. Make the agent alike.")
        else:
            self._agent.take_over(released.progress(self._agent.progress))
        return self

    @classmethod
    def _made_for(cls, state: Mapping[str, Any]) -> Self:
        with refusing_damage():
            if "format" not in state:
                return cls(**released_agent(state).arguments)
            name = state["settings"]["learner"]
        if name not in LEARNERS:
            raise InputError("the state is of a learner of your own. Make the agent with it, and restore that agent.")
        with refusing_damage():
            return cls(**state["arguments"], seed=0 if state["settings"]["seeded"] else None)


def _stream_of(run: int, player: int) -> int:
    return as_count(run, "run", 0, MOST_RUNS) * MOST_PLAYERS + as_count(player, "player", 0, MOST_PLAYERS - 1)
