"""The simulated loop against reference values that were computed independently, within their sampling errors."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import cajole
from cajole import Baseline, Leak, OnePoint, Schedule
from cajole.results import standard_error

NASH = np.array([2 / 3, 2, 8 / 3, 1])
DECEPTIVE = np.array([0.4781256902, 1.4380933792, 2.7568732055, 1.2609572141])
PAPER = cajole.load("resource-allocation")
QUICK = replace(PAPER, learner=Baseline(Schedule(1, 20)), runs=64)
(LEAK,) = PAPER.leaks


def variant(scenario, name):
    if name in ("honest", "deceived"):
        return replace(scenario, leaks=scenario.leaks if name == "deceived" else ())
    return replace(scenario, defence={"player1": name})


def with_gain(scenario, gain):
    return replace(scenario, leaks=[replace(LEAK, gain=gain)])


def squared_errors(result, target):
    """By run and recorded round."""
    return ((result["action"] - target) ** 2).sum(axis=-1)


def assert_near(samples, target, allowance=0.0):
    """Within 4.5 standard errors, plus what the reference itself is unsure of."""
    np.testing.assert_array_less(abs(samples.mean(axis=0) - target), 4.5 * standard_error(samples) + allowance)


@pytest.mark.parametrize(
    ("name", "errors"),
    [
        ("deceived", [2.44, 0.488, 0.0606, 0.0052]),
        pytest.param("honest", [2.61, 0.465, 0.0634, 0.0056], marks=pytest.mark.slow),
        pytest.param("delay", [2.49, 0.433, 0.0571, 0.0057], marks=pytest.mark.slow),
        pytest.param("mask", [2.63, 0.408, 0.0591, 0.0056], marks=pytest.mark.slow),
        ("refresh", [2.64, 0.418, 0.0578, 0.0056]),
    ],
)
def test_the_papers_experiment(name, errors):
    target = DECEPTIVE if name == "deceived" else NASH
    result = cajole.simulate(variant(PAPER, name), rounds=10**6)
    marks = np.searchsorted(result["round"], [10**3, 10**4, 10**5, 10**6])
    found = squared_errors(result, target)[:, marks]
    assert_near(found, errors, 3 * 0.05 * np.array(errors))
    assert np.linalg.norm(result["action"][:, marks[2]].mean(axis=0) - target) < 0.06
    low, high = (0.045, 0.075) if name == "deceived" else (0.04, 0.08)
    assert low < found[:, 2].mean() < high


@pytest.mark.parametrize(
    ("name", "rest", "realised"),
    [
        ("honest", [0.66472, 1.99806, 2.66472, 0.99806], [-4.3854, -8.0540]),
        ("deceived", [0.48044, 1.43968, 2.75076, 1.25682], [-3.5856, -9.1114]),
        *[(name, [0.66586, 1.99919, 2.66238, 0.99572], [-4.3917, -8.0176]) for name in ("delay", "mask", "refresh")],
    ],
)
def test_rest_points_and_realised_costs(name, rest, realised):
    result = cajole.simulate(variant(QUICK, name), rounds=10**6)
    assert_near(result.final_actions, rest, 2e-5)
    assert_near(result.realised_objectives, realised, 1e-4)


@pytest.mark.parametrize(
    ("learner", "rounds"),
    [
        pytest.param(OnePoint(Schedule(3)), [560_000], marks=pytest.mark.slow),
        (OnePoint(Schedule(1)), [250_000]),
        (OnePoint(Schedule(3), averaging=0), [250_000]),
        (Baseline(Schedule(3), rate=0.05), [2_200, 22_000]),
        (cajole.Averaged(Schedule(3), rate=0.05), [1_300, 12_600]),
        (cajole.Residual(Schedule(3)), [4_500, 50_000]),
        (cajole.TwoPoint(Schedule(3)), [4_000, 45_000]),
        (Baseline(Schedule(1, 20)), [1_000, 10_000]),
        (cajole.Residual(Schedule(1, 20)), [2_000, 22_000]),
        (cajole.TwoPoint(Schedule(1, 20)), [1_800, 16_000]),
    ],
)
def test_rounds_that_each_estimator_needs(learner, rounds):
    for target, needed in zip([1e-2, 1e-3], rounds, strict=False):
        errors = squared_errors(cajole.simulate(PAPER, learner=learner, rounds=needed), DECEPTIVE)[:, -1]
        # The reference has a sampling error of 5%, and was read off a grid with steps of 12%.
        assert_near(errors, target, (0.12 + 3 * 0.05) * target)


@pytest.mark.parametrize("learner", ["baseline", "residual", "two-point", "averaged"])
def test_the_error_falls_as_one_over_the_round_under_default_steps(learner):
    result = cajole.simulate(PAPER, learner=learner, runs=256)
    late = result["round"] >= 3000
    errors = squared_errors(result, [0.48044, 1.43968, 2.75076, 1.25682])[:, late].reshape(16, 16, -1).mean(axis=1)
    assert_near(np.polyfit(np.log(result["round"][late]), np.log(errors.T), 1)[0], -1, 0.05)


@pytest.mark.parametrize(
    ("defence", "learner", "share"),
    [
        *[(cajole.Mask(flip), Baseline, 1 - 2 * flip) for flip in (0.25, 0.75, 1)],
        *[(cajole.Refresh(probability), Baseline, 1 - probability) for probability in (0.25, 0.5)],
        (cajole.Refresh(0.5), cajole.TwoPoint, 0.5),
        (cajole.Mask(), cajole.TwoPoint, 0),
        (cajole.Delay(), cajole.TwoPoint, -0.5),
        (cajole.Delay(2), cajole.TwoPoint, 0),
    ],
)
def test_what_survives_a_defence(defence, learner, share):
    scenario = quadratic_duopoly(learner(Schedule(2, 50)), defence, gain=-0.8)
    np.testing.assert_allclose(scenario.couplings()[1, 0], [[-0.8 * share]], atol=1e-15)
    assert_near(cajole.simulate(scenario).final_actions, duopoly_equilibrium(-0.8 * share), 1e-4)


def quadratic_duopoly(learner, defence=None, **leak):
    players = [
        cajole.Player("a", {"p": (0, 6)}, payoff="p * (9 - p - q)"),
        cajole.Player("b", {"q": (0, 6)}, payoff="q * (9 - p - q)"),
    ]
    return cajole.Scenario(cajole.ContinuousGame(players), [Leak("b", "a", **leak)], learner, defence={"a": defence})


def duopoly_equilibrium(coupling):
    first = 9 / (3 + 2 * coupling)
    return [min(first, 5.85), (9 - min(first, 5.85)) / 2]


@pytest.mark.parametrize(("defence", "share"), [("mask", 1), ("refresh", 1), ("delay", 0)])
def test_only_delay_helps_when_the_played_action_leaks(defence, share):
    scenario = quadratic_duopoly(Baseline(Schedule(2, 50)), defence, gain=0.5, source="played")
    assert scenario.couplings()[1, 0] == 0.5 * share
    assert_near(cajole.simulate(scenario).final_actions, duopoly_equilibrium(0.5 * share), 1e-4)


def test_an_echo_of_the_last_dither_couples_only_a_two_point_learner():
    for learner, coupling in [(Baseline, 0.5), (cajole.TwoPoint, 0.5 * (1 - 0.6 / 2))]:
        scenario = quadratic_duopoly(learner(Schedule(2, 50)), gain=0.5, echo=0.6)
        np.testing.assert_allclose(scenario.couplings()[1, 0], coupling)
        assert_near(cajole.simulate(scenario).final_actions, duopoly_equilibrium(coupling), 1e-4)


def test_a_mask_does_not_hide_the_second_round_of_a_pair_from_an_echo_of_the_played_action():
    scenario = quadratic_duopoly(cajole.TwoPoint(Schedule(2, 50)), "mask", gain=0.5, echo=0.6, source="played")
    scenario = replace(scenario, rounds=20_000, runs=8)
    np.testing.assert_allclose(scenario.couplings()[1, 0], 0.35)
    assert_near(cajole.simulate(scenario).final_actions, duopoly_equilibrium(0.35), 1e-3)


def test_a_biased_leak_moves_the_iterate_by_its_mean_offset_and_noisy_costs_move_nothing():
    scenario = replace(quadratic_duopoly(Baseline(Schedule(2, 50)), gain=0.5, bias=0.8), noise=0.3)
    # With a quadratic cost the played actions rest where they would unbiased, so the iterate makes up the difference.
    assert_near(cajole.simulate(scenario).final_actions, np.subtract(duopoly_equilibrium(0.5), [0, 0.15 * 0.5 * 0.8]))


def test_a_larger_gain_undoes_a_partial_defence():
    result = cajole.simulate(replace(with_gain(QUICK, 1.6), defence={"player1": cajole.Refresh(0.5)}))
    assert np.linalg.norm(result.final_actions.mean(axis=0) - DECEPTIVE) == pytest.approx(0.017, abs=0.006)


@dataclass(frozen=True, eq=False)
class Holding(Leak):
    """Keeps one injection for both rounds of a pair."""

    def init(self, shape):
        return {"held": np.zeros(shape[0]), "second": 0.0}

    def step(self, state, dither, shape, random):
        held = np.where(state["second"], state["held"], dither)
        return {"held": held, "second": 1 - state["second"]}, held


def test_an_injection_held_across_a_pair_cancels():
    scenario = replace(quadratic_duopoly(cajole.TwoPoint(Schedule(2, 50)), gain=0), leaks=[Holding("b", "a", 0.5)])
    result = cajole.simulate(scenario)
    assert result.slow_path is None
    assert_near(result.final_actions, [3, 3])


@pytest.mark.parametrize(("shared", "both"), [(True, 0.5), (False, 0.25)])
def test_two_deceivers_are_correlated_as_their_interceptions_are(shared, both):
    players = [cajole.Player(name, cajole.Box(-1, 1), cost=f"{name}^2") for name in "vde"]
    game = cajole.ContinuousGame(players, quantities={"product": "d * e"})
    leaks = [Leak(name, "v", gain, probability=0.5, shared=shared) for name, gain in (("d", 0.6), ("e", -0.9))]
    result = cajole.simulate(cajole.Scenario(game, leaks, Baseline(1e-9), radius=0.2))
    assert_near(result.realised_quantities, 0.6 * -0.9 * 0.2**2 * both)


@pytest.mark.parametrize("source", ["dither", "played"])
def test_mean_gradient_estimate_with_unequal_dimensions_radii_and_chained_leaks(source):
    """With linear costs the estimate's mean is exactly the deceptive field, and iterates drift along it."""
    rng = np.random.default_rng(0)
    slopes, sizes = rng.normal(size=(3, 6)), {"a": 3, "b": 2, "c": 1}
    players = [cajole.Player(name, cajole.Box([-9] * size, 9)) for name, size in sizes.items()]
    game = cajole.ContinuousGame(players, costs=lambda x: slopes @ x)
    links = [("b", "a", "dither"), ("a", "b", "dither"), ("c", "b", source), ("c", "a", "dither")]
    leaks = [Leak(d, v, 0.7, 0.8, rng.normal(size=(sizes[d], sizes[v])), 0.1, 0.1, source=kind) for d, v, kind in links]
    scenario = cajole.Scenario(game, leaks, Baseline(1e-6), {"a": 0.1, "b": 0.2, "c": 0.05}, start=0)
    field = [slopes[player, own].copy() for player, own in enumerate(game.slices)]
    for (mover, learner), coupling in scenario.couplings().items():
        field[learner] += coupling.T @ slopes[learner, game.slices[mover]]
    assert_near(-cajole.simulate(scenario).final_actions / (1e-6 * 100_000), np.concatenate(field))


