"""All pairs of a large market at once, where each player chooses one number.

Whoever the deceiver and whatever her gain, a deceptive equilibrium is the victim held at some action with all others at
their best replies. So one path of equilibria for each victim serves every deceiver, and each point of it tells each
deceiver the gain that she would need. The price of injecting is taken to second order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole import progress
from cajole.deception.attacks.channel import MARGIN
from cajole.deception.attacks.steering import pinned_equilibria
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import model_of, require_nash
from cajole.equilibria.continuous.stability import responses
from cajole.simulation.scenario import Scenario

NODES, POINTS = 4, 100
"""On each side of the victim's Nash action: the equilibria that are solved, and the points read off their spline."""
COSTS, FIELD, PULLS = 1, 2, 3
"""The parts of a path, after the actions."""


@dataclass(frozen=True, eq=False)
class Screening:
    """Arrays by deceiver and victim: the best gain, and what it does. NaN for a victim whose path was not found."""

    gains: np.ndarray
    benefits: np.ndarray
    realised_benefits: np.ndarray
    victim_benefits: np.ndarray


def screen(scenario: Scenario, surviving: np.ndarray) -> Screening:
    """Screen perfect leaks. `surviving` is the share of a coupling that each victim's defence lets through."""
    model = model_of(scenario.game)
    nash, count = require_nash(model.game), len(scenario.radii)
    shifts, curvatures = responses(model, nash, np.eye(count)).T, model.jacobian(nash[None])[0]
    costs, centres, rooms = model.costs(nash[None])[0], model.region.centre[0], model.region.spans[0] / 2
    radii, bounds = np.concatenate(scenario.radii), np.array([learner.dither_bound for learner in scenario.learners])
    idle = rooms - radii * bounds

    with progress.task("Screening pairs", count) as advance:
        paths = []
        for victim in range(count):
            paths.append(_path(model, nash, shifts[:, victim], victim))
            advance(1)
    places = np.linspace(-1, 1, 4 * POINTS + 1)
    own = np.array([path(centres[v] + rooms[v] * places)[:, :, v] for v, path in enumerate(paths)])

    def on_own_path(actions: np.ndarray, part: int) -> np.ndarray:
        position = np.clip(((actions - centres) / rooms + 1) * 2 * POINTS, 0, 4 * POINTS - 1e-9)
        left, players, table = np.nan_to_num(position).astype(int), np.arange(count), own[:, :, part]
        return table[players, left] + (position - left) * (table[players, left + 1] - table[players, left])

    def confinement(actions: np.ndarray, field: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
        """What it costs each player to be held within her shrunken set: her own path, tilted to her slope here."""
        held = np.clip(actions, centres - half_widths, centres + half_widths)
        tilt = field - on_own_path(actions, FIELD)
        return np.nan_to_num(on_own_path(held, COSTS) - on_own_path(actions, COSTS) + tilt * (held - actions))

    found, honest = np.zeros((4, count, count)), confinement(nash, model.field(nash[None])[0], idle)
    for victim in np.flatnonzero(surviving).tolist():
        points = _spread(nash[victim], centres[victim], idle[victim], POINTS)
        actions, reached, field, pulls = np.moveaxis(paths[victim](points), 1, 0)
        slopes = paths[victim](points, 1)[:, PULLS]
        with np.errstate(all="ignore"):
            couplings = -pulls[:, [victim]] / pulls
            gains = couplings * radii[victim] / (radii * surviving[victim])
            injected = np.abs(gains) * radii * bounds[victim]
            price = (gains * radii) ** 2 * curvatures.diagonal() / 2
            price += couplings * radii[victim] ** 2 * curvatures[:, victim]
            realised = costs - reached - price - confinement(actions, field, np.maximum(idle - injected, 0)) + honest
            usable = (injected <= MARGIN * idle) & (slopes[:, [victim]] + couplings * slopes > 0)
        realised = np.where(usable, realised, 0.0)
        best = realised.argmax(axis=0), np.arange(count)
        figures = gains[best], (costs - reached)[best], realised[best], (costs - reached)[best[0], victim]
        found[:, :, victim] = np.where(realised[best] > 0, figures, 0.0 if np.isfinite(reached).all() else np.nan)
    return Screening(*found)


def _path(model: Model, nash: np.ndarray, shift: np.ndarray, victim: int) -> Any:
    """A spline from the victim's action to all actions, all costs, the honest field and her own cost's gradient."""
    from scipy.interpolate import CubicSpline, PPoly

    nodes = _spread(nash[victim], model.region.centre[0, victim], model.region.spans[0, victim] / 2, NODES)
    pinned = np.where(np.arange(len(nash)) == victim, nodes[:, None], np.nan)
    starts = nash + np.outer(nodes - nash[victim], shift / (shift[victim] or np.inf))
    actions = pinned_equilibria(model, pinned, starts)
    gradients = model.gradients(actions)
    values = np.stack([actions, model.costs(actions), np.einsum("pii->pi", gradients), gradients[:, victim]], axis=1)
    known = np.isfinite(values).all(axis=(1, 2))
    if known.sum() < NODES:
        return PPoly(np.full((1, 1, *values.shape[1:]), np.nan), nodes[[0, -1]])
    return CubicSpline(nodes[known], values[known])


def _spread(action: float, centre: float, half_width: float, count: int) -> np.ndarray:
    """`count` points on each side of `action` that crowd towards it, out to the ends of an interval."""
    ends = np.array([centre - half_width, centre + half_width])
    action = np.clip(action, *ends)
    far = ends[np.abs(ends - action) > 1e-6 * half_width]
    return np.unique(action + np.outer(far - action, np.linspace(0, 1, count + 1) ** 1.5))
