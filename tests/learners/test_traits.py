"""Nothing that is known of a rule passes to a subclass that changes it."""

import pytest

import cajole
from cajole.learners.no_regret import Hedge


def overriding(parent, method, through_mixin):
    members = {method: lambda self, *arguments: getattr(parent, method)(self, *arguments)}
    if through_mixin:
        return type("Mine", (type("Mixin", (), members), parent), {})
    return type("Mine", (parent,), members)


@pytest.mark.parametrize("through_mixin", [False, True])
@pytest.mark.parametrize(
    ("parent", "method", "trait"),
    [
        (Hedge, "weights", "no_regret"),
        (Hedge, "step_in", "mean_based"),
        (cajole.UCB, "aim", "explores"),
        (cajole.OnePoint, "step", "estimator"),
        (cajole.Baseline, "explore", "fresh_dithers"),
        (cajole.LeastSquares, "act", "fresh_dithers"),
        (cajole.Defence, "step", "surviving"),
        (cajole.Refresh, "redrawn", "surviving"),
        (cajole.Guard, "watch", "surviving"),
    ],
)
def test_a_changed_rule_claims_nothing(parent, method, trait, through_mixin):
    changed = overriding(parent, method, through_mixin)
    assert getattr(parent(), trait) is not None and getattr(changed(), trait) is None
    assert changed.name == "custom"
    assert getattr(type("Unchanged", (parent,), {})(), trait) == getattr(parent(), trait)


def test_a_new_step_keeps_what_is_known_of_the_dither():
    learner = overriding(cajole.Baseline, "step", through_mixin=False)()
    assert learner.fresh_dithers and learner.dither_memory(1, range(1)) == 0


def test_a_state_that_was_saved_under_a_parents_name_is_restored():
    agent = cajole.Agent(cajole.Box(0, 1), defence=overriding(cajole.Defence, "step", through_mixin=False)())
    state = agent.state()
    agent.restore({**state, "settings": {**state["settings"], "defence": "none"}})
    with pytest.raises(cajole.InputError, match="defence 'mask'"):
        agent.restore({**state, "settings": {**state["settings"], "defence": "mask"}})
