"""The figures of an audit: those of each of its findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cajole.report.figures.auctions import auction_payments
from cajole.report.figures.canvas import Chart
from cajole.report.figures.deception_audit import dither_deception
from cajole.report.figures.finite import table_payments
from cajole.report.figures.market_payments import market_payments
from cajole.report.figures.replies import reply_deception

if TYPE_CHECKING:
    from cajole.auditing.result import Audit

_BY_KIND: dict[str, Callable[[Any], Iterator[Chart]]] = {
    "table_payments": table_payments,
    "auction_payments": auction_payments,
    "market_payments": market_payments,
    "dither": dither_deception,
    "replies": reply_deception,
}


def audit(result: Audit) -> Iterator[Chart]:
    for finding in result.findings.values():
        if finding.kind in _BY_KIND:
            for chart in _BY_KIND[finding.kind](finding):
                # The outcome is the first screen, which has no room for figures.
                yield replace(chart, topic="steering" if chart.topic == "outcome" else chart.topic, section=finding.by)
