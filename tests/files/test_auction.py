"""The [auction] table, and tables of values, as people write them."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import cajole
from cajole import Auction, InputError, JointValues, RandomValue, read_values

LONG = "Auction ID,DSP,Bid,Country\n7,acme,2.5,DE\n7,bolt,1,DE\n8,bolt,3,FR\n"
POWER = 'format = "uniform-price"\ncosts = [20, 35]\n'


@pytest.fixture
def load(tmp_path):
    def read(text, table=LONG):
        (tmp_path / "values.csv").write_text(table)
        (tmp_path / "auction.toml").write_text(f"[auction]\n{text}")
        return cajole.load(tmp_path / "auction.toml")

    return read


@pytest.mark.parametrize(
    ("table", "keys", "names", "expected"),
    [
        (LONG, "", ["acme", "bolt"], JointValues([[2.5, 1], [0, 3]])),
        (
            "id,hour,acme,bolt,count\n1,9,2.5,1,3\n2,9,,3,1\n",
            "",
            ["acme", "bolt"],
            JointValues([[2.5, 1], [0, 3]], [3, 1]),
        ),
        ("a,b,c\n1,2,3\n4,5,6\n", ', columns = ["c", "a"]', ["c", "a"], JointValues([[3, 1], [6, 4]])),
        ("buyer,price,count\nx,1,5\nx,2,15\nx,3,\ny,4,2\n", "", ["x", "y"], (RandomValue([1, 2], [1, 3]), 4)),
        ("Buyer,Price (£),Clicks\nx,1,7\ny,2,9\n", "", ["x", "y"], (1, 2)),
        ("Day,Advertiser,Max CPC\n1,x,1\n2,y,2\n", "", ["x", "y"], (1, 2)),
        ("who,most\nx,1\ny,2\n", ', bidder = "who", value = "most"', ["x", "y"], (1, 2)),
    ],
)
def test_each_layout_of_a_table_is_read(load, table, keys, names, expected):
    auction = load(f'values = {{ file = "values.csv"{keys} }}', table).game
    assert (list(auction.names), auction.values) == (names, expected)
    assert "values.csv" in auction.notes[0]


@pytest.mark.parametrize("spelling", ["BOLT", "bolt.", "\uff42olt"])
def test_two_spellings_of_a_bidder_do_not_make_two_bidders(spelling):
    with pytest.raises(InputError, match="the bidder 'bolt' is spelt in two ways"):
        read_values({"auction": [7, 7, 8], "bidder": ["acme", "bolt", spelling], "bid": [2.5, 1, 3]})


def test_a_data_frame_serves_as_a_file_does():
    frame = pd.DataFrame({"price": [1.0, 2.0, 2.0], "site": ["a", "b", "c"]})
    histogram = read_values(frame)
    assert histogram == RandomValue([1, 2], [1, 2])
    assert "ignored: site" in Auction(histogram, bidders=3).notes[1]


@pytest.mark.parametrize(
    "text",
    [
        'values = "values.csv"\nformat = "vcg"\nslots = [1, 0.5]\nbudgets = { bolt = 50 }\nrefill = 100',
        "values = { values = [1, 2, 9000], counts = [500, 499, 1] }\nbidders = 3",
        f"values = [{{ values = {list(range(300))} }}, 7]",
        f"values = [{{ values = {list(range(300))} }}, 7]\nbins = 300",
        'values = { a = 1, b = { values = [1, 2], weights = [0.2, 0.2] } }\n[players.b]\nlearner = "truthful"',
        POWER + "capacities = [4, 0]\ndemand = 3\nceiling = 4000\nreserve = 90",
    ],
)
def test_a_scenario_written_out_reads_back_the_same(load, text):
    scenario = load(text)
    again = load(scenario.toml().partition("[auction]\n")[2] + "\n" + scenario.toml().partition("[auction]\n")[0])
    assert (again.game, again.game.notes, again.toml()) == (scenario.game, scenario.game.notes, scenario.toml())


def test_an_auction_of_the_first_release_is_written_with_its_keys_alone():
    auction = Auction([1, {0.5: 0.25, 0.2: 0.75}], tick=0.1)
    assert tomllib.loads(cajole.Scenario(auction).toml())["auction"] == {
        "format": "first-price",
        "values": [1, {"values": [0.5, 0.2], "probabilities": [0.25, 0.75]}],
        "tick": 0.1,
        "reserve": 0,
        "ties": "first",
        "overbidding": False,
    }


def test_a_sweep_varies_the_number_of_bidders(load):
    scenario = load('format = "second-price"\nvalues = { values = [0, 1] }\nbidders = 2')
    swept = cajole.sweep(scenario, {"auction.bidders": [2, 4, 3]}, learner="truthful", rounds=5000)
    # The price is 1 unless at most one bidder has that value.
    expected = [1 - (1 + count) / 2**count for count in (2, 4, 3)]
    np.testing.assert_allclose(swept["revenue"], expected, atol=4 * 0.5 / 200)
    assert np.isfinite(swept["payoffs"]).sum(axis=1).tolist() == [2, 4, 3]
    assert "bidder 4" in str(swept)


def test_a_sweep_varies_the_keys_of_a_power_auction():
    vary = {"auction.demand": [70, 130], "auction.format": ["uniform-price", "pay-as-bid"]}
    swept = cajole.sweep("power-auction", vary, learner="truthful", rounds=5, runs=2)
    np.testing.assert_allclose(swept["bill"], [[70 * 35, 800 + 30 * 35], [120 * 50, 40 * 105]])
    np.testing.assert_allclose(swept["shortfall"], [[0, 0], [10, 10]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'values' is missing"),
        ("values = [1]\ncosts = [1]", "but not both"),
        (POWER + "demand = 9", "need a ceiling"),
        (POWER + "ceiling = 100", "needs the demand"),
        (POWER + "demand = 9\nceiling = 10", "below every cost"),
        (POWER + "demand = 9\nceiling = 100\nreserve = 101", "above the ceiling"),
        (POWER + "demand = 9\nceiling = 100\ncapacity = [4, 5]", "Did you mean 'capacities'"),
        (POWER + "demand = 9\nceiling = 100\ncapacities = [4, 5, 6]", "2 sellers but 3 numbers"),
        (POWER + "demand = 9\nceiling = 100\nbudgets = 5", "sellers spend nothing"),
        ("costs = [20, 35]\nceiling = 100\ndemand = 9", "Choose uniform-price or pay-as-bid"),
        ('costs = [20, 35]\nceiling = 100\nformat = "vcg"', "With costs, choose"),
        ('values = [3, 2]\nformat = "uniform-price"\ndemand = 2', "State the supply"),
        ('values = [3, 2]\nformat = "gsp"', "gsp needs slots"),
        ('values = [3, 2]\nformat = "gsp"\nslots = 2', "clicks of each"),
        ('values = [3, 2]\nformat = "gsp"\nslots = [0.3, 1]', "best first"),
        ("values = [3, 2]\nbidders = 3", "2 values that differ"),
        ('values = [3, 2]\nnames = ["a", "a"]', "occurs 2 times"),
        ("values = [3, 2]\nbudgets = { a = 5 }", "budgets: unknown player 'a'"),
        ("values = { values = [1, 2] }", "bidders = 5"),
        ("values = [{ values = [1, 2], counts = [1, 2], weights = [1, 2] }]", "only one of them"),
        ('values = [{ file = "values.csv" }, 2]', "bidder 1: this is a table of several bidders"),
        ('values = { file = "values.csv", value = "Bids" }', "Did you mean 'Bid'"),
        ('values = { file = "values.csv", bidder = "Country" }', "line 3: DE is in '7' twice"),
        ('costs = { file = "values.csv" }\nceiling = 5', "1 are missing"),
        ('values = [{ values = [1, 3] }, 2]\n[[payments]]\npayer = 1\npayee = 2\namount = "w1 * (v1 - 2)"', "v1 = 1"),
    ],
)
def test_refusals(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
