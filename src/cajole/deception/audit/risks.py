"""The table of who can steer whom: a row for each stated leak, or else for each ordered pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cajole.auditing.attack import Attack
from cajole.deception.attacks.evaluation import Evaluation
from cajole.deception.attacks.plans import Plan, simplest
from cajole.deception.audit.limits import Limits, Matrices
from cajole.simulation.scenario import Scenario

GainBasis = Literal["stated", "searched", "screened", "closed", "simulated"]


@dataclass(frozen=True, eq=False)
class PairRisk:
    """What one deceiver does to one victim. A benefit is positive for who is better off, and None if not judged.

    Attributes:
        deceiver: Her name.
        victim: The same.
        gain: The paper's coefficient: a number, or a matrix by her coordinates and the signal's. 0 if none pays.
        benefit: Hers at the deceptive equilibrium, against Nash. Where theory does not cover the scenario, as realised.
        realised_benefit: Hers as simulated, which counts the price of injecting.
        victim_benefit: The victim's, like `benefit`.
        basis: The gain is "stated", "searched" by simulation, or "screened" with many pairs at once. The leak may be
            proved "closed", and all is "simulated" where theory does not cover the scenario.
        changes: By named quantity, its simulated change. None if the pair was not simulated.
        reason: Why a figure is None.
    """

    deceiver: str
    victim: str
    gain: Any
    benefit: float | None
    realised_benefit: float | None
    victim_benefit: float | None
    basis: GainBasis
    changes: Mapping[str, float] | None = None
    reason: str | None = None

    @classmethod
    def harmless(cls, deceiver: str, victim: str, basis: GainBasis) -> "PairRisk":
        """A pair whose deceiver does best to inject nothing."""
        return cls(deceiver, victim, 0.0, 0.0, 0.0, 0.0, basis)

    @classmethod
    def not_judged(cls, deceiver: str, victim: str, basis: GainBasis, reason: str) -> "PairRisk":
        """A pair that has no figures, for that `reason`."""
        return cls(deceiver, victim, None, None, None, None, basis, reason=reason)

    @property
    def pays(self) -> bool:
        """Whether the deceiver is seen to gain."""
        return (self.realised_benefit or 0.0) > 0

    def as_measured(self, attack: Attack) -> "PairRisk":
        """The row with the finer figures of `attack`, which has its gain."""
        changes = {name: change.mean for name, change in attack.changes.items()}
        row = replace(self, realised_benefit=attack.gain, changes=changes)
        if self.basis == "simulated":
            return replace(row, benefit=attack.gain, victim_benefit=attack.gains[self.victim].mean)
        return row


def by_benefit(risks: Sequence[PairRisk]) -> list[PairRisk]:
    """The worst first. One that was not judged stands where its realised benefit puts it, since it may be as bad."""

    def benefit(risk: PairRisk) -> float:
        known = risk.realised_benefit if risk.benefit is None else risk.benefit
        return known or 0.0

    return sorted(risks, key=benefit, reverse=True)


def risks_of(
    simulated: Sequence[tuple[Evaluation, GainBasis]], limits: Limits, measures: Sequence[str]
) -> list[PairRisk]:
    """A row for each simulated plan of one link, with its equilibrium."""
    couplings = [couplings_of(each.plan, limits.scenario) for each, _ in simulated]
    outcomes, risks = limits.under(couplings, [each.played.actions.mean(axis=0) for each, _ in simulated]), []
    for (evaluation, basis), outcome in zip(simulated, outcomes, strict=True):
        ((link, gain),) = evaluation.plan.gains.items()
        benefits = evaluation.gains if limits.missing else limits.benefits(outcome)
        risks.append(
            PairRisk(
                deceiver=link.leak.deceiver,
                victim=link.leak.victim,
                gain=np.asarray(simplest(gain)).tolist(),
                benefit=None if benefits is None else float(benefits[link.deceiver]),
                realised_benefit=float(evaluation.gains[link.deceiver]),
                victim_benefit=None if benefits is None else float(benefits[link.victim]),
                basis="simulated" if limits.missing else basis,
                changes=dict(zip(measures, evaluation.changes.tolist(), strict=True)),
                reason="no stable deceptive equilibrium was found at this strength" if benefits is None else None,
            )
        )
    return risks


def couplings_of(plan: Plan, scenario: Scenario) -> Matrices | None:
    """Those of a plan of one link."""
    ((link, gain),) = plan.gains.items()
    coupling = link.coupling(scenario, gain)
    return None if coupling is None else {(link.deceiver, link.victim): coupling}
