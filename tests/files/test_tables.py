"""The table reader, whole and in chunks."""

import csv
import subprocess
import sys

import numpy as np
import pandas
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import save_as

from cajole import InputError
from cajole.files.tables import delimited, joined, key, open_table, read_table, stream_table, write_csv


def streamed(source, names):
    opened = open_table(source, set(map(key, names)).__contains__)
    return list(stream_table(source, opened, names))


def numbers(source, names=("x", "y")):
    return np.vstack([chunk.floats(names, truths=True) for chunk in streamed(source, names)])


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
    monkeypatch.setattr(delimited, "OPENING_CHARACTERS", 300)

    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.fixture(scope="module")
def log():
    generator = np.random.default_rng(0)
    return pandas.DataFrame({"x": generator.choice([-1, 1], 400), "y": (10 + generator.normal(size=400)).round(2)})


@pytest.mark.parametrize(
    "text",
    [
        "round,x,Y\n1,0.5,1000\n2,-1,2\n3,4,0.25\n",
        '"A log,\nMarch"\n\nround;x;Y\n1;0,5;1.000\n;;\n\n2;-1;2\n3;4;0,25\n',
        'round, x, Y,\n1, 0.5,"1,000",\n2, "-1", 2,\n3, 4, 1/4,\n',
        "\rround,x,Y\r1,0.5,1000\r2,-1,2\r3,4,0.25\r",
        'note,x,Y\n"two\nlines",0.5,1000,\n5" pipe,-1,2,\n,4,0.25,\n',
        "x,Y\n0.5,1000\n\ufeffx,Y\n-1,2\n4,0.25",
    ],
)
@pytest.mark.parametrize("block", [1, 1000])
def test_text_as_people_save_it_however_it_is_cut(saved, monkeypatch, text, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    expected = [[1000, 0.5], [2, -1], [0.25, 4]]
    assert numbers(saved(text), ["y", "x"]).tolist() == expected
    assert read_table(saved(text), {"x", "y"}.__contains__).floats(["y", "x"]).tolist() == expected


def test_a_long_file_comes_in_chunks(saved, log):
    chunks = streamed(saved(log.to_csv(index=False)), ["x", "y"])
    assert max(map(len, chunks)) < 100 and joined(chunks).lines.tolist() == list(range(2, 402))


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".tsv", ".xlsx", ".parquet"])
def test_every_format_gives_the_same_numbers(tmp_path, log, suffix):
    path = save_as(log.assign(x=log.x > 0, day=pandas.Timestamp("2024-01-01")), tmp_path / f"log{suffix}")
    assert numbers(path).tolist() == log.assign(x=1.0 * (log.x > 0)).to_numpy().tolist()


def test_frames_of_any_kind(log):
    for frame in (
        log,
        log.convert_dtypes(),
        log.astype(str),
        log.to_dict("list"),
        pyarrow.table(log),
        log.set_index("x"),
    ):
        assert numbers(frame).tolist() == log.to_numpy().tolist()
    assert read_table({"x": np.float32([0.1, 3])}).numerals(["x"]) == [["0.1", "3"]]


def test_the_sheet_with_the_columns_is_read(tmp_path, log):
    with pandas.ExcelWriter(tmp_path / "book.xlsx") as book:
        pandas.DataFrame({"Read me": ["prices of March"]}).to_excel(book, sheet_name="About")
        log.to_excel(book, sheet_name="Data", startrow=3, startcol=2, index=False)
    table = read_table(tmp_path / "book.xlsx", {"x"}.__contains__)
    assert (table.header, table.place(0), table.notes) == (["x", "y"], "row 5", ("only the sheet 'Data' was read.",))


@pytest.mark.parametrize(
    "footer", ["{sum}\n{mean}\n", "{mean}\n", "{mean}\n{sum}\n\n", "\n{sum}\nx,y\n", "{rounded}\n", ",{total}\n"]
)
def test_sums_and_means_at_the_foot_are_left_out(saved, log, footer):
    rows = {"sum": log.sum(), "mean": log.mean(), "rounded": log.mean().round(3)}
    footer = footer.format(**{name: "{},{}".format(*row) for name, row in rows.items()}, total=log.y.sum())
    path = saved(log.to_csv(index=False) + footer)
    assert numbers(path).tolist() == log.to_numpy().tolist()
    assert "sums up the rows above it" in joined(streamed(path, ["x", "y"])).notes[0]


def test_each_of_two_joined_exports_loses_its_totals(saved, log):
    text = log.to_csv() + "Total,{},{}\nStd dev,1,0.9\n".format(*log.sum())
    assert numbers(saved(text + text)).tolist() == 2 * log.to_numpy().tolist()


def test_a_subtotal_is_refused(saved, log):
    text = log.to_csv() + "Subtotal,1,2\n" + log.to_csv(header=False)
    with pytest.raises(InputError, match="line 402: 'Subtotal' looks like a row of sums"):
        numbers(saved(text))


@given(st.integers(0, 10_000), st.integers(3, 40))
def test_ordinary_rounds_are_never_taken_for_totals(seed, rounds):
    generator = np.random.default_rng(seed)
    log = {"x": generator.normal(size=rounds).round(3), "y": (50 + 5 * generator.normal(size=rounds)).round(2)}
    assert len(numbers(log)) == rounds


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *((f"1,{cell},3", "line 2004, column 'y'") for cell in ["", "inf", "NaN", "#N/A", '"2,5"']),
        ("1,7,2.5,3", "line 2004 has 4 cell"),
        ("1,2.5", "line 2004 has 2 cell"),
        ('1,2.5,"3', "line 2004: a quote is left open"),
    ],
)
def test_a_bad_row_far_down_is_named_by_its_line(saved, row, message):
    with pytest.raises(InputError, match=message):
        numbers(saved("title\nx,y,z\n\n" + "1,2.5,3\n" * 2000 + f"{row}\n" + "1,2.5,3\n" * 5))


def test_a_number_that_slips_under_a_column_of_remarks_is_refused(saved):
    with pytest.raises(InputError, match="line 4 has 4 cell"):
        numbers(saved("x,y,remark\n1,2.5,\n4,3.5,\n1,2,5,\n"))


def test_truths_survive_a_blank_line(saved):
    assert numbers(saved("x,y\nTRUE,1\n\nFALSE,2.5\n")).tolist() == [[1, 1], [0, 2.5]]
    with pytest.raises(InputError, match="line 2, column 'x': expected a number"):
        read_table(saved("x\nTRUE\n")).floats(["x"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "not a workbook"), ("a.parquet", "Parquet"), ("a.csv.gz", "gzip"), ("a.csv", "UTF-8")],
)
def test_a_damaged_file_is_named(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"x,y\n\xff\xfe")
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_table(tmp_path / name)


def test_a_scenario_without_a_table_imports_no_reader():
    code = "import sys, cajole; cajole.load('logit-pricing'); print({'pyarrow', 'python_calamine'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "out.csv", ["=name", "gain"], [["@a", -1.5], ["-b", 2], ["Zoë, Ltd", 0]])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [["'=name", "gain"], ["'@a", "-1.5"], ["'-b", "2"], ["Zoë, Ltd", "0"]]
