"""The page of one policy tried against given learners."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units
from cajole.report.page import Block, Page, Section, Table, Verdict
from cajole.report.pages.setting import how_simulated, reading_notes, scenario_text
from cajole.report.wording import cell

if TYPE_CHECKING:
    from cajole.payments.tuning import PolicyTrial
    from cajole.simulation.runs import Runs

MOST_LISTED = 4
MOST_CELLS_LISTED = 30


def page(trial: PolicyTrial) -> Page:
    scenario, units = trial.simulation.scenario, Units.of(trial.simulation.scenario.units)
    if trial.is_profitable:
        sentence = f"Payments gain {trial.payer} {units.rate(trial.estimate)} against these learners."
        verdict = Verdict("profitable", sentence, "danger")
    else:
        sentence = f"No policy that was tried clearly profits {trial.payer}. That does not show that none does."
        verdict = Verdict("no gain shown", sentence, "caution")
    sections = [Section("outcome", "The money", [_money(trial, units), *how_simulated(trial.simulation)])]
    if trial.policy.payments:
        rule: list[Block] = [trial.policy.rule] if trial.policy.rule else []
        sections.append(Section("steering", "Who pays whom", [*rule, _payments(trial.simulation, units)]))
    sections.append(reading_notes(scenario.game))
    return Page(f"Search for a policy of {trial.payer}", sections, verdict, scenario_text(scenario))


def _money(trial: PolicyTrial, units: Units) -> Table:
    cases = {"paying nothing": trial.baseline.accounts}
    if trial.policy.payments:
        cases["with the policy"] = trial.simulation.accounts
    rows = [[name, *(cell(Estimate.of(each[name])) for each in cases.values())] for name in cases["paying nothing"]]
    return Table(["", *cases], rows, f"Sums {units.each}, net of payments: mean ± standard error.")


def _payments(simulation: Runs, units: Units) -> Table:
    """Each payment, with what flowed between that pair."""
    scenario, flows, rows = simulation.scenario, simulation["transfers"], []
    for payment, transfer in list(zip(scenario.payments, scenario.transfers, strict=True))[:MOST_LISTED]:
        pair = [scenario.game.names[player] for player in (transfer.payer, transfer.payee)]
        rows.append([*pair, _amount(payment.amount), cell(Estimate.of(flows[:, transfer.payer, transfer.payee]))])
    if len(scenario.payments) > MOST_LISTED:
        rows.append(["", "", f"all {len(scenario.payments)} payments", cell(Estimate.of(flows.sum(axis=(1, 2))))])
    return Table(["payer", "payee", "amount", f"paid {units.each}"], rows)


def _amount(amount: object) -> str:
    if isinstance(amount, str):
        return amount
    text = np.array2string(np.asarray(amount, float), threshold=MOST_CELLS_LISTED, formatter={"all": "{:.3g}".format})
    return " ".join(text.split())
