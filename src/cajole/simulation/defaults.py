"""The defaults that come from the game: steps, radii and starts in a convex set, and the scale of payoffs on a menu.

They differ between the points of a family, so they are inputs of the kernel, and one kernel serves all points.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cajole.engine.tree import flatten
from cajole.simulation.family import Family
from cajole.simulation.probing import probing_at
from cajole.simulation.scales import payoff_scales
from cajole.simulation.scenario import Scenario


def blank_defaults(scenario: Scenario, *, varied: bool = False) -> dict[str, Any]:
    """Ones in the shape of the defaults that the scenario needs. Scales have a first axis over private values.

    Radii and starts are among them only if the scenario is `varied`, so that they may differ from point to point.
    """
    game, blank = scenario.played, dict[str, Any]()
    if _needs_steps(scenario):
        blank |= {"step": np.ones(game.dimension), "offset": 1.0}
    if varied and scenario.has_default_probing:
        blank |= {"radius": np.ones(game.dimension), "start": np.ones(game.dimension)}
    blank["scales"] = [
        {name: np.ones((len(chances), size) if name == "means" else len(chances)) for name in learner.scales}
        for learner, chances, size in zip(scenario.learners, game.contexts, game.shape, strict=True)
    ]
    blank["calibrated"] = [dict.fromkeys(learner.calibrated, 1.0) for learner in scenario.learners]
    return blank


def default_rows(family: Family) -> np.ndarray:
    """The defaults at each point of the family, each flattened to a row."""
    scenario, symbols, values = family.scenario, family.symbols, family.values
    if family.defaults is not None:
        return np.tile(family.defaults, (len(values), 1))
    blank = blank_defaults(scenario, varied=bool(symbols.size))
    if not len(values):
        return np.zeros((0, flatten(blank, blank).size))
    found: dict[str, np.ndarray] = {}
    if blank.keys() & {"step", "radius"}:
        probing = probing_at(scenario, symbols, values)
        found |= {"radius": probing.radii, "start": probing.starts}
    if "step" in blank:
        # The solvers are loaded only when a default is asked for.
        from cajole.simulation.steps import default_schedules

        scales, offsets = default_schedules(scenario, symbols, values, probing)
        found |= {"step": scales, "offset": offsets[:, None]}
    parts = [np.zeros((len(values), 0))]
    parts += [np.broadcast_to(found[name], (len(values), found[name].shape[1])) for name in blank if name in found]
    if any(learner.scales for learner in scenario.learners):
        like = blank_defaults(scenario)["scales"]
        parts.append(np.array([flatten(payoff_scales(family.at(values)), like) for values in family.values]))
    if any(learner.calibrated for learner in scenario.learners):
        like = blank_defaults(scenario)["calibrated"]
        parts.append(np.array([flatten(_calibrations(family.at(values)), like) for values in family.values]))
    return np.column_stack(parts)


def with_defaults(scenario: Scenario, defaults: Mapping[str, Any]) -> Scenario:
    """The scenario that plays with any radii and starts among `defaults`, which are shaped as `blank_defaults`."""
    return scenario.probing_with(defaults["radius"], defaults["start"]) if "radius" in defaults else scenario


def _calibrations(scenario: Scenario) -> list[Mapping[str, float]]:
    return [learner.calibrate(scenario.game, player) for player, learner in enumerate(scenario.learners)]


def _needs_steps(scenario: Scenario) -> bool:
    pairs = zip(scenario.learners, scenario.played.sets, strict=True)
    return any(learner.step_size is None and not actions.finite for learner, actions in pairs)
