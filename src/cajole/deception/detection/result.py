"""What a detector has found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cajole.deception.detection.estimates import FixedTest
from cajole.deception.detection.flaws import Flaw
from cajole.leaks.evidence import alarm_threshold
from cajole.results import Result


@dataclass(frozen=True, eq=False)
class Finding:
    """How one suspect's actions, or the victim's own cost, follow the dither.

    `slopes` has a row for each of `responses` and a column for each coordinate of the dither, and `covariances` a
    matrix for each row. A coupling of size `smallest` would very likely have rung the alarm. `log_evidence` is kept at
    `rounds`.
    """

    name: str
    responses: Sequence[str]
    slopes: np.ndarray
    covariances: np.ndarray
    fixed_horizon: FixedTest
    first_alarm_round: int | None
    smallest: float
    rounds: np.ndarray
    log_evidence: np.ndarray

    @property
    def alarm(self) -> bool:
        return self.first_alarm_round is not None

    @property
    def standard_errors(self) -> np.ndarray:
        return np.sqrt(np.maximum(np.diagonal(self.covariances, axis1=1, axis2=2), 0))

    @property
    def size(self) -> float:
        """The root of the sum of the squared slopes."""
        return float(np.linalg.norm(self.slopes))

    @property
    def is_measured(self) -> bool:
        """Whether the slopes stand clear of their errors. A few wild rounds can blur them and yet leave the alarm."""
        return bool(self.size > 2 * np.linalg.norm(self.standard_errors))


@dataclass(frozen=True)
class Price:
    """How much worse off than at the Nash equilibrium the victim ends up, if the estimated coupling lasts.

    `loss` is NaN if no stable equilibrium was found under it. `gains` are those of the other players.
    """

    victim: str
    nash: float
    loss: float
    standard_error: float
    gains: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Detection(Result):
    """Whether anyone follows a dither. `method` is "suspects", or "decoys" for a victim with only her own records.

    `tested` counts the rounds that bear on the test: with decoys, the refreshed ones.
    """

    method: str
    dithers: Sequence[str]
    findings: Sequence[Finding]
    flaws: Sequence[Flaw]
    rounds: int
    tested: int
    alpha: float
    radius: float | list[float]
    difference: FixedTest | None = None
    price: Price | None = None

    kind = "detection"

    @property
    def alarm(self) -> bool:
        return self.first_alarm_round is not None

    @property
    def first_alarm_round(self) -> int | None:
        """Rounds count the rows of the log from 1."""
        return min((found.first_alarm_round for found in self.findings if found.first_alarm_round), default=None)

    @property
    def guaranteed(self) -> bool:
        """Whether the dithers passed the checks on which the chance of a false alarm rests."""
        return not self.flaws

    @property
    def threshold(self) -> float:
        """The log evidence at which an alarm rings."""
        return alarm_threshold(self.alpha, len(self.findings))

    @property
    def coupling(self) -> np.ndarray | None:
        """The estimate of K, with the suspects' coordinates as rows. Decoys cannot show it."""
        return np.vstack([found.slopes for found in self.findings]) if self.method == "suspects" else None

    @property
    def pull(self) -> np.ndarray | None:
        """From decoys: what following her dither adds to the gradient that the victim sees."""
        return self.findings[0].slopes[0] if self.method == "decoys" else None

    def interval(self, found: Finding) -> np.ndarray:
        """Lower and upper ends, on the last axis, that hold each slope with chance 1 - `alpha`."""
        from scipy.special import stdtrit

        margin = stdtrit(self.tested - len(self.dithers), self.alpha / 2) * found.standard_errors
        return np.stack([found.slopes + margin, found.slopes - margin], axis=-1)

    def summary(self) -> dict[str, Any]:
        return {
            "alarm": self.alarm,
            "first_alarm_round": self.first_alarm_round,
            "coupling": self.coupling,
            "pull": self.pull,
            "smallest_detectable": max(found.smallest for found in self.findings),
            "guaranteed": self.guaranteed,
            "flaws": list(map(asdict, self.flaws)),
            "findings": list(map(self._entry, self.findings)),
            "difference_test": self.difference and self.difference.summary(),
            "price": self.price and asdict(self.price),
            "method": self.method,
            "dithers": self.dithers,
            "rounds": self.rounds,
            "tested_rounds": self.tested,
            "alpha": self.alpha,
            "radius": self.radius,
        }

    def _entry(self, found: Finding) -> dict[str, Any]:
        fixed = found.fixed_horizon
        return {
            "name": found.name,
            "responses": found.responses,
            "alarm": found.alarm,
            "first_alarm_round": found.first_alarm_round,
            "log_evidence": found.log_evidence[-1],
            "estimate": found.slopes,
            "standard_errors": found.standard_errors,
            "intervals": self.interval(found),
            "smallest_detectable": found.smallest,
            "fixed_horizon": {**fixed.summary(), "rejects": fixed.p_value <= self.alpha / len(self.findings)},
        }
