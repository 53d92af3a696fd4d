"""The equilibria and bounds of a finite game or an auction, without simulation."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from cajole import progress
from cajole.equilibria.finite.correlated import CoarseCorrelated, Correlated
from cajole.equilibria.finite.dominance import dominant_order, undominated_actions
from cajole.equilibria.finite.efficiency import Efficiency, efficiency_of
from cajole.equilibria.finite.nash import NashEquilibria, extreme_nash
from cajole.equilibria.finite.pure import pure_nash
from cajole.equilibria.finite.region import PayoffRegion
from cajole.equilibria.finite.stackelberg import Commitment, mixed_stackelberg, pure_stackelberg
from cajole.errors import InputError, TooLargeError
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.payments.auctions.bounds import AuctionBounds, auction_bounds
from cajole.payments.auctions.prediction import Prediction, predict
from cajole.payments.finite.verdict import Stability, region_of, stability
from cajole.results import Result
from cajole.simulation.scenario import Scenario

# What `solve` attempts unasked, so that it stays quick. The functions behind it go further.
MOST_SUPPORT_PAIRS = 3_000_000
MOST_SWAPS = 600
MOST_ACTIONS_TO_COMMIT = 60
DIGITS_KEPT = 12

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Ranges:
    """The lowest and highest welfare, and a row with each player's lowest and highest payoff, over some equilibria."""

    welfare: tuple[float, float]
    payoffs: np.ndarray

    def summary(self) -> dict[str, Any]:
        return {"welfare": self.welfare, "payoffs": self.payoffs}


@dataclass(frozen=True, eq=False, repr=False)
class FiniteSolution(Result):
    """Equilibria are those of `table`, which is net of the scenario's payments; `bounds` are for the unpaid game.

    A part that is None was not computed, and `lacking` says why where it applies.
    """

    kind: ClassVar[str] = "finite_solution"

    scenario: Scenario
    bounds: Stability | AuctionBounds | None
    prediction: Prediction | None
    lacking: Sequence[str]
    table: FiniteGame | None = None
    pure_nash: Sequence[tuple[int, ...]] | None = None
    cce: Ranges | None = None
    unpaid_cce: Ranges | None = None
    ce: Ranges | None = None
    nash: NashEquilibria | None = None
    commitments: Sequence[tuple[Commitment, Commitment]] = ()
    undominated: Sequence[Sequence[int]] | None = None
    dominant_order: Mapping[str, int] | None = None
    region: PayoffRegion | None = None

    @property
    def efficiencies(self) -> dict[str, Efficiency]:
        """The prices of anarchy and stability for each concept whose equilibria are all known."""
        if self.table is None or self.pure_nash is None:
            return {}
        welfare = self.table.welfare
        welfares: dict[str, Any] = {
            "pure": [welfare[profile] for profile in self.pure_nash],
            "nash": [sum(each) for each in self.nash.payoffs] if self.nash and self.nash.complete else None,
            "ce": self.ce and self.ce.welfare,
            "cce": self.cce and self.cce.welfare,
        }
        return {concept: efficiency_of(self.table, each) for concept, each in welfares.items() if each is not None}

    @property
    def intervals(self) -> np.ndarray:
        """For each player, without the scenario's payments: lowest and highest payoff, guarantee and upper bound."""
        if isinstance(bounds := self.bounds, Stability):
            return np.array([(each.low, each.high, each.guaranteed, each.upper_bound) for each in bounds.players])
        if bounds is None:
            return np.empty((0, 4))
        return np.transpose([bounds.low, bounds.high, bounds.guaranteed, bounds.upper_bound])

    def summary(self) -> dict[str, Any]:
        game, nash, bounds = self.scenario.game, self.nash, self.bounds
        optional = {"cce": self.cce, "unpaid_cce": self.unpaid_cce, "ce": self.ce, "prediction": self.prediction}
        return {
            "shape": game.shape,
            "players": game.players,
            "pure_nash": self.pure_nash,
            **{name: part and part.summary() for name, part in optional.items()},
            "extreme_nash": nash and nash.summary(),
            "stackelberg": [
                {"pure": {**vars(pure), "leader": leader}, "mixed": {**vars(mixed), "leader": leader}}
                for leader, (pure, mixed) in enumerate(self.commitments)
            ],
            "undominated": self.undominated,
            "efficiency": {concept: each.summary() for concept, each in self.efficiencies.items()},
            "verdict": bounds and bounds.verdict,
            "needs_selection": bounds and bounds.needs_selection,
            "bounds": [
                {"unpaid": [low, high], "guaranteed": guaranteed, "upper_bound": upper_bound}
                for low, high, guaranteed, upper_bound in self.intervals
            ],
            "lacking": self.lacking,
        }


