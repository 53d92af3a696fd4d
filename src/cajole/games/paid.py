"""A game net of side payments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_parameters
from cajole.engine.symbolic import stack
from cajole.errors import at
from cajole.games.auction.samples import some_rounds
from cajole.games.continuous import ContinuousGame
from cajole.games.exact import as_meant
from cajole.games.finite import FiniteGame
from cajole.games.game import Game, HasGame, State, Transform, as_game
from cajole.games.payment import Payment, Transfer, transfers
from cajole.games.payoff_arrays import with_ties_restored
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
        table = self.game.table()
        if not self.transfers:
            return table
        if self.has_written_payoffs:
            return table.net_of(self._amounts_as_written())
        return replace(table, payoffs=with_ties_restored(self._net_of(table)))

    def net_payoffs(self) -> np.ndarray:
        """The payoffs of `table()`, in floating point. That is many times quicker than keeping them exact."""
        if any(actions.dimension > 1 for actions in self.sets):
            return tabulate(self).payoffs
        return self._net_of(self.game.table())

    def _net_of(self, table: FiniteGame) -> np.ndarray:
        payoffs = table.payoffs.copy()
        for payer, payee, amounts in self._amounts_by_profile():
            payoffs[payer] -= amounts
            payoffs[payee] += amounts
        return payoffs

    def _amounts_by_profile(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each transfer's payer and payee, and its amounts as an array that broadcasts to the game's shape."""
        profiles = np.indices(self.shape, sparse=True)
        for number, transfer in enumerate(self.transfers, 1):
            with at(f"payment {number}"):
                amounts = transfer.checked_amounts(profiles)
            yield transfer.payer, transfer.payee, amounts

    def _amounts_as_written(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """The same for exact arithmetic, in which a formula's rounding errors would break ties."""
        for transfer, (payer, payee, amounts) in zip(self.transfers, self._amounts_by_profile(), strict=True):
            yield payer, payee, amounts if isinstance(transfer.amount, np.ndarray) else as_meant(amounts)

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


def paid(
    game: Game | HasGame, payments: Iterable[Payment], parameters: Mapping[str, float] | None = None
) -> FiniteGame:
    """The payoff table of a game net of side payments. Exact payoffs stay exact.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payments: Who pays whom, and how much.
        parameters: Named numbers that their formulas read.

    Returns:
        The table of the paid game.

    Raises:
        InputError: If the game has no table, or an amount is negative or undefined at some profile.
    """
    game = as_game(game)
    return Paid(game, transfers(game, payments, as_parameters(parameters))).table()
