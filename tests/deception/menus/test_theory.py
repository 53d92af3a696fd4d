"""The theory of reply tables against brute force, and simulation against both in the market of fifteen prices."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole
from cajole import UCB, EpsilonGreedy, Leak, Payment, Thompson
from cajole.deception.menus.payoffs import PairPayoffs
from cajole.deception.menus.theory import best_trigger, is_beyond_reach, steering_by, threshold_of

MARKET = cajole.load("bandit-pricing")
PRICES = MARKET.played.sets[0].values
PAIR = PairPayoffs.of_tables(*MARKET.table().payoffs)
TRIGGER, MATCHING = [*[0] * 14, 9], list(range(15))


def random_pair(seed, rows=3, columns=3):
    """Small whole numbers, so that there are many ties."""
    return PairPayoffs.of_tables(*np.random.default_rng(seed).integers(0, 6, (2, rows, columns)).astype(float))


def strict_outcomes(pair, probability):
    """The victim's choice and the deceiver's payoff under every table that leaves one best action."""
    victim, deceiver = pair.means
    for *replies, otherwise in product(range(victim.shape[1]), repeat=len(victim) + 1):
        estimates, payoffs = (
            [
                probability * row[reply] + (1 - probability) * row[otherwise]
                for row, reply in zip(table, replies, strict=True)
            ]
            for table in (victim, deceiver)
        )
        second, first = np.argsort(estimates)[-2:]
        if estimates[first] > estimates[second]:
            yield first, payoffs[first]


@given(st.integers(0, 10**6), st.sampled_from([0, 0.25, 0.5, 1]))
def test_no_table_beats_the_best_trigger(seed, probability):
    pair = random_pair(seed)
    best = best_trigger(pair, probability)
    expected = max((payoff for _, payoff in strict_outcomes(pair, probability)), default=None)
    assert (best and best.deceiver_payoff) == expected
    assert best is None or best.margin > 0


@given(st.integers(0, 10**6))
def test_a_table_holds_its_target_exactly_above_its_threshold(seed):
    pair = random_pair(seed, 4, 4)
    if (best := best_trigger(pair, 1.0)) is None:
        return
    for probability in np.linspace(0.013, 1, 20):
        end = steering_by(pair, best.replies, best.otherwise, probability)
        assert (end.target == best.target and end.margin > 0) == (probability > best.threshold)


@given(st.integers(0, 10**6))
def test_a_victim_beyond_reach_ends_at_one_action_whatever_the_table(seed):
    pair = random_pair(seed, 2, 2)
    if is_beyond_reach(pair.means[0]):
        assert len({choice for choice, _ in strict_outcomes(pair, 1.0)}) <= 1


def test_solve_gives_the_best_tables_and_the_threshold():
    solved = cajole.solve(replace(MARKET, leaks=[Leak("firm2", "firm1", reply=TRIGGER)]))
    (leak,) = solved.to_json()["replies"]
    best = {each["probability"]: each["objectives"]["firm2"] for each in leak["by_probability"]}
    assert best == pytest.approx({0: 0.2417, 0.1: 0.3063, 0.25: 0.3494, 0.5: 0.39, 0.75: 0.4172, 1: 0.4228}, abs=6e-5)
    assert leak["stated"]["threshold"] == pytest.approx(0.7354, abs=5e-5)
    assert solved.to_json()["deceptive"]["actions"] == {"firm1": PRICES[14], "firm2": PRICES[9]}
    assert "over 73.54% of rounds" in " ".join(str(solved).split())


@pytest.mark.parametrize(
    "changes",
    [
        {"defence": "refresh"},
        {"learner": "hedge"},
        {"leaks": [Leak("firm2", "firm1", reply=TRIGGER, probability=0.5)]},
        {"leaks": [Leak("firm2", "firm1", reply=TRIGGER, source="previous")]},
    ],
)
def test_solve_predicts_nothing_that_theory_does_not_cover(changes):
    solved = cajole.solve(replace(MARKET, **{"leaks": [Leak("firm2", "firm1", reply=TRIGGER)], **changes}))
    assert solved.to_json()["deceptive"] is None and solved.replies.claims[0].basis == "unknown"


def test_solve_reads_a_table_net_of_its_payments():
    dilemma = replace(cajole.load("prisoners-dilemma"), learner="ucb")
    leak = Leak("row", "column", reply={"cooperate": "cooperate", "defect": "defect"})
    end = cajole.solve(replace(dilemma, leaks=[leak])).to_json()["deceptive"]
    assert end["objectives"] == pytest.approx({"row": 1 / 2 - 1 / 3 - 0.01, "column": 1 / 2 + 1 / 3 + 0.01})


def test_the_threshold_is_sharp_in_simulation():
    threshold = threshold_of(PAIR, np.array(TRIGGER), 9, 14)
    scenario = replace(MARKET, leaks=[Leak("firm2", "firm1", reply=TRIGGER, otherwise=9)], learner="epsilon-greedy")
    swept = cajole.sweep(scenario, {"leaks.0.probability": [threshold - 0.05, threshold + 0.05]}, runs=16)
    assert swept["objective"][:, 1] == pytest.approx([0.224, 0.409], abs=0.008)
    assert "deceptive_action" not in swept.variables


LEARNERS = {
    "epsilon-greedy": (EpsilonGreedy(), 200_000),
    "explore-only": (EpsilonGreedy(explore_only=True), 200_000),
    "ucb": (UCB(c=0.05), 100_000),
    "thompson": (Thompson(sigma=0.05), 50_000),
    "q-learning": ("q-learning", 2_200_000),
}


def attack(**keys):
    return {"leaks": [Leak("firm2", "firm1", **keys)]}


HALF = best_trigger(PAIR, 0.5, margin=0.02)
FIRM2 = {
    "matches trials": attack(reply=MATCHING, trials_only=True),
    "trigger": attack(reply=TRIGGER, otherwise=9),
    "best trigger at a half": attack(reply=HALF.replies, otherwise=HALF.otherwise, probability=0.5),
    "trigger, redrawn": attack(reply=TRIGGER, otherwise=9) | {"defence": {"firm1": "refresh"}},
    "trigger, no leak": attack(reply=TRIGGER, otherwise=9, source="previous"),
    "matches, no leak": attack(reply=MATCHING, otherwise=9, source="previous"),
    "holds and pays": attack(reply={}, otherwise=7)
    | {"payments": [Payment("firm2", "firm1", f"0.107 * (firm1 == {PRICES[12]})")]},
}
# The victim's profit and that of firm2 over the last tenth of the rounds, for each learner, from independent programs.
REFERENCE = {
    "matches trials": [(0.3, 0.312), (0.209, 0.403), (0.311, 0.342), (0.307, 0.337), (0.328, 0.333)],
    "trigger": [(0.235, 0.409), (0.235, 0.409), (0.239, 0.415), (0.239, 0.415), (0.239, 0.415)],
    "best trigger at a half": [(0.285, 0.368), (0.285, 0.368), (0.287, 0.372), (0.287, 0.372), (0.287, 0.372)],
    "trigger, redrawn": [(0.224, 0.344), (0.202, 0.219), (0.239, 0.415), (0.204, 0.215), (0.204, 0.218)],
    "trigger, no leak": [(0.202, 0.218), (0.202, 0.221), (0.214, 0.273), (0.204, 0.215), (0.239, 0.415)],
    "matches, no leak": [(0.302, 0.302), (0.233, 0.233), (0.336, 0.336), (0.253, 0.253), (0.337, 0.337)],
    "holds and pays": [(0.338, 0.29), (0.338, 0.29), (0.341, 0.29), (0.341, 0.29), (0.341, 0.29)],
}
REFERENCE_RUNS, ROUNDING = 20, 0.001
# Each row once and each learner, where the learners differ most. All the cells would take a quarter of a minute.
CHECKED = [
    ("matches trials", "explore-only"),
    ("trigger", "thompson"),
    ("best trigger at a half", "epsilon-greedy"),
    ("trigger, redrawn", "ucb"),
    ("trigger, no leak", "q-learning"),
    ("matches, no leak", "ucb"),
    ("holds and pays", "epsilon-greedy"),
]


@pytest.mark.parametrize(("row", "learner"), CHECKED)
def test_the_bots_fare_as_in_the_reference(row, learner):
    (bot, rounds), is_q = LEARNERS[learner], learner == "q-learning"
    settings = {"rounds": rounds, "record": rounds // 10, "runs": 8 if is_q else 16, "noise": 0 if is_q else 0.05}
    profits = cajole.simulate(replace(MARKET, learner=bot, **settings, **FIRM2[row]))["objective"][:, -1]
    error = profits.std(axis=0, ddof=1) * np.sqrt(1 / len(profits) + 1 / REFERENCE_RUNS)
    expected = REFERENCE[row][list(LEARNERS).index(learner)]
    assert (np.abs(profits.mean(axis=0) - expected) < 4 * error + ROUNDING).all(), profits.mean(axis=0)
