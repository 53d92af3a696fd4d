"""The equilibria and bounds of a finite game or an auction, without simulation."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from cajole import progress
from cajole.auditing.claims import PAYMENTS_PAPER, Claim
from cajole.auditing.units import Units
from cajole.equilibria.finite.correlated import CoarseCorrelated, Correlated
from cajole.equilibria.finite.dominance import dominant_order, undominated_actions
from cajole.equilibria.finite.efficiency import Efficiency, efficiency_of
from cajole.equilibria.finite.nash import NashEquilibria, extreme_nash
from cajole.equilibria.finite.pure import pure_nash
from cajole.equilibria.finite.region import PayoffRegion
from cajole.equilibria.finite.stackelberg import Commitment, mixed_stackelberg, pure_stackelberg
from cajole.errors import InputError, TooLargeError
from cajole.games.finite import FiniteGame
from cajole.payments.auctions.bounds import AuctionBounds, auction_bounds
from cajole.payments.auctions.prediction import Prediction, predict
from cajole.payments.finite.certificates import UNKNOWN
from cajole.payments.finite.statements import verdict_claim
from cajole.payments.finite.verdict import Stability, region_of, stability
from cajole.results import Result
from cajole.simulation.scenario import Scenario

if TYPE_CHECKING:
    from cajole.deception.menus.solution import ReplySolution

# What `solve` attempts unasked, so that it takes seconds at most. The functions behind it go further.
# The supports of a game of 12 x 12, the swaps of one of 17 x 17, and the actions of either player or of both.
MOST_SUPPORT_PAIRS = 3_000_000
MOST_SWAPS = 600
MOST_ACTIONS = 60
# Payoffs that floats computed are rounded to this many digits, so that their noise breaks no tie.
DIGITS_KEPT = 12
# Rounding to more places than this overflows.
MOST_PLACES = 300

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Ranges:
    """The lowest and the highest that some equilibria give.

    Attributes:
        welfare: Of the sum of the payoffs.
        payoffs: Of each player's payoff, in shape (players, 2).
        quantities: Of each named quantity.
    """

    welfare: tuple[float, float]
    payoffs: np.ndarray
    quantities: Mapping[str, tuple[float, float]]

    def summary(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True, eq=False, repr=False)
class FiniteSolution(Result):
    """What solvers say of a finite game or an auction. A part that is None was not computed.

    Attributes:
        scenario: What was solved.
        stability: For a table, what payments can gain in the game without the scenario's own.
        auction_bounds: The same for an auction.
        prediction: For an auction, where the scenario's learners end, if there is a closed form.
        lacking: For each part that is past a limit, why.
        table: The payoffs net of the scenario's payments. The equilibria below are those of this table.
        pure_nash: Each holds the position, from 0, of each player's action.
        nash: For two players, all extreme Nash equilibria.
        cce: The ranges over the coarse correlated equilibria.
        unpaid_cce: The same without the scenario's payments, if it has any.
        ce: The ranges over the correlated equilibria.
        efficiencies: By "pure", "nash", "ce" and "cce", the prices of anarchy and stability, where all are known.
        commitments: For each of two players as the leader, her best pure and her best mixed commitment.
        undominated: Each player's actions that survive iterated strict dominance.
        dominant_order: As `cajole.dominant_order` gives it.
        region: The payoffs of the unpaid equilibria, for a figure.
        claims: What is proved and what is unknown, by the topics "nash", "prediction", "dominance" and "payments".
        replies: If there are leaks, where their reply tables lead.
    """

    kind: ClassVar[str] = "finite_solution"

    scenario: Scenario
    stability: Stability | None = None
    auction_bounds: AuctionBounds | None = None
    prediction: Prediction | None = None
    lacking: Sequence[str] = ()
    table: FiniteGame | None = None
    pure_nash: Sequence[tuple[int, ...]] | None = None
    nash: NashEquilibria | None = None
    cce: Ranges | None = None
    unpaid_cce: Ranges | None = None
    ce: Ranges | None = None
    efficiencies: Mapping[str, Efficiency] = field(default_factory=dict)
    commitments: Sequence[tuple[Commitment, Commitment]] = ()
    undominated: Sequence[Sequence[int]] | None = None
    dominant_order: Mapping[str, int] | None = None
    region: PayoffRegion | None = None
    claims: Mapping[str, Sequence[Claim]] = field(default_factory=dict)
    replies: "ReplySolution | None" = None

    @property
    def bounds(self) -> Stability | AuctionBounds | None:
        """What payments can gain, with its `verdict`."""
        return self.stability or self.auction_bounds

    @property
    def intervals(self) -> np.ndarray:
        """A row for each player: her lowest and highest unpaid payoff, her guarantee and her upper bound."""
        if self.stability:
            return self.stability.intervals
        if bounds := self.auction_bounds:
            return np.transpose([bounds.low, bounds.high, bounds.guaranteed, bounds.upper_bound])
        return np.empty((0, 4))

    def summary(self) -> dict[str, Any]:
        parts = {
            "cce": self.cce,
            "unpaid_cce": self.unpaid_cce,
            "ce": self.ce,
            "prediction": self.prediction,
            "extreme_nash": self.nash,
        }
        quantities = self.table.quantities if self.table else {}
        return {
            "shape": self.scenario.played.shape,
            "players": self.scenario.game.names,
            "pure_nash": self.pure_nash,
            "pure_nash_quantities": {
                name: [values[profile] for profile in self.pure_nash or ()] for name, values in quantities.items()
            },
            **{name: part and part.summary() for name, part in parts.items()},
            "stackelberg": [
                {"pure": {**vars(pure), "leader": leader}, "mixed": {**vars(mixed), "leader": leader}}
                for leader, (pure, mixed) in enumerate(self.commitments)
            ],
            "undominated": self.undominated,
            "efficiency": {concept: each.summary() for concept, each in self.efficiencies.items()},
            "verdict": self.bounds and self.bounds.verdict,
            "needs_selection": self.bounds and self.bounds.needs_selection,
            "bounds": [
                {"unpaid": [low, high], "guaranteed": guaranteed, "upper_bound": upper_bound}
                for low, high, guaranteed, upper_bound in self.intervals
            ],
            "claims": [vars(claim) for claims in self.claims.values() for claim in claims],
            "lacking": self.lacking,
            **(self.replies.summary() if self.replies else {}),
        }


def solve_payments(scenario: Scenario) -> FiniteSolution:
    """Everything that solvers can say of a scenario within the limits, and what they cannot."""
    limits = _Limits()
    if auction := scenario.game.auction:
        bounds = auction_bounds(auction, scenario.cap, payers=scenario.payers)
        if bounds.lacking:
            limits.passed.append(f"Exact bounds on what payments can gain: {bounds.lacking}.")
        solution = FiniteSolution(scenario, auction_bounds=bounds, prediction=predict(scenario))
    else:
        found = limits.attempt("Bounds on what payments can gain", lambda: stability(scenario))
        solution = FiniteSolution(scenario, stability=found, region=region_of(found) if found else None)
    if table := limits.attempt("Equilibria", lambda: _net_table(scenario)):
        solution = _with_equilibria(solution, table, limits)
        # An auction's bids are too many and too alike for these to be quick or telling.
        if not auction:
            solution = _with_textbook_concepts(solution, table, limits)
        solution = replace(solution, efficiencies=_efficiencies(solution, table))
    return replace(solution, lacking=limits.passed, claims=_claims(solution))


class _Limits:
    """Keeps the reason for each part of a solution that is too large to compute."""

    def __init__(self) -> None:
        self.passed: list[str] = []

    def attempt(self, part: str, compute: Callable[[], T]) -> T | None:
        try:
            return compute()
        except TooLargeError as error:
            self.passed.append(f"{part}: {error}")
            return None


def _net_table(scenario: Scenario) -> FiniteGame:
    try:
        unpaid = scenario.table(paid=False)
    except InputError as error:
        if not scenario.game.auction:
            raise
        # An auction without a table still has its closed forms.
        raise TooLargeError(str(error)) from None
    if unpaid is scenario.game and not scenario.payments:
        return unpaid
    table = scenario.table() if scenario.payments else unpaid
    # Neither an outlier in a written table nor a huge fine may cost the other payoffs their digits.
    if unpaid is scenario.game:
        sizes = [own or unpaid.ordinary_ranges.max() for own in unpaid.ordinary_ranges]
    else:
        sizes = [np.abs(unpaid.payoffs).max()] * len(table.shape)
    sizes = [size or np.abs(table.payoffs).max() for size in sizes]
    rounded = np.array(list(map(_without_noise, table.payoffs, sizes)))
    return replace(table, payoffs=rounded, written=rounded)


def _without_noise(payoffs: np.ndarray, size: float) -> np.ndarray:
    """`payoffs` to the digits that one of that `size` keeps. One that is far larger has no digits there to lose."""
    places = min(DIGITS_KEPT - math.floor(math.log10(size or 1)), MOST_PLACES)
    with np.errstate(over="ignore"):
        rounded = payoffs.round(places)
    return np.where(np.spacing(np.abs(payoffs)) < 10.0**-places, rounded, payoffs)


def _with_equilibria(solution: FiniteSolution, table: FiniteGame, limits: _Limits) -> FiniteSolution:
    """The pure Nash and the coarse correlated equilibria. The verdict has found the unpaid payoffs' ranges already."""
    scenario, found = solution.scenario, solution.stability
    unpaid_ranges = found.intervals[:, :2] if found and found.game.error is None else None
    known = None if scenario.payments else unpaid_ranges
    cce = limits.attempt("Coarse correlated equilibria", lambda: _ranges(CoarseCorrelated(table), known))
    unpaid_cce = None
    if scenario.payments and cce:
        unpaid = scenario.table(paid=False)
        unpaid_cce = limits.attempt("Unpaid equilibria", lambda: _ranges(CoarseCorrelated(unpaid), unpaid_ranges))
    return replace(solution, table=table, pure_nash=pure_nash(table), cce=cce, unpaid_cce=unpaid_cce)


