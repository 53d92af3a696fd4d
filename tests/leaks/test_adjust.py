from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole.engine import cuda
from cajole.engine.threads import Hardware
from cajole.simulation.family import Family
from cajole.simulation.simulator import EngineSimulator


def duopoly(money=1.0, output=1.0, gain=1.0, **settings):
    """Nash is 4 each. Under a coupling of K the victim makes 12 / (3 + 2 K)."""
    price = money / output
    market = cajole.cournot(intercept=13 * price, slope=price / output, cost=[price] * 2, capacity=12 * output)
    leak = cajole.Leak("firm2", "firm1", gain, source="played")
    return cajole.Scenario(market, [leak], **{"radius": 0.1 * output, "rounds": 30_000, "runs": 16} | settings)


def victims_output(scenario):
    return cajole.simulate(scenario).final_actions[:, 0].mean()


@pytest.mark.parametrize("learner", ["baseline", "two-point", "sinusoid"])
def test_adjust_undoes_a_leak_of_the_played_action_and_refresh_does_not(learner):
    attacked = duopoly(learner=learner)
    assert victims_output(replace(attacked, defence={"firm1": "refresh"})) == pytest.approx(2.4, abs=0.1)
    assert victims_output(replace(attacked, defence={"firm1": "adjust"})) == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("settings", [{"gain": 5.0}, {"gain": -0.5}, {"gain": 0.0}, {"noise": 0.3}])
def test_it_holds_at_any_strength_and_under_noise(settings):
    assert victims_output(duopoly(defence="adjust", **settings)) == pytest.approx(4, abs=0.15)


def test_it_does_not_depend_on_units():
    plain = victims_output(duopoly(defence="adjust", rounds=2_000))
    rescaled = victims_output(duopoly(1e-6, 1e4, defence="adjust", rounds=2_000))
    assert rescaled / 1e4 == pytest.approx(plain, rel=1e-6)


def test_watching_the_wrong_rival_is_no_defence():
    market = cajole.cournot(intercept=13, cost=[1, 1, 1], capacity=12)
    attacked = cajole.Scenario(market, [cajole.Leak("firm2", "firm1", 1.0)], radius=0.1, rounds=30_000, runs=16)
    for rival, output in {"firm2": 3, "firm3": 12 / 7}.items():
        defended = replace(attacked, defence={"firm1": {"name": "adjust", "rivals": [rival]}})
        assert victims_output(defended) == pytest.approx(output, abs=0.1)
    with pytest.raises(cajole.InputError, match="firm9"):
        replace(attacked, defence=cajole.Adjust("firm9"))


def test_a_live_agent_adjusts_for_the_actions_that_it_is_told():
    def end(**settings):
        agent = cajole.Agent(cajole.Box(0, 12), cajole.Baseline(cajole.Schedule(1, 20)), radius=0.1, seed=0, **settings)
        for own_dither in np.random.default_rng(0).choice([-1, 1], 2_000):
            (output,) = agent.ask()
            rival = 4 + 0.1 * (own_dither + agent.direction[0])
            agent.tell(output * (output + rival - 12), profile=[output, rival])
        return agent.action[0]

    assert end() == pytest.approx(8 / 3, abs=0.2)
    assert end(defence="adjust", rivals=1) == pytest.approx(4, abs=0.1)
    with pytest.raises(cajole.InputError, match="rivals"):
        end(defence="adjust")


def test_it_lowers_to_ptx():
    program = EngineSimulator(Family(duopoly(defence="adjust")), Hardware()).runner.program
    assert ".extern" not in cuda.ptx(program, "float64")
