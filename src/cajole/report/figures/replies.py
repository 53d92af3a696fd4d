"""The figures of an audit of deception among learners who pick from menus. They only draw what the audit holds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import MOST_LABELS, Band, Canvas, Chart
from cajole.report.figures.style import BLUE, GREY, INK, RED, literal, short

if TYPE_CHECKING:
    from cajole.auditing.attack import Attack
    from cajole.deception.menus.finding import ReplyFinding


def reply_deception(finding: ReplyFinding) -> Iterator[Chart]:
    if not (attack := finding.examined):
        return
    caption = "What the attacker plays for each action that she sees, in the worst attack that was found."
    yield Chart("replies", "steering", caption, partial(_replies, attack))
    if finding.lesser_leaks:
        caption = "What she gains if she sees only some rounds, with her answers picked anew for each share."
        yield Chart("interception", "evidence", caption, partial(_interception, finding, attack))
    caption = (
        "The attacker's payoff in each run. Dots far apart are runs in which she did and did not capture a victim."
    )
    yield Chart("cases", "defences", caption, partial(_cases, finding, attack))


def _replies(attack: Attack, canvas: Canvas) -> None:
    scenario = attack.runs.scenario
    game, (deceiver, victim) = scenario.played.game, scenario.ends(scenario.leaks[0])
    replies = scenario.replies[0].replies.astype(int)
    places = []
    for player, set_ticks in ((victim, canvas.ax.set_xticks), (deceiver, canvas.ax.set_yticks)):
        menu = game.sets[player]
        is_number = menu.dimension == 1 and not game.is_table
        places.append(menu.values if is_number else np.arange(menu.size))
        if not is_number and menu.size <= MOST_LABELS:
            set_ticks(places[-1], [literal(short(game.action_label(player, each))) for each in range(menu.size)])
    canvas.line(places[0], Band.exact(places[1][replies]), RED, linestyle="none", marker="o", markersize=4)
    margin = 0.05 * np.ptp(places[1])
    canvas.ax.set_ylim(places[1].min() - margin, places[1].max() + margin)
    labels = [f"{game.action_noun} of {short(game.names[player])}" for player in (victim, deceiver)]
    canvas.finish("The attacker's answers", *labels)


def _interception(finding: ReplyFinding, attack: Attack, canvas: Canvas) -> None:
    lesser = finding.lesser_leaks
    shares = 100 * np.array([*(each.probability for each in lesser), attack.runs.scenario.leaks[0].probability])
    gains, order = [*(each.gain for each in lesser), attack.total_gain], np.argsort(shares)
    band = Band.of_estimates(gains)[order]
    canvas.line(shares[order], band, RED, "simulated", marker="o", markersize=3)
    ceilings = np.array([*(each.ceiling for each in lesser), attack.ceiling], float)
    if np.isfinite(ceilings).any():
        canvas.line(shares[order], Band.exact(ceilings[order]), GREY, "ceiling in theory", linestyle="--")
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    canvas.finish("How much of a leak it takes", "rounds that leak, %", "attacker's gain per round")


def _cases(finding: ReplyFinding, attack: Attack, canvas: Canvas) -> None:
    attacker, cases = attack.runs.scenario.game.index(attack.attackers[0]), finding.cases
    for row, payoffs in enumerate(cases.values()):
        canvas.ax.plot(payoffs[:, attacker], np.full(len(payoffs), row), "o", color=BLUE, alpha=0.4, markersize=4)
    canvas.ax.axvline(next(iter(cases.values()))[:, attacker].mean(), color=INK, linewidth=0.8)
    canvas.ax.set_yticks(range(len(cases)), [literal(name) for name in cases])
    canvas.ax.set_ylim(len(cases) - 0.5, -0.5)
    canvas.finish("With and without the leak", f"payoff of {short(attack.attackers[0])} per round", "")
