"""Where one bid stands among its rivals: which slot it takes, or how many units.

All is in buyers' terms. Sellers' offers arrive negated, so the highest bid always comes first. Any bid may be a number,
a symbol or an array. What depends only on the rivals is worked out once, so each further bid of her own costs little.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.symbolic import is_symbolic, lift

ROUNDING = 1e-9
"""Quantities that differ by less than this share of the supply are equal, so that 0.1 + 0.2 units fill 0.3."""


@dataclass(frozen=True)
class Terms:
    """What is on offer, and how ties are settled.

    Attributes:
        slots: The clicks of each slot, best first. A single item is one slot of one click.
        capacities: The most units that each bidder takes. Where slots are on offer, each takes one.
        supply: How many units are on offer; None where slots are.
        reserve: The lowest bid that can win.
        resolution: A bid this close to the reserve meets it.
        random_ties: If not, a tie goes to the bidder who is listed first.
    """

    slots: Sequence[float]
    capacities: Sequence[float]
    supply: float | None
    reserve: Any
    resolution: float
    random_ties: bool


@dataclass(frozen=True, eq=False)
class Standing:
    """The standing of `bidder` among `bids`. `luck` in (0, 1) settles a random tie; None leaves it to expectation."""

    terms: Terms
    bids: Sequence[Any]
    bidder: int
    luck: Any = None

    @property
    def bid(self) -> Any:
        return self.bids[self.bidder]

    @cached_property
    def units(self) -> Any:
        """The clicks or the units that she wins."""
        if self.terms.supply is None:
            return self.of_her_slot(self.terms.slots)
        return self._meets_reserve(self.bid) * self._served(self.bid, self.terms.supply)

    @property
    def wins(self) -> Any:
        """1 if she wins anything, and otherwise 0."""
        if self.terms.supply is None:
            return self._reaches[-1]
        return 1.0 * (self.units > ROUNDING * self.terms.supply)

    @property
    def turns_of_luck(self) -> list[Any]:
        """The two values of the luck at which she may begin or cease to win anything."""
        circle, hers, left = self._tie(self.bid, self.terms.supply or len(self.terms.slots))
        first = hers - left + 1 if self.terms.supply is None else hers - left
        return [place / circle % 1 for place in (first, hers + self.terms.capacities[self.bidder])]

    def of_her_slot(self, amounts: Sequence[Any]) -> Any:
        """Of `amounts`, which has one for each slot, that of the slot which she takes; 0 if she takes none."""
        steps = zip(self._reaches, amounts, [*amounts[1:], 0.0], strict=True)
        return sum(reaches * (amount - below) for reaches, amount, below in steps)

    @property
    def prices_to_beat(self) -> list[Any]:
        """For each slot, the bid of the rival who would take it if she did not, or the reserve if that is higher."""
        return [np.maximum(rival, self.terms.reserve) for rival in self._highest_rivals]

    @property
    def last_accepted(self) -> Any:
        """The lowest bid that wins anything, given that hers does."""
        terms, own = self.terms, self.terms.capacities[self.bidder]
        assert terms.supply is not None
        if not self._rivals:
            return self.bid
        rivals = _stacked([self.bids[rival] for rival in self._rivals])
        wanted = sum(self._rivals_quantities(self._meets_reserve))
        left_to_rivals = np.minimum(terms.supply - own, wanted) - ROUNDING * terms.supply
        uses_it_up = sum(self._rivals_quantities(lambda bid: bid >= rivals)) >= left_to_rivals
        last_rival = np.max(np.where(uses_it_up, rivals, -np.inf), axis=0)
        return np.minimum(self.bid, np.where(left_to_rivals > 0, last_rival, np.inf))

    @cached_property
    def _rivals(self) -> list[int]:
        return [rival for rival in range(len(self.bids)) if rival != self.bidder]

    @cached_property
    def _highest_rivals(self) -> list[Any]:
        """The highest rival bids, one for each slot; minus infinity where rivals run out."""
        count = len(self.terms.slots)
        highest: list[Any] = []
        for rival in self._rivals:
            bid = self.bids[rival]
            for place, held in enumerate(highest):
                highest[place], bid = np.maximum(held, bid), np.minimum(held, bid)
            highest = [*highest, bid][:count]
        return highest + [-np.inf] * (count - len(highest))

    @cached_property
    def _reaches(self) -> list[Any]:
        """For each slot, whether she takes it or a better one."""
        eligible = self._meets_reserve(self.bid)
        return [
            eligible * ((self.bid > rival) + (self.bid == rival) * self._served(rival, places))
            for places, rival in enumerate(self._highest_rivals, 1)
        ]

    def _served(self, bid: Any, supply: float) -> Any:
        """How much of `supply` she gets with `bid`, where higher bids are served first.

        In a random tie the tied quantities lie on a circle, and what is left is handed out from a random point on it.
        So each expects a share in proportion to her quantity, and a slot or an item goes whole to one of them.
        """
        own = self.terms.capacities[self.bidder]
        if not self.terms.random_ties:
            earlier = self._rivals_quantities(lambda rival: rival >= bid)[0]
            later = self._rivals_quantities(lambda rival: rival > bid)[1]
            return np.clip(supply - earlier - later, 0.0, own)
        circle, hers, left = self._tie(bid, supply)
        if self.luck is None:
            return own * left / circle
        start = np.floor(self.luck * circle) if self.terms.supply is None else self.luck * circle
        return _overlap(hers, own, start, left) + _overlap(hers, own, start - circle, left)

    def _tie(self, bid: Any, supply: float) -> tuple[Any, Any, Any]:
        """The quantity of all who are tied at `bid`, that of those listed before her, and the supply left to them."""
        earlier_above, later_above = self._rivals_quantities(lambda rival: rival > bid)
        earlier_level, later_level = self._rivals_quantities(lambda rival: rival >= bid)
        above = earlier_above + later_above
        # Without capacity she gets nothing of any circle, so hers only needs a length to divide by.
        tied = earlier_level + later_level - above + (self.terms.capacities[self.bidder] or 1.0)
        return tied, earlier_level - earlier_above, np.clip(supply - above, 0.0, tied)

    def _rivals_quantities(self, counts: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The quantity of the rivals whose bid `counts`: of those listed before her, and of those listed after.

        Each sum starts from the far end, so that all bidders' sums share their first terms, and a trace has them once.
        """
        sides = range(self.bidder), range(len(self.bids) - 1, self.bidder, -1)
        earlier, later = (sum(self.terms.capacities[i] * counts(self.bids[i]) for i in side) for side in sides)
        return earlier, later

    def _meets_reserve(self, bid: Any) -> Any:
        return 1.0 * (bid >= self.terms.reserve - self.terms.resolution)


def _overlap(start: Any, length: Any, other_start: Any, other_length: Any) -> Any:
    """The length that two intervals have in common."""
    return np.maximum(np.minimum(start + length, other_start + other_length) - np.maximum(start, other_start), 0.0)


def _stacked(bids: Sequence[Any]) -> Any:
    """One array, whose first axis runs over `bids`."""
    return lift(bids) if is_symbolic(bids) else np.stack(np.broadcast_arrays(*bids))
