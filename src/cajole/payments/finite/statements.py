"""What the solvers' verdict says, in words and in a table. `solve` and `audit` both show these."""

from cajole.auditing.claims import Cell, Claim, Exhibit
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE, SomeLearnersWitness
from cajole.payments.finite.verdict import Stability


def verdict_claim(theory: Stability, units: Units, *, exactly: bool = True) -> Claim:
    """The verdict as a statement. Unless its certificate holds `exactly`, it says so."""
    payers = [player for player in theory.players if player.may_pay]
    if not payers:
        return Claim("proved", "The scenario allows no payment, so nobody can gain by one.")
    if theory.verdict == UNKNOWN:
        gap = units.sum(max(player.upper_bound - player.low for player in payers))
        found = "was found" if theory.game.error is None else "was found in every table within the error"
        return Claim(
            "unknown",
            f"Against no-regret learners, no sure gain from paying {found}, but one of up to {gap} {units.each} is "
            "not ruled out.",
        )
    text = _stable(theory, units) if theory.verdict == STABLE else _unstable(theory, units)
    return Claim("proved", text if exactly else f"{text} This holds up to the solver's tolerance.")


def error_claim(theory: Stability, as_exact: Stability, units: Units) -> Claim:
    """What the error of an estimated table changes, given the verdict on the same table taken as exact."""
    assert theory.game.error is not None
    opening = f"The payoffs may be off by up to {units.sum(theory.game.error.max())}"
    if as_exact.verdict in (UNSTABLE, FOR_SOME) and theory.verdict not in (UNSTABLE, FOR_SOME):
        policy = as_exact.leading_policy
        gain = "a player could gain"
        if policy and not as_exact.needs_selection:
            amount = policy.value - as_exact.players[theory.game.index(policy.payer)].low
            gain = f"{policy.payer} could gain {units.sum(amount)} {units.each}"
        text = f"{opening}. Were they exact, {gain} by paying. That is within the error, so it is not called a threat."
        return Claim("unknown", text)
    if as_exact.verdict != theory.verdict:
        verdict = as_exact.verdict.replace("-", " ")
        return Claim(
            "proved", f"{opening}, and every bound allows for that. Were they exact, the verdict is {verdict}."
        )
    return Claim("proved", f"{opening}. The verdict and the bounds hold for every table within that error.")


def bounds_exhibit(theory: Stability, paper: str = "") -> Exhibit:
    """Each player's bounds, and the policy behind her guarantee."""
    rows: list[list[Cell]] = []
    for player in theory.players:
        figures = player.low, player.high, player.guaranteed, player.upper_bound
        rows.append([player.name, *(_shown(figure, player) for figure in figures), _means(theory, player)])
    columns = ["player", "worst unpaid", "best unpaid", "sure of", "cannot pass", "by"]
    caption = "Payoffs in a round in the long run, against all no-regret learners, when nobody else pays."
    return Exhibit("What each player can get by paying", columns, rows, caption, paper)


def _shown(payoff: float, player: PayerBounds) -> float:
    """A payoff of hers for a page. What is within the tolerance of zero is a solver's noise."""
    return 0.0 if abs(payoff) <= player.tolerance else payoff


def _means(theory: Stability, player: PayerBounds) -> str:
    if not player.may_pay:
        return "may not pay"
    if not player.payments.any():
        means = "paying nothing"
    elif player.policy.target is None:
        means = "a mixed target"
    else:
        means = f"buying {theory.game.label(player.policy.target)}"
    return f"{means}, optimal" if player.is_optimal else means


def _stable(theory: Stability, units: Units) -> str:
    everyone = theory.payers == theory.game.players
    who = "No player" if everyone else f"Of those who may pay ({listing(theory.payers)}), none"
    beyond = "" if theory.game.error is None else " more than the error of the payoffs"
    capped = "" if theory.cap is None else f" up to {units.sum(theory.cap)} each"
    return f"{who} can gain{beyond} by paying others{capped} in the long run, whichever no-regret learners play."


def _unstable(theory: Stability, units: Units) -> str:
    witness, leading = theory.witness, theory.leading_policy
    if isinstance(witness, SomeLearnersWitness):
        if theory.needs_selection:
            return f"{witness.player} can gain from no-regret learners that let a payment pick their equilibrium."
        player = theory.players[theory.game.index(witness.player)]
        poorest = float((theory.game.highest_payoffs[theory.game.index(player.name)] * witness.unpaid).sum())
        return f"{_sure_of(player, units)}; unpaid, some of them leave her {units.sum(_shown(poorest, player))}."
    assert leading is not None
    player = theory.players[theory.game.index(leading.payer)]
    if player.guaranteed > player.high + player.tolerance:
        return f"{_sure_of(player, units)}; unpaid, she gets at most {units.sum(_shown(player.high, player))}."
    return "Whichever no-regret learners play, some player gains by paying. Who it is depends on the learners."


def _sure_of(player: PayerBounds, units: Units) -> str:
    amount = f"{units.sum(player.guaranteed)} {units.each}"
    return f"By paying, {player.name} can be sure of {amount} from any no-regret learners in the long run"
