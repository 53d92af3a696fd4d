"""Sealed-bid auctions: their values, their bids, their mechanisms, and the game that these make."""

from cajole.games.auction.game import Auction
from cajole.games.auction.values import MOST_MONEY, JointValues, RandomValue

__all__ = ["MOST_MONEY", "Auction", "JointValues", "RandomValue"]
