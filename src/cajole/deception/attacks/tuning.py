"""Tunes plans by simulation: a scan of strengths at a short horizon, then ever finer steps at longer ones.

Strengths are in the deceiver's own radii, and each is tried whatever her bounds, so a bound that does not bind changes
nothing. All candidates of one stage meet the same random numbers, which makes their scores smooth in the gains.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np

from cajole import progress
from cajole.auditing.size import MANY_COORDINATES
from cajole.auditing.trials import Trials
from cajole.deception.attacks.evaluation import Evaluation, PlanSimulator, SampleSize
from cajole.deception.attacks.plans import Link, Plan

STRENGTHS = 3.0 ** np.arange(-2, 4)
"""From a swing that is lost in her own dither to one that is larger than her action, at default radii."""
FINE_STRENGTHS = np.sqrt(3.0) ** np.arange(-7, 10)
"""Twice as fine, and five times as far either way."""
STEPS = (1.7, 1.3, 1.12)
"""The factors by which later stages vary a strength. Each is about the root of the one before."""
MOST_MOVES = 4
"""How often one stage may move a strength by its step, since a shorter stage can be wrong by that much."""
STAGE_SHARES = (1 / 256, 1 / 128, 1 / 64, 1 / 32)
"""The rounds that each stage spends on a candidate, as shares of those that measure an attack."""
FINAL_SHARE = 1 / 4
"""The same for the final evaluation."""
LENGTHENING = 8
"""However few the runs, a stage lasts this many times its share of the horizon: a quarter of it, for the longest."""
LEAST_WORK = 800_000
"""Those shares are of at least so many rounds, unless Python runs in each."""
SHORTEST = 1_000
"""A stage has at least so many rounds, or else the scenario's own, since learners take hundreds to respond."""
MILDER_SHARES = (0.6, 0.35, 0.2, 0.1)
"""The shares of its strength at which a plan that disappoints is tried again."""
RUNS_SIDE_BY_SIDE = 8
"""So many runs take hardly longer than one."""
PERTURBATION = 0.3
"""How far a part of a plan is varied, as a share of its size."""
MOVE_LENGTHS = (0.3, 0.6, 1.0, 2.0)
"""The multiples of each part's best perturbation at which all are moved at once. Parts that overlap need under 1."""
MOST_PARTS = 32
"""A plan with more parts than this keeps its shape."""
MOST_MEASURED = 50
"""In a game of more coordinates the final evaluation is short, since most of what is found is then measured in full."""


@dataclass(frozen=True)
class Effort:
    """How hard to search.

    Attributes:
        strengths: Those of the first scan.
        stages: The sample size of that scan, and then one for each of the finer steps.
        final: The sample size at which what was found is measured, on fresh random numbers.
        for_milder: That at which a milder plan is sought, in place of one that collapsed in some runs.
        reshapings: How often the shape of a leading plan is improved.
    """

    strengths: np.ndarray
    stages: Sequence[SampleSize]
    final: SampleSize
    for_milder: SampleSize
    reshapings: int

    @classmethod
    def usual(cls, trials: Trials) -> Self:
        """In proportion to the scenario's own rounds and runs, which say how slow or noisy its learners are."""
        horizon, slow = trials.honest.rounds, bool(trials.honest.slow_path)
        work = max(horizon * trials.honest.runs, 0 if slow else LEAST_WORK)
        # A second run guards against a fluke, which is worth its time only where a round is quick.
        fewest_runs = 2 if trials.scenario.game.dimension < MANY_COORDINATES else 1

        def sized(share: float, stage: int) -> SampleSize:
            rounds = int(min(horizon, max(work * share / 2, LENGTHENING * share * horizon, SHORTEST)))
            return SampleSize(rounds, max(fewest_runs, round(work * share / rounds)), trials.search_seed(stage))

        stages = [sized(share, stage) for stage, share in enumerate(STAGE_SHARES, 1)]
        final_runs = max(2, round(work * FINAL_SHARE / horizon))
        final = SampleSize(horizon, final_runs, trials.search_seed(len(STAGE_SHARES) + 1))
        if trials.scenario.game.dimension > MOST_MEASURED:
            final = stages[-1]._replace(seed=final.seed)
        for_milder = final._replace(runs=fewest_runs * trials.honest.runs)
        if slow:
            return cls(STRENGTHS[1:-1], stages[:2], final, for_milder, reshapings=0)
        return cls(STRENGTHS, stages, final, for_milder, reshapings=2)

    def thorough(self) -> "Effort":
        """For when that finds nothing: more strengths, and all at the final size, for steering that is slow."""
        stages = [self.final._replace(seed=sample_size.seed) for sample_size in self.stages[:3]]
        return replace(self, strengths=FINE_STRENGTHS, stages=stages)


