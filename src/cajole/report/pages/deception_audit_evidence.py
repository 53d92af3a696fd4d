"""The second half of a continuous game's audit: simulation beside theory, the defences, and what is assumed."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cajole.deception.audit.defences import SLIGHT, DefenceTrial
from cajole.deception.audit.result import LARGE_GAME, DeceptionAudit
from cajole.deception.audit.trials import Estimate, Evidence, Trial
from cajole.leaks.defences import Defence
from cajole.leaks.leak import operator_norm
from cajole.report.page import Claim, Section, Table, estimate, mean, number
from cajole.report.pages.deception_simulation import radius_text

MOST_COORDINATES_SHOWN, MOST_NAMES_SHOWN = 4, 4

ADVICE = {
    "refresh": "drawing each test again after it may have leaked",
    "mask": "flipping the sign of each test at random after it may have leaked",
    "delay": "making the leak arrive a round late",
}
AGREEMENT = {
    "agrees": "The runs ended within the allowed gap of the rest point",
    "unsettled": "The runs are too scattered, or still moving too much, to say where they will end",
    "disagrees": "The runs ended away from the rest point",
}
SITUATIONS = {"nash": "honest play", "stated": "the stated leaks", "worst_case": "the worst case"}


def gain_text(gain: Any) -> str:
    return f"matrix, size {number(operator_norm(np.array(gain)), 3)}" if np.ndim(gain) else number(float(gain), 4)


def listed(words: Sequence[str], joint: str = "and") -> str:
    """Words as a sentence lists them, cut short if there are many."""
    if len(words) > MOST_NAMES_SHOWN:
        return f"{', '.join(words[:MOST_NAMES_SHOWN])} {joint} {len(words) - MOST_NAMES_SHOWN:,} more"
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def evidence(audit: DeceptionAudit) -> Section:
    simulation = audit.honest.simulation
    attacks = {
        "milder" if place else "worst case": each
        for place, each in enumerate(audit.evidence)
        if each.confirmed or not place
    }
    trials = {"honest": audit.honest, "as stated": audit.stated, "probed": audit.probe}
    trials |= {label: each.trial for label, each in attacks.items()}
    rows = []
    for label, trial in trials.items():
        if trial:
            shown = attacks[label].trial if label in attacks else next((each.trial for each in attacks.values()), trial)
            players = sorted(shown.scenario.ends(shown.scenario.leaks[0])) if shown.scenario.leaks else [0]
            judged = attacks and trial is not audit.stated
            allowance = trial.allowance(shown.destination - audit.honest.destination if judged else None)
            rows += [["" if place else label, *row] for place, row in enumerate(_compared(trial, players, allowance))]
    caption = (
        f"Means ± standard errors over {simulation.runs:,} run(s) of {simulation.rounds:,} rounds. Theory is the rest "
        "point, which probing moves a little from the equilibrium. Runs of finite length stop short of it, so the gap "
        "allowed is their error, their spread and how far they were still moving."
    )
    blocks: list[Table | Claim] = [Table(["play", "", "theory", "simulation", "gap allowed"], rows, caption)]
    blocks += [_weighed(label, each, audit) for label, each in attacks.items()]
    if audit.probe and audit.threats:
        agreement = audit.probe.agreement() if audit.probe.predicted else "unsettled"
        text = f"Every victim was attacked at once. {AGREEMENT[agreement]}."
        blocks.append(Claim("estimated" if agreement == "agrees" else "unknown", text))
    if audit.stated and audit.stated.predicted and (agreement := audit.stated.agreement()) != "agrees":
        blocks.append(Claim("unknown", f"The leaks were also simulated as stated. {AGREEMENT[agreement]}."))
    return Section("evidence", "Theory beside simulation", blocks)


def _compared(trial: Trial, players: Iterable[int], allowance: np.ndarray) -> list[list[str]]:
    """Rows for these players' actions and realised objectives."""
    game, simulation, rows = trial.scenario.game, trial.simulation, []

    def add(label: str, samples: np.ndarray, part: str, index: int) -> None:
        theory = getattr(trial.predicted, part)[index] if trial.predicted else np.nan
        simulated = mean(samples[:, index])
        gap = number(allowance[index], 2) if part == "actions" and trial.predicted else ""
        rows.append([label, number(theory), simulated, gap])

    for player in players:
        for index in range(game.dimension)[game.slices[player]][:MOST_COORDINATES_SHOWN]:
            add(f"action {game.coordinates[index]}", simulation.final_actions, "actions", index)
    for player in players:
        label = f"realised {'cost' if game.signs[player] > 0 else 'payoff'} of {game.names[player]}"
        add(label, simulation.realised_objectives, "objectives", player)
    return rows


