"""The search for Nash equilibria, at all points of a family at once.

Roots of the first-order conditions are only candidates. They come from Newton's method and from the learners' flow,
started at many scales. Each is then checked against every player's best reply, and where it fails, the replies lead on
to further candidates.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.model import ERROR_MARGIN, Model, Scale
from cajole.equilibria.continuous.quadratic import can_enumerate, is_convex, is_monotone, stationary_profiles
from cajole.equilibria.continuous.replies import FARTHEST, Replies, best_replies, on_jumps
from cajole.equilibria.continuous.scale import near
from cajole.equilibria.continuous.stability import Stability, follow_flow, stability_of
from cajole.equilibria.continuous.starts import breakpoint_starts, starts_at_many_scales, starts_near_and_far
from cajole.equilibria.continuous.variational import Inequality

REPLY_ROUNDS = 10
"""How often best replies are followed from a candidate that failed."""
FOLLOWED = 6
"""How many failed candidates of each point are followed in a round: those that are nearest to an equilibrium."""
MOST_CANDIDATES = 512
"""The most stationary profiles of a quadratic game that are checked."""
TEAM_CANDIDATES = 2
"""Where all share one cost, only so many of each batch of candidates are checked: the cheapest."""
POLISHING_MOVE = 0.01
"""A solve that moves a candidate by more lengths than this has left it for another, and is undone."""
SAME = 1e-3
"""Equilibria within so many lengths of each other are one."""
STATIONARY = 1e-6
"""The largest residual at which slopes alone hold an equilibrium in place."""
HELD = -1
"""In place of a `Stability`: the profile is no rest point of the slopes, as when a jump holds it."""
CONVEX_MARGIN = 10
"""Convexity proves a profile Nash within so many tolerances, since its residual is measured anew in other units."""
ROUGHLY_STATIONARY = 100 * STATIONARY
"""The largest residual of a further candidate, which has yet to be polished at its own scale."""
UNDEFINED_REGRET = 1e300
"""That of a profile at which a cost has no value: worse than any other, and yet finite."""
CREEPING = 1e-4
"""In units. Towards a flat bottom at zero Newton's method only creeps, and an action that is smaller is tried at 0."""
TOTALS_PER_STAKE = 1e6
"""Equilibria are ordered by their total cost in so many steps to a stake, so that rounding parts no mirror images."""
PENALTIES, PENALTIES_BY_VALUES = (1e-2, 1e-4, 1e-6), (1e-2,)
"""Tikhonov's penalties, as shares of the stiffness. A large one first settles which bounds bind, which is slow to do
where all is nearly flat. Differences would lose the small ones in their error."""
PENALTY_REACH = 0.1
"""In lengths, how far a member may move when the penalty is taken off, which is well above the bias that it leaves."""
UNMOVED = 1e-10
"""In lengths. A shorter move is within the solver's tolerance, and leaves the scale as it is."""
KEY_BITS = 22
"""Candidates are one if they agree in so many bits, about single precision, as two solves for one root do."""


@dataclass(frozen=True, eq=False)
class Found:
    """Profiles at the points of a family.

    Attributes:
        rows: The point that each belongs to.
        actions: By profile and coordinate.
        regrets: The most that any player gains by leaving, in stakes: 0 at an equilibrium.
        scale: The game's scale near each.
    """

    rows: np.ndarray
    actions: np.ndarray
    regrets: np.ndarray
    scale: Scale

    @classmethod
    def nothing(cls, model: Model) -> Self:
        """No profile at all."""
        actions, by_player = np.zeros((0, len(model.owners))), np.zeros((0, len(model.game.players)))
        scale = Scale(actions, actions, actions, actions, by_player, by_player)
        return cls(np.zeros(0, int), actions, np.zeros(0), scale)

    def take(self, places: np.ndarray) -> Self:
        """Some of the profiles."""
        return type(self)(
            self.rows[places], self.actions[places], self.regrets[places], Scale(*(part[places] for part in self.scale))
        )

    def joined(self, other: "Found") -> Self:
        """These profiles, and then the others."""
        ours, theirs = ((each.rows, each.actions, each.regrets, *each.scale) for each in (self, other))
        rows, actions, regrets, *scale = map(np.concatenate, zip(ours, theirs, strict=True))
        return type(self)(rows, actions, regrets, Scale(*scale))


