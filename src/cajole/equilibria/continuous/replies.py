"""Each player's best reply over her whole set, by a search at every scale and at every breakpoint of the formulas."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cajole.equilibria.continuous.batch import ALL, BATCH_ENTRIES, Rows, batches, finite
from cajole.equilibria.continuous.model import COST_ROUNDING, DIFFERENCE, Model

LEAST_GAIN = 1e-9
"""The share of her stake that a player must gain by a move of one length for it to count. It is above what is left by
an error of the solver's tolerance."""
BESIDE = 1e-9
"""How far to either side of a breakpoint, in lengths, its two limits are taken."""
FARTHEST = 1e12
"""How many lengths the search goes where there is no bound."""
OPERATIONS = 2e7
"""What the search may spend on one profile, about a tenth of a second. It decides how dense the samples are."""
MOST_SAMPLES, FEWEST_SAMPLES = 36, 2
"""Samples to each side of an action, between a hundredth of a length and a hundred. The most are 30% apart."""
ENOUGH_FOR_WHOLE_SET = 4
"""With fewer of those, none can be spared for the rest of the set."""
VALLEYS = 3
"""How many valleys along each coordinate are followed to their bottoms, the deepest first."""
ZOOMS, ZOOM_POINTS = 6, 8
"""Each zoom narrows a valley eightfold, which leaves an error in the cost of 1e-11 of its depth."""
MOST_POLISHED = 40
"""In a game of up to this many coordinates, joint moves of a player's coordinates are refined by Newton's method."""
JOINT_MOVES, POLISHED_MOVES = 96, 8
"""The most joint moves that are sampled for a player, and how many of them are refined."""
FLAT_STEPS = np.array([0.02, -0.02, 0.3, -0.3, 2, -2])
"""The moves, in lengths, that are tried in the direction in which her cost curves least."""
LEAST_GAIN_BY_VALUES = 5 * DIFFERENCE
"""As `LEAST_GAIN`, where derivatives are differences, which place a kink only to within a few of their widths."""
STAKE_PROBES, MOST_OVERSTATED = 4, 10
"""Far from an equilibrium, slopes can overstate a stake. So it counts as at most so many times the largest change of
cost at a few profiles a length away."""
ENTRIES_PER_COORDINATE = 200
"""About how many samples a coordinate gets at most, which decides how many profiles fit in a batch."""
STEEPEST = 100
"""A cost that changes so many times faster than the game's scale allows has jumped."""
JUMP_PROBES, JUMP_PROBE_SPREADS = 4, (0.3, 3)
"""Jumps are sought from so many scattered profiles, and as many at these lengths from the equilibrium."""
MOST_JUMP_ENTRIES = BATCH_ENTRIES // 16
"""With more entries for each of those profiles, the test would outgrow a batch, and a jump is assumed."""
WELL_BESIDE, JUMP_SHARE = 1e3 * BESIDE, 0.1
"""A slope changes a cost a thousand times more over this many lengths than over `BESIDE`; a jump, at least that share
as much over `BESIDE` alone. A reply that is so near a jump is given as its limit."""
COSTS_PER_SAMPLE = 6
"""About how many costs a coordinate takes for each of its samples to one side, with the other side and the far ones."""
NEAREST, WIDEST = 0.01, 100
"""In lengths, the range of the samples that look for a second valley."""
CLOSE_SAMPLES = 10.0 ** -np.arange(3, 7)
"""In lengths, the samples inside that range, which show a slope."""
SMALLEST_SHARE = 1e-9
"""A better action may be far smaller than the present one, so samples go down to this share of it."""
OWN_VALLEY = 1e-5
"""In lengths. A valley so near the action is its own, displaced by the solver's error."""
FEWEST_JOINT_MOVES = 8
"""The joint moves come in four equal parts, and each needs two at least."""
MOST_STAYING, JOINT_SPREADS = 0.7, (1, 10)
"""The most that a coordinate's chance of staying put is in a mixed move; and in lengths, the range of nearby moves."""
POLISHING_STEPS = 15
"""The Newton steps that refine a joint move. It need only show a gain, and not converge."""


