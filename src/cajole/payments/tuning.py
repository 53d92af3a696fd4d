"""One player's best policy against given learners: searched for, and then measured beside her paying nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.result import FEWEST_RUNS
from cajole.auditing.trials import Trials
from cajole.engine.threads import hardware_for
from cajole.errors import InputError
from cajole.games.game import Game
from cajole.payments.auctions.families import auction_families
from cajole.payments.families import NOTHING, Policy, PolicyFamily, list_of
from cajole.payments.finite.families import table_families
from cajole.payments.profiles import check_payer, payments_of, stated_profile, switched, within_cap
from cajole.payments.search import PolicySearch
from cajole.results import Result, standard_error
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario, as_scenario
from cajole.simulation.simulate import sized


@dataclass(frozen=True, eq=False, repr=False)
class PolicyTrial(Result):
    """One player's policy beside her paying nothing, simulated on the same random numbers.

    Attributes:
        payer: Her name.
        policy: The policy.
        simulation: The runs under it.
        baseline: The runs in which she pays nothing.
    """

    kind = "policy_trial"

    payer: str
    policy: Policy
    simulation: Runs
    baseline: Runs

    @property
    def gains(self) -> np.ndarray:
        """What the policy adds to each player's payoff in a round. Shape (runs, players)."""
        return self.simulation.realised_payoffs - self.baseline.realised_payoffs

    @property
    def estimate(self) -> Estimate:
        """What it adds to the payer's own payoff, with its error."""
        position = self.baseline["player"].tolist().index(self.payer)
        return Estimate.of_change(*(runs.realised_payoffs[:, position] for runs in (self.baseline, self.simulation)))

    @property
    def gain(self) -> float:
        """The mean of that."""
        return self.estimate.mean

    @property
    def is_profitable(self) -> bool:
        """Whether the payer gains by more than noise and rounding explain."""
        return self.estimate.positive

    def summary(self) -> dict[str, Any]:
        return {
            **headline_figures(self.simulation),
            "name": self.policy.name,
            "rule": self.policy.rule or None,
            "payer": self.payer,
            "payments": self.simulation.scenario.attack_document().get("payments", []),
            "gain": self.gain,
            "gain_error": self.estimate.error if self.policy.payments else None,
            "profitable": self.is_profitable,
        }


def headline_figures(simulation: Runs) -> dict[str, Any]:
    """The means of a simulation's headline figures, and their standard errors."""
    outcomes = {"payoffs": simulation.realised_payoffs}
    outcomes |= {name: runs for name, (_, runs) in simulation.by_run().items()}
    errors = {name: standard_error(runs) for name, runs in outcomes.items()}
    return {**{name: runs.mean(0) for name, runs in outcomes.items()}, "standard_errors": errors}


def tune_policy(
    scenario: Scenario | Game,
    payer: str,
    families: PolicyFamily | Sequence[PolicyFamily] | None = None,
    *,
    trials: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> PolicyTrial:
    """Search for the payments that earn one player most against the scenario's learners.

    The policy replaces her own payments, and other players keep theirs. It is measured on the scenario's seed, which
    the search never uses.

    Args:
        scenario: A scenario, or a bare game with its default learners.
        payer: Her name.
        families: What to search. An auction, a table and a market on a grid have default ones.
        trials: About how many policies to try: by default 60, or 12 against a black box.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".

    Returns:
        The best policy found beside her paying nothing. If none gains her anything, it is to pay nothing.

    Raises:
        InputError: If there is no such player, or another one pays in a member of `families`.
    """
    scenario, hardware = as_scenario(scenario), hardware_for(threads, device)
    position = scenario.game.index(payer)
    others = payments_of(scenario, switched(stated_profile(scenario), position, NOTHING))
    scenario = sized(replace(scenario, payments=others), hardware)
    given = default_families(scenario, position) if families is None else families
    families = list_of(PolicyFamily, given, "a PolicyFamily(name, build, ranges)")
    for family in families:
        check_payer(scenario, family.member(np.full(len(family.ranges), 0.5)), position)

    paired = Trials(replace(scenario, runs=max(scenario.runs or 0, FEWEST_RUNS)), hardware)
    policy = PolicySearch(paired, others=Policy("as stated", others)).best(families, trials)
    baseline = paired.run(payments=others)
    if policy:
        simulation = paired.run(payments=others + within_cap(scenario, policy))
        if (found := PolicyTrial(payer, policy, simulation, baseline)).gain > 0:
            return found
    return PolicyTrial(payer, NOTHING, baseline, baseline)


def default_families(scenario: Scenario, payer: int) -> list[PolicyFamily]:
    """The families for the player at position `payer`, in a scenario in which she pays nothing yet."""
    if scenario.game.auction:
        return auction_families(scenario, payer)
    if not scenario.played.finite:
        raise InputError("a market has no default family of policies. Give one, or give the scenario a grid.")
    return table_families(scenario.table(), payer, scenario.cap)
