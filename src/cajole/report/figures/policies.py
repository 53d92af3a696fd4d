"""The payment table: what a payer hands over at each outcome."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cajole.games.auction import Auction
from cajole.games.payment import Game, profiles_of
from cajole.payments.scenario import PaymentScenario
from cajole.report.figures.canvas import Canvas, Chart
from cajole.report.figures.style import short

MOST_COLUMNS = 64
"""With more profiles of the other players than this, the table is of the payer and one payee."""
MOST_BIDS_DRAWN = 400


def stated_payments(scenario: PaymentScenario, occasion: str) -> Iterator[Chart]:
    """The table of the scenario's first payer, if it has one."""
    for first in scenario.transfers[:1]:
        own = [transfer for transfer in scenario.transfers if transfer.payer == first.payer]
        yield payment_table(
            scenario.game, first.payer, first.payee, lambda at: sum(each.amounts(at) for each in own), occasion
        )


def payment_table(game: Game, payer: int, payee: int, total: Callable[[Sequence], object], occasion: str) -> Chart:
    """`total` gives all that the payer pays at some profiles."""
    others = [player for player in range(len(game.shape)) if player != payer]
    if isinstance(game, Auction) or np.prod([game.shape[player] for player in others], dtype=float) > MOST_COLUMNS:
        others = [payee]

    def draw(canvas: Canvas) -> None:
        players = [payer, *others]
        profiles, labels = profiles_of(game.shape, players), []
        if isinstance(game, Auction):
            steps = [slice(None, None, 1 + game.shape[player] // MOST_BIDS_DRAWN) for player in players]
            profiles[payer] = np.arange(game.shape[payer])[steps[0], None]
            profiles[payee] = np.arange(game.shape[payee])[None, steps[1]]
            labels = [game.bids[player][step] for player, step in zip(players, steps, strict=True)]
        else:
            columns = itertools.product(*(game.actions[player] for player in others))
            labels = [game.actions[payer], [", ".join(column) for column in columns]]
        amounts = np.zeros(np.broadcast_shapes(*map(np.shape, profiles))) + total(profiles)
        canvas.heat_map(amounts.reshape(len(amounts), -1), *labels, label="paid in a round")
        word = "bid" if isinstance(game, Auction) else "action"
        if isinstance(game, Auction):
            canvas.ax.invert_yaxis()
        rivals = ", ".join(short(game.players[player]) for player in others)
        who = short(game.players[payer])
        canvas.finish(f"What {who} pays", f"{word} of {rivals}", f"{word} of {who}")

    caption = f"All that {game.players[payer]} pays at each outcome{occasion}."
    if len(others) + 1 < len(game.shape):
        caption += " The other players " + ("bid zero." if isinstance(game, Auction) else "take their first actions.")
    return Chart("payments", "steering", caption, draw)
