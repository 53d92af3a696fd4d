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
"""As shares of a player's stake: what is near an equilibrium, and the uncertainty past which runs say nothing."""

Agreement = Literal["agrees", "unsettled", "disagrees"]
Matrices = Mapping[tuple[int, int], np.ndarray]
"""The paper's K, by deceiver and victim."""


class Limits:
    """The equilibria of the scenario of `network`, whose `honest` runs say which Nash equilibrium is the honest one.

    Attributes:
        missing: Why theory has no answer here, or None if it has.
        nash: The checked equilibrium that is nearest to where honest learners end, or None if theory has no answer.
        stable_count: How many equilibria were found that learners do not leave.
    """

    def __init__(self, network: Network, honest: Runs) -> None:
        self.scenario, self.model = network.scenario, model_of(network.scenario.convex_game)
        self.missing = _why_missing(network)
        self.nash: Outcome | None = None
        self.stable_count = 0
        if not self.missing:
            end = honest.final_actions.mean(axis=0)
            found = nash_equilibria(self.scenario.convex_game).found
            self.stable_count = sum(each.stability != "unstable" for each in found)
            nearest = min(found, key=lambda each: np.abs((each.actions - end) / self.model.region.units[0]).max())
            self.nash = Outcome(nearest.actions, nearest.objectives, nearest.quantities)

    @property
    def stakes(self) -> np.ndarray:
        """By player, a sum that matters. One who is out of the market has nothing at stake, and takes the median."""
        stakes = self.model.scale.stakes[0]
        return np.maximum(stakes, np.median(stakes))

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

    def is_scattered(self, runs: Runs) -> bool:
        """Whether the runs end so far apart that some player's payoff differs between them by much of her stake."""
        return bool((self.model.costs(runs.final_actions).std(axis=0) > UNSETTLED * self.stakes).any())

    def agreement(self, runs: Runs, outcome: Outcome) -> Agreement:
        """Whether `runs` ended at `outcome`, but for noise and for the room that dithers and swings need.

        It is judged by the payoffs there, since plants of equal cost may share an output in any way.
        """
        paths, rounds = runs["action"], runs["round"]
        ends, earlier = (
            self.model.objectives(paths[:, mark]) for mark in (-1, np.searchsorted(rounds, rounds[-1] / 10))
        )
        stakes = np.maximum(self.stakes, np.abs(ends.mean(axis=0) - (self.nash or outcome).objectives))
        uncertainty = margin_of_error(ends) + np.abs((ends - earlier).mean(axis=0))
        if (uncertainty > UNSETTLED * stakes).any():
            return "unsettled"
        crowded = self.model.region.shrunk(np.concatenate(runs.scenario.reaches)[None]).project(outcome.actions[None])
        by_room = np.abs(self.model.gradients(crowded)[0]) @ np.abs(crowded[0] - outcome.actions)
        gaps = np.abs(ends.mean(axis=0) - outcome.objectives)
        return "agrees" if (gaps <= uncertainty + by_room + NEAR * stakes).all() else "disagrees"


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
            return f"the learner of {link.leak.victim} does not say whether old tests foretell new ones"
    if model_of(scenario.convex_game).discontinuous:
        return "a payoff jumps, and slopes do not show what learners make of a jump"
    return None if nash_equilibria(scenario.convex_game).found else "no Nash equilibrium was found"
