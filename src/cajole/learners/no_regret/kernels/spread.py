"""The scale of a learner's step: the widest gap between her best and her worst action, over her rivals' actions.

Where an auction has too many profiles to visit, one rival's bid at a time is moved to where it widens the gap most.
That may find less than the spread, which makes the step larger and leaves the regret vanishing.
"""

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.feedback import hurdle, standing, with_bid, write_payoffs
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    filled,
    first_lanes,
    floats,
    integers,
    larger,
    largest,
    load,
    reader,
    record_type,
    where,
)
from cajole.learners.no_regret.kernels.ledger import ledger_at
from cajole.learners.no_regret.kernels.numerics import NEVER
from cajole.learners.no_regret.kernels.records import Arena, arena_at, seat_at

MOST_BIDS_TRIED = 1024

# Try each of the rival's `bids`, to raise `best_weight * best payoff - worst_weight * worst payoff` over `widest`.
MOVE = record_type("player rival bids", "best_weight worst_weight widest")
_move_at = reader(MOVE)


@inline
def _extremes(arena: Arena, address: int, player: int) -> tuple[float, float]:
    seat, top, second = seat_at(arena.seats, player), 0, 0
    for bidder in range(arena.players):
        top, second = with_bid(top, second, bidder, integers(arena.profile)[bidder])
    write_payoffs(arena, address, seat, hurdle(arena, player, seat, standing(arena, top, second)))
    actions, best, worst_negated = ledger_at(seat.ledger, 0).actions, filled(NEVER), filled(NEVER)
    for start in range(0, actions, LANES):
        lanes = load(floats(arena.payoffs), start)
        best = larger(best, lanes)
        worst_negated = larger(worst_negated, where(first_lanes(actions - start), 0.0 - lanes, NEVER))
    return largest(best), -largest(worst_negated)


def widen(address: int, move_address: int) -> int:
    """Leave the rival at her widest bid, and return whether it is wider than any before."""
    arena, move = arena_at(address, 0), _move_at(move_address, 0)
    profile, tried, widened = integers(arena.profile), min(move.bids, MOST_BIDS_TRIED), 0
    kept = profile[move.rival]
    for index in range(tried):
        profile[move.rival] = index * (move.bids - 1) // max(tried - 1, 1)
        best, worst = _extremes(arena, address, move.player)
        gap = move.best_weight * best - move.worst_weight * worst
        if gap > move.widest + 1e-12 * abs(move.widest):
            kept, move.widest, widened = profile[move.rival], gap, 1
    profile[move.rival] = kept
    return widened
