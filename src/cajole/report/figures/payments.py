"""What payments gain their payer, and what they take from a seller."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from cajole.games.auction import Auction
from cajole.payments.auctions.audit import AuctionAudit
from cajole.payments.tuning import PolicyTrial
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.no_regret import bids, regret
from cajole.report.figures.policies import stated_payments
from cajole.report.figures.style import COLOURS, INK
from cajole.simulation.runs import Runs

UNPAID = "no payments"


def policy_trial(trial: PolicyTrial) -> Iterator[Chart]:
    yield money({UNPAID: trial.baseline, "best found": trial.simulation})
    yield from stated_payments(trial.simulation.scenario, "")
    if isinstance(trial.simulation.scenario.game, Auction):
        yield bids("bids", trial.simulation, "under the policy")
    yield regret(trial.simulation, "under the policy")


def auction_audit(audit: AuctionAudit) -> Iterator[Chart]:
    trials = {"paper's policy": audit.paper, "best found": audit.best}
    paying = {case: trial.simulation for case, trial in trials.items() if trial.simulation.scenario.payments}
    yield money({UNPAID: audit.baseline, **({"as stated": audit.stated} if audit.stated else {}), **paying})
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


def money(cases: Mapping[str, Runs]) -> Chart:
    def draw(canvas: Canvas) -> None:
        game = cases[UNPAID].scenario.game
        sold = isinstance(game, Auction)
        bands = {
            case: Band.of_mean(np.column_stack([each["revenue"], each["payoffs"]]) if sold else each["payoffs"])
            for case, each in cases.items()
        }
        interest = np.ptp([band.middle for band in bands.values()], axis=0)
        part = canvas.bars(["seller", *game.players] if sold else game.names, bands, interest)
        canvas.finish(f"Who gets what{part}", "per round, net of payments", "")

    return Chart("money", "outcome", "What each party gets from these learners, with and without payments.", draw)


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
