"""The runs, radii and starts that the audit of a market settles before it simulates."""

from dataclasses import replace

import numpy as np

from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python, size_of

ROUNDS_IN_ALL = 1_600_000
"""By default, an audit has as many runs as make up so many rounds. Gains are then good to about half a per cent."""
FEWEST_RUNS, MOST_RUNS = 16, 256
MANY_COORDINATES, RUNS_FOR_MANY = 20, 8
"""From so many coordinates on, a round is slow, and the default is fewer runs."""


def sized_market(scenario: Scenario) -> Scenario:
    """The scenario with its default runs, radii and starts stated, so that all trials share them."""
    if scenario.runs is None and not runs_python(scenario):
        runs = int(np.clip(ROUNDS_IN_ALL // size_of(scenario)[0], FEWEST_RUNS, MOST_RUNS))
        scenario = replace(scenario, runs=runs if scenario.game.dimension < MANY_COORDINATES else RUNS_FOR_MANY)
    # Default radii make way for the stated leaks, and honest play must have the same ones.
    return scenario.pinned()
