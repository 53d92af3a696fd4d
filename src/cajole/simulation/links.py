"""The leaks' part of a round: what each deceiver sees, and what that makes of her move."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cajole.engine.random import Random
from cajole.games.game import State
from cajole.leaks.leak import amplify
from cajole.simulation.scenario import Scenario


def first_links(scenario: Scenario) -> list[State]:
    """For each leak, its own state and the signals that a delay still holds back."""
    links = []
    for leak in scenario.leaks:
        shape, lag = scenario.shape(leak), scenario.defences[scenario.game.index(leak.victim)].lag
        links.append({"leak": leak.init(shape), "on_the_way": [np.zeros(shape[0])] * lag})
    return links


def deceive(
    scenario: Scenario,
    links: Sequence[State],
    gains: Sequence[Any],
    drafts: Sequence[Any],
    moves: Sequence[Any],
    random: Random,
) -> tuple[list[State], list[Any]]:
    """The next links, and each player's move once she has added what she plays back of her leaks."""
    links, moves, luck = list(links), list(moves), dict[int, Any]()
    for number in scenario.order:
        leak, link = scenario.leaks[number], links[number]
        deceiver, victim = scenario.ends(leak)
        source = moves[victim] if leak.source == "played" else drafts[victim]
        memory, signal = leak.step(link["leak"], source, scenario.shape(leak), random)
        if leak.shared and victim not in luck:
            luck[victim] = random.uniform()
        intercepted = luck[victim] < leak.probability if leak.shared else random.bernoulli(leak.probability)
        signals = [*link["on_the_way"], intercepted * signal]
        links[number] = {"leak": memory, "on_the_way": signals[1:]}
        moves[deceiver] = moves[deceiver] + amplify(gains[number], signals[0])
    return links, moves
