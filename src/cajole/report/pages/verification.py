"""The page of a certificate's check."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cajole.auditing.units import number
from cajole.report.page import Page, Section, Table, Verdict
from cajole.report.pages.setting import reading_notes

if TYPE_CHECKING:
    from cajole.payments.finite.certificates import Certificate
    from cajole.payments.finite.verification import Check, Verification

DIGITS = 8


def page(verification: Verification) -> Page:
    game = verification.certificate.game
    failures_first = sorted(verification.checks, key=lambda check: (check.holds, check.exactly))
    checks = Table(["", "statement"], [[_mark(check), check.statement] for check in failures_first])
    sections = [Section("evidence", "Checks, in rational arithmetic", [checks])]
    if verification.valid:
        sections.insert(0, Section("outcome", "What is proved", [_bounds(verification.certificate)]))
    sections.append(reading_notes(game))
    title = f"Certificate for {game.title or 'a game'} ({' x '.join(map(str, game.shape))})"
    return Page(title, sections, _verdict(verification))


def _verdict(verification: Verification) -> Verdict:
    if not verification.valid:
        return Verdict("invalid", verification.conclusion, "danger")
    is_settled = verification.exact and verification.certificate.verdict != "unknown"
    return Verdict("valid", verification.conclusion, "safe" if is_settled else "caution")


def _mark(check: Check) -> str:
    if check.exactly:
        return "holds"
    return "up to tolerance" if check.nearly else "FAILS"


def _bounds(certificate: Certificate) -> Table:
    rows = [
        [name, *(number(float(bound.value), DIGITS) for bound in (claims.lowest, claims.guaranteed, claims.upper))]
        for name, claims in zip(certificate.game.players, certificate.players, strict=True)
    ]
    notes = []
    if certificate.cap is not None:
        notes.append(f"Each payment is capped at {number(float(certificate.cap))}.")
    if certificate.payers != certificate.game.players:
        notes.append(f"Who may pay: {', '.join(certificate.payers) or 'nobody'}.")
    if certificate.game.error is not None:
        notes.append("The bounds hold for every table within the error of the payoffs.")
    return Table(["player", "unpaid, at least", "her policy guarantees", "no policy passes"], rows, " ".join(notes))
