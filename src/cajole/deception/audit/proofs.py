"""Proofs that a deceiver cannot steer a victim, whatever her gain, and a simulation that could refute them."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import casadi
import numpy as np

from cajole.auditing.estimate import ROUNDING, margin_of_error
from cajole.deception.attacks.network import Network
from cajole.deception.attacks.plans import Plan
from cajole.deception.attacks.tuning import Tuner
from cajole.engine.symbolic import lift, symbols
from cajole.equilibria.continuous.nash import model_of
from cajole.simulation.scenario import Scenario

MOST_BOUNDED = 200
"""In a game of more coordinates, no proof is sought from the victims' bounds."""
PROBE_STRENGTHS = 3.0 ** np.array([1, 0, -2, -4])
"""A proof is put to the test with the first of these that the deceivers have room for."""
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
    CONTENT = 5
    """No profile at all is better for the deceiver than honest play, and moving the victim would cost her."""


def closures(network: Network, *, from_payoffs: bool = True) -> np.ndarray:
    """The `Closure` of each pair, by deceiver and victim. Unless `from_payoffs`, only secrecy counts as a proof."""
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
    has_formulas = bool(scenario.game.continuous) and not scenario.game.obstacle
    from_formulas = declared & (from_payoffs and has_formulas and not relayed)
    cases = {Closure.NO_LINK: ~linked, Closure.SECRET: declared & ~carries}
    if from_formulas.any():
        cases[Closure.INDIFFERENT] = from_formulas & ~_dependence(scenario)
        cases[Closure.HELD] = from_formulas & _held(scenario, linked)
    return np.select([np.broadcast_to(case, linked.shape) for case in cases.values()], list(cases), Closure.EXPOSED)


def contented(scenario: Scenario, nash: np.ndarray) -> np.ndarray:
    """By deceiver and victim, whether `Closure.CONTENT` is proved at the equilibrium `nash` of a quadratic game."""
    game, model = scenario.convex_game, model_of(scenario.convex_game)
    content, region = np.zeros((len(game.names),) * 2, bool), model.region
    if game.dimension > MOST_BOUNDED or not model.quadratic or not all(each.separable for each in game.sets):
        return content
    at_lower, at_upper = (
        np.abs(nash - bound[0]) <= ROUNDING * region.units[0] for bound in (region.lower, region.upper)
    )
    widths = np.where(region.free, region.upper[0] - region.lower[0], np.inf)
    for deceiver, (slopes, costs) in enumerate(zip(model.gradients(nash[None])[0], _quadratics(scenario), strict=True)):
        flat = ROUNDING * model.scale.stakes[0, deceiver] / region.units[0]
        least, most = np.where(at_upper, -np.inf, -flat), np.where(at_lower, np.inf, flat)
        # Either all that rivals can do hurts her wherever she is, or a convex function lies below her cost and has its
        # least value here. From a bound, a slope g adds at least g * move² / width, which counts as curvature.
        by_bounds = ((least <= costs.lowest) & (costs.highest <= most))[game.owners != deceiver].all()
        curvatures = costs.hessian + np.diag(2 * np.abs(slopes) / widths)
        spectrum = np.linalg.eigvalsh(curvatures * region.units[0] * region.units[0, :, None])
        if by_bounds or (spectrum[0] >= -ROUNDING * spectrum[-1] and ((least <= slopes) & (slopes <= most)).all()):
            matters = (costs.lowest != 0) | (costs.highest != 0)
            content[deceiver] = np.logical_or.reduceat(matters, [own.start for own in game.slices])
    return content


def withstands(network: Network, tuner: Tuner) -> bool | None:
    """Whether the victims end in the same place under a strong attack as under its opposite. None if none fits.

    Swings also crowd a deceiver and blur her rivals' payoffs, which can move them without any leak. That is the same
    for either sign, and steering is not.
    """
    probe = Plan({link: np.ones(link.shape) / np.sqrt(np.prod(link.shape)) for link in network.samples})
    scan = tuner.simulator.evaluate(list(map(probe.times, PROBE_STRENGTHS)), tuner.effort.stages[0])
    strongest = next((each.plan for each in scan if np.isfinite(each.score)), None)
    if strongest is None:
        return None
    forward, backward = tuner.measured([strongest, strongest.times(-1)])
    moves, scenario = forward.played.actions - backward.played.actions, network.scenario
    least = np.maximum(margin_of_error(moves), VISIBLE_MOVE * np.concatenate(scenario.radii))
    return not (np.abs(moves.mean(axis=0)) > least)[np.isin(scenario.game.owners, probe.victims)].any()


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
    for victim, (lowest, highest, _) in enumerate(_quadratics(scenario)):
        if not (game.sets[victim].separable and scenario.learners[victim].fresh_dithers):
            continue
        steepest = np.maximum(np.abs(lowest), np.abs(highest))
        swung = linked[game.owners, victim] & (steepest > 0)
        own, radii = game.slices[victim], scenario.radii[victim]
        pressure = np.maximum(lowest[own], -highest[own])[radii > 0] * radii[radii > 0]
        held[victim] = (pressure > rooms[swung] @ steepest[swung]).all()
    return held


class _Quadratic(NamedTuple):
    """A player's cost: the least and the greatest slope in each coordinate over all the sets, and the Hessian."""

    lowest: np.ndarray
    highest: np.ndarray
    hessian: np.ndarray


def _quadratics(scenario: Scenario) -> Iterator[_Quadratic]:
    model = model_of(scenario.convex_game)
    region = model.region
    centre, units = region.centre[0], region.units[0]
    ways = np.array([region.lower[0], region.upper[0]])[..., None] - centre[:, None]
    # Each slope is affine, so a step of half the box shows its whole dependence on a coordinate.
    steps = np.maximum(units, region.spans[0] / 2)
    for here, *moved in model.gradients(np.vstack([centre, centre + np.diag(steps)])).swapaxes(0, 1):
        hessian = (np.array(moved) - here) / steps[:, None]
        changes = hessian * np.where(hessian == 0, 0.0, ways)
        yield _Quadratic(here + changes.min(axis=0).sum(axis=0), here + changes.max(axis=0).sum(axis=0), hessian)
