"""What holds for every page."""

from dataclasses import replace

import pytest

import cajole

NOTE = "The column colour was ignored."
NOTED = {
    "market": lambda: replace(cajole.load("kelly-allocation").game, notes=[NOTE]),
    "table": lambda: cajole.FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], notes=[NOTE]),
    "auction": lambda: cajole.Auction([1, 0.5], tick=0.25, notes=[NOTE]),
}


@pytest.mark.parametrize("kind", NOTED)
def test_every_page_says_how_its_game_was_read(kind):
    game, quick = NOTED[kind](), {"rounds": 200, "runs": 4, "threads": 1}
    for result in (
        cajole.solve(game),
        cajole.simulate(game, **quick),
        cajole.audit(game, threat="deception" if kind == "market" else None, **quick),
    ):
        assert " ".join(str(result).split()).count(NOTE) == 1, type(result)


def test_the_json_of_a_result_holds_only_plain_values(result):
    def is_plain(value):
        if type(value) is dict:
            return all(type(key) is str and is_plain(item) for key, item in value.items())
        return all(map(is_plain, value)) if type(value) is list else type(value) in (str, int, float, bool, type(None))

    assert is_plain(result.to_json())


def test_theory_is_in_an_appendix_that_names_its_paper(sample):
    solution = sample("continuous solution")
    brief, _, appendix = solution.text(details=True).partition("Appendix: The Deceptive Bandit Problem")
    assert str(solution).startswith(brief) and "details=True" in str(solution)
    assert all(word in appendix and word not in brief for word in ("Theorem", "modulus", "condition (13)"))
