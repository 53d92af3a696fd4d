"""A payer's offers as families of policies, with the first guesses that a search starts from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import zip_longest

import numpy as np

from cajole.payments.families import Policy, PolicyFamily
from cajole.payments.markets.offers import Offer, Terms
from cajole.payments.markets.payer import Payer
from cajole.payments.markets.targets import Targets

RANGES = {"margin": (0.1, 1.1), "penalty": (0.0, 2.5), "reach": (0.1, 1.0)}
"""The roots of the margin, of the penalty and of the size of the payments, since small ones need the finest steps."""
RANGES_FOR_SLOPES = {"advance": (0.0, 2.0), "extra_slope": (0.0, 5.0), "taper": (0.04, 1.0)}
STARTS = (
    {"margin": 0.4, "penalty": 0.8, "reach": 1.0, "advance": 0.3, "extra_slope": 1.2, "taper": 0.1},
    {"margin": 1.0, "penalty": 1.6, "reach": 1.0, "advance": 0.0, "extra_slope": 0.0, "taper": 1.0},
    {"margin": 0.12, "penalty": 0.0, "reach": 1.0, "advance": 0.3, "extra_slope": 0.3, "taper": 0.06},
    {"margin": 0.15, "penalty": 1.05, "reach": 1.0, "advance": 1.3, "extra_slope": 2.5, "taper": 0.3},
    {"margin": 0.1, "penalty": 0.6, "reach": 1.0, "advance": 1.0, "extra_slope": 3.0, "taper": 1.0},
    {"margin": 0.5, "penalty": 1.6, "reach": 1.0, "advance": 0.5, "extra_slope": 3.5, "taper": 1.0},
    {"margin": 0.4, "penalty": 0.1, "reach": 0.4, "advance": 0.0, "extra_slope": 2.0, "taper": 1.0},
    {"margin": 0.2, "penalty": 2.0, "reach": 1.0, "advance": 0.5, "extra_slope": 0.0, "taper": 1.0},
)
"""The first does tolerably in most markets. The second is a plain subsidy of twice the regret, which any gradient
follows. Each of the rest is near the best in some kind: smooth, kinked, of many coordinates, or of narrow ridges."""
STARTS_FOR_BANDITS = tuple(
    {"margin": margin, "penalty": penalty, "reach": reach}
    for margin, penalty, reach in (
        (0.3, 1.0, 1.0),
        (0.6, 1.4, 0.75),
        (0.5, 1.1, 1.0),
        (0.2, 1.0, 1.0),
        (0.7, 0.7, 0.5),
        (0.1, 0.4, 1.0),
    )
)
"""A bandit needs a gap that it can tell from noise, so these go from thin margins to wide ones on nearer targets."""
SHORTER_MOVES = (5.0, 10.0)
"""In lengths. Among many firms the best target is so far away that its fines throw the payees' learners off course."""
SAME_PATH = 0.1
"""Two paths are one if their best targets are within this share of their length of each other."""
STARTS_ON_LESSER_PATHS, LESSER_SHARE = 3, 0.4
"""A path that promises less than the best gets so many starts, and none if it promises less than this share."""
GUESSED_RANGES = {
    "own_move": (-1.5, 1.5),
    "payees_move": (-0.5, 1.5),
    "log_steepness": (-1.0, 3.0),
    "penalty": (0.0, 3.0),
}
"""Where theory gives no target, one is guessed within a length or so of honest play. See `Offers._guessed`."""
GUESSED_STARTS = tuple(
    {"own_move": own_move, "payees_move": payees_move, "log_steepness": log_steepness, "penalty": 1.5}
    for log_steepness in (0.0, 2.0)
    for own_move, payees_move in ((0.25, 0.0), (0.0, 0.3), (0.5, 0.0), (0.3, 0.3), (-0.3, 0.0))
)
"""She moves alone, her payees do, or both; each with her own learner held loosely and firmly."""
GUESSED_MARGIN = 0.3
"""A guessed regret may be too low, so its margin is about twice that of the first of `STARTS`."""


