import io
from fractions import Fraction

import pandas
import pytest
from sample_tables import save_as

import cajole
from cajole import InputError, read_payoff_table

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
        CLEAN.replace("-0.1", "0.1-").replace("high,low", "high\0\0,low"),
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
        (CLEAN.replace("1200.5", "1200,5"), "line 2 has 5 cell"),
        (CLEAN.replace(",", ";").replace("1200.5", "1,200").replace("-0.1", "0"), "decimals or thousands"),
        (CLEAN.replace("high,low", ",low"), "line 3, column 'North': the cell is empty"),
        ("a,b\n1,2\n", "no column is named payoff_"),
        ("\n\n", "holds no table"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_payoff_table(saved(text))


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".tsv", ".xlsx", ".parquet"])
def test_every_format_is_a_game_to_load(tmp_path, suffix):
    frame, path = pandas.read_csv(io.StringIO(CLEAN)), tmp_path / f"prices{suffix}"
    save_as(frame.assign(source="survey"), path)
    (tmp_path / "game.toml").write_text(f'[game]\nfile = "{path.name}"')
    for game in cajole.load(path).game, cajole.load(tmp_path / "game.toml").game:
        assert game.title == "prices" and game.exact[1, 1, 0] == Fraction(-1, 10)
        assert game.payoffs.tolist() == read_payoff_table(frame).payoffs.tolist() == PAYOFFS
        assert game.notes == (f"In {path.name}, these columns were ignored: source.",)


def with_columns(**columns):
    return pandas.read_csv(io.StringIO(CLEAN)).assign(**columns)[::-1].to_csv(index=False)


def test_further_columns_are_quantities_and_errors(saved):
    columns = {"Consumer surplus": [1, 2, 3, 4.5], "error": 0.5, "Error North": [0, 1, 2, 3], "id": [1, 2, 3, 4]}
    for text in (with_columns(**columns), with_columns(**columns).replace(",", ";").replace(".", ",")):
        game = read_payoff_table(saved(text))
        assert {name: each.tolist() for name, each in game.quantities.items()} == {
            "consumer_surplus": [[4.5, 3], [2, 1]]
        }
        assert game.error.tolist() == [[[3, 2], [1, 0]], [[0.5, 0.5], [0.5, 0.5]]]
        assert game.notes == ("In table.csv, these columns were ignored: id.",)


def test_a_scenario_can_add_an_error_to_a_file(saved, tmp_path):
    saved(with_columns(revenue=1))
    (tmp_path / "game.toml").write_text('[game]\nfile = "table.csv"\nerror = { South = 0.5 }')
    scenario = cajole.load(tmp_path / "game.toml")
    assert scenario.game.error[:, 0, 0].tolist() == [0, 0.5] and list(scenario.game.quantities) == ["revenue"]
    (tmp_path / "again.toml").write_text(scenario.toml())
    assert cajole.load(tmp_path / "again.toml").game == scenario.game


def test_a_column_that_is_no_quantity_is_named_with_the_reason(saved):
    game = read_payoff_table(saved(with_columns(revenue=[1, None, 3, 4], se_North=0.1)))
    assert not game.quantities and game.error is None
    assert "line 4, column 'revenue': the cell is empty" in game.notes[0] and "error_<player>" in game.notes[1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"error_Nroth": 1}, "Did you mean 'north'"), ({"error": [1, 1, -1, 1]}, "line 3, column 'error': .* at least 0")],
)
def test_a_faulty_error_is_refused(saved, columns, message):
    with pytest.raises(InputError, match=message):
        read_payoff_table(saved(with_columns(**columns)))


def test_totals_are_left_out_but_an_action_may_be_called_mean(saved):
    assert read_payoff_table(saved(CLEAN + "Total,,1206.5,8.9\n")).payoffs.tolist() == PAYOFFS
    game = read_payoff_table(saved("a,b,payoff_a,payoff_b\nnice,x,1,1\nnice,y,3,3\nmean,x,2,2\nmean,y,2,2\n"))
    assert game.actions[0] == ("nice", "mean")


DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (",high,low\nhigh,3,0\nlow,5,1\n", "symmetric"),
        ("Payoff matrix\n\n;Low;High\nhigh;0,0;3,0\nlow;1,0;5,0\n", "symmetric"),
        ("3,0\n5,1\n", "symmetric"),
        ("high,,low,remark\n3,high,0,checked\n5,low,1,\n", "symmetric"),
        ("high,low\n3,0\n5,1\n", "symmetric"),
        ("price,10,20\n10,3,0\n20,5,1\n", "symmetric"),
        (",high,low,Total\nhigh,3,0,3\nlow,5,1,6\nTotal,8,1,9\n", "symmetric"),
        (',high,low\nhigh,"3, 3","0, 5"\nlow,"5, 0","1, 1"\n', None),
        (',high,low\nhigh,"3,3","0,5"\nlow,"5,0","1,1"\n', "symmetric"),
        (";high;low\nhigh;(3,3);(0,5)\nlow;(5,0);(1,1)\n", None),
        ("\thigh\tlow\nhigh\t3,0; 3\t0; 5\nlow\t5; 0\t1; 1\n", None),
    ],
)
def test_a_grid_as_people_save_it(saved, text, kind):
    assert read_payoff_table(saved(text), kind=kind).payoffs.tolist() == DILEMMA


def test_a_zero_sum_grid_keeps_its_names_and_its_digits(saved, tmp_path):
    saved("kicker \\ keeper,left,centre,average\nleft,1/3,-1,0\nright,0.1,2,7\n")
    (tmp_path / "game.toml").write_text('[game]\nfile = "table.csv"\nkind = "zero-sum"')
    game = cajole.load(tmp_path / "game.toml").game
    assert game.players == ("kicker", "keeper") and game.actions == (("left", "right"), ("left", "centre", "average"))
    assert game.exact[1].tolist() == [[Fraction(-1, 3), 1, 0], [Fraction(-1, 10), -2, -7]]


def test_a_grid_in_a_workbook_or_a_frame(tmp_path):
    frame = pandas.DataFrame(DILEMMA[0], index=["high", "low"], columns=["high", "low"])
    frame.to_excel(tmp_path / "grid.xlsx", startrow=2, startcol=1)
    for source in tmp_path / "grid.xlsx", frame, pandas.DataFrame(DILEMMA[0]):
        assert read_payoff_table(source, kind="symmetric").payoffs.tolist() == DILEMMA


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        (",a,b\na,3,0\nb,5,1\n", None, r'\[game\], file = "table.csv" and kind = "zero-sum"'),
        (";a;b\na;3,3;0,5\nb;5,0;1,1\n", None, "one payoff in each cell"),
        (",a,b\na,3,0\n", "symmetric", "as many rows as columns"),
        (",a,b\na,3,\nb,5,1\n", "zero-sum", "line 2, column 'b': the cell is empty"),
        (",a,b\na,3,0\nb,5,1\n,8,1\n", "zero-sum", "line 4: the row has no label"),
        (',a,b\na,"3, 3",0\nb,"5, 0","1, 1"\n', None, "line 2, column 'b': expected two payoffs"),
        (',a\na,"3, 3"\n', "zero-sum", "not zero-sum"),
        ("0,1\n3,0\n5,1\n", "zero-sum", "labels or payoffs"),
        (",a\na,3\n", "zerosum", "Did you mean 'zero-sum'"),
        (CLEAN, "zero-sum", "Leave out the kind"),
    ],
)
def test_a_faulty_grid_is_refused_with_its_cause(saved, text, kind, message):
    with pytest.raises(InputError, match=message):
        read_payoff_table(saved(text), kind=kind)