def _with_textbook_concepts(solution: FiniteSolution, table: FiniteGame, limits: _Limits) -> FiniteSolution:
    undominated = undominated_actions(table)
    ce = limits.attempt("Correlated equilibria", lambda: _correlated(table))
    solution = replace(solution, undominated=undominated, dominant_order=dominant_order(table), ce=ce)
    if len(table.shape) != 2:
        return solution
    nash = limits.attempt("Mixed Nash equilibria", lambda: _nash(table, undominated))
    commitments = limits.attempt("Stackelberg equilibria", lambda: _commitments(table))
    return replace(solution, nash=nash, commitments=commitments or ())


def _ranges(equilibria: CoarseCorrelated, payoffs: np.ndarray | None = None) -> Ranges:
    """The ranges of the `payoffs` are solved for unless they are given."""
    game = equilibria.game
    count = 1 + len(game.quantities) + (len(game.players) if payoffs is None else 0)
    with progress.task("Solving for equilibria", count) as advance:

        def range_of(objective: np.ndarray) -> tuple[float, float]:
            ends = equilibria.range(objective)
            advance(1)
            return ends

        if payoffs is None:
            payoffs = np.array([range_of(table) for table in game.payoffs])
        return Ranges(range_of(game.welfare), payoffs, {name: range_of(each) for name, each in game.quantities.items()})


