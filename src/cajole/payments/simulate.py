"""Simulate learners in a finite game or an auction, with the payments of a scenario."""

import numpy as np

from cajole.documents import meaning
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.learners.no_regret.kernels.ledger import STATE_FORMAT
from cajole.learners.no_regret.kernels.records import aligned
from cajole.learners.no_regret.layout import Layout
from cajole.learners.no_regret.runs import Stretch
from cajole.payments.scenario import PaymentScenario
from cajole.payments.simulation import Attributes, PaymentSimulation
from cajole.results import Recording, Variables, check_recorded_bytes, recorded_rounds

DEFAULT_ROUNDS = 100_000
DEFAULT_RUNS = 8
DEFAULT_SLOW_ROUNDS = 10_000


def simulate_payments(
    scenario: PaymentScenario,
    hardware: Hardware = Hardware(),
    *,
    until: int | None = None,
    resume: Recording | None = None,
) -> PaymentSimulation:
    """Play the scenario. `until` stops after that round; `resume` goes on from an earlier result, as if unbroken."""
    if hardware.device != "cpu":
        raise InputError("finite games and auctions run on the CPU. Leave out --device cuda.")
    if hardware.precision != "float64":
        raise InputError("finite games and auctions run in float64. Leave out the precision.")
    rounds = scenario.rounds or (DEFAULT_SLOW_ROUNDS if scenario.has_black_box else DEFAULT_ROUNDS)
    runs = scenario.runs or DEFAULT_RUNS
    if until is not None and not 1 <= until <= rounds:
        raise InputError(f"until must be a round from 1 to {rounds:,}, got {until}.")
    marks = recorded_rounds(until or rounds, scenario.record)
    layout = Layout(scenario.game, scenario.transfers, scenario.learners, rounds)
    players, columns = len(scenario.game.shape), layout.total_count + len(scenario.game.shape)
    numbers_in_a_run = len(layout.start) + 2 * len(marks) * columns + players * (players + layout.width)
    check_recorded_bytes(8.0 * runs * numbers_in_a_run)
    state, history = aligned(runs, len(layout.start)), np.zeros((runs, len(marks), columns))
    figures = {"seed": scenario.seed, "rounds": int(marks[-1]), "runs": runs, "planned_rounds": rounds}
    attributes = Attributes(scenario, **figures, state_format=STATE_FORMAT)
    if resume is None:
        start, joint, state[:] = 0, np.zeros(1), layout.start
    else:
        _check_resumable(scenario, resume, attributes)
        if not layout.holds(resume["state_memory"]):
            raise InputError("the state in the result to resume is damaged. Start afresh.")
        start, joint = int(resume.attributes["rounds"]), resume["state_joint"]
        state[:] = resume["state_memory"].view(float)
        _, new, old = np.intersect1d(marks, resume["round"], return_indices=True)
        history[:, new] = resume["state_history"][:, old]
    joint = joint + Stretch(layout, scenario.seed, start, marks, state, history).play(hardware.workers).ravel()
    return PaymentSimulation(_variables(layout, marks, state, history, joint), attributes)


def _check_resumable(scenario: PaymentScenario, earlier: Recording, attributes: Attributes) -> None:
    if scenario.has_black_box:
        raise InputError("a run with a black-box agent cannot be resumed, since a result does not hold its state.")
    if earlier.attributes.get("state_format") != STATE_FORMAT or "state_memory" not in earlier.variables:
        raise InputError("this result holds no state that this version of cajole can go on from. Start afresh.")
    planned = int(earlier.attributes["planned_rounds"])
    saved, wanted = earlier.attributes["scenario"], scenario.toml(rounds=planned, runs=attributes["runs"])
    if saved != wanted and meaning(saved) != meaning(wanted):
        raise InputError("the result to resume is of another scenario, seed or number of runs. Start afresh.")
    fixed = any(getattr(learner, "schedule", None) == "fixed" for learner in scenario.learners)
    if fixed and planned != attributes["planned_rounds"]:
        raise InputError(f"a fixed step was set for {planned:,} rounds, so the run cannot be extended. Start afresh.")
    if earlier.attributes["rounds"] > attributes["rounds"]:
        raise InputError(f"the result to resume already has {earlier.attributes['rounds']:,} rounds. Ask for more.")


def _variables(
    layout: Layout, marks: np.ndarray, state: np.ndarray, history: np.ndarray, joint: np.ndarray
) -> Variables:
    game, runs, players = layout.game, len(state), len(layout.game.shape)
    means = history / marks[:, None]
    gross, wins, revenue, amounts, regret = np.split(means, np.cumsum([players, players, 1, len(layout.transfers)]), 2)
    payoffs, transfers = gross.copy(), np.zeros((runs, players, players))
    for index, transfer in enumerate(layout.transfers):
        payoffs[..., transfer.payer] -= amounts[..., index]
        payoffs[..., transfer.payee] += amounts[..., index]
        transfers[:, transfer.payer, transfer.payee] += amounts[:, -1, index]
    variables = {
        "round": (("round",), marks),
        "player": (("player",), np.array(game.players)),
        "payoffs": (("run", "player"), payoffs[:, -1]),
        "welfare": (("run",), gross[:, -1].sum(1) + revenue[:, -1, 0]),
        "transfers": (("run", "payer", "payee"), transfers),
        "cce_gap": (("run",), np.maximum(regret[:, -1].max(1), 0)),
        "spread": (("player",), np.array(layout.spreads)),
        "marginals": (("run", "player", "action"), layout.marginals(state) / marks[-1]),
        "regret": (("run", "round", "player"), regret),
        "payoffs_so_far": (("run", "round", "player"), payoffs),
        "state_memory": (("run", "state_word"), state.view(np.int64)),
        "state_history": (("run", "round", "state_total"), history),
        "state_joint": (("state_profile",), joint),
    }
    if layout.has_joint:
        axes = tuple(f"action_{number}" for number in range(1, players + 1))
        variables["joint"] = axes, joint.reshape(game.shape) / (runs * float(marks[-1]))
    if isinstance(game, Auction):
        variables |= {
            "bid": (("action",), max(game.bids, key=len)),
            "revenue": (("run",), revenue[:, -1, 0]),
            "win_rates": (("run", "player"), wins[:, -1]),
            "revenue_so_far": (("run", "round"), revenue[..., 0]),
        }
    return variables
