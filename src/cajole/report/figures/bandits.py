"""Bandit learners over the rounds, beside the points that theory gives them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cajole.deception.theory.equilibrium import deceptive_equilibria, honest_equilibrium
from cajole.deception.theory.error_law import error_law
from cajole.deception.theory.injection import unknown_coupling
from cajole.deception.theory.rest_point import rest_points
from cajole.equilibria.continuous.nash import model_of
from cajole.errors import CajoleError
from cajole.leaks.leak import settled_leaks
from cajole.report.figures.canvas import Band, Canvas, Chart, thinned
from cajole.report.figures.style import BLUE, INK
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

MOST_COORDINATES_FOR_REST = 100
"""Beyond this the rest point takes longer than a figure should."""


def deception_simulation(simulation: Runs) -> Iterator[Chart]:
    scenario = simulation.known_scenario
    play = Play(simulation, scenario and scenario.on_convex_sets())
    yield from play.charts("")
    caption = "What each player really got, tests included, averaged between one recorded round and the next."
    yield Chart("objectives", "outcome", caption, play.objectives)
    if len(simulation["leak"]):
        yield Chart("gains", "steering", "The gain of each deceiver who adapts hers as she plays.", play.gains)


@dataclass(frozen=True, eq=False)
class Play:
    """A simulation, and its scenario if that is at hand. A point that theory cannot give is NaN."""

    simulation: Runs
    scenario: Scenario | None

    def charts(self, occasion: str) -> Iterator[Chart]:
        caption = (
            f"The mean action over the runs{occasion}. Where theory gives them, honest learners end near the dotted "
            "lines and deceived ones near the dashed."
        )
        yield Chart("trajectories", "evidence", caption, self.trajectories)
        if self.simulation.runs > 1 or self._settled:
            caption = f"How fast the learners settle{occasion}. While the line falls, more rounds would help."
            yield Chart("error", "evidence", caption, self.error)

    def trajectories(self, canvas: Canvas) -> None:
        band = Band.of_runs(self.simulation["action"][:, self._marks])
        draw_trajectories(canvas, self._rounds, band, self.simulation["coordinate"].tolist(), *self._equilibria)
        canvas.finish("Where the learners go", "round", "action")

    def objectives(self, canvas: Canvas) -> None:
        simulation, (nash, deceptive) = self.simulation, self._equilibria
        lengths = np.diff(simulation["round"], prepend=0)[:, None]
        totals = np.add.reduceat(simulation["objective"] * lengths, np.r_[0, self._marks[:-1] + 1], axis=1)
        band = Band.of_mean(totals / np.diff(self._rounds, prepend=0)[:, None])
        levels = np.full((2, len(simulation["player"])), np.nan)
        for row, point in enumerate((nash, deceptive)):
            if self.scenario and np.isfinite(point).all():
                levels[row] = model_of(self.scenario.game).objectives(point[None])[0]
        draw_trajectories(canvas, self._rounds, band, simulation["player"].tolist(), *levels)
        canvas.finish("What the players get", "round", f"{objective_word(simulation['sign'])} per round")

    def gains(self, canvas: Canvas) -> None:
        band = Band.of_runs(self.simulation["gain"][:, self._marks])
        canvas.lines(self._rounds, band, self.simulation["leak"].tolist(), np.abs(band.middle[-1]))
        canvas.logarithmic("x")
        canvas.finish("The deceivers' gains", "round", "gain")

    def error(self, canvas: Canvas) -> None:
        actions, scenario = self.simulation["action"][:, self._marks], self._settled
        target, point = "their mean", actions.mean(axis=0) if len(actions) > 1 else actions[0, -1]
        law = None
        if scenario and scenario.game.dimension <= MOST_COORDINATES_FOR_REST:
            if (rest := rest_points(scenario)).converged[0]:
                target, point = "the rest point", rest.actions[0]
                with suppress(CajoleError):
                    law = error_law(self.scenario or scenario, point).mean_square(1) / self._rounds
        elif len(actions) == 1:
            target = "the last action"
        draw_error(canvas, self._rounds, Band.of_mean(((actions - point) ** 2).sum(axis=-1)), law)
        canvas.finish(f"Distance of the runs from {target}", "round", "mean squared distance")

    @cached_property
    def _marks(self) -> np.ndarray:
        return thinned(self.simulation["round"])

    @property
    def _rounds(self) -> np.ndarray:
        return self.simulation["round"][self._marks]

    @cached_property
    def _settled(self) -> Scenario | None:
        """The scenario with its gains where they ended, if theory covers it."""
        if self.scenario is None or self.scenario.game.obstacle or unknown_coupling(self.scenario):
            return None
        return replace(self.scenario, leaks=settled_leaks(self.scenario.leaks, self.simulation["gain"]))

    @cached_property
    def _equilibria(self) -> np.ndarray:
        """The Nash equilibrium and the deceptive one."""
        points = np.full((2, len(self.simulation["coordinate"])), np.nan)
        if self.scenario and not self.scenario.game.obstacle:
            points[0] = nash.actions if (nash := honest_equilibrium(self.scenario)) else np.nan
        if self._settled and self._settled.leaks:
            points[1] = deceptive_equilibria(self._settled).actions[0]
        return points


def draw_trajectories(
    canvas: Canvas, rounds: np.ndarray, band: Band, names: Sequence[str], nash: np.ndarray, deceptive: np.ndarray
) -> None:
    """Lines against both equilibria. Of many, those are named that deception moves most, or else that moved most."""
    shift = np.nan_to_num(deceptive - nash)
    colours = canvas.lines(rounds, band, names, np.abs(shift if shift.any() else band.middle[-1] - band.middle[0]))
    canvas.levels(nash, colours, "Nash equilibrium", ":")
    canvas.levels(deceptive, colours, "deceptive equilibrium", "--")
    # At first, runs scatter over all that is allowed. The view is of where their means go.
    shown = slice(None) if not canvas.only else list(colours)
    seen = np.vstack([band.middle, band.low[-1:], band.high[-1:], nash, deceptive])[:, shown]
    if margin := 0.1 * (np.nanmax(seen) - np.nanmin(seen)):
        canvas.ax.set_ylim(np.nanmin(seen) - margin, np.nanmax(seen) + margin)
    canvas.logarithmic("x")


def draw_error(canvas: Canvas, rounds: np.ndarray, squares: Band, law: np.ndarray | None) -> None:
    # What is zero but for rounding would stretch a logarithmic axis over thirty decades.
    top = squares.middle.max()
    seen = squares.middle >= 1e-14 * top
    floored = replace(squares, low=np.maximum(squares.low, squares.middle / 10))
    canvas.line(rounds[seen], floored[seen], BLUE, "simulated")
    if law is not None and (near := (law > 1e-14 * top) & (law < 3 * top)).any():
        canvas.line(rounds[near], Band.exact(law[near]), INK, "law for many rounds", linestyle="--", linewidth=1.1)
    canvas.logarithmic("xy" if top > 0 else "x")


def objective_word(signs: np.ndarray) -> str:
    return "cost" if (signs > 0).all() else "payoff" if (signs < 0).all() else "cost or payoff"
