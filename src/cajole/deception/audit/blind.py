"""Threats found by simulation alone, for scenarios that theory does not cover."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from cajole import progress
from cajole.deception.attacks.channel import Channel
from cajole.deception.audit.threats import Threat, worst_first
from cajole.deception.audit.trials import Trial, run_trial, settled_leaks
from cajole.deception.theory.injection import black_boxes
from cajole.engine.threads import Hardware
from cajole.simulation.scenario import Scenario

FIRST_COUPLING, GROWTH = 0.5, 2.5
SEARCH_SHARE = 4
"""A search step plays this many times fewer rounds than the trial that confirms its result."""


def simulated_survey(
    scenario: Scenario, honest: Trial, stated: Trial | None, hardware: Hardware
) -> tuple[list[Threat], Scenario]:
    """The threats, worst first, and the scenario of the strongest deceiver. Only scalar gains are tried.

    The search has a seed of its own, so that luck in picking a gain is not repeated in the trial that confirms it. It
    seats the default learner in place of a black box, which is too slow to search with.
    """
    channels = [Channel(scenario, leak) for leak in scenario.leaks]
    channels = channels or [Channel.between(scenario, *pair) for pair in permutations(scenario.game.names, 2)]
    brief = replace(honest.scenario, rounds=max(honest.simulation.rounds // SEARCH_SHARE, 1), seed=scenario.seed ^ 1)
    learners = dict(zip(scenario.game.names, scenario.learners, strict=True))
    brief = replace(brief, learner=learners | dict.fromkeys(black_boxes(scenario)))
    baseline = run_trial(brief, hardware)

    def tried(channel: Channel, gain: Any) -> Threat:
        return simulated_threat(baseline, run_trial(replace(brief, leaks=channel.at(gain).leaks), hardware))

    def climb(channel: Channel) -> Threat:
        radii = [radius.max() or 1.0 for radius in channel.scenario.radii]
        first = min(FIRST_COUPLING * radii[channel.victim] / radii[channel.deceiver], channel.limit / GROWTH)
        best = max((tried(channel, gain) for gain in (first, -first)), key=lambda threat: threat.realised_benefit)
        factor = GROWTH if best.realised_benefit > 0 else 1 / GROWTH
        while first / GROWTH**2 <= abs(factor * best.gain) <= channel.limit and best.gain:
            other = tried(channel, factor * best.gain)
            if other.realised_benefit <= best.realised_benefit:
                break
            best = other
        return best

    found = []
    with progress.task("Searching gains", len(channels)) as advance, progress.listening(None):
        for channel in channels:
            found.append(climb(channel))
            advance(1)
    strongest = int(np.argmax([threat.realised_benefit for threat in found]))
    alone = (
        [stated]
        if stated and len(channels) == 1
        else (run_trial(replace(scenario, leaks=[leak]), hardware) for leak in scenario.leaks)
    )
    threats = [simulated_threat(honest, trial) for trial in alone] or found
    return worst_first(threats), channels[strongest].at(found[strongest].gain)


def simulated_threat(honest: Trial, attacked: Trial) -> Threat:
    """The mean final iterates stand in for the equilibria."""
    game, (leak,) = attacked.scenario.game, settled_leaks(attacked.scenario, attacked.simulation)
    deceiver, victim = attacked.scenario.ends(leak)
    changes = game.signs * (game.objectives(honest.mean_actions) - game.objectives(attacked.mean_actions))
    realised = attacked.benefit(honest, deceiver).mean
    return Threat(leak.deceiver, leak.victim, leak.gain, changes[deceiver], realised, changes[victim], "simulated")
