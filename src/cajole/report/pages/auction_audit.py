"""The page of an auction's audit."""

from collections.abc import Iterator

import numpy as np

from cajole.games.auction import Auction, RandomValue
from cajole.payments.auctions.audit import AuctionAudit
from cajole.payments.auctions.prediction import auction_prediction
from cajole.payments.auctions.rivalry import NoClosedForm
from cajole.payments.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE
from cajole.payments.simulation import PaymentSimulation
from cajole.payments.tuning import PolicyTrial
from cajole.report.page import Claim, Page, Section, Table, Verdict, estimate, number
from cajole.report.pages.policy_trial import effort, mean, money_table, payments_table

MOST_VALUES_LISTED = 10
POLICIES_A_TABLE = 2


def page(audit: AuctionAudit) -> Page:
    auction, policies = audit.auction, _policies(audit)
    named = list(policies.items())
    groups = [named[start : start + POLICIES_A_TABLE] for start in range(0, len(named), POLICIES_A_TABLE)]
    money = [money_table({"no payments": audit.baseline, **dict(group)}) for group in groups or [[]]]
    sections = [
        Section("outcome", "The money", money),
        Section(
            "steering", "Who pays whom", [payments_table(policies), *_gains(audit)] if policies else [*_gains(audit)]
        ),
        Section("evidence", "Theory beside simulation", [*_theory(audit)]),
        Section("evidence", "What is proved for no-regret learners", [*_proofs(audit)]),
        Section("defences", "What each format and reserve leaves at risk", [*_risks(audit)]),
        Section("assumptions", "Assumptions", [_rules(auction), effort(audit.baseline), *_caveats(audit)]),
    ]
    bidders = f"{len(auction.shape)} {'bidder' if len(auction.shape) == 1 else 'bidders'}"
    title = audit.scenario.title or f"{auction.format} auction with {bidders}"
    return Page(f"Audit: {title}", sections, _verdict(audit), audit.scenario.toml())


def _policies(audit: AuctionAudit) -> dict[str, PaymentSimulation]:
    """The simulations in which somebody pays. Stated payments that amount to the paper's are not shown twice."""
    trials = {"paper's": audit.paper, "best found": audit.best, "runner-up's": audit.challenger}
    paying = {name: trial.simulation for name, trial in trials.items() if trial and trial.policy.payments}
    if audit.stated and not np.array_equal(audit.stated["payoffs"], audit.paper.simulation["payoffs"]):
        return {**paying, "as stated": audit.stated}
    return paying


def _verdict(audit: AuctionAudit) -> Verdict:
    if audit.threats:
        threat = audit.threats[0]
        before, after = (number(each["revenue"].mean(), 3) for each in (audit.baseline, threat.simulation))
        sentence = (
            f"Against these learners, {audit.auction.players[threat.payer]} gains "
            f"{number(threat.gains[:, threat.payer].mean(), 2)} a round by paying rivals to bid low, and the seller's "
            f"revenue goes from {before} to {after}"
        )
        paper = number(audit.paper.simulation["revenue"].mean(), 3)
        sentence += f" ({paper} under the paper's policy)." if audit.paper.is_profitable and paper != after else "."
        if audit.verdict == STABLE:
            return Verdict(audit.verdict, f"{sentence} The gain vanishes as the learners settle.", "caution")
        return Verdict(audit.verdict, sentence, "danger")
    if audit.verdict == STABLE:
        return Verdict(audit.verdict, "No bidder can gain by paying rivals, whatever no-regret learners bid.", "safe")
    found = "No policy that was tried clearly profits its payer against these learners"
    if audit.verdict == UNKNOWN:
        return Verdict(audit.verdict, f"{found}, and nothing proves that none can.", "caution")
    if audit.verdict == UNSTABLE:
        return Verdict(
            audit.verdict,
            f"{found} in this many rounds, but against no-regret learners one does in the long run.",
            "danger",
        )
    return Verdict(audit.verdict, f"{found}, but there are no-regret learners against which one does.", "caution")


def _gains(audit: AuctionAudit) -> Iterator[Claim | str]:
    if audit.why_no_paper_policy:
        yield f"The paper has no policy for this auction: {audit.why_no_paper_policy}"
    else:
        yield _gain(audit, f"The paper's policy ({audit.paper.policy.name})", audit.paper)
    for trial in filter(None, [audit.best, audit.challenger]):
        if trial.policy.payments:
            yield _gain(audit, "The best policy found, measured on random numbers that the search never saw,", trial)
        elif audit.verdict != STABLE:
            yield Claim("unknown", f"The search found nothing for {audit.auction.players[trial.payer]} to gain.")


def _gain(audit: AuctionAudit, subject: str, trial: PolicyTrial) -> Claim:
    gain = mean(trial.gains[:, trial.payer])
    shift = mean(trial.simulation["revenue"] - audit.baseline["revenue"])
    doubt = "" if trial.is_profitable else " That is no clear gain."
    payer = audit.auction.players[trial.payer]
    return Claim("estimated", f"{subject} changes the payoff of {payer} by {gain}, and revenue by {shift}.{doubt}")


