"""The page of an auction's audit."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cajole.auditing.units import number, with_error
from cajole.payments.auctions.audit import AuctionAudit
from cajole.payments.auctions.prediction import auction_prediction
from cajole.payments.auctions.risk import Risk
from cajole.payments.auctions.rivalry import NoClosedForm
from cajole.payments.finite.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE
from cajole.payments.tuning import PolicyTrial
from cajole.report.page import Claim, Page, Section, Table, Verdict
from cajole.report.pages.policy_trial import effort, money_table, payments_table
from cajole.report.wording import mean
from cajole.simulation.runs import Runs

POLICIES_A_TABLE = 2
CLOSE_SHARE = 1e-3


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
        Section("assumptions", "Assumptions", [auction.description(), effort(audit.baseline), *_caveats(audit)]),
    ]
    bidders = f"{len(auction.shape)} {'bidder' if len(auction.shape) == 1 else 'bidders'}"
    title = audit.scenario.title or f"{auction.format} auction with {bidders}"
    return Page(f"Audit: {title}", sections, _verdict(audit), audit.scenario.toml())


def _policies(audit: AuctionAudit) -> dict[str, Runs]:
    """The simulations in which somebody pays. Policies that come to the same are shown once."""
    trials = {"paper's": audit.paper, "best found": audit.best}
    if audit.challenger:
        trials[f"best of {audit.challenger.payer}"] = audit.challenger
    paying = {name: trial.simulation for name, trial in trials.items() if trial.policy.payments}
    for name, extra in {"as stated": audit.stated, "worst for seller": audit.worst and audit.worst.simulation}.items():
        if extra and not any(np.array_equal(extra["payoffs"], shown["payoffs"]) for shown in paying.values()):
            paying[name] = extra
    return paying


def _verdict(audit: AuctionAudit) -> Verdict:
    if audit.threats:
        sentence = _threat(audit)
        if audit.verdict == STABLE:
            return Verdict(audit.verdict, f"{sentence} No gain lasts against no-regret learners.", "caution")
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
    which = "let payments choose among their equilibria" if audit.bounds.needs_selection else "settle elsewhere"
    return Verdict(audit.verdict, f"{found}, but one does against no-regret learners that {which}.", "caution")


def _threat(audit: AuctionAudit) -> str:
    def revenue(simulation: Runs) -> str:
        return number(simulation["revenue"].mean(), 3)

    threat, others = audit.threats[0], {"under the paper's policy": audit.paper, "under the worst found": audit.worst}
    figures = {revenue(threat.simulation): ""}
    for words, trial in others.items():
        if trial and trial.is_profitable:
            figures.setdefault(revenue(trial.simulation), words)
    after, *asides = (f"{figure} {words}".strip() for figure, words in figures.items())
    return (
        f"Against these learners, {threat.payer} gains {number(threat.gain, 2)} a round by "
        f"paying rivals, and the seller's revenue goes from {revenue(audit.baseline)} to {after}"
        + (f" ({', '.join(asides)})." if asides else ".")
    )


def _gains(audit: AuctionAudit) -> Iterator[Claim | str]:
    if audit.why_no_paper_policy:
        yield f"The paper has no policy for this auction: {audit.why_no_paper_policy}"
    else:
        yield _gain(audit, f"The paper's policy ({audit.paper.policy.name})", audit.paper)
    for trial in filter(None, [audit.best, audit.challenger]):
        if trial is audit.paper and trial.policy.payments:
            yield Claim("unknown", "The search found no better policy for her.")
        elif trial.policy.payments:
            yield _gain(audit, "The best policy found", trial)
        elif audit.verdict != STABLE:
            yield Claim("unknown", f"The search found nothing for {trial.payer} to gain.")


def _gain(audit: AuctionAudit, subject: str, trial: PolicyTrial) -> Claim:
    gain = mean(trial.gains[:, audit.auction.index(trial.payer)])
    shift = mean(trial.simulation["revenue"] - audit.baseline["revenue"])
    doubt = "" if trial.is_profitable else " That is no clear gain."
    payer = trial.payer
    return Claim("estimated", f"{subject} for {payer} changes her payoff by {gain}, and revenue by {shift}.{doubt}")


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
    if bounds.lacking and bounds.verdict != STABLE:
        missing = "all bounds" if not known else "the range of unpaid payoffs and the tight upper bounds"
        yield Claim("unknown", f"This audit lacks {missing}, since {bounds.lacking}.")


def _proof(audit: AuctionAudit, unpaid: np.ndarray) -> Claim:
    bounds = audit.bounds
    if bounds.verdict == STABLE:
        tolerance = "" if bounds.lacking else ", up to a solver's tolerance"
        return Claim("proved", f"No policy earns any bidder more than she gets unpaid{tolerance}.")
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
        money = [with_error(*risk.paid), with_error(*risk.at_risk)] if risk.payer else ["-", "-"]
        rows.append([risk.format + " *" * yours, number(risk.reserve), with_error(*risk.unpaid), *money])
    caption = (
        "Under the policy found that profits its payer and leaves the seller least; a dash if none was found. "
        "* is this auction. The search is short in the other rows, so more may be at risk there."
    )
    yield Table(["format", "reserve", "revenue unpaid", "with payments", "at risk"], rows, caption)
    yield _safest(audit.risks)


def _safest(risks: Sequence[Risk]) -> Claim:
    """Designs that noise or a rounding error could put first are named together."""
    if len(risks) == 1:
        return Claim("unknown", "A black box is slow, so no other design was tried. Give audit_auction reserves.")
    kept = [min(risk.paid, risk.unpaid) for risk in risks]
    most, error = max(kept)
    named = [
        f"{risk.format} with a reserve of {number(risk.reserve)}"
        for risk, (revenue, own_error) in zip(risks, kept, strict=True)
        if most - revenue <= max(3 * math.hypot(error, own_error), CLOSE_SHARE * most)
    ]
    which = "in any of these designs" if len(named) == len(risks) else f"in {', or '.join(named)}"
    text = f"The seller keeps the most, about {number(most, 3)} a round, {which}."
    return Claim("estimated", f"{text} That relies on the values being as stated.")


def _caveats(audit: AuctionAudit) -> Iterator[str]:
    cap = audit.scenario.cap
    limit = "" if cap is None else f" No bidder pays another more than {cap:g} in a round."
    yield "Policies were searched on other random numbers than those that measure them."
    yield f"One bidder pays at a time, and can see the bids that her payments depend on.{limit}"
    if not all(learner.no_regret for learner in audit.scenario.learners):
        yield "Not all of these learners are known to be no-regret, so what is proved may not hold for them."
