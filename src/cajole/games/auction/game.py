"""A sealed-bid auction as a game."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from cajole.engine.random import Random
from cajole.engine.symbolic import stack
from cajole.engine.tables import lookup
from cajole.errors import InputError
from cajole.games.auction.bids import ROUNDING
from cajole.games.auction.budgets import Budgets
from cajole.games.auction.mechanisms import BUYERS, SELLERS, Outcome
from cajole.games.auction.rules import AuctionRules
from cajole.games.auction.samples import some_rounds
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import State, View
from cajole.games.menu import Menu
from cajole.games.payoff_arrays import with_ties_restored


class Auction(AuctionRules):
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

    burn_in = 0.0

    @property
    def auction(self) -> "Auction":
        return self

    @property
    def action_noun(self) -> str:
        return self.side.bid

    @property
    def players(self) -> tuple[str, ...]:
        """The bidders' `names`, under the name that a payoff table gives them."""
        return self.names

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
    def deterministic(self) -> bool:
        return self.table_obstacle is None

    @property
    def table_obstacle(self) -> str | None:
        """What keeps the payoffs from depending on the bids alone, if anything does."""
        if self.has_random_values:
            return f"random {self.side.value}s"
        if self.has_budgets:
            return "budgets"
        return None if self.mechanism.has_expectation else "a rule that reads luck"

    @cached_property
    def obstacle(self) -> str | None:
        return self.mechanism.obstacle

    @cached_property
    def rounds_to_check(self) -> tuple[State, list[Any]]:
        """The values and the bids of the rounds at which each payment is checked. A search checks thousands."""
        return some_rounds(self)

    def action_label(self, player: int, action: int) -> str:
        return f"{self.bids[player][action]:.12g}"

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
        context, value = values["context"][player], values["value"][player]
        purse, size = self._budgets.purse(state, player), self.shape[player]
        if purse is None and self.bid_counts[player].min() == size:
            return View(context, value)
        count = within_value = lookup(self.bid_counts[player], context)
        if purse is not None:
            count = np.minimum(count, self._highest_affordable(state, player) + 1)
        return View(context, value, purse, np.arange(size) < count, count, within_value)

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
        tables = with_ties_restored(np.array([np.broadcast_to(each, self.shape) for each in payoffs]))
        quantities = {name: total + np.zeros(self.shape) for name, total in self._totals(units, payments).items()}
        labels = [[self.action_label(bidder, bid) for bid in range(count)] for bidder, count in enumerate(self.shape)]
        # Adding zero turns -0.0 into 0.0.
        return FiniteGame(tables + 0.0, self.names, labels, f"{self.format_name} auction", quantities=quantities)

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
        if not state:
            return admitted
        for bidder in state["left"]:
            highest = lookup(self.grid.amounts, self._highest_affordable(state, bidder))
            admitted[bidder] = np.minimum(admitted[bidder], highest)
        return admitted

    def _highest_affordable(self, state: Any, bidder: int) -> Any:
        """The position of the highest bid that she could pay on all that she can win. At all-pay she pays it once."""
        units = 1.0 if self.format == "all-pay" else self.most_units[bidder] or 1.0
        return self.grid.index(state["left"][bidder] / units)
