"""Detectors that take a log as it comes: a round at a time, or many. How it is cut up changes no result."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from cajole.checks import as_array, as_count, as_positive
from cajole.deception.detection.estimates import BLOCK, Difference, FixedTest, Noise, Regression, fixed_test
from cajole.deception.detection.flaws import DitherCheck
from cajole.deception.detection.result import Detection, Finding
from cajole.errors import InputError
from cajole.leaks.evidence import Evidence, Surprises, alarm_threshold, as_level, whiten

MOST_COORDINATES = 50
MOST_SUSPECTS = 1000
MOST_MAGNITUDE = 1e60

Names = int | Sequence[str]
Radius = float | Sequence[float] | np.ndarray
"""One radius for all of the victim's coordinates, or one for each."""


class _Watch:
    """What both detectors share: tests that groups of responses follow one dither, and the sums for a report."""

    method: str

    def __init__(self, dither: Names, groups: Mapping[str, Sequence[str]], radius: Radius, alpha: float) -> None:
        self.dithers, self.alpha = _names(dither, "dither"), as_level(alpha)
        self._radii = np.array(
            [as_positive(each, "radius") for each in as_array(radius, "radius", (len(self.dithers),))]
        )
        self.radius = self._radii.tolist() if np.ndim(radius) else float(self._radii[0])
        self._groups, size = groups, len(self.dithers)
        ends = list(accumulate(map(len, groups.values()), initial=0))
        self._rows = [slice(start, stop) for start, stop in pairwise(ends)]
        self._threshold = alarm_threshold(self.alpha, len(groups))
        self._tests = [Evidence((len(names), size), self._threshold) for names in groups.values()]
        self._surprises, self._noise = Surprises(ends[-1]), Noise(ends[-1])
        self._regression, self._check = Regression(ends[-1], size), DitherCheck(size)
        self._waiting: list[Sequence[np.ndarray]] = []
        self._summed = 0

    @property
    def rounds(self) -> int:
        return self._surprises.rounds

    @property
    def alarm(self) -> bool:
        """Whether the alarm has rung. Looking after every round does not make a false one more likely."""
        return any(test.first_alarm_round for test in self._tests)

    def result(self) -> Detection:
        """All that the rounds so far show. More may follow."""
        if not self.rounds:
            raise InputError("the log has no rounds. Give at least one.")
        self._catch_up()
        slopes, covariances = self._regression.fit()
        seen = np.isfinite(slopes).all()
        findings = [
            Finding(
                name,
                responses,
                slopes[rows] / self._radii,
                covariances[rows] / np.outer(self._radii, self._radii),
                fixed_test(test.score, test.weight),
                test.first_alarm_round,
                self._noise.smallest_slope(rows, len(self.dithers), self._threshold) / self._radii.min()
                if seen
                else np.inf,
                *test.history(),
            )
            for (name, responses), rows, test in zip(self._groups.items(), self._rows, self._tests, strict=True)
        ]
        tested, flaws = self._regression.count, self._check.flaws()
        settings = self.rounds, tested, self.alpha, self.radius
        return Detection(self.method, self.dithers, findings, flaws, *settings, self._difference_test())

    def _blocks(self, *columns: np.ndarray) -> Iterator[list[np.ndarray]]:
        """The rounds, which come as rows, in short stretches with rounds on the last axis."""
        if len(lengths := {len(column) for column in columns}) > 1:
            raise InputError(
                f"the arrays hold {min(lengths):,} and {max(lengths):,} rounds. Give each the same rounds."
            )
        for start in range(0, len(columns[0]), BLOCK):
            yield [column[start : start + BLOCK].T.copy() for column in columns]

    def _test(self, responses: np.ndarray, dithers: np.ndarray, *to_sum: np.ndarray) -> None:
        """Check the alarm now. The sums for a report wait until there is a block of them."""
        directions = whiten(dithers)
        for rows, test in zip(self._rows, self._tests, strict=True):
            test.advance(responses[rows], directions)
        self._waiting.append((dithers, *to_sum))
        if self.rounds - self._summed >= BLOCK:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._waiting:
            series = zip(*self._waiting, strict=True)
            self._sum(*(np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0] for parts in series))
        self._waiting, self._summed = [], self.rounds

    def _sum(self, dithers: np.ndarray, surprises: np.ndarray, spreads: np.ndarray, *more: np.ndarray) -> None:
        self._regression.add(surprises, dithers)
        self._noise.add(spreads)
        self._check.add(dithers)

    def _difference_test(self) -> FixedTest | None:
        return None

    def _read(self, values: Any, width: int, what: str) -> np.ndarray:
        """One round or many, as a row for each."""
        try:
            array = np.asarray(values, float)
        except (TypeError, ValueError):
            raise InputError(f"{what} must hold only numbers, got {values!r:.60}.") from None
        if array.ndim > 2 or (array.shape[-1:] != (width,) and not (width == 1 and array.ndim < 2)):
            raise InputError(f"{what} must have {width} number(s) a round, got shape {array.shape}.")
        array = array.reshape(-1, width)
        if np.ma.is_masked(values):
            array = np.where(np.ma.getmaskarray(values).reshape(-1, width), np.nan, array)
        if not -MOST_MAGNITUDE <= array.min(initial=0) <= array.max(initial=0) <= MOST_MAGNITUDE:
            row, column = np.argwhere(~(abs(array) <= MOST_MAGNITUDE))[0]
            raise InputError(
                f"{what} is {array[row, column]:g} in round {self.rounds + row + 1:,}. "
                f"Give a number of size below {MOST_MAGNITUDE:g}, or leave the whole round out."
            )
        return array


