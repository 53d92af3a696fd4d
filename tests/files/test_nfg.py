import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cajole import FiniteGame, InputError, pure_nash, read_nfg, write_nfg
from cajole.files.nfg import format_nfg, parse_nfg

HEAD = 'NFG 1 R "t" { "a" "b" } '
OUTCOMES = HEAD + '{ { "x" "y" } { "z" } } "note"\n{\n{ "win" 1, -1 }\n{ "}{" 1/3 2.5 }\n}\n'


def test_the_first_players_action_changes_fastest():
    game = parse_nfg(HEAD + "{ 2 3 } 11 -11 21 -21 12 -12 22 -22 13 -13 23 -23")
    assert game.payoffs.tolist() == [[[11, 12, 13], [21, 22, 23]], [[-11, -12, -13], [-21, -22, -23]]]


@pytest.mark.parametrize("strategies", ["{ 2 1 }", '{{"x""y"}{"z"}}'])
@pytest.mark.parametrize("comment", ["", '"a {comment}\nof two lines"'])
@pytest.mark.parametrize("body", ["3 4 0 0", "3, 4, 0, 0", '{{""9,9}{"}" 3 4}}2 0', '{ { "" 6/2, 4, } } 1 0'])
def test_either_form_of_the_actions_goes_with_either_body(strategies, comment, body):
    assert parse_nfg(f'NFG 1 D""{{"a""b"}}{strategies}{comment} {body}').payoffs.tolist() == [[[3], [0]], [[4], [0]]]


@pytest.mark.parametrize(
    "text", ["0.1", "1e3", "1.5E-4", ".5", "5.", "+2", "-7/2", "0.1000000000000000000001", "9007199254740993", "1e-320"]
)
def test_numbers_are_exact(text):
    game = parse_nfg(f'NFG 1 R "" {{ "" }} {{ 1 }} {text}')
    assert game.exact.item() == Fraction(text) and game.payoffs.item() == float(Fraction(text))


def test_a_difference_that_floats_hide_still_decides_equilibria():
    assert pure_nash(parse_nfg('NFG 1 R "" { "" } { 3 } 0.1 0.1000000000000000000001 1/10')) == [(1,)]


def test_labels_may_be_empty_repeated_or_quoted():
    game = parse_nfg(r'NFG 1 R "say \"hi\"" { "" "" } { { "a" "a" "" } { "c:\x" } } 1 2 3 4 5 6')
    assert (game.title, game.players) == ('say "hi"', ("Player 1", "Player 2"))
    assert game.actions == (("a", "a (2)", "3"), ("c:\\x",))


def test_windows_files(tmp_path):
    (tmp_path / "game.nfg").write_bytes((OUTCOMES + "2\t1\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_nfg(tmp_path / "game.nfg").exact[:, 0, 0].tolist() == [Fraction(1, 3), Fraction(5, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "{ 1 1 }\n1\nnan", "line 3: expected a number"),
        (HEAD + "{ 1 1 }\n1/0 1", "line 2: '1/0' divides by zero"),
        (HEAD + "{ 1 1 }\n1.5/2 1", "line 2: expected a number"),
        (HEAD + "{ 1 1 }\n1-2", "line 2: expected a number"),
        (HEAD + "{ 1 1 }\n1_0 1", "line 2: expected a number"),
        (HEAD + "{ 1 2 }\n1 2\n3\n", "line 3: expected payoff 4 of 4, found the end"),
        (HEAD + "{ 1 1 }\n1 2\n3", "line 3: expected the end of the file after 2 payoffs"),
        (HEAD + "{ 1 1 } 1e999999999 1", "line 1: .* past the limit"),
        (HEAD + "{ 1 1 } 1e-999999999 1", "line 1: .* past the limit"),
        (HEAD + "{ 1 1 } 1e305 1", "must be finite"),
        (HEAD + "{ 1000000 1000000 } 1 1", "line 1: .* more than the limit"),
        (HEAD + "{ 2 0 }", "how many actions player 2 has"),
        (HEAD + "{ 2 2 2 }", "after the actions of the 2 players"),
        (OUTCOMES + "1\n3", "line 7: expected an outcome number from 0 to 2"),
        (OUTCOMES + "1 -1", "line 6: expected an outcome number"),
        (OUTCOMES + "1 1.0", "line 6: expected an outcome number"),
        (OUTCOMES.replace(", -1", "") + "1 1", "line 3: expected the payoff of player 2"),
        (OUTCOMES.replace("1/3", "3").replace("\n}", "\n7 }") + "1 1", "line 5: expected '{' to open an outcome"),
        ('NFG 1 R "t { }', "never closed"),
        ('EFG 2 R "t"', "line 1: expected 'NFG 1 R'"),
        ("", "found the end of the file"),
    ],
)
def test_faults_are_refused_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_nfg(text)


words = st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=4) | st.text('\\"{} ', max_size=4)
numbers = st.floats(-1e300, 1e300) | st.integers() | st.fractions()


@given(st.lists(st.integers(1, 3), min_size=1, max_size=3), words, st.data())
def test_writing_loses_nothing(shape, title, data):
    size = len(shape) * int(np.prod(shape))
    payoffs = np.array(data.draw(st.lists(numbers, min_size=size, max_size=size)), dtype=object).reshape(-1, *shape)
    actions = [[data.draw(words) for _ in range(count)] for count in shape]
    game = FiniteGame(payoffs, [data.draw(words) for _ in shape], actions, title)
    again = parse_nfg(format_nfg(game))
    assert again == FiniteGame(payoffs, again.players, again.actions, title)
    for before, after in zip((game.players, *game.actions), (again.players, *again.actions), strict=True):
        if all(label.isprintable() and label == " ".join(label.split()) for label in before):
            assert after == before


@given(
    st.lists(words | st.sampled_from(["a", " a", "a ", "a  b", "a b", "á", "Łódź", "a (2)"]), min_size=1, max_size=6)
)
def test_labels_are_written_as_gambit_takes_them(labels):
    text = format_nfg(FiniteGame(np.zeros((1, len(labels))), [labels[0]], [labels]))
    strings = re.findall(r'"((?:[^"\\]|\\.)*)"', text)[1:-1]
    assert all(re.fullmatch("[!-~]+( [!-~]+)*", label) for label in strings)
    assert len(set(strings[1:])) == len(labels)


def test_labels_that_were_edited_are_not_put_back():
    text = format_nfg(FiniteGame([[1, 2]], ["Süd"], [["a", "b"]]))
    assert parse_nfg(text).players == ("Süd",) and parse_nfg(text.replace('"Sud"', '"Nord"')).players == ("Nord",)


@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 3), st.text('{}"\\, \n019.e-/+é', max_size=3)), max_size=4)
)
def test_a_damaged_file_is_a_game_or_a_refusal(edits):
    text = OUTCOMES + "1 2"
    for place, length, insert in edits:
        text = text[:place] + insert + text[place + length :]
    try:
        game = parse_nfg(text)
    except InputError as error:
        assert str(error).startswith(("line ", "the payoff of"))
    else:
        assert (parse_nfg(format_nfg(game)).exact == game.exact).all()


def test_files_are_not_overwritten_and_errors_name_them(tmp_path):
    game, path = FiniteGame(np.random.default_rng(0).random((2, 30, 20))), tmp_path / "game.nfg"
    write_nfg(game, path)
    assert read_nfg(path) == game
    with pytest.raises(InputError, match="exists"):
        write_nfg(game, path)
    with pytest.raises(InputError, match=r"missing\.nfg: cannot be read"):
        read_nfg(tmp_path / "missing.nfg")
