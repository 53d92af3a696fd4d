"""What a user states of an auction, and what follows from that before any round is played."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cajole.errors import at
from cajole.games.auction.bids import ROUNDING, BidGrid, buyers_grid, sellers_grid
from cajole.games.auction.mechanisms import BUYERS, FORMATS, SELLERS, USUAL_FORMATS, Mechanism, Side
from cajole.games.auction.own_rule import OwnRule
from cajole.games.auction.settings import settle_auction
from cajole.games.auction.standing import Terms
from cajole.games.auction.text import auction_table, describe
from cajole.games.auction.values import JointValues, RandomValue
from cajole.games.game import Game

WIDEST_RESOLUTION = 0.25
"""However large the sums of money, a formula must tell a win of 1 from one of 0."""


@dataclass(frozen=True)
class AuctionRules(Game):
    """The settings of an `Auction`, which documents them, with its mechanism, its values and its bids."""

    values: Any = None
    format: str | Callable[..., Any] = "first-price"
    tick: Any = None
    reserve: Any = None
    ties: str = "first"
    overbidding: bool = False
    _: KW_ONLY
    costs: Any = None
    names: Any = None
    bidders: int | None = None
    slots: Sequence[float] | None = None
    capacities: Any = None
    demand: float | None = None
    supply: float | None = None
    ceiling: float | None = None
    budgets: Any = None
    refill: int | None = None
    bins: int | None = field(default=None, compare=False)
    coarse_above: float | None = None
    notes: Sequence[str] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        settle_auction(self)

    # The rules

    @property
    def side(self) -> Side:
        """Whether the bidders buy or sell, and the words for it."""
        return BUYERS if self.costs is None else SELLERS

    @property
    def limit(self) -> Any:
        """The reserve in force. For sellers that is the ceiling, unless a lower one is stated."""
        return self.ceiling if self.reserve is None else self.reserve

    @property
    def goods(self) -> str:
        """What is awarded: one "item", "slots" or "units"."""
        if self.slots:
            return "slots"
        return "units" if self.supply or self.demand or callable(self.format) else "item"

    @property
    def format_name(self) -> str:
        """That of a built-in format, or of the user's function."""
        return self.format if isinstance(self.format, str) else getattr(self.format, "__name__", "custom")

    @property
    def title(self) -> str:
        """Such as "a first-price auction"."""
        if callable(self.format):
            return f"an auction under the rule {self.format_name}"
        return FORMATS[self.format].title + (" among sellers" if self.side == SELLERS else "")

    @property
    def formats(self) -> tuple[Any, ...]:
        """The formats under which the same goods could be awarded, its own among them."""
        usual = () if callable(self.format) else USUAL_FORMATS[self.goods]
        return usual if self.format in usual else (*usual, self.format)

    @property
    def takes_reserve(self) -> bool:
        """False for a user's rule that has no such argument."""
        return self.mechanism.takes_reserve

    @property
    def truthful_is_dominant(self) -> bool:
        """Whether no bid ever serves a bidder better than her value, side payments apart."""
        return isinstance(self.format, str) and FORMATS[self.format].truthful and not self.has_budgets

    @property
    def single_item(self) -> bool:
        """Whether one item is sold or bought at first or second price, with no budgets."""
        return self.goods == "item" and self.format in USUAL_FORMATS["item"] and not self.has_budgets

    @property
    def standard(self) -> bool:
        """Whether it is the setting of the closed forms: a single item, independent buyers, evenly spaced bids."""
        return self.single_item and self.side == BUYERS and not (self.joint or self.coarse_above)

    @property
    def most_units(self) -> Sequence[float]:
        """The most items, clicks or units that each bidder can win in a round."""
        return self.mechanism.most_units

    @property
    def has_budgets(self) -> bool:
        """Whether any bidder's spending is limited."""
        return any(map(math.isfinite, self.budgets or ()))

    @cached_property
    def mechanism(self) -> Mechanism | OwnRule:
        """What turns the bids into each bidder's units and payment."""
        if callable(self.format):
            with at("format"):
                return OwnRule(self.format, self.bids, self.limit)
        capacities = self.capacities or (1.0,) * len(self.names)
        supply, random_ties = self.supply or self.demand, self.ties == "random"
        terms = Terms(self.slots or (1.0,), capacities, supply, self.limit, self.resolution, random_ties)
        return Mechanism(FORMATS[self.format], terms, self.side)

    def with_rules(self, format: Any = None, reserve: Any = None) -> Self:
        """The same bidders with the same bids, under another format or reserve."""
        return replace(self, format=format or self.format, reserve=self.reserve if reserve is None else reserve)

    def description(self) -> str:
        """The values and the rules, in sentences."""
        return describe(self)

    def document(self) -> dict[str, Any]:
        return {"auction": auction_table(self)}

    # The values

    @cached_property
    def joint(self) -> JointValues | None:
        """The table from which all values are drawn together, if there is one."""
        return next((each for each in (self.values, self.costs) if isinstance(each, JointValues)), None)

    @cached_property
    def distributions(self) -> tuple[RandomValue, ...]:
        """Each bidder's value or cost as a distribution, a fixed one included."""
        if self.joint:
            return self.joint.marginals
        return tuple(RandomValue([each]) if isinstance(each, float) else each for each in self.values or self.costs)

    @property
    def has_random_values(self) -> bool:
        """Whether any value or cost is drawn afresh each round."""
        return any(len(each.values) > 1 for each in self.distributions)

    @cached_property
    def highest_value(self) -> float:
        """The highest value or cost that any bidder can have."""
        return max(max(each.values) for each in self.distributions)

    def quantiles(self, levels: ArrayLike, bidder: int | None = None) -> np.ndarray:
        """The quantiles of the value or cost of the bidder at that position or, by default, of one picked at random."""
        pool = self.distributions if bidder is None else [self.distributions[bidder]]
        chances = np.concatenate([each.probabilities for each in pool]) / len(pool)
        return RandomValue(np.concatenate([each.values for each in pool]).tolist(), chances.tolist()).quantiles(levels)

    # The bids

    @cached_property
    def grid(self) -> BidGrid:
        """All the bids that anybody can make."""
        if self.ceiling is None:
            return buyers_grid(self.distributions, self.tick, self.coarse_above)
        return sellers_grid(self.distributions, self.ceiling, self.tick, self.coarse_above)

    @cached_property
    def bids(self) -> tuple[np.ndarray, ...]:
        """Each bidder's bids in money, from the most passive to the keenest."""
        return tuple(self.grid.amounts[:count] for count in self.shape)

    @property
    def passive_bid(self) -> float:
        """The bid that competes least: 0 for buyers, and the highest offer for sellers."""
        return float(self.grid.amounts[0])

    @cached_property
    def reserve_ticks(self) -> int:
        """The position of the first bid that can win; one past the last if none can."""
        return self.grid.first_reaching(self.limit)

    @cached_property
    def prices(self) -> np.ndarray:
        """The price of a single item, by the position of the bid that sets it."""
        return self.side.sign * np.maximum(self.side.sign * self.grid.amounts, self.side.sign * self.limit)

    def bid_count(self, value: Any) -> Any:
        """How many bids, from the first on, are open to a bidder with `value`."""
        return len(self.grid.amounts) if self.overbidding else self.grid.index(value) + 1

    @cached_property
    def bid_counts(self) -> list[np.ndarray]:
        """For each bidder, how many bids are open at each of her values."""
        return [np.broadcast_to(self.bid_count(each.array), each.array.shape).copy() for each in self.distributions]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """How many bids each bidder has."""
        return tuple(int(counts.max()) for counts in self.bid_counts)

    @property
    def resolution(self) -> float:
        """Sums of money closer than this are the same sum."""
        return min(ROUNDING * self.tick, WIDEST_RESOLUTION)
