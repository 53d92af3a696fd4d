"""A sealed-bid auction as a game."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.engine.tables import lookup
from cajole.errors import InputError, at
from cajole.games.auction.bids import ROUNDING, BidGrid, buyers_grid, sellers_grid
from cajole.games.auction.budgets import Budgets
from cajole.games.auction.mechanisms import BUYERS, FORMATS, SELLERS, USUAL_FORMATS, Mechanism, Outcome, Side
from cajole.games.auction.own_rule import OwnRule
from cajole.games.auction.settings import settle_auction
from cajole.games.auction.standing import Terms
from cajole.games.auction.text import auction_table, describe
from cajole.games.auction.values import JointValues, RandomValue
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import Game, State, View
from cajole.games.menu import Menu

WIDEST_RESOLUTION = 0.25
"""However large the sums of money, a formula must tell a win of 1 from one of 0."""


@dataclass(frozen=True)
class Auction(Game):
    """A sealed-bid auction, in which buyers with `values` or sellers with `costs` each name one price a round.

    Attributes:
        values: For each buyer, what an item, a click or a unit is worth to her: a number, or a `RandomValue` (also
            written `{value: probability}`). Or a dictionary of those by name, or `JointValues` for all.
        format: "first-price", "second-price", "all-pay"; with `slots`, "gsp" or "vcg"; for many units, "uniform-price"
            or "pay-as-bid". Or a function from the vector of bids to `(units, payments)`, which may also take
            `reserve` and a uniform random number `luck`.
        tick: Bids are its multiples. By default it is a round number that suits the values.
        reserve: A bid below it, or an offer above it, can be made and cannot win.
        ties: They go to the "first" bidder among those tied, or are settled at "random".
        overbidding: Whether all may bid up to anybody's value, or offer down to anybody's cost, and not just their own.
        costs: In place of `values`, where the bidders sell.
        names: The bidders' names. Formulas number them all the same.
        bidders: How many there are, if they are alike and one value is given for all.
        slots: The clicks that each slot gets in a round, best first.
        capacities: The most units that each sells or buys in a round. One each by default.
        demand: How many units are bought from sellers in a round.
        supply: How many units are sold to buyers in a round.
        ceiling: The highest price that sellers can get.
        budgets: The most that each buyer may spend in a run. None or infinity means no limit.
        refill: After how many rounds the budgets are restored. By default, never.
        bins: The most distinct values that a bidder keeps, by default 101.
        coarse_above: Above this amount, bids are up to 5% apart. A default tick sets it where values have a long tail.
        notes: What a page should say of how the values were read and binned.

    >>> Auction([0.3, 0.2], tick=0.1).bids[0].tolist()
    [0.0, 0.1, 0.2, 0.3]
    >>> Auction(costs=[20, 35], ceiling=50, tick=10).bids[0].tolist()
    [50.0, 40.0, 30.0, 20.0]
    """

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

    burn_in = 0.0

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
        return self.mechanism.takes_reserve

    @property
    def truthful_is_dominant(self) -> bool:
        """Whether no bid ever serves a bidder better than her value, side payments apart."""
        return isinstance(self.format, str) and FORMATS[self.format].truthful and not self.init()

    @property
    def single_item(self) -> bool:
        """Whether one item is sold or bought at first or second price, with no budgets."""
        return self.goods == "item" and self.format in USUAL_FORMATS["item"] and not self.init()

    @property
    def standard(self) -> bool:
        """Whether it is the setting of the closed forms: a single item, independent buyers, evenly spaced bids."""
        return self.single_item and self.side == BUYERS and not (self.joint or self.coarse_above)

    @property
    def most_units(self) -> Sequence[float]:
        """The most items, clicks or units that each bidder can win in a round."""
        return self.mechanism.most_units

    @cached_property
    def mechanism(self) -> Mechanism | OwnRule:
        if callable(self.format):
            with at("format"):
                return OwnRule(self.format, self.bids, self.limit)
        capacities = self.capacities or (1.0,) * len(self.names)
        supply, random_ties = self.supply or self.demand, self.ties == "random"
        terms = Terms(self.slots or (1.0,), capacities, supply, self.limit, self.resolution, random_ties)
        return Mechanism(FORMATS[self.format], terms, self.side)

    def with_rules(self, format: Any = None, reserve: Any = None) -> "Auction":
        """The same bidders with the same bids, under another format or reserve."""
        return replace(self, format=format or self.format, reserve=self.reserve if reserve is None else reserve)

    def for_share_of_run(self, share: float) -> "Auction":
        """The auction for a run that is `share` times as long, with the same budgets for each round."""
        if not self.budgets or self.refill:
            return self
        return replace(self, budgets=[share * budget for budget in self.budgets])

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
        return any(len(each.values) > 1 for each in self.distributions)

    @cached_property
    def highest_value(self) -> float:
        return max(max(each.values) for each in self.distributions)

    @property
    def highest_stake(self) -> float:
        """The most that a bidder can make in a round, at the price that suits her best."""
        margins = [np.max(self.side.sign * (each.array - self.passive_bid)) for each in self.distributions]
        return float(np.max(np.multiply(margins, self.most_units)))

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

    # The game

    @property
    def auction(self) -> "Auction":
        return self

    @property
    def players(self) -> tuple[str, ...]:
        return self.names

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """How many bids each bidder has."""
        return tuple(int(counts.max()) for counts in self.bid_counts)

    @cached_property
    def sets(self) -> tuple[Menu, ...]:
        return tuple(map(Menu, self.bids))

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(f"b{number}" for number in range(1, len(self.names) + 1))

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The values that are not random."""
        numbered = enumerate(self.distributions, 1)
        return {f"v{number}": each.values[0] for number, each in numbered if len(each.values) == 1}

    @cached_property
    def contexts(self) -> tuple[Sequence[float], ...]:
        return tuple(each.probabilities for each in self.distributions)

    @property
    def resolution(self) -> float:
        """Sums of money closer than this are the same sum."""
        return min(ROUNDING * self.tick, WIDEST_RESOLUTION)

    @property
    def deterministic(self) -> bool:
        return self.table_obstacle is None

    @property
    def table_obstacle(self) -> str | None:
        """What keeps the payoffs from depending on the bids alone, if anything does."""
        if self.has_random_values:
            return f"random {self.side.value}s"
        if self.init():
            return "budgets"
        return None if self.mechanism.has_expectation else "a rule that reads luck"

    @cached_property
    def obstacle(self) -> str | None:
        return self.mechanism.obstacle

    def init(self) -> State:
        return self._budgets.init()

    def draw(self, random: Random) -> State:
        """Each bidder's `context` and `value`, and the `luck` that settles a random tie."""
        contexts = self.joint.draw(random) if self.joint else [each.draw(random) for each in self.distributions]
        return self.values_at(contexts, random.uniform() if self.mechanism.draws_luck else None)

    def values_at(self, contexts: Sequence[Any], luck: Any = None) -> State:
        """What `draw` returns when each bidder has the value at that position among hers."""
        values = [lookup(each.array, context) for each, context in zip(self.distributions, contexts, strict=True)]
        return {"context": list(contexts), "value": values, "luck": luck}

    def view(self, state: State, values: State, player: int) -> View:
        context, purse, size = values["context"][player], self._budgets.purse(state, player), self.shape[player]
        if purse is None and self.bid_counts[player].min() == size:
            return View(context, values["value"][player])
        count = within_value = lookup(self.bid_counts[player], context)
        if purse is not None:
            count = np.minimum(count, self._highest_affordable(state, player) + 1)
        return View(context, values["value"][player], purse, np.arange(size) < count, count, within_value)

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        outcomes, wins = self.mechanism.award(self._admitted(state, profile), values["luck"])
        payments = [self._budgets.charge(state, bidder, each.payment) for bidder, each in enumerate(outcomes)]
        units = [each.units for each in outcomes]
        quantities = {**self._totals(units, payments), "win_rates": stack(wins)}
        if self.goods != "item":
            quantities["allocation"] = stack(units)
        if state:
            quantities["spending"] = stack(payments)
        payoffs = list(map(self._payoff, values["value"], units, payments))
        return self._budgets.step(state, payments), stack(payoffs), quantities

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        """A random tie counts as its expectation here."""
        bids = list(profile)
        bids[player] = self.bids[player]
        luck = None if self.mechanism.has_expectation else values["luck"]
        units, payment = self.mechanism.outcome(player, self._admitted(state, bids), luck)
        return self._payoff(values["value"][player], units, self._budgets.charge(state, player, payment))

    def variables(self, values: State, actions: Sequence[Any], state: State | None = None) -> dict[str, Any]:
        """Beside the bids, each bidder's value as `v1`, `v2`, ..., and whether she wins anything as `w1`, `w2`, ..."""
        variables = dict(zip(self.coordinates, actions, strict=True))
        for bidder, value in enumerate(values["value"]):
            variables[f"v{bidder + 1}"] = value
            variables[f"w{bidder + 1}"] = partial(self._wins, state, actions, values["luck"], bidder)
        return variables

    def outcome(self, bidder: int, bids: Sequence[Any]) -> Outcome:
        """What the bidder at that position wins and pays, for bids in money that broadcast. Ties count as expected."""
        return self.mechanism.outcome(bidder, bids, None)

    def tie_draws(self, bids: Sequence[Any], state: State | None = None) -> list[tuple[Any, Any]]:
        """Pairs of a luck and its chance, which stand for all the sets of winners that plain `bids` can have."""
        return self.mechanism.tie_draws(self._admitted(state, bids))

    def table(self) -> FiniteGame:
        """The auction as a payoff table with its revenue or bill, for the solvers. Simulation never needs one."""
        if self.table_obstacle:
            raise InputError(f"an auction with {self.table_obstacle} has no payoff table. Simulate or audit it.")
        check_shape(self.shape)
        bids = np.meshgrid(*self.bids, indexing="ij", sparse=True)
        units, payments = zip(*self.mechanism.award(bids, None)[0], strict=True)
        payoffs = map(self._payoff, self.parameters.values(), units, payments)
        blank = np.zeros(self.shape)
        quantities = {name: total + blank for name, total in self._totals(units, payments).items()}
        labels = [[f"{bid:.12g}" for bid in menu] for menu in self.bids]
        title = f"{self.format_name} auction"
        return FiniteGame(
            np.array([each + blank for each in payoffs]), self.names, labels, title, quantities=quantities
        )

    @cached_property
    def _budgets(self) -> Budgets:
        return Budgets(self.budgets or (math.inf,) * len(self.names), self.refill)

    def _payoff(self, value: Any, units: Any, payment: Any) -> Any:
        return units * value - payment if self.side == BUYERS else payment - units * value

    def _totals(self, units: Sequence[Any], payments: Sequence[Any]) -> dict[str, Any]:
        """The revenue or the bill, and how many of the units wanted from sellers were not bought."""
        totals = {self.side.money: sum(payments)}
        if self.side == SELLERS and (self.demand or self.goods == "item"):
            wanted = self.demand or 1.0
            totals["shortfall"] = np.where(sum(units) < (1 - ROUNDING) * wanted, wanted - sum(units), 0.0)
        return totals

    def _wins(self, state: State | None, bids: Sequence[Any], luck: Any, bidder: int) -> Any:
        return self.mechanism.wins(bidder, self._admitted(state, bids), luck)

    def _admitted(self, state: State | None, bids: Sequence[Any]) -> list[Any]:
        """The bids, each lowered to what its bidder could pay, so that no learner overspends whatever it plays."""
        admitted = list(bids)
        for bidder in state["left"] if state else ():
            highest = lookup(self.grid.amounts, self._highest_affordable(state, bidder))
            admitted[bidder] = np.minimum(admitted[bidder], highest)
        return admitted

    def _highest_affordable(self, state: Any, bidder: int) -> Any:
        """The position of the highest bid that she could pay on all that she can win. At all-pay she pays it once."""
        units = 1.0 if self.format == "all-pay" else self.most_units[bidder] or 1.0
        return self.grid.index(state["left"][bidder] / units)
