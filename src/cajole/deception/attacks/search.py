"""The search for the worst attacks: single pairs, then one deceiver on all her rivals, then rings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cajole import progress
from cajole.deception.attacks.evaluation import Evaluation, gain_at_iterates
from cajole.deception.attacks.guesses import FirstGuesses
from cajole.deception.attacks.network import Network
from cajole.deception.attacks.plans import Link, Plan
from cajole.deception.attacks.screen import Screening, screen
from cajole.deception.attacks.tuning import StrengthScan, Tuner

PAIRS_TUNED, DECEIVERS_TRIED, LEADERS_TUNED, PAIRS_RESHAPED = 600, 200, 40, 48
"""How many get each kind of search, times the game's coordinates, to which the time of a round is in proportion."""
FEWEST = 2
"""However large the game, the runner-up is treated like the leader, since short runs can rank them wrongly."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    """What the search found.

    Attributes:
        pairs: For each link that was tuned, its best plan as measured, or None if no plan pays.
        untuned: For each link that had only the scan of strengths, its best plan there, or None.
        groups: The best plans of one deceiver on all her rivals and of rings, as measured.
        screening: All pairs by theory, where there are too many to simulate.
        infeasible: The deceiver and victim of each link on which no plan had room and defined payoffs.
        unpaid: If no plan pays by steering, the one that would pay best were injecting free. None if none would.
    """

    pairs: Mapping[Link, Evaluation | None]
    untuned: Mapping[Link, Evaluation | None]
    groups: Sequence[Evaluation]
    screening: Screening | None
    infeasible: Collection[tuple[int, int]]
    unpaid: Evaluation | None = None

    @property
    def paying(self) -> list[Evaluation]:
        return [each for each in (*self.pairs.values(), *self.groups) if each and each.pays]

    def replacing(self, better: Mapping[Plan, Evaluation]) -> "SearchResult":
        """The result with other plans in place of some."""
        pairs = {link: each and better.get(each.plan, each) for link, each in self.pairs.items()}
        return replace(self, pairs=pairs, groups=[better.get(each.plan, each) for each in self.groups])


def affordable(budget: int, dimension: int) -> int:
    """How many plans get one kind of search, in a game of so many coordinates."""
    return max(FEWEST, budget // dimension)


class AttackSearch:
    """Searches the links of `network` among the pairs that are `exposed`, an array by deceiver and victim."""

    def __init__(self, network: Network, exposed: np.ndarray, guesses: FirstGuesses, tuner: Tuner) -> None:
        self.network, self.exposed, self.guesses, self.tuner = network, exposed, guesses, tuner
        self.dimension = network.scenario.game.dimension

    def run(self, nash: np.ndarray | None) -> SearchResult:
        """Search every scope. `nash` is the honest equilibrium, or None if theory does not cover the scenario."""
        with progress.task("Searching for attacks", 3) as advance:
            with progress.part_of(advance, 0.5):
                screening = None if nash is None else self._screening(nash)
            with progress.part_of(advance, 1):
                pairs, untuned, scanned = (self._leaders(screening), {}, []) if screening else self._pairs()
            # After a screen, the few pairs that were simulated say little of how a whole group does best.
            simulated = {} if screening else {link: each for link, each in (pairs | untuned).items() if each}
            ranked = self._ranked(screening, simulated)
            with progress.part_of(advance, 0.75):
                groups = self._best(self._scans(self._on_all_rivals(ranked), simulated))
            with progress.part_of(advance, 0.75):
                groups += self._best(self._rings(ranked, simulated))
        played = {_pair_of(each) for each in scanned if np.isfinite(each.score)}
        result = SearchResult(pairs, untuned, groups, screening, infeasible=set(map(_pair_of, scanned)) - played)
        scenario = self.network.scenario
        if not scenario.game.continuous or any(gain_at_iterates(scenario, each).mean > 0 for each in result.paying):
            return result
        return replace(result, unpaid=self._unpaid(scanned))

    def _screening(self, nash: np.ndarray) -> Screening | None:
        few = self.exposed.sum() <= affordable(PAIRS_TUNED, self.dimension)
        if few or self.network.stated or self.dimension > len(self.exposed):
            return None
        surviving = np.zeros(len(nash))
        for link, coupling in self.network.surviving.items():
            surviving[link.victim] = 0.0 if coupling is None else coupling.sum()
        return screen(self.network.scenario, nash, surviving * self.exposed.any(axis=0))

    def _ranked(self, screening: Screening | None, pairs: Mapping[Link, Evaluation]) -> list[int]:
        """The deceivers, led by those who gain most from their victims one at a time."""
        worth = np.nan_to_num(screening.realised_benefits) if screening else np.zeros(self.exposed.shape)
        for link, evaluation in pairs.items():
            worth[link.deceiver, link.victim] = evaluation.score
        return sorted(np.flatnonzero(self.exposed.any(axis=1)).tolist(), key=lambda each: -worth[each].sum())

    def _pairs(self) -> tuple[dict[Link, Evaluation | None], dict[Link, Evaluation | None], list[Evaluation]]:
        links = [link for pair in self.network.pairs if self.exposed[pair] for link in self.network.between(*pair)]
        by_deceiver = [[link for link in links if link.deceiver == player] for player in self.network.players]
        self.tuner.simulator.prepare([group for group in by_deceiver if group])
        scans = self.tuner.scans([self.guesses.alone(link) for link in links], both_signs=True)
        best = {link: scan.best for link, scan in zip(links, scans, strict=True)}
        starts = {link: best[link] for link in sorted(links, key=lambda link: -best[link].score)}
        chosen = list(starts)[: affordable(PAIRS_TUNED, self.dimension)]

        tuned = [plan for plan in self.tuner.tuned([starts[link].plan for link in chosen]) if plan]
        count = affordable(PAIRS_RESHAPED, self.dimension)
        measured = self.tuner.settled([*self.tuner.reshaped(tuned[:count]), *tuned[count:]])
        pairs = dict.fromkeys(chosen) | {_link_of(each): each for each in measured if each.pays}
        untuned = {link: each if each.pays else None for link, each in starts.items() if link not in pairs}
        return pairs, untuned, [each for scan in scans for each in scan.evaluations]

    def _leaders(self, screening: Screening) -> dict[Link, Evaluation | None]:
        """The screen's best pairs, tuned where they stand out from the noise of short runs."""
        benefits = np.nan_to_num(screening.benefits) * self.exposed
        places = np.argsort(-benefits, axis=None, kind="stable")[: affordable(LEADERS_TUNED, self.dimension)]
        pairs = [divmod(place, len(benefits)) for place in places.tolist() if benefits.flat[place] > 0]
        starts = [Plan.of(self.network.between(*pair), [screening.gains[pair]]) for pair in pairs]
        # One kernel serves these and the next step's deceivers, which saves more than its longer round costs.
        self.tuner.simulator.prepare(
            [*self._on_all_rivals(self._ranked(screening, {})), *(list(plan.gains) for plan in starts)]
        )
        tuned = [plan or start for plan, start in zip(self.tuner.tuned(starts), starts, strict=True)]
        return {_link_of(each): each for each in self.tuner.measured(tuned) if each.pays}

    def _unpaid(self, scanned: Sequence[Evaluation]) -> Evaluation | None:
        scenario, feasible = self.network.scenario, [each for each in scanned if np.isfinite(each.score)]
        if not feasible:
            return None
        (best,) = self.tuner.measured([max(feasible, key=lambda each: gain_at_iterates(scenario, each).mean).plan])
        return best if gain_at_iterates(scenario, best).positive else None

    def _on_all_rivals(self, ranked: Sequence[int]) -> list[list[Link]]:
        several = [deceiver for deceiver in ranked if self.exposed[deceiver].sum() > 1]
        return list(map(self._links_from, several[: affordable(DECEIVERS_TRIED, self.dimension)]))

    def _links_from(self, deceiver: int) -> list[Link]:
        victims = np.flatnonzero(self.exposed[deceiver]).tolist()
        return [link for victim in victims for link in self.network.between(deceiver, victim)]

    def _rings(self, ranked: Sequence[int], pairs: Mapping[Link, Evaluation]) -> list[StrengthScan]:
        """Scans for all deceivers, for the two and the half who gain most alone, and for all who gain in those."""

        def scans(rings: set[tuple[int, ...]]) -> list[StrengthScan]:
            groups = [self.network.ring(members) for members in sorted(rings, key=lambda ring: (-len(ring), ring))]
            groups = [[link for link in links if self.exposed[link.deceiver, link.victim]] for links in groups]
            return self._scans([links for links in groups if len({link.deceiver for link in links}) > 1], pairs)

        small = affordable(DECEIVERS_TRIED, self.dimension) > FEWEST
        sizes = {len(ranked), len(ranked) - 1, (len(ranked) + 1) // 2, 2} if small else {len(ranked)}
        rings = {tuple(sorted(ranked[:size])) for size in sizes if 1 < size <= len(ranked)}
        found = scans(rings)
        gainers = {_gainers(scan.evaluations) for scan in found if not scan.best.pays}
        return found + scans({members for members in gainers - rings if len(members) > 1})

    def _scans(self, groups: Sequence[Sequence[Link]], pairs: Mapping[Link, Evaluation]) -> list[StrengthScan]:
        self.tuner.simulator.prepare(groups)
        return self.tuner.scans([self._shapes(links, pairs) for links in groups])

    def _shapes(self, links: Sequence[Link], pairs: Mapping[Link, Evaluation]) -> list[Plan]:
        """Links that weigh costs alike, that are all as strong, that are as strong as needed, and as best alone."""
        weighted = self.guesses.together(links)
        best = {link: pairs[link].plan for link in links if link in pairs}
        even = {link: best.get(link, Plan({link: gain})).at_unit_strength() for link, gain in weighted.gains.items()}
        shapes = [weighted.at_unit_strength(), Plan.joining(even.values())]
        if any(self.guesses.needed(link) != 1 for link in links):
            shapes.append(Plan.joining(plan.times(self.guesses.needed(link)) for link, plan in even.items()))
        if best and (paying := Plan.joining(best.values())).scope == weighted.scope:
            shapes.append(paying)
        # A strength is that of each deceiver's whole swing, however many links she has.
        return [shape.times(len(shape.attackers) / len(shape.gains)) for shape in shapes]

    def _best(self, scans: Sequence[StrengthScan]) -> list[Evaluation]:
        """The best plans of `scans` tuned, the first of them reshaped, and all measured."""
        leaders = sorted((scan.best for scan in scans), key=lambda each: -each.score)
        starts = [each.plan for each in leaders[: affordable(LEADERS_TUNED, self.dimension)]]
        tuned = [plan for plan in self.tuner.tuned(starts) if plan]
        return self.tuner.settled([*self.tuner.reshaped(tuned[:1]), *tuned[1:]])


def _link_of(evaluation: Evaluation) -> Link:
    (link,) = evaluation.plan.gains
    return link


def _pair_of(evaluation: Evaluation) -> tuple[int, int]:
    link = _link_of(evaluation)
    return link.deceiver, link.victim


def _gainers(scan: Sequence[Evaluation]) -> tuple[int, ...]:
    """The members who gain at the strength where the ring as a whole gains most."""
    best = max(scan, key=lambda each: np.nan_to_num(each.gains[each.plan.attackers].sum(), nan=-np.inf))
    return tuple(member for member in best.plan.attackers if best.gains[member] > 0)
