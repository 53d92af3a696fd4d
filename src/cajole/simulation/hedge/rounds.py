"""The kernel that plays rounds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cajole.engine.random import STREAM_WORDS
from cajole.simulation.hedge import sampling
from cajole.simulation.hedge.compiler import called, inlined, merged
from cajole.simulation.hedge.layout import SEVERAL_PLAYERS, Layout, Rules
from cajole.simulation.hedge.payoffs import (
    Standing,
    add_terms,
    bidder_of,
    product_of,
    prospect_of,
    tick_of,
    with_bid,
    with_ties,
    write_win_levels,
)
from cajole.simulation.hedge.sampling import CACHE_LINE, Cells, Learner

IN_BOUNDS = -1


class State(NamedTuple):
    """What changes as runs are played, with the run as the first axis. `joint` counts the profiles of all runs."""

    learners: np.ndarray
    scores: np.ndarray
    pending: np.ndarray
    played: np.ndarray
    amounts: np.ndarray
    type_streams: np.ndarray
    joint: np.ndarray


class Records(NamedTuple):
    """Running sums by run and mark, and then by player or by amount. `surplus` and `spent` are those of the sale."""

    surplus: np.ndarray
    spent: np.ndarray
    wins: np.ndarray
    regret: np.ndarray
    amounts: np.ndarray


class Run(NamedTuple):
    """The run that a thread is playing.

    Its learners fill whole cache lines, and are played in place. The rest is the thread's own copy, since threads would
    contend for the cache lines of neighbouring runs.

    Attributes:
        present: The learner of each player's type in this round.
        joint: How often each profile was played, in all of the thread's runs.
    """

    learners: np.ndarray
    cells: Cells
    amounts: np.ndarray
    type_streams: np.ndarray
    situation: np.ndarray
    present: np.ndarray
    joint: np.ndarray


def empty_room(layout: Layout, profiles: int) -> Run:
    """Room for a thread to play in, which counts so many `profiles`."""
    size, players = len(layout.fixed), len(layout.players)
    scores, pending, played, weights = (aligned_zeros((size,), float) for _ in range(4))
    lags, boundaries = (aligned_zeros((size,), np.int32) for _ in range(2))
    return Run(
        learners=layout.learners,
        cells=Cells(layout.fixed, layout.slope, scores, pending, played, lags, weights, boundaries),
        amounts=aligned_zeros((len(layout.amounts),), float),
        type_streams=aligned_zeros((STREAM_WORDS, players), np.uint64),
        situation=aligned_zeros((3 * players,), np.uint32),
        present=aligned_zeros((players,), np.uint32),
        joint=aligned_zeros((profiles,), float),
    )


def aligned_zeros(shape: tuple[int, ...], kind: DTypeLike) -> np.ndarray:
    """Zeros on cache lines of their own."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + size].view(kind).reshape(shape)


def play(
    layout: Layout,
    room: Run,
    state: State,
    records: Records,
    marks: np.ndarray,
    runs: tuple[int, int],
    rounds: tuple[int, int],
) -> int:
    """Play a range of `runs` through a range of `rounds`, counted from 0, and record them after each round in `marks`.

    Returns:
        `IN_BOUNDS`, or the index of an amount that broke its bounds in the situation that `room` is left in.
    """
    for player in range(len(layout.players)):
        room.present[player] = layout.players[player].first_learner
    for index in range(runs[0], runs[1]):
        _copy(state.scores[index], room.cells.scores)
        _copy(state.pending[index], room.cells.pending)
        _copy(state.played[index], room.cells.played)
        _copy(state.amounts[index], room.amounts)
        for word in range(STREAM_WORDS):
            _copy(state.type_streams[index, word], room.type_streams[word])
        own = state.learners[index]
        run = Run(own, room.cells, room.amounts, room.type_streams, room.situation, room.present, room.joint)
        done = rounds[0]
        for mark in range(len(marks)):
            stop = min(marks[mark], rounds[1])
            if stop > done:
                broken = _play_stretch(layout, run, stop - done)
                if broken == IN_BOUNDS and stop == marks[mark]:
                    broken = _record(layout, run, records, index, mark)
                if broken != IN_BOUNDS:
                    return broken
                done = stop
        _copy(room.cells.scores, state.scores[index])
        _copy(room.cells.pending, state.pending[index])
        _copy(room.cells.played, state.played[index])
        _copy(room.amounts, state.amounts[index])
        for word in range(STREAM_WORDS):
            _copy(room.type_streams[word], state.type_streams[index, word])
    return IN_BOUNDS


