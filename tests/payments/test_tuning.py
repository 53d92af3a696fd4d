import numpy as np
import pytest

from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.learners.no_regret import FiniteLearner
from cajole.payments.families import PolicyFamily
from cajole.payments.finite.counterexamples import MATCHING_PENNIES
from cajole.payments.payers.dilemma import FIGURE_1
from cajole.payments.tuning import tune_policy
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario
from cajole.simulation.variants import Variants

PAYER = FIGURE_1.game.players[0]
FLAT = PolicyFamily("flat", lambda eta: [Payment(1, 2, f"{eta} * (b2 == 0)")], {"eta": (0.0, 0.5)})


@pytest.mark.parametrize(("unit", "seed"), [(1, 0), (1e-12, 1), (1e15, 2)])
def test_the_first_price_search_beats_the_paper_in_any_unit(unit, seed):
    auction = Auction([unit, unit / 2], tick=unit / 100)
    found = tune_policy(Scenario(auction, seed=seed), "bidder 1", trials=20)
    again = simulate_scenario(Scenario(auction, found.policy, seed=1234))
    assert found.is_profitable
    assert 0.60 <= again["payoffs"][:, 0].mean() / unit <= 0.687138


def test_a_ramp_earns_its_reference_value():
    ramp = Payment(1, 2, "(b2 == 0) * (0.15 + 0.5 * max(0, 0.3 - b1))")
    simulation = simulate_scenario(Scenario(Auction([1, 0.5]), [ramp], FiniteLearner("hedge", 4, "fixed")))
    assert simulation["payoffs"].mean(0) == pytest.approx([0.612, 0.264], abs=0.006)


def test_a_user_s_family_is_searched_to_the_known_optimum():
    found = tune_policy(Scenario(Auction([1, 0.5]), rounds=30_000), "bidder 1", FLAT, trials=15)
    assert float(found.policy.payments[0].amount.split()[0]) == pytest.approx(0.25, abs=0.05)
    assert "PROFITABLE" in str(found)


def test_the_search_never_sees_the_seed_that_measures_it(monkeypatch):
    seeds, outcomes = set(), Variants.outcomes

    def spy(variants, values, **size):
        seeds.add(size["seed"])
        return outcomes(variants, values, **size)

    monkeypatch.setattr(Variants, "outcomes", spy)
    found = tune_policy(Scenario(Auction([1, 0.5]), rounds=500, seed=7), "bidder 1", trials=40)
    assert found.simulation.attributes["seed"] == found.baseline.attributes["seed"] == 7
    assert len(seeds) == 2 and 7 not in seeds


def test_threads_change_nothing():
    scenario = Scenario(Auction([1, 0.7, 0.4], tick=0.05), rounds=2000)
    one, two = (tune_policy(scenario, "bidder 1", trials=12, threads=count).to_json() for count in (1, 2))
    assert one == two


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_in_a_finite_game_the_search_nears_the_best_possible_value(unit):
    found = tune_policy(Scenario(FiniteGame(unit * FIGURE_1.game.payoffs), rounds=20_000), "Player 1", trials=30)
    assert 0.97 <= found.simulation["payoffs"][:, 0].mean() / unit / FIGURE_1.best_unilateral_value("Player 1") <= 1.001
    assert "Who pays whom" in str(found)


def test_noise_in_a_stable_game_is_not_read_as_a_gain():
    found = tune_policy(Scenario(MATCHING_PENNIES, rounds=20_000), MATCHING_PENNIES.players[0], trials=20)
    assert found.simulation["payoffs"][:, 0].mean() < 0.51
    assert not found.is_profitable


def test_the_cap_binds_and_other_players_keep_their_payments():
    tip = Payment(2, 1, "0.01 * (a1 == 1)")
    found = tune_policy(Scenario(FIGURE_1.game, [tip], rounds=5000, cap=0.2), PAYER, trials=12)
    assert all(np.max(payment.amount) <= 0.2 for payment in found.simulation.scenario.payments if payment.payer == 1)
    assert found.baseline["transfers"][:, 1, 0].min() > 0.009
    assert found.simulation["payoffs"][:, 0].mean() < 0.45


class Follower:
    def __init__(self):
        self.totals = np.zeros(2)

    def ask(self):
        return int(self.totals.argmax())

    def tell(self, payoffs):
        self.totals += payoffs


def test_a_user_s_own_agent_can_be_searched_against():
    found = tune_policy(Scenario(FIGURE_1.game, learner=["hedge", Follower()], rounds=150, runs=4), PAYER, trials=4)
    assert found.gains[:, 0].mean() > 1


def test_bad_families_are_refused():
    for attempt, message in [
        (lambda: PolicyFamily("f", list, {}), "no numbers"),
        (lambda: PolicyFamily("f", list, {"x": (1, 0)}), "low to high"),
        (lambda: PolicyFamily("f", list, {"x": (0, 1)}, [{"y": 0}]), "each start"),
        (lambda: tune_policy(Auction([1, 0.5]), "bidder 1", [Payment(1, 2, 0.1)]), "expected a PolicyFamily"),
        (lambda: PolicyFamily("f", lambda x: x, {"x": (0, 1)}).menu(), "expected a Payment"),
        (lambda: tune_policy(Auction([1, 0.5]), 1), "by her name"),
        (lambda: FLAT.menu(10**6), "between 2 and 10,000"),
        (lambda: PolicyFamily("f", list, {"x": (0, 1), "y": (0, 1)}).menu(101), "at most"),
        (lambda: PolicyFamily("f", list, {"x": 1}), "must be a list"),
        (lambda: tune_policy(Scenario(Auction([1, 0.5])), "bidder 2", [FLAT]), "policy of bidder 2"),
        (lambda: tune_policy(Scenario(Auction([1, 0.5])), "bidder 1", trials=0), "trials"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_with_random_values_a_short_search_finds_the_floor_above_the_reserve():
    auction = Auction([{8: 0.5, 12: 0.5}, {5: 0.5, 9: 0.4, 14: 0.1}, 6], tick=0.5, reserve=3)
    assert tune_policy(Scenario(auction, rounds=50_000), "bidder 1", trials=10).gain > 0.1
