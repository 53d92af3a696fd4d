"""Prisoner's dilemmas with payments: Figure 1 and Appendix A of Kolumbus, Halpern and Tardos."""

from dataclasses import dataclass
from functools import cached_property

from cajole.checks import as_array, as_number
from cajole.errors import InputError
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.payments.families import NOTHING, Policy

COOPERATE, DEFECT = 0, 1


@dataclass(frozen=True)
class PrisonersDilemma:
    """A dilemma between "Player 1" and "Player 2", in which one who cooperates alone gets 0.

    Attributes:
        temptation: What each gets by defecting alone (x).
        reward: What each gets if both cooperate (y).
        punishment: What either gets if both defect.

    Raises:
        InputError: Unless each has temptation > reward > punishment > 0.
    """

    temptation: tuple[float, float]
    reward: tuple[float, float]
    punishment: float = 1.0

    def __post_init__(self) -> None:
        temptation, reward = as_array(self.temptation, "temptation"), as_array(self.reward, "reward")
        punishment, are_pairs = as_number(self.punishment, "punishment"), temptation.shape == reward.shape == (2,)
        if not (are_pairs and all(x > y > punishment > 0 for x, y in zip(temptation, reward, strict=True))):
            raise InputError(
                "each of two players needs temptation > reward > punishment > 0, "
                f"got {self.temptation}, {self.reward} and {self.punishment}."
            )

    @cached_property
    def game(self) -> FiniteGame:
        """The payoff table, with the actions "cooperate" and "defect"."""
        (x1, x2), (y1, y2), punishment = self.temptation, self.reward, self.punishment
        payoffs = [[[y1, 0], [x1, punishment]], [[y2, x2], [0, punishment]]]
        return FiniteGame(payoffs, actions=[["cooperate", "defect"]] * 2, title="prisoner's dilemma")

    def best_unilateral_value(self, payer: str) -> float:
        """The most that any policy earns a player while the other pays nothing, as its margins shrink to 0.

        Args:
            payer: Her name.

        Returns:
            The best of leaving the game alone, buying the other's cooperation, and buying mutual cooperation.
        """
        own, other = self._positions(payer)
        return max(self.punishment, self.temptation[own] - self.punishment, sum(self.reward) - self.temptation[other])

    def bribe(self, payer: str, margin: float) -> Policy:
        """The introduction's policy.

        Args:
            payer: Her name.
            margin: The paper's epsilon.

        Returns:
            The policy that pays the punishment and the margin whenever the other player cooperates.
        """
        _, other = self._positions(payer)
        amount = f"{self._bribe(margin)!r} * {self._plays(other, COOPERATE)}"
        return Policy("pay for cooperation", [Payment(payer, self.game.players[other], amount)])

    def blocking_profile(self, payer: str, margin: float, cap: float) -> list[Policy]:
        """Appendix A's profile: the payer bribes while she defects, and pays the whole cap when she cooperates.

        The fine leaves the other player no room under the cap to bribe her in turn.

        Args:
            payer: Her name.
            margin: The paper's epsilon.
            cap: The paper's M.

        Returns:
            A policy for each player. The other's is to pay nothing.
        """
        own, other = self._positions(payer)
        fine = f"{as_number(cap, 'the cap', 0)!r} * {self._plays(own, COOPERATE)}"
        bribe = f"{self._bribe(margin)!r} * {self._plays(own, DEFECT)} * {self._plays(other, COOPERATE)}"
        payment = Payment(payer, self.game.players[other], f"{fine} + {bribe}")
        policy = Policy("pay for cooperation, and block", [payment])
        return [policy if name == payer else NOTHING for name in self.game.players]

    def blocking_holds(self, payer: str, margin: float) -> bool:
        """Whether the blocking profile is an epsilon-equilibrium.

        Args:
            payer: Her name.
            margin: The paper's epsilon.

        Returns:
            Whether she still prefers to defect after a full refund.
        """
        own, _ = self._positions(payer)
        return self.reward[own] < self.temptation[own] - self._bribe(margin)

    def _positions(self, payer: str) -> tuple[int, int]:
        own = self.game.index(payer)
        return own, 1 - own

    def _bribe(self, margin: float) -> float:
        return float(self.punishment + as_number(margin, "the margin", 0))

    def _plays(self, player: int, action: int) -> str:
        return f"({self.game.coordinates[player]} == {action})"


# The paper's text fixes all of Figure 1 but the reward. Ours keeps both of the equilibria that it describes.
FIGURE_1 = PrisonersDilemma(temptation=(2.0, 1.0), reward=(0.5, 0.5), punishment=1 / 3)
