"""A game's own scale near a profile: how far each action must move, and how much money is at stake, to matter.

A player's stake is what the rival who matters most to her does to her cost by moving one length. The length of her own
action is the move that costs her as much. In a Cournot market that makes lengths about the outputs and stakes about the
variable profits; where firms set prices, lengths are about the margins. Nothing here reads a cost's level, the units,
or a bound that is far away, so neither does any tolerance, radius or step that comes from it.
"""

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.model import COST_ROUNDING, STENCIL_ROOM, Model, Scale

PROBE = 0.05
"""The share of a length over which a cost's shape is measured, which is about as far as learners probe."""
LEAST_OF_ACTION = 0.1
"""A length is at least this share of the action itself, however little the rivals matter."""
UNAFFECTED = 1e-4
"""Where rivals would make it less than this share, they do not matter at all, and the length is the action's size."""
MOST_OF_WIDTH = 2.0
"""A length is at most this many times the width of its range, so that probes fit into a small plant's."""
BALANCING_ROUNDS = 12
"""Each round halves the error in the logarithm of a length."""
AGREEMENT = 0.95
"""A probe is still on a peak while it shows this share of the curvature at the top."""
BESIDE = 1e-5
"""How far from the profile, in lengths, the curvature at a peak is taken: well clear of the ramp over any kink."""
MOST_PASSES, MOST_HALVINGS = 6, 16
"""The most measurements of the shape at new lengths; and halvings of a probe, which cover five powers of ten."""
SETTLED = 0.2
"""Lengths are final once they are within this share of those over which the shape was measured."""
REPEATS = 16
"""How often a random cost is worked out, to average it."""
RANDOM_PROBE = 0.9
"""The share of a set's half width over which a random cost is measured: nearly all, to outweigh the noise."""
BALANCING_ROUNDS_FROM_BOX = 3 * BALANCING_ROUNDS
"""A box may be many powers of ten wider than the lengths, so a balance that starts from it takes longer."""
PROBE_POINTS = (1e-6, 0.5 + 0.5e-6, 1)
"""Three evenly spaced shares of a probe. The first is just off the action, on the probe's side of any jump."""


def near(model: Model, actions: np.ndarray) -> Model:
    """The model with the scale that its game has near `actions`, which are by point and coordinate."""
    with np.errstate(all="ignore"):
        return model.with_scale(_measure(model, actions))


def _measure(model: Model, actions: np.ndarray) -> Scale:
    region = model.region
    longest = np.where(region.free, MOST_OF_WIDTH * 2 * region.room, 0.0)
    sizes = np.minimum(region.largest_by_set(np.abs(actions)), longest)
    by_box = np.broadcast_to(np.where(region.boxed, region.spans / 2, region.room), actions.shape)
    levels = np.abs(finite(model.costs(actions)))

    if not model.steady:
        return _across_sets(model, actions, by_box, levels)
    probed = np.where(sizes > 0, sizes, by_box)
    slopes, curvatures = _shape(model, actions, probed)
    if not model.quadratic:
        shorter = _within_peak(model, actions, probed, curvatures)
        if shorter is not None:
            probed, sizes = shorter, np.minimum(sizes, shorter)
            slopes, curvatures = _shape(model, actions, probed)
        # An action that happens to be tiny is too short a probe to show a curvature.
        unseen = (curvatures == 0) & (probed < by_box)
        if unseen.any():
            curvatures = np.where(unseen, _shape(model, actions, by_box)[1], curvatures)
    effects = np.abs(finite(model.with_units(np.where(region.free, probed, 1.0)).gradients(actions)))
    effects[:, model.owners, np.arange(len(model.owners))] = 0.0

    for done in range(MOST_PASSES):
        lengths, stakes = _balance(model, effects, slopes, curvatures, sizes, longest, by_box)
        if model.quadratic or (np.abs(lengths - probed) <= SETTLED * lengths).all():
            break
        # The shape depends on the probe. Going half the way keeps a cost that is flat at its bottom from seesawing.
        probed = np.sqrt(lengths * probed) if done else lengths
        slopes, curvatures = _shape(model, actions, probed)
    lengths = np.where(region.free, lengths, 1.0)
    return Scale(actions, lengths, slopes, curvatures, stakes, levels)


def _within_peak(model: Model, actions: np.ndarray, lengths: np.ndarray, curvatures: np.ndarray) -> np.ndarray | None:
    """`lengths`, halved until a probe stays on the peak of a payoff. A price may be far larger than its margin.

    `curvatures` are those measured at `lengths`. None if nothing needs to change.
    """
    region = model.region
    local = model.with_units(np.where(region.free, lengths, 1.0))
    # Just beside the profile, no kink's ramp is taken for a curvature.
    beside = (region.project(actions + side * BESIDE * lengths) for side in (-1, 1))
    at_peak = np.fmin(*(np.abs(local.jacobians(each).diagonal()) for each in beside)) * region.free
    tried, found = lengths, np.full(lengths.shape, np.nan)
    falling = curvatures < AGREEMENT * finite(at_peak)
    for _ in range(MOST_HALVINGS):
        if not falling.any():
            break
        tried = np.where(falling, tried / 2, np.nan)
        agrees = _shape(model, actions, tried)[1] >= AGREEMENT * at_peak
        found, falling = np.where(falling & agrees, tried, found), falling & ~agrees
    return None if np.isnan(found).all() else -region.largest_by_set(-finite(found, lengths))


