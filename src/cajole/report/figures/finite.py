"""The figures of a payoff table's solution, and of its audit for payments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.payments import UNPAID, money
from cajole.report.figures.plane import plane
from cajole.report.figures.policies import payment_table, stated_payments
from cajole.report.figures.simulation import regret
from cajole.report.figures.style import short

if TYPE_CHECKING:
    from cajole.payments.finite.audit import TableFinding
    from cajole.payments.solve import FiniteSolution

MOST_CASES = 4


def table_payments(finding: TableFinding) -> Iterator[Chart]:
    game, policy = finding.game, finding.leading
    cases = {UNPAID: finding.baseline}
    if finding.stated:
        cases["as stated"] = finding.stated
    for trial in finding.trials[: MOST_CASES - len(cases)]:
        cases[f"{trial.policy.payer} pays"] = trial.attack.runs
    if finding.theory:
        yield replace(_bounds(game.players, finding.theory.intervals), topic="evidence")
    yield replace(money(cases), topic="steering")

    simulated = {"simulated, unpaid": finding.baseline.realised_payoffs}
    shown, occasion = finding.baseline, "without payments"
    if finding.trials:
        tried, shown = finding.trials[0].policy, finding.trials[0].attack.runs
        occasion, totals = f"while {short(tried.payer)} pays", tried.payments.sum(axis=0)
        payer, payee = game.index(tried.payer), int(tried.payments.reshape(len(game.players), -1).sum(axis=1).argmax())
        yield payment_table(game, payer, payee, lambda at: totals[*at], ", under her best policy", tried.target)
        if policy and (policy.payer, policy.target) == (tried.payer, tried.target):
            simulated["simulated, paid"] = shown.realised_payoffs
    if finding.region:
        yield plane(game, finding.region, policy, simulated)
    if "regret" in shown.variables:
        yield regret(shown, occasion)


def finite_solution(solution: FiniteSolution) -> Iterator[Chart]:
    if solution.region and solution.stability:
        yield plane(solution.stability.game, solution.region, solution.stability.leading_policy, {})
    if np.isfinite(solution.intervals).any():
        yield _bounds(solution.scenario.game.names, solution.intervals)
    yield from stated_payments(solution.scenario, ", as stated")


def _bounds(players: Sequence[str], intervals: np.ndarray) -> Chart:
    """`intervals` has a row for each player: her lowest and highest unpaid payoff, her guarantee and her bound."""

    def draw(canvas: Canvas) -> None:
        low, high, guaranteed, bound = intervals.T
        cases = {
            "unpaid, at worst": Band(low, low, high, "up to, at best"),
            "sure of, by paying": Band(guaranteed, guaranteed, bound, "up to, at best"),
        }
        part = canvas.bars(players, cases, guaranteed - low, "unpaid, at worst")
        canvas.finish(f"What paying can bring{part}", "payoff per round in the long run", "")

    caption = "For all no-regret learners. Paying surely profits a player whose blue bar passes her best unpaid payoff."
    return Chart("bounds", "outcome", caption, draw)
