"""An auction's settings, checked against each other and with their defaults filled in."""

import math
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.checks import (
    MOST_MAGNITUDE,
    MOST_ROUNDS,
    as_array,
    as_count,
    as_list,
    as_number,
    as_positive,
    check_distinct,
    check_known,
    require,
    settle,
)
from cajole.errors import InputError, at, listing, unknown
from cajole.games.auction.bids import default_grid
from cajole.games.auction.binning import BINS, MOST_BINS, MOST_ROWS, binned, binned_rows, sampled_rows
from cajole.games.auction.mechanisms import FORMATS
from cajole.games.auction.values import JointValues, RandomValue

if TYPE_CHECKING:
    from cajole.games.auction.rules import AuctionRules

TIE_RULES = ("first", "random")
MOST_BIDDERS = 200


def settle_auction(auction: "AuctionRules") -> None:
    """Check a new auction, and store its settings in their one form."""
    _check_side(auction)
    _settle_values(auction)
    _settle_names(auction)
    _settle_goods(auction)
    _settle_prices(auction)
    _settle_budgets(auction)
    if not auction.takes_reserve and auction.reserve:
        raise InputError("reserve: your own rule does not take one. Give the function an argument `reserve`.")


def default_names(word: str, count: int) -> tuple[str, ...]:
    """Such as "bidder 1" and "bidder 2"."""
    return tuple(f"{word} {number}" for number in range(1, count + 1))


def _check_side(auction: "AuctionRules") -> None:
    if auction.values is None and auction.costs is None:
        raise InputError("the key 'values' is missing. Give the buyers' values, or the sellers' costs.")
    if auction.values is not None and auction.costs is not None:
        raise InputError("give values if the bidders buy, or costs if they sell, but not both.")
    if auction.costs is None:
        _refuse(auction, "demand", "bidders with values buy. State the supply, or give sellers' costs.")
        _refuse(auction, "ceiling", "it limits sellers' offers, and bidders with values buy. Give costs, or a reserve.")
    else:
        _refuse(auction, "supply", "bidders with costs sell. State the demand.")
        _refuse(auction, "slots", "they are sold to bidders with values. Sellers have capacities and a demand.")
        _refuse(auction, "budgets", "sellers spend nothing. Limit their capacities.")
    if auction.overbidding not in (True, False):
        raise InputError(f"overbidding must be True or False, got {auction.overbidding!r:.60}.")
    if auction.ties not in TIE_RULES:
        raise unknown("tie rule", auction.ties, TIE_RULES)
    settle(auction, overbidding=bool(auction.overbidding))


def _settle_values(auction: "AuctionRules") -> None:
    key = f"{auction.side.value}s"
    given = getattr(auction, key)
    if auction.bidders is not None:
        settle(auction, bidders=as_count(auction.bidders, "bidders", 1, MOST_BIDDERS))
    if auction.bins is not None:
        settle(auction, bins=as_count(auction.bins, "bins", 2, MOST_BINS))
    if isinstance(given, Mapping) and all(isinstance(name, str) for name in given):
        settle(auction, names=list(given) if auction.names is None else auction.names)
        given = list(given.values())
    if auction.bidders and (isinstance(given, Mapping) or not isinstance(given, Sized)):
        given = [given]
    if not isinstance(given, Sized) or isinstance(given, str | Mapping):
        got = "one histogram" if isinstance(given, RandomValue) else f"{given!r:.60}"
        raise InputError(
            f"{key}: expected a list with one for each bidder, got {got}. "
            "For identical bidders, give their number as in `bidders = 5`."
        )
    if not 1 <= len(given) <= MOST_BIDDERS:
        raise InputError(f"{key}: give one for each of 1 to {MOST_BIDDERS:,} bidders, got {len(given):,}.")
    values, notes = _joint(auction, given) if isinstance(given, JointValues) else _independent(auction, given)
    settle(auction, **{key: values}, notes=tuple(dict.fromkeys([*auction.notes, *notes])))


def _independent(auction: "AuctionRules", given: Any) -> tuple[tuple[float | RandomValue, ...], list[str]]:
    values: list[float | RandomValue] = []
    notes: list[str] = []
    most_distinct = 0
    for number, value in enumerate(given, 1):
        with at(f"{auction.side.bidder} {number}"):
            if isinstance(value, Mapping):
                value = RandomValue(list(value), list(value.values()))
            if not isinstance(value, RandomValue):
                value = RandomValue([as_number(value, f"a {auction.side.value}")])
            _check_lowest(auction, min(value.values))
        notes += value.notes
        most_distinct = max(most_distinct, len(value.values))
        value = binned(value, auction.bins or BINS)
        values.append(value if len(value.values) > 1 else value.values[0])
    if auction.bidders:
        values = _for_identical(values, auction.bidders, f"{auction.side.value}s")
    return tuple(values), notes + _binning_notes(auction, most_distinct)


