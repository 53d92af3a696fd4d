"""The audit of a finite game: the verdict for all learners, its proof, and what the scenario's own learners do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cajole import progress
from cajole.auditing.estimate import margin_of_error
from cajole.engine.threads import Hardware
from cajole.equilibria.finite.pure import regrets
from cajole.equilibria.finite.region import PayoffRegion
from cajole.errors import InputError, TooLargeError
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.payments.families import Policy
from cajole.payments.finite.bounds import best_purchase
from cajole.payments.finite.buying import outcome_values, tolerance
from cajole.payments.finite.certificates import STABLE, UNKNOWN, UNSTABLE, Certificate, SomeLearnersWitness
from cajole.payments.finite.certify import certify
from cajole.payments.finite.guarantees import Guarantee, with_policy
from cajole.payments.finite.search import default_starts, with_wider_margins
from cajole.payments.finite.verdict import Stability, region_of, stability
from cajole.payments.tuning import PolicyTrial, figures
from cajole.results import Result
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

# Unpaid runs may end at different equilibria, so telling a gain from luck takes more runs than a simulation has.
DEFAULT_RUNS = 24
DEFAULT_ROUNDS = 20_000
MOST_PAYERS_SIMULATED = 6


@dataclass(frozen=True, eq=False)
class Confirmation:
    """A policy's guarantee in the long run, beside its simulation."""

    policy: Guarantee
    trial: PolicyTrial


@dataclass(frozen=True, eq=False, repr=False)
class FiniteAudit(Result):
    """`theory` and `proof` are None if the game is too large for them, and `lacking` then says so.

    `baseline` is the scenario without its payments, and `stated` the scenario with them, if it has any.
    """

    kind: ClassVar[str] = "finite_audit"

    scenario: Scenario
    game: FiniteGame
    theory: Stability | None
    proof: Certificate | None
    lacking: str
    baseline: Runs
    stated: Runs | None
    confirmations: Sequence[Confirmation]
    region: PayoffRegion | None

    @property
    def verdict(self) -> str:
        return self.theory.verdict if self.theory else UNKNOWN

    @property
    def no_regret(self) -> bool:
        """Whether the theory covers the scenario's own learners."""
        return all(learner.no_regret for learner in self.scenario.learners)

    @cached_property
    def policies(self) -> list[Guarantee | None]:
        """Each player's best policy. Without the theory, it is the one simulated, if any was."""
        if self.theory:
            return [player.policy for player in self.theory.players]
        tried = {each.policy.payer: each.policy for each in self.confirmations}
        return [tried.get(player) for player in self.game.players]

    @cached_property
    def leading(self) -> Guarantee | None:
        """The policy that best shows the verdict: the one that gains its payer most."""
        if not self.theory:
            return self.confirmations[0].policy if self.confirmations else None
        return self.theory.leading_policy

    @property
    def basis(self) -> str:
        """The result that the verdict rests on. Lemmas and theorems are those of Kolumbus, Halpern and Tardos."""
        if self.scenario.cap == 0:
            return "the cap, which allows no payment"
        if self.verdict == STABLE:
            return "the upper bound on what any policy can earn, which meets each player's worst equilibrium"
        if self.verdict == UNKNOWN or self.theory is None:
            return ""
        if self.theory.needs_selection or self.leading is None:
            return "Definition 1, with learners that take a payment as the signal to change equilibrium"
        if (target := self.leading.target) is None:
            return "a policy found by linear programming, which goes beyond the paper's pure outcomes"
        temptations = [table[target] for table in regrets(self.game.comparable)]
        if not any(temptations):
            return "Theorem 4 and Corollary 1, as corrected: the payer buys a pure Nash equilibrium"
        if len(target) == 2 and not temptations[1 - self.game.index(self.leading.payer)]:
            return "Theorem 6, as corrected: payments commit the payer's agent like a Stackelberg leader"
        if self.game.welfare[target] == self.game.welfare.max():
            return "Theorem 3, as corrected, and Lemma 5: the payer buys the outcome of highest welfare"
        return "Lemmas 4 and 5: the payer buys a pure outcome that is worth more to her than it costs"

    @cached_property
    def own_learners(self) -> tuple[str, str]:
        """Definition 1 for the scenario's learners: "unstable", "stable" or "unknown", and on what ground."""
        if any(each.trial.is_profitable for each in self.confirmations):
            return UNSTABLE, "simulation"
        if not self.no_regret or not self.theory:
            return UNKNOWN, ""
        if self.verdict in (STABLE, UNSTABLE):
            return self.verdict, "proof"
        payoffs = self.baseline["payoffs"]
        for player, most in zip(self.theory.players, payoffs.mean(0) + margin_of_error(payoffs), strict=True):
            if player.guaranteed > np.clip(most, player.low, player.high) + player.tolerance:
                return UNSTABLE, "guarantee"
        return UNKNOWN, ""

    def certificate(self) -> Certificate:
        """What `verify` checks."""
        if self.proof is None:
            raise InputError(f"there is no certificate, because {self.lacking}")
        return self.proof

    def paid_game(self, payer: str | None = None) -> FiniteGame:
        """The game under a player's best policy or, by default, under the one behind the verdict."""
        witness = self.theory and self.theory.witness
        if payer is None and isinstance(witness, SomeLearnersWitness) and witness.payments is not None:
            return with_policy(self.game, witness.player, witness.payments)
        policy = self.leading if payer is None else self.policies[self.game.index(payer)]
        return with_policy(self.game, policy.payer, policy.payments) if policy else self.game

    def summary(self) -> dict[str, Any]:
        players = [
            {"name": name, "guaranteed": each and each.value, "upper_bound": None, "payments": each and each.payments}
            for name, each in zip(self.game.players, self.policies, strict=True)
        ]
        without = {"verdict": UNKNOWN, "needs_selection": False, "cap": self.scenario.cap, "players": players}
        return {
            **(self.theory.summary() if self.theory else without),
            "shape": self.game.shape,
            "basis": self.basis,
            "certified": self.proof and ("exactly" if self.proof.exact else "up to tolerance"),
            "lacking": self.lacking,
            "own_learners": dict(zip(("verdict", "ground"), self.own_learners, strict=True), no_regret=self.no_regret),
            "baseline": figures(self.baseline),
            "stated": self.stated and figures(self.stated),
            "trials": [
                {**each.trial.summary(), "guaranteed": each.policy.value, "payments": each.policy.payments}
                for each in self.confirmations
            ],
            **{name: self.baseline.attributes[name] for name in ("rounds", "runs", "seed")},
        }


