"""The kernel that plays rounds.

A run's state is its totals, then each player's counts of actions, then the ledgers. The totals are each player's payoff
before payments, each player's wins, the revenue, and each payment's amount. At every recorded round they are copied to
the history, followed by each player's regret.
"""

from cajole.games.auction import MOST_MONEY
from cajole.learning.no_regret import hedge
from cajole.learning.no_regret.compiler import inline
from cajole.learning.no_regret.feedback import Hurdle, book_lazily, hurdle, look_up, standing, write_payoffs
from cajole.learning.no_regret.lanes import Pointer, call, floats, integers, shifted
from cajole.learning.no_regret.ledger import SLOPE, ledger_at, observe, vector, write_scores
from cajole.learning.no_regret.numerics import stream_key, ticket_for, uniform
from cajole.learning.no_regret.records import ROLE_BYTES, Arena, Seat, arena_at, role_at, seat_at, term_at


@inline
def _draw_values(arena: Arena, state: int, round: int) -> None:
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        position, drawn = uniform(ticket_for(seat.key, round), -1), 0
        for index in range(seat.role_count - 1):
            drawn += role_at(seat.roles, index).cumulative_chance <= position
        seat.role = seat.roles + drawn * ROLE_BYTES
        seat.ledger = state + 8 * role_at(seat.roles, drawn).offset


@inline
def _choose(arena: Arena, totals: Pointer, round: int) -> None:
    cell = 0
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        ledger, ticket = ledger_at(seat.ledger, 0), ticket_for(seat.key, round)
        action = hedge.choose(ledger, ticket) if seat.lazy else call(seat.choose, seat.ledger, ticket)
        integers(arena.profile)[player] = ledger.action = action
        totals[seat.counts + action] += 1
        cell += seat.joint_stride * action
    floats(arena.joint)[cell] += 1


@inline
def _sell(arena: Arena, totals: Pointer, player: int, seat: Seat, to_win: Hurdle) -> float:
    """Her gain from the auction. A random tie counts as its expectation, which has the same mean and less noise."""
    threshold, tie_chance, gain, second_price = to_win
    ledger = ledger_at(seat.ledger, 0)
    bid = ledger.action
    chance = (bid >= threshold) + tie_chance * (bid == threshold - 1)
    won = chance * gain * vector(ledger, SLOPE)[bid]
    totals[player] += won
    totals[arena.players + player] += chance
    totals[2 * arena.players] += chance * (second_price if arena.second_price else floats(arena.prices)[bid])
    return won


@inline
def _learn(arena: Arena, address: int, totals: Pointer) -> None:
    bids = standing(arena)
    for player in range(arena.players):
        seat = seat_at(arena.seats, player)
        to_win = hurdle(arena, player, seat, bids)
        won = _sell(arena, totals, player, seat, to_win) if arena.is_auction else 0.0
        if seat.lazy:
            book_lazily(arena, address, seat, to_win, won)
        else:
            write_payoffs(arena, address, seat, to_win)
            observe(ledger_at(seat.ledger, 0), floats(arena.payoffs))
            if seat.expects:
                call(arena.expect, address, player)
            call(seat.update, seat.ledger, arena.payoffs)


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
                arena.has_suspect = 1
                for player in range(arena.players):
                    integers(arena.suspect)[player] = integers(arena.profile)[player]
            amount = 0.0


@inline
def _record(arena: Arena, state: int, row: Pointer) -> None:
    for slot in range(arena.total_count):
        row[slot] = floats(state)[slot]
    for player in range(arena.players):
        seat, regret = seat_at(arena.seats, player), 0.0
        for index in range(seat.role_count):
            ledger = ledger_at(state + 8 * role_at(seat.roles, index).offset, 0)
            regret += write_scores(ledger, floats(arena.payoffs)) - ledger.earned
        row[arena.total_count + player] = regret


def play(address: int, run: int) -> int:
    """Play the arena's stretch of rounds in `run` and the runs after it. Seats end with the next round's values."""
    arena = arena_at(address, 0)
    while run < arena.stop_run:
        state, mark = arena.state + 8 * run * arena.state_size, arena.first_mark
        totals = floats(state)
        for player in range(arena.players):
            seat_at(arena.seats, player).key = stream_key(arena.seed, run, player)
        _draw_values(arena, state, arena.start + 1)
        for round in range(arena.start + 1, arena.stop + 1):
            _choose(arena, totals, round)
            _learn(arena, address, totals)
            _tally(arena, address, totals)
            if round == integers(arena.marks)[mark]:
                row = (run * arena.mark_count + mark) * (arena.total_count + arena.players)
                _record(arena, state, shifted(floats(arena.history), row))
                mark += 1
            if arena.has_random_values:
                _draw_values(arena, state, round + 1)
        run += 1
    return 0
