"""Turning a solver's floating-point answer into a certificate.

A strict inequality survives rounding, so its weights are used as they come. A stable verdict and an equilibrium rest
on equalities, so the constraints that the solver left tight are solved again, exactly.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cajole.equilibria.finite.correlated import Optimum
from cajole.errors import SolverError
from cajole.games.exact import fraction, fractions, integers, pivot, whole
from cajole.payments.finite.certificates import (
    STABLE,
    Bound,
    Certificate,
    ExactTable,
    Gain,
    PlayerClaims,
    Shortfall,
    verify,
)
from cajole.payments.finite.verdict import Everywhere, Somewhere, Stability

MOST_EXACT_UNKNOWNS = 80
# As shares of the scale at hand: a slack or weight that is the solver's noise, and a move that is a mere rounding.
NOISE = 1e-9
NEAR = 1e-5


def certify(found: Stability) -> Certificate:
    """A certificate that verifies: exactly if that can be had, and otherwise up to tolerance."""
    table = ExactTable(*found.game.whole)
    cap = None if found.cap is None else fraction(found.cap)
    players = [_claims(table, found, player, cap) for player in range(len(found.players))]
    draft = Certificate(found.game, cap, found.verdict, found.needs_selection, False, players, _witness(table, found))
    verification = verify(draft)
    for check in verification.checks:
        if not check.holds:
            raise SolverError(f"the solver's answer fails this check in exact arithmetic: {check.statement}")
    return replace(draft, exact=verification.exact)


def _claims(table: ExactTable, found: Stability, player: int, cap: Fraction | None) -> PlayerClaims:
    own = found.players[player]
    lower, upper, by_cap = _weights(own.worst), _weights(own.ceiling), own.ceiling.by_cap
    if found.verdict == STABLE and cap != 0:
        above = table.swayed(player, cap) if by_cap and cap is not None else table
        for noise in (NOISE, 1000 * NOISE):
            if table.highest(player, upper, cap, by_cap) <= table.lowest(player, lower):
                break
            exact_lower = _exact_weights(table, table.payoffs[player], own.worst.weights, noise, mixtures=False)
            exact_upper = _exact_weights(above, -table.payoffs[player], own.ceiling.weights, noise, mixtures=not by_cap)
            if table.highest(player, exact_upper, cap, by_cap) <= table.lowest(player, exact_lower):
                lower, upper = exact_lower, exact_upper
    lowest = Bound(_rounded(table.lowest(player, lower), -1), lower)
    guaranteed = lowest
    if own.payments.any():
        weights = own.policy.weights
        guaranteed = Bound(_rounded(table.paid(player, *whole(own.payments)).lowest(player, weights), -1), weights)
    highest = Bound(_rounded(table.highest(player, upper, cap, by_cap), 1), upper, by_cap)
    return PlayerClaims(own.payments, guaranteed, highest, lowest)


def _weights(optimum: Optimum) -> np.ndarray:
    return optimum.exact[1] if optimum.exact else optimum.weights


def _witness(table: ExactTable, found: Stability) -> Shortfall | Gain | None:
    match found.witness:
        case Everywhere(shares, best):
            return Shortfall(shares, _weights(best))
        case Somewhere(player, payments, selected):
            worst = found.players[player].worst
            unpaid = worst.exact[0] if worst.exact else _exact_play(table, _poor_equilibrium(found, player))
            if payments is None or selected is None:
                return Gain(player, unpaid)
            paid = table.paid(player, *whole(payments))
            play = selected.exact[0] if selected.exact else _exact_play(paid, selected.distribution)
            return Gain(player, unpaid, payments, play)
    return None


def _poor_equilibrium(found: Stability, player: int) -> np.ndarray:
    """An equilibrium that leaves the player short of her guarantee.

    If her worst is too large to be solved exactly, mixing in the others usually makes every inequality strict.
    """
    own = found.players[player]
    if np.count_nonzero(own.worst.distribution) <= MOST_EXACT_UNKNOWNS or found.needs_selection:
        return own.worst.distribution
    others = np.mean([each.best.distribution for each in found.players], axis=0)
    share = (own.guaranteed - own.low) / (2 * found.game.ranges[player])
    return (1 - share) * own.worst.distribution + share * others


def _rounded(value: Fraction, direction: int) -> Fraction:
    """A short decimal on the safe side of `value`."""
    near = float(value)
    while (fraction(near) - value) * direction < 0:
        near = math.nextafter(near, direction * math.inf)
    return fraction(near)


def _exact_play(table: ExactTable, play: np.ndarray) -> np.ndarray:
    """An equilibrium near `play`, at which the deviations that nearly break even do so exactly."""
    used = np.flatnonzero(play > NOISE)
    if len(used) > MOST_EXACT_UNKNOWNS:
        return play
    gains = integers(table.deviations.block(np.arange(len(table.deviations.owners)), used))
    masses = _null_vector(gains[_in_floats(gains) @ play.flat[used] > -NOISE], play.flat[used])
    exact = np.zeros(play.shape, dtype=object)
    exact.flat[used] = masses
    return exact


def _exact_weights(
    table: ExactTable, objective: np.ndarray, weights: np.ndarray, noise: float, *, mixtures: bool
) -> np.ndarray:
    """Weights near these at which the profiles that nearly set the floor tie exactly.

    With `mixtures`, a player's weights that nearly total 1 do so exactly.
    """
    owners = table.deviations.owners
    ranges = np.array([float(table.range(player)) for player in range(len(table.payoffs))])
    unit = float(Fraction(objective.max() - objective.min(), table.denominator))
    used = np.flatnonzero(weights * ranges[owners] > noise * unit)
    exact = np.zeros(len(weights), dtype=object)
    if len(used) > MOST_EXACT_UNKNOWNS:
        return weights
    if not len(used):
        return exact
    guess = np.append(weights[used], 1)
    terms = np.vstack([table.deviations.block(used, np.arange(objective.size)), objective.ravel() - objective.min()]).T
    totals = (terms / table.denominator).astype(float) @ guess
    ties = terms[totals < totals.min() + noise * (unit + weights @ ranges[owners])]
    equations = list(ties[1:] - ties[0])
    for player in np.unique(owners[used]) if mixtures else ():
        if abs(weights[owners == player].sum() - 1) < noise:
            equations.append(np.append(1 * (owners[used] == player), -1).astype(object))
    solution = _null_vector(integers(np.array(equations, dtype=object).reshape(-1, len(guess))), guess)
    exact[used] = solution[:-1] / solution[-1]
    return exact


def _in_floats(matrix: np.ndarray) -> np.ndarray:
    """Each row of integers, scaled to at most 1."""
    return (matrix / np.abs(matrix).max(axis=1, keepdims=True, initial=1)).astype(float)


def _null_vector(equations: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """A positive exact solution of `equations @ x = 0` near `guess`; `guess` itself if none is found.

    Elimination in floats picks independent equations and their pivots, so the exact one handles only those.
    """
    scaled = _in_floats(equations) * guess
    scaled /= np.abs(scaled).max(axis=1, keepdims=True, initial=1e-300)
    rows, columns = list[np.intp](), list[np.intp]()
    while len(rows) < len(guess) - 1 and np.abs(scaled).max(initial=0) > NOISE:
        row, column = np.unravel_index(np.abs(scaled).argmax(), scaled.shape)
        scaled -= np.outer(scaled[:, column] / scaled[row, column], scaled[row])
        rows.append(row)
        columns.append(column)
    tableau, determinant = equations[rows], 1
    for place, column in enumerate(columns):
        if not tableau[place, column]:
            return fractions(guess)
        tableau, determinant = pivot(tableau, place, int(column), determinant), tableau[place, column]
    solution = fractions(guess)
    if len(rows) == len(guess) - 1:
        solution[:] = Fraction(1)
    solution[columns] = Fraction(0)
    solution[columns] = -(tableau @ solution) / determinant
    if solution.min() <= 0:
        return fractions(guess)
    solution /= solution.sum()
    return solution if np.allclose(solution.astype(float), guess / guess.sum(), atol=NEAR) else fractions(guess)
