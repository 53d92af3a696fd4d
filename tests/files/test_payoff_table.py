import csv
from fractions import Fraction

import numpy as np
import pytest

from cajole import InputError, read_payoff_table
from cajole.files import tables
from cajole.files.tables import read_numbers, write_csv

CLEAN = """North,South,payoff_North,payoff_South
high,high,1200.5,3
high,low,0,5
low,high,5,-0.1
low,low,1,1
"""
PAYOFFS = [[[1200.5, 0], [5, 1]], [[3, 5], [-0.1, 1]]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace("0.1", "0,1"),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("-0.1", "(0.1)"),
        'Prices, March,,\n"two\nlines"\n,,,\n' + CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("payoff_North", " Payoff north ").replace("low,low", "Low, LOW "),
        CLEAN.replace("\n", ",note\n") + "low,low,1,1,again\n",
    ],
)
def test_a_table_as_people_save_it(saved, text):
    game = read_payoff_table(saved(text))
    assert (game.players, game.actions) == (("North", "South"), (("high", "low"),) * 2)
    assert game.payoffs.tolist() == PAYOFFS and game.exact[1, 1, 0] == Fraction(-1, 10)


def test_labels_that_differ_in_case_stay_apart_in_a_full_table(saved):
    assert read_payoff_table(saved("p,payoff_p\na,1\nA,1/3\n")).actions == (("a", "A"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("low,low,1,1\n", ""), r"no row gives the payoffs of \(low, low\)"),
        (CLEAN + "low,low,2,1\n", "lines 5 and 6 give one profile different payoffs"),
        (CLEAN.replace("payoff_South", "payoff_Suoth"), "Did you mean 'South'"),
        (CLEAN.replace("payoff_South", "payof_South"), "Did you mean 'payoff_south'"),
        (CLEAN.replace(",0,", ",,"), "line 3, column 'payoff_North': the cell is empty"),
        (CLEAN.replace(",0,", ",nan,"), "line 3, .* expected a number"),
        (CLEAN.replace("1200.5", "1200,5"), "line 2 has 5 cells"),
        (CLEAN.replace(",", ";").replace("1200.5", "1,200").replace("-0.1", "0"), "decimals or thousands"),
        (CLEAN.replace("high,low", ",low"), "line 3, column 'North': the cell is empty"),
        ("a,b\n1,2\n", "no column is named payoff_"),
        ("\n\n", "holds no table"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_payoff_table(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "round,x,Y\n1,0.5,1000\n2,-1,2\n3,4,0.25\n",
        '"A log,\nMarch"\n\nround;x;Y\n1;0,5;1.000\n;;\n\n2;-1;2\n3;4;0,25\n',
        'round, x, Y,\n1, 0.5,"1,000",\n2, -1, 2,\n3, 4, 1/4,\n',
    ],
)
def test_long_files_come_in_chunks(saved, monkeypatch, text):
    monkeypatch.setattr(tables, "ROWS_PER_CHUNK", 2)
    chunks = list(read_numbers(saved(text), ["y", "x"]))
    assert len(chunks) > 1 and np.vstack(chunks).tolist() == [[1000, 0.5], [2, -1], [0.25, 4]]


@pytest.mark.parametrize("cell", ["", "inf", "NaN", "#N/A"])
def test_a_bad_cell_far_down_is_named_by_its_line(saved, cell):
    with pytest.raises(InputError, match="line 2004, column 'y'"):
        list(read_numbers(saved("title\nx,y\n\n" + "1,2.5\n" * 2000 + f"1,{cell}\n"), ["x", "y"]))


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "out.csv", ["=name", "gain"], [["@a", -1.5], ["-b", 2], ["Zoë, Ltd", 0]])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [["'=name", "gain"], ["'@a", "-1.5"], ["'-b", "2"], ["Zoë, Ltd", "0"]]