def _weighed(label: str, found: Evidence, audit: DeceptionAudit) -> Claim:
    leak = found.trial.scenario.leaks[0]
    attack = "In the worst case" if label == "worst case" else f"On {leak.victim} with the gain {gain_text(leak.gain)}"
    ended = AGREEMENT[found.agreement]
    origin, victim = audit.honest.destination, audit.scenario.game.index(leak.victim)
    way = found.trial.progress(origin, (found.trial.destination - origin) * (found.trial.owners == victim)).mean
    if found.agreement == "agrees" and way < 0.975:
        ended += f", and {leak.victim} had come {way:.0%} of the way from honest play"
    if audit.missing_theory:
        ended = (
            f"The action of {leak.victim} {'moved clearly' if found.agreement == 'agrees' else 'did not clearly move'}"
        )
    clear = "" if found.benefit.positive else ", which is not clearly above zero"
    text = f"{attack}, {leak.deceiver} gained {_text(found.benefit)} a round{clear}. {ended}."
    return Claim("estimated" if found.confirmed else "unknown", text)


def defences(audit: DeceptionAudit) -> Section:
    if not audit.defences:
        return Section("defences", "What stops it", [])
    leak = audit.defences[0].trial.scenario.leaks[0]
    rows = [
        [
            each.defence.name,
            each.outcome,
            f"{each.remains.mean:z.1%} ± {each.remains.error:.1%}".replace("nan%", "-"),
            _text(each.benefit),
            _why(each, leak.source),
        ]
        for each in audit.defences
    ]
    caption = f"Each was simulated with {leak.victim} defending against {leak.deceiver}, on this scenario's learners."
    blocks: list[Table | Claim] = [
        Table(["defence", "outcome", "steering left", "deceiver gains", "why"], rows, caption)
    ]
    if audit.recommended:
        ways = listed([f"{ADVICE[name]} ({name})" for name in audit.recommended], "or")
        text = f"{leak.victim} is protected by {ways}. Do it in every round: a larger gain undoes a partial defence."
        blocks.append(Claim("estimated", text))
    else:
        blocks.append(Claim("unknown", "No defence was seen to work, so none is recommended."))
    working = [each for each in audit.defences if each.outcome == "works"]
    if working and abs(working[0].displaced.mean) > 2 * SLIGHT:
        change = working[0].victim_benefit.mean
        text = (
            f"Injecting also narrows the range of {leak.deceiver}, and {leak.victim} answers that. While it goes on, "
            f"she stays {abs(working[0].displaced.mean):.0%} of the attack's distance from her honest action, and "
            f"{'gains' if change > 0 else 'loses'} {number(abs(change), 3)} a round."
        )
        blocks.append(Claim("estimated", text))
    if any(each.benefit.positive for each in working):
        text = (
            f"What {leak.deceiver} still gains comes from playing noisily or in a narrower range, which needs no leak."
        )
        blocks.append(Claim("estimated", text))
    return Section("defences", "What stops it", blocks)


def _why(tried: DefenceTrial, source: str) -> str:
    if tried.outcome == "works":
        return "the leak foretells nothing"
    if tried.outcome == "unclear":
        return "the runs cannot tell"
    if tried.defence.lag:
        return "old tests foretell new ones" + "; she retunes her gain" * tried.adapted
    return "the leak is of the played action" if source == "played" else "the steering went on"


def _text(figure: Estimate) -> str:
    return estimate(figure.mean, figure.error)


