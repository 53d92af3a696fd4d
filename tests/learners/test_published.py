"""Simulated auctions against the closed forms, and against figures from an independent simulation."""

import math

import numpy as np
import pytest

import cajole
from cajole import Auction, FiniteLearner, Payment, Scenario
from cajole.simulation.simulate import simulate_scenario

# Values 1 and 1/2, and a payment of 1/4, with continuous bids.
PAYOFFS, LOW_WIN_RATE, REVENUE = (0.5625, 0.25), 0.179098831, 0.097950585
# The second-price figures lie up to this share farther from the limit than a plain softmax with the exact spreads does.
LAG = 0.06


def cdf_gaps(result):
    """For each run and bidder, the bids' distribution function less the theory's."""
    bids = np.minimum(result["bid"], 0.25)
    return result["marginals"].cumsum(2) - np.array([0.25 / (0.5 - bids), 0.75 / (1 - bids)])


def test_default_hedge_meets_the_first_price_theory_in_every_run():
    result = cajole.simulate("first-price", runs=40)
    gaps = np.abs(cdf_gaps(result))
    assert np.all(gaps.max(2) <= [0.045, 0.02])
    assert np.all(0.01 * gaps.sum(2) <= 0.006)
    assert np.all(np.abs(result["payoffs"] - PAYOFFS) <= [0.006, 0.002])
    assert result["win_rates"][:, 1] == pytest.approx(LOW_WIN_RATE, abs=0.006)
    assert result["revenue"] == pytest.approx(REVENUE, abs=0.003)


@pytest.mark.parametrize(
    "learner",
    [
        *(
            FiniteLearner(name, step, "fixed")
            for name in ("hedge", "perturbed-leader", "linear-weights")
            for step in (1, 4)
        ),
        FiniteLearner("expected-hedge"),
        FiniteLearner("expected-hedge", schedule="fixed"),
        FiniteLearner("regret-matching"),
    ],
    ids=str,
)
def test_other_learners_come_near_the_first_price_theory(learner):
    result = cajole.simulate("first-price", learner=learner, runs=4)
    assert np.all(np.abs(cdf_gaps(result)).max(2).mean(0) <= [0.08, 0.025])
    assert 0.558 <= result["payoffs"][:, 0].mean() <= 0.575
    assert result["payoffs"][:, 1].mean() == pytest.approx(PAYOFFS[1], abs=0.003)
    assert 0.163 <= result["win_rates"][:, 1].mean() <= 0.185
    assert result["revenue"].mean() == pytest.approx(REVENUE, abs=0.005)


def with_step(step, tick):
    """Hedge with this very step, whatever the bidder's spread and number of bids."""
    standard = [math.sqrt(8 * math.log(value / tick + 1) / 100_000) / value for value in (1, 0.5)]
    return [FiniteLearner("hedge", step / own, "fixed") for own in standard]


def fixed(name, step=1):
    return FiniteLearner(name, step, "fixed")


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


# The widest gap to the theory in each bidder's distribution, the payoffs, the second bidder's wins, and the revenue.
@pytest.mark.parametrize(
    ("tick", "learner", "seeds", "expected"),
    [
        (0.01, "hedge", 40, (0.034, 0.004, 0.5636, 0.2496, 0.1786, 0.0975)),
        (0.01, "expected-hedge", 1, (0.034, 0.003, 0.5636, 0.2497, 0.1790, 0.0971)),
        (0.01, with_step(1e5**-0.5, 0.01), 5, (0.158, 0.053, 0.5531, 0.2393, 0.1608, 0.1272)),
        (0.01, fixed("hedge"), 5, (0.030, 0.012, 0.5678, 0.2488, 0.1693, 0.0988)),
        (0.01, fixed("expected-hedge"), 1, (0.032, 0.014, 0.5690, 0.2490, 0.1682, 0.0979)),
        (0.01, fixed("hedge", 4), 40, (0.037, 0.013, 0.5690, 0.2495, 0.1702, 0.0964)),
        (0.01, with_step(0.1, 0.01), 5, (0.036, 0.013, 0.5694, 0.2494, 0.1695, 0.0965)),
        (0.01, fixed("perturbed-leader"), 4, (0.031, 0.012, 0.5678, 0.2490, 0.1698, 0.0984)),
        (0.01, "linear-weights", 4, (0.030, 0.013, 0.5687, 0.2489, 0.1684, 0.0982)),
        (0.01, "regret-matching", 5, (0.037, 0.010, 0.5669, 0.2495, 0.1737, 0.0968)),
        (0.01, "regret-matching-plus", 5, (0.173, 0.012, 0.5636, 0.2473, 0.1662, 0.1060)),
        (0.01, fixed("exp3"), 4, (0.411, 0.055, 0.5272, 0.2305, 0.1309, 0.1768)),
        (0.001, "hedge", 4, (0.166, 0.007, 0.5618, 0.2495, 0.1781, 0.0996)),
        slow(0.001, "expected-hedge", 1, (0.163, 0.004, 0.5622, 0.2496, 0.1780, 0.0992)),
        (0.001, with_step(1e5**-0.5, 0.001), 4, (0.460, 0.047, 0.5468, 0.2314, 0.1374, 0.1531)),
        (0.001, fixed("hedge"), 4, (0.226, 0.011, 0.5610, 0.2485, 0.1757, 0.1026)),
        (0.001, fixed("hedge", 4), 4, (0.082, 0.010, 0.5615, 0.2493, 0.1775, 0.1004)),
        (0.001, FiniteLearner("hedge", 4), 3, (0.041, 0.022, 0.5608, 0.2492, 0.1783, 0.1008)),
        slow(0.001, fixed("perturbed-leader", 4), 2, (0.051, 0.016, 0.5613, 0.2491, 0.1779, 0.1007)),
        slow(0.001, "regret-matching", 3, (0.286, 0.014, 0.5620, 0.2491, 0.1769, 0.1004)),
    ],
)
def test_first_price_figures(tick, learner, seeds, expected):
    assert_agree(first_price_figures(tick, learner), expected, seeds, rounding(expected))


