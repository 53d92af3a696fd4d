import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cajole.errors import InputError
from cajole.games.formula import Formula


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2 * x^2 + 1", 19),
        ("-x ** 2", -9),
        ("2^3^2", 512),
        ("1 / 2 + .5e1 + 007", 12.5),
        ("(x > 1) + (x > 2) - (x == 4)", 2),
        ("1 < x <= 3 and not x != 3 or 0", 1),
        ("min(x, 2, 5) + max(x, 4) + abs(-x)", 9),
        ("exp(log(x)) + sqrt(4) + sin(0) + cos(0) + tanh(0)", 6),
        ("lambda * λ +\n x", 13),
        ("+".join(["x"] * 2000), 6000),
        ("9**9**9**9", np.inf),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values(text, value):
    formula = pickle.loads(pickle.dumps(Formula(text)))
    assert formula.evaluate({"x": 3, "lambda": 2, "λ": 5}) == pytest.approx(value)


def test_comparisons_within_the_resolution_are_ties():
    values = {"a": np.array([0.1, 0.2]), "b": 0.2}
    assert Formula("a + b == 0.3").evaluate(values, 1e-9).tolist() == [1, 0]
    assert Formula("a + b > 0.3").evaluate(values, 1e-9).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "at character"),
        ("x.real", "at character 2"),
        ("[x for x in y]", "at character 1"),
        ("eval(x)", "unknown function 'eval'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("2 x", "product"),
        ("2 (x + 1)", "product"),
        ("0,5 * x", "decimals"),
        ("x = 1", "at character 3"),
        ("max(x)", "two or more"),
        ("exp(x, 1)", "one argument"),
        ("exp(*x)", "nothing on its left"),
        ("max(x, **y)", "cannot read"),
        ("1e999999999", "too large"),
        (" ", "empty"),
        ("(" * 101 + "x" + ")" * 101, "deep"),
        ("-" * 50_000 + "x", "too many operations"),
        ("x+" * 49_000 + "x", "too many operations"),
        ("x" * 100_001, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text)


PIECES = ["x", "y", "1", "0", ".5", "1e9", *"+-*/^(),<>", "**", "==", " and ", " or ", " not ", "max", "exp", " "]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20))
def test_any_text_is_a_number_or_a_refusal(text):
    with contextlib.suppress(InputError):
        assert isinstance(Formula(text).evaluate({"x": 2.0, "y": -1.0}), float)


SUMS = st.recursive(
    st.sampled_from(["x", "y", "2.0", "0.5"]),
    lambda parts: st.tuples(parts, st.sampled_from("+-*"), parts, st.sampled_from(["{}", "({})", "-({})"])).map(
        lambda part: part[3].format(" ".join(part[:3]))
    ),
)


@given(SUMS)
def test_arithmetic_is_pythons(text):
    assert Formula(text).evaluate({"x": 1.5, "y": -3.0}) == eval(text, {"x": 1.5, "y": -3.0})