def assumptions(audit: DeceptionAudit) -> Section:
    scenario, game = audit.scenario, audit.scenario.game
    blocks: list[str | Claim | Table] = [*_guarantees(audit), *_constants(audit)]
    if audit.missing_theory:
        text = f"This audit rests on simulation alone, because {audit.missing_theory}. It lacks the equilibria, the "
        blocks.append(Claim("unknown", f"{text}search over matrix gains, the test of immunity and every guarantee."))
    if slow := (audit.stated or audit.honest).simulation.slow_path:
        blocks.append(f"The simulation took the slow path, round by round, because {slow}.")
    if audit.restarted:
        text = "Honest learners that started in the middle of their ranges did not reach the equilibrium, so every "
        blocks.append(Claim("estimated", f"{text}simulation here starts at it."))
    if scenario.leaks:
        blocks.append("Only the stated leaks were judged. Remove them to have every pair of players judged.")
    nash, honest = audit.outcomes["nash"].actions, audit.honest.scenario
    cramped = [
        name
        for name, own, room, reach in zip(game.names, game.slices, game.sets, honest.reaches, strict=True)
        if np.abs(room.shrunk(reach)(nash[own]) - nash[own]).max() > 1e-6 * room.inner_radius
    ]
    if cramped:
        blocks.append(
            f"To leave room for tests, learners keep a radius away from their bounds, so even honest play rests short "
            f"of the equilibrium action of {listed(cramped)}. A smaller radius narrows that gap."
        )
    radii = listed([f"{name} {radius_text(radius)}" for name, radius in scenario.named_radii.items()])
    learners = listed(sorted({learner.name for learner in scenario.learners}))
    guarded = [
        f"{name} ({type(each).__name__.lower()})"
        for name, each in zip(game.names, scenario.defences, strict=True)
        if type(each) is not Defence
    ]
    blocks.append(
        f"Results depend on the ratio of the radii of the tests, which are: {radii}. Learners: {learners}. "
        + (f"Already defended: {listed(guarded)}. " if guarded else "")
        + f"Seed {scenario.seed}."
    )
    return Section("assumptions", "What this rests on", blocks)


def _constants(audit: DeceptionAudit) -> list[Claim | Table]:
    """The paper's results in brief. `cajole solve` gives them in full."""
    theory = audit.theory
    if audit.scenario.game.dimension >= LARGE_GAME and not audit.missing_theory:
        return [
            Claim("unknown", "The paper's constants and bounds are left out of a game this large: see cajole solve.")
        ]
    if not (theory and theory.leaks and theory.constants):
        return []
    constants, bounds, first = theory.constants, theory.bounds or theory.sharp_bounds, theory.leaks[0]
    leak, condition = theory.scenario.leaks[0], "holds" if constants.margin > 0 else "fails"
    deceiver, _ = theory.scenario.ends(leak)
    slope = -audit.scenario.game.signs[deceiver] * first.sensitivity.objectives[deceiver]
    rows = [
        [
            "monotonicity modulus",
            f"{number(constants.honest.modulus, 4)} honest, {number(constants.deceived.modulus, 4)} deceived",
        ],
        ["condition (13)", f"{condition}, with a margin of {number(constants.margin, 4)}"],
        [f"gains of {leak.label}", f"feasible below a size of {number(first.feasible, 4)}"],
        ["Theorem 2's test", "immune to scalar gains" if first.sensitivity.immune else "not immune"],
        ["Theorem 3's benefit per unit of gain", f"{number(slope, 4, signed=True)} at first"],
    ]
    if bounds:
        floor = f"at most {number(bounds.floor, 3)}" + ", which is vacuous" * int(bounds.vacuous)
        rows += [
            ["shift of the equilibrium (18)", f"at most {number(bounds.shift, 3)}"],
            ["Theorem 1's mean squared error", floor],
        ]
    known = "exact" if constants.exact else "estimated by a search"
    caption = f"For {SITUATIONS['stated' if audit.stated else 'worst_case']}. The constants are {known}."
    blocks: list[Claim | Table] = [Table(["from the paper", ""], rows, caption)]
    if others := len(theory.others["nash"]):
        blocks.append(
            Claim("estimated", f"The game has {others} more Nash equilibria. Benefits are measured from one.")
        )
    return blocks


def _guarantees(audit: DeceptionAudit) -> list[Claim]:
    claims, found = [], audit.monotonicity
    if sure := [name for name, each in found.items() if each.holds]:
        exact = all(found[name].exact for name in sure)
        text = f"Under {listed([SITUATIONS[name] for name in sure])} the game is monotone: it has one equilibrium, "
        text += "which learners approach from any start." + " A search found no exception." * (not exact)
        claims.append(Claim("proved" if exact else "estimated", text))
    if local := [SITUATIONS[name] for name, each in found.items() if not each.holds]:
        text = (
            f"The guarantee is only local under {listed(local)}, where the game is not monotone: learners that start "
        )
        claims.append(Claim("unknown", f"{text}far from the equilibrium may end elsewhere."))
    return claims
