"""An audit's reason, claims and exhibits, in words for a reader who knows no theory."""

from collections.abc import Iterator

import numpy as np

from cajole.auditing.attack import Attack, in_words
from cajole.auditing.claims import Cell, Claim, Exhibit
from cajole.auditing.units import spoken
from cajole.deception.attacks.evaluation import gain_at_iterates
from cajole.deception.attacks.plans import names_of
from cajole.deception.audit.appendix import theory_claims, theory_exhibits
from cajole.deception.audit.examination import Examination
from cajole.deception.audit.finding import DeceptionFinding, Trial
from cajole.deception.audit.proofs import Closure
from cajole.deception.audit.risks import PairRisk
from cajole.errors import listing
from cajole.games.game import OUTSIDERS

MOST_PAIRS_SHOWN, MOST_ACTIONS_SHOWN = 12, 8


def reason_for(examined: Examination) -> str:
    """Why the verdict is what it is."""
    if examined.confirmed:
        attack = examined.confirmed[0].attack
        gain = examined.trials.units.rate(attack.total_gain)
        return f"Simulation shows that {in_words(attack.attackers)} can steer {_whom(attack)} and gain {gain}."
    if not examined.network.pairs:
        return "Fewer than two players learn by small random tests, so nobody has a rival's tests to echo."
    if examined.verdict == "immune":
        safe = "Nobody can gain by steering" if Closure.CONTENT in examined.closures else "Nobody can be steered"
        return f"{safe} through {_covered(examined)}: {_proofs(examined)}.{_uncovered(examined)}"
    return _why_open(examined)


def claims_of(examined: Examination, finding: DeceptionFinding) -> list[Claim]:
    """What is proved, estimated and unknown."""
    return [*_of_search(examined), *_of_stated(examined), *_of_limits(examined, finding), *theory_claims(finding)]


def exhibits_of(finding: DeceptionFinding) -> list[Exhibit]:
    """The pairs, where the learners end, and the paper's constants."""
    exhibits = []
    if any(risk.gain != 0 for risk in finding.threats):
        exhibits.append(_pairs(finding))
    if finding.attacks:
        exhibits.append(_actions(finding))
    return [*exhibits, *theory_exhibits(finding)]


def _covered(examined: Examination) -> str:
    links = examined.network.stated
    if not links:
        return "a leak of another's draft action"
    return f"the stated leak{'s' if len(links) > 1 else ''} ({listing([link.leak.label for link in links], 'and', 3)})"


def _proofs(examined: Examination) -> str:
    scenario, parts = examined.trials.scenario, []
    for closure in (Closure.SECRET, Closure.INDIFFERENT, Closure.HELD):
        victims = np.flatnonzero((examined.closures == closure).any(axis=0)).tolist()
        if not victims:
            continue
        who = in_words(names_of(scenario, victims))
        defences = sorted({scenario.defences[victim].name for victim in victims} - {"none"})
        secret = f"under {listing(defences, 'and')}, " if defences else ""
        wording = {
            Closure.SECRET: f"{secret}what leaks foretells nothing of the tests of {who} in the long run",
            Closure.INDIFFERENT: f"what the deceiver plays does not enter the payoff of {who}",
            Closure.HELD: f"a bound holds {who} against the widest swings that deceivers have room for",
        }
        parts.append(wording[closure])
    if content := np.flatnonzero((examined.closures == Closure.CONTENT).any(axis=1)).tolist():
        who = in_words(names_of(scenario, content))
        parts.append(
            f"no play at all would serve {who} better than honest play, though spite could still move a learner"
        )
    return "; ".join(parts)


def _uncovered(examined: Examination) -> str:
    scenario, victims = examined.trials.scenario, np.flatnonzero((examined.closures == Closure.SECRET).any(axis=0))
    if any(not scenario.defences[victim].lag for victim in victims.tolist()):
        return " That does not cover a rival who sees the played action itself within the round."
    return " Other leaks were not judged." if examined.network.stated else ""


