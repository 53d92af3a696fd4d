import tomllib

import numpy as np
import pandas
import pytest
from sample_tables import save_as

from cajole.documents import as_toml
from cajole.errors import InputError
from cajole.files.market import market_game, read_market
from cajole.games.markets import cournot

MARKET = {"name": "cournot", "intercept": 100, "slope": 0.01, "firms": "firms.csv"}
CLEAN = "name,cost,capacity\nNord,20.5,1200\nSüd AG,31,800\n"


def read(folder, text, **keys):
    (folder / "firms.csv").write_text(text, encoding="utf-8")
    return market_game(MARKET | keys, folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Company name,Cost,Capacity\nNord,20.5,1200\nSüd AG,31,800\nTotal,51.5,2000\nAverage,25.75,1000\n",
        "name,cost,capacity\nNord,20.5,1200\nSüd AG,31,800\nMean,25.8,1000\n,,2000\n",
        "name\tcost\tcapacity\nNord\t20,5\t1.200\nSüd AG\t31\t800\n",
        "name,cost,capacity,remark\nNord,20.5,1200\nSüd AG,31,800,closes in 2030\n",
        "Firm;Cost;Capacity\nNord;20,5;1.200\nSüd AG;31;800\n",
        "Plants in 2024\n\nCAPACITY (MW),Region,Cost [EUR/MWh],Company\n1200,N,20.5,Nord\n\n800,S,31,Süd AG\n,,,\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_market(tmp_path, text):
    expected = cournot(intercept=100, slope=0.01, cost=[20.5, 31], capacity=[1200, 800], names=["Nord", "Süd AG"])
    assert read(tmp_path, text).market == expected.market


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx", ".parquet", None])
def test_columns_are_mapped_by_name_and_the_others_are_listed(tmp_path, suffix):
    source = pandas.DataFrame({"name": ["a", "b"], "bus": "x", "cost": 7, "marginal_cost": [0, 4.5], "p_nom": [90, 40]})
    if suffix:
        source = save_as(source, tmp_path / f"generators{suffix}")
    game = read_market("cournot", source, {"intercept": 60}, columns={"cost": "marginal_cost", "capacity": "p_nom"})
    assert game.market == cournot(intercept=60, cost=[0, 4.5], capacity=[90, 40], names=["a", "b"]).market
    assert len(game.notes) == 1 and game.notes[0].endswith("ignored: bus, cost.")


def test_the_index_of_a_frame_names_the_firms():
    firms = pandas.DataFrame({"cost": [1, 2]}, index=["north", "south"])
    assert read_market("cournot", firms, {"intercept": 60, "capacity": 9}).names == ("north", "south")


@pytest.mark.parametrize(
    "rows",
    ["a,1,10\nb,2,20\nc,3,30", "a,12.5,125\nb,25,250\nc,37.5,375", "a,8,9\nb,2,9\nc,5,9", "a,1,2\nb,4,3\nTotal SA,2,9"],
)
def test_a_firm_that_only_resembles_a_total_is_a_firm(tmp_path, rows):
    assert len(read(tmp_path, f"name,cost,capacity\n{rows}\n").names) == 3


def test_a_column_like_a_key_is_ignored_once_the_market_gives_that_key(tmp_path):
    game = read(tmp_path, "name,cost,capacity,Minimum wage\na,8,900,12\n", minimum=0)
    assert game.notes == ("In firms.csv, these columns were ignored: Minimum wage.",)


def test_the_table_of_a_game_holds_its_firms_and_needs_no_file(tmp_path):
    game = read(tmp_path, CLEAN, fixed_cost=7)
    again = market_game(tomllib.loads(as_toml(game.market)), tmp_path / "elsewhere")
    assert again.names == game.names
    assert again.objectives([100, 200]) == pytest.approx([100 * (97 - 20.5) - 7, 200 * (97 - 31) - 7])


def test_a_firms_own_value_comes_before_the_markets(tmp_path):
    game = market_game(MARKET | {"cost": 5, "capacity": 9, "firms": [{"cost": 1}, {"capacity": 3}]}, tmp_path)
    assert game.names == ("firm1", "firm2")
    assert game.objectives([1, 1]) == pytest.approx([99.98 - 1, 99.98 - 5])
    assert [actions.upper[0] for actions in game.sets] == [9, 3]


def test_numbered_columns_make_a_list(tmp_path):
    (tmp_path / "users.csv").write_text("player,value 2,value 1,capacity\na,5,4,5\nb,4,6,5\n")
    game = market_game({"name": "resource-allocation", "firms": "users.csv"}, tmp_path)
    assert game.objectives(np.array([1.0, 0, 0, 2])) == pytest.approx([1 - 4, 4 - 8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,cost\na,1\n", "'capacity' is missing"),
        ("name,cost,capacity,fixed cots\na,1,2,3\n", "Did you mean 'fixed_cost'"),
        ("name,cost,capacity\na,1,2\nb,,3\n", "firms.csv: line 3, column 'cost': the cell is empty"),
        ("name,cost,capacity\na,1,2\nb,1,-1\n", "b: the capacity is below"),
        ("name,cost,capacity\na,1,2\na,1,3\n", "'a' occurs 2 times"),
        ("name,cost,capacity\na,1,2\nb,4,3\nTotal,7,9\n", "line 4: 'Total' looks like a row of sums"),
        ("name,cost,capacity\na,1,2\nb,4,3\nTotal north,5,5\nc,1,8\n", "line 4: 'Total north' looks like"),
        ("name,cost,capacity\na,8,900\nb,31,2600\nAll plants,39,3500\n", "line 4: 'All plants' holds the totals"),
        ("name,cost,capacity\nMarket,39,3500\na,8,900\nb,31,2600\n", "line 2 holds the totals"),
        ("name,cost,capacity,Minimum output\na,8,900,100\n", 'columns = { minimum = "Minimum output" }'),
        ("name,cost,capacity,Fixed cost per hour\na,8,900,100\n", "Did you mean 'fixed_cost'"),
        ("name,cost,capacity,Min. load (MW)\na,8,900,100\n", "Did you mean 'minimum'"),
        ("name\tcost\tcapacity\na\t8\t900\nb\t31\t2.600\n", "line 3, column 'capacity': '2.600' may have decimals"),
        ("name\tcost\tcapacity\na\t8,125\t900\nb\t31,250\t2600\n", "Write 8,1250 if it has decimals, or else 8125"),
        ("name,capital_cost,marginal_cost,p_nom\na,9,4,90\n", "columns = .* Choose from: capital_cost, marginal_cost"),
        ("name,cost,capacity\na,1,2\n,1,3\n", "line 3: the firm has no name"),
        ("name,cost (EUR),cost (USD),capacity\na,1,2,3\n", "give the same thing"),
        ("a,1,2\nb,1,3\n", "Add a header"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "cornot"}, "market: unknown market 'cornot'. Did you mean 'cournot'"),
        ({"slop": 1}, "Did you mean 'slope'"),
        ({"firms": [{"cost": 1, "capcity": 2}]}, "firms.0: unknown key 'capcity'"),
        ({"firms": [{"cost": 1, "capacity": 2}, {"cost": 1}]}, "firm2 has no 'capacity'"),
        ({"firms": [{"cost": "1", "capacity": 2}]}, "cost must be a number"),
        ({"columns": {"cots": "x"}}, "columns: unknown key 'cots'"),
        ({"columns": {"cost": 3}}, "the heading of a column"),
        ({"firms": 2.5}, "firms must be"),
        ({"firms": "absent.csv"}, "absent.csv: cannot be read"),
    ],
)
def test_a_faulty_market_names_the_cause(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        market_game(MARKET | keys, tmp_path)
