"""The gain that takes a victim to a chosen action."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.auditing.estimate import ROUNDING
from cajole.checks import as_array
from cajole.deception.attacks.channel import Channel
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.errors import InputError, SolverError
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

UNREACHED = 1e-8
"""A coupling is out of a leak's reach if the nearest one that it can make is off by this share."""


@dataclass(frozen=True, eq=False)
class Steering:
    """The smallest gain that makes a profile a deceptive equilibrium.

    Attributes:
        leak: The leak, with that gain.
        coupling: The paper's K, by the deceiver's coordinates and the victim's.
        actions: The profile, by coordinate.
        objectives: By player, at that profile.
        feasible: Whether the deceiver has room to play the gain.
        stable: Whether learners near the profile stay near.
        guaranteed: Whether they reach it from every start.
    """

    leak: Leak
    coupling: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray
    feasible: bool
    stable: bool
    guaranteed: bool


def steering_gain(scenario: Scenario, deceiver: str, victim: str, target: Any) -> Steering:
    """The gain that holds the victim at an action, while all others play their best replies.

    Args:
        scenario: As for `best_scalar_gain`, like `deceiver` and `victim`.
        target: The victim's action: a number, or one for each of her coordinates.

    Returns:
        The gain, with the equilibrium that it leads to.

    Raises:
        InputError: If the target is outside her set, or no gain on this leak reaches it.
    """
    channel = Channel.between(scenario, deceiver, victim)
    model, game = channel.model, channel.scenario.game
    own, room = game.slices[channel.victim], game.sets[channel.victim]
    target = as_array(target, "target", (room.dimension,))
    if np.linalg.norm(room.project(target) - target) > ROUNDING * room.inner_radius:
        raise InputError(f"the target {target.tolist()} lies outside the actions of {victim}. Move it inside.")
    pinned = np.full((1, game.dimension), np.nan)
    pinned[0, own] = target
    actions = pinned_equilibria(model, pinned, channel.nash[None])
    if np.isnan(actions).any():
        raise SolverError(f"no equilibrium of the other players was found with {victim} at the target.")

    gradient = model.gradients(actions)[0, channel.victim]
    leverage, force = gradient[game.slices[channel.deceiver]], -gradient[own]
    if not leverage.any():
        raise InputError(f"no strength reaches this target: there {victim} is indifferent to what {deceiver} plays.")
    coupling = np.outer(leverage, force) / (leverage @ leverage)
    channel = channel.rotated_for(coupling)
    gain = coupling @ np.linalg.pinv(channel.unit)
    if np.linalg.norm(gain @ channel.unit - coupling) > UNREACHED * np.linalg.norm(coupling):
        raise InputError(
            f"no strength reaches this target: the leak, as defended, shows too little of {victim}'s tests."
        )
    return Steering(
        replace(channel.leak, gain=gain.item() if gain.size == 1 else gain),
        coupling,
        actions[0],
        model.objectives(actions)[0],
        bool(np.linalg.norm(gain, 2) <= channel.feasible),
        bool(channel.stable(actions, coupling[None])[0]),
        bool(monotonicity(model, channel.directions(coupling)).holds),
    )


def pinned_equilibria(model: Model, pinned: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Equilibria with whole players held at the actions in `pinned`, which is NaN for the others. NaN if not found."""
    held, problem = ~np.isnan(pinned), model.inequality()
    return problem.within(model.region.holding(pinned, held)).solve(np.where(held, pinned, starts)).actions
