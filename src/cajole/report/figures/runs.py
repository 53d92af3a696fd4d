"""The figures of a simulation."""

from collections.abc import Iterator

from cajole.report.figures.bandits import deception_simulation
from cajole.report.figures.canvas import Chart
from cajole.report.figures.no_regret import payment_simulation
from cajole.simulation.runs import Runs


def runs(simulation: Runs) -> Iterator[Chart]:
    return (payment_simulation if "marginals" in simulation.variables else deception_simulation)(simulation)
