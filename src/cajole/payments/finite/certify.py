"""Turning a solver's floating-point answer into a certificate.

A strict inequality survives rounding, so its weights are used as they come. A stable verdict and an equilibrium rest
on equalities, so the constraints that the solver left tight are solved again, exactly.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.linear import FEASIBILITY
from cajole.errors import InputError, SolverError
from cajole.games.exact import fraction, fractions, over_common_denominator, pivot, scaled_to_integers
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.certificates import STABLE, Bound, Certificate, PlayerClaims, SomeLearnersWitness
from cajole.payments.finite.exact_table import ExactTable
from cajole.payments.finite.verdict import Stability
from cajole.payments.finite.verification import verify

# Exact elimination takes about a second at this size, and grows with its fourth power.
MOST_EXACT_UNKNOWNS = 80
# A slack or a weight below the first of these shares of its scale is the solver's noise. If the constraints that are
# then tight give no proof, the second is tried.
NOISE_LEVELS = (FEASIBILITY, 1000 * FEASIBILITY)
# An exact solution further than this from the solver's is another point, not the same one without its rounding.
LARGEST_MOVE = 1e-5


def certify(found: Stability) -> Certificate:
    """A proof of a verdict that `verify` accepts: exactly if that can be had, and otherwise up to tolerance.

    Args:
        found: What `stability` returned.

    Returns:
        The certificate, which `write_certificate` saves.

    Raises:
        SolverError: If the solver's answer does not stand up in exact arithmetic.
    """
    if not isinstance(found, Stability):
        raise InputError(f"expected what cajole.stability() returns, got {type(found).__name__}.")
    table = ExactTable.of(found.game)
    cap = None if found.cap is None else fraction(found.cap)
    players = [
        _claims(table, index, player, cap if player.may_pay else Fraction(0), found.verdict == STABLE)
        for index, player in enumerate(found.players)
    ]
    witness = found.witness
    if isinstance(witness, SomeLearnersWitness):
        witness = _with_exact_equilibria(table, found, witness)
    draft = Certificate(found.game, cap, found.payers, found.verdict, found.needs_selection, False, players, witness)
    verification = verify(draft)
    for check in verification.checks:
        if not check.holds:
            raise SolverError(f"the solver's answer fails this check in exact arithmetic: {check.statement}")
    return replace(draft, exact=verification.exact)


def _claims(table: ExactTable, index: int, player: PayerBounds, cap: Fraction | None, is_stable: bool) -> PlayerClaims:
    lower, upper = player.worst.most_precise.weights, player.bound.most_precise.weights
    if is_stable and player.may_pay:
        lower, upper = _weights_that_close_the_gap(table, index, player, cap) or (lower, upper)
    lowest = Bound(_decimal_below(table.lowest(index, lower)), lower)
    highest = Bound(-_decimal_below(-table.highest(index, upper, cap, player.bound.by_cap)), upper, player.bound.by_cap)
    if not player.payments.any():
        return PlayerClaims(player.payments, lowest, highest, lowest)
    paid, weights = table.paid(index, *over_common_denominator(player.payments)), player.policy.weights
    return PlayerClaims(player.payments, Bound(_decimal_below(paid.lowest(index, weights)), weights), highest, lowest)


def _weights_that_close_the_gap(
    table: ExactTable, index: int, player: PayerBounds, cap: Fraction | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Weights with which her worst unpaid payoff exactly meets her upper bound, if any are found."""
    by_cap = player.bound.by_cap

    def close_it(lower: np.ndarray, upper: np.ndarray) -> bool:
        return table.highest(index, upper, cap, by_cap) <= table.lowest(index, lower) + 2 * table.least_error(index)

    weights = player.worst.most_precise.weights, player.bound.most_precise.weights
    if close_it(*weights):
        return weights
    reach = table.within_reach(index, cap) if by_cap and cap is not None else table
    negated = table.worst_case(index, -reach.denominator // table.denominator)
    for noise in NOISE_LEVELS:
        lower = _exact_weights(table, table.worst_case(index, 1), player.worst.weights, noise, mixtures=False)
        upper = _exact_weights(reach, negated, player.bound.weights, noise, mixtures=not by_cap)
        if close_it(lower, upper):
            return lower, upper
    return None


def _with_exact_equilibria(table: ExactTable, found: Stability, witness: SomeLearnersWitness) -> SomeLearnersWitness:
    index = found.game.index(witness.player)
    if witness.payments is not None and witness.selected is not None:
        paid = table.paid(index, *over_common_denominator(witness.payments))
        selected = _exact_equilibrium(paid.best_case_deviations, witness.selected)
        witness = replace(witness, selected=selected)
    elif np.count_nonzero(witness.unpaid) > MOST_EXACT_UNKNOWNS and table.error is None:
        # Her worst is too large to be solved exactly. Mixing in other equilibria usually makes every inequality
        # strict, and this little of them leaves her short of her guarantee.
        player = found.players[index]
        others = np.mean([each.best.distribution for each in found.players], axis=0)
        share = (player.guaranteed - player.low) / (2 * found.game.ranges[index])
        witness = replace(witness, unpaid=(1 - share) * player.worst.distribution + share * others)
    return replace(witness, unpaid=_exact_equilibrium(table.best_case_deviations, witness.unpaid))


def _decimal_below(value: Fraction) -> Fraction:
    """A short decimal that is at most `value`."""
    near = float(value)
    while fraction(near) > value:
        near = math.nextafter(near, -math.inf)
    return fraction(near)


def _exact_equilibrium(deviations: FixedDeviations, play: np.ndarray) -> np.ndarray:
    """An equilibrium near `play`, at which the deviations that nearly break even do so exactly."""
    support = np.flatnonzero(play > FEASIBILITY)
    if play.dtype == object or len(support) > MOST_EXACT_UNKNOWNS:
        return play
    gains = scaled_to_integers(deviations.block(np.arange(len(deviations.owners)), support))
    is_tight = _scaled_rows(gains) @ play.flat[support] > -FEASIBILITY
    exact = np.zeros(play.shape, dtype=object)
    exact.flat[support] = _null_vector(gains[is_tight], play.flat[support])
    return exact


def _exact_weights(
    table: ExactTable, objective: np.ndarray, weights: np.ndarray, noise: float, *, mixtures: bool
) -> np.ndarray:
    """Weights near these at which the profiles that nearly set the lower bound on `objective` tie exactly.

    With `mixtures`, a player's weights that nearly total 1 do so exactly.
    """
    owners = table.deviations.owners
    ranges = np.array(table.ranges, dtype=float)[owners]
    unit = float(Fraction(objective.max() - objective.min(), table.denominator))
    used = np.flatnonzero(weights * ranges > noise * unit)
    exact = np.zeros(len(weights), dtype=object)
    if len(used) > MOST_EXACT_UNKNOWNS:
        return weights
    if not len(used):
        return exact
    # The unknowns are the weights in use, then that of the objective. There is a row of terms for each profile.
    guess = np.append(weights[used], 1)
    terms = np.vstack([table.deviations.block(used, np.arange(objective.size)), objective.ravel() - objective.min()]).T
    totals = (terms / table.denominator).astype(float) @ guess
    ties = terms[totals < totals.min() + noise * (unit + weights @ ranges)]
    equations = list(ties[1:] - ties[0])
    if mixtures:
        for player in np.unique(owners[used]):
            if abs(weights[owners == player].sum() - 1) < noise:
                equations.append(np.append(np.where(owners[used] == player, 1, 0), -1).astype(object))
    solution = _null_vector(scaled_to_integers(np.array(equations, dtype=object).reshape(-1, len(guess))), guess)
    exact[used] = solution[:-1] / solution[-1]
    return exact


def _scaled_rows(matrix: np.ndarray) -> np.ndarray:
    """A matrix in floats, with each row scaled to at most 1."""
    largest = np.abs(matrix).max(axis=1, keepdims=True, initial=0)
    return (matrix / np.where(largest > 0, largest, 1)).astype(float)


def _null_vector(equations: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """A positive exact solution of `equations @ x = 0` near `guess`; `guess` itself if none is found.

    Floats pick independent equations and the unknowns that they fix, so that exact elimination handles only those.
    """
    scaled = _scaled_rows(_scaled_rows(equations) * guess)
    rows = _independent_columns(scaled.T)[: len(guess) - 1]
    fixed = _independent_columns(scaled[rows])
    tableau, determinant = equations[rows], 1
    for row, column in enumerate(fixed):
        candidates = row + np.flatnonzero(tableau[row:, column])
        if not len(candidates):
            return fractions(guess)
        tableau[[row, candidates[0]]] = tableau[[candidates[0], row]]
        tableau, determinant = pivot(tableau, row, int(column), determinant), tableau[row, column]
    # The other unknowns keep their guess. If only one is left, it sets the scale, and 1 gives the shortest fractions.
    solution = fractions(np.ones(len(guess)) if len(fixed) == len(guess) - 1 else guess)
    solution[fixed] = Fraction(0)
    solution[fixed] = -(tableau[: len(fixed)] @ solution) / determinant
    if solution.min() <= 0:
        return fractions(guess)
    solution /= solution.sum()
    is_near = np.allclose(solution.astype(float), guess / guess.sum(), atol=LARGEST_MOVE)
    return solution if is_near else fractions(guess)


def _independent_columns(matrix: np.ndarray) -> np.ndarray:
    """As many columns as the rank, the most independent first."""
    if not matrix.any():
        return np.empty(0, dtype=int)
    from scipy.linalg import qr

    triangle, order = qr(matrix, mode="r", pivoting=True)
    return order[: np.count_nonzero(np.abs(triangle.diagonal()) > FEASIBILITY)]
