"""A game as the arrays that the kernels read. All runs and threads share them."""

import math
from typing import NamedTuple

import numpy as np

from cajole.simulation.hedge.description import Description, JointTypes, Sale
from cajole.simulation.hedge.sampling import LEARNER
from cajole.simulation.hedge.terms import Tabulator, Terms
from cajole.simulation.tally import has_joint

PLAYER = np.dtype(
    [
        (name, "u4")
        for name in (
            *("first_learner", "stop_learner"),
            *("first_term", "stop_term"),
            # Her learner is `learner_by_row[first_row + row]`. If `rows` is 0, the row is the previous player's.
            *("first_row", "rows"),
            "joint_stride",
        )
    ]
)
# An amount that reads only one player's tick and type is summed from her counts, and needs no work in a round.
AMOUNT = np.dtype(
    [
        *[(name, "u4") for name in ("first_term", "stop_term")],
        ("only_reader", "i8"),
        *[(name, "f8") for name in ("least", "most")],
    ],
    align=True,
)
SEVERAL_PLAYERS = -1


class Rules(NamedTuple):
    """What a round consists of.

    Attributes:
        has_types: Whether any player has several types.
        has_terms: Whether any amount needs work in every round.
        unit: The unit in which gains from a second price are counted, so that their sums fit single precision.
    """

    players: int
    has_types: bool
    has_terms: bool
    is_sale: bool
    second_price: bool
    split_ties: bool
    lowest_winning: int
    unit: float
    prices: np.ndarray


class Layout(NamedTuple):
    """A game for the kernels.

    Attributes:
        players: Records of type `PLAYER`.
        learners: Records of type `LEARNER` for each type of each player, with their settings and a blank state.
        rules: What a round consists of.
        terms: The terms of the players and of the amounts.
        amounts: Records of type `AMOUNT`.
        reads_wins: Whether any amount reads who won.
        learner_by_row: For each player, her learner in each row of the table that her type is drawn from.
        chance_before: For each such row, the probability of the rows before it.
        fixed: For each cell, what it earns whatever the rivals do.
        slope: For each cell, what it earns from a win, per unit of the round's gain.
        best_below: For each cell, the best `fixed` of the learner's cells before it.
        best_from: For each cell, the best that it or a later one earns by winning, but for a second price's surplus.
    """

    players: np.ndarray
    learners: np.ndarray
    rules: Rules
    terms: Terms
    amounts: np.ndarray
    reads_wins: bool
    learner_by_row: np.ndarray
    chance_before: np.ndarray
    fixed: np.ndarray
    slope: np.ndarray
    best_below: np.ndarray
    best_from: np.ndarray


def lay_out(game: Description) -> tuple[Layout, list[set[int]]]:
    """The layout, with no steps set yet, and for each player the entries of the situation that her terms read.

    Raises:
        UnsuitedError: If an amount cannot be split into small tables.
    """
    tabulator, players = Tabulator(game), np.zeros(len(game.players), PLAYER)
    amounts, reads_wins = _amounts(game, tabulator)
    rules = _rules(game, amounts)
    cells, reads = [], []
    for index, player in enumerate(game.players):
        players["first_term"][index] = tabulator.count
        own = [tabulator.add_rows(amount, index) for amount in game.amounts if index in (amount.payer, amount.payee)]
        players["stop_term"][index] = tabulator.count
        fixed = sum((fixed for fixed, _ in own), np.zeros((player.types, player.ticks)))
        cells.append(_cells(fixed, np.asarray(player.values, float), player.ranges, rules))
        reads.append(set().union(*(read for _, read in own)))
    players["stop_learner"] = np.cumsum([player.types for player in game.players])
    players["first_learner"][1:] = players["stop_learner"][:-1]
    if has_joint(game.shape):
        players["joint_stride"] = [math.prod(game.shape[index + 1 :]) for index in range(len(players))]
    draws = _draws(game, players)
    layout = Layout(players, _learners(game), rules, tabulator.arrays(), amounts, reads_wins, *draws, *np.hstack(cells))
    return layout, reads


