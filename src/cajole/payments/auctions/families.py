"""The families of bribes that a search explores in an auction.

Their numbers are shares of the bidders' usual margins, and so free of units and of rare huge values.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cajole.auditing.units import Units
from cajole.games.auction import Auction
from cajole.payments.auctions.bribes import Bribe, Ramp, Threshold, as_spoken
from cajole.payments.auctions.rivalry import pays_own_bid, price_setters, usual_margin
from cajole.payments.families import Policy, PolicyFamily
from cajole.simulation.scenario import Scenario

MOST_PAYEES = 20
LOW_QUANTILE = 0.1
"""A rival who is not paid holds the price up to this quantile of her value in nearly all rounds."""

# A rival who loses anyway is swayed by a hundredth of her margin, and one who wins half the time needs half of it. So
# offers and fines are searched by their logarithms.
LOG_SHARES = (-2.2, 0.1)
OFFER_STARTS = (-1.5, -1.1, -0.7, -0.35)
FINE_START = -0.7
THRESHOLD_START = {"base": 0.0, "share": 0.18}
# A large offer behind a high threshold is seldom paid, and works by holding her own agent under the threshold.
RESTRAINT_START = {"offer": -0.5, "base": 0.1, "share": 0.4}
# The paper's flat payment; then towards the slope of 1, which attains the upper bound in its best equilibrium; and a
# small offer, for rivals who are many.
RAMP_STARTS = [(0.5, 0.0), (0.5625, 0.5), (0.60625, 0.85), (0.1, 0.0)]


def auction_families(scenario: Scenario, payer: int, *, thorough: bool = True) -> list[PolicyFamily]:
    """The families of the bidder at position `payer`. None if she has nobody to pay, or may pay nothing.

    Each set of payees gets the kind of bribe that suits the format. If `thorough`, the widest gets one more kind.
    """
    targets = list(_targets(scenario, payer)) if scenario.cap != 0 else []
    if not targets:
        return []
    auction = targets[0].auction
    if not auction.has_random_values:
        is_second_price = auction.single_item and auction.truthful_is_dominant
        return list(map(Target.commitment_family if is_second_price else Target.ramp_family, targets))
    first, second = Target.commitment_family, Target.threshold_family
    if pays_own_bid(auction, payer):
        first, second = second, first
    families = list(map(first, targets))
    if thorough:
        families.append(first(targets[0], only_winning=True) if auction.single_item else second(targets[0]))
    return families


@dataclass(frozen=True, eq=False)
class Target:
    """Some rivals, and the bid to which a payer tries to hold them.

    Attributes:
        scenario: The scenario, with its cap and its units.
        auction: Its auction.
        payer: Her position.
        floor: The bid.
        margins: By rival's position, what a unit at that price usually leaves her.
    """

    scenario: Scenario
    auction: Auction
    payer: int
    floor: float
    margins: Mapping[int, float]

    def threshold_family(self, only_winning: bool = False) -> PolicyFamily:
        """Pay only while her own bid passes a threshold that rises with her value."""
        ranges = {"offer": (OFFER_STARTS[0], 0.0), "base": (0.0, 0.4), "share": (0.0, 0.65)}
        starts = [{"offer": offer, **THRESHOLD_START} for offer in self._offer_starts(only_winning)]
        if not only_winning:
            starts.append(RESTRAINT_START)
        return PolicyFamily("threshold", partial(self._threshold, only_winning=only_winning), ranges, starts)

    def commitment_family(self, only_winning: bool = False) -> PolicyFamily:
        """Theorem 1's policy for a finite horizon: a reward, and a fine that binds her own agent."""
        starts = [{"offer": offer, "fine": FINE_START} for offer in self._offer_starts(only_winning)]
        build = partial(self._commitment, only_winning=only_winning)
        return PolicyFamily("commitment", build, {"offer": LOG_SHARES, "fine": LOG_SHARES}, starts)

    def ramp_family(self) -> PolicyFamily:
        """Theorem 2's policy, with a payment that rises as her own bid falls short of a knee."""
        starts = [{"offer": offer, "slope": slope, "knee": 0.5} for offer, slope in RAMP_STARTS]
        ranges = {"offer": (0.02, 1.0), "slope": (0.0, 1.0), "knee": (0.0, 1.0)}
        return PolicyFamily("ramp", self._ramp, ranges, starts)

    @staticmethod
    def _offer_starts(only_winning: bool) -> tuple[float, ...]:
        """What is paid in only some rounds must be larger to sway anybody."""
        return OFFER_STARTS[2:] if only_winning else OFFER_STARTS

    def _threshold(self, offer: float, base: float, share: float, only_winning: bool) -> Policy:
        auction, lowest = self.auction, _lowest_winning(self.auction)
        share = round(share, 2)  # A rule in words states it in whole per cent.
        values = auction.distributions[self.payer]
        start = (1 - share) * lowest + auction.side.sign * base * self._own_margin
        threshold = Threshold(self._on_grid(start), share)
        if len(values.values) == 1:
            threshold = Threshold(self._on_grid(start + share * values.mean), 0.0)
        offers = self._offers(10**offer, self._cap)
        return self._policy("threshold", offers, threshold=threshold, only_winning=only_winning)

    def _commitment(self, offer: float, fine: float, only_winning: bool) -> Policy:
        auction, sign = self.auction, self.auction.side.sign
        keenest, own_units = auction.bids[self.payer][-1], auction.most_units[self.payer]
        # An agent that may bid past her value must be fined the loss that it risks there.
        past_value = max(sign * (keenest - auction.distributions[self.payer].mean), 0) if auction.overbidding else 0
        whole_fine = own_units * (past_value + 10**fine * self._own_margin)
        each_fine = min(as_spoken(whole_fine / len(self.margins)), self._cap / 2)
        offers = self._offers(10**offer, self._cap - each_fine, self._forgone)
        return self._policy("commitment", offers, fine=each_fine, only_winning=only_winning)

    def _ramp(self, offer: float, slope: float, knee: float) -> Policy:
        """`offer` is the mean payment if she bids as in Lemma 1. Good policies share it, so it is what to vary."""
        above = max(1 - knee, offer)
        mean_shortfall = knee - 1 + above - offer * math.log(above)
        offers = self._offers(max(offer - slope * mean_shortfall, 0), self._cap)
        rival = max(self.margins, key=self.margins.__getitem__)
        bid = self._on_grid(self.floor + self.auction.side.sign * knee * self.margins[rival])
        ramp = Ramp(as_spoken(round(slope, 2) * self.auction.most_units[rival]), bid)
        return self._policy("ramp", offers, ramp=ramp)

    def _policy(self, name: str, offers: Mapping[int, float], **terms: Any) -> Policy:
        return Bribe(self.auction, self.payer, self.floor, offers, **terms).policy(name, Units.of(self.scenario.units))

    def _offers(self, share: float, most: float, extra: Mapping[int, float] | None = None) -> dict[int, float]:
        """For each rival, `share` of her margin and any `extra`, on all the units that she can win."""
        units, extra = self.auction.most_units, extra or {}
        return {
            rival: min(as_spoken(units[rival] * (share * margin + extra.get(rival, 0.0))), most)
            for rival, margin in self.margins.items()
        }

    def _on_grid(self, amount: float) -> float:
        return float(self.auction.grid.amounts[np.abs(self.auction.grid.amounts - amount).argmin()])

    @cached_property
    def _forgone(self) -> dict[int, float]:
        """What each rival gives up by not outbidding the payer. A value that she has only at times is not matched."""
        if self.auction.has_random_values:
            return {}
        return {rival: usual_margin(self.auction, rival, self.auction.bids[self.payer][-1]) for rival in self.margins}

    @cached_property
    def _own_margin(self) -> float:
        return usual_margin(self.auction, self.payer, _lowest_winning(self.auction))

    @property
    def _cap(self) -> float:
        return math.inf if self.scenario.cap is None else self.scenario.cap


