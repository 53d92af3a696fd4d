import numpy as np
import pytest

import cajole
from cajole import ContinuousGame, Leak, Player, Scenario

PENALTIES = {
    "max": "5 * max(a - 2, 0)",
    "abs": "2.5 * (abs(a - 2) + a)",
    "min": "-5 * min(2 - a, 0)",
    "comparison": "5 * (a > 2 and a < 7) * (a - 2)",
}


def duopoly(victim, gain):
    """The price is 10 - Q. Unless a kink holds her, the victim makes 4.5 / (1.5 + gain)."""
    players = [Player("v", {"a": (0, 6)}, cost=victim), Player("d", {"b": (0, 6)}, cost="b * (a + b - 9)")]
    return Scenario(ContinuousGame(players), [Leak("d", "v", gain)], radius=0.15)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_kink_holds_the_victim_until_the_gain_outweighs_it(penalty):
    scenario, gains = duopoly(f"a * (a + b - 9) + {PENALTIES[penalty]}", 0.5), np.array([0, 0.5, 0.749, 0.751, 3])
    outputs = np.minimum(2, 4.5 / (1.5 + gains))
    found = cajole.deceptive_equilibria(scenario, gains[:, None].tolist())
    assert found.actions == pytest.approx(np.transpose([outputs, 4.5 - outputs / 2]), abs=1e-6)


def test_the_solution_on_a_kink_shows_no_effect_of_the_ramp():
    solution = cajole.solve(duopoly(lambda a, b: a * (a + b - 9) + np.where(a > 2, 5 * (a - 2), 0), 0.5))
    assert solution.leaks[0].profitable[0] == pytest.approx(0.75, abs=1e-3)
    assert not solution.leaks[0].sensitivity.actions.any()
    assert "leave every player's outcome as it is" in " ".join(str(solution).split())
    # Dithers of 0.15 spread the penalty's slope evenly from 1.85 to 2.15.
    assert solution.rests.actions[-1, 0] == pytest.approx((4.5 + 1.85 * 5 / 0.3) / (1.5 + 5 / 0.3), abs=1e-6)


@pytest.mark.parametrize(("money", "unit"), [(1, 1), (1e-12, 1e6), (1e15, 1e-5)])
def test_a_kink_across_two_coordinates_is_followed_in_any_units(money, unit):
    def cost(a1, a2, b):
        return money * ((a1 / unit - 1) ** 2 + (a2 / unit - b) ** 2 + 9 * abs(a1 - a2) / unit)

    first = Player("v", {"a1": (0, 5 * unit), "a2": (0, 5 * unit)}, cost=cost)
    game = ContinuousGame([first, Player("d", {"b": (0, 6)}, cost="(b - 2)^2")])
    assert cajole.solve(game).nash.actions / [unit, unit, 1] == pytest.approx([1.5, 1.5, 2], abs=1e-5)


def test_a_kink_is_found_in_a_game_that_cannot_be_traced():
    scenario = duopoly(lambda a, b: a * (a + b - 9) + 5 * max(a - 2, 0), 0.5)
    assert cajole.deceptive_equilibria(scenario).actions[0] == pytest.approx([2, 3.5], abs=1e-4)


def test_many_firms_on_their_own_kinks():
    limits = np.random.default_rng(0).uniform(0.5, 1.5, 30)
    firms = [Player(f"firm{place}", {f"q{place}": (0, 4)}) for place in range(30)]
    game = ContinuousGame(firms, costs=lambda x: x * (x.sum() - 29) + 9 * np.maximum(x - limits, 0))
    outputs = cajole.solve(game).nash.actions
    assert outputs == pytest.approx(np.minimum(29 - outputs.sum(), limits), abs=2e-5)
    assert 3 < np.isclose(outputs, limits, atol=1e-5).sum() < 30
