"""A game net of side payments."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.symbolic import stack
from cajole.errors import at
from cajole.games.auction.samples import some_rounds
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
        following, objectives, quantities = self.game.step(state, values, profile)
        if not self.transfers:
            return following, objectives, quantities
        # A formula cannot be checked everywhere beforehand. A negative amount spoils the run, which is then explained.
        pairs = zip(self.amounts(values, profile, state), self.transfers, strict=True)
        amounts = [np.where(amount >= -transfer.rounding, amount, np.nan) for amount, transfer in pairs]
        return following, stack(objectives) + self._receipts(amounts), quantities

    def amounts(self, values: State, profile: Any, state: State | None = None) -> list[Any]:
        """What each transfer comes to in a round."""
        actions = list(profile)
        return [transfer.amount_in(values, actions, state) for transfer in self.transfers]

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        actions = list(profile)
        actions[self.slices[player]] = self.sets[player].points.T
        objectives = self.game.counterfactuals(state, values, profile, player)
        for transfer in self.transfers:
            if player in (transfer.payer, transfer.payee):
                sign = self.signs[player] if player == transfer.payer else -self.signs[player]
                objectives = objectives + sign * self._among_open(transfer, state, values, actions, player)
        return objectives

    def check_round(self, state: State, values: State, profile: np.ndarray) -> None:
        """Raise an error that names any payment which is negative or undefined in this round."""
        for number, transfer in enumerate(self.transfers, 1):
            with at(f"payment {number}"):
                transfer.checked_in(values, list(profile), state)

    def check_defined(self, profile: np.ndarray) -> Any:
        values = self.sample_values()
        if self.auction and any(transfer.drawn or transfer.reads_winners for transfer in self.transfers):
            values, _ = some_rounds(self.auction, profile)
        self.check_round({}, values, profile)
        return self.game.check_defined(profile)

    def _among_open(self, transfer: Transfer, state: State, values: State, actions: Sequence[Any], player: int) -> Any:
        """Her amounts. A formula of her value, such as sqrt(v1 - b1), need not be defined at bids that are closed."""
        amounts = transfer.amount_in(values, actions, state)
        open_bids = self.view(state, values, player).open if transfer.drawn else None
        return amounts if open_bids is None else np.where(open_bids, amounts, 0.0)

    def table(self) -> FiniteGame:
        if any(actions.dimension > 1 for actions in self.sets):
            return tabulate(self)
        return net_table(self.game.table(), self.transfers)

    def net_payoffs(self) -> np.ndarray:
        """The payoffs of `table()`, in floating point. That is many times quicker than keeping them exact."""
        if any(actions.dimension > 1 for actions in self.sets):
            return tabulate(self).payoffs
        payoffs, profiles = self.game.table().payoffs.copy(), np.indices(self.shape, sparse=True)
        for number, transfer in enumerate(self.transfers, 1):
            with at(f"payment {number}"):
                amounts = transfer.checked_amounts(profiles)
            payoffs[transfer.payer] -= amounts
            payoffs[transfer.payee] += amounts
        return payoffs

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
