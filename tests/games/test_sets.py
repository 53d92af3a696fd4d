import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole

POINTS = st.lists(st.floats(-10, 10), min_size=3, max_size=3).map(np.array)
CORNERS = {
    cajole.Box([0, -1, 2], [1, 4, 3]): np.array(np.meshgrid([0, 1], [-1, 4], [2, 3])).reshape(3, -1).T,
    cajole.Budget(3, 2): np.vstack([np.zeros(3), 2 * np.eye(3)]),
}


@given(st.sampled_from(list(CORNERS)), POINTS, st.floats(0.05, 1))
def test_a_projection_onto_a_shrunken_polytope_is_inside_it_and_obtuse_to_every_corner(actions, point, factor):
    corners = actions.centre + factor * (CORNERS[actions] - actions.centre)
    nearest = actions.shrunk((1 - factor) * actions.room)(point)
    assert ((corners - nearest) @ (point - nearest)).max() < 1e-9
    for direction in [*np.eye(3), *-np.eye(3), np.ones(3)]:
        assert direction @ nearest <= (corners @ direction).max() + 1e-9


@given(POINTS)
def test_a_ball_projects_along_its_radius(point):
    offset = point - [1, 2, 3]
    expected = [1, 2, 3] + offset / max(1, np.linalg.norm(offset) / 2)
    np.testing.assert_allclose(cajole.Ball([1, 2, 3], 4).shrunk(np.full(3, 2.0))(point), expected, atol=1e-12)


def test_the_inner_ball_of_a_budget_touches_every_face():
    budget = cajole.Budget(4, 3)
    assert (3 - budget.centre.sum()) / 2 == pytest.approx(budget.inner_radius) == budget.centre[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cajole.Box(1, 0), "lower bound first"),
        (lambda: cajole.Box([], []), "empty"),
        (lambda: cajole.Box(np.inf, np.inf), "finite"),
        (lambda: cajole.Box(0, np.nan), "finite"),
        (lambda: cajole.Box([0, 0], [1, 1, 1]), "shape"),
        (lambda: cajole.Ball([0], -1), "above 0"),
        (lambda: cajole.ConvexSet(lambda x: np.clip(x, -1, 1), [0, 0], 1.2, 2), "inner_radius is too large"),
        (lambda: cajole.ConvexSet(lambda x: np.clip(x, -1, 1), [0, 0], 1, 1.2), "beyond outer_radius"),
    ],
)
def test_bad_sets_are_refused(make, message):
    with pytest.raises(cajole.InputError, match=message):
        make()
