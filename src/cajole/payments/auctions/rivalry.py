"""Who competes with whom in an auction whose bidders come in any order."""

import numpy as np

from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.game import Game, HasGame, as_game


class NoClosedForm(InputError):
    """The theory says nothing about this case. The message says why."""


def as_auction(given: Game | HasGame) -> Auction:
    """An auction itself, or that of a scenario."""
    auction = as_game(given).auction
    if auction is None:
        raise NoClosedForm("this theory is for auctions, and the game is of another kind. Use solve() or audit().")
    return auction


def by_strength(auction: Auction) -> list[int]:
    """The bidders' positions from the highest mean value down, or the lowest cost up; equals in the order given."""
    means = [auction.side.sign * each.mean for each in auction.distributions]
    return sorted(range(len(means)), key=lambda bidder: -means[bidder])


def contenders(auction: Auction) -> list[int]:
    """The bidders who have a bid that can win, strongest first."""
    return [bidder for bidder in by_strength(auction) if auction.shape[bidder] > auction.reserve_ticks]


def price_setters(auction: Auction, payer: int) -> list[int]:
    """The rivals whose bids stand between the bidder at position `payer` and a better price, strongest first.

    That leaves out those who would win beside her in any case: with a better slot, or with their whole capacity.
    """
    order = contenders(auction)
    rivals = [rival for rival in order if rival != payer]
    if auction.has_random_values or payer not in order:
        return rivals
    if auction.slots:
        return rivals[min(order.index(payer), len(auction.slots) - 1) :]
    taken = auction.most_units[payer] + np.cumsum([auction.most_units[rival] for rival in rivals])
    return rivals[int(np.searchsorted(taken, auction.supply or auction.demand or 0)) :]


def usual_margin(auction: Auction, bidder: int, price: float) -> float:
    """The median of what a unit at `price` leaves her, in the rounds in which it leaves her anything; else 0.

    A median, since a rare huge value says nothing of what it takes to sway her in an ordinary round.
    """
    values = auction.distributions[bidder]
    margins = auction.side.sign * (values.array - price)
    chances = np.where(margins > auction.resolution, values.probabilities, 0.0)
    return float(np.quantile(margins, 0.5, weights=chances, method="inverted_cdf")) if chances.any() else 0.0


def pays_own_bid(auction: Auction, bidder: int) -> bool:
    """Whether her own bid moves her price while her rivals barely compete, so that she has a reason to shade it."""
    if not auction.mechanism.has_expectation:
        return True
    weakest = [bids[min(auction.reserve_ticks, len(bids) - 1)] for bids in auction.bids]
    weakest[bidder] = auction.bids[bidder][-2:]
    units, payment = auction.outcome(bidder, weakest)
    return bool(np.ptp(payment) > 0 and np.ptp(units) == 0)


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
    matching = np.where(ticks < count, tie_share * (value - auction.prices[ticks]), 0.0)
    step = auction.tick if auction.format == "first-price" else 0.0
    beating = np.where(ticks + 1 < count, value - auction.prices[ticks] - step, 0.0)
    return np.maximum(np.maximum(matching, beating), 0.0)
