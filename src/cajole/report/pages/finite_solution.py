"""The page of the equilibria of a finite game or an auction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.claims import Claim
from cajole.auditing.units import number
from cajole.report.page import Block, Page, Section, Table
from cajole.report.pages.replies import replies_section
from cajole.report.pages.setting import reading_notes, scenario_text, subject
from cajole.report.wording import cell, interval, label

if TYPE_CHECKING:
    from cajole.equilibria.finite.nash import NashEquilibria
    from cajole.payments.solve import FiniteSolution

MOST_LISTED = 12
MOST_PLAYERS_IN_A_SHAPE = 6
# A chance with a longer denominator reads better as a decimal.
LONGEST_DENOMINATOR = 999
# Below this share of its scale, a solver's figure is zero but for rounding.
NOISE = 1e-10
CONCEPTS = {"pure": "pure Nash", "nash": "all Nash", "ce": "correlated", "cce": "coarse correlated"}


def page(solution: FiniteSolution) -> Page:
    scenario, claims = solution.scenario, solution.claims
    paid = ", with the scenario's payments" if scenario.payments else ""
    steering = [*claims["dominance"], *_dominance(solution), *_commitments(solution)]
    lacking = [Claim("unknown", part) for part in solution.lacking]
    sections = [
        Section("outcome", f"Nash equilibria{paid}", [*_pure(solution), *_mixed(solution.nash), *claims["nash"]]),
        Section("outcome", "Where no-regret learners can end", [*_ranges(solution), *_prediction(solution)]),
        Section("outcome", "Efficiency", [*_efficiency(solution)]),
        Section("steering", "Dominance and commitment", steering),
        Section("steering", "What one player's payments can gain her", [*_bounds(solution)]),
        replies_section(solution.replies),
        Section("assumptions", "Not computed", lacking),
        reading_notes(scenario.game),
    ]
    title = f"Equilibria: {subject(scenario)} ({_size(scenario.played.shape)})"
    return Page(title, sections, scenario=scenario_text(scenario))


def _size(shape: Sequence[int]) -> str:
    """A game's size in a few characters."""
    if len(shape) == 1:
        return "1 player"
    return " x ".join(map(str, shape)) if len(shape) <= MOST_PLAYERS_IN_A_SHAPE else f"{len(shape)} players"


def _denoised(values: Iterable[float], scale: float) -> list[float]:
    return [0.0 if abs(value) < NOISE * scale else value for value in values]


def _pure(solution: FiniteSolution) -> Iterator[Block]:
    game, profiles = solution.table, solution.pure_nash
    if game is None or profiles is None:
        return
    if not profiles:
        yield "There is no pure Nash equilibrium."
        return
    rows = [
        [
            game.label(profile),
            ", ".join(map(number, (table[profile] for table in game.payoffs))),
            *(number(values[profile]) for values in game.quantities.values()),
        ]
        for profile in profiles[:MOST_LISTED]
    ]
    caption = f"The first {MOST_LISTED} of {len(profiles):,}; --json has all." if len(profiles) > MOST_LISTED else ""
    yield Table(["pure equilibrium", "payoffs", *map(label, game.quantities)], rows, caption)


def _mixed(nash: NashEquilibria | None) -> Iterator[Block]:
    if nash is None:
        return
    game = nash.game
    rows = [
        [*map(_mixture, game.actions, strategies), ", ".join(number(float(payoff)) for payoff in payoffs)]
        for strategies, payoffs in zip(nash.equilibria, nash.payoffs, strict=True)
        if any(max(strategy) < 1 for strategy in strategies)
    ]
    if rows:
        yield Table([*game.players, "payoffs"], rows, "Mixed extreme equilibria.")
    spans = [
        [
            "; ".join(_mixture(labels, strategy) for strategy in ends)
            for labels, ends in zip(game.actions, subset, strict=True)
        ]
        for subset in nash.subsets
        if max(map(len, subset)) > 1
    ]
    if spans:
        columns = [f"{player}: any mixture of" for player in game.players]
        yield Table(columns, spans, "The extreme equilibria span these continua.")


def _mixture(labels: Sequence[str], strategy: Iterable[Fraction | float]) -> str:
    used = [(action, chance) for action, chance in zip(labels, strategy, strict=True) if chance > NOISE]
    if len(used) == 1:
        return used[0][0]
    return ", ".join(f"{action} ({_chance(chance)})" for action, chance in used)


