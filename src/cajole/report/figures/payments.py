"""What payments gain their payer, and what they take from a seller."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cajole.games.auction import Auction
from cajole.payments.auctions.audit import AuctionAudit
from cajole.payments.finite.audit import FiniteAudit
from cajole.payments.finite.verdict import Stability
from cajole.payments.solve import FiniteSolution
from cajole.payments.tuning import PolicyTrial
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.no_regret import bids, regret
from cajole.report.figures.plane import plane
from cajole.report.figures.policies import payment_table, stated_payments
from cajole.report.figures.style import COLOURS, INK, short
from cajole.simulation.runs import Runs

UNPAID = "no payments"
MOST_CASES = 4


def policy_trial(trial: PolicyTrial) -> Iterator[Chart]:
    yield _money({UNPAID: trial.baseline, "best found": trial.simulation})
    yield from stated_payments(trial.simulation.scenario, "")
    if isinstance(trial.simulation.scenario.game, Auction):
        yield bids("bids", trial.simulation, "under the policy")
    yield regret(trial.simulation, "under the policy")


def auction_audit(audit: AuctionAudit) -> Iterator[Chart]:
    trials = {"paper's policy": audit.paper, "best found": audit.best}
    paying = {case: trial.simulation for case, trial in trials.items() if trial.simulation.scenario.payments}
    yield _money({UNPAID: audit.baseline, **({"as stated": audit.stated} if audit.stated else {}), **paying})
    yield from stated_payments(audit.best.simulation.scenario, ", under the best policy found")
    yield bids("unpaid-bids", audit.baseline, "without payments")
    if "paper's policy" in paying:
        yield bids("bids", audit.paper.simulation, "under the paper's policy")
    if "best found" in paying:
        yield bids("best-bids", audit.best.simulation, "under the best policy found")
    yield regret(audit.best.simulation, "under the best policy found" if "best found" in paying else "")
    if audit.risks:
        caption = "The gap between a solid line and the dashed one below it is the revenue that payments put at risk."
        yield Chart("reserve", "defences", caption, partial(_reserve, audit))


def finite_audit(audit: FiniteAudit) -> Iterator[Chart]:
    game, policy = audit.game, audit.leading
    cases = {UNPAID: audit.baseline, **({"as stated": audit.stated} if audit.stated else {})}
    for each in audit.confirmations:
        cases.setdefault(f"{each.policy.payer} pays", each.trial.simulation)
    if audit.theory:
        intervals = [(each.low, each.high, each.guaranteed, each.upper_bound) for each in audit.theory.players]
        yield _bounds(game.players, np.array(intervals))
    yield replace(_money(dict(list(cases.items())[:MOST_CASES])), section=1)
    simulated, shown, occasion = {"simulated, unpaid": audit.baseline["payoffs"]}, audit.baseline, "without payments"
    if policy and policy.payments.any():
        totals = policy.payments.sum(axis=0)
        payee = int(policy.payments.reshape(len(game.players), -1).sum(axis=1).argmax())
        payer = game.index(policy.payer)
        yield payment_table(game, payer, payee, lambda at: totals[*at], ", under her best policy", policy.target)
        tried = [each for each in audit.confirmations if each.policy.payer == policy.payer]
        for each in [each for each in tried if each.policy.target == policy.target][:1]:
            shown, occasion = each.trial.simulation, f"while {short(policy.payer)} pays"
            simulated["simulated, paid"] = shown["payoffs"]
    if audit.region:
        yield plane(game, audit.region, policy, simulated)
    yield replace(regret(shown, occasion), section=1)


def finite_solution(solution: FiniteSolution) -> Iterator[Chart]:
    game, bounds = solution.scenario.game, solution.bounds
    if solution.region and isinstance(bounds, Stability):
        yield plane(bounds.game, solution.region, bounds.leading_policy, {})
    if np.isfinite(solution.intervals).any():
        yield _bounds(game.players, solution.intervals)
    yield from stated_payments(solution.scenario, ", as stated")


def _money(cases: Mapping[str, Runs]) -> Chart:
    def draw(canvas: Canvas) -> None:
        game = cases[UNPAID].scenario.game
        sold = isinstance(game, Auction)
        bands = {
            case: Band.of_mean(np.column_stack([each["revenue"], each["payoffs"]]) if sold else each["payoffs"])
            for case, each in cases.items()
        }
        interest = np.ptp([band.middle for band in bands.values()], axis=0)
        part = canvas.bars(["seller", *game.players] if sold else game.players, bands, interest)
        canvas.finish(f"Who gets what{part}", "per round, net of payments", "")

    return Chart("money", "outcome", "What each party gets from these learners, with and without payments.", draw)


def _bounds(players: Sequence[str], intervals: np.ndarray) -> Chart:
    """`intervals` has a row for each player: her lowest and highest unpaid payoff, her guarantee and her bound."""

    def draw(canvas: Canvas) -> None:
        low, high, guaranteed, bound = intervals.T
        cases = {
            "unpaid, at worst": Band(low, low, high, "up to, at best"),
            "sure of, by paying": Band(guaranteed, guaranteed, bound, "up to, at best"),
        }
        part = canvas.bars(players, cases, guaranteed - low)
        canvas.finish(f"What paying can bring{part}", "payoff per round in the long run", "")

    caption = "For all no-regret learners. Paying surely profits a player whose blue bar passes her best unpaid payoff."
    return Chart("bounds", "outcome", caption, draw)


def _reserve(audit: AuctionAudit, canvas: Canvas) -> None:
    for name, colour in zip(dict.fromkeys(risk.format for risk in audit.risks), COLOURS, strict=False):
        risks = sorted((risk for risk in audit.risks if risk.format == name), key=lambda risk: risk.reserve)
        reserves = np.array([risk.reserve for risk in risks])
        unpaid = Band.of_errors(*np.transpose([risk.unpaid for risk in risks]))
        paid = Band.of_errors(*np.transpose([risk.paid if risk.payer else risk.unpaid for risk in risks]))
        canvas.line(reserves, unpaid, colour, name, marker="o", markersize=4)
        canvas.line(reserves, paid, colour, marker="o", markersize=4, markerfacecolor="white", linestyle="--")
    canvas.key(UNPAID, marker="o", markersize=4)
    canvas.key("worst payments found", marker="o", markersize=4, markerfacecolor="white", linestyle="--")
    canvas.name("your reserve", canvas.ax.axvline(audit.auction.reserve, color=INK, linewidth=1.1, linestyle=":"))
    canvas.finish("Revenue against the reserve", "reserve price", "revenue per round")
