"""Successive halving over families of policies: many get short runs, and only the leaders long ones.

The race knows nothing of games. It only compares scores, so their unit does not matter.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cajole import progress
from cajole.payments.families import Policy, PolicyFamily

KEPT_SHARE = 1 / 3
"""The share that goes on to runs three times as long, so that each stage costs about the same."""
SPREAD_SHARE = 0.4
"""The share of the trials that is spread over the families. The rest are drawn near the leaders."""
FIRST_DISTANCE, LAST_DISTANCE = 0.25, 0.04
"""How far from a leader new members are drawn, as shares of each range: from the next valley to fine tuning."""
PARENTS = 2
DRAWS_PER_TRIAL = 4
"""Near a leader there may be few members left to try, so drawing them must end."""
TRIALS_PER_FINALIST = 30
FINAL_RUNS = 4


class SampleSize(NamedTuple):
    """How much simulation an evaluation gets. All policies at one size meet the same random numbers.

    Attributes:
        length: The share of the horizon that is played.
        runs: How many runs are played.
    """

    length: float
    runs: int


SHORT, MEDIUM, FULL_LENGTH, FINAL = (
    SampleSize(KEPT_SHARE**2, 1),
    SampleSize(KEPT_SHARE, 1),
    SampleSize(1, 1),
    SampleSize(1, FINAL_RUNS),
)

Score = Callable[[Sequence[Policy], SampleSize], Sequence[float] | np.ndarray]
"""Gives each policy a number, of which more is better."""


class _Member(NamedTuple):
    family: PolicyFamily
    shares: np.ndarray
    policy: Policy


def _member(family: PolicyFamily, shares: np.ndarray) -> _Member:
    return _Member(family, shares, family.member(shares))


def race(families: Sequence[PolicyFamily], score: Score, trials: int, to_beat: float = -math.inf) -> Policy | None:
    """Find a member of `families` with a high score. The search is local: it shows what is possible, not what is best.

    Args:
        families: What to search. Their starts are all tried, however few the trials.
        score: Judges a batch of policies at one sample size.
        trials: About how many policies to try.
        to_beat: The score of doing without. A member that falls short of it over the whole horizon drops out.

    Returns:
        The winner, last evaluated at `FINAL`. None if no member was left.
    """
    if not families:
        return None
    generator, seen = np.random.default_rng(0), set[Hashable]()

    def unseen(members: Iterable[_Member]) -> Iterator[_Member]:
        """Rounding to ticks makes many members equal, and each is worth one trial."""
        for member in members:
            if member.policy.key not in seen:
                seen.add(member.policy.key)
                yield member

    def ranked(members: Sequence[_Member], sample_size: SampleSize) -> list[tuple[float, _Member]]:
        if not members:
            return []
        scores = np.nan_to_num(score([member.policy for member in members], sample_size), nan=-np.inf)
        return _best_first(list(zip(scores.tolist(), members, strict=True)))

    # The first sample, the generations and the two last stages each take about a quarter of the time.
    with progress.task("Searching for a policy", 4) as advance:
        starts = list(unseen(_member(each, each.shares(start)) for each in families for start in each.starts))
        spread = ranked(list(unseen(_spread(families, math.ceil(SPREAD_SHARE * trials), generator))), SHORT)
        left = max(trials - len(starts) - len(spread), trials // 3)

        # Short runs favour policies that do little, since those cost least while the learners adapt. Starts skip them.
        ranking = ranked(starts + [member for _, member in spread[: math.ceil(KEPT_SHARE * len(spread))]], MEDIUM)
        advance(1)
        generations = math.isqrt(left)
        for number, distance in enumerate(np.geomspace(FIRST_DISTANCE, LAST_DISTANCE, generations)):
            count = left // generations + (number < left % generations)
            nearby = _near([member for _, member in ranking[:PARENTS]], distance, generator)
            new = itertools.islice(unseen(itertools.islice(nearby, DRAWS_PER_TRIAL * count)), count)
            ranking = _best_first(ranking + ranked(list(new), MEDIUM))
            advance(1 / generations)
            # From below the score to beat, the climb leads only towards doing nothing.
            if ranking[0][0] <= to_beat and 2 * (number + 1) >= generations:
                break

        finalists = 1 + math.ceil(trials / TRIALS_PER_FINALIST)
        ranking = ranked([member for _, member in ranking[: finalists + 2]], FULL_LENGTH)
        advance(1)
        ranking = ranked([member for value, member in ranking[:finalists] if value > to_beat], FINAL)
        advance(1)
        return next((member.policy for value, member in ranking if value > to_beat), None)


def race_on(families: Sequence[PolicyFamily], worth: Callable[[Policy], float], trials: int) -> list[Policy]:
    """The winner of a race, if there is one, by a `worth` that is the same at every sample size."""
    winner = race(families, lambda policies, _: list(map(worth, policies)), trials)
    return [winner] if winner else []


def _best_first(ranking: list[tuple[float, _Member]]) -> list[tuple[float, _Member]]:
    return sorted(ranking, key=lambda entry: -entry[0])


def _spread(families: Sequence[PolicyFamily], count: int, generator: np.random.Generator) -> Iterator[_Member]:
    """For each family, a Latin hypercube for what its starts leave of its share of `count`.

    Importing `scipy.stats` for the hypercube would take half a second, which is longer than many a search.
    """
    for family in families:
        spare = max(count // len(families) - len(family.starts), 0 if family.starts else 1)
        strata = np.tile((np.arange(spare) + 0.5) / max(spare, 1), (len(family.ranges), 1))
        for shares in generator.permuted(strata, axis=1).T:
            yield _member(family, shares)


def _near(leaders: Sequence[_Member], distance: float, generator: np.random.Generator) -> Iterator[_Member]:
    """Members near each leader in turn. They come in opposite pairs, so that one of each is likely to lie uphill."""
    for family, centre, _ in itertools.cycle(leaders):
        step = generator.normal(size=len(centre))
        step *= distance / np.linalg.norm(step)
        for shares in np.clip([centre + step, centre - step], 0, 1):
            yield _member(family, shares)
