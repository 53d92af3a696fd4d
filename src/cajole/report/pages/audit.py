"""The page of an audit, the same for every game: what can happen and what to do, then the evidence, then theory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cajole.auditing.attack import Attack
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units
from cajole.report.page import Block, Page, Section, Table
from cajole.report.pages.first_screen import FirstScreen
from cajole.report.pages.setting import how_simulated, reading_notes, scenario_text, subject
from cajole.report.wording import cell, label, per_cent, table_of

if TYPE_CHECKING:
    from cajole.auditing.result import Audit


def page(audit: Audit) -> Page:
    scenario, first = audit.scenario, FirstScreen(audit)
    exhibits = [exhibit for finding in audit.findings.values() for exhibit in finding.exhibits]
    claims = [claim for finding in audit.findings.values() for claim in finding.claims]
    sections = [
        Section("outcome", "What can happen", first.dangers()),
        Section("advice", "What to do", first.advice()),
        Section("steering", "Who gains and who pays", list(_outcomes(audit, first.units))),
        Section("evidence", "Evidence", [*_attacks(audit), *claims, *map(table_of, exhibits)]),
        Section("defences", "Remedies tried", list(_remedies(audit))),
        Section("assumptions", "How it was simulated", list(how_simulated(audit.honest))),
        reading_notes(scenario.game),
    ]
    preface = [claim.text for claim in audit.context]
    return Page(f"Audit: {subject(scenario)}", sections, first.verdict(), scenario_text(scenario), preface)


def _outcomes(audit: Audit, units: Units) -> Iterator[Table]:
    """Honest play beside the worst confirmed attack of each threat."""
    honest, worst = audit.honest, _worst_of_each(audit)
    players, measures = honest["player"].tolist(), honest["measure"].tolist()
    levels = [*map(Estimate.of, honest.realised_payoffs.T), *map(Estimate.of, honest.realised_quantities.T)]
    columns = {"": [*players, *map(label, measures)], "honest play": list(map(cell, levels))}
    moved = [0.0] * len(players)
    for attack in worst:
        changes = [*(attack.gains[name] for name in players), *(attack.changes[name] for name in measures)]
        columns[f"change under {attack.by}"] = list(map(cell, changes))
        columns[f"{attack.by}, %"] = [
            _signed_share(change, level) for change, level in zip(changes, levels, strict=True)
        ]
        moved = [max(size, abs(change.mean)) for size, change in zip(moved, changes, strict=False)]
    # A long table is cut, so the quantities and the players whom an attack moves most come first.
    order = [*range(len(players), len(levels)), *sorted(range(len(players)), key=lambda player: -moved[player])]
    if len(players) <= 10:
        order = list(range(len(levels)))
    rows = [[column[row] for column in columns.values()] for row in order]
    costs = " A cost is shown as a negative payoff." if (honest["sign"] > 0).any() else ""
    money = f", in {units.money}" if units.money else ""
    yield Table(list(columns), rows, f"Each player's payoff {units.each}{money}, and the named quantities.{costs}")


def _worst_of_each(audit: Audit) -> list[Attack]:
    worst: dict[str, Attack] = {}
    for attack in audit.attacks:
        if attack.confirmed:
            worst.setdefault(attack.by, attack)
    return list(worst.values())


def _signed_share(change: Estimate, level: Estimate) -> str:
    share = per_cent(change, level.mean)
    if share is None or not change.significant:
        return ""
    return f"{'+' if change.mean > 0 else '-'}{share}"


def _attacks(audit: Audit) -> Iterator[Block]:
    if not (attacks := audit.attacks):
        return
    columns = {
        "by": [attack.by for attack in attacks],
        "who": [attack.who for attack in attacks],
        "attackers gain": [cell(attack.total_gain) for attack in attacks],
        "others lose": [cell(float(f"{attack.harm:.3g}")) for attack in attacks],
        "confirmed": ["yes" if attack.confirmed else "no" for attack in attacks],
    }
    caption = "The best attack found of each kind, each simulated on the random numbers of honest play."
    if any(attack.ceiling is not None for attack in attacks):
        columns["ceiling"] = [cell(attack.ceiling) for attack in attacks]
        caption += " The ceiling is the attackers' gain in theory, were attacking free and learning over."
    if any(attack.control for attack in attacks):
        columns["without the leak"] = [cell(attack.control) for attack in attacks]
        caption += " What they gain without the leak is owed to commitment, and secrecy will not stop it."
    yield Table(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _remedies(audit: Audit) -> Iterator[Table]:
    if not (remedies := audit.remedies):
        return
    columns: dict[str, list[str]] = {
        "remedy": [remedy.name for remedy in remedies],
        "against": [remedy.covers for remedy in remedies],
        "result": [remedy.outcome for remedy in remedies],
        "harm removed": [cell(None if each.removed is None else f"{each.removed:.0%}") for each in remedies],
        "attacker still gains": [cell(remedy.attacker_gain) for remedy in remedies],
        "change for the protected": [cell(remedy.protected_gain) for remedy in remedies],
        "cost if nobody attacks": [cell(remedy.cost) for remedy in remedies],
    }
    shown = {heading: cells for heading, cells in columns.items() if set(cells) != {cell(None)}}
    yield Table(list(shown), list(zip(*shown.values(), strict=True)), "Each was tried against an attacker who adapts.")
