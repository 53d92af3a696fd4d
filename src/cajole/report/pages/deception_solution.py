"""The page of a solved continuous game."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cajole.auditing.claims import Basis
from cajole.deception.theory.bounds import Constants
from cajole.deception.theory.solution import DeceptionSolution, LeakTheory
from cajole.equilibria.continuous.monotone import Monotonicity
from cajole.equilibria.continuous.nash import Equilibrium
from cajole.errors import listing
from cajole.leaks.gains import Regulator
from cajole.leaks.leak import Leak, operator_norm
from cajole.report.page import Claim, Page, Section, Table, number

Block = str | Claim | Table

MOST_SHOWN = 6
STABILITY = {
    "stable": "is stable: learners who start near it stay near",
    "unstable": "is unstable: learners leave it, and may never settle",
    "degenerate": "neither attracts nor repels to first order, so only simulation shows what learners do",
    "unknown": "is held by a jump in a cost. Slopes do not show that, so only simulation shows whether learners stay",
}


def page(result: DeceptionSolution) -> Page:
    scenario = result.scenario
    sections = [
        Section("outcome", "Where play ends", list(_outcome(result))),
        Section("outcome", "On the grid", list(_on_grid(result))),
        Section("steering", "What each leak does, judged alone", list(_steering(result))),
        Section("evidence", "How close learners get", list(_accuracy(result))),
        Section("assumptions", "What is guaranteed", [*_guarantee(result), *_method(result)]),
    ]
    title = f"Equilibria: {scenario.title}" if scenario.title else "Equilibria"
    return Page(title, [section for section in sections if section.blocks], scenario=scenario.toml())


def _on_grid(result: DeceptionSolution) -> Iterator[Block]:
    if not (found := result.on_grid):
        return
    if not len(found.moves):
        yield Claim("proved", "The grid has no equilibrium in pure actions.")
        return
    game = result.theory.game
    headings = [*game.coordinates, *(f"{name} ({game.objective_name(i)})" for i, name in enumerate(game.names))]
    rows = [[number(value, 6) for value in row] for row in np.hstack([found.actions, found.objectives])[:MOST_SHOWN]]
    shown = f", of which these are the first {MOST_SHOWN}" if len(found.moves) > MOST_SHOWN else ""
    count = "one pure equilibrium" if len(found.moves) == 1 else f"{len(found.moves):,} pure equilibria"
    yield Table(headings, rows, f"The grid itself has {count}{shown}.")


def _outcome(result: DeceptionSolution) -> Iterator[Block]:
    game, nash, deceptive, rests = result.theory.game, result.nash, result.deceptive, result.rests
    yield from game.notes
    if nash is None:
        yield Claim("proved" if result.equilibria.complete else "estimated", str(result.equilibria.reason))
        yield "Learners still do something in such a game. Simulate or audit it to see what."
        return
    yield _headline(result, nash)

    count = len(game.names)
    labels = [f"{name} ({game.objective_name(player)})" for player, name in enumerate(game.names)] + [*game.quantities]
    columns: dict[str, Any] = {"Nash": np.append(nash.objectives, nash.quantities)}
    players, caption = np.arange(count), ""
    if deceptive and result.benefits is not None:
        changes = deceptive.quantities - nash.quantities
        changes[np.abs(changes) <= 1e-7 * np.abs(nash.quantities)] = 0.0
        columns["deceptive"] = np.append(deceptive.objectives, deceptive.quantities)
        columns["change"] = np.append(0.0 - game.signs * result.benefits, changes)
        if count > 2 * MOST_SHOWN:
            players = np.lexsort([-np.abs(result.benefits), ~np.isin(game.names, _involved(result))])
    if rests:
        realised = np.hstack([rests.realised, rests.quantities])
        both = {"realised, honest": realised[-1], "realised, deceived": realised[0]}
        columns |= both if len(realised) > 1 else {"realised": realised[0]}
        caption = "Realised values are those of the actions played at the rest point, exploration included."
    yield _table("player", labels, columns, players, caption)
    if game.quantities:
        yield _table("quantity", labels, columns, range(count, len(labels)))

    points = {"Nash": nash, "deceptive": deceptive, "on shrunken sets": result.shrunken}
    columns, caption = {name: point.actions for name, point in points.items() if point}, ""
    if rests:
        columns |= {"rest point": rests.actions[0], "radius": np.concatenate(result.theory.radii)}
        caption = (
            "Learners keep a radius away from the edges of their sets, and settle at the rest point if it is stable."
        )
    rows = np.concatenate([np.arange(game.dimension)[game.slices[player]] for player in players])
    yield _table("action", game.coordinates, columns, rows, caption)
    for name, point in {"Nash": nash, "the deceptive equilibrium": deceptive}.items():
        if point and point.on_boundary.any():
            yield f"On a limit at {name}: {listing(_limits(game, point), most=MOST_SHOWN)}."
    if nash.extent is not None:
        yield f"The continuum has {_ranges(game.coordinates, nash.extent)}. The table shows one member."
    for key, name in {"nash": "further Nash equilibrium", "deceptive": "further deceptive equilibrium"}.items():
        if others := result.others.get(key):
            yield _others(name, game, others)


def _headline(result: DeceptionSolution, nash: Equilibrium) -> str:
    game, count = result.theory.game, 1 + len(result.others["nash"])
    sentences = []
    if result.deceptive and result.benefits is not None:
        changes = [_change(name, result.benefits[game.index(name)]) for name in _involved(result)]
        sentences.append(
            f"At the deceptive equilibrium, compared with Nash: {listing(changes, most=MOST_SHOWN)}."
            if result.benefits.any()
            else "By their slopes, the stated leaks leave every player's outcome as it is at Nash."
        )
        if result.deceptive.stability != "stable":
            sentences.append(f"The deceptive equilibrium {STABILITY[result.deceptive.stability]}.")
        if result.jumps:
            sentences.append("A cost jumps, and a probe that reaches the jump can steer a learner. Audit the game.")
    elif result.theory.leaks:
        sentences.append("Theory cannot judge the stated leaks here, so simulate or audit them.")
    subject = "The Nash equilibrium"
    if count > 1:
        sentences.append(f"{count} Nash equilibria were found.")
        subject = "The one shown first"
    if nash.extent is not None:
        sentences.append(f"{subject} is one of a continuum, along which nothing holds learners in place.")
    if result.scenario.played.finite:
        sentences.append("Nash is that of the market without its grid. Learners on a grid need not end there.")
    elif nash.stability != "stable" or not (result.deceptive or nash.extent is not None):
        sentences.append(f"{subject} {STABILITY[nash.stability]}.")
    return " ".join(sentences)


def _change(name: str, benefit: float) -> str:
    if not benefit:
        return f"{name} is unmoved"
    return f"{name} {'gains' if benefit > 0 else 'loses'} {number(abs(benefit), 4)}"


def _involved(result: DeceptionSolution) -> list[str]:
    leaks = result.theory.leaks
    return list(dict.fromkeys([leak.deceiver for leak in leaks] + [leak.victim for leak in leaks]))


def _limits(game: Any, point: Equilibrium) -> list[str]:
    """The coordinates on a bound. A set that is no box has one boundary, which goes by its player's name."""
    names = [
        game.coordinates[place] if game.sets[game.owners[place]].separable else game.names[game.owners[place]]
        for place in np.flatnonzero(point.on_boundary)
    ]
    return list(dict.fromkeys(names))


