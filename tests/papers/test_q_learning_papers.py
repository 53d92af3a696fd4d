"""The two studies of Q-learners, on fewer runs. `cajole reproduce` plays them in full."""

import math

import pytest

from cajole.papers import bidding, pricing


def test_calvanos_figures_are_met_within_the_errors_of_a_small_sample(monkeypatch):
    published_runs = pricing.RUNS
    monkeypatch.setattr(pricing, "RUNS", 48)
    found = pricing.reproduce()
    # A tolerance is three standard errors of the difference between two samples of the published size.
    widening = math.sqrt((published_runs / 48 + 1) / 2)
    assert len(found.comparisons) == 5
    for row in found.comparisons:
        assert abs(row.computed - row.stated) < widening * row.tolerance, row
    assert found.figures["prices"]["share"][1].sum() == pytest.approx(1)


def test_bidders_collude_at_first_price_and_not_at_second(monkeypatch):
    monkeypatch.setattr(bidding, "RUNS", 32)
    first, second = bidding.reproduce().comparisons
    spread_of_runs = 0.08
    assert abs(first.computed - first.stated) < 3.5 * spread_of_runs / math.sqrt(32) and second.agrees
