"""What the seller stands to lose, in one design of the auction and in each of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cajole.auditing.trials import Trials
from cajole.engine.threads import Hardware
from cajole.games.auction import Auction
from cajole.payments.auctions.policies import paper_policy
from cajole.payments.auctions.rivalry import NoClosedForm, bid_at_least, by_strength, top_values
from cajole.payments.families import NOTHING, Policy
from cajole.payments.profiles import within_cap
from cajole.payments.search import PolicySearch
from cajole.payments.tuning import PolicyTrial, default_families
from cajole.results import standard_error
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario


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
    """The scenario's bidders and learners under the rules of `auction`, and the policies tried on them.

    Each policy is measured on the baseline's random numbers. Where the paper has none, `paper` is to pay nothing.
    """

    def __init__(self, scenario: Scenario, auction: Auction, hardware: Hardware) -> None:
        self.auction, self.hardware = auction, hardware
        self.scenario = replace(scenario, game=auction, payments=())
        self.baseline = simulate_scenario(self.scenario, hardware)
        self.tried: list[PolicyTrial] = []
        try:
            policy = paper_policy(auction)
        except NoClosedForm:
            policy = NOTHING
        self.paper = self.measure(by_strength(auction)[0], policy)

    def measure(self, payer: int, policy: Policy) -> PolicyTrial:
        """Try `policy` for the bidder of index `payer`, while nobody else pays."""
        paying = replace(self.scenario, payments=within_cap(self.scenario, policy))
        simulation = simulate_scenario(paying, self.hardware) if policy.payments else self.baseline
        self.tried.append(PolicyTrial(self.auction.players[payer], policy, simulation, self.baseline))
        return self.tried[-1]

    def search(self, payer: int, trials: int) -> None:
        """Try the best policy that a search finds for her."""
        families = default_families(self.scenario, payer)
        lead = PolicySearch(Trials(self.baseline.scenario, self.hardware)).best(families, trials)
        self.measure(payer, lead or NOTHING)

    def best_for(self, payers: Sequence[int]) -> PolicyTrial | None:
        """The trial that gains one of `payers` most, which may be paying nothing; None if none of them was tried."""
        own = [trial for trial in self.tried if self.auction.index(trial.payer) in payers]
        unpaid = [PolicyTrial(trial.payer, NOTHING, self.baseline, self.baseline) for trial in own[:1]]
        return max(unpaid + own, key=lambda trial: trial.gain, default=None)

    def worst_for_seller(self) -> PolicyTrial | None:
        """Of the trials that profit their payers, the one that leaves the seller least."""
        threats = [trial for trial in self.tried if trial.is_profitable]
        return min(threats, key=lambda trial: trial.simulation["revenue"].mean(), default=None)

    def risk(self) -> Risk:
        auction, unpaid, worst = self.auction, self.baseline["revenue"], self.worst_for_seller()
        paid = worst.simulation["revenue"] if worst else unpaid
        payer, gains = (worst.payer, worst.gains[:, auction.index(worst.payer)]) if worst else (None, 0 * unpaid)
        money = _mean(unpaid), _mean(paid), _mean(unpaid - paid)
        return Risk(auction.format_name, auction.reserve, *money, payer, _mean(gains))


def _mean(runs: np.ndarray) -> tuple[float, float]:
    return float(runs.mean()), float(standard_error(runs))


def usual_reserves(auction: Auction) -> list[float]:
    """Quarters of the second value, and a reserve halfway from there to the first. Each is a bid.

    With random values a reserve that high would lose most sales, so they are sixths of the second highest possible.
    """
    first, second, *_ = [*sorted(top_values(auction), reverse=True), 0.0]
    quarters = [*(second * np.arange(5) / 4), (first + second) / 2]
    wanted = list((second or first) * np.arange(6) / 6) if auction.has_random_values else quarters
    return sorted({bid_at_least(auction, reserve - auction.tick + 2 * auction.resolution) for reserve in wanted})
