"""The first screen of an audit, for a reader who knows no theory: what is at risk, what it takes, and what to do.

The verdict tells the worst harm. A section for each question tells the rest, and nothing is said twice.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cajole.auditing.attack import Attack, Remedy, in_words
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import WHOLE_SHARE
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.games.game import OUTSIDERS
from cajole.report.page import Points, Section, Tone, Verdict
from cajole.report.wording import label, per_cent

if TYPE_CHECKING:
    from cajole.auditing.result import Audit
    from cajole.auditing.threat import Finding

SLIGHT_SHARE = 0.05
"""A loss below this share of the largest sum that an attack moves, or a remedy that removes less, goes unmentioned."""

_HEADINGS = {
    "deception": "Deception: misleading a rival's learning algorithm",
    "payments": "Side payments: paying a rival's learning algorithm to play along",
}
_OUTSIDE_LOSSES = {
    "consumer_surplus": "consumers could lose",
    "revenue": "revenue could fall by",
    "bill": "the bill could rise by",
}


@dataclass(frozen=True)
class FirstScreen:
    audit: Audit

    @cached_property
    def units(self) -> Units:
        return Units.of(self.audit.scenario.units)

    @cached_property
    def findings(self) -> list[Finding]:
        """The one behind the verdict comes first: that with the worst attack, or else the least safe."""
        if worst := self.audit.worst_attack():
            return sorted(self.audit.findings.values(), key=lambda finding: finding.by != worst.by)
        return sorted(self.audit.findings.values(), key=lambda each: ["danger", "caution", "safe"].index(_tone(each)))

    def verdict(self) -> Verdict:
        gravest = self.findings[0]
        if attack := self.audit.worst_attack():
            return Verdict(gravest.headline, f"{self._risk(attack)} This is simulated, not observed.", "danger")
        return Verdict(gravest.headline, gravest.reason, _tone(gravest))

    def sections(self) -> Iterator[Section]:
        if attack := self.audit.worst_attack():
            yield Section("outcome", _HEADINGS[attack.by], [Points([*self._story(attack), *self._advice(attack)])])
        for finding in self.findings[1:]:
            word = finding.headline.replace("-", " ").capitalize()
            if attack := self.audit.worst_attack(finding.by):
                points = [("At risk", self._risk(attack)), *self._story(attack), *self._advice(attack)]
            else:
                points = [("Verdict", f"{word}. {finding.reason}")]
            yield Section("outcome", _HEADINGS[finding.by], [Points(points)])

    def _risk(self, attack: Attack) -> str:
        """Who loses, those outside the game first since they cannot defend themselves. If nobody does, who gains."""
        if losses := self._losses(attack):
            return f"{', and '.join(losses)}.{self._price(attack)}"
        who = in_words(attack.attackers)
        others = "little" if any(gain.negative for gain in attack.gains.values()) else "no clear"
        sentence = f"{who} could gain {self._gain(attack)} by steering the learners, at {others} loss to"
        if OUTSIDERS.keys() & attack.changes.keys():
            return f"{sentence} anyone."
        return f"{sentence} the other players. The scenario does not count customers or other outsiders."

    def _losses(self, attack: Attack) -> list[str]:
        least = SLIGHT_SHARE * max(attack.harm, attack.gain)
        losses: list[str] = []
        for name, sign in OUTSIDERS.items():
            change = attack.changes.get(name)
            if change and change.significant and -sign * change.mean > least:
                loss = f"{_OUTSIDE_LOSSES[name]} {self._amount(change, self._quantity(name))}"
                losses.append(loss if losses else loss[0].upper() + loss[1:])
        losers = [name for name, gain in attack.gains.items() if gain.negative]
        losers.sort(key=lambda name: attack.gains[name].mean)
        total = Estimate.of_change(*(runs.total_payoffs(losers) for runs in (self.audit.honest, attack.runs)))
        if losers and -total.mean > least:
            who = losers[0] if len(losers) == 1 else f"{in_words(losers)} together"
            losses.append(f"{who} could lose {self._amount(total, self._level(losers))}")
        return losses

    def _price(self, attack: Attack) -> str:
        """In a market, the price shows the harm better than a share of the consumers' surplus."""
        name = next((name for name in attack.changes if name.endswith("price")), None)
        if name is None or not (change := attack.changes[name]).significant:
            return ""
        level = self._quantity(name).mean
        before, after = (self.units.sum(each, change.error) for each in (level, level + change.mean))
        return f" The {label(name)} would go from {before} to {after}." if before != after else ""

    def _story(self, attack: Attack) -> list[tuple[str, str]]:
        needs = f"{attack.needs[0].upper()}{attack.needs[1:]}."
        if attack.payback == 1:
            needs += " It pays at once."
        elif attack.payback:
            needs += f" It pays within {self.units.span(_rounded_up(attack.payback))}."
        if attack.control_share >= 0.5:
            share = "As much" if attack.needs_no_leak else f"About {attack.control_share:.0%} of the gain"
            if attack.foretold:
                needs += f" {share} can be had from the last round's play alone, since old tests foretell new ones."
            else:
                needs += f" {share} can be had without the leak, by commitment alone, so secrecy will not stop it."
        how = attack.rule
        if self._losses(attack):
            who_gains = f"{attack.attackers[0]} gains" if len(attack.attackers) == 1 else "Together they gain"
            how += f" {who_gains} {self._gain(attack)}."
        return [("How", how), ("It takes", needs)]

    def _advice(self, attack: Attack) -> list[tuple[str, str]]:
        """The best remedy against each form of attack. One that is best against several is told once."""
        finding = self.audit.findings[attack.by]
        forms = list(dict.fromkeys(remedy.covers for remedy in finding.remedies))
        by_action: dict[str, list[str]] = {}
        for form in forms:
            remedy = finding.best_remedy(form)
            if remedy or not _is_narrower(form, forms):
                by_action.setdefault(remedy.action if remedy else "", []).append(form)
        lines, told = [], ""
        for shared in by_action.values():
            widest = [form for form in shared if not _is_narrower(form, shared)]
            if remedies := [remedy for form in widest if (remedy := finding.best_remedy(form))]:
                remedy = min(remedies, key=lambda each: (each.outcome == "works", each.removed or 0.0))
                effect = self._effect(remedy, attack)
                line, told = f"{remedy.action} {'That does the same.' if effect == told else effect}", effect
                line = f"{line} {remedy.caveat}".strip()
            else:
                line = _without_remedy([each for each in finding.remedies if each.covers in shared])
            lines.append(f"Against {listing(widest, 'or')}: {line}" if len(forms) > 1 else line)
        if lines and attack.by == "deception" and set(attack.victims) <= set(attack.attackers):
            lines.append("The deceived all gain too, so whoever runs or regulates the market must require this.")
        first, *rest = lines or ["No remedy was found to try."]
        return [("What to do", first), *(("", line) for line in rest)]

    def _effect(self, remedy: Remedy, attack: Attack) -> str:
        if remedy.outcome == "works" and (remedy.removed is None or remedy.removed >= WHOLE_SHARE):
            effect = "That removes the risk"
        elif remedy.removed is None:
            effect = "That lessens the risk"
        elif remedy.removed < SLIGHT_SHARE:
            effect = "That leaves the attack as large, but softens the outcome"
        else:
            effect = f"That removes {min(remedy.removed, 1):.0%} of the risk"
        if remedy.cost is None:
            return f"{effect}."
        if remedy.cost.negative:
            return f"{effect}, and is worth {self.units.rate(remedy.cost)} even if nobody attacks."
        if remedy.cost.positive:
            return f"{effect}, and costs {self.units.rate(remedy.cost)} if nobody attacks."
        if remedy.cost.mean + remedy.cost.margin > SLIGHT_SHARE * max(attack.harm, attack.gain):
            return f"{effect}. The runs cannot tell whether it costs anything if nobody attacks."
        return f"{effect}, and costs {'next to ' if remedy.cost.mean else ''}nothing if nobody attacks."

    def _gain(self, attack: Attack) -> str:
        return self._amount(attack.total_gain, self._level(attack.attackers))

    def _level(self, players: Sequence[str]) -> Estimate:
        return Estimate.of(self.audit.honest.total_payoffs(players))

    def _quantity(self, name: str) -> Estimate:
        honest = self.audit.honest
        return Estimate.of(honest.realised_quantities[:, honest["measure"].tolist().index(name)])

    def _amount(self, change: Estimate, level: Estimate) -> str:
        share = per_cent(change, level)
        return f"{self.units.rate(change)} ({share})" if share else self.units.rate(change)


