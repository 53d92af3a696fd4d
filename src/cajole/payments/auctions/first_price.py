"""The first-price auction with continuous bids, when the strongest bidder pays the runner-up to bid low.

Lemmas 1 and 2, Observation 1 and Appendix B of Kolumbus, Halpern and Tardos.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_list, as_number
from cajole.errors import InputError

_SERIES_BELOW = 0.05
_SERIES_TERMS = 14


@dataclass(frozen=True)
class FirstPriceEquilibrium:
    """The mixed equilibrium when the strongest bidder pays the runner-up for bidding low.

    Attributes:
        high: The payer's value.
        low: The payee's value.
        payment: What the payee gets for bidding the floor: the paper's eta.
        floor: The lowest price worth defending: the reserve, or the third value if that is higher. Both bidders have
            an atom there, and the payer wins that tie.
    """

    high: float
    low: float
    payment: float
    floor: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            as_number(value, name)
        if not 0 <= self.floor < self.low <= self.high:
            raise InputError(
                f"the closed form needs two values above the reserve and the third value, but the top two are "
                f"{self.high:g} and {self.low:g}, over a floor of {self.floor:g}."
            )
        if not 0 < self.payment < self.low - self.floor:
            raise InputError(
                f"the closed form needs a payment above 0 and below {self.low - self.floor:g}, got {self.payment:g}."
            )

    @property
    def highest_bid(self) -> float:
        """The payee would rather take the payment than win at more than this."""
        return self.low - self.payment

    def payer_cdf(self, bids: ArrayLike) -> np.ndarray:
        """The chance that the payer bids at most `bids` (F1)."""
        return self._cdf(self.low, bids)

    def payee_cdf(self, bids: ArrayLike) -> np.ndarray:
        """The chance that the payee bids at most `bids` (G2)."""
        return self._cdf(self.high, bids)

    def _cdf(self, rival_value: float, bids: ArrayLike) -> np.ndarray:
        # Each bidder mixes so that her rival gains the same from every bid.
        bids = np.asarray(bids, dtype=float)
        share = (rival_value - self.highest_bid) / (rival_value - np.minimum(bids, self.highest_bid))
        return np.where(bids < self.floor, 0.0, share)

    @property
    def payer_payoff(self) -> float:
        """What the payer gets in a round, net of the payment."""
        return self.high - self.low + self.payment * ((self.highest_bid - self.floor) / (self.high - self.floor))

    @property
    def payee_payoff(self) -> float:
        """What the payee gets in a round, the payment included."""
        return self.payment

    @property
    def payee_win_rate(self) -> float:
        """The share of auctions that the lower value wins (W2)."""
        margin = (self.high - self.highest_bid) / (self.high - self.floor)
        width = (self.highest_bid - self.floor) / (self.high - self.floor)
        odds = (self.highest_bid - self.floor) / self.payment
        gap = (self.high - self.low) / (self.high - self.floor)
        return width * (1 - margin * odds * _log_remainder(gap * odds))

    @property
    def welfare_loss(self) -> float:
        """The share of the item's value that is lost because the wrong bidder wins."""
        return (1 - self.low / self.high) * self.payee_win_rate

    @property
    def revenue(self) -> float:
        """What the seller gets in a round."""
        return self.high * (1 - self.welfare_loss) - self.payer_payoff - self.payee_payoff


def _log_remainder(z: float) -> float:
    """(z - log(1 + z)) / z^2, which cancels as the two values meet."""
    if z < _SERIES_BELOW:
        return sum((-z) ** k / (k + 2) for k in range(_SERIES_TERMS))
    return (1 - math.log1p(z) / z) / z


def first_price_equilibrium(
    values: Sequence[float], payment: float | None = None, *, reserve: float = 0.0
) -> FirstPriceEquilibrium:
    """The closed form of a first-price auction in which the strongest bidder pays the runner-up.

    Args:
        values: Two or more bidders' values, in any order.
        payment: By default the payer's best: half of what the second value exceeds the floor by.
        reserve: The reserve price.

    Returns:
        The equilibrium, with its bids, payoffs and revenue.

    Raises:
        InputError: If the two highest values are not above the rest and the reserve, or the payment is too large.
    """
    values = [as_number(value, "a value") for value in as_list(values, "the values")]
    if len(values) < 2:
        raise InputError(f"the closed form needs two or more values, got {values}.")
    high, low, *others = sorted(values, reverse=True)
    floor = max(as_number(reserve, "the reserve"), *others, 0.0)
    return FirstPriceEquilibrium(high, low, (low - floor) / 2 if payment is None else payment, floor)


def equal_bids_revenue(equilibrium: FirstPriceEquilibrium) -> float:
    """The revenue if both bidders place the same bid, drawn from the payer's distribution.

    With values (1, 1) and a payment of 1/e this is the collusive coarse correlated equilibrium of Observation 1. It
    shares its marginals with the paid equilibrium, whose independent bids give the seller more.

    Args:
        equilibrium: From `first_price_equilibrium`.

    Returns:
        The revenue in a round.
    """
    if not isinstance(equilibrium, FirstPriceEquilibrium):
        raise InputError(f"expected what cajole.first_price_equilibrium() returns, got {type(equilibrium).__name__}.")
    spread = (equilibrium.low - equilibrium.floor) / equilibrium.payment
    return equilibrium.highest_bid - equilibrium.payment * math.log(spread)
