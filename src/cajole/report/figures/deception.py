"""Who can deceive whom, what it gains her, and what stops it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from cajole.deception.attacks.strongest import GainCurve, gain_curve
from cajole.deception.audit.result import DeceptionAudit
from cajole.deception.audit.trials import Trial
from cajole.deception.theory.solution import DeceptionSolution
from cajole.report.figures.bandits import Play, objective_word
from cajole.report.figures.canvas import MOST_LABELS, Band, Canvas, Chart, thinned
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


def deception_audit(audit: DeceptionAudit) -> Iterator[Chart]:
    scenario, outcomes = audit.scenario, audit.outcomes
    cases = {"as stated": "stated", "worst case": "worst_case"}
    if changed := {case: outcomes[name].objectives for case, name in cases.items() if name in outcomes}:
        yield _money(scenario, outcomes["nash"].objectives, changed)
    if audit.threats:
        caption = "What each deceiver (row) gains per round from each victim (column). Grey pairs were not judged."
        yield Chart("threats", "steering", caption, partial(_threats, audit), featured=len(audit.threats) > 1)
    if audit.strongest and not audit.missing_theory:
        ends = audit.strongest.leak.deceiver, audit.strongest.leak.victim
        stated = [each.gain for each in audit.threats if (each.deceiver, each.victim, each.basis) == (*ends, "stated")]
        yield _gain_curve(scenario, lambda: audit.curve, stated[0] if stated else None)

    shown = next((each for each in audit.evidence if each.confirmed), audit.evidence[0] if audit.evidence else None)
    trial = shown.trial if shown else audit.stated or audit.probe or audit.honest
    leaks = trial.scenario.leaks
    occasion = f", while {leaks[0].deceiver} tries to steer {leaks[0].victim}" if len(leaks) == 1 else ""
    yield from Play(trial.simulation, trial.scenario).charts(occasion)
    if shown and audit.defences:
        caption = (
            "How far the victim is moved from honest play (0) to where the attack takes her (100). Even with no "
            "control left, a deceiver who keeps trying plays differently, and that can still move the victim."
        )
        runs = {HONEST: audit.honest, UNDEFENDED: trial} | {each.defence.name: each.trial for each in audit.defences}
        yield Chart("defences", "defences", caption, partial(_defences, runs))
        benefits = {UNDEFENDED: shown.benefit} | {each.defence.name: each.benefit for each in audit.defences}
        means, errors = np.array([(each.mean, each.error) for each in benefits.values()]).T
        caption = "What the deceiver still gains, as realised. Below zero, trying costs her more than it brings."
        yield Chart("benefits", "defences", caption, partial(_benefits, [*benefits], Band.of_errors(means, errors)))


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


def _threats(audit: DeceptionAudit, canvas: Canvas) -> None:
    names = audit.scenario.game.names
    positions, benefits = {name: place for place, name in enumerate(names)}, np.full((len(names),) * 2, np.nan)
    for threat in reversed(audit.threats):
        benefits[positions[threat.deceiver], positions[threat.victim]] = threat.benefit
    sizes = np.nan_to_num(np.abs(benefits), nan=-1)
    rows, columns = (canvas.chosen(names, sizes.max(axis=axis), MOST_LABELS) for axis in (1, 0))
    deceivers, victims = ([names[place] for place in places] for places in (rows, columns))
    canvas.heat_map(benefits[np.ix_(rows, columns)], deceivers, victims, "the deceiver's benefit")
    part = f" ({len(rows)} of {len(names):,})" if len(rows) < len(names) else ""
    canvas.finish(f"Who can steer whom{part}", "victim", "deceiver")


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


def _defences(trials: Mapping[str, Trial], canvas: Canvas) -> None:
    honest, attacked = trials[HONEST], trials[UNDEFENDED]
    own = attacked.owners == attacked.scenario.ends(attacked.scenario.leaks[0])[1]
    marks, shift = thinned(honest.simulation["round"]), (attacked.destination - honest.destination) * own
    weights = 100 * shift / (shift @ shift or 1.0)
    shares = {
        case: Band.of_mean((trial.simulation["action"][:, marks] - honest.destination) @ weights)
        for case, trial in trials.items()
    }
    draw_defences(canvas, honest.simulation["round"][marks], shares)
    for trial in trials.values():
        if trial.predicted:
            share = (trial.destination - honest.destination) @ weights
            canvas.ax.plot(1, share, "<", color=INK, transform=canvas.ax.get_yaxis_transform(), clip_on=False)
            canvas.key("where theory ends", marker="<", linestyle="")
    ends = [0, 100, *(band.middle[-1] for band in shares.values())]
    canvas.ax.set_ylim(min(ends) - 60, max(ends) + 40)
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    canvas.logarithmic("x")
    canvas.finish("The victim under each defence", "round", "moved, in % of the attack")


def _benefits(cases: Sequence[str], benefits: Band, canvas: Canvas) -> None:
    canvas.bars(cases, {"": benefits}, benefits.middle)
    canvas.finish("What is left for the deceiver", "her benefit per round", "")
