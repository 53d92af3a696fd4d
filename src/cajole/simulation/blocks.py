"""Acting only every so many rounds. A player holds her action for a block, and learns from its mean payoff."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.engine.tree import when
from cajole.games.game import State
from cajole.leaks.defences import Defence
from cajole.learners.learner import Feedback, Learner, Seat, Turn


@dataclass(frozen=True)
class Blocks:
    """Blocks of `length` rounds. What a block must remember lies in a bot's state under `"block"`.

    She chooses and learns in every round, and most of that is discarded. So it is done on a copy of her state, which a
    user's own learner may change in place.
    """

    length: int

    def init(self, seat: Seat, learner: Learner, defence: Defence) -> State:
        """`draft`, `meant` and `move` are her move before any defence, before any leak, and as played."""
        move = 0.0 if seat.actions.finite else np.zeros(seat.actions.dimension)
        totals: State = {"payoff": 0.0}
        if seat.actions.finite and learner.feedback != "bandit":
            totals["payoffs"] = np.zeros(seat.size)
        if defence.reads_profile:
            totals["profile"] = np.zeros(sum(map(len, seat.layout.values())))
        return {"rounds": 0.0, "acting": 0.0, "draft": move, "meant": move, "move": move, "totals": totals}

    def number(self, round: Any) -> Any:
        """The block that a round belongs to, from 1. It is her learner's round."""
        return np.ceil(round / self.length)

    def choose(self, state: State, turn: Turn, choose: Callable[[State, Turn], tuple[State, Any, Any]]) -> State:
        """The state once she has chosen anew, if a block begins or the action that she holds is no longer open."""
        block = state["block"]
        acting = block["rounds"] == 0
        if turn.view.open is not None:
            acting = acting | ~np.any(turn.view.open & (np.arange(turn.seat.size) == block["move"]))

        def chosen() -> State:
            changed, draft, meant = choose(deepcopy(state), turn)
            return {**changed, "block": {**block, "acting": 1.0, "draft": draft, "meant": meant}}

        return when(acting, chosen, {**state, "block": {**block, "acting": 0.0}})

    def hold(self, state: State, move: Any) -> State:
        """The state with the move to play. A deceiver holds what she made of her leaks, like the rest of her move."""
        block = state["block"]
        return {**state, "block": {**block, "move": np.where(block["acting"], move, block["move"])}}

    def learn(self, state: State, feedback: Feedback, learn: Callable[[State, Feedback], State]) -> State:
        """The state with this round's payoffs added up and, if that ends a block, learned from."""
        block = state["block"]
        totals = {name: total + getattr(feedback, name) for name, total in block["totals"].items()}
        rounds = block["rounds"] + 1

        def learned() -> State:
            means = {name: total / self.length for name, total in totals.items()}
            emptied = {name: np.zeros(np.shape(total)) for name, total in totals.items()}
            changed = learn(deepcopy(state), feedback._replace(**means))
            return {**changed, "block": {**block, "rounds": 0.0, "totals": emptied}}

        return when(rounds == self.length, learned, {**state, "block": {**block, "rounds": rounds, "totals": totals}})
