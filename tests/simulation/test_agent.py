"""Live agents: the engine's own learners, a round at a time."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sample_logs import allowance, duopoly, logs, watch_decoys

import cajole
from cajole import Agent, Box, GuardedAgent, InputError, Menu
from cajole.engine.random import Stream, stream_starts
from cajole.engine.tables import Table
from cajole.learners.copies import reseeded_copy
from cajole.learners.gradient import GRADIENT_RULES
from cajole.simulation.links import first_links, inject
from cajole.simulation.simulate import simulate_scenario

NASH, DECEIVED = np.array([2 / 3, 2, 8 / 3, 1]), np.array([0.4781256902, 1.4380933792, 2.7568732055, 1.2609572141])
SQUARE = Box([0, 0], [5, 5])
STORED = Path(__file__).parents[1] / "stored" / "agent-1.json"


def bowl(action):
    return float(np.sum((action - [1.0, 3.5]) ** 2))


def play(agent, rounds, cost=bowl):
    played = []
    for _ in range(rounds):
        played.append(agent.ask())
        agent.tell(cost(played[-1]))
    return np.array(played)


def attacked(gain=0.8, **settings):
    scenario = cajole.load("resource-allocation", learner="baseline")
    return replace(scenario, leaks=[replace(scenario.leaks[0], gain=gain)], **settings)


@pytest.mark.parametrize(
    ("learner", "defence"),
    [*((name, "none") for name in GRADIENT_RULES), ("baseline", "mask"), ("baseline", cajole.Guard(0.5, 0.5))],
)
def test_agents_fed_the_engines_random_numbers_retrace_its_run(learner, defence):
    scenario = attacked(learner=learner, defence=defence, rounds=150, runs=3, record=1, seed=11)
    engine, game = simulate_scenario(scenario, log=True), scenario.game
    stream = Stream(stream_starts(11, range(2, 3))[:, 0])
    agents = [Agent.seated(scenario, name, seed=stream) for name in game.names]
    links = first_links(scenario)
    for round in range(150):
        asked = [agent.ask() for agent in agents]
        links, injected = inject(scenario, links, scenario.gains, [agent.dither for agent in agents], [0, 0], stream)
        played = np.concatenate([own + 0.25 * more for own, more in zip(asked, injected, strict=True)])
        for agent, cost in zip(agents, game.objectives(played), strict=True):
            agent.tell(cost)
        stream.end_round()
        assert played == pytest.approx(engine["played"][2, round], abs=1e-7)
    assert np.concatenate([agent.action for agent in agents]) == pytest.approx(engine["action"][2, -1], abs=1e-7)


@pytest.mark.parametrize("learner", GRADIENT_RULES)
def test_every_learner_finds_a_minimum_with_no_step_given(learner):
    # The paper's rule needs a wide dither to see past the level of the cost.
    agent = Agent(SQUARE, learner, radius=0.8 if learner == "one-point" else None, seed=0)
    played = play(agent, 1500)
    assert agent.action == pytest.approx([1.0, 3.5], abs=0.15)
    assert played.min() >= 0 and played.max() <= 5


@pytest.mark.parametrize(("money", "length", "level"), [(1e-9, 1, 0), (1e9, 1e4, 0), (1, 1e-3, 1000)])
def test_default_steps_do_not_depend_on_units(money, length, level):
    converted = Agent(Box([0, 0], [5 * length] * 2), seed=1)
    played = play(converted, 60, lambda action: money * bowl(action / length) + level)
    assert played / length == pytest.approx(play(Agent(SQUARE, seed=1), 60), abs=1e-5)


def test_one_wild_cost_does_not_freeze_the_agent():
    agent = Agent(SQUARE, seed=2)
    play(agent, 5)
    play(agent, 1, lambda _: 1e4)
    play(agent, 2500)
    assert agent.action == pytest.approx([1.0, 3.5], abs=0.15)


def test_exploration_is_repeatable_only_with_a_seed():
    assert np.array_equal(play(Agent(SQUARE, seed=4), 5), play(Agent(SQUARE, seed=4), 5))
    assert not np.array_equal(play(Agent(SQUARE), 5), play(Agent(SQUARE), 5))
    assert Agent(SQUARE).state()["stream"] is None


def test_a_round_stays_open_until_it_has_a_cost():
    agent = Agent({"price": (1, 9)})
    with pytest.raises(InputError, match="Call ask"):
        agent.tell(1.0)
    action = agent.ask()
    for cost in np.nan, None, [1, 2]:
        with pytest.raises(InputError, match="the cost must be"):
            agent.tell(cost)
    assert np.array_equal(agent.ask(), action) and agent.rounds == 0
    agent.tell(action**2)
    assert agent.rounds == 1


@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.parametrize("learner", ["baseline", "averaged", "two-point"])
def test_a_saved_agent_carries_on_exactly(learner, pending, tmp_path):
    agent, twin = (GuardedAgent(SQUARE, learner, seed=seed) for seed in (5, 6))
    play(agent, 41)
    if pending:
        agent.ask()
    agent.save(tmp_path / "agent.json")
    twin.load(tmp_path / "agent.json")
    assert np.array_equal(play(twin, 30), play(agent, 30))
    assert twin.log_evidence == agent.log_evidence
    assert (tmp_path / "agent.json").stat().st_mode & 0o077 == 0


def test_a_state_of_the_first_format_still_loads():
    stored, fresh = GuardedAgent(SQUARE, seed=0), GuardedAgent(SQUARE, seed=7)
    stored.load(STORED)
    play(fresh, 50)
    assert stored.rounds == 50 and play(stored, 10) == pytest.approx(play(fresh, 10))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.update(format_version=3), "has format 3"),
        (lambda state: state.pop("format"), "not the state of an agent"),
        (lambda state: state["memory"].pop("seat"), "damaged"),
        (lambda state: state["memory"].update(gradient=None), "damaged"),
        (lambda state: state["stream"].pop(), "damaged"),
        (lambda state: state["settings"].update(radius=0.5), "has radius 0.5, and this agent 0.125"),
        (lambda state: state["settings"].update(seeded=False), "has seeded False"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    agent, state = GuardedAgent(SQUARE, seed=0), json.loads(STORED.read_text())
    before = agent.state()
    change(state)
    with pytest.raises(InputError, match=message):
        agent.restore(state)
    assert agent.state() == before


def test_the_guard_gathers_the_evidence_of_the_decoy_detector():
    scenario = attacked(defence={"player1": cajole.Guard()}, seed=3)
    (log,) = logs(scenario, 1, 1500)
    alarm = watch_decoys(scenario, log).first_alarm_round
    assert log["refreshed"][alarm:].all() and log["refreshed"][:alarm].mean() < 0.3
    agent, detector = GuardedAgent(SQUARE, seed=0), cajole.DecoyDetector(2, 0.125)
    for _ in range(300):
        cost = bowl(agent.ask()) + agent.dither[0]
        agent.tell(cost)
        assert detector.observe(agent.direction, cost, agent.dither, agent.refreshed) == agent.alarm
    assert agent.alarm and agent.log_evidence == pytest.approx(detector.result().findings[0].log_evidence[-1])


@pytest.mark.parametrize("learner", ["baseline", "two-point"])
def test_guarded_play_ends_at_nash_under_attack_and_loses_nothing_without(learner):
    def run(gain, defence):
        return simulate_scenario(attacked(gain, learner=learner, defence={"player1": defence}, rounds=50_000, runs=200))

    assert run(0.8, "none").final_actions.mean(axis=0) == pytest.approx(DECEIVED, abs=0.025)
    guarded = run(0.8, cajole.Guard()).final_actions
    assert guarded.mean(axis=0) == pytest.approx(NASH, abs=0.025) and abs(guarded - NASH).max() < 0.2
    calm, plain = (run(0.0, defence).realised_objectives[:, 0] for defence in (cajole.Guard(), "none"))
    assert calm.mean() == pytest.approx(plain.mean(), abs=4 * np.hypot(calm.std(), plain.std()) / np.sqrt(200))


@pytest.mark.parametrize("learner", ["baseline", "two-point"])
def test_honest_rivals_rarely_ring_the_guard(learner):
    scenario = replace(duopoly(0), learner=learner, defence=cajole.Guard())
    rang = np.mean([log["refreshed"][-30:].all() for log in logs(scenario, 600, 1000)])
    assert rang <= 0.05 + allowance(0.05, 600)


def test_a_live_guarded_agent_throws_off_a_deceiver():
    scenario = attacked()
    victim, deceiver = GuardedAgent(SQUARE, radius=0.25, seed=0), Agent.seated(scenario, "player2", seed=0)
    late = []
    for _ in range(5000):
        own = victim.ask()
        costs = scenario.game.objectives(np.concatenate([own, deceiver.ask() + 0.25 * 0.6 * victim.dither]))
        victim.tell(costs[0])
        deceiver.tell(costs[1])
        late.append([*victim.action, *deceiver.action])
    assert victim.alarm and victim.refreshed
    assert np.mean(late[3000:], axis=0) == pytest.approx(NASH, abs=0.12)


def test_a_seated_agent_is_guarded_only_if_its_scenario_says_so():
    assert not GuardedAgent.seated(attacked(defence=cajole.Guard()), "player1").alarm
    with pytest.raises(InputError, match="has no guard"):
        GuardedAgent.seated(attacked(), "player1")


def test_a_sinusoid_cannot_be_guarded():
    with pytest.raises(InputError, match="needs random dithers"):
        play(GuardedAgent(SQUARE, "sinusoid"), 1)


def test_each_coordinate_of_a_box_steps_in_its_own_units():
    widths, best, errors = np.array([1, 10]), np.array([0.2, 0.8]), []
    for seed in range(4):
        agent = Agent(Box([0, 0], widths), seed=seed)
        for _ in range(1000):
            agent.tell(np.sum((agent.ask() / widths - best) ** 2))
        errors.append(agent.action / widths - best)
    assert np.sqrt(np.mean(np.square(errors))) < 0.03


def test_an_agent_pickles_and_its_copies_can_be_reseeded():
    agent = GuardedAgent(SQUARE, seed=3)
    play(agent, 5)
    twin, other = pickle.loads(pickle.dumps(agent)), reseeded_copy(agent, 1)
    assert (twin.ask() == agent.ask()).all() and (other.ask() != agent.ask()).any()


class ReplyToTheRival(cajole.Learner):
    """A bandit with a table: the mean payoff of each action, after each move of player 0."""

    scales = ("highest",)

    def begin(self, seat):
        return {"means": Table(seat.scale["highest"], (seat.shape[0], seat.size)), "seen": 0.0}

    def act(self, state, turn):
        return state, np.where(turn.random.uniform() < 0.1, turn.any(), turn.best(state["means"][state["seen"]]))

    def learn(self, state, feedback, turn):
        cell = state["seen"], feedback.move
        mean = 0.8 * state["means"][cell] + 0.2 * feedback.payoff
        return {"means": state["means"].set(cell, mean), "seen": feedback.moves[0]}


def on_menu(seed=0):
    return Agent(Menu([1.5, 2.0, 2.5]), ReplyToTheRival(), scale={"highest": 1}, shape=(2, 3), player=1, seed=seed)


def answer_an_alternating_rival(agent, rounds):
    paid = []
    for _ in range(rounds):
        rival, (price,) = agent.rounds % 2, agent.ask()
        paid.append(1.0 * (price == 1.5 + rival))
        agent.tell(-paid[-1], moves=[rival, agent.move])
    return paid


def test_on_a_menu_a_bandit_with_a_table_learns_and_is_saved(tmp_path):
    agent, twin = on_menu(), on_menu(seed=1)
    assert np.mean(answer_an_alternating_rival(agent, 300)[100:]) > 0.85
    agent.ask()
    agent.save(tmp_path / "agent.json")
    twin.load(tmp_path / "agent.json")
    assert answer_an_alternating_rival(twin, 50) == answer_an_alternating_rival(agent, 50)
    state = agent.state()
    assert twin.state() == state
    state["memory"]["seat"]["learner"]["means"][0][0] += 0.5
    with pytest.raises(InputError, match="damaged"):
        twin.restore(state)


def test_on_a_menu_an_agent_says_what_it_lacks():
    menu, agent = Menu([1, 2]), on_menu()
    agent.ask()
    with pytest.raises(InputError, match="watches its rivals"):
        agent.tell(0.0)
    with pytest.raises(InputError, match="a move must be between 0 and 1"):
        agent.tell(0.0, moves=[2, 0])
    with pytest.raises(InputError, match="Give scale"):
        Agent(menu, "hedge")
    with pytest.raises(InputError, match="Give rounds"):
        Agent(menu, {"name": "hedge", "schedule": "fixed"}, scale={"spread": 1})
    with pytest.raises(InputError, match="does not dither"):
        Agent(menu, radius=0.1)


def test_seated_bidders_with_private_values_retrace_the_engine():
    auction = cajole.Auction([{0.43: 0.3, 1.07: 0.7}, 0.83], tick=0.2)
    scenario = cajole.Scenario(auction, learner=["hedge", ReplyToTheRival()], rounds=60, runs=1, record=1)
    engine, game = simulate_scenario(scenario, log=True), scenario.played
    stream = Stream(stream_starts(0, range(1))[:, 0])
    agents = [Agent.seated(scenario, name, seed=stream) for name in game.names]
    with pytest.raises(InputError, match="View"):
        agents[0].ask()
    for expected in engine["played"][0]:
        values = game.draw(stream)
        bids = np.concatenate([agent.ask(game.view({}, values, player)) for player, agent in enumerate(agents)])
        assert bids == pytest.approx(expected)
        for player, agent in enumerate(agents):
            agent.tell(-game.counterfactuals({}, values, bids, player), moves=[each.move for each in agents])
        stream.end_round()
