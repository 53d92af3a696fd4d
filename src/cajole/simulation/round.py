"""One round of any scenario. Written once, it is traced and compiled, or run as it stands on plain numbers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.program import Arrays
from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.errors import InputError
from cajole.games.game import State
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import is_present
from cajole.learners.learner import Feedback
from cajole.simulation.bots import Bot, Projection
from cajole.simulation.links import deceive, first_links
from cajole.simulation.scenario import Scenario
from cajole.simulation.tally import Tally


class Round:
    """The round of `scenario`, played by `bots`. With `log`, each recorded round shows its play.

    `measures` names the entries of the summed `quantity`, once a round has been played or traced.
    """

    def __init__(self, scenario: Scenario, bots: Sequence[Bot], tally: Tally | None = None, log: bool = False) -> None:
        self.scenario, self.game, self.bots, self.tally, self.log = scenario, scenario.played, bots, tally, log
        leaks = enumerate(scenario.leaks)
        self.rules = {number: leak.gain for number, leak in leaks if isinstance(leak.gain, GainRule)}
        self.measures: list[str] = []

    def init(self) -> State:
        return {
            "seats": [bot.init() for bot in self.bots],
            "links": first_links(self.scenario),
            "rules": {number: rule.init() for number, rule in self.rules.items()},
            "game": self.game.init(),
            "tally": self.tally.init() if self.tally else {},
        }

    def step(self, state: State, round: Any, random: Random) -> tuple[State, Arrays, Arrays]:
        return self.play(state, self.game.draw(random), round, random)

    def play(self, state: State, values: State, round: Any, random: Random) -> tuple[State, Arrays, Arrays]:
        """The rest of a step, once the private `values` are drawn."""
        game, bots, players = self.game, self.bots, range(len(self.bots))
        views = [game.view(state["game"], values, player) for player in players]
        memories = [bots[i].recall(state["seats"][i], views[i]) for i in players]

        rules, gains = self._gains(state["rules"], round, random)
        projections = self._projections_for(gains) if rules else self._projections
        if rules:
            # A larger gain needs more room, so iterates make way before anything is played.
            memories = [bots[i].confine(memories[i], projections[i]) for i in players]
        turns = [bots[i].turn(memories[i], round, random, views[i], projections[i]) for i in players]
        memories, drafts, meant = map(list, zip(*(bots[i].choose(memories[i], turns[i]) for i in players), strict=True))
        links, moves = deceive(self.scenario, state["links"], gains, drafts, meant, random)
        profile = np.concatenate([bots[i].play(memories[i], moves[i]) for i in players])

        following, objectives, quantities = game.step(state["game"], values, profile)
        objectives = self._checked(objectives)
        observed = [
            objective + noise * random.normal(1)[0] if is_present(noise) else objective
            for objective, noise in zip(objectives, self.scenario.noises, strict=True)
        ]
        feedbacks = []
        for i, sign in enumerate(game.signs.tolist()):
            payoffs = -sign * game.counterfactuals(state["game"], values, profile, i) if self._hears_all(i) else None
            # A deceiver who dithers learns along her own direction, and not along what she adds to it.
            move = moves[i] if game.sets[i].finite else meant[i]
            feedbacks.append(Feedback(move, -sign * observed[i], payoffs, moves, profile))
        memories = [bots[i].learn(memories[i], feedbacks[i], turns[i]) for i in players]
        for number, rule in self.rules.items():
            deceiver = game.index(self.scenario.leaks[number].deceiver)
            rules[number] = rule.step(rules[number], observed[deceiver], game.signs[deceiver], round)

        state = {
            "seats": [bots[i].store(state["seats"][i], memories[i], views[i]) for i in players],
            "links": links,
            "rules": rules,
            "game": following,
            "tally": self.tally.step(state["tally"], feedbacks, -game.signs * objectives, turns) if self.tally else {},
        }
        shown = {
            "action": np.concatenate([bots[i].estimate(memories[i], moves[i]) for i in players]),
            "gain": stack([rule["gain"] for rule in rules.values()]),
        }
        if "regret" in state["tally"]:
            shown["regret"] = state["tally"]["regret"]
        if self.log:
            shown |= {
                "played": profile,
                "direction": np.concatenate([stack(move).ravel() for move in meant]),
                "move": np.concatenate([stack(move).ravel() for move in moves]),
                "dither": np.concatenate([stack(draft).ravel() for draft in drafts]),
                "refreshed": stack([memory["defence"].get("refreshed", 0.0) for memory in memories]),
                "observed": stack(observed),
            }
        return state, shown, self._sums(values, profile, objectives, quantities)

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

    def _hears_all(self, player: int) -> bool:
        """Whether the payoff of each of her actions is needed, by her learner or by the tally."""
        wanted = self.bots[player].learner.feedback == "full" or bool(self.tally and self.tally.regret)
        return wanted and self.game.sets[player].finite

    def _checked(self, objectives: Any) -> Any:
        objectives = stack(objectives)
        if objectives.shape != (len(self.bots),):
            raise InputError(f"the game's step must give {len(self.bots)} payoffs, got shape {objectives.shape}.")
        return objectives

    def _sums(self, values: State, profile: Any, objectives: Any, quantities: Mapping[str, Any]) -> Arrays:
        """What is added up over the rounds. A quantity with a number for each player is summed under its own name."""
        arrays = {name: stack(quantity) for name, quantity in quantities.items()}
        self.measures = [name for name, array in arrays.items() if not array.shape]
        by_player = {name: array for name, array in arrays.items() if array.shape}
        for name, array in by_player.items():
            if array.shape != objectives.shape:
                raise InputError(f"the quantity {name} must be one number or one for each player, got {array.shape}.")
        on_menus = np.array([actions.finite for actions in self.game.sets])[self.game.owners]
        return {
            "objective": objectives,
            "quantity": stack([arrays[name] for name in self.measures]),
            "transfer": stack(self.game.amounts(values, profile)),
            "chosen": profile[on_menus],
            **by_player,
        }
