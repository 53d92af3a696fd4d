"""Budgets, which are the state of an auction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.games.game import Purse, State


@dataclass(frozen=True)
class Budgets:
    """What each bidder may spend in all, which may be infinite; or in every stretch of `refill` rounds."""

    amounts: Sequence[float]
    refill: int | None = None

    def init(self) -> State:
        limited = {bidder: amount for bidder, amount in enumerate(self.amounts) if math.isfinite(amount)}
        if not limited:
            return {}
        return {"left": limited, "spent": dict.fromkeys(limited, 0.0), "rounds": 0.0}

    def purse(self, state: State | None, bidder: int) -> Purse | None:
        """Her budget as she sees it. None if she has none, or no `state` is known."""
        if not state or bidder not in state["left"]:
            return None
        return Purse(self.amounts[bidder], state["left"][bidder], state["spent"][bidder], self.refill)

    def charge(self, state: State | None, bidder: int, payment: Any) -> Any:
        """What she pays of `payment`. Her bid was within her means, so only rounding or a user's rule exceeds them."""
        purse = self.purse(state, bidder)
        return payment if purse is None else np.minimum(payment, purse.left)

    def step(self, state: State, payments: Sequence[Any]) -> State:
        """The state after a round in which the bidders were charged `payments`."""
        if not state:
            return state
        spent = {bidder: payments[bidder] for bidder in state["left"]}
        left = {bidder: state["left"][bidder] - spent[bidder] for bidder in spent}
        rounds = state["rounds"] + 1
        if self.refill:
            due = rounds == self.refill
            left = {bidder: np.where(due, self.amounts[bidder], left[bidder]) for bidder in left}
            rounds = np.where(due, 0.0, rounds)
        return {"left": left, "spent": spent, "rounds": rounds}
