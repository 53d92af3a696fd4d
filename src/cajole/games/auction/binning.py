"""Fewer distinct values. A bidder learns apart for each of hers, so with too many she learns none of them."""

import numpy as np

from cajole.games.auction.values import JointValues, RandomValue

BINS = 101
"""The most values that a bidder keeps by default: enough for every whole percentage."""
MOST_BINS = 1000
MOST_ROWS = 10_000
"""The most joint draws that are kept. Every saved result holds its scenario, and so all of them."""


def binned(distribution: RandomValue, bins: int) -> RandomValue:
    """`distribution` with at most `bins` values, and the same mean."""
    if len(distribution.values) <= bins:
        return distribution
    chances = np.array(distribution.probabilities)
    means = _bin_means(distribution.array, chances, bins)
    order = np.argsort(means)
    return RandomValue(means[order].tolist(), chances[order].tolist())


def binned_rows(joint: JointValues, bins: int) -> JointValues:
    """`joint` with at most `bins` values for each bidder, and the same means. Rows that become equal are merged."""
    if all(len(np.unique(column)) <= bins for column in joint.rows.T) and len(joint.rows) <= MOST_ROWS:
        return joint
    rows = np.column_stack([_bin_means(column, joint.weights, bins) for column in joint.rows.T])
    distinct, places = np.unique(rows, axis=0, return_inverse=True)
    return JointValues(distinct, np.bincount(places.ravel(), joint.weights))


def sampled_rows(joint: JointValues) -> JointValues:
    """`MOST_ROWS` rows or fewer, evenly spread in the order of their highest value, and weighted to stand for all."""
    order = np.argsort(joint.rows.max(axis=1), kind="stable")
    rows, weights = joint.rows[order], joint.weights[order]
    importance = _importance(rows.max(axis=1), weights)
    picked = np.searchsorted(np.cumsum(importance), (np.arange(MOST_ROWS) + 0.5) / MOST_ROWS)
    kept, times = np.unique(picked, return_counts=True)
    return JointValues(rows[kept], _calibrated(rows[kept], times * weights[kept] / importance[kept], weights @ rows))


def _calibrated(rows: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The weights nearest to `weights`, in relative entropy, under which the columns of `rows` have these `means`."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    spreads = np.sqrt(np.average((rows - means) ** 2, axis=0, weights=weights))
    gaps, logs = (rows - means) / np.where(spreads > 0, spreads, 1), np.log(weights)

    def dual(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        return logsumexp(logs + gaps @ tilt), softmax(logs + gaps @ tilt) @ gaps

    # A mean can be out of the sample's reach. The bounds then keep the weights from collapsing onto a few rows.
    found = minimize(dual, np.zeros(len(means)), jac=True, bounds=[(-1, 1)] * len(means), tol=1e-14)
    return softmax(logs + gaps @ found.x)


def _bin_means(values: np.ndarray, chances: np.ndarray, bins: int) -> np.ndarray:
    """For each of `values`, the mean of its bin."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= bins:
        return values
    chances = np.bincount(places, chances)
    importance = _importance(distinct, chances)
    middles = np.cumsum(importance) - importance / 2
    _, firsts, own_bin = np.unique(
        np.minimum(np.floor(bins * middles), bins - 1), return_index=True, return_inverse=True
    )
    # Measured from each bin's lowest value, so that a bin of one value keeps it to the last digit.
    lowest = distinct[firsts]
    means = lowest + np.bincount(own_bin, chances * (distinct - lowest[own_bin])) / np.bincount(own_bin, chances)
    return means[own_bin][places]


def _importance(values: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Shares that add up to 1: half by probability, and half by the part that each value has in the mean.

    By probability alone, a long tail would fall into one bin, however much of the money it holds.
    """
    money = chances * (values - values.min())
    return (chances + money / money.sum()) / 2 if money.any() else chances
