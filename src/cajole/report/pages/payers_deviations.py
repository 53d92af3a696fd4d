"""The page that says whether a profile of policies is an equilibrium."""

import math

from cajole.payments.payers.deviations import Deviations
from cajole.payments.payers.game import rounding
from cajole.report.page import Page, Section, Table, Verdict, number
from cajole.report.pages.payers_game import MEASURES, interval


def page(result: Deviations) -> Page:
    names, least = result.scenario.game.players, rounding(result.scenario)
    rows = [
        [
            name,
            interval(player.before, result.by),
            player.policy.name if player.policy is not current else "none better",
            interval(player.after, result.by),
            number(player.most_gain * (player.most_gain > least), 4) if math.isfinite(player.most_gain) else "-",
        ]
        for name, player, current in zip(names, result.players, result.profile, strict=True)
    ]
    caption = "The last column is proved for the long run, over all policies and no-regret learners; a dash if unknown."
    table = Table(["", "payoff now", "best switch found", "payoff then", "most gain"], rows, caption)
    sections = [Section("outcome", "Each player's best switch", [table, MEASURES[result.by]])]
    return Page("Deviations from a profile of policies", sections, _verdict(result), result.scenario.toml())


def _verdict(result: Deviations) -> Verdict:
    tolerance = number(result.tolerance)
    if result.verdict == "equilibrium":
        return Verdict(result.verdict, f"No player can gain more than {tolerance} by any other policy.", "safe")
    if result.verdict == "unknown":
        sentence = f"No switch was found that surely gains more than {tolerance}, and none is ruled out."
        return Verdict(result.verdict, sentence, "caution")
    name, player = max(zip(result.scenario.game.players, result.players, strict=True), key=lambda p: p[1].sure_gain)
    return Verdict(result.verdict, f"By switching, {name} gains at least {number(player.sure_gain, 3)}.", "danger")