@dataclass(frozen=True, eq=False)
class Replies:
    """The best replies that were found to a batch of profiles.

    Attributes:
        actions: By point and coordinate, each player's best reply: her action in the profile if she is not tempted.
        gains: By point and player, what that reply gains her; 0 if nothing beyond the tolerance, and NaN if her cost
            at the profile is undefined.
    """

    actions: np.ndarray
    gains: np.ndarray

    @property
    def confirmed(self) -> np.ndarray:
        """By point, whether all costs are defined and nobody gains by leaving."""
        return np.asarray((self.gains == 0).all(axis=1))


def best_replies(model: Model, actions: np.ndarray, *, refute_only: bool = False) -> Replies:
    """Search each player's set for a better reply.

    A reply that is only approached, as by undercutting a rival ever so slightly, is given as its limit.

    Args:
        model: The game, with its scale near each profile.
        actions: Profiles, by point and coordinate.
        refute_only: Whether to stop at a profile once anyone is seen to gain by moving a single coordinate.
    """
    replies, gains = actions.copy(), np.zeros((len(actions), len(model.game.players)))
    with np.errstate(all="ignore"):
        for rows in batches(len(actions), ENTRIES_PER_COORDINATE * actions.shape[1]):
            replies[rows], gains[rows] = _search(model.take(rows), actions[rows], refute_only)
    return Replies(replies, gains)


def on_jumps(model: Model, actions: np.ndarray) -> np.ndarray:
    """By point and coordinate, whether its owner's cost jumps there. `model` has its scale near `actions`."""
    if not model.discontinuous:
        return np.zeros(actions.shape, bool)
    # In a game known by values alone, a search places a jump no closer than this.
    offset, region = BESIDE if model.exact else DIFFERENCE, model.region
    beside = actions[..., None] + offset * region.units[..., None] * np.array([-1, 1])
    costs = model.costs_along(actions, np.clip(beside, region.lower[..., None], region.upper[..., None]))
    changes = np.abs(costs - model.costs(actions)[:, model.owners, None]).max(axis=2)
    steepest = STEEPEST * (model.scale.stakes[:, model.owners] + model.scale.slopes * region.units)
    return changes > offset * steepest + COST_ROUNDING * model.scale.levels[:, model.owners]


def has_jumps(model: Model) -> bool:
    """Whether a single game's formulas show a cost that jumps inside the sets. Not every comparison makes one."""
    if not (model.exact and model.discontinuous):
        return False
    region, home = model.region, model.scale.actions
    nearby = region.around(home, np.geomspace(*JUMP_PROBE_SPREADS, JUMP_PROBES))[0]
    profiles = np.vstack([home, nearby, region.scatter(JUMP_PROBES)[0]])
    found = model.breakpoints(profiles)
    if not found.jumps.any() or found.jumps.sum() * len(model.owners) > MOST_JUMP_ENTRIES:
        return True
    axes = found.coordinates[found.jumps, None] == np.arange(len(model.owners))
    on = np.where(axes, found.values[:, found.jumps, None], profiles[:, None])
    beside = [region.project(on + side * BESIDE * region.units * axes) for side in (-1, 0, 1)]
    before, at, after = (model.costs(each) for each in beside)
    far = np.abs(model.costs(region.project(on + WELL_BESIDE * region.units * axes)) - after)
    return bool((np.fmax(np.abs(at - before), np.abs(after - at)) > JUMP_SHARE * far + model.negligible).any())


class _Best(NamedTuple):
    """Each player's best move so far. Its merit is its gain less what errors could account for."""

    actions: np.ndarray
    costs: np.ndarray
    merits: np.ndarray


