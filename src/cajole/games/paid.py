"""A game net of side payments."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.symbolic import stack
from cajole.errors import at
from cajole.games.continuous import ContinuousGame
from cajole.games.finite import FiniteGame
from cajole.games.game import Game, State, Transform
from cajole.games.payment import Transfer, net_table
from cajole.games.tabulate import tabulate


class Paid(Transform):
    """`game` with each objective net of `transfers`, the payments that were checked against it."""

    def __init__(self, game: Game, transfers: Sequence[Transfer]) -> None:
        super().__init__(game)
        self.transfers = transfers

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        state, objectives, quantities = self.game.step(state, values, profile)
        if not self.transfers:
            return state, objectives, quantities
        # A formula cannot be checked everywhere beforehand. A negative amount spoils the run, which is then explained.
        pairs = zip(self.amounts(values, profile), self.transfers, strict=True)
        amounts = [np.where(amount >= -transfer.rounding, amount, np.nan) for amount, transfer in pairs]
        return state, stack(objectives) + self._receipts(amounts), quantities

    def amounts(self, values: State, profile: Any) -> list[Any]:
        """What each transfer comes to in a round."""
        variables = self.variables(values, list(profile))
        return [transfer.amount_at(variables) for transfer in self.transfers]

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        actions = list(profile)
        actions[self.slices[player]] = self.sets[player].points.T
        variables, objectives = (
            self.variables(values, actions),
            self.game.counterfactuals(state, values, profile, player),
        )
        for transfer in self.transfers:
            if player in (transfer.payer, transfer.payee):
                sign = self.signs[player] if player == transfer.payer else -self.signs[player]
                objectives = objectives + sign * transfer.amount_at(variables)
        return objectives

    def check_defined(self, profile: np.ndarray) -> Any:
        variables = self.variables(self.sample_values(), list(profile))
        for number, transfer in enumerate(self.transfers, 1):
            with at(f"payment {number}"):
                transfer.check_at(variables)
        return self.game.check_defined(profile)

    def table(self) -> FiniteGame:
        if any(actions.dimension > 1 for actions in self.sets):
            return tabulate(self)
        return net_table(self.game.table(), self.transfers)

    @cached_property
    def continuous(self) -> ContinuousGame | None:
        if (unpaid := self.game.continuous) is None or not self.transfers:
            return unpaid
        return unpaid.with_objectives(lambda x: unpaid.objectives(x) + self._receipts(self.amounts({}, x)))

    def _receipts(self, amounts: Sequence[Any]) -> Any:
        """What the payments add to each objective."""
        receipts = [0.0] * len(self.names)
        for amount, transfer in zip(amounts, self.transfers, strict=True):
            receipts[transfer.payer] = receipts[transfer.payer] - amount
            receipts[transfer.payee] = receipts[transfer.payee] + amount
        return -self.signs * stack(receipts)
