import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cajole
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.pure import pure_nash
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.paid import paid
from cajole.games.payment import Payment
from cajole.learners.no_regret import FiniteLearner
from cajole.payments.auctions.policies import second_price_policy
from cajole.payments.families import NOTHING, Policy, PolicyFamily
from cajole.payments.finite.guarantees import upper_bound
from cajole.payments.payers.ceiling import payoff_ceiling
from cajole.payments.payers.counterexamples import COUNTERED_AUCTION, HIGH_REWARD, LOW_TEMPTATION
from cajole.payments.payers.deviations import best_deviations
from cajole.payments.payers.dilemma import FIGURE_1, PrisonersDilemma
from cajole.payments.payers.game import payers_game
from cajole.payments.profiles import payments_of, refund_policy
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

MARGIN, CAP = 0.01, 10


def symmetric(temptation, reward):
    return PrisonersDilemma((temptation, temptation), (reward, reward))


def blocked(dilemma, payer="Player 1", **options):
    scenario = Scenario(dilemma.game, cap=CAP)
    return best_deviations(scenario, dilemma.blocking_profile(payer, MARGIN, CAP), tolerance=MARGIN, **options)


def test_the_introduction_s_bribe_works_but_invites_a_counter():
    scenario = Scenario(FIGURE_1.game, FIGURE_1.bribe("Player 1", MARGIN).payments, cap=CAP)
    found = best_deviations(scenario, by="cce", tolerance=MARGIN)
    assert [player.before[0] for player in found.players] == pytest.approx([1.656667, 0.343333], abs=1e-6)
    assert found.verdict == "not-an-equilibrium"
    assert found.players[1].after[0] >= 0.656667


@pytest.mark.parametrize(("payer", "welfare"), [("Player 1", 2), ("Player 2", 1)])
def test_both_profiles_of_figure_1_are_proved_equilibria(payer, welfare):
    found = blocked(FIGURE_1, payer, by="cce", trials=5)
    assert found.verdict == "equilibrium"
    assert sum(player.before for player in found.players) == pytest.approx([welfare, welfare])
    assert "EQUILIBRIUM" in str(found)


def test_the_proof_does_not_cover_simulated_learners_with_regret():
    scenario = Scenario(FIGURE_1.game, learner="fictitious-play", rounds=20_000, cap=CAP)
    profile = FIGURE_1.blocking_profile("Player 1", MARGIN, CAP)
    assert best_deviations(scenario, profile, tolerance=2 * MARGIN, trials=1).verdict == "unknown"


def test_a_reward_of_two_thirds_would_break_the_mirror_profile():
    found = blocked(PrisonersDilemma((2, 1), (2 / 3, 2 / 3), 1 / 3), "Player 2", by="cce", trials=5)
    assert found.players[0].after[0] >= 0.6285


@pytest.mark.parametrize(("by", "tolerance"), [("cce", 1e-6), ("simulation", 0.03)])
def test_outside_its_threshold_the_blocked_player_counters(by, tolerance):
    found = blocked(HIGH_REWARD, by=by, trials=5)
    assert found.verdict == "not-an-equilibrium"
    assert found.players[1].before.mean() == pytest.approx(1.01, abs=tolerance)
    assert found.players[1].after[0] > 2.321395


def test_the_reference_counter_earns_its_stated_payoff():
    counter = Payment(2, 1, CAP * np.array([[1, 1], [0, 1]]))
    net = paid(HIGH_REWARD.game, [*HIGH_REWARD.blocking_profile("Player 1", MARGIN, CAP)[0].payments, counter])
    assert CoarseCorrelated(net).range(net.payoffs[1]) == pytest.approx([2.321395] * 2, abs=1e-6)


