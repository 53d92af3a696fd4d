"""What a deceiver and her victim get from each pair of their actions, with the rest of the game averaged out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cajole.auditing.estimate import ROUNDING
from cajole.engine.random import GivenRandom, SymbolicRandom
from cajole.engine.symbolic import stack
from cajole.games.finite import FiniteGame
from cajole.games.game import Game
from cajole.games.tabulate import at_each
from cajole.simulation.scenario import Scenario

MOST_EXACT_ACTIONS = 256
"""A game of two players with up to so many actions each is tabulated whole. Its theory takes their number cubed."""
MOST_EVALUATIONS, MOST_SLOW_EVALUATIONS = 400_000, 20_000
"""Of a game's step, for all the pairs of one call: a fraction of a second, whether or not it can be traced."""
FEWEST_ACTIONS = 5
SAMPLES, SAMPLES_OF_VALUES = 8, 48
"""How many rounds stand for luck and the bystanders' play; and for those and private values."""
MOST_TYPES = 6


@dataclass(frozen=True, eq=False)
class PairPayoffs:
    """Payoffs by the victim's type, her action and the deceiver's action. A type is a range of her private values.

    Long menus are thinned, and an action is then known by its index among those that were kept.

    Attributes:
        victim: The victim's payoffs, shape (types, seen, answers).
        deceiver: The deceiver's, likewise.
        is_open: By type, which actions the victim may play.
        chances: Of each type.
        seen: The positions on the victim's menu of the actions that were kept.
        answers: The same for the deceiver.
        exact: Whether these are the game's whole table, and no sample of it.
    """

    victim: np.ndarray
    deceiver: np.ndarray
    is_open: np.ndarray
    chances: np.ndarray
    seen: np.ndarray
    answers: np.ndarray
    exact: bool = False

    @classmethod
    def of_tables(cls, victim: np.ndarray, deceiver: np.ndarray) -> "PairPayoffs":
        """From two tables with a row for each action of the victim, and a column for each of the deceiver."""
        rows, columns = victim.shape
        everywhere = np.ones((1, rows), bool)
        return cls(victim[None], deceiver[None], everywhere, np.ones(1), np.arange(rows), np.arange(columns), True)

    @cached_property
    def means(self) -> tuple[np.ndarray, np.ndarray]:
        """The victim's table and the deceiver's, averaged over the types."""
        return np.tensordot(self.chances, self.victim, 1), np.tensordot(self.chances, self.deceiver, 1)

    @cached_property
    def spread(self) -> float:
        """The range of the victim's payoffs."""
        return float(np.ptp(self.means[0])) or 1.0

    @cached_property
    def punishments(self) -> np.ndarray:
        """For each action of the victim, the answer that is worst for her. Of equals, the deceiver's favourite."""
        victim, deceiver = self.means
        return _best_of_the_best(-victim, deceiver)

    @cached_property
    def best_replies(self) -> np.ndarray:
        """For each action of the victim, the answer that is best for the deceiver."""
        victim, deceiver = self.means
        return _best_of_the_best(deceiver, -victim)


