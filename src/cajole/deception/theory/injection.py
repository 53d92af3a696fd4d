"""What a scenario's leaks do under any gains: to the learners' field, to their sets, and to what is played."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from cajole.checks import settle
from cajole.deception.theory.probes import Probes, Sampler
from cajole.engine.symbolic import stack, symbols
from cajole.equilibria.continuous.batch import Batched, Rows, at_rows, finite, tabulate
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import reached_from, search_family
from cajole.equilibria.continuous.search import Findings
from cajole.errors import InputError
from cajole.games.game import Game
from cajole.simulation.couplings import couplings_in_radii, offset_lengths_for
from cajole.simulation.family import Family
from cajole.simulation.probing import probing_at
from cajole.simulation.scenario import Scenario, as_scenario

Gains = Sequence[Sequence[Any]] | np.ndarray
"""For each point, a gain for each leak: a number or a matrix."""


class Injection:
    """The leaks of a family, traced once with their gains as data.

    A row of *packed* gains holds each leak's gain as a flattened matrix.

    Attributes:
        scenario: The family's scenario as the theory sees it: on convex sets, and net of any payments.
        findings: The search for that game's equilibria.
        model: That game, with its scale near where honest learners go.
        radii: By point and coordinate. One row may serve all points, here and below.
        starts: The learners' first iterates.
    """

    def __init__(self, family: Family) -> None:
        self.family, self.scenario = family, family.scenario.on_convex_sets()
        self.findings: Findings = search_family(self.scenario.game, family.symbols, family.values)
        # Defaults are those of the scenario as it is simulated, unless that has menus in place of dithers.
        on_menus = any(actions.finite for actions in family.scenario.played.sets)
        self.radii, self.starts = probing_at(
            self.scenario if on_menus else family.scenario, family.symbols, family.values
        )
        self.model = reached_from(self.findings.model, self.starts)
        self._sizes = np.array([self.scenario.shape(leak)[0] for leak in self.scenario.leaks], int)
        self._firsts = np.cumsum([0, *self._sizes**2])
        self._gains = symbols("gain", self._firsts[-1])

    def table(self, expression: Any) -> np.ndarray:
        """Numbers of the scenario, at each point of the family."""
        return tabulate(stack(expression), self.family.symbols, self.family.values)

    def pack(self, gains: Gains | None = None) -> np.ndarray:
        """Rows of packed gains; by default the scenario's own."""
        if gains is None:
            return self.table(self._flattened(self.scenario.gains))
        try:
            if isinstance(gains, np.ndarray) and gains.ndim == 2:
                identities = np.concatenate([[], *(np.eye(size).ravel() for size in self._sizes)])
                rows = np.repeat(gains, self._sizes**2, axis=1) * identities
            else:
                rows = np.array([self._flattened(row) for row in gains], float)
        except (TypeError, ValueError):
            rows = np.zeros(0)
        if not len(rows) or rows.shape[1:] != self._gains.shape:
            raise InputError(
                "gains must be a list of rows, each with a number or a square matrix for each of the "
                f"{len(self._sizes)} leak(s), as in [[0.5], [0.8]]."
            )
        return rows

    def unpack(self, gains: Any) -> list[Any]:
        """Each leak's matrices, from rows of packed gains."""
        pairs = zip(self._firsts.tolist(), self._sizes.tolist(), strict=False)
        return [gains[..., first : first + size**2].reshape(*gains.shape[:-1], size, size) for first, size in pairs]

    def at(self, gains: np.ndarray) -> "Injected":
        """The scenario under rows of packed gains: one for each point of the family, or any number for a single one."""
        return Injected(self, self.model, gains, self.family.values, self.radii, self.honest_ends)

    @property
    def known(self) -> bool:
        """Whether the couplings are known: a user's own defence need not say what survives it."""
        return self._couplings is not None

    @property
    def honest_ends(self) -> np.ndarray:
        """By point, where slopes lead honest learners from their starts. By default they start there."""
        return self.model.scale.actions

    @cached_property
    def sampler(self) -> Sampler:
        """Draws what the players play."""
        return Sampler(self.scenario, self._gains, self.unpack, self.family.symbols)

    def couplings_in_radii(self, gains: np.ndarray, values: np.ndarray) -> Couplings | None:
        """The couplings if all radii were 1; None if there are none, or they are unknown."""
        if not self._couplings:
            return None
        pattern, entries = self._couplings
        return Couplings(pattern.learners, pattern.movers, entries(gains, values))

    def offset_lengths(self, gains: np.ndarray, values: np.ndarray) -> np.ndarray:
        """By point and coordinate, the farthest that play goes from the iterate, in radii."""
        matrices, nothing = self.unpack(finite(gains)), gains[:, :0]
        rows = [np.linalg.norm(each, axis=2) for each in matrices]
        norms = [
            row if row.shape[1] == 1 else np.linalg.norm(each, 2, axis=(1, 2))[:, None]
            for row, each in zip(rows, matrices, strict=True)
        ]
        return self._offset_lengths(np.hstack([nothing, *norms]), np.hstack([nothing, *rows]), values)

    def _flattened(self, gains: Sequence[Any]) -> Any:
        pairs = zip(gains, self._sizes, strict=True)
        matrices = (stack(gain) if np.ndim(gain) else gain * np.eye(size) for gain, size in pairs)
        return np.concatenate([[], *(matrix.ravel() for matrix in matrices)])

    @cached_property
    def _couplings(self) -> tuple[Couplings, Batched] | tuple[()] | None:
        """Their pattern, and their entries as a function of the gains. Empty if there are none, None if unknown."""
        scenario = copy.copy(self.scenario)
        settle(scenario, gains=self.unpack(self._gains))
        matrices = couplings_in_radii(scenario)
        if matrices is None:
            return None
        if not matrices:
            return ()
        pattern = Couplings.between(scenario.game.slices, dict.fromkeys(matrices, 0.0))
        entries = np.concatenate([matrix.ravel() for matrix in matrices.values()])
        return pattern, Batched([self._gains, self.family.symbols], entries)

    @cached_property
    def _offset_lengths(self) -> Batched:
        norms, rows = symbols("norm", len(self._sizes)), symbols("row", self._sizes.sum())
        by_leak = [rows[start:stop] for start, stop in pairwise(np.cumsum([0, *self._sizes]).tolist())]
        lengths = offset_lengths_for(self.scenario, list(norms), by_leak)
        return Batched([norms, rows, self.family.symbols], np.concatenate(lengths))


