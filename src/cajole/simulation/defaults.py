"""The defaults that come from the game: step sizes in a convex set, and the scale of payoffs on a menu.

They differ between the points of a family, so they are inputs of the kernel, and one kernel serves all points.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cajole.engine.tree import flatten
from cajole.simulation.family import Family
from cajole.simulation.scales import payoff_scales
from cajole.simulation.scenario import Scenario


def blank_defaults(scenario: Scenario) -> dict[str, Any]:
    """Ones in the shape of the defaults that the scenario needs. Scales have a first axis over private values."""
    game, blank = scenario.played, dict[str, Any]()
    if _needs_steps(scenario):
        blank |= {"step": np.ones(game.dimension), "offset": 1.0}
    blank["scales"] = [
        {name: np.ones((len(chances), size) if name == "means" else len(chances)) for name in learner.scales}
        for learner, chances, size in zip(scenario.learners, game.contexts, game.shape, strict=True)
    ]
    blank["calibrated"] = [dict.fromkeys(learner.calibrated, 1.0) for learner in scenario.learners]
    return blank


def default_rows(family: Family) -> np.ndarray:
    """The defaults at each point of the family, each flattened to a row."""
    scenario, parts = family.scenario, [np.zeros((len(family.values), 0))]
    if _needs_steps(scenario):
        from cajole.deception.theory.steps import default_schedules

        parts += default_schedules(replace(family, scenario=scenario.on_convex_sets(paid=False)))
    if any(learner.scales for learner in scenario.learners):
        like = blank_defaults(scenario)["scales"]
        parts.append(np.array([flatten(payoff_scales(family.at(values)), like) for values in family.values]))
    if any(learner.calibrated for learner in scenario.learners):
        like = blank_defaults(scenario)["calibrated"]
        parts.append(np.array([flatten(_calibrations(family.at(values)), like) for values in family.values]))
    return np.column_stack(parts)


def _calibrations(scenario: Scenario) -> list[Mapping[str, float]]:
    return [learner.calibrate(scenario.game, player) for player, learner in enumerate(scenario.learners)]


def _needs_steps(scenario: Scenario) -> bool:
    pairs = zip(scenario.learners, scenario.played.sets, strict=True)
    return any(learner.step_size is None and not actions.finite for learner, actions in pairs)
