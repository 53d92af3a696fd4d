"""Who competes with whom in an auction whose bidders come in any order."""

import numpy as np

from cajole.errors import InputError
from cajole.games.auction import Auction


class NoClosedForm(InputError):
    """The theory says nothing about this case. The message says why."""


def by_strength(auction: Auction) -> list[int]:
    """The bidders from the highest mean value down, or the lowest mean cost up; among equals, in the order given."""
    means = [auction.side.sign * value.mean for value in auction.distributions]
    return sorted(range(len(means)), key=lambda bidder: -means[bidder])


def top_values(auction: Auction) -> np.ndarray:
    """The highest value that each bidder ever has."""
    return np.array([max(value.values) for value in auction.distributions])


def fixed_values(auction: Auction) -> np.ndarray:
    """The values, for a closed form that needs them fixed and needs a rival."""
    if not auction.standard:
        raise NoClosedForm(
            "the paper's formulas are for one item at first or second price, sold to independent buyers "
            "who have no budgets and evenly spaced bids."
        )
    if auction.has_random_values:
        raise NoClosedForm("the paper's formulas are for values that stay the same in every round.")
    if len(auction.values) < 2:
        raise NoClosedForm("there is only one bidder, and nobody to pay.")
    return top_values(auction)


def bid_at_least(auction: Auction, amount: float) -> float:
    """The lowest multiple of the tick that reaches `amount`; infinity if nobody can bid so much."""
    grid = max(auction.bids, key=len)
    ticks = int(np.searchsorted(grid, amount - auction.resolution))
    return float(grid[ticks]) if ticks < len(grid) else np.inf


def top_two(auction: Auction) -> tuple[int, int, float]:
    """The strongest bidder, the runner-up, and the lowest bid that reaches the reserve and all other values."""
    values = fixed_values(auction)
    strongest, runner_up, *others = by_strength(auction)
    floor = bid_at_least(auction, max(auction.reserve, *values[others], 0.0))
    if values[runner_up] <= floor + auction.resolution:
        limit = "the third value" if others and values[others[0]] > auction.reserve else "the reserve"
        raise NoClosedForm(f"no bid lies between {limit} and the second value, so paying one rival lowers no price.")
    return strongest, runner_up, floor


def gain_from_winning(auction: Auction, bidder: int, leader: int, ticks: np.ndarray) -> np.ndarray:
    """The most that `bidder` can make when `leader` alone holds the highest rival bid, of `ticks` that can win."""
    value, count = top_values(auction)[bidder], auction.shape[bidder]
    tie_share = 0.5 if auction.ties == "random" else float(bidder < leader)
    matching = tie_share * (value - auction.prices[ticks]) * (ticks < count)
    step = auction.tick if auction.format == "first-price" else 0.0
    beating = (value - auction.prices[ticks] - step) * (ticks + 1 < count)
    return np.maximum(np.maximum(matching, beating), 0.0)
