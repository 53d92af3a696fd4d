"""Threats found by simulation alone, for scenarios that theory does not cover."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from cajole import progress
from cajole.deception.audit_trials import Trial, run_trial
from cajole.deception.channel import Channel
from cajole.deception.scenario import DeceptionScenario
from cajole.deception.threats import Threat, worst_first
from cajole.engine.threads import Hardware

FIRST_COUPLING, GROWTH = 0.5, 2.5
SEARCH_SHARE = 4
"""A search step plays this many times fewer rounds than the trial that confirms its result."""


def simulated_survey(
    scenario: DeceptionScenario, honest: Trial, stated_gains: Sequence[Any], hardware: Hardware
) -> tuple[list[Threat], Channel, Threat]:
    """The threats, worst first, and the strongest deceiver's channel and threat. Only scalar gains are tried.

    The search has a seed of its own, so that luck in picking a gain is not repeated in the trial that confirms it.
    """
    channels = [Channel(scenario, leak) for leak in scenario.leaks]
    channels = channels or [Channel.between(scenario, *pair) for pair in permutations(scenario.game.names, 2)]
    brief = replace(honest.scenario, rounds=max(honest.simulation.rounds // SEARCH_SHARE, 1), seed=scenario.seed ^ 1)
    baseline = run_trial(brief, hardware)

    def tried(channel: Channel, gain: Any) -> Threat:
        return simulated_threat(baseline, run_trial(replace(brief, leaks=channel.at(gain).leaks), hardware))

    def climb(channel: Channel) -> Threat:
        radii = channel.scenario.radii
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
    stated = [
        simulated_threat(honest, run_trial(channel.at(gain), hardware))
        for channel, gain in zip(channels, stated_gains, strict=False)
    ]
    return worst_first(stated or found), channels[strongest], found[strongest]


def simulated_threat(honest: Trial, attacked: Trial) -> Threat:
    """The mean final iterates stand in for the equilibria."""
    game, leak = attacked.scenario.game, attacked.scenario.leaks[0]
    deceiver, victim = attacked.scenario.ends(leak)
    changes = game.signs * (game.objectives(honest.mean_actions) - game.objectives(attacked.mean_actions))
    realised = attacked.benefit(honest, deceiver).mean
    return Threat(leak.deceiver, leak.victim, leak.gain, changes[deceiver], realised, changes[victim], "simulated")
