"""Rounds of an auction that stand for all, at which to check or to show a payment."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.games.game import State

if TYPE_CHECKING:
    from cajole.games.auction.game import Auction

ROUNDS_SAMPLED = 1 << 12


def keenest_values(auction: "Auction") -> State:
    """The draw in which each bidder has the value that opens all her bids, with luck left to expectation."""
    return auction.values_at([np.argmax(auction.side.sign * each.array) for each in auction.distributions])


def moves_rich_in_ends(generator: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    """A move below each of `counts`. A quarter are the first and a quarter the last, where formulas most often fail."""
    return np.clip(generator.uniform(-0.5, 1.5, counts.shape) * counts, 0, counts - 1).astype(int)


def some_rounds(auction: "Auction", profile: np.ndarray | None = None) -> tuple[State, list[Any]]:
    """The values and the bids of some rounds, as vectors. Rare values and extreme bids are common in them.

    Given a `profile`, they are rounds in which it could have been played.
    """
    generator, count = np.random.default_rng(0), ROUNDS_SAMPLED
    if auction.joint:
        contexts = generator.choice(auction.joint.contexts, count).T
    else:
        contexts = np.array([generator.integers(len(each.values), size=count) for each in auction.distributions])
    open_counts = np.array([counts[own] for counts, own in zip(auction.bid_counts, contexts, strict=True)])
    if profile is None:
        moves = moves_rich_in_ends(generator, open_counts)
    else:
        moves = np.repeat(auction.grid.index(profile)[:, None], count, axis=1)
    possible = (moves < open_counts).all(axis=0)
    luck = generator.uniform(size=possible.sum()) if auction.mechanism.draws_luck else None
    return auction.values_at(list(contexts[:, possible]), luck), list(auction.grid.amounts[moves[:, possible]])
