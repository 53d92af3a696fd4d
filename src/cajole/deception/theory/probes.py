"""Samples of what the players play around their iterates, at quadrature nodes over the dithers and the leaks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import casadi
import numpy as np

from cajole.deception.theory.quadrature import digital_net
from cajole.engine.random import Random, SymbolicRandom
from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.equilibria.continuous.batch import Batched, nonzeros, places_of
from cajole.leaks.leak import is_present
from cajole.learners.learner import Feedback, Turn
from cajole.simulation.bots import DitheringBot
from cajole.simulation.links import first_links, inject
from cajole.simulation.scenario import Scenario

MOST_SAMPLED = 64
"""In a game of more coordinates, only the players at the ends of a leak are sampled."""
ROUNDS_SAMPLED = 10**6
"""A dither that depends on the round, as a sine wave does, is sampled over so many."""


@dataclass(frozen=True, eq=False)
class Probes:
    """Samples of play, in mirrored pairs.

    Attributes:
        coordinates: The positions in a profile of those that are sampled.
        offsets: What is played less the iterate, by point, sample, round of a cycle and sampled coordinate.
        weights: What each learner multiplies her cost by to estimate her gradient, in the same shape.
    """

    coordinates: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray

    def played(self, actions: np.ndarray) -> np.ndarray:
        """The profiles that are played around `actions`, by point, sample, round of a cycle and coordinate."""
        if len(self.coordinates) == actions.shape[1]:
            return actions[:, None, None] + self.offsets
        played = np.tile(actions[:, None, None], (1, *self.offsets.shape[1:3], 1))
        played[..., self.coordinates] += self.offsets
        return played


class Sampler:
    """The round with nobody learning, run until delayed and echoed leaks have all arrived.

    Args:
        scenario: One on convex sets.
        gains: Symbols for the packed gains of its leaks.
        unpack: Gives each leak's matrix from packed gains.
        parameters: The symbols that the scenario holds.

    Attributes:
        coordinates: The positions in a profile of those that are sampled.
        signs_only: Whether all that is random is a sign for each player, so that a few samples are exact.
    """

    def __init__(
        self, scenario: Scenario, gains: Symbolic, unpack: Callable[[Any], list[Any]], parameters: Symbolic
    ) -> None:
        self.scenario, self._unpack, game = scenario, unpack, scenario.game
        self._players = list(range(len(game.names)))
        if game.dimension > MOST_SAMPLED:
            self._players = sorted({player for leak in scenario.leaks for player in scenario.ends(leak)} or {0})
        self.coordinates = np.flatnonzero(np.isin(game.owners, self._players))
        self._bots = {player: _idle_bot(scenario, player) for player in self._players}
        self._fixed_parts = lru_cache(maxsize=4)(self._sample_fixed_parts)
        self._play = self._affine = None
        self.signs_only = False
        mirror, when = symbols("mirror"), symbols("when")
        random = _Mirrored(SymbolicRandom(), mirror)
        try:
            played = lift(self._cycle(unpack(gains), when, random))
        except Exception:  # Whatever stops a user's own part on symbols, plain numbers will raise it if it is real.
            self._draws = 2
            return
        drawn = np.concatenate([when.ravel(), *random.source.drawn])
        self._draws, self._play = drawn.size, Batched([gains, parameters, mirror, drawn], played)
        # Unless a leak reads what another adds, play is affine in the gains, and one sample serves them all.
        slopes = casadi.jacobian(played[0].column, gains.column)
        inputs = casadi.vertcat(gains.column, parameters.column)
        reads_parameters = parameters.size and casadi.depends_on(played.column, parameters.column)
        slopes_vary = gains.size and casadi.depends_on(slopes, inputs)
        if not (reads_parameters or slopes_vary):
            self._affine = Batched([mirror, drawn], nonzeros(slopes)), places_of(slopes)
            timeless = not casadi.depends_on(played.column, when.column)
            self.signs_only = timeless and self._draws - 1 <= len(self._players) == len(self.coordinates)
        self._blank = np.zeros(gains.size), np.zeros(parameters.size)

    def draw(self, gains: np.ndarray, values: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
        """The offsets in radii and the directions, by point, sample, round of a cycle and sampled coordinate."""
        bits = max(2, (samples - 1).bit_length() - 1)
        if self._affine:
            idle, directions, slopes = self._fixed_parts(bits)
            offsets, (entries, packed) = np.repeat(idle[None], len(gains), axis=0), self._affine[1]
            flat = offsets.reshape(len(gains), len(idle), -1)
            for entry in np.unique(entries):
                flat[..., entry] += gains[:, packed[entries == entry]] @ slopes[entries == entry]
            return offsets, directions[None]
        mirror, nodes = self._nodes(bits)
        if self._play:
            played = self._play(gains[:, None], values[:, None], mirror, nodes)
        else:
            played = np.array([self._play_plainly(row, mirror, nodes) for row in gains])
        return played[:, :, 0], played[:, :, 1]

    def _sample_fixed_parts(self, bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The offsets at no gain, the directions, and the offsets' slopes in the gains by entry and sample."""
        assert self._play and self._affine
        played = self._play(*self._blank, *self._nodes(bits))
        return played[:, 0], played[:, 1], self._affine[0](*self._nodes(bits)).T.copy()

    def _nodes(self, bits: int) -> tuple[np.ndarray, np.ndarray]:
        """Each node twice, with the sign that mirrors the second."""
        nodes = np.repeat(digital_net(bits, self._draws), 2, axis=0)
        return np.resize([1.0, -1.0], (len(nodes), 1)), nodes

    def _play_plainly(self, gains: np.ndarray, mirror: np.ndarray, nodes: np.ndarray) -> list[Any]:
        return [
            self._cycle(self._unpack(gains), when, _Mirrored(_Seeded(int(seed * 2**52)), sign))
            for (sign,), (when, seed) in zip(mirror, nodes, strict=True)
        ]

    def _cycle(self, gains: Sequence[Any], when: Any, random: "_Mirrored") -> list[list[Any]]:
        """The offsets and the directions over one cycle of rounds, which starts at an odd round chosen by `when`."""
        scenario, bots = self.scenario, self._bots
        length = max(bot.learner.cycle for bot in bots.values())
        rounds = length * (1 + math.ceil(_longest_wait(scenario) / length))
        first = length * np.floor(when * ROUNDS_SAMPLED) + 1
        memories = {player: bot.init() for player, bot in bots.items()}
        links, offsets, directions = first_links(scenario), [], []
        dithers: list[Any] = [None] * len(scenario.learners)
        moves = dithers.copy()
        for count in range(rounds):
            for player, bot in bots.items():
                turn = Turn(first + count, bot.seat, random.source)
                memories[player], dither, move = bot.choose(memories[player], turn)
                dithers[player], moves[player] = random.sign_flip * dither, random.sign_flip * move
                if count + 1 < rounds:
                    memories[player] = bot.learn(memories[player], Feedback(move, 0.0), turn)
            links, played = inject(scenario, links, gains, dithers, moves, random)
            offsets.append(np.concatenate([bot.seat.actions.along(played[player]) for player, bot in bots.items()]))
            directions.append(np.concatenate([moves[player] for player in bots]))
        return [offsets[-length:], directions[-length:]]


