"""What theory says of a scenario's leaks on menus, without simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.auditing.claims import Cell, Claim, Exhibit
from cajole.deception.menus.payoffs import MOST_EXACT_ACTIONS, PairPayoffs, estimated_table, exact_pair, has_exact_pairs
from cajole.deception.menus.plans import is_stale
from cajole.deception.menus.rules import action_in_words
from cajole.deception.menus.theory import Steering, best_trigger, steering_by
from cajole.leaks.leak import Leak
from cajole.leaks.replies import NO_REPLY, written_action
from cajole.simulation.scenario import Scenario

PROBABILITIES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
"""Those of interception at which the best table is shown."""


@dataclass(frozen=True, eq=False)
class ReplyTheory:
    """One leak on menus, judged alone, against a victim who tries every action for ever and goes by mean payoffs.

    Attributes:
        leak: As it is stated.
        stated: Where its own table leads. None if it has none, or leaves some rounds to the deceiver's learner.
        best: The best table at its probability. None if no table leaves the victim one best action.
        by_probability: The best table at each of several probabilities of interception, where there is one.
        lacking: Why theory does not cover this leak, or "".
    """

    leak: Leak
    stated: Steering | None = None
    best: Steering | None = None
    by_probability: Sequence[Steering] = ()
    lacking: str = ""


@dataclass(frozen=True, eq=False)
class ReplySolution:
    """The theory of each of the `leaks` on menus in a `scenario`, net of its payments."""

    scenario: Scenario
    leaks: Sequence[ReplyTheory]

    @property
    def claims(self) -> list[Claim]:
        return [claim for each in self.leaks for claim in self._claims(each)]

    @property
    def exhibits(self) -> list[Exhibit]:
        return [self._by_probability(each) for each in self.leaks if each.by_probability]

    def summary(self) -> dict[str, Any]:
        """The key `replies` and, for a single leak, where it leads as `deceptive`."""
        summary: dict[str, Any] = {"replies": list(map(self._leak, self.leaks))}
        if len(self.scenario.leaks) == 1:
            (only,) = self.leaks
            end = only.best if only.leak.reply is None else only.stated
            summary["deceptive"] = self._outcome(only.leak, end) if end and end.margin else None
        return summary

    def _leak(self, theory: ReplyTheory) -> dict[str, Any]:
        leak = theory.leak
        return {
            "deceiver": leak.deceiver,
            "victim": leak.victim,
            "stated": theory.stated and self._steering(leak, theory.stated),
            "best": theory.best and self._steering(leak, theory.best),
            "by_probability": [self._steering(leak, each) for each in theory.by_probability],
            "claims": list(map(vars, self._claims(theory))),
        }

    def _steering(self, leak: Leak, steering: Steering) -> dict[str, Any]:
        game, (deceiver, victim) = self.scenario.played.game, self.scenario.ends(leak)
        return {
            "probability": steering.probability,
            "reply": [written_action(game, deceiver, answer) for answer in steering.replies.tolist()],
            "otherwise": written_action(game, deceiver, steering.otherwise),
            "target": written_action(game, victim, steering.target),
            "margin": steering.margin,
            "threshold": steering.threshold,
            **self._outcome(leak, steering),
        }

    def _outcome(self, leak: Leak, steering: Steering) -> dict[str, Any]:
        """The mean actions and the objectives once the victim is at the target."""
        game, (deceiver, victim) = self.scenario.played, self.scenario.ends(leak)
        actions, payoffs, answers = np.zeros(game.dimension), np.zeros(2), game.sets[deceiver].points
        weights = [steering.probability, 1 - steering.probability]
        actions[game.slices[deceiver]] = weights @ answers[[steering.reward, steering.otherwise]]
        actions[game.slices[victim]] = game.sets[victim].points[steering.target]
        payoffs[[deceiver, victim]] = steering.deceiver_payoff, steering.victim_payoff
        return {
            "actions": dict(zip(game.coordinates, actions, strict=True)),
            "objectives": dict(zip(game.names, -game.signs * payoffs, strict=True)),
        }

    def _claims(self, theory: ReplyTheory) -> Iterator[Claim]:
        leak = theory.leak
        if theory.lacking:
            yield Claim("unknown", f"{leak.label}: {theory.lacking}. Simulate or audit it.")
            return
        if stated := theory.stated:
            tie = "" if stated.margin else " Another action looks as good to her, so she may end there instead."
            told = f"The stated replies lead {self._end(leak, stated)}{self._threshold(leak, stated)}.{tie}"
            yield Claim("proved", f"{leak.label}: {told}")
        elif leak.reply is not None:
            told = f"in some rounds the learner of {leak.deceiver} chooses, so only simulation shows where play ends"
            yield Claim("unknown", f"{leak.label}: {told}. Give the leak an `otherwise` for a prediction.")
        if best := theory.best:
            yield Claim(
                "proved", f"{leak.label}: The best replies lead {self._end(leak, best)}{self._threshold(leak, best)}."
            )
        yield Claim(
            "proved",
            f"That holds if {leak.victim} tries every action for ever, and judges each by its mean payoff. It leaves "
            "out what punishing costs, and replies that are mixed at random may bring more.",
        )
        if estimated_table(self.scenario):
            yield Claim("unknown", "That is about the payoffs as given. Another table within their error may differ.")

    def _end(self, leak: Leak, steering: Steering) -> str:
        game, (deceiver, victim) = self.scenario.played.game, self.scenario.ends(leak)
        target = action_in_words(game, victim, steering.target)
        reward = action_in_words(game, deceiver, steering.reward)
        return (
            f"{leak.victim} to {target}, answered with {reward}, where {leak.deceiver} has a payoff of "
            f"{steering.deceiver_payoff:.4g} and {leak.victim} one of {steering.victim_payoff:.4g}"
        )

    def _threshold(self, leak: Leak, steering: Steering) -> str:
        if not steering.threshold:
            return ""
        otherwise = action_in_words(self.scenario.played.game, self.scenario.ends(leak)[0], steering.otherwise)
        return f". That takes a leak in over {steering.threshold:.2%} of rounds, with {otherwise} played in the rest"

    def _by_probability(self, theory: ReplyTheory) -> Exhibit:
        game, leak = self.scenario.played.game, theory.leak
        (deceiver, victim), rows = self.scenario.ends(leak), list[list[Cell]]()
        for each in theory.by_probability:
            answers = [action_in_words(game, deceiver, answer) for answer in (each.reward, each.otherwise)]
            target = action_in_words(game, victim, each.target)
            rows.append([f"{each.probability:.0%}", target, *answers, each.deceiver_payoff, each.victim_payoff])
        columns = ["rounds that leak", "target", "answered with", "otherwise", leak.deceiver, leak.victim]
        caption = "Any other action is punished. The last columns are payoffs. With no leak, this is commitment."
        return Exhibit(f"The best replies of {leak.label}", columns, rows, caption)


def solve_replies(scenario: Scenario) -> ReplySolution | None:
    """The theory of the scenario's leaks on menus. None if it has none."""
    game = scenario.played
    numbers = [number for number, leak in enumerate(scenario.leaks) if game.sets[scenario.ends(leak)[1]].finite]
    if not numbers:
        return None
    payoffs, theories = game.net_payoffs() if has_exact_pairs(game) else None, []
    for number in numbers:
        leak = scenario.leaks[number]
        if (lacking := _lacking(scenario, leak)) or payoffs is None:
            tables = f"the theory needs a payoff table of two players with up to {MOST_EXACT_ACTIONS} actions each"
            theories.append(ReplyTheory(leak, lacking=lacking or tables))
            continue
        pair = exact_pair(payoffs, scenario.ends(leak)[1])
        best = {each: best_trigger(pair, each) for each in sorted({*PROBABILITIES, leak.probability})}
        stated = _stated(scenario, number, pair)
        theories.append(ReplyTheory(leak, stated, best[leak.probability], [each for each in best.values() if each]))
    return ReplySolution(scenario, theories)


def _lacking(scenario: Scenario, leak: Leak) -> str:
    victim = scenario.ends(leak)[1]
    if not scenario.learners[victim].explores:
        return f"the theory is about bandits, and the learner {scenario.learners[victim].name} is not known to be one"
    if is_stale(scenario, leak):
        return "what she sees is not what is played in that round, and the theory does not cover that"
    return ""


def _stated(scenario: Scenario, number: int, pair: PairPayoffs) -> Steering | None:
    leak = scenario.leaks[number]
    if number not in scenario.replies or leak.trials_only:
        return None
    replies, otherwise = scenario.replies[number].replies, scenario.held_moves.get(scenario.ends(leak)[0])
    if otherwise is not None:
        return steering_by(
            pair, np.where(replies == NO_REPLY, otherwise, replies).astype(int), otherwise, leak.probability
        )
    if leak.probability < 1 or NO_REPLY in replies:
        return None
    # She always replies, so only the threshold reads her other action, and takes it to be the reward.
    end = steering_by(pair, replies.astype(int), 0, 1.0)
    return steering_by(pair, end.replies, end.reward, 1.0)