@given(
    st.floats(2.05, 6),
    st.floats(2.05, 6),
    st.floats(0.02, 0.98),
    st.floats(0.02, 0.98),
    st.sampled_from(FIGURE_1.game.players),
)
@settings(max_examples=20)
def test_the_threshold_decides_whether_the_profile_is_an_equilibrium(x, other, share, other_share, payer):
    dilemma = symmetric(x, 1 + share * (x - 1))
    if abs(dilemma.reward[0] - (x - 1 - MARGIN)) > 0.05:
        expected = "equilibrium" if dilemma.blocking_holds(payer, MARGIN) else "not-an-equilibrium"
        assert blocked(dilemma, payer, by="cce", trials=1).verdict == expected
    uneven = PrisonersDilemma((x, other), (1 + share * (x - 1), 1 + other_share * (other - 1)))
    assert uneven.best_unilateral_value(payer) == pytest.approx(upper_bound(uneven.game, payer).value)


def test_a_small_temptation_can_still_leave_a_profitable_policy():
    assert LOW_TEMPTATION.best_unilateral_value("Player 1") == pytest.approx(1.6)
    found = best_deviations(LOW_TEMPTATION.game, by="cce")
    assert 1.59 < found.players[0].after[0] <= 1.6


def test_the_second_bidder_of_two_counters_theorem_1():
    found = best_deviations(COUNTERED_AUCTION, tolerance=MARGIN, trials=5)
    assert found.verdict == "not-an-equilibrium"
    assert found.players[1].after[0] > 0.035


def test_the_reference_counter_to_theorem_1_earns_its_stated_payoffs():
    counter = Payment(2, 1, "5 * (b1 < 0.5) + 5 * (b1 == 1) * (b2 != 1)")
    scenario = replace(COUNTERED_AUCTION, payments=[*COUNTERED_AUCTION.payments, counter])
    table = scenario.table()
    assert CoarseCorrelated(table).range(table.payoffs[1]) == pytest.approx([0, 0.5], abs=1e-6)
    simulation = simulate_scenario(replace(scenario, learner=FiniteLearner("hedge", 1, "fixed"), rounds=10**6, runs=4))
    assert simulation["payoffs"][:, 1].mean() == pytest.approx(0.0425, abs=0.003)


def test_with_three_bidders_theorem_1_is_proved_an_equilibrium():
    auction = Auction([1, 0.6, 0.4], "second-price", 0.2, overbidding=True)
    scenario = Scenario(auction, second_price_policy(auction, MARGIN, 7).payments, cap=7)
    found = best_deviations(scenario, by="cce", tolerance=MARGIN, trials=1)
    assert found.verdict == "equilibrium"


@given(st.integers(0, 10**6), st.sampled_from([(2, 2), (3, 2), (2, 2, 2)]), st.sampled_from([0.05, 0.5, None]))
def test_no_policy_within_the_cap_passes_the_ceiling(seed, shape, cap):
    generator = np.random.default_rng(seed)
    game = FiniteGame(generator.random((len(shape), *shape)))
    ceiling = payoff_ceiling(game, "Player 1", cap)
    assert ceiling <= upper_bound(game, "Player 1").value + 1e-7
    for tables in (cap or 1) * generator.integers(0, 3, (4, len(shape) - 1, *shape)) / 2:
        net = paid(game, [Payment(1, payee, table) for payee, table in enumerate(tables, 2)])
        assert CoarseCorrelated(net).maximize(net.payoffs[0]).value <= ceiling + 1e-7


def test_the_dilemma_s_payers_game_has_the_paper_s_two_equilibria():
    menus = {
        name: [FIGURE_1.blocking_profile(name, MARGIN, CAP)[own]] for own, name in enumerate(FIGURE_1.game.players)
    }
    result = payers_game(Scenario(FIGURE_1.game, cap=CAP), menus, by="cce")
    assert result.payoffs[:, 0, 0].ravel() == pytest.approx([1 / 3] * 4)
    assert result.equilibria == result.possible_equilibria == [(0, 1), (1, 0)]
    assert (result.efficiency.stability, result.efficiency.anarchy) == pytest.approx((1, 2))
    assert len(result.mixed_equilibria().equilibria) > 2
    assert "price of anarchy is 2" in str(result)