def solve_payments(scenario: Scenario) -> FiniteSolution:
    """Everything that solvers can say of a scenario within the limits, and what they cannot."""
    game, lacking = scenario.game, list[str]()

    def attempt(part: str, compute: Callable[[], T]) -> T | None:
        try:
            return compute()
        except TooLargeError as error:
            lacking.append(f"{part}: {error}")
            return None

    bounds: Stability | AuctionBounds | None
    if isinstance(game, Auction):
        bounds = auction_bounds(game, scenario.cap)
        lacking += [f"Exact bounds on what payments can gain: {bounds.lacking}."] if bounds.lacking else []
    else:
        bounds = attempt("Bounds on what payments can gain", lambda: stability(game, scenario.cap))
    table = attempt("Equilibria", lambda: _table(scenario))
    if table is None:
        return FiniteSolution(scenario, bounds, predict(scenario), lacking)
    known = [(each.low, each.high) for each in bounds.players] if isinstance(bounds, Stability) else []
    same = [] if scenario.payments else known
    cce = attempt("Coarse correlated equilibria", lambda: _ranges(CoarseCorrelated(table), same))
    parts: dict[str, Any] = {"cce": cce, "pure_nash": pure_nash(table)}
    if scenario.payments and cce:
        unpaid = scenario.table(paid=False)
        parts["unpaid_cce"] = attempt("Unpaid equilibria", lambda: _ranges(CoarseCorrelated(unpaid), known))
    if isinstance(game, FiniteGame):
        parts |= {"undominated": undominated_actions(table), "dominant_order": dominant_order(table)}
        parts["region"] = region_of(bounds) if isinstance(bounds, Stability) else None
        parts["ce"] = attempt("Correlated equilibria", lambda: _correlated(table))
        if len(game.shape) == 2:
            parts["nash"] = attempt("Mixed Nash equilibria", lambda: _nash(table, parts["undominated"]))
            parts["commitments"] = attempt("Stackelberg equilibria", lambda: _commitments(table)) or ()
    return FiniteSolution(scenario, bounds, predict(scenario), lacking, table, **parts)


def _table(scenario: Scenario) -> FiniteGame:
    """The net payoffs. Those that floats computed are rounded, so that their noise breaks no tie."""
    try:
        unpaid = scenario.table(paid=False)
    except InputError as error:
        raise TooLargeError(str(error)) from None
    if unpaid is scenario.game and not scenario.payments:
        return unpaid
    payoffs = scenario.table().payoffs if scenario.payments else unpaid.payoffs
    places = DIGITS_KEPT - math.floor(math.log10(np.abs(payoffs).max() or 1))
    return FiniteGame(payoffs.round(min(places, 300)), unpaid.players, unpaid.actions, unpaid.title)


def _ranges(equilibria: CoarseCorrelated, known: Sequence[tuple[float, float]] = ()) -> Ranges:
    """The players' ranges are solved for unless they are `known`."""
    game, ranges = equilibria.game, list(known)
    objectives = [*game.payoffs[len(known) :], game.welfare]
    with progress.task("Solving for equilibria", len(objectives)) as advance:
        for objective in objectives:
            ranges.append(equilibria.range(objective))
            advance(1)
    return Ranges(ranges[-1], np.array(ranges[:-1]))


def _correlated(game: FiniteGame) -> Ranges:
    if sum(count**2 for count in game.shape) > MOST_SWAPS:
        raise TooLargeError("these could take minutes. In Python, cajole.Correlated computes them.")
    return _ranges(Correlated(game))


def _nash(game: FiniteGame, undominated: Sequence[Sequence[int]]) -> NashEquilibria:
    rows, columns = map(len, undominated)
    if math.comb(rows + columns, rows) > MOST_SUPPORT_PAIRS or rows + columns > MOST_ACTIONS_TO_COMMIT:
        raise TooLargeError("listing them could take minutes. In Python, cajole.extreme_nash tries.")
    return extreme_nash(game)


def _commitments(game: FiniteGame) -> list[tuple[Commitment, Commitment]]:
    if max(game.shape) > MOST_ACTIONS_TO_COMMIT:
        raise TooLargeError("these are left out of large games. In Python, cajole.mixed_stackelberg computes them.")
    return [(pure_stackelberg(game, leader), mixed_stackelberg(game, leader)) for leader in game.players]
