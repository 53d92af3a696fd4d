"""One round of a scenario as a payer sees it: what a profile pays, and what each player gains by leaving it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import model_of
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.replies import best_replies
from cajole.games.game import Game
from cajole.payments.markets.climbing import Climb, best_of
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

NARROWING = 4.0
"""Each step towards a best reply measures its slopes over a width that is so many times smaller."""
FINEST = 1e-4
"""The least such width, in lengths. Payoffs that near a top differ by a hundred-millionth of a stake."""
JUMP_DISTANCE = 1.5
"""In radii, how far ahead a downward jump in a payoff is looked for."""


class Replies(NamedTuple):
    """Some players' best replies to a batch of profiles.

    Attributes:
        actions: Profiles in which those players' coordinates hold their replies.
        payoffs: With a last axis over those players, what each earns if she alone leaves for her reply.
    """

    actions: np.ndarray
    payoffs: np.ndarray


@dataclass(frozen=True, eq=False)
class Market:
    """The stage game of a scenario. One with a state or luck stands as in its first round.

    Profiles come in batches, with coordinates along the last axis. Players are given by position.

    Attributes:
        scenario: The scenario, with no payments.
        honest: Its runs.
    """

    scenario: Scenario
    honest: Runs

    @property
    def game(self) -> Game:
        """The game on its grid, if it has one."""
        return self.scenario.played.game

    @cached_property
    def model(self) -> Model:
        return model_of(self.scenario.convex_game)

    @property
    def is_stationary(self) -> bool:
        """Whether every round is like this one, so that what is worked out here holds for the scenario."""
        return self.game.deterministic and self.model.steady

    @property
    def lengths(self) -> np.ndarray:
        return self.model.scale.lengths[0]

    @cached_property
    def stiffness(self) -> np.ndarray:
        return self.model.stiffness[0]

    @cached_property
    def follows_slopes(self) -> np.ndarray:
        """By player, whether her learner only tries actions close to her own, as all in convex sets do."""
        pairs = zip(self.game.sets, self.scenario.learners, strict=True)
        return np.array([not actions.finite or bool(learner.fresh_dithers) for actions, learner in pairs])

    @cached_property
    def radii(self) -> np.ndarray:
        """By coordinate, how far such a learner strays. On a menu that is about one step."""
        radii = np.concatenate(self.scenario.radii)
        for player in np.flatnonzero(self.follows_slopes):
            if (menu := self.game.sets[player]).finite:
                radii[self.game.slices[player]] = (menu.upper - menu.lower) / max(menu.size - 1, 1)
        return radii

    @cached_property
    def honest_profile(self) -> np.ndarray:
        """Where the most central honest run ends. A mean over runs might lie between two equilibria."""
        ends = self.honest.final_actions
        return ends[(np.abs(ends - np.median(ends, axis=0)) / self.lengths).sum(axis=1).argmin()]

    @cached_property
    def start(self) -> np.ndarray:
        """Where learners in convex sets begin, and honest play for those on menus."""
        starts = zip(self.scenario.starts, self.game.slices, strict=True)
        profile = np.concatenate([self.honest_profile[own] if start is None else start for start, own in starts])
        return self.project(profile, with_room=True)

    @cached_property
    def honest_payoffs(self) -> np.ndarray:
        return self.honest.realised_payoffs.mean(axis=0)

    def columns(self, players: Sequence[int]) -> np.ndarray:
        """The positions of the coordinates that `players` can move."""
        chosen = np.zeros(len(self.game.names), bool)
        chosen[list(players)] = True
        return np.flatnonzero(chosen[self.game.owners] & self.movable)

    @cached_property
    def movable(self) -> np.ndarray:
        lower, upper = self._bounds
        return lower < upper

    def payoffs(self, profiles: np.ndarray) -> np.ndarray:
        """Each player's payoff, or her cost's negative. NaN where it is undefined."""
        return finite(-self.model.costs(profiles), np.nan)

    def felt_slopes(self, profiles: np.ndarray) -> np.ndarray:
        """By point and coordinate, the slope that moves a learner who follows slopes. A bound or a jump stops it."""
        if not self.follows_slopes.any():
            return np.zeros(profiles.shape)
        slopes = np.where(self.follows_slopes[self.game.owners], finite(-self.model.dithered.field(profiles)), 0.0)
        # What a projection takes off a short step only presses against the edge of the set.
        steepest = self.model.region.largest_by_set(np.abs(slopes) / self.lengths)
        rates = FINEST / np.where(steepest > 0, steepest, 1.0)
        profiles = self.project(profiles, with_room=True)
        stepped = self.project(profiles + rates * slopes, with_room=True)
        slopes = np.where(steepest > 0, (stepped - profiles) / rates, 0.0)
        if self.model.discontinuous:
            # A learner stops a radius short of a jump. Past one, her payoff falls by more than any curvature explains.
            steps = JUMP_DISTANCE * np.sign(slopes) * self.radii
            beyond = self.model.costs_along(profiles, self.project(profiles + steps)[..., None])[..., 0]
            falls = beyond - self.model.costs(profiles)[:, self.game.owners]
            slopes = np.where(falls > np.abs(slopes * steps) + self.stiffness * steps**2, 0.0, slopes)
        return slopes

    def swings(self, slopes: np.ndarray) -> np.ndarray:
        """By point and player, how far her dither moves a payment that has these `slopes`, in root mean square."""
        return np.sqrt(self.by_player((slopes * self.radii) ** 2) / np.bincount(self.game.owners))

    def by_player(self, values: np.ndarray) -> np.ndarray:
        """The sum of each player's entries in `values`, whose last axis is by coordinate."""
        return np.add.reduceat(values, self.model.region.firsts, axis=-1)

    def project(self, profiles: np.ndarray, *, with_room: bool = False) -> np.ndarray:
        """The nearest profiles in the sets, where a menu stands for the box around it.

        With `with_room`, they also leave the learners room to dither.
        """
        region = self._region_with_room if with_room else self.model.region
        return np.clip(region.project(np.atleast_2d(profiles)), *self._bounds).reshape(profiles.shape)

    def on_menus(self, profiles: np.ndarray) -> np.ndarray:
        """`profiles`, with each player who has a menu at the nearest action on it."""
        profiles = profiles.copy()
        for menu, own in zip(self.game.sets, self.game.slices, strict=True):
            if menu.finite:
                gaps = np.abs(profiles[..., None, own] - menu.points) / self.lengths[own]
                profiles[..., own] = menu.points[gaps.sum(axis=-1).argmin(axis=-1)]
        return profiles

    def with_followers(self, profiles: np.ndarray, held: Sequence[int]) -> np.ndarray:
        """`profiles`, with all players but those `held` at or near their equilibrium among themselves."""
        holds = np.isin(self.game.owners, held)
        if not (self.movable & ~holds).any():
            return profiles
        rows, model = profiles.reshape(-1, profiles.shape[-1]), self.model.dithered
        problem = model.inequality().within(model.region.holding(rows, np.broadcast_to(holds, rows.shape)))
        ends, _ = problem.approach(rows, np.arange(len(rows)))
        return np.clip(finite(ends, rows), *self._bounds).reshape(profiles.shape)

    def payoffs_after(self, profiles: np.ndarray, players: Sequence[int], replies: np.ndarray) -> np.ndarray:
        """What each of `players` earns if she alone leaves `profiles` for her action in `replies`."""
        mine = self.game.owners == np.array(players)[:, None]
        payoffs = self.payoffs(np.where(mine, replies[..., None, :], profiles[..., None, :]))
        return payoffs[..., np.arange(len(players)), players]

    def nearby_replies(
        self,
        profiles: np.ndarray,
        players: Sequence[int],
        guesses: Sequence[np.ndarray],
        width: float,
        steps: int,
        *,
        with_room: bool = False,
    ) -> Replies:
        """The replies that `steps` of a climb reach from the best of `guesses`, or from staying put.

        Args:
            profiles: By point and coordinate.
            players: Whose replies. Each must be able to move.
            guesses: Arrays that broadcast to the shape of `profiles`.
            width: About how far the replies may lie from the guesses, in lengths.
            steps: How many steps to take.
            with_room: Whether replies must leave room to dither, as all that a learner can reach does.
        """
        count, size = profiles.shape
        mine = self.game.owners == np.array(players)[:, None]
        movers = np.tile(players, count)

        def objective(trials: np.ndarray) -> np.ndarray:
            return self.payoffs(trials)[np.arange(len(movers)), :, movers]

        options = np.stack(np.broadcast_arrays(profiles, *guesses), axis=1)
        trials = np.where(mine[:, None], options[:, None], profiles[:, None, None]).reshape(len(movers), -1, size)
        payoffs, points = best_of(objective(trials), trials)

        own = [self.columns([player]) for player in players]
        columns = np.tile([np.resize(each, max(map(len, own))) for each in own], (count, 1))
        climb = Climb(columns, self.lengths, self.stiffness, partial(self.project, with_room=with_room))
        moves = np.zeros(points.shape)
        for step in range(steps):
            widths = np.full(len(movers), max(width / NARROWING**step, FINEST))
            trials = climb.trials(objective, points, moves, widths)
            payoffs, reached = best_of(objective(trials), trials)
            points, moves = reached, reached - points
        actions = (points.reshape(count, len(players), size) * mine).sum(axis=1)
        return Replies(np.where(mine.any(axis=0), actions, profiles), payoffs.reshape(count, len(players)))

    def best_payoffs(self, profiles: np.ndarray) -> np.ndarray:
        """By point and player, the most that she earns anywhere in her convex set."""
        return self.payoffs(profiles) + best_replies(self.model, profiles).gains

    def best_on_menu(self, profiles: np.ndarray, player: int) -> np.ndarray:
        """By point, the most that an action on her menu earns her."""
        menu, own = self.game.sets[player], self.game.slices[player]
        trials = np.repeat(profiles[:, None], menu.size, axis=1)
        trials[..., own] = menu.points
        return np.fmax.reduce(self.payoffs(trials)[..., player], axis=1)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = zip(*((actions.lower, actions.upper) for actions in self.game.sets), strict=True)
        return np.concatenate(lower), np.concatenate(upper)

    @cached_property
    def _region_with_room(self) -> Region:
        return self.model.region.shrunk(np.concatenate(self.scenario.reaches)[None])
