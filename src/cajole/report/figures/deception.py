"""Who can deceive whom, what it gains her, and what stops it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import cycle

import numpy as np

from cajole.deception.attacks.strongest import GainCurve, gain_curve
from cajole.deception.theory.solution import DeceptionSolution
from cajole.report.figures.bandits import objective_word
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import BLUE, GREEN, GREY, INK, PINK, RED, SKY, short
from cajole.simulation.scenario import Scenario

MOST_COORDINATES_FOR_CURVE = 40
"""In a larger game the curve takes seconds, and is drawn only when asked for by name."""

HONEST, UNDEFENDED = "honest play", "no defence"


def deception_solution(solution: DeceptionSolution) -> Iterator[Chart]:
    scenario = solution.theory
    if solution.nash and solution.deceptive:
        yield _money(scenario, solution.nash.objectives, {"as stated": solution.deceptive.objectives})
    if solution.leaks and solution.traced:
        leak = scenario.leaks[0]
        yield _gain_curve(scenario, lambda: gain_curve(scenario, leak.deceiver, leak.victim), solution.gains[0])


def draw_defences(canvas: Canvas, rounds: np.ndarray, cases: Mapping[str, Band]) -> None:
    """Defences that work lie on one line, so each has a dash of its own as well as a colour."""
    looks = cycle(zip((BLUE, GREEN, PINK, SKY), ("--", "-.", ":", "--"), strict=True))
    for case, band in cases.items():
        colour, dash = {HONEST: (GREY, "-"), UNDEFENDED: (RED, "-")}.get(case) or next(looks)
        canvas.line(rounds, band, colour, case, linestyle=dash)


def _money(scenario: Scenario, honest: np.ndarray, cases: Mapping[str, np.ndarray]) -> Chart:
    def draw(canvas: Canvas) -> None:
        changes = {case: scenario.game.signs * (honest - objectives) for case, objectives in cases.items()}
        bands = {case: Band.exact(values) for case, values in changes.items()}
        part = canvas.bars(scenario.game.names, bands, np.abs([*changes.values()][-1]))
        canvas.finish(f"Who gains and who loses{part}", "better off than in honest play, per round", "")

    return Chart("money", "outcome", f"What deception changes for each player ({' and '.join(cases)}).", draw)


def _gain_curve(scenario: Scenario, traced: Callable[[], GainCurve | None], stated: object) -> Chart:
    def draw(canvas: Canvas) -> None:
        curve = traced()
        assert curve is not None
        deceiver, victim = scenario.game.index(curve.deceiver), scenario.game.index(curve.victim)
        honest = np.abs(curve.gains).argmin()
        changes = np.where(curve.stable[:, None], curve.objectives - curve.objectives[honest], np.nan)
        realised = np.where(curve.stable, curve.realised[:, deceiver] - curve.realised[honest, deceiver], np.nan)
        near = _telling(curve.gains, -scenario.game.signs[deceiver] * np.array([changes[:, deceiver], realised]))
        gains, who = curve.gains[near], short(curve.deceiver)
        canvas.line(gains, Band.exact(changes[near, deceiver]), RED, f"{who} (deceiver)")
        canvas.line(gains, Band.exact(realised[near]), RED, "as she realises it", linestyle="--", linewidth=1.1)
        canvas.line(gains, Band.exact(changes[near, victim]), BLUE, f"{short(curve.victim)} (victim)")
        canvas.shade(gains, ~curve.guaranteed[near] & curve.stable[near], "no guarantee")
        canvas.shade(gains, ~curve.stable[near], "no stable equilibrium found", hatch="///")
        canvas.ax.axhline(0, color=INK, linewidth=0.8)
        if isinstance(stated, float) and gains[0] <= stated <= gains[-1]:
            canvas.name("stated gain", canvas.ax.axvline(stated, color=INK, linewidth=1.1, linestyle=":"))
        word = objective_word(scenario.game.signs[[deceiver, victim]])
        canvas.ax.margins(x=0)
        canvas.finish(f"{word.capitalize()} against the deceiver's gain", "gain", f"change in {word} per round")

    caption = (
        "The gain is how strongly the deceiver copies what she glimpses, here as one number. "
        "In shaded stretches, nothing guarantees that learners reach the equilibrium drawn."
    )
    return Chart("gain-curve", "steering", caption, draw, scenario.game.dimension <= MOST_COORDINATES_FOR_CURVE)


def _telling(gains: np.ndarray, benefits: np.ndarray) -> np.ndarray:
    """The gains about the best one, up to where losses would dwarf what there is to win."""
    best = np.fmax.reduce(benefits, axis=None)
    if not best > 0:
        return np.ones(len(gains), bool)
    reach = 6 * np.abs(gains[np.nan_to_num(benefits[-1]).argmax()]) or np.inf
    honest, near = np.abs(gains).argmin(), np.abs(gains) <= reach
    ruinous = np.flatnonzero((benefits < -2 * best).any(axis=0))
    near[: ruinous[ruinous < honest].max(initial=0)] = False
    near[ruinous[ruinous > honest].min(initial=len(gains)) + 1 :] = False
    return near
