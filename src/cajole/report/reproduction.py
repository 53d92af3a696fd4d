"""The papers recomputed, drawn and tabulated."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from cajole import progress
from cajole.engine.threads import Hardware
from cajole.errors import InputError, choose
from cajole.files.tables import write_csv
from cajole.papers import bidding, deception, payments, pricing
from cajole.papers.findings import Comparison, Correction, Findings
from cajole.report.figures.canvas import Canvas
from cajole.report.figures.papers import panels
from cajole.report.figures.style import Sheet, styled
from cajole.report.html import write_report
from cajole.results import Result, check_writable, writing

# The names of each paper's figures are needed before any work, to refuse to overwrite them.
_FIGURES = {
    "deception": ("figure-2", "figure-3", "rates"),
    "payments": ("figure-2-hedge", "figure-2-perturbed-leader", "figure-2-linear-weights"),
    "pricing": ("collusion",),
    "bidding": ("bids",),
}
_PAPERS = {"deception": deception, "payments": payments, "pricing": pricing, "bidding": bidding}
_NUMBERS, _CLAIMS, _PAGE = "numbers.csv", "claims.csv", "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    """The papers, recomputed.

    Attributes:
        findings: By paper, its numbers beside ours, its corrections, and the arrays of its figures.
        files: Those that were written.
    """

    findings: Mapping[str, Findings]
    files: Sequence[Path] = ()

    kind = "reproduction"

    @property
    def as_expected(self) -> bool:
        """Whether every stated number agrees and every counterexample is confirmed."""
        return all(found.as_expected for found in self.findings.values())

    def summary(self) -> dict[str, Any]:
        papers = {
            paper: {
                "paper": found.paper,
                "numbers": [{**asdict(row), "agrees": row.agrees} for row in found.comparisons],
                "claims": [asdict(row) for row in found.corrections],
            }
            for paper, found in self.findings.items()
        }
        return {"as_expected": self.as_expected, "papers": papers, "files": list(map(str, self.files))}


@progress.shown("Reproducing")
def reproduce_papers(
    paper: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> Reproduction:
    """Recompute the papers' figures and numbers, and set ours beside theirs.

    Args:
        paper: "deception", "payments", "pricing" (Calvano and others) or "bidding" (Banchio and Skrzypacz). By default
            all four.
        out: A folder for the figures, two tables and a page of all.
        threads: How many cores to use, by default all. It changes no result.
        overwrite: Whether to replace files that are there.

    Returns:
        What was found for each paper, and the files that were written.
    """
    figures = _FIGURES if paper is None else {paper: choose("paper", paper, _FIGURES)}
    hardware, files = Hardware(threads), []
    if out is not None:
        pictures = [f"{name}-{figure}.png" for name in figures for figure in figures[name]]
        files = _cleared(Path(out), [_PAGE, _NUMBERS, _CLAIMS, *pictures], overwrite)
    findings = {name: _PAPERS[name].reproduce(hardware) for name in figures}
    result = Reproduction(findings, files)
    if out is not None:
        _write_tables(result, Path(out), overwrite)
        _write_figures(result, Path(out), overwrite)
        command = " ".join(["cajole reproduce", *([paper] if paper else []), "--out", "DIR"])
        write_report(Reproduction(findings), Path(out, _PAGE), command=command, overwrite=overwrite)
    return result


def _cleared(folder: Path, names: Sequence[str], overwrite: bool) -> list[Path]:
    """The files' paths, once it is sure that each may be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as a folder: {error.strerror}. Choose another.") from None
    for name in names:
        check_writable(folder / name, overwrite=overwrite)
    return [folder / name for name in names]


def _write_tables(result: Reproduction, folder: Path, overwrite: bool) -> None:
    papers = result.to_json()["papers"]
    for name, table, columns in [
        (_NUMBERS, "numbers", [*(field.name for field in fields(Comparison)), "agrees"]),
        (_CLAIMS, "claims", [field.name for field in fields(Correction)]),
    ]:
        rows = [[paper, *map(row.get, columns)] for paper, found in papers.items() for row in found[table]]
        write_csv(folder / name, ["paper", *columns], rows, overwrite=overwrite)


def _write_figures(result: Reproduction, folder: Path, overwrite: bool) -> None:
    for paper, findings in result.findings.items():
        for name, charts in panels(paper, findings).items():
            with styled():
                sheet = Sheet(len(charts))
                for chart, ax in zip(charts, sheet.axes, strict=True):
                    chart.draw(Canvas(ax))
            with writing(folder / f"{name}.png", overwrite=overwrite) as draft:
                draft.write_bytes(sheet.encoded("png"))
