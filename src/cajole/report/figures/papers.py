"""The figures of the papers, from the arrays that recomputing them gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import BLUE, COLOURS, GREEN, GREY, INK, PINK, RED, SKY
from cajole.report.figures.trajectories import draw_error, draw_trajectories

if TYPE_CHECKING:
    from cajole.papers.findings import Findings
    from cajole.report.reproduction import Reproduction

Panel = Mapping[str, np.ndarray]


def reproduction(result: Reproduction) -> Iterator[Chart]:
    for paper, findings in result.findings.items():
        for figure, charts in panels(paper, findings).items():
            for chart in charts:
                yield replace(chart, name=f"{figure}-{chart.name}", section=paper)


def panels(paper: str, findings: Findings) -> dict[str, list[Chart]]:
    """The panels of each of a paper's figures."""
    arrays = {name: {key: array for key, (_, array) in panel.items()} for name, panel in findings.figures.items()}
    figures_of = {"deception": _deception, "payments": _payments, "pricing": _pricing, "bidding": _bidding}[paper]
    return dict(figures_of(arrays))


def _deception(arrays: Mapping[str, Panel]) -> Iterator[tuple[str, list[Chart]]]:
    left, middle, right, defended = (arrays[f"figure_{at}"] for at in ("2_left", "2_middle", "2_right", "3"))
    drawn = {
        "left": ("Figure 2, left: the iterates approach the deceptive equilibrium.", partial(_iterates, left)),
        "middle": ("Figure 2, middle: the costs, in honest play and under deception.", partial(_costs, middle)),
        "right": ("Figure 2, right: the deceiver's cost and the displacement, by strength.", partial(_by_gain, right)),
    }
    yield "deception-figure-2", [Chart(name, "outcome", *panel) for name, panel in drawn.items()]
    drawn = {
        case: (f"Figure 3: with the {case}, play returns to Nash.", partial(_defended, defended, place))
        for place, case in enumerate(defended["case"].tolist())
        if case not in ("honest", "deceived")
    }
    yield "deception-figure-3", [Chart(name, "outcome", *panel) for name, panel in drawn.items()]
    drawn = {
        "error": ("Theorem 1: the error in Figure 2, beside the law that we derive for it.", partial(_error, left)),
        "defences": ("The defences of Figure 3 on one axis.", partial(_distances, defended)),
    }
    yield "deception-rates", [Chart(name, "outcome", *panel) for name, panel in drawn.items()]


def _payments(arrays: Mapping[str, Panel]) -> Iterator[tuple[str, list[Chart]]]:
    left, right = arrays["figure_2_left"], arrays["figure_2_right"]
    for place, learner in enumerate(left["learner"].tolist()):
        drawn = {
            "left": (f"Figure 2, left ({learner}): values 1 and 0.5, payment 0.25.", partial(_bids, left, place)),
            "right": (f"Figure 2, right ({learner}): under the best payment.", partial(_wins, right, place)),
        }
        yield f"payments-figure-2-{learner}", [Chart(name, "outcome", *panel) for name, panel in drawn.items()]


def _pricing(arrays: Mapping[str, Panel]) -> Iterator[tuple[str, list[Chart]]]:
    prices = partial(_cycle_shares, arrays["prices"], "Where prices end", "firm {}'s price")
    drawn = {
        "learning": (
            "Profits rise from those of random prices towards a cartel's.",
            partial(_index, arrays["learning"]),
        ),
        "prices": ("The pairs of prices along the limit cycles. Nash is 1.47, and the cartel 1.92.", prices),
    }
    yield "pricing-collusion", [Chart(name, "outcome", *panel) for name, panel in drawn.items()]


def _bidding(arrays: Mapping[str, Panel]) -> Iterator[tuple[str, list[Chart]]]:
    charts = []
    for rule, panel in arrays.items():
        draw = partial(_cycle_shares, panel, f"Where bids end at {rule}", "bidder {}'s bid")
        charts.append(Chart(rule.replace(" ", "-"), "outcome", f"Final bids at {rule}, for a value of 1.", draw))
    yield "bidding-bids", charts


def _index(panel: Panel, canvas: Canvas) -> None:
    # Earlier records span too few rounds to show more than the luck of exploring.
    late = panel["round"] >= panel["round"][-1] / 1000
    canvas.line(panel["round"][late], Band.of_runs(panel["index"][:, late]), BLUE, "Q-learners")
    canvas.levels(np.array([0.0, 1.0]), {0: INK, 1: INK}, "Nash (0) and cartel (1)", ":")
    canvas.logarithmic("x")
    canvas.finish("Learning to collude", "round", "collusion index Δ")


def _cycle_shares(panel: Panel, title: str, axis: str, canvas: Canvas) -> None:
    actions = panel["action"].round(2)
    canvas.heat_map(panel["share"][::-1], actions[::-1].tolist(), actions.tolist(), "share of runs")
    canvas.finish(title, axis.format(2), axis.format(1))


