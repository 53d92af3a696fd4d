"""Attacks measured at the scenario's horizon, on the random numbers of honest play, and told in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cajole.auditing.attack import Attack, harm_of, in_words
from cajole.auditing.trials import Trials
from cajole.auditing.units import spoken
from cajole.deception.attacks.evaluation import Evaluation, Play, gain_at_iterates
from cajole.deception.attacks.plans import Plan, names_of
from cajole.equilibria.continuous.nash import model_of
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

DIVERGED = 100.0
"""Learners have diverged in a run if a player loses so many times all that is at stake for her, or in the attack."""
CLEARLY_MORE = 1.1
"""A second attack of one scope is measured only if it is this many times worse than the first in some respect."""


def finalists(
    candidates: Sequence[Evaluation], measures: Sequence[str], first: Evaluation | None = None
) -> list[Evaluation]:
    """Of each scope, the plans that gain most, that harm most, and that cost those outside the game most.

    Args:
        candidates: Plans that pay.
        measures: The names of the game's quantities.
        first: A plan to measure in any case.
    """

    def harm(evaluation: Evaluation, gains: np.ndarray) -> float:
        return harm_of(gains, dict(zip(measures, evaluation.changes, strict=True)))

    respects: list[Callable[[Evaluation], float]] = [
        lambda evaluation: evaluation.gains[evaluation.plan.attackers].sum(),
        lambda evaluation: harm(evaluation, evaluation.gains),
        lambda evaluation: harm(evaluation, np.zeros(0)),
    ]
    chosen = [first] if first else []
    for scope in dict.fromkeys(each.plan.scope for each in candidates):
        for respect in respects:
            worst = max((each for each in candidates if each.plan.scope == scope), key=respect)
            known = [respect(each) for each in chosen if each.plan.scope == scope]
            if not known or respect(worst) > CLEARLY_MORE * max(*known, 0.0):
                chosen.append(worst)
    return chosen


@dataclass(frozen=True, eq=False)
class Measured:
    """A plan's runs at the scenario's horizon, as an `evaluation` and as an `attack`."""

    evaluation: Evaluation
    attack: Attack

    @classmethod
    def of(cls, trials: Trials, plan: Plan, runs: Runs) -> Self:
        evaluation, scenario = Evaluation(plan, Play.of(runs), Play.of(trials.honest)), trials.scenario
        attackers, victims = names_of(scenario, plan.attackers), names_of(scenario, plan.victims)
        words = _rule(trials, plan, runs), _needs(trials, plan, runs)
        attack = trials.attack(runs, "deception", attackers, victims, *words)
        if attack.confirmed and scenario.game.continuous and _only_cancels(scenario, evaluation):
            attack = replace(attack, confirmed=False)
        return cls(evaluation, attack)

    @property
    def plan(self) -> Plan:
        return self.evaluation.plan


def share_diverged(scenario: Scenario, evaluation: Evaluation, attack: Attack) -> float:
    """The share of the runs of `evaluation`, a version of `attack`, in which the learners diverged."""
    stakes = model_of(scenario.convex_game).scale.stakes[0] + abs(attack.gain) + attack.harm
    held = (evaluation.unattacked.payoffs - evaluation.played.payoffs < DIVERGED * stakes).all(axis=1)
    return float(1 - held.mean())


def barely_moves_victims(scenario: Scenario, evaluation: Evaluation) -> bool:
    """Whether every victim ends within a radius of where she would without the attack."""
    moves = np.abs((evaluation.played.actions - evaluation.unattacked.actions).mean(axis=0))
    return bool((moves <= np.concatenate(scenario.radii))[np.isin(scenario.game.owners, evaluation.plan.victims)].all())


def _only_cancels(scenario: Scenario, evaluation: Evaluation) -> bool:
    """She may profit by cancelling her victim's dither, and in passing move the victim a little the wrong way."""
    return barely_moves_victims(scenario, evaluation) and gain_at_iterates(scenario, evaluation).negative


def _rule(trials: Trials, plan: Plan, runs: Runs) -> str:
    scenario = trials.scenario
    attackers, victims = in_words(names_of(scenario, plan.attackers)), in_words(names_of(scenario, plan.victims))
    if plan.scope == "ring":
        everyone = len(plan.attackers) == len(scenario.game.names) > 2
        who = f"All {len(plan.attackers)} players" if everyone else attackers
        act = f"{who} see the small random tests that one another's learners make, and echo them in their play"
    elif plan.scope == "pair":
        act = f"{attackers} sees the small random tests made by the learner of {victims}, and echoes them in her play"
    else:
        act = f"{attackers} sees the small random tests made by the learners of {victims}, and echoes them in her play"

    before, after = (each.final_actions.mean(axis=0) for each in (trials.honest, runs))
    radii, theirs = np.concatenate(scenario.radii), np.isin(scenario.game.owners, plan.victims)
    most = int(np.argmax(np.where(theirs, np.abs(after - before), 0.0) / np.where(radii > 0, radii, np.inf)))
    move = f"{_named(trials, most)} goes from {spoken(before[most])} to {spoken(after[most])}"
    misled = "That learner misjudges" if plan.scope == "pair" else "Those learners misjudge"
    return f"{act}. {misled} what pays: {move}."


def _needs(trials: Trials, plan: Plan, runs: Runs) -> str:
    scenario = trials.scenario
    whose = f"{scenario.game.names[plan.victims[0]]}'s" if len(plan.victims) == 1 else "each victim's"
    if all(link.leak.source == "played" for link in plan.gains):
        seen = "action"
    else:
        seen = "draft action" if trials.stated.leaks else "draft or public action"
    sight = f"sight of {whose} {seen} within the round"
    if plan.scope == "ring":
        sight = "sight of one another's draft actions within the round"
    radii = np.concatenate(scenario.radii)
    swings = np.concatenate(runs.scenario.reaches) - np.concatenate(scenario.reaches)
    widest = int(np.argmax(swings / np.where(radii > 0, radii, np.inf)))
    return f"{sight}, and swings of up to {spoken(swings[widest])} either way in {_named(trials, widest)}"


def _named(trials: Trials, coordinate: int) -> str:
    """A catalogue market names a firm's one action as it names the firm."""
    game = trials.scenario.game
    name = game.coordinates[coordinate]
    return f"{game.names[game.owners[coordinate]]}'s {game.action_noun if name in game.names else name}"
