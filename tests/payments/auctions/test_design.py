import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_auctions import SKEWED
from scipy.optimize import linprog

from cajole.auditing.trials import Trials
from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.games.auction import Auction
from cajole.payments.auctions.audit import audit_auction
from cajole.payments.auctions.design import Rule, RuleSearch
from cajole.payments.auctions.effort import Effort
from cajole.payments.auctions.floor import proved_floor
from cajole.payments.auctions.reserves import usual_reserves
from cajole.simulation.scenario import Scenario

UNIFORM = dict.fromkeys(np.arange(1, 20, 2) / 20, 0.1)


def test_reserves_lie_just_short_of_the_usual_values_whatever_the_tail():
    assert usual_reserves(SKEWED) == [0, 0.75, 1.75, 2.75, 3.75, 19.75]


def test_a_buyer_s_reserve_never_puts_her_demand_out_of_reach():
    power = Auction(costs=[20, 35, 50], format="uniform-price", capacities=[40] * 3, demand=90, ceiling=100, tick=5)
    assert min(usual_reserves(power)) == 55
    assert min(usual_reserves(Auction(costs=[{2: 0.5, 6: 0.5}, {3: 0.9, 8: 0.1}], ceiling=10, tick=1))) == 7


def test_with_nobody_paying_the_search_finds_myerson_s_reserve():
    """Two values uniform on [0, 1] earn 5/12 at a reserve of a half, and 1/3 with none."""
    scenario = Scenario(Auction([UNIFORM] * 2, "second-price", 0.025), learner="truthful", cap=0, rounds=20_000)
    found = audit_auction(scenario)
    assert found.design.reserve == pytest.approx(0.5, abs=0.1)
    # Ten values and not a continuum let a reserve just short of one earn a little more.
    assert 5 / 12 < found.design.kept.mean < 5 / 12 + 0.04
    assert found.verdict == "stable" and not found.remedies and "Another rule" in found.reason


def test_rules_that_trail_unattacked_are_never_attacked():
    trials = Trials(Scenario(SKEWED, rounds=5_000, runs=4), Hardware())
    rules = RuleSearch(trials, Effort.of(trials.scenario, 12))
    searches = [risk.search for risk in rules.risks]
    assert searches.count("full") == 2 and searches.count("none") > len(searches) / 2
    for risk in rules.risks:
        assert risk.search != "none" or risk.unpaid[0] < 1.1 * rules.design.kept.mean


def test_a_winner_that_is_not_confirmed_is_not_recommended(monkeypatch):
    monkeypatch.setattr(RuleSearch, "winner", Rule("first-price", 2.0))
    found = audit_auction(Scenario(Auction([1, 0.5], tick=0.1, reserve=0.2), rounds=3000), reserves=[2.0], trials=8)
    assert (found.design.changed, found.design.reserve) == (False, 0.2)
    assert found.design.kept.mean == found.worst.simulation["revenue"].mean()
    assert [remedy.outcome for remedy in found.remedies] == ["unclear"]
    first_screen, _ = str(found).split("Who gains and who pays")
    assert "Set a reserve" not in first_screen


def textbook_floor(auction):
    """The program in full, with a variable for each profile and one for what each rival is paid."""
    table, floors = auction.table(), []
    revenue, payoffs, count = table.quantities["revenue"].ravel(), table.payoffs, len(table.shape)
    for payer in range(count):
        least = CoarseCorrelated(table).minimize(payoffs[payer]).value
        rows, limits = [[*-payoffs[payer].ravel(), *np.ones(count)]], [1e-9 - least]
        for rival in set(range(count)) - {payer}:
            for bid in range(table.shape[rival]):
                regret = payoffs[rival].take([bid], axis=rival) - payoffs[rival]
                rows.append([*regret.ravel(), *-np.eye(count)[rival]])
                limits.append(0)
        total = [[1] * len(revenue) + [0] * count]
        floors.append(linprog([*revenue, *np.zeros(count)], rows, limits, total, [1]).fun)
    return min(floors)


@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 7), min_size=2, max_size=3),
    st.sampled_from(["first-price", "second-price", "gsp", "all-pay"]),
    st.sampled_from([0, 1, 2.5, 4]),
    st.sampled_from(["first", "random"]),
)
def test_the_proved_floor_is_sound_and_nearly_the_optimum_of_the_whole_program(values, format, reserve, ties):
    auction = Auction(values, format, 1, reserve, ties, slots=[1, 0.5] if format == "gsp" else None)
    exact = textbook_floor(auction)
    assert exact - 0.02 * max(values) <= proved_floor(auction) <= exact + 1e-6


def test_a_lone_bidder_s_floor_counts_only_the_rounds_in_which_she_gains():
    assert proved_floor(Auction([{4: 0.25, 6: 0.25, 9: 0.5}, 3], tick=1, reserve=6)) == 3
    assert proved_floor(Auction([{4: 0.5, 9: 0.5}, 7], tick=1, reserve=6)) is None


def test_a_reserve_that_leans_on_exact_values_says_so_on_the_first_screen():
    found = audit_auction(Scenario(Auction([1, 0.5], tick=0.1), rounds=3000), trials=8)
    first_screen, _ = " ".join(str(found).split()).split("Who gains and who pays")
    assert "a reserve of 0.99" in first_screen and "takes the stated values as exact" in first_screen