@called
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """`target[:] = source` would need Numba's runtime."""
    for index in range(len(source)):
        target[index] = source[index]


@merged
def _play_stretch(layout: Layout, run: Run, rounds: int) -> int:
    """The paper's auction gets its own copy of the same code. Knowing its rules, LLVM makes that a fifth faster."""
    rules = layout.rules
    if rules.players == 2 and rules.is_sale and not (rules.has_types or rules.has_terms or rules.split_ties):
        known = Rules(2, False, False, True, rules.second_price, False, rules.lowest_winning, rules.unit, rules.prices)
        return _play_rounds(layout, known, run, rounds)
    return _play_rounds(layout, rules, run, rounds)


@inlined
def _play_rounds(layout: Layout, rules: Rules, run: Run, rounds: int) -> int:
    for _ in range(rounds):
        if rules.has_types:
            _draw_types(layout, run)
        standing = _choose(layout, rules, run)
        _learn(layout, rules, run, standing)
        if rules.is_sale:
            _sell(rules, run, standing)
        if rules.has_terms:
            _learn_from_terms(layout, run, standing)
            broken = _add_amounts(layout, run)
            if broken != IN_BOUNDS:
                return broken
    return IN_BOUNDS


@inlined
def _learner_of(rules: Rules, run: Run, player: int) -> Learner:
    return run.learners[run.present[player] if rules.has_types else np.uint32(player)]


@inlined
def _draw_types(layout: Layout, run: Run) -> None:
    row = 0
    for index in range(len(layout.players)):
        player = layout.players[index]
        if player.rows > 0:
            position = np.int64(sampling.next_word(run.type_streams, index) >> np.uint64(11)) / 2**53
            # A binary search with no branch on the random number.
            row, candidates = 0, np.int64(player.rows)
            while candidates > 1:
                half = candidates >> 1
                row += half * (layout.chance_before[np.uint32(player.first_row + row + half)] <= position)
                candidates -= half
        run.present[index] = layout.learner_by_row[player.first_row + row]
        run.situation[len(layout.players) + index] = run.present[index] - player.first_learner


@merged
def _choose(layout: Layout, rules: Rules, run: Run) -> Standing:
    top = second = 0
    profile = np.int64(0)
    for player in range(rules.players):
        learner = _learner_of(rules, run, player)
        cell = sampling.choose(learner, run.cells)
        tick = np.uint32(cell - learner.first_cell + learner.first_tick)
        run.situation[player] = tick
        run.cells.played[cell] += 1
        profile += np.int64(layout.players[player].joint_stride * tick)
        top, second = with_bid(top, second, player, tick)
    run.joint[np.uint64(profile)] += 1
    return with_ties(rules, run.situation, top, second)


@inlined
def _learn(layout: Layout, rules: Rules, run: Run, standing: Standing) -> None:
    """Raise the scores by the sale and by what is fixed, and each ceiling by the best of that."""
    cells = run.cells
    for player in range(rules.players):
        learner = _learner_of(rules, run, player)
        best = layout.best_below[learner.stop_cell]
        if rules.is_sale:
            threshold, tie_share, gain = prospect_of(rules, standing, run.situation, player, learner)
            sampling.add_sale(learner, cells, threshold, gain)
            surplus = gain * rules.unit if rules.second_price else 0.0
            best = max(layout.best_below[threshold], layout.best_from[threshold] + surplus)
            if rules.split_ties:
                tie = np.uint32(max(threshold - 1, learner.first_cell))
                from_tie = tie_share * gain * cells.slope[tie]
                cells.scores[tie] += from_tie
                best = max(best, cells.fixed[tie] + from_tie) if tie_share > 0 else best
        learner.ceiling += best
        learner.rounds_since_freeze += 1


