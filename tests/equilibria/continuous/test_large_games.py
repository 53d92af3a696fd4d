import casadi
import numpy as np
import pytest

import cajole
from cajole.equilibria.continuous.derivatives import differentiate
from cajole.equilibria.continuous.matrices import LONG_CALL, Dense, solve_linear
from cajole.equilibria.continuous.stability import decay_rates


def test_the_factored_field_of_a_large_market_gives_the_closed_form():
    cost, gains = np.linspace(1, 1.1, 80), [-0.3, 0.0, 2.0]
    market = cajole.cournot(intercept=100, cost=cost, capacity=9)
    scenario = cajole.Scenario(market, [cajole.Leak("firm2", "firm1", 0.5)], radius=0.1)
    for gain, found in zip(gains, cajole.deceptive_equilibria(scenario, [[g] for g in gains]).actions, strict=True):
        slopes = 1 + np.diag([1 + gain] + [1] * 79)
        assert found == pytest.approx(np.linalg.solve(slopes, 100 - cost), abs=1e-10)


@pytest.mark.parametrize("seed", range(2))
def test_a_factored_jacobian_is_the_plain_one_where_aggregates_read_each_other(seed):
    random, size = np.random.default_rng(seed), 80
    owners = [f"owner{row % 8}" for row in range(size)]
    qualities, nests = random.uniform(1, 3, size), random.integers(4, size=size)
    market = cajole.nested_logit(differentiation=0.8, quality=qualities, cost=1, nesting=0.5, nest=nests, owner=owners)
    prices, payoffs = (each.column for each in market.traced[:2])
    direct, left, right = differentiate(payoffs, prices)
    both = casadi.Function("both", [prices], [direct + left @ right, casadi.jacobian(payoffs, prices)])
    factored, plain = both(random.uniform(1.5, 2.5, size))
    assert left.size2() and factored.full() == pytest.approx(plain.full(), abs=1e-12)


@pytest.mark.parametrize("least", [0.3, -1e-4])
def test_decay_rates_of_a_large_matrix_span_its_eigenvalues_and_miss_no_growth(least):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(250, 250))).Q
    rates = decay_rates(Dense((turn * np.linspace(least, 3, 250) @ turn.T)[None])).real
    assert [rates.min(), rates.max()] == pytest.approx([least, 3], rel=0.05)


def test_a_long_call_passes_on_its_answer_and_its_failure():
    matrices, right = np.eye(LONG_CALL) * np.array([2.0, 0.0])[:, None, None], np.ones((2, LONG_CALL, 1))
    solved, singular = solve_linear(matrices, right)
    assert (solved == 0.5).all() and np.isnan(singular).all()
