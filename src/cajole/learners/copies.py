"""Copies of a user's own agent, one for each run."""

import copy
import random
from typing import Any

import numpy as np

from cajole.errors import InputError


def reseeded_copy(agent: Any, seed: int) -> Any:
    """A deep copy whose random generators start afresh, as does any part that has a `reseed(seed)` method.

    Copies that all drew the same numbers would make the runs look far more certain than they are.
    """
    copies: dict[int, Any] = {}
    try:
        twin = copy.deepcopy(agent, copies)
    except Exception as error:  # Locks, files, tensors and sources of entropy each refuse in a way of their own.
        raise InputError(
            f"the agent cannot be copied for each run ({error}). Give a function that makes one."
        ) from None
    seeds = np.random.default_rng(seed)
    for part in copies.values():
        if isinstance(part, np.random.BitGenerator):
            part.state = type(part)(seeds.integers(2**63)).state
        elif isinstance(part, random.Random):
            part.seed(int(seeds.integers(2**63)))
        elif hasattr(part, "reseed"):
            part.reseed(int(seeds.integers(2**63)))
    return twin
