"""Nested dictionaries and lists of arrays, laid out as one vector and rebuilt from it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cajole.engine.symbolic import stack
from cajole.errors import InputError


def leaves(tree: Any, like: Any) -> Iterator[Any]:
    """The arrays of `tree`, each flat, in the order and at the sizes of those in `like`."""
    if isinstance(like, Mapping):
        if not isinstance(tree, Mapping) or tree.keys() != like.keys():
            found = list(tree) if isinstance(tree, Mapping) else type(tree).__name__
            raise InputError(f"a step must return a state with the keys of its init, {list(like)}, got {found}.")
        for key in like:
            yield from leaves(tree[key], like[key])
    elif isinstance(like, list | tuple):
        for branch, pattern in zip(tree, like, strict=True):
            yield from leaves(branch, pattern)
    else:
        leaf, shape = stack(tree), np.shape(like)
        if leaf.size != math.prod(shape):
            raise InputError(f"a step turned a part of its state from shape {shape} to {leaf.shape}. Match it in init.")
        yield leaf.ravel()


def flatten(tree: Any, like: Any) -> Any:
    """All the numbers of `tree`, as one vector."""
    return np.concatenate([np.zeros(0), *leaves(tree, like)])


def unflatten(vector: Any, like: Any) -> Any:
    """The tree shaped as `like` whose numbers are those of `vector`. Its further axes follow each leaf's own."""
    used = 0

    def build(pattern: Any) -> Any:
        nonlocal used
        if isinstance(pattern, Mapping):
            return {key: build(branch) for key, branch in pattern.items()}
        if isinstance(pattern, list | tuple):
            return [build(branch) for branch in pattern]
        shape = np.shape(pattern)
        used += math.prod(shape)
        return vector[used - math.prod(shape) : used].reshape(shape + vector.shape[1:])

    return build(like)
