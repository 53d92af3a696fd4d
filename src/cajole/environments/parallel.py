"""The environment. Each agent sees what all played in the last round, and is rewarded with her net payoff."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from cajole.checks import MOST_MAGNITUDE, MOST_ROUNDS, as_count, as_dictionary, check_known
from cajole.engine.random import STREAM_WORDS, Stream
from cajole.errors import InputError, at
from cajole.games.game import View
from cajole.learners.black_box import BlackBoxLearner, as_vector
from cajole.simulation.defaults import blank_defaults
from cajole.simulation.round import Round
from cajole.simulation.scenario import Scenario
from cajole.simulation.seating import seated_bots

ByAgent = dict[str, Any]


class RepeatedGame(ParallelEnv):
    """A scenario played `rounds` times. Agents sit in its own round as black boxes, so its leaks and payments apply.

    On a menu an action is an index from 0, and one that this round's value does not allow is lowered to the highest
    that it does, as is a bid beyond one's budget. In a convex set it is a point, which is projected onto the set. The
    observation is everyone's last action, at first -1 or the start; then one's own value or cost in the coming round,
    if the game has those; and then what is left of one's budget, if one has a budget.

    A deceiver whose leak states an `otherwise` plays as that leak says, whatever her agent chooses.
    """

    render_mode = None
    agents: list[str]

    def __init__(self, scenario: Scenario, rounds: int) -> None:
        self.scenario, self._game = scenario, scenario.played
        self.rounds, self.round = as_count(rounds, "rounds", 1, MOST_ROUNDS), 0
        self.metadata = {"name": "cajole_v0", "render_modes": []}
        self.possible_agents, self.agents = list(self._game.names), []
        self._proxies = [_Proxy() for _ in self.possible_agents]
        seated = replace(scenario, learner=[BlackBoxLearner(proxy.itself) for proxy in self._proxies], every=None)
        self._round = Round(seated, seated_bots(seated, blank_defaults(seated), self.rounds), log=True)
        self._generator = np.random.default_rng()

        own_spaces = [
            spaces.Discrete(own.size) if own.finite else spaces.Box(own.lower, own.upper, dtype=np.float64)
            for own in self._game.sets
        ]
        lower, upper = np.hstack(
            [[[-1], [own.size - 1]] if own.finite else [own.lower, own.upper] for own in self._game.sets]
        )
        self.action_spaces = dict(zip(self.possible_agents, own_spaces, strict=True))
        self.observation_spaces = {}
        for player, agent in enumerate(self.possible_agents):
            view = self._game.view(self._game.init(), self._game.sample_values(), player)
            widest = np.full(len(_private(view)), MOST_MAGNITUDE)
            self.observation_spaces[agent] = spaces.Box(
                np.append(lower, -widest), np.append(upper, widest), dtype=np.float64
            )

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._generator = np.random.default_rng(as_count(seed, "seed", 0, 2**64 - 1))
        self.agents, self.round = list(self.possible_agents), 0
        self._random = Stream(self._generator.bit_generator.random_raw(STREAM_WORDS))
        self._state, self._values = self._round.init(), self._game.draw(self._random)
        self._last = np.concatenate(list(map(_first_seen, self._game.sets, self.scenario.stated_starts)))
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not (agents := self.agents):
            raise InputError("no episode is under way. Call reset() first.")
        actions = as_dictionary(actions, "the actions")
        check_known("agent", actions, agents)
        for player, agent in enumerate(agents):
            with at(agent):
                if agent not in actions:
                    raise InputError("the action is missing. Give one for every agent.")
                self._proxies[player].action = self._checked(actions[agent], player)
        rewards, infos = self._play()
        over = self.round == self.rounds
        self.agents = [] if over else agents
        return (
            self._observations(),
            dict(zip(agents, rewards, strict=True)),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, over),
            dict(zip(agents, infos, strict=True)),
        )

    def _play(self) -> tuple[list[float], list[dict[str, Any]]]:
        """Each player's reward and further facts."""
        game = self._game
        self.round += 1
        self._state, shown, summed = self._round.play(self._state, self._values, float(self.round), self._random)
        self._values = game.draw(self._random)
        quantities = dict(zip(self._round.measures, summed["quantity"].tolist(), strict=True))
        rewards = (-game.signs * shown["observed"]).tolist()
        infos: list[dict[str, Any]] = [{"quantities": dict(quantities)} for _ in rewards]
        last: list[float] = []
        for player, (proxy, actions) in enumerate(zip(self._proxies, game.sets, strict=True)):
            if not actions.finite:
                last.extend(shown["played"][game.slices[player]])
                continue
            move = int(shown["move"][len(last)])
            last.append(move)
            if player not in self.scenario.held_moves:
                infos[player]["counterfactuals"] = proxy.told
                if not self.scenario.noises[player]:
                    # Unlike what she observed, this counts a random tie as its expectation.
                    rewards[player] = float(proxy.told[move])
        self._last = np.array(last, float)
        return rewards, infos

    def _view(self, player: int) -> View:
        return self._game.view(self._state["game"], self._values, player)

    def _observations(self) -> ByAgent:
        seen = [np.append(self._last, _private(self._view(player))) for player in range(len(self.possible_agents))]
        return dict(zip(self.possible_agents, seen, strict=True))

    def _checked(self, action: Any, player: int) -> Any:
        own = self._game.sets[player]
        if not own.finite:
            return own.project(as_vector(action, "the action", own.dimension))
        index = as_count(as_vector(action, "the action", 1).item(), "the action", 0, own.size - 1)
        count = self._view(player).open_count
        return index if count is None else min(index, int(count) - 1)


def _private(view: View) -> list[float]:
    """What only she observes."""
    return [each for each in (view.value, view.purse and view.purse.left) if each is not None]


def _first_seen(actions: Any, start: Any) -> Any:
    """What stands for a player's last action before the first round. It must not give the equilibrium away."""
    if actions.finite:
        return [-1.0]
    return actions.centre if start is None else start


class _Proxy:
    """Sits in the round for an agent: it plays the action that she gave, and keeps what it is told."""

    action: Any
    told: Any

    def itself(self, actions: int = 0, seed: int = 0) -> "_Proxy":
        """Stands for the function that makes an agent, since an agent itself would be copied."""
        return self

    def ask(self) -> Any:
        return self.action

    def tell(self, told: Any) -> None:
        self.told = told
