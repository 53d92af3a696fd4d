"""A policy told as a rule: the rewards that steer the others, and the fines that bind the payer's own agent."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from cajole.auditing.units import Units
from cajole.equilibria.finite.deviations import by_action
from cajole.errors import listing
from cajole.games.finite import FiniteGame
from cajole.payments.finite.buying import other_players
from cajole.payments.finite.candidates import Candidate

# A rule lists so many offers or actions, and counts the rest.
MOST_LISTED = 3
# Amounts below this share of the largest are a solver's noise.
NEGLIGIBLE = 1e-6


def rule_in_words(game: FiniteGame, policy: Candidate, units: Units) -> str:
    """Whole sentences that say what the payer pays, and for what."""
    payer, payments, target = policy.payer, policy.payments, policy.target
    index = game.index(payer)
    payees = other_players(game, index)
    payments = np.where(payments > NEGLIGIBLE * payments.max(), payments, 0)
    # A fine is what she pays for an action of her own, whatever the others do. The rest is a reward.
    fines = payments.min(axis=tuple(1 + payee for payee in payees), keepdims=True)
    rewards = np.where(payments - fines > NEGLIGIBLE * payments.max(), payments - fines, 0)
    fine_by_action = fines.sum(axis=0).ravel()

    sentences = []
    if target is not None:
        sentences.append(f"{payer} steers play to {game.label(target)}.")
        offers = [
            f"{game.players[payee]} {units.sum(rewards[payee][target])} {units.each} for playing "
            f"{game.actions[payee][target[payee]]}"
            for payee in payees
            if rewards[payee][target]
        ]
        if offers:
            sentences.append(f"She pays {listing(offers, 'and', MOST_LISTED)}.")
        elif rewards.any():
            sentences.append("She rewards the others until they follow, and pays nothing once they all have.")
    elif rewards.any():
        offers = [_offer(game, index, payee, rewards[payee], units) for payee in payees if rewards[payee].any()]
        sentences.append(f"{payer} pays {listing(offers, 'and', MOST_LISTED)}.")
    if fine_by_action.any():
        subject = "She" if sentences else payer
        payee = game.players[payees[0]] if len(payees) == 1 else "the others"
        fined = _actions(game.actions[index], fine_by_action > 0)
        amount = _amounts(fine_by_action, units)
        sentences.append(
            f"{subject} binds her own learner by having it pay {payee} {amount} whenever it plays {fined}."
        )
    return " ".join(sentences)


def needs_in_words(payments: np.ndarray, units: Units) -> str:
    """What the payer must be able to do, as a phrase."""
    return f"a standing promise of payments, of up to {units.sum(payments.max())} {units.each} to one player"


def _offer(game: FiniteGame, payer: int, payee: int, rewards: np.ndarray, units: Units) -> str:
    words = f"{game.players[payee]} {_amounts(rewards, units)} {units.each}"
    theirs, own = (by_action(rewards, player).max(axis=1) > 0 for player in (payee, payer))
    if not theirs.all():
        words += f" for playing {_actions(game.actions[payee], theirs)}"
    if not own.all():
        words += f" while her own learner plays {_actions(game.actions[payer], own)}"
    return words + ", depending on what all play" if theirs.all() and own.all() else words


def _amounts(amounts: np.ndarray, units: Units) -> str:
    least, most = units.sum(amounts[amounts > 0].min()), units.sum(amounts.max())
    return most if least == most else f"up to {most}"


def _actions(labels: Sequence[str], chosen: np.ndarray) -> str:
    """Some of a player's actions, by whichever of them and the rest is the shorter list."""
    some, rest = list(compress(labels, chosen)), list(compress(labels, ~chosen))
    if not rest:
        return "at all"
    if len(rest) < len(some) and len(rest) <= MOST_LISTED:
        return f"anything but {listing(rest, 'or')}"
    return listing(some, "or") if len(some) <= MOST_LISTED else f"any of {len(some):,} actions"
