"""Payment policies with names, and families of them that depend on a few numbers."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_count, as_list, as_number, settle
from cajole.errors import InputError
from cajole.games.game import Game
from cajole.games.payment import Payment, as_payments, player_index

MOST_MEMBERS = 10_000
MOST_NUMBERS_NAMED = 4


@dataclass(frozen=True, eq=False)
class Policy:
    """All that one player pays, or that a ring does. It can stand wherever a list of payments does.

    Attributes:
        name: What results call it.
        payments: Its payments.
        rule: What they amount to, in whole sentences with sums of money. Empty if nobody has put that into words.
        largest: The most that one player pays another in a round, where that is known.
        numbers: For a member of a family, the numbers that made it.
    """

    name: str
    payments: Sequence[Payment] = ()
    rule: str = ""
    largest: float = math.inf
    numbers: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settle(self, payments=as_payments(self.payments))

    def __iter__(self) -> Iterator[Payment]:
        return iter(self.payments)

    @cached_property
    def key(self) -> Hashable:
        """The same for any two policies whose payments are written alike."""
        amounts = [np.asarray(payment.amount) for payment in self.payments]
        pairs = zip(self.payments, amounts, strict=True)
        return tuple((payment.payer, payment.payee, amount.shape, amount.tobytes()) for payment, amount in pairs)

    def payers_in(self, game: Game) -> list[int]:
        """The positions in `game` of those who pay, in order."""
        return sorted({player_index(game, payment.payer) for payment in self.payments})

    def payees_in(self, game: Game) -> list[int]:
        """The positions in `game` of those who are paid, in order."""
        return sorted({player_index(game, payment.payee) for payment in self.payments})


NOTHING = Policy("pay nothing")


@dataclass(frozen=True, eq=False)
class PolicyFamily:
    """Policies that depend on a few numbers. Members whose formulas differ only in numbers share a compiled kernel.

    Attributes:
        name: What results call it.
        build: Takes each number by keyword. It gives payments, or a `Policy` with a name and a rule of its own.
        ranges: The lowest and the highest value of each number.
        starts: Numbers that a search tries first.

    Raises:
        InputError: If there is no range, one is empty or endless, or a start lacks a number.

    Examples:
        >>> family = PolicyFamily("flat", lambda eta: [Payment(1, 2, f"{eta} * (b2 == 0)")], {"eta": (0, 0.5)})
    """

    name: str
    build: Callable[..., Iterable[Payment]]
    ranges: Mapping[str, tuple[float, float]]
    starts: Sequence[Mapping[str, float]] = ()

    def __post_init__(self) -> None:
        if not callable(self.build):
            raise InputError(f"the family {self.name!r} needs a function that gives payments, got {self.build!r:.60}.")
        if not (isinstance(self.ranges, Mapping) and self.ranges):
            raise InputError(f"the family {self.name!r} has no numbers to vary. Give ranges, as in {{'eta': (0, 1)}}.")
        for name, given in self.ranges.items():
            what = f"the range of {name!r}"
            ends = [as_number(end, what) for end in as_list(given, what)]
            if len(ends) != 2 or ends[0] >= ends[1]:
                raise InputError(f"{what} must run from low to high, got {ends}.")
        for start in as_list(self.starts, "the starts"):
            if not isinstance(start, Mapping) or start.keys() != self.ranges.keys():
                raise InputError(f"each start of {self.name!r} needs {list(self.ranges)}, got {start!r:.60}.")

    def member(self, shares: Sequence[float] | np.ndarray) -> Policy:
        """The policy whose numbers lie at these `shares` of their ranges, each from 0 to 1."""
        numbers = {
            name: float(low + share * (high - low))
            for (name, (low, high)), share in zip(self.ranges.items(), shares, strict=True)
        }
        built = self.build(**numbers)
        if isinstance(built, Policy):
            return replace(built, numbers=numbers)
        listed = ", ".join(f"{name} {value:.3g}" for name, value in numbers.items())
        name = f"{self.name} ({listed})" if len(numbers) <= MOST_NUMBERS_NAMED else self.name
        return Policy(name, as_payments(built), numbers=numbers)

    def shares(self, numbers: Mapping[str, float]) -> np.ndarray:
        """Where `numbers` lie in their ranges, each from 0 to 1."""
        return np.clip([(numbers[name] - low) / (high - low) for name, (low, high) in self.ranges.items()], 0, 1)

    def starting_from(self, policies: Iterable[Policy]) -> "PolicyFamily":
        """The family with further starts: the numbers of those `policies` that came from a family with such ranges."""
        suited = [policy.numbers for policy in policies if policy.numbers.keys() == self.ranges.keys()]
        return replace(self, starts=[*self.starts, *suited])

    def menu(self, points: int = 5) -> list[Policy]:
        """The policies on an even grid.

        Args:
            points: How many points each range has.

        Returns:
            A policy for each point of the grid.

        Raises:
            InputError: If that makes more than 10,000.
        """
        points = as_count(points, "the points of a range", 2, MOST_MEMBERS)
        if points ** len(self.ranges) > MOST_MEMBERS:
            raise InputError(
                f"a menu has at most {MOST_MEMBERS:,} policies, got {points} points for {len(self.ranges)} ranges."
            )
        return [self.member(shares) for shares in itertools.product(np.linspace(0, 1, points), repeat=len(self.ranges))]


def list_of(kind: Any, given: Any, what: str) -> list[Any]:
    """`given`, which is one `kind` of thing or several, as a list."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    for item in items:
        if not isinstance(item, kind):
            raise InputError(f"expected {what}, got {item!r:.60}.")
    return items
