"""Deception in a market where some players dither and others pick from menus."""

from dataclasses import replace

from cajole.auditing.attack import worst_first
from cajole.auditing.claims import Claim
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.deception.audit.threat import DitherDeception
from cajole.deception.menus.screening import choosers, stated_leaks
from cajole.deception.menus.threat import ReplyDeception
from cajole.simulation.scenario import Scenario

GRAVEST_FIRST = ("exploitable", "inconclusive", "immune")
ACROSS = (
    "A leak between a player who dithers and one who picks from a list was not judged. To judge it, give both a `grid`."
)


class MixedDeception(Threat):
    """Each group is examined among itself, with the other as bystanders. The graver finding leads."""

    by = "deception"

    def sized(self, scenario: Scenario) -> Scenario:
        return DitherDeception().sized(scenario)

    def examine(self, trials: Trials) -> Finding:
        findings = [_confined(threat.examine(trials), group) for group, threat in _threats(trials.stated).items()]
        lead, *others = sorted(findings, key=_gravity)
        for other in others:
            lead = replace(
                lead,
                attacks=worst_first([*lead.attacks, *other.attacks]),
                claims=list(dict.fromkeys([*lead.claims, *other.claims])),
                exhibits=[*lead.exhibits, *other.exhibits],
                reason=lead.reason if lead.verdict == "exploitable" else f"{lead.reason} {other.reason}",
            )
        if trials.stated.leaks:
            return lead
        if lead.verdict != "exploitable":
            lead = replace(lead, verdict="inconclusive", reason=f"{lead.reason} {ACROSS}")
        return replace(lead, claims=[*lead.claims, Claim("unknown", ACROSS)])


def _threats(scenario: Scenario) -> dict[str, Threat]:
    """By group of players, those that the stated leaks call for or, if there are none, that have a pair of players."""
    on_menus = len(stated_leaks(scenario))
    threats: dict[str, Threat] = {}
    if not scenario.leaks or on_menus < len(scenario.leaks):
        threats["those who dither"] = DitherDeception()
    if on_menus or (not scenario.leaks and len(choosers(scenario)) > 1):
        threats["those who pick from a list"] = ReplyDeception()
    return threats


def _confined(finding: Finding, group: str) -> Finding:
    """A finding that all are safe speaks only of its own `group`, and here it must say so."""
    if finding.verdict != "immune":
        return finding
    reason = f"Among {group}: {finding.reason}"
    claims = [replace(claim, text=reason) if claim.text == finding.reason else claim for claim in finding.claims]
    return replace(finding, reason=reason, claims=claims)


def _gravity(finding: Finding) -> tuple[int, float]:
    stakes = [attack.rank for attack in finding.attacks if attack.confirmed]
    return GRAVEST_FIRST.index(finding.verdict), -max(stakes, default=0.0)
