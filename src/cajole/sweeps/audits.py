"""What a sweep keeps of the audit at one point."""

import math
from typing import Any

import numpy as np

from cajole.api import QUESTIONS
from cajole.auditing.attack import Attack
from cajole.auditing.result import Audit
from cajole.auditing.threat import Finding
from cajole.results import Variables, standard_error
from cajole.simulation.runs import Runs


def audit_figures(audit: Audit) -> Variables:
    """Each question's worst confirmed attack, and what everybody gets without attack and under the worst of all."""
    rows = [_answer(audit.findings.get(by), audit.worst_attack(by)) for by in QUESTIONS]
    figures: dict[str, Any] = {name: (("threat",), np.array([row[name] for row in rows])) for name in rows[0]}
    worst, safe = audit.worst_attack(), all(finding.safe for finding in audit.findings.values())
    honest = _means(audit.honest)
    if worst:
        attacked = _means(worst.runs)
    elif safe:
        attacked = honest
    else:
        attacked = {name: (dims, np.full(values.shape, np.nan)) for name, (dims, values) in honest.items()}
    return {**figures, **honest, **{f"attacked_{name}": figure for name, figure in attacked.items()}}


def _means(runs: Runs) -> Variables:
    """Each objective and quantity, with its standard error."""
    objectives, quantities = runs.realised_objectives, runs.realised_quantities
    return {
        "objective": (("player",), objectives.mean(axis=0)),
        "objective_error": (("player",), standard_error(objectives)),
        "quantity": (("measure",), quantities.mean(axis=0)),
        "quantity_error": (("measure",), standard_error(quantities)),
    }


def audit_labels(audit: Audit) -> Variables:
    """The names along the dimensions of those figures."""
    game = audit.scenario.game
    names = {"threat": QUESTIONS, "player": game.names, "measure": audit.honest["measure"]}
    return {name: ((name,), np.array(each, str)) for name, each in names.items()} | {"sign": (("player",), game.signs)}


def without_unasked(variables: Variables) -> Variables:
    """The gathered variables of a sweep, less any question that made sense at no point."""
    if "verdict" not in variables:
        return variables
    asked = (variables["verdict"][1] != "").any(axis=0)
    return {
        name: (dims, values[..., asked] if dims[-1] == "threat" else values)
        for name, (dims, values) in variables.items()
    }


def _answer(finding: Finding | None, attack: Attack | None) -> dict[str, Any]:
    """A risk is 0 only under a safe verdict. Where nothing was settled it is unknown."""
    otherwise = 0.0 if finding and finding.safe else math.nan
    remedy = finding.best_remedy() if finding and attack else None
    return {
        "verdict": finding.verdict if finding else "",
        "headline": finding.headline if finding else "",
        "attack": attack.who if attack else "",
        "harm": attack.harm if attack else otherwise,
        "harm_error": attack.harm_error if attack else otherwise,
        "attacker_gain": attack.gain if attack else otherwise,
        "attacker_gain_error": attack.total_gain.error if attack else otherwise,
        "remedy": remedy.action if remedy else "",
        "removed": remedy.removed if remedy and remedy.removed is not None else math.nan,
    }
