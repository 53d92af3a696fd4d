"""Payoff tables and single-item auctions, described for the tuned path."""

import ast
from collections.abc import Sequence

import numpy as np

from cajole.checks import MOST_MAGNITUDE
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.paid import Paid
from cajole.games.payment import Transfer
from cajole.simulation.hedge.description import Amount, Description, JointTypes, Player, Sale, Variable


def is_describable(game: Paid) -> bool:
    """Whether the game, before its payments, is a table or a sale of one item that the tuned path can play."""
    auction = game.auction
    if auction is None or game.game is not auction:
        return game.game.is_table
    if not auction.single_item or is_symbolic(auction.limit):
        return False
    # A lone seller is paid the ceiling, which may lie above her highest offer.
    if len(auction.names) == 1 and auction.prices[0] != auction.limit:
        return False
    # A share of a win stands for the win itself only in a formula that is linear in it.
    return auction.ties != "random" or all(map(_is_linear_in_wins, game.transfers))


def describe(game: Paid) -> Description | None:
    """The game for the tuned path, if it `is_describable`. Its first amounts are the payments, in order."""
    if not is_describable(game):
        return None
    return _describe_auction(game.auction, game.transfers) if game.auction else _describe_table(game)


def _describe_auction(auction: Auction, transfers: Sequence[Transfer]) -> Description:
    sign = auction.side.sign
    players = [
        Player(ticks, sign * drawn.array, drawn.probabilities, np.column_stack([np.zeros_like(counts), counts]))
        for ticks, drawn, counts in zip(auction.shape, auction.distributions, auction.bid_counts, strict=True)
    ]
    second_price, random_ties = auction.format == "second-price", auction.ties == "random"
    sale = Sale(sign * auction.prices, auction.reserve_ticks, second_price, random_ties, mirrored=sign < 0)
    amounts = [Amount(each.amount, each.payer, each.payee, (-each.rounding, MOST_MAGNITUDE)) for each in transfers]
    variables = {}
    for index, drawn in enumerate(auction.distributions):
        variables[f"b{index + 1}"] = Variable("tick", index, auction.bids[index])
        variables[f"v{index + 1}"] = Variable("type", index, np.array(drawn.values))
        variables[f"w{index + 1}"] = Variable("win", index)
    # A parameter may have the name of a value or of a win, and then it is the parameter that is meant.
    constants = {name: value for transfer in transfers for name, value in transfer.constants.items()}
    variables = {name: variable for name, variable in variables.items() if name not in constants}
    joint = JointTypes(auction.joint.contexts, auction.joint.weights) if auction.joint else None
    return Description(players, sale, amounts, variables, constants, auction.resolution, joint, measures=sale.measures)


def _is_linear_in_wins(transfer: Transfer) -> bool:
    if not (transfer.reads_winners and isinstance(transfer.amount, ast.expr)):
        return True
    names = {f"w{number}" for number in range(1, len(transfer.game.names) + 1)} - transfer.constants.keys()
    degrees: dict[ast.AST, float] = {}
    for node in reversed(list(ast.walk(transfer.amount))):
        parts = [degrees[child] for child in ast.iter_child_nodes(node)]
        match node:
            case ast.Name():
                degrees[node] = 1 if node.id in names else 0
            case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                degrees[node] = max(parts)
            case ast.BinOp(op=ast.Mult()):
                degrees[node] = sum(parts)
            case ast.BinOp(op=ast.Div()) if not degrees[node.right]:
                degrees[node] = degrees[node.left]
            case _:
                degrees[node] = np.inf if any(parts) else 0
    return degrees[transfer.amount] <= 1


def _describe_table(game: Paid) -> Description:
    """After the payments come the table's named quantities, and then each player's net payoffs."""
    table, net = game.game.table(), game.net_payoffs()
    if (largest := np.abs(table.payoffs).max()) > MOST_MAGNITUDE:
        raise InputError(f"simulation takes payoffs within ±{MOST_MAGNITUDE:g}, got {largest:g}. Use larger units.")
    # One net table for each player is quicker to learn from than a table and its payments, so those are only summed.
    amounts = [Amount(transfer.amounts(np.indices(game.shape, sparse=True))) for transfer in game.transfers]
    amounts += map(Amount, table.quantities.values())
    amounts += [Amount(payoffs, payee=player) for player, payoffs in enumerate(net)]
    spreads = np.array([np.ptp(payoffs, axis=player).max() for player, payoffs in enumerate(net)])
    return Description(list(map(Player, game.shape)), amounts=amounts, spreads=spreads, measures=list(table.quantities))
