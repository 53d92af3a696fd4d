"""The mechanisms. Each is the payment of one bidder, given her standing; all award to the highest bids first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from cajole.games.auction.standing import Standing, Terms


def own_bid(standing: Standing) -> Any:
    """She pays her bid for each unit that she wins."""
    return standing.units * standing.bid


def all_pay(standing: Standing) -> Any:
    """She pays her bid, whether she wins or not."""
    return standing.bid


def next_bid(standing: Standing) -> Any:
    """She pays the next bid down for each click that she wins."""
    return standing.of_her_slot(list(map(np.multiply, standing.terms.slots, standing.prices_to_beat)))


def vickrey(standing: Standing) -> Any:
    """She pays what those below her lose, at their own bids, by each moving down one slot."""
    lost_clicks = -np.diff(standing.terms.slots, append=0.0)
    losses = list(map(np.multiply, lost_clicks.tolist(), standing.prices_to_beat))
    return standing.of_her_slot(list(accumulate(reversed(losses)))[::-1])


def uniform_price(standing: Standing) -> Any:
    """She pays the last accepted bid for each unit that she wins."""
    return standing.units * standing.last_accepted


class Format(NamedTuple):
    """A mechanism.

    Attributes:
        title: What a page calls it.
        payment: What a bidder pays.
        goods: What it can award: one "item", "slots" or "units".
        for_sellers: Whether it also buys from sellers.
        truthful: Whether bidding one's value is a dominant strategy, whatever the goods.
    """

    title: str
    payment: Callable[[Standing], Any]
    goods: tuple[str, ...]
    for_sellers: bool = False
    truthful: bool = False


FORMATS = {
    "first-price": Format("a first-price auction", own_bid, ("item", "slots"), for_sellers=True),
    "second-price": Format("a second-price auction", next_bid, ("item",), for_sellers=True, truthful=True),
    "gsp": Format("a generalised second-price auction", next_bid, ("slots",)),
    "vcg": Format("a VCG auction", vickrey, ("slots",), truthful=True),
    "all-pay": Format("an all-pay auction", all_pay, ("item", "slots")),
    "uniform-price": Format("a uniform-price auction", uniform_price, ("units",), for_sellers=True),
    "pay-as-bid": Format("a pay-as-bid auction", own_bid, ("units",), for_sellers=True),
}
USUAL_FORMATS = {
    "item": ("first-price", "second-price"),
    "slots": ("gsp", "vcg"),
    "units": ("uniform-price", "pay-as-bid"),
}
"""For each kind of goods, the formats among which its designers choose."""


class Side(NamedTuple):
    """Whether the bidders buy or sell, and the words that go with it.

    Attributes:
        sign: 1 if they buy and -1 if they sell. The operator wants this times the `money` to be large.
        bidder: What one of them is called.
        value: What a unit is worth, or costs, to her.
        bid: What she submits.
        money: The name of the quantity that changes hands.
        operator: Who holds the auction.
    """

    sign: float
    bidder: str
    value: str
    bid: str
    money: str
    operator: str


BUYERS = Side(1.0, "bidder", "value", "bid", "revenue", "seller")
SELLERS = Side(-1.0, "seller", "cost", "offer", "bill", "buyer")


class Outcome(NamedTuple):
    """What a bidder wins, in items, clicks or units, and what she pays for it or, as a seller, is paid."""

    units: Any
    payment: Any


@dataclass(frozen=True)
class Mechanism:
    """A built-in format on given terms. Its methods take bids in money, as numbers, symbols or arrays that broadcast.

    Buying from sellers is selling to buyers with every sum of money negated.
    """

    format: Format
    terms: Terms
    side: Side

    obstacle = None
    takes_reserve = True
    has_expectation = True
    """Whether luck may be left to expectation."""

    @property
    def draws_luck(self) -> bool:
        return self.terms.random_ties

    @property
    def most_units(self) -> list[float]:
        terms = self.terms
        return [terms.slots[0] if terms.supply is None else min(own, terms.supply) for own in terms.capacities]

    def outcome(self, bidder: int, bids: Sequence[Any], luck: Any) -> Outcome:
        return self._outcome(self._standing(bidder, bids, luck))

    def wins(self, bidder: int, bids: Sequence[Any], luck: Any) -> Any:
        return self._standing(bidder, bids, luck).wins

    def award(self, bids: Sequence[Any], luck: Any) -> tuple[Sequence[Outcome], Sequence[Any]]:
        """Every bidder's outcome, and whether she wins anything."""
        standings = [self._standing(bidder, bids, luck) for bidder in range(len(bids))]
        return list(map(self._outcome, standings)), [standing.wins for standing in standings]

    def tie_draws(self, bids: Sequence[Any]) -> list[tuple[Any, Any]]:
        """Pairs of a luck and its chance, which stand for all the sets of winners that plain `bids` can have."""
        if not self.draws_luck:
            return [(None, 1.0)]
        turns = [turn for bidder in range(len(bids)) for turn in self._standing(bidder, bids, None).turns_of_luck]
        edges = np.sort(np.broadcast_arrays(0.0, 1.0, *turns), axis=0)
        return [((low + high) / 2, high - low) for low, high in pairwise(edges) if (high > low).any()]

    def _outcome(self, standing: Standing) -> Outcome:
        return Outcome(standing.units, self.side.sign * self.format.payment(standing))

    def _standing(self, bidder: int, bids: Sequence[Any], luck: Any) -> Standing:
        if self.side.sign > 0:
            return Standing(self.terms, bids, bidder, luck)
        return Standing(replace(self.terms, reserve=-self.terms.reserve), [-bid for bid in bids], bidder, luck)