@dataclass(frozen=True, eq=False)
class Findings:
    """What the search found.

    Attributes:
        model: The game, with its scale at each point near the first equilibrium, or else near the nearest miss.
        equilibria: By point, and within a point in the order in which they are listed.
        verdicts: For each equilibrium, its `Stability` or `HELD`.
        complete: By point, whether it is proved that no equilibrium lies apart from these.
    """

    model: Model
    equilibria: Found
    verdicts: np.ndarray
    complete: np.ndarray

    def repeated(self, model: Model, sources: np.ndarray) -> "Findings":
        """The findings for `model`, a family whose point k has the game of the point `sources[k]` here."""
        first, past = (np.searchsorted(self.equilibria.rows, sources, side) for side in ("left", "right"))
        rows = np.repeat(np.arange(len(sources)), past - first)
        places = first[rows] + _ranks(rows)
        return Findings(
            model.with_scale(self.model.scale.take(sources)),
            replace(self.equilibria.take(places), rows=rows),
            self.verdicts[places],
            self.complete[sources],
        )


@np.errstate(all="ignore")
def search(model: Model, seeds: np.ndarray | None = None, *, team: bool = False) -> Findings:
    """Search for all the Nash equilibria of a game.

    Args:
        model: The game at each point of a family.
        seeds: Further profiles to try at the first point.
        team: Whether all players share one cost, and only the equilibria at which it is least are wanted.
    """
    points, size = np.arange(model.points), len(model.owners)
    centre = np.broadcast_to(model.region.centre, (len(points), size))
    if not model.steady:
        return Findings(near(model, centre), Found.nothing(model), points[:0], np.zeros(len(points), bool))
    checked = _Candidates(model, team)
    checked.examine(points, _roots(model, model.inequality(), centre))
    if seeds is not None and len(seeds):
        checked.examine(np.zeros(len(seeds), int), seeds)
    if (lacking := np.setdiff1d(points, checked.equilibria.rows)).size:
        rows, starts, units = starts_at_many_scales(model, lacking)
        local = model.take(rows).with_units(units)
        checked.examine(rows, _roots(local, local.inequality(), starts))
    checked.follow_replies()

    scaled = model.with_scale(checked.best().scale)
    complete = is_monotone(scaled) & np.isin(points, checked.equilibria.rows)
    if not complete.all() and can_enumerate(scaled):
        for row in np.flatnonzero(~complete):
            profiles, whole = stationary_profiles(scaled.take(slice(row, row + 1)))
            misses = len(checked.misses.rows)
            checked.examine(np.full(len(profiles), row)[:MOST_CANDIDATES], profiles[:MOST_CANDIDATES])
            # Under convex costs every one of them is Nash, so a miss would show that rounding has spoilt the proof.
            sound = len(checked.misses.rows) == misses or not is_convex(scaled.take(slice(row, row + 1)))[0]
            complete[row] = whole and sound and len(profiles) <= MOST_CANDIDATES
    if (unproved := np.flatnonzero(~complete)).size:
        checked.examine(*_further_candidates(scaled, unproved, np.isin(points, checked.equilibria.rows)))
        checked.follow_replies(anyway=True)

    equilibria, verdicts = _listed(model, checked.equilibria)
    everything = equilibria.joined(checked.misses)
    first = everything.take(_least(everything.rows, everything.regrets, 1))
    return Findings(model.with_scale(first.scale), equilibria, verdicts, complete)


def check(model: Model, actions: np.ndarray) -> Replies:
    """The best replies to `actions`, near which `model` has its scale. No search is needed where convexity decides."""
    replies = Replies(actions.copy(), np.zeros((len(actions), len(model.game.players))))
    proved = is_convex(model)
    if proved.any():
        proved = proved & (model.inequality().residuals(actions) <= CONVEX_MARGIN * model.tolerance)
    if (rows := np.flatnonzero(~np.broadcast_to(proved, len(actions)))).size:
        found = best_replies(model.take(rows), actions[rows], refute_only=True)
        replies.actions[rows], replies.gains[rows] = found.actions, found.gains
    return replies


