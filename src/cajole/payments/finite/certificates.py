"""What a certificate of a verdict holds. `certify` makes one, and `verify` checks it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cajole.errors import InputError
from cajole.games.exact import over_common_denominator
from cajole.games.finite import FiniteGame
from cajole.games.game import Game

UNSTABLE, FOR_SOME, STABLE, UNKNOWN = "unstable", "unstable-for-some-learners", "stable", "unknown"
ALLOWANCE = Fraction(2, 10**7)
"""What "up to tolerance" allows, as a share of the player's range of payoffs: the solver's accuracy on each of the two
sides of an equality. A certificate cannot change it."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A claimed bound on a payoff.

    Attributes:
        value: The bound.
        weights: Its proof: a weight for each action of each player.
        by_cap: Whether an upper bound rests on how little capped payments can change the learners' incentives.
    """

    value: Fraction
    weights: np.ndarray
    by_cap: bool = False


@dataclass(frozen=True, eq=False)
class PlayerClaims:
    """What a certificate claims of one player.

    Attributes:
        payments: Her policy, of the shape of the game's payoffs.
        guaranteed: The least that the policy earns her.
        upper: The most that any policy earns her.
        lowest: The least that she earns in an equilibrium without payments.
    """

    payments: np.ndarray
    guaranteed: Bound
    upper: Bound
    lowest: Bound

    @cached_property
    def integer_payments(self) -> tuple[np.ndarray, int]:
        """The payments as numerators, and the denominator that they share."""
        return over_common_denominator(self.payments)


@dataclass(frozen=True, eq=False)
class AllLearnersWitness:
    """Proof that in every equilibrium without payments, some player gets less than her policy guarantees.

    Attributes:
        shares: A number for each player. Weighted by these, the payoffs always total less than the guarantees.
        weights: The proof of that: a weight for each action of each player.
    """

    shares: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class SomeLearnersWitness:
    """Proof that a player gains by paying if the learners would otherwise end at one equilibrium.

    Distributions have the game's shape, and need only be in proportion.

    Attributes:
        player: Her name.
        unpaid: That equilibrium.
        payments: None if her guarantee is higher than her payoff there. Otherwise, a policy of hers.
        selected: With `payments`, an equilibrium of the paid game that gives her more.
    """

    player: str
    unpaid: np.ndarray
    payments: np.ndarray | None = None
    selected: np.ndarray | None = None


Witness = AllLearnersWitness | SomeLearnersWitness


@dataclass(frozen=True, eq=False)
class Certificate:
    """A game, a verdict and its proof. Arrays hold floats, fractions or their text, each read as an exact number.

    Attributes:
        game: The payoff table. If it has an error, every claim is about all the tables within it.
        cap: The most that one player may pay another at one profile, or None.
        payers: The names of those who may pay.
        verdict: As in `Stability`.
        needs_selection: As in `Stability`.
        exact: False if the verdict holds only up to tolerance.
        players: The claims about each player.
        witness: The proof of instability, if that is the verdict.
        intact: False if it comes from a file that does not match its checksum.
    """

    game: FiniteGame
    cap: Fraction | None
    payers: tuple[str, ...]
    verdict: str
    needs_selection: bool
    exact: bool
    players: Sequence[PlayerClaims]
    witness: Witness | None
    intact: bool = True

    @property
    def caps(self) -> list[Fraction | None]:
        """The cap on each player's payments, which is 0 for one who may not pay."""
        return [self.cap if name in self.payers else Fraction(0) for name in self.game.players]


def checked_payers(game: Game, payers: Sequence[str] | None) -> tuple[str, ...]:
    """The names of those who may pay, in the game's order. None stands for everyone."""
    if payers is None:
        return tuple(game.names)
    if not isinstance(payers, list | tuple):
        raise InputError(f"payers is a list of names, such as [{game.names[0]!r}], got {payers!r:.60}.")
    return tuple(game.names[index] for index in sorted(set(map(game.index, payers))))