class Detector(_Watch):
    """Watches whether the actions that suspects play follow a victim's dither.

    `dither` is the number of the victim's coordinates, or their names. So is `suspects` for one suspect; several come
    as a dictionary by name, and share `alpha`, the chance of ever raising a false alarm.
    """

    method = "suspects"

    def __init__(
        self, dither: Names, suspects: Names | Mapping[str, Names], radius: Radius, alpha: float = 0.05
    ) -> None:
        named = suspects if isinstance(suspects, Mapping) else {"suspect": suspects}
        as_count(len(named), "the number of suspects", 1, MOST_SUSPECTS)
        super().__init__(dither, {str(name): _names(own, str(name)) for name, own in named.items()}, radius, alpha)

    def observe(self, dither: Any, played: Any) -> bool:
        """Take in a round, or a row for each of many, and return `alarm`. `played` joins all suspects' actions."""
        given = self._read(dither, len(self.dithers), "the dither"), self._read(played, self._rows[-1].stop, "played")
        for dithers, actions in self._blocks(*given):
            surprises, spreads, responses = self._surprises.advance(actions)
            self._test(responses, dithers, surprises, spreads)
        return self.alarm


class DecoyDetector(_Watch):
    """Watches whether a victim's own cost follows her decoys: dithers that she drew, let leak, and then replaced."""

    method = "decoys"

    def __init__(self, dither: Names, radius: Radius, alpha: float = 0.05, *, cost: str = "cost") -> None:
        super().__init__(dither, {"decoys": [cost]}, radius, alpha)
        self._difference = Difference(len(self.dithers))

    def observe(self, dither: Any, cost: Any, decoy: Any, refreshed: Any) -> bool:
        """Take in a round, or a row for each of many, and return `alarm`.

        `dither` is the direction played. Where `refreshed` is true, it took the place of `decoy`.
        """
        size, flags = len(self.dithers), self._read(refreshed, 1, "refreshed")[:, 0]
        for row in np.flatnonzero((flags != 0) & (flags != 1))[:1]:
            raise InputError(f"refreshed is {flags[row]:g} in round {self.rounds + row + 1:,}. Give 1 or 0.")
        given = (
            self._read(dither, size, "the dither"),
            self._read(cost, 1, "cost"),
            self._read(decoy, size, "the decoy"),
        )
        for dithers, costs, decoys, fresh in self._blocks(*given, flags == 1):
            surprises, spreads, responses = self._surprises.advance(costs)
            self._test(responses * fresh, decoys, surprises, spreads, dithers, fresh)
        return self.alarm

    def _sum(self, dithers: np.ndarray, surprises: np.ndarray, spreads: np.ndarray, *more: np.ndarray) -> None:
        played, fresh = more
        super()._sum(dithers[:, fresh], surprises[:, fresh], spreads[:, fresh])
        self._check.add_played(dithers[:, fresh], played[:, fresh])
        self._difference.add(surprises * played, fresh)

    def _difference_test(self) -> FixedTest | None:
        return self._difference.test()


def _names(given: Names, what: str) -> list[str]:
    given = [given] if isinstance(given, str) else given
    count = len(given) if isinstance(given, Sequence) else given
    count = as_count(count, f"the number of coordinates of {what}", 1, MOST_COORDINATES)
    return list(map(str, given)) if isinstance(given, Sequence) else [f"{what}_{index + 1}" for index in range(count)]
