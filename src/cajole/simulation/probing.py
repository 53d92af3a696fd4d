"""Where learners in convex sets start and how far they probe: as stated, or else from the game near its equilibrium.

The defaults read the game as written and the noise, and neither the payments nor a bound that is far away. Leaks change
them only if they would not fit otherwise. So a victim does not retune for an attack.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cajole.engine.symbolic import Symbolic, stack
from cajole.equilibria.continuous.batch import tabulate
from cajole.simulation.couplings import offset_lengths

if TYPE_CHECKING:
    from cajole.equilibria.continuous.model import Model
    from cajole.simulation.scenario import Scenario

RADIUS_SHARE = 0.05
"""A default radius, in lengths of the game. Probing then costs a player a quarter of a per cent of her stake."""
CRAMPED_SHARE = 0.02
"""The same for an action that rests on a bound, which a learner must stay a radius away from."""
CRAMPED_ROOM = 0.05
"""There a radius is also at most this share of half the range."""
NOISY_SHARE, NOISY_ROOM = 0.25, 0.2
"""The most that noise raises a radius to, in lengths and in halves of the range. Beyond that it distorts the game."""
NOISY_HORIZON = 400
"""Under noise, the radius is the one at which probing and erring cost the same after so many rounds: a year of days."""
NOISE_SAMPLES = 16


class Probing(NamedTuple):
    """Arrays by point and coordinate, in which one row may serve all points. Neither is used on a menu.

    Attributes:
        radii: How far each coordinate is dithered.
        starts: The first iterate.
    """

    radii: np.ndarray
    starts: np.ndarray


def probing_at(scenario: "Scenario", symbols: Symbolic, values: np.ndarray) -> Probing:
    """The radii and starts of a scenario that may hold `symbols`, at each row of their `values`."""
    return Probing(radii_at(scenario, symbols, values), starts_at(scenario, symbols, values))


def radii_at(scenario: "Scenario", symbols: Symbolic, values: np.ndarray) -> np.ndarray:
    """The radii alone. Defaults that leave the stated leaks no room are all cut by one factor, to use half of it."""
    stated = [radius for radii in scenario.stated_radii for radius in radii]
    radii, missing = _table(stated, symbols, values)
    if not missing.any():
        return radii
    model = scaled_model(scenario, symbols, values)
    defaults = default_radii(model, noise_levels(scenario, model, symbols, values))
    lengths = tabulate(np.concatenate(offset_lengths(scenario, scenario.largest_gains)), symbols, values)
    crowding = (defaults * lengths / np.where(missing, model.region.room, np.inf)).max(axis=1, keepdims=True)
    return np.where(missing, defaults / np.where(crowding < 1, 1, 2 * crowding), radii)


def starts_at(scenario: "Scenario", symbols: Symbolic, values: np.ndarray) -> np.ndarray:
    """The starts alone. The default is the first equilibrium or, where there is none, the nearest miss."""
    stated: list[Any] = []
    for start, actions in zip(scenario.stated_starts, scenario.played.sets, strict=True):
        stated.extend([None] * actions.dimension if start is None else start)
    starts, missing = _table(stated, symbols, values)
    if not missing.any():
        return starts
    # The solvers are loaded only when a default is asked for.
    from cajole.equilibria.continuous.nash import search_family

    return np.where(missing, search_family(scenario.convex_game, symbols, values).model.scale.actions, starts)


def by_set_alone(scenario: "Scenario") -> "Scenario":
    """A scenario of one player whose game is unknown, as a live agent's is. Her set must then give the defaults."""
    (actions,), (stated,), (start,) = scenario.game.sets, scenario.stated_radii, scenario.stated_starts
    defaults = RADIUS_SHARE * (actions.span / 2 if actions.separable else actions.room)
    radii = [default if radius is None else radius for radius, default in zip(stated, defaults, strict=True)]
    return scenario.probing_with(np.array(radii), actions.centre if start is None else start)


def scaled_model(scenario: "Scenario", symbols: Symbolic, values: np.ndarray) -> "Model":
    """The game that defaults come from, with its scale near where the learners go from their starts."""
    from cajole.equilibria.continuous.nash import reached_from, search_family

    model = search_family(scenario.convex_game, symbols, values).model
    return reached_from(model, starts_at(scenario, symbols, values))


def default_radii(model: "Model", noises: np.ndarray) -> np.ndarray:
    """By point and coordinate, given the standard deviation of the noise in what each player sees."""
    region, lengths, actions = model.region, model.scale.lengths, model.scale.actions
    radii = RADIUS_SHARE * lengths * region.free
    cramped = region.largest_by_set(region.shrunk(radii).project(actions) != actions)
    radii = np.where(cramped, np.minimum(CRAMPED_SHARE * lengths, CRAMPED_ROOM * region.room), radii)
    # With n coordinates and curvature c, probing costs c r^2 / 2n a round, and noise leaves an error that costs
    # n noise^2 / (2 c r^2 k) after k rounds.
    sizes = np.bincount(model.owners)[model.owners]
    for_noise = np.sqrt(sizes * noises[:, model.owners] / (model.stiffness * np.sqrt(NOISY_HORIZON)))
    for_noise = np.minimum(for_noise, np.minimum(NOISY_SHARE * lengths, NOISY_ROOM * region.room))
    return np.maximum(radii, region.least_by_set(for_noise)) * region.free


def noise_levels(scenario: "Scenario", model: "Model", symbols: Symbolic, values: np.ndarray) -> np.ndarray:
    """By point and player, the standard deviation of the stated noise, and of any in a cost that is itself random."""
    noises = tabulate(stack(scenario.noises), symbols, values)
    if model.steady:
        return noises
    return np.hypot(noises, model.costs(np.repeat(model.scale.actions[:, None], NOISE_SAMPLES, axis=1)).std(axis=1))


def _table(stated: list[Any], symbols: Symbolic, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers at each point, with 0 for each None; and where those are."""
    missing = np.array([number is None for number in stated])
    return tabulate(stack([0.0 if number is None else number for number in stated]), symbols, values), missing
