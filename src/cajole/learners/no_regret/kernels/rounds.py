"""The kernel that plays rounds.

A run's state is its totals and then its ledgers. The totals are each player's payoff before payments, each player's
wins, the revenue, and each payment's amount. At every recorded round they are copied to the history, completed with
what the ledgers hold, and followed by each player's regret.
"""

from cajole.games.auction import MOST_MONEY
from cajole.learners.no_regret.kernels import hedge
from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.feedback import (
    LAST_RANK,
    RANK_BITS,
    Standing,
    book_lazily,
    book_terms,
    hurdle,
    look_up,
    standing,
    with_bid,
    write_payoffs,
)
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Pointer,
    call,
    filled,
    floats,
    integers,
    load,
    shifted,
    summed,
)
from cajole.learners.no_regret.kernels.ledger import (
    PLAYED,
    SCORES,
    STATIC,
    Ledger,
    ledger_at,
    observe,
    vector,
    write_scores,
)
from cajole.learners.no_regret.kernels.numerics import stream_key, ticket_for, uniform
from cajole.learners.no_regret.kernels.records import (
    ROLE_BYTES,
    Arena,
    arena_at,
    copy_of_arena,
    factor_at,
    role_at,
    seat_at,
    term_at,
)


@inline
def _draw_values(arena: Arena, state: int, round: int) -> None:
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        position, drawn, candidates = uniform(ticket_for(seat.key, round), 0), 0, seat.role_count
        while candidates > 1:
            half = candidates >> 1
            drawn += half * (role_at(seat.roles, drawn + half - 1).cumulative_chance <= position)
            candidates -= half
        seat.role = seat.roles + drawn * ROLE_BYTES
        seat.ledger = state + 8 * role_at(seat.roles, drawn).offset


@inline
def _choose(arena: Arena) -> Standing:
    cell = top = second = 0
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        ledger = ledger_at(seat.ledger, 0)
        action = hedge.choose(ledger) if arena.all_lazy or seat.lazy else call(seat.choose, seat.ledger, 0)
        integers(arena.profile)[player] = ledger.action = action
        vector(ledger, PLAYED)[action] += 1
        cell += seat.joint_stride * action
        top, second = with_bid(top, second, player, action)
    floats(arena.joint)[cell] += 1
    return standing(arena, top, second)


@inline
def _sell(arena: Arena, bids: Standing) -> None:
    """A random tie counts as its expectation, which has the same mean and less noise."""
    top, second, at_top, _ = bids
    if top >> RANK_BITS < arena.reserve_ticks:
        return
    price = floats(arena.prices)[(second if arena.second_price else top) >> RANK_BITS]
    if arena.random_ties:
        for player in range(arena.players):
            ledger = ledger_at(seat_at(arena.seats, player).ledger, 0)
            chance = (ledger.action == top >> RANK_BITS) / at_top
            ledger.wins += chance
            ledger.spent += chance * price
    else:
        ledger = ledger_at(seat_at(arena.seats, LAST_RANK - (top & LAST_RANK)).ledger, 0)
        ledger.wins += 1
        ledger.spent += price


@inline
def _learn(arena: Arena, address: int, bids: Standing) -> None:
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        to_win = hurdle(arena, player, seat, bids)
        if arena.all_lazy or seat.lazy:
            book_lazily(arena, seat, to_win)
        else:
            write_payoffs(arena, address, seat, to_win)
            observe(ledger_at(seat.ledger, 0), floats(arena.payoffs))
            if seat.expects:
                call(arena.expect, address, player)
            call(seat.update, seat.ledger, arena.payoffs)
    if arena.is_auction:
        _sell(arena, bids)
    # A pass of its own keeps the loop above free of calls. Where the arena has no terms, Hedge has none.
    if arena.term_count:
        for player in range(arena.players):
            if seat_at(arena.seats, player).lazy:
                book_terms(arena, address, seat_at(arena.seats, player))


@inline
def _tally(arena: Arena, address: int, totals: Pointer) -> None:
    amount = 0.0
    for index in range(arena.term_count):
        term = term_at(arena.terms, index)
        product = term.coefficient
        for position in range(term.factor_count):
            product *= look_up(arena, address, term, position)[0]
        amount += product
        if term.closes:
            totals[term.slot] += amount
            # A formula of many bids could not be checked at every profile beforehand.
            if arena.is_auction and not arena.least_amount <= amount <= MOST_MONEY:
                arena_at(address, 0).has_suspect = 1
                for player in range(arena.players):
                    integers(arena.suspect)[player] = integers(arena.profile)[player]
            amount = 0.0


@inline
def _sum_over_play(ledger: Ledger, amounts: Pointer) -> float:
    sums = filled(0.0)
    for start in range(0, ledger.actions, LANES):
        sums += load(vector(ledger, PLAYED), start) * load(amounts, start)
    return summed(sums)


@inline
def _record(arena: Arena, state: int, row: Pointer) -> None:
    for slot in range(arena.total_count):
        row[slot] = floats(state)[slot]
    for player in range(arena.players):
        seat, regret = seat_at(arena.seats, player), 0.0
        for index in range(seat.role_count):
            role = role_at(seat.roles, index)
            ledger = ledger_at(state + 8 * role.offset, 0)
            won = ledger.wins * role.value - ledger.spent
            earned = ledger.earned + (won + _sum_over_play(ledger, vector(ledger, STATIC)) if seat.lazy else 0.0)
            # An undefined score makes the regret undefined, and so comes to light.
            regret += 0.0 * _sum_over_play(ledger, vector(ledger, SCORES))
            regret += write_scores(ledger, floats(arena.payoffs)) - earned
            row[player] += won
            row[arena.players + player] += ledger.wins
            row[2 * arena.players] += ledger.spent
            for fee in range(seat.fee_count):
                term = term_at(seat.fees, fee)
                row[term.slot] += _sum_over_play(ledger, floats(factor_at(term.factors, 0).table))
        row[arena.total_count + player] = regret


@inline
def _play(arena: Arena, address: int, run: int) -> None:
    """Play the arena's stretch of rounds in `run` and the runs after it. Seats end with the next round's values."""
    while run < arena.stop_run:
        state, mark = arena.state + 8 * run * arena.state_size, arena.first_mark
        totals = floats(state)
        for player in range(arena.players):
            seat = seat_at(arena.seats, player)
            seat.key = stream_key(arena.seed, run, player, -1)
            for index in range(seat.role_count):
                ledger = ledger_at(state + 8 * role_at(seat.roles, index).offset, 0)
                ledger.key = stream_key(arena.seed, run, player, index)
        _draw_values(arena, state, arena.start + 1)
        for round in range(arena.start + 1, arena.stop + 1):
            _learn(arena, address, _choose(arena))
            _tally(arena, address, totals)
            if round == integers(arena.marks)[mark]:
                row = (run * arena.mark_count + mark) * (arena.total_count + arena.players)
                _record(arena, state, shifted(floats(arena.history), row))
                mark += 1
            if arena.has_random_values:
                _draw_values(arena, state, round + 1)
        run += 1


def play(address: int, run: int) -> int:
    _play(copy_of_arena(address), address, run)
    return 0


def play_default_auction(address: int, run: int) -> int:
    """The same for Hedge alone and ties to the first bidder: knowing this, the compiler drops the other branches."""
    arena = copy_of_arena(address)
    arena.is_auction, arena.all_lazy, arena.random_ties = True, True, False
    # The same call twice, so that the compiler unrolls the loops over bidders in one copy.
    if arena.players == 2:
        _play(arena, address, run)
    else:
        _play(arena, address, run)
    return 0