def polished(model: Model, actions: np.ndarray, held: np.ndarray, reach: float = POLISHING_MOVE) -> np.ndarray:
    """The roots within `reach` lengths of `actions`, with the coordinates `held`; or `actions`, where there is none."""
    rows, region = np.arange(len(actions)), model.region.holding(actions, held)
    roots, _ = replace(model.inequality().within(region), reach=reach).approach(actions, rows)
    kinks = model.inequality().kinks
    if kinks and kinks.distances:
        on_ramp = np.flatnonzero((np.abs(kinks.distances(roots, rows)) <= 1).any(axis=1))
        if on_ramp.size:
            # A root on a ramp is off its kink in proportion to the ramp's width, so two widths extrapolate to the kink.
            wider, _ = kinks.rounded(2 * kinks.width).within(region).approach(roots[on_ramp], on_ramp)
            roots[on_ramp] = region.project(2 * roots[on_ramp] - wider, on_ramp)
    close = (np.abs(roots - actions) <= reach * region.units).all(axis=1)
    return np.where(close[:, None], roots, actions)


class _Candidates:
    """The candidates that have been checked, each once."""

    def __init__(self, model: Model, team: bool) -> None:
        self.model, self._team = model, team
        self.equilibria = self.misses = Found.nothing(model)
        self._confirmed: dict[bytes, bool] = {}
        self._unfollowed: list[tuple[np.ndarray, ...]] = []

    def best(self) -> Found:
        """By point: an equilibrium, or else the candidate that came nearest to one."""
        everything = self.equilibria.joined(self.misses)
        return everything.take(_least(everything.rows, everything.regrets, 1))

    def examine(self, rows: np.ndarray, candidates: np.ndarray) -> None:
        """Check those of the candidates for the points `rows` that are new."""
        keys = {key: place for place, key in enumerate(_keys(rows, candidates)) if key not in self._confirmed}
        if not keys:
            return
        rows, candidates = rows[list(keys.values())], candidates[list(keys.values())]
        if self._team:
            cheapest = _least(rows, finite(self.model.costs(candidates, rows)[:, 0], np.inf), TEAM_CANDIDATES)
            rows, candidates = rows[cheapest], candidates[cheapest]
        local = near(self.model.take(rows), candidates)
        actions = polished(local, candidates, on_jumps(local, candidates))
        local = _near_again(local, actions)
        replies = check(local, actions)
        with np.errstate(all="ignore"):
            regrets = np.where(replies.gains == 0, 0.0, finite(replies.gains / local.scale.stakes, UNDEFINED_REGRET))
        found, confirmed = Found(rows, actions, regrets.max(axis=1), local.scale), replies.confirmed
        for each in (_keys(rows, candidates), _keys(rows, actions)):
            self._confirmed.update(zip(each, confirmed.tolist(), strict=True))
        self.equilibria = self.equilibria.joined(found.take(confirmed))
        self.misses = self.misses.joined(found.take(~confirmed))
        # A reply that runs off to infinity leads nowhere.
        leading = ~confirmed & (np.abs(replies.actions - actions) < FARTHEST / 2 * local.region.units).all(axis=1)
        self._unfollowed.append(tuple(part[leading] for part in (rows, actions, replies.actions, regrets)))

    def follow_replies(self, *, anyway: bool = False) -> None:
        """Follow the best replies from the candidates that failed, at the points that have no equilibrium yet.

        With `anyway`, the other points get one round too; or all rounds if costs jump, since slopes then miss much.
        """
        for done in range(REPLY_ROUNDS):
            if not self._unfollowed:
                return
            rows, actions, replies, regrets = map(np.concatenate, zip(*self._unfollowed, strict=True))
            self._unfollowed = []
            everywhere = anyway and (done == 0 or (self.model.discontinuous and self.model.exact))
            wanted = np.flatnonzero(everywhere | ~np.isin(rows, self.equilibria.rows))
            if not wanted.size:
                return
            wanted = wanted[_least(rows[wanted], regrets[wanted].max(axis=1), FOLLOWED)]
            self.examine(*self._follow(rows[wanted], actions[wanted], replies[wanted], regrets[wanted]))

    def _follow(
        self, rows: np.ndarray, actions: np.ndarray, replies: np.ndarray, regrets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next candidates: some players move to their replies, and the slopes then settle the rest."""
        # Players who all move at once can swap places for ever, and one at a time is slow among many.
        # So the most tempted moves alone, or the next does, or the more tempted half, or all who are tempted.
        order = np.argsort(np.argsort(-regrets, axis=1), axis=1)
        tempted = (regrets > 0).sum(axis=1, keepdims=True)
        movers = np.stack([order == 0, order == 1, 2 * order < tempted, order < tempted], axis=1)
        starts = np.where(movers[..., self.model.owners], replies[:, None], actions[:, None])
        starts = starts.reshape(-1, actions.shape[1])
        rows = np.repeat(rows, movers.shape[1])
        distinct = list({key: place for place, key in enumerate(_keys(rows, starts))}.values())
        rows, starts = rows[distinct], starts[distinct]
        local = near(self.model.take(rows), starts)
        roots = _roots(local, local.inequality().within(local.region.holding(starts, on_jumps(local, starts))), starts)
        # Where the slopes lead back to a candidate that failed, the replies themselves are the way on.
        back = np.array([self._confirmed.get(key) is False for key in _keys(rows, roots)])
        return rows, np.where(back[:, None], starts, roots)


def _further_candidates(model: Model, points: np.ndarray, solved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Candidates for `points` from starts all over the sets. At a point that is `solved`, only true roots count."""
    rows, starts, flowing = starts_near_and_far(model, points)
    starts[flowing] = follow_flow(model, model.inequality(), starts[flowing], rows[flowing])
    held = np.zeros(starts.shape, bool)
    if model.discontinuous:
        parts = zip((rows, starts, held), breakpoint_starts(model, points), strict=True)
        rows, starts, held = map(np.concatenate, parts)
    local = model.take(rows)
    held |= on_jumps(local, starts)
    problem = local.inequality().within(local.region.holding(starts, held))
    roots = _roots(local, problem, starts)
    kept = ~solved[rows] | (model.discontinuous and model.exact) | (problem.residuals(roots) <= ROUGHLY_STATIONARY)
    return rows[kept], roots[kept]


def _roots(model: Model, problem: Inequality, starts: np.ndarray) -> np.ndarray:
    """Where Newton's method comes to from each start, be it a root or not."""
    rows = np.arange(len(starts))
    roots, residuals = problem.approach(starts, rows)
    unsolved = ~(residuals <= problem.tolerance)
    worth_persisting = model.quadratic or (model.exact and not model.region.all_boxed)
    if worth_persisting and unsolved.any():
        failed = rows[unsolved]
        roots[failed] = finite(problem.solve(roots[failed], failed).actions, roots[failed])
    # A tiny action would pass for the game's scale.
    tiny = (np.abs(roots) < CREEPING * problem.region.units) & (roots != 0)
    if (creeping := np.flatnonzero(tiny.any(axis=1) & unsolved)).size:
        zeroed = problem.region.project(np.where(tiny, 0.0, roots)[creeping], creeping)
        level = (problem.field(zeroed, creeping) * tiny[creeping] == 0).all(axis=1)
        roots[creeping[level]] = zeroed[level]
    return roots


def _listed(model: Model, found: Found) -> tuple[Found, np.ndarray]:
    """The distinct equilibria in the order in which they are listed, and the verdict on the stability of each.

    Stable ones come first; then those on fewer bounds; then those that are best for the players together.
    """
    if not len(found.rows):
        return found, np.zeros(0, int)
    local = model.take(found.rows).with_scale(found.scale)
    actions, verdicts = found.actions, _verdicts(local, found.actions)
    if (flat := np.flatnonzero(np.isin(verdicts, [Stability.NEUTRAL, Stability.UNDAMPED]))).size:
        actions = actions.copy()
        actions[flat] = _least_members(local.take(flat), actions[flat])
        local = _near_again(local, actions)
        verdicts[flat] = _verdicts(local.take(flat), actions[flat])
    # Rounding must not decide between equilibria that mirror each other.
    _, first_of_point, points = np.unique(found.rows, return_index=True, return_inverse=True)
    firsts = first_of_point[points]
    totals, stakes = local.costs(actions).sum(axis=1), local.scale.stakes.sum(axis=1)[firsts]
    worse = np.round(TOTALS_PER_STAKE * (totals - totals[firsts]) / np.where(stakes > 0, stakes, 1.0))
    smaller = -np.round((actions - actions[firsts]) / (SAME * local.region.units[firsts]))
    tiers = np.select([verdicts >= Stability.NEUTRAL, verdicts == Stability.UNSTABLE], [0, 2], 1)
    order = np.lexsort([*smaller.T[::-1], worse, local.region.touches(actions).sum(axis=1), tiers, found.rows])
    rows, actions, units = found.rows[order], actions[order], local.region.units[order]
    distinct = np.ones(len(rows), bool)
    for lag in range(1, _ranks(rows).max() + 1):
        same = (np.abs(actions[lag:] - actions[:-lag]) <= SAME * units[:-lag]).all(axis=1)
        distinct[lag:] &= ~(same & (rows[lag:] == rows[:-lag]))
    kept = order[distinct]
    return Found(found.rows, local.scale.actions, found.regrets, local.scale).take(kept), verdicts[kept]


def _verdicts(model: Model, actions: np.ndarray) -> np.ndarray:
    problem = model.inequality()
    stationary = problem.residuals(actions) <= max(STATIONARY, ERROR_MARGIN * model.tolerance)
    resting = stationary & ~on_jumps(model, actions).any(axis=1)
    # On a plateau, as where a glut has brought the price to zero, nothing draws learners back.
    level = ~(model.jacobians(actions).diagonal() * model.region.free).any(axis=1) & ~model.field(actions).any(axis=1)
    verdicts = stability_of(model, problem, actions)
    return np.where(resting, np.where(level & (verdicts == Stability.NEUTRAL), Stability.UNDAMPED, verdicts), HELD)


def _least_members(model: Model, actions: np.ndarray) -> np.ndarray:
    """Of a continuum through each profile, the member nearest zero, which no bound that is far away can change.

    A slight cost on every action picks it out (Tikhonov's method). It splits output evenly among equal plants.
    """
    members = actions
    for share in PENALTIES if model.exact else PENALTIES_BY_VALUES:
        problem = model.inequality().pushed(np.zeros((1, actions.shape[1])), share * model.stiffness)
        members = finite(problem.solve(members).actions, members)
    members = polished(model, members, np.zeros(actions.shape, bool), reach=PENALTY_REACH)
    return np.where(check(model, members).confirmed[:, None], members, actions)


def _near_again(model: Model, actions: np.ndarray) -> Model:
    """The model with its scale near `actions`. It is measured anew only where they are not where it was taken."""
    moved = np.flatnonzero((np.abs(actions - model.scale.actions) > UNMOVED * model.scale.lengths).any(axis=1))
    scale = Scale(actions.copy(), *(part.copy() for part in model.scale[1:]))
    if moved.size:
        for whole, part in zip(scale, near(model.take(moved), actions[moved]).scale, strict=True):
            whole[moved] = part
    return model.with_scale(scale)


def _least(rows: np.ndarray, regrets: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` profiles for each point, by point and then by regret. Ties keep their order."""
    order = np.lexsort([regrets, rows])
    return order[_ranks(rows[order]) < count]


def _keys(rows: np.ndarray, actions: np.ndarray) -> list[bytes]:
    """What is equal for profiles of one point that agree in `KEY_BITS` bits."""
    mantissas, exponents = np.frexp(actions)
    table = np.column_stack([rows, np.ldexp(np.round(mantissas * 2**KEY_BITS), exponents) + 0.0])
    return [row.tobytes() for row in table]


def _ranks(rows: np.ndarray) -> np.ndarray:
    """For sorted `rows`, how many of the same point come before each."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)
