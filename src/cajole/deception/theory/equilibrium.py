"""The Nash equilibrium, and the deceptive one, on the whole sets or the shrunken ones."""

from functools import lru_cache

import numpy as np

from cajole.deception.theory.injection import Gains, Injection, injection_of
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.region import ALL, pick
from cajole.equilibria.continuous.stability import seek_stable
from cajole.equilibria.continuous.variational import Solution
from cajole.errors import SolverError
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario

REPLY_ROUNDS = 6
REPLY_BUDGET = 200_000
"""How many coordinates of profiles the search for a better reply may evaluate, beyond its minimum."""


def solve_equilibria(
    model: Model,
    directions: np.ndarray | None = None,
    reaches: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> Solution:
    """Where the field vanishes or points out of the sets, for each point. Sets with no room have no solution."""
    given = (model.values, directions, reaches, None if start is None else np.atleast_2d(start))
    count = max(len(part) for part in given if part is not None)
    start = _starts(model, start, count)
    feasible = np.flatnonzero(np.broadcast_to(reaches is None or model.region.fits(reaches), count))
    solution = Solution.failed(*start.shape)
    if not (feasible.size and model.steady):
        return solution
    return solution.mended(feasible, model.inequality(directions, reaches).solve(start[feasible], feasible))


@lru_cache(maxsize=4)
def nash_equilibrium(model: Model) -> Solution:
    """A stationary profile from which no player was found to gain by leaving alone; a stable one if possible."""
    first = solve_equilibria(model)
    stable = confirm_nash(model, seek_stable(model.inequality(), first, _starts(model, None, len(first.actions))))
    # Learners may come to rest where someone could do better far away, while an unstable point is truly Nash.
    lost = np.flatnonzero(first.converged & ~stable.converged)
    return stable.mended(lost, confirm_nash(model.take(lost), first.take(lost))) if lost.size else stable


def require_nash(model: Model) -> np.ndarray:
    """The Nash equilibrium of a single game, or an error that says why none was found."""
    solution = nash_equilibrium(model)
    if solution.converged[0]:
        return solution.actions[0].copy()
    if not model.steady:
        raise SolverError(
            "the costs do not give the same value each time, so they have no equilibrium to solve for. Write their "
            "mean and give the scenario a `noise`, or simulate the game instead."
        )
    stationary = solve_equilibria(model)
    if stationary.converged[0]:
        pairs = zip(model.game.coordinates[:6], stationary.actions[0], strict=False)
        where = ", ".join(f"{name} = {value:.6g}" for name, value in pairs) + ", ..." * (len(model.owners) > 6)
        raise SolverError(
            f"no Nash equilibrium was found. Every slope is zero or blocked at {where}, but a player gains by leaving "
            "it, so her cost is not convex in her own action and the game may have none. Simulate it instead."
        )
    raise SolverError(
        f"no Nash equilibrium was found (least residual {stationary.residuals[0]:.1e}). A game whose costs jump, or "
        "are not convex in a player's own action, may have none. Simulate it instead."
    )


def is_convex(model: Model) -> bool:
    """Whether each cost is known to be convex in its owner's action, which makes every stationary profile Nash."""
    if len(model.values) > 1 or not model.quadratic:
        return False
    units = model.region.units[0]
    jacobian = model.jacobian(model.region.centre)[0] * units * units[:, None]
    spectra = (np.linalg.eigvalsh(jacobian[own, own]) for own in model.game.slices)
    return all(values[0] >= -1e-12 * values[-1] for values in spectra)


def confirm_nash(model: Model, solution: Solution) -> Solution:
    """`solution` with each profile that is no best reply solved again from the better replies, or else given up."""
    if is_convex(model):
        return solution
    doubtful = np.flatnonzero(solution.converged)
    for attempt in range(REPLY_ROUNDS + 1):
        if not doubtful.size:
            break
        replies = better_replies(model.take(doubtful), solution.actions[doubtful])
        moved = replies != solution.actions[doubtful]
        if attempt % 2:
            # Players who all move at once can swap places for ever, so every other time only the first one does.
            first = model.owners[moved.argmax(axis=1), None]
            replies = np.where(model.owners == first, replies, solution.actions[doubtful])
        doubtful, replies = doubtful[moved.any(axis=1)], replies[moved.any(axis=1)]
        if doubtful.size and attempt < REPLY_ROUNDS:
            solution = solution.mended(doubtful, model.inequality().solve(replies, doubtful))
            doubtful = doubtful[solution.converged[doubtful]]
    return solution.mended(doubtful, Solution.failed(len(doubtful), len(model.owners)))


def better_replies(model: Model, actions: np.ndarray) -> np.ndarray:
    """`actions`, with each player who can gain by leaving alone moved to the best reply that was tried."""
    players, region = len(model.game.players), model.region
    budget = REPLY_BUDGET if model.exact else REPLY_BUDGET // 100
    far = region.scatter(int(np.clip(budget // (actions.size * players), 6, 512))) - actions[:, None]
    # Short moves find a maximum, the least curved direction finds a saddle, and long moves find a deeper minimum.
    soft = _softest_directions(model, actions)[:, None] * np.array([0.02, -0.02, 0.3, -0.3, 2, -2])[:, None]
    tried = region.project(actions[:, None] + np.concatenate([far, 0.2 * far[:, ::2], soft], axis=1))
    tried += 1e-9 * (pick(region.centre, ALL, 3) - tried)
    choices, movers = np.divmod(np.arange(tried.shape[1] * players), players)
    with np.errstate(all="ignore"):
        level, costs = model.costs(actions), model.replies(actions, movers, tried, choices)
        gains = np.nan_to_num(level[:, None] - costs.reshape(len(actions), -1, players), posinf=0.0, neginf=0.0)
    tempted = gains.max(axis=1) > 1e-7 * np.median(np.abs(gains), axis=1) + 1e-13 * np.abs(level)
    best = np.take_along_axis(tried, gains.argmax(axis=1)[:, None, model.owners], axis=1)[:, 0]
    return np.where(tempted[:, model.owners], best, actions)


def deceptive_equilibria(scenario: Scenario, gains: Gains | None = None, *, shrunk: bool = False) -> Solution:
    """The deceptive equilibrium under each row of `gains`, or the scenario's own.

    It is the one found from Nash or, if learners would leave that, the one that they reach from their start.
    """
    injection = injection_of(scenario)
    return solve_deceptive(injection, packed(injection, gains), injection.model, shrunk=shrunk)


def packed(injection: Injection, gains: Gains | None = None) -> np.ndarray:
    """Rows of `gains`; by default the scenario's own, with regulated ones where they rest."""
    from cajole.deception.theory.rest_point import resting_gains  # Which itself starts from the equilibria found here.

    return resting_gains(injection) if gains is None else injection.pack(gains)


def solve_deceptive(injection: Injection, gains: np.ndarray, model: Model, *, shrunk: bool = False) -> Solution:
    """The same for packed gains."""
    count = max(len(gains), len(model.values))
    if not injection.known:
        return Solution.failed(count, len(model.owners))
    reaches = injection.reaches(gains, model) if shrunk else None
    directions, nash = injection.directions(gains, model), _starts(model, nash_equilibrium(model).actions, count)
    found = solve_equilibria(model, directions, reaches, nash)
    return seek_stable(model.inequality(directions, reaches), found, _starts(model, injection.starts(model), count))


def family_equilibria(family: Family) -> dict[str, np.ndarray]:
    """By point: `nash_action`, `_objective`, `_quantity`, `_residual` and `_converged`, and the same for `deceptive`.

    Values are NaN where the solver failed. A regulated gain is taken where it comes to rest.
    """
    injection = Injection(family)
    model = injection.model
    solutions = {
        "nash": nash_equilibrium(model),
        "deceptive": solve_deceptive(injection, packed(injection), model),
    }
    found: dict[str, np.ndarray] = {}
    for name, solution in solutions.items():
        lost = np.where(solution.converged, 0.0, np.nan)[:, None]
        found |= {
            f"{name}_action": solution.actions,
            f"{name}_objective": model.objectives(solution.actions) + lost,
            f"{name}_quantity": model.quantities(solution.actions) + lost,
            f"{name}_residual": solution.residuals,
            f"{name}_converged": solution.converged,
        }
    return found


def _starts(model: Model, given: np.ndarray | None, count: int) -> np.ndarray:
    """A row for each point: the centre, wherever nothing is given."""
    centre = model.region.centre
    return np.broadcast_to(
        centre if given is None else np.where(np.isnan(given), centre, given), (count, centre.shape[1])
    )


def _softest_directions(model: Model, actions: np.ndarray) -> np.ndarray:
    """For each player, the direction in which her own cost curves least, as long as her set is wide."""
    units = np.broadcast_to(model.region.units, actions.shape)
    directions = units.copy()
    wide = [own for own in model.game.slices if own.stop - own.start > 1]
    if wide:
        jacobian = np.nan_to_num(model.jacobian(actions), posinf=0.0, neginf=0.0)
        for own in wide:
            hessian = jacobian[:, own, own] * units[:, own, None] * units[:, None, own]
            directions[:, own] *= np.linalg.eigh(hessian).eigenvectors[..., 0]
    return directions
