from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from cajole import InputError, Table, lookup, rarely
from cajole.engine import lower
from cajole.engine.program import trace
from cajole.engine.runners import Compiled, Consulting, Interpreted
from cajole.engine.symbolic import symbols
from cajole.engine.tape import consult
from cajole.engine.threads import Hardware
from cajole.engine.tree import when

PRICES = np.arange(12.0).reshape(3, 4) ** 2


class Shuffle:
    """Reads and writes entries, rows and parts of tables, often the same ones in one round."""

    def init(self):
        return {"table": Table(np.arange(4.0), (2, 3, 4)), "counts": Table(0.0, (3,)), "small": np.zeros(4)}

    def step(self, state, round, random):
        i, j, k, other = np.floor(random.uniform(4) * [2, 3, 4, 3])
        table = state["table"].set((i, j, k), state["table"][i, other, k] + round)
        table = table.set((i, other), table[i, j] * 0.5 + lookup(PRICES, j))
        part = table.part(1 - i)
        table = table.set(1 - i, part.set((j, k), part[j, k] - table[i, other, k]))
        counts = state["counts"].set(j, state["counts"][j] + 1)
        small = state["small"].copy()
        small[np.argmax(table[1 - i, j])] = small[np.argmin(table[i, j])] + lookup(PRICES, (j, k))
        shown = {"row": table[0, other], "count": counts[other], "column": lookup(PRICES, (np.arange(3), k))}
        shown |= {"from_the_end": [lookup(PRICES, (j, -1)), table[i, -2, k], counts[-3]]}
        return {"table": table, "counts": counts, "small": small}, shown, {"small": small}


def played(runner, runs, hardware=Hardware(1)):
    return runner.advance(runner.start(np.zeros((1, 0)), 3, range(runs)), np.array([1, 2, 50]), hardware, "")


@pytest.mark.parametrize("runs", [1, 5, 40])
@pytest.mark.parametrize("pieces", [False, True])
def test_compiled_tables_hold_what_numpy_arrays_do(runs, pieces, monkeypatch):
    monkeypatch.setattr(lower, "LONGEST_INLINED", 0 if pieces else 10_000)
    monkeypatch.setattr(lower, "PIECE", 16)
    (compiled, found), (plain, expected) = (
        played(runner, runs) for runner in (Compiled(trace(Shuffle(), symbols("none", 0))), Interpreted(Shuffle()))
    )
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    np.testing.assert_allclose(compiled.tables, plain.tables, rtol=1e-12)


class Seldom:
    """Work under conditions that hold in few runs: nested, shared with the rest of the round, and on the old state."""

    def init(self):
        return {"table": Table(np.arange(5.0)), "level": 1.0, "pair": np.zeros(2)}

    def step(self, state, round, random):
        first, second, third = random.uniform(3)
        table, shared = state["table"], np.exp(second)
        inner = rarely(second < 0.3, np.log(1 + shared * state["level"] ** 2), -third)
        pair = rarely(first < 0.1, np.sort(table[:])[[0, -1]] * inner + state["level"], state["pair"])
        level = rarely(round % 7 == 0, np.sin(state["level"] + pair[0]), third)
        table = when(third < 0.2, lambda: table.set(np.floor(5 * second), pair[1] / 10), table)
        return {"table": table, "level": level, "pair": pair}, {"shared": shared}, {"pair": pair}


@pytest.mark.parametrize("pieces", [False, True])
def test_skipping_what_is_seldom_needed_changes_no_number(pieces, monkeypatch):
    monkeypatch.setattr(lower, "LONGEST_INLINED", 0 if pieces else 10_000)
    monkeypatch.setattr(lower, "PIECE", 5)
    program = trace(Seldom(), symbols("none", 0))
    skipped = {program.instructions[position][0] for position in program.guards}
    assert skipped >= {"log", "sin", "fmax", "load"} and "exp" not in skipped
    (_, together), (_, alone) = (played(Compiled(program), runs) for runs in (40, 1))
    np.testing.assert_array_equal(together[..., :1], alone)
    np.testing.assert_allclose(together, played(Interpreted(Seldom()), 40)[1], rtol=1e-11)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (np.argmax, r"table\[:\]"),
        (lambda table: table[1:], "Slice what it gives"),
        (lambda table: table.__setitem__(0, 1.0), r"table\.set"),
    ],
)
def test_a_table_that_is_taken_for_an_array_says_what_to_write(mistake, advice):
    with pytest.raises(InputError, match=advice):
        mistake(Table([1.0, 2.0]))


