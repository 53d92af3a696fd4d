"""The pages of the game between payers: its equilibria, and whether one profile of policies is one."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.units import number, with_error
from cajole.report.page import Page, Section, Table, Tone, Verdict
from cajole.report.pages.setting import reading_notes, scenario_text
from cajole.report.wording import cell, interval

if TYPE_CHECKING:
    from cajole.payments.payers.deviations import Deviations
    from cajole.payments.payers.game import PayersGame

TONES: dict[str, Tone] = {"equilibrium": "safe", "unknown": "caution", "not-an-equilibrium": "danger"}
MEASURES = {
    "simulation": "Payoffs are simulated means, with a margin of error that noise passes once in 370 times.",
    "cce": "Payoffs are ranges over the coarse correlated equilibria, and hold for all no-regret learners.",
}


def game_page(result: PayersGame) -> Page:
    players, sure = result.game.players, set(result.equilibria)
    sure_first = sorted(result.possible_equilibria, key=lambda picks: picks not in sure)
    rows = [
        [
            *(menu[pick].name for menu, pick in zip(result.menus, picks, strict=True)),
            *(_payoff_range(own[picks], result.by) for own in result.payoffs),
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
        reading_notes(result.scenario.game),
    ]
    return Page("The game between the payers", sections, None, scenario_text(result.scenario))


def deviations_page(result: Deviations) -> Page:
    rows = [
        [
            player.name,
            _payoff_range(player.before, result.by),
            "none better" if player.policy is present else player.policy.name,
            _payoff_range(player.after, result.by),
            cell(player.most_gain if math.isfinite(player.most_gain) else None),
        ]
        for player, present in zip(result.players, result.profile, strict=True)
    ]
    caption = "The last column is proved for the long run, over all policies and no-regret learners; a dash if unknown."
    table = Table(["", "payoff now", "best switch found", "payoff then", "most gain"], rows, caption)
    sections = [
        Section("outcome", "Each player's best switch", [table, MEASURES[result.by]]),
        reading_notes(result.scenario.game),
    ]
    verdict = Verdict(result.verdict, result.reason, TONES[result.verdict])
    return Page("Deviations from a profile of policies", sections, verdict, scenario_text(result.scenario))


def _payoff_range(ends: np.ndarray, by: str) -> str:
    """A payoff that is known to lie between two ends."""
    low, high = ends
    return with_error((low + high) / 2, (high - low) / 2) if by == "simulation" else interval(low, high, digits=4)
