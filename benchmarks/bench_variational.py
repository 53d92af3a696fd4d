"""The equilibrium solver, tracing included, against NashOpt's `GNEP`, compilation included.

NashOpt runs in the interpreter that NASHOPT_PYTHON names, or else in this one, and takes minutes. Run as a script, this
file is that side of the comparison.
"""

import importlib.util
import json
import os
import subprocess
import sys
import time
from itertools import permutations

import numpy as np

PLAYERS, GOODS, CAPACITY = 50, 10, 2.0
ACCURACY = 1e-9


def costs(numpy):
    """Firms that sell ten goods at prices that fall smoothly, with costs of production that link the goods."""
    random = np.random.default_rng(0)
    demand = random.uniform(20, 30, GOODS)

    def firm(index):
        unit_cost, mixing = random.uniform(2, 10, GOODS), random.normal(size=(GOODS, GOODS)) / GOODS**0.5

        def cost(x):
            outputs = x.reshape(PLAYERS, GOODS)
            own, price = outputs[index], demand / numpy.sqrt(1 + outputs.sum(axis=0) / 10)
            return own @ (unit_cost - price) + own @ own / 2 + numpy.log(1 + numpy.exp(mixing @ own)).sum()

        return cost

    return [firm(index) for index in range(PLAYERS)]


def solve_with_nashopt():
    import jax.numpy
    from nashopt import GNEP

    size, start = PLAYERS * GOODS, time.process_time()
    problem = GNEP([GOODS] * PLAYERS, costs(jax.numpy), lb=np.zeros(size), ub=np.full(size, CAPACITY))
    found = problem.solve(x0=np.full(size, CAPACITY / 2), tol=ACCURACY, verbose=0)
    print(json.dumps({"seconds": time.process_time() - start, "actions": np.asarray(found.x).tolist()}))


def rows():
    from harness import Row, seconds

    import cajole
    from cajole.deception.theory.equilibrium import family_equilibria
    from cajole.engine.symbolic import symbols
    from cajole.equilibria.continuous.nash import nash_equilibria
    from cajole.simulation.family import Family

    def solve():
        box = cajole.Box(np.zeros(GOODS), CAPACITY)
        game = cajole.ContinuousGame([cajole.Player(f"f{i}", box, cost=cost) for i, cost in enumerate(costs(np))])
        return nash_equilibria(game).first.actions

    python = os.environ.get("NASHOPT_PYTHON") or (importlib.util.find_spec("nashopt") and sys.executable)
    name, baseline = "NashOpt GNEP", None
    if python:
        report = subprocess.run([python, __file__], capture_output=True, check=True, text=True).stdout
        peer = json.loads(report.splitlines()[-1])
        baseline = peer["seconds"]
        name += f" (answers differ by {np.abs(solve() - peer['actions']).max():.0e})"
    ours = seconds(solve, clock=time.process_time)
    yield Row("Nash equilibrium, 50 players x 10 coordinates, nonlinear", ours, "s", name, baseline, 20)

    def sweep():
        example, gain = cajole.load("resource-allocation"), symbols("gain", 1)
        scenario = cajole.Scenario(example.game, [cajole.Leak("player2", "player1", gain[0])])
        assert family_equilibria(Family(scenario, gain, np.linspace(-1, 5, 10_000)[:, None]))[
            "deceptive_converged"
        ].all()

    yield Row("Both equilibria at 10,000 gains, 2 players", seconds(sweep, clock=time.process_time), "s")

    def markets():
        demand = symbols("demand", 1)
        firms = [cajole.Player(q, cajole.Box(0, 10), payoff=f"{q} * (demand - a - b) - {q}^3 / 10") for q in "ab"]
        scenario = cajole.Scenario(cajole.ContinuousGame(firms, {"demand": demand[0]}), [cajole.Leak("b", "a", 0.5)])
        assert family_equilibria(Family(scenario, demand, np.linspace(5, 15, 10_000)[:, None]))["nash_converged"].all()

    yield Row("Both equilibria of 10,000 markets, each checked", seconds(markets, clock=time.process_time), "s")

    def stepped():
        random, total = np.random.default_rng(0), "a + b + c + d"
        costs = [" + ".join(f"4 * max({q} - {limit:.0f}, 0)" for limit in random.uniform(0, 15e3, 6)) for q in "abcd"]
        firms = [
            cajole.Player(q, cajole.Box(0, 3e4), payoff=f"{q} * (200 - 0.004 * ({total})) - ({cost})")
            for q, cost in zip("abcd", costs, strict=True)
        ]
        leaks = [cajole.Leak(*pair, 0.0) for pair in permutations("abcd", 2)]
        gains = np.kron(np.eye(len(leaks)), np.linspace(0.1, 8, 40)[:, None])
        assert cajole.rest_points(cajole.Scenario(cajole.ContinuousGame(firms), leaks), gains).stable.all()

    yield Row("Rest points of 480 attacks, 4 firms with stepped costs", seconds(stepped, clock=time.process_time), "s")

    for firms in (5, 100, 1000):

        def whole(firms=firms):
            game = cajole.cournot(
                intercept=100, slope=100 / firms, cost=np.linspace(10, 10 + 50 / firms, firms), capacity=2
            )
            cajole.solve(cajole.Scenario(game, [cajole.Leak("firm2", "firm1", 0.5)]))

        yield Row(f"`solve`, Cournot with {firms:,} firms and a leak", seconds(whole, 1, time.process_time), "s")


if __name__ == "__main__":
    solve_with_nashopt()
