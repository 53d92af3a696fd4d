"""A value of the wrong kind gets a short error."""

import random

import numpy as np
import pytest

import cajole
from cajole import Agent, Leak, Menu, Scenario

DILEMMA = cajole.FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]])
MENU = Menu([1, 2, 3])


class Secretive:
    def __init__(self):
        self.random = random.SystemRandom()

    def ask(self):
        return 0

    def tell(self, payoffs):
        pass


def told(cost, **more):
    agent = Agent(MENU, "epsilon-greedy", shape=[3, 3], player=1.0)
    agent.ask()
    agent.tell(cost, **more)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Scenario(DILEMMA, units="USD"), "units must be a dictionary"),
        (lambda: Scenario(DILEMMA, units={"money": 5}), "units.money must be text"),
        (lambda: Scenario(DILEMMA, title=5), "the title must be text"),
        (lambda: Scenario(DILEMMA, parameters=[1]), "parameters must be a dictionary"),
        (lambda: Scenario(DILEMMA, payers=1), "payers must be a list"),
        (lambda: Scenario(DILEMMA, [Leak("Player 1", "Player 2", reply=np.array(1))]), "for each of the 2"),
        (lambda: Scenario(DILEMMA, [Leak("Player 1", "Player 2", reply=[10**30, 1])]), "must all be actions"),
        (lambda: Agent(MENU, "epsilon-greedy", shape=3), "shape must be a list"),
        (lambda: Agent(MENU, "epsilon-greedy", shape=[3, 2.5]), "whole number"),
        (lambda: Agent(MENU, "ucb", scale=[0, 1]), "scale must be a dictionary"),
        (lambda: Agent(MENU, "truthful").ask(2.0), "expected a View"),
        (lambda: Agent(MENU, "truthful").ask(cajole.View()), "the view has none"),
        (lambda: told(1.0, moves=0), "moves must be a list"),
        (lambda: told([1, [2], 3]), "rows of different lengths"),
        (lambda: cajole.simulate(DILEMMA, learner=Secretive(), rounds=2, runs=1), "cannot be copied"),
        (lambda: cajole.sweep(DILEMMA, "cap"), "vary must be a dictionary"),
        (lambda: cajole.sweep(DILEMMA, {"cap": [[1], [1, 2]]}), "a list of numbers or of names"),
    ],
)
def test_it_is_named(call, message):
    with pytest.raises(cajole.InputError, match=message):
        call()


def test_a_defence_takes_its_settings_as_a_learner_does():
    scenario = Scenario(DILEMMA, defence={"name": "refresh", "probability": 0.25})
    assert [defence.probability for defence in scenario.defences] == [0.25, 0.25]
    assert scenario.document()["learning"]["defence"] == {"name": "refresh", "probability": 0.25}
