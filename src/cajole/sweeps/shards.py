"""Computes one shard of a sweep: simulation and theory, or an audit, at each of its points."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from cajole import progress
from cajole.api import audit
from cajole.deception.theory.equilibrium import family_equilibria
from cajole.documents import as_toml
from cajole.engine.threads import Hardware
from cajole.engine.vectorise import vectorised
from cajole.errors import CajoleError, InputError, SolverError, TooLargeError
from cajole.results import Variables, standard_error
from cajole.simulation.collusion import JointPayoffs, has_pricing_bots, is_quickly_solved, joint_payoffs
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario
from cajole.simulation.simulator import EngineSimulator, Simulator
from cajole.simulation.tally import is_tallied
from cajole.simulation.variants import outcomes_of
from cajole.sweeps.audits import audit_figures, audit_labels
from cajole.sweeps.plan import GPU_LANES, MOST_LANES, Plan

OK, INFEASIBLE, FAILED = "ok", "infeasible", "failed"
POINT = "point"
MOST_PROFILES = 20_000
"""The largest finite game whose equilibrium bounds are computed at every point."""

_ENTRIES = {"action": "coordinate", "objective": "player", "quantity": "measure"}


def compute_shard(plan: Plan, points: range, hardware: Hardware) -> Variables:
    """Arrays whose first dimension is `point`, and the labels of their other dimensions."""
    waiting, parts = np.array(points), []
    if plan.inputs:
        try:
            together, variables = _side_by_side(plan, waiting, hardware)
            parts.append((waiting[together] - points.start, variables))
            waiting = waiting[~together]
        except InputError:
            pass  # Each point says for itself what is wrong with it.
    parts += [([point - points.start], _alone(plan, point, hardware)) for point in waiting]
    return gather(parts, len(points))


def gather(parts: Iterable[tuple[Any, Variables]], size: int) -> Variables:
    """Join the variables of several sets of points. What a point lacks is NaN."""
    whole: dict[str, tuple[tuple[str, ...], np.ndarray]] = {}
    for rows, variables in parts:
        for name, (dims, values) in variables.items():
            if dims[0] != POINT:
                whole[name] = dims, _longer_labels(name, whole.get(name, (dims, values))[1], values)
                continue
            gathered = _widened(whole[name][1], values) if name in whole else _blank(size, values.shape[1:], values)
            gathered[rows, *map(slice, values.shape[1:])] = values
            whole[name] = dims, gathered
    return whole


def _blank(points: int, entries: Iterable[int], like: np.ndarray) -> np.ndarray:
    """An array of empty text or of NaN, to hold values `like` these."""
    is_text = like.dtype.kind in "UO"
    return np.full((points, *entries), "" if is_text else np.nan, object if is_text else float)


def _widened(gathered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`gathered`, with room for the entries of `values`."""
    entries = tuple(map(max, gathered.shape[1:], values.shape[1:]))
    if entries == gathered.shape[1:]:
        return gathered
    wider = _blank(len(gathered), entries, gathered)
    wider[tuple(map(slice, gathered.shape))] = gathered
    return wider


