"""Small games on which statements of Kolumbus, Halpern and Tardos fail as printed, or that mark a limit of theirs."""

from collections.abc import Sequence

import numpy as np

from cajole.games.finite import FiniteGame


def _bimatrix(title: str, *rows: Sequence[tuple[float, float]]) -> FiniteGame:
    return FiniteGame(np.moveaxis(np.array(rows), -1, 0), title=title)


def _corners(title: str, first: tuple[int, int, int], last: tuple[int, int, int]) -> FiniteGame:
    payoffs = np.zeros((3, 2, 2, 2))
    payoffs[:, 0, 0, 0], payoffs[:, 1, 1, 1] = first, last
    return FiniteGame(payoffs, title=title)


def mixed_best_equilibrium(outside: float) -> FiniteGame:
    """Theorem 4: the best equilibrium is mixed, with welfare 3, and from (2, 2) no pure outcome is worth buying."""
    rows = [(3, 0), (0, 3), (0, 0)], [(0, 3), (3, 0), (0, 0)], [(0, 0), (0, 0), (outside, outside)]
    return _bimatrix("A best equilibrium that is mixed", *rows)


FLAT_PENALTY = _corners("A flat penalty is too small", (0, -1, -1), (0, 0, 0))
"""Lemma 4: at (0, 0, 0) player 1 pays 2 in inducements, so the paper's penalty of 1 does not keep her agent there."""

NO_PARETO_GAIN = _bimatrix("An optimum that hurts one player", [(3, 1), (0, 0)], [(0, 0), (1, 2)])
"""Theorem 3: from (1, 1), inducing the optimum (0, 0) takes player 2 from 2 to 1."""

NO_TOP_UP = _corners("An optimum that nobody can share out", (3, 3, 1), (1, 1, 4))
"""Theorem 3: from (1, 1, 1), players 1 and 2 gain from the optimum, and neither can make up player 3's loss."""

MATCHING_PENNIES = _bimatrix("Matching pennies", [(1, 0), (0, 1)], [(0, 1), (1, 0)])
"""Theorem 6: one equilibrium and two Stackelberg outcomes, yet stable."""

DOMINANCE_SOLVABLE = _bimatrix("Solvable by dominance", [(2, 1), (0, 0), (0, 2)], [(0, 0), (1, 2), (1, 1)])
"""Proposition 1: dominance leaves (1, 1), yet [[1, 0, 2], [0, 1, 5]] / 9 is a coarse correlated equilibrium."""

MIXED_TARGET = _bimatrix(
    "A mixed target beats every pure one", [(4, 0), (3, 0), (1, 3)], [(4, 2), (1, 5), (1, 3)], [(3, 1), (0, 0), (0, 4)]
)
"""Player 1 gets 1 unpaid and from any pure outcome that she buys, and at least 1.4 from a mixed one."""

MIXED_COMMITMENT = _bimatrix("A mixed commitment is out of reach", [(2, 1), (4, 0)], [(1, 0), (3, 1)])
"""Player 1's mixed Stackelberg value is 3.5, but her agent mixes only if indifferent, which leaves her 3."""
