"""Reading a log of play in order of time, in wide or long layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cajole.checks import check_one_spelling
from cajole.errors import InputError, choose
from cajole.files.log_order import holds_counts, oldest_first, order_columns, ranks, steps, times_of
from cajole.files.tables import Table, TableSource, joined, key, name_of, open_table, stream_table

FIRM_COLUMNS = ("firm", "player", "seller", "company", "bidder", "agent")


class OutOfOrder(Exception):
    """The rows are not each later than the one before, so the log cannot be taken as it comes."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """Rounds of a log, oldest first.

    Attributes:
        values: A row for each round, and a column for each that was asked for.
        times: A row for each round and a column for each that orders the log.
        table: The rows that they came from. In a long log, the victim's.
    """

    values: np.ndarray
    times: np.ndarray
    table: Table

    def rows(self, which: slice | np.ndarray) -> "Rounds":
        """Some of the rounds."""
        return Rounds(self.values[which], self.times[which], self.table.rows(which))


class Log:
    """A log to read, with a row for each round (wide) or for each round and firm (long).

    Args:
        source: A file or a data frame.
        numbers: The columns that are tested.
        order: Those that order the rows. By default they are known by their headings.
        firm: The one that names each row's firm, or "" for none. By default it is known by its heading.
        block: The one that names each row's block. By default it is "block", if there is one.

    Attributes:
        opening: Its first rows, with all their columns.
        length: About how many rows it has.
    """

    def __init__(
        self,
        source: TableSource,
        numbers: Sequence[str],
        order: Sequence[str] | None,
        firm: str | None,
        block: str | None,
    ) -> None:
        self._source, self._numbers = source, numbers
        expected = set(map(key, numbers))
        self._opened = open_table(source, lambda heading: heading in expected)
        self.opening, self.length = self._opened.opening, self._opened.length
        self._order_is_guess, self._firm_is_guess = order is None, firm is None
        self.order = order_columns(self.opening, numbers) if order is None else list(order)
        self.firm = self._first_of(FIRM_COLUMNS) if firm is None else firm
        self.block = self._first_of(["block"]) if block is None else block
        self._notes = list(self.opening.notes)
        self._table: Table | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how the log was read, and on what was left out."""
        used = filter(None, [*self._numbers, *self.order, self.firm, self.block])
        table = Table(self.opening.header, [], np.zeros(0), notes=tuple(dict.fromkeys(self._notes)))
        return table.notes_on(name_of(self._source), used)

    def as_it_comes(self) -> Iterator[Rounds]:
        """The rounds of a wide log in chunks, so that memory does not grow with it.

        Raises:
            OutOfOrder: It must be read `whole`.
        """
        last = np.zeros((0, len(self.order)))
        for chunk in self._chunks([]):
            try:
                times = times_of(chunk, self.order)
            except InputError:
                raise OutOfOrder from None
            if self.order and (steps(np.vstack([last, times])) <= 0).any():
                raise OutOfOrder
            last = times[-1:]
            yield Rounds(chunk.floats(self._numbers, truths=True), times, chunk)
        if not self.order:
            self._notes.append("no column gives the round or the time, so the rows were taken as oldest first.")

    def whole(self) -> Rounds:
        """All rounds of a wide log."""
        return self._in_order(self._whole_table(), self._numbers)

    def firms(self) -> list[str]:
        """The firms of a long log, or none for a wide one."""
        if not self.firm:
            return []
        firms = list(dict.fromkeys(self._whole_table().labels(self.firm)))
        check_one_spelling("firm", firms)
        if self._firm_is_guess and len(firms) == 1:
            return []
        if not self.order:
            raise InputError(f"{self.firm!r} names several firms, and no column their rounds. Name it (--order).")
        return list(filter(None, firms))

    def firms_with(self, columns: Sequence[str]) -> list[str]:
        """The firms of a long log that have a number other than zero in these columns."""
        table = self._whole_table()
        filled = np.count_nonzero(table.floats(columns, empty=0.0, truths=True), axis=1) > 0
        return list(filter(None, dict.fromkeys(table.rows(filled).labels(self.firm))))

    def aligned(self, series: Sequence[tuple[str, Sequence[str]]]) -> Rounds:
        """The rounds of a long log in which each of these firms has a row, with the columns named beside each."""
        table = self._whole_table()
        labels = np.array(table.labels(self.firm))
        known = dict.fromkeys(labels.tolist())
        parts = []
        for firm, columns in series:
            choose("firm", firm, known)
            parts.append(self._in_order(table.rows(labels == firm), columns))
            if (steps(parts[-1].times) <= 0).any():
                raise InputError(
                    f"{firm} has several rows for one round. Name the columns that tell them apart (--order)."
                )
        rounds = ranks(np.vstack([part.times for part in parts]))
        counts = np.bincount(rounds)
        shared = np.split(counts[rounds] == len(parts), np.cumsum([len(part.times) for part in parts[:-1]]))
        if not shared[0].any():
            raise InputError("no round has a row for the victim and for every suspect. Give the rows common rounds.")
        if incomplete := np.count_nonzero(counts < len(parts)):
            self._notes.append(f"{incomplete:,} round(s) lack the row of some firm, and were left out.")
        values = np.hstack([part.values[rows] for part, rows in zip(parts, shared, strict=True)])
        return Rounds(values, parts[0].times[shared[0]], parts[0].table.rows(shared[0]))

    def _first_of(self, words: Sequence[str]) -> str:
        free = {key(heading): heading for heading in self.opening.header if key(heading) not in map(key, self._numbers)}
        return next((free[word] for word in words if word in free), "")

    def _chunks(self, labels: Sequence[str]) -> Iterator[Table]:
        counts = [name for name in self.order if holds_counts(self.opening, name)]
        numbers, others = [*self._numbers, *counts], [*self.order, *labels]
        for chunk in stream_table(self._source, self._opened, numbers, others, any_names=bool(self.firm)):
            self._notes += chunk.notes
            yield chunk

    def _whole_table(self) -> Table:
        if self._table is None:
            self._table = joined(list(self._chunks(list(filter(None, [self.firm, self.block])))))
        return self._table

    def _in_order(self, table: Table, columns: Sequence[str]) -> Rounds:
        values = table.floats(columns, truths=True)
        try:
            times = times_of(table, self.order)
        except InputError as error:
            if not self._order_is_guess or self.firms():
                raise
            self._notes.append(f"the rows were taken as oldest first, since their times cannot be read: {error}")
            self.order, times = [], np.zeros((len(table), 0))
        if not self.order or (steps(times) > 0).all():
            return Rounds(values, times, table)
        rows, done = oldest_first(table, self.order, times, values)
        self._notes.append(done)
        return Rounds(values, times, table).rows(rows)
