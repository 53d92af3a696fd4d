"""The page of the equilibria of a finite game or an auction."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.payments.solve import FiniteSolution
from cajole.report.page import Claim, Page, Section, Table, number

MOST_LISTED = 12
MOST_PAYOFFS_IN_A_SCENARIO = 10_000
CONCEPTS = {"pure": "pure Nash", "nash": "all Nash", "ce": "correlated", "cce": "coarse correlated"}

Blocks = Iterator[str | Claim | Table]


def page(solution: FiniteSolution) -> Page:
    scenario, game = solution.scenario, solution.scenario.game
    paid = ", with the scenario's payments" if scenario.payments else ""
    sections = [
        Section("outcome", f"Nash equilibria{paid}", [*_pure(solution), *_mixed(solution)]),
        Section("outcome", "Where no-regret learners can end", [*_ranges(solution), *_prediction(solution)]),
        Section("outcome", "Efficiency", [*_efficiency(solution)]),
        Section("steering", "Dominance and commitment", [*_dominance(solution), *_commitments(solution)]),
        Section("steering", "What one player's payments can gain her", [*_bounds(solution)]),
        Section("assumptions", "Not computed", [Claim("unknown", part) for part in solution.lacking]),
    ]
    name = scenario.title or (f"a {game.format} auction" if isinstance(game, Auction) else game.title or "a game")
    filled = [section for section in sections if section.blocks]
    return Page(f"Equilibria of {name} ({size(game.shape)})", filled, scenario=scenario_text(scenario))


def size(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) if 1 < len(shape) <= 6 else f"{len(shape)} player{'s' * (len(shape) > 1)}"


def scenario_text(scenario: Any) -> str:
    """The scenario as TOML, unless it is a table too long for anyone to read."""
    long = isinstance(scenario.game, FiniteGame) and scenario.game.payoffs.size > MOST_PAYOFFS_IN_A_SCENARIO
    return "" if long else scenario.toml()


def interval(low: float, high: float) -> str:
    ends = number(low), number(high)
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def denoised(values: Iterable[float], scale: float) -> list[float]:
    """`values` with a solver's near-zeros made zero."""
    return [0.0 if abs(value) < 1e-10 * scale else value for value in values]


def _pure(solution: FiniteSolution) -> Blocks:
    game, profiles = solution.table, solution.pure_nash
    if game is None or profiles is None:
        return
    if not profiles:
        yield "There is no pure Nash equilibrium."
        return
    shown = [[game.label(each), ", ".join(map(number, game.expected(each)))] for each in profiles[:MOST_LISTED]]
    caption = f"The first {MOST_LISTED} of {len(profiles):,}; --json has all." * (len(profiles) > MOST_LISTED)
    yield Table(["pure equilibrium", "payoffs"], shown, caption)


def _mixed(solution: FiniteSolution) -> Blocks:
    if (nash := solution.nash) is None:
        if solution.table and len(solution.table.shape) > 2 and isinstance(solution.scenario.game, FiniteGame):
            yield Claim("unknown", "Mixed Nash equilibria are listed for two players only.")
        return
    game = nash.game
    rows = [
        [*map(_mixture, game.actions, strategies), ", ".join(number(float(payoff)) for payoff in payoffs)]
        for strategies, payoffs in zip(nash.equilibria, nash.payoffs, strict=True)
        if not all(1 in strategy for strategy in strategies)
    ]
    if rows:
        yield Table([*game.players, "payoffs"], rows, "Mixed extreme equilibria.")
    if not nash.complete:
        yield Claim("unknown", "Time ran out, so there may be other equilibria.")
        return
    continua = [subset for subset in nash.subsets if max(map(len, subset)) > 1]
    count = f"{len(nash.equilibria):,} extreme {'equilibrium' if len(nash.equilibria) == 1 else 'equilibria'}"
    yield Claim("proved", f"The list is complete: {count}{', which span these continua' * bool(continua)}.")
    if continua:
        spans = [
            [
                "; ".join(_mixture(labels, strategy) for strategy in ends)
                for labels, ends in zip(game.actions, subset, strict=True)
            ]
            for subset in continua
        ]
        yield Table([f"{player}: any mixture of" for player in game.players], spans)


