"""The prices of anarchy and of stability: the best welfare of any profile over the worst and best at equilibrium."""

from dataclasses import dataclass
from typing import Any

from cajole.equilibria.finite.correlated import CoarseCorrelated, Correlated, TooLargeError
from cajole.equilibria.finite.nash import extreme_nash
from cajole.equilibria.finite.pure import is_nash
from cajole.errors import choose
from cajole.games.finite import FiniteGame

ROUNDING = 1e-11


@dataclass(frozen=True)
class Efficiency:
    """The `optimum` welfare, and that of the `worst` and `best` equilibrium, which are None if there is none.

    A price is None where it is undefined, and `note` says why.
    """

    optimum: float
    worst: float | None
    best: float | None

    @property
    def anarchy(self) -> float | None:
        return self._price(self.worst)

    @property
    def stability(self) -> float | None:
        return self._price(self.best)

    @property
    def note(self) -> str:
        if self.worst is None:
            return "Neither price is defined: there is no such equilibrium."
        if self.stability is None:
            return "Neither price is defined: no equilibrium has positive welfare."
        if self.anarchy is None:
            return "The price of anarchy is not defined: the worst equilibrium's welfare is not positive."
        return ""

    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("optimum", "worst", "best", "anarchy", "stability", "note")}

    def _price(self, welfare: float | None) -> float | None:
        return self.optimum / welfare if welfare is not None and welfare > 0 else None


def efficiency(game: FiniteGame, concept: str = "cce") -> Efficiency:
    """Welfare over the equilibria of a `concept`: "pure" Nash, all "nash" (two players), "ce" or "cce"."""
    concepts = {
        "pure": lambda: game.welfare[is_nash(game)],
        "nash": lambda: _nash_welfare(game),
        "ce": lambda: Correlated(game).welfare_range(),
        "cce": lambda: CoarseCorrelated(game).welfare_range(),
    }
    return efficiency_of(game, choose("equilibrium concept", concept, concepts)())


def efficiency_of(game: FiniteGame, welfares: Any) -> Efficiency:
    """The efficiency of equilibria with these welfares. One that is zero but for rounding counts as zero."""
    noise = ROUNDING * game.ordinary_ranges.sum()
    welfares = [0.0 if abs(welfare) <= noise else float(welfare) for welfare in welfares]
    return Efficiency(float(game.welfare.max()), min(welfares, default=None), max(welfares, default=None))


def _nash_welfare(game: FiniteGame) -> list[float]:
    nash = extreme_nash(game)
    if not nash.complete:
        raise TooLargeError("this game is too large to list all its Nash equilibria. Use the concept 'ce' for bounds.")
    return [float(sum(payoffs)) for payoffs in nash.payoffs]
