"""Nested dictionaries and lists of arrays, laid out as one vector and rebuilt from it. Tables are kept apart."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cajole.engine.symbolic import Symbolic, is_symbolic, stack
from cajole.engine.tables import Table, TracedTable
from cajole.engine.tape import consulting_only_if
from cajole.errors import InputError


def leaves(tree: Any, like: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays and tables of `tree`, in the order and at the sizes of those in `like`.

    Each comes with its name: the keys that lead to it, joined by dots. Positions in lists are left out.
    """
    if isinstance(like, Mapping):
        if not isinstance(tree, Mapping) or tree.keys() != like.keys():
            found = list(tree) if isinstance(tree, Mapping) else type(tree).__name__
            raise InputError(f"a state must keep the keys that it began with, {list(like)}, got {found}.")
        for key in like:
            yield from leaves(tree[key], like[key], f"{name}.{key}" if name else str(key))
    elif isinstance(like, list | tuple):
        for branch, pattern in zip(tree, like, strict=True):
            yield from leaves(branch, pattern, name)
    elif isinstance(like, Table):
        if not (isinstance(tree, Table) and tree.shape == like.shape):
            raise InputError(f"the state's {_last(name)!r} began as a Table, and must stay one. Change it with set().")
        yield name, tree
    else:
        leaf, shape = stack(tree), np.shape(like)
        if leaf.size != math.prod(shape):
            raise InputError(f"the state's {_last(name)!r} began with shape {shape}, and became {leaf.shape}.")
        yield name, leaf


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def flatten(tree: Any, like: Any) -> Any:
    """All the numbers of `tree` but those in tables, as one vector."""
    arrays = [leaf.ravel() for _, leaf in leaves(tree, like) if not isinstance(leaf, Table)]
    return np.concatenate([np.zeros(0), *arrays])


def tables_of(tree: Any, like: Any) -> list[Any]:
    """The tables of `tree`, in order."""
    return [leaf for _, leaf in leaves(tree, like) if isinstance(leaf, Table)]


def table_entries(tree: Any, like: Any) -> np.ndarray:
    """All the numbers in the tables of `tree`, as one vector."""
    return np.concatenate([np.zeros(0), *(table.to_array().ravel() for table in tables_of(tree, like))])


def unflatten(vector: Any, like: Any, tables: Iterable[Table] = ()) -> Any:
    """The tree shaped as `like` with the numbers of `vector`, whose further axes follow each leaf's own."""
    used, remaining = 0, iter(tables)

    def build(pattern: Any) -> Any:
        nonlocal used
        if isinstance(pattern, Table):
            return next(remaining)
        shape = np.shape(pattern)
        used += math.prod(shape)
        leaf = vector[used - math.prod(shape) : used].reshape(shape + vector.shape[1:])
        return leaf[()] if isinstance(leaf, np.ndarray) else leaf

    return map_leaves(build, like)


def when(condition: Any, change: Callable[[], Any], otherwise: Any) -> Any:
    """The tree `change()` if `condition` holds, and else the tree `otherwise`.

    `change` is always called, so that a round always draws as many random numbers. But it consults Python only if the
    condition holds.
    """
    with consulting_only_if(condition):
        changed = change()
    if not is_symbolic(condition):
        return changed if condition else otherwise

    def chosen(new: Any, old: Any) -> Any:
        if new is old or (isinstance(new, Symbolic) and isinstance(old, Symbolic) and new.column is old.column):
            return old
        if isinstance(old, TracedTable):
            return old.set((), new).only_if(condition, old)
        return np.where(condition, new, old)

    return map_leaves(chosen, changed, otherwise)


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """The tree of what `function` makes of each leaf, and of the leaves at the same place in `others`."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, tree[key], *(other[key] for other in others)) for key in tree}
    if isinstance(tree, list | tuple):
        return [map_leaves(function, *branches) for branches in zip(tree, *others, strict=True)]
    return function(tree, *others)