def _rules(game: Description, amounts: np.ndarray) -> Rules:
    sale = game.sale or Sale(np.zeros(max(game.shape)))
    prices = np.array(sale.prices, float)
    unit = max(np.abs(prices).max(), *(np.abs(player.values).max() for player in game.players)) or 1.0
    return Rules(
        players=len(game.players),
        has_types=any(player.types > 1 for player in game.players),
        has_terms=bool((amounts["only_reader"] == SEVERAL_PLAYERS).any()),
        is_sale=game.sale is not None,
        second_price=bool(sale.second_price),
        split_ties=bool(sale.split_ties),
        lowest_winning=int(sale.lowest_winning),
        unit=float(unit),
        prices=prices,
    )


def _cells(fixed: np.ndarray, values: np.ndarray, ranges: np.ndarray, rules: Rules) -> np.ndarray:
    """`fixed`, `slope`, `best_below` and `best_from` of one player, with her types end to end."""
    ticks, (first, stop) = np.arange(fixed.shape[1] + 1), ranges.T[..., None]
    is_open = (first <= ticks) & (ticks < stop)
    # What all her ticks earn alike teaches nothing, and would swamp the differences if it were large.
    fixed = np.pad(fixed - np.take_along_axis(fixed, first, axis=1), ((0, 0), (0, 1)))
    surplus = values[:, None] - np.append(rules.prices[: len(ticks) - 1], 0.0)
    slope = np.full_like(fixed, rules.unit) if rules.second_price else surplus
    losing = np.where(is_open, fixed, -np.inf)
    winning = losing if rules.second_price else losing + surplus
    best_below = np.maximum.accumulate(np.roll(losing, 1, axis=1), axis=1)
    best_from = np.maximum.accumulate(winning[:, ::-1], axis=1)[:, ::-1]
    has_cell = is_open | (ticks == stop)
    return np.stack([array[has_cell] for array in (fixed, slope, best_below, best_from)])


def _learners(game: Description) -> np.ndarray:
    first_ticks, stop_ticks = np.concatenate([player.ranges for player in game.players]).T
    counts, learners = stop_ticks - first_ticks, np.zeros(len(first_ticks), LEARNER)
    learners["stop_cell"] = np.cumsum(counts + 1) - 1
    learners["first_cell"] = learners["stop_cell"] - counts
    learners["first_tick"] = first_ticks
    learners["type"] = np.concatenate([np.arange(player.types) for player in game.players])
    learners["value"] = np.concatenate([np.ravel(player.values) for player in game.players])
    return learners


def _amounts(game: Description, tabulator: Tabulator) -> tuple[np.ndarray, bool]:
    records, reads_wins, expressions = [], False, tabulator.expressions
    for amount in game.amounts:
        first_term, reads = tabulator.count, expressions.reads(amount.expression)
        tabulator.add_total(amount)
        readers = {entry % len(game.players) for entry in reads}
        wins = max(reads, default=0) >= expressions.entry("win", 0)
        only_reader = SEVERAL_PLAYERS if wins or len(readers) > 1 else min(readers, default=0)
        records.append((first_term, tabulator.count, only_reader, *amount.bounds))
        reads_wins |= wins
    return np.array(records, AMOUNT), reads_wins


def _draws(game: Description, players: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`learner_by_row` and `chance_before`. It also tells `players` where their rows are."""
    learners, chances_before, rows = [], [], 0
    for index, player in enumerate(game.players):
        table = game.joint_types or JointTypes(np.arange(player.types), np.asarray(player.chances))
        types = table.rows[:, index] if game.joint_types else table.rows
        players["first_row"][index] = rows
        rows += len(types)
        players["rows"][index] = 0 if game.joint_types and index > 0 else len(types)
        learners.append(players["first_learner"][index] + types)
        chances_before.append(np.append(0.0, np.cumsum(table.chances)[:-1]))
    return np.concatenate(learners).astype(np.uint32), np.concatenate(chances_before)