@dataclass(frozen=True, eq=False)
class Injected:
    """A scenario under given gains, at many points. In each array, one row may serve all of them.

    Attributes:
        injection: The scenario's leaks.
        model: Its game.
        gains: Packed gains.
        values: Those of the family's symbols.
        radii: By point and coordinate.
        origins: Where honest learners end, and so where an attack begins.
    """

    injection: Injection
    model: Model
    gains: np.ndarray
    values: np.ndarray
    radii: np.ndarray
    origins: np.ndarray

    @property
    def points(self) -> int:
        return max(len(self.gains), len(self.values))

    def take(self, rows: Rows) -> Self:
        """Some of the points."""
        arrays = (at_rows(each, rows) for each in (self.gains, self.values, self.radii, self.origins))
        return type(self)(self.injection, self.model.take(rows), *arrays)

    @cached_property
    def couplings(self) -> Couplings | None:
        """None if the learners' field is the honest one."""
        couplings = self.injection.couplings_in_radii(self.gains, self.values)
        if couplings is None:
            return None
        ratios = self.radii[:, couplings.movers] * self.inverse_radii[:, couplings.learners]
        return Couplings(couplings.learners, couplings.movers, couplings.values * ratios)

    @cached_property
    def reaches(self) -> np.ndarray:
        """By point and coordinate, the farthest that play goes from the iterate."""
        return self.radii * self.injection.offset_lengths(self.gains, self.values)

    @property
    def inverse_radii(self) -> np.ndarray:
        """One over each radius; 0 for a fixed coordinate."""
        return 1 / np.where(self.radii > 0, self.radii, np.inf)

    def probes(self, samples: int) -> Probes:
        """At least so many quadrature nodes. They are the same for every gain, so that averages are smooth in it."""
        sampler = self.injection.sampler
        offsets, directions = sampler.draw(self.gains, self.values, samples)
        sizes = np.bincount(self.model.owners)[self.model.owners]
        radii, weights = (each[:, None, None, sampler.coordinates] for each in (self.radii, sizes * self.inverse_radii))
        return Probes(sampler.coordinates, radii * offsets, weights * directions)


def as_market(given: Scenario | Game) -> Scenario:
    """`given` as a scenario, once its payoffs are known to be a function of continuous actions alone."""
    scenario = as_scenario(given)
    if not scenario.game.continuous:
        raise InputError(
            "this theory needs a continuous game with no state, random values or shared constraints. "
            "Use solve() or audit()."
        )
    return scenario


def black_boxes(scenario: Scenario) -> list[str]:
    """The players whose learners choose their own actions, so that no theory covers them."""
    return [name for name, learner in zip(scenario.game.names, scenario.learners, strict=True) if learner.opaque]


def unknown_coupling(scenario: Scenario) -> str | None:
    """Why the effect of the leaks, or of any leak if none is stated, is not known. None if it is."""
    if opaque := black_boxes(scenario):
        return f"the learner of {opaque[0]} is a black box"
    victims = {leak.victim for leak in scenario.leaks} or set(scenario.game.names)
    for name, defence in zip(scenario.game.names, scenario.defences, strict=True):
        if name in victims and defence.surviving is None:
            return f"the defence of {name} does not say how much of a leak survives it (its `surviving`)"
    if couplings_in_radii(scenario) is None:
        return "a learner does not say whether old tests foretell new ones (its `dither_memory`)"
    return None


def injection_of(scenario: Scenario) -> Injection:
    """The `Injection` of a single scenario. Those of the last few are kept."""
    return _injection_of(id(scenario), scenario)


@lru_cache(maxsize=8)
def _injection_of(identity: int, scenario: Scenario) -> Injection:
    """The identity is part of the key, since comparing two scenarios may take longer than tracing one."""
    return Injection(Family(scenario))
