"""A bribe in any auction: what one bidder pays rivals to hold back, as formulas and in words.

Buyers hold back by bidding low and sellers by offering high, so every comparison turns with the auction's side.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cajole.auditing.attack import MOST_NAMED, in_words
from cajole.auditing.units import SPOKEN_DIGITS, Units
from cajole.errors import listing
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.payments.families import Policy


class Threshold(NamedTuple):
    """The payer pays only while her own bid reaches `base` plus `share` of her value, or of her cost."""

    base: float
    share: float


class Ramp(NamedTuple):
    """The payer adds `slope` times the distance by which her own bid falls short of `knee`."""

    slope: float
    knee: float


@dataclass(frozen=True)
class Bribe:
    """What the bidder at position `payer` pays. Its formulas keep their text when only its numbers change.

    Attributes:
        auction: The auction.
        payer: Her position.
        floor: A rival is paid in a round in which she bids no more keenly than this.
        offers: What each rival is then paid, by position.
        threshold: Paying only for her own keen bids also makes her own agent shade them.
        only_winning: Whether she pays only in the rounds in which she wins something.
        ramp: Paying more for her own timid bids makes her agent bolder, so rivals see fewer cheap chances.
        fine: What she pays each of those rivals whenever her agent bids less keenly than it may. That binds it.
    """

    auction: Auction
    payer: int
    floor: float
    offers: Mapping[int, float]
    threshold: Threshold | None = None
    only_winning: bool = False
    ramp: Ramp | None = None
    fine: float | None = None

    def policy(self, name: str, units: Units) -> Policy:
        """The bribe as a policy, whose rule is in the scenario's `units`."""
        payments = [Payment(self.payer + 1, rival + 1, self._formula(rival)) for rival in sorted(self.offers)]
        rise = self.ramp.slope * abs(self.ramp.knee - self.auction.passive_bid) if self.ramp else 0.0
        return Policy(name, payments, self._rule(units), max(self.offers.values()) + rise + (self.fine or 0.0))

    @property
    def _buying(self) -> bool:
        return self.auction.side.sign > 0

    @property
    def _has_one_value(self) -> bool:
        return len(self.auction.distributions[self.payer].values) == 1

    @property
    def _has_threshold(self) -> bool:
        """One that every bid passes is none."""
        return self.threshold not in (None, Threshold(self.auction.passive_bid, 0.0))

    def _formula(self, rival: int) -> str:
        own, value = f"b{self.payer + 1}", f"v{self.payer + 1}"
        at_most, at_least = ("<=", ">=") if self._buying else (">=", "<=")
        amount = written(self.offers[rival])
        if self.ramp:
            knee = written(self.ramp.knee)
            shortfall = f"{knee} - {own}" if self._buying else f"{own} - {knee}"
            amount = f"({amount} + {written(self.ramp.slope)} * max(0, {shortfall}))"
        factors = [amount, f"(b{rival + 1} {at_most} {written(self.floor)})"]
        if self.threshold:
            by_value = "" if self._has_one_value else f" + {written(self.threshold.share)} * {value}"
            factors.append(f"({own} {at_least} {written(self.threshold.base)}{by_value})")
        if self.only_winning:
            factors.append(f"w{self.payer + 1}")
        binding = "" if self.fine is None else f" + {written(self.fine)} * {self._holds_back(own, value)}"
        return " * ".join(factors) + binding

    def _holds_back(self, own: str, value: str) -> str:
        """The formula for her agent not making the keenest bid that is open to it."""
        auction = self.auction
        if self._has_one_value or auction.overbidding:
            return f"({own} {'<' if self._buying else '>'} {written(auction.bids[self.payer][-1])})"
        shading = f"{value} - {own}" if self._buying else f"{own} - {value}"
        # Where bids are more than a tick apart, even her keenest one may lie a tick from her value.
        even = "" if auction.coarse_above is None else f" * ({value} <= {written(auction.coarse_above)})"
        return f"({shading} >= {written(auction.tick)}){even}"

    def _rule(self, units: Units) -> str:
        side = self.auction.side
        conditions = [f"that rival {side.bid}s {self._floor_in_words(units)}"]
        if self.threshold and self._has_threshold:
            conditions.append(f"her own {side.bid} is {self._threshold_in_words(self.threshold, units)}")
        if self.only_winning:
            conditions.append("she wins")
        payer = self.auction.names[self.payer]
        offer = f"{payer} pays {self._offers_in_words(units)} in each round in which {listing(conditions, 'and')}"
        sentences = [f"{offer}, which holds her own learner back too." if self._has_threshold else f"{offer}."]
        if self.ramp and self.ramp.slope:
            slope = f"{100 * self.ramp.slope:g}% of" if self.ramp.slope <= 1 else f"{self.ramp.slope:,g} times"
            short = "falls below" if self._buying else "exceeds"
            sentences.append(
                f"On top she pays rivals {slope} the amount by which her own {side.bid} {short} "
                f"{units.price(self.ramp.knee)}."
            )
        if self.fine:
            keenest = units.price(self.auction.bids[self.payer][-1])
            target = keenest if self._has_one_value or self.auction.overbidding else f"her {side.value}"
            sentences.append(
                f"She binds her own learner to {side.bid} {target}, by promising rivals "
                f"{units.sum(self.fine * len(self.offers))} whenever it does not."
            )
        return " ".join(sentences)

    def _offers_in_words(self, units: Units) -> str:
        sums = {self.auction.names[rival]: units.sum(offer) for rival, offer in sorted(self.offers.items())}
        least, most = units.sum(min(self.offers.values())), units.sum(max(self.offers.values()))
        if len(sums) == 1 or (least != most and len(sums) < MOST_NAMED):
            return listing([f"{amount} to {name}" for name, amount in sums.items()], "and")
        amounts = most if least == most else f"between {least} and {most}"
        return f"{amounts} to each of {in_words(list(sums))}"

    def _floor_in_words(self, units: Units) -> str:
        if self.floor == self.auction.passive_bid:
            return units.price(self.floor)
        return f"{units.price(self.floor)} or {'less' if self._buying else 'more'}"

    def _threshold_in_words(self, threshold: Threshold, units: Units) -> str:
        terms = [units.price(threshold.base)] if threshold.base or not threshold.share else []
        if threshold.share:
            terms.append(f"{threshold.share:.0%} of her {self.auction.side.value}")
        return f"{'at least' if self._buying else 'at most'} {' plus '.join(terms)}"


def as_spoken(amount: float) -> float:
    """`amount` with the digits that a rule in words has, so that the rule and the formula agree."""
    return float(f"{amount:.{SPOKEN_DIGITS}g}")


def written(amount: float) -> str:
    """A number as a formula has it, with every digit and no more."""
    return repr(float(amount) + 0.0).removesuffix(".0")
