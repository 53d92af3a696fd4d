"""An estimated table's payoffs at the ends of their ranges, in which an attack can be tried again."""

from dataclasses import replace
from functools import reduce

import numpy as np

from cajole.auditing.trials import Trials
from cajole.games.finite import FiniteGame
from cajole.simulation.runs import Runs

USUAL_SHARE = 0.1
"""A profile is part of some play if it comes up at least this often, as a share of the commonest."""


def trials_in(trials: Trials, game: FiniteGame, is_high: np.ndarray) -> Trials:
    """The trials of the table that has the highest payoffs of `game` where `is_high`, and the lowest elsewhere."""
    table = replace(game, payoffs=np.where(is_high, game.highest_payoffs, game.lowest_payoffs), error=None)
    return replace(trials, stated=replace(trials.scenario, game=table))


def adverse_trials(trials: Trials, game: FiniteGame, attacked: Runs) -> Trials:
    """Those of the table whose payoffs are low at the profiles that an attack brings about, and high elsewhere."""
    under_attack, honest = _play(game, attacked), _play(game, trials.honest)
    return trials_in(trials, game, ~(is_usual(under_attack) & (under_attack > honest)))


def is_usual(play: np.ndarray) -> np.ndarray:
    """For each entry of a distribution, whether it is part of that play."""
    return play >= USUAL_SHARE * play.max()


def _play(game: FiniteGame, runs: Runs) -> np.ndarray:
    """How often each profile came up, were the players' actions independent."""
    marginals = runs["marginals"].mean(axis=0)
    return reduce(np.multiply.outer, [own[:count] for own, count in zip(marginals, game.shape, strict=True)])
