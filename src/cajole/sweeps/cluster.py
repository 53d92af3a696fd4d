"""Shards computed elsewhere: on a Dask cluster, which schedules and retries them, or by any executor."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cloudpickle

from cajole.engine.threads import Hardware
from cajole.errors import CajoleError, InputError
from cajole.results import Variables
from cajole.sweeps.plan import Plan
from cajole.sweeps.shards import compute_shard
from cajole.version import __version__

RETRIES = 2
CONNECT_SECONDS = 10


def compute_on(cluster: Any, plan: Plan, indices: Sequence[int], hardware: Hardware) -> Iterator[tuple[int, Variables]]:
    """The shards as they finish. `cluster` is a scheduler's address, a Dask client or an executor."""
    # By value, so that costs written in a notebook or a script reach workers that cannot import them.
    packed, hardware = cloudpickle.dumps(plan), replace(hardware, threads=hardware.threads or 1)
    with ExitStack() as resources:
        if isinstance(cluster, str):
            cluster = resources.enter_context(_connect(cluster))
        if hasattr(cluster, "get_executor"):
            cluster = cluster.get_executor(retries=RETRIES, pure=False)
        if not isinstance(cluster, Executor):
            raise InputError(f"expected an address, a Dask client or an executor, got {type(cluster).__name__}.")
        waiting = {cluster.submit(_compute, __version__, packed, index, hardware): index for index in indices}
        try:
            for future in as_completed(waiting):
                yield waiting.pop(future), _result(future)
        finally:
            for future in waiting:
                future.cancel()


def _result(future: Future[Variables]) -> Variables:
    try:
        return future.result()
    except CajoleError:
        raise
    except Exception as error:  # A lost scheduler, workers that keep dying, or one that lacks a module.
        cause = f"{type(error).__name__}: {error!s:.200}".rstrip(": ")
        raise CajoleError(f"the cluster failed ({cause}). Shards that were saved are kept; run it again.") from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a cluster needs the cluster extra. In a clone of cajole, run: pip install '.[cluster]'"
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error!s:.100}). Start one: dask scheduler"
        ) from None


def _compute(version: str, packed: bytes, index: int, hardware: Hardware) -> Variables:
    if version != __version__:
        raise CajoleError(f"a worker has cajole {__version__}, and this machine {version}. Install the same on both.")
    plan = _unpacked(packed)
    return compute_shard(plan, plan.shards[index], hardware)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Plan:
    """One object for all shards of a sweep, so that a worker compiles its kernel once."""
    return pickle.loads(packed)
