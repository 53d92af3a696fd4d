"""The page of a detection."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.claims import Claim
from cajole.auditing.units import number, with_error
from cajole.report.page import Block, Page, Section, Table, Verdict

if TYPE_CHECKING:
    from cajole.deception.detection.result import Detection, Following

NAMES_IN_VERDICT = 3


def page(result: Detection) -> Page:
    sections = [
        Section("outcome", "What it costs", _price(result)),
        Section("steering", "Who follows the dither (your random tests)", _steering(result)),
        Section("evidence", "Evidence", _evidence(result)),
        Section("defences", "What to do", _advice(result)),
        Section("assumptions", "What this rests on", result.claims),
        Section("assumptions", "How the log was read", list(result.notes)),
    ]
    title = f"Detection over {_counted(result.rounds, 'round')}"
    if result.blocks:
        title += f" in {_counted(result.blocks, 'block')}"
    return Page(title, sections, _verdict(result))


def _verdict(result: Detection) -> Verdict:
    rang = f"The alarm rang in round {result.first_alarm_round:,}" if result.alarm else "No alarm rang"
    if result.first_alarm_at:
        rang += f" ({result.first_alarm_at})"
    match result.verdict:
        case "unreliable":
            kinds = " and ".join(flaw.kind for flaw in result.flaws if flaw.kind != "decoy played")
            cause = f"The {result.probe} is {kinds}" if kinds else "The decoys were played"
            reading = (
                "the alarm that rang is no evidence against anyone" if result.alarm else "its silence clears nobody"
            )
            return Verdict(result.verdict, f"{cause}, so this log cannot show a coupling, and {reading}.", "caution")
        case "alarm":
            sentence = (
                f"{rang}: {_finding(result)}. This holds only if you randomised the {result.probe} yourself, and it "
                "shows correlation, not intent."
            )
            return Verdict(result.verdict, sentence, "danger")
        case "follows late":
            found, lag = result.lagged[0]
            sentence = (
                f"{rang}, but {_follower(result, [found])} follows the {result.probe} "
                f"{_counted(lag.rounds, result.round_word)} late, with a {_effect(result)} of size "
                f"{number(lag.size, 3)}. Anyone who answers your last action does that, with no leak."
            )
            return Verdict(result.verdict, sentence, "caution")
        case "too short":
            tested = "refreshed rounds" if result.method == "decoys" else f"{result.round_word}s"
            sentence = f"{rang}, but the {tested} ({result.tested:,}) are too few to be sure of seeing any deception."
            return Verdict(result.verdict, sentence, "caution")
    if not result.smallest:
        return Verdict("silent", f"{rang}. What was watched stood still, so any {_effect(result)} would show.", "safe")
    shown = f"This log would very likely have shown a {_effect(result)} of size {number(result.smallest, 2)} or more"
    return Verdict("silent", f"{rang}. {shown}; a weaker one may have gone unseen.", "safe")


def _finding(result: Detection) -> str:
    caught = [found for found in _ranked(result) if found.alarm]
    sizes = [found.size for found in caught if found.is_measured]
    extent = "too noisy to measure yet"
    if sizes:
        extent = f"{'of size up to' if len(caught) > 1 else 'of size'} {number(max(sizes), 3)}"
    if result.method == "decoys":
        return f"the cost follows dithers that were never played, with a pull {extent}"
    sentence = f"{_follower(result, caught)} follows the dither, with a coupling {extent}"
    if all(delays := [found.delay or 0 for found in caught]):
        sentence += (
            f", but only from {_counted(min(delays), 'round')} after each switch, when anyone could have seen it"
        )
    return sentence


def _follower(result: Detection, caught: list[Following]) -> str:
    if result.method == "decoys":
        return "the cost"
    names = "; ".join(found.name for found in caught[:NAMES_IN_VERDICT])
    if len(caught) > NAMES_IN_VERDICT:
        names += f" and {len(caught) - NAMES_IN_VERDICT} more"
    return f"the play of {names}"


def _price(result: Detection) -> list[Block]:
    if result.flaws:
        return []
    if not (price := result.price):
        return [Claim("unknown", "The log cannot say. Give the game (--game) to price it.")] if result.alarm else []
    if math.isnan(price.loss):
        return [Claim("unknown", "No stable equilibrium was found under this estimate, so it has no price.")]
    lead = "If it lasts undefended" if result.alarm else "Were the estimate real, and no alarm says that it is"
    text = (
        f"{lead}, {price.victim} ends up {'worse' if price.loss >= 0 else 'better'} off by "
        f"{with_error(abs(price.loss), price.standard_error)} a round than at Nash ({number(price.nash)})."
    )
    gains = sorted(price.gains.items(), key=lambda item: -item[1])
    rows = [[name, number(gain, 3, signed=True)] for name, gain in gains]
    return [Claim("estimated", text), *([Table(["rival", "gain a round"], rows)] if rows else [])]


def _steering(result: Detection) -> list[Block]:
    rows = []
    for found in _ranked(result):
        intervals, errors = result.interval(found), found.standard_errors
        for (row, column), slope in np.ndenumerate(found.slopes):
            ends = " to ".join(number(end, 3) for end in intervals[row, column]) if np.isfinite(slope) else "-"
            rows.append(
                [found.responses[row], result.dithers[column], with_error(float(slope), errors.item(row, column)), ends]
            )
    meaning = f"How far each action moves within the {result.round_word}, for each unit of the victim's dither."
    if result.method == "decoys":
        meaning = "What following her dither adds to the slope that the victim sees. Decoys cannot say who does it."
    if result.flaws:
        meaning = f"With this {result.probe} these are mere correlations, and show no following."
    effect = "slope" if result.flaws else _effect(result)
    blocks: list[Block] = [
        Table(["column", "follows", effect, f"{100 * (1 - result.alpha):.6g}% interval"], rows, meaning)
    ]
    late = [
        [
            found.responses[row],
            result.dithers[column],
            str(lag.rounds),
            with_error(slope, lag.standard_errors.item(row, column)),
        ]
        for found, lag in result.lagged
        for (row, column), slope in np.ndenumerate(lag.slopes)
    ]
    if late:
        caption = "Following at a lag rings no alarm, and does not steer a learner who draws each dither afresh."
        blocks.append(Table(["column", "follows", f"{result.round_word}s late", effect], late, caption))
    return blocks


def _evidence(result: Detection) -> list[Block]:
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
        f"visible rings it about {result.power:.0%} of the time. Intervals and p-values need a log of a preset length."
    )
    columns = ["watched", "alarm in round", "log evidence", "fixed-horizon p", "smallest visible"]
    blocks: list[Block] = [Table(columns, rows, caption)]
    if result.difference:
        chance = _chance(result.difference.p_value)
        blocks.append(f"Gradient estimates in refreshed rounds against the others, at a fixed horizon: p {chance}.")
    return blocks


def _advice(result: Detection) -> list[Block]:
    if result.flaws:
        return list(dict.fromkeys(flaw.remedy for flaw in result.flaws))
    if not result.alarm:
        return []
    if all(found.delay for found in result.findings if found.alarm):
        return ["Switch before rivals can answer, by drawing a dither for each round. An answer biases a longer block."]
    return [
        "Draw the dither again just before playing it, in every round (the defence 'refresh'). Then look for the "
        "leak: a shared seed rings the alarm too, and so does a rival who moves after seeing you play."
    ]


def _ranked(result: Detection) -> list[Following]:
    return sorted(result.findings, key=lambda found: (not found.alarm, -found.log_evidence[-1]))


def _effect(result: Detection) -> str:
    return "coupling" if result.method == "suspects" else "pull"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def _chance(p_value: float) -> str:
    return "< 1e-12" if p_value < 1e-12 else number(p_value, 2)
