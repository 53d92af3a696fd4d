"""How an equilibrium answers a small push: Theorem 2's test and Theorem 3's sensitivities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.deception.theory.equilibrium import honest_equilibrium
from cajole.deception.theory.injection import as_market, injection_of, unknown_coupling
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import nash_equilibria
from cajole.equilibria.continuous.stability import attracts, responses
from cajole.errors import InputError, SolverError
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import operator_norm
from cajole.simulation.scenario import Scenario

GRID, ZOOMS = 16, 5
"""The ends of a range of gains are placed to a millionth of the first grid's step."""
UNBOUNDED_COUPLING = 100.0
"""The strongest coupling that is looked at where no bound limits the gain."""
SHARES_OF_GRID = np.append([1e-3, 1e-2], np.arange(1, 2 * GRID + 1) / (2 * GRID))
"""The first grid of gains on each side, before it is stretched. Its first two find a range that is very narrow."""
EVEN_UP_TO = 0.1
"""That grid is about even up to this coupling, and goes by ratios from there."""
LOOSE_WIDTH, RAMP_WIDTHS = 0.2, 200
"""Kinks are rounded to ramps of the model's `width`, which yield in proportion to it. A move is taken for that unless
it is, for each unit of the width, so many times the move under ramps of the loose width."""
TOLERANCES_IGNORED = 100
"""A change in a cost within so many of the solver's tolerances is the error of the equilibrium itself."""
LEAST_PRESSURE = 1e-6
"""A constraint only just binds if lifting it would move its player by less than this share of a length."""


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """What one leak does at the Nash equilibrium, for each unit of a small gain.

    Attributes:
        externality: What it adds to the victim's gradient.
        immune: Whether that is zero, so that no scalar gain on this leak unseats the equilibrium in the limit of small
            probes (Theorem 2). None if it is zero but the costs may have kinks or jumps, which a probe can reach.
        immune_to_matrices: The same for every matrix gain: whether the victim's cost ignores the deceiver there.
        actions: The slope of each coordinate in the gain (Theorem 3), with binding constraints held. Along a flat
            direction it is the least move that restores the equilibrium, and NaN if any gain makes it leap.
        objectives: The slope of each player's objective.
        one_sided: Whether a constraint only just binds, so that the slopes may hold for one sign of the gain only.
    """

    externality: np.ndarray
    immune: bool | None
    immune_to_matrices: bool | None
    actions: np.ndarray
    objectives: np.ndarray
    one_sided: bool


def unit_couplings(scenario: Scenario, leak: int) -> Couplings:
    """The couplings with that leak alone, at a gain of size 1: the number, or its own matrix scaled."""
    injection = injection_of(scenario)
    couplings = injection.at(injection.pack([_alone(scenario, leak)])).couplings
    if couplings is None:
        raise InputError(f"theory does not cover this leak: {unknown_coupling(scenario)}. Simulate it instead.")
    return couplings


def feasible_gain(scenario: Scenario, leak: int) -> float:
    """The size of gain at which that leak alone leaves its deceiver no room; infinite if no bound is in the way."""
    injection, own = injection_of(scenario), scenario.game.slices[_ends(scenario, leak)[0]]
    idle, unit = injection.at(injection.pack([[0.0] * len(scenario.leaks), _alone(scenario, leak)])).reaches[:, own]
    moved = unit > idle
    return float(((injection.model.region.room[0, own] - idle)[moved] / (unit - idle)[moved]).min(initial=np.inf))


