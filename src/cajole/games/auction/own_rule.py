"""A user's own mechanism: a function from all the bids to what each bidder wins and pays."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.engine.symbolic import Untraceable, is_symbolic, lift, stack, symbols
from cajole.engine.tape import current_tape
from cajole.engine.vectorise import over, vectorised
from cajole.errors import InputError, unknown
from cajole.games.auction.mechanisms import Outcome
from cajole.games.continuous import TRACE_AGREEMENT, TRACE_DISAGREES, reason_untraceable

KEYWORDS = ("reserve", "luck")
PROBES = 64
"""At how many profiles the function is checked, and compared with its trace."""


class OwnRule:
    """Stands in for a `Mechanism`.

    Args:
        function: Takes the vector of bids, and any of `KEYWORDS` by name. Returns the units and the payment of each.
        menus: Each bidder's bids.
        reserve: What is passed under that name.
    """

    def __init__(self, function: Callable[..., Any], menus: Sequence[np.ndarray], reserve: Any) -> None:
        self.function, self.menus, self.reserve = function, menus, reserve
        self.keywords = _keywords(function)
        self.takes_reserve = "reserve" in self.keywords
        self.draws_luck = "luck" in self.keywords
        self.has_expectation = not self.draws_luck
        self._probes = self._some_inputs()
        self._probed = np.array([self._checked(row) for row in self._probes])
        self.most_units = self._probed[:, 0].max(axis=0).tolist()

    def outcome(self, bidder: int, bids: Sequence[Any], luck: Any) -> Outcome:
        inputs = [*bids, self.reserve, 0.0 if luck is None else luck]
        if not is_symbolic(inputs):
            return Outcome(*self._on_arrays(inputs)[:, bidder])
        varied = [place for place, bid in enumerate(bids) if np.ndim(bid)]
        if not varied:
            return Outcome(*self._traced(lift(inputs))[:, bidder])
        return Outcome(*(self._over_menu(inputs, varied[0], (part, bidder)) for part in range(2)))

    def wins(self, bidder: int, bids: Sequence[Any], luck: Any) -> Any:
        return 1.0 * (self.outcome(bidder, bids, luck).units > 0)

    def award(self, bids: Sequence[Any], luck: Any) -> tuple[Sequence[Outcome], Sequence[Any]]:
        inputs = [*bids, self.reserve, 0.0 if luck is None else luck]
        units, payments = self._traced(lift(inputs)) if is_symbolic(inputs) else self._on_arrays(inputs)
        return list(map(Outcome, units, payments)), list(1.0 * (units > 0))

    def tie_draws(self, bids: Sequence[Any]) -> list[tuple[Any, Any]]:
        return [(None, 1.0)]

    @property
    def obstacle(self) -> str | None:
        """Why the function cannot be compiled, or None if it can."""
        return self._compiled if isinstance(self._compiled, str) else None

    @cached_property
    def _compiled(self) -> Callable[[np.ndarray], np.ndarray] | str:
        """The function for many rows of inputs at once, or else why there is none."""
        inputs = symbols("input", self._probes.shape[1])
        try:
            evaluate = vectorised(inputs, lift(self._call(inputs)))
        except Exception as error:  # Whatever stops the function here, it has run on plain numbers.
            return reason_untraceable(error)
        sizes = np.abs(self._probed).max(axis=(0, 2), keepdims=True)
        if (np.abs(evaluate(self._probes) - self._probed) <= TRACE_AGREEMENT * sizes).all():
            return evaluate
        return TRACE_DISAGREES

    def _traced(self, inputs: Any) -> Any:
        if self.obstacle:
            raise Untraceable(self.obstacle)
        return self._call(inputs)

    def _over_menu(self, inputs: Sequence[Any], varied: int, entry: tuple[int, int]) -> Any:
        """One entry of the result, for each of the bids that stand at the place `varied`."""

        def result(bid: Any, others: Any) -> Any:
            return self._traced(lift([*others[:varied], bid, *others[varied:]]))[entry]

        others = lift([*inputs[:varied], *inputs[varied + 1 :]])
        if is_symbolic(inputs[varied]):
            return stack([result(bid, others) for bid in inputs[varied]])
        return over(result, inputs[varied], others)

    def _on_arrays(self, inputs: Sequence[Any]) -> np.ndarray:
        """The result for inputs that broadcast, with their axes last."""
        columns = np.broadcast_arrays(*inputs)
        rows = np.column_stack([column.ravel() for column in columns])
        compiled = self._compiled
        if isinstance(compiled, str) and current_tape():
            # Bids that never change are plain numbers even in a trace, which would keep one answer for all rounds.
            raise Untraceable(compiled)
        results = np.array(list(map(self._call, rows))) if isinstance(compiled, str) else compiled(rows)
        return np.moveaxis(results, 0, -1).reshape(2, len(self.menus), *columns[0].shape)

    def _call(self, inputs: Any) -> Any:
        """The units and the payments, in two rows, for a vector of the bids, the reserve and the luck."""
        named = dict(zip(KEYWORDS, inputs[-2:], strict=True))
        result = self.function(inputs[:-2].copy(), **{name: named[name] for name in self.keywords})
        parts = [stack(part) for part in result] if isinstance(result, tuple | list) else [stack(result)]
        if [part.shape for part in parts] != [(len(self.menus),)] * 2:
            raise InputError(
                f"the rule must return (units, payments), each with a number for each of the {len(self.menus)} "
                f"bidders, got shapes {[part.shape for part in parts]}."
            )
        return stack(parts)

    def _checked(self, inputs: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = self._call(inputs)
        if not np.isfinite(result).all():
            raise InputError(f"the rule has no value at the bids {inputs[:-2].tolist()}. Define it there.")
        return result

    def _some_inputs(self) -> np.ndarray:
        """Profiles all over the menus. Many lie at their ends, where bidders tie."""
        generator = np.random.default_rng(0)
        shares = np.clip(generator.uniform(-0.3, 1.3, (len(self.menus), PROBES)), 0, 1)
        shares[:, 0] = 0
        bids = [menu[np.rint(row * (len(menu) - 1)).astype(int)] for menu, row in zip(self.menus, shares, strict=True)]
        reserve = self.menus[0][0] if is_symbolic(self.reserve) else self.reserve
        return np.column_stack([*bids, np.full(PROBES, reserve), generator.uniform(size=PROBES)])


def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise InputError("the rule must take the bids as its first argument.")
    for parameter in parameters[1:]:
        if parameter.name not in KEYWORDS and parameter.default is parameter.empty:
            raise unknown("argument of the rule", parameter.name, KEYWORDS)
    return [parameter.name for parameter in parameters[1:] if parameter.name in KEYWORDS]
