"""Single-item sealed-bid auctions. A bid is a whole number of ticks, so no two bids are ever compared as floats."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cajole.checks import as_number, as_positive, settle
from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.engine.tables import lookup
from cajole.errors import InputError, at, unknown
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import Game, State, View
from cajole.games.menu import Menu

FORMATS = ("first-price", "second-price")
TIE_RULES = ("first", "random")
MOST_BIDDERS = 200
MOST_BIDS = 100_001
MOST_VALUES = 1000
MOST_MONEY = 1e100


@dataclass(frozen=True)
class RandomValue:
    """A value drawn afresh each round from `values`, equally likely unless `probabilities` are given."""

    values: Sequence[float]
    probabilities: Sequence[float] = ()

    def __post_init__(self) -> None:
        values = tuple(_money("a value", value) for value in self.values)
        if not 1 <= len(values) <= MOST_VALUES:
            raise InputError(f"a random value needs between 1 and {MOST_VALUES:,} values, got {len(values):,}.")
        if len(set(values)) < len(values):
            raise InputError("a random value lists the same value twice. List it once, with the summed probability.")
        chances = tuple(as_positive(chance, "a probability") for chance in self.probabilities)
        chances = chances or (1 / len(values),) * len(values)
        if len(chances) != len(values):
            raise InputError(f"there are {len(values)} values but {len(chances)} probabilities. Give one for each.")
        if abs(sum(chances) - 1) > 1e-9:
            raise InputError(f"probabilities must add up to 1, and these add up to {sum(chances):.12g}.")
        settle(self, values=values, probabilities=chances)


@dataclass(frozen=True)
class Auction(Game):
    """Bidders bid multiples of `tick` from 0 up to their value or, with `overbidding`, up to anybody's value.

    A value is a number, or a `RandomValue` (also written `{value: probability}`). A bid below `reserve` cannot win, and
    the second price is at least the reserve. `ties` go to the "first" bidder among the highest, or to a "random" one.

    >>> Auction([0.3, 0.2], tick=0.1).bids[0].tolist()
    [0.0, 0.1, 0.2, 0.3]
    """

    values: Sequence[float | RandomValue | Mapping[float, float]]
    format: str = "first-price"
    tick: float = 0.01
    reserve: float = 0.0
    ties: str = "first"
    overbidding: bool = False

    burn_in = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.values, Sized) or isinstance(self.values, str | Mapping):
            raise InputError(f"values: expected a list with one for each bidder, got {self.values!r:.60}.")
        if self.overbidding not in (True, False):
            raise InputError(f"overbidding must be True or False, got {self.overbidding!r:.60}.")
        if not 1 <= len(self.values) <= MOST_BIDDERS:
            raise InputError(f"values: give one for each of 1 to {MOST_BIDDERS:,} bidders, got {len(self.values):,}.")
        if self.format not in FORMATS:
            raise unknown("format", self.format, FORMATS)
        if self.ties not in TIE_RULES:
            raise unknown("tie rule", self.ties, TIE_RULES)
        settle(
            self,
            values=tuple(_value(value, bidder) for bidder, value in enumerate(self.values, 1)),
            reserve=_money("the reserve", self.reserve),
            tick=as_positive(self.tick, "the tick"),
            overbidding=bool(self.overbidding),
        )
        if self.highest_value / self.tick >= MOST_BIDS:
            raise InputError(
                f"a tick of {self.tick:g} gives {self.highest_value / self.tick + 1:,.7g} bids, and the limit is "
                f"{MOST_BIDS:,}. Use a tick of at least {self.highest_value / (MOST_BIDS - 1):g}."
            )
        if self.highest_value > 0 and max(self.shape) == 1:
            raise InputError(f"the tick of {self.tick:g} is above every value, so all must bid 0. Use a smaller tick.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.players

    @cached_property
    def sets(self) -> tuple[Menu, ...]:
        return tuple(map(Menu, self.bids))

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(f"b{number}" for number in range(1, len(self.values) + 1))

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The values that are not random."""
        return {f"v{number}": value for number, value in enumerate(self.values, 1) if isinstance(value, float)}

    @cached_property
    def contexts(self) -> tuple[Sequence[float], ...]:
        return tuple(distribution.probabilities for distribution in self.distributions)

    @property
    def deterministic(self) -> bool:
        return not self.has_random_values

    def values_for(self, given: Sequence[float] | None) -> State:
        """What `draw` would return if it drew the `given` value for each bidder, with ties left to expectation."""
        if given is None and not self.has_random_values:
            given = [each.values[0] for each in self.distributions]
        if given is None or len(given) != len(self.names):
            raise InputError(f"give this round's value for each of the {len(self.names)} bidders, as draw_values does.")
        for value, name, each in zip(given, self.names, self.distributions, strict=True):
            if value not in each.values:
                raise InputError(f"{name} never has the value {value}. Give one of her values.")
        contexts = [each.values.index(value) for value, each in zip(given, self.distributions, strict=True)]
        return {"context": contexts, "value": list(given), "luck": None}

    def document(self) -> dict[str, Any]:
        values = [
            {"values": list(value.values), "probabilities": list(value.probabilities)}
            if isinstance(value, RandomValue)
            else value
            for value in self.values
        ]
        rules = {key: getattr(self, key) for key in ("tick", "reserve", "ties", "overbidding")}
        return {"auction": {"format": self.format, "values": values, **rules}}

    @property
    def auction(self) -> "Auction":
        return self

    def draw(self, random: Random) -> State:
        """Each bidder's `context` and `value`, and the `luck` that settles a random tie."""
        contexts = [
            (random.uniform() >= np.cumsum(each.probabilities)[:-1]).sum() if len(each.values) > 1 else 0
            for each in self.distributions
        ]
        values = list(map(lookup, self._supports, contexts))
        return {"context": contexts, "value": values, "luck": random.uniform() if self.ties == "random" else None}

    def view(self, state: State, values: State, player: int) -> View:
        value = values["value"][player]
        capped = len(self.contexts[player]) > 1 and not self.overbidding
        open_bids = self.bids[player] <= value + self.resolution if capped else None
        return View(values["context"][player], value, open=open_bids)

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        chances, price = self._sale([self._ticks(bid) for bid in profile], values["luck"])
        wins = stack(chances)
        return state, wins * (stack(values["value"]) - price), {"revenue": wins.sum() * price, "win_rates": wins}

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        """A random tie counts as its expectation here."""
        ticks = [self._ticks(bid) for bid in profile]
        ticks[player] = np.arange(self.shape[player])
        chances, price = self._sale(ticks, None)
        return chances[player] * (values["value"][player] - price)

    def _ticks(self, bid: Any) -> Any:
        return np.floor(bid / self.tick + 0.5)

    def _sale(self, ticks: Sequence[Any], luck: Any) -> tuple[list[Any], Any]:
        highest, second = 0.0, 0.0
        for bid in ticks:
            highest, second = np.maximum(highest, bid), np.maximum(second, np.minimum(highest, bid))
        leading = [1.0 * ((bid == highest) & (highest >= self.reserve_ticks)) for bid in ticks]
        if self.ties == "random" and luck is None:
            chances = [each / np.maximum(sum(leading), 1) for each in leading]
        else:
            chosen = np.floor(luck * sum(leading)) if self.ties == "random" else 0
            chances = [each * (sum(leading[:place]) == chosen) for place, each in enumerate(leading)]
        return chances, np.maximum(self.tick * (highest if self.format == "first-price" else second), self.reserve)

    @cached_property
    def _supports(self) -> list[np.ndarray]:
        return [np.array(distribution.values) for distribution in self.distributions]

    @cached_property
    def distributions(self) -> tuple[RandomValue, ...]:
        """Each bidder's value as a distribution, a fixed one included."""
        return tuple(RandomValue([value]) if isinstance(value, float) else value for value in self.values)  # type: ignore[misc]

    @property
    def has_random_values(self) -> bool:
        return any(isinstance(value, RandomValue) for value in self.values)

    @cached_property
    def highest_value(self) -> float:
        return max(max(distribution.values) for distribution in self.distributions)

    @cached_property
    def players(self) -> tuple[str, ...]:
        return tuple(f"bidder {number}" for number in range(1, len(self.values) + 1))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """How many bids each bidder has."""
        return tuple(self.bid_count(max(distribution.values)) for distribution in self.distributions)

    @cached_property
    def bids(self) -> tuple[np.ndarray, ...]:
        """Each bidder's bids in money; the index of a bid is its number of ticks."""
        grid = _grid(self.tick, max(self.shape))
        return tuple(grid[:count] for count in self.shape)

    @property
    def resolution(self) -> float:
        """Sums of money closer than this are the same sum."""
        return 1e-9 * self.tick

    @cached_property
    def reserve_ticks(self) -> int:
        """The lowest bid that can win; one past the highest bid if none can."""
        return int(np.searchsorted(_grid(self.tick, max(self.shape)), self.reserve - self.resolution))

    def bid_count(self, value: float) -> int:
        """How many bids are open to a bidder with `value`."""
        return math.floor((self.highest_value if self.overbidding else value) / self.tick + 1e-9) + 1

    def sale(self, ticks: Sequence[int | np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each bidder's chance of winning, and the price if there is a sale, for bids in ticks that broadcast."""
        bids = np.stack(np.broadcast_arrays(*ticks))
        highest = bids.max(0)
        leading = (bids == highest) & (highest >= self.reserve_ticks)
        first = leading & (leading.cumsum(0) == 1)
        chances = 1.0 * first if self.ties == "first" else leading / np.maximum(leading.sum(0), 1)
        setting = highest if self.format == "first-price" else np.where(first, 0, bids).max(0)
        return chances, self.prices[setting]

    @cached_property
    def prices(self) -> np.ndarray:
        """The price when the bid that sets it has a given number of ticks."""
        return np.maximum(_grid(self.tick, max(self.shape)), self.reserve)

    def table(self) -> FiniteGame:
        """The auction as a payoff table, for the solvers. Simulation never needs one."""
        if self.has_random_values:
            raise InputError("an auction with random values has no payoff table. Simulate it, or fix the values.")
        check_shape(self.shape)
        chances, price = self.sale(np.indices(self.shape, np.int32, sparse=True))
        values = np.reshape(np.array(self.values), (-1,) + (1,) * len(self.shape))
        labels = [[f"{bid:.12g}" for bid in bids] for bids in self.bids]
        return FiniteGame(chances * (values - price) + 0.0, self.players, labels, f"{self.format} auction")


@lru_cache(maxsize=16)
def _grid(tick: float, count: int) -> np.ndarray:
    """Multiples of the decimal that `tick` was typed as, each rounded once: 3 ticks of 0.1 are 0.3."""
    top, bottom = Fraction(repr(tick)).as_integer_ratio()
    grid = np.array([ticks * top / bottom for ticks in range(count)])
    grid.flags.writeable = False
    return grid


def _value(value: float | RandomValue | Mapping[float, float], bidder: int) -> float | RandomValue:
    with at(f"bidder {bidder}"):
        if isinstance(value, Mapping):
            value = RandomValue(list(value), list(value.values()))
        if isinstance(value, RandomValue):
            return value if len(value.values) > 1 else value.values[0]
        return _money("a value", value)


def _money(what: str, amount: float) -> float:
    return as_number(amount, what, 0, MOST_MONEY)
