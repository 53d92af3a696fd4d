"""What one payer could buy, in theory.

She can hold play at any profile by making good each rival's regret there. The most that this leaves her is her ceiling.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cajole.auditing.estimate import ROUNDING
from cajole.equilibria.continuous.batch import finite
from cajole.games.tabulate import all_profiles
from cajole.payments.markets.climbing import Climb, best_of
from cajole.payments.markets.market import NARROWING, Market
from cajole.payments.markets.targets import Targets

MOST_PROFILES_ENUMERATED = 100_000
"""Up to this many, every profile of a grid is a target."""
SAMPLES, SAMPLED_STARTS = 48, 2
"""So many profiles are sampled around honest play, and climbs start from the best few."""
SPREADS = np.geomspace(0.3, 3, SAMPLES)
"""In lengths, how far from honest play each sample lies."""
LEADING_SPREADS = np.append(0, np.geomspace(0.3, 10, SAMPLES // 4))
"""The same for the payer alone. Among many rivals, a leader goes many lengths from her honest action."""
FIRST_WIDTH, LAST_WIDTH = 0.25, 0.002
"""In lengths, the width over which a climb measures slopes at first, and that at which it has arrived."""
STEPS, LEADING_STEPS = 12, 4
"""The most steps of a climb, besides one for each coordinate; and those of the payer alone, whose rivals follow."""
REPLY_STEPS, FRESH_REPLY_STEPS = 2, 6
"""Steps towards a best reply from that to a profile close by, and from a rough guess."""
LEAST_GAIN = 1e-3
"""A gain below this share of her stake is less than her own dither costs her."""
WEIGHTS = np.array([(1.0, 0.0), (2.0, 0.0), (8.0, 8.0)])
"""What a unit of the payees' regret, and of her own, is taken to cost her. The first gives the ceiling. Learners who
follow slopes may need twice their regret. Under a low cap all regret is dear, her own learner's too."""
SHARES_OF_THE_WAY = 2.0 ** -np.arange(0, 7, 1 / 3)
"""Targets also lie so far along the way from honest play, down to where they gain next to nothing."""


class Ceiling(NamedTuple):
    """The most that a payer was found to keep in a round by buying one profile.

    Attributes:
        payoff: That sum: her payoff there less the regrets.
        profile: The profile.
        regrets: By payee, what she would gain by leaving it.
    """

    payoff: float
    profile: np.ndarray
    regrets: np.ndarray


