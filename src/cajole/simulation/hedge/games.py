"""Payoff tables and single-item auctions, described for the tuned path."""

import ast
from collections.abc import Sequence

import numpy as np

from cajole.games.auction import MOST_MONEY, Auction
from cajole.games.finite import FiniteGame
from cajole.games.payment import Transfer, net_table
from cajole.simulation.hedge.description import Amount, Description, JointTypes, Player, Sale, Variable


def describe_auction(auction: Auction, transfers: Sequence[Transfer]) -> Description | None:
    """An auction whose amounts are its `transfers`, in order. None if it is not one for the tuned path."""
    random_ties, sign = auction.ties == "random", auction.side.sign
    # A share of a win stands for the win itself only in a formula that is linear in it.
    if not auction.single_item or (random_ties and not all(map(_is_linear_in_wins, transfers))):
        return None
    # A lone seller is paid the ceiling, which may lie above her highest offer.
    if len(auction.names) == 1 and auction.prices[0] != auction.limit:
        return None
    players = [
        Player(ticks, sign * drawn.array, drawn.probabilities, np.column_stack([np.zeros_like(counts), counts]))
        for ticks, drawn, counts in zip(auction.shape, auction.distributions, auction.bid_counts, strict=True)
    ]
    sale = Sale(sign * auction.prices, auction.reserve_ticks, auction.format == "second-price", random_ties)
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
    joint = JointTypes(auction.joint.contexts, auction.joint.weights) if auction.joint else None
    return Description(players, sale, amounts, variables, constants, auction.resolution, joint)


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


def describe_table(game: FiniteGame, transfers: Sequence[Transfer]) -> Description:
    """A payoff table whose amounts are its `transfers`, in order, and then each player's net payoffs."""
    net = net_table(game, transfers).payoffs
    # One net table for each player is quicker to learn from than a table and its payments, so those are only summed.
    amounts = [Amount(transfer.amounts(np.indices(game.shape, sparse=True))) for transfer in transfers]
    amounts += [Amount(table, payee=player) for player, table in enumerate(net)]
    spreads = np.array([np.ptp(table, axis=player).max() for player, table in enumerate(net)])
    return Description([Player(count) for count in game.shape], amounts=amounts, spreads=spreads)
