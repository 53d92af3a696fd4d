"""The exact equilibria of the paid first-price auction when bids are multiples of a tick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from cajole.games.auction import Auction
from cajole.games.exact import fraction
from cajole.payments.auctions.rivalry import NoClosedForm, as_auction, top_two


@dataclass(frozen=True, eq=False)
class GridEquilibrium:
    """A Nash equilibrium when `payer` pays `payment` whenever `payee` bids `floor`. Bidders are indices from 0.

    `mixes` holds each bidder's exact chance of each of her bids, and `payoffs` her exact payoff.
    """

    payer: int
    payee: int
    payment: Fraction
    floor: Fraction
    mixes: tuple[tuple[Fraction, ...], ...]
    payoffs: tuple[Fraction, ...]
    payee_win_rate: float
    revenue: float


def grid_equilibria(auction: Auction, payment: float | None = None) -> list[GridEquilibrium]:
    """The exact equilibria on a first-price auction's grid of bids, under the paper's policy.

    Args:
        auction: One with fixed values, in which ties go to the first bidder.
        payment: By default the paper's.

    Returns:
        The equilibrium or, if the payee's highest useful bid lies on the grid, the two ends of a segment of them, the
        payer's best first.

    Raises:
        NoClosedForm: If the theory does not cover the auction or the payment.
    """
    auction = as_auction(auction)
    if auction.format != "first-price":
        raise NoClosedForm("the grid equilibrium is that of a first-price auction.")
    if auction.ties != "first":
        raise NoClosedForm("with random ties no exact grid equilibrium is known. The continuous one is its limit.")
    payer, payee, lowest = top_two(auction)
    values = [fraction(value) for value in auction.values]
    tick, start = fraction(auction.tick), round(lowest / auction.tick)
    floor = start * tick
    eta = (values[payee] - floor) / 2 if payment is None else fraction(payment)
    if not 0 < eta < values[payee] - floor:
        raise NoClosedForm(f"the payment must be above 0 and below {float(values[payee] - floor):g}, got {payment}.")

    # A payer who loses ties plays the same game one tick higher.
    handicap = int(payer > payee)
    high, low = values[payer] - floor - handicap * tick, values[payee] - floor
    steps = math.ceil((low - eta) / tick) - 1
    if high <= steps * tick or (start + handicap == 0 and payer > 0):
        raise NoClosedForm("the payer loses ties that she cannot avoid at a profit. Use a smaller tick.")
    payer_cdf = [eta / (low - (step + 1) * tick) for step in range(steps)]
    payer_mix = _mix(payer_cdf, start + handicap, auction.shape[payer])

    def with_margin(margin: Fraction) -> GridEquilibrium:
        """The equilibrium in which each of the payer's bids wins her `margin`, before payments."""
        payee_cdf = [margin / (high - step * tick) for step in range(steps + 1)]
        mixes = [_mix([], 0, count) for count in auction.shape]
        mixes[payer], mixes[payee] = payer_mix, _mix(payee_cdf, start, auction.shape[payee])
        payoffs = [Fraction(0)] * len(values)
        payoffs[payer], payoffs[payee] = margin - eta * payee_cdf[0], eta
        chances = np.diff(np.array([0, *payer_cdf, 1], float))
        wins = float(chances @ (1 - np.array(payee_cdf, float)))
        revenue = float(values[payer] - sum(payoffs)) - float(values[payer] - values[payee]) * wins
        return GridEquilibrium(payer, payee, eta, floor, tuple(mixes), tuple(payoffs), wins, revenue)

    best = high - steps * tick
    is_segment = (steps + 1) * tick == low - eta and best > tick
    return [with_margin(best), with_margin(best - tick)] if is_segment else [with_margin(best)]


def _mix(cdf: Sequence[Fraction], start: int, count: int) -> tuple[Fraction, ...]:
    """The chance of each of `count` bids, if the distribution function is 0 before `start`, then `cdf`, then 1."""
    levels = [Fraction(0)] * (start + 1) + list(cdf)
    levels += [Fraction(1)] * (count + 1 - len(levels))
    return tuple(after - before for before, after in pairwise(levels))