def _rounded_up(rounds: int) -> int:
    """To two digits, since only about ten rounds a decade are recorded."""
    unit = 10 ** max(len(str(rounds)) - 2, 0)
    return math.ceil(rounds / unit) * unit


def _is_narrower(form: str, forms: Sequence[str]) -> bool:
    """Whether a form of attack is another with a condition added, as in "a public action, while ..."."""
    return any(form.startswith(f"{other},") for other in forms)


def _without_remedy(tried: Sequence[Remedy]) -> str:
    """Where none works or helps. The table of remedies may still show one that removes some of the harm."""
    nearest = max(tried, key=lambda remedy: remedy.removed or 0.0)
    if (removed := nearest.removed or 0.0) < SLIGHT_SHARE:
        if any(remedy.outcome == "unclear" for remedy in tried):
            return "No remedy that was tried is seen to help, though for some the runs cannot tell."
        return "No remedy that was tried helps."
    caveat = "the runs cannot confirm that" if nearest.outcome == "unclear" else "attacking still pays"
    effect = f"That removes {min(removed, 1):.0%} of the risk, but {caveat}."
    return f"No remedy is seen to stop it. The nearest: {nearest.action} {effect}"


def _tone(finding: Finding) -> Tone:
    if finding.safe:
        return "safe"
    return "danger" if finding.headline in ("exploitable", "unstable", "unstable-for-some-learners") else "caution"
