"""The result of an audit, and the driver that produces it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cajole.auditing.attack import Attack, Remedy, worst_first
from cajole.auditing.claims import Claim
from cajole.auditing.honest import collusion_in, honest_claims
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.engine.threads import Hardware
from cajole.results import Result
from cajole.simulation.collusion import Collusion
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import sized

FEWEST_RUNS = 4
"""With fewer, hardly any gain could be told from noise, and a threat would pass unseen."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """Who can steer the learners, what it gains them, who pays, and what stops it.

    What one threat finds, such as `worst_case` or `certificate()`, is an attribute of its finding and of the audit.

    Attributes:
        scenario: The scenario, with its rounds and runs settled.
        honest: Its runs with no leak and no payment.
        findings: By "deception" and "payments", for each question that was asked. The leading one comes first.
        context: Claims about honest play, which a reader needs before any about attackers.
        collusion: In a market, how far honest play gets from Nash towards a cartel. None where either is not known.
    """

    scenario: Scenario
    honest: Runs
    findings: Mapping[str, Finding]
    context: Sequence[Claim] = ()
    collusion: Collusion | None = None

    kind = "audit"

    @property
    def verdict(self) -> str:
        """That of the leading question: deception in a market, and payments in a table or an auction."""
        return next(iter(self.findings.values())).verdict

    @property
    def attacks(self) -> list[Attack]:
        """The best found of each kind, worst first."""
        return worst_first([attack for finding in self.findings.values() for attack in finding.attacks])

    def worst_attack(self, by: str | None = None) -> Attack | None:
        """The worst confirmed attack, or None if there is none.

        Args:
            by: "deception" or "payments", to look only at those.
        """
        return next((each for each in self.attacks if each.confirmed and by in (None, each.by)), None)

    @property
    def remedies(self) -> list[Remedy]:
        """All that were tried, against either threat."""
        return [remedy for finding in self.findings.values() for remedy in finding.remedies]

    @property
    def claims(self) -> list[Claim]:
        """All that it asserts, each marked as proved, estimated or unknown."""
        return [*self.context, *(claim for finding in self.findings.values() for claim in finding.claims)]

    def __getattr__(self, name: str) -> Any:
        for finding in vars(self).get("findings", {}).values():
            if not name.startswith("_") and hasattr(finding, name):
                return getattr(finding, name)
        raise AttributeError(f"neither this audit nor any of its findings has {name!r}")

    def summary(self) -> dict[str, Any]:
        particular: dict[str, Any] = {}
        for finding in self.findings.values():
            particular = finding.summary() | particular
        honest = self.honest.summary()
        common = {
            "verdict": self.verdict,
            "verdicts": {by: finding.verdict for by, finding in self.findings.items()},
            "headlines": {by: finding.headline for by, finding in self.findings.items()},
            "reasons": {by: finding.reason for by, finding in self.findings.items()},
            "honest": {
                **{key: honest[key] for key in ("actions", "objectives", "quantities", "standard_errors")},
                "collusion": self.collusion and self.collusion.summary(),
                "convergence": honest["convergence"],
            },
            "attacks": [attack.summary() for attack in self.attacks],
            "remedies": [remedy.summary() for remedy in self.remedies],
            "claims": [vars(claim) for claim in self.claims],
            **{key: honest[key] for key in ("rounds", "runs", "seed")},
        }
        return common | {key: value for key, value in particular.items() if key not in common}


def run_audit(scenario: Scenario, threats: Sequence[Threat], hardware: Hardware) -> Audit:
    """Examine each of `threats`, the leading one first, against one simulation of honest play."""
    for threat in threats:
        scenario = threat.sized(scenario)
    scenario = sized(scenario, hardware)
    trials = Trials(replace(scenario, runs=max(scenario.runs or 0, FEWEST_RUNS)), hardware)
    findings: dict[str, Finding] = {threat.by: threat.examine(trials) for threat in threats}
    collusion = collusion_in(trials.honest)
    context = honest_claims(trials.honest, collusion, trials.units)
    context += [claim for finding in findings.values() for claim in finding.context]
    return Audit(trials.stated, trials.honest, findings, context, collusion)
