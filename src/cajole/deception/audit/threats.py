"""Who can steer whom: a threat for each leak or pair of players, the strongest deceiver, and whether there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, Literal

import casadi
import numpy as np

from cajole import progress
from cajole.deception.attacks.channel import Attack, Channel
from cajole.deception.attacks.screen import screen
from cajole.deception.attacks.strongest import gain_grid, search_matrices, search_scalars
from cajole.engine.symbolic import lift, symbols
from cajole.equilibria.continuous.nash import model_of, require_nash
from cajole.games.sets import Box
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

ALL_SEARCHED = 30
"""Up to this many pairs, each is searched in full."""
SCREENED_THEN_SEARCHED = 5
MATRIX_SEARCHES = 2
FREE_POINTS = 4
TRACE = 1e-9
"""A gain that is always feasible, and shows which couplings exist."""

Basis = Literal["stated", "searched", "screened", "closed", "simulated"]


@dataclass(frozen=True, eq=False)
class Threat:
    """What one deceiver does to one victim with `gain`. Each benefit is positive for a player who is better off.

    `benefit` and `victim_benefit` compare the deceptive equilibrium with Nash; `realised_benefit` compares played
    outcomes. By its `basis` the gain was stated, searched in full, screened with all pairs at once or found by
    simulation; or the leak is closed, so that no gain has any effect.
    """

    deceiver: str
    victim: str
    gain: Any
    benefit: float
    realised_benefit: float
    victim_benefit: float
    basis: Basis


@dataclass(frozen=True, eq=False)
class Survey:
    """`threats`, worst first, and the `attacks` found that help their deceiver, with their channels, strongest first.

    `immunity` is "closed" if every leak is, and "stuck" if some are open but no gain was found to move the equilibrium.
    With neither, a threat may be `unpaid`: it helps at the equilibrium, by less than injecting costs with these radii.
    """

    threats: Sequence[Threat]
    attacks: Sequence[tuple[Channel, Attack]]
    immunity: Literal["closed", "stuck"] | None = None
    unpaid: Threat | None = None


def survey(scenario: Scenario, stated_gains: Sequence[Any]) -> Survey:
    """Judge each stated leak alone at its gain, or else every ordered pair; and search for the strongest deceiver."""
    dependent = _dependence(scenario)
    pairs = zip((Channel(scenario, leak) for leak in scenario.leaks), stated_gains, strict=True)
    stated = [(channel, channel.attack(gain)) for channel, gain in pairs]
    if stated:
        channels = [each for each, _ in stated if dependent[each.deceiver, each.victim] and each.unit.any()]
        threats = [threat_of(*found, "stated") for found in stated]
        searched, searched_all = _search(dict.fromkeys(channels, 0.0)), True
    else:
        threats, hints, searched_all = _survey_pairs(scenario, dependent)
        channels, searched = list(hints), _search(hints)
        threats += [threat_of(*found, "searched") for found in searched]

    # Matrices may make the worst leaks worse. If no scalar gain pays, they may open any leak.
    starts = _strongest_first(searched)[:MATRIX_SEARCHES] or searched
    refined = [(each, search_matrices(each, attack)) for each, attack in starts if not each.uneven]
    attacks = _strongest_first(list(dict.fromkeys([*searched, *refined, *stated])))
    threats = worst_first(threats)
    if attacks:
        return Survey(threats, attacks)
    if searched_all and not _moved_together(scenario) and all(map(_is_stuck, channels)):
        return Survey(threats, [], "stuck" if channels else "closed")
    unpaid = [threat_of(each, each.attack(_best_if_free(each)), "searched") for each in channels[:ALL_SEARCHED]]
    best = worst_first([*threats[:1], *unpaid])[0]
    return Survey(threats, [], unpaid=best if best.benefit > 0 else None)


def threat_of(channel: Channel, attack: Attack, basis: Basis) -> Threat:
    leak = attack.leak
    gain = leak.gain @ leak.transform(channel.shape) if channel.perfect and np.ndim(leak.gain) else leak.gain
    gain = np.asarray(gain).tolist()
    return Threat(
        leak.deceiver, leak.victim, gain, attack.benefit, attack.realised_benefit, attack.victim_benefit, basis
    )


def worst_first(threats: Sequence[Threat]) -> list[Threat]:
    return sorted(threats, key=lambda threat: np.inf if np.isnan(threat.benefit) else -threat.benefit)


def ring(scenario: Scenario, gain: float) -> Scenario:
    """The scenario with a perfect leak from each player to the one before her."""
    names = scenario.game.names
    return replace(scenario, leaks=[Leak(names[place - 1], victim, gain) for place, victim in enumerate(names)])


def _strongest_first(attacks: Sequence[tuple[Channel, Attack]]) -> list[tuple[Channel, Attack]]:
    """The attacks that pay by steering."""
    paying = [(channel, attack) for channel, attack in attacks if attack.realised_benefit > channel.negligible]
    paying = [(channel, attack) for channel, attack in paying if channel.steers(attack.leak.gain)]
    return sorted(paying, key=lambda found: -np.nan_to_num(found[1].benefit, nan=-np.inf))


def _best_if_free(channel: Channel) -> float:
    """The best of a few scalar gains for the deceiver, were injecting free."""
    gains = gain_grid(channel, FREE_POINTS)
    couplings = channel.couplings(gains)
    actions = channel.equilibria(couplings)
    costs = np.where(channel.stable(actions, couplings), channel.model.costs(actions)[:, channel.deceiver], np.inf)
    return float(gains[np.argmin(costs)])


def _survey_pairs(scenario: Scenario, dependent: np.ndarray) -> tuple[list[Threat], dict[Channel, float], bool]:
    """The threats that need no search; the channels that do, with any screened gain; and whether no others are open."""
    names, surviving = scenario.game.names, _surviving(scenario)
    is_open, threats, pairs = dependent & (surviving != 0), [], []
    for d, v in permutations(range(len(names)), 2):
        if is_open[d, v]:
            pairs.append((d, v))
        else:
            threats.append(Threat(names[d], names[v], 0.0, 0.0, 0.0, 0.0, "closed"))
    count, gains = len(pairs), np.zeros(is_open.shape)
    if count > ALL_SEARCHED and scenario.game.dimension == len(names):
        found = screen(scenario, surviving)
        # A pair that the screen could not judge comes first, to be searched.
        order = -np.nan_to_num(found.benefits, nan=np.inf)
        pairs.sort(key=order.__getitem__)
        # Where nothing pays, immunity is at stake, and that needs every pair.
        count, gains = SCREENED_THEN_SEARCHED if order.any() or count > 3 * ALL_SEARCHED else count, found.gains
        for d, v in pairs[count:]:
            figures = found.benefits[d, v], found.realised_benefits[d, v], found.victim_benefits[d, v]
            threats.append(Threat(names[d], names[v], gains[d, v], *figures, "screened"))
    hints = {Channel.between(scenario, names[d], names[v]): gains[d, v] for d, v in pairs[:count]}
    return threats, hints, count == len(pairs)


def _surviving(scenario: Scenario) -> np.ndarray:
    """By victim, the share of a perfect leak's coupling that her defence and learner let through."""
    shares, radii = np.zeros(len(scenario.radii)), scenario.radii
    for (mover, victim), matrix in (ring(scenario, TRACE).couplings() or {}).items():
        row, column = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
        shares[victim] = matrix[row, column] * radii[victim][column] / (radii[mover][row] or np.inf) / TRACE
    return shares


