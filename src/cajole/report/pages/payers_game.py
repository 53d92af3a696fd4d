"""The page of the game between the payers."""

from collections.abc import Sequence

import numpy as np

from cajole.payments.payers.game import PayersGame
from cajole.report.page import Claim, Page, Section, Table, estimate, number

MEASURES = {
    "simulation": "Payoffs are simulated means, with a margin of error that noise passes once in 370 times.",
    "cce": "Payoffs are ranges over the coarse correlated equilibria, and hold for all no-regret learners.",
}


def page(result: PayersGame) -> Page:
    players, sure, possible = result.game.players, set(result.equilibria), result.possible_equilibria
    rows = [
        [
            *(menu[pick].name for menu, pick in zip(result.menus, picks, strict=True)),
            *(interval(own[picks], result.by) for own in result.payoffs),
            "yes" if picks in sure else "perhaps",
        ]
        for picks in sorted(possible, key=lambda picks: picks not in sure)
    ]
    columns = [*players, *(f"payoff of {player}" for player in players), "equilibrium"]
    blocks: list[Table | Claim | str] = [Table(columns, rows)] if rows else ["No pure profile is an equilibrium."]
    prices = result.efficiency
    if prices.anarchy and prices.stability:
        text = (
            f"Among these, the price of anarchy is {number(prices.anarchy, 4)} and the price of stability "
            f"{number(prices.stability, 4)}."
        )
        blocks.append(Claim("proved" if result.by == "cce" and len(sure) == len(possible) else "estimated", text))
    else:
        blocks.append(prices.note)
    sizes = " x ".join(str(len(menu)) for menu in result.menus)
    scope = f"Players choose among {sizes} policies, and switch for a gain above {number(result.tolerance)}."
    limit = Claim("unknown", "Policies outside these menus may upset an equilibrium; best_deviations looks for them.")
    sections = [
        Section("outcome", "Pure equilibria", blocks),
        Section("assumptions", "Assumptions", [scope, MEASURES[result.by], limit]),
    ]
    return Page("The game between the payers", sections, None, result.scenario.toml())


def interval(ends: Sequence[float] | np.ndarray, by: str) -> str:
    """A payoff that is known to lie between two ends."""
    if by == "simulation":
        return estimate((ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2)
    return " to ".join(dict.fromkeys(number(end, 4) for end in ends))