def _ranges(coordinates: Sequence[str], extent: np.ndarray) -> str:
    ranges = [
        f"{name} over a range that was not worked out"
        if np.isnan(low)
        else f"{name} from {number(low)} to {number(high)}"
        for name, (low, high) in zip(coordinates, extent, strict=True)
        if low != high
    ]
    return listing(ranges, "and", MOST_SHOWN)


def _others(heading: str, game: Any, others: Sequence[Equilibrium]) -> Table:
    objectives = [f"{name} ({game.objective_name(player)})" for player, name in enumerate(game.names)]
    shown = objectives if game.dimension + len(objectives) <= MOST_SHOWN + 2 else []
    rows = [
        [
            other.stability if other.extent is None else f"{other.stability}, on a continuum",
            *map(number, other.actions[:MOST_SHOWN]),
            *map(number, other.objectives[: len(shown)]),
        ]
        for other in others
    ]
    return Table([heading, *game.coordinates[:MOST_SHOWN], *shown], rows)


def _steering(result: DeceptionSolution) -> Iterator[Block]:
    rows = []
    for leak, gain, theory in zip(result.theory.leaks, result.gains, result.leaks, strict=False):
        if isinstance(leak.gain, Regulator):
            capped = min(abs(gain - leak.gain.lowest), abs(gain - leak.gain.highest)) < 1e-9
            where = "a limit, short of its target" if capped else "where it meets its target"
            yield Claim("estimated", f"The regulator of {leak.label} rests at the strength {number(gain)}, {where}.")
        yield _first_order(result, leak, theory)
        ranges = [theory.profitable, (-theory.feasible, theory.feasible), (-theory.sufficient, theory.sufficient)]
        size = f"size {number(operator_norm(gain), 4)}" if np.ndim(gain) else number(gain, 4)
        rows.append([leak.label, size, *map(_range, [*ranges, theory.guaranteed])])
    if rows:
        caption = (
            "Ranges of the injection's strength (`gain` in the file). Profit is judged at the deceptive equilibrium; "
            "the audit counts what injecting costs."
        )
        yield Table(["leak", "strength", "profitable", "feasible", "condition (13)", "monotone"], rows, caption)


