"""All Nash equilibria of a small two-player game, degenerate or not, in exact arithmetic.

An extreme equilibrium is a pair of vertices of the players' best-reply polytopes at which every action is unplayed or
a best reply. Every other equilibrium is a mixture of extreme ones.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from cajole.checks import as_number
from cajole.equilibria.finite.dominance import undominated_actions
from cajole.equilibria.finite.polytopes import Basis, feasible_bases
from cajole.equilibria.finite.pure import pure_nash
from cajole.errors import TooLargeError
from cajole.games.exact import scaled_to_integers, spell
from cajole.games.finite import FiniteGame, HasTable, as_table, check_two_players

MOST_ACTIONS = 150
# Once time has run out, Lemke and Howson's paths get this share of it on top, so that some equilibria are found.
EXTRA_TIME = 0.25

Strategy = tuple[Fraction, ...]
Vertex = dict[int, int]
"""The positive variables at a vertex of a best-reply polytope, with values in proportion."""
Vertices = dict[frozenset[int], Vertex]


@dataclass(frozen=True)
class NashEquilibria:
    """The extreme Nash equilibria of a two-player game.

    Attributes:
        game: The game.
        equilibria: Pairs of strategies. A strategy has an exact probability for each action.
        payoffs: The two players' exact payoffs in each equilibrium.
        subsets: The maximal Nash subsets: pairs of lists of strategies, in which any mixture of the first list is in
            equilibrium with any mixture of the second. A list of more than one strategy spans a continuum.
        complete: False if time ran out, so that there may be more. If true, the subsets hold every equilibrium.
    """

    game: FiniteGame
    equilibria: list[tuple[Strategy, Strategy]]
    payoffs: list[tuple[Fraction, Fraction]]
    subsets: list[tuple[list[Strategy], list[Strategy]]]
    complete: bool

    def summary(self) -> dict[str, Any]:
        """The equilibria as `solve --json` prints them. A subset lists the positions of its equilibria."""
        equilibria = [
            {
                "strategies": [list(map(float, strategy)) for strategy in strategies],
                "exact": [list(map(spell, strategy)) for strategy in strategies],
                "payoffs": list(map(float, payoffs)),
            }
            for strategies, payoffs in zip(self.equilibria, self.payoffs, strict=True)
        ]
        positions = {equilibrium: position for position, equilibrium in enumerate(self.equilibria)}
        subsets = [sorted(positions[pair] for pair in product(*subset)) for subset in self.subsets]
        return {"complete": self.complete, "equilibria": equilibria, "subsets": subsets}


def extreme_nash(game: HasTable, *, time_limit: float = 30.0) -> NashEquilibria:
    """The extreme Nash equilibria of a two-player game. The work grows exponentially with the actions.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        time_limit: Seconds. If they are not enough, the result says so and holds the pure equilibria, those met so
            far, and those that Lemke and Howson's paths reach in a quarter more.

    Returns:
        The equilibria, their payoffs and the continua that they span, all exact.

    Raises:
        InputError: Unless there are two players, each with at most 150 undominated actions.
    """
    game = as_table(game)
    check_two_players(game, "listing mixed Nash equilibria")
    if time_limit != np.inf:
        time_limit = as_number(time_limit, "the time limit")
    deadline = time.monotonic() + time_limit
    rows, columns = undominated_actions(game)
    if max(len(rows), len(columns)) > MOST_ACTIONS:
        raise TooLargeError(
            f"mixed Nash equilibria are computed for up to {MOST_ACTIONS} undominated actions a player."
        )
    first, second = (scaled_to_integers(table[np.ix_(rows, columns)]) for table in game.integer_payoffs[0])
    # Payoffs are shifted to be positive, which keeps the polytopes bounded.
    origins = Basis.origin(second.T - second.min() + 1), Basis.origin(first - first.min() + 1)
    vertices: tuple[Vertices, Vertices] = ({}, {})
    every_basis = ((player, basis) for player in (0, 1) for basis in feasible_bases(origins[player]))
    complete = _collect(every_basis, vertices, deadline)
    if not complete:
        _collect(_lemke_howson(origins), vertices, time.monotonic() + EXTRA_TIME * time_limit)

    row_count, column_count = game.shape
    found = {
        (_strategy(row, rows, row_count), _strategy(column, columns, column_count))
        for row, column in _complementary_pairs(vertices, len(rows), len(columns))
    }
    for row, column in pure_nash(game):
        found.add((_pure_strategy(row, row_count), _pure_strategy(column, column_count)))
    equilibria = sorted(found, reverse=True)
    payoffs = [_payoffs(game, *strategies) for strategies in equilibria]
    return NashEquilibria(game, equilibria, payoffs, _maximal_subsets(equilibria), complete)


def _collect(visits: Iterable[tuple[int, Basis]], vertices: tuple[Vertices, Vertices], deadline: float) -> bool:
    """Note the vertex of each visit to either player's polytope. Say whether all were made in time."""
    for player, basis in visits:
        vertex = basis.positive_variables()
        plays_something = min(vertex) < basis.dimension
        if plays_something:
            vertices[player][frozenset(vertex)] = vertex
        if time.monotonic() > deadline:
            return False
    return True


