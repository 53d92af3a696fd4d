import tomllib

import numpy as np
import pytest

from cajole.documents import as_toml
from cajole.errors import InputError
from cajole.files.market import market_game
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
        "Firm;Cost;Capacity\nNord;20,5;1.200\nSüd AG;31;800\n",
        "Plants in 2024\n\nCAPACITY (MW),Region,Cost [EUR/MWh],Company\n1200,N,20.5,Nord\n\n800,S,31,Süd AG\n,,,\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_market(tmp_path, text):
    expected = cournot(intercept=100, slope=0.01, cost=[20.5, 31], capacity=[1200, 800], names=["Nord", "Süd AG"])
    assert read(tmp_path, text).market == expected.market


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
        ("name,cost,capacity\na,1,2\nb,1,0\n", "b: the capacity must be above"),
        ("name,cost,capacity\na,1,2\na,1,3\n", "'a' occurs 2 times"),
        ("name,cost,capacity\na,1,2\nb,1,3\nTotal,2,5\n", "line 4: 'Total' looks like a row of sums"),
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
        ({"firms": 2.5}, "firms must be"),
        ({"firms": "absent.csv"}, "absent.csv: cannot be read"),
    ],
)
def test_a_faulty_market_names_the_cause(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        market_game(MARKET | keys, tmp_path)
