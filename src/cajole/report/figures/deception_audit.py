"""The figures of an audit of deception among learners who dither. They only draw what the audit holds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.attack import Attack
from cajole.auditing.estimate import Estimate
from cajole.report.figures.canvas import MOST_LABELS, Band, Canvas, Chart
from cajole.report.figures.style import BLUE, INK, RED, short
from cajole.report.figures.trajectories import error, trajectories

if TYPE_CHECKING:
    from cajole.deception.audit.finding import DeceptionFinding, Trial

UNDEFENDED = "no defence"


def dither_deception(finding: DeceptionFinding) -> Iterator[Chart]:
    if finding.attacks:
        caption = "What the worst attack of each kind changes for each player, as simulated."
        yield Chart("money", "steering", caption, partial(_money, finding))
    if finding.threats:
        caption = "What each deceiver (row) can gain in a round from each victim (column). Grey pairs were not judged."
        yield Chart("threats", "evidence", caption, partial(_threats, finding), featured=len(finding.threats) > 1)
    if finding.strength_curve:
        caption = "The worst pair, simulated at other strengths. Too strong an echo can cost her more than it brings."
        yield Chart("gain-curve", "evidence", caption, partial(_strength_curve, finding))

    shown = finding.evidence[0] if finding.evidence else finding.trials["honest"]
    occasion = " under the first attack" if shown.attack else ""
    caption = f"The mean action over the runs{occasion}, beside the equilibria where theory gives them."
    yield Chart("trajectories", "evidence", caption, partial(_trajectories, finding.trials["honest"], shown))
    caption = f"How fast the learners settle{occasion}. While the line falls, more rounds would help."
    yield Chart("error", "evidence", caption, partial(error, shown.runs, None), featured=False)

    if any(each.attacker_gain for each in finding.defences):
        caption = "How far the victims still are from honest play (0), as a share of where the attack took them (100)."
        moved = {each.name: each.displaced for each in finding.defences}
        titles = "The victims under each defence", "moved, in % of the attack"
        yield Chart("defences", "defences", caption, partial(_bars, moved, 100, titles), featured=False)
        caption = "What attacking still gains. Below zero, trying costs the attacker more than it brings."
        if finding.attacks[0].scope == "ring":
            caption += " Adjust and delay meet the worst lone attacker, if there is one, and not the ring."
        gains = {UNDEFENDED: finding.attacks[0].total_gain} | {
            each.name: each.attacker_gain for each in finding.defences
        }
        yield Chart(
            "benefits", "defences", caption, partial(_bars, gains, 1, ("What is left of the attack", "gain per round"))
        )


def _money(finding: DeceptionFinding, canvas: Canvas) -> None:
    names = finding.scenario.game.names
    worst: dict[str, Attack] = {}
    for attack in finding.attacks:
        worst.setdefault(attack.scope.replace("-", " "), attack)
    bands = {scope: Band.of_estimates([attack.gains[name] for name in names]) for scope, attack in worst.items()}
    part = canvas.bars(names, bands, np.abs([band.middle for band in bands.values()]).max(axis=0))
    canvas.finish(f"Who gains and who loses{part}", "better off than in honest play, per round", "")


def _threats(finding: DeceptionFinding, canvas: Canvas) -> None:
    names, benefits = finding.scenario.game.names, finding.benefits
    sizes = np.nan_to_num(np.abs(benefits), nan=-1)
    rows, columns = (canvas.chosen(names, sizes.max(axis=axis), MOST_LABELS) for axis in (1, 0))
    deceivers, victims = ([names[place] for place in places] for places in (rows, columns))
    label = "the deceiver's gain" if finding.missing_theory else "the deceiver's gain at equilibrium"
    canvas.heat_map(benefits[np.ix_(rows, columns)], deceivers, victims, label)
    part = f" ({len(rows)} of {len(names):,})" if len(rows) < len(names) else ""
    canvas.finish(f"Who can steer whom{part}", "victim", "deceiver")


def _strength_curve(finding: DeceptionFinding, canvas: Canvas) -> None:
    curve, worst, game = finding.strength_curve, finding.worst_case, finding.scenario.game
    assert curve and worst
    for name, role, colour in ((worst.deceiver, "deceiver", RED), (worst.victim, "victim", BLUE)):
        gains = Band.exact(curve.gains[:, game.index(name)])
        canvas.line(curve.strengths, gains, colour, f"{short(name)} ({role})", marker="o", markersize=3)
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    canvas.finish("Gains against the strength of the echo", "strength", "gain per round")


def _trajectories(honest: Trial, shown: Trial, canvas: Canvas) -> None:
    equilibria = honest.predicted, shown.predicted if shown.attack else None
    nash, deceptive = (each.actions if each else np.full(shown.runs["coordinate"].size, np.nan) for each in equilibria)
    trajectories(shown.runs, nash, deceptive, canvas)


def _bars(cases: Mapping[str, Estimate | None], unit: float, titles: tuple[str, str], canvas: Canvas) -> None:
    known = {case: estimate for case, estimate in cases.items() if estimate}
    band = Band.of_estimates(list(known.values()), unit)
    canvas.bars(list(known), {"": band}, band.middle)
    canvas.finish(*titles, "")