def leak_sensitivity(scenario: Scenario, leak: int = 0) -> Sensitivity:
    """Theorems 2 and 3 for one leak, judged alone.

    Args:
        scenario: A continuous game with its leaks.
        leak: The number of the leak, from 0.

    Returns:
        Whether the victim is immune, and the slope of each action and objective in a small gain.

    Raises:
        SolverError: If slopes hold no Nash equilibrium in place.
    """
    scenario = as_market(scenario)
    model, (deceiver, victim) = injection_of(scenario).model, _ends(scenario, leak)
    nash, slices, units = smooth_nash(scenario), scenario.game.slices, model.region.units[0]
    gradients = model.gradients(nash[None])
    push = unit_couplings(scenario, leak).pushes(gradients, model.owners)[0]
    moves = responses(model, nash, push[None])[0]
    # A ramp yields a little where the kink that it stands for holds firm.
    if model.kinked:
        loose = responses(model.rounded(LOOSE_WIDTH), nash, push[None])[0]
        if np.abs(moves / units).max() <= RAMP_WIDTHS * model.width * np.abs(loose / units).max():
            moves = np.zeros_like(moves)

    def ignored(changes: np.ndarray) -> bool | None:
        """Whether these changes of the victim's cost over one length count as none."""
        usual_change = (model.stiffness * units**2)[0, slices[victim]].max()
        if np.abs(changes).max() > TOLERANCES_IGNORED * model.tolerance * usual_change:
            return False
        return None if model.kinked or model.discontinuous else True

    pressures = model.region.largest_by_set(np.abs(model.field(nash[None])) / (model.stiffness * units))[0]
    pressed = pressures > LEAST_PRESSURE
    return Sensitivity(
        externality=push[slices[victim]],
        immune=ignored(push * units),
        immune_to_matrices=ignored((gradients[0, victim] * units * model.region.free)[slices[deceiver]]),
        actions=moves + 0.0,
        objectives=scenario.game.signs * (gradients[0] @ moves) + 0.0,
        one_sided=bool((model.region.touches(nash[None]) & ~pressed).any()),
    )


def profitable_gains(scenario: Scenario, leak: int = 0) -> tuple[float, float]:
    """The range of feasible gains nearest zero whose stable deceptive equilibrium suits the deceiver better than Nash.

    Args:
        scenario: A continuous game with its leaks.
        leak: The number of the leak, from 0. It is judged alone.

    Returns:
        The two ends. One is zero unless a limit holds the victim against small gains, and both are if a grid of gains
        finds none.

    Raises:
        SolverError: If slopes hold no Nash equilibrium in place.
    """
    scenario = as_market(scenario)
    model, (deceiver, _) = injection_of(scenario).model, _ends(scenario, leak)
    nash, unit, feasible = smooth_nash(scenario), unit_couplings(scenario, leak), feasible_gain(scenario, leak)
    before, strength = model.costs(nash[None])[0, deceiver], _strength(model, unit)
    if not strength:
        return 0.0, 0.0

    def profitable(gains: np.ndarray) -> np.ndarray:
        problem = model.inequality(unit.times(gains))
        actions = problem.solve(np.tile(nash, (len(gains), 1)), persistent=False).actions
        better = before - model.costs(actions)[:, deceiver] > model.negligible[deceiver]
        return attracts(model, problem, np.where(better[:, None], actions, np.nan))

    # The grid crowds towards zero on the scale of the coupling, however much room the deceiver's set leaves.
    limit = feasible if np.isfinite(feasible) else UNBOUNDED_COUPLING / strength
    stretch = np.arcsinh(limit * strength / EVEN_UP_TO)
    grid = limit * np.sinh(stretch * SHARES_OF_GRID) / np.sinh(stretch)
    ranges = [found for side in (-1, 1) if (found := _first_range(profitable, side * grid, side * feasible))]
    if len(ranges) == 2 and ranges[0][0] == ranges[1][0]:
        return ranges[0][1], ranges[1][1]
    ends = min(ranges, key=lambda ends: abs(ends[0]), default=(0.0, 0.0))
    return min(ends), max(ends)


def smooth_nash(scenario: Scenario) -> np.ndarray:
    """The actions at `honest_equilibrium`, for theory that rests on slopes.

    Raises:
        SolverError: If there is none, or a jump holds it.
    """
    nash = honest_equilibrium(scenario)
    if nash is None:
        raise SolverError(f"{nash_equilibria(injection_of(scenario).model.game).reason} Simulate the game instead.")
    if nash.stability == "unknown":
        raise SolverError(
            "a jump in a cost holds the equilibrium, and slopes do not show it. Simulate the game instead."
        )
    return nash.actions


def _strength(model: Model, couplings: Couplings) -> float:
    """The largest entry of one row of couplings, with each coordinate measured in its own length."""
    units = model.region.units[0]
    return float(np.abs(couplings.values[0] * units[couplings.learners] / units[couplings.movers]).max())


def _first_range(
    holds: Callable[[np.ndarray], np.ndarray], grid: np.ndarray, limit: float
) -> tuple[float, float] | None:
    """The near and the far end of the first stretch of `grid` on which a condition holds. It ends at `limit`."""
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
