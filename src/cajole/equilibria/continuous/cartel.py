"""The profile that the players would choose as a cartel."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import GAMES_KEPT, model_of, nash_equilibria
from cajole.equilibria.continuous.replies import MOST_POLISHED
from cajole.equilibria.continuous.search import search
from cajole.equilibria.continuous.traced import single_model
from cajole.errors import SolverError
from cajole.games.continuous import ContinuousGame, as_continuous
from cajole.games.game import Game, HasGame
from cajole.games.player import Player
from cajole.games.sets import Box


@dataclass(frozen=True, eq=False)
class Outcome:
    """A profile with what it is worth.

    Attributes:
        actions: By coordinate.
        objectives: Each player's cost or payoff, with the sign that it was written in.
        quantities: The game's named quantities.
    """

    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray

    @classmethod
    def at(cls, model: Model, actions: np.ndarray) -> Self:
        """The outcome of a single game at `actions`."""
        return cls(actions, model.objectives(actions[None])[0], model.quantities(actions[None])[0])


def joint_optimum(game: Game | HasGame) -> Outcome:
    """The profile with the greatest joint profit, or the least total cost, that a search of all the sets finds.

    The search also starts from every Nash equilibrium, so the players never earn less together than at any of those.

    Args:
        game: A continuous game or a scenario, as for `nash_equilibria`.

    Returns:
        Its actions by coordinate, objectives by player, and quantities.

    Raises:
        SolverError: If the total has no greatest value, as when it grows without limit.
    """
    return _joint_optimum(as_continuous(game))


@lru_cache(maxsize=GAMES_KEPT)
def _joint_optimum(game: ContinuousGame) -> Outcome:
    sets = game.sets
    if game.dimension <= MOST_POLISHED and all(actions.separable for actions in sets):
        # As one player, the cartel also tries moves that need several members at once.
        lower = np.concatenate([actions.lower for actions in sets])
        upper = np.concatenate([actions.upper for actions in sets])
        sets = (Box(lower, upper),)
    members = [Player(f"member{place}", actions) for place, actions in enumerate(sets)]
    cartel = ContinuousGame(members, costs=lambda x: (game.signs @ game.objectives(x)) * np.ones(len(members)))
    honest = np.reshape([each.actions for each in nash_equilibria(game).found], (-1, game.dimension))
    findings = search(single_model(cartel), honest, team=True)
    if not len(findings.verdicts):
        raise SolverError("no joint optimum was found: the total may grow without limit, or up to a jump.")
    model, candidates = model_of(game), np.concatenate([findings.equilibria.actions, honest])
    return Outcome.at(model, candidates[np.argmin(finite(model.costs(candidates).sum(axis=1), np.inf))])
