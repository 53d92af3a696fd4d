"""What each tick of a player would have paid in a round: from the sale, and from the terms of the amounts."""

from typing import Any, NamedTuple

import numpy as np

from cajole.simulation.hedge.compiler import Integer, inlined
from cajole.simulation.hedge.layout import Layout, Rules
from cajole.simulation.hedge.sampling import Learner
from cajole.simulation.hedge.terms import Terms

# A tick and its bidder make one integer, her *rank*, whose order is that of ticks with ties going to the first bidder.
_BIDDER_BITS = 16
_LAST_BIDDER = (1 << _BIDDER_BITS) - 1


class Standing(NamedTuple):
    """The two highest ranks and, where ties are split, how many bidders share the tick of each."""

    top: Integer
    second: Integer
    at_top: Integer
    at_second: Integer


class Prospect(NamedTuple):
    """How a sale looks to one learner, given her rivals' ticks.

    Attributes:
        threshold: Her first cell that wins outright, or `stop_cell` if none does.
        tie_share: The share of the win that the cell before it gets.
        gain: What a win pays, in units of a cell's slope.
    """

    threshold: Integer
    tie_share: float
    gain: float


@inlined
def tick_of(rank: Integer) -> Integer:
    """The tick in a rank."""
    return np.uint32(rank >> _BIDDER_BITS)


@inlined
def bidder_of(rank: Integer) -> Integer:
    """The bidder in a rank."""
    return _LAST_BIDDER - (rank & _LAST_BIDDER)


@inlined
def with_bid(top: Integer, second: Integer, bidder: Integer, tick: Integer) -> tuple[Integer, Integer]:
    """The two highest ranks, once one more bid is counted."""
    rank = (np.int64(tick) << _BIDDER_BITS) + _LAST_BIDDER - bidder
    return max(top, rank), max(second, min(top, rank))


@inlined
def with_ties(rules: Rules, situation: np.ndarray, top: Integer, second: Integer) -> Standing:
    """The standing, given its two ranks."""
    at_top = at_second = 0
    if rules.split_ties:
        for bidder in range(rules.players):
            at_top += situation[bidder] == tick_of(top)
            at_second += situation[bidder] == tick_of(second)
    return Standing(top, second, at_top, at_second)


@inlined
def standing_in(rules: Rules, situation: np.ndarray) -> Standing:
    """The standing of the ticks in a situation."""
    top = second = 0
    for bidder in range(rules.players):
        top, second = with_bid(top, second, bidder, situation[bidder])
    return with_ties(rules, situation, top, second)


@inlined
def win_level(rules: Rules, standing: Standing, bidder: Integer, tick: Integer) -> Integer:
    """0 if the bidder loses, and otherwise the number of bidders who share the win."""
    if rules.split_ties:
        return standing.at_top if tick == tick_of(standing.top) and tick >= rules.lowest_winning else 0
    return 1 if bidder == bidder_of(standing.top) and tick >= rules.lowest_winning else 0


@inlined
def write_win_levels(rules: Rules, situation: np.ndarray) -> None:
    """Complete a situation from its ticks."""
    bidders, standing = rules.players, standing_in(rules, situation)
    for bidder in range(bidders):
        situation[2 * bidders + bidder] = win_level(rules, standing, bidder, situation[bidder])


