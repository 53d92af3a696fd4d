"""Expected feedback: payoffs against the mixed strategies of the rivals who use it too, and the others' actions."""

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.feedback import add_term
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Pointer,
    filled,
    first_lanes,
    floats,
    integers,
    last,
    load,
    running_sums,
    shifted,
    store,
    where,
)
from cajole.learners.no_regret.kernels.ledger import CUMULATIVE, SLOPE, STATIC, ledger_at, vector
from cajole.learners.no_regret.kernels.records import Arena, Seat, Term, arena_at, role_at, seat_at, term_at


@inline
def _belief(arena: Arena, player: int) -> Pointer:
    """Her cumulative probabilities. The entry before the first is zero."""
    return shifted(floats(arena.beliefs), player * (arena.width + LANES) + LANES)


@inline
def _write_belief(arena: Arena, player: int) -> None:
    seat, belief = seat_at(arena.seats, player), _belief(arena, player)
    ledger = ledger_at(seat.ledger, 0)
    for start in range(0, arena.width, LANES):
        if seat.expects and start < ledger.live:
            below = load(vector(ledger, CUMULATIVE), start) * (1 / ledger.total)
            store(belief, start, where(first_lanes(min(ledger.actions, ledger.live) - 1 - start), below, 1.0))
        else:
            store(belief, start, where(first_lanes(ledger.action - start), 0.0, 1.0))


@inline
def _write_auction(arena: Arena, player: int, seat: Seat, payoffs: Pointer) -> None:
    """With random ties she wins with chance: the integral over x in [0, 1] of the product of P(lower) + x P(equal)."""
    ledger, value, nodes, earlier = ledger_at(seat.ledger, 0), role_at(seat.role, 0).value, floats(arena.nodes), 0.0
    for start in range(0, ledger.width, LANES):
        wins, all_lower, none_higher = filled(0.0), filled(1.0), filled(1.0)
        for node in range(arena.node_count):
            product, all_lower, none_higher = filled(nodes[2 * node + 1]), filled(1.0), filled(1.0)
            for rival in range(arena.players):
                if rival != player:
                    lower, at_most = load(_belief(arena, rival), start - 1), load(_belief(arena, rival), start)
                    product *= lower + (nodes[2 * node] if arena.random_ties else 1.0 * (rival > player)) * (
                        at_most - lower
                    )
                    all_lower, none_higher = all_lower * lower, none_higher * at_most
            wins += product
        if arena.second_price:
            gain = value - load(floats(arena.prices), start)
            if arena.players == 1 and start == 0:
                all_lower = where(first_lanes(1), 0.0, all_lower)
            sums = running_sums((none_higher - all_lower) * gain)
            wins = sums + earlier - (none_higher - wins) * gain
            earlier += last(sums)
        won = where(first_lanes(arena.reserve_ticks - start), 0.0, wins * load(vector(ledger, SLOPE), start))
        store(payoffs, start, load(vector(ledger, STATIC), start) + won)


@inline
def _add_expected_term(arena: Arena, address: int, seat: Seat, term: Term) -> None:
    """Visit every profile of the term's rivals like an odometer, then put their actions back."""
    profile, rivals, turned = integers(arena.profile), integers(term.rivals), 0
    for index in range(term.rival_count):
        profile[rivals[index]] = 0
    while turned >= 0:
        chance = 1.0
        for index in range(term.rival_count):
            belief, action = _belief(arena, rivals[index]), profile[rivals[index]]
            chance *= belief[action] - belief[action - 1]
        if chance > 0:
            add_term(arena, address, term, chance, ledger_at(seat.ledger, 0), floats(arena.payoffs))
        turned = term.rival_count - 1
        while turned >= 0 and _belief(arena, rivals[turned])[profile[rivals[turned]]] >= 1:
            profile[rivals[turned]] = 0
            turned -= 1
        if turned >= 0:
            profile[rivals[turned]] += 1
    for index in range(term.rival_count):
        profile[rivals[index]] = ledger_at(seat_at(arena.seats, rivals[index]).ledger, 0).action


def expect(address: int, player: int) -> int:
    """Write her expected payoffs to the arena's `payoffs`."""
    arena = arena_at(address, 0)
    seat = seat_at(arena.seats, player)
    for rival in range(arena.players):
        if rival != player:
            _write_belief(arena, rival)
    _write_auction(arena, player, seat, floats(arena.payoffs))
    for index in range(seat.term_count):
        _add_expected_term(arena, address, seat, term_at(seat.terms, index))
    return 0
