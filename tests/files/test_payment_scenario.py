import tomllib
from pathlib import Path

import numpy as np
import pytest

import cajole
from cajole import FiniteGame, FiniteLearner, InputError, Payment, Scenario
from cajole.files.scenario_file import from_document

AUCTION = "[auction]\nvalues = [1, 0.5]\n"


def read(text, folder=Path()):
    return from_document(tomllib.loads(text), folder)


@pytest.mark.parametrize("name", ["prisoners-dilemma", "first-price", "second-price", "random-values"])
def test_examples_survive_writing_and_make_a_page(name):
    scenario = cajole.load(name)
    assert read(scenario.toml()) == scenario
    assert "Who pays whom" in str(cajole.simulate(scenario, rounds=100, runs=1))


def test_every_setting_survives_writing():
    game = FiniteGame([[["1/3", 1], [2, 3]]] * 2, ["a", "b"], [["x", "y"], ["u", "v"]], "mine")
    payments = [Payment("a", np.int64(2), np.array([[0.1], [0.2]])), Payment(2, 1, "k * a1")]
    scenario = Scenario(
        game,
        payments,
        ["exp3", FiniteLearner("hedge", 4, "fixed")],
        parameters={"k": 2},
        rounds=10,
        runs=3,
        seed=5,
        record=2,
        cap=9.0,
        title="t",
    )
    assert read(scenario.toml()) == scenario


def test_a_game_file_is_found_beside_the_scenario(tmp_path):
    (tmp_path / "game.NFG").write_text('NFG 1 R "" {"a" "b"} {1 2} 1 2 3 4')
    assert read('[game]\nfile = "game.NFG"', tmp_path).game.payoffs.tolist() == [[[1, 3]], [[2, 4]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AUCTION + "tik = 0.1", "auction: unknown key 'tik'. Did you mean 'tick'"),
        (AUCTION + "tick = nan", "auction.tick: .*finite"),
        (AUCTION + 'overbidding = "no"', "auction.overbidding"),
        (
            "[auction]\nvalues = [{values = [1, 2], probabilites = [0.5, 0.5]}]",
            "bidder 1: .*Did you mean 'probabilities'",
        ),
        ("[auction]\nvalues = [[1, 2]]", "bidder 1: a value must be a number"),
        (AUCTION + "[[payments]]\npayer = 1\npayee = 2", "'amount' is missing"),
        (AUCTION + "[[payments]]\npayer = 1\npayee = [2]\namount = 1", "payment 1: there is no player"),
        (AUCTION + "[[payments]]\npayer = 1\npayee = 2\namount = true", "payment 1: the amount must be a number"),
        (AUCTION + '[parameters]\neta = 1\n[[payments]]\npayer = 1\npayee = 2\namount = "etta"', "Did you mean 'eta'"),
        (AUCTION + '[parameters]\nb1 = 1\n[[payments]]\npayer = 1\npayee = 2\namount = "b1"', "Rename it"),
        (AUCTION + '[learning]\nlearner = "hegde"', "Did you mean 'hedge'"),
        (AUCTION + '[learning]\nlearner = ["hedge"]', "2 players but 1 learners"),
        (AUCTION + '[learning]\nlearner = {name = "hedge", stepp = 2}', "Did you mean 'step'"),
        (AUCTION + '[learning]\nlearner = {name = "regret-matching", step = 2}', "has no step"),
        (AUCTION + "[simulation]\nrounds = 0", "rounds must be between 1"),
        (AUCTION + "[game]\npayoffs = [[1]]", "Remove one of the two"),
        ('[game]\nfile = "game.nfg"\nplayers = ["a"]', "give a file with optional kind"),
        ('[game]\nfile = "game.txt"', "kind of game file"),
        ("[game]\npayoffs = [[[1, 2], [3]], [[1, 2], [3, 4]]]", "ragged"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
