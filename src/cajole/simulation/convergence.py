"""When the strategies of learners such as Q-learners stop changing, and the cycle of play that they then lead to."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cajole.games.game import Game, State
from cajole.learners.learner import Strategy
from cajole.results import Variables
from cajole.simulation.bots import Bot
from cajole.simulation.scenario import Scenario

MOST_PROFILES_TABULATED = 1_000_000
LONGEST_CYCLE_KEPT = 100
"""A result holds this many steps of each cycle. Its length and its means are those of the whole cycle."""


@dataclass(frozen=True, eq=False)
class Convergence:
    """Watches those of `bots` whose learners have a `patience`. A run converges once none has changed for that long."""

    bots: Sequence[Bot]

    def init(self) -> State:
        """`last_change` stays as it is once the run has `converged`, although the learners go on learning."""
        return {"last_change": 0.0, "converged": 0.0} if self._watched else {}

    def step(self, state: State, memories: Sequence[State], round: Any) -> State:
        if not (watched := self._watched):
            return state
        changed = reduce(np.logical_or, (bot.learner.changed(memories[i]["learner"]) for i, bot in watched.items()))
        last_change = np.where(np.logical_and(changed, np.logical_not(state["converged"])), round, state["last_change"])
        patience = max(bot.every * (bot.learner.patience or 0) for bot in watched.values())
        return {"last_change": last_change, "converged": round - last_change >= patience}

    @property
    def _watched(self) -> dict[int, Bot]:
        return {player: bot for player, bot in enumerate(self.bots) if bot.learner.patience}


def convergence_variables(scenario: Scenario, states: Iterable[State]) -> Variables:
    """By run, the round from which no strategy changed until it converged, or NaN; and any limit cycle.

    Args:
        scenario: What was played.
        states: Each run's state after its last round.
    """
    rounds, cycles = [], []
    for state in states:
        rounds.append(state["convergence"]["last_change"] if state["convergence"]["converged"] else np.nan)
        if _follows_strategies(scenario):
            pairs = enumerate(zip(scenario.learners, state["seats"], strict=True))
            strategies = [learner.strategy(own["learner"], scenario.bare_seat(i)) for i, (learner, own) in pairs]
            cycles.append(limit_cycle(strategies))
    variables: Variables = {"converged_at": (("run",), np.array(rounds, float))}
    return {**variables, **_cycle_variables(scenario.played, cycles)} if cycles else variables


def limit_cycle(strategies: Sequence[Strategy]) -> np.ndarray:
    """The moves that repeat for ever if nobody explores or learns any more, by step and player."""
    situations = tuple(strategy.situation for strategy in strategies)
    first_visits: dict[tuple[int, ...], int] = {}
    history: list[list[int]] = []
    while situations not in first_visits:
        first_visits[situations] = len(history)
        pairs = list(zip(strategies, situations, strict=True))
        history.append([int(strategy.moves[situation]) for strategy, situation in pairs])
        situations = tuple(int(strategy.after(situation, history[-1])) for strategy, situation in pairs)
    return np.array(history[first_visits[situations] :])


def _follows_strategies(scenario: Scenario) -> bool:
    """Whether the learners' strategies alone decide what is played."""
    in_step = len(set(scenario.block_lengths)) == 1
    all_have_one = all(learner.patience for learner in scenario.learners)
    return all_have_one and in_step and not scenario.leaks and scenario.played.deterministic


def _cycle_variables(game: Game, cycles: Sequence[np.ndarray]) -> Variables:
    profiles = [
        np.hstack([menu.points[moves] for menu, moves in zip(game.sets, cycle.T, strict=True)]) for cycle in cycles
    ]
    lengths = np.array([len(cycle) for cycle in cycles])
    steps = np.full((len(cycles), min(lengths.max(), LONGEST_CYCLE_KEPT), game.dimension), np.nan)
    for row, cycle in zip(steps, profiles, strict=True):
        row[: len(cycle)] = cycle[: len(row)]
    variables = {
        "cycle": (("run", "cycle_step", "coordinate"), steps),
        "cycle_length": (("run",), lengths),
        "cycle_action": (("run", "coordinate"), np.array([cycle.mean(axis=0) for cycle in profiles])),
    }
    if math.prod(game.shape) <= MOST_PROFILES_TABULATED:
        payoffs = np.moveaxis(game.table().payoffs, 0, -1)
        means = np.array([payoffs[tuple(cycle.T)].mean(axis=0) for cycle in cycles])
        variables["cycle_objective"] = ("run", "player"), -game.signs * means
    return variables
