"""Certificates of a verdict, and their check in rational arithmetic. Nothing here calls a solver or trusts one.

Every bound rests on one fact: in a coarse correlated equilibrium no fixed deviation gains on average. So for weights
of at least 0, a payoff plus the weighted gains has a mean no higher than the payoff's own, and no lower than its
least value over the profiles.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cajole.equilibria.finite.deviations import DearDeviations, FixedDeviations
from cajole.games.exact import fraction, whole
from cajole.games.finite import FiniteGame
from cajole.results import Result

UNSTABLE, FOR_SOME, STABLE, UNKNOWN = "unstable", "unstable-for-some-learners", "stable", "unknown"
ALLOWANCE = Fraction(2, 10**7)
"""What "up to tolerance" allows, as a share of the player's range of payoffs. A certificate cannot change it."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A claimed bound on a payoff, and the weights that prove it: one for each action of each player.

    An upper bound is `by_cap` if it rests on how little capped payments can sway the learners.
    """

    value: Fraction
    weights: np.ndarray
    by_cap: bool = False


@dataclass(frozen=True, eq=False)
class PlayerClaims:
    """A policy with its guarantee, the bound on all her policies, and the bound on her worst unpaid equilibrium."""

    payments: np.ndarray
    guaranteed: Bound
    upper: Bound
    lowest: Bound

    @cached_property
    def amounts(self) -> tuple[np.ndarray, int]:
        return whole(self.payments)


@dataclass(frozen=True, eq=False)
class Shortfall:
    """For `unstable`: `weights` prove that, weighted by `shares`, every equilibrium trails the guarantees."""

    shares: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Gain:
    """For `unstable-for-some-learners`: an equilibrium `unpaid` that `player` improves on. Distributions are in
    proportion. She does so by her guarantee or else, with `payments`, by their equilibrium `selected`.
    """

    player: int
    unpaid: np.ndarray
    payments: np.ndarray | None = None
    selected: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Certificate:
    """A game, a verdict and its proof. Arrays hold floats, fractions or their text, each read as an exact number."""

    game: FiniteGame
    cap: Fraction | None
    verdict: str
    needs_selection: bool
    exact: bool
    players: Sequence[PlayerClaims]
    witness: Shortfall | Gain | None
    intact: bool = True
    """False if it comes from a file that does not match its checksum."""


@dataclass(frozen=True)
class Check:
    """A statement, and whether it holds exactly, and if not then whether within the allowance."""

    statement: str
    exactly: bool
    nearly: bool = False

    @property
    def holds(self) -> bool:
        return self.exactly or self.nearly


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """The checks of a certificate. It is `valid` if all hold, and `exact` if none needed the allowance."""

    kind: ClassVar[str] = "verification"
    certificate: Certificate
    checks: Sequence[Check]

    @property
    def exact(self) -> bool:
        return all(check.exactly for check in self.checks)

    @property
    def valid(self) -> bool:
        return self.exact if self.certificate.exact else all(check.holds for check in self.checks)

    def summary(self) -> dict[str, Any]:
        return {
            "valid": self.valid,
            "exact": self.exact,
            "verdict": self.certificate.verdict,
            "needs_selection": self.certificate.needs_selection,
            "checks": [{"statement": c.statement, "holds": c.holds, "exactly": c.exactly} for c in self.checks],
        }


def sways(ranges: Any, payer: int, cap: Any) -> np.ndarray:
    """The most that capped payments can change what each player gains by changing her action.

    The payer may be paying all the others. More than a player's range of payoffs would change nothing.
    """
    payees = len(ranges) - 1
    return np.array([min(cap * (payees if player == payer else 1), own) for player, own in enumerate(ranges)])


class ExactTable:
    """A game's payoffs in exact arithmetic, as numerators over one denominator."""

    def __init__(self, payoffs: np.ndarray, denominator: int, fees: np.ndarray | None = None) -> None:
        self.payoffs, self.denominator = payoffs, denominator
        self.deviations = FixedDeviations(payoffs) if fees is None else DearDeviations(payoffs, fees * denominator)

    def swayed(self, payer: int, cap: Fraction) -> "ExactTable":
        """The table whose equilibria include those of every game that the payer can make within the cap."""
        fees = sways([self.range(player) for player in range(len(self.payoffs))], payer, cap)
        return ExactTable(self.payoffs, self.denominator, fees)

    def paid(self, payer: int, amounts: np.ndarray, denominator: int) -> "ExactTable":
        net = self.payoffs * denominator + amounts * self.denominator
        net[payer] -= amounts.sum(axis=0) * self.denominator
        return ExactTable(net, self.denominator * denominator)

    def range(self, player: int) -> Fraction:
        return Fraction(self.payoffs[player].max() - self.payoffs[player].min(), self.denominator)

    def floor(self, shares: np.ndarray, weights: np.ndarray) -> Fraction:
        """A lower bound, over all equilibria, on the players' payoffs weighted by `shares`."""
        numbers, denominator = whole(np.concatenate([shares, weights], dtype=object))
        total = self.deviations.weighted(numbers[len(shares) :])
        for player in np.flatnonzero(numbers[: len(shares)]):
            total += numbers[player] * self.payoffs[player]
        return Fraction(total.min(), denominator * self.denominator)

    def lowest(self, player: int, weights: np.ndarray) -> Fraction:
        """A lower bound on a player's payoff in any equilibrium."""
        return self.floor(self._alone(player), weights)

    def highest(self, payer: int, weights: np.ndarray, cap: Fraction | None, by_cap: bool) -> Fraction:
        """An upper bound on a player's payoff under any policy of hers.

        Each other player's receipts cover her gain from any deviation, and so from any mixture of them. Weights that
        total more than a mixture's are paid for at the most that she can need: her range, or the cap.
        """
        if by_cap and cap is not None:
            return -self.swayed(payer, cap).floor(-self._alone(payer), weights)
        weights = np.where(self.deviations.owners == payer, 0, weights)
        bound = -self.floor(-self._alone(payer), weights)
        for player, own in enumerate(self.deviations.split(weights)):
            if (excess := sum(map(fraction, own)) - 1) > 0:
                bound += excess * (self.range(player) if cap is None else min(cap, self.range(player)))
        return bound

    def outcome(self, play: np.ndarray) -> tuple[list[Fraction], list[Fraction]]:
        """Each player's payoff and regret under a distribution that is given in proportion."""
        masses, _ = whole(play)
        used, total = masses != 0, masses.sum() * self.denominator
        regrets = self.deviations.split(self.deviations.regrets(masses))
        payoffs = [Fraction(table[used] @ masses[used], total) for table in self.payoffs]
        return payoffs, [Fraction(own.max(), total) for own in regrets]

    def _alone(self, player: int) -> np.ndarray:
        return np.eye(len(self.payoffs), dtype=int)[player].astype(object)


