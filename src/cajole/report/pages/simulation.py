"""The page of a simulation. A section or a column appears when the runs have its figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.claims import PAYMENTS_PAPER, Claim
from cajole.auditing.honest import colludes, collusion_in_words
from cajole.auditing.units import Units, number
from cajole.report.page import Block, Page, Section, Table
from cajole.report.pages.convergence import convergence_blocks
from cajole.report.pages.setting import how_simulated, reading_notes, scenario_text, subject, units_of
from cajole.report.wording import label, mean
from cajole.results import standard_error

if TYPE_CHECKING:
    from cajole.games.auction import Auction
    from cajole.simulation.runs import Runs

MOST_PLAYS_LISTED = 3
LEAST_SHARE_LISTED = 0.01


def page(runs: Runs) -> Page:
    scenario, units = runs.known_scenario, units_of(runs)
    play = _shares(runs, units) if "marginals" in runs.variables else _actions(runs)
    sections = [
        Section("outcome", "What the players get", [*_headline(runs, units), *_payoffs(runs, units)]),
        Section("steering", "Who pays whom", [*_transfers(runs, units)]),
        Section("steering", "Leaks that adapt", [*_strengths(runs)], "leaks"),
        Section("evidence", "What the learners played", [*play, *convergence_blocks(runs), *_closed_form(runs)]),
        Section("assumptions", "How it was simulated", [*how_simulated(runs), *_seats(runs), *runs.theory.claims]),
    ]
    if scenario is None:
        title = runs.attributes["title"] or "a game written in Python"
        return Page(f"Simulation: {title}", sections, scenario=runs.attributes["scenario"])
    sections.append(reading_notes(scenario.game))
    return Page(f"Simulation: {subject(scenario)}", sections, scenario=scenario_text(scenario, runs))


def _means(samples: np.ndarray) -> list[str]:
    """For samples by run and entry."""
    return list(map(mean, samples.T))


def _sum(units: Units, samples: np.ndarray) -> str:
    return units.sum(samples.mean(), float(standard_error(samples)))


def _auction(runs: Runs) -> Auction | None:
    return runs.known_scenario.game.auction if runs.known_scenario else None


def _headline(runs: Runs, units: Units) -> Iterator[str]:
    if collusion := runs.collusion:
        words = collusion_in_words(collusion, units)
        yield f"The learners collude. {words}" if colludes(collusion) else words
    elif auction := _auction(runs):
        yield _money_in_auction(auction, runs, units)
    elif (runs["sign"] < 0).all():
        yield f"Together the players get {_sum(units, runs.realised_payoffs.sum(axis=1))} {units.each}."


def _money_in_auction(auction: Auction, runs: Runs, units: Units) -> str:
    if auction.side.sign > 0:
        goods = {"item": "the item is", "slots": "the clicks are", "units": "the units are"}[auction.goods]
        revenue, worth = _sum(units, runs["revenue"]), _sum(units, runs["welfare"])
        return f"The seller takes {revenue} {units.each}, from buyers to whom {goods} worth {worth}."
    bill, cost = _sum(units, runs["bill"]), _sum(units, -runs["welfare"])
    text = f"The buyer's bill is {bill} {units.each}, for what costs the sellers {cost}."
    if "shortfall" in runs.variables and runs["shortfall"].any():
        text += f" Of the {auction.demand or 1:g} wanted {units.each}, {mean(runs['shortfall'])} could not be bought."
    return text


def _payoffs(runs: Runs, units: Units) -> Iterator[Table]:
    kinds, objectives = np.where(runs["sign"] > 0, "cost", "payoff").tolist(), _means(runs.realised_objectives)
    columns: dict[str, Sequence[str]] = {"player": runs["player"].tolist()}
    columns |= {kinds[0]: objectives} if len(set(kinds)) == 1 else {"objective": kinds, "mean": objectives}
    if paid := _has_transfers(runs):
        columns |= {"paid": _means(runs["transfers"].sum(axis=2)), "received": _means(runs["transfers"].sum(axis=1))}
    auction = _auction(runs)
    headings = {
        "win_rates": "share of rounds won",
        "allocation": "clicks" if auction and auction.slots else "units",
        "spending": "spent",
    }
    columns |= {heading: _means(runs[name]) for name, heading in headings.items() if name in runs.variables}
    yield Table.of_columns(columns, f"Means {units.each}{units.in_money}{', net of payments' if paid else ''}.")
    if runs["measure"].size:
        names = list(map(label, runs["measure"]))
        yield Table.of_columns({"quantity": names, "mean": _means(runs.realised_quantities)})


def _has_transfers(runs: Runs) -> bool:
    return bool(runs.known_scenario and runs.known_scenario.payments)


def _transfers(runs: Runs, units: Units) -> Iterator[Table]:
    if not _has_transfers(runs):
        return
    amounts, names = runs["transfers"], runs["player"]
    pairs = dict.fromkeys((transfer.payer, transfer.payee) for transfer in runs.scenario.transfers)
    largest_first = sorted(pairs, key=lambda pair: -amounts[:, *pair].mean())
    rows = [(names[payer], names[payee], mean(amounts[:, payer, payee])) for payer, payee in largest_first]
    yield Table(["payer", "payee", f"paid {units.each}"], rows)


def _strengths(runs: Runs) -> Iterator[Table]:
    if "gain" in runs.variables and runs["leak"].size:
        yield Table.of_columns({"leak": runs["leak"].tolist(), "last strength": _means(runs["gain"][:, -1])})


def _actions(runs: Runs) -> Iterator[Table]:
    """Where the learners of a market ended."""
    columns = {
        "player": runs["owner"].tolist(),
        "action": runs["coordinate"].tolist(),
        "at the end": _means(runs.final_actions),
        "spread of runs": [number(spread, 2) for spread in runs.final_actions.std(axis=0)],
    }
    if columns["action"] == columns["player"]:
        del columns["action"]
    if runs["coordinate_radius"].any():
        columns["radius of tests"] = [number(radius, 3) for radius in runs["coordinate_radius"]]
    yield Table.of_columns(columns, "More rounds may take the learners further.")


def _shares(runs: Runs, units: Units) -> Iterator[Block]:
    """What was played in a table or an auction, and how often."""
    columns = {"player": runs["player"].tolist()}
    if auction := _auction(runs):
        columns[f"mean {auction.side.bid}"] = _means(runs["mean_action"])
    columns["played most"] = [_commonest(runs, player) for player in range(len(runs["player"]))]
    if "regret" in runs.variables:
        columns[f"regret {units.each}"] = _means(runs["regret"][:, -1])
    yield Table.of_columns(columns)
    if "regret" in runs.variables:
        yield Claim(
            "estimated",
            f"By keeping to one action, no player would have gained more than {_sum(units, runs['cce_gap'])} "
            f"{units.each}. That is how far the play is from a coarse correlated equilibrium.",
        )


def _commonest(runs: Runs, player: int) -> str:
    shares = runs["marginals"][:, player].mean(axis=0)
    order = np.argsort(-shares, kind="stable")[:MOST_PLAYS_LISTED]
    listed = [action for action in order if shares[action] >= LEAST_SHARE_LISTED] or [order[0]]
    scenario = runs.known_scenario
    names = [scenario.played.action_label(player, action) if scenario else f"action {action}" for action in listed]
    return ", ".join(f"{name} ({share:.1%})" for name, share in zip(names, shares[listed], strict=True))


def _closed_form(runs: Runs) -> Iterator[Table]:
    if not (prediction := runs.theory.auction):
        return
    columns = {
        "": ["revenue", *(f"payoff of {name}" for name in runs["player"])],
        "simulated": [mean(runs["revenue"]), *_means(runs["payoffs"])],
        "long-run theory": list(map(number, [prediction.revenue, *prediction.payoffs])),
    }
    caption = f"Theory: {prediction.source}. It is a limit, which a finite run on a grid of bids only nears."
    yield Table.of_columns(columns, caption, paper=PAYMENTS_PAPER)


def _seats(runs: Runs) -> Iterator[Table]:
    """Who has which learner and defence, unless the sentence on learners has said it all."""
    if len(set(runs["learner"])) > 1 or set(runs["defence"]) != {"none"}:
        yield Table.of_columns({name: runs[name].tolist() for name in ("player", "learner", "defence")})
