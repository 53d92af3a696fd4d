"""Truthful and pacing bidders, and budgets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole
from cajole import Auction, InputError, RandomValue, Scenario

UNIFORM = RandomValue((np.arange(100) + 0.5) / 100)


class Keenest:
    """Pays no heed to a budget."""

    def __init__(self, actions, seed):
        self.highest = actions - 1

    def ask(self):
        return self.highest

    def tell(self, payoffs):
        assert len(payoffs) == self.highest + 1


@pytest.mark.parametrize(
    ("auction", "bids"),
    [
        (Auction([0.3, 0.29, 0.7], tick=0.1), [0.3, 0.2, 0.7]),
        (Auction([0.3, 0.29, 0.7], tick=0.1, overbidding=True), [0.3, 0.3, 0.7]),
        (Auction(costs=[0.3, 0.31, 5], ceiling=1, tick=0.1), [0.3, 0.4, 1.1]),
    ],
)
def test_a_truthful_bid_is_the_nearest_open_one(auction, bids):
    assert cajole.simulate(auction, learner="truthful", rounds=3, runs=1).final_actions[0] == pytest.approx(bids)


def test_they_play_only_auctions():
    with pytest.raises(InputError, match="only auctions"):
        cajole.load("prisoners-dilemma", learner="pacing")
    with pytest.raises(InputError, match="Leave out `every`"):
        Scenario(Auction([1, 0.5]), learner="pacing", every=10)


def test_a_live_agent_paces_as_a_simulated_one_does():
    auction, rounds = Auction([1, 0.6], tick=0.01, budgets=[130, None]), 200
    agents = [cajole.Agent(menu, "pacing", rounds=rounds) for menu in auction.sets]
    state, values, earned = auction.init(), auction.sample_values(), np.zeros(2)
    for _ in range(rounds):
        bids = np.concatenate([agent.ask(auction.view(state, values, i)) for i, agent in enumerate(agents)])
        state, payoffs, _ = auction.step(state, values, bids)
        for agent, payoff in zip(agents, payoffs, strict=True):
            agent.tell(-payoff)
        earned += payoffs / rounds
    assert cajole.simulate(auction, learner="pacing", rounds=rounds, runs=1)["payoffs"][0] == pytest.approx(earned)


@pytest.mark.parametrize("learner", ["pacing", "truthful", "hedge", "ucb", Keenest])
def test_no_learner_overspends(learner):
    budgets = np.array([7.3, 11.1, 3.05])
    auction = Auction({1: 1, 2: 1}, "gsp", 0.25, 0.3, "random", bidders=3, slots=[3, 0.7], budgets=budgets, refill=50)
    result = cajole.simulate(auction, learner=learner, rounds=150, runs=3, record=50)
    in_each_period = np.diff(result["total_spending"], axis=1, prepend=0)
    assert (in_each_period <= budgets * (1 + 1e-12)).all()
    assert in_each_period.mean() > 0.5 * budgets.mean()


@given(
    st.sampled_from(["first-price", "second-price", "all-pay", "vcg", "uniform-price"]),
    st.lists(st.floats(0.01, 12), min_size=2, max_size=2),
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12),
)
def test_no_bids_overspend_and_no_winner_gets_a_discount(format, budgets, profiles):
    goods = {"vcg": {"slots": [0.3, 0.2]}, "uniform-price": {"capacities": [2, 3], "supply": 4}}.get(format, {})
    auction = Auction([4, 4], format, 1, budgets=budgets, **goods)
    state, spent = auction.init(), np.zeros(2)
    for bids in profiles:
        values = auction.sample_values()
        highest = [auction.view(state, values, bidder).open_count - 1 for bidder in range(2)]
        state, _, quantities = auction.step(state, values, np.array(bids, float))
        due = [auction.outcome(bidder, np.minimum(bids, highest)).payment for bidder in range(2)]
        assert quantities["spending"] == pytest.approx(due, abs=1e-8)
        spent += quantities["spending"]
    assert (spent <= np.multiply(budgets, 1 + 1e-12)).all()


def test_pacing_finds_the_best_multiplier():
    """Against a truthful uniform rival, bidding k times one's value spends k^2 / 6 and earns k / 3 - k^2 / 6."""
    rounds, shading = 200_000, 0.6
    auction = Auction(UNIFORM, "second-price", 0.001, ties="random", bidders=2, budgets=[rounds * shading**2 / 6, None])
    paced = cajole.simulate(auction, learner=["pacing", "truthful"], rounds=rounds)
    # The regret of adaptive pacing is of the order of one over the root of the rounds.
    assert paced["payoffs"][:, 0].mean() == pytest.approx(shading / 3 - shading**2 / 6, abs=1 / np.sqrt(rounds))
    assert paced["spending"][:, 0] == pytest.approx(shading**2 / 6, rel=0.01)


def test_pacing_does_not_depend_on_the_unit_of_money():
    def revenue(unit):
        auction = Auction({unit: 1, 3 * unit: 1}, "second-price", unit / 16, bidders=2, budgets=300 * unit)
        return cajole.simulate(auction, learner="pacing", rounds=1000, runs=2)["revenue"] / unit

    np.testing.assert_allclose(revenue(1024), revenue(1))


def test_a_loop_of_ones_own_carries_the_budgets():
    scenario = Scenario(Auction([3, 1], tick=1, budgets=[5, np.inf]))
    state = scenario.game.init()
    assert cajole.play_round(scenario, [3, 0], state=state).payoffs.tolist() == [0, 0]
    assert cajole.play_round(scenario, [2, 0], state=state).counterfactuals[0].tolist() == [3, 2, 1]
    with pytest.raises(InputError, match="between 0 and 0"):
        cajole.play_round(scenario, [1, 0], state=state)
