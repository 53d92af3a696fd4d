"""Scenarios that differ only in numbers, and so share one kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cajole.engine.symbolic import Symbolic, symbols
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Family:
    """A `scenario` that holds `symbols`, and a row of their `values` for each point.

    `build` makes the scenario of one such row. A plain scenario is a family of one point, and needs none.
    """

    scenario: Scenario
    symbols: Symbolic = field(default_factory=lambda: symbols("none", 0))
    values: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))
    build: Callable[[np.ndarray], Scenario] | None = None
    defaults: np.ndarray | None = None
    """The row of defaults, if it is known to be the same at every point."""

    def at(self, values: np.ndarray) -> Scenario:
        """The scenario at one point."""
        return self.build(values) if self.build else self.scenario
