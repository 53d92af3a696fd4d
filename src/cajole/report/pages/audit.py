"""The page of an audit, the same for every game: what can happen and what to do, then the evidence, then theory."""

from collections.abc import Iterator, Sequence

from cajole.auditing.attack import Attack
from cajole.auditing.claims import Claim, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.result import Audit
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.report.page import Block, Page, Section, Table
from cajole.report.pages.first_screen import FirstScreen
from cajole.report.wording import cell, label, per_cent, table_of


def page(audit: Audit) -> Page:
    scenario, first = audit.scenario, FirstScreen(audit)
    exhibits = [exhibit for finding in audit.findings.values() for exhibit in finding.exhibits]
    claims = [claim for finding in audit.findings.values() for claim in finding.claims]
    sections = [
        Section("outcome", "What can happen", first.dangers()),
        Section("advice", "What to do", first.advice()),
        Section("steering", "Who gains and who pays", list(_outcomes(audit, first.units))),
        Section("evidence", "Evidence", [*_attacks(audit), *_of_paper(claims, exhibits, "")]),
        Section("defences", "Remedies tried", list(_remedies(audit))),
        Section("assumptions", "How it was simulated", list(_method(audit, first.units))),
    ]
    papers = dict.fromkeys(each.paper for each in (*claims, *exhibits) if each.paper)  # type: ignore[attr-defined]
    sections += [Section("appendix", f"Appendix: {paper}", _of_paper(claims, exhibits, paper)) for paper in papers]
    subject = listing(scenario.game.names, "and", 5)
    if auction := scenario.game.auction:
        subject = f"{auction.title} ({subject})"
    preface = [claim.text for claim in audit.context]
    return Page(
        f"Audit: {scenario.title or subject}",
        sections,
        first.verdict(),
        scenario.toml(),
        preface,
    )


def _of_paper(claims: Sequence[Claim], exhibits: Sequence[Exhibit], paper: str) -> list[Block]:
    return [
        *(claim for claim in claims if claim.paper == paper),
        *(table_of(exhibit) for exhibit in exhibits if exhibit.paper == paper),
    ]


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


def _method(audit: Audit, units: Units) -> Iterator[str]:
    honest = audit.honest
    scored = f", counted after the first {honest.burn_in:,}" if honest.burn_in else ""
    learners = listing(list(dict.fromkeys(honest["learner"].tolist())), "and")
    yield (
        f"Learners: {learners}. Figures are means ± standard errors over {honest.runs:,} runs of "
        f"{units.span(honest.rounds)}{scored}; seed {audit.scenario.seed}."
    )
    if honest.slow_path:
        yield f"Python ran in every round, which is slow, because {honest.slow_path}."
    if auction := audit.scenario.game.auction:
        yield auction.description()
    yield from audit.scenario.game.notes