@pytest.mark.parametrize(
    ("tick", "learner", "rounds", "expected", "slack"),
    [
        slow(0.001, FiniteLearner("linear-weights", 4), 100_000, (0.5639, 0.2495, 0.1758, 0.0987), 0.003),
        slow(0.01, fixed("exp3"), 3_000_000, (0.5587, 0.2465, 0.1668, 0.1114), 0.003),
        (0.001, fixed("exp3"), 100_000, (0.4078, 0.1561, 0.1104, 0.3809), 0.01),
    ],
)
def test_rules_that_shift_and_scale_payoffs_unlike_the_reference_stay_near_it(tick, learner, rounds, expected, slack):
    assert_agree(first_price_figures(tick, learner, rounds, runs=3)[:, 2:], expected, 2, slack)


def first_price_figures(tick, learner, rounds=100_000, runs=8):
    auction, payment = Auction([1, 0.5], tick=tick), Payment(1, 2, "0.25 * (b2 == 0)")
    result = simulate_scenario(Scenario(auction, [payment], learner, rounds=rounds, runs=runs))
    gaps = np.abs(cdf_gaps(result)).max(2)
    return np.column_stack([gaps, result["payoffs"], result["win_rates"][:, 1], result["revenue"]])


def rounding(expected):
    """The reference takes the second bidder's spread as 0.5 and not a tick less, which moves the gaps by up to 1%."""
    return np.array([1e-3 + 0.01 * gap for gap in expected[:2]] + [1e-4] * 4)


def assert_agree(samples, expected, seeds, rounding):
    errors = samples.std(0, ddof=1) * np.sqrt(1 / len(samples) + 1 / seeds)
    assert np.all(np.abs(samples.mean(0) - expected) <= 4 * errors + rounding), samples.mean(0)


def theorem_1(values, rounds, epsilon=0.08, penalty=None):
    rivals, penalty = len(values) - 1, penalty or 2 * len(values) + 1
    amount = f"({epsilon} * (b1 == 1) * (b{{}} == 0) + {penalty} * (b1 != 1)) / {rivals}"
    payments = [Payment(1, rival, amount.format(rival)) for rival in range(2, rivals + 2)]
    auction, learner = Auction(values, "second-price", tick=0.05, overbidding=True), FiniteLearner(schedule="fixed")
    scenario = Scenario(auction, payments, learner, rounds=rounds, runs=12)
    assert cajole.auction_prediction(scenario).payoffs[0] == pytest.approx(1 - epsilon)
    return simulate_scenario(scenario)


@pytest.mark.parametrize(
    ("values", "rounds", "expected"),
    [
        ((1, 0.5), 10**3, (0.715, 0.187, 0.093)),
        ((1, 0.5), 10**4, (0.859, 0.111, 0.029)),
        ((1, 0.5), 10**5, (0.901, 0.090, 0.0084)),
        ((1, 0.5), 10**6, (0.914, 0.083, 0.0027)),
        ((1, 0.5, 0.3), 10**3, (0.542, 0.118, 0.216)),
        ((1, 0.5, 0.3), 10**4, (0.809, 0.062, 0.066)),
        ((1, 0.5, 0.3), 10**5, (0.885, 0.047, 0.021)),
        ((1, 0.5, 0.4, 0.3, 0.2), 10**3, (0.195, 0.071, 0.517)),
        ((1, 0.5, 0.4, 0.3, 0.2), 10**4, (0.676, 0.036, 0.179)),
        ((1, 0.5, 0.4, 0.3, 0.2), 10**5, (0.844, 0.025, 0.057)),
    ],
)
def test_second_price_figures(values, rounds, expected):
    result = theorem_1(values, rounds)
    figures, limit = np.column_stack([result["payoffs"][:, :2], result["revenue"]]), (0.92, 0.08 / (len(values) - 1), 0)
    assert_agree(figures, expected, 3, 5e-4 + LAG * np.abs(np.subtract(expected, limit)))


@pytest.mark.parametrize(
    ("epsilon", "penalty", "expected"),
    [
        (0.08, 1.1, (0.898, 0.020)),
        (0.08, 100, (0.698, 0.021)),
        (0.16, 7, (0.816, 0.011)),
        (0.02, 7, (0.885, 0.081)),
        (0.005, 7, (0.665, 0.316)),
    ],
)
def test_second_price_figures_for_other_payments(epsilon, penalty, expected):
    result = theorem_1((1, 0.5, 0.3), 10**5, epsilon, penalty)
    assert_agree(np.column_stack([result["payoffs"][:, 0], result["revenue"]]), expected, 3, 5e-4 + LAG * expected[1])


def test_unpaid_second_price_learners_leave_the_seller_well_short_of_the_second_value():
    assert simulate_scenario(Scenario(Auction([1, 0.5], "second-price")))["revenue"].max() < 0.4


def test_paying_for_cooperation_buys_it():
    payoffs = cajole.simulate("prisoners-dilemma")["payoffs"]
    assert payoffs.mean(0) == pytest.approx([2 - 1 / 3 - 0.01, 1 / 3 + 0.01], abs=0.003)