def _joint(auction: "AuctionRules", joint: JointValues) -> tuple[JointValues, list[str]]:
    if auction.bidders not in (None, len(joint)):
        raise InputError(f"bidders is {auction.bidders}, but the table of draws has {len(joint)}. Leave it out.")
    _check_lowest(auction, joint.rows.min())
    settle(auction, names=joint.names if auction.names is None else auction.names)
    notes = [*joint.notes, *_binning_notes(auction, max(len(np.unique(column)) for column in joint.rows.T))]
    if joint.absences and auction.costs is not None:
        raise InputError(
            f"costs: {joint.absences:,} are missing. Where a seller stays out, write a cost above the ceiling."
        )
    if joint.absences:
        notes.append(f"Where the table has no value for a bidder, as in {joint.absences:,} places, hers is 0.")
    fewer = binned_rows(joint, auction.bins or BINS)
    if len(fewer.rows) > MOST_ROWS:
        fewer = sampled_rows(fewer)
        notes.append(
            f"Of {len(joint.rows):,} joint draws, a sample of {len(fewer.rows):,} is played. It is spread evenly from "
            "the lowest to the highest, and weighted to keep each bidder's mean."
        )
    return fewer, notes


def _binning_notes(auction: "AuctionRules", most_distinct: int) -> list[str]:
    bins, side = auction.bins or BINS, auction.side
    if most_distinct <= bins:
        return []
    return [
        f"A {side.bidder}'s {side.value}s, up to {most_distinct:,} distinct ones, were grouped into at most {bins:,} "
        "bins, each played at its mean. The bins are cut at quantiles, and more finely where much of the money lies."
    ]


def _check_lowest(auction: "AuctionRules", lowest: float) -> None:
    """A cost may be negative, as that of a subsidised plant is."""
    if auction.costs is None:
        as_number(lowest, "a value", 0, MOST_MAGNITUDE)


def _settle_names(auction: "AuctionRules") -> None:
    word, count = auction.side.bidder, len(auction.distributions)
    names = default_names(word, count) if auction.names is None else tuple(as_list(auction.names, "names"))
    if not all(isinstance(name, str) and name for name in names):
        raise InputError(f"names: expected a list of names in quotes, got {names!r:.60}.")
    # Default names that `dataclasses.replace` hands on do not bind the number of bidders.
    if names == default_names(word, len(names)):
        names = default_names(word, count)
    if len(names) != count:
        raise InputError(f"names: there are {count} {word}s but {len(names)} names. Give one for each.")
    check_distinct(word, names)
    settle(auction, names=tuple(map(str, names)))


def _settle_goods(auction: "AuctionRules") -> None:
    total = "supply" if auction.costs is None else "demand"
    if callable(auction.format):
        for key in ("slots", "capacities", "supply"):
            _refuse(auction, key, "your own rule says what each bidder wins. Leave it out.")
        if auction.ties != "first":
            raise InputError("ties: your own rule settles them. For a random number, let it take an argument `luck`.")
    else:
        _check_format(auction, total)
    if auction.slots is not None:
        settle(auction, slots=_slots(auction.slots))
    if getattr(auction, total) is not None:
        settle(auction, **{total: as_positive(getattr(auction, total), f"the {total}")})
    if auction.capacities is not None:
        settle(auction, capacities=_by_bidder(auction, "capacities", lambda each: as_number(each, "a capacity", 0)))


def _check_format(auction: "AuctionRules", total: str) -> None:
    name = auction.format
    if not isinstance(name, str) or name not in FORMATS:
        raise unknown("format", name, FORMATS)
    if auction.costs is not None and not FORMATS[name].for_sellers:
        others = [other for other, format in FORMATS.items() if format.for_sellers]
        raise InputError(f"{name} sells to bidders with values. With costs, choose {listing(others, 'or')}.")
    goods = FORMATS[name].goods
    stated = {"slots": "slots", "capacities": "units", total: "units"}
    for key, kind in stated.items():
        if kind not in goods:
            others = [other for other, format in FORMATS.items() if kind in format.goods]
            _refuse(auction, key, f"{name} has no use for this key. Choose {listing(others, 'or')}, or leave it out.")
    if goods == ("slots",) and auction.slots is None:
        raise InputError(f"{name} needs slots: the clicks that each gets in a round, as in `slots = [1.0, 0.5]`.")
    if goods == ("units",) and getattr(auction, total) is None:
        raise InputError(f"{name} needs the {total}: how many units change hands in a round, as in `{total} = 90`.")