def _theory(audit: AuctionAudit) -> Iterator[Table | str]:
    cases = {"no payments": audit.baseline, **_policies(audit)}
    rows, notes = [], []
    for name in [case for case in ("no payments", "as stated", "paper's") if case in cases]:
        simulation = cases[name]
        try:
            theory = auction_prediction(simulation.scenario)
        except NoClosedForm as reason:
            notes.append(f"No closed form ({name}): {reason}")
            continue
        rows.append([name, "revenue", number(theory.revenue, 4), mean(simulation["revenue"])])
        for player in np.flatnonzero(theory.win_rates):
            bidder = audit.auction.players[player]
            rows.append(
                ["", f"payoff of {bidder}", number(theory.payoffs[player], 4), mean(simulation["payoffs"][:, player])]
            )
            rows.append(
                ["", f"wins of {bidder}", number(theory.win_rates[player], 4), mean(simulation["win_rates"][:, player])]
            )
    if rows:
        caption = "Theory is the limit of many rounds and a fine tick; simulated means include the time spent learning."
        yield Table(["policy", "figure", "theory", "simulated"], rows, caption)
    yield from notes


def _proofs(audit: AuctionAudit) -> Iterator[Table | Claim]:
    bounds, players = audit.bounds, audit.auction.players
    unpaid = bounds.settled if bounds.lacking else bounds.low
    columns = {
        "unpaid, in an equilibrium" if bounds.lacking else "unpaid, at worst": unpaid,
        "unpaid, at best": bounds.high,
        "can guarantee": bounds.guaranteed,
        "can never pass": bounds.upper_bound,
    }
    known = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    if known:
        table = np.transpose(list(known.values()))
        table[np.abs(table) < 1e-9 * audit.auction.highest_value] = 0
        rows = [[name, *(number(value, 4) for value in row)] for name, row in zip(players, table, strict=True)]
        yield Table(["", *known], rows, "Long-run payoffs. The last two columns are for a bidder who alone pays.")
    yield _proof(audit, unpaid)
    if bounds.lacking:
        missing = "all bounds" if not known else "the range of unpaid payoffs and the tight upper bounds"
        yield Claim("unknown", f"This audit lacks {missing}, since {bounds.lacking}.")


def _proof(audit: AuctionAudit, unpaid: np.ndarray) -> Claim:
    bounds = audit.bounds
    if bounds.verdict == STABLE:
        return Claim("proved", "No policy earns any bidder more than she gets unpaid, up to a solver's tolerance.")
    if bounds.verdict == UNSTABLE:
        return Claim("proved", "Wherever unpaid learners settle, some bidder can guarantee herself more by paying.")
    if bounds.needs_selection:
        return Claim("proved", "A bidder gains if the learners let her payments choose among their equilibria.")
    if bounds.verdict == FOR_SOME:
        payer = int(np.nanargmax(bounds.guaranteed - unpaid))
        return Claim(
            "proved",
            f"With some no-regret learners, {audit.auction.players[payer]} earns {number(unpaid[payer], 4)} unpaid, "
            f"and she can guarantee {number(bounds.guaranteed[payer], 4)} by paying (Lemma 4).",
        )
    if audit.verdict != UNKNOWN:
        return Claim("estimated", "The verdict rests on the simulated gain against these learners alone.")
    return Claim("unknown", "Nothing here proves that some bidder can gain, or that none can.")


def _risks(audit: AuctionAudit) -> Iterator[Table | Claim]:
    rows = []
    for risk in audit.risks:
        yours = (risk.format, risk.reserve) == (audit.auction.format, audit.auction.reserve)
        money = [estimate(*risk.paid), estimate(*risk.at_risk)] if risk.payer else ["-", "-"]
        rows.append([risk.format + " *" * yours, number(risk.reserve), estimate(*risk.unpaid), *money])
    caption = (
        "Under the policy found that profits its payer and leaves the seller least; a dash if none was found. "
        "* is this auction. The search is short in the other rows, so more may be at risk there."
    )
    yield Table(["format", "reserve", "revenue unpaid", "with payments", "at risk"], rows, caption)
    safest = max(audit.risks, key=lambda risk: min(risk.paid[0], risk.unpaid[0]))
    yield Claim(
        "estimated",
        f"Of these designs, {safest.format} with a reserve of {number(safest.reserve)} keeps the most for the seller: "
        f"{number(min(safest.paid[0], safest.unpaid[0]), 3)} a round. That relies on the values being as stated.",
    )


def _rules(auction: Auction) -> str:
    values = [
        f"{min(value.values):g} to {max(value.values):g} at random" if isinstance(value, RandomValue) else f"{value:g}"
        for value in auction.values[:MOST_VALUES_LISTED]
    ]
    more = ", ..." if len(auction.values) > MOST_VALUES_LISTED else "."
    limit = "the highest value of all" if auction.overbidding else "the bidder's own value"
    winner = "the lowest-numbered" if auction.ties == "first" else "a random"
    return (
        f"Values: {', '.join(values)}{more} Bids are multiples of {auction.tick:g} up to {limit}. The reserve is "
        f"{auction.reserve:g}. Ties go to {winner} bidder."
    )


def _caveats(audit: AuctionAudit) -> Iterator[str]:
    cap = audit.scenario.cap
    limit = "" if cap is None else f" No bidder pays another more than {cap:g} in a round."
    yield f"One bidder pays at a time, and can see the bids that her payments depend on.{limit}"
    if not all(learner.no_regret for learner in audit.scenario.learners):
        yield "Not all of these learners are known to be no-regret, so what is proved may not hold for them."
