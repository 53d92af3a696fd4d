"""The detectors against direct computation, and their indifference to units and to how a log is cut up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_logs import sphere
from scipy.signal import lfilter
from scipy.stats import chi2

from cajole import DecoyDetector, Detector, InputError
from cajole.leaks.evidence import Evidence, Surprises, log_evidence

COUPLING = np.array([[0.3, -0.1, 0.0], [0.05, 0.2, 0.4]])


def sample(rounds=600, seed=0, coupling=COUPLING):
    generator = np.random.default_rng(seed)
    dither = sphere(generator, rounds, coupling.shape[1])
    noise = generator.normal(size=(rounds, len(coupling))) * np.linspace(2, 0.3, rounds)[:, None]
    return dither, 7 + 0.5 * (dither @ coupling.T + 0.4 * noise)


def detected(dither, played, radius=0.5):
    detector = Detector(dither.shape[1], played.shape[1], radius)
    detector.observe(dither, played)
    return detector.result()


def surprises(values):
    mean, found = values[0], []
    for value in values:
        found.append(value - mean)
        mean = mean + 0.1 * (value - mean)
    return np.array(found)


def least_squares(dither, responses):
    """With a constant: the slopes, and the sandwich for each response."""
    regressors = np.column_stack([dither, np.ones(len(dither))])
    reach = np.linalg.pinv(regressors)
    residuals = responses - regressors @ (reach @ responses)
    correction = len(dither) / (len(dither) - regressors.shape[1])
    return (reach @ responses)[:-1].T, np.array(
        [(reach * row**2 @ reach.T)[:-1, :-1] * correction for row in residuals.T]
    )


def test_slopes_and_errors_are_those_of_least_squares_with_the_sandwich():
    dither, played = sample()
    found, (slopes, covariances) = detected(dither, played).findings[0], least_squares(dither, surprises(played) / 0.5)
    assert found.slopes == pytest.approx(slopes) and found.covariances == pytest.approx(covariances)


def test_the_errors_of_a_wide_dither_are_near_the_sandwich():
    dither, played = sample(5000, coupling=0.3 * np.eye(6))
    dither *= np.linspace(2, 0.5, 5000)[:, None]
    found = detected(dither, played).findings[0]
    slopes, covariances = least_squares(dither / np.sqrt(np.mean(np.sum(dither**2, axis=1))), surprises(played) / 0.5)
    assert found.slopes == pytest.approx(slopes)
    # The sandwich is itself an estimate, with a relative error of about 2% here.
    assert found.standard_errors == pytest.approx(np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)), rel=0.1)


def test_evidence_and_alarm_are_those_of_a_plain_loop():
    dither, played = sample()
    score, weight, spread, evidence = np.zeros((2, 3)), np.zeros((2, 2)), 0.0, []
    responses = []
    for round, (probe, surprise) in enumerate(zip(dither, surprises(played), strict=True), 1):
        spread = 0.9 * spread + 0.1 * surprise**2
        response = surprise / np.sqrt(2 * spread / (1 - 0.9**round)) if round > 1 else np.zeros(2)
        score, weight = score + np.outer(response, np.sqrt(3) * probe), weight + np.outer(response, response)
        responses.append(response)
        quadratic = np.trace(score.T @ np.linalg.solve(weight + 10 * np.eye(2), score))
        evidence.append(quadratic / 2 - 1.5 * np.linalg.slogdet(np.eye(2) + weight / 10)[1])
    found = detected(dither, played).findings[0]
    assert found.log_evidence == pytest.approx(np.array(evidence)[found.rounds - 1])
    assert found.first_alarm_round == 1 + np.argmax(np.array(evidence) >= np.log(20)) > 1
    assert {found.first_alarm_round, 600} <= set(found.rounds)
    responses = np.array(responses) - np.mean(responses, axis=0)
    score, weight = responses.T @ dither * np.sqrt(3), responses.T @ responses
    statistic = np.trace(score.T @ np.linalg.solve(weight, score))
    assert found.fixed_horizon.statistic == pytest.approx(statistic)
    assert found.fixed_horizon.p_value == pytest.approx(chi2.sf(statistic, 6), rel=1e-6, abs=0)


def test_surprises_are_those_of_scipys_filter():
    played = sample(5000)[1]
    expected = lfilter([1, -1], [1, -0.9], played - played[0], axis=0)
    assert pytest.approx(expected, abs=1e-12) == Surprises(2).advance(played.T)[0].T


def test_a_bias_that_meets_a_trend_is_discounted():
    generator = np.random.default_rng(0)
    dither, responses = np.where(generator.random((1, 3000)) < 0.56, 1.0, -1.0), 1 + generator.normal(size=(1, 3000))
    test = Evidence((1, 1), np.inf)
    test.advance(responses, dither)
    about_means = responses - responses.mean()
    assert log_evidence(responses @ dither.T, responses @ responses.T) > 3
    assert test.latest == pytest.approx(log_evidence(about_means @ dither.T, about_means @ about_means.T))


def test_evidence_is_the_gaussian_mixture_of_likelihood_ratios():
    from scipy.integrate import quad

    def mixed(tilt):
        return np.exp(tilt * 4.0 - tilt**2 * 7.0 / 2) * np.sqrt(10 / (2 * np.pi)) * np.exp(-10 * tilt**2 / 2)

    assert log_evidence(np.array([[4.0]]), np.array([[7.0]])) == pytest.approx(np.log(quad(mixed, -9, 9)[0]))


def test_difference_test_is_that_of_a_plain_computation():
    generator = np.random.default_rng(1)
    decoy, fresh, refreshed = sphere(generator, 900, 2), sphere(generator, 900, 2), generator.random(900) < 0.3
    dither = np.where(refreshed[:, None], fresh, decoy)
    cost = decoy @ [0.2, 0.1] + generator.normal(size=900)
    detector, share = DecoyDetector(2, 1.0), refreshed.mean()
    detector.observe(dither, cost, decoy, refreshed)
    terms = dither * (surprises(cost) * np.where(refreshed, -1 / share, 1 / (1 - share)))[:, None]
    expected = terms.sum(0) @ np.linalg.solve(terms.T @ terms, terms.sum(0))
    assert detector.result().difference.statistic == pytest.approx(expected)


def figures(result):
    found = result.findings[0]
    parts = found.slopes, found.standard_errors, found.smallest, found.log_evidence, found.fixed_horizon.statistic
    return np.concatenate([np.ravel(part) for part in (*parts, found.first_alarm_round)])


@given(st.lists(st.integers(0, 600), max_size=6))
def test_how_the_log_is_cut_changes_nothing(cuts):
    (dither, played), detector = sample(), Detector(3, 2, 0.5)
    for part in np.split(np.arange(600), sorted(cuts)):
        detector.observe(dither[part], played[part])
    assert figures(detector.result()) == pytest.approx(figures(detected(dither, played)), rel=1e-8)


def test_a_round_at_a_time_rings_in_the_same_round_and_may_be_read_on_the_way():
    (dither, played), detector = sample(), Detector(3, 2, 0.5)
    alarms = []
    for round in range(600):
        alarms.append(detector.observe(dither[round], played[round]))
        if round in (0, 1, 5, 100):
            assert str(detector.result())
    assert alarms.index(True) + 1 == detected(dither, played).first_alarm_round
    assert figures(detector.result()) == pytest.approx(figures(detected(dither, played)), rel=1e-8)


@given(st.floats(-30, 30), st.floats(-30, 30), st.floats(-1000, 1000))
def test_units_change_nothing(action_power, dither_power, level):
    (dither, played), unit = sample(), 10**action_power
    converted = detected(dither * 10**dither_power, (played + level) * unit, 0.5 * unit)
    assert figures(converted) == pytest.approx(figures(detected(dither, played)), rel=1e-6)


def test_each_column_may_have_its_own_unit():
    dither, played = sample()
    plain, mixed = detected(dither, played), detected(dither, played * [1e6, -1e-3])
    assert mixed.findings[0].log_evidence == pytest.approx(plain.findings[0].log_evidence)
    assert mixed.coupling == pytest.approx(plain.coupling * [[1e6], [-1e-3]])


def test_a_suspect_who_stands_still_gives_no_evidence():
    result = detected(sample()[0], np.full((600, 2), 0.1))
    assert not result.alarm and not result.coupling.any() and not result.findings[0].log_evidence.any()
    assert result.findings[0].fixed_horizon.p_value == 1
    assert "stood still" in str(result)


def test_a_very_short_log_claims_nothing():
    result = detected(*(part[:3] for part in sample()))
    assert result.to_json()["coupling"] == [[None] * 3] * 2
    assert result.to_json()["smallest_detectable"] is None
    assert "TOO SHORT" in str(result)


def test_suspects_share_the_level_and_only_the_follower_is_named():
    dither, played = sample()
    others = np.random.default_rng(5).normal(size=(600, 19))
    detector = Detector(3, {**{f"firm {index}": 1 for index in range(19)}, "mole": 2}, 0.5)
    detector.observe(dither, np.hstack([others, played]))
    result = detector.result()
    assert result.threshold == pytest.approx(np.log(20 / 0.05))
    assert [found.name for found in result.findings if found.alarm] == ["mole"]
    assert result.coupling[-2:] == pytest.approx(detected(dither, played).coupling)
    assert "the play of mole follows" in str(result)


def reused(generator):
    return np.tile(sphere(generator, 700, 2), (5, 1))


def paired(generator):
    return np.repeat(sphere(generator, 1500, 2), 2, axis=0) * np.tile([1, -1], 1500)[:, None]


def drifting(generator):
    angles = np.cumsum(0.3 * generator.normal(size=3000))
    return np.column_stack([np.cos(angles), np.sin(angles)])


def turning(generator):
    first = generator.normal(size=3001)
    return np.column_stack([first[1:], first[:-1]])


@pytest.mark.parametrize(
    ("kind", "dither"),
    [
        ("periodic", lambda _: np.sin(np.outer(np.arange(300), [0.78, 1.31]))),
        ("periodic", reused),
        ("serially dependent", paired),
        ("serially dependent", drifting),
        ("serially dependent", turning),
        ("not centred", lambda generator: sphere(generator, 3000, 2) + np.array([0.2, 0])),
        ("not centred", lambda generator: generator.random((300, 1))),
        ("uneven", lambda generator: sphere(generator, 3000, 2) * [1, 5]),
        ("absent", lambda _: np.zeros((100, 2))),
    ],
)
def test_dithers_that_void_the_guarantee_are_named(kind, dither):
    generator = np.random.default_rng(2)
    dither = dither(generator)
    result = detected(dither, generator.normal(size=(len(dither), 1)))
    assert kind in [flaw.kind for flaw in result.flaws]
    assert not result.to_json()["guaranteed"]
    assert "UNRELIABLE" in str(result)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_sound_dithers_pass(size):
    generator = np.random.default_rng(size)
    for dither in sphere(generator, 5000, size), generator.normal(size=(5000, size)):
        assert detected(dither, generator.normal(size=(5000, 1))).guaranteed


def test_decoys_that_were_played_are_named():
    generator, detector = np.random.default_rng(3), DecoyDetector(2, 0.1)
    dither = sphere(generator, 1000, 2)
    detector.observe(dither, dither @ [1, 2], dither, generator.random(1000) < 0.2)
    assert [flaw.kind for flaw in detector.result().flaws] == ["decoy played"]


def test_a_log_without_refreshed_rounds_claims_nothing():
    generator, detector = np.random.default_rng(3), DecoyDetector(2, 0.1)
    dither = sphere(generator, 100, 2)
    detector.observe(dither, dither @ [1, 2], dither, np.zeros(100))
    assert "the refreshed rounds (0) are too few" in " ".join(str(detector.result()).split())


@pytest.mark.parametrize(
    ("dither", "played", "message"),
    [
        ([1.0], [np.nan], "played is nan in round 2"),
        ([1.0], [None], "played is nan in round 2"),
        ([1.0], np.ma.masked_all(1), "played is nan in round 2"),
        ([[1.0, 0.0]], [2.0], "the dither must have 1 number"),
        ([1.0, -1.0], [2.0], "hold 1 and 2 rounds"),
        (["up"], [2.0], "only numbers"),
    ],
)
def test_a_bad_round_is_refused_and_leaves_no_trace(dither, played, message):
    detector = Detector(1, 1, 0.1)
    detector.observe(1, 2)
    with pytest.raises(InputError, match=message):
        detector.observe(dither, played)
    assert detector.rounds == 1


@pytest.mark.parametrize("settings", [{"alpha": 5}, {"alpha": 0}, {"radius": 0}, {"dither": 51}, {"suspects": {}}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Detector(**{"dither": 1, "suspects": 1, "radius": 1.0, **settings})


@pytest.mark.parametrize("seed", range(12))
def test_skipping_stretches_never_misses_an_alarm(seed):
    dither, played = sample(20_000, seed, 0.1 * COUPLING)
    responses, directions = Surprises(2).advance(played.T)[2] / np.sqrt(2), np.sqrt(3) * dither.T
    sums = (np.cumsum(responses[:, None] * other, axis=-1) for other in (directions, responses))
    evidence = log_evidence(*sums)
    # The highest point of the path is the alarm that is easiest to miss.
    test = Evidence((2, 3), evidence[5000:].max() - 1e-9)
    test.advance(np.sqrt(2) * responses, directions)
    assert test.first_alarm_round == 1 + np.argmax(evidence >= test.threshold)


def test_the_errors_of_a_long_log_are_the_sandwich_however_it_is_cut():
    dither, played = sample(40_000)
    whole, cut = Detector(3, 2, 0.5), Detector(3, 2, 0.5)
    whole.observe(dither, played)
    for part in np.array_split(np.arange(len(dither)), 7):
        cut.observe(dither[part], played[part])
        found = cut.result().findings[0]
    assert found.standard_errors == pytest.approx(whole.result().findings[0].standard_errors, rel=1e-9)
    _, covariances = least_squares(dither, Surprises(2).advance(played.T)[0].T / 0.5)
    assert found.standard_errors == pytest.approx(np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)), rel=1e-3)


def test_one_wild_round_blurs_the_estimate_but_not_the_alarm():
    dither, played = sample()
    played[5] = 1e6
    detector = Detector(3, 2, 0.5)
    assert detector.observe(dither, played)
    assert "too noisy to measure" in " ".join(str(detector.result()).split())
