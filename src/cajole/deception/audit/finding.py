"""What the audit of deception among learners who dither found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cajole.auditing.attack import Attack
from cajole.auditing.threat import Finding
from cajole.deception.attacks.strongest import GainCurve, gain_curve
from cajole.deception.audit.limits import Agreement
from cajole.deception.audit.remedies import DefenceTrial
from cajole.deception.audit.risks import PairRisk
from cajole.deception.defences import DRAFT, defence_summary
from cajole.deception.theory.solution import DeceptionSolution
from cajole.equilibria.continuous.cartel import Outcome
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

THEORY_KEYS = ("leaks", "constants", "bounds", "sharp_bounds", "error_law", "other_equilibria")


class Trial(NamedTuple):
    """A simulation beside theory.

    Attributes:
        runs: The simulation.
        predicted: The equilibrium that theory gives its learners, or None.
        agreement: Whether the runs ended there, or None.
        attack: The runs as an attack. None for honest play.
    """

    runs: Runs
    predicted: Outcome | None
    agreement: Agreement | None
    attack: Attack | None = None


class StrengthCurve(NamedTuple):
    """One pair, simulated at several multiples of a gain.

    Attributes:
        strengths: The size of each gain, with its sign.
        gains: By strength and player, how much better off she is. NaN where the deceiver has no room.
    """

    strengths: np.ndarray
    gains: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class DeceptionFinding(Finding):
    """Who can steer whom by echoing her dither. Each attribute is also one of the audit.

    Attributes:
        scenario: The scenario, with its radii and starts stated.
        threats: A row for each stated leak, judged alone at its gain, or else for each ordered pair. Worst first.
        worst_case: The pair with the highest benefit, among those rows and the best gains found for stated leaks.
        trials: `"honest"` play and, if there are leaks, the scenario as `"stated"`.
        evidence: The trial of each attack.
        outcomes: The equilibria `"nash"`, `"stated"` and `"worst_case"`, where they were found. Where theory does not
            cover the scenario, what the learners ended with.
        joint_optimum: What a cartel would choose, if all objectives are payoffs and the game is not large.
        guarantee: For each of `outcomes`, "global" if learners reach it from any start, or else "local".
        theory: The paper's constants and bounds for the stated leaks or else the worst case, if the game is not large.
        missing_theory: Why the audit rests on simulation alone, if it does.
        strength_curve: The worst case at other strengths.
    """

    remedies: Sequence[DefenceTrial]
    scenario: Scenario
    threats: Sequence[PairRisk]
    worst_case: PairRisk | None
    trials: Mapping[str, Trial]
    evidence: Sequence[Trial]
    outcomes: Mapping[str, Outcome]
    joint_optimum: Outcome | None
    guarantee: Mapping[str, str]
    theory: DeceptionSolution | None
    missing_theory: str | None
    strength_curve: StrengthCurve | None

    kind = "dither"

    @property
    def defences(self) -> list[DefenceTrial]:
        """For each defence, its worst result against the leak that was audited."""
        drafts = {each.name for each in self.remedies if each.covers == DRAFT}
        audited = (each for each in self.remedies if each.covers == DRAFT or each.name not in drafts)
        return list({each.name: each for each in audited}.values())

    @property
    def recommended(self) -> list[str]:
        """The defences that stop the attack, however its attacker adapts."""
        return [each.name for each in self.defences if each.outcome == "works"]

    @property
    def benefits(self) -> np.ndarray:
        """The threats' benefits, with a row for each deceiver and a column for each victim. NaN if there is none."""
        game = self.scenario.game
        table = np.full((len(game.names), len(game.names)), np.nan)
        for risk in reversed(self.threats):
            table[game.index(risk.deceiver), game.index(risk.victim)] = np.nan if risk.benefit is None else risk.benefit
        return table

    @cached_property
    def curve(self) -> GainCurve | None:
        """Equilibria against a scalar gain, for the worst case's pair. It is solved when first asked for."""
        if self.missing_theory or not self.worst_case:
            return None
        return gain_curve(replace(self.scenario, payments=()), self.worst_case.deceiver, self.worst_case.victim)

    def summary(self) -> dict[str, Any]:
        outcomes = {**self.outcomes, **({"joint_optimum": self.joint_optimum} if self.joint_optimum else {})}
        theory = self.theory.summary() if self.theory else None
        return {
            "threats": list(map(vars, self.threats)),
            "worst_case": self.worst_case and vars(self.worst_case),
            "outcomes": {name: self._named(outcome) for name, outcome in outcomes.items()},
            "guarantee": self.guarantee,
            "trials": {name: self._trial(trial) for name, trial in self.trials.items()},
            "evidence": list(map(self._trial, self.evidence)),
            "defences": list(map(_defence, self.defences)),
            "recommended": self.recommended,
            "theory": theory and {key: theory[key] for key in THEORY_KEYS},
            "missing_theory": self.missing_theory,
            "radii": self.scenario.named_radii,
            "restarted": False,
        }

    def _named(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        runs = self.trials["honest"].runs
        labels = {"actions": runs["coordinate"], "objectives": runs["player"], "quantities": runs["measure"]}
        return {key: dict(zip(names, getattr(outcome, key), strict=True)) for key, names in labels.items()}

    def _trial(self, trial: Trial) -> dict[str, Any]:
        simulated = trial.runs.summary()
        described = {
            "leaks": trial.runs.scenario.attack_document()["leaks"],
            "predicted": trial.predicted and self._named(trial.predicted),
            "simulated": {key: simulated[key] for key in ("actions", "objectives", "quantities", "standard_errors")},
            "agreement": trial.agreement,
        }
        if trial.attack:
            described |= {"benefit": vars(trial.attack.total_gain), "confirmed": trial.attack.confirmed}
        return described


def _defence(trial: DefenceTrial) -> dict[str, Any]:
    return defence_summary(trial) | {key: trial.summary()[key] for key in ("remains", "displaced")}
