import math

import numpy as np
import pytest
import xarray

from cajole.papers.findings import Comparison, Correction, Findings
from cajole.papers.payments import reproduce


@pytest.fixture(scope="module")
def findings():
    return reproduce()


def test_every_stated_number_agrees(findings):
    assert len(findings.comparisons) > 30
    assert [row for row in findings.comparisons if not row.agrees] == []


def test_every_counterexample_is_confirmed(findings):
    assert len(findings.corrections) == 10
    assert [row for row in findings.corrections if not row.confirmed] == []
    assert findings.as_expected


def test_both_panels_are_labelled_arrays_for_three_learners(findings):
    left, right = (xarray.Dataset(dict(findings.figures[name])) for name in ("figure_2_left", "figure_2_right"))
    assert list(left.learner) == list(right.learner) == ["hedge", "perturbed-leader", "linear-weights"]
    assert left.simulated.isel(bid=-1).values == pytest.approx(np.ones((3, 2)))
    assert right.simulated.sum("bidder").values == pytest.approx(1)
    assert right.theory.sel(bidder=2, ratio=1) == pytest.approx(3 / 8)


@pytest.mark.parametrize(("computed", "confirmed"), [(1.2, True), (math.nan, True), (1.0, False)])
def test_one_miss_or_unconfirmed_counterexample_is_not_as_expected(computed, confirmed):
    found = Findings("", [Comparison("", "", 1.0, computed, 0.1)], [Correction("", "", "", confirmed, "")], {})
    assert not found.as_expected
