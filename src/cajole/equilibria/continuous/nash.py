"""The Nash equilibria of a continuous game, each confirmed by every player's best reply over her whole set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, is_symbolic, lift
from cajole.equilibria.continuous.batch import at_rows
from cajole.equilibria.continuous.continuum import extent_of
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.quadratic import is_convex
from cajole.equilibria.continuous.replies import FARTHEST, best_replies, on_jumps
from cajole.equilibria.continuous.scale import near
from cajole.equilibria.continuous.search import HELD, SAME, Findings, search
from cajole.equilibria.continuous.stability import Stability, feels_slopes, follow_flow
from cajole.equilibria.continuous.traced import build_model, single_model
from cajole.equilibria.continuous.variational import Inequality
from cajole.errors import SolverError
from cajole.games.continuous import ContinuousGame, as_continuous, point_in_words
from cajole.games.game import Game, HasGame

GAMES_KEPT = 4
"""An audit solves the same few games again and again, so the results for the latest so many are kept."""
MOST_COORDINATES_NAMED = 6
"""A message names no more of a profile, so that it stays short."""
MOST_TRACED = 6
"""Whether an equilibrium lies on a continuum is worked out for so many. The rest are listed as points."""

StabilityWord = Literal["stable", "unstable", "degenerate", "unknown"]


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A profile from which nobody moves, with what it is worth.

    Attributes:
        actions: By coordinate.
        objectives: Each player's cost or payoff, with the sign that it was written in.
        quantities: The game's named quantities.
        residual: How far the slopes would still move it, as a share of the game's scale.
        stability: What learners who follow slopes do nearby. They return to a "stable" one, or to its continuum, and
            leave an "unstable" one. First order does not decide a "degenerate" one. It is "unknown" where a jump and
            not the slopes holds the equilibrium, so that only simulation can tell.
        on_boundary: By coordinate, whether it is on the edge of its set.
        extent: None if the equilibrium is isolated. If it is one of a continuum, the lowest and the highest value of
            each coordinate over that, of shape (coordinates, 2), with NaN where it was not worked out.
    """

    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray
    residual: float
    stability: StabilityWord
    on_boundary: np.ndarray
    extent: np.ndarray | None = None

    @classmethod
    def at(
        cls, model: Model, problem: Inequality, actions: np.ndarray, verdict: int, extent: np.ndarray | None = None
    ) -> Self:
        """The solution `actions` of a single game's `problem`, whose `Stability` or `HELD` is the `verdict`."""
        words: dict[int, StabilityWord] = {
            HELD: "unknown",
            Stability.UNSTABLE: "unstable",
            Stability.UNDAMPED: "degenerate",
            Stability.NEUTRAL: "degenerate" if extent is None else "stable",
            Stability.STABLE: "stable",
        }
        here = actions[None]
        return cls(
            actions=actions.copy(),
            objectives=model.objectives(here)[0],
            quantities=model.quantities(here)[0],
            residual=float(problem.residuals(here)[0]) if verdict != HELD else 0.0,
            stability=words[verdict],
            on_boundary=problem.region.touches(here)[0],
            extent=extent,
        )


@dataclass(frozen=True, eq=False)
class ContinuousEquilibria:
    """All that were found of a game's Nash equilibria in pure actions.

    Attributes:
        found: The stable ones first; then those on fewer bounds; then those that are best for the players together.
            A continuum is listed once, by the member nearest zero where its members differ only by flat directions.
        complete: Whether it is proved that there are no others.
        proved: Whether convexity proves each to be an equilibrium. If not, a search of each player's set confirmed it.
        reason: Why there is none to show, or None if there is.
    """

    found: Sequence[Equilibrium]
    complete: bool
    proved: bool
    reason: str | None

    @property
    def first(self) -> Equilibrium | None:
        """The one that learners start from by default, or None."""
        return self.found[0] if self.found else None


def nash_equilibria(game: Game | HasGame) -> ContinuousEquilibria:
    """The Nash equilibria of a game. Finding none is an answer, and raises nothing.

    Payoffs are defined at each, and no player was found to have a better reply anywhere in her set, bounds and jumps
    included.

    Args:
        game: A continuous game, or a scenario of one. That counts net of its payments, and without its leaks or grid.

    Returns:
        Those that were found, with their stability, or else the reason why none was.
    """
    return _equilibria_of(as_continuous(game))


@lru_cache(maxsize=GAMES_KEPT)
def _equilibria_of(game: ContinuousGame) -> ContinuousEquilibria:
    findings = _findings_of(game)
    model = findings.model
    found: list[Equilibrium] = []
    for place, (actions, verdict) in enumerate(zip(findings.equilibria.actions, findings.verdicts, strict=True)):
        covered = any(_lies_in(actions, each.extent, model) for each in found)
        if covered and verdict != Stability.STABLE:
            continue
        local = model.with_scale(findings.equilibria.scale.take(slice(place, place + 1)))
        extent = extent_of(local, actions) if len(found) < MOST_TRACED else None
        # An isolated equilibrium may lie within the ranges of a continuum that bends around it.
        if covered and extent is not None:
            continue
        found.append(Equilibrium.at(local, local.inequality(), actions, verdict, extent))
    complete = bool(findings.complete[0])
    reason = None if found else _why_none(model, complete)
    return ContinuousEquilibria(found, complete, bool(is_convex(model)[0]), reason)


