"""Each defence, tried by simulation on the scenario's own learners against a deceiver who adapts to it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cajole.deception.attacks.channel import Channel
from cajole.deception.attacks.strongest import GRID_POINTS, gain_grid
from cajole.deception.audit.trials import CONFIDENCE, RESOLUTION, Estimate, Trial, missing_theory, run_trial
from cajole.engine.threads import Hardware
from cajole.leaks.defences import Defence, Delay, Mask, Refresh
from cajole.leaks.leak import operator_norm

TRIED = Refresh(), Mask(), Delay()
SLIGHT = 0.05
"""The share of the steering that may seem to survive a defence, from smoothing alone."""


@dataclass(frozen=True, eq=False)
class DefenceTrial:
    """The victim takes up `defence`. A share of the steering `remains`, and the deceiver has this realised `benefit`.

    It "works" only if runs that showed the attack are seen to be rid of it, and theory finds no coupling left. Where
    some is left, the deceiver has `adapted` her gain to it, in sign and size. `closes` is None without theory.
    Injecting narrows the deceiver's own range, so even an unsteered victim may be `displaced` from honest play, by a
    share of the attack's distance.
    """

    defence: Defence
    outcome: Literal["works", "fails", "unclear"]
    closes: bool | None
    adapted: bool
    remains: Estimate
    benefit: Estimate
    trial: Trial
    displaced: Estimate
    victim_benefit: Estimate


def try_defence(defence: Defence, honest: Trial, attacked: Trial, seen: bool, hardware: Hardware) -> DefenceTrial:
    """Put `defence` in place of the victim's own in the `attacked` trial, whose effect was or was not `seen`."""
    scenario, leak = attacked.scenario, attacked.scenario.leaks[0]
    deceiver, victim = scenario.ends(leak)
    own = dict(zip(scenario.game.names, scenario.defences, strict=True))
    scenario = replace(scenario, defence=own | {leak.victim: defence})
    shift = (attacked.destination - honest.destination) * (attacked.owners == victim)

    closes, adapted = None, False
    if not missing_theory(scenario):
        channel = Channel(scenario, leak)
        closes = not channel.unit.any()
        if not closes and (gain := _retuned(channel, leak.gain)) is not None:
            scenario, adapted = channel.at(gain), not np.allclose(gain, leak.gain, rtol=0.05)
    trial = run_trial(scenario, hardware)
    # Injecting moves the rest point a little even with no coupling, and that is no steering.
    origin = trial.destination if closes and trial.predicted else honest.destination
    remains = trial.progress(origin, shift)
    if not adapted and remains.mean < -remains.doubt - SLIGHT:
        trial, adapted = run_trial(replace(scenario, leaks=[replace(leak, gain=-leak.gain)]), hardware), True
        remains = trial.progress(origin, shift)

    benefit = trial.benefit(honest, deceiver)
    outcome: Literal["works", "fails", "unclear"] = "unclear"
    if closes is False or (seen and abs(remains.mean) > remains.doubt + SLIGHT):
        outcome = "fails"
    elif seen and remains.doubt < RESOLUTION and abs(remains.mean) <= CONFIDENCE * remains.error + SLIGHT:
        outcome = "works"
    displaced, to_victim = trial.progress(honest.destination, shift), trial.benefit(honest, victim)
    return DefenceTrial(defence, outcome, closes, adapted, remains, benefit, trial, displaced, to_victim)


def _retuned(channel: Channel, gain: np.ndarray) -> np.ndarray | None:
    """The multiple of `gain` that serves the deceiver best against a defence, or None if none helps her."""
    shape = gain / operator_norm(gain)
    gains = np.array([gain, *(size * shape for size in gain_grid(channel, GRID_POINTS))])
    costs = channel.realised_costs(gains)
    best = np.argmin(costs)
    return gains[best] if costs[best] < channel.honest_cost - channel.negligible else None
