"""The prices of anarchy and of stability: the best welfare of any profile over the worst and best at equilibrium."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat

from cajole.equilibria.finite.correlated import CoarseCorrelated, Correlated
from cajole.equilibria.finite.nash import extreme_nash
from cajole.equilibria.finite.pure import is_nash
from cajole.errors import TooLargeError, choose
from cajole.games.finite import FiniteGame, HasTable, as_table

# A welfare below this share of the payoffs' ranges is what a solver makes of zero. A price would divide by it.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Efficiency:
    """How much welfare equilibria lose.

    Attributes:
        optimum: The highest welfare of any profile.
        worst: The lowest welfare of an equilibrium, or None if there is no equilibrium.
        best: The highest welfare of an equilibrium, or None likewise.
    """

    optimum: float
    worst: float | None
    best: float | None

    @property
    def anarchy(self) -> float | None:
        """The price of anarchy, `optimum / worst`, or None where it is undefined."""
        return self._price(self.worst)

    @property
    def stability(self) -> float | None:
        """The price of stability, `optimum / best`, or None where it is undefined."""
        return self._price(self.best)

    @property
    def note(self) -> str:
        """Why a price is undefined. Empty if both are defined."""
        if self.worst is None:
            return "Neither price is defined: there is no such equilibrium."
        if self.stability is None:
            return "Neither price is defined: no equilibrium has positive welfare."
        if self.anarchy is None:
            return "The price of anarchy is not defined: the worst equilibrium's welfare is not positive."
        return ""

    def summary(self) -> dict[str, Any]:
        """The figures as `--json` prints them."""
        return {**vars(self), "anarchy": self.anarchy, "stability": self.stability, "note": self.note}

    def _price(self, welfare: float | None) -> float | None:
        return self.optimum / welfare if welfare is not None and welfare > 0 else None


def efficiency(game: HasTable, concept: Literal["pure", "nash", "ce", "cce"] = "cce") -> Efficiency:
    """The prices of anarchy and stability.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        concept: Which equilibria count: pure Nash, all Nash (for two players), correlated or coarse correlated.

    Returns:
        The highest welfare of any profile, the lowest and highest at equilibrium, and their ratios.
    """
    table = as_table(game)
    concepts: dict[str, Callable[[], Iterable[SupportsFloat]]] = {
        "pure": lambda: table.welfare[is_nash(table)],
        "nash": lambda: _nash_welfares(table),
        "ce": lambda: Correlated(table).welfare_range(),
        "cce": lambda: CoarseCorrelated(table).welfare_range(),
    }
    return efficiency_of(table, choose("equilibrium concept", concept, concepts)())


def efficiency_of(game: FiniteGame, welfares: Iterable[SupportsFloat]) -> Efficiency:
    """The efficiency of equilibria with these welfares. One that is zero but for rounding counts as zero."""
    noise = ROUNDING * game.ordinary_ranges.sum()
    cleaned = [0.0 if abs(welfare) <= noise else welfare for welfare in map(float, welfares)]
    return Efficiency(float(game.welfare.max()), min(cleaned, default=None), max(cleaned, default=None))


def _nash_welfares(game: FiniteGame) -> list[float]:
    nash = extreme_nash(game)
    if not nash.complete:
        raise TooLargeError("this game is too large to list all its Nash equilibria. Use the concept 'ce' for bounds.")
    return [float(sum(payoffs)) for payoffs in nash.payoffs]
