"""What a scenario's leaks do under any gains: to the learners' field, to their sets, and to what is played."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cajole.checks import settle
from cajole.engine.random import Random, SymbolicRandom
from cajole.engine.symbolic import Symbolic, lift, stack, symbols
from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.region import Batched, side_by_side, tabulate
from cajole.equilibria.continuous.traced import build_model, model_of
from cajole.errors import InputError
from cajole.leaks.leak import is_present
from cajole.learners.learner import Feedback, Turn
from cajole.simulation.bots import Bot
from cajole.simulation.defaults import blank_defaults
from cajole.simulation.family import Family
from cajole.simulation.links import deceive, first_links
from cajole.simulation.scenario import Scenario
from cajole.simulation.seating import seated_bots

Gains = Sequence[Sequence[Any]]
"""For each point, a gain for each leak: a number or a matrix."""

ROUNDS_SAMPLED = 10**6
CANDIDATES = 64
MOST_CHOSEN_COLUMNS = 24


@dataclass(frozen=True, eq=False)
class Probes:
    """Samples of play, in mirrored pairs, by point, sample, round of a cycle and coordinate.

    `offsets` lead from the iterates to what is played; each learner multiplies her cost by her part of `directions`.
    """

    offsets: np.ndarray
    directions: np.ndarray


class Injection:
    """The leaks of a family, traced once with their gains as data.

    A row of `gains` holds each leak's gain as a flattened matrix. `model` is the family's, or some rows of it.
    """

    def __init__(self, family: Family) -> None:
        self.family, self.scenario, self.model = family, family.scenario, model_of_family(family)
        self._sizes = [self.scenario.shape(leak)[0] for leak in self.scenario.leaks]
        self._starts = np.cumsum([0, *(size**2 for size in self._sizes)])
        self._gains = symbols("gain", self._starts[-1])

    def table(self, expression: Any) -> np.ndarray:
        """Numbers of the scenario, at each point of the family."""
        return tabulate(expression, self.family.symbols, self.family.values)

    def pack(self, gains: Gains | None = None) -> np.ndarray:
        """Rows of gains; by default the scenario's own."""
        if gains is None:
            return self.table(self._flattened(self.scenario.gains))
        try:
            rows = np.array([self._flattened(row) for row in gains], float)
        except (TypeError, ValueError):
            rows = np.zeros(0)
        if not len(rows) or rows.shape[1:] != self._gains.shape:
            raise InputError(
                "gains must be a list of rows, each with a number or a square matrix for each of the "
                f"{len(self._sizes)} leak(s), as in [[0.5], [0.8]]."
            )
        return rows

    def unpack(self, gains: Any) -> list[Any]:
        """Each leak's matrices, from rows of gains."""
        pairs = zip(self._starts, self._sizes, strict=False)
        return [gains[..., first : first + size**2].reshape(*gains.shape[:-1], size, size) for first, size in pairs]

    @property
    def known(self) -> bool:
        """Whether the couplings are known: a user's own defence need not say what survives it."""
        return self._couplings is not None

    def directions(self, gains: np.ndarray, model: Model) -> np.ndarray | None:
        """The `directions` of the learners' field, or None if that is the honest one."""
        if not self._couplings:
            return None
        return model.directions({pair: matrix(gains, model.values) for pair, matrix in self._couplings.items()})

    def reaches(self, gains: np.ndarray, model: Model) -> np.ndarray:
        """Points by coordinates: the farthest that play goes from the iterate."""
        norms = [np.linalg.norm(matrix, 2, axis=(1, 2))[:, None] for matrix in self.unpack(np.nan_to_num(gains))]
        return self._reaches(side_by_side(gains[:, :0], *norms), model.values)

    def radii(self, model: Model) -> np.ndarray:
        """Points by coordinates."""
        return tabulate(np.concatenate(self.scenario.radii), self.family.symbols, model.values)

    def starts(self, model: Model) -> np.ndarray:
        """Points by coordinates: where the learners begin."""
        return tabulate(np.concatenate(self.scenario.starts), self.family.symbols, model.values)

    def probes(self, gains: np.ndarray, model: Model, samples: int) -> Probes:
        """At least `samples` quadrature nodes. They are the same for every gain, so that averages are smooth in it."""
        play, draws = self._play
        nodes = np.repeat(_nodes(max(2, (samples - 1).bit_length() - 1), draws + 1), 2, axis=0)
        mirror = np.resize([1.0, -1.0], (len(nodes), 1))
        played = play(gains[:, None], model.values[:, None], mirror, nodes)
        return Probes(played[:, :, 0], played[:, :, 1])

    def _flattened(self, gains: Sequence[Any]) -> Any:
        pairs = zip(gains, self._sizes, strict=True)
        return np.concatenate(
            [[], *((stack(gain) if np.ndim(gain) else gain * np.eye(size)).ravel() for gain, size in pairs)]
        )

    @cached_property
    def _couplings(self) -> dict[tuple[int, int], Batched] | None:
        scenario = copy.copy(self.scenario)
        settle(scenario, gains=self.unpack(self._gains))
        couplings, inputs = scenario.couplings(), [self._gains, self.family.symbols]
        return None if couplings is None else {pair: Batched(inputs, matrix) for pair, matrix in couplings.items()}

    @cached_property
    def _reaches(self) -> Batched:
        norms = symbols("norm", len(self._sizes))
        return Batched([norms, self.family.symbols], np.concatenate(self.scenario.reaches_at(list(norms))))

    @cached_property
    def _play(self) -> tuple[Any, int]:
        """Play as a function of gains, values, a mirror's sign and uniform numbers; and how many of those it draws."""
        frozen = _FrozenLoop(self.scenario)
        mirror, when = symbols("mirror"), symbols("when")
        random = _Mirrored(SymbolicRandom(), mirror)
        try:
            played = lift(frozen.cycle(self.unpack(self._gains), when, random))
        except Exception:  # Whatever stops a user's own part on symbols, plain numbers will raise it if it is real.
            return self._play_plainly(frozen), 1
        drawn = np.concatenate([when.ravel(), *random.source.drawn])
        return Batched([self._gains, self.family.symbols, mirror, drawn], played), drawn.size - 1

    def _play_plainly(self, frozen: "_FrozenLoop") -> Any:
        def play(gains: np.ndarray, _: np.ndarray, mirror: np.ndarray, nodes: np.ndarray) -> np.ndarray:
            return np.array([
                [
                    frozen.cycle(self.unpack(row), when, _Mirrored(_Seeded(int(seed * 2**52)), sign))
                    for (sign,), (when, seed) in zip(mirror, nodes, strict=True)
                ]
                for (row,) in gains
            ])  # fmt: skip

        return play