@pytest.mark.parametrize(
    ("learner", "block", "rate", "rounds", "gain", "cost"),
    [
        (Baseline(0.005), 1000, 1, 200_000, 2.89, -9.92),
        (Baseline(0.005), 10, 0.1, 200_000, -0.13, -7.80),
        (Baseline(Schedule(1, 20)), 1000, 1, 200_000, -0.36, -7.91),
        (OnePoint(Schedule(3)), 1000, 1, 10**6, -0.44, -7.30),
    ],
)
def test_an_optimising_deceiver_needs_a_victim_who_responds(learner, block, rate, rounds, gain, cost):
    rule = cajole.Optimiser(lowest=-0.9, highest=4.5, block=block, rate=rate)
    result = cajole.simulate(with_gain(PAPER, rule), learner=learner, rounds=rounds, runs=100)
    # The reference is a mean of as many runs, rounded.
    for samples, target in ((result["gain"][:, -1, 0], gain), (result.realised_objectives[:, 1], cost)):
        assert_near(samples, target, 2 * standard_error(samples) + 0.03)


@pytest.mark.parametrize(("target", "gain", "cost"), [(-9, 0.713, -9.0), (-11, 4.5, -9.16)])
def test_a_regulating_deceiver_meets_a_target_or_winds_up(target, gain, cost):
    rule = cajole.Regulator(lowest=-0.9, highest=4.5, target=target, rate=1e-4)
    result = cajole.simulate(with_gain(PAPER, rule), learner=Baseline(0.005), rounds=200_000, runs=100)
    assert_near(result["gain"][:, -1, 0], gain, 0.004)
    assert_near(result.realised_objectives[:, 1], cost, 0.006)