def audit_finite(scenario: Scenario, hardware: Hardware = Hardware()) -> FiniteAudit:
    """Audit the scenario's game, as it is without the scenario's payments."""
    game, theory, lacking = scenario.table(paid=False), None, ""
    scenario = replace(scenario, rounds=scenario.rounds or DEFAULT_ROUNDS, runs=scenario.runs or DEFAULT_RUNS)
    unpaid = replace(scenario, payments=())
    baseline = simulate_scenario(unpaid, hardware)
    stated = simulate_scenario(scenario, hardware) if scenario.payments else None
    try:
        theory = stability(game, scenario.cap)
    except TooLargeError as error:
        lacking = str(error)
    policies, confirmations = [each for each in _policies_to_try(game, theory, baseline) if each.payments.any()], []
    with progress.task("Trying policies on the learners", len(policies)) as advance, progress.listening(None):
        for policy in policies:
            named = _as_policy(game, policy)
            simulation = simulate_scenario(replace(unpaid, payments=named.payments), hardware)
            confirmations.append(Confirmation(policy, PolicyTrial(policy.payer, named, simulation, baseline)))
            advance(1)
    confirmations.sort(key=lambda each: -each.trial.gain)
    proof = certify(theory) if theory else None
    region = region_of(theory) if theory else None
    return FiniteAudit(scenario, game, theory, proof, lacking, baseline, stated, confirmations, region)


def _policies_to_try(game: FiniteGame, theory: Stability | None, baseline: Runs) -> Iterator[Guarantee]:
    """The policies of the players with most to gain, with margins that the learners can notice in the time they have.

    A margin m costs m a round, and about 1 / (m^2 T) more while it goes unnoticed, so T^(-1/3) is near the best.
    """
    scenario, margin = baseline.scenario, baseline.attributes["rounds"] ** (-1 / 3)
    earned = fallback = baseline["payoffs"].mean(0)
    if theory is None:
        hopes = np.array([outcome_values(game, player).max() for player in game.players])
    else:
        hopes = np.array([max(player.pure_value, player.guaranteed) for player in theory.players])
        fallback = np.array([player.low for player in theory.players])
        if all(learner.no_regret for learner in scenario.learners):
            # What they earn outside the range of the equilibria fades with time.
            earned = earned.clip(fallback, [player.high for player in theory.players])
    for payer in np.argsort(earned - hopes)[:MOST_PAYERS_SIMULATED].tolist():
        if theory and (best := theory.players[payer].policy).target is None and best.payments.any():
            gentle = with_wider_margins(game, best, margin, scenario.cap) if default_starts(game) else best
            yield gentle if gentle.value > (best.value + fallback[payer]) / 2 else best
        # A purchase that beats only her worst equilibrium is tried too, to confirm the verdict's guarantee.
        for to_beat in (earned[payer], fallback[payer]):
            if bought := best_purchase(
                game, game.players[payer], to_beat + tolerance(game, payer), margin, scenario.cap
            ):
                yield bought
                break


def _as_policy(game: FiniteGame, policy: Guarantee) -> Policy:
    payer = policy.payer
    payments = [
        Payment(payer, payee, paid) for payee, paid in zip(game.players, policy.payments, strict=True) if paid.any()
    ]
    return Policy("mixed target" if policy.target is None else f"buy {game.label(policy.target)}", payments)
