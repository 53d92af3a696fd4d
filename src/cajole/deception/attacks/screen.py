"""All pairs of a large market at once, where each player chooses one number.

Whoever the deceiver and whatever her gain, a deceptive equilibrium is the victim held at some action with all others at
their best replies. So one path of equilibria for each victim serves every deceiver, and each point of it tells each
deceiver the swing that she would need. What a swing costs her is taken from honest play.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cajole import progress
from cajole.deception.attacks.steering import pinned_equilibria
from cajole.equilibria.continuous.batch import batches
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import model_of
from cajole.simulation.scenario import Scenario

FARTHEST = 4.0
"""How many lengths of the game a victim may be moved, where no bound is nearer. By then she has left the market."""
NODES, POINTS = 5, 60
"""On each side of the victim's honest action: the equilibria that are solved, and the points read off their spline."""
SWINGS = np.geomspace(0.5, 64, 15)
"""The swings, in the deceiver's radii, at which their price is worked out."""
CROWDING = 1.5
"""Points lie at this power of even shares of the way, since a short move is the likeliest best one."""
AT_BOUND, EXTRAPOLATION = 1e-6, 1e-3
"""The share of a length within which an action is at its bound; and of a path, by which it may be read past its end."""
ACTIONS, COSTS, OWN_SLOPES, VICTIMS_SLOPES = range(4)
"""The parts of a path, each with an entry for every player."""


class Screening(NamedTuple):
    """Arrays by deceiver and victim: the best gain, and what it does. NaN for a victim whose path was not found."""

    gains: np.ndarray
    benefits: np.ndarray
    realised_benefits: np.ndarray
    victim_benefits: np.ndarray


def screen(scenario: Scenario, nash: np.ndarray, surviving: np.ndarray) -> Screening:
    """Screen perfect leaks.

    Args:
        scenario: A continuous game in which each player has one coordinate.
        nash: Honest play.
        surviving: By victim, the share of a coupling that her defence lets through. With 0, her pairs are left at 0.
    """
    market, found = _Market(scenario, nash), np.zeros((4, len(nash), len(nash)))
    with np.errstate(all="ignore"):
        for victim in np.flatnonzero(surviving).tolist():
            found[:, :, victim] = market.best_against(victim, surviving[victim])
    return Screening(*found)