def require_nash(game: ContinuousGame) -> np.ndarray:
    """The actions at the first of `nash_equilibria`.

    Raises:
        SolverError: If there is none, with the reason.
    """
    findings = _findings_of(game)
    if not len(findings.verdicts):
        raise SolverError(f"{nash_equilibria(game).reason} Simulate the game instead.")
    return findings.equilibria.actions[0].copy()


def model_of(game: ContinuousGame) -> Model:
    """The model of a game of plain numbers, with its scale near its first equilibrium, or where best replies lead."""
    return _findings_of(game).model


def search_family(game: ContinuousGame, parameters: Symbolic, values: np.ndarray) -> Findings:
    """The search at each point of a family: a game that holds the symbols `parameters`, and a row of their `values`.

    Where the game is the same at all points, as in a sweep over leaks, it is searched once, and the findings are of
    a single point.
    """
    if not parameters.size:
        return _findings_of(game)
    return _findings_of_family(game, _Same(parameters), np.asarray(values, float).tobytes())


def reached_from(model: Model, starts: np.ndarray) -> Model:
    """The model with its scale near where honest learners go from `starts`, by point, if that is somewhere else."""
    scale, problem = model.scale, model.inequality()
    starts, ends = (each.copy() for each in np.broadcast_arrays(starts, scale.actions))
    rows = np.flatnonzero((starts != ends).any(axis=1))
    if not (model.steady and rows.size):
        return model
    found = problem.solve(follow_flow(model, problem, starts[rows], rows), rows, persistent=False).actions
    moved = (np.abs(found - ends[rows]) > SAME * at_rows(scale.lengths, rows)).any(axis=1)
    moved[moved] = feels_slopes(model, problem, found[moved], rows[moved])
    ends[rows[moved]] = found[moved]
    return near(model, ends) if moved.any() else model


@lru_cache(maxsize=GAMES_KEPT)
def _findings_of(game: ContinuousGame) -> Findings:
    return search(single_model(game))


@lru_cache(maxsize=2)
def _findings_of_family(game: ContinuousGame, parameters: "_Same", values: bytes) -> Findings:
    numbers = [[actions.lower, actions.upper, actions.centre, actions.room] for actions in game.sets]
    if not is_symbolic(numbers):
        with np.errstate(all="ignore"):
            if game.obstacle or not is_symbolic([game.objectives(game.centre), game.measure(game.centre)]):
                return _findings_of(game)
    model = build_model(game, parameters.symbols, np.frombuffer(values).reshape(-1, parameters.symbols.size))
    # In a sweep over a game's parameter and a leak's, many points have one game.
    read = model.values[:, _parameters_read(game, parameters.symbols)]
    _, firsts, copies = np.unique(read, axis=0, return_index=True, return_inverse=True)
    return search(model.take(firsts)).repeated(model, copies.ravel())


def _parameters_read(game: ContinuousGame, parameters: Symbolic) -> list[bool]:
    """For each of `parameters`, whether a payoff or an action set holds it."""
    if game.obstacle:
        return [True] * parameters.size
    profile, objectives, _ = game.traced
    nearest = [actions.project(profile[own]) for actions, own in zip(game.sets, game.slices, strict=True)]
    held = {each.element_hash() for each in casadi.symvar(lift(np.concatenate([objectives, *nearest])).column)}
    return [each.element_hash() in held for each in casadi.vertsplit(parameters.column)]


@dataclass(frozen=True, eq=False)
class _Same:
    """Symbols as a key of a cache. They are equal only to themselves, and their own `==` makes an expression."""

    symbols: Symbolic

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.symbols is self.symbols

    def __hash__(self) -> int:
        return id(self.symbols)


def _lies_in(actions: np.ndarray, extent: np.ndarray | None, model: Model) -> bool:
    if extent is None:
        return False
    margins = 2 * SAME * model.region.units[0]
    return not ((actions < extent[:, 0] - margins) | (actions > extent[:, 1] + margins)).any()


def _why_none(model: Model, complete: bool) -> str:
    """The reason, from the candidate that came nearest, which is where `model` has its scale."""
    game, actions = model.game, model.scale.actions
    if not model.steady:
        return (
            "The costs do not give the same value each time, so they have no equilibrium to solve for. Write their "
            "mean, and give the scenario a `noise`."
        )
    verdict = "The game has no Nash equilibrium" if complete else "No Nash equilibrium was found"
    replies = best_replies(model, actions)
    where = point_in_words(game.coordinates, actions[0], MOST_COORDINATES_NAMED)
    if np.isnan(replies.gains).any():
        player = int(np.isnan(replies.gains[0]).argmax())
        return f"{verdict}: at {where}, the {game.objective_name(player)} of {game.names[player]} is undefined."
    player = int((replies.gains[0] / np.maximum(model.scale.stakes[0], np.finfo(float).tiny ** 0.5)).argmax())
    own, name, reply = game.slices[player], game.names[player], replies.actions[0]
    if (np.abs(reply - actions[0]) >= FARTHEST / 2 * model.region.units[0])[own].any():
        return f"{verdict}: {name} gains without limit by going ever further. Give her actions a bound."
    moved = np.where(model.owners == player, reply, actions[0])
    beside = "at or just beside" if on_jumps(model, moved[None])[0, own].any() else "at"
    best_reply = point_in_words(game.coordinates[own], reply[own], MOST_COORDINATES_NAMED)
    return (
        f"{verdict} in pure actions. Nearest to one is {where}, and there {name} gains {replies.gains[0, player]:.4g} "
        f"by leaving for her best reply, {beside} {best_reply}. A game may have none "
        "if a cost jumps, or is not convex in its player's own action."
    )
