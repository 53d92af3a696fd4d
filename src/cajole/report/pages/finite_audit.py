"""The page of a finite game's audit."""

from collections.abc import Iterator

import numpy as np

from cajole.auditing.estimate import margin_of_error
from cajole.payments.finite.audit import FiniteAudit
from cajole.payments.finite.certificates import ALLOWANCE, STABLE, UNKNOWN, UNSTABLE, SomeLearnersWitness
from cajole.payments.finite.guarantees import Guarantee
from cajole.payments.finite.theorems import pareto_values
from cajole.report.page import Claim, Page, Section, Table, Verdict, mean, number
from cajole.report.pages.finite_solution import denoised, interval, scenario_text, size
from cajole.report.pages.policy_trial import effort, money_table

MOST_PAYMENTS_LISTED = 10
MOST_POLICIES_COMPARED = 2

Blocks = Iterator[str | Claim | Table]


def page(audit: FiniteAudit) -> Page:
    sections = [
        Section("outcome", "What each player can get by paying", [*_bounds(audit)]),
        Section("outcome", "The money, with your learners", [_money(audit)]),
        Section("steering", "Who pays whom", [*_policy(audit)]),
        Section("evidence", "For all no-regret learners", [*_proof(audit)]),
        Section("evidence", "For your learners", [_own_learners(audit), *_trials(audit)]),
        Section("assumptions", "Assumptions", [*_assumptions(audit)]),
    ]
    title = f"Audit of {audit.scenario.title or audit.game.title or 'a game'} ({size(audit.game.shape)})"
    filled = [section for section in sections if section.blocks]
    return Page(title, filled, _verdict(audit), scenario_text(audit.scenario))


def _verdict(audit: FiniteAudit) -> Verdict:
    theory = audit.theory
    hedge = " This holds up to tolerance." if audit.proof and not audit.proof.exact else ""
    if theory is None:
        gains = audit.own_learners[0] == UNSTABLE
        found = "a player gains by paying your learners" if gains else "no gain was found, which rules none out"
        return Verdict(
            UNKNOWN, f"The game is too large for a proof. In simulation, {found}.", "danger" if gains else "caution"
        )
    if audit.verdict == STABLE:
        capped = "" if theory.cap is None else f" up to {number(theory.cap)}"
        sentence = f"No player can gain by paying others{capped}, whichever no-regret learners play.{hedge}"
        return Verdict(STABLE, sentence, "safe" if audit.no_regret else "caution")
    if audit.verdict == UNKNOWN:
        most = max(player.upper_bound - player.low for player in theory.players)
        sentence = f"No profitable payments were found, but a gain of up to {number(most, 3)} a round is not ruled out."
        return Verdict(UNKNOWN, sentence, "caution")
    if isinstance(theory.witness, SomeLearnersWitness) and theory.needs_selection:
        sentence = f"{theory.witness.player} gains only if learners let a payment pick their equilibrium.{hedge}"
        return Verdict(audit.verdict, sentence, "caution")
    assert audit.leading is not None
    name, player = audit.leading.payer, theory.players[audit.game.index(audit.leading.payer)]
    paying = f"By paying, {name} can be sure of {number(player.guaranteed)} a round"
    if audit.verdict != UNSTABLE:
        return Verdict(
            audit.verdict, f"{paying}; unpaid, some learners leave her {number(player.low)}.{hedge}", "danger"
        )
    if player.guaranteed > player.high + player.tolerance:
        return Verdict(UNSTABLE, f"{paying}; unpaid, she gets at most {number(player.high)}.", "danger")
    return Verdict(UNSTABLE, "Some player always gains by paying; who it is depends on the learners.", "danger")


def _bounds(audit: FiniteAudit) -> Blocks:
    if audit.theory:
        rows = []
        scales = audit.game.ordinary_ranges
        for name, player, scale in zip(audit.game.players, audit.theory.players, scales, strict=True):
            low, high, least, most = denoised([player.low, player.high, player.guaranteed, player.upper_bound], scale)
            way = _aim(audit, player.policy) if player.payments.any() else "paying nothing"
            rows.append([name, interval(low, high), number(least), number(most), way + ", optimal" * player.is_optimal])
        columns = ["player", "unpaid", "can be sure of", "cannot pass", "by"]
        yield Table(columns, rows, "Per round in the long run, against all no-regret learners.")


def _aim(audit: FiniteAudit, policy: Guarantee) -> str:
    return "a tailored policy" if policy.target is None else f"buying {audit.game.label(policy.target)}"


def _money(audit: FiniteAudit) -> Table:
    columns = {"no payments": audit.baseline, **({"as stated": audit.stated} if audit.stated else {})}
    for each in audit.confirmations[:MOST_POLICIES_COMPARED]:
        columns.setdefault(f"{each.policy.payer} pays", each.trial.simulation)
    return money_table(columns)


