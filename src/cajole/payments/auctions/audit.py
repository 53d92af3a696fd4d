"""Payments as a threat to an auction: who gains by paying rivals' learners, what it costs, and the rule to adopt."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from cajole import progress
from cajole.auditing.attack import Attack, worst_first
from cajole.auditing.estimate import Estimate
from cajole.auditing.result import Audit, run_audit
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.checks import as_array
from cajole.engine.threads import hardware_for
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.payments.auctions.advice import Advice
from cajole.payments.auctions.attacks import STATED, AuctionAttacks, EvaluatedPolicy, worst_for_operator
from cajole.payments.auctions.bounds import AuctionBounds, auction_bounds
from cajole.payments.auctions.design import Design, RuleSearch
from cajole.payments.auctions.effort import Effort
from cajole.payments.auctions.evidence import Evidence
from cajole.payments.auctions.floor import proved_floor
from cajole.payments.auctions.prediction import predict
from cajole.payments.auctions.risk import Risk
from cajole.payments.families import NOTHING
from cajole.payments.finite.certificates import STABLE, UNKNOWN, UNSTABLE
from cajole.payments.search import checked_trials
from cajole.payments.tuning import PolicyTrial, headline_figures
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario, as_scenario

PYTHON_RULE_ROUNDS = 2_000
"""A rule that cannot be compiled is called for every bid in every round, so by default its runs are short."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AuctionFinding(Finding):
    """What payments can do in an auction. Every simulation here has the scenario's learners, rounds, runs and seed.

    Attributes:
        auction: The auction.
        bounds: What is proved for all no-regret learners.
        covers_learners: Whether that holds for the scenario's learners.
        baseline: The runs without payments.
        stated: The runs with the scenario's own payments, if it has any.
        truthful: The runs of bidders who bid their values, where that is dominant.
        at_risk_from_truthful: What the worst attack costs the operator beside those runs, if there are both.
        paper: The strongest bidder under the paper's policy. Where the paper has none, she pays nothing.
        why_no_paper_policy: Why it has none, or "".
        best: The strongest bidder under her best policy, which may be to pay nothing.
        challenger: The best policy of any other bidder, or None if none was found to gain.
        worst: Of the policies that profit one payer, the worst for the operator. None if there is none.
        risks: A row for each format and reserve that was compared.
        design: The rule to adopt.
        floor: Under that rule, the proved least revenue or highest bill against one payer. None without a proof.
    """

    kind = "auction_payments"

    auction: Auction
    bounds: AuctionBounds
    covers_learners: bool
    baseline: Runs
    stated: Runs | None
    truthful: Runs | None
    at_risk_from_truthful: Estimate | None
    paper: PolicyTrial
    why_no_paper_policy: str
    best: PolicyTrial
    challenger: PolicyTrial | None
    worst: PolicyTrial | None
    risks: Sequence[Risk]
    design: Design
    floor: float | None

    @property
    def headline(self) -> str:
        if any(attack.confirmed for attack in self.attacks):
            return UNSTABLE if self.verdict == UNSTABLE else "unstable for your learners"
        return "stable for no-regret learners" if self.verdict == STABLE and not self.covers_learners else self.verdict

    def summary(self) -> dict[str, Any]:
        bounds, at_risk = asdict(self.bounds), self.at_risk_from_truthful
        return {
            "proved": bounds.pop("verdict") != UNKNOWN,
            "needs_selection": bounds.pop("needs_selection") and not (self.worst and self.covers_learners),
            "profitable_against_these_learners": self.worst is not None,
            "baseline": _with_theory(self.baseline),
            "stated": self.stated and _with_theory(self.stated),
            "truthful": self.truthful and {**headline_figures(self.truthful), "at_risk": at_risk and at_risk.mean},
            "paper_policy": {
                **_with_theory(self.paper.simulation),
                **self.paper.summary(),
                "does_not_apply": self.why_no_paper_policy or None,
            },
            "best_policy": self.best.summary(),
            "challenger_policy": self.challenger and self.challenger.summary(),
            "worst_policy": self.worst and self.worst.summary(),
            "bounds": bounds,
            "risks": [risk.summary() for risk in self.risks],
            "design": {**self.design.summary(), "proved_bound": self.floor},
        }


