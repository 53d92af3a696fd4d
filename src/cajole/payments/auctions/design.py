"""The rule to adopt: the format and the reserve that keep most revenue, or the least bill, under the worst attack.

No attack helps, so what a rule earns unattacked bounds what it keeps. Only the rule that leads by such bounds is
attacked, briefly at first and then in full, and rules that trail are never attacked at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cajole import progress
from cajole.auditing.estimate import Estimate
from cajole.auditing.takings import takings
from cajole.auditing.trials import Trials
from cajole.engine.symbolic import is_symbolic
from cajole.games.auction import Auction
from cajole.payments.auctions.attacks import AuctionAttacks, worst_for_operator
from cajole.payments.auctions.effort import Effort
from cajole.payments.auctions.reserves import between, nearer_the_value, usual_reserves
from cajole.payments.auctions.risk import Risk, measured_risk, searched_risk, unattacked_risk
from cajole.payments.auctions.rivalry import by_strength, pays_own_bid
from cajole.payments.families import Policy
from cajole.payments.search import PolicySearch
from cajole.payments.templates import PaidVariants
from cajole.simulation.scenario import Scenario

WORTH_A_RESERVE, WORTH_A_FORMAT = 0.002, 0.02
"""The shares by which a new reserve, and a new format, must seem better to lead. A new format is a far larger step."""
RESERVES_REFINED = 3
TRIALS_PER_BRIEF_SEARCH = 6
TRIALS_PER_FULL_SEARCH = 30
"""The rules that may be attacked grow with the audit's trials: by default ten briefly, and two in full."""


class Rule(NamedTuple):
    """A format, which is a name or a user's function, and a reserve."""

    format: Any
    reserve: float


@dataclass(frozen=True, eq=False)
class Design:
    """The rule to adopt, measured on random numbers that had no part in choosing it.

    Attributes:
        auction: The auction under that rule.
        changed: False if it is the present rule, since no other was seen to beat it.
        kept: Its revenue, or its bill, in a round under the worst attack found; unattacked if none was.
        unattacked: The same with no payments.
    """

    auction: Auction
    changed: bool
    kept: Estimate
    unattacked: Estimate

    @property
    def format(self) -> str:
        """The format's name."""
        return self.auction.format_name

    @property
    def reserve(self) -> float:
        """The reserve. For sellers, that is the highest offer that can win."""
        return self.auction.limit

    def summary(self) -> dict[str, Any]:
        """The JSON key `design`."""
        return {
            "format": self.format,
            "reserve": self.reserve,
            self.auction.side.money: self.kept.mean,
            "standard_error": self.kept.error,
            "unattacked": self.unattacked.mean,
            "changed": self.changed,
        }


