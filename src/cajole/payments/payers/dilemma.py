"""Prisoner's dilemmas with payments: Figure 1 and Appendix A of Kolumbus, Halpern and Tardos."""

import math
from dataclasses import dataclass

from cajole.errors import InputError
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment, player_index
from cajole.payments.families import NOTHING, Policy


@dataclass(frozen=True)
class PrisonersDilemma:
    """A lone defector gets her `temptation` (x) and the other 0; both get their `reward` (y) if both cooperate, and the
    `punishment` if both defect. Players are named, or numbered from 1.
    """

    temptation: tuple[float, float]
    reward: tuple[float, float]
    punishment: float = 1.0

    def __post_init__(self) -> None:
        pairs = len(self.temptation) == len(self.reward) == 2
        if not (
            pairs
            and all(math.inf > x > y > self.punishment > 0 for x, y in zip(self.temptation, self.reward, strict=True))
        ):
            raise InputError(
                "each of two players needs temptation > reward > punishment > 0, "
                f"got {self.temptation}, {self.reward} and {self.punishment}."
            )

    @property
    def game(self) -> FiniteGame:
        (x1, x2), (y1, y2), both = self.temptation, self.reward, self.punishment
        payoffs = [[[y1, 0], [x1, both]], [[y2, x2], [0, both]]]
        return FiniteGame(payoffs, actions=[["cooperate", "defect"]] * 2, title="prisoner's dilemma")

    def best_unilateral_value(self, payer: int | str) -> float:
        """The most that any policy earns `payer` while the other pays nothing, as its margins shrink to 0.

        She leaves the game alone, buys the other's cooperation and defects, or buys it and cooperates too.
        """
        own = player_index(self.game, payer)
        return max(self.punishment, self.temptation[own] - self.punishment, sum(self.reward) - self.temptation[1 - own])

    def bribe(self, payer: int | str, margin: float) -> Policy:
        """The introduction's policy: pay the punishment and `margin` (epsilon) whenever the other cooperates."""
        own = player_index(self.game, payer)
        amount = f"{float(self.punishment + margin)!r} * (a{2 - own} == 0)"
        return Policy("pay for cooperation", [Payment(own + 1, 2 - own, amount)])

    def blocking_profile(self, payer: int | str, margin: float, cap: float) -> list[Policy]:
        """Appendix A's profile: `payer` bribes while she defects, and pays the whole `cap` (M) when she cooperates.

        The fine leaves the other player no room under the cap to bribe her in turn.
        """
        own = player_index(self.game, payer)
        bribe = f"{float(self.punishment + margin)!r} * (a{own + 1} == 1) * (a{2 - own} == 0)"
        amount = f"{float(cap)!r} * (a{own + 1} == 0) + {bribe}"
        policy = Policy("pay for cooperation, and block", [Payment(own + 1, 2 - own, amount)])
        return [policy if player == own else NOTHING for player in range(2)]

    def blocking_holds(self, payer: int | str, margin: float) -> bool:
        """Whether `payer` still prefers to defect after a full refund: then the profile is a `margin`-equilibrium."""
        own = player_index(self.game, payer)
        return self.reward[own] < self.temptation[own] - self.punishment - margin


# The paper's text fixes all of Figure 1 but the reward. Ours keeps both of the equilibria that it describes.
FIGURE_1 = PrisonersDilemma(temptation=(2.0, 1.0), reward=(0.5, 0.5), punishment=1 / 3)