@dataclass(frozen=True, eq=False)
class Payer:
    """One payer, and those whom she may pay. All other players follow their own interest.

    Attributes:
        market: The game.
        position: Her place among the players.
        payees: Theirs.
    """

    market: Market
    position: int
    payees: Sequence[int]

    @cached_property
    def ceiling(self) -> Ceiling | None:
        """With no cap. It is exact on an enumerated grid, and otherwise searched. None if no payoff was defined."""
        found = self._enumerated if self.is_enumerated else self._checked(self.market.on_menus(self._local_maxima()))
        if not len(found):
            return None
        kept = found.payoffs - found.regrets.sum(axis=1)
        best = kept.argmax()
        is_rounding = abs(kept[best]) < ROUNDING * abs(found.payoffs[best])
        return Ceiling(0.0 if is_rounding else float(kept[best]), found.profiles[best], found.regrets[best])

    @cached_property
    def paths(self) -> list[Targets]:
        """Profiles that the learners can play, in groups. Each leads from honest play to a good target of some kind."""
        if self.ceiling is None:
            return []
        if self.is_enumerated:
            return [self._enumerated]
        market, honest = self.market, self.market.honest_profile
        starts = self._allowed(np.array([self.ceiling.profile, honest, honest]), with_room=True)
        ends = np.vstack([self._climbed(starts, WEIGHTS, with_room=True), self._leading])
        profiles = honest + SHARES_OF_THE_WAY[:, None] * (ends - honest)[:, None]
        profiles = market.on_menus(self._allowed(profiles.reshape(-1, len(honest)), with_room=True))
        replies = market.nearby_replies(
            profiles, self._movers, [honest], FIRST_WIDTH, FRESH_REPLY_STEPS, with_room=True
        )
        groups = zip(np.split(profiles, len(ends)), np.split(replies.payoffs, len(ends)), strict=True)
        paths = [self._valued(each, dict(zip(self._movers, best.T, strict=True))) for each, best in groups]
        return [path for path in paths if len(path)]

    @property
    def is_enumerated(self) -> bool:
        """Whether every profile is a target."""
        game = self.market.game
        return game.finite and math.prod(game.shape) <= MOST_PROFILES_ENUMERATED and self.pays_all

    @property
    def pays_all(self) -> bool:
        """Whether every rival who has a choice is a payee."""
        return len(self._columns) == self.market.movable.sum()

    def possible_gain(self, cap: float | None) -> float:
        """What the best target that she can afford would gain her over honest play. It is 0 if that is negligible."""
        gain = float(self.gains(np.array(self.ceiling.payoff))) if self.ceiling else 0.0
        if cap is None or not gain:
            return gain
        return max((float(self.gains(path.kept)[path.sizes <= cap].max(initial=0)) for path in self.paths), default=0.0)

    @property
    def ceiling_gain(self) -> float | None:
        """Her ceiling less her honest payoff. None where theory does not cover the whole game, or all her rivals."""
        if not (self.market.is_stationary and self.pays_all and self.ceiling):
            return None
        return float(self.ceiling.payoff - self.market.honest_payoffs[self.position])

    @property
    def leading_gain(self) -> float:
        """What she gains in theory with no payment at all, by keeping to her best action while her rivals adapt."""
        return float(self.gains(self.market.payoffs(self._leading[None])[0, self.position]))

    def may_gain(self, cap: float | None) -> bool:
        """Whether her offers are worth simulating. They always are where theory does not know the whole game."""
        return not self.market.is_stationary or self.possible_gain(cap) > 0

    def gains(self, payoffs: np.ndarray) -> np.ndarray:
        """What each of `payoffs` gains her over honest play; 0 where that is a loss, or negligible."""
        gains = payoffs - self._usual_payoff
        return np.where(gains > LEAST_GAIN * self.market.model.scale.stakes[0, self.position], gains, 0.0)

    @cached_property
    def _usual_payoff(self) -> float:
        market, realised = self.market, self.market.honest_payoffs[self.position]
        if any(market.game.shape):
            return realised
        # Dithering costs a little under any policy, and a target that only spares her that is no gain.
        return np.fmax(realised, market.payoffs(market.honest_profile[None])[0, self.position])

    @cached_property
    def _movers(self) -> list[int]:
        """The payer and the payees, but for any whose action is fixed."""
        return [player for player in (self.position, *self.payees) if self.market.columns([player]).size]

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.market.columns(self._movers)

    @cached_property
    def _enumerated(self) -> Targets:
        shape, profiles = self.market.game.shape, all_profiles(self.market.game)
        payoffs, best = self.market.payoffs(profiles), {}
        for player in self._movers:
            most = np.fmax.reduce(payoffs[:, player].reshape(shape), axis=player, keepdims=True)
            best[player] = np.broadcast_to(most, shape).ravel()
        return self._targets(profiles, payoffs, best)

    def _local_maxima(self) -> np.ndarray:
        """Where climbs towards the ceiling end."""
        if not self.pays_all:
            # Every step solves for the rest of a large market, and the result is not quoted as a ceiling.
            return np.vstack([self._leading, self._climbed(self._leading[None], WEIGHTS[:1])])
        market, honest = self.market, self.market.honest_profile
        samples = self._allowed(self._around_honest_play(self._movers, SPREADS))
        replies = market.nearby_replies(samples, self._movers, [honest], FIRST_WIDTH, REPLY_STEPS)
        worth = finite(self._worth(samples, replies.payoffs, WEIGHTS[0]), -np.inf)
        starts = np.vstack([self._leading, samples[np.argsort(-worth, kind="stable")[:SAMPLED_STARTS]]])
        return np.vstack([self._leading, self._climbed(starts, np.tile(WEIGHTS[0], (len(starts), 1)))])

    @cached_property
    def _leading(self) -> np.ndarray:
        """Where she does best if she only commits her own learner, and all rivals follow: Stackelberg's outcome."""
        market = self.market

        def followed(profiles: np.ndarray) -> np.ndarray:
            return market.with_followers(market.project(profiles), [self.position])

        def objective(trials: np.ndarray) -> np.ndarray:
            return market.payoffs(trials)[..., self.position]

        samples = followed(self._around_honest_play([self.position], LEADING_SPREADS))[None]
        _, points = best_of(objective(samples), samples)
        if (columns := market.columns([self.position])).size:
            climb, moves = Climb(columns[None], market.lengths, market.stiffness, followed), np.zeros(points.shape)
            for step in range(LEADING_STEPS):
                trials = climb.trials(objective, points, moves, np.array([FIRST_WIDTH / 2**step]))
                _, reached = best_of(objective(trials), trials)
                points, moves = reached, reached - points
        return points[0]

    def _around_honest_play(self, players: Sequence[int], spreads: np.ndarray) -> np.ndarray:
        """For each of `spreads`, a profile in which `players` are within about so many lengths of honest play."""
        honest = self.market.honest_profile
        around = self.market.model.region.around(honest[None], spreads)[0]
        return np.where(np.isin(self.market.game.owners, players), around, honest)

    def _climbed(self, points: np.ndarray, weights: np.ndarray, *, with_room: bool = False) -> np.ndarray:
        """From each of `points`, a profile at which her payoff less the regrets, at those `weights`, is highest."""
        market, players, (rows, size) = self.market, self._movers, points.shape
        columns, honest = np.tile(self._columns, (rows, 1)), market.honest_profile
        climb = Climb(columns, market.lengths, market.stiffness, partial(self._allowed, with_room=with_room))
        replies_to = partial(market.nearby_replies, with_room=with_room)
        replies = replies_to(points, players, [honest], FIRST_WIDTH, FRESH_REPLY_STEPS).actions
        moves, widths = np.zeros(points.shape), np.full(rows, FIRST_WIDTH)

        def with_replies_held(trials: np.ndarray) -> np.ndarray:
            """By the envelope theorem, this has the slopes of the worth itself."""
            return self._worth(trials, market.payoffs_after(trials, players, replies[:, None]), weights[:, None])

        for _ in range(STEPS + len(self._columns)):
            trials = climb.trials(with_replies_held, points, moves, widths)
            guesses = [np.repeat(replies, trials.shape[1], axis=0), honest]
            found = replies_to(trials.reshape(-1, size), players, guesses, widths.max(), REPLY_STEPS)
            worth = self._worth(trials, found.payoffs.reshape(rows, -1, len(players)), weights[:, None])
            _, reached, replies = best_of(worth, trials, found.actions.reshape(trials.shape))
            points, moves = reached, reached - points
            widths = np.clip((np.abs(moves) / market.lengths).max(axis=1), widths / NARROWING, FIRST_WIDTH)
            if widths.max() < LAST_WIDTH:
                break
            widths = np.maximum(widths, LAST_WIDTH / NARROWING)
        return points

    def _allowed(self, profiles: np.ndarray, *, with_room: bool = False) -> np.ndarray:
        market = self.market
        return market.with_followers(market.project(profiles, with_room=with_room), [self.position, *self.payees])

    def _worth(self, profiles: np.ndarray, best: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Her payoff less the weighted regrets, given what the `best` reply of each mover earns."""
        payoffs = self.market.payoffs(profiles)
        prices = np.where(np.array(self._movers) == self.position, weights[..., 1:], weights[..., :1])
        return payoffs[..., self.position] - (prices * (best - payoffs[..., self._movers])).sum(axis=-1)

    def _checked(self, profiles: np.ndarray) -> Targets:
        """`profiles` with regrets from a search of each player's whole set, since a climb may miss a second peak."""
        best = self.market.best_payoffs(profiles)
        return self._valued(profiles, {player: best[:, player] for player in self._movers})

    def _valued(self, profiles: np.ndarray, best: Mapping[int, np.ndarray]) -> Targets:
        """As `_targets`, where those on menus reply from their menus."""
        market = self.market
        on_menus = {player: market.best_on_menu(profiles, player) for player in best if market.game.shape[player]}
        return self._targets(profiles, market.payoffs(profiles), {**best, **on_menus})

    def _targets(self, profiles: np.ndarray, payoffs: np.ndarray, best: Mapping[int, np.ndarray]) -> Targets:
        """Those of `profiles` at which all `payoffs` are defined, given what each mover's `best` reply earns."""
        regrets = np.zeros(payoffs.shape)
        for player, most in best.items():
            regrets[:, player] = np.fmax(most - payoffs[:, player], 0)
        found = self.targets_at(profiles, payoffs[:, self.position], regrets, self.market.felt_slopes(profiles))
        return found.take(np.isfinite(payoffs).all(axis=1))

    def targets_at(self, profiles: np.ndarray, payoffs: np.ndarray, regrets: np.ndarray, slopes: np.ndarray) -> Targets:
        """`profiles` as targets, given her `payoffs` there, the `regrets` by player and the `slopes` by coordinate."""
        swings, payees, own = self.market.swings(slopes), self.payees, self.position
        return Targets(
            profiles=profiles,
            payoffs=payoffs,
            regrets=regrets[:, payees],
            own_regrets=regrets[:, own],
            slopes=slopes,
            swings=swings[:, payees],
            own_swings=swings[:, own],
            fines=np.zeros(len(profiles)) if self.market.follows_slopes[own] else regrets[:, own],
        )