@inlined
def _sell(rules: Rules, run: Run, standing: Standing) -> None:
    if tick_of(standing.top) < rules.lowest_winning:
        return
    price = rules.prices[tick_of(standing.second if rules.second_price else standing.top)]
    if rules.split_ties:
        for player in range(rules.players):
            learner = _learner_of(rules, run, player)
            share = (run.situation[player] == tick_of(standing.top)) / standing.at_top
            learner.wins += share
            learner.spent += share * price
    else:
        learner = _learner_of(rules, run, bidder_of(standing.top))
        learner.wins += 1
        learner.spent += price


@inlined
def _learn_from_terms(layout: Layout, run: Run, standing: Standing) -> None:
    for player in range(len(layout.players)):
        if layout.players[player].first_term < layout.players[player].stop_term:
            learner = run.learners[run.present[player]]
            prospect = prospect_of(layout.rules, standing, run.situation, player, learner)
            bound, earned = add_terms(layout, run.situation, player, learner, prospect, run.cells.scores)
            learner.ceiling += bound
            learner.earned_from_terms += earned


@inlined
def _add_amounts(layout: Layout, run: Run) -> int:
    """Add this round's amounts to their sums, but for those that `_record` gets from the counts."""
    if layout.reads_wins:
        write_win_levels(layout.rules, run.situation)
    for index in range(len(layout.amounts)):
        amount = layout.amounts[index]
        if amount.only_reader == SEVERAL_PLAYERS:
            value = _value_of(layout, index, run.situation)
            if not amount.least <= value <= amount.most:
                return index
            run.amounts[index] += value
    return IN_BOUNDS


@inlined
def _value_of(layout: Layout, amount: int, situation: np.ndarray) -> float:
    value = 0.0
    for term in range(layout.amounts[amount].first_term, layout.amounts[amount].stop_term):
        value += product_of(layout.terms, layout.terms.terms[term], situation)
    return value


@called
def _record(layout: Layout, run: Run, records: Records, index: int, mark: int) -> int:
    players, cells = len(layout.players), run.cells
    for player in range(players):
        for own in range(layout.players[player].first_learner, layout.players[player].stop_learner):
            learner = run.learners[own]
            surplus = learner.wins * learner.value - learner.spent
            earned = surplus + learner.earned_from_terms
            for cell in range(learner.first_cell, learner.stop_cell):
                earned += cells.played[cell] * cells.fixed[cell]
            records.surplus[index, mark, player] += surplus
            records.spent[index, mark, player] += learner.spent
            records.wins[index, mark, player] += learner.wins
            records.regret[index, mark, player] += sampling.best_score(learner, cells) - earned
    for number in range(len(layout.amounts)):
        amount, total = layout.amounts[number], run.amounts[number]
        if amount.only_reader != SEVERAL_PLAYERS:
            reader = layout.players[amount.only_reader]
            for own in range(reader.first_learner, reader.stop_learner):
                learner = run.learners[own]
                run.situation[players + amount.only_reader] = learner.type
                for cell in range(learner.first_cell, learner.stop_cell):
                    if cells.played[cell] > 0:
                        run.situation[amount.only_reader] = cell - learner.first_cell + learner.first_tick
                        value = _value_of(layout, number, run.situation)
                        if not amount.least <= value <= amount.most:
                            return number
                        total += cells.played[cell] * value
        records.amounts[index, mark, number] = total
    return IN_BOUNDS
