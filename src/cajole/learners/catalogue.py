"""The built-in learners by name, and a learner from whatever a user gives for one."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cajole.documents import build, build_named
from cajole.errors import InputError, at, listing
from cajole.learners.bandits import UCB, EpsilonGreedy, Thompson
from cajole.learners.bidders import Pacing, Truthful
from cajole.learners.black_box import BlackBoxLearner, is_agent
from cajole.learners.checked import check_traits
from cajole.learners.gradient import GRADIENT_RULES
from cajole.learners.learner import Learner
from cajole.learners.least_squares import LeastSquares
from cajole.learners.no_regret import RULES, FiniteLearner
from cajole.learners.q_learning import QLearning
from cajole.learners.schedules import Schedule

LEARNERS: dict[str, Callable[..., Learner]] = {
    **GRADIENT_RULES,
    **{kind.name: kind for kind in (EpsilonGreedy, UCB, Thompson, QLearning, LeastSquares, Truthful, Pacing)},
    **{name: partial(FiniteLearner, name) for name in RULES},
}


def as_learner(given: Any, actions: Any) -> Learner:
    """The learner for a player with the set `actions`.

    Args:
        given: A `Learner`; a name; settings such as `{"name": "hedge", "step": 4}`; an object with `ask` and `tell`, or
            a function that makes one; or None. Without a name it is "hedge" on a menu and "baseline" in a convex set.
        actions: Her action set.

    Raises:
        InputError: If `given` is none of these, or cannot play in such a set.
    """
    learner = _made(given, default_learner(finite=actions.finite))
    check_traits(learner)
    if learner.finite is True and not actions.finite:
        raise InputError(f"the learner {learner.name} picks from a list of actions. Give her one, as in `grid = 15`.")
    if learner.finite is False and actions.finite:
        raise InputError(
            f"the learner {learner.name} dithers a continuous action, and hers come from a list. "
            "Choose another learner, or leave out any grid."
        )
    return learner


def default_learner(*, finite: bool) -> str:
    return "hedge" if finite else "baseline"


def _made(given: Any, default: str) -> Learner:
    if isinstance(given, Learner):
        return given
    if isinstance(given, Mapping) and isinstance(given.get("step_size"), Mapping):
        with at("learner: step_size"):
            given = {**given, "step_size": build(Schedule, given["step_size"])}
    if given is None or isinstance(given, str | Mapping):
        return build_named("learner", given, LEARNERS, default)
    if isinstance(given, type) and issubclass(given, Learner):
        if missing := sorted(given.__abstractmethods__):
            raise InputError(f"the learner {given.__name__} lacks {listing(missing, 'and')}. Define them.")
        raise InputError(f"{given.__name__} is a class. Give a learner made from it: {given.__name__}().")
    if is_agent(given) or callable(given):
        return BlackBoxLearner(given)
    raise InputError(f"expected a learner, the name of one, or an object with ask() and tell(), got {given!r:.60}.")