class _Tolerance:
    """Says how much of a move's gain is beyond any error in the profile or in the arithmetic."""

    def __init__(self, model: Model, actions: np.ndarray) -> None:
        self.levels = model.costs(actions)
        nearby = model.costs(model.region.around(actions, np.ones(STAKE_PROBES)))
        seen = finite(np.abs(nearby - self.levels[:, None])).max(axis=1)
        stakes = np.minimum(model.scale.stakes, MOST_OVERSTATED * seen)
        self.least_gains = (LEAST_GAIN if model.exact else LEAST_GAIN_BY_VALUES) * stakes

    def merits(self, rows: Rows, players: np.ndarray, costs: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """For `costs` and `distances` in lengths, by point, entry of `players` and move."""
        # Any defined cost is better than an undefined one.
        levels = finite(self.levels[rows], np.finfo(float).max / 4)[:, players, None]
        allowed = self.least_gains[rows][:, players, None] * np.maximum(distances, 1) + COST_ROUNDING * np.abs(levels)
        return np.nan_to_num(levels - costs - allowed, nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def _search(model: Model, actions: np.ndarray, refute_only: bool) -> tuple[np.ndarray, np.ndarray]:
    tolerance, owners = _Tolerance(model, actions), model.owners
    best, notable = _along_coordinates(model, actions, tolerance, refute_only)
    movers = np.flatnonzero(np.bincount(owners, model.region.free) > 1)
    rows = np.flatnonzero((best.merits <= 0).all(axis=1)) if refute_only else np.arange(len(actions))
    if movers.size and rows.size:
        local = model.take(rows)
        moves, costs = _joint_moves(local, actions[rows], movers, notable[rows])
        distances = local.region.by_player(np.abs(moves - actions[rows, None]) / local.region.units[:, None])
        merits = tolerance.merits(rows, movers, costs, distances[..., movers].swapaxes(1, 2))
        for place, player in enumerate(movers):
            better = np.flatnonzero(merits[:, place].max(axis=1) > best.merits[rows, player])
            chosen, own = merits[better, place].argmax(axis=1), model.game.slices[player]
            best.actions[rows[better], own] = moves[better, chosen, own]
            best.costs[rows[better], player] = costs[better, place, chosen]
            best.merits[rows[better], player] = merits[better, place, chosen]
    tempted = best.merits > 0
    gains = np.where(np.isfinite(tolerance.levels), np.where(tempted, tolerance.levels - best.costs, 0.0), np.nan)
    return np.where(tempted[:, owners], best.actions, actions), gains


def _along_coordinates(
    model: Model, actions: np.ndarray, tolerance: _Tolerance, refute_only: bool
) -> tuple[_Best, np.ndarray]:
    """Each player's best move of a single coordinate; and each coordinate's breakpoints and other valleys."""
    region, owners, size = model.region, model.owners, actions.shape[1]
    count = int(np.clip(OPERATIONS / (COSTS_PER_SAMPLE * size * model.effort), FEWEST_SAMPLES, MOST_SAMPLES))
    breakpoints, jumps = _breakpoints_by_coordinate(model, actions)
    values = _samples(model, actions, breakpoints, count)
    costs = model.costs_along(actions, values)

    def merits_of(values: np.ndarray, costs: np.ndarray) -> np.ndarray:
        return tolerance.merits(ALL, owners, costs, np.abs(values - actions[..., None]) / region.units[..., None])

    # Where the formulas are known, breakpoints and Newton's method place a better reply more cheaply than zooming.
    refuted = np.asarray((merits_of(values, costs) > 0).any(axis=(1, 2))) & (refute_only and model.exact)
    values, costs = _with_valleys(model, actions, values, costs, ~refuted)
    merits = merits_of(values, costs)
    places = merits.argmax(axis=2)[..., None]
    merits, chosen, costs = (np.take_along_axis(part, places, axis=2)[..., 0] for part in (merits, values, costs))
    limits = np.where(np.abs(jumps - chosen[..., None]) <= WELL_BESIDE * region.units[..., None], jumps, np.nan)
    chosen = finite(np.fmax.reduce(limits, axis=2, initial=np.nan), chosen)

    top = region.by_player(merits)
    leaders = region.by_player(np.where(merits == top[:, owners], np.arange(size), 0))
    replies = region.project(np.where(leaders[:, owners] == np.arange(size), chosen, actions))
    notable = np.concatenate([breakpoints, values[..., -VALLEYS:]], axis=2)
    return _Best(replies, np.take_along_axis(costs, leaders, axis=1), top), notable


def _breakpoints_by_coordinate(model: Model, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The breakpoints inside the bounds, by point and coordinate and padded with NaN; and those of them that jump."""
    found, region = model.breakpoints(actions), model.region
    order = np.argsort(found.coordinates, kind="stable")
    coordinates = found.coordinates[order]
    slots = np.arange(len(order)) - np.searchsorted(coordinates, coordinates)
    table = np.full((2, *actions.shape, slots.max(initial=-1) + 1), np.nan)
    table[0][:, coordinates, slots] = found.values[:, order]
    table[1][:, coordinates, slots] = np.where(found.jumps, found.values, np.nan)[:, order]
    table[(table < region.lower[..., None]) | (table > region.upper[..., None])] = np.nan
    return table[0], table[1]


def _samples(model: Model, actions: np.ndarray, breakpoints: np.ndarray, count: int) -> np.ndarray:
    """Values for each coordinate, rising along the last axis, with NaN in place of those that repeat."""
    region = model.region
    here, units = actions[..., None], np.broadcast_to(region.units, actions.shape)[..., None]
    lower = np.maximum(region.lower[..., None], here - FARTHEST * units)
    upper = np.minimum(region.upper[..., None], here + FARTHEST * units)
    close, middle = CLOSE_SAMPLES[: count // 2], np.geomspace(NEAREST, WIDEST, count + 1)
    covers_set = count >= ENOUGH_FOR_WHOLE_SET
    offsets = units * np.concatenate([close, middle if covers_set else middle[:-1]])
    origin = np.clip(0.0, lower, upper)
    parts = [here, lower, upper, origin, here + offsets, here - offsets]
    parts += [breakpoints + side * BESIDE * units for side in (-1, 0, 1)]
    if covers_set:
        far = np.linspace(0, 1, count // 2 + 1)[1:]
        parts.append(lower + (upper - lower) * np.linspace(0, 1, count))
        for end in (lower, upper):
            parts.append(here + np.sign(end - here) * WIDEST * units * (np.abs(end - here) / (WIDEST * units)) ** far)
        parts.append(origin + (here - origin) * SMALLEST_SHARE**far)
    values = np.sort(np.clip(np.concatenate(parts, axis=2), lower, upper), axis=2)
    values[..., 1:][values[..., 1:] == values[..., :-1]] = np.nan
    return np.sort(values, axis=2)


def _with_valleys(
    model: Model, actions: np.ndarray, values: np.ndarray, costs: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The samples and `VALLEYS` more: at the points `wanted`, the bottoms of the deepest valleys but the action's."""
    heights = np.where(np.isnan(costs), np.inf, costs)
    before = np.concatenate([heights[..., :1], heights[..., :-1]], axis=2)
    after = np.concatenate([heights[..., 1:], heights[..., -1:]], axis=2)
    after = np.where(np.isnan(np.roll(values, -1, axis=2)), heights, after)
    away = np.abs(values - actions[..., None]) > OWN_VALLEY * model.region.units[..., None]
    away &= wanted[:, None, None]
    valleys = (heights <= np.minimum(before, after)) & (heights < np.maximum(before, after)) & away
    deepest = np.argsort(np.where(valleys, heights, np.inf), axis=2)[..., :VALLEYS]
    rows, coordinates, ranks = np.nonzero(np.take_along_axis(valleys, deepest, axis=2))
    places = deepest[rows, coordinates, ranks]
    bottom, depth = values[rows, coordinates, places], heights[rows, coordinates, places]
    left = values[rows, coordinates, np.maximum(places - 1, 0)]
    right = finite(values[rows, coordinates, np.minimum(places + 1, values.shape[2] - 1)], bottom)
    each, shares = np.arange(len(rows)), np.linspace(0, 1, ZOOM_POINTS + 1)
    for _ in range(ZOOMS if len(rows) else 0):
        sides = [end[:, None] + (bottom - end)[:, None] * shares[:-1] for end in (left, right)]
        grid = np.hstack([sides[0], bottom[:, None], sides[1][:, ::-1]])
        found = model.costs_after(actions, rows.repeat(grid.shape[1]), coordinates.repeat(grid.shape[1]), grid.ravel())
        found = np.where(np.isnan(found), np.inf, found).reshape(grid.shape)
        best = np.where(found.min(axis=1) < depth, found.argmin(axis=1), ZOOM_POINTS)
        left, bottom, right = (grid[each, np.clip(best + side, 0, 2 * ZOOM_POINTS)] for side in (-1, 0, 1))
        depth = found[each, best]
    extra = np.full((2, *actions.shape, VALLEYS), np.nan)
    extra[:, rows, coordinates, ranks] = bottom, depth
    return np.concatenate([values, extra[0]], axis=2), np.concatenate([costs, extra[1]], axis=2)


def _joint_moves(
    model: Model, actions: np.ndarray, movers: np.ndarray, notable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves of several coordinates at once.

    Returns:
        Profiles by point, move and coordinate, of which each player takes her own part; and the cost that this brings
        each of the `movers`, by point, mover and move.
    """
    region, size = model.region, actions.shape[1]
    count = int(np.clip(OPERATIONS / (4 * len(movers) * model.effort), FEWEST_JOINT_MOVES, JOINT_MOVES)) // 4
    random, here = np.random.default_rng(0), actions[:, None]
    # Each coordinate stays, or goes to a bound, a breakpoint or another valley.
    bounds = [
        np.broadcast_to(finite(bound, actions), actions.shape)[..., None] for bound in (region.lower, region.upper)
    ]
    options = np.sort(np.concatenate([*bounds, notable], axis=2), axis=2)
    draws = (random.random((size, 2 * count)) * np.isfinite(options).sum(axis=2, keepdims=True)).astype(int)
    stays = random.random((2 * count, size)) < random.uniform(0, MOST_STAYING, (2 * count, 1))
    mixed = np.where(stays, here, np.take_along_axis(options, draws, axis=2).swapaxes(1, 2))
    scattered = np.broadcast_to(region.scatter(count), (len(actions), count, size))
    along = here + _flattest_directions(model, actions, movers)[:, None] * FLAT_STEPS[:, None]
    kinds = [mixed, scattered, region.around(actions, np.geomspace(*JOINT_SPREADS, count)), along]
    moves = region.project(np.concatenate(kinds, axis=1))
    costs = _costs_of_moves(model, actions, movers, moves)
    if not (model.exact and size <= MOST_POLISHED):
        return moves, costs
    deepest = np.argsort(finite(costs, np.inf), axis=2)[..., : POLISHED_MOVES // 2]
    varied = np.linspace(0, 4 * count - 1, POLISHED_MOVES // 2).astype(int)
    chosen = np.concatenate([deepest, np.broadcast_to(varied, deepest.shape)], axis=2)
    polished = _polished_moves(model, actions, movers, moves, chosen)
    polished_costs = _costs_of_moves(model, actions, movers, polished)
    return np.concatenate([moves, polished], axis=1), np.concatenate([costs, polished_costs], axis=2)


def _polished_moves(
    model: Model, actions: np.ndarray, movers: np.ndarray, moves: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """The `moves` at the places `chosen` for each point and mover, after some steps of Newton's method by her alone."""
    rows, players, slots = (index.ravel() for index in np.indices(chosen.shape))
    mine = model.owners == movers[players, None]
    starts = np.where(mine, moves[rows, chosen[rows, players, slots]], actions[rows])
    local = model.take(rows)
    problem = local.inequality().within(local.region.holding(starts, ~mine | on_jumps(local, starts)))
    rough = replace(problem, tolerance=max(problem.tolerance, LEAST_GAIN), polish=1.0, iterations=POLISHING_STEPS)
    ends, _ = rough.approach(starts, np.arange(len(rows)))
    polished = np.repeat(actions[:, None], POLISHED_MOVES, axis=1)
    each, coordinates = np.nonzero(mine)
    polished[rows[each], slots[each], coordinates] = ends[each, coordinates]
    return polished


def _costs_of_moves(model: Model, actions: np.ndarray, movers: np.ndarray, moves: np.ndarray) -> np.ndarray:
    shape = (len(actions), len(movers), moves.shape[1])
    rows, players, slots = (index.ravel() for index in np.indices(shape))
    costs = np.empty(len(rows))
    for part in batches(len(rows), actions.shape[1]):
        mine = model.owners == movers[players[part], None]
        profiles = np.where(mine, moves[rows[part], slots[part]], actions[rows[part]])
        costs[part] = model.own_costs(profiles, movers[players[part]], rows[part])
    return costs.reshape(shape)


def _flattest_directions(model: Model, actions: np.ndarray, movers: np.ndarray) -> np.ndarray:
    """For each of the `movers`, a move of one length in which her cost curves least. It leads off a saddle."""
    units = np.broadcast_to(model.region.units * model.region.free, actions.shape)
    directions, jacobians = units.copy(), finite(model.jacobian(actions))
    for own in (model.game.slices[player] for player in movers):
        with suppress(np.linalg.LinAlgError):
            hessians = jacobians[:, own, own] * units[:, own, None] * units[:, None, own]
            directions[:, own] *= np.linalg.eigh(hessians).eigenvectors[..., 0]
    return directions