def _complement(variable: int, own_actions: int, other_actions: int) -> int:
    """An action's weight in one polytope pairs with its slack in the other. One of the two must be zero."""
    return (variable + other_actions) % (own_actions + other_actions)


def _complementary_pairs(
    vertices: tuple[Vertices, Vertices], rows: int, columns: int
) -> Iterator[tuple[Vertex, Vertex]]:
    """The pairs of vertices at which no variable and its complement are both positive."""
    others = list(vertices[1].values())
    # For each variable of the second polytope, the set of vertices at which it is zero, as the bits of an integer.
    zero_at = []
    for variable in range(rows + columns):
        is_zero = np.array([variable not in other for other in others], dtype=bool)
        zero_at.append(int.from_bytes(np.packbits(is_zero, bitorder="little"), "little"))
    all_others = (1 << len(others)) - 1
    for vertex in vertices[0].values():
        matches = all_others
        for variable in vertex:
            matches &= zero_at[_complement(variable, rows, columns)]
        while matches:
            last = matches.bit_length() - 1
            matches ^= 1 << last
            yield vertex, others[last]


def _lemke_howson(origins: tuple[Basis, Basis]) -> Iterator[tuple[int, Basis]]:
    """The bases on the path that starts by playing each action in turn. Each path ends at an equilibrium."""
    sizes = [origin.dimension for origin in origins]
    for starter in (0, 1):
        for action in range(sizes[starter]):
            dropped_label = {(starter, action), (1 - starter, _complement(action, sizes[starter], sizes[1 - starter]))}
            bases, player, entering = list(origins), starter, action
            while True:
                row = bases[player].leaving_row(entering)
                leaving = bases[player].variables[row]
                bases[player] = bases[player].pivoted(row, entering)
                yield player, bases[player]
                if (player, leaving) in dropped_label:
                    break
                entering = _complement(leaving, sizes[player], sizes[1 - player])
                player = 1 - player


def _strategy(vertex: Vertex, actions: list[int], count: int) -> Strategy:
    """The strategy over `count` actions at a vertex whose first variables stand for `actions`."""
    weights = {action: vertex.get(variable, 0) for variable, action in enumerate(actions)}
    total = sum(weights.values())
    return tuple(Fraction(weights.get(action, 0), total) for action in range(count))


def _pure_strategy(played: int, count: int) -> Strategy:
    return tuple(Fraction(1 if action == played else 0) for action in range(count))


def _payoffs(game: FiniteGame, row_strategy: Strategy, column_strategy: Strategy) -> tuple[Fraction, Fraction]:
    tables, denominator = game.integer_payoffs
    row, column = scaled_to_integers(np.array(row_strategy)), scaled_to_integers(np.array(column_strategy))
    support, total = np.ix_(row != 0, column != 0), row.sum() * column.sum() * denominator
    first, second = (Fraction(row[row != 0] @ table[support] @ column[column != 0], total) for table in tables)
    return first, second


def _maximal_subsets(equilibria: list[tuple[Strategy, Strategy]]) -> list[tuple[list[Strategy], list[Strategy]]]:
    """The maximal bicliques of the graph that joins the two strategies of each equilibrium."""
    # Strategies are numbered, since tuples of fractions are slow to hash.
    row_numbers: dict[Strategy, int] = {}
    column_numbers: dict[Strategy, int] = {}
    columns_of, rows_of = defaultdict(set), defaultdict(set)
    for row_strategy, column_strategy in equilibria:
        row = row_numbers.setdefault(row_strategy, len(row_numbers))
        column = column_numbers.setdefault(column_strategy, len(column_numbers))
        columns_of[row].add(column)
        rows_of[column].add(row)
    # The columns of a maximal biclique are an intersection of some rows' neighbours.
    intersections: set[frozenset[int]] = set()
    for neighbours in columns_of.values():
        intersections |= {other & neighbours for other in intersections if not other.isdisjoint(neighbours)}
        intersections.add(frozenset(neighbours))
    bicliques = []
    for columns in intersections:
        rows = set.intersection(*(rows_of[column] for column in columns))
        bicliques.append((sorted(rows), list(columns)))
    row_strategies, column_strategies = list(row_numbers), list(column_numbers)
    return [
        ([row_strategies[row] for row in rows], sorted((column_strategies[each] for each in columns), reverse=True))
        for rows, columns in sorted(bicliques, reverse=True)
    ]
