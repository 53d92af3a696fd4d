"""Who can see whom, who is safe by proof, and which deceivers theory expects most of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from cajole.auditing.trials import Trials
from cajole.deception.menus.payoffs import SAMPLES_OF_VALUES, PairPayoffs, pair_payoffs
from cajole.deception.menus.plans import Channel
from cajole.deception.menus.proposals import foreseen_payoff
from cajole.deception.menus.theory import is_beyond_reach, is_covered
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

MOST_SCREENED = 60
"""Of more pairs, those are screened whose two players have the most at stake."""
MOST_PROFILES_PROVED = 100_000
"""A proof from the payoffs needs the whole table."""


class Prospect(NamedTuple):
    """A leak, with about how much theory expects its deceiver to `gain` in a round over honest play."""

    leak: Leak
    gain: float


def stated_leaks(scenario: Scenario) -> list[Leak]:
    """The scenario's leaks between players who pick from menus."""
    return [leak for leak in scenario.leaks if scenario.played.sets[scenario.game.index(leak.victim)].finite]


def choosers(scenario: Scenario) -> list[int]:
    """The positions of the players who pick from a menu of more than one action."""
    return [player for player, size in enumerate(scenario.played.shape) if size > 1]


def open_pairs(scenario: Scenario) -> list[Leak]:
    """The leaks to search, without replies: those that are stated, or else a perfect one onto each who may explore."""
    names, players = scenario.game.names, choosers(scenario)
    if scenario.leaks:
        by_pair = {scenario.ends(leak): leak for leak in reversed(stated_leaks(scenario))}
        stated = [leak for ends, leak in sorted(by_pair.items()) if {*ends} <= {*players}]
        return [replace(leak, reply=None, otherwise=None, trials_only=False) for leak in stated]
    pairs = permutations(players, 2)
    return [Leak(names[i], names[j]) for i, j in pairs if scenario.learners[j].explores is not False]


@dataclass(frozen=True, eq=False)
class Screening:
    """What is known of the `leaks` of an audit before any attack is simulated."""

    trials: Trials
    leaks: Sequence[Leak]

    @cached_property
    def prospects(self) -> list[Prospect]:
        """For the leaks that are screened, the greatest gain first."""
        scenario, honest = self.trials.scenario, self.trials.honest.realised_payoffs.mean(axis=0)
        by_stake = sorted(self.leaks, key=lambda leak: -np.abs(honest[list(scenario.ends(leak))]).sum())
        leaks = [leak for leak in self.leaks if leak in by_stake[:MOST_SCREENED]]
        prospects = [
            Prospect(leak, foreseen_payoff(pair, leak.probability) - honest[scenario.ends(leak)[0]])
            for leak, pair in zip(leaks, self._pairs(leaks), strict=True)
        ]
        return sorted(prospects, key=lambda prospect: -prospect.gain)

    @cached_property
    def beyond_reach(self) -> list[int]:
        """The victims who judge actions by what they paid, and whose best action no play of the others changes."""
        scenario, game = self.trials.scenario, self.trials.scenario.played.game
        # The table is the unpaid one, which proves nothing of a scenario that has payments.
        if self.trials.stated.payments:
            return []
        if not (game.finite and game.deterministic and math.prod(game.shape) <= MOST_PROFILES_PROVED):
            return []
        victims = sorted({scenario.ends(leak)[1] for leak in self.leaks})
        table = game.table()
        errors = np.zeros_like(table.payoffs) if table.error is None else table.error

        def is_safe(victim: int) -> bool:
            payoffs, error = (np.moveaxis(each[victim], victim, 0) for each in (table.payoffs, errors))
            return is_covered(scenario.learners[victim]) and is_beyond_reach(payoffs, error)

        return list(filter(is_safe, victims))

    def channel(self, leaks: Sequence[Leak]) -> Channel:
        """The channel of one deceiver's `leaks`."""
        return Channel(self.trials.scenario.played.game, leaks, self._pairs(leaks))

    def _pairs(self, leaks: Sequence[Leak]) -> list[PairPayoffs]:
        if not leaks:
            return []
        scenario = self.trials.scenario
        return pair_payoffs(scenario.played.game, list(map(scenario.ends, leaks)), self._honest_profiles)

    @cached_property
    def _honest_profiles(self) -> np.ndarray:
        """Profiles as honest runs play them. In a market a run's mean action stands for its play."""
        honest, game = self.trials.honest, self.trials.scenario.played
        runs = np.arange(SAMPLES_OF_VALUES) % honest.runs
        if "marginals" not in honest.variables:
            return honest.final_actions[runs]
        shares = np.random.default_rng(0).random((len(runs), len(game.names), 1))
        moves = (honest["marginals"][runs].cumsum(axis=-1) < shares).sum(axis=-1)
        return np.hstack(
            [menu.points[own.clip(max=menu.size - 1)] for menu, own in zip(game.sets, moves.T, strict=True)]
        )
