"""The arrays of a payoff table, from whatever a user gives for them or a formula works out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_array, as_dictionary, check_known
from cajole.errors import InputError
from cajole.games.exact import MOST_MAGNITUDE, SAFE_DIGITS, fractions

OUTLIER_RATIO = 1e4
"""A payoff this many times further out than the usual spread is an outlier: it costs the rest four of their digits."""
# Values that agree to this share of their size differ by rounding alone.
ROUNDING = 1e-9
TIE = 1e-12
"""Payoffs that tie in a game's formulas may be worked out this share of their size apart."""
ORDINARY_QUANTILE = 0.25
"""Near zero that size is an ordinary payoff's. The quantile is low, so that penalties on most profiles leave it be."""


def as_tables(payoffs: ArrayLike) -> np.ndarray:
    """The payoffs as one array, with a table for each player."""
    try:
        written = np.asarray(payoffs)
    except ValueError:
        raise InputError("the payoff tables are ragged: all players' tables need the same shape.") from None
    if written.ndim < 2 or len(written) != written.ndim - 1:
        raise InputError(
            "expected one table for each player, with one axis for each player (two players with 3 and 4 actions: "
            f"shape (2, 3, 4)), got shape {written.shape}."
        )
    return written


def floats_and_written(written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The payoffs as floats, and with all their digits: the same array wherever floats lose nothing."""
    short_integers = written.dtype.kind in "iu" and np.abs(written).max() < 10**SAFE_DIGITS
    if written.dtype.kind in "fb" or short_integers:
        floats = written = written.astype(float, order="C")
    else:
        written = written.astype(object)
        try:
            floats = written.astype(float, order="C")
        except (ValueError, TypeError, OverflowError):
            exact = fractions(written)
            floats = np.where(np.abs(exact) > MOST_MAGNITUDE, np.inf, exact).astype(float, order="C")
    in_range = np.abs(floats) <= MOST_MAGNITUDE
    if not in_range.all():
        player, *profile = np.argwhere(~in_range)[0].tolist()
        raise InputError(
            f"the payoff of player {player + 1} at profile {tuple(profile)} is {floats[player, *profile]}. "
            f"Payoffs must be finite and within ±{MOST_MAGNITUDE:g}."
        )
    return floats, written


def read_quantities(quantities: Mapping[str, ArrayLike] | None, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Each quantity as an array of the game's shape."""
    named = as_dictionary(quantities, "the quantities")
    return {str(name): as_array(values, f"the quantity {name}", shape) for name, values in named.items()}


def read_error(error: Any, players: Sequence[str], shape: tuple[int, ...]) -> np.ndarray | None:
    """The error of each payoff, or None if all are zero."""
    if isinstance(error, Mapping):
        check_known("player", error, players)
        by_player = [error.get(name, 0) for name in players]
    elif isinstance(error, list | tuple) or np.ndim(error):
        by_player = list(error)
    else:
        by_player = [error] * len(players)
    if len(by_player) != len(players):
        raise InputError(f"give one error for all, or one for each of the {len(players)} players.")
    pairs = zip(players, by_player, strict=True)
    errors = np.array([as_array(own, f"the error of {name}", shape) for name, own in pairs])
    if errors.min() < 0:
        raise InputError(f"an error is how far a payoff may be off, so it is at least 0, got {errors.min():g}.")
    return errors if errors.any() else None


def range_without_outliers(table: np.ndarray) -> float:
    """The range of the values, leaving out a minority that lie far further from the median than the rest."""
    values = np.unique(table)
    median, full_range = values[len(values) // 2], np.ptp(values)
    distances = np.abs(values - median)
    distinct = distances[distances > ROUNDING * abs(median)]
    usual_distance = np.quantile(distinct, 0.5, method="lower") if len(distinct) else full_range
    inner_range = np.ptp(values[distances / OUTLIER_RATIO <= usual_distance])
    return inner_range if inner_range < full_range / OUTLIER_RATIO else full_range


def with_ties_restored(payoffs: np.ndarray) -> np.ndarray:
    """Payoffs that were worked out in floats, with those of one player that differ only by rounding made equal.

    The solvers compare payoffs exactly, so a tie that rounding broke would cost an equilibrium in some units of money.
    """
    return np.array([_merged(table) for table in payoffs])


def _merged(table: np.ndarray) -> np.ndarray:
    values = np.unique(table)
    if len(values) < 2 or not np.isfinite(values).all():
        return table
    ordinary = np.quantile(np.abs(table[table != 0]), ORDINARY_QUANTILE, method="higher")
    apart = np.diff(values) > TIE * np.maximum(np.abs(values[1:]), ordinary)
    if apart.all():
        return table
    lowest, highest = values[np.append(True, apart)], values[np.append(apart, True)]
    nearest_zero = np.clip(0.0, lowest, highest)
    return nearest_zero[np.searchsorted(highest, table)]
