"""What a detected coupling costs its victim, in a game that is known."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cajole.deception.detection.result import Detection, Price
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.nash import model_of, nash_equilibria
from cajole.equilibria.continuous.stability import attracts
from cajole.errors import InputError, listing
from cajole.games.continuous import ContinuousGame

PERTURBATION = 0.01
"""The step of a finite difference, in standard errors."""


@dataclass(frozen=True)
class Parties:
    """Who is who in a log: the victim, and the positions in a profile of her `dithers` and the suspects' `actions`."""

    game: ContinuousGame
    victim: int
    dithers: list[int]
    actions: list[int]

    @staticmethod
    def of(
        game: ContinuousGame, victim: str | None, dithers: Sequence[str], suspects: Mapping[str, Sequence[str]]
    ) -> "Parties":
        """Columns belong to the player who is named, or whose coordinates their names end in."""
        own = _owner(game, dithers) if victim is None else game.index(victim)
        others = [game.index(name) if name in game.names else _owner(game, names) for name, names in suspects.items()]
        if len(game.names) == 2 and len(others) == 1:
            # Of two players, to know one is to know the other.
            if own is not None and others[0] is None:
                others[0] = 1 - own
            elif own is None and others[0] is not None:
                own = 1 - others[0]
        if own is None:
            raise InputError(f"the columns do not show who the victim is. Name her (--victim): {listing(game.names)}.")
        actions: list[int] = []
        for (name, columns), other in zip(suspects.items(), others, strict=True):
            if other is None or other == own:
                rivals = listing([player for player in game.names if player != game.names[own]])
                raise InputError(f"{name!r} is none of the victim's rivals. Write NAME=COLUMNS, with one of: {rivals}.")
            actions += _positions(game, other, columns)
        if len(set(actions)) < len(actions):
            raise InputError("two suspects are the same player of the game. Give each player once.")
        return Parties(game, own, _positions(game, own, dithers), actions)

    def price(self, found: Detection) -> Price:
        """Solve for the equilibrium under the estimates, and carry their errors through to the victim's loss."""
        game, model = self.game, model_of(self.game)
        first = nash_equilibria(game).first
        slopes = np.vstack([finding.slopes for finding in found.findings])
        errors = np.vstack([finding.standard_errors for finding in found.findings])
        if not (first and np.isfinite(slopes).all()):
            return Price(game.names[self.victim], math.nan, math.nan, math.nan, {})
        nash = first.actions[None]
        perturbations = PERTURBATION * errors * np.eye(slopes.size).reshape(-1, *slopes.shape)
        costs = model.costs(self._equilibria(found.method, np.concatenate([[slopes], slopes + perturbations]), nash))
        losses = costs - model.costs(nash)
        rates = (losses[1:, self.victim] - losses[0, self.victim]).reshape(slopes.shape) / PERTURBATION
        rates = np.divide(rates, errors, out=np.zeros_like(rates), where=errors > 0)
        covariances = np.concatenate([finding.covariances for finding in found.findings])
        # How rows vary together is not kept, so their errors add up as if they all went the same way.
        error = np.sqrt(np.maximum(np.einsum("ra,rab,rb->r", rates, covariances, rates), 0)).sum()
        gains = dict(zip(game.names, (-losses[0]).tolist(), strict=True))
        victim = game.names[self.victim]
        return Price(victim, model.objectives(nash)[0, self.victim].item(), -gains.pop(victim), float(error), gains)

    def _equilibria(self, method: str, slopes: np.ndarray, nash: np.ndarray) -> np.ndarray:
        """One for each matrix of slopes; NaN where there is none that learners would settle at."""
        model, size = model_of(self.game), self.game.dimension
        if method == "suspects":
            movers, learners = np.meshgrid(self.actions, self.dithers, indexing="ij")
            problem = model.inequality(Couplings(learners.ravel(), movers.ravel(), slopes.reshape(len(slopes), -1)))
        else:
            pulls = np.zeros((len(slopes), size))
            pulls[:, self.dithers] = self.game.signs[self.victim] * slopes[:, 0]
            problem = model.inequality().pushed(pulls)
        solution = problem.solve(np.repeat(nash, len(slopes), axis=0))
        stable = attracts(model, problem, solution.actions[:1])[0]
        return solution.actions if stable else np.full_like(solution.actions, np.nan)


def _coordinate(game: ContinuousGame, column: str) -> int | None:
    """The position of the longest coordinate that a column's name ends in."""
    endings = [name for name in game.coordinates if re.search(rf"(^|[\s_.-]){re.escape(name)}$", column, re.IGNORECASE)]
    return game.coordinates.index(max(endings, key=len)) if endings else None


def _owner(game: ContinuousGame, columns: Sequence[str]) -> int | None:
    positions = {_coordinate(game, column) for column in columns}
    owners = (player for player, own in enumerate(game.slices) if positions <= set(range(own.start, own.stop)))
    return next(owners, None)


def _positions(game: ContinuousGame, player: int, columns: Sequence[str]) -> list[int]:
    """Where the columns lie in a profile: by their names if those say, and otherwise in order."""
    own = list(range(game.dimension)[game.slices[player]])
    if len(columns) != len(own):
        name = game.names[player]
        raise InputError(
            f"{name} has {len(own)} coordinate(s) in the game and {len(columns)} column(s). Give one each."
        )
    named = [position for column in columns if (position := _coordinate(game, column)) is not None]
    return named if sorted(named) == own else own