def _across_sets(model: Model, actions: np.ndarray, lengths: np.ndarray, levels: np.ndarray) -> Scale:
    """Costs that are random show only their broad shape, from one side of the sets to the other."""
    shares = np.array([-RANDOM_PROBE, 0, RANDOM_PROBE])
    values = np.repeat(actions[..., None] + lengths[..., None] * shares, REPEATS, axis=2)
    first, middle, last = np.moveaxis(model.costs_along(actions, values).reshape(*actions.shape, 3, -1).mean(3), 2, 0)
    reach = np.where(model.region.free, RANDOM_PROBE * lengths, 1.0)
    slopes = finite(np.abs(last - first) / (2 * reach))
    curvatures = finite(np.abs(first - 2 * middle + last) / reach**2)
    stakes = model.region.by_player(slopes * reach + curvatures * reach**2 / 2)
    return Scale(actions, np.where(model.region.free, lengths, 1.0), slopes, curvatures, stakes, levels)


def _balance(
    model: Model,
    effects: np.ndarray,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    sizes: np.ndarray,
    longest: np.ndarray,
    by_box: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Lengths and stakes that fit each other. `effects` are the slopes of each cost in the rivals' coordinates."""
    owners, region = model.owners, model.region

    def from_rivals(lengths: np.ndarray) -> np.ndarray:
        return (effects * lengths[:, None]).max(axis=2)

    def costing(stakes: np.ndarray) -> np.ndarray:
        """The moves that cost their players these stakes; 0 where a cost has no curvature to say."""
        return np.minimum(finite(np.sqrt(2 * stakes[:, owners] / curvatures)), longest)

    def settled(lengths: np.ndarray, rounds: int) -> np.ndarray:
        for _ in range(rounds):
            fitting = costing(from_rivals(lengths))
            lengths = np.where(fitting > UNAFFECTED * sizes, np.maximum(fitting, LEAST_OF_ACTION * sizes), sizes)
        return lengths

    def stakes_of(lengths: np.ndarray) -> np.ndarray:
        return np.maximum(from_rivals(lengths), region.by_player(curvatures * lengths**2 / 2))

    lengths = settled(sizes, BALANCING_ROUNDS)
    if (region.free & (lengths == 0)).any():
        # An action at zero, as of an idle plant, takes its length from its player's other actions; or else from what
        # it does to the rivals; or else, if no action is away from zero, from the balance alone; or from the box.
        stakes = stakes_of(lengths)
        by_own = np.where(curvatures > 0, costing(stakes), finite(stakes[:, owners] / slopes))
        by_effect = finite(np.where(effects * stakes[..., None] > 0, stakes[..., None] / effects, np.inf).min(axis=1))
        for others in (by_own, by_effect):
            lengths = np.where(lengths > 0, lengths, np.minimum(others, longest))
        if (region.free & (lengths == 0)).any():
            alone = settled(np.where(lengths > 0, lengths, by_box), BALANCING_ROUNDS_FROM_BOX)
            lengths = np.where(lengths > 0, lengths, np.where(alone > 0, alone, by_box))
    lengths = region.least_by_set(lengths)
    stakes = stakes_of(lengths)
    return lengths, np.where(stakes > 0, stakes, region.by_player(slopes * lengths))


def _shape(model: Model, actions: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each cost's slope and curvature in its owner's coordinates, on the gentler side of `actions`.

    Each side gets a parabola through three values, which serves at a kink, a jump or a bound as well. A coordinate
    whose length is NaN is left out.
    """
    region = model.region
    if model.quadratic:
        slopes = np.abs(model.field(actions)) * region.touches(actions)
        return slopes, np.abs(model.jacobians(actions).diagonal()) * region.free
    probes = PROBE * lengths
    bases = np.where(region.boxed, actions, region.shrunk(STENCIL_ROOM * finite(probes)).project(actions))
    moves = probes[..., None, None] * np.outer([1, -1], PROBE_POINTS)
    values = bases[..., None, None] + moves
    fits = (region.lower[..., None] <= values[..., 2]) & (values[..., 2] <= region.upper[..., None])
    values = np.where((fits & region.free[:, None])[..., None], values, np.nan)
    costs = model.costs_along(bases, values.reshape(*actions.shape, -1)).reshape(values.shape)
    first, middle, last = np.moveaxis(costs, -1, 0)
    rounding = COST_ROUNDING * np.abs(costs).max(axis=-1)

    def gentler(changes: np.ndarray) -> np.ndarray:
        sizes = np.where(np.abs(changes) <= rounding, 0.0, np.abs(changes))
        return np.fmin(sizes[..., 0], sizes[..., 1])

    slopes = gentler(4 * middle - 3 * first - last) / probes
    curvatures = gentler(first - 2 * middle + last) * 4 / probes**2
    return finite(slopes), finite(curvatures)
