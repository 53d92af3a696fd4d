"""The scale of a learner's step: the widest gap between her best and her worst action, over what her rivals may do.

Where there are too many profiles to visit, one rival's tick or type at a time is moved to where it widens the gap most.
That may find less than the spread, which makes the step larger and leaves the regret vanishing.
"""

import math
from typing import NamedTuple

import numpy as np

from cajole.simulation.hedge.compiler import call, called, merged
from cajole.simulation.hedge.description import Description
from cajole.simulation.hedge.layout import Layout
from cajole.simulation.hedge.payoffs import add_terms, bits_of, float_of, prospect_of, standing_in
from cajole.simulation.hedge.sampling import Learner

# Each keeps the search to a few milliseconds, for a bidder with a thousand bids or with hundreds of types. The types
# that are not searched get the widest gap in the situations that were found for the others.
MOST_PROFILES_VISITED = 4096
MOST_TICKS_TRIED = 1024
MOST_TYPES_SEARCHED = 4
# A gap must widen by more than rounding could, so that the search ends, and ends alike in any units.
_ROUNDING = 1e-12


class _Search(NamedTuple):
    """A search for one player. It moves `entries` of the `situation`, each over `counts` indices from `lowest`."""

    player: int
    entries: np.ndarray
    lowest: np.ndarray
    counts: np.ndarray
    situation: np.ndarray
    payoffs: np.ndarray
    # The types to search, and for each of them and each start, the situation that the search ends in.
    types: np.ndarray
    found: np.ndarray


def find_spreads(game: Description, layout: Layout, reads: list[set[int]]) -> np.ndarray:
    """The spread of each learner, shape (learners,). `reads` has the entries that each player's terms read."""
    types = [player.types for player in game.players]
    if game.spreads is not None:
        return np.repeat(game.spreads, types)
    players, spreads, payoffs = len(types), np.zeros(len(layout.learners)), np.zeros(len(layout.fixed))
    lowest = np.array([player.ranges[:, 0].min() for player in game.players] + [0] * (2 * players), np.uint32)
    counts = np.array([*game.shape, *types], np.int64) - lowest[: 2 * players]
    for player, read in enumerate(reads):
        # A rival's win is moved by her tick.
        named = {entry % players if entry >= 2 * players else entry for entry in read} - {player, players + player}
        entries = np.array(sorted(named | _stand_ins(game, player, named)), np.int64)
        profiles = math.prod(counts[entries].tolist())
        by_value = np.argsort(game.players[player].values)
        searched = by_value[
            np.linspace(0, types[player] - 1, min(types[player], MOST_TYPES_SEARCHED)).round().astype(int)
        ]
        visited = profiles if named and profiles * len(searched) <= MOST_PROFILES_VISITED else 0
        found = np.zeros((len(searched), 2 if len(named) > 1 and not visited else 1, len(entries)), np.uint32)
        search = _Search(player, entries, lowest, counts, lowest.copy(), payoffs, searched, found)
        call(_write_spreads, layout, search, visited, spreads)
    return spreads


def _stand_ins(game: Description, player: int, named: set[int]) -> set[int]:
    """The rivals that no payment names matter only as the best rival's tick, from before her or from after her."""
    unnamed = [rival for rival in range(len(game.players)) if rival not in named]
    sides = [rival for rival in unnamed if rival < player], [rival for rival in unnamed if rival > player]
    shape = game.shape
    return {max(side, key=shape.__getitem__) for side in sides if side}


def _write_spreads(layout: Layout, search: _Search, profiles: int, spreads: np.ndarray) -> None:
    """Visit all `profiles` or, if that is 0, climb from the lowest indices and, in a second start, from the highest."""
    player, own_type = layout.players[search.player], len(layout.players) + search.player
    for rank in range(len(search.types)):
        learner = layout.learners[player.first_learner + search.types[rank]]
        search.situation[own_type] = learner.type
        for start in range(search.found.shape[1]):
            for entry in search.entries:
                search.situation[entry] = search.lowest[entry] + start * (search.counts[entry] - 1)
            if profiles:
                _visit_all(layout, search, learner, profiles)
            else:
                _climb(layout, search, learner)
            for place in range(len(search.entries)):
                search.found[rank, start, place] = search.situation[search.entries[place]]
    for index in range(player.first_learner, player.stop_learner):
        search.situation[own_type] = layout.learners[index].type
        for rank in range(len(search.types)):
            for start in range(search.found.shape[1]):
                for place in range(len(search.entries)):
                    search.situation[search.entries[place]] = search.found[rank, start, place]
                spreads[index] = max(spreads[index], _gap(layout, search, layout.learners[index]))


@merged
def _visit_all(layout: Layout, search: _Search, learner: Learner, profiles: int) -> None:
    """Leave the situation at the profile with the widest gap."""
    widest, kept = 0.0, 0
    for profile in range(profiles):
        _move_to(search, profile)
        gap = _gap(layout, search, learner)
        if gap > widest:
            widest, kept = gap, profile
    _move_to(search, kept)


@called
def _move_to(search: _Search, profile: int) -> None:
    for entry in search.entries:
        search.situation[entry] = search.lowest[entry] + profile % search.counts[entry]
        profile //= search.counts[entry]


@merged
def _climb(layout: Layout, search: _Search, learner: Learner) -> None:
    """Leave the situation where no one entry can widen the gap."""
    widest, turn, settled = _gap(layout, search, learner), 0, 0
    while settled < len(search.entries):
        entry = search.entries[turn % len(search.entries)]
        kept, count = search.situation[entry], search.counts[entry]
        tried = min(count, MOST_TICKS_TRIED)
        turn, settled = turn + 1, settled + 1
        for trial in range(tried):
            search.situation[entry] = search.lowest[entry] + trial * (count - 1) // max(tried - 1, 1)
            gap = _gap(layout, search, learner)
            if gap > widest * (1 + _ROUNDING):
                widest, kept, settled = gap, search.situation[entry], 1
        search.situation[entry] = kept


@called
def _gap(layout: Layout, search: _Search, learner: Learner) -> float:
    """Her best payoff less her worst, in the search's situation."""
    player, situation, payoffs = search.player, search.situation, search.payoffs
    prospect = prospect_of(layout.rules, standing_in(layout.rules, situation), situation, player, learner)
    for cell in range(learner.first_cell, learner.stop_cell):
        wins = prospect.gain if cell >= prospect.threshold else 0.0
        payoffs[cell] = layout.fixed[cell] + wins * layout.slope[cell]
    if prospect.tie_share > 0:
        payoffs[prospect.threshold - 1] += prospect.tie_share * prospect.gain * layout.slope[prospect.threshold - 1]
    add_terms(layout, situation, player, learner, prospect, payoffs)
    first, above, below = payoffs[learner.first_cell], 0, 0
    for cell in range(learner.first_cell, learner.stop_cell):
        above, below = max(above, bits_of(payoffs[cell] - first)), max(below, bits_of(first - payoffs[cell]))
    return float_of(above) + float_of(below)