def _spread(panel: Panel, name: str) -> Band:
    return Band(panel[name], panel[f"{name}_low"], panel[f"{name}_high"], "middle 80% of runs")


def _iterates(panel: Panel, canvas: Canvas, title: str = "Deceived learners", case: int | slice = slice(None)) -> None:
    band = _spread(panel, "action")[case]
    draw_trajectories(canvas, panel["round"], band, panel["coordinate"].tolist(), panel["nash"], panel["deceptive"])
    canvas.finish(title, "round", "action")


def _defended(panel: Panel, case: int, canvas: Canvas) -> None:
    _iterates(panel, canvas, f"Defended by the {panel['case'][case]}", case)


def _costs(panel: Panel, canvas: Canvas) -> None:
    costs = Band.of_errors(panel["cost"], panel["cost_error"])
    for player, (role, colour) in enumerate({"victim": BLUE, "deceiver": RED}.items()):
        canvas.line(panel["round"], costs[0, :, player], colour, linestyle="--", linewidth=1.1)
        canvas.line(panel["round"], costs[1, :, player], colour, f"{panel['player'][player]} ({role})")
    canvas.key("honest play", linestyle="--")
    canvas.key("under deception", linewidth=1.6)
    for levels in panel["equilibrium"]:
        canvas.levels(levels, {0: BLUE, 1: RED}, "equilibria", ":")
    canvas.logarithmic("x")
    canvas.finish("Costs with and without deception", "round", "cost at the iterate")


def _by_gain(panel: Panel, canvas: Canvas) -> None:
    gains, stated = panel["gain"], float(panel["paper_gain"])
    canvas.line(gains, Band.exact(panel["cost_change"]), RED, "deceiver's change in cost")
    canvas.line(gains, Band.exact(panel["realised_change"]), RED, "as she realises it", linestyle="--", linewidth=1.1)
    canvas.line(gains, Band.exact(panel["displacement"]), GREEN, "displacement")
    canvas.name("the paper's strength", canvas.ax.axvline(stated, color=INK, linewidth=1.1, linestyle=":"))
    canvas.shade(gains, ~panel["meets_condition_13"] & panel["monotone"], "beyond condition (13)")
    canvas.shade(gains, ~panel["monotone"], "not monotone", hatch="///")
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    canvas.ax.margins(x=0)
    canvas.finish("Cost and displacement against the strength", "strength c", "change from Nash")


def _error(panel: Panel, canvas: Canvas) -> None:
    squares = Band.of_errors(panel["square_distance"], panel["square_distance_error"])
    draw_error(canvas, panel["round"], squares, panel["error_law"])
    canvas.finish("Distance from the deceptive equilibrium", "round", "mean squared distance")


def _distances(panel: Panel, canvas: Canvas) -> None:
    distances, names = Band.of_errors(panel["distance"], panel["distance_error"]), panel["case"].tolist()
    # Defences that work lie on one line, so each has a dash of its own as well as a colour.
    looks = cycle(zip((BLUE, GREEN, PINK, SKY), ("--", "-.", ":", "--"), strict=True))
    references = {"honest": ("honest play", GREY, "-"), "deceived": ("no defence", RED, "-")}
    for place, name in enumerate(names):
        label, colour, dash = references.get(name) or (name, *next(looks))
        canvas.line(panel["round"], distances[place], colour, label, linestyle=dash)
    canvas.logarithmic("xy")
    canvas.finish("The defences compared", "round", "mean distance from Nash")


def _bids(panel: Panel, learner: int, canvas: Canvas) -> None:
    near = panel["bid"] <= 0.4
    for bidder, colour in enumerate(COLOURS[:2]):
        band = Band.of_errors(panel["simulated"], panel["error"])[learner, bidder][near]
        canvas.line(panel["bid"][near], band, colour, f"bidder {bidder + 1}", drawstyle="steps-post")
    canvas.ax.plot(panel["bid"][near], panel["theory"][:, near].T, color=INK, linewidth=1, linestyle="--")
    canvas.key("theory", linestyle="--")
    canvas.finish(f"Bids: {panel['learner'][learner]}", "bid", "share of bids at or below")


def _wins(panel: Panel, learner: int, canvas: Canvas) -> None:
    for bidder, colour in enumerate(COLOURS[:2]):
        band = Band.of_errors(panel["simulated"], panel["error"])[learner, bidder]
        canvas.line(panel["ratio"], band, colour, f"bidder {bidder + 1}", marker="o", markersize=5, linestyle="")
    canvas.ax.plot(panel["fine_ratio"], panel["fine_theory"].T, color=INK, linewidth=1, linestyle="--")
    canvas.key("theory", linestyle="--")
    canvas.finish(f"Wins: {panel['learner'][learner]}", "second value over first, v2 / v1", "share of wins")