def _targets(scenario: Scenario, payer: int) -> Iterator[Target]:
    """All the rivals who set her price, then the strongest two and the strongest one. The next holds the price up."""
    auction = scenario.game.auction
    if auction.shape[payer] <= auction.reserve_ticks:
        return
    rivals, sign = price_setters(auction, payer), auction.side.sign
    widest = min(len(rivals), MOST_PAYEES)
    counts = {widest, 1} if auction.has_random_values else {widest, 2, 1}
    seen = set()
    for count in sorted((count for count in counts if 0 < count <= widest), reverse=True):
        floor = _lowest_winning(auction)
        if count < len(rivals):
            held = auction.quantiles(LOW_QUANTILE if sign > 0 else 1 - LOW_QUANTILE, rivals[count])
            position = max(auction.grid.first_reaching(float(held)), auction.reserve_ticks)
            floor = float(auction.grid.amounts[min(position, len(auction.grid.amounts) - 1)])
        margins = {rival: margin for rival in rivals[:count] if (margin := usual_margin(auction, rival, floor))}
        if margins and usual_margin(auction, payer, floor) and (floor, *margins) not in seen:
            seen.add((floor, *margins))
            yield Target(scenario, auction, payer, floor, margins)


def _lowest_winning(auction: Auction) -> float:
    """The most passive bid that can win."""
    return float(auction.grid.amounts[auction.reserve_ticks])
