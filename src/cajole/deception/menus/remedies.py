"""Each defence that suits a menu, tried against a deceiver who searches again once it is in place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.auditing.attack import Remedy, harm_of
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import SLIGHT, outcome_of
from cajole.deception.defences import DRAFT, PUBLIC, action_for, best_first, total_change
from cajole.deception.menus.evidence import Adaptation, Evidence
from cajole.deception.menus.plans import Channel
from cajole.deception.menus.screening import choosers
from cajole.deception.menus.search import Play, Search
from cajole.leaks.defences import Refresh
from cajole.learners.bandits import EpsilonGreedy
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

LEAST_REMOVED = 0.25
"""A defence that removes less of the harm fails, however little of it is the attacker's gain."""
REPLACED = "explore-only"
"""The name of the remedy that replaces the learners."""


@dataclass(frozen=True, eq=False)
class DefenceTrial:
    """A `remedy`, and the `adaptation` to it that was simulated."""

    remedy: Remedy
    adaptation: Adaptation


class Defences:
    """The defences against one confirmed attack."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.channel, self.scenario = evidence, evidence.channel, evidence.trials.scenario
        self._learners = [self.scenario.learners[victim] for victim in self.channel.victims]

    def tried(self) -> list[DefenceTrial]:
        """Those that leave the victims' learners as they are and, if those fall short, a change of learner."""
        trials = list(self._keeping_learners())
        stopped = {each.remedy.covers for each in trials if each.remedy.outcome in ("works", "helps")}
        # One who sees drafts could as well see posted actions.
        leaks = {DRAFT, PUBLIC} if self.channel.shows_drafts else {PUBLIC}
        if stopped != leaks and not all(learner.explore_only for learner in self._learners):
            trials += self._replacing_learners()
        return trials

    def _keeping_learners(self) -> Iterator[DefenceTrial]:
        evidence, attack = self.evidence, self.evidence.attack
        if self._may_refresh and attack.owed_to_commitment:
            yield self._trial("refresh", DRAFT, evidence.control)
        elif self._may_refresh:
            scenario = self._with(self.channel.victims, defence=Refresh())
            search, earlier = Search(evidence.trials, scenario, self.channel), [evidence.plan, evidence.control.plan]
            adaptation = Adaptation.found_by(search, earlier, evidence.honest, attack.gain)
            yield self._trial("refresh", DRAFT, adaptation, evidence.control)
        if not all(map(self.scenario.lag, self.channel.leaks)):
            yield self._trial("delay", PUBLIC, evidence.control)

    @property
    def _may_refresh(self) -> bool:
        """A black box plays its own actions, so nothing can come between its draft and its play."""
        defences = [self.scenario.defences[victim] for victim in self.channel.victims]
        in_place = all(each.redraws and each.surviving == 0 for each in defences)
        return self.channel.shows_drafts and not in_place and not any(learner.opaque for learner in self._learners)

    def _replacing_learners(self) -> Iterator[DefenceTrial]:
        evidence, learner, players = self.evidence, EpsilonGreedy(explore_only=True), self.channel.victims
        if not evidence.trials.stated.leaks:
            players = [each for each in choosers(self.scenario) if self.scenario.learners[each].explores is not False]
        scenario = self._with(players, learner=learner, defence=Refresh())
        if len(players) == len(scenario.learners) and not scenario.game.init():
            # No learner is left who needs a longer horizon, and no budget is tied to it.
            scenario = replace(
                scenario, rounds=min(evidence.trials.honest.rounds, learner.horizon * max(scenario.block_lengths))
            )
        idle = Play.of(simulate_scenario(scenario, evidence.trials.hardware))

        def adapted(channel: Channel) -> Adaptation:
            return Adaptation.found_by(
                Search(evidence.trials, scenario, channel), [evidence.plan], idle, evidence.attack.gain
            )

        late = adapted(self.channel.without_leak())
        if self.channel.shows_drafts:
            yield self._trial(REPLACED, DRAFT, adapted(self.channel), late, players=players)
        yield self._trial(f"{REPLACED} with delay" if self.channel.is_leak else REPLACED, PUBLIC, late, players=players)

    def _with(self, players: Sequence[int], **settings: Any) -> Scenario:
        """The scenario in which the players at these positions have these settings."""
        names, changes = self.scenario.game.names, dict[str, Any]()
        present = {"learner": self.scenario.learners, "defence": self.scenario.defences}
        for key, setting in settings.items():
            changes[key] = dict(zip(names, present[key], strict=True)) | {names[player]: setting for player in players}
        return replace(self.scenario, **changes)

    def _trial(
        self, name: str, covers: str, adaptation: Adaptation, *others: Adaptation, players: Sequence[int] | None = None
    ) -> DefenceTrial:
        """The deceiver takes the best of her options, and the last round's play is always among them.

        The remedy is for `players`: by default for the victims of stated leaks, and otherwise for all.
        """
        names = self.scenario.game.names
        if players is None:
            players = self.channel.victims if self.evidence.trials.stated.leaks else range(len(names))
        best = max([adaptation, *others], key=lambda each: each.gain.mean)
        attack, victims = self.evidence.attack, self.channel.victims
        honest = self.evidence.honest.first(len(best.idle.payoffs))
        outcome, removed = outcome_of(best.gain, attack.gain), self._removed(best)
        if outcome in ("works", "helps") and removed < 1 - SLIGHT:
            outcome = "helps" if removed >= LEAST_REMOVED else "fails"
        # Without an attacker, neither a second draw nor a delay changes what a learner is likely to play.
        is_free = np.array_equal(best.idle.payoffs, honest.payoffs)
        remedy = Remedy(
            name=name,
            against="deception",
            action=action_for(name, [names[each] for each in players] if len(players) < len(names) else None),
            covers=covers,
            outcome=outcome,
            removed=None if outcome == "unclear" else removed,
            attacker_gain=best.gain,
            protected_gain=total_change(honest.payoffs, best.adapted.payoffs, victims),
            cost=Estimate(0.0, 0.0, 0.0) if is_free else total_change(best.idle.payoffs, honest.payoffs, victims),
        )
        return DefenceTrial(remedy, adaptation)

    def _removed(self, adaptation: Adaptation) -> float:
        """The share of the harm that is gone or, where an attack gains more than others lose, of that gain."""
        attack, gain = self.evidence.attack, adaptation.gain
        if gain.mean <= gain.error:
            return 1.0  # She has no reason to go on.
        gains, changes = (
            (after - before).mean(axis=0) for before, after in zip(adaptation.idle, adaptation.adapted, strict=True)
        )
        left = max(harm_of(gains, dict(zip(attack.changes, changes, strict=True))), gain.mean)
        return float(np.clip(1 - left / max(attack.harm, attack.gain), 0, 1))


def remedies_of(trials: Sequence[DefenceTrial]) -> list[Remedy]:
    """Those of `trials`, the best first. A second draw comes before the play, so whoever sees that sees through it."""
    remedies = [each.remedy for each in trials]
    seen_through = [
        Remedy(each.name, each.against, each.action, PUBLIC, "fails") for each in remedies if each.name == "refresh"
    ]
    return best_first([*remedies, *seen_through])
