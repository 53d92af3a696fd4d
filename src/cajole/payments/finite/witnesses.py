"""The search for a proof that a game is unstable, given each player's bounds."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from cajole.equilibria.finite.column_generation import ACCURACY
from cajole.equilibria.finite.correlated import CoarseCorrelated, RobustCoarseCorrelated
from cajole.equilibria.finite.linear import maximize
from cajole.equilibria.finite.optimum import Optimum
from cajole.errors import SolverError
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.certificates import AllLearnersWitness, SomeLearnersWitness
from cajole.payments.finite.search import search_selection

MOST_CUTS = 500
# The search for a selected equilibrium starts this far along the way from a player's best one to her upper bound.
SHARES_OF_THE_WAY = (1, 0.5, 0.1)
# Payments that make a distribution an equilibrium are rounded, which can fake a gain of many tolerances.
TOLERANCES_TO_CLEAR = 1000


class WitnessSearch:
    """Looks for witnesses among `equilibria`, which hold those of every table within the game's error."""

    def __init__(self, equilibria: CoarseCorrelated, cap: float | None) -> None:
        self.equilibria, self.game, self.cap = equilibria, equilibria.game, cap

    def for_all_learners(self, players: Sequence[PayerBounds]) -> AllLearnersWitness | None:
        """Decide whether some equilibrium gives every player her guarantee, by cutting planes on their shares."""
        if all(player.guaranteed <= player.low + player.tolerance for player in players):
            return None
        units = np.array([player.tolerance / ACCURACY for player in players])
        guaranteed = np.array([player.guaranteed for player in players])
        sure_gains = (guaranteed - [player.high for player in players]) / units
        if sure_gains.max() > ACCURACY:
            gainer = sure_gains.argmax()
            return AllLearnersWitness(np.eye(len(players))[gainer], players[gainer].best.most_precise.weights)

        payoffs = self.game.highest_payoffs

        def surplus(equilibrium: Optimum) -> np.ndarray:
            """What each player gets there beyond her guarantee."""
            return (np.tensordot(payoffs, equilibrium.distribution, len(players)) - guaranteed) / units

        surpluses = [surplus(player.best) for player in players]
        for _ in range(MOST_CUTS):
            shortfall, scaled_shares = _shares_of_most_shortfall(np.array(surpluses))
            # Twice the accuracy, so that the next equilibrium either ends the search or adds a new cut.
            if shortfall <= 2 * ACCURACY:
                return None
            shares = scaled_shares / units
            best = self.equilibria.maximize(np.tensordot(shares, payoffs, 1))
            if best.value < shares @ guaranteed - ACCURACY:
                return AllLearnersWitness(shares, best.most_precise.weights)
            surpluses.append(surplus(best))
        raise SolverError("the test of all equilibria against the guarantees did not settle.")

    def for_some_learners(self, players: Sequence[PayerBounds]) -> SomeLearnersWitness | None:
        """An equilibrium that gives a payer less than her guarantee or, failing that, than another equilibrium.

        In the second case the smallest payment could tell the learners to move from one to the other.
        """
        extremes = {player: both for player in players if player.may_pay and (both := self._extremes(player))}
        if not extremes:
            return None
        gains = {
            player: (player.guaranteed - worst.value) / player.tolerance for player, (worst, _) in extremes.items()
        }
        gainer = max(gains, key=gains.__getitem__)
        if gains[gainer] > 1:
            return SomeLearnersWitness(gainer.name, extremes[gainer][0].most_precise.distribution)
        spreads = {player: (best.value - worst.value) / player.tolerance for player, (worst, best) in extremes.items()}
        gainer = max(spreads, key=spreads.__getitem__)
        if spreads[gainer] > 1:
            unpaid, selected = (each.most_precise.distribution for each in extremes[gainer])
            return SomeLearnersWitness(gainer.name, unpaid, np.zeros(self.game.payoffs.shape), selected)
        return None

    def by_selection(self, players: Sequence[PayerBounds]) -> SomeLearnersWitness | None:
        """A policy with an equilibrium that beats the payer's worst unpaid one, though its others may not."""
        if self.game.error is not None:
            # Such payments leave some player exactly indifferent, which no other table within the error does.
            return None
        for index, player in enumerate(players):
            if not player.may_pay or player.upper_bound <= player.low + player.tolerance:
                continue
            for share in SHARES_OF_THE_WAY:
                guide = share * player.bound.distribution + (1 - share) * player.best.distribution
                if found := search_selection(self.game, index, guide, self.cap):
                    payments, selected = found
                    if selected.value > player.low + TOLERANCES_TO_CLEAR * player.tolerance:
                        unpaid = player.worst.most_precise.distribution
                        return SomeLearnersWitness(player.name, unpaid, payments, selected.most_precise.distribution)
        return None

    def _extremes(self, player: PayerBounds) -> tuple[Optimum, Optimum] | None:
        """Her worst and best among the equilibria that all tables share, each valued so as to narrow the gap."""
        if self.game.error is None:
            return player.worst, player.best
        return self._shared_extremes.get(player.name)

    @cached_property
    def _shared_extremes(self) -> dict[str, tuple[Optimum, Optimum]]:
        game, extremes = self.game, {}
        assert game.error is not None
        shared = RobustCoarseCorrelated(game, -game.error)
        # A set that is all but empty can defeat the solver. Without a witness from it, the verdict is unknown.
        with suppress(SolverError):
            if not shared.is_empty():
                for name, lowest, highest in zip(game.players, game.lowest_payoffs, game.highest_payoffs, strict=True):
                    extremes[name] = shared.minimize(highest), shared.maximize(lowest)
        return extremes


def _shares_of_most_shortfall(surpluses: np.ndarray) -> tuple[float, np.ndarray]:
    """How far below zero shares that total 1 can hold the weighted sum of every row, and those shares."""
    rows, players = surpluses.shape
    # The variables are the shares, then the shortfall. The last row is the total of the shares.
    matrix = np.block([[surpluses, np.ones((rows, 1))], [np.ones(players), 0]])
    lower, upper = np.append(np.full(rows, -np.inf), 1), np.append(np.zeros(rows), 1)
    zeros = np.zeros(players)
    solution = maximize(np.append(zeros, 1), matrix, lower, upper, least=np.append(zeros, -np.inf))
    return solution.value, np.maximum(solution.point[:players], 0)
