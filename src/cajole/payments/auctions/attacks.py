"""The attacks on an auction under one set of rules: searched on some random numbers, and measured on others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cajole import progress
from cajole.auditing.attack import Attack, Scope, in_words, scope_of
from cajole.auditing.trials import Trials
from cajole.games.auction import Auction
from cajole.payments.auctions.effort import Effort
from cajole.payments.auctions.families import auction_families
from cajole.payments.auctions.policies import paper_policy
from cajole.payments.auctions.rivalry import NoClosedForm, by_strength, contenders, usual_margin
from cajole.payments.families import Policy, PolicyFamily
from cajole.payments.profiles import stated_profile, within_cap
from cajole.payments.race import FINAL, MEDIUM
from cajole.payments.search import PolicySearch
from cajole.simulation.runs import Runs

STATED = "as stated"
RIVALS_SEARCHED = 2
"""Beside the strongest bidder, this many of those whose first tries went best get a search, of half the trials."""
WINNERS_TRIED = 2
MOST_STATED_PAYERS = 10
LONGEST_FORMULA_QUOTED = 80


class EvaluatedPolicy(NamedTuple):
    """A policy, and what came of it against honest play."""

    policy: Policy
    attack: Attack


class PaperPolicy(NamedTuple):
    """The paper's policy for the strongest bidder, or why there is none."""

    policy: Policy | None
    why_none: str = ""


