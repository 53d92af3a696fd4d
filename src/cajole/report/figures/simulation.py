"""The figures of a simulation. Each appears when the runs have its data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.bids import bids
from cajole.report.figures.canvas import MOST_LABELS, Band, Canvas, Chart, thinned
from cajole.report.figures.plane import plane
from cajole.report.figures.policies import stated_payments
from cajole.report.figures.style import INK, short
from cajole.report.figures.trajectories import draw_trajectories, error, trajectories
from cajole.report.wording import objective_word

if TYPE_CHECKING:
    from cajole.simulation.runs import Runs


def simulation(runs: Runs) -> Iterator[Chart]:
    scenario, theory = runs.known_scenario, runs.theory
    if "action" in runs.variables:
        caption = (
            "The mean action over the runs. Where theory gives them, honest learners end near the dotted lines and "
            "deceived ones near the dashed."
        )
        yield Chart("trajectories", "evidence", caption, partial(_trajectories, runs))
        caption = "How fast the learners settle. While the line falls, more rounds would help."
        yield Chart("error", "evidence", caption, lambda canvas: error(runs, theory.rest_point, canvas))
        caption = "What each player really got, tests included, averaged between one recorded round and the next."
        yield Chart("objectives", "outcome", caption, partial(_objectives, runs))
    if "payoffs_so_far" in runs.variables:
        caption = "Each player's mean payoff per round so far, net of payments."
        yield Chart("payoffs", "outcome", caption, partial(_payoffs, runs))
    if "gain" in runs.variables and runs["leak"].size:
        caption = "The strength of each leak whose deceiver adapts it as she plays."
        yield Chart("gains", "steering", caption, partial(_strengths, runs), section="leaks")
    if "marginals" in runs.variables and scenario:
        yield from stated_payments(scenario, "")
        if scenario.game.auction:
            yield bids("bids", runs, "")
        else:
            if scenario.game.is_table and len(scenario.game.names) > 1:
                yield plane(scenario.game.table(), None, None, {"simulated": runs["payoffs"]})
            caption = "The share of the rounds in which each player took each of her actions."
            yield Chart("actions", "evidence", caption, partial(_shares, runs))
    if "regret" in runs.variables:
        yield regret(runs, "")


def regret(runs: Runs, occasion: str) -> Chart:
    def draw(canvas: Canvas) -> None:
        _by_player(canvas, runs, "regret")
        canvas.ax.axhline(0, color=INK, linewidth=0.8)
        canvas.finish(f"Regret {occasion}".strip(), "round", "regret per round so far")

    caption = "What a player would have gained with her best fixed action. The theory applies once this is near zero."
    return Chart("regret", "evidence", caption, draw)


def _trajectories(runs: Runs, canvas: Canvas) -> None:
    trajectories(runs, runs.theory.nash.actions, runs.theory.deceptive.actions, canvas)


def _objectives(runs: Runs, canvas: Canvas) -> None:
    marks, theory = thinned(runs["round"]), runs.theory
    rounds, lengths = runs["round"][marks], np.diff(runs["round"], prepend=0)[:, None]
    totals = np.add.reduceat(runs["objective"] * lengths, np.r_[0, marks[:-1] + 1], axis=1)
    band = Band.of_mean(totals / np.diff(rounds, prepend=0)[:, None])
    draw_trajectories(
        canvas, rounds, band, runs["player"].tolist(), theory.nash.objectives, theory.deceptive.objectives
    )
    canvas.finish("What the players get", "round", f"{objective_word(runs['sign'])} per round")


def _payoffs(runs: Runs, canvas: Canvas) -> None:
    marks = _by_player(canvas, runs, "payoffs_so_far")
    for money, name in {"revenue": "seller", "bill": "buyer's bill"}.items():
        if f"{money}_so_far" in runs.variables:
            band = Band.of_mean(runs[f"{money}_so_far"][:, marks])
            canvas.line(runs["round"][marks], band, INK, name, linestyle="--")
    canvas.finish("What the players get", "round", "payoff per round so far")


def _strengths(runs: Runs, canvas: Canvas) -> None:
    marks = thinned(runs["round"])
    band = Band.of_runs(runs["gain"][:, marks])
    canvas.lines(runs["round"][marks], band, runs["leak"].tolist(), np.abs(band.middle[-1]))
    canvas.logarithmic("x")
    canvas.finish("The deceivers' strengths", "round", "strength")


def _by_player(canvas: Canvas, runs: Runs, name: str) -> np.ndarray:
    """A line over the rounds for each player. Returns the positions of the records that were drawn."""
    marks = thinned(runs["round"])
    band = Band.of_mean(runs[name][:, marks])
    canvas.lines(runs["round"][marks], band, runs["player"].tolist(), np.abs(band.middle[-1]))
    canvas.logarithmic("x")
    return marks


def _shares(runs: Runs, canvas: Canvas) -> None:
    game = runs.scenario.played
    players = canvas.chosen(game.names, np.zeros(len(game.names)), MOST_LABELS)
    shares = np.hstack([runs["marginals"][:, player, : game.shape[player]] for player in players])
    names = [
        f"{short(game.names[player], 8)}: {short(game.action_label(player, action), 10)}"
        for player in players
        for action in range(game.shape[player])
    ]
    canvas.only = ()
    part = canvas.bars(names, {"": Band.of_mean(shares)}, shares.mean(axis=0))
    canvas.finish(f"What was played{part}", "share of the rounds", "")