@dataclass(frozen=True, eq=False)
class _Market:
    scenario: Scenario
    nash: np.ndarray

    @cached_property
    def model(self) -> Model:
        return model_of(self.scenario.game)

    @cached_property
    def radii(self) -> np.ndarray:
        return np.concatenate(self.scenario.radii)

    @cached_property
    def reaches(self) -> np.ndarray:
        return np.concatenate(self.scenario.reaches)

    @cached_property
    def curvatures(self) -> np.ndarray:
        return self.model.jacobian(self.nash[None])[0]

    def best_against(self, victim: int, surviving: float) -> np.ndarray:
        """The figures of a `Screening` for one victim, each by deceiver."""
        if (path := self.paths[victim]) is None:
            return np.full((4, len(self.nash)), np.nan)
        points, radius = self._around(victim, POINTS, self.reaches[victim]), self.radii[victim]
        actions, costs, own_slopes, victims_slopes = np.moveaxis(path(points), 1, 0)
        couplings = -victims_slopes[:, [victim]] / victims_slopes
        gains = couplings * radius / (self.radii * surviving)
        swings = np.abs(gains) * self.radii * self.reaches[victim] / radius
        savings = self.model.costs(self.nash[None])[0] - costs

        price = self._price_of(np.abs(gains)) + couplings * radius**2 * self.curvatures[:, victim]
        confinement = self._confinement(actions, own_slopes, self.reaches + swings)
        realised = savings - price - confinement + self._honest_confinement
        turning = path(points, 1)[:, VICTIMS_SLOPES]
        stable = turning[:, [victim]] + couplings * turning > 0
        usable = stable & (self.reaches + swings < self.model.region.room[0]) & np.isfinite(realised)
        realised = np.where(usable, realised, 0.0)
        best = realised.argmax(axis=0), np.arange(len(self.nash))
        figures = gains[best], savings[best], realised[best], savings[best[0], victim]
        return np.where(realised[best] > 0, figures, 0.0)

    @cached_property
    def paths(self) -> list[Any]:
        """For each victim, a spline from her action to the parts of her path. None if too little of it was found."""
        from scipy.interpolate import CubicSpline

        count, paths = len(self.nash), []
        with progress.task("Screening pairs", count) as advance:
            for victims in (range(count)[part] for part in batches(count, 2 * NODES * count**2)):
                nodes = [self._around(victim, NODES, 0.0) for victim in victims]
                held = np.repeat(victims, list(map(len, nodes)))
                pinned = np.where(held[:, None] == np.arange(count), np.concatenate(nodes)[:, None], np.nan)
                actions = pinned_equilibria(self.model, pinned, np.tile(self.nash, (len(held), 1)))
                slopes = self.model.gradients(actions)
                parts = actions, self.model.costs(actions), slopes.diagonal(0, 1, 2), slopes[np.arange(len(held)), held]
                values = np.stack(parts, axis=1)
                for victim in victims:
                    known = values[(held == victim) & np.isfinite(values).all(axis=(1, 2))]
                    paths.append(CubicSpline(known[:, ACTIONS, victim], known) if len(known) >= NODES else None)
                advance(len(victims))
        return paths

    def _around(self, player: int, count: int, margin: float) -> np.ndarray:
        """`count` actions on each side of her honest one, which crowd towards it and keep `margin` from her bounds."""
        region = self.model.region
        lower, upper = region.lower[0, player] + margin, region.upper[0, player] - margin
        length = region.units[0, player]
        action = np.clip(self.nash[player], lower, upper)
        distances = np.clip([-FARTHEST * length, FARTHEST * length], lower - action, upper - action)
        shares = np.linspace(0, 1, count + 1) ** CROWDING
        return np.unique(action + np.outer(distances[np.abs(distances) > AT_BOUND * length], shares))

    def _price_of(self, gains: np.ndarray) -> np.ndarray:
        """What it costs each deceiver to swing by these `gains`, by point and deceiver, around her honest action."""
        steps = np.clip(np.log(gains / SWINGS[0]) / np.log(SWINGS[1] / SWINGS[0]), 0, len(SWINGS) - 1)
        return _interpolate(self._swing_curvatures, steps) * (gains * self.radii) ** 2 / 2

    @cached_property
    def _swing_curvatures(self) -> np.ndarray:
        """By player and swing, the curvature of the parabola through her costs at both ends of it and in its middle."""
        region = self.model.region
        swings = np.minimum(self.radii[:, None] * SWINGS, region.room[0, :, None])
        middles = np.clip(self.nash[:, None], region.lower[0, :, None] + swings, region.upper[0, :, None] - swings)
        values = np.hstack([middles - swings, middles, middles + swings])
        below, middle, above = np.split(self.model.costs_along(self.nash[None], values[None])[0], 3, axis=1)
        return (below - 2 * middle + above) / swings**2

    def _confinement(self, actions: np.ndarray, own_slopes: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """What it costs each player to keep `reaches` from her bounds: her own path, tilted to her slope here."""
        region = self.model.region
        held = np.clip(actions, region.lower[0] + reaches, region.upper[0] - reaches)
        costs, slopes = self._on_own_path(actions)
        change = self._on_own_path(held)[0] - costs + (own_slopes - slopes) * (held - actions)
        return np.where(held == actions, 0.0, change)

    @cached_property
    def _honest_confinement(self) -> np.ndarray:
        return np.nan_to_num(self._confinement(self.nash, self.model.field(self.nash[None])[0], self.reaches))

    def _on_own_path(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each player's cost and own slope when she is held at her entry of `actions`. NaN beyond her path."""
        ends, tables = self._own_paths
        shares = (actions - ends[:, 0]) / (ends[:, 1] - ends[:, 0])
        is_on_path = (shares > -EXTRAPOLATION) & (shares < 1 + EXTRAPOLATION)
        steps = np.where(is_on_path, shares * (tables.shape[-1] - 1), np.nan)
        return _interpolate(tables[0], steps), _interpolate(tables[1], steps)

    @cached_property
    def _own_paths(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each player's path; and by player, her cost and her own slope at even steps between them."""
        ends, tables = np.full((len(self.nash), 2), np.nan), np.full((2, len(self.nash), 4 * POINTS), np.nan)
        for player, path in enumerate(self.paths):
            if path is not None:
                ends[player] = path.x[[0, -1]]
                parts = path(np.linspace(path.x[0], path.x[-1], 4 * POINTS))
                tables[:, player] = parts[:, COSTS, player], parts[:, OWN_SLOPES, player]
        return ends, tables


def _interpolate(table: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Interpolate each player's row of `table` at her entries of `steps`, whose last axis is the player."""
    left = np.clip(np.nan_to_num(steps), 0, table.shape[1] - 2).astype(int)
    players = np.arange(len(table))
    return table[players, left] + (steps - left) * (table[players, left + 1] - table[players, left])
