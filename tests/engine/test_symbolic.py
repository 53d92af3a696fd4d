import math

import numpy as np
import pytest

from cajole.engine.symbolic import Untraceable, lift, symbols
from cajole.engine.vectorise import vectorised

SQUARE, WIDE = np.arange(9.0).reshape(3, 3), np.arange(6.0).reshape(2, 3)


def assigned(x):
    out = np.zeros_like(x)
    out[0], out[1:] = x[2], 2 * x[:2]
    out += 1
    return out


def changed_through_other_names(x):
    table = WIDE * x
    same, row, turned, flat = table, table[1], table.T, table.ravel()
    same += 1
    row *= x
    table[0][2] = x[0]
    turned[1] -= 2
    np.maximum(flat[:2], 2.0, out=flat[:2])
    np.squeeze(table[None])[np.argmax(x[:2])][np.argmin(x)] += 7
    table[np.argmin(x[:2])] += x
    return np.concatenate([table.ravel(), row, turned.ravel(), flat])


def copies_changed(x):
    table = WIDE * x
    for copy in (table[[0]], table.flatten(), table.T.ravel(), table.T.reshape(6), table.copy(), table[0, 0]):
        copy += 1
    return table


IDIOMS = [
    assigned,
    changed_through_other_names,
    copies_changed,
    lambda x: np.array([x[0], x[-1]]) * x[:2],
    lambda x: np.exp(np.array([x[0], x[1]])),
    lambda x: np.stack([x[0], 1.0]),
    lambda x: np.concatenate([x, [1.0]]),
    lambda x: np.concatenate([WIDE * x, WIDE], axis=1),
    lambda x: np.hstack([x, x[0]]),
    lambda x: x @ SQUARE @ x,
    lambda x: WIDE @ x,
    lambda x: x @ WIDE.T,
    lambda x: WIDE @ (SQUARE * x),
    lambda x: (WIDE * x).T @ WIDE,
    lambda x: np.dot(x, x) + np.einsum("i,ij,j", x, SQUARE, x),
    lambda x: (WIDE * x).sum(0),
    lambda x: (WIDE * x).mean(-1, keepdims=True),
    lambda x: np.sum([x, x], axis=0) + np.sum([x[0], x[1]]) + sum(x) + x[:0].sum(),
    lambda x: np.linalg.norm(x) + np.linalg.norm(x, 1) + np.linalg.norm(x, np.inf),
    lambda x: np.clip(x, 0, 1) + np.sort(x) + np.cumsum(x) + np.roll(x, 1),
    lambda x: np.prod(x) + np.max(x) + x.min() + np.var(x),
    lambda x: np.outer(x, x) + x.reshape(3, 1) * x + np.diag(x) + np.subtract.outer(x, x),
    lambda x: np.delete(x, 0) + x[[0, 2]] + np.diff(x),
    lambda x: np.where((x > 0.5) & ~(x >= 1), x, -1),
    lambda x: np.logaddexp(x, 1) + np.log1p(x) + np.log10(x) + np.hypot(x, 2) + np.sinh(x) + np.tan(x),
    lambda x: x % 0.25 + x // 0.25 + np.floor(x) + np.sign(x - 1) + 2**x,
    lambda x: 3 * ((x > 0.3) + (x > 0.5)) + ((x > 0.2)[0] + (x < 1.2)[1]) + np.sum(x > 0.3) + 2 * (x > 0.3) * (x < 1),
    lambda x: np.polyval([1, 2, 3], x) + np.average(x, weights=[1, 2, 3]),
]


@pytest.mark.parametrize("idiom", IDIOMS)
def test_symbols_behave_as_numpy_arrays(idiom):
    x, points = symbols("x", 3), np.random.default_rng(0).uniform(0.1, 1.5, (5, 3))
    found = vectorised(x, lift(idiom(x)))(points)
    expected = np.array([idiom(point) for point in points])
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("idiom", [lambda x: np.copyto(x + 1, x), lambda x: np.exp(x, out=np.zeros(3))])
def test_a_change_in_place_that_would_be_lost_is_refused(idiom):
    with pytest.raises(Untraceable):
        idiom(symbols("x", 3))


@pytest.mark.parametrize("idiom", [lambda x: math.exp(x[0]), lambda x: max(x[0], 0), lambda x: x[x > 0], np.arccos])
def test_what_needs_a_number_is_refused_and_never_nan(idiom):
    with pytest.raises(Untraceable):
        idiom(symbols("x", 3))
