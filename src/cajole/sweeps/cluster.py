"""Shards computed elsewhere: on a Dask cluster, which schedules and retries them, or by any executor."""

import logging
import pickle
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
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
LOOK_SECONDS = 3.0
"""How long no shard may finish before the scheduler is asked for its workers."""
REMINDER_SECONDS = 30.0
PATIENCE_SECONDS = 120.0
"""How long a scheduler that was given by its address may be without workers. A user's client may wait in a queue."""

logger = logging.getLogger("cajole")


def compute_on(cluster: Any, plan: Plan, indices: Sequence[int], hardware: Hardware) -> Iterator[tuple[int, Variables]]:
    """The shards as they finish. `cluster` is a scheduler's address, a Dask client or an executor."""
    # By value, so that costs written in a notebook or a script reach workers that cannot import them.
    packed, hardware = cloudpickle.dumps(plan), replace(hardware, threads=hardware.threads or 1)
    with ExitStack() as resources:
        patience = PATIENCE_SECONDS if isinstance(cluster, str) else float("inf")
        if isinstance(cluster, str):
            cluster = resources.enter_context(_connect(cluster))
        client = cluster if hasattr(cluster, "get_executor") else None
        if client:
            cluster = client.get_executor(retries=RETRIES, pure=False)
        if not isinstance(cluster, Executor):
            raise InputError(f"expected an address, a Dask client or an executor, got {type(cluster).__name__}.")
        waiting = {cluster.submit(_compute, __version__, packed, index, hardware): index for index in indices}
        try:
            while waiting:
                for future in _next_finished(waiting, client, patience):
                    yield waiting.pop(future), _result(future)
        finally:
            for future in waiting:
                future.cancel()


def _next_finished(futures: Collection[Future[Variables]], client: Any, patience: float) -> set[Future[Variables]]:
    """Wait for some of the `futures`, and say so while a Dask `client` has no worker to compute them."""
    last_staffed = next_reminder = time.monotonic()
    while not (finished := wait(futures, LOOK_SECONDS, FIRST_COMPLETED).done):
        now = time.monotonic()
        if client is None or _has_workers(client):
            last_staffed = now
        elif now - last_staffed > patience:
            raise CajoleError(f"gave up after {patience:g} s, since {_no_workers(client)}")
        elif now >= next_reminder:
            logger.warning("Waiting, since %s", _no_workers(client))
            next_reminder = now + REMINDER_SECONDS
    return finished


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except (OSError, AttributeError, RuntimeError) as error:
        # A client that has lost its scheduler raises any of these.
        raise CajoleError("the scheduler no longer answers. Shards that were saved are kept; run it again.") from error


def _no_workers(client: Any) -> str:
    address = client.scheduler.address
    return f"the scheduler at {address} has no workers. Start one: dask worker {address} --nworkers auto --nthreads 1"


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
