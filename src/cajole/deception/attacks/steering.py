"""Where a deceiver can take a victim, and the point that the players would choose as a cartel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.checks import as_array
from cajole.deception.attacks.channel import Channel
from cajole.deception.theory.constants import monotonicity
from cajole.deception.theory.equilibrium import require_nash, solve_equilibria
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.region import Rows
from cajole.equilibria.continuous.traced import model_of
from cajole.equilibria.continuous.variational import Inequality
from cajole.errors import InputError, SolverError
from cajole.games.continuous import ContinuousGame, Player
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


@dataclass(frozen=True, eq=False)
class Outcome:
    """A profile, with each player's objective and the game's quantities there."""

    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray

    @classmethod
    def at(cls, model: Model, actions: np.ndarray) -> "Outcome":
        return cls(actions, model.objectives(actions[None])[0], model.quantities(actions[None])[0])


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
    actions = pinned_equilibria(model, pinned, require_nash(model)[None])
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
    return _pinned(model, pinned).solve(np.where(np.isnan(pinned), starts, pinned)).actions


def _pinned(model: Model, pinned: np.ndarray) -> Inequality:
    held, honest = ~np.isnan(pinned), model.inequality()

    def field(actions: np.ndarray, rows: Rows) -> np.ndarray:
        return np.where(held[rows], actions - pinned[rows], honest.field(actions, rows))

    def jacobian(actions: np.ndarray, rows: Rows) -> np.ndarray:
        return np.where(held[rows][..., None], np.eye(pinned.shape[1]), honest.jacobian(actions, rows))

    return replace(honest, field=field, jacobian=jacobian, kinks=model.kinks(lambda rounded: _pinned(rounded, pinned)))


def joint_optimum(game: ContinuousGame) -> Outcome:
    """The profile with the greatest joint profit, or the least total cost: the best of a search from several starts."""
    members = [Player(f"member{place}", actions) for place, actions in enumerate(game.sets)]
    cartel = model_of(
        ContinuousGame(members, costs=lambda x: (game.signs @ game.objectives(x)) * np.ones(len(members)))
    )
    found = solve_equilibria(cartel, start=np.concatenate([cartel.region.centre, cartel.region.scatter(7)[0]]))
    if not found.converged.any():
        raise SolverError("the search for the joint optimum did not converge.")
    candidates = found.actions[found.converged]
    return Outcome.at(model_of(game), candidates[np.argmin(cartel.costs(candidates)[:, 0])])
