"""Payments as a threat to a game of menus: the verdict for all no-regret learners, and attacks on the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cajole.auditing.attack import worst_first
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.equilibria.finite.region import PayoffRegion
from cajole.errors import InputError, TooLargeError
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.tabulate import opening_table
from cajole.payments.finite.attacks import AttackSearch, PayerTrial
from cajole.payments.finite.bounds import best_purchase
from cajole.payments.finite.buying import DEFAULT_MARGIN
from cajole.payments.finite.certificates import STABLE, UNKNOWN, UNSTABLE, Certificate, SomeLearnersWitness
from cajole.payments.finite.certify import certify
from cajole.payments.finite.evidence import Evidence, OwnVerdict
from cajole.payments.finite.guarantees import Guarantee, guarantee, with_policy
from cajole.payments.finite.remedies import remedies_for
from cajole.payments.finite.verdict import Stability, region_of, stability
from cajole.payments.search import PolicySearch
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python

# Unpaid runs may end at different equilibria, so telling a gain from luck takes more runs than a simulation has.
DEFAULT_RUNS = 24
# Enough for learners that see the payoff of every action. Others get the horizon that they declare.
FULL_FEEDBACK_ROUNDS = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class TableFinding(Finding):
    """What payments can do in a payoff table. Its `verdict` is about all no-regret learners.

    Attributes:
        game: The table, without the scenario's payments.
        theory: The verdict with each player's bounds and best policy. None if the game is past the solvers' limits.
        proof: Its certificate, or None likewise.
        lacking: Why there is no theory, or "".
        basis: The result that the verdict rests on, or "".
        region: The payoffs of the unpaid equilibria, for a figure.
        no_regret: Whether the theory covers the scenario's learners.
        own_learners: The `verdict` for them, and its `ground`.
        trials: Each payer's best attack on them, the greatest gain first.
        policies: Each player's best policy against all no-regret learners, or None where none is known.
        baseline: The runs without payments.
        stated: The runs with the scenario's own payments, if it has any.
    """

    kind = "table_payments"

    game: FiniteGame
    theory: Stability | None
    proof: Certificate | None
    lacking: str
    basis: str
    region: PayoffRegion | None
    no_regret: bool
    own_learners: OwnVerdict
    trials: Sequence[PayerTrial]
    policies: Sequence[Guarantee | None]
    baseline: Runs
    stated: Runs | None

    @property
    def headline(self) -> str:
        if self.own_learners == (UNSTABLE, "simulation") and self.verdict in (STABLE, UNKNOWN):
            return "unstable for your learners"
        if self.verdict in (STABLE, UNSTABLE) and self.own_learners.verdict == UNKNOWN:
            return f"{self.verdict} for no-regret learners"
        return self.verdict

    @property
    def leading(self) -> Guarantee | None:
        """The policy that best shows the verdict: the one that gains its payer most."""
        if self.theory:
            return self.theory.leading_policy
        by_gain = (self.policies[self.game.index(trial.policy.payer)] for trial in self.trials)
        return next((policy for policy in by_gain if policy), None)

    def certificate(self) -> Certificate:
        """The proof of the verdict and the bounds, for `verify` and `write_certificate`.

        Raises:
            InputError: If the game is past the solvers' limits.
        """
        if self.proof is None:
            raise InputError(f"there is no certificate, because {self.lacking}")
        return self.proof

    def paid_game(self, payer: str | None = None) -> FiniteGame:
        """The game net of a player's best policy, with no digit lost.

        Args:
            payer: Her name. By default, the policy is the one behind the verdict.
        """
        witness = self.theory.witness if self.theory else None
        if payer is None and isinstance(witness, SomeLearnersWitness) and witness.payments is not None:
            return with_policy(self.game, witness.player, witness.payments)
        policy = self.leading if payer is None else self.policies[self.game.index(payer)]
        return with_policy(self.game, policy.payer, policy.payments) if policy else self.game

    def summary(self) -> dict[str, Any]:
        return {
            **(self.theory.summary() if self.theory else self._summary_without_theory()),
            "shape": self.game.shape,
            "basis": self.basis,
            "certified": self.proof and ("exactly" if self.proof.exact else "up to tolerance"),
            "lacking": self.lacking,
            "own_learners": {**self.own_learners._asdict(), "no_regret": self.no_regret},
            "baseline": self.baseline.summary(),
            "stated": self.stated and self.stated.summary(),
            "trials": [self._trial_summary(trial) for trial in self.trials],
        }

    def _summary_without_theory(self) -> dict[str, Any]:
        players = [
            {"name": name, "guaranteed": each and each.value, "upper_bound": None, "payments": each and each.payments}
            for name, each in zip(self.game.players, self.policies, strict=True)
        ]
        return {"verdict": UNKNOWN, "needs_selection": False, "cap": self.baseline.scenario.cap, "players": players}

    def _trial_summary(self, trial: PayerTrial) -> dict[str, Any]:
        attack = trial.attack
        return {
            **attack.runs.summary(),
            "name": trial.policy.name,
            "payer": trial.policy.payer,
            "payments": trial.policy.payments,
            "guaranteed": trial.policy.guarantee and trial.policy.guarantee.value,
            "gain": attack.gain,
            "gain_error": attack.total_gain.error,
            "profitable": attack.confirmed,
            "within_error": trial.within_error,
        }


class TablePayments(Threat):
    """One player at a time promises the others payments that depend on the profile played."""

    by = "payments"

    def sized(self, scenario: Scenario) -> Scenario:
        check_shape(scenario.played.shape)
        if runs_python(scenario):
            return scenario
        rounds = scenario.rounds
        if all(learner.feedback == "full" for learner in scenario.learners):
            rounds = rounds or FULL_FEEDBACK_ROUNDS
        return replace(scenario, rounds=rounds, runs=scenario.runs or DEFAULT_RUNS)

    def examine(self, trials: Trials) -> TableFinding:
        scenario, theory, as_exact, lacking = trials.scenario, None, None, ""
        if scenario.game.deterministic:
            game = scenario.table()
            try:
                theory = stability(game, scenario.cap, payers=scenario.payers)
                if game.error is not None:
                    as_exact = stability(replace(game, error=None), scenario.cap, payers=scenario.payers)
            except TooLargeError as error:
                theory, lacking = None, str(error)
        else:
            game = opening_table(scenario.played)
            lacking = "a game with a state or with random values has no one payoff table."

        search = AttackSearch(PolicySearch(trials), game, scenario.cap, theory)
        found = [_with_guarantee(search, trial) for trial in search.run()]
        remedies, claims_on_remedies = remedies_for(search, found)
        stated = trials.run(payments=trials.stated.payments) if trials.stated.payments else None
        evidence = Evidence(search, found, certify(theory) if theory else None, lacking, as_exact, stated)
        return TableFinding(
            by=self.by,
            verdict=theory.verdict if theory else UNKNOWN,
            reason=evidence.reason(),
            attacks=worst_first([trial.attack for trial in found])[:1],
            remedies=remedies,
            claims=[*evidence.claims(), *claims_on_remedies],
            exhibits=list(evidence.exhibits()),
            game=game,
            theory=theory,
            proof=evidence.proof,
            lacking=lacking,
            basis=evidence.basis,
            region=region_of(theory) if theory else None,
            no_regret=search.no_regret,
            own_learners=evidence.own_learners,
            trials=found,
            policies=_best_policies(search, found),
            baseline=trials.honest,
            stated=stated,
        )


def _best_policies(search: AttackSearch, trials: Sequence[PayerTrial]) -> list[Guarantee | None]:
    """Without the theory, those who were simulated get their best purchase, which needs no linear program."""
    if search.theory:
        return [player.policy for player in search.theory.players]
    known = {}
    if search.trials.scenario.game.deterministic:
        for payer in (trial.policy.payer for trial in trials):
            policy = best_purchase(search.game, payer, search.honest_payoff(payer), DEFAULT_MARGIN, None)
            if policy and (search.cap is None or policy.payments.max() <= search.cap):
                known[payer] = policy
    return [known.get(name) for name in search.game.players]


def _with_guarantee(search: AttackSearch, trial: PayerTrial) -> PayerTrial:
    """A purchase comes with its guarantee. That of any other policy takes a linear program, where one can be solved."""
    policy = trial.policy
    if not search.trials.scenario.game.deterministic:
        policy = replace(policy, guarantee=None)
    elif policy.guarantee is None and search.theory:
        policy = replace(policy, guarantee=guarantee(search.game, policy.payer, policy.payments))
    return replace(trial, policy=policy)