def test_extremum_seeking_tunes_its_gain_to_the_closed_form():
    result = cajole.simulate("extremum-seeking")
    assert result["gain"][0, -1, 0] == pytest.approx(0.6835034191, abs=1.5e-3)
    np.testing.assert_allclose(result.final_actions[0], [54.4948974278, 42.2474487139], atol=0.02)


def test_mutual_extremum_seeking():
    base, step = cajole.load("extremum-seeking"), 5e-5
    learners = {
        name: cajole.Sinusoid(0.03 * step, rate=50 * step, frequencies=frequency * step)
        for name, frequency in (("firm1", 11877.75), ("firm2", 12436.5))
    }
    leaks = [
        Leak(*names, cajole.Regulator(lowest=-1, highest=1.2, target=target, rate=rate * step))
        for names, target, rate in ((("firm1", "firm2"), 1200, 0.001), (("firm2", "firm1"), 1800, 0.0005))
    ]
    result = cajole.simulate(replace(base, learner=learners, leaks=leaks, rounds=2 * 10**7))
    np.testing.assert_allclose(result["gain"][0, -1], [0.45852787, 0.84808051], atol=1.5e-3)


@pytest.mark.parametrize(("delay", "price"), [(1, 47.46), (4, 40.00)])
def test_delay_only_shifts_the_phase_of_a_sinusoid(delay, price):
    base = cajole.load("extremum-seeking")
    scenario = replace(base, leaks=[Leak("firm2", "firm1", 0.5)], defence={"firm1": cajole.Delay(delay)}, rounds=10**6)
    assert cajole.simulate(scenario).final_actions[0, 0] == pytest.approx(price, abs=0.02)
    assert 30 + 40 / (3 - 2 * scenario.couplings()[1, 0].item()) == pytest.approx(price, abs=0.01)
