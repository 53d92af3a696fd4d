"""The environments. Each agent sees what all played in the last round, and is rewarded with her net payoff."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from cajole.checks import MOST_ROUNDS, as_count
from cajole.engine.random import STREAM_WORDS, Stream
from cajole.errors import InputError, at, unknown
from cajole.games.auction import Auction
from cajole.learners.black_box import BlackBoxLearner, as_vector
from cajole.learners.schedules import Schedule
from cajole.payments.scenario import PaymentScenario
from cajole.payments.stage import draw_values, play_round
from cajole.simulation.round import DeceptionLoop
from cajole.simulation.scenario import DeceptionScenario

ByAgent = dict[str, Any]


class RepeatedGame(ParallelEnv, ABC):
    """A game played `rounds` times. `_last` is the profile that agents observe."""

    render_mode = None
    agents: list[str]
    _last: np.ndarray

    def __init__(self, players: Sequence[str], actions: Sequence[Any], seen: Sequence[Any], rounds: int) -> None:
        self.metadata = {"name": "cajole_v0", "render_modes": []}
        self.possible_agents, self.agents = list(players), []
        self.action_spaces = dict(zip(players, actions, strict=True))
        self.observation_spaces = dict(zip(players, seen, strict=True))
        self.rounds, self.round = as_count(rounds, "rounds", 1, MOST_ROUNDS), 0
        self._generator = np.random.default_rng()

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._generator = np.random.default_rng(as_count(seed, "seed", 0, 2**64 - 1))
        self.agents, self.round = list(self.possible_agents), 0
        self._begin()
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not (agents := self.agents):
            raise InputError("no episode is under way. Call reset() first.")
        for name in actions.keys() - agents:
            raise unknown("agent", name, agents)
        checked = []
        for player, agent in enumerate(agents):
            with at(agent):
                if agent not in actions:
                    raise InputError("the action is missing. Give one for every agent.")
                checked.append(self._checked(actions[agent], player))
        rewards, infos = self._play(checked)
        self.round += 1
        over = self.round == self.rounds
        self.agents = [] if over else agents
        return (
            self._observations(),
            dict(zip(agents, rewards.tolist(), strict=True)),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, over),
            dict(zip(agents, infos, strict=True)),
        )

    def _observations(self) -> ByAgent:
        return {agent: self._last.copy() for agent in self.possible_agents}

    @abstractmethod
    def _begin(self) -> None:
        """Start an episode."""

    @abstractmethod
    def _checked(self, action: Any, player: int) -> Any:
        """The action as `_play` takes it."""

    @abstractmethod
    def _play(self, actions: list[Any]) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """Each player's reward and further facts."""


class FiniteEnvironment(RepeatedGame):
    """Actions are indices from 0. The observation is each player's last one, or -1 in the first round."""

    def __init__(self, scenario: PaymentScenario, rounds: int) -> None:
        self.scenario, self._game = scenario, scenario.game
        shape = self._game.shape
        actions, seen = map(spaces.Discrete, shape), map(self._observation_space, range(len(shape)))
        super().__init__(self._game.players, list(actions), list(seen), rounds)

    def _observation_space(self, player: int) -> Any:
        return spaces.Box(-1.0, np.array(self._game.shape) - 1.0, dtype=np.float64)

    def _begin(self) -> None:
        self._last = np.full(len(self.possible_agents), -1.0)
        self._values = draw_values(self._game, self._generator) or ()

    def _checked(self, action: Any, player: int) -> int:
        return as_count(as_vector(action, "the action", 1).item(), "the action", 0, self._game.shape[player] - 1)

    def _play(self, actions: list[int]) -> tuple[np.ndarray, list[dict[str, Any]]]:
        played = play_round(self.scenario, actions, self._values)
        self._last, self._values = np.array(actions, float), draw_values(self._game, self._generator) or ()
        return played.payoffs, [{"counterfactuals": payoffs} for payoffs in played.counterfactuals]


class AuctionEnvironment(FiniteEnvironment):
    """An action is a bid in ticks. The observation is the last bids, then one's own value in the coming round.

    A random value is drawn each round, and a bid that it does not allow is lowered to the highest that it does.
    """

    _game: Auction

    def _observation_space(self, player: int) -> Any:
        highest = np.append(np.array(self._game.shape) - 1.0, max(self._game.distributions[player].values))
        return spaces.Box(-1.0, highest, dtype=np.float64)

    def _observations(self) -> ByAgent:
        pairs = zip(self.possible_agents, self._values, strict=True)
        return {agent: np.append(self._last, value) for agent, value in pairs}

    def _checked(self, action: Any, player: int) -> int:
        return min(super()._checked(action, player), self._game.bid_count(self._values[player]) - 1)


class ContinuousEnvironment(RepeatedGame):
    """An action is a point, which is projected onto the player's set. The reward is her payoff, or minus her cost.

    Agents sit in the scenario's own loop as black boxes, so its leaks add to what the deceivers play. The observation
    is the profile last played, at first the start.
    """

    def __init__(self, scenario: DeceptionScenario, rounds: int) -> None:
        game = scenario.game
        for name, defence in zip(game.names, scenario.defences, strict=True):
            if defence.surviving != 1:
                raise InputError(f"players.{name}: an agent plays its own actions, so only a delay can defend it.")
        self.scenario, self._hands = scenario, [_Hand() for _ in game.players]
        learners = {name: BlackBoxLearner(hand.itself) for name, hand in zip(game.names, self._hands, strict=True)}
        self._loop = DeceptionLoop(replace(scenario, learner=learners), [Schedule(1.0)] * len(learners), log=True)
        actions = [spaces.Box(own.lower, own.upper, dtype=np.float64) for own in game.sets]
        lower, upper = np.hstack([[own.lower, own.upper] for own in game.sets])
        super().__init__(game.names, actions, [spaces.Box(lower, upper, dtype=np.float64)] * len(actions), rounds)

    def _begin(self) -> None:
        self._state, self._last = self._loop.init(), np.concatenate(self.scenario.starts)
        self._random = Stream(self._generator.bit_generator.random_raw(STREAM_WORDS))

    def _checked(self, action: Any, player: int) -> np.ndarray:
        own = self.scenario.game.sets[player]
        return own.project(as_vector(action, "the action", own.dimension))

    def _play(self, actions: list[np.ndarray]) -> tuple[np.ndarray, list[dict[str, Any]]]:
        game = self.scenario.game
        for hand, action in zip(self._hands, actions, strict=True):
            hand.action = action
        self._state, shown, summed = self._loop.step(self._state, self.round + 1.0, self._random)
        self._last = shown["played"]
        quantities = dict(zip(game.quantities, summed["quantity"].tolist(), strict=True))
        return -game.signs * shown["observed"], [{"quantities": dict(quantities)} for _ in actions]


class _Hand:
    """Plays the action that it was handed."""

    action: np.ndarray

    def itself(self) -> "_Hand":
        return self

    def ask(self) -> np.ndarray:
        return self.action

    def tell(self, cost: float) -> None:
        pass
