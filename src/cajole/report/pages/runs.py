"""The page of a simulation."""

from cajole.report.page import Page
from cajole.simulation.runs import Runs


def page(result: Runs) -> Page:
    if "marginals" in result.variables:
        from cajole.report.pages import payment_simulation

        return payment_simulation.page(result)
    from cajole.report.pages import deception_simulation

    return deception_simulation.page(result)