def _best_of_the_best(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In each row, the column with the highest `second` among those with the highest `first`."""
    tied = first >= first.max(axis=1, keepdims=True) - ROUNDING * np.ptp(first)
    return np.where(tied, second, -np.inf).argmax(axis=1)


def has_exact_pairs(game: Game) -> bool:
    """Whether the game is no more than a table of two players, of a size for theory."""
    return len(game.names) == 2 and game.finite and game.deterministic and max(game.shape) <= MOST_EXACT_ACTIONS


def estimated_table(scenario: Scenario) -> FiniteGame | None:
    """The game, if it is a payoff table that comes with its error."""
    table = scenario.game.table() if scenario.game.is_table else None
    return table if table and table.error is not None else None


def exact_pair(payoffs: np.ndarray, victim: int) -> PairPayoffs:
    """From the `payoffs` of a table of two players, by player and profile."""
    return PairPayoffs.of_tables(*(np.moveaxis(payoffs[player], victim, 0) for player in (victim, 1 - victim)))


def pair_payoffs(game: Game, pairs: Sequence[tuple[int, int]], profiles: np.ndarray) -> list[PairPayoffs]:
    """The payoffs of each pair. The more pairs, the more their menus are thinned.

    Args:
        game: Any in which these players pick from menus. One with a state stands as in its first round.
        pairs: The positions of a deceiver and her victim.
        profiles: At least `SAMPLES_OF_VALUES` rows of honest play, to which the bystanders are held.
    """
    if has_exact_pairs(game):
        payoffs = game.table().payoffs
        return [exact_pair(payoffs, victim) for _, victim in pairs]
    samples = _Samples(game, profiles)
    budget = MOST_SLOW_EVALUATIONS if game.obstacle else MOST_EVALUATIONS
    most = max(math.isqrt(budget // (len(pairs) * len(samples.uniforms))), FEWEST_ACTIONS)
    kept = [np.unique(np.linspace(0, size - 1, most).round().astype(int)) for size in game.shape]
    return [samples.pair(deceiver, victim, kept[victim], kept[deceiver]) for deceiver, victim in pairs]


class _Samples:
    """Some rounds of a game: the random numbers that it draws, and what the players do in honest play."""

    def __init__(self, game: Game, profiles: np.ndarray) -> None:
        counter, self.game = SymbolicRandom(), game
        game.draw(counter)
        draws = sum(drawn.size for drawn in counter.drawn)
        count = SAMPLES_OF_VALUES if max(map(len, game.contexts)) > 1 else SAMPLES
        # Each random number takes evenly spread values, in an order of its own.
        strata = np.tile((np.arange(count)[:, None] + 0.5) / count, draws)
        self.uniforms, self.profiles = np.random.default_rng(0).permuted(strata, axis=0), profiles[:count]
        self.values = [game.draw(GivenRandom(numbers)) for numbers in self.uniforms]

    def pair(self, deceiver: int, victim: int, seen: np.ndarray, answers: np.ndarray) -> PairPayoffs:
        game, contexts = self.game, self._contexts(victim)
        played, answered = self._nearest_open(victim, seen), self._nearest_open(deceiver, answers)
        points = np.tile(np.hstack([self.profiles, self.uniforms])[:, None, None], (1, len(seen), len(answers), 1))
        points[..., game.slices[victim]] = game.sets[victim].points[played][:, :, None]
        points[..., game.slices[deceiver]] = game.sets[deceiver].points[answered][:, None]
        payoffs = self._payoffs(points.reshape(-1, points.shape[-1]))
        # Where payoffs are undefined, no plan should want to go: it neither pays the deceiver nor hurts the victim.
        is_defined = np.isfinite(payoffs)
        stand_ins = payoffs.max(axis=0, where=is_defined, initial=0.0)
        stand_ins[deceiver] = payoffs[:, deceiver].min(where=is_defined[:, deceiver], initial=0.0)
        payoffs = np.where(is_defined, payoffs, stand_ins).reshape(*points.shape[:-1], -1)

        types = [np.flatnonzero(contexts == context) for context in np.unique(contexts)]
        if len(types) > MOST_TYPES:
            types = np.array_split(np.argsort(contexts), MOST_TYPES)
        return PairPayoffs(
            victim=np.array([payoffs[rounds, ..., victim].mean(axis=0) for rounds in types]),
            deceiver=np.array([payoffs[rounds, ..., deceiver].mean(axis=0) for rounds in types]),
            is_open=np.array([(played[rounds] == seen).any(axis=0) for rounds in types]),
            chances=np.array([len(rounds) for rounds in types]) / len(contexts),
            seen=seen,
            answers=answers,
        )

    def _payoffs(self, points: np.ndarray) -> np.ndarray:
        """By point and player. A point is a profile followed by the game's random numbers."""
        game, size = self.game, self.game.dimension
        if game.is_table:
            return game.table().payoffs[:, *points[:, :size].astype(int).T].T

        def objectives(point: np.ndarray) -> np.ndarray:
            return stack(game.step(game.init(), game.draw(GivenRandom(point[size:])), point[:size])[1])

        return -game.signs * at_each(objectives, points)

    def _contexts(self, player: int) -> np.ndarray:
        return np.array([self.game.view(self.game.init(), values, player).context for values in self.values])

    def _nearest_open(self, player: int, positions: np.ndarray) -> np.ndarray:
        """By round, the position that she plays when she means each of `positions`."""
        rows = []
        for values in self.values:
            is_open = self.game.view(self.game.init(), values, player).open
            options = positions if is_open is None else np.flatnonzero(is_open)
            rows.append(options[np.abs(options - positions[:, None]).argmin(axis=1)])
        return np.array(rows)
