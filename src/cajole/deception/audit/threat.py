"""Deception among learners who dither, as a threat that an audit examines."""

import math
from dataclasses import replace

import numpy as np

from cajole import progress
from cajole.auditing.claims import Claim
from cajole.auditing.size import sized_market
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.deception.attacks.evaluation import SampleSize
from cajole.deception.attacks.plans import simplest
from cajole.deception.attacks.tuning import SHORTEST
from cajole.deception.audit.evidence import share_diverged
from cajole.deception.audit.examination import Examination, Examiner
from cajole.deception.audit.explanation import claims_of, exhibits_of, reason_for
from cajole.deception.audit.finding import DeceptionFinding, StrengthCurve
from cajole.deception.audit.remedies import Defences
from cajole.deception.audit.theory import Theory
from cajole.deception.unpaid import noting_payments
from cajole.errors import InputError
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python

MOST_PLAYERS, MOST_WIDE_PLAYERS = 300, 20
"""For an audit of all pairs: if each player chooses one number, so that pairs can be screened, and if not."""
MOST_SLOW_LINKS = 30
"""The most leaks or pairs where Python runs in every round."""
SHORT_RUNS_SHARE = 1 / 16
"""Of the rounds that measure an attack, the share spent again on short runs. By default that makes 100 of them."""
CURVE_MULTIPLES = np.array([-0.5, -0.25, 0, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2])
"""The multiples of the worst case's gain that its figure shows."""


class DitherDeception(Threat):
    """A deceiver sees a victim's dither and echoes it, so that the victim's estimate of her own slope is wrong."""

    by = "deception"

    def sized(self, scenario: Scenario) -> Scenario:
        _check_size(scenario, slow=runs_python(scenario))
        return sized_market(scenario)

    def examine(self, trials: Trials) -> Finding:
        # The amounts are about the shares of the time that the steps take.
        with progress.task("Auditing deception", 10) as advance:
            with progress.part_of(advance, 0.5):
                examiner = Examiner(trials)
            with progress.part_of(advance, 6):
                examined = examiner.examine()
            defences = Defences(trials, examined.tuner.effort, [each.plan for each in examined.attacks])
            theory = Theory(examined)
            with progress.part_of(advance, 2):
                remedies = defences.remedies(examined.confirmed)
            with progress.listening(None):
                evidence = [theory.trial(each, defences.with_control(each)) for each in examined.attacks]
                beside_theory = {"honest": theory.honest()}
                if examined.stated:
                    beside_theory["stated"] = theory.trial(examined.stated)
                finding = DeceptionFinding(
                    by=self.by,
                    verdict=examined.verdict,
                    reason=reason_for(examined),
                    attacks=[trial.attack for trial in evidence if trial.attack],
                    remedies=remedies,
                    scenario=trials.stated,
                    threats=examined.ranking.threats,
                    worst_case=examined.ranking.worst_case,
                    trials=beside_theory,
                    evidence=evidence,
                    outcomes=theory.outcomes(),
                    joint_optimum=theory.cartel(),
                    guarantee=theory.guarantees(),
                    theory=theory.solution,
                    missing_theory=examined.limits.missing,
                    strength_curve=_strength_curve(examined),
                )
                claims = [*claims_of(examined, finding), *_rare_divergence(examined), *defences.claims()]
        return noting_payments(replace(finding, claims=claims, exhibits=exhibits_of(finding)), trials.stated)


def _rare_divergence(examined: Examination) -> list[Claim]:
    """Learners diverge early, while their steps are long. So many short runs show what a few long ones can miss."""
    trials, tuner = examined.trials, examined.tuner
    if not examined.confirmed or trials.honest.slow_path:
        return []
    first, rounds = examined.confirmed[0], min(SHORTEST, trials.honest.rounds)
    runs = math.ceil(SHORT_RUNS_SHARE * trials.honest.runs * trials.honest.rounds / rounds)
    (evaluation,) = tuner.simulator.evaluate([first.plan], SampleSize(rounds, runs, trials.search_seed(0)))
    if not (share := share_diverged(trials.scenario, evaluation, first.attack)):
        return []
    text = (
        f"In {round(share * runs)} of {runs} further short runs, the swings of the first attack made the learners "
        "diverge while their steps were still long. An attacker who strikes so hard from the start risks ruin, which "
        "her gain above does not count."
    )
    return [Claim("estimated", text)]


def _strength_curve(examined: Examination) -> StrengthCurve | None:
    plan, tuner = examined.ranking.worst_plan, examined.tuner
    if not plan or examined.trials.honest.slow_path:
        return None
    evaluations = tuner.simulator.evaluate(
        [plan.times(multiple) for multiple in CURVE_MULTIPLES], tuner.effort.stages[1]
    )
    (gain,) = map(simplest, plan.gains.values())
    strength = plan.strength if np.ndim(gain) else gain
    return StrengthCurve(CURVE_MULTIPLES * strength, np.array([each.gains for each in evaluations]))


def _check_size(scenario: Scenario, *, slow: bool) -> None:
    sets = [actions for actions in scenario.played.sets if not actions.finite]
    links = len(scenario.leaks) or len(sets) * (len(sets) - 1)
    if slow and links > MOST_SLOW_LINKS:
        raise InputError(
            f"Python must run in every round of this scenario, so an audit takes up to {MOST_SLOW_LINKS} leaks or "
            f"pairs of players, and here are {links:,}. State the leaks to be judged."
        )
    scalar = all(actions.dimension == 1 for actions in sets)
    if not scenario.leaks and len(sets) > (MOST_PLAYERS if scalar else MOST_WIDE_PLAYERS):
        raise InputError(
            f"an audit of all pairs takes up to {MOST_PLAYERS} players, or {MOST_WIDE_PLAYERS} if some choose several "
            f"numbers, and here are {len(sets):,}. State the leaks to be judged."
        )
