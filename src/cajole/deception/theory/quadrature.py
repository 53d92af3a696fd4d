"""Nodes in the unit cube, over which the learners' dithers are averaged."""

from functools import lru_cache

import numpy as np

CANDIDATES, MOST_CHOSEN_COLUMNS = 64, 24
"""Each of the first columns is the best of so many tried. Later ones are taken as they come."""
COLUMN_WEIGHT = 0.2
"""Each column's weight in the measure of unevenness. Below 1, pairs of columns count for more than larger sets."""


@lru_cache(maxsize=16)
def digital_net(bits: int, dimension: int) -> np.ndarray:
    """A digital net of 2 ** `bits` points in the unit cube, built a column at a time.

    The columns' leading digits are different Walsh functions, so dithers of plus or minus one are exactly uncorrelated.
    Sobol points lack that, and SciPy takes longer to load them than a solve takes.
    """
    random, count = np.random.default_rng(0), 1 << bits
    grid = (np.arange(count) + 0.5) / count
    # The mean over the points of this kernel's product over the columns is the net's worst-case error, plus 1.
    kernel = 1 + COLUMN_WEIGHT * (2 - 6 * 2 ** np.floor(np.log2(grid)))
    columns, product, unused = [], np.ones(count), np.zeros(0, int)
    for axis in range(dimension):
        if not unused.size:
            unused = random.permutation(np.arange(1, count))
        tried = _columns(unused[: CANDIDATES if axis < MOST_CHOSEN_COLUMNS else 1], bits, random)
        best = (kernel[tried] @ product).argmin()
        product, unused = product * kernel[tried[best]], np.delete(unused, best)
        product /= product.mean()
        columns.append(tried[best] ^ random.integers(count))
    return grid[np.transpose(columns)]


def _columns(walsh_indices: np.ndarray, bits: int, random: np.random.Generator) -> np.ndarray:
    """For each index, a column of whole numbers whose leading bit is that Walsh function. The others are random."""
    leading_bits = (walsh_indices[:, None] >> np.arange(bits)) & 1
    other_bits = random.integers(1 << (bits - 1), size=leading_bits.shape)
    basis = (leading_bits << (bits - 1)) | other_bits
    # Point k is the exclusive or of the basis at the bits that are set in k.
    columns = np.zeros((len(basis), 1), int)
    for bit in range(bits):
        columns = np.hstack([columns, columns ^ basis[:, bit, None]])
    return columns
