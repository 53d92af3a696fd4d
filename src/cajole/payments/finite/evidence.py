"""What an audit of a table can say, and on what basis: its reason, its claims and its tables of evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cajole.auditing.claims import PAYMENTS_PAPER, Cell, Claim, Exhibit
from cajole.auditing.estimate import margin_of_error
from cajole.auditing.units import Units
from cajole.equilibria.finite.pure import regrets
from cajole.errors import listing
from cajole.payments.finite.attacks import MOST_PAYERS, AttackSearch, PayerTrial
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.buying import is_resolved
from cajole.payments.finite.certificates import ALLOWANCE, STABLE, UNKNOWN, UNSTABLE, Certificate
from cajole.payments.finite.statements import bounds_exhibit, error_claim, verdict_claim
from cajole.payments.finite.theorems import pareto_values
from cajole.payments.finite.verdict import Stability
from cajole.payments.stated import stated_exhibit
from cajole.simulation.runs import Runs

# A longer policy is told only as a rule. JSON has every payment.
MOST_PAYMENTS_LISTED = 12


class OwnVerdict(NamedTuple):
    """The verdict for the scenario's own learners.

    Attributes:
        verdict: "unstable", "stable" or "unknown".
        ground: What it rests on: "simulation", "guarantee", "proof" or "".
    """

    verdict: str
    ground: str


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that an audit found, to be put in words.

    Attributes:
        search: The search for attacks, with the table and the theory.
        trials: Each payer's best attack.
        proof: The theory's certificate, if there is a theory.
        lacking: Why there is none.
        as_exact: For a table with an error, the theory of the same table without it.
        stated: The runs under the scenario's own payments, if it has any.
    """

    search: AttackSearch
    trials: Sequence[PayerTrial]
    proof: Certificate | None
    lacking: str
    as_exact: Stability | None
    stated: Runs | None

    @property
    def units(self) -> Units:
        return self.search.trials.units

    @cached_property
    def own_learners(self) -> OwnVerdict:
        """The paper's Definition 1, for the scenario's learners."""
        theory = self.search.theory
        if any(trial.attack.confirmed for trial in self.trials):
            return OwnVerdict(UNSTABLE, "simulation")
        if not self.search.payers:
            return OwnVerdict(STABLE, "proof")
        if not (theory and self.search.no_regret):
            return OwnVerdict(UNKNOWN, "")
        if theory.verdict in (STABLE, UNSTABLE):
            return OwnVerdict(theory.verdict, "proof")
        if theory.game.error is None:
            for player, most in zip(theory.players, self._most_earned_unpaid, strict=True):
                if player.guaranteed > np.clip(most, player.low, player.high) + player.tolerance:
                    return OwnVerdict(UNSTABLE, "guarantee")
        return OwnVerdict(UNKNOWN, "")

    @cached_property
    def basis(self) -> str:
        """The result that the verdict rests on. Lemmas and theorems are those of Kolumbus, Halpern and Tardos."""
        theory, game = self.search.theory, self.search.game
        if theory is None or theory.verdict == UNKNOWN:
            return ""
        if not any(player.may_pay for player in theory.players):
            return "the scenario, which allows no payment"
        if theory.verdict == STABLE:
            return "the upper bound on what any policy can earn, which meets each player's worst equilibrium"
        if theory.needs_selection or theory.leading_policy is None:
            return "Definition 1, with learners that take a payment as the signal to change equilibrium"
        target, payer = theory.leading_policy.target, game.index(theory.leading_policy.payer)
        if target is None:
            return "a policy found by linear programming, which goes beyond the paper's pure outcomes"
        temptations = [table[target] for table in regrets(game.comparable)]
        if not any(temptations):
            return "Theorem 4 and Corollary 1, as corrected: the payer buys a pure Nash equilibrium"
        if len(target) == 2 and not temptations[1 - payer]:
            return "Theorem 6, as corrected: payments commit the payer's learner like a Stackelberg leader"
        if game.welfare[target] == game.welfare.max():
            return "Theorem 3, as corrected, and Lemma 5: the payer buys the outcome of highest welfare"
        return "Lemmas 4 and 5: the payer buys a pure outcome that is worth more to her than it costs"

    def reason(self) -> str:
        """The verdict in words and, where it does not settle the matter for them, what the user's learners did."""
        sentences = [self._verdict.text]
        if self._on_error and (self.search.theory is None or self.search.theory.verdict == UNKNOWN):
            sentences.append(self._on_error.text)
        if self.own_learners != (STABLE, "proof"):
            sentences.append(self._on_own_learners.text)
        return " ".join(sentences)

    def claims(self) -> Iterator[Claim]:
        yield self._verdict
        yield self._on_own_learners
        if self._on_error:
            yield self._on_error
        yield from self._on_attacks_and_error()
        if len(self.search.payers) > MOST_PAYERS:
            untried = listing(self.search.payers[MOST_PAYERS:], "and")
            yield Claim("unknown", f"Attacks by {untried}, who have least to gain, were not simulated.")
        if self.basis:
            yield Claim("proved", f"The verdict rests on {self.basis}.", PAYMENTS_PAPER)
        if self.proof:
            how = "exactly" if self.proof.exact else f"up to {float(ALLOWANCE):g} of each player's range of payoffs"
            what = "The verdict and all bounds" if self.basis else "The bounds"
            text = (
                f"{what} were checked in rational arithmetic, {how}. "
                "They assume that one player pays at a time, and that learners see payoffs net of payments. "
                "--certificate writes the proof."
            )
            yield Claim("proved", text, PAYMENTS_PAPER)
        yield from self._on_sharing()

    def exhibits(self) -> Iterator[Exhibit]:
        if len(self.trials) > 1:
            yield self._trials_exhibit()
        if self.stated:
            yield stated_exhibit(self.search.trials, self.stated)
        if self.search.theory:
            yield bounds_exhibit(self.search.theory, PAYMENTS_PAPER)
        if self.trials and np.count_nonzero(self.trials[0].policy.payments) <= MOST_PAYMENTS_LISTED:
            yield self._policy_exhibit(self.trials[0])

    @cached_property
    def _verdict(self) -> Claim:
        if self.search.theory is None:
            return Claim("unknown", f"Nothing is proved about payments here, because {self.lacking}")
        return verdict_claim(self.search.theory, self.units, exactly=self.proof is None or self.proof.exact)

    @cached_property
    def _on_error(self) -> Claim | None:
        if self.search.theory is None or self.as_exact is None:
            return None
        return error_claim(self.search.theory, self.as_exact, self.units)

    @cached_property
    def _most_earned_unpaid(self) -> np.ndarray:
        payoffs = self.search.trials.honest.realised_payoffs
        return payoffs.mean(axis=0) + margin_of_error(payoffs)

    @cached_property
    def _on_own_learners(self) -> Claim:
        verdict, ground = self.own_learners
        horizon = self.units.span(self.search.trials.honest.rounds)
        if ground == "simulation":
            attack = next(trial.attack for trial in self.trials if trial.attack.confirmed)
            text = f"With your learners, {attack.attackers[0]} gains {self.units.rate(attack.total_gain)} by paying."
            if not self.search.no_regret:
                text += " They are not known to be no-regret, so the proofs do not cover them."
            return Claim("estimated", text)
        if not self.search.payers:
            return Claim("proved", "Nobody can pay anyone, whatever the learners.")
        if verdict == STABLE:
            return Claim("proved", "Your learners are no-regret, so that holds for them in the long run.")
        if verdict == UNSTABLE:
            text = f"With your learners it pays in the long run, but no policy that was tried paid within {horizon}."
            return Claim("proved" if ground == "proof" else "estimated", text)
        if self.trials:
            text = f"No policy that was tried on your learners surely paid within {horizon}, which rules none out."
        elif not self.search.can_simulate:
            text = "No policy was tried on your learners, since that needs each action to be one number."
        else:
            text = "No policy was found that is worth trying on your learners."
        if not self.search.no_regret:
            text += " They are not known to be no-regret, and the proofs cover only no-regret learners."
        elif self.search.theory and self.search.game.error is None:
            room = max(self._room(player) for player in self.search.theory.players if player.may_pay)
            text += (
                f" Beyond what they earn unpaid, nobody can gain more than {self.units.sum(room)} {self.units.each}."
            )
        return Claim("unknown", text)

    def _room(self, player: PayerBounds) -> float:
        earned = float(np.clip(self.search.honest_payoff(player.name), player.low, player.high))
        game, room = self.search.game, player.upper_bound - earned
        return 0.0 if room <= player.tolerance and is_resolved(game, game.index(player.name)) else room

    def _on_attacks_and_error(self) -> Iterator[Claim]:
        for trial in self.trials:
            policy = f"{trial.policy.payer}'s policy"
            if trial.within_error:
                gain = self.units.rate(trial.attack.total_gain)
                text = f"{policy} gains {gain} in the table as given, but perhaps not in every one within its error."
                yield Claim("estimated", f"{text} So it is not called a threat.")
            elif trial.attack.confirmed and self.search.game.error is not None:
                yield Claim(
                    "estimated", f"{policy} also paid in the extreme tables within the error that were simulated."
                )

    def _on_sharing(self) -> Iterator[Claim]:
        """The corrected Theorem 3, at the payoffs that the learners reach unpaid."""
        game, theory = self.search.game, self.search.theory
        policy = theory.leading_policy if theory else None
        applies = self.search.no_regret and self.search.cap is None and game.error is None
        if applies and policy and policy.target is not None:
            payer, before = game.index(policy.payer), self._most_earned_unpaid
            kept = pareto_values(game, payer, before)[policy.target]
            if kept > before[payer]:
                text = (
                    f"{policy.payer} can also buy {game.label(policy.target)}, leave nobody worse off than unpaid, and "
                    f"keep {self.units.sum(kept)} {self.units.each}."
                )
                yield Claim("estimated", text, PAYMENTS_PAPER)

    def _trials_exhibit(self) -> Exhibit:
        rows: list[list[Cell]] = [
            [trial.policy.payer, trial.policy.name, trial.attack.total_gain, "yes" if trial.attack.confirmed else "no"]
            for trial in self.trials
        ]
        return Exhibit("Each payer's best policy on your learners", ["payer", "policy", "gains", "confirmed"], rows)

    def _policy_exhibit(self, trial: PayerTrial) -> Exhibit:
        game, payer, payments = self.search.game, trial.policy.payer, trial.policy.payments
        rows: list[list[Cell]] = [
            [game.label(profile), game.players[payee], payments[payee, *profile]]
            for payee, *profile in np.argwhere(payments)
        ]
        columns = ["when play is", f"{payer} pays", "amount"]
        return Exhibit("The policy that was simulated, in full", columns, rows, paper=PAYMENTS_PAPER)
