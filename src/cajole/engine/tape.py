"""What a trace gathers besides its expression: the constant arrays that it reads, and the Python that it calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cajole.engine.symbolic import Symbolic, Untraceable, is_symbolic, lift, stack, symbols


@dataclass(frozen=True, eq=False)
class Callback:
    """A `function` that stays in Python, for the given `reason`. It turns the `question` into the `answer`."""

    function: Callable[[np.ndarray], Any]
    question: Symbolic
    answer: Symbolic
    reason: str


@dataclass(eq=False)
class Tape:
    """The trace under way. `origin` is a symbol for address 0, which keeps CasADi from folding a load away."""

    origin: Symbolic = field(default_factory=lambda: symbols("origin"))
    constants: list[np.ndarray] = field(default_factory=list)
    callbacks: list[Callback] = field(default_factory=list)
    indices: dict[tuple[int, ...], tuple[Symbolic, Any]] = field(default_factory=dict)
    """For each row that `row_of` gave, by its array and its expressions: that row, kept alive, and its index."""

    def address_of(self, array: np.ndarray) -> int:
        """Where `array` starts among the constants, to which it is added if it is new."""
        address = 0
        for known in self.constants:
            if known is array:
                return address
            address += known.size
        self.constants.append(array)
        return address


_tape: ContextVar[Tape | None] = ContextVar("tape", default=None)
_condition: ContextVar[Any] = ContextVar("condition", default=None)


@contextmanager
def taping() -> Iterator[Tape]:
    """Gather on a new tape what the code inside needs."""
    tape = Tape()
    token = _tape.set(tape)
    try:
        yield tape
    finally:
        _tape.reset(token)


@contextmanager
def not_taping() -> Iterator[None]:
    """Keep the code inside out of the trace under way, as when it works out constants for it."""
    tokens = _tape.set(None), _condition.set(None)
    try:
        yield
    finally:
        _tape.reset(tokens[0])
        _condition.reset(tokens[1])


def current_tape() -> Tape | None:
    """None unless a round is being traced."""
    return _tape.get()


@contextmanager
def consulting_only_if(condition: Any) -> Iterator[None]:
    """Inside, `consult` calls its function only if `condition` holds, and otherwise answers with zeros."""
    token = _condition.set(condition)
    try:
        yield
    finally:
        _condition.reset(token)


def consult(function: Callable[[np.ndarray], Any], question: Any, size: int, reason: str) -> Any:
    """`function(question)`, a vector of `size` numbers, from code that cannot be traced.

    A compiled round pauses here, and the function is called once for each run, in the order of the calls.
    """
    if (condition := _condition.get()) is not None:
        function, question = partial(_if_first_holds, function, size), np.concatenate([stack([condition]), question])
    if not is_symbolic(question):
        answer = function(np.asarray(question, float))
        return np.asarray(answer, float) if size else np.zeros(0)
    if (tape := current_tape()) is None:
        raise Untraceable(reason)
    tape.callbacks.append(Callback(function, lift(question), symbols("answer", size), reason))
    return tape.callbacks[-1].answer


def _if_first_holds(function: Callable[[np.ndarray], Any], size: int, question: np.ndarray) -> Any:
    return function(question[1:]) if question[0] else np.zeros(size)
