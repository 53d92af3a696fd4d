"""The page of a solved market."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.auditing.claims import DECEPTION_PAPER
from cajole.auditing.units import number
from cajole.errors import listing
from cajole.games.continuous import ContinuousGame
from cajole.report.page import Block, Page, Section, Table
from cajole.report.pages.replies import replies_section
from cajole.report.pages.setting import reading_notes, subject
from cajole.report.wording import label

if TYPE_CHECKING:
    from cajole.deception.theory.solution import DeceptionSolution
    from cajole.equilibria.continuous.nash import Equilibrium

MOST_SHOWN = 6
QUANTITY_ROUNDING, ACTION_ROUNDING = 1e-7, 1e-10
"""Two equilibria that differ by less than these shares of their own figures differ only by the solver's rounding."""
STABILITY = {
    "stable": "is stable: learners who start near it stay near",
    "unstable": "is unstable: learners leave it, and may never settle",
    "degenerate": "neither attracts nor repels to first order, so only simulation shows what learners do",
    "unknown": "is held by a jump in a cost. Slopes do not show that, so only simulation shows whether learners stay",
}


def page(result: DeceptionSolution) -> Page:
    scenario = result.scenario
    # Without an equilibrium, the claims say why, and so are the outcome.
    claims = result.claims if result.nash else []
    sections = [
        Section("outcome", "Where play ends", list(_outcome(result))),
        Section("outcome", "On the grid", list(_on_grid(result))),
        Section("steering", "What each leak does, judged alone", list(_ranges_of_strengths(result))),
        replies_section(result.replies),
        Section("evidence", "What is known", [*claims, *_bounds(result), *_method(result)]),
        reading_notes(scenario.game),
    ]
    return Page(f"Equilibria: {subject(scenario)}", sections, scenario=scenario.toml())


def _on_grid(result: DeceptionSolution) -> Iterator[Block]:
    if not (found := result.on_grid):
        return
    if not len(found.moves):
        yield "The grid has no equilibrium in pure actions."
        return
    game = result.theory.game
    headings = [*game.coordinates, *(f"{name} ({game.objective_name(i)})" for i, name in enumerate(game.names))]
    rows = [[number(value, 6) for value in row] for row in np.hstack([found.actions, found.objectives])[:MOST_SHOWN]]
    shown = f", of which these are the first {MOST_SHOWN}" if len(found.moves) > MOST_SHOWN else ""
    count = "one pure equilibrium" if len(found.moves) == 1 else f"{len(found.moves):,} pure equilibria"
    yield Table(headings, rows, f"The grid itself has {count}{shown}.")


def _outcome(result: DeceptionSolution) -> Iterator[Block]:
    game, nash, deceptive, rests = result.theory.game, result.nash, result.deceptive, result.rests
    if nash is None:
        yield from result.claims
        yield "Learners still do something in such a game. Simulate or audit it to see what."
        return
    yield _headline(result, nash)

    count = len(game.names)
    labels = [f"{name} ({game.objective_name(player)})" for player, name in enumerate(game.names)]
    labels += map(label, game.quantities)
    columns: dict[str, Any] = {"Nash": np.append(nash.objectives, nash.quantities)}
    players, caption = np.arange(count), ""
    if deceptive and result.benefits is not None:
        changes = deceptive.quantities - nash.quantities
        changes[np.abs(changes) <= QUANTITY_ROUNDING * np.abs(nash.quantities)] = 0.0
        columns["deceptive"] = np.append(deceptive.objectives, deceptive.quantities)
        columns["change"] = np.append(0.0 - game.signs * result.benefits, changes)
        if count > 2 * MOST_SHOWN:
            players = np.lexsort([-np.abs(result.benefits), ~np.isin(game.names, _involved(result))])
    if rests:
        realised = np.hstack([rests.realised, rests.quantities])
        both = {"realised, honest": realised[-1], "realised, deceived": realised[0]}
        columns |= both if len(realised) > 1 else {"realised": realised[0]}
        caption = "Realised values are what learners get once they have come to rest, the cost of their tests included."
    yield _table("player", labels, columns, players, caption)
    if game.quantities:
        yield _table("quantity", labels, columns, range(count, len(labels)))

    points = {"Nash": nash, "deceptive": deceptive}
    columns, caption = {name: point.actions for name, point in points.items() if point}, ""
    if rests:
        columns |= {"rest point": rests.actions[0], "radius of tests": np.concatenate(result.theory.radii)}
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
            sentences.append("A cost jumps, and a test that reaches the jump can steer a learner. Audit the game.")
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


def _limits(game: ContinuousGame, point: Equilibrium) -> list[str]:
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


def _others(heading: str, game: ContinuousGame, others: Sequence[Equilibrium]) -> Table:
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


def _ranges_of_strengths(result: DeceptionSolution) -> Iterator[Table]:
    if not result.leaks:
        return
    judged = len(result.leaks)
    labels = [leak.label for leak in result.theory.leaks[:judged]]
    columns = {
        "leak": labels,
        "strength": list(map(_strength, result.gains[:judged])),
        "profitable": [_range(theory.profitable) for theory in result.leaks],
        "feasible": [_range((-theory.feasible, theory.feasible)) for theory in result.leaks],
    }
    caption = (
        "The strength (`gain` in the file) is how many times a test is echoed. Profit is judged at the deceptive "
        "equilibrium; the audit counts what echoing costs."
    )
    yield Table.of_columns(columns, caption)
    conditions = {
        "leak": labels,
        "condition (13)": [_range((-theory.sufficient, theory.sufficient)) for theory in result.leaks],
        "monotone": [_range(theory.guaranteed) for theory in result.leaks],
    }
    yield Table.of_columns(conditions, "The strengths at which each holds.", paper=DECEPTION_PAPER)


def _strength(gain: Any) -> str:
    return f"size {number(float(np.linalg.norm(gain, 2)), 4)}" if np.ndim(gain) else number(gain, 4)


def _bounds(result: DeceptionSolution) -> Iterator[Table]:
    both = {"paper's bound": result.bounds, "with the true modulus": result.sharp_bounds}
    if result.bounds and not result.deceptive:
        del both["with the true modulus"]
    used = {name: each for name, each in both.items() if each}
    if not (used and result.nash):
        return
    rows = []
    if result.deceptive:
        moved = _distance(result.deceptive, result.nash)
        rows.append(["deception (18)", moved, *(number(each.shift, 3) for each in used.values())])
    if result.shrunken:
        moved = _distance(result.shrunken, result.deceptive or result.nash)
        rows.append(["shrinking the sets (28)", moved, *(number(each.shrinkage, 3) for each in used.values())])
    rows.append(["smoothing bias of a gradient (29)", "-", *(number(each.biases.max(), 3) for each in used.values())])
    yield Table(["shift from", "actual", *used], rows, paper=DECEPTION_PAPER)


def _method(result: DeceptionSolution) -> Iterator[str]:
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
    return number(distance if distance > ACTION_ROUNDING * np.linalg.norm(first.actions) else 0.0, 3)
