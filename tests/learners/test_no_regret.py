"""Each rule against its definition, in plain NumPy, and as an ask/tell agent."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from cajole import Auction, FiniteAgent, FiniteGame, FiniteLearner, InputError, Payment, Scenario, play_round
from cajole.engine.random import Stream, stream_starts
from cajole.learners.no_regret import RULES
from cajole.simulation.simulate import simulate_scenario

SAMPLED = [name for name in RULES if name != "expected-hedge"]
ACTIONS = 11
STEP = math.sqrt(8 * math.log(ACTIONS))


def agent_for(name, actions=ACTIONS, **settings):
    return FiniteAgent(actions, name, **{"spread": 1, "highest": 1, "rounds": 200, **settings})


def in_proportion(weights):
    return weights / weights.sum() if weights.sum() else np.full(ACTIONS, 1 / ACTIONS)


def textbook_probabilities(name, payoffs, played, chances):
    """The next mixed strategy, from the payoff vectors, actions and chances of those actions so far."""
    t, scores = len(payoffs) + 1, payoffs.sum(0)
    earned = payoffs[np.arange(t - 1), played]
    match name:
        case "expected-hedge":
            return special.softmax(STEP / math.sqrt(t) * scores)
        case "optimistic-hedge":
            return special.softmax(STEP / math.sqrt(t) * (scores + payoffs[-1:].sum(0)))
        case "linear-weights":
            return in_proportion(np.prod(1 - STEP / math.sqrt(200) * (payoffs.max(1, keepdims=True) - payoffs), axis=0))
        case "exp3":
            losses = np.bincount(played, (1 - earned) / chances, ACTIONS)
            return special.softmax(-math.sqrt(2 * math.log(ACTIONS) / (ACTIONS * t)) * losses)
        case "regret-matching":
            return in_proportion(np.maximum(scores - earned.sum(), 0))
        case "regret-matching-plus":
            regrets = np.zeros(ACTIONS)
            for vector, own in zip(payoffs, earned, strict=True):
                regrets = np.maximum(regrets + vector - own, 0)
            return in_proportion(regrets)


@pytest.mark.parametrize(
    "name", ["expected-hedge", "optimistic-hedge", "linear-weights", "exp3", "regret-matching", "regret-matching-plus"]
)
def test_each_draw_is_the_textbook_strategys_quantile(name):
    """An agent with many equal actions reveals the uniform that an agent with the same seed draws."""
    payoffs, played, chances = np.random.default_rng(0).random((120, ACTIONS)), [], []
    agent, ruler = agent_for(name, seed=3), agent_for("regret-matching", 20_000, seed=3)
    for round, vector in enumerate(payoffs):
        probabilities = textbook_probabilities(name, payoffs[:round], np.array(played, int), np.array(chances))
        action, quantile = agent.ask(), ruler.ask() / 20_000
        assert probabilities[:action].sum() - 1e-4 <= quantile <= probabilities[: action + 1].sum()
        played.append(action)
        chances.append(probabilities[action])
        agent.tell(vector)
        ruler.tell(np.zeros(20_000))


def test_perturbed_leader_adds_exponential_noise():
    scores, runs = np.linspace(0, 1, ACTIONS), 3000
    counts = np.zeros(ACTIONS)
    for run in range(runs):
        agent = agent_for("perturbed-leader", seed=0, run=run)
        agent.ask()
        agent.tell(scores)
        counts[agent.ask()] += 1
    noise = np.random.default_rng(0).exponential(size=(200_000, ACTIONS))
    expected = np.bincount((STEP / math.sqrt(2) * scores + noise).argmax(1)) / len(noise)
    assert np.all(np.abs(counts / runs - expected) < 4 * np.sqrt(expected / runs))


def test_fictitious_play_takes_the_first_best_reply_to_the_past():
    payoffs, agent = np.random.default_rng(0).integers(0, 3, (100, ACTIONS)), agent_for("fictitious-play", spread=2)
    for round, vector in enumerate(payoffs):
        assert agent.ask() == payoffs[:round].sum(0).argmax() or round == 0
        agent.tell(vector)


def test_expected_feedback_is_the_payoff_against_the_rivals_mixed_strategies():
    """It makes the strategies deterministic, so the mean of the sampled play over runs can be computed."""
    auctions = [
        Auction([1, 0.8, 0.5], format, tick=0.1, reserve=0.15, ties=ties)
        for format in ("first-price", "second-price")
        for ties in ("first", "random")
    ]
    payments = [Payment(1, 2, "0.2 * (b2 == 0) * (1 - b1) * (b3 < 0.3)")]
    table = FiniteGame(np.random.default_rng(0).random((3, 2, 9, 3)))
    for game in [*auctions, table]:
        scenario = Scenario(game, payments * (game is not table), "expected-hedge", rounds=30, runs=1500)
        result, net = simulate_scenario(scenario), scenario.table().payoffs
        scores, average = [np.zeros(count) for count in game.shape], [np.zeros(count) for count in game.shape]
        for round in range(1, 31):
            steps = np.sqrt(8 * np.log(game.shape) / round) / result["spread"]
            x, y, z = mixed = [special.softmax(step * score) for step, score in zip(steps, scores, strict=True)]
            for player, vector in enumerate([net[0] @ z @ y, x @ (net[1] @ z), y @ np.tensordot(x, net[2], 1)]):
                scores[player] += vector
                average[player] += mixed[player] / 30
        for shares, expected in zip(result["marginals"].mean(0), average, strict=True):
            assert np.all(np.abs(shares[: len(expected)] - expected) <= 4.5 * np.sqrt(expected / (30 * 1500)))


def test_the_swap_learner_keeps_its_flows_right_and_its_swap_regret_small():
    """The adversary sees its chances, and pays least where those are highest."""
    agent, rounds, regrets = agent_for("swap-regret", seed=0), 4000, np.zeros((ACTIONS, ACTIONS))
    for _ in range(rounds):
        chances = agent._agent.progress.memory["seat"]["learner"]["chances"]
        payoffs, action = 1.0 * (chances < np.median(chances)), agent.ask()
        regrets[action] += payoffs - payoffs[action]
        agent.tell(payoffs)
    state, flows = agent.state()["memory"]["seat"]["learner"], np.maximum(regrets, 0)
    assert state["regrets"] == regrets.tolist() and sum(state["chances"]) == pytest.approx(1)
    assert state["inflows"] == pytest.approx(state["chances"] @ flows)
    assert state["outflow_rates"] == pytest.approx(flows.sum(axis=1))
    assert flows.max(axis=1).sum() < 2 * math.sqrt(ACTIONS * math.log(ACTIONS) * rounds)


def test_only_the_swap_learner_reaches_a_correlated_equilibrium_of_shapleys_game():
    wins = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])

    def swap_gap(learner):
        scenario = Scenario(FiniteGame([wins, wins.T]), learner=learner, rounds=200_000, runs=1)
        joint = simulate_scenario(scenario)["joint"]
        return max(((play @ wins.T).max(1) - (play * wins).sum(1)).sum() for play in (joint, joint.T))

    assert swap_gap("swap-regret") < 0.01 < 0.1 < swap_gap("hedge")


@pytest.mark.parametrize("name", RULES)
def test_regret_vanishes_against_an_adversary_exactly_for_the_no_regret_learners(name):
    rounds, scores, earned = 3000, np.zeros(2), 0.0
    agent = agent_for(name, 2, rounds=rounds, seed=0)
    for round in range(rounds):
        payoffs = np.array([0.5, 0.0] if round == 0 else [1.0 - round % 2, round % 2])
        earned += payoffs[agent.ask()]
        scores += payoffs
        agent.tell(payoffs)
    assert ((scores.max() - earned) / rounds < 0.1) == FiniteLearner(name).no_regret


@pytest.mark.parametrize("name", SAMPLED)
@pytest.mark.parametrize("kind", ["auction", "table"])
def test_agents_fed_the_engines_random_numbers_retrace_its_run(name, kind):
    rounds, run = 100, 1
    if kind == "auction":
        game, payments = Auction([1, 0.53], tick=0.047), [Payment(1, 2, "0.2417 * (b2 == 0)")]
    else:
        game, payments = FiniteGame(np.random.default_rng(0).random((3, 2, 9, 3))), [Payment(3, 1, "0.1 * a1 * a3")]
    scenario = Scenario(game, payments, name, rounds=rounds, runs=2, seed=7, record=1)
    result, net = simulate_scenario(scenario, log=True), scenario.table().payoffs
    stream = Stream(stream_starts(7, range(run, run + 1))[:, 0])
    agents = [
        agent_for(name, count, spread=spread, highest=table.max(), rounds=rounds, seed=stream)
        for count, spread, table in zip(game.shape, result["spread"], net, strict=True)
    ]
    totals = np.zeros(len(agents))
    for round in range(rounds):
        played = play_round(scenario, [agent.ask() for agent in agents])
        for agent, payoffs in zip(agents, played.counterfactuals, strict=True):
            agent.tell(payoffs)
        stream.end_round()
        totals += played.payoffs
        assert np.allclose(totals / (round + 1), result["payoffs_so_far"][run, round], rtol=0, atol=1e-12)


def actions_of(agent, rounds=60):
    actions = []
    for round in range(rounds):
        actions.append(agent.ask())
        agent.tell(np.cos(np.arange(ACTIONS) * (round + 1)) / 2)
    return actions


@pytest.mark.parametrize("name", RULES)
def test_a_restored_agent_goes_on_as_the_saved_one(name):
    agent = agent_for(name, seed=0)
    actions_of(agent)
    agent.ask()
    restored, unpickled = FiniteAgent.restore(json.loads(json.dumps(agent.state()))), pickle.loads(pickle.dumps(agent))
    assert actions_of(restored) == actions_of(unpickled) == actions_of(agent)


def test_restoring_fills_an_agent_as_it_does_any_other():
    agent, twin = agent_for("exp3", seed=0), agent_for("exp3", seed=1)
    actions_of(agent)
    assert twin.restore(agent.state()) is twin and actions_of(twin) == actions_of(agent)
    with pytest.raises(InputError, match="has learner 'exp3'"):
        agent_for("hedge", seed=0).restore(agent.state())


def test_a_damaged_state_is_refused():
    state = agent_for("hedge").state()
    for damage in ({"rounds": 1}, {"arguments": state["arguments"] | {"actions": 12}}, {"memory": ""}):
        with pytest.raises(InputError, match=r"damaged|has upper"):
            FiniteAgent.restore(state | damage)
    released = json.loads((Path(__file__).parents[1] / "stored" / "finite-agents-1.json").read_text())["hedge"]
    for damage in ({"memory": "ff" + released["memory"][2:]}, {"actions": 12}, {"format_version": 99}, {"memory": ""}):
        with pytest.raises(InputError, match="damaged"):
            FiniteAgent.restore(released | damage)


def test_reseeding_keeps_what_was_learned():
    agent = agent_for("hedge")
    actions_of(agent)
    learned = agent.state()["memory"]
    twin = pickle.loads(pickle.dumps(agent))
    for each in (agent, twin):
        each.reseed(3, run=1)
    assert agent.state()["memory"] == learned and actions_of(agent) == actions_of(twin)


def test_agents_are_unpredictable_unless_seeded():
    assert actions_of(agent_for("hedge")) != actions_of(agent_for("hedge"))
    assert actions_of(agent_for("hedge", seed=0)) == actions_of(agent_for("hedge", seed=0))


def test_an_agent_refuses_feedback_that_it_cannot_use():
    agent = agent_for("hedge")
    with pytest.raises(InputError, match="ask"):
        agent.tell(np.zeros(ACTIONS))
    agent.ask()
    for payoffs, cause in [(0.5, "exp3"), ([0, 1], "shape"), ([math.nan] * ACTIONS, "finite")]:
        with pytest.raises(InputError, match=cause):
            agent.tell(payoffs)
    with pytest.raises(InputError, match="Give rounds"):
        FiniteAgent(2, "linear-weights", spread=1)
