"""A proved floor on revenue, or a ceiling on the bill, against any one bidder's payments.

A rival's learner ends with no regret, so the payer must make good whatever regret the rival has in the unpaid auction.
If the payer is to be no worse off than in her worst equilibrium, that limits where play can be. The worst such place
is the optimum of a linear program.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cajole.auditing.takings import takings
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.errors import SolverError, TooLargeError
from cajole.games.auction import Auction
from cajole.payments.auctions.rivalry import contenders

MOST_PROFILES = 30_000
"""The floor takes some twenty linear programs, which pass a second here."""
STEEPEST = 1e4
"""The highest price tried for the payer's constraint. Any price gives a sound bound."""
MOST_STEPS = 8
CLOSE_ENOUGH = 1e-3


def proved_floor(auction: Auction, payers: Sequence[str] | None = None) -> float | None:
    """The least revenue, or the highest bill, in a round in the long run, if one bidder pays rivals without a loss.

    It holds for all no-regret learners and for every policy that leaves its payer no worse off than her worst
    equilibrium without payments does. It does not cover several payers, or one who is willing to lose.

    Args:
        auction: The auction.
        payers: The names of those who may pay. By default, all.

    Returns:
        The bound, with any shortfall priced at the ceiling. None if the auction has no table, or too large a one.
    """
    if auction.single_item and len(contenders(auction)) == 1 and not auction.overbidding:
        return _from_a_lone_bidder(auction)
    if not auction.deterministic or math.prod(auction.shape) > MOST_PROFILES:
        return None
    payers = auction.names if payers is None else payers
    table, sign = auction.table(), auction.side.sign
    income = sign * takings(auction, np.stack(list(table.quantities.values()), axis=-1))
    try:
        equilibria = CoarseCorrelated(table)
        unpaid = equilibria.minimize(income).value
        paid = [_least_income(equilibria, income, auction.index(name)) for name in payers]
    except (SolverError, TooLargeError):
        return None
    return sign * max(min([unpaid, *paid]), float(income.min())) + 0.0


def _from_a_lone_bidder(auction: Auction) -> float:
    """She alone can win, and does at the lowest price whenever that leaves her anything. Nobody has a reason to pay."""
    values, sign = auction.distributions[contenders(auction)[0]], auction.side.sign
    price = auction.limit if auction.truthful_is_dominant else auction.prices[auction.reserve_ticks]
    can_bid = auction.bid_count(values.array) > auction.reserve_ticks
    chance = np.dot(values.probabilities, can_bid & (sign * (values.array - price) > auction.resolution))
    return float(chance * price + (1 - chance) * (auction.ceiling or 0.0))


def _least_income(equilibria: CoarseCorrelated, income: np.ndarray, payer: int) -> float:
    """The program's dual: for any price on the payer's constraint, the minimum of the Lagrangian is a floor."""
    payoffs = equilibria.game.payoffs
    surplus = payoffs[payer] - equilibria.minimize(payoffs[payer]).value
    rivals = np.arange(len(payoffs)) != payer

    def floor_and_slope(price: float) -> tuple[float, float]:
        optimum = equilibria.maximize_with_regret(price * surplus - income, price * rivals, math.inf)
        return -optimum.value, (-optimum.value - float((optimum.distribution * income).sum())) / price

    return _concave_maximum(floor_and_slope, 1 / STEEPEST, STEEPEST, CLOSE_ENOUGH * float(np.ptp(income)))


def _concave_maximum(tangent: Callable[[float], tuple[float, float]], low: float, high: float, gap: float) -> float:
    """The highest value met of a concave function, each time stepping to where the tangents at both ends cross."""
    (left, rise), (right, fall) = tangent(low), tangent(high)
    best = max(left, right)
    for _ in range(MOST_STEPS):
        if rise <= 0 or fall >= 0:
            break
        crossing = (right - left + rise * low - fall * high) / (rise - fall)
        if left + rise * (crossing - low) - best <= gap:
            break
        value, slope = tangent(crossing)
        best = max(best, value)
        if slope > 0:
            low, left, rise = crossing, value, slope
        else:
            high, right, fall = crossing, value, slope
    return best
