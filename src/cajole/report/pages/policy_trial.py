"""The page of one policy tried against given learners, and the parts that other pages on payments share with it."""

from collections.abc import Mapping

import numpy as np

from cajole.payments.tuning import PolicyTrial
from cajole.report.page import Page, Section, Table, Verdict
from cajole.report.wording import mean
from cajole.simulation.runs import Runs

# Bidders who never win would otherwise fill the table with the small change of their first rounds.
NEGLIGIBLE = 1e-4
MOST_LISTED = 4


def page(trial: PolicyTrial) -> Page:
    scenario = trial.simulation.scenario
    payer, gain = trial.payer, mean(trial.gains[:, scenario.game.index(trial.payer)])
    if trial.is_profitable:
        verdict = Verdict("profitable", f"Payments gain {payer} {gain} a round against these learners.", "danger")
    else:
        sentence = f"No policy that was tried clearly profits {payer}. That does not show that none does."
        verdict = Verdict("no gain shown", sentence, "caution")
    money = money_table({"paying nothing": trial.baseline, "with the policy": trial.simulation})
    sections = [Section("outcome", "The money", [money, effort(trial.simulation)])]
    if trial.policy.payments:
        sections.append(Section("steering", "Who pays whom", [payments_table({"found": trial.simulation})]))
    return Page(f"Search for a policy of {payer}", sections, verdict, scenario.toml())


def money_table(simulations: Mapping[str, Runs]) -> Table:
    """What the seller, if there is one, and each player get in each of the named simulations."""
    first = next(iter(simulations.values()))
    names, runs = list(first.scenario.game.names), [each.realised_payoffs for each in simulations.values()]
    if "revenue" in first.variables:
        names.insert(0, "seller")
        runs = [np.column_stack([each["revenue"], each["payoffs"]]) for each in simulations.values()]
    least = NEGLIGIBLE * np.abs(runs).max()
    rows = [
        [name, *(mean(column[:, row]) if np.abs(column[:, row]).max() > least else "0" for column in runs)]
        for row, name in enumerate(names)
    ]
    return Table(["", *simulations], rows, "Per round, net of payments: mean ± standard error.")


def payments_table(simulations: Mapping[str, Runs]) -> Table:
    """Each payment of the named simulations, with what flowed between that pair."""
    rows = []
    for name, simulation in simulations.items():
        scenario = simulation.scenario
        flows = [simulation["transfers"][:, transfer.payer, transfer.payee] for transfer in scenario.transfers]
        for payment, transfer, flow in zip(scenario.payments, scenario.transfers, flows[:MOST_LISTED], strict=False):
            pair = [scenario.game.names[player] for player in (transfer.payer, transfer.payee)]
            rows.append([name, *pair, _amount(payment.amount), mean(flow)])
        if len(flows) > MOST_LISTED:
            total = simulation["transfers"].sum(axis=(1, 2))
            rows.append([name, "", "", f"all {len(flows)} payments, which --json lists", mean(total)])
    return Table(["policy", "payer", "payee", "amount", "paid per round"], rows)


def _amount(amount: object) -> str:
    if isinstance(amount, str):
        return amount
    return " ".join(
        np.array2string(np.asarray(amount, float), threshold=30, formatter={"all": "{:.3g}".format}).split()
    )


def effort(simulation: Runs) -> str:
    """Who learned, and for how long."""
    learners = ", ".join(dict.fromkeys(map(str, simulation.scenario.learners)))
    runs, rounds, seed = (simulation.attributes[name] for name in ("runs", "rounds", "seed"))
    return f"Learners: {learners}. {runs:,} {'run' if runs == 1 else 'runs'} of {rounds:,} rounds, seed {seed}."
