"""What theory says of the attacks that simulation found: the equilibria that learners would reach in the end."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from cajole.auditing.estimate import margin_of_error
from cajole.deception.attacks.network import Network
from cajole.equilibria.continuous.cartel import Outcome
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.nash import model_of, nash_equilibria
from cajole.equilibria.continuous.stability import solve_stably
from cajole.simulation.runs import Runs

NEAR, UNSETTLED = 0.05, 0.25
"""In lengths of the game: what counts as near an equilibrium, and the uncertainty past which runs say nothing of it."""

Agreement = Literal["agrees", "unsettled", "disagrees"]
Matrices = Mapping[tuple[int, int], np.ndarray]
"""The paper's K, by deceiver and victim."""


class Limits:
    """The equilibria of the scenario of `network`, whose `honest` runs say which Nash equilibrium is the honest one.

    Attributes:
        missing: Why theory has no answer here, or None if it has.
        nash: The checked equilibrium that is nearest to where honest learners end, or None if theory has no answer.
    """

    def __init__(self, network: Network, honest: Runs) -> None:
        self.scenario, self.model = network.scenario, model_of(network.scenario.convex_game)
        self.missing = _why_missing(network)
        self.nash: Outcome | None = None
        self._on_continuum = np.zeros(self.scenario.game.dimension, bool)
        if not self.missing:
            end = honest.final_actions.mean(axis=0)
            found = nash_equilibria(self.scenario.convex_game).found
            nearest = min(found, key=lambda each: np.abs((each.actions - end) / self.lengths).max())
            self.nash = Outcome(nearest.actions, nearest.objectives, nearest.quantities)
            if nearest.extent is not None:
                self._on_continuum = nearest.extent[:, 0] != nearest.extent[:, 1]

    @property
    def lengths(self) -> np.ndarray:
        """For each coordinate, a move that matters to its player."""
        return self.model.region.units[0]

    def under(self, cases: Sequence[Matrices | None], ends: Sequence[np.ndarray]) -> list[Outcome | None]:
        """The deceptive equilibrium of each of `cases`, sought from where its learners ended, if it is stable."""
        rows = [row for row, case in enumerate(cases) if case and not self.missing]
        outcomes: list[Outcome | None] = [None] * len(cases)
        if not rows:
            return outcomes
        stacked: dict[tuple[int, int], np.ndarray] = {}
        for place, row in enumerate(rows):
            for pair, matrix in (cases[row] or {}).items():
                stacked.setdefault(pair, np.zeros((len(rows), *matrix.shape)))[place] = matrix
        problem = self.model.inequality(Couplings.between(self.scenario.game.slices, stacked))
        starts = np.array([ends[row] for row in rows])
        solution, stable = solve_stably(self.model, problem, starts, np.arange(len(rows)))
        for place in np.flatnonzero(stable).tolist():
            outcomes[rows[place]] = Outcome.at(self.model, solution.actions[place])
        return outcomes

    def benefits(self, outcome: Outcome | None) -> np.ndarray | None:
        """By player, how much better off she is at `outcome` than at Nash."""
        return self.model.savings(self.nash.actions, outcome.actions) if outcome and self.nash else None

    def agreement(self, runs: Runs, outcome: Outcome) -> Agreement:
        """Whether `runs` ended at `outcome`, but for noise and for the room that dithers and swings need."""
        paths, rounds = runs["action"], runs["round"]
        drift = np.abs((paths[:, -1] - paths[:, np.searchsorted(rounds, rounds[-1] / 10)]).mean(axis=0))
        uncertainty = margin_of_error(paths[:, -1]) + drift
        gaps = np.abs(paths[:, -1].mean(axis=0) - outcome.actions)
        allowed = uncertainty + np.concatenate(runs.scenario.reaches) + NEAR * self.lengths
        if (uncertainty > UNSETTLED * self.lengths)[~self._on_continuum].any():
            return "unsettled"
        return "agrees" if (gaps <= allowed)[~self._on_continuum].all() else "disagrees"


def _why_missing(network: Network) -> str | None:
    scenario = network.scenario
    game, names = scenario.game, scenario.game.names
    if game.constraints:
        return "the paper's theory does not cover constraints that players share"
    if not game.continuous:
        return "the game has a state or random values, so that its payoffs are no function of the actions alone"
    if game.obstacle:
        return f"the game cannot be differentiated ({game.obstacle})"
    for name, learner, actions in zip(names, scenario.learners, scenario.played.sets, strict=True):
        if actions.finite:
            return f"{name} picks from a list of actions"
        if learner.opaque:
            return f"the learner of {name} is a black box"
    for link, coupling in network.surviving.items():
        if coupling is None and scenario.defences[link.victim].surviving is None:
            return f"the defence of {link.leak.victim} does not say how much of a leak survives it"
        if coupling is None:
            return f"the learner of {link.leak.victim} does not say whether old dithers foretell new ones"
    if model_of(scenario.convex_game).discontinuous:
        return "a payoff jumps, and slopes do not show what learners make of a jump"
    return None if nash_equilibria(scenario.convex_game).found else "no Nash equilibrium was found"
