import pytest

from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import outcome_of


@pytest.mark.parametrize(
    ("mean", "margin", "outcome"),
    [
        (5, 1, "works"),
        (-3, 30, "works"),
        (20, 25, "helps"),
        (20, 5, "helps"),
        (20, 40, "unclear"),
        (80, 10, "fails"),
    ],
)
def test_a_gain_that_noise_hides_is_not_taken_for_none(mean, margin, outcome):
    assert outcome_of(Estimate(mean, margin / 3, margin), before=100) == outcome