def test_a_family_s_best_member_is_found_in_an_auction():
    family = PolicyFamily("flat", lambda eta: [Payment(1, 2, f"{eta} * (b2 == 0)")], {"eta": (0.05, 0.45)})
    result = payers_game(Scenario(Auction([1, 0.5]), rounds=30_000), [[family], []], refunds=False)
    assert [result.menus[0][first].name for first, _ in result.equilibria] == ["flat (eta 0.25)"]
    assert result.efficiency.optimum == 1
    assert result.to_json()["efficiency"]["anarchy"] == pytest.approx(1 / 0.8125, rel=0.02)


def test_wide_ranges_leave_an_equilibrium_possible_but_not_sure():
    coordination = FiniteGame([[[2, 0], [0, 1]], [[1, 0], [0, 2]]])
    result = payers_game(Scenario(coordination), [[Policy("tip", [Payment(1, 2, 0.01)])], []], by="cce")
    assert (0, 0) in result.possible_equilibria
    assert (0, 0) not in result.equilibria


def test_theorem_5_every_equilibrium_leaves_both_at_least_as_well_off():
    generator, checked = np.random.default_rng(5), 0
    for _ in range(12):
        scenario = Scenario(FiniteGame(generator.random((2, 2, 2))), rounds=2000, runs=2)
        tables = generator.integers(0, 3, (2, 3, 2, 2)) / 2
        menus = [[Policy("drawn", [Payment(k + 1, 2 - k, table)]) for table in tables[k]] for k in range(2)]
        game = payers_game(scenario, menus).game
        for picks in pure_nash(game):
            assert (game.payoffs[:, *picks] >= game.payoffs[:, 0, 0]).all()
            checked += picks != (0, 0)
    assert checked


def test_theorem_5_needs_refunds():
    game = FiniteGame([[[1, 3], [0, 2]], [[3, 2], [0, 1]]])
    menus = [[Policy("commit", [Payment(1, 2, "2 * (a1 == 0)")])], []]
    without = payers_game(game, menus, by="cce", refunds=False)
    assert without.equilibria == [(1, 0)]
    assert without.game.payoffs[1, :, 0] == pytest.approx([3, 1])
    assert (1, 0) not in payers_game(game, menus, by="cce").possible_equilibria


@pytest.mark.parametrize("cap", [None, 0.7])
@pytest.mark.parametrize("first", [[[0.1, 0.9], [0.6, 0]], "0.1 + 0.8 * (a1 != a2) - 0.1 * a1 - 0.2 * a1 * (1 - a2)"])
def test_offers_add_up_are_cut_at_the_cap_and_can_be_refunded_exactly(cap, first):
    scenario, offer = (
        Scenario(FIGURE_1.game, cap=cap),
        Policy("", [Payment(1, 2, first), Payment(1, 2, "a1 / 4")]),
    )
    net = paid(scenario.game, payments_of(scenario, [offer, NOTHING]))
    expected = np.minimum([[0.1, 0.9], [0.85, 0.25]], cap or math.inf)
    assert net.payoffs[1] - scenario.game.payoffs[1] == pytest.approx(expected)
    assert payments_of(scenario, [offer, refund_policy(scenario, [offer, NOTHING], 1, "")]) == ()


def test_a_player_who_may_not_pay_cannot_counter():
    scenario = Scenario(FIGURE_1.game, FIGURE_1.bribe("Player 1", MARGIN).payments, cap=CAP, payers=["Player 1"])
    found = best_deviations(scenario, by="cce", tolerance=MARGIN, trials=1)
    assert found.verdict == "equilibrium" and (found.players[1].name, found.players[1].most_gain) == ("Player 2", 0)