def _search(hints: Mapping[Channel, float]) -> list[tuple[Channel, Attack]]:
    """The best scalar gain for each channel; for a perfect one between different dimensions, the best matrix."""
    attacks = []
    with progress.task("Searching gains", len(hints)) as advance:
        for channel, near in hints.items():
            attack = channel.attack(search_scalars(channel, near))
            if channel.uneven:
                attack = search_matrices(channel, attack)
            attacks.append((channel.through(attack.leak) if channel.uneven else channel, attack))
            advance(1)
    return attacks


def _dependence(scenario: Scenario) -> np.ndarray:
    """By deceiver and victim, whether the victim's objective reads the deceiver's action at all."""
    game, owners = scenario.game, model_of(scenario.game).owners
    profile = symbols("x", game.dimension)
    players, coordinates = casadi.jacobian_sparsity(lift(game.objectives(profile)).column, profile.column).get_triplet()
    dependent = np.zeros((len(game.players), len(game.players)), bool)
    dependent[owners[coordinates], players] = True
    return dependent


def _moved_together(scenario: Scenario) -> bool:
    """Whether the stated leaks reach a victim through one another, as none does alone: by way of played actions."""
    direct = set(map(scenario.ends, scenario.leaks))
    traced = replace(scenario, leaks=[replace(leak, gain=TRACE) for leak in scenario.leaks])
    return any(matrix.any() for ends, matrix in (traced.couplings() or {}).items() if ends not in direct)


def _is_stuck(channel: Channel) -> bool:
    """Whether Nash stays an equilibrium under every feasible gain, and the only one found under a sample of them."""
    model, game = channel.model, channel.scenario.game
    nash, own, room = require_nash(model.game), game.slices[channel.victim], game.sets[channel.victim]
    units, gradient = model.region.units[0], model.gradients(nash[None])[0, channel.victim]
    seen = channel.unit if not channel.perfect else np.linalg.norm(channel.unit, 2) * np.ones((1, room.dimension))
    # The most that a gain can add to each entry of her gradient. Beyond a box, the corners must enclose all of those.
    reach = channel.limit * np.linalg.norm(gradient[game.slices[channel.deceiver]]) * np.linalg.norm(seen, axis=0)
    forces = np.diag(reach) * (1 if isinstance(room, Box) else room.dimension)
    steps = 1 / model.region.largest_by_set(model.stiffness)[0, own]
    for force in (*forces, *-forces):
        if (np.abs(room.project(nash[own] - steps * (gradient[own] + force)) - nash[own]) > 1e-7 * units[own]).any():
            return False
    # A gain that leaves Nash in place can still make it repel, or open another equilibrium.
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(4, channel.shape[0], channel.shape[0])))[0]
    gains = [size * turn for size in gain_grid(channel, 3) for turn in (np.eye(channel.shape[0]), *turns)]
    couplings = channel.couplings(gains)
    problem = model.inequality(channel.directions(couplings))
    for start in model.region.scatter(8)[0]:
        found = problem.solve(np.tile(start, (len(gains), 1))).actions
        if ((np.abs(found - nash) > 1e-5 * units).any(axis=1) & channel.stable(found, couplings)).any():
            return False
    return bool(channel.stable(np.tile(nash, (len(gains), 1)), couplings).all())