@dataclass
class Stray:
    index: float

    def init(self):
        return {"before": Table([7.0]), "table": Table(1.0, (3,)), "after": Table([7.0])}

    def step(self, state, round, random):
        place = self.index * round
        seen = state["table"][place] + lookup(PRICES[0], place)
        return {**state, "table": state["table"].set(place, 2.0)}, {"seen": seen}, {}


@pytest.mark.parametrize("index", [-1.0, 1e9, 1e300, np.nan])
def test_an_index_out_of_range_stays_inside_its_table(index):
    batch, records = played(Compiled(trace(Stray(index), symbols("none", 0))), 9)
    assert np.isfinite(records).all() and (batch.tables == batch.tables[0]).all()
    assert (batch.tables[0, [0, 4]] == 7).all() and 2 in batch.tables[0]


class Dialogue:
    """The second question depends on the first answer, and a listener hears the result."""

    def __init__(self):
        self.heard = []

    def init(self):
        return {"total": 0.0, "table": Table(0.0, (1,))}

    def step(self, state, round, random):
        first = consult(lambda x: [float(int(10 * x[0]))], random.uniform(1), 1, "first")
        second = consult(lambda x: [x[0] % 3, 1.0], first + state["total"], 2, "second")
        consult(lambda x: self.heard.append(float(x[0])), second[:1], 0, "listener")
        table = state["table"].set(0, state["table"][0] + second[1])
        return {"total": state["total"] + second[0], "table": table}, {}, {"total": state["total"] + table[0]}


def test_python_is_consulted_once_a_round_in_order():
    compiled, plain = Dialogue(), Dialogue()
    interpreted = Interpreted(plain)
    assert interpreted.layout and not plain.heard.clear()
    found, _ = played(Consulting(trace(compiled, symbols("none", 0))), 3)
    expected, _ = played(interpreted, 3)
    np.testing.assert_array_equal(found.memory, expected.memory)
    np.testing.assert_array_equal(np.reshape(compiled.heard, (50, 3)).T.ravel(), plain.heard)


@dataclass
class Moving:
    """Hands whole tables and parts of them on to other places, as a learner with a target network does."""

    move: Callable

    def init(self):
        return {"a": Table(PRICES), "b": Table(-PRICES)}

    def step(self, state, round, random):
        row = np.floor(3 * random.uniform())
        a, b = self.move(state["a"].set((row, 1), round), state["b"], row)
        return {"a": a, "b": b}, {"a": a[:], "b": b[:]}, {}


@pytest.mark.parametrize(
    "move",
    [
        lambda a, b, row: (b, a),
        lambda a, b, row: (a, a),
        lambda a, b, row: (a, when(row == 1, lambda: a, b)),
        lambda a, b, row: (a, b.set(row, a.part(row))),
        lambda a, b, row: (a.set(2 - row, a.part(row)), b),
        lambda a, b, row: (a.set(0, a.part(0).set(2, row)).set(1, a.part(1).set(3, row)), b),
        lambda a, b, row: (a, b.set(row, Table(PRICES[0]))),
    ],
)
def test_a_table_that_is_put_in_another_place_is_copied_there(move):
    (compiled, found), (plain, expected) = (
        played(runner, 2) for runner in (Compiled(trace(Moving(move), symbols("none", 0))), Interpreted(Moving(move)))
    )
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(compiled.tables, plain.tables)