def _first_order(result: DeceptionSolution, leak: Leak, theory: LeakTheory) -> Claim:
    slopes, (deceiver, victim) = theory.sensitivity, result.theory.ends(leak)
    basis: Basis = _basis(result.traced)
    benefits = -result.theory.game.signs * slopes.objectives
    if slopes.immune:
        rest = "nor does a matrix" if slopes.immune_to_matrices else "though another leak or a matrix may"
        text = f"With small probes, no strength makes Nash cease to be an equilibrium, {rest} (Theorem 2)."
    elif slopes.immune is None:
        basis = "unknown"
        text = f"It changes no slope that {leak.victim} feels at Nash, but a probe may reach a kink or a jump."
    elif np.isnan(benefits).any():
        basis, text = "estimated", "Any strength makes the equilibrium leap along its continuum, so it has no slope."
    elif not slopes.actions.any():
        text = f"A limit or a kink holds {leak.victim} in place against a weak injection."
    else:
        worth = [number(benefits[player], 4, signed=True) for player in (deceiver, victim)]
        text = f"Each unit of a small strength is worth {worth[0]} to {leak.deceiver} and {worth[1]} to {leak.victim}"
        text += " (Theorem 3)."
        if slopes.one_sided:
            text += " A limit only just binds, so this may hold for one sign only."
    return Claim(basis, f"{leak.label}: {text}")


def _accuracy(result: DeceptionSolution) -> Iterator[Block]:
    law, rests, target, accuracy = result.error_law, result.rests, result.deceptive or result.nash, result.accuracy
    if not (rests and target):
        return
    if rests.converged[0]:
        distance = float(np.linalg.norm(rests.actions[0] - target.actions))
        where = f"{number(distance, 2)} from" if distance > 1e-5 * accuracy else "on"
        yield Claim(
            "estimated", f"The rest point lies {where} the {'deceptive' if result.deceptive else 'Nash'} equilibrium."
        )
    if law and law.decay > 0.5:
        rounds = number(float(f"{max(law.rounds_for(accuracy), 10 * law.offset, 1):.1e}"))
        yield Claim(
            "estimated",
            f"After k rounds, for large k, the mean squared distance from the rest point is "
            f"{number(law.mean_square(1), 3)} / k. Coming within {number(accuracy, 2)} takes about {rounds} rounds.",
        )
    elif law and law.decay > 1e-6:
        text = f"The steps are short for this game: the error falls only like k^-{law.decay:.2g} in k rounds."
        yield Claim("estimated", text)
    if result.constants:
        yield from _bounds(result, result.constants, target)


