"""The payment table: what a payer hands over at each outcome."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.auditing.units import number
from cajole.games.payment import Profiles, profiles_of
from cajole.report.figures.canvas import MOST_NAMED, Band, Canvas, Chart
from cajole.report.figures.style import COLOURS, short

if TYPE_CHECKING:
    from cajole.simulation.scenario import Scenario

MOST_COLUMNS = 64
"""With more profiles of the other players than this, the table is of the payer and one payee."""
MOST_BIDS_DRAWN = 1200
PAID = "paid in a round"


def stated_payments(scenario: Scenario, occasion: str) -> Iterator[Chart]:
    """The table of the scenario's first payer, if it has one and each action is a single number."""
    game = scenario.played.game
    if scenario.transfers and game.dimension == len(game.names):
        payer, payee = scenario.transfers[0].payer, scenario.transfers[0].payee
        own = [transfer for transfer in scenario.transfers if transfer.payer == payer]
        if any(each.drawn for each in own):
            occasion += ", in a round with the highest values or the lowest costs"
        yield payment_table(game, payer, payee, lambda at: sum(each.amounts(at) for each in own), occasion)


def payment_table(
    game: Any,
    payer: int,
    payee: int,
    total: Callable[[Profiles], Any],
    occasion: str,
    target: tuple[int, ...] | None = None,
) -> Chart:
    """`total` gives all that the payer pays at some profiles. Players who are not shown play their part of `target`."""
    others = [player for player in range(len(game.shape)) if player != payer]
    if game.auction or np.prod([game.shape[player] for player in others], dtype=float) > MOST_COLUMNS:
        others = [payee]

    def draw(canvas: Canvas) -> None:
        profiles = profiles_of(game.shape, [payer, *others])
        if target:
            profiles = [at if np.ndim(at) else own for at, own in zip(profiles, target, strict=True)]
        who, rivals = short(game.names[payer]), ", ".join(short(game.names[player]) for player in others)
        if game.auction:
            own, theirs = _bids_drawn(game.bids[payer]), _bids_drawn(game.bids[payee])
            profiles[payer], profiles[payee] = own[:, None], theirs[None]
            amounts = np.zeros((len(own), len(theirs))) + total(profiles)
            y = _by_bids(
                canvas, amounts, game.bids[payer][own], game.bids[payee][theirs], rivals, game.auction.side.bid
            )
            canvas.finish(f"What {who} pays", f"{game.auction.side.bid} of {who}", y)
        else:
            amounts = np.zeros([game.shape[player] for player in (payer, *others)]) + total(profiles)
            columns = [", ".join(each) for each in itertools.product(*(_labels(game, player) for player in others))]
            canvas.heat_map(amounts.reshape(len(amounts), -1), _labels(game, payer), columns, PAID)
            canvas.finish(f"What {who} pays", f"action of {rivals}", f"action of {who}")

    caption = f"All that {game.names[payer]} pays at each outcome{occasion}."
    if len(others) + 1 < len(game.shape):
        resting = (
            f"{game.auction.side.bid} {game.auction.passive_bid:g}" if game.auction else "take their first actions"
        )
        caption += f" The other players {'play as in the outcome bought' if target else resting}."
    return Chart("payments", "steering", caption, draw)


def _labels(game: Any, player: int) -> list[str]:
    return [game.action_label(player, action) for action in range(game.shape[player])]


def _bids_drawn(bids: np.ndarray) -> np.ndarray:
    """The positions of evenly spread bids, from the lowest up."""
    stride = 1 + len(bids) // MOST_BIDS_DRAWN
    return np.argsort(bids)[::stride]


def _by_bids(canvas: Canvas, amounts: np.ndarray, own: np.ndarray, theirs: np.ndarray, rival: str, word: str) -> str:
    """Most policies tell few ranges of the rival's bids apart, and then each is a line. Returns the y axis's label."""
    firsts = np.flatnonzero(np.r_[True, np.diff(amounts).any(axis=0)])
    if len(firsts) > MOST_NAMED:
        canvas.heat_map(amounts.T, theirs.tolist(), own.tolist(), PAID)
        canvas.ax.invert_yaxis()
        return f"{word} of {rival}"
    for place, (first, last) in enumerate(zip(firsts, [*(firsts[1:] - 1), -1], strict=True)):
        label = f"if {rival} {word}s {' to '.join(dict.fromkeys(map(number, (theirs[first], theirs[last]))))}"
        # Each line is thinner than the one before, so that it hides none.
        width = 1.4 + 1.2 * (len(firsts) - 1 - place)
        canvas.line(own, Band.exact(amounts[:, first]), COLOURS[place], label, drawstyle="steps-mid", linewidth=width)
    return PAID
