import contextlib
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cajole
from cajole.files.scenario import from_document, from_text

DUOPOLY = """
[parameters]
demand = 20

[players.north]
actions = { q1 = [0, 8] }
payoff = "q1 * (demand - q1 - q2 - 2)"
radius = 0.1
defence = "refresh"

[players.south]
actions = { q2 = [0, 8] }
cost = "q2 * (3 - demand + q1 + q2)"
radius = 0.2

[[leaks]]
deceiver = "south"
victim = "north"
gain = 0.25
probability = 0.8
matrix = [[1.0]]
"""

EVERYTHING = """
title = "All the keys"
simulation = { rounds = 1e3, runs = 2, seed = 3, record = 10 }
learning = { learner = { name = "two-point", step_size = { scale = 1, offset = 9 } }, noise = 0.1, radius = 0.01 }
parameters = { slope = 2 }
quantities = { total = "a + b + c + d" }

[players.one]
actions = ["a", "b"]
ball = { centre = [0, 1], radius = 2 }
cost = "a^2 + b^2 + slope * a * c"
start = [0.5, 1]
defence = { name = "mask", flip = 0.2 }

[players.two]
actions = ["c", "d"]
budget = 3
payoff = "c + d - c^2 - d^2"
learner = { rate = 0.5, step_size = 0.01, averaging = 1 }

[[leaks]]
deceiver = "two"
victim = "one"
gain = [[1, 0], [0.5, 1]]
bias = [0.1, 0]
shared = true

[[leaks]]
deceiver = "one"
victim = "two"
gain = { name = "optimiser", lowest = -1, highest = 1, block = 10 }
source = "played"
"""


@pytest.mark.parametrize(
    "text", [DUOPOLY, EVERYTHING, *cajole.example_scenarios().values()], ids=lambda text: text[:20]
)
def test_a_scenario_written_back_is_the_same_scenario(text):
    scenario = cajole.load(from_text(text, Path()), rounds=50, runs=2)
    again = from_text(scenario.toml(), Path())
    assert again.toml() == scenario.toml()
    assert cajole.simulate(again).to_json() == cajole.simulate(scenario).to_json()


def test_windows_line_ends_a_byte_order_mark_and_a_capital_suffix_change_nothing(tmp_path):
    (tmp_path / "GAME.TOML").write_bytes(b"\xef\xbb\xbf" + DUOPOLY.replace("\n", "\r\n").encode())
    assert cajole.load(tmp_path / "GAME.TOML").toml() == from_text(DUOPOLY, Path()).toml()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("radius = 0.1", "raduis = 0.1", "players.north: unknown key 'raduis'. Did you mean 'radius'?"),
        ("[parameters]", "[Parameters]", "Did you mean 'parameters'?"),
        ("probability", "probabilty", "leaks.0: unknown key 'probabilty'"),
        ('victim = "north"', 'victim = "nroth"', "leaks.0: unknown player 'nroth'. Did you mean 'north'?"),
        ('victim = "north"', 'victim = "south"', "both deceiver and victim"),
        ('victim = "north"', "", "the key 'victim' is missing"),
        ('"refresh"', '"refrsh"', "players.north: unknown defence 'refrsh'. Did you mean 'refresh'?"),
        ('"refresh"', '{ name = "mask", flips = 1 }', "Did you mean 'flip'?"),
        ("(demand - q1", "(demnd - q1", "the objective of north: unknown name 'demnd'. Did you mean 'demand'?"),
        ("demand = 20", "demand = nan", "the parameter demand must be finite"),
        ("demand = 20", 'demand = "20"', "must be a number"),
        ("demand = 20", "demand = 20,5", "not valid TOML"),
        ("demand = 20", "demand = 20\nq1 = 1", "'q1' occurs 2 times"),
        ("q1 = [0, 8]", "q1 = [8, 0]", "players.north: the bounds [8, 0] leave no room"),
        ("q1 = [0, 8]", "q1 = [0, nan]", "must be finite"),
        ("q1 = [0, 8]", "q1 = [0, 4, 8]", "[lower, upper] of q1"),
        ("{ q1 = [0, 8] }", "[0, 8]", "write actions ="),
        ("radius = 0.1", "radius = 4", "Use a radius below 4."),
        ("[parameters]", '[learning]\nlearner = { name = "sinusoid", frequencies = 1 }\n[parameters]', "one frequency"),
        ("radius = 0.1", "learner = { step_size = { scale = [1, 2] } }", "the step's scale must have shape (1,)"),
        ("radius = 0.1", "radius = 0", "above 0"),
        ("radius = 0.1", "start = 9", "outside the action set"),
        ("radius = 0.1", 'cost = "q1"', "either a cost or a payoff"),
        ("gain = 0.25", "gain = -19", "a strength (`gain`) below 19."),
        ("probability = 0.8", "probability = 80", "between 0 and 1"),
        ("[[1.0]]", "[[1.0, 0]]", "must be 1 by 1"),
        ("[[leaks]]", "[leaks]", "leaks: expected a valid list"),
        ("[parameters]", "[simulation]\nrounds = 0.5\n[parameters]", "whole number"),
        (
            "matrix = [[1.0]]",
            'source = "played"\n[[leaks]]\ndeceiver = "north"\nvictim = "south"\ngain = 1\nsource = "played"',
            "cycle",
        ),
    ],
)
def test_a_fault_is_refused_with_its_place_and_cause(old, new, message, tmp_path):
    (tmp_path / "game.toml").write_text(DUOPOLY.replace(old, new))
    with pytest.raises(cajole.InputError) as refusal:
        cajole.load(tmp_path / "game.toml")
    assert str(refusal.value).startswith(str(tmp_path / "game.toml")) and message in str(refusal.value)


def places(node, path=()):
    yield path
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield from places(node[key], (*path, key))


JUNK = st.sampled_from(
    [0, -1, 1e308, 10**400, float("nan"), True, "", "x", [], [[]], [1, "x"], [[1], [1, 2]], {}, {"x": {}}]
)


@settings(max_examples=600)
@given(st.sampled_from([DUOPOLY, EVERYTHING, *cajole.example_scenarios().values()]), JUNK, st.data())
def test_any_value_anywhere_is_accepted_or_refused_and_never_a_crash(text, junk, data):
    document = node = tomllib.loads(text)
    *path, last = data.draw(st.sampled_from(list(places(document))[1:]))
    for key in path:
        node = node[key]
    node[last] = junk
    with contextlib.suppress(cajole.InputError):
        assert tomllib.loads(from_document(document, Path()).toml())
