"""The loop around a round, in LLVM IR: it loads runs, draws their random words, plays, records, and stores them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from cajole.engine.lanes import Lanes, Writer
from cajole.engine.random import STREAM_WORDS

UNROLL_METADATA = '!0 = distinct !{!0, !{!"llvm.loop.unroll.full"}}'

# The outer loop goes from one record to the next, so that the inner one has nothing to do but play.
_BEFORE_A_ROUND = """
    br label %ready
ready:
    br label %stretch
stretch:
    %begun = phi i64 [%done, %ready], [%round, %recorded]
    %mark = phi i64 [0, %ready], [%marked, %recorded]
    %due.at = getelementptr i64, ptr %marks, i64 %mark
    %due = load i64, ptr %due.at
    %none = icmp eq i64 %due, 0
    %late = icmp sgt i64 %due, %until
    %unrecorded = or i1 %none, %late
    %stop = select i1 %unrecorded, i64 %until, i64 %due
    br label %play
play:
    %before = phi i64 [%begun, %stretch], [%round, %played]
    %round = add i64 %before, 1
"""
_AFTER_A_ROUND = """
    br label %played
played:
    %going = icmp slt i64 %round, %stop
    br i1 %going, label %play, label %stopped
stopped:
    br i1 %unrecorded, label %finish, label %record
record:
"""
_AFTER_A_RECORD = """
    br label %recorded
recorded:
    %marked = add i64 %mark, 1
    %more = icmp slt i64 %round, %until
    br i1 %more, label %stretch, label %finish
finish:
"""


@dataclass(frozen=True)
class Driver:
    """Writes the body of the function that advances one vector of runs.

    Attributes:
        writer: That of the function.
        sizes: How many slots each part of the frame has.
        slot: The address of a slot, from its part and its index there.
        table_size: The entries in one run's tables.
        unrolled: Whether loops over slots are unrolled, which lets LLVM keep the frame in registers.
    """

    writer: Writer
    sizes: Mapping[str, int]
    slot: Callable[[str, int | str], str]
    table_size: int
    unrolled: bool

    def write(self, round: list[str]) -> None:
        """Write the whole body, around the lines that play one `round`."""
        sizes, real, emit = self.sizes, self.writer.real, self.writer.lines.append
        carried = [
            ("stream", "i64", "%streams", 0),
            ("state", real, "%memory", 0),
            ("summed", "double", "%memory", sizes["state"]),
        ]
        for part in carried:
            self._load(*part)
        self._load("number", real, "%numbers", 0)
        emit(f"%first_entry = mul i64 %lane, {self.table_size}")
        emit("%own_tables = getelementptr double, ptr %tables, i64 %first_entry")

        emit(_BEFORE_A_ROUND)
        self._draw_words()
        self.writer.lines.extend(round)
        emit(_AFTER_A_ROUND)

        emit(f"%row = mul i64 %mark, {sizes['observed'] + sizes['summed']}")
        emit(f"%sums = add i64 %row, {sizes['observed']}")
        self._store("observed", real, "%records", "%row")
        self._store("summed", "double", "%records", "%sums")
        emit(_AFTER_A_RECORD)
        for part in carried:
            self._store(*part)

    def _draw_words(self) -> None:
        """Fill the round's words. The stream stays in registers between them, even where LLVM does not optimise."""
        writer = self.writer
        slots = [self.slot("stream", word) for word in range(STREAM_WORDS)]
        stream = [writer.load("i64", slot) for slot in slots]
        names = [f"%stream{word}" for word in range(STREAM_WORDS)]
        for index in self._each_slot("word"):
            loop = index.removesuffix(".at")
            current = [
                writer.emit("i64", f"phi {writer.type('i64')} [{first.name}, {loop}.start], [{name}, {loop}]")
                for first, name in zip(stream, names, strict=True)
            ]
            word, stream = _next_word(*current)
            writer.store(word, self.slot("word", index))
            writer.lines.extend(f"{name} = freeze {value}" for name, value in zip(names, stream, strict=True))
        for value, slot in zip(stream, slots, strict=True):
            writer.store(value, slot)

    def _load(self, part: str, element: str, array: str, first_row: int) -> None:
        """Fill a part of the frame from the rows of an array, which holds real numbers as doubles."""
        for index in self._each_slot(part):
            found = self.writer.load("i64" if element == "i64" else "double", self._cell(array, first_row, index))
            self.writer.store(found.cast("fptrunc", element), self.slot(part, index))

    def _store(self, part: str, element: str, array: str, first_row: int | str) -> None:
        """The reverse of `_load`."""
        for index in self._each_slot(part):
            held = self.writer.load(element, self.slot(part, index))
            widened = held if element == "i64" else held.cast("fpext", "double")
            self.writer.store(widened, self._cell(array, first_row, index))

    def _cell(self, array: str, first_row: int | str, index: str) -> str:
        """The address of this vector's runs in one row of an array that has a column for each run."""
        row = self.writer.emit("i64", f"add i64 {first_row}, {index}").name
        start = self.writer.emit("i64", f"mul i64 {row}, %stride").name
        offset = self.writer.emit("i64", f"add i64 {start}, %lane").name
        return self.writer.emit("ptr", f"getelementptr i64, ptr {array}, i64 {offset}").name

    def _each_slot(self, part: str) -> Iterator[str]:
        """Put what the body of a Python loop writes into an IR loop over the slots of a part, and yield its index."""
        if not self.sizes[part]:
            return
        lines = self.writer.lines
        loop = f"each{len(lines)}"
        lines += [f"br label %{loop}.start", f"{loop}.start:", f"br label %{loop}", f"{loop}:"]
        lines.append(f"%{loop}.at = phi i64 [0, %{loop}.start], [%{loop}.next, %{loop}]")
        yield f"%{loop}.at"
        lines.append(f"%{loop}.next = add i64 %{loop}.at, 1")
        lines.append(f"%{loop}.over = icmp eq i64 %{loop}.next, {self.sizes[part]}")
        hint = ", !llvm.loop !0" if self.unrolled else ""
        lines += [f"br i1 %{loop}.over, label %{loop}.end, label %{loop}{hint}", f"{loop}.end:"]


def _next_word(a: Lanes, b: Lanes, c: Lanes, counter: Lanes) -> tuple[Lanes, list[Lanes]]:
    """One step of SFC64, as NumPy's generator of that name takes it: the word, and the stream's next state."""
    word = a + b + counter
    return word, [b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word, counter + 1]
