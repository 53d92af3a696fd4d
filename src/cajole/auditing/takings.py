"""What an auction's operator cares about."""

import numpy as np

from cajole.games.auction import Auction


def takings(auction: Auction, quantities: np.ndarray) -> np.ndarray:
    """The revenue or the bill, from an auction's quantities along the last axis.

    A unit that a buyer fails to buy counts at the ceiling, or buying nothing would look like the best rule of all.
    """
    money, *shortfall = np.moveaxis(quantities, -1, 0)
    return money + auction.ceiling * shortfall[0] if shortfall else money