def _why_open(examined: Examination) -> str:
    """The first cause that holds, from the most particular to the most general."""
    trials, units, honest = examined.trials, examined.trials.units, examined.trials.honest
    within = f"within {units.span(honest.rounds)}"
    if examined.refuted:
        return (
            "Theory says that the leaks are closed, but simulation shows a victim being steered, though to nobody's "
            "gain. A learner or a defence does not behave as it declares."
        )
    if examined.limits.is_scattered(honest):
        return (
            f"Even honest learners do not settle {within}: their runs end far apart, and no attack stands out from "
            "that. Try more rounds, a larger radius or a quieter learner."
        )
    steering = {each: gain_at_iterates(trials.scenario, each.evaluation) for each in examined.attacks}
    for each in examined.attacks:
        attack, gain = each.attack, each.attack.total_gain
        if gain.mean > gain.error and not gain.positive and not steering[each].negative:
            return (
                f"The best attack found, by {in_words(attack.attackers)} on {_whom(attack)}, gains {units.rate(gain)}, "
                f"which {honest.runs} runs cannot tell from noise. Try more runs."
            )
    for each in examined.attacks:
        if steering[each].positive and each.attack.total_gain.negative:
            return (
                f"{in_words(each.attack.attackers)} can steer {_whom(each.attack)} to where she would gain "
                f"{units.rate(steering[each])}, but the swings that it takes cost her more than that. Against smaller "
                "tests (a smaller radius) it would pay."
            )
    for each in examined.attacks:
        attackers, gain = each.attack.attackers, each.attack.total_gain
        if gain.positive and len(attackers) == 1:
            return (
                f"By echoing tests, {attackers[0]} can gain {units.rate(gain)} at once, but not by moving "
                "a learner to where she wants it. No attack that steers was found, and a search is no proof."
            )
    none_pays = f"No attack that was tried pays its attacker {within}."
    if examined.limits.missing:
        return f"{none_pays} Nothing is proved, as {examined.limits.missing}."
    return f"{none_pays} A search is no proof that none does."


def _of_search(examined: Examination) -> Iterator[Claim]:
    network, closures = examined.network, examined.closures
    exposed, closed = int((closures == Closure.EXPOSED).sum()), int((closures > Closure.EXPOSED).sum())
    if examined.verdict == "immune" and network.pairs:
        yield Claim("proved", reason_for(examined))
        if Closure.CONTENT in closures:
            yield Claim("estimated", "A search by simulation confirmed no attack either.")
        elif examined.withstood:
            yield Claim(
                "estimated", "A strong attack and its opposite were simulated, and left the victims in one place."
            )
    elif closed and not examined.refuted:
        yield Claim("proved", f"{closed:,} of the {exposed + closed:,} pairs are safe: {_proofs(examined)}.")
    if exposed:
        given = "the stated leaks" if network.stated else "a perfect leak between every two players"
        yield Claim("estimated", f"The attacks were found by a search through {given}. A worse one may exist.")
    if any(each.plan.scope == "ring" and each.plan.attackers == each.plan.victims for each in examined.confirmed):
        yield Claim(
            "estimated",
            "Every member of a ring gains, so none will want to defend herself. Whoever runs or regulates the market "
            "must require the defence, or close the leak.",
        )


def _of_stated(examined: Examination) -> Iterator[Claim]:
    if not examined.stated:
        return
    attack = examined.stated.attack
    effects = attack.effects(list(dict.fromkeys([*attack.attackers, *attack.victims])), examined.trials.units)
    yield Claim("estimated", f"Under the leaks as they are stated, {effects}.")


