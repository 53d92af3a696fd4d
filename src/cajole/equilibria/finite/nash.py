"""All Nash equilibria of a small two-player game, degenerate or not, in exact arithmetic.

An extreme equilibrium is a pair of vertices of the players' best-reply polytopes at which every action is unplayed or
a best reply. Every other equilibrium is a mixture of extreme ones.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cajole.equilibria.finite.dominance import undominated_actions
from cajole.equilibria.finite.polytopes import Corner, corners, mixture
from cajole.equilibria.finite.pure import pure_nash
from cajole.errors import InputError
from cajole.games.exact import integers, spell
from cajole.games.finite import FiniteGame

MOST_ACTIONS = 150

Strategy = tuple[Fraction, ...]
Vertices = dict[frozenset[int], dict[int, int]]


@dataclass(frozen=True)
class NashEquilibria:
    """Extreme equilibria, each a pair of strategies. Unless `complete`, time ran out and there may be more."""

    game: FiniteGame
    equilibria: list[tuple[Strategy, Strategy]]
    complete: bool

    @cached_property
    def payoffs(self) -> list[tuple[Fraction, Fraction]]:
        """The players' exact payoffs in each equilibrium."""
        tables, denominator = self.game.whole
        payoffs = []
        for strategies in self.equilibria:
            row, column = (integers(np.array(strategy)) for strategy in strategies)
            used, total = np.ix_(row != 0, column != 0), row.sum() * column.sum() * denominator
            first, second = (Fraction(row[row != 0] @ table[used] @ column[column != 0], total) for table in tables)
            payoffs.append((first, second))
        return payoffs

    @cached_property
    def subsets(self) -> list[tuple[list[Strategy], list[Strategy]]]:
        """The maximal pairs of lists in which any mixture of the first is in equilibrium with any of the second.

        If `complete`, their union is the set of all equilibria. A list of more than one strategy is a continuum.
        """
        # Strategies are numbered, since tuples of fractions are slow to hash.
        rows, columns = dict[Strategy, int](), dict[Strategy, int]()
        columns_of, rows_of = defaultdict(set), defaultdict(set)
        for row, column in self.equilibria:
            first, second = rows.setdefault(row, len(rows)), columns.setdefault(column, len(columns))
            columns_of[first].add(second)
            rows_of[second].add(first)
        shared: set[frozenset[int]] = set()
        for partners in columns_of.values():
            shared |= {frozenset(partners), *(other & partners for other in shared if not other.isdisjoint(partners))}
        pairs = [(sorted(set.intersection(*(rows_of[each] for each in common))), list(common)) for common in shared]
        first_side, second_side = list(rows), list(columns)
        return [
            ([first_side[row] for row in some], sorted((second_side[column] for column in others), reverse=True))
            for some, others in sorted(pairs, reverse=True)
        ]

    def summary(self) -> dict[str, Any]:
        equilibria = [
            {
                "strategies": [list(map(float, strategy)) for strategy in strategies],
                "exact": [list(map(spell, strategy)) for strategy in strategies],
                "payoffs": list(map(float, payoffs)),
            }
            for strategies, payoffs in zip(self.equilibria, self.payoffs, strict=True)
        ]
        places = {equilibrium: place for place, equilibrium in enumerate(self.equilibria)}
        subsets = [sorted(places[pair] for pair in product(*subset)) for subset in self.subsets]
        return {"complete": self.complete, "equilibria": equilibria, "subsets": subsets}


def extreme_nash(game: FiniteGame, *, time_limit: float = 30.0) -> NashEquilibria:
    """The extreme Nash equilibria of a two-player game.

    The work grows exponentially with the actions. If `time_limit` seconds are not enough, the result says so and
    holds the pure equilibria, those met so far, and those that Lemke and Howson's paths reach in a quarter more.
    """
    if len(game.shape) != 2:
        raise InputError(f"mixed Nash equilibria are computed for two players, and this game has {len(game.shape)}.")
    deadline = time.monotonic() + time_limit
    rows, columns = undominated_actions(game)
    if max(len(rows), len(columns)) > MOST_ACTIONS:
        raise InputError(f"mixed Nash equilibria are computed for up to {MOST_ACTIONS} undominated actions a player.")
    first, second = (integers(table[np.ix_(rows, columns)]) for table in game.whole[0])
    origins = Corner.origin(second.T - second.min() + 1), Corner.origin(first - first.min() + 1)
    vertices: tuple[Vertices, Vertices] = ({}, {})
    complete = all(
        _collect(((side, corner) for corner in corners(origins[side])), vertices, deadline) for side in (0, 1)
    )
    if not complete:
        _collect(_lemke_howson(origins), vertices, time.monotonic() + time_limit / 4)
    found = {
        (mixture(row, rows, game.shape[0]), mixture(column, columns, game.shape[1]))
        for row, column in _complementary(vertices, len(rows), len(columns))
    }
    for row, column in pure_nash(game):
        found.add((mixture({0: 1}, [row], game.shape[0]), mixture({0: 1}, [column], game.shape[1])))
    return NashEquilibria(game, sorted(found, reverse=True), complete)


def _collect(visits: Iterator[tuple[int, Corner]], vertices: tuple[Vertices, Vertices], deadline: float) -> bool:
    """Note the vertex of each visit to either player's polytope. Say whether all were made in time."""
    for side, corner in visits:
        positive = corner.positive()
        if min(positive) < corner.dimension:
            vertices[side][frozenset(positive)] = positive
        if time.monotonic() > deadline:
            return False
    return True


def _partner(variable: int, own: int, other: int) -> int:
    """An action's weight in one polytope pairs with its slack in the other. One of the two must be zero."""
    return (variable + other) % (own + other)


def _complementary(
    vertices: tuple[Vertices, Vertices], rows: int, columns: int
) -> Iterator[tuple[dict[int, int], dict[int, int]]]:
    others = list(vertices[1].values())
    # For each variable of the second polytope, the set of vertices at which it is zero, as the bits of an integer.
    zero_at = [
        int.from_bytes(np.packbits([variable not in other for other in others] or [False], bitorder="little"), "little")
        for variable in range(rows + columns)
    ]
    for vertex in vertices[0].values():
        matches = -1
        for variable in vertex:
            matches &= zero_at[_partner(variable, rows, columns)]
        while matches:
            last = matches.bit_length() - 1
            matches ^= 1 << last
            yield vertex, others[last]


def _lemke_howson(origins: tuple[Corner, Corner]) -> Iterator[tuple[int, Corner]]:
    """The corners on the path that starts by playing each action in turn. Each path ends at an equilibrium."""
    sizes = [origin.dimension for origin in origins]
    for start in (0, 1):
        for action in range(sizes[start]):
            ends = {(start, action), (1 - start, _partner(action, sizes[start], sizes[1 - start]))}
            pair, side, entering = list(origins), start, action
            while True:
                row = pair[side].leaving(entering)
                left, pair[side] = pair[side].basis[row], pair[side].moved(row, entering)
                yield side, pair[side]
                if (side, left) in ends:
                    break
                side, entering = 1 - side, _partner(left, sizes[side], sizes[1 - side])
