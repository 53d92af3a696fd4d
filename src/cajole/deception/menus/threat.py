"""Deception among learners who pick from menus, as a threat that an audit examines."""

from collections.abc import Sequence
from dataclasses import replace

from cajole import progress
from cajole.auditing.attack import Attack, worst_first
from cajole.auditing.threat import Threat
from cajole.auditing.trials import Trials
from cajole.deception.menus.evidence import Evidence, measured
from cajole.deception.menus.explanation import Explanation
from cajole.deception.menus.finding import ReplyFinding, ReplyRisk
from cajole.deception.menus.payoffs import estimated_table
from cajole.deception.menus.proposals import trigger_with_margin
from cajole.deception.menus.remedies import Defences, remedies_of
from cajole.deception.menus.rules import needs_of, stated_rule
from cajole.deception.menus.screening import MOST_SCREENED, Screening, open_pairs, stated_leaks
from cajole.deception.menus.search import Search
from cajole.deception.unpaid import noting_payments
from cajole.documents import written
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python

DEFAULT_RUNS = 24
"""Honest bandits end at different places from run to run. With so many, a gain of that scatter's size stands out."""
MOST_PAIRS_SEARCHED = 4
CLEARLY_MORE = 1.1
"""A further pair is searched if its victim learns in another way, or theory expects this many times the gain so far."""


class ReplyDeception(Threat):
    """A deceiver sees which action a victim is about to play, and answers so that the victim misjudges it."""

    by = "deception"

    def sized(self, scenario: Scenario) -> Scenario:
        # An auction's runs are scored from their first round, and differ little.
        if scenario.runs or runs_python(scenario) or scenario.game.auction or not open_pairs(scenario):
            return scenario
        return replace(scenario, runs=DEFAULT_RUNS)

    def examine(self, trials: Trials) -> ReplyFinding:
        screening = Screening(trials, open_pairs(trials.stated))
        if not (screening.leaks or stated_leaks(trials.stated)):
            explanation = Explanation(screening)
            return ReplyFinding(by=self.by, verdict="immune", reason=explanation.reason(), claims=explanation.claims())

        # The amounts are about the shares of the time that the steps take.
        with progress.task("Auditing deception", 10) as advance, progress.listening(None):
            pairs = _searched_pairs(screening)
            advance(3)
            found = _worst_first([_or_its_control(each) for each in _worst_of_each_scope(screening, pairs)])
            stated = _as_stated(trials)
            attacks = [each.attack for each in found]
            advance(4)
            worst = next((each for each in found if each.attack.confirmed), None)
            tried = Defences(worst).tried() if worst else []
            advance(3)

        if stated and not any(each.scope == stated.scope and each.gain >= stated.gain for each in attacks):
            attacks = worst_first([*attacks, stated])
        explanation = Explanation(screening, attacks, worst, tried, stated, _risks(screening, pairs))
        finding = ReplyFinding(
            by=self.by,
            verdict=explanation.verdict,
            reason=explanation.reason(),
            attacks=attacks,
            remedies=remedies_of(tried),
            claims=explanation.claims(),
            exhibits=explanation.exhibits(),
            threats=explanation.risks,
            examined=worst.attack if worst else None,
            threshold=worst.steering.threshold if worst and worst.steering else None,
            lesser_leaks=worst.lesser_leaks if worst else [],
            cases=explanation.cases,
        )
        return noting_payments(finding, trials.stated)


def _searched(screening: Screening, leaks: Sequence[Leak]) -> Evidence:
    search = Search(screening.trials, screening.trials.scenario, screening.channel(leaks))
    evidence = Evidence(search, search.best())
    table = estimated_table(screening.trials.scenario)
    if table is None or evidence.bare_attack.confirmed:
        return evidence
    # The best plan leaves its victims only just enough, which the table's error may undo.
    error = float((table.highest_payoffs - table.lowest_payoffs)[search.channel.victims].max())
    plan = trigger_with_margin(search.channel, error)
    if plan is None:
        return evidence
    safer = Evidence(search, plan)
    return safer if safer.bare_attack.confirmed else evidence


def _searched_pairs(screening: Screening) -> list[Evidence]:
    """The pairs that promise most. Theory knows nothing of learners, so each way of learning gets its turn."""
    scenario, found, learners = screening.trials.scenario, list[Evidence](), list[object]()
    for leak, promise in screening.prospects:
        victim = scenario.game.index(leak.victim)
        learner = [
            written(scenario.learners[victim]),
            written(scenario.defences[victim]),
            scenario.block_lengths[victim],
        ]
        gain = max((each.bare_attack.gain for each in found if each.bare_attack.confirmed), default=0.0)
        if len(found) < MOST_PAIRS_SEARCHED and (learner not in learners or promise > CLEARLY_MORE * gain):
            found.append(_searched(screening, [leak]))
            learners.append(learner)
    return found


def _worst_of_each_scope(screening: Screening, pairs: Sequence[Evidence]) -> list[Evidence]:
    """The worst of `pairs`; and the deceiver of the most gainful against all whom she can see, if those are several."""
    if not pairs:
        return []
    worst_pair = _worst_first(pairs)[0]
    for pair in sorted(pairs, key=lambda each: -each.bare_attack.gain):
        (first,) = pair.channel.leaks
        others = [leak for leak in screening.leaks if leak.deceiver == first.deceiver and leak is not first]
        if 0 < len(others) < MOST_SCREENED:
            return [worst_pair, _searched(screening, [first, *others])]
    return [worst_pair]


def _or_its_control(evidence: Evidence) -> Evidence:
    """Where a defence has spoilt the leak, the last round's play may serve a deceiver better."""
    attack, control = evidence.bare_attack, evidence.control
    if not (control.gain.positive and control.gain.mean - control.gain.margin > attack.gain):
        return evidence
    without_leak = Evidence(Search(evidence.trials, evidence.trials.scenario, control.channel), control.plan)
    return without_leak if without_leak.bare_attack.confirmed else evidence


def _as_stated(trials: Trials) -> Attack | None:
    """The replies that the scenario states, all at once."""
    if not (leaks := [leak for leak in stated_leaks(trials.stated) if leak.reply is not None]):
        return None
    attack = measured(trials, leaks)
    late = trials.run(leaks=[replace(leak, source="previous", trials_only=False) for leak in leaks])
    control = trials.total_gain(late, attack.attackers)
    return replace(
        attack, rule=stated_rule(trials.honest, attack), needs=needs_of(attack.runs.scenario), control=control
    )


def _worst_first(found: Sequence[Evidence]) -> list[Evidence]:
    by_attack = {each.bare_attack: each for each in found}
    return [by_attack[attack] for attack in worst_first(list(by_attack))]


def _risks(screening: Screening, pairs: Sequence[Evidence]) -> list[ReplyRisk]:
    """Those that were searched lead, by what they gained."""
    searched, risks = {each.channel.leaks[0]: each.bare_attack for each in pairs}, []
    for leak, promise in screening.prospects:
        risk = ReplyRisk(leak.deceiver, leak.victim, float(promise))
        if attack := searched.get(leak):
            risk = replace(
                risk,
                realised_benefit=attack.gain,
                victim_benefit=attack.gains[leak.victim].mean,
                basis="searched",
                reply=attack.runs.scenario.leaks[0].reply,
            )
        risks.append(risk)
    return sorted(risks, key=lambda risk: (risk.realised_benefit is None, -(risk.realised_benefit or 0.0)))
