"""The paper's theorems and constants in brief, for an audit's appendix. `solve` gives them in full."""

from cajole.auditing.claims import DECEPTION_PAPER, Cell, Claim, Exhibit
from cajole.auditing.units import spoken
from cajole.deception.audit.finding import DeceptionFinding
from cajole.deception.theory.sensitivity import Sensitivity
from cajole.errors import listing

SITUATIONS = {"nash": "honest play", "stated": "the stated leaks", "worst_case": "the worst pair"}


def theory_claims(finding: DeceptionFinding) -> list[Claim]:
    """Where learners are guaranteed to reach the equilibrium."""
    if finding.missing_theory:
        return []
    if not finding.guarantee:
        return [Claim("unknown", "The constants of a game this large are left to cajole solve.", DECEPTION_PAPER)]
    claims, exact = [], bool(finding.theory and finding.theory.constants and finding.theory.constants.exact)
    where = {
        kind: listing([SITUATIONS[name] for name, found in finding.guarantee.items() if found == kind], "and")
        for kind in ("global", "local")
    }
    if where["global"]:
        text = (
            f"Under {where['global']}, learners reach the one equilibrium from any start, since the game is monotone "
            "once each player's payoff is suitably weighted."
        )
        claims.append(Claim("proved" if exact else "estimated", text, DECEPTION_PAPER))
    if where["local"]:
        text = (
            f"Under {where['local']}, the guarantee is local: the game was not found strongly monotone, so learners "
            "that start far from the equilibrium may end elsewhere."
        )
        claims.append(Claim("unknown", text, DECEPTION_PAPER))
    return claims


def theory_exhibits(finding: DeceptionFinding) -> list[Exhibit]:
    """The constants for the first stated leak, or else for the worst pair."""
    theory = finding.theory
    if not (theory and theory.leaks and theory.constants):
        return []
    constants, bounds, first = theory.constants, theory.bounds or theory.sharp_bounds, theory.leaks[0]
    leak = theory.theory.leaks[0]
    deceiver, _ = theory.theory.ends(leak)
    slope = -finding.scenario.game.signs[deceiver] * first.sensitivity.objectives[deceiver]
    rows: list[list[Cell]] = [
        ["modulus with no weights, honest", spoken(constants.honest.modulus)],
        ["modulus with no weights, deceived", spoken(constants.deceived.modulus)],
        ["condition (13)", f"{'holds' if constants.margin > 0 else 'fails'}, by {spoken(abs(constants.margin))}"],
        ["strength that leaves the deceiver no room", spoken(first.feasible)],
        ["Theorem 2: a weak echo moves the equilibrium", _is_moved(first.sensitivity)],
        ["Theorem 3: her gain for each unit of a weak echo", spoken(slope)],
    ]
    if bounds:
        floor = f"at most {spoken(bounds.floor)}{', which is vacuous' if bounds.vacuous else ''}"
        rows += [
            ["(18): shift of the equilibrium", f"at most {spoken(bounds.shift)}"],
            ["Theorem 1: squared error", floor],
        ]
    caption = f"The constants are {'exact' if constants.exact else 'estimated by a search'}."
    return [Exhibit(f"The paper's results for {leak.label}", ["result", "value"], rows, caption, DECEPTION_PAPER)]


def _is_moved(sensitivity: Sensitivity) -> str:
    """A push that is not zero still moves nobody whom a limit holds, and at a kink one of zero proves nothing."""
    if sensitivity.immune is None:
        return "not known"
    return "yes" if not sensitivity.immune and sensitivity.actions.any() else "no"
