"""How a game is laid out for the kernels. Fields that name an array hold its address."""

from typing import Any, TypeAlias

import numpy as np

from cajole.learners.no_regret.kernels.lanes import copier, reader, record_type

Arena: TypeAlias = Any
Seat: TypeAlias = Any
Term: TypeAlias = Any

# One thread's view of a simulation: the game, where its runs are kept, the stretch to play, and scratch space.
ARENA = record_type(
    "players seats terms term_count "
    "is_auction all_lazy second_price random_ties reserve_ticks prices has_random_values "
    "state state_size marks mark_count history total_count joint "
    "seed stop_run start stop first_mark "
    "profile payoffs width stack beliefs nodes node_count suspect has_suspect interpret expect",
    "least_amount",
)
# A player. `role` and `ledger` belong to the value that she holds this round. `fees` are the terms of the
# payments that read her action alone, which are summed from her counts and need no work in a round.
SEAT = record_type(
    "lazy expects choose update roles role_count terms term_count fees fee_count joint_stride key role ledger"
)
# A player with one of her values. `before[k]` is her best static payoff below action k, and `after[k]` her best payoff
# from k on if she wins there (leaving out the gain in a second-price auction, where it does not depend on her bid).
ROLE = record_type("offset before after", "value cumulative_chance")
# A coefficient times factors. In a seat, the last factor is a row over her own actions, zero outside `low` to `high`,
# and `rivals` are the players whom it depends on. In the arena, terms add up to the total at `slot`.
TERM = record_type("factors factor_count low high rivals rival_count slot closes", "coefficient")
# A table indexed by some players' actions or, if that would be too large, a program.
FACTOR = record_type("table axes axis_count operations operation_count")
AXIS = record_type("player stride")
# Works on the stack's rows at `slot`. An operand's mask is 0 if it is one number, and -1 if it is a row.
OPERATION = record_type("code slot length left_mask right_mask player values", "constant")

arena_at, seat_at, role_at, term_at = map(reader, (ARENA, SEAT, ROLE, TERM))
factor_at, axis_at, operation_at = map(reader, (FACTOR, AXIS, OPERATION))
copy_of_arena = copier(ARENA)
ROLE_BYTES = ROLE.itemsize


class Heap:
    """Owns the arrays whose addresses the kernels hold."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def keep(self, array: np.ndarray) -> int:
        self.arrays.append(np.ascontiguousarray(array))
        return self.arrays[-1].ctypes.data

    def records(self, kind: np.dtype, rows: list[dict[str, Any]]) -> int:
        return self.keep(records(kind, rows))


def records(kind: np.dtype, rows: list[dict[str, Any]]) -> np.ndarray:
    """An array of records, with zero in the fields that `rows` leave out."""
    return np.array([tuple(row.get(name, 0) for name in kind.names or ()) for row in rows], kind)


def aligned(*shape: int) -> np.ndarray:
    """Zeros on cache lines of their own: lanes load faster, and threads do not contend for a line."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 32)
    return spare[8 + -spare.ctypes.data % 64 // 8 :][:size].reshape(shape)
