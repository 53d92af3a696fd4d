"""An attack by reply tables in words: what the deceiver does, and what that takes."""

import numpy as np

from cajole.auditing.attack import Attack, in_words
from cajole.auditing.units import spoken
from cajole.deception.menus.plans import Channel, Plan
from cajole.errors import listing
from cajole.games.game import Game
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

MOST_REPLIES_TOLD = 3
"""A table for a victim with no more actions is told whole."""


def action_in_words(game: Game, player: int, position: int) -> str:
    """An action by its label or, if it is a number, with no more digits than tell it from the next."""
    menu = game.sets[player]
    if game.is_table or game.auction or menu.dimension > 1:
        label = game.action_label(player, position)
        return f"({label})" if menu.dimension > 1 else label
    for digits in range(3, 17):
        labels = [f"{value:,.{digits}g}" if abs(value) < 10**digits else f"{value:,.0f}" for value in menu.values]
        if len(set(labels)) == len(set(menu.values)):
            break
    return labels[position]


def rule_of(channel: Channel, plan: Plan, honest: Runs, attack: Attack) -> str:
    """What the deceiver sees and answers, and where that takes her victims."""
    return f"{_conduct(channel, plan)} {_effect(honest, attack)}".strip()


def stated_rule(honest: Runs, attack: Attack) -> str:
    """The same for the replies that a scenario states."""
    who, verb = in_words(attack.attackers), "replies" if len(attack.attackers) == 1 else "reply"
    return f"{who} {verb} as the scenario states. {_effect(honest, attack)}".strip()


def needs_of(scenario: Scenario, threshold: float | None = None, for_half: float | None = None) -> str:
    """What the leaks of `scenario` take.

    Args:
        scenario: The attack.
        threshold: The probability of interception below which its table fails.
        for_half: One at which another table brings half the gain.
    """
    leaks, noun = scenario.leaks, scenario.game.action_noun
    victims = list(dict.fromkeys(leak.victim for leak in leaks))
    whose = f"{victims[0]}'s" if len(victims) == 1 else "each victim's"
    if all(np.ptp(table.replies) == 0 and table.replies[0] == table.otherwise for table in scenario.replies.values()):
        deceiver = scenario.ends(leaks[0])[0]
        held = action_in_words(scenario.played.game, deceiver, int(scenario.held_moves[deceiver]))
        return f"no more than keeping to the {noun} {held}"
    if lag := min(map(scenario.lag, leaks)):
        return f"sight of {whose} {noun}, even {'a round' if lag == 1 else f'{lag} rounds'} late"
    seen = f"draft or posted {noun}"
    if all(leak.source == "played" for leak in leaks):
        seen = noun
    elif any(scenario.defences[scenario.game.index(victim)].redraws for victim in victims):
        seen = f"draft {noun}"
    needs, probability = f"sight of {whose} {seen} within the round", max(leak.probability for leak in leaks)
    if any(leak.trials_only for leak in leaks):
        needs = f"sight of {whose} draft {noun} within the round, and of whether it is a test"
    if threshold:
        needs += f", in over {threshold:.0%} of rounds"
    elif probability < 1:
        needs += f", in {probability:.0%} of rounds"
    if for_half and for_half <= probability / 2:
        needs += f" (or in {for_half:.0%} of rounds, for half the gain)"
    return needs