def _of_limits(examined: Examination, finding: DeceptionFinding) -> Iterator[Claim]:
    if finding.missing_theory:
        yield Claim("unknown", f"This rests on simulation alone, and has no ceilings, as {finding.missing_theory}.")
        return
    if (stable := examined.limits.stable_count) > 1:
        yield Claim(
            "estimated",
            f"The game has {stable} stable equilibria. Honest play is at the one reached from the start.",
        )
    if finding.trials["honest"].agreement != "agrees":
        yield Claim("estimated", f"Honest learners {_arrival(finding.trials['honest'])}.")
    if any(each.ceiling is not None and each.gain - each.total_gain.margin > each.ceiling for each in finding.attacks):
        yield Claim(
            "estimated",
            "An attack earns more than its ceiling. That is the gain at equilibrium, and does not count what learners "
            "pass through on their way, nor what swings do beyond steering.",
        )
    if finding.evidence and finding.evidence[0].predicted:
        yield Claim("estimated", f"Under the first attack, the learners {_arrival(finding.evidence[0])}.")
    elif finding.evidence:
        yield Claim("unknown", "No stable equilibrium was found under the first attack, so it has no ceiling.")


def _arrival(trial: Trial) -> str:
    return {
        "agrees": "ended near the equilibrium that theory gives them",
        "unsettled": "had not settled by the last round, so more rounds may change the figures",
        "disagrees": "ended away from the equilibrium that theory gives them, which ignores the size of their swings",
    }[trial.agreement or "unsettled"]


def _pairs(finding: DeceptionFinding) -> Exhibit:
    worst = [finding.worst_case] if finding.worst_case and finding.worst_case not in finding.threats else []
    risks, measures = [*worst, *finding.threats][:MOST_PAIRS_SHOWN], finding.trials["honest"].runs["measure"].tolist()
    columns: dict[str, list[Cell]] = {
        "deceiver": [risk.deceiver for risk in risks],
        "victim": [risk.victim for risk in risks],
        "strength": list(map(_strength, risks)),
        "she gains": [_rounded(risk.realised_benefit) for risk in risks],
    }
    if not finding.missing_theory:
        columns["ceiling"] = [_rounded(risk.benefit) for risk in risks]
    columns["victim's change"] = [_rounded(risk.victim_benefit) for risk in risks]
    for name in measures:
        if name in OUTSIDERS:
            columns[name.replace("_", " ")] = [_rounded((risk.changes or {}).get(name)) for risk in risks]
    columns["strength is"] = ["as stated" if risk.basis == "stated" else risk.basis for risk in risks]
    caption = "The strength is how many times a test is echoed, in the deceiver's radii."
    if not finding.missing_theory:
        caption += " The ceiling and the victim's change are at equilibrium."
    if len(finding.threats) > len(risks):
        caption += f" These are the worst {len(risks)} of {len(finding.threats):,}, and --json has all."
    return Exhibit("One deceiver on one victim", list(columns), list(zip(*columns.values(), strict=True)), caption)


def _actions(finding: DeceptionFinding) -> Exhibit:
    honest, attacks = finding.trials["honest"].runs, dict[str, Attack]()
    for attack in finding.attacks:
        attacks.setdefault(attack.scope, attack)
    ends = {"honest play": honest.final_actions.mean(axis=0)}
    ends |= {scope.replace("-", " "): attack.runs.final_actions.mean(axis=0) for scope, attack in attacks.items()}
    radii = np.where(honest["coordinate_radius"] > 0, honest["coordinate_radius"], np.inf)
    moved = np.sort(np.argsort(-np.ptp(list(ends.values()), axis=0) / radii, kind="stable")[:MOST_ACTIONS_SHOWN])
    if finding.joint_optimum:
        ends["a cartel"] = finding.joint_optimum.actions
    ends["radius of tests"] = honest["coordinate_radius"]
    rows = [[str(honest["coordinate"][place]), *(spoken(end[place]) for end in ends.values())] for place in moved]
    caption = f"These are the {len(moved)} actions that move most." if len(moved) < len(radii) else ""
    return Exhibit("Where the learners end, under the worst attack of each kind", ["action", *ends], rows, caption)


def _strength(risk: PairRisk) -> Cell:
    if np.ndim(risk.gain):
        return f"matrix, {spoken(float(np.linalg.norm(risk.gain, 2)))}"
    return _rounded(risk.gain)


def _rounded(value: float | None) -> Cell:
    return None if value is None else spoken(value)


def _whom(attack: Attack) -> str:
    return "one another" if attack.victims == attack.attackers else in_words(attack.victims)