def _policy(audit: FiniteAudit) -> Blocks:
    if (policy := audit.leading) is None:
        return
    game, payments = audit.game, policy.payments
    name, count = policy.payer, int(np.count_nonzero(payments))
    if policy.target is None:
        yield f"{name} pays so that every equilibrium of the paid game, mixed ones included, favours her."
    else:
        cost = number(payments.sum(axis=0)[policy.target])
        yield (
            f"{name} makes {game.label(policy.target)} the only place where learners can settle, and pays {cost} a "
            "round there. The other payments only deter, and cost nothing in the long run."
        )
    places = np.argwhere(payments)
    if policy.target is not None:
        places = places[np.argsort((places[:, 1:] != policy.target).any(axis=1), kind="stable")]
    rows = [
        [game.label(place[1:]), game.players[place[0]], number(payments[tuple(place)])]
        for place in places[:MOST_PAYMENTS_LISTED]
    ]
    more = f"The first {len(rows)} of {count:,}; --json has all." * (count > len(rows))
    yield Table(["when play is", f"{name} pays", "amount"], rows, more)
    yield (
        f"The largest payment to one player is {number(payments.max())}, and to all together "
        f"{number(payments.sum(axis=0).max())}."
    )
    yield from _sharing(audit, policy)


def _sharing(audit: FiniteAudit, policy: Guarantee) -> Blocks:
    """The corrected Theorem 3, at the payoffs that the learners reach unpaid."""
    payoffs, game = audit.baseline["payoffs"], audit.game
    if policy.target is not None and audit.no_regret and audit.scenario.cap is None and len(payoffs) > 1:
        before = payoffs.mean(0) + margin_of_error(payoffs)
        payer = game.index(policy.payer)
        if (kept := pareto_values(game, payer, before)[policy.target]) > before[payer]:
            yield Claim("estimated", f"She can also leave nobody worse off than unpaid, and keep {number(kept, 3)}.")


def _proof(audit: FiniteAudit) -> Blocks:
    if audit.proof is None:
        yield Claim(
            "unknown", f"There are no bounds on the unpaid payoffs or on what payments can earn: {audit.lacking}"
        )
        return
    if audit.basis:
        yield Claim("proved", f"The verdict rests on {audit.basis}.")
    else:
        yield Claim("unknown", "The best guarantees found and the upper bounds leave a gap.")
    how = (
        "exactly" if audit.proof.exact else f"up to tolerance ({float(ALLOWANCE):g} of each player's range of payoffs)"
    )
    checked = "The verdict and all bounds" if audit.basis else "The bounds"
    yield Claim("proved", f"{checked} were checked in rational arithmetic, {how}. --certificate writes the proof.")


def _own_learners(audit: FiniteAudit) -> Claim:
    verdict, ground = audit.own_learners
    if ground == "simulation":
        trial = next(each.trial for each in audit.confirmations if each.trial.is_profitable)
        gain = mean(trial.gains[:, audit.game.index(trial.payer)])
        return Claim("estimated", f"Unstable: in simulation {trial.payer} gains {gain} a round.")
    if ground == "guarantee":
        return Claim("estimated", "Unstable in the long run: a guarantee exceeds what its payer earns unpaid.")
    if verdict == STABLE:
        return Claim("proved", "Stable in the long run, since they are no-regret learners.")
    if verdict == UNSTABLE:
        return Claim("proved", "Unstable in the long run, though these rounds and runs are too few to show a gain.")
    if not audit.no_regret:
        return Claim("unknown", "No gain showed in simulation, and the proofs cover only no-regret learners.")
    doubt = "No gain showed in simulation, which does not rule one out."
    if audit.theory:
        players = zip(audit.theory.players, audit.baseline["payoffs"].mean(0), strict=True)
        room = max(player.upper_bound - np.clip(earned, player.low, player.high) for player, earned in players)
        doubt += f" From what they earn unpaid, nobody can gain more than about {number(max(room, 0), 2)} a round."
    return Claim("unknown", doubt)


def _trials(audit: FiniteAudit) -> Blocks:
    rows = []
    for each in audit.confirmations:
        trial, payer = each.trial, audit.game.index(each.trial.payer)
        promised = number(each.policy.value) if audit.no_regret else "-"
        gain = mean(trial.gains[:, payer]) + ("" if trial.is_profitable else " (no clear gain)")
        earned = mean(trial.simulation["payoffs"][:, payer])
        rows.append([audit.game.players[payer], _aim(audit, each.policy), promised, earned, gain])
    if rows:
        caption = "These policies pay wider margins, which learners notice sooner. Means include the learning."
        yield Table(["payer", "policy", "guaranteed", "simulated", "change"], rows, caption)


def _assumptions(audit: FiniteAudit) -> Blocks:
    cap = audit.scenario.cap
    limit = "Payments have no cap." if cap is None else f"No payment to one player exceeds {number(cap)}."
    yield f"One player pays at a time, and learners see payoffs net of payments. {limit}"
    if audit.stated:
        yield "The verdict is about the game without the scenario's own payments."
    if not audit.no_regret:
        yield "Not all your learners are known to be no-regret, so the verdict and guarantees may not hold for them."
    yield effort(audit.baseline)
