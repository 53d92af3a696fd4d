"""Whether a profile of policies is an equilibrium among all policies: the best switch found, and a bound on any."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.auditing.trials import Trials
from cajole.auditing.units import Units
from cajole.checks import as_number
from cajole.engine.threads import hardware_for
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.games.game import Game
from cajole.payments.auctions.rivalry import by_strength
from cajole.payments.families import NOTHING, Policy, list_of
from cajole.payments.payers.ceiling import has_ceiling, payoff_ceiling
from cajole.payments.payers.counters import counters
from cajole.payments.payers.outcomes import AS_GIVEN, Measure, Menus, Outcome, Outcomes, by_player, policies_in
from cajole.payments.profiles import payments_of, refund_policy, stated_profile, switched
from cajole.payments.race import FINAL_RUNS, race_on
from cajole.payments.search import checked_trials
from cajole.payments.tuning import default_families
from cajole.results import Result
from cajole.simulation.scenario import Scenario, as_scenario

# Bidders below the top two, who may be many and seldom win, get this share of the trials.
WEAK_BIDDERS_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Deviation:
    """One player's best switch found.

    Attributes:
        name: Her name.
        policy: What she switches to. It is her present policy if none is better.
        before: The low and the high end of her payoff now.
        after: The same after the switch.
        most_gain: What no policy within the cap can gain her, with any no-regret learners. Infinity if unknown.
    """

    name: str
    policy: Policy
    before: np.ndarray
    after: np.ndarray
    most_gain: float

    @property
    def sure_gain(self) -> float:
        """The least that the switch gains her."""
        return float(self.after[0] - self.before[1])


@dataclass(frozen=True, eq=False, repr=False)
class Deviations(Result):
    """Each player's best switch from a profile of policies.

    Attributes:
        scenario: What is played.
        profile: Each player's policy before any switch.
        by: How payoffs were found: "simulation" or "cce".
        tolerance: The most that a switch may gain in an equilibrium.
        players: Each player's best switch, in the game's order.
        verdict: "not-an-equilibrium", "equilibrium" (proved, within the tolerance) or "unknown".
        reason: Why, in a sentence.
    """

    kind = "payers_deviations"

    scenario: Scenario
    profile: Sequence[Policy]
    by: Measure
    tolerance: float
    players: Sequence[Deviation]
    verdict: str
    reason: str

    def summary(self) -> dict[str, Any]:
        players = [{**vars(player), "policy": player.policy.name} for player in self.players]
        return {"verdict": self.verdict, "by": self.by, "tolerance": self.tolerance, "players": players}


def best_deviations(
    scenario: Scenario | Game,
    profile: Sequence[Policy] | Mapping[str, Policy] | None = None,
    menus: Menus | None = None,
    *,
    by: Measure = "simulation",
    tolerance: float = 0.0,
    trials: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> Deviations:
    """Look for each player's best switch from a profile of policies.

    Each who may pay tries her menu, refunds, counter-payments, and members of the default families.

    Args:
        scenario: A scenario, or a bare game with its default learners. Payments are cut at its `cap`.
        profile: Each player's policy, in a list or a dictionary by name. By default, the scenario's payments.
        menus: More policies and families for each player to try, likewise.
        by: With "cce", a switch is worth what it guarantees. With "simulation", it is chosen and measured on
            different random numbers.
        tolerance: A switch counts only if it gains more than this, the epsilon of an epsilon-equilibrium.
        trials: About how many members of the default families each tries: by default 60, or 12 against a black box.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".

    Returns:
        The best switch of each player, a bound on any, and whether the profile is an equilibrium.

    Raises:
        InputError: If a player's policy holds another's payments.
    """
    scenario, hardware = as_scenario(scenario), hardware_for(threads, device)
    tolerance, trials = as_number(tolerance, "the tolerance", 0), checked_trials(scenario, trials)
    given = stated_profile(scenario) if profile is None else by_player(scenario, profile, NOTHING, "a policy")
    policies = list_of(Policy, given, "a Policy(name, payments)")
    offered = policies_in(scenario, menus or {})

    measured = Outcomes(scenario, by, hardware)
    for_search = replace(scenario, seed=Trials(scenario, hardware).search_seed(), runs=FINAL_RUNS, record=None)
    searched, now, players = Outcomes(for_search, by, hardware), measured(policies), []
    for player, name in enumerate(scenario.game.names):
        best, most_gain = policies[player], 0.0
        if scenario.may_pay(name):
            best = _best_switch(searched, policies, player, now, offered[player], trials)
            most_gain = _most_gain(measured, policies, player)
        after = measured(switched(policies, player, best)).payoffs[player]
        players.append(Deviation(name, best, now.payoffs[player], after, most_gain))
    verdict, reason = _verdict(scenario, players, by, tolerance, measured.resolutions)
    if measured.is_estimated:
        reason = f"{reason} {AS_GIVEN}"
    return Deviations(scenario, policies, by, tolerance, players, verdict, reason)


def _best_switch(
    outcomes: Outcomes, profile: Sequence[Policy], player: int, now: Outcome, menu: Sequence[Policy], trials: int
) -> Policy:
    scenario = outcomes.scenario

    def worth(policy: Policy) -> float:
        return float(outcomes(switched(profile, player, policy)).payoffs[player, 0])

    auction = scenario.game.auction
    if auction and player in by_strength(auction)[2:]:
        trials = math.ceil(trials * WEAK_BIDDERS_SHARE)
    own = []
    if auction or outcomes.table:
        own = race_on(default_families(_passive(scenario, profile, player), player), worth, trials)
    refund = refund_policy(scenario, profile, player, "refund everything")
    on_top = [Policy(f"{refund.name}, and {policy.name}", [*refund.payments, *policy.payments]) for policy in own]
    countering = counters(scenario, profile, player, now.commonest)
    return max([profile[player], NOTHING, refund, *own, *on_top, *menu, *countering], key=worth)


def _passive(scenario: Scenario, profile: Sequence[Policy], player: int) -> Scenario:
    """The scenario in which the others keep their policies, and the player at that position pays nothing."""
    return replace(scenario, payments=payments_of(scenario, switched(profile, player, NOTHING)))


def _most_gain(outcomes: Outcomes, profile: Sequence[Policy], player: int) -> float:
    scenario = outcomes.scenario
    if outcomes.table is None or not has_ceiling(outcomes.table):
        return math.inf
    table = replace(scenario, payments=payments_of(scenario, profile)).table()
    least_now = CoarseCorrelated(table).minimize(table.payoffs[player]).value
    passive = replace(_passive(scenario, profile, player).table(), error=None)
    gain = payoff_ceiling(passive, table.players[player], scenario.cap) - least_now
    return gain if gain > outcomes.resolutions[player] else 0.0


def _verdict(
    scenario: Scenario, players: Sequence[Deviation], by: Measure, tolerance: float, resolutions: np.ndarray
) -> tuple[str, str]:
    units, least_gains = Units.of(scenario.units), dict(zip(players, tolerance + resolutions, strict=True))
    if gainers := [player for player in players if player.sure_gain > least_gains[player]]:
        gainer = max(gainers, key=lambda player: player.sure_gain)
        return "not-an-equilibrium", f"By switching, {gainer.name} gains at least {units.sum(gainer.sure_gain)}."
    bounds_apply = by == "cce" or scenario.no_regret
    if bounds_apply and all(player.most_gain <= least_gains[player] for player in players):
        return "equilibrium", f"No player can gain more than {units.sum(tolerance)} by any other policy."
    return "unknown", f"No switch was found that surely gains more than {units.sum(tolerance)}, and none is ruled out."
