"""Ranks the pairs of a scenario, from what the search found."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cajole.auditing.attack import Attack
from cajole.deception.attacks.evaluation import Evaluation
from cajole.deception.attacks.network import Network
from cajole.deception.attacks.plans import Plan, names_of
from cajole.deception.attacks.screen import Screening
from cajole.deception.attacks.search import SearchResult
from cajole.deception.audit.limits import Limits
from cajole.deception.audit.risks import GainBasis, PairRisk, by_benefit, risks_of

NO_PATH = "the equilibria of the others were not found with this victim held elsewhere"
NO_PLAN = "every strength that was tried left the deceiver no room, or made a payoff undefined"


@dataclass(frozen=True, eq=False)
class Ranking:
    """The pairs, worst first.

    Attributes:
        threats: A row for each stated leak at its gain, or else for each ordered pair at its best gain.
        candidates: Those rows, with the best gains found for stated leaks and any attack that does not pay.
        plans: The plan behind each row that was simulated, and behind the first.
    """

    threats: Sequence[PairRisk]
    candidates: Sequence[PairRisk]
    plans: Mapping[PairRisk, Plan]

    @property
    def worst_case(self) -> PairRisk | None:
        return self.candidates[0] if self.candidates else None

    @property
    def worst_plan(self) -> Plan | None:
        """That of the worst case, unless it is to inject nothing."""
        return self.plans.get(self.candidates[0]) if self.candidates and self.candidates[0].gain else None

    def as_measured(self, attacks: Mapping[Plan, Attack]) -> "Ranking":
        """The ranking with the finer figures of those of its plans that were measured as `attacks`."""
        finer = {risk: risk.as_measured(attacks[plan]) for risk, plan in self.plans.items() if plan in attacks}
        threats, candidates = (
            by_benefit([finer.get(risk, risk) for risk in rows]) for rows in (self.threats, self.candidates)
        )
        return Ranking(threats, candidates, {finer.get(risk, risk): plan for risk, plan in self.plans.items()})


def rank(
    network: Network,
    exposed: np.ndarray,
    limits: Limits,
    search_result: SearchResult,
    stated: Sequence[Evaluation],
    measures: list[str],
) -> Ranking:
    """The ranking of a search among the `exposed` pairs. `stated` has each stated leak alone."""
    found: dict[GainBasis, list[Evaluation]] = {
        "stated": list(stated),
        "searched": [each for each in search_result.pairs.values() if each],
        "screened": [each for each in search_result.untuned.values() if each],
    }
    simulated = [(each, basis) for basis, group in found.items() for each in group]
    if search_result.unpaid:
        simulated.append((search_result.unpaid, "searched"))
    rows = risks_of(simulated, limits, measures)
    plans = {risk: evaluation.plan for risk, (evaluation, _) in zip(rows, simulated, strict=True)}

    threats = rows[: len(stated)]
    if not network.stated:
        best = _screened(network, exposed, search_result.screening) if search_result.screening else {}
        best |= {(plan.attackers[0], plan.victims[0]): risk for risk, plan in plans.items() if risk.pays}
        untuned = {(link.deceiver, link.victim) for link in search_result.untuned}
        best |= {pair: _not_judged(network, pair) for pair in search_result.infeasible}
        threats = [best.get(pair) or _harmless(network, pair, exposed, untuned, limits) for pair in network.pairs]
    candidates = by_benefit(list(dict.fromkeys([*threats, *rows])))
    if candidates and candidates[0].gain and candidates[0] not in plans:
        plans[candidates[0]] = _plan_of(candidates[0], network)
    return Ranking(by_benefit(threats), candidates, plans)


def _screened(network: Network, exposed: np.ndarray, found: Screening) -> dict[tuple[int, int], PairRisk]:
    names, figures, risks = network.scenario.game.names, np.stack(found, axis=-1).tolist(), {}
    for deceiver, victim in np.argwhere(exposed).tolist():
        gain, benefit, realised, to_victim = figures[deceiver][victim]
        if math.isnan(gain):
            risk = PairRisk.not_judged(names[deceiver], names[victim], "screened", NO_PATH)
        else:
            risk = PairRisk(names[deceiver], names[victim], gain, benefit, realised, to_victim, "screened")
        risks[deceiver, victim] = risk
    return risks


def _harmless(
    network: Network, pair: tuple[int, int], exposed: np.ndarray, untuned: set[tuple[int, int]], limits: Limits
) -> PairRisk:
    deceiver, victim = names_of(network.scenario, pair)
    if not exposed[pair]:
        return PairRisk.harmless(deceiver, victim, "closed")
    if limits.missing:
        return PairRisk.harmless(deceiver, victim, "simulated")
    return PairRisk.harmless(deceiver, victim, "screened" if pair in untuned else "searched")


def _not_judged(network: Network, pair: tuple[int, int]) -> PairRisk:
    deceiver, victim = names_of(network.scenario, pair)
    return PairRisk.not_judged(deceiver, victim, "searched", NO_PLAN)


def _plan_of(risk: PairRisk, network: Network) -> Plan:
    game = network.scenario.game
    return Plan.of(network.between(game.index(risk.deceiver), game.index(risk.victim)), [risk.gain])
