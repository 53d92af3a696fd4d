"""The page of an audit, the same for every game: the first screen, then the evidence, then theory in an appendix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units, spoken
from cajole.report.page import Block, Page, Points, Section, Table
from cajole.report.pages.first_screen import FirstScreen
from cajole.report.pages.setting import how_simulated, reading_notes, scenario_text, subject
from cajole.report.wording import NOT_JUDGED, cell, label, per_cent, table_of

if TYPE_CHECKING:
    from cajole.auditing.attack import Attack, Remedy
    from cajole.auditing.result import Audit
    from cajole.auditing.threat import Finding

MOST_PLAYERS_IN_ORDER = 10
"""A longer table may be cut, so its quantities come first, and then the players whom an attack moves most."""
NEXT_TO_NOTHING = 1e-3
"""A player with less than this share of the largest payoff gets no percentage."""


def page(audit: Audit) -> Page:
    scenario, first = audit.scenario, FirstScreen(audit)
    sections = [
        *first.sections(),
        Section("steering", "Who gains and who pays", [_outcomes(audit, first.units)]),
        *(_evidence(finding, audit) for finding in first.findings),
        Section("defences", "Remedies tried", [*_remedies(audit.remedies, first.units), *_untold(audit)]),
        Section("assumptions", "How it was simulated", [*how_simulated(audit.honest)]),
        reading_notes(scenario.game),
    ]
    preface = [claim.text for claim in audit.context]
    return Page(f"Audit: {subject(scenario)}", sections, first.verdict(), scenario_text(scenario), preface)


def _outcomes(audit: Audit, units: Units) -> Table:
    """Honest play beside the worst confirmed attack of each threat."""
    honest = audit.honest
    worst = [attack for by in audit.findings if (attack := audit.worst_attack(by))]
    payoffs = dict(zip(honest["player"].tolist(), map(Estimate.of, honest.realised_payoffs.T), strict=True))
    quantities = dict(zip(honest["measure"].tolist(), map(Estimate.of, honest.realised_quantities.T), strict=True))
    least = NEXT_TO_NOTHING * max(abs(payoff.mean) for payoff in payoffs.values())

    def player_row(name: str) -> list[str]:
        return _row(name, payoffs[name], [attack.gains[name] for attack in worst], least)

    others = [_row(label(name), level, [each.changes[name] for each in worst]) for name, level in quantities.items()]
    if len(payoffs) <= MOST_PLAYERS_IN_ORDER:
        rows = [*map(player_row, payoffs), *others]
    else:
        moved = {name: max((abs(attack.gains[name].mean) for attack in worst), default=0.0) for name in payoffs}
        rows = [*others, *map(player_row, sorted(payoffs, key=lambda name: -moved[name]))]
    columns = ["", "honest play"]
    for attack in worst:
        columns += [f"change by {attack.by}", "in %"]
    caption = f"Each player's payoff {units.each}{units.in_money}"
    caption += ", and the named quantities." if quantities else "."
    if worst:
        caption += " Changes are under the worst attack found."
    if (honest["sign"] > 0).any():
        caption += " A cost is shown as a negative payoff."
    return Table(columns, rows, caption)


def _row(name: str, level: Estimate, changes: Sequence[Estimate], least: float = 0.0) -> list[str]:
    cells = [name, cell(level)]
    for change in changes:
        share = per_cent(change, level) if change.significant and abs(level.mean) > least else None
        cells += [cell(change), f"{'+' if change.mean > 0 else '-'}{share}" if share else ""]
    return cells


def _evidence(finding: Finding, audit: Audit) -> Section:
    attacks = [attack for attack in audit.attacks if attack.by == finding.by]
    blocks: list[Block] = [*_attacks(attacks), *finding.claims, *map(table_of, finding.exhibits)]
    return Section("evidence", f"Evidence on {finding.by}", blocks, finding.by)


def _attacks(attacks: Sequence[Attack]) -> Iterator[Table]:
    if not attacks:
        return
    columns = {
        "who": [attack.who for attack in attacks],
        "attackers gain": [cell(attack.total_gain) for attack in attacks],
        "others lose": [spoken(attack.harm, attack.harm_error) for attack in attacks],
        "confirmed": ["yes" if attack.confirmed else "no" for attack in attacks],
    }
    caption = "The best attacks found, each simulated on the random numbers of honest play."
    if any(attack.ceiling is not None for attack in attacks):
        columns["ceiling"] = [cell(attack.ceiling) for attack in attacks]
        caption += " The ceiling is the attackers' gain in theory, were attacking free and learning over."
    if any(attack.control for attack in attacks):
        columns["without the leak"] = [cell(attack.control) for attack in attacks]
        if any(attack.foretold for attack in attacks):
            caption += " Without the leak, attackers still see the last round, which foretells the victims' next tests."
        else:
            caption += " Any gain without the leak is owed to commitment, which secrecy will not stop."
    yield Table.of_columns(columns, caption)


def _remedies(remedies: Sequence[Remedy], units: Units) -> Iterator[Table]:
    if not remedies:
        return
    columns: dict[str, list[str]] = {
        "remedy": [remedy.name for remedy in remedies],
        "against": [remedy.covers for remedy in remedies],
        "result": [remedy.outcome for remedy in remedies],
        "risk removed": [cell(None if each.removed is None else f"{min(each.removed, 1):.0%}") for each in remedies],
        "attacker still gains": [cell(remedy.attacker_gain) for remedy in remedies],
        "change for the protected": [cell(remedy.protected_gain) for remedy in remedies],
        "cost if nobody attacks": [cell(remedy.cost) for remedy in remedies],
    }
    caption = f"Each is judged against an attacker who adapts. Sums of money {units.each}{units.in_money}."
    if any(remedy.attacker_gain is None for remedy in remedies):
        caption += " Where no gain is shown, none was measured."
    if any(remedy.cost and remedy.cost.negative for remedy in remedies):
        caption += " A negative cost is a gain."
    yield Table.of_columns({name: cells for name, cells in columns.items() if set(cells) != {NOT_JUDGED}}, caption)


def _untold(audit: Audit) -> Iterator[Points]:
    """What the table's names stand for, where the first screen has not said."""
    told = {
        best.name
        for finding in audit.findings.values()
        for remedy in finding.remedies
        if (best := finding.best_remedy(remedy.covers))
    }
    if actions := {remedy.name: remedy.action for remedy in audit.remedies if remedy.name not in told}:
        yield Points(list(actions.items()))