class StrengthScan(NamedTuple):
    """The `evaluations` of plans for one set of links at a grid of strengths, and the `best` one to go on from."""

    evaluations: Sequence[Evaluation]
    best: Evaluation


class Tuner:
    """Improves plans by local search, evaluating them with `simulator`."""

    def __init__(self, simulator: PlanSimulator, effort: Effort) -> None:
        self.simulator, self.effort = simulator, effort

    def scans(self, shapes: Sequence[Sequence[Plan]], *, both_signs: bool = False) -> list[StrengthScan]:
        """For each list of `shapes`, every one of them at every strength.

        The best strength of each is then tried for longer, since a shape that pays soonest need not pay most.
        """
        strengths = [*self.effort.strengths, *-self.effort.strengths] if both_signs else self.effort.strengths
        by_shape = [[shape.times(strength) for strength in strengths] for group in shapes for shape in group]
        results = iter(self._evaluate_groups(by_shape, self.effort.stages[0]))
        evaluations = [list(islice(results, len(group))) for group in shapes]
        leaders = [list(map(best_of, group)) for group in evaluations]
        if any(len(group) > 1 for group in shapes):
            plans = [[each.plan for each in group] for group in leaders]
            leaders = self._evaluate_groups(plans, self.effort.stages[-1])
        return [StrengthScan(list(chain(*own)), best_of(best)) for own, best in zip(evaluations, leaders, strict=True)]

    def tuned(self, plans: Sequence[Plan]) -> list[Plan | None]:
        """Each of `plans` at its best strength, or None if that does not pay."""
        found: list[Plan | None] = list(plans)
        with progress.task("Tuning strengths", len(self.effort.stages) - 1) as advance:
            for sample_size, step in zip(self.effort.stages[1:], STEPS, strict=False):
                paying = {place: plan for place, plan in enumerate(found) if plan}
                for place, plan in zip(paying, self._climbed(list(paying.values()), sample_size, step), strict=True):
                    found[place] = plan
                advance(1)
        return found

    def reshaped(self, plans: Sequence[Plan]) -> list[Plan]:
        """Each of `plans` with the balance between its links, or between the rows and columns of its gain, improved."""
        plans, stages = list(plans), self.effort.stages
        if not any(map(_parts, plans)):
            return plans
        for _ in range(self.effort.reshapings):
            parts = [_parts(plan) for plan in plans]
            perturbed = [
                [plan, *(_added(plan, [part], [side * PERTURBATION]) for part in own for side in (-1, 1))]
                for plan, own in zip(plans, parts, strict=True)
            ]
            moves = map(_moves, plans, parts, self._evaluate_groups(perturbed, stages[1]))
            plans = [best_of(group).plan for group in self._evaluate_groups(list(moves), stages[-1])]
        return plans

    def measured(self, plans: Sequence[Plan]) -> list[Evaluation]:
        """What each of `plans` does, free of the luck that chose it."""
        return self.simulator.evaluate(plans, self.effort.final)

    def settled(self, plans: Sequence[Plan]) -> list[Evaluation]:
        """The same, with a milder plan for one that fails. A long run may collapse where a short one did not."""
        measured = self.measured(plans)
        return [each if each.pays else self.milder(each, self.effort.final) for each in measured]

    def milder(self, evaluation: Evaluation, sample_size: SampleSize) -> Evaluation:
        """The best of `evaluation` and of ever weaker versions of its plan, until one that pays is not bettered."""
        # Plans that have few runs each would leave vectors and cores idle, so they are played side by side.
        count = max(1, RUNS_SIDE_BY_SIDE // sample_size.runs)
        plans = [evaluation.plan.times(share) for share in MILDER_SHARES]
        batches = (
            self.simulator.evaluate(plans[first : first + count], sample_size) for first in range(0, len(plans), count)
        )
        best = evaluation
        for weaker in chain.from_iterable(batches):
            if best.pays and weaker.score <= best.score:
                break
            best = best_of([best, weaker])
        return best

    def _climbed(self, plans: Sequence[Plan], sample_size: SampleSize, step: float) -> list[Plan | None]:
        """Move each strength by `step` while that helps, and then to the top of a parabola through the last three."""
        around = self._evaluate_groups([[plan.times(1 / step), plan, plan.times(step)] for plan in plans], sample_size)
        for _ in range(MOST_MOVES):
            sides = {place: side for place, three in enumerate(around) if (side := _better_side(three))}
            further = [around[place][1 + side].plan.times(step**side) for place, side in sides.items()]
            for (place, side), new in zip(sides.items(), self.simulator.evaluate(further, sample_size), strict=True):
                around[place] = [*around[place][1:], new] if side > 0 else [new, *around[place][:2]]
        return [
            three[1].plan.times(step ** _vertex(*(each.score for each in three))) if best_of(three).pays else None
            for three in around
        ]

    def _evaluate_groups(self, groups: Sequence[Sequence[Plan]], sample_size: SampleSize) -> list[list[Evaluation]]:
        """All `groups` in one batch."""
        results = iter(self.simulator.evaluate([plan for group in groups for plan in group], sample_size))
        return [list(islice(results, len(group))) for group in groups]


def best_of(candidates: Sequence[Evaluation]) -> Evaluation:
    """The first of those that score highest."""
    return max(candidates, key=lambda each: each.score)


def _better_side(three: Sequence[Evaluation]) -> int:
    """-1 for the weaker, 1 for the stronger, and 0 if the middle one is best. With no room at all, the weaker."""
    weaker, middle, stronger = (each.score for each in three)
    if max(weaker, stronger) <= middle and np.isfinite(middle):
        return 0
    return 1 if stronger > weaker else -1


def _vertex(before: float, here: float, after: float) -> float:
    """Where from -1 to 1 the parabola through three scores is highest. Beside a plan with no room, the best of them."""
    if not np.isfinite([before, here, after]).all() or here <= max(before, after):
        scores = {0: here, -1: before, 1: after}
        return max(scores, key=scores.__getitem__)
    return (after - before) / (2 * (2 * here - before - after))


def _parts(plan: Plan) -> list[dict[Link, np.ndarray]]:
    """Directions in which to vary a plan, each of about the size of what it varies. None if there are too many."""
    if len(plan.gains) > 1:
        by_victim = [[link for link in plan.gains if link.victim == victim] for victim in plan.victims]
        by_attacker = [[link for link in plan.gains if link.deceiver == attacker] for attacker in plan.attackers]
        groups = by_victim + by_attacker if len(plan.attackers) > 1 else by_victim
        parts = [{link: plan.gains[link] for link in group} for group in dict.fromkeys(map(tuple, groups))]
    else:
        ((link, gain),) = plan.gains.items()
        left, sizes, right = np.linalg.svd(gain)
        rows = [np.outer(row, right[0]) for row in np.eye(len(left))] if len(left) > 1 else []
        columns = [np.outer(left[:, 0], column) for column in np.eye(len(right))] if len(right) > 1 else []
        parts = [{link: sizes[0] * change} for change in rows + columns]
    return parts if len(parts) <= MOST_PARTS else []


def _added(plan: Plan, parts: Sequence[dict[Link, np.ndarray]], weights: Sequence[float]) -> Plan:
    gains = dict(plan.gains)
    for part, weight in zip(parts, weights, strict=True):
        for link, change in part.items():
            gains[link] = gains[link] + weight * change
    return Plan(gains)


def _moves(plan: Plan, parts: Sequence[dict[Link, np.ndarray]], perturbed: Sequence[Evaluation]) -> list[Plan]:
    """Candidates for the next plan: this one, its best perturbation, and moves of several lengths in all parts."""
    if not parts:
        return [plan]
    here, *sides = (each.score for each in perturbed)
    vertices = [_vertex(less, here, more) for less, more in zip(sides[::2], sides[1::2], strict=True)]
    weights = PERTURBATION * np.array(vertices)
    return [plan, best_of(perturbed).plan, *(_added(plan, parts, length * weights) for length in MOVE_LENGTHS)]