def _slots(given: Any) -> tuple[float, ...]:
    slots = as_array(given, "slots")
    if slots.ndim != 1 or not 1 <= slots.size <= MOST_BIDDERS:
        raise InputError(f"slots: give the clicks of each of 1 to {MOST_BIDDERS} slots, as in `slots = [1.0, 0.5]`.")
    if slots.min() <= 0 or (np.diff(slots) > 0).any():
        raise InputError(f"slots: clicks must be above 0 and listed best first, got {given!r:.60}.")
    return tuple(slots.tolist())


def _settle_prices(auction: "AuctionRules") -> None:
    if auction.costs is None:
        reserve = 0.0 if auction.reserve is None else auction.reserve
        settle(auction, reserve=as_number(reserve, "the reserve", 0, MOST_MAGNITUDE))
    else:
        _settle_ceiling(auction)
    if auction.coarse_above is not None:
        settle(auction, coarse_above=as_positive(auction.coarse_above, "coarse_above"))
    if auction.tick is None:
        tick, coarse_above = default_grid(auction.distributions, auction.ceiling)
        settle(auction, tick=tick, coarse_above=auction.coarse_above or coarse_above)
    settle(auction, tick=as_positive(auction.tick, "the tick"))
    if max(auction.shape) > 1:
        return
    if auction.ceiling is None and auction.highest_value > 0:
        raise InputError(f"the tick of {auction.tick:g} is above every value, so all must bid 0. Use a smaller tick.")
    if auction.ceiling is not None:
        raise InputError("no seller has two offers between her cost and the ceiling. Raise it, or use a smaller tick.")


def _settle_ceiling(auction: "AuctionRules") -> None:
    if auction.ceiling is None and auction.reserve is None:
        raise InputError("sellers need a ceiling, the highest price that the buyer pays. Add one: `ceiling = 100`.")
    ceiling = as_number(auction.reserve if auction.ceiling is None else auction.ceiling, "the ceiling")
    reserve = None if auction.reserve is None else as_number(auction.reserve, "the reserve")
    settle(auction, ceiling=ceiling, reserve=reserve)
    lowest = min(min(cost.values) for cost in auction.distributions)
    key = "ceiling" if reserve is None else "reserve"
    require(
        auction.limit >= lowest,
        lambda: f"the {key} of {auction.limit:g} is below every cost, so nobody sells. Raise it to {lowest:g} or more.",
    )
    require(auction.limit <= ceiling, lambda: f"the reserve of {reserve:g} is above the ceiling. Lower it.")


def _settle_budgets(auction: "AuctionRules") -> None:
    def budget(given: Any) -> float:
        return math.inf if given is None or given == math.inf else as_positive(given, "a budget")

    if auction.budgets is None:
        _refuse(auction, "refill", "there are no budgets to refill. Add them.")
        return
    settle(auction, budgets=_by_bidder(auction, "budgets", budget))
    if auction.refill is not None:
        settle(auction, refill=as_count(auction.refill, "refill", 1, MOST_ROUNDS))


def _by_bidder(auction: "AuctionRules", key: str, checked: Callable[[Any], float]) -> tuple[float, ...]:
    """A setting that is one number for all, a list, or a dictionary by name."""
    given, names = getattr(auction, key), auction.names
    with at(key):
        if isinstance(given, Mapping):
            check_known("player", given, names)
            given = [given.get(name) for name in names]
        if isinstance(given, str) or not np.iterable(given):
            return (checked(given),) * len(names)
        numbers = list(map(checked, given))
        if auction.bidders:
            numbers = _for_identical(numbers, auction.bidders, key)
        if len(numbers) != len(names):
            word = auction.side.bidder
            raise InputError(
                f"there are {len(names)} {word}s but {len(numbers)} numbers. Give one for each, or for all."
            )
    return tuple(numbers)


def _for_identical(given: Sequence[Any], bidders: int, key: str) -> list[Any]:
    if len(given) == bidders:
        return list(given)
    if len(set(given)) != 1:
        raise InputError(f"bidders is {bidders}, but there are {len(given)} {key} that differ. Give one for all.")
    return [given[0]] * bidders


def _refuse(auction: "AuctionRules", key: str, why: str) -> None:
    if getattr(auction, key) is not None:
        raise InputError(f"{key}: {why}")
