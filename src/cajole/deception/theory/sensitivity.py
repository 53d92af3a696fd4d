"""How an equilibrium answers a small push: local stability, Theorem 2's test and Theorem 3's sensitivities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.deception.theory.equilibrium import require_nash, solve_equilibria
from cajole.deception.theory.injection import injection_of, unknown_coupling
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.stability import stability_signs
from cajole.equilibria.continuous.variational import solve_linear
from cajole.errors import InputError
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import operator_norm
from cajole.simulation.scenario import Scenario

GRID = 16
ZOOMS = 4


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """What one leak does at the Nash equilibrium, for each unit of a small gain.

    `externality` is what it adds to the victim's gradient. If that is zero the game is `immune` to every scalar gain on
    this leak (Theorem 2); if the victim's cost ignores the deceiver there, it is `immune_to_matrices` as well.
    `actions` and `objectives` are slopes in the gain (Theorem 3), with binding constraints held. They are `one_sided`
    if a constraint only just binds, and NaN if the equilibrium is degenerate.
    """

    externality: np.ndarray
    immune: bool
    immune_to_matrices: bool
    actions: np.ndarray
    objectives: np.ndarray
    one_sided: bool


def response(model: Model, actions: np.ndarray, directions: np.ndarray | None = None) -> np.ndarray:
    """The matrix that turns a small vector added to the field into the move of the equilibrium at `actions`."""
    linear, units = model.inequality(directions).linearise(actions[None]), model.region.units[0]
    free = model.region.times_slope(np.diag(units)[None], linear.outside)
    return -solve_linear(linear.slope.mT, free.mT)[0].T * linear.steps / units


def is_stable(model: Model, actions: np.ndarray, directions: np.ndarray | None = None) -> np.ndarray:
    """By point, whether learners with steps that suit their own curvature return to `actions` from nearby."""
    return stability_signs(model.inequality(directions), actions) > 0


def unit_directions(scenario: Scenario, leak: int) -> np.ndarray:
    """The directions with that leak alone, at a gain of size 1: the number, or its own matrix scaled."""
    injection = injection_of(scenario)
    directions = injection.directions(injection.pack([_alone(scenario, leak)]), injection.model)
    if directions is None:
        raise InputError(f"theory does not cover this leak: {unknown_coupling(scenario)}. Simulate it instead.")
    return directions


def feasible_gain(scenario: Scenario, leak: int) -> float:
    """The size of gain at which that leak alone leaves its deceiver no room."""
    deceiver, _ = _ends(scenario, leak)
    idle, unit = (
        scenario.reaches_at(gains)[deceiver] for gains in ([0.0] * len(scenario.leaks), _alone(scenario, leak))
    )
    moved = unit > idle
    return float(((scenario.game.sets[deceiver].room - idle)[moved] / (unit - idle)[moved]).min(initial=np.inf))


def leak_sensitivity(scenario: Scenario, leak: int = 0) -> Sensitivity:
    """Theorems 2 and 3 for the leak of that number, judged alone."""
    model, (deceiver, victim) = injection_of(scenario).model, _ends(scenario, leak)
    nash, slices = require_nash(model), scenario.game.slices
    units, linear = model.region.units[0], model.inequality().linearise(nash[None])
    gradients = model.gradients(nash[None])[0]
    honest = gradients[model.owners, np.arange(len(nash))]
    push = np.einsum("ij,ij->i", gradients[model.owners], unit_directions(scenario, leak)[0] - np.eye(len(nash)))
    moves = response(model, nash) @ push
    # A ramp yields a little where the kink that it stands for holds firm.
    if model.rough:
        loose = response(model.rounded(0.2), nash) @ push
        moves *= np.abs(moves / units).max() > 200 * model.step * np.abs(loose / units).max()

    # A slope counts as zero against how much the victim's own slope changes across her set.
    negligible = 100 * model.tolerance * (units**2 / linear.steps[0])[slices[victim]].min()
    crossed = np.abs(gradients[victim] * units)[slices[deceiver]].max()
    pressed = model.region.largest_by_set(np.abs(linear.steps * honest) / units)[0] > 1e-6
    return Sensitivity(
        externality=push[slices[victim]],
        immune=bool(np.abs(push * units).max() <= negligible),
        immune_to_matrices=bool(crossed <= negligible),
        actions=moves + 0.0,
        objectives=scenario.game.signs * (gradients @ moves) + 0.0,
        one_sided=bool((model.region.touches(nash[None]) & ~pressed).any()),
    )


def profitable_gains(scenario: Scenario, leak: int = 0) -> tuple[float, float]:
    """The range of feasible gains nearest zero whose stable deceptive equilibrium suits the deceiver better than Nash.

    It starts at zero unless a limit holds the victim against small gains, and is (0, 0) if a grid of gains finds none.
    """
    model, (deceiver, _) = injection_of(scenario).model, _ends(scenario, leak)
    nash, identity, limit = require_nash(model), np.eye(len(model.owners)), feasible_gain(scenario, leak)
    slope = unit_directions(scenario, leak) - identity
    before = model.costs(nash[None])[0, deceiver]
    scale = np.abs(model.gradients(nash[None])[0, deceiver] * model.region.units).max()

    def profitable(gains: np.ndarray) -> np.ndarray:
        directions = identity + gains[:, None, None] * slope
        found = solve_equilibria(model, directions, start=nash)
        good = before - model.costs(found.actions)[:, deceiver] > 10 * model.tolerance * scale + 1e-13 * abs(before)
        if good.any():
            good[good] = is_stable(model, found.actions[good], directions[good])
        return good

    ranges = [found for end in (-limit, limit) if np.isfinite(end) and (found := _first_range(profitable, end))]
    if len(ranges) == 2 and ranges[0][0] == ranges[1][0]:
        return ranges[0][1], ranges[1][1]
    ends = min(ranges, key=lambda ends: abs(ends[0]), default=(0.0, 0.0))
    return min(ends), max(ends)


def _first_range(holds: Callable[[np.ndarray], np.ndarray], limit: float) -> tuple[float, float] | None:
    """The near and the far end of the first stretch, from zero towards `limit`, on which a condition on gains holds."""
    grid = limit * np.append([1e-4, 1e-3, 1e-2], np.arange(1, GRID + 1) / GRID)
    held = holds(grid)
    if not held.any():
        return None
    first = int(held.argmax())
    past = first + int(np.append(held[first:], False).argmin())
    near = _edge(holds, grid[first], grid[first - 1]) if first else 0.0
    return near, _edge(holds, grid[past - 1], grid[past]) if past < len(grid) else limit


def _edge(holds: Callable[[np.ndarray], np.ndarray], good: float, bad: float) -> float:
    """The last gain from `good` towards `bad` at which the condition holds, by ever finer grids."""
    for _ in range(ZOOMS):
        grid = np.linspace(good, bad, GRID + 1)
        index = np.append(holds(grid[1:-1]), False).argmin()
        good, bad = grid[index], grid[index + 1]
    return float(good)


def _ends(scenario: Scenario, leak: int) -> tuple[int, int]:
    if leak not in range(len(scenario.leaks)):
        raise InputError(f"there is no leak {leak!r}. The scenario has {len(scenario.leaks)}, numbered from 0.")
    return scenario.ends(scenario.leaks[leak])


def _alone(scenario: Scenario, leak: int) -> list[Any]:
    gain = scenario.leaks[leak].gain
    shaped = not isinstance(gain, GainRule) and np.ndim(gain) and np.any(gain)
    unit = gain / operator_norm(gain) if shaped else 1.0
    return [unit if other == leak else 0.0 for other in range(len(scenario.leaks))]
