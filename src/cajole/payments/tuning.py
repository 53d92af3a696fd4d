"""Searching for the payments that serve one player best against given learners, by simulation.

Every candidate meets the same random numbers. The leaders then meet on other numbers, and the winner is measured on yet
others, which took no part in choosing it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole import progress
from cajole.checks import as_count
from cajole.engine.threads import Hardware
from cajole.games.auction import Auction
from cajole.games.game import Game
from cajole.games.payment import Payment, player_index
from cajole.payments.auctions.policies import auction_families
from cajole.payments.families import NOTHING, Policy, PolicyFamily, list_of, table_families
from cajole.payments.profiles import as_scenario, payments_of, stated_profile, switched
from cajole.results import Result, standard_error
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

TRIALS = 60
SLOW_TRIALS = 12
MOST_TRIALS = 100_000
TRIAL_RUNS = 2
CHECK_RUNS = 4
TRIALS_PER_FINALIST = 15
TRIALS_PER_FINAL_RUN = 7
FIRST_STRIDE = 0.15
# The chance that noise alone passes for a gain, or hides one: that of three standard errors of a normal.
LEVEL = 0.00135


@dataclass(frozen=True, eq=False, repr=False)
class PolicyTrial(Result):
    """One player's policy beside her paying nothing, simulated on the same random numbers. `payer` counts from 0."""

    kind = "policy_trial"

    payer: int
    policy: Policy
    simulation: Runs
    baseline: Runs

    @property
    def gains(self) -> np.ndarray:
        """What the policy adds to each player's payoff, by run and player."""
        return self.simulation["payoffs"] - self.baseline["payoffs"]

    @property
    def gain(self) -> float:
        """What it adds to the payer's own payoff."""
        return float(self.gains[:, self.payer].mean())

    @property
    def is_profitable(self) -> bool:
        """Whether the payer gains by more than noise and rounding explain."""
        noise = margin_of_error(self.gains[:, self.payer])
        return bool(self.gain > noise + 1e-9 * np.abs(self.baseline["payoffs"]).max())

    def summary(self) -> dict[str, Any]:
        return {
            **figures(self.simulation),
            "name": self.policy.name,
            "payer": self.simulation.scenario.game.players[self.payer],
            "payments": self.simulation.scenario.document().get("payments", []),
            "gain": self.gain,
            "gain_error": standard_error(self.gains[:, self.payer]),
            "profitable": self.is_profitable,
        }


def figures(simulation: Runs) -> dict[str, Any]:
    """The means of a simulation's headline figures, and their standard errors."""
    outcomes = {name: runs for name, (_, runs) in simulation.by_run().items()}
    errors = {name: standard_error(runs) for name, runs in outcomes.items()}
    return {**{name: runs.mean(0) for name, runs in outcomes.items()}, "standard_errors": errors}


def margin_of_error(samples: np.ndarray) -> np.ndarray:
    """How far the mean over runs may lie from the truth, by Student's t."""
    from scipy.special import stdtrit

    return stdtrit(len(samples) - 1, 1 - LEVEL) * standard_error(samples)


def tune_policy(
    scenario: Scenario | Game,
    payer: int | str,
    families: Sequence[PolicyFamily] | None = None,
    *,
    trials: int | None = None,
    hardware: Hardware = Hardware(),
) -> PolicyTrial:
    """The best policy found for `payer` (a name, or a number from 1) in about `trials` simulations.

    It replaces her payments in `scenario`; other players keep theirs. `families` default to ones that suit the game.
    """
    scenario = with_enough_runs(as_scenario(scenario))
    index = player_index(scenario.game, payer)
    given = default_families(scenario, index) if families is None else families
    families = list_of(PolicyFamily, given, "a PolicyFamily(name, build, ranges)")
    policy = search_policy(scenario, index, families, checked_trials(scenario, trials), hardware)
    baseline = simulate_policy(scenario, index, NOTHING, hardware)
    found = PolicyTrial(index, policy, simulate_policy(scenario, index, policy, hardware), baseline)
    return found if found.gain > 0 else PolicyTrial(index, NOTHING, baseline, baseline)


def checked_trials(scenario: Scenario, trials: int | None) -> int:
    """How many policies a search tries. By default a black-box agent, which is slow, meets fewer."""
    if trials is None:
        return SLOW_TRIALS if any(learner.opaque for learner in scenario.learners) else TRIALS
    return as_count(trials, "trials", 1, MOST_TRIALS)


def with_enough_runs(scenario: Scenario) -> Scenario:
    """With fewer runs than this, hardly any gain could be told from noise, and a threat would pass unseen."""
    return replace(scenario, runs=scenario.runs and max(scenario.runs, CHECK_RUNS))


