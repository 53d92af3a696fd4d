"""A plan measured as an attack, on the random numbers of honest play, and against changes to what its deceiver sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from cajole.auditing.attack import Attack
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import SLIGHT
from cajole.auditing.result import FEWEST_RUNS
from cajole.auditing.table_error import adverse_trials
from cajole.auditing.trials import Trials
from cajole.deception.defences import total_change
from cajole.deception.menus.payoffs import estimated_table
from cajole.deception.menus.plans import Channel, Plan
from cajole.deception.menus.proposals import triggers
from cajole.deception.menus.rules import needs_of, rule_of
from cajole.deception.menus.search import Play, Search
from cajole.deception.menus.theory import Steering, best_trigger, is_covered, steering_by
from cajole.leaks.leak import Leak

FIRST_RUNS = 8
"""A control or a defence mostly works or fails by a wide margin. It gets more runs than this only if it does not."""
LESSER_LEAKS = (0.1, 0.25, 0.5, 0.75)
"""The shares of the leak with which an attack is tried again."""
MOSTLY_COMMITMENT = 0.5
"""That is not done for an attack that keeps this share of its gain with no leak at all."""


def measured(trials: Trials, leaks: Sequence[Leak]) -> Attack:
    """`leaks` as an attack, without words. In an estimated table it must also work where the error is against it."""
    attackers = list(dict.fromkeys(leak.deceiver for leak in leaks))
    victims = list(dict.fromkeys(leak.victim for leak in leaks))

    def attack_in(paired: Trials) -> Attack:
        return paired.attack(paired.run(leaks=leaks), "deception", attackers, victims, "", "")

    attack = attack_in(trials)
    if attack.confirmed and (table := estimated_table(trials.scenario)):
        return replace(attack, confirmed=attack_in(adverse_trials(trials, table, attack.runs)).confirmed)
    return attack


@dataclass(frozen=True, eq=False)
class Adaptation:
    """How a deceiver fares once her victims are defended, or her leak is gone.

    Attributes:
        channel: What she then sees.
        idle: The play if she does not attack.
        same: That under her earlier plan, in a few runs.
        plan: The best that she finds now.
        adapted: The play under that.
    """

    channel: Channel
    idle: Play
    same: Play
    plan: Plan
    adapted: Play

    @classmethod
    def found_by(cls, search: Search, earlier: Sequence[Plan], idle: Play, undefended: float) -> "Adaptation":
        """Search, and measure the best plan on the random numbers of `idle`.

        Args:
            search: In the changed scenario.
            earlier: Plans to start from, that against undefended victims first.
            idle: The play in that scenario if she does not attack.
            undefended: What she gained in a round before the change.
        """
        plan, seed, available = search.best(earlier), search.scenario.seed, len(idle.payoffs)
        (same,) = search.plays(earlier[:1], FEWEST_RUNS, seed)
        for runs in sorted({min(FIRST_RUNS, available), available}):
            (adapted,) = search.plays([plan], runs, seed)
            found = cls(search.channel, idle.first(runs), same, plan, adapted)
            may_gain = found.gain.mean > found.gain.error and not found.gain.positive
            if found.gain.margin < SLIGHT * abs(undefended) and not may_gain:
                break
        return found

    @property
    def gain(self) -> Estimate:
        """What attacking still gains her in a round."""
        return total_change(self.idle.payoffs, self.adapted.payoffs, [self.channel.deceiver])


class LesserLeak(NamedTuple):
    """The best attack found if fewer rounds are intercepted.

    Attributes:
        probability: Of intercepting a round.
        gain: The deceiver's in a round, as simulated.
        ceiling: The same by theory, or None.
    """

    probability: float
    gain: Estimate
    ceiling: float | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is measured of the best `plan` that a `search` found. Each part is simulated when first asked for."""

    search: Search
    plan: Plan

    @property
    def channel(self) -> Channel:
        return self.search.channel

    @property
    def trials(self) -> Trials:
        return self.search.trials

    @cached_property
    def bare_attack(self) -> Attack:
        """The attack, without its control and its words."""
        leaks = self.channel.written_leaks(self.plan)
        return measured(self.trials, leaks)

    @cached_property
    def attack(self) -> Attack:
        attack, ceiling = self._controlled_attack, self.ceiling(1.0)
        if ceiling is not None and attack.gain - attack.total_gain.margin > ceiling:
            ceiling = None  # The victim does not judge actions as the theory assumes.
        threshold = self.steering.threshold if self.steering and self.lesser_leaks else None
        enough = [each.probability for each in self.lesser_leaks if each.gain.mean >= attack.gain / 2]
        needs = needs_of(attack.runs.scenario, threshold, min(enough, default=None))
        if attack.owed_to_commitment:
            needs = needs_of(replace(attack.runs.scenario, leaks=self.control.channel.written_leaks(self.control.plan)))
        return replace(
            attack,
            rule=rule_of(self.channel, self.plan, self.trials.honest, attack),
            needs=needs,
            ceiling=ceiling,
        )

    @cached_property
    def honest(self) -> Play:
        return Play.of(self.trials.honest)

    @cached_property
    def control(self) -> Adaptation:
        """The same deceiver, seeing only what was played in the round before."""
        if not self.channel.is_leak:
            play = Play.of(self.bare_attack.runs)
            return Adaptation(self.channel, self.honest, play, self.plan, play)
        search = Search(self.trials, self.trials.scenario, self.channel.without_leak())
        return Adaptation.found_by(search, [replace(self.plan, trials_only=False)], self.honest, self.bare_attack.gain)

    @cached_property
    def steering(self) -> Steering | None:
        """Where the plan leads in theory. None unless that covers the game and the plan, and the choice is strict."""
        (pair, *_), (leak, *_), plan = self.channel.pairs, self.channel.leaks, self.plan
        if not self._has_theory or plan.trials_only:
            return None
        steering = steering_by(pair, plan.replies(pair, 0), plan.otherwise, plan.share * leak.probability)
        return steering if steering.margin else None

    @cached_property
    def lesser_leaks(self) -> Sequence[LesserLeak]:
        """Empty unless the attack works, and owes most of its gain to its leak."""
        attack = self._controlled_attack
        if not attack.confirmed or attack.control_share >= MOSTLY_COMMITMENT or self.trials.honest.slow_path:
            return []
        (pair, *others), probability = self.channel.pairs, self.channel.leaks[0].probability
        groups = []
        for share in LESSER_LEAKS:
            plans = [self.plan] if others else [self.plan, *triggers(pair, share * probability)]
            groups.append([replace(plan, share=share) for plan in plans])
        plays = self.search.plays(self.search.best_of_each(groups), FEWEST_RUNS, self.trials.scenario.seed)
        # Honest runs differ more from each other than captured ones, so all of them count.
        honest = Estimate.of(self.honest.payoffs[:, self.channel.deceiver])
        gains = [Estimate.of(play.payoffs[:, self.channel.deceiver]).less(honest) for play in plays]
        return [
            LesserLeak(share * probability, gain, self.ceiling(share))
            for share, gain in zip(LESSER_LEAKS, gains, strict=True)
        ]

    def ceiling(self, share: float) -> float | None:
        """By theory, the most that she can gain with that `share` of her leak. None where theory does not hold."""
        (pair, *_), (leak, *_) = self.channel.pairs, self.channel.leaks
        if not self._has_theory:
            return None
        used = {1.0, self.plan.share} if share == 1 else {share}
        found = [best_trigger(pair, each * leak.probability) for each in used]
        honest = self.trials.honest.realised_payoffs[:, self.channel.deceiver].mean()
        return max((float(each.deceiver_payoff - honest) for each in found if each), default=None)

    @property
    def _has_theory(self) -> bool:
        victim = self.trials.scenario.learners[self.channel.victims[0]]
        return self.channel.pairs[0].exact and is_covered(victim) and not self.search.is_stale

    @cached_property
    def _controlled_attack(self) -> Attack:
        return replace(self.bare_attack, control=self.control.gain)
