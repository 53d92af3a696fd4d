"""The page of a simulation of a finite game or an auction."""

from dataclasses import replace

import numpy as np

from cajole.auditing.units import number
from cajole.games.auction import Auction
from cajole.games.game import Game
from cajole.payments.auctions import predict
from cajole.report.page import Claim, Page, Section, Table
from cajole.report.pages.convergence import convergence_blocks
from cajole.report.pages.finite_solution import scenario_text
from cajole.report.wording import label, mean
from cajole.simulation.runs import Runs

MOST_PLAYS_LISTED = 3
LEAST_SHARE_LISTED = 0.01

Blocks = list[str | Claim | Table]


def page(result: Runs) -> Page:
    scenario = result.scenario
    game = scenario.game
    name = getattr(game, "title", "") or "a finite game"
    sections = [Section("outcome", "What the players get", _outcome(result))]
    if scenario.payments:
        sections.append(Section("steering", "Who pays whom", [_transfers(result)]))
    sections += [
        Section(
            "evidence", "What the learners played", [*_play(result), *convergence_blocks(result), *_theory(result)]
        ),
        Section("assumptions", "How it was simulated", _method(result)),
    ]
    played = replace(scenario, rounds=int(result.attributes["planned_rounds"]), runs=int(result.attributes["runs"]))
    return Page(f"Simulation: {scenario.title or name}", sections, scenario=scenario_text(played))


def _each(samples: np.ndarray) -> list[str]:
    return [mean(column) for column in samples.T]


def _outcome(result: Runs) -> Blocks:
    columns = {"player": list(result["player"]), "payoff": _each(result["payoffs"])}
    if result.scenario.payments:
        columns |= {"paid": _each(result["transfers"].sum(2)), "received": _each(result["transfers"].sum(1))}
    total = f"Together the players get {mean(result['payoffs'].sum(axis=1))} a round."
    if auction := result.scenario.game.auction:
        columns["share of rounds won"] = _each(result["win_rates"])
        if "allocation" in result.variables:
            columns["clicks" if auction.slots else "units"] = _each(result["allocation"])
        if "spending" in result.variables:
            columns["spent"] = _each(result["spending"])
        total = _money_in_auction(auction, result)
    rows = list(zip(*columns.values(), strict=True))
    blocks: Blocks = [total, Table(list(columns), rows, "Means per round. Payoffs are net of payments.")]
    if result["measure"].size and not auction:
        quantities = zip(map(label, result["measure"]), _each(result.realised_quantities), strict=True)
        blocks.append(Table(["quantity", "a round"], list(quantities)))
    return blocks


def _money_in_auction(auction: Auction, result: Runs) -> str:
    if auction.side.sign > 0:
        goods = {"item": "the item is", "slots": "the clicks are", "units": "the units are"}[auction.goods]
        return (
            f"The seller takes {mean(result['revenue'])} a round, "
            f"from buyers to whom {goods} worth {mean(result['welfare'])}."
        )
    text = f"The buyer's bill is {mean(result['bill'])} a round, for what costs the sellers {mean(-result['welfare'])}."
    if "shortfall" in result.variables and result["shortfall"].any():
        text += f" Of the {auction.demand or 1:g} wanted a round, {mean(result['shortfall'])} could not be bought."
    return text


def _transfers(result: Runs) -> Table:
    amounts, names = result["transfers"], result["player"]
    pairs = dict.fromkeys((transfer.payer, transfer.payee) for transfer in result.scenario.transfers)
    largest_first = sorted(pairs, key=lambda pair: -amounts[:, *pair].mean())
    rows = [(names[payer], names[payee], mean(amounts[:, payer, payee])) for payer, payee in largest_first]
    return Table(["payer", "payee", "a round"], rows)


def _play(result: Runs) -> Blocks:
    game, marginals = result.scenario.game, result["marginals"].mean(0)
    columns = {"player": list(result["player"])}
    if game.auction:
        columns[f"mean {game.auction.side.bid}"] = _each(result["mean_action"])
    columns["played most"] = [_commonest(game, player, shares) for player, shares in enumerate(marginals)]
    claims: Blocks = []
    if "regret" in result.variables:
        columns["regret a round"] = _each(result["regret"][:, -1])
        text = (
            f"By keeping to one action, no player would have gained more than {mean(result['cce_gap'])} "
            "a round. That is how far the play is from a coarse correlated equilibrium."
        )
        claims.append(Claim("estimated", text))
    return [Table(list(columns), list(zip(*columns.values(), strict=True))), *claims]


def _commonest(game: Game, player: int, shares: np.ndarray) -> str:
    order = np.argsort(-shares, kind="stable")[:MOST_PLAYS_LISTED]
    listed = [action for action in order if shares[action] >= LEAST_SHARE_LISTED] or [order[0]]
    return ", ".join(f"{game.action_label(player, action)} ({shares[action]:.1%})" for action in listed)


def _theory(result: Runs) -> Blocks:
    prediction = predict(result.scenario)
    if prediction is None:
        return []
    payoffs = zip(result["player"], _each(result["payoffs"]), prediction.payoffs, strict=True)
    rows = [("revenue", mean(result["revenue"]), number(prediction.revenue))]
    rows += [(f"payoff of {name}", simulated, number(predicted)) for name, simulated, predicted in payoffs]
    caption = f"Theory: {prediction.source}. It is a limit, which a finite run on a grid of bids only nears."
    return [Table(["figure", "simulated", "long-run theory"], rows, caption)]


def _method(result: Runs) -> Blocks:
    scenario, runs = result.scenario, result.attributes["runs"]
    errors = f"means ± standard errors over {runs:,} runs" if runs > 1 else "from one run, so without error bars,"
    blocks: Blocks = [f"Figures are {errors} of {result.rounds:,} rounds, the first included; seed {scenario.seed}."]
    if auction := scenario.game.auction:
        blocks.append(auction.description())
    blocks += scenario.game.notes
    if result.slow_path and not any(learner.opaque for learner in scenario.learners):
        blocks.append(f"This took the slow path, round by round, since {result.slow_path}.")
    for learner in dict.fromkeys(scenario.learners):
        names = [name for name, own in zip(result["player"], scenario.learners, strict=True) if own == learner]
        rule = learner if hasattr(learner, "settings") else learner.name
        who = f"{'All players' if len(names) == len(scenario.learners) else ', '.join(names)}: {rule}."
        if learner.opaque:
            blocks.append(Claim("unknown", f"{who} It took the slow path, round by round, and has no guarantee."))
        elif auction and auction.has_budgets:
            blocks.append(
                Claim("unknown", f"{who} Budgets tie the rounds together, so no guarantee of no regret applies.")
            )
        elif not learner.no_regret:
            blocks.append(Claim("unknown", f"{who} It can keep regret, so no guarantee about no-regret play applies."))
        else:
            kind = (
                "mean-based"
                if learner.mean_based
                else "not known to be mean-based, which the first-price theory assumes"
            )
            blocks.append(Claim("proved", f"{who} Its regret vanishes in the long run, and it is {kind}."))
    return blocks
