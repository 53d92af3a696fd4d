"""The reserves that are worth trying, from the quantiles of the bidders' values or costs.

Each lies one bid short of a value. At the value itself a bidder gains nothing by winning, so her learner has no reason
to bid, and the sale is lost.
"""

import numpy as np

from cajole.games.auction import Auction
from cajole.games.auction.bids import ROUNDING

LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1.0])
"""The quantiles of buyers' values. They crowd at the top, where the best reserve lies if buyers are many."""
SELLERS_RESERVES = 6
HAIR = 0.1
"""The share of the gap between two bids by which a reserve that need not be a bid stays clear of a value."""
SERVED_SHARE = 0.999
"""A buyer's reserve must leave her demand within reach in this share of the rounds. No saving is worth a blackout."""
SAMPLED_ROUNDS = 20_000


def usual_reserves(auction: Auction, *, thorough: bool = True) -> list[float]:
    """Reserves to compare, the auction's own among them. Unless `thorough`, about half as many."""
    if not auction.takes_reserve:
        return [auction.limit]
    if auction.ceiling is None:
        levels = LEVELS if thorough else LEVELS[1::2]
        found = [0.0, *(just_short_of(auction, value) for value in auction.quantiles(levels))]
    else:
        count = SELLERS_RESERVES if thorough else SELLERS_RESERVES // 2
        costs = np.linspace(min(_dearest_needed(auction), auction.ceiling), auction.ceiling, count)
        found = [just_short_of(auction, cost) for cost in costs]
    return sorted({auction.limit, *found})


def between(auction: Auction, low: float, high: float) -> float:
    """The reserve just short of the value that is nearest to halfway between two others, or of that point itself."""
    middle = (low + high) / 2
    values = np.concatenate([each.array for each in auction.distributions])
    inside = values[(low < values) & (values < high)]
    return just_short_of(auction, inside[np.abs(inside - middle).argmin()] if inside.size else middle)


def just_short_of(auction: Auction, value: float) -> float:
    """The keenest reserve on the grid that leaves a bidder with `value` something to gain."""
    bid = float(auction.grid.amounts[max(auction.grid.first_reaching(value) - 1, 0)])
    return bid if auction.ceiling is None else min(bid, auction.ceiling)


def nearer_the_value(auction: Auction, reserve: float) -> list[float]:
    """If the next bid past `reserve` is a value, a reserve a hair from it. That serves where it is the price."""
    bid = next_bid(auction, reserve)
    return [float(f"{bid - HAIR * (bid - reserve):.12g}")] if is_a_value(auction, bid) else []


def next_bid(auction: Auction, reserve: float) -> float:
    """The first bid that is keener than `reserve`, or else the keenest."""
    return float(auction.grid.amounts[min(auction.grid.index(reserve) + 1, len(auction.grid.amounts) - 1)])


def is_a_value(auction: Auction, reserve: float) -> bool:
    """Whether some bidder at times has exactly that value, or that cost."""
    return any(np.abs(each.array - reserve).min() <= auction.resolution for each in auction.distributions)


def _dearest_needed(auction: Auction) -> float:
    """The cost of the last seller who is needed to meet the demand, in all but the rarest rounds."""
    generator = np.random.default_rng(0)
    if auction.joint:
        costs = generator.choice(auction.joint.rows, SAMPLED_ROUNDS, p=auction.joint.weights)
    else:
        draws = [generator.choice(each.array, SAMPLED_ROUNDS, p=each.probabilities) for each in auction.distributions]
        costs = np.column_stack(draws)
    # A rule of the user's own may state no demand, and then any seller may be needed.
    demand = auction.demand or (1.0 if auction.goods == "item" else np.inf)
    supplied = np.take(auction.most_units, costs.argsort(axis=1)).cumsum(axis=1)
    last = np.minimum((supplied < demand - ROUNDING * supplied).sum(axis=1), costs.shape[1] - 1)
    dearest = np.sort(costs, axis=1)[np.arange(SAMPLED_ROUNDS), last]
    return float(np.quantile(dearest, SERVED_SHARE, method="higher"))
