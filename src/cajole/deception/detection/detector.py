"""Detectors that take a log as it comes: a round at a time, or many. How it is cut up changes no result."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_array, as_count, as_positive
from cajole.deception.detection.clipping import Clipping
from cajole.deception.detection.estimates import BLOCK, Difference, Noise, Regression, fixed_test
from cajole.deception.detection.flaws import DitherCheck
from cajole.deception.detection.lags import Lags
from cajole.deception.detection.result import Detection, Following
from cajole.errors import InputError
from cajole.leaks.evidence import Evidence, Surprises, alarm_threshold, as_level, centred, whiten

MOST_COORDINATES = 50
MOST_SUSPECTS = 1000
MOST_MAGNITUDE = 1e60

Names = int | Sequence[str]
"""The number of a player's coordinates, or their names."""
Radius = float | Sequence[float] | np.ndarray
"""One radius for all of the victim's coordinates, or one for each."""


class _Rounds(NamedTuple):
    """Some rounds, on the last axis. With decoys, `dithers` are those, and zero where `refreshed` is not."""

    dithers: np.ndarray
    directions: np.ndarray
    surprises: np.ndarray
    spreads: np.ndarray
    responses: np.ndarray
    played: np.ndarray | None = None
    refreshed: np.ndarray | None = None

    def part(self, rounds: slice | np.ndarray) -> "_Rounds":
        return _Rounds._make(None if series is None else series[..., rounds] for series in self)

    @staticmethod
    def joined(parts: Sequence["_Rounds"]) -> "_Rounds":
        if len(parts) == 1:
            return parts[0]
        series = zip(*parts, strict=True)
        return _Rounds._make(None if pieces[0] is None else np.concatenate(pieces, axis=-1) for pieces in series)


class _Sums:
    """All that a report needs besides the alarm, in sums of a fixed size."""

    def __init__(self, responses: int, dithers: int) -> None:
        self.regression, self.noise = Regression(responses, dithers), Noise(responses)
        self.check, self.clipping = DitherCheck(dithers), Clipping(responses, dithers)
        self.lags, self.difference = Lags(responses, dithers), Difference(dithers)

    def add(self, rounds: _Rounds) -> None:
        self.lags.add(rounds.surprises, rounds.dithers)
        if rounds.played is not None and rounds.refreshed is not None:
            self.difference.add(rounds.surprises * rounds.played, rounds.refreshed)
            self.check.add_played(rounds.directions, whiten(rounds.played))
            rounds = rounds.part(rounds.refreshed)
        self.regression.add(rounds.surprises, rounds.dithers)
        self.check.add(rounds.dithers, rounds.directions)
        self.clipping.add(rounds.responses, rounds.dithers)
        probed = rounds.directions.any(axis=0)
        self.noise.add(rounds.spreads if probed.all() else rounds.spreads[:, probed])