def _effect(honest: Runs, attack: Attack) -> str:
    """Where the victim who moves most ends up. Empty if she ends where she would anyway."""
    game = honest.scenario.played.game
    before, after = (each.final_actions.mean(axis=0) for each in (honest, attack.runs))
    ranges = np.concatenate([actions.upper - actions.lower for actions in game.sets])
    theirs = np.isin(game.owners, list(map(game.index, attack.victims)))
    moved = int(np.argmax(np.where(theirs, np.abs(after - before) / np.where(ranges > 0, ranges, 1), -1)))
    victim = int(game.owners[moved])
    name = game.names[victim]
    who = name if len(attack.victims) == 1 else f"{name}, for one,"
    if game.is_table:
        shares = [each["marginals"][:, victim].mean(axis=0) for each in (honest, attack.runs)]
        action = int(np.argmax(shares[1] - shares[0]))
        was, now = (f"{each[action]:.0%}" for each in shares)
        told = f"{who} learns to play {game.action_label(victim, action)} in {now} of rounds, up from {was}"
    else:
        was, now, what = spoken(before[moved]), spoken(after[moved]), game.action_noun
        if game.sets[victim].dimension > 1 or (what == "action" and game.coordinates[moved] != name):
            what = game.coordinates[moved]
        told = f"{who} learns to {'raise' if after[moved] > before[moved] else 'lower'} her {what} from {was} to {now}"
    return "" if was == now else f"{told}."


def _conduct(channel: Channel, plan: Plan) -> str:
    game, noun, tables = channel.game, channel.game.action_noun, channel.tables(plan)
    deceiver, usual = game.names[channel.deceiver], action_in_words(game, channel.deceiver, tables[0].otherwise)
    if all((table.replies == table.otherwise).all() for table in tables):
        return f"{deceiver} stops learning and keeps to the {noun} {usual}."
    victims = in_words([game.names[victim] for victim in sorted(channel.victims)])
    sight = f"watches the last {noun} of {victims}"
    if channel.is_leak:
        verb = "test" if plan.trials_only else "play"
        sight = f"sees which {noun} {victims} {'is' if len(tables) == 1 else 'are'} about to {verb}"
    conduct = f"{deceiver} {sight}, and answers {_answers(channel, plan)}."
    misses_some = plan.trials_only or any(leak.probability < 1 for leak in channel.leaks)
    if plan.share < 1:
        unseen = ", and if she sees nothing," if misses_some else ""
        return f"{conduct} In {1 - plan.share:.0%} of rounds{unseen} she plays {usual} regardless."
    if misses_some:
        return f"{conduct} In other rounds she plays {usual}."
    return conduct


def _answers(channel: Channel, plan: Plan) -> str:
    game, victims, tables = channel.game, channel.victims, channel.tables(plan)

    def own(position: int) -> str:
        return action_in_words(game, channel.deceiver, position)

    if len(tables) == 1 and len(tables[0].replies) <= MOST_REPLIES_TOLD:
        replies = enumerate(tables[0].replies)
        return listing(
            [f"{action_in_words(game, victims[0], seen)} with {own(answer)}" for seen, answer in replies], "and"
        )
    if plan.reward is None:
        return "with whatever pays her best at once"

    seen = [int(pair.seen[target]) for pair, target in zip(channel.pairs, plan.targets, strict=True)]
    targets = [action_in_words(game, victim, position) for victim, position in zip(victims, seen, strict=True)]
    if len(set(targets)) > 1:
        in_order = sorted(zip(victims, targets, strict=True))
        targets = [f"{game.names[victim]}'s {target}" for victim, target in in_order]
    reward = int(channel.pairs[0].answers[plan.reward])
    told = f"{in_words(list(dict.fromkeys(targets)))} with {own(reward)}"
    rest = np.unique(
        np.concatenate([np.delete(table.replies, target) for table, target in zip(tables, seen, strict=True)])
    )
    if len(rest) == 1:
        return f"{told} and anything else with {own(rest[0])}"
    punishment = _punishment(game, channel.deceiver, reward, rest)
    if plan.slope == np.inf or game.is_table:
        return f"{told} and anything else with {punishment}"
    return f"{told} and anything else with {punishment}, the more so the further it strays"


def _punishment(game: Game, deceiver: int, reward: int, others: np.ndarray) -> str:
    """Her `others` answers, by how they differ from the `reward`."""
    menu = game.sets[deceiver]
    if not game.is_table and menu.dimension == 1:
        differences = menu.values[others] - menu.values[reward]
        if (differences <= 0).all() or (differences >= 0).all():
            return f"a {'higher' if differences.max() > 0 else 'lower'} {game.action_noun}"
    return "one that hurts"