@dataclass(frozen=True, eq=False)
class AuctionAttacks:
    """The search for attacks on one auction.

    Attributes:
        search: Compares policies in its scenario.
        effort: How hard to search.
        every_scope: Whether to search apart for an attack on one rival and on several, if the winners lack either.
        winners: The policies that won earlier searches, under this rule or another, to which these searches add. What
            works for one bidder or reserve is a good start for the next.
    """

    search: PolicySearch
    effort: Effort
    every_scope: bool = False
    winners: list[Policy] = field(default_factory=list)

    @property
    def trials(self) -> Trials:
        return self.search.trials

    @property
    def auction(self) -> Auction:
        return self.trials.scenario.game

    @cached_property
    def strongest(self) -> int:
        """The position of the strongest bidder, of those who may pay if any may."""
        order = by_strength(self.auction)
        return next(filter(self._may_pay, order), order[0])

    @cached_property
    def families(self) -> dict[int, list[PolicyFamily]]:
        """By position, those of the strongest bidder, and of the others who have most at stake and somebody to pay."""
        auction, found = self.auction, dict[int, list[PolicyFamily]]()

        def priority(bidder: int) -> tuple[bool, float]:
            stake = auction.most_units[bidder] * usual_margin(auction, bidder, auction.limit)
            return bidder != self.strongest, -stake

        for payer in sorted(filter(self._may_pay, contenders(auction)), key=priority):
            if len(found) == self.effort.payers:
                break
            if own := auction_families(self.trials.scenario, payer, thorough=self.effort.thorough):
                found[payer] = own
        return found

    def first_tries(self, payer: int) -> tuple[Policy, float]:
        """The best of the starts of her families in a short run, and what it gained her."""
        starts = [each.member(each.shares(start)) for each in self._informed(payer) for start in each.starts]
        gains = np.nan_to_num(self.search.gains(starts, MEDIUM), nan=-np.inf)
        return starts[gains.argmax()], float(gains.max())

    @cached_property
    def searched(self) -> list[Policy]:
        """The best policy of each bidder who has one that seems to gain."""
        policies, half = list[Policy](), math.ceil(self.effort.trials / 2)
        with progress.task("Searching for attacks", len(self.families) + 1) as advance, progress.part_of(advance, 1):
            for payer, trials in self._trials_by_payer(half):
                if policy := self.search.best(self._informed(payer), trials):
                    policies.append(policy)
                    self.winners.append(policy)
            return policies + (self._of_missing_scopes(policies, half) if self.every_scope else [])

    @cached_property
    def paper(self) -> PaperPolicy:
        if self.trials.scenario.cap == 0 or not self._may_pay(by_strength(self.auction)[0]):
            return PaperPolicy(None, "the scenario does not let the strongest bidder pay.")
        try:
            return PaperPolicy(paper_policy(self.auction))
        except NoClosedForm as reason:
            return PaperPolicy(None, str(reason))

    @cached_property
    def tried(self) -> list[EvaluatedPolicy]:
        """The searched policies, the paper's and each payer's stated one, and then the ring, all measured afresh."""
        policies = [each for each in (*self.searched, self.paper.policy, *self._stated()) if each is not None]
        with progress.task("Measuring the attacks", len(policies) + 1) as advance, progress.part_of(advance, 1):
            tried = list(map(self._measured, policies))
            gaining = sorted((each for each in tried if each.attack.confirmed), key=lambda each: -each.attack.gain)
            ring = self.ring([each.policy for each in gaining])
            return [*tried, self._measured(ring)] if ring else tried

    def ring(self, policies: Sequence[Policy]) -> Policy | None:
        """Each payer's first of `policies`, all at once. None unless there are several payers.

        Since each would gain alone, such a ring needs no agreement.
        """
        members: dict[int, Policy] = {}
        for policy in policies:
            if len(payers := policy.payers_in(self.auction)) == 1:
                members.setdefault(payers[0], policy)
        if len(members) < 2:
            return None
        names = in_words(self._names(sorted(members)))
        first = next(iter(members.values()))
        rule = f"{names} pay rivals at once, and each would gain even alone. For example, {first.rule}"
        payments = [payment for policy in members.values() for payment in policy]
        return Policy("ring", payments, rule, max(policy.largest for policy in members.values()))

    def _may_pay(self, bidder: int) -> bool:
        return self.trials.scenario.may_pay(self.auction.names[bidder])

    def _informed(self, payer: int) -> list[PolicyFamily]:
        return [family.starting_from(self.winners[-WINNERS_TRIED:]) for family in self.families[payer]]

    def _trials_by_payer(self, half: int) -> Iterator[tuple[int, int]]:
        """The first payer gets all the trials. The others are ranked after her search, by how their starts do."""
        if not self.families:
            return
        first, *others = self.families
        yield first, self.effort.trials
        if len(others) > RIVALS_SEARCHED:
            others.sort(key=lambda payer: -self.first_tries(payer)[1])
        for rank, payer in enumerate(others):
            yield payer, half if rank < RIVALS_SEARCHED else 1

    def _of_missing_scopes(self, policies: Sequence[Policy], trials: int) -> list[Policy]:
        """The policies with which the bidder who gains most attacks one rival, or several, where no winner does."""
        if not policies:
            return []
        payer = policies[int(self.search.gains(policies, FINAL).argmax())].payers_in(self.auction)[0]
        found = []
        for scope in sorted({"pair", "all-rivals"} - set(map(self._scope, policies))):
            own = [each for each in self.families[payer] if self._scope(each.member([0] * len(each.ranges))) == scope]
            if policy := self.search.best(own, trials):
                found.append(policy)
        return found

    def _scope(self, policy: Policy) -> Scope:
        return scope_of(policy.payers_in(self.auction), policy.payees_in(self.auction))

    def _stated(self) -> Iterator[Policy]:
        """Each payer's payments in the scenario and, if several pay, all of them together."""
        scenario = self.trials.stated
        own = [policy.payments for policy in stated_profile(scenario) if policy.payments]
        together = [scenario.payments] if len(own) > 1 else []
        for payments in [*own[:MOST_STATED_PAYERS], *together]:
            yield Policy(STATED, payments, self._stated_rule(Policy(STATED, payments)))

    def _stated_rule(self, policy: Policy) -> str:
        payers, payees = self._names(policy.payers_in(self.auction)), self._names(policy.payees_in(self.auction))
        verb = "pays" if len(payers) == 1 else "pay"
        rule = f"{in_words(payers)} {verb} {in_words(payees)} as the scenario states"
        formula, *others = {payment.amount if isinstance(payment.amount, str) else "" for payment in policy}
        is_quoted = not others and 0 < len(formula) <= LONGEST_FORMULA_QUOTED
        return f"{rule}: {formula}." if is_quoted else f"{rule}."

    def _measured(self, policy: Policy) -> EvaluatedPolicy:
        scenario, units, rule = self.trials.scenario, self.trials.units, policy.rule
        if scenario.cap is not None and policy.largest > scenario.cap:
            rule += f" Each payment is cut at the cap of {units.price(scenario.cap)}."
        runs = self.trials.run(payments=within_cap(scenario, policy))
        attackers, victims = self._names(policy.payers_in(self.auction)), self._names(policy.payees_in(self.auction))
        attack = self.trials.attack(runs, "payments", attackers, victims, rule, self._needs(runs))
        return EvaluatedPolicy(policy, attack)

    def _needs(self, runs: Runs) -> str:
        units = self.trials.units
        flow = units.sum(runs["transfers"].sum(axis=(1, 2)).mean())
        return f"sight of rivals' {self.auction.side.bid}s, and payments of {flow} {units.each} to their learners"

    def _names(self, positions: Sequence[int]) -> list[str]:
        return [self.auction.names[position] for position in positions]


def worst_for_operator(tried: Sequence[EvaluatedPolicy]) -> EvaluatedPolicy | None:
    """Of the confirmed attacks, the one that leaves the least revenue or the highest bill."""
    return max((each for each in tried if each.attack.confirmed), key=lambda each: each.attack.rank, default=None)