def _correlated(game: FiniteGame) -> Ranges:
    if sum(count**2 for count in game.shape) > MOST_SWAPS:
        raise TooLargeError("these could take minutes. In Python, cajole.Correlated computes them.")
    return _ranges(Correlated(game))


def _nash(game: FiniteGame, undominated: Sequence[Sequence[int]]) -> NashEquilibria:
    rows, columns = map(len, undominated)
    if math.comb(rows + columns, rows) > MOST_SUPPORT_PAIRS or rows + columns > MOST_ACTIONS:
        raise TooLargeError("listing them could take minutes. In Python, cajole.extreme_nash tries.")
    return extreme_nash(game)


def _commitments(game: FiniteGame) -> list[tuple[Commitment, Commitment]]:
    if max(game.shape) > MOST_ACTIONS:
        raise TooLargeError("these are left out of large games. In Python, cajole.mixed_stackelberg computes them.")
    return [(pure_stackelberg(game, leader), mixed_stackelberg(game, leader)) for leader in game.players]


def _efficiencies(solution: FiniteSolution, table: FiniteGame) -> dict[str, Efficiency]:
    welfare = table.welfare
    welfares: dict[str, Sequence[Any]] = {"pure": [welfare[profile] for profile in solution.pure_nash or ()]}
    if solution.nash and solution.nash.complete:
        welfares["nash"] = [sum(payoffs) for payoffs in solution.nash.payoffs]
    for concept, ranges in {"ce": solution.ce, "cce": solution.cce}.items():
        if ranges:
            welfares[concept] = ranges.welfare
    return {concept: efficiency_of(table, each) for concept, each in welfares.items()}


def _claims(solution: FiniteSolution) -> dict[str, list[Claim]]:
    claims: dict[str, list[Claim]] = {"nash": [], "prediction": [], "dominance": [], "payments": []}
    table, nash, order = solution.table, solution.nash, solution.dominant_order
    if nash and nash.complete:
        count = f"{len(nash.equilibria):,} extreme {'equilibrium' if len(nash.equilibria) == 1 else 'equilibria'}"
        claims["nash"].append(Claim("proved", f"The list is complete: {count}."))
    elif nash:
        claims["nash"].append(Claim("unknown", "Time ran out, so there may be other equilibria."))
    elif table and len(table.shape) > 2 and not solution.scenario.game.auction:
        claims["nash"].append(Claim("unknown", "Mixed Nash equilibria are listed for two players only."))
    if table and table.error is not None:
        text = "The equilibria are those of the payoffs as given. Another table within their error may have others."
        claims["nash"].append(Claim("unknown", text))
    if prediction := solution.prediction:
        text = f"The closed form follows from {prediction.source}."
        claims["prediction"].append(Claim("proved", text, PAYMENTS_PAPER))
    if table and order:
        profile = table.label(order[name] for name in table.players)
        text = f"Each player in turn has a dominant action, so all no-regret learners end at {profile}."
        claims["dominance"].append(Claim("proved", text))
    if solution.stability:
        claims["payments"].append(verdict_claim(solution.stability, Units.of(solution.scenario.units)))
        if solution.stability.game.error is not None:
            claims["payments"].append(Claim("proved", "These bounds hold for every table within the payoffs' error."))
    elif bounds := solution.auction_bounds:
        selection = ", if payments select the equilibrium" if bounds.needs_selection else ""
        text = f"Against no-regret learners, the verdict is {bounds.verdict}{selection}."
        claims["payments"].append(Claim("unknown" if bounds.verdict == UNKNOWN else "proved", text))
    return claims
