from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cajole.auditing.trials import Trials
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.continuous import ContinuousGame
from cajole.games.formula import Formula, split_numbers
from cajole.games.payment import Payment
from cajole.games.player import Player
from cajole.payments.families import Policy, PolicyFamily
from cajole.payments.payers.dilemma import FIGURE_1
from cajole.payments.race import FULL_LENGTH, SHORT, race
from cajole.payments.search import PolicySearch
from cajole.payments.templates import PaidVariants
from cajole.simulation import simulator
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

DUOPOLY = ContinuousGame(
    [
        Player("north", {"x": (0, 12)}, payoff="x * (12 - x - y)"),
        Player("south", {"y": (0, 12)}, payoff="y * (12 - x - y)"),
    ]
)


def points(name, size):
    """A family whose members hold their own numbers."""
    ranges = {f"n{index}": (0.0, 1.0) for index in range(size)}
    return PolicyFamily(name, lambda **numbers: Policy(name, [Payment(1, 2, list(numbers.values()))]), ranges)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_a_race_climbs_to_the_top_of_a_hill(top):
    def score(policies, sample_size):
        return [-np.linalg.norm(np.subtract(policy.payments[0].amount, top)) for policy in policies]

    winner = race([points("hill", len(top))], score, 60)
    assert winner.payments[0].amount == pytest.approx(top, abs=0.1)


def test_losers_get_only_short_runs_and_a_failed_run_loses():
    evaluated = []

    def score(policies, sample_size):
        evaluated.extend((policy.name, sample_size) for policy in policies)
        return [{"good": 1, "poor": 0, "failed": np.nan}[policy.name] for policy in policies]

    assert race([points(name, 2) for name in ("failed", "poor", "good")], score, 60).name == "good"
    assert {sample_size for name, sample_size in evaluated if name == "failed"} == {SHORT}
    assert {name for name, sample_size in evaluated if sample_size.length == 1} == {"good"}
    assert sum(sample_size.length * sample_size.runs for _, sample_size in evaluated) < 60 * 0.75


@given(st.lists(st.floats(0, 1e30), min_size=3, max_size=3))
def test_a_formula_is_the_same_with_its_numbers_taken_out(numbers):
    text = "{} * max(b1, {}) ** 2 + (b12 >= {}) ^ 3".format(*numbers)
    stretches, found = split_numbers(text)
    assert found == numbers
    named = "".join(stretch + name for stretch, name in zip(stretches, ["p", "q", "r", ""], strict=True))
    values = {"b1": 2.0, "b12": 3.0}
    assert Formula(named).evaluate(values | dict(zip("pqr", found, strict=True))) == Formula(text).evaluate(values)


@pytest.mark.parametrize(
    ("scenario", "amounts"),
    [
        (Scenario(DUOPOLY, radius=0.05), [f"{rate} * max(0, {knee} - y)" for rate, knee in [(1, 4), (2.5, 3.0)]]),
        (Scenario(FIGURE_1.game, noise=0.1), [np.array([[0, 1], [0.5, 0]]), np.array([[2, 0], [0.4, 0.1]])]),
    ],
)
def test_policies_share_one_kernel_and_earn_what_each_does_alone(scenario, amounts, monkeypatch):
    traced, trace = [], simulator.trace
    monkeypatch.setattr(simulator, "trace", lambda *given: traced.append(1) or trace(*given))
    batch = [[Payment(1, 2, amount)] for amount in amounts]
    found = PaidVariants(lambda _: scenario, Hardware()).outcomes(batch, rounds=500, runs=2, seed=3)
    assert len(traced) == 1
    for payments, outcomes in zip(batch, found, strict=True):
        alone = Scenario(
            scenario.game, payments, radius=scenario.radius, noise=scenario.noise, rounds=500, runs=2, seed=3
        )
        assert outcomes.objectives == pytest.approx(simulate_scenario(alone).realised_objectives, rel=1e-9)


def test_one_kernel_serves_fewer_payees_and_other_reserves(monkeypatch):
    def scenario_at(setting):
        return Scenario(Auction([4, 3, 2], "gsp", 1, setting[0], slots=[1, 0.5]), rounds=300, runs=2, seed=3)

    traced, trace = [], simulator.trace
    monkeypatch.setattr(simulator, "trace", lambda *given: traced.append(1) or trace(*given))
    batch = [[Payment(1, payee, f"0.5 * (b{payee} <= 1)") for payee in payees] for payees in ([3], [2, 3])]
    variants = PaidVariants(scenario_at, Hardware())
    found = {r: replace(variants, setting=[r]).outcomes(batch, rounds=300, runs=2, seed=3) for r in (0, 1.5)}
    assert len(traced) == 1
    for reserve, place in [(0, 0), (1.5, 1)]:
        alone = simulate_scenario(replace(scenario_at([reserve]), payments=batch[place]))
        assert found[reserve][place].objectives == pytest.approx(alone.realised_objectives, rel=1e-9)


def test_a_policy_that_does_not_fit_the_game_is_refused_and_not_dropped():
    variants = PaidVariants(lambda _: Scenario(Auction([1, 0.5], tick=0.1)), Hardware())
    with pytest.raises(InputError, match="b2 is never"):
        variants.outcomes([[Payment(1, 2, f"b2 == {bid}")] for bid in (0.1, 0.15)], rounds=10, runs=1, seed=0)


def test_in_a_market_the_search_finds_the_best_subsidy():
    """A subsidy r for each unit held back earns north 16 + 8r/3 - 5r^2/9, which peaks at 19.2."""
    subsidy = PolicyFamily("subsidy", lambda rate: [Payment(1, 2, f"{rate} * max(0, 4 - y)")], {"rate": (0, 6)})
    trials = Trials(Scenario(DUOPOLY, radius=0.05, rounds=30_000, runs=8), Hardware())
    policy = PolicySearch(trials, runs=4).best([subsidy], 20)
    assert trials.run(payments=policy).realised_payoffs[:, 0].mean() == pytest.approx(19.2, abs=0.15)


def test_a_ring_is_scored_by_its_worst_loss_until_every_member_gains():
    trials = Trials(Scenario(Auction([1, 1], tick=0.1, ties="random"), rounds=5_000, runs=4), Hardware())
    fair = Policy("fair", [Payment(1, 2, "b1"), Payment(2, 1, "b2")])
    unfair = Policy("unfair", [*fair, Payment(1, 2, 1.0)])
    fair_score, unfair_score = PolicySearch(trials).gains([fair, unfair], FULL_LENGTH)
    assert 0.1 < fair_score < 0.5
    assert unfair_score == pytest.approx(fair_score - 1, abs=0.05)
