"""The check of a certificate, in rational arithmetic. Nothing here calls a solver or trusts one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from cajole.errors import InputError
from cajole.games.exact import fractions, over_common_denominator
from cajole.payments.finite.certificates import (
    ALLOWANCE,
    FOR_SOME,
    STABLE,
    UNKNOWN,
    UNSTABLE,
    AllLearnersWitness,
    Certificate,
    SomeLearnersWitness,
)
from cajole.payments.finite.exact_table import ExactTable
from cajole.results import Result


@dataclass(frozen=True)
class Check:
    """One statement of a proof.

    Attributes:
        statement: The statement in words.
        exactly: Whether it holds exactly.
        nearly: Whether it holds up to tolerance.
    """

    statement: str
    exactly: bool
    nearly: bool = False

    @property
    def holds(self) -> bool:
        """Whether it holds, at least up to tolerance."""
        return self.exactly or self.nearly


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """The outcome of checking a certificate.

    Attributes:
        certificate: What was checked.
        checks: Each statement of the proof, and whether it holds.
        valid: Whether all hold, as exactly as the certificate claims.
        exact: Whether all hold exactly.
        conclusion: What the certificate has been shown to prove, in a sentence.
    """

    kind: ClassVar[str] = "verification"

    certificate: Certificate
    checks: Sequence[Check]
    valid: bool
    exact: bool
    conclusion: str

    def summary(self) -> dict[str, Any]:
        return {
            "valid": self.valid,
            "exact": self.exact,
            "verdict": self.certificate.verdict,
            "needs_selection": self.certificate.needs_selection,
            "checks": [
                {"statement": check.statement, "holds": check.holds, "exactly": check.exactly} for check in self.checks
            ],
        }


def verify(certificate: Certificate) -> Verification:
    """Check every claim of a certificate against the game that it holds, without a solver.

    Args:
        certificate: From `certify`, `read_certificate` or an audit.

    Returns:
        The checks, and whether the certificate is valid. A false claim raises no error.
    """
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"expected a certificate, got {type(certificate).__name__}. "
            "cajole.read_certificate() reads a file, and cajole.certify() makes one."
        )
    checks = list(_premises(certificate))
    if all(check.holds for check in checks):
        checks += _Proof(certificate).checks()
    exact = all(check.exactly for check in checks)
    sound = exact if certificate.exact else all(check.holds for check in checks)
    conclusion = _conclusion(certificate, sound, exact)
    if not certificate.intact:
        checks.append(Check("The file matches its checksum. (Remove that to have an edited file judged.)", False))
    return Verification(certificate, checks, sound and certificate.intact, exact and certificate.intact, conclusion)


def _conclusion(certificate: Certificate, sound: bool, exact: bool) -> str:
    claim = f"the verdict '{certificate.verdict}'"
    if certificate.needs_selection:
        claim += ", if payments select the equilibrium"
    if not sound:
        return f"This certificate does not prove {claim}."
    if not certificate.intact:
        return "This certificate was edited after it was written."
    if certificate.verdict == UNKNOWN:
        return "The bounds hold exactly. They leave open whether the game is stable."
    if exact:
        return f"This certificate proves {claim}, exactly."
    return f"This certificate shows {claim}, up to tolerance: {float(ALLOWANCE):g} of each player's payoff range."


def _premises(certificate: Certificate) -> Iterator[Check]:
    """What the proofs assume. Unless it all holds, they mean nothing and are not read."""
    witness, caps = certificate.witness, certificate.caps
    policies = [(payer, *claims.integer_payments) for payer, claims in enumerate(certificate.players)]
    weights = [bound.weights for each in certificate.players for bound in (each.guaranteed, each.upper, each.lowest)]
    distributions = []
    proved_verdict, selects = None, False
    if isinstance(witness, AllLearnersWitness):
        proved_verdict = UNSTABLE
        weights.append(witness.weights)
        distributions.append(witness.shares)
    elif isinstance(witness, SomeLearnersWitness):
        proved_verdict = FOR_SOME
        payer = certificate.game.index(witness.player)
        distributions.append(witness.unpaid)
        if witness.payments is not None and witness.selected is not None:
            selects = True
            distributions.append(witness.selected)
            policies.append((payer, *over_common_denominator(witness.payments)))
        yield Check("The player who is said to gain may pay.", caps[payer] != 0)

    def is_allowed(payer: int, amounts: np.ndarray, denominator: int) -> bool:
        cap = caps[payer]
        return amounts.min() >= 0 and not amounts[payer].any() and (cap is None or amounts.max() <= cap * denominator)

    yield Check(
        "No payment is negative, to oneself, above the cap or by a player who may not pay.",
        all(is_allowed(*policy) for policy in policies),
    )
    yield Check(
        "No weight or probability is negative, and no distribution is empty.",
        all(_numerators(each).min() >= 0 for each in weights + distributions)
        and all(_numerators(each).max() > 0 for each in distributions),
    )
    needed = certificate.verdict if certificate.verdict in (UNSTABLE, FOR_SOME) else None
    yield Check(
        "The witness is of the kind that the verdict needs.",
        proved_verdict == needed and selects == certificate.needs_selection,
    )


def _numerators(numbers: np.ndarray) -> np.ndarray:
    return over_common_denominator(numbers)[0]


class _Proof:
    """The checks of a certificate whose premises hold."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate, self.table = certificate, ExactTable.of(certificate.game)
        self.allowances = [ALLOWANCE * (own or max(self.table.ranges)) for own in self.table.ranges]

    def checks(self) -> Iterator[Check]:
        certificate, table, guarantees = self.certificate, self.table, []
        for player, claims in enumerate(certificate.players):
            name, cap = certificate.game.players[player], certificate.caps[player]
            guaranteed = table.paid(player, *claims.integer_payments).lowest(player, claims.guaranteed.weights)
            upper = table.highest(player, claims.upper.weights, cap, claims.upper.by_cap)
            lowest = table.lowest(player, claims.lowest.weights)
            guarantees.append(guaranteed)
            yield Check(f"{name}'s policy guarantees what is claimed.", guaranteed >= claims.guaranteed.value)
            yield Check(f"No policy earns {name} more than the upper bound.", upper <= claims.upper.value)
            yield Check(f"No unpaid equilibrium gives {name} less than claimed.", lowest >= claims.lowest.value)
            if certificate.verdict == STABLE and cap != 0:
                yield self._no_gain(player, upper - lowest)
        if all(cap == 0 for cap in certificate.caps):
            yield Check("Nobody may pay anything, so the game is stable.", certificate.verdict in (STABLE, UNKNOWN))
        if isinstance(certificate.witness, AllLearnersWitness):
            yield self._gain_for_all_learners(certificate.witness, guarantees)
        elif isinstance(certificate.witness, SomeLearnersWitness):
            yield from self._gain_for_some_learners(certificate.witness, guarantees)

    def _no_gain(self, player: int, gap: Fraction) -> Check:
        # The upper bound includes the error of a payoff, and the lower one lacks it.
        gap -= 2 * self.table.least_error(player)
        statement = f"No policy earns {self.certificate.game.players[player]} more than the worst unpaid equilibrium"
        statement += "." if self.table.error is None else ", but for the error of a payoff."
        return Check(statement, gap <= 0, gap <= self.allowances[player])

    def _gain_for_all_learners(self, witness: AllLearnersWitness, guarantees: list[Fraction]) -> Check:
        shares = fractions(witness.shares)
        highest = -self.table.lower_bound(-shares, witness.weights)
        statement = "In every unpaid equilibrium, some player gets less than her policy guarantees."
        return Check(statement, highest < shares @ np.array(guarantees))

    def _gain_for_some_learners(self, witness: SomeLearnersWitness, guarantees: list[Fraction]) -> Iterator[Check]:
        """A distribution that is only nearly an equilibrium can fake a gain as large as its regret, so that counts."""
        player = self.certificate.game.index(witness.player)
        regrets = self.table.regrets(witness.unpaid)
        yield self._equilibrium("The unpaid distribution is a coarse correlated equilibrium.", regrets)
        before = self.table.payoff_range(player, witness.unpaid)[1] + max(regrets[player], Fraction(0))
        after = guarantees[player]
        if witness.payments is not None and witness.selected is not None:
            paid = self.table.paid(player, *over_common_denominator(witness.payments))
            regrets = paid.regrets(witness.selected)
            yield self._equilibrium("The selected distribution is an equilibrium of the paid game.", regrets)
            after = paid.payoff_range(player, witness.selected)[0]
            for regret, allowance in zip(regrets, self.allowances, strict=True):
                if regret > 0:
                    # The ratio of the allowances turns another player's money into the payer's.
                    after -= regret * self.allowances[player] / allowance
        yield Check(f"{witness.player} gets more by paying than in the unpaid distribution.", after > before)

    def _equilibrium(self, statement: str, regrets: list[Fraction]) -> Check:
        nearly = all(regret <= allowance for regret, allowance in zip(regrets, self.allowances, strict=True))
        return Check(statement, max(regrets) <= 0, nearly)
