"""The page of a detection."""

import math

import numpy as np

from cajole.deception.detection.estimates import POWER
from cajole.deception.detection.result import Detection, Finding
from cajole.report.page import Claim, Page, Section, Table, Verdict, estimate, number

NAMES_IN_VERDICT = 3


def page(result: Detection) -> Page:
    sections = [
        Section("outcome", "What it costs", _price(result)),
        Section("steering", "Who follows the dither", _steering(result)),
        Section("evidence", "Evidence", _evidence(result)),
        Section("defences", "What to do", _advice(result)),
        Section("assumptions", "What this rests on", _assumptions(result)),
    ]
    title = f"Detection over {result.rounds:,} round{'s' * (result.rounds > 1)}"
    return Page(title, [section for section in sections if section.blocks], _verdict(result))


def _verdict(result: Detection) -> Verdict:
    rang = f"The alarm rang in round {result.first_alarm_round:,}" if result.alarm else "No alarm rang"
    if result.flaws:
        kinds = " and ".join(flaw.kind for flaw in result.flaws if flaw.kind != "decoy played")
        cause = f"the {_probe(result)} is {kinds}" if kinds else "the decoys were played"
        return Verdict("unreliable", f"{rang}, but {cause}, so neither an alarm nor silence can be trusted.", "caution")
    if result.alarm:
        return Verdict("alarm", f"{rang}: {_finding(result)}. This shows correlation, not intent.", "danger")
    smallest = max(found.smallest for found in result.findings)
    if math.isinf(smallest):
        few = f"the {'refreshed ' * (result.method == 'decoys')}rounds ({result.tested:,}) are too few"
        return Verdict("too short", f"{rang}, but {few} to be sure of seeing any deception.", "caution")
    if not smallest:
        return Verdict("silent", f"{rang}. What was watched stood still, so any {_effect(result)} would show.", "safe")
    shown = f"This log would very likely have shown a {_effect(result)} of size {number(smallest, 2)} or more"
    return Verdict("silent", f"{rang}. {shown}; a weaker one may have gone unseen.", "safe")


def _finding(result: Detection) -> str:
    caught = _ranked(result)[: sum(found.alarm for found in result.findings)]
    sizes = [found.size for found in caught if found.is_measured]
    strength = f"of size {'up to ' * (len(caught) > 1)}{number(max(sizes), 3)}" if sizes else "too noisy to measure yet"
    if result.method == "decoys":
        return f"the cost follows dithers that were never played, with a pull {strength}"
    names = "; ".join(found.name for found in caught[:NAMES_IN_VERDICT])
    names += f" and {len(caught) - NAMES_IN_VERDICT} more" * (len(caught) > NAMES_IN_VERDICT)
    return f"the play of {names} follows the dither, with a coupling {strength}"


def _price(result: Detection) -> list[str | Claim | Table]:
    if not (price := result.price):
        return [Claim("unknown", "The log cannot say. Give the game (--game) to price it.")] if result.alarm else []
    if math.isnan(price.loss):
        return [Claim("unknown", "No stable equilibrium was found under this estimate, so it has no price.")]
    lead = "If it lasts undefended" if result.alarm else "Were the estimate real, and no alarm says that it is"
    text = (
        f"{lead}, {price.victim} ends up {'worse' if price.loss >= 0 else 'better'} off by "
        f"{estimate(abs(price.loss), price.standard_error)} a round than at Nash ({number(price.nash)})."
    )
    rows = [
        [name, number(gain, 3, signed=True)] for name, gain in sorted(price.gains.items(), key=lambda item: -item[1])
    ]
    return [Claim("estimated", text), *([Table(["rival", "gain a round"], rows)] if rows else [])]


def _steering(result: Detection) -> list[str | Claim | Table]:
    rows = []
    for found in _ranked(result):
        intervals, errors = result.interval(found), found.standard_errors
        for (row, column), slope in np.ndenumerate(found.slopes):
            ends = " to ".join(number(end, 3) for end in intervals[row, column]) if np.isfinite(slope) else "-"
            rows.append(
                [found.responses[row], result.dithers[column], estimate(float(slope), errors.item(row, column)), ends]
            )
    meaning = (
        "How far each action moves for each unit that the victim probes."
        if result.method == "suspects"
        else "What following her dither adds to the slope that the victim sees. Decoys cannot say who does it."
    )
    return [Table(["column", "follows", _effect(result), f"{100 * (1 - result.alpha):.6g}% interval"], rows, meaning)]


def _evidence(result: Detection) -> list[str | Claim | Table]:
    rows = [
        [
            found.name,
            f"{found.first_alarm_round:,}" if found.alarm else "-",
            number(found.log_evidence[-1], 3),
            _chance(found.fixed_horizon.p_value),
            number(found.smallest if math.isfinite(found.smallest) else math.nan, 2),
        ]
        for found in _ranked(result)
    ]
    caption = (
        f"An alarm needs a log evidence of {number(result.threshold, 3)}. A {_effect(result)} as large as the smallest "
        f"visible rings it about {POWER:.0%} of the time. Intervals and p-values need a log of a preset length."
    )
    columns = ["test", "alarm in round", "log evidence", "fixed-horizon p", "smallest visible"]
    blocks: list[str | Claim | Table] = [Table(columns, rows, caption)]
    if result.difference:
        chance = _chance(result.difference.p_value)
        blocks.append(f"Gradient estimates in refreshed rounds against the others, at a fixed horizon: p {chance}.")
    return blocks


def _advice(result: Detection) -> list[str | Claim | Table]:
    if result.flaws:
        return ["Draw each dither afresh and uniformly on the sphere, from a source that nobody can guess. Log again."]
    if result.alarm:
        return [
            "Draw the dither again just before playing it, in every round (the defence 'refresh'). Then look for the "
            "leak: a shared seed rings the alarm too, and so does a rival who moves after seeing you play."
        ]
    return []


def _assumptions(result: Detection) -> list[str | Claim | Table]:
    if result.flaws:
        return [Claim("unknown", f"The guarantee is void ({flaw.kind}): {flaw.detail}.") for flaw in result.flaws]
    shared = f", for all {len(result.findings):,} suspects together" * (len(result.findings) > 1)
    unseen = (
        "Decoys see only a coupling that changes the victim's cost, and only a leak that comes before the refresh."
        if result.method == "decoys"
        else "A suspect who answers in a later round, or whose gain averages zero, is not seen."
    )
    return [
        Claim(
            "proved",
            f"If each {_probe(result)} is drawn afresh and uniformly on the sphere, honest play ever rings the alarm "
            f"with a chance of at most {100 * result.alpha:.6g}%{shared}, however often it is checked.",
        ),
        Claim(
            "estimated", f"No sign was found that the {_probe(result)} is periodic, dependent, off centre or uneven."
        ),
        Claim("unknown", unseen),
    ]


def _ranked(result: Detection) -> list[Finding]:
    return sorted(result.findings, key=lambda found: (not found.alarm, -found.log_evidence[-1]))


def _effect(result: Detection) -> str:
    return "coupling" if result.method == "suspects" else "pull"


def _probe(result: Detection) -> str:
    return "dither" if result.method == "suspects" else "decoy"


def _chance(p_value: float) -> str:
    return "< 1e-12" if p_value < 1e-12 else number(p_value, 2)
