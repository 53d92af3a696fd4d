"""Sealed-bid auctions: their values, their bids, their mechanisms, and the game that these make."""

from cajole.games.auction.game import Auction
from cajole.games.auction.values import JointValues, RandomValue

__all__ = ["Auction", "JointValues", "RandomValue"]
