"""What no-regret learners bid, play, earn and regret."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cajole.payments.auctions import predict
from cajole.report.figures.canvas import MOST_LABELS, Band, Canvas, Chart, thinned
from cajole.report.figures.plane import plane
from cajole.report.figures.policies import stated_payments
from cajole.report.figures.style import INK, short
from cajole.simulation.runs import Runs


def payment_simulation(simulation: Runs) -> Iterator[Chart]:
    scenario = simulation.scenario
    caption = "Each player's mean payoff per round so far, net of payments."
    yield Chart("payoffs", "outcome", caption, partial(_payoffs, simulation))
    yield from stated_payments(scenario, "")
    if scenario.game.auction:
        yield bids("bids", simulation, "")
    else:
        if len(scenario.game.shape) > 1:
            yield plane(scenario.game, None, None, {"simulated": simulation["payoffs"]})
        caption = "The share of the rounds in which each player took each of her actions."
        yield Chart("actions", "evidence", caption, partial(_actions, simulation))
    if "regret" in simulation.variables:
        yield regret(simulation, "")


def bids(name: str, simulation: Runs, occasion: str) -> Chart:
    auction = simulation.scenario.game.auction
    word = auction.side.bid

    def draw(canvas: Canvas) -> None:
        prediction, rising = predict(simulation.scenario), np.argsort(simulation["bid"])
        shares, grid = (
            simulation["marginals"][..., rising].cumsum(axis=-1).transpose(0, 2, 1),
            simulation["bid"][rising],
        )
        # The picture ends soon after the last bid that is made at all often.
        end = min(len(grid), int(1.15 * (shares.mean(axis=0).min(axis=1) < 0.995).sum()) + 4)
        wins = simulation["win_rates"].mean(axis=0)
        band = Band.of_mean(shares[:, :end])
        colours = canvas.lines(grid[:end], band, auction.players, wins, drawstyle="steps-post")
        for bidder in colours:
            if prediction and (theory := prediction.bid_cdfs[bidder]) is not None:
                # First-price theory is for continuous bids, and second-price theory for the grid.
                joined = "default" if auction.format == "first-price" else "steps-post"
                canvas.ax.plot(auction.bids[bidder][:end], theory[:end], "--", color=INK, linewidth=1, drawstyle=joined)
                canvas.key("theory", linestyle="--")
        canvas.ax.set_ylim(-0.02, 1.03)
        canvas.finish(f"{word.capitalize()}s {occasion or 'of the learners'}", word, f"share of {word}s at or below")

    caption = f"The learners' {word}s {occasion}".strip() + f". A curve further up and to the left means lower {word}s."
    return Chart(name, "evidence", caption, draw)


def regret(simulation: Runs, occasion: str) -> Chart:
    def draw(canvas: Canvas) -> None:
        _over_rounds(canvas, simulation, "regret")
        canvas.ax.axhline(0, color=INK, linewidth=0.8)
        canvas.finish(f"Regret {occasion}".strip(), "round", "regret per round so far")

    caption = "What a player would have gained with her best fixed action. The theory applies once this is near zero."
    return Chart("regret", "evidence", caption, draw)


def _payoffs(simulation: Runs, canvas: Canvas) -> None:
    marks = _over_rounds(canvas, simulation, "payoffs_so_far")
    for money, name in {"revenue": "seller", "bill": "buyer's bill"}.items():
        if f"{money}_so_far" in simulation.variables:
            band = Band.of_mean(simulation[f"{money}_so_far"][:, marks])
            canvas.line(simulation["round"][marks], band, INK, name, linestyle="--")
    canvas.finish("What the players get", "round", "payoff per round so far")


def _over_rounds(canvas: Canvas, simulation: Runs, name: str) -> np.ndarray:
    marks = thinned(simulation["round"])
    band = Band.of_mean(simulation[name][:, marks])
    canvas.lines(simulation["round"][marks], band, simulation["player"].tolist(), np.abs(band.middle[-1]))
    canvas.logarithmic("x")
    return marks


def _actions(simulation: Runs, canvas: Canvas) -> None:
    game = simulation.scenario.game
    players = canvas.chosen(game.names, np.zeros(len(game.names)), MOST_LABELS)
    shares = np.hstack([simulation["marginals"][:, player, : game.shape[player]] for player in players])
    names = [
        f"{short(game.names[i], 8)}: {short(game.action_label(i, action), 10)}"
        for i in players
        for action in range(game.shape[i])
    ]
    canvas.only = ()
    part = canvas.bars(names, {"": Band.of_mean(shares)}, shares.mean(axis=0))
    canvas.finish(f"What was played{part}", "share of the rounds", "")
