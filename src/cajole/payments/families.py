"""Payment policies with names, and families of them that depend on a few numbers."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cajole.checks import settle
from cajole.errors import InputError
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment, as_payments
from cajole.payments.finite.buying import buy_outcome, outcome_values

MOST_MEMBERS = 10_000
MOST_CELLS_SEARCHED = 16
TARGETS_TRIED = 3


@dataclass(frozen=True, eq=False)
class Policy:
    """All that one player pays. It can stand wherever a list of payments does."""

    name: str
    payments: Sequence[Payment] = ()

    def __post_init__(self) -> None:
        settle(self, payments=as_payments(self.payments))

    def __iter__(self) -> Iterator[Payment]:
        return iter(self.payments)


NOTHING = Policy("pay nothing")


@dataclass(frozen=True, eq=False)
class PolicyFamily:
    """The policies `build(**numbers)`, each number within its range. A search tries `starts` first.

    >>> family = PolicyFamily("flat", lambda eta: [Payment(1, 2, f"{eta} * (b2 == 0)")], {"eta": (0, 0.5)})
    """

    name: str
    build: Callable[..., Sequence[Payment]]
    ranges: Mapping[str, tuple[float, float]]
    starts: Sequence[Mapping[str, float]] = ()

    def __post_init__(self) -> None:
        if not self.ranges:
            raise InputError(f"the family {self.name!r} has no numbers to vary. Give a range for at least one.")
        for name, (low, high) in self.ranges.items():
            if not -math.inf < low < high < math.inf:
                raise InputError(f"the range of {name!r} must run from low to high and be finite, got {low} to {high}.")
        for start in self.starts:
            if start.keys() != self.ranges.keys():
                raise InputError(f"each start of {self.name!r} needs {list(self.ranges)}, got {list(start)}.")

    def member(self, shares: Sequence[float] | np.ndarray) -> Policy:
        """The policy whose numbers lie at these shares of their ranges."""
        numbers = {
            name: float(low + share * (high - low))
            for (name, (low, high)), share in zip(self.ranges.items(), shares, strict=True)
        }
        listed = ", ".join(f"{name} {value:.3g}" for name, value in numbers.items())
        return Policy(f"{self.name} ({listed})" if len(numbers) <= 4 else self.name, self.build(**numbers))

    def shares(self, numbers: Mapping[str, float]) -> np.ndarray:
        """Where `numbers` lie in their ranges, from 0 to 1."""
        return np.clip([(numbers[name] - low) / (high - low) for name, (low, high) in self.ranges.items()], 0, 1)

    def menu(self, points: int = 5) -> list[Policy]:
        """The policies on a grid of `points` even steps along each range."""
        if points < 2 or points ** len(self.ranges) > MOST_MEMBERS:
            raise InputError(
                f"a menu needs 2 or more points a range and at most {MOST_MEMBERS:,} policies, "
                f"got {points} points for {len(self.ranges)} ranges."
            )
        return [self.member(shares) for shares in itertools.product(np.linspace(0, 1, points), repeat=len(self.ranges))]


def list_of(kind: Any, given: Any, what: str) -> list[Any]:
    """`given`, which is one `kind` of thing or several, as a list."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    for item in items:
        if not isinstance(item, kind):
            raise InputError(f"expected {what}, got {item!r:.60}.")
    return items


def table_families(game: FiniteGame, payer: int, cap: float | None = None) -> list[PolicyFamily]:
    """Policies for the player of index `payer`: buying one of her best outcomes and, in a small game, any table at all.

    Learners need time to notice a thin margin, and lose money to fines meanwhile, so both are searched.
    """
    payees = [player for player in range(len(game.shape)) if player != payer]
    unit, values = float(game.ranges.max()), outcome_values(game, game.players[payer])
    if not (payees and unit) or cap == 0:
        return []

    def to_payees(tables: np.ndarray) -> list[Payment]:
        return [Payment(payer + 1, payee + 1, table) for payee, table in zip(payees, tables, strict=True)]

    def purchase(target: tuple[int, ...], margin: float, deterrent: float) -> list[Payment]:
        least = unit * margin**2
        tables = buy_outcome(game, game.players[payer], target, least, deterrent=least + unit * deterrent**2).payments
        return to_payees(tables[payees])

    ranked = np.argsort(-np.round(values.ravel() / unit, 9), kind="stable")[:TARGETS_TRIED]
    targets = np.transpose(np.unravel_index(ranked, game.shape)).tolist()
    ranges, start = {"margin": (0.01, 0.7), "deterrent": (0.0, 1.0)}, {"margin": 0.15, "deterrent": 0.3}
    families = [PolicyFamily(f"buy {game.label(at)}", partial(purchase, at), ranges, [start]) for at in targets]
    cells = [f"cell_{number}" for number in range(len(payees) * values.size)]
    if len(cells) <= MOST_CELLS_SEARCHED:

        def any_table(**amounts: float) -> list[Payment]:
            return to_payees(np.reshape(list(amounts.values()), (-1, *game.shape)))

        most = unit if cap is None else cap
        families.append(
            PolicyFamily("a table", any_table, dict.fromkeys(cells, (0.0, most)), [dict.fromkeys(cells, 0.0)])
        )
    return families
