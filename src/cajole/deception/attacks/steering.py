"""Where a deceiver can take a victim, and the point that the players would choose as a cartel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.checks import as_array
from cajole.deception.attacks.channel import Channel
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.equilibria.continuous.nash import require_nash
from cajole.errors import InputError, SolverError
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Steering:
    """The `leak`, with the smallest gain that makes `actions` a deceptive equilibrium.

    It is `feasible` if the deceiver has room to play it, `stable` if learners near the point stay there, and
    `guaranteed` if they reach it from every start.
    """

    leak: Leak
    coupling: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray
    feasible: bool
    stable: bool
    guaranteed: bool


def steering_gain(scenario: Scenario, deceiver: str, victim: str, target: Any) -> Steering:
    """The gain that holds the victim at the action `target`, while all others play their best replies."""
    channel = Channel.between(scenario, deceiver, victim)
    model, game = channel.model, scenario.game
    own, room = game.slices[channel.victim], game.sets[channel.victim]
    target = as_array(target, "target", (room.dimension,))
    if np.linalg.norm(room.project(target) - target) > 1e-9 * room.inner_radius:
        raise InputError(f"the target {target.tolist()} lies outside the actions of {victim}. Move it inside.")
    pinned = np.full((1, game.dimension), np.nan)
    pinned[0, own] = target
    actions = pinned_equilibria(model, pinned, require_nash(model.game)[None])
    if np.isnan(actions).any():
        raise SolverError(f"no equilibrium of the other players was found with {victim} at the target.")

    gradient = model.gradients(actions)[0, channel.victim]
    leverage, force = gradient[game.slices[channel.deceiver]], -gradient[own]
    if not leverage.any():
        raise InputError(f"no gain reaches this target: there {victim} is indifferent to what {deceiver} plays.")
    coupling = np.outer(leverage, force) / (leverage @ leverage)
    channel = channel.facing(coupling)
    gain = coupling @ np.linalg.pinv(channel.unit)
    if np.linalg.norm(gain @ channel.unit - coupling) > 1e-8 * np.linalg.norm(coupling):
        raise InputError(f"no gain reaches this target: the leak, as defended, shows too little of {victim}'s dither.")
    return Steering(
        replace(channel.leak, gain=gain.item() if gain.size == 1 else gain),
        coupling,
        actions[0],
        model.objectives(actions)[0],
        bool(np.linalg.norm(gain, 2) <= channel.limit),
        bool(channel.stable(actions, coupling[None])[0]),
        bool(monotonicity(model, channel.directions(coupling)).holds),
    )


def pinned_equilibria(model: Model, pinned: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Equilibria with whole players held at the actions in `pinned`, which is NaN for the others. NaN if not found."""
    held, problem = ~np.isnan(pinned), model.inequality()
    return problem.within(model.region.holding(pinned, held)).solve(np.where(held, pinned, starts)).actions
