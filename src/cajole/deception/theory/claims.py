"""What a solution asserts, in sentences, and how well each is known."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.claims import DECEPTION_PAPER, Basis, Claim
from cajole.auditing.estimate import ROUNDING
from cajole.auditing.units import spoken
from cajole.deception.theory.error_law import CRITICAL_DECAY
from cajole.deception.theory.sensitivity import Sensitivity
from cajole.equilibria.continuous.monotone import Monotonicity
from cajole.leaks.gains import Regulator
from cajole.leaks.leak import Leak

if TYPE_CHECKING:
    from cajole.deception.theory.solution import DeceptionSolution

SAME_POINT = 1e-3
"""A rest point within this share of the quoted accuracy of an equilibrium is said to lie on it."""
OFFSETS_TO_SETTLE = 10
"""Steps of 1 / (round + offset) fall like 1 / round, as the error law assumes, only after so many offsets."""
NO_DECAY = 1e-6
"""A slower decay is that along a continuum of equilibria, where the error does not fall at all."""


def equilibrium_claims(solution: "DeceptionSolution") -> Iterator[Claim]:
    """That the equilibria shown are equilibria, and whether they are all; or why none is shown."""
    equilibria = solution.equilibria
    if equilibria.reason:
        yield Claim(_basis(equilibria.complete), equilibria.reason)
        return
    if equilibria.proved:
        yield Claim("proved", "Each cost is convex in its player's own action, so nobody gains by leaving Nash.")
    else:
        text = "A search of each player's whole set, bounds and jumps included, found no better reply to Nash."
        yield Claim("estimated", text)
    if equilibria.complete:
        yield Claim("proved", "The costs are quadratic, and the game has no Nash equilibrium apart from those shown.")
    else:
        text = "Starts at many scales and all over the sets led to no Nash equilibrium apart from those shown."
        yield Claim("estimated", f"{text} A search cannot rule one out.")


def leak_claims(solution: "DeceptionSolution") -> Iterator[Claim]:
    """What each leak does when it is weak, and where any regulator rests."""
    for leak, gain, theory in zip(solution.theory.leaks, solution.gains, solution.leaks, strict=False):
        if isinstance(leak.gain, Regulator):
            capped = min(abs(gain - leak.gain.lowest), abs(gain - leak.gain.highest)) < ROUNDING
            where = "a limit, short of its target" if capped else "where it meets its target"
            yield Claim("estimated", f"The regulator of {leak.label} rests at the strength {gain:.5g}, {where}.")
        basis, text = _first_order(solution, leak, theory.sensitivity)
        yield Claim(basis, f"{leak.label}: {text}", DECEPTION_PAPER)


def accuracy_claims(solution: "DeceptionSolution") -> Iterator[Claim]:
    """How near the equilibrium learners come, and how soon."""
    law, rests, accuracy = solution.error_law, solution.rests, solution.accuracy
    target, name = (solution.deceptive, "deceptive") if solution.gains else (solution.nash, "Nash")
    if target and rests and rests.converged[0]:
        distance = float(np.linalg.norm(rests.actions[0] - target.actions))
        where = f"{spoken(distance)} from" if distance > SAME_POINT * accuracy else "on"
        leaving = "" if rests.stable[0] else " Learners do not stay there."
        yield Claim("estimated", f"The rest point lies {where} the {name} equilibrium.{leaving}")
    if law and law.decay > CRITICAL_DECAY:
        rounds = max(law.rounds_for(accuracy), OFFSETS_TO_SETTLE * law.offset, 1)
        yield Claim(
            "estimated",
            f"After k rounds, for large k, the mean squared distance from the rest point is "
            f"{spoken(law.mean_square(1))} / k. Coming within {spoken(accuracy)} takes about {spoken(rounds)} rounds.",
        )
    elif law and law.decay > NO_DECAY:
        text = f"The steps are short for this game: the error falls only like k^-{law.decay:.2g} in k rounds."
        yield Claim("estimated", text)
    if solution.constants and (bounds := solution.bounds or solution.sharp_bounds):
        text = "Theorem 1 bounds the mean squared error of the paper's learner, in the limit, by "
        text += f"{spoken(bounds.floor)}."
        if bounds.vacuous:
            text += f" That is vacuous: no squared distance in the sets is above {spoken(bounds.diameter**2)}."
        yield Claim(_basis(solution.constants.exact), text, DECEPTION_PAPER)
        radius, rounds = bounds.budget(accuracy**2)
        text = f"Corollary 1 asks for a radius of {radius:.2g} and {rounds:.2g} rounds"
        yield Claim("estimated", f"To guarantee an error of {spoken(accuracy)}, {text}.", DECEPTION_PAPER)


def monotonicity_claims(solution: "DeceptionSolution") -> Iterator[Claim]:
    """Whether learners reach their equilibrium from anywhere."""
    if not (constants := solution.constants):
        return
    yield _monotone("The game", constants.honest)
    if not solution.deceptive:
        return
    yield _monotone("The deceived game", constants.deceived)
    if constants.honest.holds and constants.honest.modulus > 0:
        verdict = "holds" if constants.margin > 0 else "fails"
        text = f"The paper's condition (13) {verdict}, with a margin of {spoken(constants.margin)}."
        if constants.margin <= 0 and constants.deceived.holds:
            text += " It is only sufficient, and the answer stands."
        yield Claim(_basis(constants.exact), text, DECEPTION_PAPER)


def omission_claims(solution: "DeceptionSolution") -> Iterator[Claim]:
    """What was not judged, and why."""
    return (Claim("unknown", f"Left out: {omission}.") for omission in solution.omitted)


def _first_order(solution: "DeceptionSolution", leak: Leak, slopes: Sensitivity) -> tuple[Basis, str]:
    benefits, basis = -solution.theory.game.signs * slopes.objectives, _basis(solution.traced)
    if slopes.immune:
        rest = "nor does a matrix" if slopes.immune_to_matrices else "though another leak or a matrix may"
        return basis, f"With small tests, no strength makes Nash cease to be an equilibrium, {rest} (Theorem 2)."
    if slopes.immune is None:
        return (
            "unknown",
            f"It changes no slope that {leak.victim} feels at Nash, but tests may reach a kink or a jump.",
        )
    if np.isnan(benefits).any():
        return "estimated", "Any strength makes the equilibrium leap along its continuum, so it has no slope."
    if not slopes.actions.any():
        return basis, f"A limit or a kink holds {leak.victim} in place against a weak echo."
    to_deceiver, to_victim = (spoken(benefits[player]) for player in solution.theory.ends(leak))
    text = f"Each unit of a small strength is worth {to_deceiver} to {leak.deceiver} and {to_victim} to {leak.victim}"
    side = " A limit only just binds, so this may hold for one sign only." if slopes.one_sided else ""
    return basis, f"{text} (Theorem 3).{side}"


def _monotone(subject: str, found: Monotonicity) -> Claim:
    if found.holds:
        how = f" (modulus {spoken(found.modulus)})"
        if found.modulus <= 0:
            how = ", once each player's cost has a suitable weight, which the paper's bounds do not allow"
        where = "" if found.exact else " wherever the search looked"
        text = f"is strongly monotone{where}{how}. Learners then approach one equilibrium from anywhere."
    elif found.weak:
        text = "is monotone but flat in some direction, as with plants that can stand in for each other."
    else:
        text = "was not found to be monotone over its sets, so any guarantee is local."
    return Claim(_basis(found.exact and (found.holds or found.weak)), f"{subject} {text}", DECEPTION_PAPER)


def _basis(exact: bool) -> Basis:
    return "proved" if exact else "estimated"
