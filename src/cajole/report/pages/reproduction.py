"""The page of the papers, recomputed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cajole.auditing.units import number
from cajole.report.page import Page, Section, Table, Verdict

if TYPE_CHECKING:
    from cajole.papers.findings import Comparison, Correction
    from cajole.report.reproduction import Reproduction


def page(result: Reproduction) -> Page:
    papers = result.findings
    sections = [Section("outcome", f"The {name} paper", [f"{found.paper}."], name) for name, found in papers.items()]
    for name, found in papers.items():
        sections.append(Section("evidence", f"Numbers in the {name} paper", [*_numbers(found.comparisons)]))
    for name, found in papers.items():
        if found.corrections:
            heading = f"Claims in the {name} paper that need care"
            sections.append(Section("evidence", heading, [_claims(found.corrections)]))
    if result.files:
        names = ", ".join(file.name for file in result.files)
        sections.append(Section("assumptions", "Files", [f"In {result.files[0].parent}: {names}."]))
    return Page("The papers, recomputed", sections, _verdict(result))


def _verdict(result: Reproduction) -> Verdict:
    numbers = [row.agrees for found in result.findings.values() for row in found.comparisons]
    claims = [row.confirmed for found in result.findings.values() for row in found.corrections]
    sentence = f"{sum(numbers)} of {len(numbers)} stated numbers agree with ours within their tolerances."
    if claims:
        sentence += (
            f" For {len(claims)} claims or readings that need care, {sum(claims)} counterexamples were confirmed."
        )
    return Verdict("reproduced", sentence, "safe") if result.as_expected else Verdict("differs", sentence, "danger")


def _numbers(comparisons: Sequence[Comparison]) -> Iterator[Table | str]:
    notes = list(dict.fromkeys(row.reconstructed for row in comparisons if row.reconstructed))
    rows = [
        [
            row.source,
            row.quantity + (f" [{notes.index(row.reconstructed) + 1}]" if row.reconstructed else ""),
            number(row.stated),
            number(row.computed),
            number(row.tolerance, 2),
            "yes" if row.agrees else "NO",
        ]
        for row in comparisons
    ]
    yield Table(["where", "quantity", "stated", "ours", "tolerance", "agrees"], rows, whole=True)
    for mark, note in enumerate(notes, 1):
        yield f"[{mark}] We reconstructed {note}."


def _claims(corrections: Sequence[Correction]) -> Table:
    rows = [
        [
            row.source,
            row.claim,
            row.counterexample if row.confirmed else f"NOT CONFIRMED: {row.counterexample}",
            row.corrected,
            row.reconstructed,
        ]
        for row in corrections
    ]
    caption = "Each claim is in our words, and each counterexample was computed in this run."
    return Table(["where", "claim", "counterexample", "what holds", "we reconstructed"], rows, caption, whole=True)
