"""The leaks' part of a round: what each deceiver sees, and what that makes of her move."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cajole.engine.random import Random
from cajole.engine.tables import Table
from cajole.errors import InputError
from cajole.games.game import State
from cajole.leaks.leak import Leak, amplify, is_present
from cajole.leaks.replies import NO_REPLY
from cajole.learners.learner import Turn, as_index
from cajole.simulation.scenario import Scenario


def first_links(scenario: Scenario) -> list[State]:
    """For each leak, its own state, and the signals or the replies that a delay still holds back."""
    links = []
    for number, leak in enumerate(scenario.leaks):
        shape, lag = scenario.shape(leak), scenario.lag(leak)
        if number in scenario.replies:
            links.append({"replies": Table(scenario.replies[number].replies), "on_the_way": [NO_REPLY] * lag})
        elif leak.gain is None:
            raise InputError(f"leaks.{number} has no `reply` to play. Give it one, or audit to find the best.")
        else:
            links.append({"leak": leak.init(shape), "on_the_way": [np.zeros(shape[0])] * lag})
    return links


def inject(
    scenario: Scenario,
    links: Sequence[State],
    gains: Sequence[Any],
    drafts: Sequence[Any],
    moves: Sequence[Any],
    random: Random,
) -> tuple[list[State], list[Any]]:
    """The next links, and each player's move once she has added what she plays back of the dithers that leak."""
    links, moves, interception = list(links), list(moves), _Interception(random)
    for number in scenario.order:
        if number in scenario.replies:
            continue
        leak, link = scenario.leaks[number], links[number]
        deceiver, victim = scenario.ends(leak)
        source = moves[victim] if leak.source == "played" else drafts[victim]
        memory, signal = leak.step(link["leak"], source, scenario.shape(leak), random)
        signals = [*link["on_the_way"], interception.of(leak) * signal]
        links[number] = {"leak": memory, "on_the_way": signals[1:]}
        moves[deceiver] = moves[deceiver] + amplify(gains[number], signals[0])
    return links, moves


def reply(
    scenario: Scenario,
    links: Sequence[State],
    memories: Sequence[State],
    turns: Sequence[Turn],
    drafts: Sequence[Any],
    moves: Sequence[Any],
    random: Random,
) -> tuple[list[State], list[Any]]:
    """The next links, and each player's move once she has replied to the actions that she sees on others' menus."""
    links, usual, moves, interception = list(links), moves, list(moves), _Interception(random)
    numbers = [number for number in scenario.order if number in scenario.replies]

    def answer_to(number: int) -> Any:
        leak = scenario.leaks[number]
        victim, seen = scenario.game.index(leak.victim), interception.of(leak)
        if is_present(leak.trials_only):
            seen = seen * np.where(leak.trials_only, memories[victim]["trial"], 1.0)
        action = drafts[victim] if leak.source == "dither" else moves[victim]
        return np.where(seen, links[number]["replies"][action], NO_REPLY)

    for number in numbers:
        deceiver, delayed = scenario.game.index(scenario.leaks[number].deceiver), links[number]["on_the_way"]
        answer = delayed[0] if delayed else answer_to(number)
        farther = (answer != NO_REPLY) & (abs(answer - usual[deceiver]) > abs(moves[deceiver] - usual[deceiver]))
        moves[deceiver] = as_index(np.where(farther, turns[deceiver].nearest(answer), moves[deceiver]))
    # What arrives late is seen only now, when all moves are final.
    for number in numbers:
        if delayed := links[number]["on_the_way"]:
            links[number] = {**links[number], "on_the_way": [*delayed[1:], answer_to(number)]}
    return links, moves


class _Interception:
    """Which leaks are intercepted in one round. Those from one victim that are shared depend on one draw."""

    def __init__(self, random: Random) -> None:
        self._random, self._luck = random, dict[str, Any]()

    def of(self, leak: Leak) -> Any:
        if not leak.shared:
            return self._random.bernoulli(leak.probability)
        if leak.victim not in self._luck:
            self._luck[leak.victim] = self._random.uniform()
        return self._luck[leak.victim] < leak.probability
