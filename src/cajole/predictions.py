"""What theory says of a simulation's scenario, for its page and figures to set beside the runs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cajole.auditing.claims import PAYMENTS_PAPER, Claim
from cajole.errors import CajoleError, listing
from cajole.leaks.leak import settled_leaks
from cajole.learners.learner import Learner
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

if TYPE_CHECKING:
    from cajole.payments.auctions.prediction import Prediction

MOST_COORDINATES_FOR_REST = 100
"""Beyond this the rest point takes longer than a figure should."""


class Point(NamedTuple):
    """An equilibrium: its `actions` by coordinate and `objectives` by player. NaN where theory gives none."""

    actions: np.ndarray
    objectives: np.ndarray


class RestPoint(NamedTuple):
    """Where learners come to rest, and their `mean_square` distance from it times the round, if that is known."""

    actions: np.ndarray
    mean_square: float | None


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each part is worked out, and its theory imported, when it is first asked for."""

    runs: Runs

    @cached_property
    def nash(self) -> Point:
        """The Nash equilibrium of a market that its learners reach from their start."""
        from cajole.deception.theory.equilibrium import honest_equilibrium

        found = honest_equilibrium(self._market) if self._market else None
        return Point(found.actions, found.objectives) if found else self._no_point

    @cached_property
    def deceptive(self) -> Point:
        """The equilibrium under its leaks, at the strengths that they ended with."""
        from cajole.deception.theory.equilibrium import deceptive_equilibria
        from cajole.equilibria.continuous.nash import model_of

        scenario = self._settled
        if not (scenario and scenario.leaks and (found := deceptive_equilibria(scenario)).converged[0]):
            return self._no_point
        return Point(found.actions[0], model_of(scenario.game).objectives(found.actions)[0])

    @cached_property
    def rest_point(self) -> RestPoint | None:
        """None where theory does not cover the learners, and in a large market."""
        from cajole.deception.theory.error_law import error_law
        from cajole.deception.theory.rest_point import rest_points

        market, settled = self._market, self._settled
        if not (market and settled) or settled.game.dimension > MOST_COORDINATES_FOR_REST:
            return None
        if not (rest := rest_points(settled)).converged[0]:
            return None
        with suppress(CajoleError):
            return RestPoint(rest.actions[0], error_law(market, rest.actions[0]).mean_square(1))
        return RestPoint(rest.actions[0], None)

    @cached_property
    def auction(self) -> "Prediction | None":
        """The closed form for an auction's learners, if there is one."""
        scenario = self.runs.known_scenario
        if not (scenario and scenario.game.auction):
            return None
        from cajole.payments.auctions.prediction import predict

        return predict(scenario)

    @property
    def claims(self) -> list[Claim]:
        """In a table or an auction, whether the theory of no-regret play covers each kind of learner."""
        scenario = self.runs.known_scenario
        if not scenario or "marginals" not in self.runs.variables:
            return []
        return [_guarantee(scenario, learner) for learner in dict.fromkeys(scenario.learners)]

    @cached_property
    def _market(self) -> Scenario | None:
        scenario = self.runs.known_scenario
        if scenario is None or not scenario.game.continuous or scenario.game.obstacle:
            return None
        return scenario.on_convex_sets()

    @cached_property
    def _settled(self) -> Scenario | None:
        from cajole.deception.theory.injection import unknown_coupling

        if self._market is None or self.runs.scenario.played.finite or unknown_coupling(self._market):
            return None
        return replace(self._market, leaks=settled_leaks(self._market.leaks, self.runs["gain"]))

    @property
    def _no_point(self) -> Point:
        return Point(np.full(len(self.runs["coordinate"]), np.nan), np.full(len(self.runs["player"]), np.nan))


def _guarantee(scenario: Scenario, learner: Learner) -> Claim:
    names = [name for name, own in zip(scenario.game.names, scenario.learners, strict=True) if own == learner]
    who = f"{'All players' if len(names) == len(scenario.learners) else listing(names)}: {learner}."
    if learner.opaque:
        return Claim("unknown", f"{who} It is a black box, and has no guarantee.")
    if scenario.game.auction and scenario.game.auction.has_budgets:
        return Claim("unknown", f"{who} Budgets tie the rounds together, so no guarantee of no regret applies.")
    if not learner.no_regret:
        return Claim("unknown", f"{who} It can keep regret, so no guarantee about no-regret play applies.")
    kind = "mean-based" if learner.mean_based else "not known to be mean-based, which the first-price theory assumes"
    return Claim("proved", f"{who} Its regret vanishes in the long run, and it is {kind}.", PAYMENTS_PAPER)