@pytest.mark.parametrize(("grid", "by"), [(7, "cce"), (None, "simulation")])
def test_the_payers_game_is_played_in_a_market_too(grid, by):
    """Each firm's cost is minus its profit. Paid to stay out, south leaves north the monopoly's 36, less 78."""
    firms = [
        cajole.Player("north", cajole.Box(0, 6), cost="north * (north + south - 12)"),
        cajole.Player("south", cajole.Box(0, 6), cost="south * (north + south - 12)"),
    ]
    scenario = Scenario(cajole.ContinuousGame(firms), grid=grid, rounds=20_000, runs=4)
    offer = Policy("pay to stay out", [Payment("north", "south", "13 * (6 - south)")])
    result = payers_game(scenario, {"north": [offer]}, by=by, refunds=False, threads=1)
    assert result.game.payoffs[0, :, 0] == pytest.approx([16, 36 - 78], abs=4)
    assert result.equilibria == [(0, 0)] and "between the payers" in str(result)
    assert best_deviations(scenario, {"north": offer}, by=by, trials=1).verdict == "not-an-equilibrium"


def test_bad_input_is_refused():
    scenario, bribe = Scenario(FIGURE_1.game), FIGURE_1.bribe("Player 1", MARGIN)
    for attempt, message in [
        (lambda: payers_game(scenario, [[bribe]]), "each of the 2 players"),
        (lambda: payers_game(scenario, [[], [bribe]], by="cce"), "policy of Player 2"),
        (lambda: payers_game(scenario, [[], []], by="simulaton"), "Did you mean 'simulation'"),
        (lambda: payers_game(scenario, [[NOTHING] * 400] * 2), "limit"),
        (lambda: payers_game(Scenario(FIGURE_1.game, runs=1), [[], []]), "2 or more runs"),
        (lambda: best_deviations(scenario, [NOTHING]), "each of the 2 players"),
        (lambda: best_deviations("first-price"), "cajole.load"),
        (lambda: best_deviations(scenario, tolerance=-1), "tolerance"),
        (lambda: FIGURE_1.bribe(1, MARGIN), "Player 1"),
        (lambda: payers_game(scenario, {0: [bribe]}), "by her name"),
        (lambda: payers_game(replace(scenario, payers=["Player 2"]), [[bribe], []]), "not among the scenario's payers"),
        (lambda: payers_game(scenario, [[], []], threads=0), "threads"),
        (lambda: PrisonersDilemma((2, 2), (3, 1.5)), "temptation > reward"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def dilemma_with(forbidden):
    """A prisoner's dilemma in which each player has a third action that costs her `forbidden`."""
    own = np.array([[3, 0, 0], [5, 1, 1], [-forbidden] * 3])
    return FiniteGame([own, own.T])


def test_a_forbidden_action_hides_no_gain():
    game, bribe = dilemma_with(1e9), Policy("bribe", [Payment(1, 2, "1.1 * (a2 == 0)")])
    assert payers_game(game, [[bribe], []], by="cce", refunds=False).possible_equilibria == [(1, 0)]
    for cap in None, 4:
        found = best_deviations(Scenario(game, cap=cap), by="cce", trials=1)
        assert found.verdict == "not-an-equilibrium" and found.players[0].most_gain == pytest.approx(3)
    with pytest.raises(InputError, match="milder"):
        best_deviations(dilemma_with(1e15), by="cce")
    assert cajole.solve(Scenario(dilemma_with(1e15), bribe.payments)).pure_nash == [(1, 0)]
    assert "more than 3 a round" in cajole.audit(dilemma_with(1e15), threat="payments", rounds=200, runs=4).reason


def test_an_equilibrium_of_an_estimated_table_says_that_it_ignores_the_error():
    scenario = Scenario(replace(FIGURE_1.game, error=0.1), cap=0)
    assert "as given" in best_deviations(scenario, by="cce", trials=1).reason
    assert "as given" in payers_game(scenario, [[], []], by="cce").claims[-1].text
