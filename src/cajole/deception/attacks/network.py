"""The links that an audit gives to deceivers: those that are stated, or else a perfect one for each ordered pair."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from cajole.deception.attacks.plans import Link, dithering_players
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

LARGEST_FULL_RING, FOLLOWED = 6, 3
"""In a larger ring, each member follows only the next few. In a market it is the sum of their couplings that counts."""
MOST_RING_ENTRIES = 600
"""Members with many coordinates follow fewer still, so that a ring's gains have about so many entries."""


class Network:
    """The links of a scenario.

    Args:
        scenario: The scenario with no leaks.
        leaks: Those that it states, each between two players who dither.

    Attributes:
        stated: The links of those leaks.
        players: The positions of all who dither.
    """

    def __init__(self, scenario: Scenario, leaks: Sequence[Leak]) -> None:
        self.scenario, self.players = scenario, dithering_players(scenario)
        self.stated = [Link.of(scenario, leak) for leak in leaks]
        self._links: dict[tuple[int, int], list[Link]] = {}
        for link in self.stated:
            self._links.setdefault((link.deceiver, link.victim), []).append(link)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The deceiver and the victim of each link, once each."""
        return list(self._links) if self.stated else list(permutations(self.players, 2))

    def between(self, deceiver: int, victim: int) -> list[Link]:
        """The links of one pair. In a large game, few of the perfect ones are ever made."""
        if not self.stated and (deceiver, victim) not in self._links:
            self._links[deceiver, victim] = [Link.perfect(self.scenario, deceiver, victim)]
        return self._links.get((deceiver, victim), [])

    def ring(self, members: Sequence[int]) -> list[Link]:
        """The links that a ring uses: all that are stated for its members, or else those from one to another."""
        if self.stated:
            return [link for link in self.stated if link.deceiver in members]
        size, sets = len(members), self.scenario.game.sets
        affordable = MOST_RING_ENTRIES // sum(sets[member].dimension ** 2 for member in members)
        followed = max(1, min(size - 1 if size <= LARGEST_FULL_RING else FOLLOWED, affordable))
        pairs = [(place, (place + ahead) % size) for place in range(size) for ahead in range(1, followed + 1)]
        return [link for deceiver, victim in pairs for link in self.between(members[deceiver], members[victim])]

    @cached_property
    def samples(self) -> list[Link]:
        """The stated links, or else one onto each victim. What survives of a perfect leak depends on her alone."""
        if self.stated or len(self.players) < 2:
            return self.stated
        return [self.between(self.players[place - 1], victim)[0] for place, victim in enumerate(self.players)]

    @cached_property
    def surviving(self) -> dict[Link, np.ndarray | None]:
        """For each of `samples`, the coupling that a gain of 1 leaves, in radii. None where that is not known."""
        found, radii = {}, self.scenario.radii
        for link in self.samples:
            gain = np.eye(*link.shape) if link.stated else np.ones(link.shape)
            coupling = link.coupling(self.scenario, gain)
            ratios = radii[link.victim] / np.where(radii[link.deceiver] > 0, radii[link.deceiver], np.inf)[:, None]
            found[link] = None if coupling is None else coupling * ratios
        return found
