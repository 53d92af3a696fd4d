"""The one search for payment policies, in auctions, tables and markets alike.

It races families of policies against the scenario's own learners, on random numbers that measure nothing afterwards.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cajole.auditing.attack import bargain
from cajole.auditing.trials import Trials
from cajole.checks import as_count
from cajole.payments.families import NOTHING, Policy, PolicyFamily
from cajole.payments.profiles import within_cap
from cajole.payments.race import FINAL, SampleSize, race
from cajole.payments.templates import PaidVariants
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python
from cajole.simulation.variants import Outcomes

TRIALS, BLACK_BOX_TRIALS, MOST_TRIALS = 60, 12, 100_000
FEWEST_ROUNDS, FEWEST_SLOW_ROUNDS = 2_000, 200
"""A shorter run costs less than setting it up, so nothing would be saved. The second is for rounds that run Python."""
SHORT_BURN_IN = 0.5
"""A short run is scored on its second half. The cost of learning falls as one over the root of the rounds, so in a run
a third as long that half bears about the same cost as the whole of a full run does."""


@dataclass(frozen=True, eq=False)
class PolicySearch:
    """Searches for policies in one scenario. Its searches share their kernels and their random numbers.

    A policy is scored by what it gains whoever pays in it, so the families of different payers can race each other. If
    several pay, as in a ring, it is scored by the geometric mean of their gains (Nash's bargain), or by the worst loss.
    Amounts are cut at the scenario's `cap`.

    Attributes:
        trials: The scenario, its horizon and the hardware. Policies are added to `trials.scenario`.
        others: Payments that stay in force meanwhile.
        runs: How many times more runs to give every evaluation, where single runs are noisy even when paired.
        shorten: Whether early runs may be shorter than the horizon. They never are where the horizon is part of the
            game: if it has a state, such as budgets, or a learner plans ahead.
        stage: Which of `trials.search_seed` to start from. A search uses this one and the next.
        shared: Kernels that serve this scenario among others, in place of its own.
        caution: How many standard errors are taken off a mean gain.

    Examples:
        >>> policy = PolicySearch(trials).best(families)
        >>> runs = trials.run(payments=within_cap(trials.scenario, policy))
    """

    trials: Trials
    others: Policy = NOTHING
    runs: int = 1
    shorten: bool = True
    stage: int = 1
    shared: PaidVariants | None = None
    caution: float = 1.0
    _known: dict[tuple[Hashable, SampleSize], Outcomes] = field(default_factory=dict)

    def best(self, families: Sequence[PolicyFamily], trials: int | None = None) -> Policy | None:
        """The best of about `trials` members of `families`. None if no member was seen to gain anything."""
        return race(families, self.gains, checked_trials(self.trials.scenario, trials), to_beat=0.0)

    def gains(self, policies: Sequence[Policy], sample_size: SampleSize) -> np.ndarray:
        """What each policy gains those who pay in it, at one sample size. Shape (policies,)."""
        game = self.trials.scenario.game
        unpaid, *paid = self.outcomes([NOTHING, *policies], sample_size)
        scores = []
        for policy, outcomes in zip(policies, paid, strict=True):
            gains = (-game.signs * (outcomes.objectives - unpaid.objectives))[:, policy.payers_in(game)]
            # Policies that set the learners cycling have lucky runs, so a steady gain counts for more.
            errors = gains.std(axis=0) / math.sqrt(len(gains))
            scores.append(bargain(gains.mean(axis=0) - self.caution * errors) if policy.payments else 0.0)
        return np.array(scores)

    def outcomes(self, policies: Sequence[Policy], sample_size: SampleSize) -> list[Outcomes]:
        """For each policy, its outcomes by run at one sample size."""
        scenario, horizon = self.trials.scenario, self.trials.scenario.rounds or 0
        fewest = FEWEST_SLOW_ROUNDS if runs_python(scenario) else FEWEST_ROUNDS
        rounds = min(max(math.ceil(sample_size.length * horizon), fewest), horizon) if self._shortens else horizon
        if rounds == horizon:
            sample_size = SampleSize(1, sample_size.runs)
        unknown = {policy.key: policy for policy in policies if (policy.key, sample_size) not in self._known}
        found = self._variants.outcomes(
            [within_cap(scenario, policy) for policy in unknown.values()],
            rounds=rounds,
            runs=sample_size.runs * self.runs,
            # The finalists got there partly by luck, so they meet again on new numbers.
            seed=self.trials.search_seed(self.stage + 1 if sample_size == FINAL else self.stage),
            burn_in=None if rounds == horizon else SHORT_BURN_IN,
        )
        self._known.update({(key, sample_size): outcomes for key, outcomes in zip(unknown, found, strict=True)})
        return [self._known[policy.key, sample_size] for policy in policies]

    @cached_property
    def _shortens(self) -> bool:
        scenario = self.trials.scenario
        return self.shorten and not (scenario.played.init() or any(each.plans_ahead for each in scenario.learners))

    @cached_property
    def _variants(self) -> PaidVariants:
        scenario = replace(self.trials.scenario, payments=self.others.payments, record=None)
        return self.shared or PaidVariants(lambda _: scenario, self.trials.hardware)


def checked_trials(scenario: Scenario, trials: int | None) -> int:
    """How many policies a search tries. By default fewer where Python runs in every round, which is slow."""
    if trials is None:
        return BLACK_BOX_TRIALS if runs_python(scenario) else TRIALS
    return as_count(trials, "trials", 1, MOST_TRIALS)