class _BaseDetector:
    """What both detectors share: tests that groups of responses follow one dither, and the sums for a report."""

    method: Literal["suspects", "decoys"]

    def __init__(self, dither: Names, groups: Mapping[str, Sequence[str]], radius: Radius, alpha: float) -> None:
        self.dithers, self.alpha = _names(dither, "dither"), as_level(alpha)
        size = len(self.dithers)
        self._radii = as_radii(radius, size)
        self.radius = self._radii.tolist() if np.ndim(radius) else float(self._radii[0])
        self._groups = groups
        ends = list(accumulate(map(len, groups.values()), initial=0))
        self._rows = [slice(start, stop) for start, stop in pairwise(ends)]
        self._threshold = alarm_threshold(self.alpha, len(groups))
        self._tests = [Evidence((len(names), size), self._threshold) for names in groups.values()]
        self._surprises, self._sums = Surprises(ends[-1]), _Sums(ends[-1], size)
        self._unsummed: list[_Rounds] = []

    @property
    def rounds(self) -> int:
        """How many rounds have been observed."""
        return self._surprises.rounds

    @property
    def alarm(self) -> bool:
        """Whether the alarm has rung. Looking after every round does not make a false one more likely."""
        return self.first_alarm_round is not None

    @property
    def first_alarm_round(self) -> int | None:
        """When it rang, counted from 1."""
        return min((test.first_alarm_round for test in self._tests if test.first_alarm_round), default=None)

    def result(self) -> Detection:
        """All that the rounds so far show. More may follow."""
        if not self.rounds:
            raise InputError("the log has no rounds. Give at least one.")
        # The sums take whole blocks, so that asking for a result on the way changes no later one.
        sums = copy.deepcopy(self._sums)
        if self._unsummed:
            self._unsummed = [_Rounds.joined(self._unsummed)]
            sums.add(self._unsummed[0])
        slopes, covariances = sums.regression.fit()
        flaws, findings = [*sums.check.flaws(), sums.lags.foreseen()], []
        for name, rows, test in zip(self._groups, self._rows, self._tests, strict=True):
            findings.append(self._finding(name, sums, rows, test, slopes[rows], covariances[rows]))
            if test.first_alarm_round:
                errors = findings[-1].standard_errors * self._radii
                flaws += [sums.clipping.flaw(test, rows), sums.lags.explanation(rows, slopes[rows], errors)]
        first_of_each_kind = {flaw.kind: flaw for flaw in reversed(flaws) if flaw}
        return Detection(
            self.method,
            self.dithers,
            findings,
            list(reversed(first_of_each_kind.values())),
            self.rounds,
            sums.regression.count,
            self.alpha,
            self.radius,
            sums.lags.rounds,
            sums.difference.test(),
        )

    def _finding(
        self, name: str, sums: _Sums, rows: slice, test: Evidence, slopes: np.ndarray, covariances: np.ndarray
    ) -> Following:
        radii, smallest = self._radii, math.inf
        if np.isfinite(slopes).all():
            smallest = sums.noise.smallest_slope(rows, len(radii), self._threshold) / radii.min()
        lags = [
            replace(lag, slopes=lag.slopes / radii, standard_errors=lag.standard_errors / radii)
            for lag in sums.lags.followed(rows)
        ]
        return Following(
            name,
            self._groups[name],
            slopes / radii,
            covariances / np.outer(radii, radii),
            fixed_test(*centred(test.score, test.weight)),
            test.first_alarm_round,
            smallest,
            *test.history(),
            lags=lags,
        )

    def _pieces(self, *columns: np.ndarray) -> Iterator[list[np.ndarray]]:
        """The rounds, which come as rows, with rounds on the last axis and cut where a block ends."""
        if len(lengths := {len(column) for column in columns}) > 1:
            raise InputError(
                f"the arrays hold {min(lengths):,} and {max(lengths):,} rounds. Give each the same rounds."
            )
        start = 0
        while start < len(columns[0]):
            stop = start + BLOCK - self.rounds % BLOCK
            # A piece that does not complete a block is kept, and the caller may change her array meanwhile.
            is_kept = stop > len(columns[0])
            yield [np.array(column[start:stop].T, order="C", copy=is_kept or None) for column in columns]
            start = stop

    def _take(
        self,
        watched: np.ndarray,
        dithers: np.ndarray,
        played: np.ndarray | None = None,
        refreshed: np.ndarray | None = None,
    ) -> None:
        """Check the alarm now. The sums for a report wait until there is a block of rounds."""
        rounds = _Rounds(dithers, whiten(dithers), *self._surprises.advance(watched), played, refreshed)
        for rows, test in zip(self._rows, self._tests, strict=True):
            test.advance(rounds.responses[rows], rounds.directions)
        self._unsummed.append(rounds)
        if self.rounds % BLOCK == 0:
            self._sums.add(_Rounds.joined(self._unsummed))
            self._unsummed = []

    def _read(self, values: ArrayLike, width: int, what: str) -> np.ndarray:
        """One round or many, as a row for each."""
        try:
            array = np.asarray(values, float)
        except (TypeError, ValueError):
            raise InputError(f"{what} must hold only numbers, got {values!r:.60}.") from None
        if array.ndim > 2 or (array.shape[-1:] != (width,) and not (width == 1 and array.ndim < 2)):
            raise InputError(f"{what} must have {width} number(s) a round, got shape {array.shape}.")
        array = array.reshape(-1, width)
        if np.ma.is_masked(values):
            array = np.where(np.ma.getmaskarray(np.ma.asarray(values)).reshape(-1, width), np.nan, array)
        if not -MOST_MAGNITUDE <= array.min(initial=0) <= array.max(initial=0) <= MOST_MAGNITUDE:
            row, column = np.argwhere(~(abs(array) <= MOST_MAGNITUDE))[0]
            raise InputError(
                f"{what} is {array[row, column]:g} in round {self.rounds + row + 1:,}. "
                f"Give a number of size below {MOST_MAGNITUDE:g}, or leave the whole round out."
            )
        return array


