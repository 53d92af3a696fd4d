"""Every kind of game with every learner that suits it: compiled and plain, whole and resumed, on a CPU and as PTX."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Auction, Ball, ContinuousGame, FiniteGame, JointValues, Leak, Menu, Payment, Player, Scenario
from cajole.engine import cuda
from cajole.engine.runners import Interpreted
from cajole.engine.threads import Hardware
from cajole.leaks.defences import Delay, Refresh
from cajole.learners.catalogue import LEARNERS
from cajole.simulation.family import Family
from cajole.simulation.simulate import simulate_scenario
from cajole.simulation.simulator import EngineSimulator

ROUNDS = 40


class Loyalty(cajole.Game):
    """A user's own game with a state: customers drift to whoever was cheaper."""

    names = ("north", "south")

    def __init__(self, actions):
        self.sets = (actions, actions)

    def init(self):
        return {"share": 0.5}

    def step(self, state, values, prices):
        share = 0.9 * state["share"] + 0.1 / (1 + np.exp(3.1 * prices[0] - 2.9 * prices[1]))
        sales = np.array([share, 1 - share]) * (2.3 - prices)
        return {"share": share}, prices * sales, {"sales": sales.sum()}


def random_table():
    return FiniteGame(np.random.default_rng(0).normal(size=(3, 2, 3, 4)))


def on_balls():
    return ContinuousGame(
        [
            Player("a", Ball([0, 0], 2), cost=lambda a, b: a @ a + a @ b - a[0]),
            Player("b", Ball([0, 0], 2), payoff=lambda a, b: b[1] - b @ b + 0.5 * a @ b),
        ]
    )


def on_totals():
    sets = {"a": cajole.Simplex(3, 1.0, caps=[0.7, 0.6, 0.5]), "b": cajole.Budget(3, 1.0, caps=[0.6, 0, 0.9])}
    players = [cajole.Player(name, actions) for name, actions in sets.items()]
    return cajole.ContinuousGame(players, costs=lambda a, b: [a @ (a + b), b @ (a + b - 1)])


def shared_by_bids(bids):
    return (bids + 0.13) / (bids + 0.13).sum(), 0.37 * bids


def market():
    return cajole.logit(differentiation=0.25, quality=[2, 2.1], cost=[1, 0.9])


SCENARIOS = {
    "table": lambda: Scenario(random_table(), [Payment(1, 2, "0.31 * (a2 == 1) + 0.013 * a3")]),
    "first-price": lambda: Scenario(Auction([1.03, 0.71], tick=0.2), [Payment(1, 2, "0.13 * (b2 == 0)")]),
    "random-values": lambda: Scenario(
        Auction([{0.43: 0.3, 1.07: 0.7}, 0.83], "second-price", tick=0.2, reserve=0.11, ties="random")
    ),
    "slots-budgets": lambda: Scenario(
        Auction(
            JointValues([[0.43, 0.91], [1.07, 0.61], [1.07, 0.91]]), "gsp", 0.3, slots=[1.3, 0.47], budgets=[2.9, 4.1]
        ),
        [Payment(1, 2, "0.11 * w1 * sqrt(v1 - b1) + 0.07 * (b2 == 0)")],
    ),
    # Many offers earn the same here. Binary fractions keep those ties exact, however a product is rounded.
    "power": lambda: Scenario(
        Auction(None, "uniform-price", 1, ties="random", costs=[1.25, 1.75], capacities=[5, 3], demand=6.5, ceiling=4)
    ),
    "own-rule": lambda: Scenario(Auction([1.03, 0.71], shared_by_bids, tick=0.3)),
    "market": lambda: Scenario(market(), [Leak("firm1", "firm2", 0.5), Payment("firm1", "firm2", "0.01 * firm2")]),
    "balls": lambda: Scenario(on_balls(), noise=0.1),
    "totals": lambda: Scenario(on_totals(), [Leak("a", "b", 0.3)]),
    "shared-limit": lambda: Scenario(cajole.Priced(market(), [cajole.Constraint("cap", "firm1 + firm2 <= 2.6")])),
    "grid": lambda: Scenario(market(), [Payment("firm2", "firm1", "0.02 * firm1")], grid=4, noise=0.01),
    "replies": lambda: Scenario(
        market(),
        [
            Leak("firm2", "firm1", probability=0.7, reply=[0, 0, 1, 2]),
            Leak("firm1", "firm2", reply={3: 1}, source="previous"),
        ],
        grid=4,
        defence={"firm1": Refresh(0.5), "firm2": Delay(2)},
        noise=0.01,
    ),
    "replies-to-bids": lambda: Scenario(
        Auction([{0.43: 0.3, 1.07: 0.7}, {0.61: 0.5, 0.83: 0.5}, 0.47], tick=0.2, names=["a", "b", "c"]),
        [Leak("b", "a", reply=[1, 2, 3, 4, 4, 4], otherwise=1), Leak("b", "c", reply=[1, 2, 3], source="played")],
    ),
    "own-menus": lambda: Scenario(Loyalty(Menu([0.7, 1.0, 1.6]))),
    "own-boxes": lambda: Scenario(Loyalty(cajole.Box(0.5, 2))),
}


def suits(learner, game):
    try:
        SCENARIOS[game]().with_learner(learner)
    except cajole.InputError:
        return False
    return True


@pytest.fixture(
    params=[(game, learner) for game in SCENARIOS for learner in LEARNERS if suits(learner, game)], ids="-".join
)
def scenario(request):
    game, learner = request.param
    return replace(SCENARIOS[game](), learner=learner, rounds=ROUNDS, runs=3, seed=5)


def test_the_compiled_round_is_the_plain_one_and_lowers_to_ptx(scenario):
    simulator = EngineSimulator(Family(scenario), Hardware(1), tally=True)
    assert simulator.slow_path is None
    assert ".entry run(" in cuda.ptx(simulator.runner.program, "float64")
    marks = np.array([7, ROUNDS])
    _, compiled = simulator.advance(simulator.start(range(3)), marks)
    simulator.runner = Interpreted(simulator.round_with(simulator.numbers[0]))
    _, plain = simulator.advance(simulator.start(range(3)), marks)
    for found, expected in zip(compiled, plain, strict=True):
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-7, atol=1e-7, err_msg=name)


def test_a_saved_run_goes_on_as_if_unbroken(scenario, tmp_path):
    simulate_scenario(scenario, until=17).save(tmp_path / "part.nc")
    resumed, whole = cajole.simulate(scenario, resume=tmp_path / "part.nc"), cajole.simulate(scenario, threads=1)
    assert resumed.variables.keys() == whole.variables.keys()
    for name in whole.variables:
        np.testing.assert_array_equal(resumed[name], whole[name], err_msg=name)
    assert resumed.to_json() == whole.to_json()


def test_learners_on_a_grid_and_off_it_share_a_market():
    scenario = Scenario(market(), grid={"firm1": 9}, rounds=4000, runs=8)
    actions = cajole.simulate(scenario).final_actions.mean(axis=0)
    step = np.ptp(scenario.played.sets[0].values) / 8
    np.testing.assert_allclose(actions, cajole.solve(scenario).nash.actions, atol=step)
