"""The page of a certificate's check."""

from cajole.payments.finite.certificates import ALLOWANCE, Verification
from cajole.report.page import Page, Section, Table, Verdict, number


def page(verification: Verification) -> Page:
    certificate = verification.certificate
    game = certificate.game
    checks = sorted(verification.checks, key=lambda check: (check.holds, check.exactly))
    rows = [["holds" if c.exactly else "up to tolerance" if c.nearly else "FAILS", c.statement] for c in checks]
    sections = [Section("evidence", "Checks, in rational arithmetic", [Table(["", "statement"], rows)])]
    if verification.valid:
        bounds = [
            [name, *(number(float(bound.value), 8) for bound in (each.lowest, each.guaranteed, each.upper))]
            for name, each in zip(game.players, certificate.players, strict=True)
        ]
        cap = "" if certificate.cap is None else f"Each payment is capped at {number(float(certificate.cap))}."
        table = Table(["player", "unpaid, at least", "her policy guarantees", "no policy passes"], bounds, cap)
        sections.insert(0, Section("outcome", "What is proved", [table]))
    title = f"Certificate for {game.title or 'a game'} ({' x '.join(map(str, game.shape))})"
    return Page(title, sections, _verdict(verification))


def _verdict(verification: Verification) -> Verdict:
    certificate = verification.certificate
    claim = f"the verdict '{certificate.verdict}'{', if payments select the equilibrium' * certificate.needs_selection}"
    if not certificate.intact and sum(not check.holds for check in verification.checks) == 1:
        return Verdict("invalid", "This certificate was edited after it was written.", "danger")
    if not verification.valid:
        return Verdict("invalid", f"This certificate does not prove {claim}.", "danger")
    if certificate.verdict == "unknown":
        return Verdict("valid", "The bounds hold exactly. They leave open whether the game is stable.", "caution")
    if verification.exact:
        return Verdict("valid", f"This certificate proves {claim}, exactly.", "safe")
    sentence = f"This certificate shows {claim}, up to tolerance: {float(ALLOWANCE):g} of each player's payoff range."
    return Verdict("valid", sentence, "caution")