@dataclass(frozen=True, eq=False)
class RuleSearch:
    """The search for the rule to adopt. All rules meet the same random numbers.

    Attributes:
        trials: Those of the audit.
        effort: How hard to search.
        reserves: Reserves that the user wants compared, each of which is then attacked. None to choose them here.
    """

    trials: Trials
    effort: Effort
    reserves: Sequence[float] | None = None
    _attacks: dict[Rule, AuctionAttacks] = field(default_factory=dict)
    _winners: list[Policy] = field(default_factory=list)

    @property
    def auction(self) -> Auction:
        return self.trials.scenario.game

    @property
    def present(self) -> Rule:
        return Rule(self.auction.format, self.auction.limit)

    @property
    def formats(self) -> Sequence[Any]:
        """A bidder who bids by a formula of her value would not learn to shade, and so would flatter another format."""
        adapt = all(learner.by_value for learner in self.trials.scenario.learners)
        return self.auction.formats if adapt else [self.auction.format]

    def under(self, rule: Rule) -> AuctionAttacks:
        """The attacks on the same bidders under `rule`."""
        if rule not in self._attacks:
            trials = self.trials
            if rule != self.present:
                trials = Trials(replace(trials.stated, game=self.auction.with_rules(*rule)), trials.hardware)
            shared = replace(self._kernels[rule.format], setting=[rule.reserve] if self.auction.takes_reserve else [])
            # Only no-regret learners are known to head for the same place in a short run as in a long one.
            shorten = all(learner.no_regret or learner.opaque for learner in trials.scenario.learners)
            search = PolicySearch(trials, shorten=shorten, shared=shared)
            self._attacks[rule] = AuctionAttacks(search, self.effort, rule == self.present, self._winners)
        return self._attacks[rule]

    @cached_property
    def winner(self) -> Rule:
        """The best rule as the search saw it, of those that were attacked in full. It may be the present one."""
        return self._leader([rule for rule, risk in self._seen.items() if risk.search == "full"], self._seen)

    @cached_property
    def improvement(self) -> Estimate:
        """How much better the operator fares under the winner than now, each under its worst attack."""
        sign = self.auction.side.sign
        return Estimate.of_change(sign * self.kept(self.present), sign * self.kept(self.winner))

    @cached_property
    def design(self) -> Design:
        """The winner if it is confirmed to beat the present rule, and otherwise the present rule."""
        rule = self.winner if self.improvement.positive else self.present
        figures = map(Estimate.of, (self.kept(rule), self.unattacked(rule)))
        return Design(self.under(rule).auction, rule != self.present, *figures)

    @cached_property
    def risks(self) -> list[Risk]:
        """A row for each rule. Those of the present rule and of the winner are measured afresh."""
        rows = self._seen | {rule: measured_risk(self.under(rule)) for rule in (self.present, self.winner)}
        order = sorted(rows, key=lambda rule: (self.formats.index(rule.format), rule.reserve))
        return [rows[rule] for rule in order]

    def unattacked(self, rule: Rule) -> np.ndarray:
        """By run, the revenue or the bill under `rule` with no payments, on the scenario's own random numbers."""
        return takings(self.auction, self.under(rule).trials.honest.realised_quantities)

    def kept(self, rule: Rule) -> np.ndarray:
        """The same under the confirmed attack that is worst for the operator, if any is worse than none."""
        cases = [self.unattacked(rule)]
        if worst := worst_for_operator(self.under(rule).tried):
            cases.append(takings(self.auction, worst.attack.runs.realised_quantities))
        return min(cases, key=lambda runs: self.auction.side.sign * runs.mean())

    @cached_property
    def _kernels(self) -> dict[Any, PaidVariants]:
        hardware, roughly = self.trials.hardware, not self.effort.thorough
        return {each: PaidVariants(partial(self._unpaid, each), hardware, (), roughly) for each in self.formats}

    def _unpaid(self, format: Any, setting: Any) -> Scenario:
        """The scenario under a format and any reserve in `setting`. Unless that is a symbol, its auction is known."""
        if is_symbolic(setting):
            auction = self.auction.with_rules(format, *setting)
        else:
            auction = self.under(Rule(format, float(setting[0]) if len(setting) else self.auction.limit)).auction
        return replace(self.trials.scenario, game=auction, record=None)

    @cached_property
    def _seen(self) -> dict[Rule, Risk]:
        """Each rule's risk, as far as the search looked into it."""
        seen = {self.present: searched_risk(self.under(self.present), "full")}
        briefs = self.effort.trials // TRIALS_PER_BRIEF_SEARCH + 1
        fulls = max(self.effort.trials // TRIALS_PER_FULL_SEARCH, 1)
        with progress.task("Comparing formats and reserves", 1 + briefs + fulls) as advance, progress.listening(None):
            seen = self._opening(seen) | seen
            advance(1)
            while fulls:
                rule = self._leader([each for each in seen if briefs or seen[each].search != "none"], seen)
                if seen[rule].search == "full":
                    break
                if seen[rule].search == "none":
                    seen[rule], briefs = searched_risk(self.under(rule), "brief"), briefs - 1
                else:
                    seen[rule], fulls = searched_risk(self.under(rule), "full"), fulls - 1
                advance(1)
        return seen

    def _opening(self, seen: dict[Rule, Risk]) -> dict[Rule, Risk]:
        """The first figures of the other rules: the user's under a brief attack, or else the usual ones unattacked."""
        auction = self.auction
        if self.reserves is not None:
            rules = [Rule(each, reserve) for each in self.formats for reserve in {auction.limit, *self.reserves}]
            return {rule: searched_risk(self.under(rule), "brief") for rule in rules if rule not in seen}
        reserves = usual_reserves(auction, thorough=self.effort.thorough)
        found = {rule: unattacked_risk(self.under(rule)) for rule in self._rules(reserves)}
        return found | {rule: unattacked_risk(self.under(rule)) for rule in self._finer(reserves, found)}

    def _finer(self, reserves: list[float], found: dict[Rule, Risk]) -> list[Rule]:
        """Rules on either side of the best of `reserves`; and near the best few, just short of a value."""
        auction, sign = self.auction, self.auction.side.sign
        best_first = sorted(found, key=lambda rule: -sign * found[rule].kept(sign))
        ranked = list(dict.fromkeys(rule.reserve for rule in best_first))
        best = reserves.index(ranked[0])
        neighbours = pairwise(reserves[max(best - 1, 0) : best + 2])
        rules = self._rules(sorted({between(auction, low, high) for low, high in neighbours}))
        if auction.takes_reserve:
            near_values = [near for reserve in ranked[:RESERVES_REFINED] for near in nearer_the_value(auction, reserve)]
            strongest = by_strength(auction)[0]
            formats = [each for each in self.formats if not pays_own_bid(auction.with_rules(each), strongest)]
            rules += [Rule(each, reserve) for each in formats for reserve in near_values]
        return [rule for rule in rules if rule not in found]

    def _rules(self, reserves: Sequence[float]) -> list[Rule]:
        return [Rule(each, reserve) for each in self.formats for reserve in reserves]

    def _leader(self, rules: Sequence[Rule], seen: dict[Rule, Risk]) -> Rule:
        sign = self.auction.side.sign

        def merit(rule: Rule) -> float:
            kept = seen[rule].kept(sign)
            if rule == self.present:
                return sign * kept
            return sign * kept - abs(kept) * (WORTH_A_RESERVE if rule.format == self.auction.format else WORTH_A_FORMAT)

        return max(rules, key=merit)
