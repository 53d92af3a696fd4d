"""Runs a sweep, doing only what an earlier attempt left undone."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cajole import progress
from cajole.api import QUESTIONS, Source, load, threats_to
from cajole.documents import PYTHON_MARK, as_toml
from cajole.engine.threads import Hardware, hardware_for
from cajole.errors import InputError
from cajole.files.saved import open_result
from cajole.files.sweep import Sweep
from cajole.results import Variables, check_recorded_bytes, check_writable
from cajole.simulation.scenario import Scenario
from cajole.sweeps.audits import without_unasked
from cajole.sweeps.grid import as_axes
from cajole.sweeps.plan import Plan, plan_audits, plan_sweep
from cajole.sweeps.shards import INFEASIBLE, POINT, compute_shard, gather
from cajole.sweeps.store import ShardStore


@progress.shown("Sweeping")
def sweep(
    game: Source,
    vary: Mapping[str, Any],
    *,
    audit: bool = False,
    threat: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    learner: Any = None,
    record: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    precision: str = "float64",
    cluster: Any = None,
) -> Sweep:
    """Theory and simulation, or an audit, at every point of a grid. All points get the same random numbers.

    Args:
        game: As for `load`, like `rounds`, `runs`, `seed`, `learner` and `record`.
        vary: The values for each key of the scenario, such as `{"leaks.0.gain": [0, 0.5, 1]}`.
        audit: Whether to audit each point, and keep the risk and the remedy that it finds.
        threat: With `audit`, "deception" or "payments" to ask that question alone.
        out: Where to save the result. Each shard is saved as it finishes, and the same call after a crash does only
            the rest.
        overwrite: Whether to replace `out`.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".
        precision: "float64" or "float32". An audit takes only the first.
        cluster: The address of a Dask scheduler, a Dask client, or any executor.

    Returns:
        Arrays with a dimension for each varied key.

    Raises:
        InputError: If a key is unknown, or no point of the grid is feasible.
    """
    scenario = load(game, rounds=rounds, runs=runs, seed=seed, learner=learner, record=record)
    hardware = Hardware(threads, device, precision) if cluster else hardware_for(threads, device, precision)
    if audit:
        plan = plan_audits(scenario, as_axes(vary), hardware, _questions(scenario, threat, precision))
    elif threat:
        raise InputError("a threat is a question for an audit. Add --audit, or leave it out.")
    else:
        plan = plan_sweep(scenario, as_axes(vary), hardware)
    store = None if out is None else ShardStore(Path(f"{os.fspath(out)}.shards"), plan.digest)
    if out is not None and store:
        if not overwrite and (finished := _finished(Path(out), plan)):
            store.clear()
            return finished
        check_writable(out, overwrite=overwrite)
        store.prepare()
    points = math.prod(plan.shape)
    with progress.task("Sweeping", points) as advance:
        variables = gather(_shards(plan, hardware, cluster, store, advance), points)
    if (variables["status"][1] == INFEASIBLE).all():
        if store:
            store.clear()
        raise InputError(f"no point of the grid is feasible. At the first: {variables['reason'][1][0]}")
    attributes = {"scenario": as_toml(plan.document), "title": scenario.title, "seed": scenario.seed}
    result = Sweep(_on_grid(plan, without_unasked(variables)), {**attributes, "fingerprint": plan.digest})
    if out is not None and store:
        result.save(out, overwrite=overwrite)
        store.clear()
    return result


def _questions(scenario: Scenario, threat: str | None, precision: str) -> tuple[str, ...]:
    if precision != "float64":
        raise InputError("an audit works in float64. Leave out the precision.")
    threats_to(scenario, threat)
    return (threat,) if threat else QUESTIONS


def _finished(out: Path, plan: Plan) -> Sweep | None:
    """The result in `out`, if it is surely that of this very sweep. Of Python code, a digest sees only samples."""
    if PYTHON_MARK in as_toml(plan.document):
        return None
    try:
        found = open_result(out) if out.is_file() else None
    except InputError:
        return None
    return found if isinstance(found, Sweep) and found.attributes["fingerprint"] == plan.digest else None


def _shards(
    plan: Plan, hardware: Hardware, cluster: Any, store: ShardStore | None, advance: Callable[[float], None]
) -> Iterator[tuple[slice, Variables]]:
    def placed(index: int, variables: Variables) -> tuple[slice, Variables]:
        points = plan.shards[index]
        size = sum(values.nbytes for dims, values in variables.values() if dims[0] == POINT and len(dims) > 1)
        check_recorded_bytes(size / len(points) * math.prod(plan.shape))
        advance(len(points))
        return slice(points.start, points.stop), variables

    missing = []
    for index in range(len(plan.shards)):
        if saved := store and store.read(index):
            yield placed(index, saved)
        else:
            missing.append(index)
    if cluster:
        from cajole.sweeps.cluster import compute_on

        computed = compute_on(cluster, plan, missing, hardware)
    else:
        computed = ((index, compute_shard(plan, plan.shards[index], hardware)) for index in missing)
    for index, variables in computed:
        if store:
            store.write(index, variables)
        yield placed(index, variables)


def _on_grid(plan: Plan, variables: Variables) -> Variables:
    """The variables with a dimension for each path, in the user's order, in place of `point`."""
    order = [plan.paths.index(path) for path in plan.axes]
    arranged: dict[str, Any] = {path: ((path,), values) for path, values in plan.axes.items()}
    # Sorted, so that the file does not depend on which shard came first.
    for name, (dims, values) in sorted(variables.items()):
        if dims[0] == POINT:
            values = np.moveaxis(values.reshape(plan.shape + values.shape[1:]), order, range(len(order)))
            dims = (*plan.axes, *dims[1:])
        arranged[name] = dims, values
    return arranged
