"""One round of any scenario. Written once, it is traced and compiled, or run as it stands on plain numbers."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cajole.engine.program import Arrays
from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.errors import InputError
from cajole.games.game import State
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import is_present
from cajole.learners.learner import Feedback, Turn
from cajole.simulation.bots import Bot, Projection
from cajole.simulation.convergence import Convergence
from cajole.simulation.expectation import expected_payoffs
from cajole.simulation.links import first_links, inject, reply
from cajole.simulation.names import STRAY_MOVES, check_quantity_name
from cajole.simulation.own_code import is_own
from cajole.simulation.scenario import Scenario
from cajole.simulation.tally import Tally


class Choices(NamedTuple):
    """Each player's move as she drafted it, as her defence left it, and as played; and the profile that those make."""

    drafts: Sequence[Any]
    meant: Sequence[Any]
    moves: Sequence[Any]
    profile: Any


class Round:
    """The round of `scenario`, played by `bots`. With `log`, each recorded round shows its play.

    `measures` names the entries of the summed `quantity`, once a round has been played or traced.
    """

    def __init__(self, scenario: Scenario, bots: Sequence[Bot], tally: Tally | None = None, log: bool = False) -> None:
        self.scenario, self.game, self.bots, self.tally, self.log = scenario, scenario.played, bots, tally, log
        leaks = enumerate(scenario.leaks)
        self.rules = {number: leak.gain for number, leak in leaks if isinstance(leak.gain, GainRule)}
        self.convergence = Convergence(bots)
        self.measures: list[str] = []

    def init(self) -> State:
        return {
            "seats": [bot.init() for bot in self.bots],
            "links": first_links(self.scenario),
            "rules": {number: rule.init() for number, rule in self.rules.items()},
            "game": self.game.init(),
            "tally": self.tally.init() if self.tally else {},
            "convergence": self.convergence.init(),
        }

    def step(self, state: State, round: Any, random: Random) -> tuple[State, Arrays, Arrays]:
        return self.play(state, self.game.draw(random), round, random)

    def play(self, state: State, values: State, round: Any, random: Random) -> tuple[State, Arrays, Arrays]:
        """The rest of a step, once the private `values` are drawn."""
        game, bots, players = self.game, self.bots, range(len(self.bots))
        rules, gains = self._gains(state["rules"], round, random)
        memories, turns = self._turns(state, values, gains, round, random)
        memories, links, choices = self._choose(memories, state["links"], turns, gains, random)

        before = state["game"]
        # A user's own game may change its arguments in place.
        following, objectives, quantities = game.step(deepcopy(before), values, choices.profile.copy())
        objectives = stack(objectives)
        observed = self._with_noise(objectives, random)

        feedbacks = [self._feedback(i, before, values, choices, observed[i]) for i in players]
        heard = self._with_expectations(feedbacks, before, values, memories, turns)
        memories = [bots[i].learn(memories[i], heard[i], turns[i]) for i in players]
        state = {
            "seats": [bots[i].store(state["seats"][i], memories[i], turns[i].view) for i in players],
            "links": links,
            "rules": self._adapted(rules, observed, round),
            "game": following,
            "tally": self.tally.step(state["tally"], feedbacks, -game.signs * objectives, turns) if self.tally else {},
            "convergence": self.convergence.step(state["convergence"], memories, round),
        }
        shown = self._shown(state, memories, choices) | (_logged(memories, choices, observed) if self.log else {})
        return state, shown, self._sums(before, values, choices, objectives, quantities)

    def _turns(
        self, state: State, values: State, gains: Sequence[Any], round: Any, random: Random
    ) -> tuple[list[State], list[Turn]]:
        """For each player, the part of her state that belongs to this round's private value, and what she knows."""
        projections = self._projections_for(gains) if self.rules else self._projections
        memories, turns = [], []
        for player, (bot, project) in enumerate(zip(self.bots, projections, strict=True)):
            view = self.game.view(state["game"], values, player)
            memory = bot.recall(state["seats"][player], view)
            # A gain that has grown needs more room, so iterates make way before anything is played.
            memories.append(bot.confine(memory, project) if self.rules else memory)
            turns.append(bot.turn(memories[-1], round, random, view, project))
        return memories, turns

    def _choose(
        self, memories: Sequence[State], links: Sequence[State], turns: Sequence[Turn], gains: Any, random: Random
    ) -> tuple[list[State], list[State], Choices]:
        """The players' states, those of the leaks, and what is played."""
        bots, players = self.bots, range(len(self.bots))
        memories, drafts, meant = zip(*(bots[i].choose(memories[i], turns[i]) for i in players), strict=True)
        links, moves = inject(self.scenario, links, gains, drafts, meant, random)
        links, moves = reply(self.scenario, links, memories, turns, drafts, moves, random)
        memories, played = zip(*(bots[i].commit(memories[i], moves[i]) for i in players), strict=True)
        profile = np.concatenate([bots[i].play(memories[i], played[i]) for i in players])
        return list(memories), links, Choices(drafts, meant, played, profile)

    def _with_noise(self, objectives: Any, random: Random) -> list[Any]:
        """The objectives as the players see them."""
        observed, noises = list(objectives), self.scenario.noises
        noisy = [player for player, noise in enumerate(noises) if is_present(noise)]
        # Normal draws come in pairs. One who dithers takes a whole pair, since saved runs go on from such draws.
        groups = [[player] for player in noisy if not self.game.sets[player].finite]
        if on_menus := [player for player in noisy if self.game.sets[player].finite]:
            groups.append(on_menus)
        for group in groups:
            for player, draw in zip(group, random.normal(len(group)), strict=True):
                observed[player] = observed[player] + noises[player] * draw
        return observed

    def _feedback(self, player: int, state: State, values: State, choices: Choices, observed: Any) -> Feedback:
        game, to_payoff = self.game, -float(self.game.signs[player])
        payoffs = None
        if self._hears_all(player):
            payoffs = to_payoff * game.counterfactuals(state, values, choices.profile, player)
        # A deceiver who dithers learns along her own direction, and not along what she adds to it.
        move = choices.moves[player] if game.sets[player].finite else choices.meant[player]
        return Feedback(move, to_payoff * observed, payoffs, choices.moves, choices.profile)

    def _adapted(self, rules: Mapping[int, State], observed: Sequence[Any], round: Any) -> dict[int, State]:
        """The states of the gains that adapt, once each has heard how its deceiver fared."""
        adapted = {}
        for number, rule in self.rules.items():
            deceiver = self.game.index(self.scenario.leaks[number].deceiver)
            adapted[number] = rule.step(rules[number], observed[deceiver], self.game.signs[deceiver], round)
        return adapted

    def _shown(self, state: State, memories: Sequence[State], choices: Choices) -> dict[str, Any]:
        """What every recorded round shows."""
        actions = [bot.estimate(*own) for bot, *own in zip(self.bots, memories, choices.moves, strict=True)]
        shown = {"action": np.concatenate(actions), "gain": stack([rule["gain"] for rule in state["rules"].values()])}
        if "regret" in state["tally"]:
            shown["regret"] = state["tally"]["regret"]
        return shown

    def _gains(self, states: Mapping[int, State], round: Any, random: Random) -> tuple[dict[int, State], list[Any]]:
        """The states of the gains that adapt, and each leak's gain in this round."""
        rules, gains = {}, list(self.scenario.gains)
        for number, rule in self.rules.items():
            rules[number], gains[number] = rule.play(states[number], round, random)
        return rules, gains

    @cached_property
    def _projections(self) -> list[Projection]:
        return self._projections_for(self.scenario.gains)

    def _projections_for(self, gains: Sequence[Any]) -> list[Projection]:
        return [bot.projection(reach) for bot, reach in zip(self.bots, self.scenario.reaches_at(gains), strict=True)]

    def _with_expectations(
        self,
        feedbacks: Sequence[Feedback],
        state: State,
        values: State,
        memories: Sequence[State],
        turns: Sequence[Turn],
    ) -> list[Feedback]:
        """The feedback, with expected payoffs for those who learn from them."""
        expecting = [player for player, bot in enumerate(self.bots) if bot.learner.feedback == "expected"]
        # Neither a deceiver nor one who holds her action plays what she would draw in this round.
        deceivers = {self.game.index(leak.deceiver) for leak in self.scenario.leaks}
        chances = {
            player: self.bots[player].learner.chances(memories[player]["learner"], turns[player])
            for player in expecting
            if player not in deceivers and self.bots[player].every == 1
        }
        heard = list(feedbacks)
        for player in expecting:
            payoffs = expected_payoffs(self.game, state, values, feedbacks[player], player, chances)
            heard[player] = feedbacks[player]._replace(payoffs=payoffs)
        return heard

    def _hears_all(self, player: int) -> bool:
        """Whether the payoff of each of her actions is needed, by her learner or by the tally."""
        wanted = self.bots[player].learner.feedback != "bandit" or bool(self.tally and self.tally.regret)
        return wanted and self.game.sets[player].finite

    def _sums(
        self, state: State, values: State, choices: Choices, objectives: Any, quantities: Mapping[str, Any]
    ) -> Arrays:
        """What is added up over the rounds. A quantity with a number for each player is summed under its own name."""
        arrays = {name: stack(quantity) for name, quantity in quantities.items()}
        self.measures = [name for name, array in arrays.items() if not array.shape]
        by_player = {name: array for name, array in arrays.items() if array.shape}
        for name, array in by_player.items():
            check_quantity_name(name)
            if array.shape != objectives.shape:
                raise InputError(f"the quantity {name} must be one number or one for each player, got {array.shape}.")
        pairs = zip(self.game.sets, choices.moves, strict=True)
        chosen = [actions.roughly_at(move) for actions, move in pairs if actions.finite]
        return {
            "objective": self.game.earned(state, objectives, quantities),
            "quantity": stack([arrays[name] for name in self.measures]),
            "transfer": stack(self.game.amounts(values, choices.profile, state)),
            "chosen": np.concatenate([np.zeros(0), *chosen]),
            **by_player,
            **self._stray_moves(choices),
        }

    def _stray_moves(self, choices: Choices) -> Arrays:
        """By player, whether a user's own learner chose no index on her menu. A kernel cannot stop to say so."""
        strays: list[Any] = [0.0] * len(self.bots)
        for player, (bot, move) in enumerate(zip(self.bots, choices.meant, strict=True)):
            if is_own(bot.learner) and bot.seat.actions.finite:
                strays[player] = move != np.clip(np.floor(move), 0, bot.seat.size - 1)
        has_own = any(is_own(bot.learner) for bot in self.bots)
        return {STRAY_MOVES: stack(strays)} if has_own and any(self.game.shape) else {}


def _logged(memories: Sequence[State], choices: Choices, observed: Sequence[Any]) -> dict[str, Any]:
    """What a recorded round also shows in a log."""
    moves = {"direction": choices.meant, "move": choices.moves, "dither": choices.drafts}
    return {
        "played": choices.profile,
        **{name: np.concatenate([stack(move).ravel() for move in each]) for name, each in moves.items()},
        "refreshed": stack([memory["defence"].get("refreshed", 0.0) for memory in memories]),
        "observed": stack(observed),
    }