def _mixture(labels: Sequence[str], strategy: Iterable[Any]) -> str:
    def chance(share: Any) -> str:
        return str(share) if isinstance(share, Fraction) and share.denominator < 1000 else number(float(share), 4)

    used = [(label, share) for label, share in zip(labels, strategy, strict=True) if share and float(share) > 1e-12]
    return used[0][0] if len(used) == 1 else ", ".join(f"{label} ({chance(share)})" for label, share in used)


def _ranges(solution: FiniteSolution) -> Blocks:
    named = {"coarse correlated": solution.cce, "correlated": solution.ce, "coarse, unpaid": solution.unpaid_cce}
    columns = {name: [*each.payoffs, each.welfare] for name, each in named.items() if each}
    if columns and (game := solution.table):
        total = "all bidders" if isinstance(solution.scenario.game, Auction) else "welfare"
        rows = [
            [name, *(interval(*denoised(ranges[place], game.ordinary_ranges.max())) for ranges in columns.values())]
            for place, name in enumerate([*game.players, total])
        ]
        yield Table(["payoff", *columns], rows, "Lowest to highest over the equilibria.")


def _prediction(solution: FiniteSolution) -> Blocks:
    if theory := solution.prediction:
        figures = zip(solution.scenario.game.players, theory.payoffs, theory.win_rates, strict=True)
        rows = [["seller", number(theory.revenue), ""], *([name, number(a), number(b)] for name, a, b in figures)]
        yield Table(["closed form", "payoff", "wins"], rows)
        yield f"The closed form is for the scenario's learners: {theory.source}."


def _efficiency(solution: FiniteSolution) -> Blocks:
    # An auction's table leaves out the seller, so its sum is not the welfare.
    if (concepts := solution.efficiencies) and isinstance(solution.scenario.game, FiniteGame):
        rows = [
            [CONCEPTS[name], *("-" if x is None else number(x) for x in (e.worst, e.best, e.anarchy, e.stability))]
            for name, e in concepts.items()
        ]
        columns = ["equilibria", "worst welfare", "best welfare", "price of anarchy", "price of stability"]
        yield Table(columns, rows, f"The highest welfare of any profile is {number(concepts['pure'].optimum)}.")
        for note in dict.fromkeys(each.note for each in concepts.values() if each.note):
            yield f"{note} ({', '.join(CONCEPTS[name] for name in concepts if concepts[name].note == note)})"


def _dominance(solution: FiniteSolution) -> Blocks:
    if solution.table is None or solution.undominated is None:
        return
    game, left = solution.table, list(map(len, solution.undominated))
    if solution.dominant_order:
        profile = game.label(solution.dominant_order[name] for name in game.players)
        yield Claim("proved", f"Each player in turn has a dominant action, so all no-regret learners end at {profile}.")
    elif tuple(left) == game.shape:
        yield "No action is strictly dominated by another."
    else:
        yield f"Repeatedly removing strictly dominated actions leaves {' x '.join(map(str, left))} actions."


def _commitments(solution: FiniteSolution) -> Blocks:
    if solution.commitments and (game := solution.table):
        rows = [
            [
                f"{each.leader}, {kind}",
                _mixture(game.actions[leader], each.strategy),
                game.actions[1 - leader][each.reply],
                *map(number, denoised([each.value, each.follower_value], game.ordinary_ranges.max())),
            ]
            for leader, pair in enumerate(solution.commitments)
            for kind, each in zip(("pure", "mixed"), pair, strict=True)
        ]
        columns = ["Stackelberg leader", "commits to", "reply", "leader gets", "follower gets"]
        yield Table(columns, rows, "The follower breaks ties in the leader's favour.")


def _bounds(solution: FiniteSolution) -> Blocks:
    if bounds := solution.bounds:
        scale = max(abs(value) for value in [0, *solution.intervals.flat] if value == value)
        figures = zip(solution.scenario.game.players, (denoised(row, scale) for row in solution.intervals), strict=True)
        rows = [[name, interval(low, high), number(least), number(most)] for name, (low, high, least, most) in figures]
        columns = ["player", "unpaid", "a policy guarantees", "no policy passes"]
        yield Table(columns, rows, "Against all no-regret learners, when nobody else pays.")
        selection = ", if payments select the equilibrium" * bounds.needs_selection
        yield f"Verdict: {bounds.verdict}{selection}. `cajole audit` gives the policies and tries them on learners."