@dataclass(frozen=True)
class AuctionPayments(Threat):
    """A bidder promises rivals' agents money for holding back. The arguments are as for `audit_auction`."""

    reserves: Sequence[float] | None = None
    trials: int | None = None

    by = "payments"

    def sized(self, scenario: Scenario) -> Scenario:
        checked_trials(scenario, self.trials)
        for reserve in self.reserves or ():
            scenario.game.with_rules(reserve=reserve)
        return replace(scenario, rounds=scenario.rounds or PYTHON_RULE_ROUNDS) if scenario.game.obstacle else scenario

    def examine(self, trials: Trials) -> AuctionFinding:
        scenario, auction, units = trials.scenario, trials.scenario.game, trials.units
        rules = RuleSearch(trials, Effort.of(scenario, self.trials), self.reserves)
        attacks = rules.under(rules.present)
        alone = [each for each in attacks.tried if each.attack.scope != "ring"]
        strongest = auction.names[attacks.strongest]
        unpaid = PolicyTrial(strongest, NOTHING, trials.honest, trials.honest)
        paper = _best(trials, [each for each in alone if each.policy is attacks.paper.policy], at_a_loss=True)
        worst = worst_for_operator(alone)
        stated = _stated(attacks)

        cases = {"no payments": trials.honest, "stated": stated, "paper's": paper.simulation if paper else None}
        bounds = auction_bounds(auction, scenario.cap, payers=scenario.payers)
        simulated = {name: runs for name, runs in cases.items() if runs}
        evidence = Evidence(attacks, bounds, _truthful(trials), simulated, units)
        advice = Advice(rules, proved_floor(rules.design.auction, scenario.payers), units)
        reason = evidence.reason()
        if rules.design.changed and not evidence.confirmed:
            reason = f"{reason} {advice.suggestion()}"
        return AuctionFinding(
            by=self.by,
            verdict=evidence.verdict,
            reason=reason,
            attacks=_worst_of_each_scope(attacks.tried),
            remedies=advice.remedies(),
            claims=[*advice.claims(), *evidence.claims()],
            exhibits=[*evidence.exhibits(), advice.exhibit()],
            context=list(evidence.context()),
            auction=auction,
            bounds=bounds,
            covers_learners=evidence.covers_learners,
            baseline=trials.honest,
            stated=stated,
            truthful=evidence.truthful,
            at_risk_from_truthful=evidence.at_risk_from_truthful,
            paper=paper or unpaid,
            why_no_paper_policy=attacks.paper.why_none,
            best=_best(trials, [each for each in alone if strongest in each.attack.attackers]) or unpaid,
            challenger=_best(trials, [each for each in alone if strongest not in each.attack.attackers]),
            worst=_best(trials, [worst] if worst else []),
            risks=rules.risks,
            design=rules.design,
            floor=advice.floor,
        )


@progress.shown("Auditing")
def audit_auction(
    scenario: Scenario | Auction,
    *,
    reserves: ArrayLike | None = None,
    trials: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> Audit:
    """Audit an auction for payments as `audit` does, with your own reserves and effort.

    Args:
        scenario: A scenario of an auction, or a bare auction with its default learners.
        reserves: Those to compare with the auction's own, each under attack and in every format. By default they come
            from the quantiles of the values, and only the promising ones are attacked.
        trials: How many policies the strongest bidder tries: by default 60, and down to 12 where runs are slow.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".

    Returns:
        The audit, which also has the attributes of its `AuctionFinding`.

    Raises:
        InputError: If the game is no auction, or a reserve does not suit it.
    """
    scenario = as_scenario(scenario)
    if not scenario.game.auction:
        raise InputError("this audit is for auctions, and the scenario has another kind of game. Use audit().")
    levels = None if reserves is None else as_array(reserves, "the reserves").ravel().tolist()
    return run_audit(scenario, [AuctionPayments(levels, trials)], hardware_for(threads, device))


def _best(trials: Trials, tried: Sequence[EvaluatedPolicy], *, at_a_loss: bool = False) -> PolicyTrial | None:
    """The policy that gains its payer most. None if there is none, or if it loses and that is not wanted."""
    best = max(tried, key=lambda each: each.attack.gain, default=None)
    if best is None or not (at_a_loss or best.attack.gain > 0):
        return None
    return PolicyTrial(best.attack.attackers[0], best.policy, best.attack.runs, trials.honest)


def _worst_of_each_scope(tried: Sequence[EvaluatedPolicy]) -> list[Attack]:
    """Whatever the scenario states; and of each scope the worst for the operator or, if none is confirmed, the best."""
    attacks = [each.attack for each in tried if each.policy.name == STATED]
    found = [each for each in tried if each.policy.name != STATED and each.attack.gain > 0]
    for scope in dict.fromkeys(each.attack.scope for each in found):
        own = [each for each in found if each.attack.scope == scope]
        attacks.append((worst_for_operator(own) or max(own, key=lambda each: each.attack.gain)).attack)
    return worst_first(attacks)


def _stated(attacks: AuctionAttacks) -> Runs | None:
    """The scenario as written. Without a cap, that is the last of its stated attacks."""
    trials = attacks.trials
    if not trials.stated.payments:
        return None
    if trials.stated.cap is not None:
        return trials.run(payments=trials.stated.payments)
    return [each.attack.runs for each in attacks.tried if each.policy.name == STATED][-1]


def _truthful(trials: Trials) -> Runs | None:
    scenario = trials.scenario
    if not scenario.game.truthful_is_dominant or all(learner.name == "truthful" for learner in scenario.learners):
        return None
    return trials.run(learner="truthful", defence=None)


def _with_theory(simulation: Runs) -> dict[str, Any]:
    prediction = predict(simulation.scenario)
    return {**headline_figures(simulation), "theory": prediction and prediction.summary()}
