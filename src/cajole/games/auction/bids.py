"""The bids that can be made, and the default tick."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cajole.engine.tables import count_at_most
from cajole.errors import InputError
from cajole.games.auction.values import RandomValue

MOST_BIDS = 100_001
ROUNDING = 1e-9
"""Sums of money closer than this share of a tick are the same sum."""

TICKS_IN_RANGE = 100
"""By default a tick is about a hundredth of the range in which bids usually lie."""
TICKS_IN_MEDIAN = 25
"""It is finer if need be, so that an ordinary bidder with an ordinary value has about this many bids."""
USUAL_QUANTILE = 0.9
"""A bidder's usual values reach up to this quantile."""
ROUND_NUMBERS = (1, 2, 5)
WIDEST_GAP = 2.5
"""The largest ratio of two neighbouring round numbers."""

MOST_EVEN_TICKS = 300
"""A default grid that would be longer becomes coarse, from half as many ticks on."""
COARSE_STEP = 0.05
"""There, neighbouring bids are at most this share of a bid apart."""


@dataclass(frozen=True)
class BidGrid:
    """Multiples of `tick`, from the most passive bid to the keenest: rising for buyers, and falling for sellers.

    Attributes:
        sign: 1 for buyers and -1 for sellers.
        passive: The first bid, in ticks.
        limits: Bids, in ticks, that even a coarse grid has: each bidder's keenest, and the ceiling.
        tick: The unit of all bids.
        coarse_above: Above this amount only some multiples are bids. None if all are.
    """

    sign: float
    passive: int
    limits: tuple[int, ...]
    tick: float
    coarse_above: float | None

    @cached_property
    def amounts(self) -> np.ndarray:
        """The bids in money."""
        return _amounts(self)

    def index(self, amount: Any) -> Any:
        """The position of the keenest bid that does not go past `amount`, which may be traced; 0 if all do."""
        return count_at_most(self._keenness, self.sign * amount + ROUNDING * self.tick)

    def first_reaching(self, amount: float) -> int:
        """The position of the most passive bid that reaches `amount`; one past the last if none does."""
        return int(np.searchsorted(self.sign * self.amounts, self.sign * amount - ROUNDING * self.tick))

    @cached_property
    def _keenness(self) -> np.ndarray:
        return self.sign * self.amounts[1:]


def buyers_grid(values: Sequence[RandomValue], tick: float, coarse_above: float | None) -> BidGrid:
    """From 0 up to the values."""
    highest_values = [max(value.values) for value in values]
    _check_count(max(highest_values), tick, coarse_above)
    return BidGrid(1.0, 0, tuple(_ticks_within(value, tick) for value in highest_values), tick, coarse_above)


def sellers_grid(costs: Sequence[RandomValue], ceiling: float, tick: float, coarse_above: float | None) -> BidGrid:
    """From the ceiling down to the costs. If a cost lies above it, one offer does too, with which to stay out."""
    lowest = [min(cost.values) for cost in costs]
    _check_count(ceiling - min(lowest), tick, None if coarse_above is None else coarse_above - min(lowest))
    highest_offer = last_winning = _ticks_within(ceiling, tick)
    if max(max(cost.values) for cost in costs) / tick > last_winning + ROUNDING:
        highest_offer += 1
    rounded_up = [-_ticks_within(-cost, tick) for cost in lowest]
    limits = [min(ticks, highest_offer) for ticks in rounded_up]
    return BidGrid(-1.0, highest_offer, (*limits, last_winning), tick, coarse_above)


def default_grid(distributions: Sequence[RandomValue], ceiling: float | None) -> tuple[float, float | None]:
    """A round tick that suits the values or, given a `ceiling`, the costs; and the amount above which bids are coarse.

    Quantiles set the tick, so a rare huge value moves only the coarse end of the grid.
    """
    everything = np.concatenate([each.array for each in distributions])
    sizes = [_sizes(each) for each in distributions if each.array.any()]
    if ceiling is None:
        whole_range = everything.max()
        usual_range = max((each.quantiles(USUAL_QUANTILE) for each in sizes), default=0.0)
    else:
        whole_range = usual_range = ceiling - everything.min()
    medians = [float(each.quantiles(0.5)) for each in sizes] or [0.0]
    ordinary = np.quantile(medians, 0.5, method="lower")
    targets = [size for size in (usual_range / TICKS_IN_RANGE, ordinary / TICKS_IN_MEDIAN) if size > 0]
    tick = _round_tick(min(targets, default=1 / TICKS_IN_RANGE), np.append(everything, ceiling or 0.0))
    if whole_range / tick <= MOST_EVEN_TICKS + ROUNDING:
        return tick, None
    return tick, _in_money([MOST_EVEN_TICKS // 2], tick)[0]


def _sizes(distribution: RandomValue) -> RandomValue:
    """How large a value is, given that it is not 0. A bidder who is mostly absent has ordinary values all the same."""
    chances = np.where(distribution.array != 0, distribution.probabilities, 0.0)
    return RandomValue(np.abs(distribution.array).tolist(), (chances / chances.sum()).tolist())


def _round_tick(target: float, amounts: np.ndarray) -> float:
    """The round number nearest to `target`; or the next one, if only that has all `amounts` among its multiples."""

    def distance(tick: float) -> float:
        return abs(math.log(tick / target))

    def fits(tick: float) -> bool:
        return bool(np.abs(amounts / tick - np.rint(amounts / tick)).max() <= ROUNDING)

    near = sorted((tick for tick in _round_numbers_near(target) if distance(tick) < math.log(WIDEST_GAP)), key=distance)
    return next(filter(fits, near), near[0])


def _round_numbers_near(size: float) -> list[float]:
    power = math.floor(math.log10(size))
    return [float(f"{digit}e{each}") for each in (power - 1, power, power + 1) for digit in ROUND_NUMBERS]


@lru_cache(maxsize=16)
def _amounts(grid: BidGrid) -> np.ndarray:
    lowest, highest = min(grid.passive, *grid.limits), max(grid.passive, *grid.limits)
    even_end = highest if grid.coarse_above is None else _ticks_within(grid.coarse_above, grid.tick)
    ticks = {*range(lowest, min(even_end, highest) + 1), grid.passive, *grid.limits}
    reached = max(even_end, lowest)
    while reached < highest:
        widest = max(COARSE_STEP * reached, 1)
        step = int(max(number for number in _round_numbers_near(widest) if number <= widest))
        reached = min((reached // step + 1) * step, highest)
        ticks.add(reached)
    # Far out, neighbouring ticks can be the same float.
    amounts = np.unique(_in_money(ticks, grid.tick))
    amounts = amounts if grid.sign > 0 else amounts[::-1].copy()
    amounts.flags.writeable = False
    return amounts


def _in_money(counts: Iterable[int], tick: float) -> list[float]:
    """Multiples of the decimal that `tick` was typed as, each rounded once: 3 ticks of 0.1 are 0.3."""
    top, bottom = Fraction(repr(tick)).as_integer_ratio()
    return [count * top / bottom for count in counts]


def _ticks_within(amount: float, tick: float) -> int:
    return math.floor(Fraction(repr(float(amount))) / Fraction(repr(tick)) + Fraction(ROUNDING))


def _check_count(span: float, tick: float, even_span: float | None) -> None:
    span = span if even_span is None else min(span, even_span)
    if span / tick >= MOST_BIDS:
        raise InputError(
            f"a tick of {tick:g} gives {span / tick + 1:,.7g} bids, and the limit is {MOST_BIDS:,}. "
            f"Use a tick of at least {span / (MOST_BIDS - 1):g}, or leave it out."
        )