def verify(certificate: Certificate) -> Verification:
    """Check every claim of a certificate against the game that it holds."""
    checks = list(_rules(certificate))
    if all(check.holds for check in checks):
        checks += _Proof(certificate).checks()
    if not certificate.intact:
        checks.append(Check("The file matches its checksum. (Remove that to have an edited file judged.)", False))
    return Verification(certificate, checks)


def _rules(certificate: Certificate) -> Iterator[Check]:
    """What the proofs assume. Unless it all holds, they mean nothing and are not read."""
    witness, cap = certificate.witness, certificate.cap
    amounts = [(payer, *claims.amounts) for payer, claims in enumerate(certificate.players)]
    signed = [bound.weights for each in certificate.players for bound in (each.guaranteed, each.upper, each.lowest)]
    masses = []
    if isinstance(witness, Shortfall):
        signed.append(witness.weights)
        masses.append(witness.shares)
    if isinstance(witness, Gain):
        masses += [play for play in (witness.unpaid, witness.selected) if play is not None]
        amounts += [] if witness.payments is None else [(witness.player, *whole(witness.payments))]
    yield Check(
        "No payment is negative, to oneself or above the cap.",
        all(
            paid.min() >= 0 and not paid[payer].any() and (cap is None or paid.max() <= cap * denominator)
            for payer, paid, denominator in amounts
        ),
    )
    yield Check(
        "No weight or probability is negative, and no distribution is empty.",
        all(whole(each)[0].min() >= 0 for each in signed) and all(_is_mass(whole(each)[0]) for each in masses),
    )
    kind = {UNSTABLE: Shortfall, FOR_SOME: Gain}.get(certificate.verdict, type(None))
    selects = isinstance(witness, Gain) and witness.selected is not None and witness.payments is not None
    yield Check(
        "The witness is of the kind that the verdict needs.",
        isinstance(witness, kind) and selects == certificate.needs_selection,
    )


