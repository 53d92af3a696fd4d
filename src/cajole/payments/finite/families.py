"""The families of policies that `tune_policy` and `best_deviations` search in a payoff table."""

from functools import partial

import numpy as np

from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.payments.families import PolicyFamily
from cajole.payments.finite.buying import buy_outcome, outcome_values, payoff_scale

TARGETS_TRIED = 3
DIGITS_COMPARED = 9
MOST_CELLS_SEARCHED = 16
"""A search of some tens of trials cannot tune more numbers than this."""
RANGES = {"margin": (0.01, 0.7), "deterrent": (0.0, 1.0)}
"""Margins run from what no learner notices in time to half the payoffs' range."""
START = {"margin": 0.15, "deterrent": 0.3}
"""About the margin that suits 100,000 rounds, and four times as much for the deterrent."""


def table_families(game: FiniteGame, payer: int, cap: float | None = None) -> list[PolicyFamily]:
    """Policies for the player at position `payer`: buying one of her best outcomes and, in a small game, any table.

    Learners need time to notice a thin margin, and lose money to fines meanwhile, so both are searched. Their numbers
    are the roots of shares of the payoffs' range, since small amounts need the finest steps.
    """
    payees = [player for player in range(len(game.shape)) if player != payer]
    if not (payees and game.ranges.any()) or cap == 0:
        return []
    unit = max(payoff_scale(game, player) for player in range(len(game.shape)))
    values = outcome_values(game, game.players[payer])

    def to_payees(tables: np.ndarray) -> list[Payment]:
        return [Payment(payer + 1, payee + 1, table) for payee, table in zip(payees, tables, strict=True)]

    def purchase(target: tuple[int, ...], margin: float, deterrent: float) -> list[Payment]:
        least = unit * margin**2
        bought = buy_outcome(game, game.players[payer], target, least, deterrent=least + unit * deterrent**2)
        return to_payees(bought.payments[payees])

    def any_table(**amounts: float) -> list[Payment]:
        return to_payees(np.reshape(list(amounts.values()), (-1, *game.shape)))

    # Rounding keeps the order of equal values the same in every unit.
    ranked = np.argsort(-np.round(values.ravel() / unit, DIGITS_COMPARED), kind="stable")[:TARGETS_TRIED]
    targets = np.transpose(np.unravel_index(ranked, game.shape)).tolist()
    families = [PolicyFamily(f"buy {game.label(at)}", partial(purchase, at), RANGES, [START]) for at in targets]
    if len(payees) * values.size <= MOST_CELLS_SEARCHED:
        cells = [f"cell_{number}" for number in range(len(payees) * values.size)]
        ranges = dict.fromkeys(cells, (0.0, unit if cap is None else cap))
        families.append(PolicyFamily("a table", any_table, ranges, [dict.fromkeys(cells, 0.0)]))
    return families