def _bounds(result: DeceptionSolution, constants: Constants, target: Equilibrium) -> Iterator[Block]:
    if not (bounds := result.bounds or result.sharp_bounds):
        return
    text = (
        f"Theorem 1 bounds the mean squared error of the paper's learner, in the limit, by {number(bounds.floor, 3)}."
    )
    if bounds.vacuous:
        text += f" That is vacuous: no squared distance in the sets is above {number(bounds.diameter**2, 3)}."
    yield Claim(_basis(constants.exact), text)
    radius, rounds = bounds.budget(result.accuracy**2)
    text = f"Corollary 1 asks for a radius of {radius:.2g} and {rounds:.2g} rounds"
    yield Claim("estimated", f"To guarantee an error of {number(result.accuracy, 2)}, {text}.")
    both = {"paper's bound": result.bounds, "with the true modulus": result.sharp_bounds if result.deceptive else None}
    used = {name: each for name, each in both.items() if each}
    rows = []
    if result.deceptive and result.nash:
        moved = _distance(result.deceptive, result.nash)
        rows.append(["deception (18)", moved, *(number(each.shift, 3) for each in used.values())])
    if result.shrunken:
        moved = _distance(result.shrunken, target)
        rows.append(["shrinking the sets (28)", moved, *(number(each.shrinkage, 3) for each in used.values())])
    rows.append(["smoothing bias of a gradient (29)", "-", *(number(each.biases.max(), 3) for each in used.values())])
    yield Table(["shift from", "actual", *used], rows)


def _guarantee(result: DeceptionSolution) -> Iterator[Block]:
    equilibria, constants = result.equilibria, result.constants
    if result.nash is None:
        return
    if equilibria.proved:
        yield Claim("proved", "Each cost is convex in its player's own action, so nobody gains by leaving Nash.")
    else:
        yield Claim(
            "estimated", "A search of each player's whole set, bounds and jumps included, found no better reply."
        )
    if equilibria.complete:
        yield Claim("proved", "The costs are quadratic, and the game has no Nash equilibrium apart from those shown.")
    else:
        text = "Starts at many scales and all over the sets led to no Nash equilibrium apart from those shown."
        yield Claim("estimated", f"{text} A search cannot rule one out.")
    if not constants:
        return
    yield _monotone("The game", constants.honest)
    if result.deceptive:
        yield _monotone("The deceived game", constants.deceived)
        if constants.honest.holds and constants.honest.modulus > 0:
            verdict = "holds" if constants.margin > 0 else "fails"
            text = f"The paper's condition (13) {verdict}, with a margin of {number(constants.margin, 4)}."
            if constants.margin <= 0 and constants.deceived.holds:
                text += " It is only sufficient, and the answer stands."
            yield Claim(_basis(constants.exact), text)


def _monotone(subject: str, found: Monotonicity) -> Claim:
    if found.holds:
        how = f"(modulus {number(found.modulus, 4)})"
        if found.modulus <= 0:
            how = "once each player's cost has a suitable weight, which the paper's bounds do not allow"
        where = "" if found.exact else " wherever the search looked"
        text = f"is strongly monotone{where} {how}. Learners then approach one equilibrium from anywhere."
    elif found.weak:
        text = "is monotone but flat in some direction, as with plants that can stand in for each other."
    else:
        text = "was not found to be monotone over its sets, so any guarantee is local."
    return Claim(_basis(found.exact and (found.holds or found.weak)), f"{subject} {text}")


def _method(result: DeceptionSolution) -> Iterator[Block]:
    sentences = []
    if points := [point for point in (result.nash, result.deceptive, result.shrunken) if point]:
        residual = max(1e-16, *(point.residual for point in points))
        sentences.append(f"Equilibria are solved to a residual of {residual:.0e} of the game's own scale.")
    if result.scenario.payments:
        sentences.append("Payoffs are net of the payments.")
    if any(result.scenario.played.shape) and not result.scenario.played.finite:
        sentences.append("These are the equilibria over the whole sets, and not on the grid.")
    if not result.traced:
        obstacle = result.theory.game.obstacle
        sentences.append(f"Derivatives are finite differences, since the game cannot be traced: {obstacle}.")
    if sentences:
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
    return number(distance if distance > 1e-10 * np.linalg.norm(first.actions) else 0.0, 3)


def _basis(exact: bool) -> Basis:
    return "proved" if exact else "estimated"
