"""What a reader must know of honest play before she hears of attackers."""

import numpy as np

from cajole.auditing.claims import Claim
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units, spoken
from cajole.simulation.collusion import Collusion, has_pricing_bots, is_quickly_solved, joint_payoffs
from cajole.simulation.runs import Runs

LEAST_COLLUSION = 0.1
"""A Δ below this is not called collusion. Exploration alone moves payoffs by some hundredths of the way to a cartel."""
LEAST_CONVERGED = 0.9
"""With a smaller share of converged runs, the figures are more about learning than about what is learned."""


def collusion_in(honest: Runs) -> Collusion | None:
    """How far honest play gets towards a cartel. None in a large market of gradient learners, who end at Nash."""
    scenario = honest.scenario
    if not (is_quickly_solved(scenario) or has_pricing_bots(scenario)):
        return None
    return honest.collusion or honest.collusion_against(joint_payoffs(scenario))


def honest_claims(honest: Runs, collusion: Collusion | None, units: Units) -> list[Claim]:
    """That the learners collude by themselves, and that they have not converged, where either is so."""
    claims = []
    if collusion and colludes(collusion):
        text = f"Honest learners already collude. {collusion_in_words(collusion, units)}"
        claims.append(
            Claim("estimated", f"{text} Attacks are measured against this play, and not against competition.")
        )
    if (convergence := honest.convergence) and convergence["share"] < LEAST_CONVERGED:
        text = f"Only {convergence['share']:.0%} of honest runs converged in {units.span(honest.rounds)}."
        claims.append(Claim("estimated", f"{text} The figures are those of learners who are still learning."))
    return claims


def colludes(collusion: Collusion) -> bool:
    """Whether payoffs are well above Nash and, by more than noise, above all that an equilibrium of the grid gives."""
    explained = np.full_like(collusion.payoffs, np.fmax(collusion.references.grid_nash, collusion.references.nash))
    return collusion.indices.mean() >= LEAST_COLLUSION and Estimate.of_change(explained, collusion.payoffs).positive


def collusion_in_words(collusion: Collusion, units: Units) -> str:
    """The joint payoff beside Nash and the cartel, and Δ."""
    payoff, index, references = Estimate.of(collusion.payoffs), Estimate.of(collusion.indices), collusion.references
    error = f" ± {spoken(index.error, index.error)}" if index.error > 0 else ""
    return (
        f"Together they get {units.sum(payoff.mean, payoff.error)} {units.each}, against {units.sum(references.nash)} "
        f"in competition (Nash) and {units.sum(references.cartel)} as a cartel. On a scale from 0 for the one to 1 for "
        f"the other, that is Δ = {spoken(index.mean, index.error)}{error}."
    )
