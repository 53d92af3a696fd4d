"""The page that says whether a profile of policies is an equilibrium."""

import math
from typing import Literal

from cajole.payments.payers.deviations import Deviations
from cajole.report.page import Page, Section, Table, Verdict
from cajole.report.pages.finite_solution import scenario_text
from cajole.report.pages.payers_game import MEASURES, payoff_range
from cajole.report.wording import cell

TONES: dict[str, Literal["danger", "caution", "safe"]] = {
    "equilibrium": "safe",
    "unknown": "caution",
    "not-an-equilibrium": "danger",
}


def page(result: Deviations) -> Page:
    rows = [
        [
            player.name,
            payoff_range(player.before, result.by),
            "none better" if player.policy is present else player.policy.name,
            payoff_range(player.after, result.by),
            cell(player.most_gain if math.isfinite(player.most_gain) else None),
        ]
        for player, present in zip(result.players, result.profile, strict=True)
    ]
    caption = "The last column is proved for the long run, over all policies and no-regret learners; a dash if unknown."
    table = Table(["", "payoff now", "best switch found", "payoff then", "most gain"], rows, caption)
    sections = [Section("outcome", "Each player's best switch", [table, MEASURES[result.by]])]
    verdict = Verdict(result.verdict, result.reason, TONES[result.verdict])
    return Page("Deviations from a profile of policies", sections, verdict, scenario_text(result.scenario))
