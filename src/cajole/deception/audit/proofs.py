"""Proofs that a deceiver cannot steer a victim, whatever her gain, and a simulation that could refute them."""

from collections.abc import Iterator
from enum import IntEnum

import casadi
import numpy as np

from cajole.auditing.estimate import margin_of_error
from cajole.deception.attacks.network import Network
from cajole.deception.attacks.plans import Plan
from cajole.deception.attacks.tuning import Tuner
from cajole.engine.symbolic import lift, symbols
from cajole.equilibria.continuous.nash import model_of
from cajole.simulation.scenario import Scenario

MOST_BOUNDED = 200
"""In a game of more coordinates, no proof is sought from the victims' bounds."""
VISIBLE_MOVE = 0.5
"""In radii. Through an open leak, a probe moves its victim by several."""


class Closure(IntEnum):
    """Why a pair is safe."""

    NO_LINK = 0
    EXPOSED = 1
    """Nothing is proved."""
    SECRET = 2
    """What the deceiver sees is uncorrelated with the direction that the victim plays."""
    INDIFFERENT = 3
    """The victim's payoff does not read the deceiver's action."""
    HELD = 4
    """The victim's own slope holds her at a bound, against the widest swings that all her deceivers have room for."""


def closures(network: Network) -> np.ndarray:
    """The `Closure` of each pair, by deceiver and victim."""
    scenario, size = network.scenario, len(network.scenario.game.names)
    linked, carries = np.zeros((size, size), bool), np.zeros((size, size), bool)
    for pair in network.pairs:
        linked[pair] = True
    for link, coupling in network.surviving.items():
        carries[link.deceiver if link.stated else slice(None), link.victim] |= coupling is None or coupling.any()

    # A learner that draws or plays its dither in its own way may ignore a defence, or heed more than its payoff.
    declared = np.array([learner.fresh_dithers is not None for learner in scenario.learners])
    declared &= np.array([defence.surviving is not None for defence in scenario.defences])
    deceivers = {link.deceiver for link in network.stated}
    relayed = any(link.leak.source == "played" and link.victim in deceivers for link in network.stated)
    from_formulas = declared & bool(scenario.game.continuous and not scenario.game.obstacle and not relayed)
    cases = {Closure.NO_LINK: ~linked, Closure.SECRET: declared & ~carries}
    if from_formulas.any():
        cases[Closure.INDIFFERENT] = from_formulas & ~_dependence(scenario)
        cases[Closure.HELD] = from_formulas & _held(scenario, linked)
    return np.select([np.broadcast_to(case, linked.shape) for case in cases.values()], list(cases), Closure.EXPOSED)


def withstands(network: Network, tuner: Tuner) -> bool:
    """Whether the victims end in the same place under a strong attack as under its opposite.

    Swings also crowd a deceiver and blur her rivals' payoffs, which can move them without any leak. That is the same
    for either sign, and steering is not.
    """
    probe = Plan({link: np.ones(link.shape) / np.sqrt(np.prod(link.shape)) for link in network.samples})
    ladder = tuner.lanes.tried([probe.times(3.0**power) for power in (1, 0, -2, -4)], tuner.effort.looks[0])
    for strongest in [each.plan for each in ladder if np.isfinite(each.score)][:1]:
        forward, backward = tuner.measured([strongest, strongest.times(-1)])
        moves, scenario = forward.played.actions - backward.played.actions, network.scenario
        least = np.maximum(margin_of_error(moves), VISIBLE_MOVE * np.concatenate(scenario.radii))
        return not (np.abs(moves.mean(axis=0)) > least)[np.isin(scenario.game.owners, probe.victims)].any()
    return True


def _dependence(scenario: Scenario) -> np.ndarray:
    """By deceiver and victim, whether the victim's objective reads the deceiver's action at all."""
    game = scenario.convex_game
    profile = symbols("x", game.dimension)
    pattern = casadi.jacobian_sparsity(lift(game.objectives(profile)).column, profile.column)
    reads = casadi.DM(pattern, 1.0).full() > 0
    return np.logical_or.reduceat(reads, [own.start for own in game.slices], axis=1).T


def _held(scenario: Scenario, linked: np.ndarray) -> np.ndarray:
    """By victim, whether no deceivers can turn the sign of any slope that she feels, anywhere in the sets."""
    game, held = scenario.convex_game, np.zeros(len(linked), bool)
    if game.dimension > MOST_BOUNDED or not model_of(game).quadratic:
        return held
    rooms = np.concatenate([actions.room for actions in game.sets])
    for victim, (lowest, highest) in enumerate(_slope_ranges(scenario)):
        if not (game.sets[victim].separable and scenario.learners[victim].fresh_dithers):
            continue
        steepest = np.maximum(np.abs(lowest), np.abs(highest))
        swung = linked[game.owners, victim] & (steepest > 0)
        own, radii = game.slices[victim], scenario.radii[victim]
        pressure = np.maximum(lowest[own], -highest[own])[radii > 0] * radii[radii > 0]
        held[victim] = (pressure > rooms[swung] @ steepest[swung]).all()
    return held


def _slope_ranges(scenario: Scenario) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each player of a quadratic game, the least and the greatest slope of her cost in each coordinate."""
    model = model_of(scenario.convex_game)
    region = model.region
    centre, units = region.centre[0], region.units[0]
    slopes = model.gradients(np.vstack([centre, centre + np.diag(units)]))
    for here, *moved in slopes.swapaxes(0, 1):
        curvatures = (np.array(moved) - here) / units[:, None]
        ends = [
            np.where(curvatures == 0, 0.0, bound[0, :, None] - centre[:, None])
            for bound in (region.lower, region.upper)
        ]
        changes = curvatures * ends
        yield here + changes.min(axis=0).sum(axis=0), here + changes.max(axis=0).sum(axis=0)
