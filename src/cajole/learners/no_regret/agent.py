"""Any learner of finite games as an ask/tell agent for a user's own loop. It runs the simulation's machine code."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cajole.checks import as_array, as_count, as_number, as_positive
from cajole.errors import InputError
from cajole.games.auction import MOST_MONEY
from cajole.learners.no_regret.kernels.compiler import compiled
from cajole.learners.no_regret.kernels.ledger import STATE_FORMAT, header_of, is_sound
from cajole.learners.no_regret.kernels.numerics import NEVER
from cajole.learners.no_regret.kernels.rules import compiled_rule, new_ledger, observe_payoffs, seed_ledger, set_scale
from cajole.learners.no_regret.learner import FiniteLearner, as_learner

MOST_ACTIONS = 10_000_000


class FiniteAgent:
    """Call `ask()` for an action from 0 to `actions - 1`, then `tell()` what each action would have paid.

    `spread` is the most by which two actions' payoffs differ in a round. For exp3, which is told only its own payoff,
    it is the range of all payoffs, and `highest` their top. A fixed step needs the planned `rounds`.
    Randomness comes from the operating system unless there is a `seed`; the agent then draws what `player` (from 0)
    draws in run `run` of a simulation with that seed.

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
        learner: str | Mapping[str, Any] | FiniteLearner = "hedge",
        *,
        spread: float,
        highest: float | None = None,
        rounds: int | None = None,
        seed: int | None = None,
        run: int = 0,
        player: int = 0,
    ) -> None:
        rule = as_learner(learner)
        if not isinstance(rule, FiniteLearner):
            raise InputError("an agent needs one of the built-in learners. Give its name, or a FiniteLearner.")
        if rule.schedule == "fixed" and rounds is None:
            raise InputError(f"the step of {rule} is fixed by the number of rounds. Give rounds.")
        if rule.feedback == "bandit" and highest is None:
            raise InputError(f"{rule} counts losses from the highest possible payoff. Give highest.")
        self.learner, self.actions = rule, as_count(actions, "actions", 1, MOST_ACTIONS)
        self._memory, self._seeded, self._asked = new_ledger(rule, self.actions), False, False
        scale = as_positive(spread, "spread"), as_number(highest or 0, "highest")
        set_scale(self._memory, rule, *scale, as_count(1 if rounds is None else rounds, "rounds", 1, 2**62))
        if seed is not None:
            self.reseed(seed, run=run, player=player)

    def reseed(self, seed: int, *, run: int = 0, player: int = 0) -> None:
        """Keep what was learned, and draw other random numbers from now on."""
        named = {"seed": seed, "run": run, "player": player}
        stream = np.array([as_count(count, name, 0, 2**63 - 1) for name, count in named.items()], np.int64)
        compiled(seed_ledger).call(self._memory.ctypes.data, stream.ctypes.data)
        self._seeded = True

    def ask(self) -> int:
        """This round's action. Asking again before `tell` gives the same one."""
        header = header_of(self._memory)
        if not self._asked:
            if not self._seeded:
                header["key"] = secrets.randbits(63)
            choose, _ = compiled_rule(self.learner.name)
            header["action"], self._asked = choose.call(self._memory.ctypes.data, 0), True
        return int(header["action"])

    def tell(self, payoffs: float | Sequence[float] | np.ndarray) -> None:
        """Learn from each action's payoff this round. Exp3 also takes just the payoff of the action played."""
        if not self._asked:
            raise InputError("tell() reports on the action that ask() gave. Call ask() first, once in each round.")
        if np.ndim(payoffs) == 0 and self.learner.feedback != "bandit":
            raise InputError(f"{self.learner} needs the payoffs of all {self.actions} actions. With one, use exp3.")
        padded = np.full(header_of(self._memory)["width"], NEVER)
        padded[: self.actions] = as_array(payoffs, "payoffs", (self.actions,))
        if np.abs(padded[: self.actions]).max() > MOST_MONEY:
            raise InputError(f"payoffs must be within ±{MOST_MONEY:g}. Use larger units.")
        addresses = self._memory.ctypes.data, padded.ctypes.data
        for step in (compiled(observe_payoffs), compiled_rule(self.learner.name)[1]):
            step.call(*addresses)
        self._asked = False

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, in values that JSON holds."""
        return {
            "format_version": STATE_FORMAT,
            "learner": self.learner.settings(),
            "actions": self.actions,
            "seeded": self._seeded,
            "asked": self._asked,
            "memory": self._memory.tobytes().hex(),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "FiniteAgent":
        """The agent whose `state()` this was."""
        try:
            agent = cls(state["actions"], state["learner"], spread=1.0, highest=0.0, rounds=1)
            agent._memory[:] = np.frombuffer(bytes.fromhex(state["memory"])).reshape(agent._memory.shape)
            agent._seeded, agent._asked = bool(state["seeded"]), bool(state["asked"])
            intact = state["format_version"] == STATE_FORMAT and is_sound(agent._memory[None], agent.actions)
        except (KeyError, TypeError, ValueError):
            intact = False
        if not intact:
            raise InputError("this state is damaged, or is not one that FiniteAgent.state() of this version wrote.")
        return agent
