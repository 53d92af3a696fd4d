"""The audit of an auction: who gains by paying rivals' learners, and what that costs the seller."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from cajole import progress
from cajole.checks import as_array
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.payments.auctions.bounds import AuctionBounds, auction_bounds
from cajole.payments.auctions.policies import paper_policy
from cajole.payments.auctions.prediction import predict
from cajole.payments.auctions.risk import Design, Risk, usual_reserves
from cajole.payments.auctions.rivalry import NoClosedForm, by_strength
from cajole.payments.finite.certificates import FOR_SOME, UNKNOWN
from cajole.payments.profiles import as_scenario, stated_profile
from cajole.payments.search import checked_trials
from cajole.payments.tuning import PolicyTrial, figures
from cajole.results import Result
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

# Each design gets this share of the trials; more with random values, where no theory says where to start.
SIDE_SHARE = 0.1
SIDE_SHARE_IF_RANDOM = 0.4


@dataclass(frozen=True, eq=False, repr=False)
class AuctionAudit(Result):
    """All simulations use the scenario's learners, rounds, runs and seed.

    `paper` and `best` are the strongest bidder's policies. `challenger` is the best of another bidder, if one was
    tried. `worst` leaves the seller least, of those that profit their payers. `stated` has the scenario's own
    payments, if any. `risks` has a row for each format and reserve.
    """

    kind = "auction_audit"

    scenario: Scenario
    auction: Auction
    bounds: AuctionBounds
    baseline: Runs
    stated: Runs | None
    paper: PolicyTrial
    best: PolicyTrial
    challenger: PolicyTrial | None
    worst: PolicyTrial | None
    risks: Sequence[Risk]

    @property
    def threats(self) -> list[PolicyTrial]:
        """The policies that profit their payers against these learners, the greatest gain first."""
        trials = dict.fromkeys([self.best, self.paper, self.challenger, self.worst])
        return sorted((trial for trial in trials if trial and trial.is_profitable), key=lambda trial: -trial.gain)

    @property
    def verdict(self) -> str:
        """The proved verdict. Where that is unknown, no-regret learners that a policy profits from settle it."""
        if self.bounds.verdict == UNKNOWN and self._is_shown_by_simulation:
            return FOR_SOME
        return self.bounds.verdict

    @property
    def _is_shown_by_simulation(self) -> bool:
        return bool(self.threats) and all(learner.no_regret for learner in self.scenario.learners)

    @property
    def why_no_paper_policy(self) -> str:
        """Empty if the paper has a policy for this auction."""
        try:
            paper_policy(self.auction)
        except NoClosedForm as reason:
            return str(reason)
        return ""

    def summary(self) -> dict[str, Any]:
        bounds = asdict(self.bounds)
        return {
            "verdict": self.verdict,
            "proved": bounds.pop("verdict") != UNKNOWN,
            "needs_selection": bounds.pop("needs_selection") and not self._is_shown_by_simulation,
            "profitable_against_these_learners": bool(self.threats),
            "baseline": {**figures(self.baseline), "theory": _theory(self.baseline)},
            "stated": self.stated and {**figures(self.stated), "theory": _theory(self.stated)},
            "paper_policy": {
                **self.paper.summary(),
                "theory": _theory(self.paper.simulation),
                "does_not_apply": self.why_no_paper_policy or None,
            },
            "best_policy": self.best.summary(),
            "challenger_policy": self.challenger and self.challenger.summary(),
            "worst_policy": self.worst and self.worst.summary(),
            "bounds": bounds,
            "risks": list(map(asdict, self.risks)),
            **{name: self.baseline.attributes[name] for name in ("rounds", "runs", "seed")},
        }


def _theory(simulation: Runs) -> dict[str, Any] | None:
    prediction = predict(simulation.scenario)
    return prediction.summary() if prediction else None


def audit_auction(
    scenario: Scenario | Auction,
    hardware: Hardware = Hardware(),
    *,
    reserves: Sequence[float] | None = None,
    trials: int | None = None,
) -> AuctionAudit:
    """Bound what payments can do, search `trials` policies, and compare both formats at each of `reserves`.

    A black-box agent is slow, so by default it meets fewer policies and no other design.
    """
    scenario = as_scenario(scenario)
    scenario = replace(scenario, runs=scenario.runs and max(scenario.runs, 4))
    auction = scenario.game
    if not isinstance(auction, Auction):
        raise InputError("this audit is for auctions, and the scenario has a finite game. Use audit().")
    trials = checked_trials(scenario, trials)
    variants = (
        []
        if any(learner.opaque for learner in scenario.learners) and reserves is None
        else _variants(auction, reserves)
    )

    design, (strongest, *rivals) = Design(scenario, auction, hardware), by_strength(auction)
    stated = simulate_scenario(scenario, hardware) if scenario.payments else None
    design.search(strongest, trials)
    # At first price, a bidder who cannot match the strongest would have to pay her more than winning is worth.
    if rivals and (auction.format == "second-price" or auction.shape[rivals[0]] >= auction.shape[strongest]):
        design.search(rivals[0], math.ceil(trials / 2))
    for payer, policy in enumerate(stated_profile(scenario)):
        if policy.payments:
            design.measure(payer, policy)

    risks, side_trials = [], math.ceil(trials * (SIDE_SHARE_IF_RANDOM if auction.has_random_values else SIDE_SHARE))
    with progress.task("Comparing formats and reserves", len(variants)) as advance, progress.listening(None):
        for variant in variants:
            # Every row gets the same short search, so that rows compare; this auction's also has the long ones.
            other = design if variant == auction else Design(scenario, variant, hardware)
            other.search(strongest, side_trials)
            risks.append(other.risk())
            advance(1)
    return AuctionAudit(
        scenario=scenario,
        auction=auction,
        bounds=auction_bounds(auction, scenario.cap),
        baseline=design.baseline,
        stated=stated,
        paper=design.paper,
        best=design.best_for([strongest]) or design.paper,
        challenger=design.best_for(rivals),
        worst=design.worst_for_seller(),
        risks=risks or [design.risk()],
    )


def _variants(auction: Auction, reserves: Sequence[float] | None) -> list[Auction]:
    given = usual_reserves(auction) if reserves is None else as_array(reserves, "the reserves").ravel().tolist()
    levels = sorted({auction.reserve, *given})
    return [replace(auction, format=format, reserve=level) for format in auction.formats for level in levels]
