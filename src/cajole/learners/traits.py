"""What is known of a rule does not pass to a subclass that changes the rule."""

from collections.abc import Iterable, Mapping
from typing import Any


def reset_stale_traits(cls: type, methods: Iterable[str], unknown: Mapping[str, Any]) -> None:
    """Reset each trait that `cls` inherits from a class whose rule it has changed, by itself or through a mixin.

    Args:
        cls: A subclass that has just been defined.
        methods: The names of the methods that make up the rule.
        unknown: For each trait that speaks of the rule, the value which claims nothing.
    """
    latest_change = min(_depth(cls, method) for method in methods)
    for trait, value in unknown.items():
        if _depth(cls, trait) > latest_change:
            setattr(cls, trait, value)


def _depth(cls: type, name: str) -> int:
    """How far along the method resolution order `name` is defined. It is 0 for `cls` itself."""
    return next(depth for depth, parent in enumerate(cls.__mro__) if name in vars(parent))
