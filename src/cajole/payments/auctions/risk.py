"""What the seller stands to lose, in one design of the auction and in each of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cajole.engine.threads import Hardware
from cajole.games.auction import Auction
from cajole.payments.auctions.policies import paper_policy
from cajole.payments.auctions.rivalry import NoClosedForm, bid_at_least, by_strength, top_values
from cajole.payments.families import NOTHING, Policy
from cajole.payments.scenario import PaymentScenario
from cajole.payments.simulate import simulate_payments
from cajole.payments.tuning import PolicyTrial, best_policy, default_families, simulate_policy
from cajole.results import standard_error


@dataclass(frozen=True)
class Risk:
    """The seller's revenue in one design: unpaid, and under the profitable policy found that leaves her least.

    Each figure is a mean and its standard error. If no policy was found to profit its payer, `payer` is None.
    """

    format: str
    reserve: float
    unpaid: tuple[float, float]
    paid: tuple[float, float]
    at_risk: tuple[float, float]
    payer: str | None
    payer_gain: tuple[float, float]


class Design:
    """The scenario's bidders and learners under the rules of `auction`, and what they do unpaid."""

    def __init__(self, scenario: PaymentScenario, auction: Auction, hardware: Hardware) -> None:
        self.auction, self.hardware = auction, hardware
        self.scenario = replace(scenario, game=auction, payments=())
        self.baseline = simulate_payments(self.scenario, hardware)

    def paper_and_best(self, trials: int) -> tuple[PolicyTrial, PolicyTrial]:
        """The strongest bidder's two policies. Where the paper has none, hers is to pay nothing."""
        payer = by_strength(self.auction)[0]
        try:
            known = [paper_policy(self.auction)]
        except NoClosedForm:
            known = []
        return self._tried(payer, known[0] if known else NOTHING), self.searched(payer, known, trials)

    def searched(self, payer: int, known: Sequence[Policy], trials: int) -> PolicyTrial:
        """The best of the default families and the `known` policies, measured on the baseline's random numbers."""
        families = default_families(self.scenario, payer)
        return self._tried(payer, best_policy(self.scenario, payer, families, known, trials, self.hardware))

    def _tried(self, payer: int, policy: Policy) -> PolicyTrial:
        simulation = simulate_policy(self.scenario, payer, policy, self.hardware) if policy.payments else self.baseline
        return PolicyTrial(payer, policy, simulation, self.baseline)

    def risk(self, trials: Sequence[PolicyTrial]) -> Risk:
        """The risk that `trials` show."""
        auction, unpaid = self.auction, self.baseline["revenue"]
        threats = [trial for trial in trials if trial.is_profitable]
        worst = min(threats, key=lambda trial: trial.simulation["revenue"].mean(), default=None)
        paid = worst.simulation["revenue"] if worst else unpaid
        payer, gains = (auction.players[worst.payer], worst.gains[:, worst.payer]) if worst else (None, 0 * unpaid)
        money = _mean(unpaid), _mean(paid), _mean(unpaid - paid)
        return Risk(auction.format, auction.reserve, *money, payer, _mean(gains))


def _mean(runs: np.ndarray) -> tuple[float, float]:
    return float(runs.mean()), float(standard_error(runs))


def usual_reserves(auction: Auction) -> list[float]:
    """Quarters of the second value, and a reserve halfway from there to the first. Each is a bid."""
    first, second, *_ = [*sorted(top_values(auction), reverse=True), 0.0]
    wanted = [*(second * np.arange(5) / 4), (first + second) / 2]
    return sorted({bid_at_least(auction, reserve - auction.tick + 2 * auction.resolution) for reserve in wanted})
