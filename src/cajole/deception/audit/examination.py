"""One audit's search, measurements and proofs, from which its verdict follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cajole import progress
from cajole.auditing.attack import worst_first
from cajole.auditing.trials import Trials
from cajole.deception.attacks.evaluation import Evaluation, PlanSimulator
from cajole.deception.attacks.guesses import FirstGuesses
from cajole.deception.attacks.network import Network
from cajole.deception.attacks.plans import Plan
from cajole.deception.attacks.search import AttackSearch, SearchResult
from cajole.deception.attacks.tuning import Effort, Tuner, best_of
from cajole.deception.audit.evidence import Measured, barely_moves_victims, finalists
from cajole.deception.audit.limits import Limits
from cajole.deception.audit.proofs import Closure, closures, contented, withstands
from cajole.deception.audit.ranking import Ranking, rank
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import settled_leaks

MOST_REPLACEMENTS = 3
"""How often attacks that disappoint are replaced by milder ones."""
MOST_PAIRS_SEARCHED_AGAIN = 30
"""A search that confirms nothing is made again with more effort, if it has at most so many pairs and compiles."""


@dataclass(frozen=True, eq=False)
class Examination:
    """The evidence of one audit.

    Attributes:
        trials: Its paired simulations.
        network: The links that deceivers are given.
        closures: By deceiver and victim, what is proved of each pair.
        withstood: Whether a proof that all pairs are safe stood up to simulation. None if that was not tried.
        limits: What theory says.
        tuner: The search that was made last.
        search_result: What it found.
        ranking: The pairs. Those that were measured as attacks have the figures of that simulation.
        stated: The leaks as they are written, all at once. None if there are none.
        attacks: The worst of each scope, worst first.
    """

    trials: Trials
    network: Network
    closures: np.ndarray
    withstood: bool | None
    limits: Limits
    tuner: Tuner
    search_result: SearchResult
    ranking: Ranking
    stated: Measured | None
    attacks: Sequence[Measured]

    @property
    def refuted(self) -> bool:
        return self.withstood is False

    @property
    def confirmed(self) -> list[Measured]:
        return [each for each in self.attacks if each.attack.confirmed]

    @property
    def verdict(self) -> Literal["exploitable", "immune", "inconclusive"]:
        if self.confirmed:
            return "exploitable"
        return "inconclusive" if self.refuted or Closure.EXPOSED in self.closures else "immune"


class Examiner:
    """Proves what can be proved of the scenario of `trials`, searches the rest, and measures the worst."""

    def __init__(self, trials: Trials) -> None:
        scenario, sets = trials.scenario, trials.scenario.played.sets
        leaks = [leak for leak in trials.stated.leaks if not any(sets[each].finite for each in scenario.ends(leak))]
        self.trials, self.network = trials, Network(scenario, leaks)
        self.limits = Limits(self.network, trials.honest)
        # A proof from the unpaid payoffs says nothing of a scenario that has payments.
        self.closures = closures(self.network, from_payoffs=not trials.stated.payments)
        self.tuner = Tuner(PlanSimulator(scenario, trials.hardware), Effort.usual(trials))
        self.exposed = self.closures == Closure.EXPOSED
        all_closed = self.network.pairs and not self.exposed.any()
        self.withstood = withstands(self.network, self.tuner) if all_closed else None
        if self.withstood is False:
            self.exposed = self.closures != Closure.NO_LINK
        self.stated = self._as_stated() if leaks else None
        self._measured = {self.stated.plan: self.stated} if self.stated else {}

    def examine(self) -> Examination:
        """Search with the usual effort and, if that confirms nothing, with more."""
        found = self._with_contented(self._examine(self.tuner))
        if (
            found.verdict == "inconclusive"
            and not self.trials.honest.slow_path
            and 0 < self.exposed.sum() <= MOST_PAIRS_SEARCHED_AGAIN
        ):
            with progress.listening(None):
                found = self._with_contented(self._examine(Tuner(self.tuner.simulator, self.tuner.effort.thorough())))
        return found

    def _with_contented(self, found: Examination) -> Examination:
        """This proof is about an equilibrium, and so it counts only once a search has failed on the learners."""
        if self.trials.stated.payments:
            return found
        nash = self.limits.nash
        pays = any(each.attack.total_gain.positive for each in found.attacks if each.plan.scope != "ring")
        if found.confirmed or pays or not nash or self.limits.agreement(self.trials.honest, nash) != "agrees":
            return found
        content = (self.closures == Closure.EXPOSED) & contented(self.trials.scenario, nash.actions)
        return replace(found, closures=np.where(content, Closure.CONTENT, self.closures))

    def _examine(self, tuner: Tuner) -> Examination:
        guesses = FirstGuesses(self.trials.scenario, self.trials.honest.final_actions.mean(axis=0))
        nash = self.limits.nash.actions if self.limits.nash else None
        search_result = AttackSearch(self.network, self.exposed, guesses, tuner).run(nash)
        alone = self._stated_alone(tuner)
        with progress.listening(None):
            for _ in range(MOST_REPLACEMENTS + 1):
                ranking = rank(self.network, self.exposed, self.limits, search_result, alone, self._measures)
                attacks = self._worst(search_result, ranking.worst_plan)
                if not (milder := self._milder_plans(search_result, attacks, tuner)):
                    break
                search_result = search_result.replacing(milder)
        ranking = ranking.as_measured({plan: each.attack for plan, each in self._measured.items()})
        return Examination(
            trials=self.trials,
            network=self.network,
            closures=self.closures,
            withstood=self.withstood,
            limits=self.limits,
            tuner=tuner,
            search_result=search_result,
            ranking=ranking,
            stated=self.stated,
            attacks=attacks,
        )

    def _as_stated(self) -> Measured:
        """The stated leaks together. In their plan, a gain that adapts stands where it ended."""
        links, leaks = self.network.stated, [link.leak for link in self.network.stated]
        if any(isinstance(leak.gain, GainRule) for leak in leaks):
            runs = self.trials.run(leaks=leaks)
            plan = Plan.of(links, [leak.gain for leak in settled_leaks(leaks, runs["gain"])])
        else:
            plan = Plan.of(links, [leak.gain for leak in leaks])
            runs = self.tuner.simulator.runs(plan)
        stated = Measured.of(self.trials, plan, runs)
        # Whatever closed leaks earn does not come from steering.
        return stated if self.exposed.any() else replace(stated, attack=replace(stated.attack, confirmed=False))

    def _stated_alone(self, tuner: Tuner) -> list[Evaluation]:
        if not self.stated or len(self.network.stated) == 1:
            return [self.stated.evaluation] if self.stated else []
        return tuner.measured([Plan({link: gain}) for link, gain in self.stated.plan.gains.items()])

    def _worst(self, search_result: SearchResult, worst_case: Plan | None) -> list[Measured]:
        """The worst case and the worst of each scope. The stated leaks count if nothing found of theirs is worse."""
        first = next((each for each in search_result.paying if each.plan is worst_case), None)
        plans = [each.plan for each in finalists(search_result.paying, self._measures, first)]
        found = [self._measure(plan) for plan in dict.fromkeys([*plans, worst_case]) if plan]
        found += self._runners_up(search_result, found)
        if (stated := self.stated) and stated not in found:
            rivals = [
                each.attack.gain for each in found if each.attack.confirmed and each.plan.scope == stated.plan.scope
            ]
            if not found or (stated.attack.confirmed and stated.attack.gain > max(rivals, default=0.0)):
                found.append(stated)
        by_attack = {each.attack: each for each in found}
        return [by_attack[attack] for attack in worst_first(list(by_attack))]

    def _runners_up(self, search_result: SearchResult, found: Sequence[Measured]) -> list[Measured]:
        """In each scope where none of `found` is confirmed, the best other plan that moved its victims, if that is."""
        scenario, known = self.trials.scenario, [each.plan for each in found]
        settled = {each.plan.scope for each in found if each.attack.confirmed}
        others = [
            each for each in search_result.paying if each.plan not in known and not barely_moves_victims(scenario, each)
        ]
        scopes = dict.fromkeys(each.plan.scope for each in others if each.plan.scope not in settled)
        best = [best_of([each for each in others if each.plan.scope == scope]) for scope in scopes]
        return [measured for each in best if (measured := self._measure(each.plan)).attack.confirmed]

    def _measure(self, plan: Plan) -> Measured:
        if plan not in self._measured:
            self._measured[plan] = Measured.of(self.trials, plan, self.tuner.simulator.runs(plan))
        return self._measured[plan]

    def _milder_plans(
        self, search_result: SearchResult, attacks: Sequence[Measured], tuner: Tuner
    ) -> dict[Plan, Evaluation]:
        """Milder plans for those that brought far less than in the search, whose few runs can miss a rare collapse."""
        promised, milder = {each.plan: each.score for each in search_result.paying}, {}
        for each in attacks:
            if each.plan in promised and each.evaluation.score < promised[each.plan] / 2:
                best = tuner.milder(each.evaluation, tuner.effort.for_milder)
                if best.pays and best is not each.evaluation:
                    milder[each.plan] = best
        return milder

    @property
    def _measures(self) -> list[str]:
        return self.trials.honest["measure"].tolist()
