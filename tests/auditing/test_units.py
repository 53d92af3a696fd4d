import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cajole.auditing.units import Units, number, spoken, with_error

SIZES = st.floats(1e-30, 1e30)


def read(text):
    return float(text.replace(",", ""))


@pytest.mark.parametrize(
    ("mean", "error", "text"),
    [
        (1.23456, 0.0123, "1.235 ± 0.012"),
        (123456.0, 1234.0, "123,500 ± 1,200"),
        (37.136, 0.0998, "37.14 ± 0.10"),
        (37387.99, 0.55, "37,388 ± 1"),
        (0.3333071, 2e-7, "0.33331"),
        (3.0763e-7, 8.5e-9, "3.08e-07 ± 0.09e-07"),
        (-0.0001, 0.4, "0.0 ± 0.4"),
        (2.0, math.nan, "2"),
        (0.0, 0.0, "0"),
    ],
)
def test_a_mean_ends_where_its_error_begins(mean, error, text):
    assert with_error(mean, error) == text


def test_exact_figures_keep_their_whole_units_in_a_table_and_not_in_a_sentence():
    values = 1234567.8, 0.123456, -0.0, 0.99999999, 2.5e-9
    assert list(map(number, values)) == ["1,234,568", "0.12346", "0", "1", "2.5e-09"]
    assert list(map(spoken, values)) == ["1,230,000", "0.123", "0", "1", "2.5e-09"]
    assert number(math.nan) == "-" and spoken(3306.0, 120.0) == "3,300"


@given(SIZES, SIZES, st.sampled_from([-1, 1]))
def test_what_is_written_is_the_figure_within_its_error_or_its_last_digit(size, error, sign):
    value = sign * size
    assert read(number(value)) == pytest.approx(value, rel=5.1e-5, abs=0)
    assert abs(read(spoken(value, error)) - value) <= max(0.55 * error, 5.1e-3 * size)
    mean, _, written_error = with_error(value, error).partition(" ± ")
    slack = max(0.3 * error, 5.1e-5 * size)
    assert abs(read(mean) - value) <= slack and abs(read(written_error or "0") - error) <= slack


@pytest.mark.parametrize(("time", "span"), [("day", "2 days"), ("search", "2 searches"), ("query", "2 queries")])
def test_a_span_takes_the_plural(time, span):
    assert Units(time=time).span(2) == span


def test_sums_and_spans_are_in_the_scenarios_units():
    assert Units("€", "hour").sum(-1234.0) == "-€1,230" and Units("EUR").sum(5.0) == "5 EUR"
    assert Units(time="hour").each == "an hour" and Units(time="15 minutes").span(4) == "4 rounds of 15 minutes"
