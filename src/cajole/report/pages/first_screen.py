"""The first screen of an audit, for a reader who knows no theory: what can happen, what it takes, and what to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from cajole.auditing.attack import MOST_NAMED, Attack, Remedy
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.games.game import OUTSIDERS
from cajole.report.page import Block, Verdict
from cajole.report.wording import per_cent

if TYPE_CHECKING:
    from cajole.auditing.result import Audit
    from cajole.auditing.threat import Finding

WHOLE_SHARE = 0.95
"""A remedy that removes this share of the harm is said to remove it."""

TONES: dict[str, Literal["danger", "caution", "safe"]] = {
    "exploitable": "danger",
    "unstable": "danger",
    "unstable-for-some-learners": "danger",
    "immune": "safe",
    "stable": "safe",
}
_QUESTIONS = {"deception": "Deception", "payments": "Side payments"}
_OUTSIDE_LOSSES = {
    "consumer_surplus": "Consumers could lose",
    "revenue": "Revenue could fall by",
    "bill": "The bill could rise by",
}


@dataclass(frozen=True)
class FirstScreen:
    audit: Audit

    @cached_property
    def units(self) -> Units:
        return Units.of(self.audit.scenario.units)

    def verdict(self) -> Verdict:
        """The worst that either question found, with the remedy to recommend."""
        findings = self.audit.findings
        if worst := self.audit.worst_attack():
            finding = findings[worst.by]
            remedy = finding.best_remedy()
            advice = f"{remedy.action} {self._effect(remedy)}" if remedy else "No remedy that was tried stops that."
            return Verdict(finding.headline, f"{self._harm(worst)} {advice}", "danger")
        gravest = min(findings.values(), key=lambda each: ["danger", "caution", "safe"].index(_tone(each)))
        return Verdict(gravest.headline, gravest.reason, _tone(gravest))

    def dangers(self) -> list[Block]:
        """A paragraph for each question, the one behind the verdict first."""
        worst, findings = self.audit.worst_attack(), list(self.audit.findings.values())
        findings.sort(key=lambda finding: worst is None or finding.by != worst.by)
        if not worst and len(findings) == 1:
            return []
        return [f"{_QUESTIONS[each.by]}: {each.headline.replace('-', ' ')}. {self._danger(each)}" for each in findings]

    def advice(self) -> list[Block]:
        """For each confirmed threat, the best remedy against each form of attack that was tried."""
        lines: list[Block] = []
        for finding in self.audit.findings.values():
            if not self.audit.worst_attack(finding.by):
                continue
            for covers in dict.fromkeys(remedy.covers for remedy in finding.remedies):
                remedy = finding.best_remedy(covers)
                told = (
                    f"{remedy.action} {self._effect(remedy)}" if remedy else "No remedy that was tried is seen to help."
                )
                lines.append(f"Against {covers}: {told}")
        return lines

    def _danger(self, finding: Finding) -> str:
        if not (attack := self.audit.worst_attack(finding.by)):
            return finding.reason
        gain, who = attack.total_gain, listing(attack.attackers, "and", MOST_NAMED)
        verb = "gains" if len(attack.attackers) == 1 else "together gain"
        words = [attack.rule, f"{who} {verb} {self._amount(gain, self._level(attack.attackers))}."]
        if attack is not self.audit.worst_attack():
            words.append(self._harm(attack))
        words.append(f"It takes {attack.needs}")
        words[-1] += f", and pays within {self.units.span(attack.payback)}." if attack.payback else "."
        if attack.control and attack.control.mean > gain.mean - gain.margin - attack.control.margin:
            words.append("As much can be gained without the leak, by commitment alone, so secrecy will not stop it.")
        return " ".join(words)

    def _harm(self, attack: Attack) -> str:
        """Who loses most: those outside the game if they lose at all, since they cannot defend themselves."""
        honest = self.audit.honest
        levels = dict(zip(honest["measure"].tolist(), honest.realised_quantities.mean(axis=0), strict=True))
        for name, sign in OUTSIDERS.items():
            if name in attack.changes and attack.changes[name].significant and sign * attack.changes[name].mean < 0:
                return f"{_OUTSIDE_LOSSES[name]} {self._amount(attack.changes[name], levels[name])}."
        losers = sorted(
            (name for name, gain in attack.gains.items() if gain.negative), key=lambda name: attack.gains[name].mean
        )
        if losers:
            return f"{losers[0]} could lose {self._amount(attack.gains[losers[0]], self._level(losers[:1]))}."
        who = listing(attack.attackers, "and", MOST_NAMED)
        gain = self._amount(attack.total_gain, self._level(attack.attackers))
        return f"{who} could gain {gain} by steering the learners, at no loss to any other player."

    def _level(self, players: Sequence[str]) -> float:
        game = self.audit.scenario.game
        return float(self.audit.honest.realised_payoffs[:, list(map(game.index, players))].mean(axis=0).sum())

    def _amount(self, change: Estimate, level: float) -> str:
        share = per_cent(change, level)
        return f"{self.units.rate(change)} ({share})" if share else self.units.rate(change)

    def _effect(self, remedy: Remedy) -> str:
        if remedy.outcome == "works" and (remedy.removed is None or remedy.removed >= WHOLE_SHARE):
            effect = "That removes the risk"
        elif remedy.removed is None:
            effect = "That lessens the risk"
        else:
            effect = f"That removes {min(remedy.removed, 1):.0%} of the risk"
        if remedy.cost is None:
            return f"{effect}."
        if remedy.cost.negative:
            return f"{effect}, and earns {self.units.rate(remedy.cost)} more even if nobody attacks."
        cost = self.units.rate(remedy.cost) if remedy.cost.positive else "nothing"
        return f"{effect}, and costs {cost} if nobody attacks."


def _tone(finding: Finding) -> Literal["danger", "caution", "safe"]:
    return TONES.get(finding.headline, "caution")
