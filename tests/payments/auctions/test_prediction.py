from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.learners.no_regret import FiniteLearner
from cajole.payments.auctions import predict
from cajole.payments.auctions.policies import first_price_policy, paper_policy, second_price_policy
from cajole.payments.auctions.prediction import auction_prediction
from cajole.payments.auctions.rivalry import NoClosedForm
from cajole.payments.payers.dilemma import FIGURE_1
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

FIRST, SECOND = Auction([1, 0.5]), Auction([1, 0.5, 0.3], "second-price", tick=0.1)


def under_paper_policy(auction, **settings):
    return Scenario(auction, paper_policy(auction).payments, **settings)


@pytest.mark.parametrize(
    "payments",
    [
        [Payment(1, 2, "eta * (b2 == 0)")],
        [Payment("bidder 1", "bidder 2", "(b2 < 0.005) * v2 / 2 + 0 * b1")],
        [Payment(1, 2, "0.1 * (not b2)"), Payment(1, 2, 0.15 * (np.arange(51) == 0)[None]), Payment(2, 1, 0)],
    ],
)
def test_the_policy_is_recognised_however_it_is_written(payments):
    theory = predict(Scenario(FIRST, payments, parameters={"eta": 0.25}))
    assert (*theory.payoffs, theory.revenue) == pytest.approx((0.5625, 0.25, 0.097950585))


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        (Scenario(FIGURE_1.game), "for auctions"),
        (under_paper_policy(FIRST, learner="regret-matching-plus"), "mean-based"),
        (under_paper_policy(FIRST, learner="fictitious-play"), "no-regret"),
        (Scenario(FIRST, [Payment(1, 2, "0.5 * (b2 == 0)")]), "below the second value"),
        (Scenario(FIRST, [Payment(1, 2, "(b2 == 0) * (1 - b1) / 4")]), "one fixed payment"),
        (Scenario(FIRST, [Payment(1, 2, "0.1 * (b2 <= 0.1)")]), "one named bid"),
        (Scenario(FIRST, [Payment(1, 2, 0.1)]), "one named bid"),
        (Scenario(FIRST, [Payment(2, 1, "0.1 * (b1 == 0)")]), "only the strongest"),
        (Scenario(Auction([1, 0.5, 0.2]), [Payment(1, 2, "0.1 * (b2 == 0)")]), "at least 0.2"),
        (Scenario(Auction([1, 0.5, 0.2]), [Payment(1, 2, "0.1 * (b3 == 0)")]), "depend only"),
        (Scenario(Auction([1, 0.5], reserve=2)), "no winner"),
        (Scenario(Auction([1, {0.2: 0.5, 0.6: 0.5}])), "stay the same"),
        (Scenario(SECOND), "need not bid their values"),
        (Scenario(SECOND, second_price_policy(SECOND).payments[:1]), "every rival"),
        (Scenario(SECOND, [Payment(1, j, f"0.1 * (b{j} == 0)") for j in (2, 3)]), "strictly dominant"),
    ],
)
def test_a_case_outside_the_theory_gets_a_reason_and_no_prediction(scenario, reason):
    assert predict(scenario) is None
    with pytest.raises(NoClosedForm, match=reason):
        auction_prediction(scenario)


@pytest.mark.parametrize(
    "auction",
    [
        Auction([0.5, 1], tick=0.005),
        Auction([1, 0.5], tick=0.005, ties="random"),
        Auction([1, 0.6], tick=0.005, reserve=0.203),
        Auction([1, 1], tick=0.005),
        Auction([0.2, 0.503, 0.998], tick=0.005),
        Auction([1, 0.5], tick=0.005, overbidding=True),
    ],
    ids=repr,
)
def test_first_price_learners_come_within_three_ticks_of_the_prediction(auction):
    scenario = under_paper_policy(auction, learner=FiniteLearner("hedge", 4, "fixed"), runs=2)
    theory, simulation = predict(scenario), simulate_scenario(scenario)
    assert simulation["payoffs"].mean(0) == pytest.approx(theory.payoffs, abs=3 * auction.tick)
    assert simulation["revenue"].mean() == pytest.approx(theory.revenue, abs=3 * auction.tick)
    assert simulation["win_rates"].mean(0) == pytest.approx(theory.win_rates, abs=6 * auction.tick)


@pytest.mark.parametrize(
    ("values", "payment", "expected"),
    [
        ((1, 0.5, 0.2), 0, 0.5029),
        ((1, 0.5, 0.2), None, 0.5320),
        ((1, 0.5, 0.2), 0.25, 0.5194),
        ((1, 0.8, 0.5), 0, 0.2043),
        ((1, 0.8, 0.5), None, 0.2476),
        ((1, 0.8, 0.5), 0.3, 0.1994),
    ],
)
def test_hedge_with_three_bidders_meets_reference_values(values, payment, expected):
    auction = Auction(values, tick=0.005)
    scenario = Scenario(auction, first_price_policy(auction, payment).payments, FiniteLearner("hedge", 4, "fixed"))
    assert simulate_scenario(replace(scenario, runs=2))["payoffs"][:, 0].mean() == pytest.approx(expected, abs=0.003)


def test_the_first_price_policy_is_not_guaranteed_against_all_learners():
    for scenario, expected in [
        (under_paper_policy(FIRST), (0.440162, 0.629929)),
        (Scenario(FIRST), (0.5, 0.569292)),
    ]:
        table = scenario.table()
        assert CoarseCorrelated(table).range(table.payoffs[0]) == pytest.approx(expected, abs=1e-6)


@given(
    st.lists(st.integers(10, 100), min_size=2, max_size=4).filter(lambda cents: max(cents) >= 20),
    st.sampled_from([0, 0, 0.2, 0.27]),
    st.sampled_from(["first", "random"]),
    st.booleans(),
)
def test_wherever_theorem_1_is_predicted_it_is_the_only_cce(cents, reserve, ties, overbidding):
    auction = Auction([value / 100 for value in cents], "second-price", 0.2, reserve, ties, overbidding)
    scenario = Scenario(auction, second_price_policy(auction, 0.08).payments)
    if theory := predict(scenario):
        ranges = CoarseCorrelated(scenario.table()).payoff_ranges()
        assert ranges == pytest.approx(np.column_stack([theory.payoffs] * 2), abs=1e-7)
        assert theory.payoffs.sum() + theory.revenue == pytest.approx(max(cents) / 100)


def test_theorem_1_needs_a_strongest_bidder_and_a_penalty_above_the_reward():
    with pytest.raises(NoClosedForm, match="top two are equal"):
        second_price_policy(Auction([1, 1], "second-price"))
    with pytest.raises(NoClosedForm, match="above the reserve"):
        second_price_policy(Auction([1, 0.5], "second-price", reserve=0.5))
    with pytest.raises(InputError, match="below the penalty"):
        second_price_policy(SECOND, 0.1, 0.05)


def test_overbidding_losers_hold_the_unpaid_price_up_so_none_is_predicted():
    scenario = Scenario(Auction([0.11, 0.15, 0.15, 0.94], overbidding=True), runs=2)
    assert simulate_scenario(scenario)["revenue"].min() > 0.3
    assert predict(scenario) is None
