"""Payoff tables and single-item auctions, described for the tuned path."""

from collections.abc import Sequence

import numpy as np

from cajole.games.auction import MOST_MONEY, Auction
from cajole.games.finite import FiniteGame
from cajole.games.payment import Transfer, net_table
from cajole.simulation.hedge.description import Amount, Description, Player, Sale, Variable


def describe_auction(auction: Auction, transfers: Sequence[Transfer]) -> Description:
    """An auction whose amounts are its `transfers`, in order."""
    players = [
        Player(ticks, drawn.values, drawn.probabilities, [(0, auction.bid_count(value)) for value in drawn.values])
        for ticks, drawn in zip(auction.shape, auction.distributions, strict=True)
    ]
    sale = Sale(auction.prices, auction.reserve_ticks, auction.format == "second-price", auction.ties == "random")
    bounds = -auction.resolution, MOST_MONEY
    amounts = [Amount(transfer.amount, transfer.payer, transfer.payee, bounds) for transfer in transfers]
    variables = {}
    for index, drawn in enumerate(auction.distributions):
        variables[f"b{index + 1}"] = Variable("tick", index, auction.bids[index])
        variables[f"v{index + 1}"] = Variable("type", index, np.array(drawn.values))
        variables[f"w{index + 1}"] = Variable("win", index)
    # A parameter may have the name of a value or of a win, and then it is the parameter that is meant.
    constants = {name: value for transfer in transfers for name, value in transfer.constants.items()}
    variables = {name: variable for name, variable in variables.items() if name not in constants}
    return Description(players, sale, amounts, variables, constants, auction.resolution)


def describe_table(game: FiniteGame, transfers: Sequence[Transfer]) -> Description:
    """A payoff table whose amounts are its `transfers`, in order, and then each player's net payoffs."""
    net = net_table(game, transfers).payoffs
    # One net table for each player is quicker to learn from than a table and its payments, so those are only summed.
    amounts = [Amount(transfer.amounts(np.indices(game.shape, sparse=True))) for transfer in transfers]
    amounts += [Amount(table, payee=player) for player, table in enumerate(net)]
    spreads = np.array([np.ptp(table, axis=player).max() for player, table in enumerate(net)])
    return Description([Player(count) for count in game.shape], amounts=amounts, spreads=spreads)
