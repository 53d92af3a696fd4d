"""The bids of an auction's learners, over the closed form if there is one."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import INK

if TYPE_CHECKING:
    from cajole.simulation.runs import Runs

SHARE_SHOWN = 0.995
"""The axis ends soon after this share of each bidder's bids."""


def bids(name: str, runs: Runs, occasion: str) -> Chart:
    word = runs.scenario.game.auction.side.bid
    caption = f"The learners' {word}s {occasion}".strip() + f". A curve further up and to the left means lower {word}s."
    return Chart(name, "evidence", caption, partial(_distributions, runs, occasion))


def _distributions(runs: Runs, occasion: str, canvas: Canvas) -> None:
    auction, prediction, rising = runs.scenario.game.auction, runs.theory.auction, np.argsort(runs["bid"])
    shares = runs["marginals"][..., rising].cumsum(axis=-1).transpose(0, 2, 1)
    usual = int((shares.mean(axis=0).min(axis=1) < SHARE_SHOWN).sum())
    end = min(len(rising), int(1.15 * usual) + 4)
    band, wins = Band.of_mean(shares[:, :end]), runs["win_rates"].mean(axis=0)
    colours = canvas.lines(runs["bid"][rising][:end], band, auction.names, wins, drawstyle="steps-post")
    for bidder in colours:
        if prediction and (theory := prediction.bid_cdfs[bidder]) is not None:
            # First-price theory is for continuous bids, and second-price theory for the grid.
            joined = "default" if auction.format == "first-price" else "steps-post"
            canvas.ax.plot(auction.bids[bidder][:end], theory[:end], "--", color=INK, linewidth=1, drawstyle=joined)
            canvas.key("theory", linestyle="--")
    canvas.ax.set_ylim(-0.02, 1.03)
    word = auction.side.bid
    canvas.finish(f"{word.capitalize()}s {occasion or 'of the learners'}", word, f"share of {word}s at or below")
