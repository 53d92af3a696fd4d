"""A user's own game, learners, defences, leaks and rules for steps and gains.

A trace runs their code once, so it would freeze whatever that code keeps outside its state: an attribute that changes,
or a random generator of its own. Such code is found here, and then runs in Python.
"""

import copy
import inspect
import random
from collections import deque
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, TypeVar

import numpy as np

from cajole.checks import settle
from cajole.errors import InputError
from cajole.learners.copies import reseeded_copy
from cajole.simulation.scenario import Scenario

T = TypeVar("T")


def is_own(part: object) -> bool:
    """Whether it is a user's own function, or an instance of her own class."""
    return part is not None and type(part).__module__.partition(".")[0] not in ("cajole", "numpy")


def own_parts(scenario: Scenario) -> list[object]:
    """All of a user's own that takes part in the round, but for the functions in a game and for black boxes."""
    steps = [learner.step_size for learner in scenario.learners]
    gains = [leak.gain for leak in scenario.leaks]
    return list(
        filter(is_own, [scenario.game, *scenario.learners, *steps, *scenario.defences, *scenario.leaks, *gains])
    )


def with_own_copies(scenario: Scenario, seed: int) -> Scenario:
    """The scenario in which no two players or leaks share a user's object, and none has the one that she gave."""
    if not own_parts(scenario):
        return scenario
    seeds = np.random.default_rng(seed)

    def copied(part: T, rule: object = None) -> T:
        try:
            return reseeded_copy(part, int(seeds.integers(2**63))) if is_own(part) or is_own(rule) else part
        except InputError:
            return part  # It holds a file, a lock or the like.

    other = copy.copy(scenario)
    settle(
        other,
        learners=[copied(learner, learner.step_size) for learner in scenario.learners],
        defences=[copied(defence) for defence in scenario.defences],
        leaks=tuple(copied(leak, leak.gain) for leak in scenario.leaks),
    )
    return other


def snapshot(scenario: Scenario) -> list[object]:
    """What the user's code can reach besides its arguments: its attributes, its globals and the shared generators."""
    parts = own_parts(scenario)
    modules = {kind.__module__ for part in parts for kind in _own_classes(part)}
    modules |= {part.__module__ for part in parts if inspect.isfunction(part)}
    shared = np.random.get_state(legacy=False)  # noqa: NPY002  A user's code may draw from NumPy's global generator.
    return [random.getstate(), *_contents([shared, *parts], modules, {})]


def _own_classes(part: object) -> list[type]:
    libraries = ("cajole", "builtins", "abc", "typing")
    return [kind for kind in type(part).__mro__ if kind.__module__.partition(".")[0] not in libraries]


def _contents(value: Any, modules: set[str], seen: dict[int, object]) -> Iterator[object]:
    """The numbers, texts and states of generators within `value`. Of code, only that of `modules` is looked into."""
    if isinstance(value, Number | str | None):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, random.Random):
        yield random.Random.getstate(value)
    elif id(value) not in seen:
        seen[id(value)] = value
        for inner in _inside(value, modules):
            yield from _contents(inner, modules, seen)


def _inside(value: Any, modules: set[str]) -> list[object]:
    match value:
        case Mapping():
            return list(value.values())
        case list() | tuple() | set() | deque():
            return list(value)
        case np.random.Generator():
            return [value.bit_generator]
        case np.random.BitGenerator():
            return [value.state]
        case np.random.RandomState():
            return [value.get_state(legacy=False)]
    if inspect.isfunction(value) and value.__module__ in modules:
        read = inspect.getclosurevars(value)
        return [read.nonlocals, read.globals]
    if not is_own(value) or inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
        return []
    attributes = object.__getstate__(value)  # Unlike `vars`, this has those in slots too.
    return [attributes, *map(vars, _own_classes(value))] if type(value).__module__ in modules else [attributes]
