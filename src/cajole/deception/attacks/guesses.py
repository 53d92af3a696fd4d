"""First guesses at a gain, from the slopes of the costs where honest learners end.

A deceiver does best if the victim feels the deceiver's cost as part of her own. So she watches the coordinates of the
victim that matter to herself, and answers in those of her own that matter to the victim. That gain has rank one.
"""

from collections.abc import Sequence

import numpy as np

from cajole.deception.attacks.plans import Link, Plan
from cajole.equilibria.continuous.nash import model_of
from cajole.simulation.scenario import Scenario

USUAL_SPREAD = 6.0
"""A scan of strengths around 1 also covers those within this factor of it."""
AT_BOUND = 1.5
"""In radii. A learner whom a bound holds stays one radius from it."""


class FirstGuesses:
    """The directions in which gains are worth trying, for the learners of `scenario` near the profile `actions`."""

    def __init__(self, scenario: Scenario, actions: np.ndarray) -> None:
        self.scenario, self.actions = scenario, actions
        self._differences: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def alone(self, link: Link) -> list[Plan]:
        """Plans for one link: a plain number where that makes sense, and gains of rank one.

        Each has a strength of 1, and comes again at the strength that the victim needs if that is far from 1.
        """
        gains = [np.eye(*link.shape)] if link.square else []
        if link.shape != (1, 1):
            steepest, cheapest = self._gain(link, cheapest=False), self._gain(link, cheapest=True)
            gains += [steepest] if np.allclose(_unit(steepest), _unit(cheapest)) else [steepest, cheapest]
        gains = [gain for gain in gains if gain.any()] or [np.ones(link.shape)]
        return [Plan({link: size * _unit(gain)}) for gain in gains for size in dict.fromkeys([1.0, self.needed(link)])]

    def needed(self, link: Link) -> float:
        """The strength that moves the victim about half a length of the game; or 1, if that is within a factor of it.

        It is far from 1 for a deceiver whose own radius is tiny, as that of a firm which is out of the market.
        """
        model, radii = model_of(self.scenario.convex_game), self.scenario.radii[link.victim]
        forces = (model.stiffness * model.scale.lengths)[0, self.scenario.game.slices[link.victim]] * radii
        leverage = np.linalg.norm(self._around(link.deceiver)[0][:, link.victim])
        strength = np.linalg.norm(forces) / 2 / leverage if leverage else 1.0
        return 1.0 if 1 / USUAL_SPREAD < strength < USUAL_SPREAD else float(strength)

    def together(self, links: Sequence[Link]) -> Plan:
        """The plan under which victims weigh their deceivers' costs like their own. In a ring, that is a cartel."""
        return Plan({link: self._gain(link, cheapest=True) for link in links})

    def _gain(self, link: Link, *, cheapest: bool) -> np.ndarray:
        """With `cheapest`, she answers only in the coordinate that moves the victim most for what it costs herself."""
        (slopes, prices), (victims_slopes, _) = self._around(link.deceiver), self._around(link.victim)
        leverage = answer = slopes[:, link.victim]
        if cheapest:
            worth = np.abs(leverage) / np.where(prices > 0, prices, np.inf)
            answer = np.where(np.arange(len(worth)) == worth.argmax(), leverage, 0.0)
        if not answer.any():
            return np.zeros(link.shape)
        wanted = self._unblocked(link.victim, victims_slopes[:, link.deceiver])
        return np.outer(answer / (answer @ leverage), wanted @ np.linalg.pinv(link.view(self.scenario)))

    def _unblocked(self, victim: int, slopes: np.ndarray) -> np.ndarray:
        """The `slopes` of a cost in the victim's coordinates, less any that point into a bound where she stands.

        Swings are wasted on those. If all are so, they are kept, since moving her the other way may move the others.
        """
        actions, radii = self.scenario.game.sets[victim], self.scenario.radii[victim]
        if not actions.separable:
            return slopes
        here = self.actions[self.scenario.game.slices[victim]]
        blocked = np.where(slopes > 0, here - actions.lower, actions.upper - here) < AT_BOUND * radii
        return np.where(blocked, 0.0, slopes) if slopes[~blocked].any() else slopes

    def _around(self, player: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of her coordinates: what a move of one radius adds to each player's cost, and the most to her own.

        Differences over a radius are what learners feel, and need no derivative.
        """
        if player not in self._differences:
            scenario, radii = self.scenario, self.scenario.radii[player]
            moves = np.zeros((len(radii), scenario.game.dimension))
            moves[:, scenario.game.slices[player]] = np.diag(radii)
            model = model_of(scenario.convex_game)
            here, above, below = (model.costs(model.region.project(self.actions + side * moves)) for side in (0, 1, -1))
            prices = (np.maximum(above, below) - here)[:, player]
            self._differences[player] = np.nan_to_num((above - below) / 2), np.nan_to_num(prices)
        return self._differences[player]


def _unit(gain: np.ndarray) -> np.ndarray:
    return gain / (np.linalg.norm(gain, 2) or 1.0)