class Detector(_BaseDetector):
    """Watches whether the actions that suspects play follow a victim's dither.

    Args:
        dither: The number of the victim's coordinates, or their names.
        suspects: The same for one suspect, or a dictionary of them by name.
        radius: How far the victim probes from her action: one number, or one for each coordinate.
        alpha: The chance of ever raising a false alarm, for all suspects together.
    """

    method = "suspects"

    def __init__(
        self, dither: Names, suspects: Names | Mapping[str, Names], radius: Radius, alpha: float = 0.05
    ) -> None:
        named = suspects if isinstance(suspects, Mapping) else {"suspect": suspects}
        as_count(len(named), "the number of suspects", 1, MOST_SUSPECTS)
        super().__init__(dither, {str(name): _names(own, str(name)) for name, own in named.items()}, radius, alpha)

    def observe(self, dither: ArrayLike, played: ArrayLike) -> bool:
        """Take in a round, or a row for each of many.

        Args:
            dither: The direction that the victim drew, before any radius scaled it or any limit cut it.
            played: The actions of all suspects, joined in their order.

        Returns:
            Whether the alarm has rung.
        """
        given = self._read(dither, len(self.dithers), "the dither"), self._read(played, self._rows[-1].stop, "played")
        for dithers, actions in self._pieces(*given):
            self._take(actions, dithers)
        return self.alarm


class DecoyDetector(_BaseDetector):
    """Watches whether a victim's own cost follows her decoys: dithers that she drew, let leak, and then replaced.

    Args:
        dither: The number of the victim's coordinates, or their names.
        radius: How far she probes from her action: one number, or one for each coordinate.
        alpha: The chance of ever raising a false alarm.
        cost: What to call her cost on the page.
    """

    method = "decoys"

    def __init__(self, dither: Names, radius: Radius, alpha: float = 0.05, *, cost: str = "cost") -> None:
        super().__init__(dither, {"decoys": [cost]}, radius, alpha)

    def observe(self, dither: ArrayLike, cost: ArrayLike, decoy: ArrayLike, refreshed: ArrayLike) -> bool:
        """Take in a round, or a row for each of many.

        Args:
            dither: The direction played.
            cost: The cost or the payoff that she observed.
            decoy: The dither as first drawn.
            refreshed: Whether `dither` was drawn anew in its place.

        Returns:
            Whether the alarm has rung.
        """
        size, flags = len(self.dithers), self._read(refreshed, 1, "refreshed")[:, 0]
        if len(wrong := np.flatnonzero((flags != 0) & (flags != 1))):
            raise InputError(f"refreshed is {flags[wrong[0]]:g} in round {self.rounds + wrong[0] + 1:,}. Give 1 or 0.")
        given = (
            self._read(dither, size, "the dither"),
            self._read(cost, 1, "cost"),
            self._read(decoy, size, "the decoy"),
        )
        for played, costs, decoys, was_refreshed in self._pieces(*given, flags == 1):
            self._take(costs, np.where(was_refreshed, decoys, 0.0), played, was_refreshed)
        return self.alarm


def as_radii(radius: Radius, size: int) -> np.ndarray:
    """A radius for each of `size` coordinates."""
    return np.array([as_positive(each, "radius") for each in as_array(radius, "radius", (size,))])


def _names(given: Names, what: str) -> list[str]:
    given = [given] if isinstance(given, str) else given
    count = len(given) if isinstance(given, Sequence) else given
    count = as_count(count, f"the number of coordinates of {what}", 1, MOST_COORDINATES)
    return list(map(str, given)) if isinstance(given, Sequence) else [f"{what}_{index + 1}" for index in range(count)]