@inlined
def prospect_of(rules: Rules, standing: Standing, situation: np.ndarray, bidder: Integer, learner: Learner) -> Prospect:
    """The sale as `learner`, the present type of `bidder`, sees it."""
    # Who leads is a coin toss, so a branch on it would often be mispredicted.
    rival = standing.top - (standing.top - standing.second) * (bidder_of(standing.top) == bidder)
    rival_tick, tie_share = np.int64(tick_of(rival)), 0.0
    # The lowest tick at which her rank beats the rival's.
    winning_tick = (rival + bidder + 1) >> _BIDDER_BITS
    first_tick, count = np.int64(learner.first_tick), np.int64(learner.stop_cell) - learner.first_cell
    if rules.split_ties and rules.players > 1:
        winning_tick = rival_tick + 1
        rivals_at_top = standing.at_top - (situation[bidder] == tick_of(standing.top))
        tied_rivals = rivals_at_top if rival_tick == tick_of(standing.top) else standing.at_second
        can_tie = (rival_tick >= rules.lowest_winning) & (rival_tick >= first_tick) & (rival_tick < first_tick + count)
        tie_share = can_tie / (tied_rivals + 1)
    losing_ticks = min(max(max(winning_tick, rules.lowest_winning) - first_tick, 0), count)
    gain = (learner.value - rules.prices[rival_tick]) * (1 / rules.unit) if rules.second_price else 1.0
    return Prospect(np.uint32(learner.first_cell + losing_ticks), tie_share, gain)


@inlined
def product_of(terms: Terms, term: Any, situation: np.ndarray) -> float:
    """A term's coefficient times its numbers."""
    product = term.coefficient
    for factor in range(term.first_factor, term.stop_factor):
        product *= terms.tables[_place(terms, terms.factors[factor], situation)]
    return product


@inlined
def _place(terms: Terms, factor: Any, situation: np.ndarray) -> Integer:
    """Where a factor has its number, or the start of its row."""
    place, axis = factor.start, factor.first_axis
    # With its length known beforehand, this loop of one or two turns would become slow vector code.
    while terms.axes[axis].stride:
        place = np.uint32(place + terms.axes[axis].stride * situation[terms.axes[axis].entry])
        axis = np.uint32(axis + 1)
    return place


@inlined
def add_terms(
    layout: Layout, situation: np.ndarray, player: Integer, learner: Learner, prospect: Prospect, sums: np.ndarray
) -> tuple[float, float]:
    """Add a player's terms to her learner's cells in `sums`.

    Returns:
        A bound on what any one cell got, and what the tick in `situation` got.
    """
    played, bound, earned = situation[player], 0.0, 0.0
    to_tick = np.int64(learner.first_tick) - learner.first_cell
    threshold, stop_tick = prospect.threshold + to_tick, learner.stop_cell + to_tick
    tie_tick = threshold - 1 if prospect.tie_share > 0 else threshold
    for index in range(layout.players[player].first_term, layout.players[player].stop_term):
        term, most = layout.terms.terms[index], 0.0
        first, stop = np.int64(max(term.first_tick, learner.first_tick)), min(np.int64(term.stop_tick), stop_tick)
        while first < stop:
            end = stop
            if term.reads_wins:
                # Who wins is the same for all her ticks that lose, for the one that ties, and for all that win.
                end = min(stop, tie_tick if first < tie_tick else threshold if first < threshold else stop)
                situation[player] = first
                write_win_levels(layout.rules, situation)
            weight = product_of(layout.terms, term, situation)
            if weight != 0:
                row = _place(layout.terms, layout.terms.factors[term.stop_factor], situation)
                most = max(most, _add_row(sums, first - to_tick, layout.terms.tables, row + first, end - first, weight))
                earned += weight * layout.terms.tables[row + played] * ((first <= played) & (played < end))
            first = end
        bound += most
    situation[player] = played
    return bound, earned


@inlined
def _add_row(sums: np.ndarray, to: Integer, tables: np.ndarray, start: Integer, count: Integer, weight: float) -> float:
    """Add `weight` times `count` entries of `tables` to `sums`, and return the most that was added, or 0."""
    most = 0
    for offset in range(np.uint64(count)):
        added = weight * tables[np.uint64(start) + offset]
        sums[np.uint64(to) + offset] += added
        most = max(most, bits_of(added))
    return float_of(most)


@inlined
def bits_of(number: float) -> Integer:
    """An integer that grows with a positive float, and is negative for a negative one.

    Numba makes vector code of a loop that seeks the largest of integers, but not of floats.
    """
    return np.float64(number).view(np.int64)


@inlined
def float_of(bits: Integer) -> float:
    """The inverse of `bits_of`."""
    return np.int64(bits).view(np.float64)
