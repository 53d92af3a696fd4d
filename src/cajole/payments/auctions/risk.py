"""What an auction's operator stands to lose under one format and reserve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.takings import takings
from cajole.games.auction import Auction
from cajole.payments.auctions.attacks import AuctionAttacks, worst_for_operator
from cajole.payments.families import NOTHING, Policy
from cajole.payments.race import FINAL_RUNS, MEDIUM, SHORT, SampleSize

UNATTACKED_SIZE, ATTACKED_SIZE = SampleSize(SHORT.length, FINAL_RUNS), SampleSize(MEDIUM.length, FINAL_RUNS)
PAYERS_IN_BRIEF = 2
NOTABLE_SHARE = 0.01
"""A difference of this share of the revenue is worth a remark."""
NOT_FOUND = (math.nan, math.nan)

Search = Literal["none", "brief", "full"]


@dataclass(frozen=True)
class Risk:
    """The revenue, or the bill, in a round under one format and reserve. Each figure is a mean and its standard error.

    Attributes:
        format: The format's name.
        reserve: The reserve.
        unpaid: With no payments.
        paid: Under the profitable policy found that is worst for the operator. NaN if none was found.
        at_risk: What the operator then loses, or NaN likewise.
        payer: Who pays in that policy: a name, or names with commas between them. None if none was found.
        payer_gain: What they gain together, or NaN likewise.
        search: How hard attacks were sought: "none" if the rule earns too little even unattacked, "brief" or "full".
    """

    format: str
    reserve: float
    unpaid: tuple[float, float]
    paid: tuple[float, float] = NOT_FOUND
    at_risk: tuple[float, float] = NOT_FOUND
    payer: str | None = None
    payer_gain: tuple[float, float] = NOT_FOUND
    search: Search = "none"

    def kept(self, sign: float) -> float:
        """The worse of the unpaid and the paid figure, for an operator who wants `sign` times it to be large."""
        return sign * float(np.nanmin([sign * self.unpaid[0], sign * self.paid[0]]))

    def summary(self) -> dict[str, Any]:
        """Its figures, as `--json` prints them."""
        return {name: None if value is NOT_FOUND else value for name, value in vars(self).items()}


def unattacked_risk(attacks: AuctionAttacks) -> Risk:
    """The figure with no payments, from short runs."""
    (outcomes,) = attacks.search.outcomes([NOTHING], UNATTACKED_SIZE)
    return _risk(attacks.auction, takings(attacks.auction, outcomes.quantities), "none")


def searched_risk(attacks: AuctionAttacks, search: Search) -> Risk:
    """The risk as a "brief" or a "full" search sees it, on the search's own random numbers."""
    auction = attacks.auction
    if search == "full":
        policies = attacks.searched
    else:
        tries = [attacks.first_tries(payer) for payer in list(attacks.families)[:PAYERS_IN_BRIEF]]
        policies = [policy for policy, gain in tries if gain > 0]
    policies = _gaining(attacks, policies)
    if ring := attacks.ring(policies):
        policies += _gaining(attacks, [ring])
    unpaid, *outcomes = attacks.search.outcomes([NOTHING, *policies], ATTACKED_SIZE)
    honest = takings(auction, unpaid.quantities)
    if not policies:
        return _risk(auction, honest, search)
    paid = [takings(auction, each.quantities) for each in outcomes]
    worst = int(np.argmin(auction.side.sign * np.mean(paid, axis=1)))
    payers = policies[worst].payers_in(auction)
    gains = (outcomes[worst].objectives - unpaid.objectives)[:, payers].sum(axis=1)
    return _risk(auction, honest, search, (paid[worst], [auction.names[payer] for payer in payers], Estimate.of(gains)))


def measured_risk(attacks: AuctionAttacks) -> Risk:
    """The risk on the scenario's own random numbers, from confirmed attacks alone."""
    auction = attacks.auction
    honest = takings(auction, attacks.trials.honest.realised_quantities)
    if not (worst := worst_for_operator(attacks.tried)):
        return _risk(auction, honest, "full")
    attack = worst.attack
    paid = takings(auction, attack.runs.realised_quantities)
    return _risk(auction, honest, "full", (paid, attack.attackers, attack.total_gain))


def _gaining(attacks: AuctionAttacks, policies: Sequence[Policy]) -> list[Policy]:
    gains = attacks.search.gains(policies, ATTACKED_SIZE)
    return [policies[place] for place in np.argsort(-gains, kind="stable") if gains[place] > 0]


def _risk(
    auction: Auction,
    unpaid: np.ndarray,
    search: Search,
    attack: tuple[np.ndarray, Sequence[str], Estimate] | None = None,
) -> Risk:
    rule = auction.format_name, float(auction.limit), _pair(Estimate.of(unpaid))
    if attack is None:
        return Risk(*rule, search=search)
    paid, payers, gain = attack
    loss = Estimate.of(auction.side.sign * (unpaid - paid))
    return Risk(*rule, _pair(Estimate.of(paid)), _pair(loss), ", ".join(payers), _pair(gain), search)


def _pair(estimate: Estimate) -> tuple[float, float]:
    return estimate.mean, estimate.error