def _chance(chance: Fraction | float) -> str:
    is_short = isinstance(chance, Fraction) and chance.denominator <= LONGEST_DENOMINATOR
    return str(chance) if is_short else number(float(chance), 4)


def _ranges(solution: FiniteSolution) -> Iterator[Block]:
    named = {"coarse correlated": solution.cce, "correlated": solution.ce, "coarse, unpaid": solution.unpaid_cce}
    columns = {name: [*each.payoffs, each.welfare, *each.quantities.values()] for name, each in named.items() if each}
    if not columns or (game := solution.table) is None:
        return
    names = [
        *game.players,
        f"all {auction.side.bidder}s" if (auction := solution.scenario.game.auction) else "welfare",
        *map(label, game.quantities),
    ]
    scales = [game.ordinary_ranges.max()] * (len(game.players) + 1) + list(map(np.ptp, game.quantities.values()))
    rows = [
        [name, *(interval(*_denoised(ranges[row], scale)) for ranges in columns.values())]
        for row, (name, scale) in enumerate(zip(names, scales, strict=True))
    ]
    yield Table(["payoff", *columns], rows, "Lowest to highest over the equilibria.")


def _prediction(solution: FiniteSolution) -> Iterator[Block]:
    if theory := solution.prediction:
        figures = zip(solution.scenario.game.names, theory.payoffs, theory.win_rates, strict=True)
        bidders = [[name, number(payoff), number(wins)] for name, payoff, wins in figures]
        rows = [["seller", number(theory.revenue), ""], *bidders]
        yield Table(["closed form", "payoff", "wins"], rows, "Where theory expects these learners to end.")
        yield from solution.claims["prediction"]


def _efficiency(solution: FiniteSolution) -> Iterator[Block]:
    concepts = solution.efficiencies
    # An auction's table leaves out the seller, so its sum is not the welfare.
    if not concepts or solution.scenario.game.auction:
        return
    rows = [
        [CONCEPTS[name], *map(cell, (each.worst, each.best, each.anarchy, each.stability))]
        for name, each in concepts.items()
    ]
    columns = ["equilibria", "worst welfare", "best welfare", "price of anarchy", "price of stability"]
    yield Table(columns, rows, f"The highest welfare of any profile is {number(concepts['pure'].optimum)}.")
    for note in dict.fromkeys(each.note for each in concepts.values() if each.note):
        yield f"{note} ({', '.join(CONCEPTS[name] for name in concepts if concepts[name].note == note)})"


def _dominance(solution: FiniteSolution) -> Iterator[Block]:
    if solution.table is None or solution.undominated is None or solution.dominant_order:
        return
    left = tuple(map(len, solution.undominated))
    if left == solution.table.shape:
        yield "No action is strictly dominated by another."
    else:
        yield f"Repeatedly removing strictly dominated actions leaves {' x '.join(map(str, left))} actions."


def _commitments(solution: FiniteSolution) -> Iterator[Block]:
    if not solution.commitments or (game := solution.table) is None:
        return
    rows = []
    for leader, pair in enumerate(solution.commitments):
        for kind, commitment in zip(("pure", "mixed"), pair, strict=True):
            payoffs = _denoised([commitment.value, commitment.follower_value], game.ordinary_ranges.max())
            strategy, reply = _mixture(game.actions[leader], commitment.strategy), commitment.reply
            rows.append(
                [f"{commitment.leader}, {kind}", strategy, game.actions[1 - leader][reply], *map(number, payoffs)]
            )
    columns = ["Stackelberg leader", "commits to", "reply", "leader gets", "follower gets"]
    yield Table(columns, rows, "The follower breaks ties in the leader's favour.")


def _bounds(solution: FiniteSolution) -> Iterator[Block]:
    if solution.bounds is None:
        return
    scale, rows = np.abs(np.nan_to_num(solution.intervals)).max(), []
    for name, figures in zip(solution.scenario.game.names, solution.intervals, strict=True):
        low, high, guaranteed, upper_bound = _denoised(figures, scale)
        rows.append([name, interval(low, high), number(guaranteed), number(upper_bound)])
    columns = ["player", "unpaid", "a policy guarantees", "no policy passes"]
    yield Table(columns, rows, "Payoffs in the long run, against all no-regret learners, when nobody else pays.")
    yield from solution.claims["payments"]
    yield "`cajole audit` gives the policies and tries them on learners."