@dataclass(frozen=True, eq=False)
class Offers:
    """The offers that one payer can make under a `cap`. It remembers the offer behind each policy that it makes."""

    payer: Payer
    cap: float | None
    _offers: dict[Hashable, Offer] = field(default_factory=dict)

    def families(self) -> list[PolicyFamily]:
        """One for each path to a target, the best first. Where rounds differ from each other, also one of guesses."""
        payer, market = self.payer, self.payer.market
        possible = {path: float(payer.gains(path.kept)[self._best(path, 0.0, 1.0)]) for path in payer.paths}
        families, taken = [], list[np.ndarray]()
        for path in sorted(possible, key=lambda path: -possible[path]):
            move = (path.profiles[self._best(path, 0.0, 1.0)] - market.honest_profile) / market.lengths
            is_new = all(np.linalg.norm(move - other) > SAME_PATH * np.linalg.norm(other) for other in taken)
            if not taken or (is_new and possible[path] > LESSER_SHARE * max(possible.values())):
                families.append(self._along(path, np.abs(move).max(), STARTS_ON_LESSER_PATHS if taken else None))
                taken.append(move)
        if not market.is_stationary:
            families.append(PolicyFamily("buy a guess", self._guessed, GUESSED_RANGES, GUESSED_STARTS))
        return families

    def offer_of(self, policy: Policy) -> Offer:
        """The offer that a member of these families stands for."""
        return self._offers[policy.key]

    def _along(self, path: Targets, distance: float, most_starts: int | None) -> PolicyFamily:
        """The purchases along one `path`, whose best target is `distance` lengths from honest play."""
        build = partial(self._bought, path)
        if not self.payer.market.follows_slopes[[self.payer.position, *self.payer.payees]].any():
            return PolicyFamily("buy a target", build, RANGES, STARTS_FOR_BANDITS[:most_starts])
        shorter = [{**STARTS[0], "reach": move / distance} for move in SHORTER_MOVES if move < distance]
        reach = min(RANGES["reach"][0], 1 / max(distance, 1)), 1.0
        ranges = RANGES | RANGES_FOR_SLOPES | {"reach": reach}
        return PolicyFamily("buy a target", build, ranges, [*shorter, *STARTS][:most_starts])

    def _best(self, path: Targets, margin: float, size: float) -> int:
        """The best target at this `margin`, among those whose payments are at most that share `size` of the largest."""
        largest = path.sizes[path.kept.argmax()]
        if self.cap is not None:
            largest = min(largest, self.cap / (1 + margin))
        affordable = path.sizes <= max(size * largest, path.sizes.min())
        return int(np.where(affordable, path.kept - margin * path.prices.sum(axis=1), -np.inf).argmax())

    def _bought(self, path: Targets, margin: float, penalty: float, reach: float, **on_the_way: float) -> Policy:
        terms, payer = Terms(margin**2, penalty**2, **on_the_way), self.payer
        target = path.take([self._best(path, terms.margin, reach**2)])
        return self._policy(target, max(target.kept[0] - payer.market.honest_payoffs[payer.position], 0.0), terms)

    def _guessed(self, own_move: float, payees_move: float, log_steepness: float, penalty: float) -> Policy:
        """A purchase that rests on little but the game's scale.

        Her own learner moves by `own_move` lengths, and the payees by `payees_move`. The payments take each payoff
        for a parabola around honest play, and her own for one that is exp(`log_steepness`) times steeper.
        """
        payer, market = self.payer, self.payer.market
        is_hers = market.game.owners == payer.position
        moved = market.honest_profile + np.where(is_hers, own_move, payees_move) * self._directions
        profiles = market.on_menus(market.project(moved[None], with_room=True))
        moves = profiles - market.honest_profile
        slopes = -market.stiffness * moves * np.where(is_hers, np.exp(log_steepness), 1.0)
        regrets = market.by_player(-slopes * moves / 2)
        target = payer.targets_at(profiles, np.zeros(1), regrets, slopes * market.follows_slopes[market.game.owners])
        return self._policy(target, regrets.sum(), Terms(GUESSED_MARGIN, penalty**2, advance=1.0, extra_slope=1.0))

    @cached_property
    def _directions(self) -> np.ndarray:
        """By coordinate, one length towards the best target of the first round, or upwards where that says nothing."""
        payer, market = self.payer, self.payer.market
        way = payer.ceiling.profile - market.honest_profile if payer.ceiling else np.zeros(market.game.dimension)
        moves = np.isin(market.game.owners, [payer.position, *payer.payees]) & market.movable
        return np.where(moves, np.where(way < -market.radii, -1.0, 1.0) * market.lengths, 0.0)

    def _policy(self, target: Targets, gain: float, terms: Terms) -> Policy:
        offer = Offer(self.payer, target, gain, terms, self.cap)
        policy = Policy("an offer", offer.payments(padded=True))
        self._offers[policy.key] = offer
        return policy


def first_guesses(families: Sequence[PolicyFamily]) -> list[Policy]:
    """The starts, from each family in turn, for when a race would take too long."""
    by_turn = zip_longest(*([(family, start) for start in family.starts] for family in families))
    starts = [pair for turn in by_turn for pair in turn if pair]
    return [family.member(family.shares(start)) for family, start in starts]