def default_families(scenario: Scenario, payer: int) -> list[PolicyFamily]:
    """The families that are searched for the player of index `payer` when the user names none."""
    if isinstance(scenario.game, Auction):
        return auction_families(scenario.game, payer)
    return table_families(_paying(scenario, payer, NOTHING).table(), payer, scenario.cap)


def search_policy(
    scenario: Scenario, payer: int, families: Sequence[PolicyFamily], trials: int, hardware: Hardware
) -> Policy:
    """The best member of `families` that was found, without using the scenario's own seed."""
    leaders: list[tuple[float, Policy]] = []

    def payoffs(policy: Policy, stage: int, runs: int) -> np.ndarray:
        trial = replace(on_fresh_numbers(scenario, stage), runs=runs)
        with progress.listening(None):
            return simulate_policy(trial, payer, policy, hardware)["payoffs"][:, payer]

    def score(policy: Policy) -> float:
        # Policies that set the learners cycling have lucky runs, so a new leader must survive more of them.
        record, runs = leaders[-1][0] if leaders else -math.inf, payoffs(policy, 1, TRIAL_RUNS)
        if _cautious(runs) > record:
            runs = np.append(runs, payoffs(policy, 2, CHECK_RUNS - TRIAL_RUNS))
        if _cautious(runs) > record:
            leaders.append((_cautious(runs), policy))
        return _cautious(runs)

    climb(families, score, trials)
    # The best policies lie near a cliff, which a long search can creep over, so earlier leaders get a last chance.
    count = math.ceil(trials / TRIALS_PER_FINALIST)
    finalists = [policy for _, policy in leaders[:: -max(len(leaders) // count, 1)][:count]]
    if len(finalists) < 2:
        return finalists[0] if finalists else NOTHING
    runs = max(CHECK_RUNS, trials // TRIALS_PER_FINAL_RUN)
    return max(finalists, key=lambda policy: _cautious(payoffs(policy, 3, runs)))


def _cautious(runs: np.ndarray) -> float:
    return float(runs.mean() - runs.std())


def on_fresh_numbers(scenario: Scenario, stage: int) -> Scenario:
    """`scenario` with a seed of its own for each stage of a search."""
    seed = int(np.random.SeedSequence([scenario.seed, stage]).generate_state(1, np.uint64)[0]) >> 1
    return replace(scenario, seed=seed, record=None)


def climb(families: Sequence[PolicyFamily], score: Callable[[Policy], float], trials: int) -> list[Policy]:
    """The members of `families` that were tried, best first.

    A third of the trials are spread over the families. Nelder and Mead's method spends the rest near the best of those;
    it only compares scores, so their unit does not matter.
    """
    from scipy.optimize import minimize

    tried: dict[tuple[Payment, ...], tuple[float, Policy, PolicyFamily, np.ndarray]] = {}
    generator = np.random.default_rng(0)

    def loss(shares: np.ndarray, family: PolicyFamily) -> float:
        policy = family.member(shares)
        if (key := tuple(policy.payments)) not in tried:
            tried[key] = -score(policy), policy, family, shares.copy()
            advance(1)
        return tried[key][0]

    with progress.task("Searching for a policy", trials) as advance:
        for family in families:
            count = max(trials // (3 * len(families)) - len(family.starts), 0 if family.starts else 1)
            strata = generator.permuted(np.tile(np.arange(count) + 0.5, (len(family.ranges), 1)), axis=1).T
            for shares in [*map(family.shares, family.starts), *(strata / max(count, 1))]:
                loss(shares, family)
        # A simplex can collapse on a ridge or on noise, so it restarts from the best point, smaller each time.
        for stride in (FIRST_STRIDE, FIRST_STRIDE / 2, FIRST_STRIDE / 4):
            if tried and len(tried) < trials:
                _, _, family, start = min(tried.values(), key=lambda entry: entry[0])
                simplex = np.vstack([start, start + np.diag(np.where(start + stride > 1, -stride, stride))])
                stops = {"maxfev": trials - len(tried), "xatol": stride / 20, "fatol": math.inf}
                options = {"initial_simplex": simplex, "adaptive": len(start) > 4, **stops}
                minimize(loss, start, (family,), "Nelder-Mead", bounds=[(0, 1)] * len(start), options=options)
    return [policy for _, policy, _, _ in sorted(tried.values(), key=lambda entry: entry[0])]


def _paying(scenario: Scenario, payer: int, policy: Policy) -> Scenario:
    """`scenario` with `policy` in place of the payments of the player of index `payer`."""
    return replace(scenario, payments=payments_of(scenario, switched(stated_profile(scenario), payer, policy)))


def simulate_policy(scenario: Scenario, payer: int, policy: Policy, hardware: Hardware) -> Runs:
    return simulate_scenario(_paying(scenario, payer, policy), hardware)