def _is_mass(numbers: np.ndarray) -> bool:
    return bool(numbers.min() >= 0 and numbers.max() > 0)


class _Proof:
    def __init__(self, certificate: Certificate) -> None:
        self.certificate, self.names = certificate, certificate.game.players
        self.table = ExactTable(*certificate.game.whole)
        ranges = [self.table.range(player) for player in range(len(self.names))]
        self.allowances = [ALLOWANCE * (own or max(ranges)) for own in ranges]

    def checks(self) -> Iterator[Check]:
        certificate, guarantees = self.certificate, []
        for player, (name, claims) in enumerate(zip(self.names, certificate.players, strict=True)):
            guarantees.append(self.table.paid(player, *claims.amounts).lowest(player, claims.guaranteed.weights))
            upper = self.table.highest(player, claims.upper.weights, certificate.cap, claims.upper.by_cap)
            lowest = self.table.lowest(player, claims.lowest.weights)
            yield Check(f"{name}'s policy guarantees what is claimed.", guarantees[-1] >= claims.guaranteed.value)
            yield Check(f"No policy earns {name} more than the upper bound.", upper <= claims.upper.value)
            yield Check(f"No unpaid equilibrium gives {name} less than claimed.", lowest >= claims.lowest.value)
            if certificate.verdict == STABLE and certificate.cap != 0:
                statement = f"No policy earns {name} more than the worst unpaid equilibrium."
                yield Check(statement, upper <= lowest, upper <= lowest + self.allowances[player])
        if certificate.cap == 0:
            yield Check("The cap allows no payment, so the game is stable.", certificate.verdict in (STABLE, UNKNOWN))
        if isinstance(witness := certificate.witness, Shortfall):
            shares = np.array([fraction(share) for share in witness.shares])
            highest = -self.table.floor(-shares, witness.weights)
            statement = "In every unpaid equilibrium, some player gets less than her policy guarantees."
            yield Check(statement, highest < shares @ guarantees)
        elif isinstance(witness, Gain):
            yield from self._gain(witness, guarantees[witness.player])

    def _gain(self, witness: Gain, promised: Fraction) -> Iterator[Check]:
        name = self.names[witness.player]
        before, regrets = self.table.outcome(witness.unpaid)
        yield self._equilibrium("The unpaid distribution is a coarse correlated equilibrium.", regrets)
        # A distribution that is only nearly an equilibrium can fake a gain as large as its regret.
        doubt = max(regrets[witness.player], Fraction(0))
        if witness.payments is not None and witness.selected is not None:
            after, regrets = self.table.paid(witness.player, *whole(witness.payments)).outcome(witness.selected)
            yield self._equilibrium("The selected distribution is an equilibrium of the paid game.", regrets)
            shares = [
                regret / allowance for regret, allowance in zip(regrets, self.allowances, strict=True) if regret > 0
            ]
            promised = after[witness.player] - sum(shares) * self.allowances[witness.player]
        gains = promised - doubt > before[witness.player]
        yield Check(f"{name} gets more by paying than in the unpaid distribution.", gains)

    def _equilibrium(self, statement: str, regrets: list[Fraction]) -> Check:
        nearly = all(regret <= allowance for regret, allowance in zip(regrets, self.allowances, strict=True))
        return Check(statement, max(regrets) <= 0, nearly)
