"""The page of a solved continuous game."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np

from cajole.deception.theory.solution import DeceptionSolution, Equilibrium
from cajole.equilibria.continuous.traced import model_of
from cajole.games.sets import Box
from cajole.leaks.gains import Regulator
from cajole.leaks.leak import operator_norm
from cajole.report.page import Claim, Page, Section, Table, number

Block = str | Claim | Table

ACCURACY = 0.01
"""The accuracy that rounds are quoted for, as a share of the diameter of the sets."""
MOST_SHOWN = 6


def page(result: DeceptionSolution) -> Page:
    scenario = result.scenario
    sections = [
        Section("outcome", "Where play ends", list(_outcome(result))),
        Section("steering", "What each leak does, judged alone", list(_steering(result))),
        Section("evidence", "How close learners get", list(_accuracy(result))),
        Section("assumptions", "What is guaranteed", [*_guarantee(result), *_method(result)]),
    ]
    title = f"Equilibria: {scenario.title}" if scenario.title else "Equilibria"
    return Page(title, [section for section in sections if section.blocks], scenario=scenario.toml())


def _outcome(result: DeceptionSolution) -> Iterator[Block]:
    game, nash, deceptive, rests = result.scenario.game, result.nash, result.deceptive, result.rests
    kinds = ["cost" if sign > 0 else "payoff" for sign in game.signs]
    labels = [f"{name} ({kind})" for name, kind in zip(game.names, kinds, strict=True)] + list(game.quantities)
    before, realised = np.append(nash.objectives, nash.quantities), np.hstack([rests.realised, rests.quantities])
    columns: dict[str, Any] = {"Nash": before, "realised": realised[-1]}
    order = np.arange(len(labels))
    if deceptive:
        model, after = model_of(game), np.append(deceptive.objectives, deceptive.quantities)
        change = np.where(np.abs(after - before) > model.tolerance * np.abs(before), after - before, 0.0)
        change[: len(kinds)] = 0.0 - game.signs * model.savings(nash.actions, deceptive.actions)
        yield _headline(result, -game.signs * change[: len(kinds)])
        columns = {"Nash": before, "deceptive": after, "change": change}
        columns |= {"realised, honest": realised[-1], "realised, deceived": realised[0]}
        if len(kinds) > 2 * MOST_SHOWN:
            order[: len(kinds)] = np.lexsort([-np.abs(change[: len(kinds)]), ~np.isin(game.names, _involved(result))])
    else:
        unjudged = "Theory cannot judge the stated leaks here, so simulate or audit them. " * bool(
            result.scenario.leaks
        )
        yield f"{unjudged}Without deception, learners can only come to rest near a Nash equilibrium.{_caution(result)}"
    players, quantities = order[: len(kinds)], order[len(kinds) :]
    caption = "Realised values are those of the actions played at the rest point, exploration included."
    yield _table("player", labels, columns, players, caption)
    if quantities.size:
        yield _table("quantity", labels, columns, quantities)

    points = {"Nash": nash, "deceptive": deceptive, "on shrunken sets": result.shrunken}
    columns = {name: point.actions for name, point in points.items() if point}
    radii = np.concatenate(result.scenario.radii)
    rows = np.concatenate([np.arange(game.dimension)[game.slices[player]] for player in players])
    caption = "Learners keep a radius away from the edges of their sets, and converge to the rest point."
    yield _table(
        "action", game.coordinates, {**columns, "rest point": rests.actions[0], "radius": radii}, rows, caption
    )
    # A set that is no box has one boundary, which goes by its player's name.
    limits = [
        name if isinstance(each.actions, Box) else each.name for each in game.players for name in each.coordinates
    ]
    for name, point in {"Nash": nash, "the deceptive equilibrium": deceptive}.items():
        if point and point.on_boundary.any():
            yield f"On a limit at {name}: {_listed(list(dict.fromkeys(compress(limits, point.on_boundary))))}."


def _headline(result: DeceptionSolution, benefits: np.ndarray) -> str:
    game = result.scenario.game
    if not benefits.any():
        return "The stated leaks leave every player's outcome as it is at Nash."
    changes = [
        f"{name} {'gains' if benefit > 0 else 'loses'} {number(abs(benefit), 4)}" if benefit else f"{name} is unmoved"
        for name, benefit in ((name, benefits[game.index(name)]) for name in _involved(result))
    ]
    return f"At the deceptive equilibrium, compared with Nash: {_listed(changes)}." + _caution(result)


def _involved(result: DeceptionSolution) -> list[str]:
    leaks = result.scenario.leaks
    return list(dict.fromkeys([leak.deceiver for leak in leaks] + [leak.victim for leak in leaks]))


def _caution(result: DeceptionSolution) -> str:
    return {
        "global": "",
        "local": " The guarantee is local: it holds for learners that start near enough.",
        "none": " The one below is not known to attract learners, so simulate before relying on it.",
    }[result.guarantee]


def _steering(result: DeceptionSolution) -> Iterator[Block]:
    scenario, rows = result.scenario, []
    for leak, gain, theory in zip(scenario.leaks, result.gains, result.leaks, strict=False):
        slopes, (deceiver, victim) = theory.sensitivity, scenario.ends(leak)
        benefits = -scenario.game.signs * slopes.objectives
        if isinstance(leak.gain, Regulator):
            capped = min(abs(gain - leak.gain.lowest), abs(gain - leak.gain.highest)) < 1e-9
            where = "a limit, short of its target" if capped else "where it meets its target"
            yield Claim("estimated", f"The regulator of {leak.label} rests at the gain {number(gain)}, {where}.")
        if slopes.immune:
            rest = "nor a matrix gain" if slopes.immune_to_matrices else "though another leak or a matrix gain may"
            text = f"No multiple of this gain makes Nash cease to be an equilibrium, {rest} (Theorem 2)."
            yield Claim(_status(result.traced), f"{leak.label}: {text}")
        elif np.isnan(benefits).any():
            yield Claim("unknown", f"{leak.label}: Nash is degenerate, so it has no slope in the gain.")
        elif not slopes.actions.any():
            yield Claim(
                _status(result.traced),
                f"{leak.label}: a limit or a kink holds {leak.victim} in place against small gains.",
            )
        else:
            side = " A limit only just binds, so this may hold for one sign only." * slopes.one_sided
            effects = f"{leak.deceiver} {number(benefits[deceiver], 4, signed=True)}"
            effects += f" and {leak.victim} {number(benefits[victim], 4, signed=True)}"
            text = f"each unit of a small gain is worth {effects} (Theorem 3).{side}"
            yield Claim(_status(result.traced), f"{leak.label}: {text}")
        ranges = [theory.profitable, (-theory.feasible, theory.feasible), (-theory.sufficient, theory.sufficient)]
        size = f"size {number(operator_norm(gain), 4)}" if np.ndim(gain) else number(gain, 4)
        rows.append([leak.label, size, *map(_range, [*ranges, theory.guaranteed])])
    if rows:
        caption = (
            "Ranges of gains. Profit is judged at the deceptive equilibrium; the audit counts what injecting costs."
        )
        yield Table(["leak", "gain", "profitable", "feasible", "condition (13)", "monotone"], rows, caption)


def _accuracy(result: DeceptionSolution) -> Iterator[Block]:
    law, rests, target = result.error_law, result.rests, result.deceptive or result.nash
    accuracy, name = ACCURACY * result.constants.diameter, "deceptive" if result.deceptive else "Nash"
    if rests.converged[0]:
        distance = float(np.linalg.norm(rests.actions[0] - target.actions))
        where = f"{number(distance, 2)} from" if distance > 1e-7 * accuracy else "on"
        yield Claim("estimated", f"The rest point lies {where} the {name} equilibrium.")
    if law and law.decay > 0.5:
        rounds = number(float(f"{max(law.rounds_for(accuracy), 10 * law.offset, 1):.1e}"))
        yield Claim(
            "estimated",
            f"After k rounds, for large k, the mean squared distance from the rest point is "
            f"{number(law.mean_square(1), 3)} / k. Coming within {number(accuracy, 2)} takes about {rounds} rounds.",
        )
    elif law and law.decay > 0:
        text = f"The steps are short for this game: the error falls only like k^-{law.decay:.2g} in k rounds."
        yield Claim("estimated", text)

    bounds = result.bounds or result.sharp_bounds
    if not bounds:
        return
    radius, rounds_needed = bounds.budget(accuracy**2)
    text = (
        f"Theorem 1 bounds the mean squared error of the paper's learner, in the limit, by {number(bounds.floor, 3)}."
    )
    vacuous = f" That is vacuous: no squared distance in the sets is above {number(bounds.diameter**2, 3)}."
    yield Claim(_status(result.constants.exact), text + vacuous * bounds.vacuous)
    text = f"Corollary 1 asks for a radius of {radius:.2g} and {rounds_needed:.2g} rounds"
    yield Claim("estimated", f"To guarantee an error of {number(accuracy, 2)}, {text}.")
    both = {"paper's bound": result.bounds, "with the true modulus": result.sharp_bounds if result.deceptive else None}
    used = {name: each for name, each in both.items() if each}
    rows = [["smoothing bias of a gradient (29)", "-", *(number(each.biases.max(), 3) for each in used.values())]]
    if result.shrunken:
        moved = _distance(result.shrunken, target)
        rows.insert(0, ["shrinking the sets (28)", moved, *(number(each.shrinkage, 3) for each in used.values())])
    if result.deceptive:
        moved = _distance(result.deceptive, result.nash)
        rows.insert(0, ["deception (18)", moved, *(number(each.shift, 3) for each in used.values())])
    yield Table(["shift from", "actual", *used], rows)


def _guarantee(result: DeceptionSolution) -> Iterator[Block]:
    constants = result.constants
    cases = [("The game", "Nash equilibrium", "nash", constants.honest, result.nash)]
    if result.deceptive:
        cases.append(("The deceived game", "deceptive equilibrium", "deceptive", constants.deceived, result.deceptive))
    for subject, name, key, monotonicity, point in cases:
        modulus = f"modulus {number(monotonicity.modulus, 4)}"
        if monotonicity.holds:
            how = f"({modulus})" if monotonicity.modulus > 0 else "once the players' costs are put on one scale"
            text = f"{subject} is monotone {how}, so it has one {name}, which learners approach from anywhere."
            yield Claim(_status(constants.exact), text)
            continue
        others = result.others[key]
        local = {
            "stable": "is stable, so the guarantee is local",
            "unstable": "is unstable: learners leave it, and may never settle",
            "degenerate": "neither attracts nor repels to first order, so nothing is guaranteed",
        }[point.stability]
        found = f"{len(others)} more" if others else "no other"
        text = f"{subject} is not strongly monotone over its sets ({modulus}). Its {name} {local}."
        yield Claim("estimated", f"{text} Starts all over the sets led to {found}.")
        if others:
            coordinates = result.scenario.game.coordinates[:MOST_SHOWN]
            rows = [[other.stability, *map(number, other.actions[:MOST_SHOWN])] for other in others]
            yield Table(["further equilibrium", *coordinates], rows)
    if result.deceptive and constants.honest.modulus > 0:
        verdict = "holds" if constants.margin > 0 else "fails"
        anyway = " It is only sufficient, and the answer stands." * (constants.margin <= 0 and constants.deceived.holds)
        text = f"The paper's condition (13) {verdict}, with a margin of {number(constants.margin, 4)}.{anyway}"
        yield Claim(_status(constants.exact), text)


def _method(result: DeceptionSolution) -> Iterator[Block]:
    residual = max(point.residual for point in (result.nash, result.deceptive, result.shrunken) if point)
    sentences = [f"Equilibria are solved to a residual of {max(residual, 1e-16):.0e} of the size of the sets."]
    if result.constants.exact:
        sentences.append("The costs are quadratic, so the constants are exact.")
    else:
        sentences.append("The constants, and that nobody gains by leaving Nash, come from a search of the sets.")
    if not result.traced:
        obstacle = result.scenario.game.obstacle
        sentences.append(f"Derivatives are finite differences, since the game cannot be traced: {obstacle}.")
    yield " ".join(sentences)
    for omission in result.omitted:
        yield Claim("unknown", f"Left out: {omission}.")


def _table(heading: str, labels: Sequence[str], columns: dict[str, Any], order: Any, caption: str = "") -> Table:
    rows = [
        [labels[row], *(number(values[row], 6, signed=name == "change") for name, values in columns.items())]
        for row in order
    ]
    return Table([heading, *columns], rows, caption)


def _range(ends: tuple[float, float] | None) -> str:
    if ends is None:
        return "-"
    low, high = ends
    if math.isinf(low):
        return "any" if math.isinf(high) else f"below {number(high, 4)}"
    if math.isinf(high):
        return f"above {number(low, 4)}"
    return f"{number(low, 4)} to {number(high, 4)}" if low < high else "none"


def _distance(first: Equilibrium, second: Equilibrium) -> str:
    distance = float(np.linalg.norm(first.actions - second.actions))
    return number(distance * (distance > 1e-10 * np.linalg.norm(first.actions)), 3)


def _listed(items: Sequence[str]) -> str:
    more = f", and {len(items) - MOST_SHOWN} more" * (len(items) > MOST_SHOWN)
    return ", ".join(items[:MOST_SHOWN]) + more


def _status(exact: bool) -> Literal["proved", "estimated"]:
    return "proved" if exact else "estimated"
