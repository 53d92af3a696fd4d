"""Each payer's best attack on the scenario's own learners: chosen on some random numbers, and measured on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cajole import progress
from cajole.auditing.attack import Attack
from cajole.auditing.trials import Trials
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.payments.families import Policy
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.buying import outcome_values
from cajole.payments.finite.candidates import Candidate, Candidates
from cajole.payments.finite.certificates import FOR_SOME, UNSTABLE
from cajole.payments.finite.rules import needs_in_words, rule_in_words
from cajole.payments.finite.table_error import survives_the_error
from cajole.payments.finite.verdict import Stability
from cajole.payments.race import FINAL, FULL_LENGTH
from cajole.payments.search import PolicySearch
from cajole.simulation.runs import Runs

MOST_PAYERS = 6


@dataclass(frozen=True, eq=False)
class PayerTrial:
    """One payer's best policy against the scenario's learners.

    Attributes:
        policy: The policy.
        attack: How it did against honest play.
        within_error: Whether it gained in the table as given, but perhaps not in all others within its error.
    """

    policy: Candidate
    attack: Attack
    within_error: bool = False


@dataclass(frozen=True, eq=False)
class AttackSearch:
    """The search for attacks in one audit.

    Attributes:
        scorer: Compares policies in the audit's scenario.
        game: The payoff table from which policies are worked out.
        cap: The most that a payer may pay one player at one profile, or None.
        theory: The bounds under that cap, if there are any.
    """

    scorer: PolicySearch
    game: FiniteGame
    cap: float | None
    theory: Stability | None

    @property
    def trials(self) -> Trials:
        return self.scorer.trials

    @cached_property
    def no_regret(self) -> bool:
        """Whether the theory covers the scenario's learners."""
        return self.trials.scenario.no_regret

    @cached_property
    def payers(self) -> list[str]:
        """Those who may pay, from the one with most to gain down."""
        if self.cap == 0 or len(self.game.players) < 2:
            return []
        hopes = {name: self._hope(name) for name in self.game.players if self.trials.scenario.may_pay(name)}
        return sorted(hopes, key=lambda name: -hopes[name])

    @property
    def can_simulate(self) -> bool:
        """Whether a table of payments can be played, which needs each action to be one number."""
        return self.trials.scenario.game.dimension == len(self.game.players)

    def run(self) -> list[PayerTrial]:
        """A trial for each of the leading payers who has a candidate, the greatest gain first."""
        if not self.can_simulate:
            return []
        candidates = [own for payer in self.payers[:MOST_PAYERS] if (own := self._candidates(payer))]
        found = []
        with progress.task("Trying policies on the learners", len(candidates)) as advance, progress.listening(None):
            for own in candidates:
                found.append(self._measured(self._best(own)))
                advance(1)
        return sorted(found, key=lambda trial: -trial.attack.gain)

    def honest_payoff(self, payer: str) -> float:
        """What she earns in a round if nobody pays."""
        return float(self.trials.honest.realised_payoffs[:, self.game.index(payer)].mean())

    def _hope(self, payer: str) -> float:
        bounds = self._bounds(payer)
        best = max(bounds.pure_value, bounds.guaranteed) if bounds else outcome_values(self.game, payer).max()
        return best - self.honest_payoff(payer)

    def _candidates(self, payer: str) -> list[Candidate]:
        index, honest = self.game.index(payer), self.trials.honest
        maker = Candidates(self.game, payer, self.cap, honest.rounds, self._bounds(payer), self.no_regret)
        # Her mean since the last record but one, which leaves out most of the learning.
        latest = float(-honest["sign"][index] * honest["objective"][:, -1, index].mean())
        return [*maker.against(latest), *self._stated(payer)]

    def _stated(self, payer: str) -> list[Candidate]:
        """Her payments in the scenario, cut at the cap. The user may know her learners better than any search."""
        scenario, index = self.trials.stated, self.game.index(payer)
        pairs = zip(scenario.payments, scenario.transfers, strict=True)
        own = [payment for payment, transfer in pairs if transfer.payer == index]
        if not (own and scenario.game.deterministic):
            return []
        receipts = replace(scenario, payments=own).table().payoffs - self.game.payoffs
        return [Candidate(payer, "as stated", receipts.clip(0, self.cap))] if receipts.max() > 0 else []

    def _best(self, candidates: Sequence[Candidate]) -> Candidate:
        if len(candidates) == 1:
            return candidates[0]
        # Where Python runs in every round, a single run takes seconds.
        sample_size = FULL_LENGTH if self.trials.honest.slow_path else FINAL
        policies = [Policy(each.name, self._payments(each)) for each in candidates]
        return candidates[int(self.scorer.gains(policies, sample_size).argmax())]

    def _measured(self, policy: Candidate) -> PayerTrial:
        units = self.trials.units
        victims = [name for name in self.game.players if name != policy.payer]
        attack = self.trials.attack(
            self.trials.run(payments=self._payments(policy)),
            by="payments",
            attackers=[policy.payer],
            victims=victims,
            rule=rule_in_words(self.game, policy, units),
            needs=needs_in_words(policy.payments, units),
        )
        if self.no_regret and (bounds := self._bounds(policy.payer)):
            attack = replace(attack, ceiling=bounds.upper_bound - self.honest_payoff(policy.payer))
        if attack.confirmed and not self._survives_the_error(policy, attack.runs):
            return PayerTrial(policy, replace(attack, confirmed=False, payback=None), within_error=True)
        return PayerTrial(policy, attack)

    def _payments(self, policy: Candidate) -> Sequence[Payment]:
        pairs = zip(self.game.players, policy.payments, strict=True)
        return [Payment(policy.payer, payee, amounts) for payee, amounts in pairs if amounts.any()]

    def _survives_the_error(self, policy: Candidate, attacked: Runs) -> bool:
        """For no-regret learners, some gain must first be proved to survive it."""
        if self.game.error is None:
            return True
        if self.theory and self.no_regret and self.theory.verdict not in (UNSTABLE, FOR_SOME):
            return False
        return survives_the_error(self.trials, self.game, policy, attacked, self._bounds(policy.payer), self.no_regret)

    def _bounds(self, payer: str) -> PayerBounds | None:
        return self.theory.players[self.game.index(payer)] if self.theory else None