def black_boxes(scenario: Scenario) -> list[str]:
    """The players whose learners choose their own actions, so that no theory covers them."""
    return [name for name, learner in zip(scenario.game.names, scenario.learners, strict=True) if learner.opaque]


def unknown_coupling(scenario: Scenario) -> str | None:
    """Why the effect of the leaks, or of any leak if none is stated, is not known. None if it is."""
    if opaque := black_boxes(scenario):
        return f"the learner of {opaque[0]} is a black box"
    victims = {leak.victim for leak in scenario.leaks} or set(scenario.game.names)
    for name, defence in zip(scenario.game.names, scenario.defences, strict=True):
        if name in victims and defence.surviving is None:
            return f"the defence of {name} does not say how much of a leak survives it (its `surviving`)"
    return (
        "a learner does not say whether old dithers foretell new ones (its `memory`)"
        if scenario.couplings() is None
        else None
    )


@lru_cache(maxsize=1)
def model_of_family(family: Family) -> Model:
    game = family.scenario.game
    return build_model(game, family.symbols, family.values) if family.symbols.size else model_of(game)


@lru_cache(maxsize=8)
def injection_of(scenario: Scenario) -> Injection:
    """That of a single scenario. Those of the last few are kept."""
    return Injection(Family(scenario))


class _FrozenLoop:
    """The loop with nobody learning, run until delayed and echoed leaks have all arrived."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.bots = [
            replace(bot, seats=[replace(bot.seat, schedule=lambda _: 0.0, start=0 * bot.seat.actions.centre)])
            for bot in seated_bots(scenario, blank_defaults(scenario), 1)
        ]

    def cycle(self, gains: Sequence[Any], when: Any, random: "_Mirrored") -> list[list[Any]]:
        """The offsets and the directions over one cycle of rounds, which starts at an odd round chosen by `when`."""
        scenario, bots = self.scenario, self.bots
        length = max(learner.cycle for learner in scenario.learners)
        waits: dict[int, int] = {}
        for leak in (scenario.leaks[number] for number in scenario.order):
            deceiver, victim = scenario.ends(leak)
            before = waits.get(victim, 0) if leak.source == "played" else 0
            waits[deceiver] = max(waits.get(deceiver, 0), before + bots[victim].defence.lag + is_present(leak.echo))
        rounds = length * (1 + math.ceil(max(waits.values(), default=0) / length))
        first = length * np.floor(when * ROUNDS_SAMPLED) + 1
        memories: Any = [bot.init() for bot in bots]
        links, played, aimed = first_links(scenario), [], []
        for count in range(rounds):
            turns = [Turn(first + count, bot.seat, random.source) for bot in bots]
            memories, dithers, directions = zip(*map(Bot.choose, bots, memories, turns), strict=True)
            leaked, turned = ([random.sign_flip * part for part in parts] for parts in (dithers, directions))
            links, offsets = deceive(scenario, links, gains, leaked, turned, random)
            played.append(np.concatenate([r * offset for r, offset in zip(scenario.radii, offsets, strict=True)]))
            aimed.append(np.concatenate(turned))
            if count + 1 < rounds:
                memories = [
                    bot.learn(memory, Feedback(direction, 0.0), turn)
                    for bot, memory, direction, turn in zip(bots, memories, directions, turns, strict=True)
                ]
        return [played[-length:], aimed[-length:]]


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


@lru_cache(maxsize=16)
def _nodes(bits: int, dimension: int) -> np.ndarray:
    """A digital net of 2 ** `bits` points in the unit cube, its first columns each the most even of many tried.

    The columns' leading digits are different Walsh functions, so dithers of plus or minus one are exactly uncorrelated.
    """
    random, count = np.random.default_rng(0), 1 << bits
    grid = (np.arange(count) + 0.5) / count
    kernel = 1 + 0.2 * (2 - 6 * 2 ** np.floor(np.log2(grid)))
    columns, product, unused = [], np.ones(count), np.zeros(0, int)
    for axis in range(dimension):
        unused = unused if unused.size else random.permutation(np.arange(1, count))
        codes = unused[: CANDIDATES if axis < MOST_CHOSEN_COLUMNS else 1]
        basis = (codes[:, None] >> np.arange(bits) & 1) << bits - 1 | random.integers(
            count // 2, size=(len(codes), bits)
        )
        tried = np.zeros((len(codes), 1), int)
        for bit in range(bits):
            tried = np.hstack([tried, tried ^ basis[:, bit, None]])
        best = (kernel[tried] @ product).argmin()
        product, unused = product * kernel[tried[best]], np.delete(unused, best)
        product /= product.mean()
        columns.append(tried[best] ^ random.integers(count))
    return grid[np.transpose(columns)]
