"""An offer told as a rule, for a reader who knows no theory."""

import numpy as np

from cajole.auditing.attack import in_words
from cajole.auditing.units import Units, spoken
from cajole.payments.markets.market import Market
from cajole.payments.markets.offers import Offer
from cajole.simulation.runs import Runs

NOTICEABLE = 0.01
"""A move of less than this many lengths is not spoken of."""


def rule_in_words(offer: Offer, runs: Runs, units: Units) -> str:
    """Whole sentences that say what the payer pays, and for what. The sums are those paid in `runs`."""
    payer, market = offer.payer, offer.payer.market
    names, paid = market.game.names, runs["transfers"][:, payer.position].mean(axis=0)
    who, own_move = names[payer.position], _move(market, payer.position, offer.profile)
    # Where a target is a payee's best reply anyway, what she gets is only the fines.
    moves = {
        payee: _move(market, payee, offer.profile)
        for payee, regret in zip(payer.payees, offer.target.regrets[0], strict=True)
        if regret > NOTICEABLE * offer.gain / len(payer.payees)
    }
    bribed = [payee for payee, move in moves.items() if move and paid[payee] > 0]
    bribed.sort(key=lambda payee: -paid[payee])
    if not bribed:
        payees = in_words([names[payee] for payee in payer.payees])
        return (
            f"{who} commits to {own_move or 'stay put'}, by promising to pay {payees} whenever her own learner "
            "strays. The other learners adapt to that."
        )

    first, *others = bribed
    sentence = f"{who} pays {names[first]} {units.sum(paid[first])} {units.each} to {moves[first]}"
    if others:
        total = units.sum(paid[others].sum()) + (" in all" if len(others) > 1 else "")
        sentence += f", and {in_words([names[payee] for payee in others])} {total} to move too"
        sentence += ". Whoever stops short gets less."
    else:
        sentence += ", and less for stopping short."
    if not own_move:
        return sentence
    return f"{sentence} {who} commits to {own_move}, by promising larger payments whenever her own learner strays."


def needs_in_words(runs: Runs, units: Units) -> str:
    """What the payers must be able to do, as a phrase."""
    outlay = units.sum(runs["transfers"].sum(axis=(1, 2)).mean())
    return f"a standing promise of payments that depend on what is played, and settle at {outlay} {units.each}"


def _move(market: Market, player: int, target: np.ndarray) -> str:
    """What a player does, as a phrase that begins with a verb. Empty if she hardly moves."""
    game, before = market.game, market.honest.final_actions.mean(axis=0)
    columns = market.columns([player])
    distances = np.abs(target - before)[columns] / market.lengths[columns]
    if not (moved := columns[distances > NOTICEABLE]).size:
        return ""
    # The coordinate that matters most, in money.
    column = moved[np.argmax(market.stiffness[moved] * (target - before)[moved] ** 2)]
    what = game.coordinates[column]
    if what == game.names[player]:
        what = f"her {game.action_noun}"
    verb = "raise" if target[column] > before[column] else "lower"
    gap = abs(target[column] - before[column])
    words = f"{verb} {what} from {_figure(before[column], gap)} to {_figure(target[column], gap)}"
    return words if len(moved) == 1 else f"{words} (among other changes)"


def _figure(value: float, gap: float) -> str:
    """`value` with enough digits to show a change by `gap`."""
    if gap > NOTICEABLE * abs(value):
        return spoken(value)
    return f"{value:,.{max(0, 1 - int(np.floor(np.log10(gap))))}f}"
