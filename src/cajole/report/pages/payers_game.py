"""The page of the game between the payers."""

import numpy as np

from cajole.auditing.units import number, with_error
from cajole.payments.payers.game import PayersGame
from cajole.report.page import Page, Section, Table
from cajole.report.pages.finite_solution import interval, scenario_text

MEASURES = {
    "simulation": "Payoffs are simulated means, with a margin of error that noise passes once in 370 times.",
    "cce": "Payoffs are ranges over the coarse correlated equilibria, and hold for all no-regret learners.",
}


def page(result: PayersGame) -> Page:
    players, sure = result.game.players, set(result.equilibria)
    sure_first = sorted(result.possible_equilibria, key=lambda picks: picks not in sure)
    rows = [
        [
            *(menu[pick].name for menu, pick in zip(result.menus, picks, strict=True)),
            *(payoff_range(own[picks], result.by) for own in result.payoffs),
            "yes" if picks in sure else "perhaps",
        ]
        for picks in sure_first
    ]
    columns = [*players, *(f"payoff of {player}" for player in players), "equilibrium"]
    found = Table(columns, rows) if rows else "No pure profile is an equilibrium."
    sizes = " x ".join(str(len(menu)) for menu in result.menus)
    scope = f"Players choose among {sizes} policies, and switch for a gain above {number(result.tolerance)}."
    sections = [
        Section("outcome", "Pure equilibria", [found, *result.claims]),
        Section("assumptions", "Assumptions", [scope, MEASURES[result.by]]),
    ]
    return Page("The game between the payers", sections, None, scenario_text(result.scenario))


def payoff_range(ends: np.ndarray, by: str) -> str:
    """A payoff that is known to lie between two ends."""
    low, high = ends
    return with_error((low + high) / 2, (high - low) / 2) if by == "simulation" else interval(low, high, digits=4)