def _idle_bot(scenario: Scenario, player: int) -> DitheringBot:
    """Her learner and defence, with radii of 1 and steps of 0."""
    seat = scenario.bare_seat(player)
    ones = np.ones(seat.actions.dimension)
    seat = replace(seat, start=0 * ones, radius=ones, schedule=lambda _: 0.0)
    return DitheringBot(scenario.learners[player], scenario.defences[player], [seat], ones)


def _longest_wait(scenario: Scenario) -> int:
    """How many rounds pass before every leak carries a signal."""
    waits: dict[int, int] = {}
    for leak in (scenario.leaks[number] for number in scenario.order):
        deceiver, victim = scenario.ends(leak)
        before = waits.get(victim, 0) if leak.source == "played" else 0
        waits[deceiver] = max(waits.get(deceiver, 0), before + scenario.defences[victim].lag + is_present(leak.echo))
    return max(waits.values(), default=0)


class _Mirrored(Random):
    """Another source's draws, with a leak's noise turned over along with the dithers."""

    def __init__(self, source: Any, sign_flip: Symbolic | float) -> None:
        self.source, self.sign_flip = source, sign_flip

    def _draw(self, count: int) -> Any:
        return self.source.uniform(count)

    def truncated_normal(self, count: int) -> Any:
        return self.sign_flip * super().truncated_normal(count)


class _Seeded(Random):
    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def _draw(self, count: int) -> np.ndarray:
        return self._generator.random(count)
