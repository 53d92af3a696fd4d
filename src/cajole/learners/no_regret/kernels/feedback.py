"""What each action of a player would have paid against the current profile."""

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Pointer,
    call,
    filled,
    first_lanes,
    floats,
    integers,
    larger,
    largest,
    load,
    opaque,
    shifted,
    store,
    where,
)
from cajole.learners.no_regret.kernels.ledger import SCORES, SLOPE, STATIC, Ledger, ledger_at, raise_from, vector
from cajole.learners.no_regret.kernels.records import FACTOR, Arena, Seat, Term, axis_at, factor_at, role_at, term_at

# A bid and its bidder make one integer, whose order is that of bids with ties going to the first bidder.
RANK_BITS = 8
LAST_RANK = (1 << RANK_BITS) - 1
_FACTOR_BYTES = FACTOR.itemsize

Standing = tuple[int, int, int, int]
Hurdle = tuple[int, float, float]


@inline
def with_bid(top: int, second: int, player: int, bid: int) -> tuple[int, int]:
    """The two highest ranked bids, once one more is counted."""
    ranked = (bid << RANK_BITS) + LAST_RANK - player
    return max(top, ranked), max(second, min(top, ranked))


@inline
def standing(arena: Arena, top: int, second: int) -> Standing:
    """The two highest ranked bids and, where ties are drawn, how many bidders made each."""
    profile, at_top, at_second = integers(arena.profile), 0, 0
    if arena.random_ties:
        for player in range(arena.players):
            at_top += profile[player] == top >> RANK_BITS
            at_second += profile[player] == second >> RANK_BITS
    return top, second, at_top, at_second


@inline
def hurdle(arena: Arena, player: int, seat: Seat, bids: Standing) -> Hurdle:
    """Her lowest sure winning bid, her chance one tick below it, and her gain per unit of slope."""
    top, second, at_top, at_second = bids
    actions = ledger_at(seat.ledger, 0).actions
    if not arena.is_auction:
        return actions, 0.0, 0.0
    rival = top ^ ((top ^ second) & -(top & LAST_RANK == LAST_RANK - player))
    ticks, chance = rival >> RANK_BITS, 0.0
    threshold = (rival + player + 1) >> RANK_BITS
    if arena.random_ties and arena.players > 1:
        is_top = integers(arena.profile)[player] == top >> RANK_BITS
        tied = at_top - is_top if ticks == top >> RANK_BITS else at_second
        threshold, chance = ticks + 1, (arena.reserve_ticks <= ticks < actions) / (tied + 1)
    gain = role_at(seat.role, 0).value - floats(arena.prices)[ticks] if arena.second_price else 1.0
    return min(max(threshold, arena.reserve_ticks), actions), chance, gain


@inline
def look_up(arena: Arena, arena_address: int, term: Term, index: int) -> Pointer:
    """Where one of a term's factors has its number, or its row, for the current profile."""
    factor, offset = factor_at(term.factors, index), 0
    if factor.operation_count:
        call(arena.interpret, arena_address, term.factors + index * _FACTOR_BYTES)
        return floats(arena.stack)
    for position in range(factor.axis_count):
        axis = axis_at(factor.axes, position)
        offset += opaque(axis.stride * integers(arena.profile)[axis.player])
    return shifted(floats(factor.table), offset)


@inline
def add_term(
    arena: Arena, address: int, term: Term, weight: float, ledger: Ledger, sums: Pointer
) -> tuple[float, float]:
    """Add `weight` times a term's row to `sums`. Return a bound on what any action got, and what the played one got."""
    weight *= term.coefficient
    for index in range(term.factor_count - 1):
        weight *= look_up(arena, address, term, index)[0]
    if weight == 0:
        return 0.0, 0.0
    row, actions, top = look_up(arena, address, term, term.factor_count - 1), ledger.actions, filled(0.0)
    for start in range(term.low, min(term.high, actions), LANES):
        lanes = where(first_lanes(actions - start), weight * load(row, start), 0.0)
        store(sums, start, load(sums, start) + lanes)
        top = larger(top, lanes)
    return largest(top), weight * row[ledger.action]


@inline
def write_payoffs(arena: Arena, address: int, seat: Seat, to_win: Hurdle) -> None:
    """Write the payoff of each of her actions to the arena's `payoffs`."""
    threshold, chance, gain = to_win
    ledger, payoffs = ledger_at(seat.ledger, 0), floats(arena.payoffs)
    static, slope = vector(ledger, STATIC), vector(ledger, SLOPE)
    for start in range(0, ledger.width, LANES):
        won = where(first_lanes(threshold - start), 0.0, gain)
        store(payoffs, start, load(static, start) + won * load(slope, start))
    if arena.random_ties:
        tie = max(threshold - 1, 0)
        payoffs[tie] += chance * gain * slope[tie]
    for index in range(seat.term_count):
        add_term(arena, address, term_at(seat.terms, index), 1.0, ledger, payoffs)


@inline
def book_lazily(arena: Arena, seat: Seat, to_win: Hurdle) -> None:
    """Hedge's update for the auction, without a pass over her bids. `earned` gets this part only when recorded."""
    threshold, chance, gain = to_win
    ledger, role = ledger_at(seat.ledger, 0), role_at(seat.role, 0)
    best = 0.0
    if arena.is_auction:
        raise_from(ledger, threshold, gain)
        best = max(
            floats(role.before)[threshold], floats(role.after)[threshold] + (gain if arena.second_price else 0.0)
        )
        if arena.random_ties:
            tie = max(threshold - 1, 0)
            share = chance * gain * vector(ledger, SLOPE)[tie]
            vector(ledger, SCORES)[tie] += share
            best = max(best, vector(ledger, STATIC)[tie] + share)
    ledger.ceiling += best
    ledger.rounds += 1
    ledger.lazy_rounds += 1


@inline
def book_terms(arena: Arena, address: int, seat: Seat) -> None:
    """The rest of Hedge's update: the payoffs that come from tables and payments."""
    ledger = ledger_at(seat.ledger, 0)
    for index in range(seat.term_count):
        most, got = add_term(arena, address, term_at(seat.terms, index), 1.0, ledger, vector(ledger, SCORES))
        ledger.ceiling += most
        ledger.earned += got