def _longer_labels(name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One point may have more players than another, as long as those that both have are the same."""
    shorter, longer = sorted([first, second], key=len)
    if not np.array_equal(longer[: len(shorter)], shorter):
        raise InputError(f"the {name}s differ between points. Vary only what keeps them the same.")
    return longer


def _status(statuses: Any, reasons: Any) -> Variables:
    return {"status": ((POINT,), np.array(statuses, object)), "reason": ((POINT,), np.array(reasons, object))}


def _alone(plan: Plan, point: int, hardware: Hardware) -> Variables:
    try:
        scenario = plan.scenario(point)
    except InputError as error:
        return _status([INFEASIBLE], [str(error)])
    try:
        if plan.questions:
            return _audited(scenario, plan.questions, hardware)
        if is_tallied(scenario.played):
            return _finite(scenario, hardware)
        family = Family(scenario)
        return _continuous(EngineSimulator(family, hardware), family)
    except CajoleError as error:
        if hardware.device != "cpu" and not isinstance(error, InputError):
            raise
        return _status([FAILED], [str(error)])


def _audited(scenario: Scenario, questions: tuple[str, ...], hardware: Hardware) -> Variables:
    threat = questions[0] if len(questions) == 1 else None
    with progress.listening(None):
        found = audit(scenario, threat=threat, threads=hardware.threads, device=hardware.device)
    figures = {name: ((POINT, *dims), values[None]) for name, (dims, values) in audit_figures(found).items()}
    return {**audit_labels(found), **figures, **_status([OK], [""])}


@lru_cache(maxsize=2)
def _group(plan: Plan, first_point: int, hardware: Hardware) -> tuple[Simulator, Any]:
    family, feasible = plan.family(first_point)
    return EngineSimulator(family, hardware), vectorised(family.symbols, feasible)


def _side_by_side(plan: Plan, points: np.ndarray, hardware: Hardware) -> tuple[np.ndarray, Variables]:
    """Which of the points are feasible, and the variables of those."""
    simulator, feasible = _group(plan, int(points[0]) // plan.group_size * plan.group_size, hardware)
    values = np.column_stack([plan.values(points)[path] for path in plan.inputs]).astype(float)
    together = feasible(values) == 1
    if not together.any():
        return together, {}
    return together, _continuous(simulator, replace(simulator.family, values=values[together]))


def _continuous(simulator: Simulator, family: Family) -> Variables:
    game = family.scenario.game
    labels = {"coordinate": game.coordinates, "player": game.names, "measure": simulator.measures}
    variables: dict[str, Any] = {name: ((name,), np.array(names, str)) for name, names in labels.items()}
    variables["sign"] = ("player",), game.signs
    moments = _moments(_samples(simulator, family))
    joint = moments.pop("joint")
    if has_pricing_bots(family.scenario):
        variables |= _collusion(family, *joint)
    for name, (mean, error) in moments.items():
        variables |= {name: ((POINT, _ENTRIES[name]), mean), f"{name}_error": ((POINT, _ENTRIES[name]), error)}
    defined = np.isfinite(np.hstack([variables["objective"][1], variables["quantity"][1]])).all(axis=1)
    for name in _ENTRIES:
        variables[name][1][~defined] = variables[f"{name}_error"][1][~defined] = np.nan
    solved = np.ones(len(defined), bool)
    if game.continuous:
        for name, values in family_equilibria(family).items():
            kind = name.rpartition("_")[2]
            if kind == "converged":
                solved &= values
            else:
                variables[name] = (POINT, _ENTRIES[kind]) if kind in _ENTRIES else (POINT,), values
    undefined = "an objective or a quantity has no value at a played action. Simulate this point to see where."
    reasons = np.where(defined, np.where(solved, "", "simulated, but no equilibrium was found."), undefined)
    return {**variables, **_status(np.where(defined & solved, OK, FAILED), reasons)}


def _collusion(family: Family, joint: np.ndarray, error: np.ndarray) -> Variables:
    """The index at each point, from the mean and the error of the joint payoff. Each distinct market is solved once."""
    solved: dict[str, JointPayoffs] = {}
    references = []
    for scenario in map(family.at, family.values):
        if (market := as_toml(scenario.game.document())) not in solved:
            solved[market] = joint_payoffs(scenario) if is_quickly_solved(scenario) else JointPayoffs()
        references.append(solved[market])
    each = JointPayoffs(*np.transpose(references))
    return {"collusion": ((POINT,), each.index_of(joint)), "collusion_error": ((POINT,), error / each.gap)}


def _samples(simulator: Simulator, family: Family) -> Iterator[dict[str, np.ndarray]]:
    """The last iterate and the realised means by point, run and entry, for as many runs at a time as fill the lanes."""
    at_once = max(1, (MOST_LANES if simulator.hardware.device == "cpu" else GPU_LANES) // len(family.values))
    for first in range(0, simulator.runs, at_once):
        runs = range(first, min(first + at_once, simulator.runs))
        found = outcomes_of(simulator, runs, simulator.rounds, family.values)
        joint = found.objectives @ -family.scenario.game.signs
        yield {"action": found.actions, "objective": found.objectives, "quantity": found.quantities, "joint": joint}


def _moments(batches: Iterable[Mapping[str, np.ndarray]]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The mean over runs and its standard error, without keeping the runs."""
    totals: dict[str, tuple[int, Any, Any]] = {}
    with np.errstate(all="ignore"):
        for batch in batches:
            for name, values in batch.items():
                count, mean, squares = totals.get(name, (0, 0.0, 0.0))
                more, shift = values.shape[1], values.mean(axis=1) - mean
                squares = squares + more * (values.var(axis=1) + shift**2 * count / (count + more))
                totals[name] = count + more, mean + shift * (more / (count + more)), squares
        return {name: (mean, np.sqrt(squares / count / (count - 1))) for name, (count, mean, squares) in totals.items()}


def _finite(scenario: Scenario, hardware: Hardware) -> Variables:
    from cajole.equilibria.finite.correlated import CoarseCorrelated
    from cajole.payments.auctions import predict

    found: dict[str, tuple[tuple[str, ...], Any]] = {}
    runs = simulate_scenario(scenario, hardware)
    # An auction's quantities, such as its revenue, are among the figures by run already.
    measures = [] if scenario.game.auction else runs["measure"].tolist()
    quantities = {"quantity": (("run", "measure"), runs.realised_quantities)} if measures else {}
    for name, (dims, values) in (runs.by_run() | quantities).items():
        found |= {name: (dims[1:], values.mean(axis=0)), f"{name}_error": (dims[1:], standard_error(values))}
    if prediction := predict(scenario):
        found |= {
            f"predicted_{name}": (found[name][0], getattr(prediction, name))
            for name in ("payoffs", "revenue", "win_rates")
        }
    status = _status([OK], [""])
    if math.prod(scenario.played.shape) <= MOST_PROFILES and scenario.game.deterministic:
        try:
            lowest, highest = CoarseCorrelated(scenario.table()).payoff_ranges().T
        except (SolverError, TooLargeError) as error:
            status = _status([FAILED], [f"simulated, but the equilibria were not found: {error}"])
        else:
            found |= {"cce_lowest_payoffs": (("player",), lowest), "cce_highest_payoffs": (("player",), highest)}
    variables = {name: ((POINT, *dims), np.asarray(values)[None]) for name, (dims, values) in found.items()}
    labels = {name: ((name,), np.array(scenario.game.names)) for name in ("player", "payer", "payee")}
    if measures:
        labels["measure"] = ("measure",), np.array(measures)
    return {**labels, **variables, **status}
