"""What a detector has found."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from cajole.auditing.claims import Claim
from cajole.deception.detection.claims import claims_of
from cajole.deception.detection.estimates import POWER, FixedTest
from cajole.deception.detection.flaws import Flaw
from cajole.deception.detection.lags import Lag
from cajole.leaks.evidence import alarm_threshold
from cajole.results import Result


@dataclass(frozen=True, eq=False)
class Following:
    """How one suspect's actions, or the victim's own cost, follow the dither.

    Attributes:
        name: The suspect.
        responses: The names of her actions.
        slopes: Following within the round: a row for each response, and a column for each coordinate of the dither.
        covariances: A matrix for each row of `slopes`.
        fixed_horizon: A test for a log of a preset length.
        first_alarm_round: When the alarm rang for her, or None.
        smallest: The size of a coupling that would very likely have rung it.
        rounds: Log-spaced rounds.
        log_evidence: Its value at each of them.
        lags: Following of earlier rounds' dithers, which rings no alarm.
        delay: After an alarm in a switchback test, how many rows into a block she answers.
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
    lags: Sequence[Lag] = ()
    delay: int | None = None

    @property
    def alarm(self) -> bool:
        """Whether the alarm rang for her."""
        return self.first_alarm_round is not None

    @property
    def standard_errors(self) -> np.ndarray:
        """Those of the `slopes`."""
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

    Attributes:
        victim: Her name.
        nash: Her cost or payoff at the Nash equilibrium.
        loss: Against that, a round. NaN if no stable equilibrium was found under the estimate.
        standard_error: That of the loss.
        gains: Those of the other players, by name.
    """

    victim: str
    nash: float
    loss: float
    standard_error: float
    gains: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Detection(Result):
    """Whether anyone follows a dither.

    Attributes:
        method: "suspects", or "decoys" for a victim with only her own records.
        dithers: The names of the dither's coordinates.
        findings: One for each suspect, or one for the decoys.
        flaws: What voids the bound on false alarms.
        rounds: How many the log holds.
        tested: How many dithers bear on the test: with decoys the refreshed ones, and one for each block.
        alpha: The chance of ever raising a false alarm.
        radius: The victim's, or one for each of her coordinates.
        lag_rounds: How many of the first dithers were tried for following at a lag.
        difference: With decoys, a second test for a log of a preset length.
        price: Given a game, what the coupling costs her.
        blocks: In a switchback test, the number of blocks.
        first_alarm_at: What the log's column of rounds or times holds where the alarm rang.
        notes: How the log was read: its order, and what was left out.
    """

    method: Literal["suspects", "decoys"]
    dithers: Sequence[str]
    findings: Sequence[Following]
    flaws: Sequence[Flaw]
    rounds: int
    tested: int
    alpha: float
    radius: float | list[float]
    lag_rounds: int
    difference: FixedTest | None = None
    price: Price | None = None
    blocks: int | None = None
    first_alarm_at: str | None = None
    notes: Sequence[str] = ()

    kind = "detection"
    power = POWER
    """The chance that a coupling as large as `smallest` rings the alarm."""

    @property
    def verdict(self) -> Literal["unreliable", "alarm", "follows late", "too short", "silent"]:
        """The answer in a word."""
        if self.flaws:
            return "unreliable"
        if self.alarm:
            return "alarm"
        if self.lagged:
            return "follows late"
        return "too short" if math.isinf(self.smallest) else "silent"

    @property
    def alarm(self) -> bool:
        """Whether anyone follows the dither within its round. Read it with `guaranteed`."""
        return self.first_alarm_round is not None

    @property
    def first_alarm_round(self) -> int | None:
        """Rounds count from 1, oldest first."""
        return min((found.first_alarm_round for found in self.findings if found.first_alarm_round), default=None)

    @property
    def guaranteed(self) -> bool:
        """Whether the dithers passed the checks. The bound on false alarms also needs them to be truly randomised."""
        return not self.flaws

    @property
    def lagged(self) -> list[tuple[Following, Lag]]:
        """Who follows an earlier round's dither, strongest first. A flawed dither cannot tell one lag from another."""
        pairs = [] if self.flaws else [(found, lag) for found in self.findings for lag in found.lags]
        return sorted(pairs, key=lambda pair: -pair[1].size)

    @property
    def claims(self) -> list[Claim]:
        """What is proved, estimated and unknown."""
        return claims_of(self)

    @property
    def smallest(self) -> float:
        """The size of a coupling that would very likely have rung the alarm, whoever had it."""
        return max(found.smallest for found in self.findings)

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

    @property
    def probe(self) -> str:
        """What is tested: "dither" or "decoy"."""
        return "dither" if self.method == "suspects" else "decoy"

    @property
    def round_word(self) -> str:
        """What one dither lasts for: "round" or "block"."""
        return "block" if self.blocks else "round"

    def interval(self, found: Following) -> np.ndarray:
        """Lower and upper ends, on the last axis, that hold each slope with chance 1 - `alpha`."""
        from scipy.special import stdtrit

        margin = stdtrit(self.tested - len(self.dithers) - 1, 1 - self.alpha / 2) * found.standard_errors
        return np.stack([found.slopes - margin, found.slopes + margin], axis=-1)

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "alarm": self.alarm,
            "first_alarm_round": self.first_alarm_round,
            "first_alarm_at": self.first_alarm_at,
            "coupling": self.coupling,
            "pull": self.pull,
            "lagged": [
                {"name": found.name, "lag": lag.rounds, "estimate": lag.slopes, "standard_errors": lag.standard_errors}
                for found, lag in self.lagged
            ],
            "smallest_detectable": self.smallest,
            "guaranteed": self.guaranteed,
            "flaws": list(map(asdict, self.flaws)),
            "claims": list(map(asdict, self.claims)),
            "findings": list(map(self._entry, self.findings)),
            "difference_test": self.difference and self.difference.summary(),
            "price": self.price and asdict(self.price),
            "method": self.method,
            "dithers": self.dithers,
            "rounds": self.rounds,
            "blocks": self.blocks,
            "tested_rounds": self.tested,
            "alpha": self.alpha,
            "radius": self.radius,
            "notes": self.notes,
        }

    def _entry(self, found: Following) -> dict[str, Any]:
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
            "delay_in_block": found.delay,
            "smallest_detectable": found.smallest,
            "fixed_horizon": {**fixed.summary(), "rejects": fixed.p_value <= self.alpha / len(self.findings)},
        }
