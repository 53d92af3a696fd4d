"""A round of bandit play under leaks. Written once, it is traced and compiled, or run as it stands on plain numbers."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from cajole.engine.program import Arrays
from cajole.engine.random import Random
from cajole.engine.symbolic import Symbolic, stack
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import amplify, is_present
from cajole.learners.gradient import State
from cajole.simulation.scenario import DeceptionScenario
from cajole.simulation.seat import Seat


class DeceptionLoop:
    """The loop of `scenario`, with a step schedule for each player. With `log`, each recorded round shows its play.

    `outcome` stands in for the objectives and quantities of a game that cannot be traced.
    """

    def __init__(
        self,
        scenario: DeceptionScenario,
        schedules: Sequence[Callable[[Any], Any]],
        precision: str = "float64",
        log: bool = False,
        outcome: Symbolic | None = None,
    ) -> None:
        self.scenario, self.game, self.log, self.outcome = scenario, scenario.game, log, outcome
        parts = self.game.sets, scenario.learners, scenario.defences, scenario.radii, schedules, self.game.ranges
        self.seats = list(map(partial(Seat, precision=precision), *parts))
        self.rules = {
            number: leak.gain for number, leak in enumerate(scenario.leaks) if isinstance(leak.gain, GainRule)
        }

    def init(self) -> State:
        scenario = self.scenario
        starts = [project(start) for project, start in zip(self._projections, scenario.starts, strict=True)]
        return {
            "seats": [seat.init(start) for seat, start in zip(self.seats, starts, strict=True)],
            "links": self.first_links(),
            "rules": {number: rule.init() for number, rule in self.rules.items()},
        }

    def step(self, state: State, round: Any, random: Random) -> tuple[State, Arrays, Arrays]:
        scenario, game, seats = self.scenario, self.game, self.seats
        rules, gains, projections, memories = {}, list(scenario.gains), self._projections, state["seats"]
        for number, rule in self.rules.items():
            rules[number], gains[number] = rule.play(state["rules"][number], round, random)
        if rules:
            # A larger gain needs more room, so iterates make way before anything is played.
            projections = self._project_for(gains)
            memories = list(map(Seat.confine, seats, memories, projections))
        turns = [seat.turn(round, project, random) for seat, project in zip(seats, projections, strict=True)]
        memories, dithers, directions = zip(*map(Seat.explore, seats, memories, turns), strict=True)
        links, offsets = self.inject(state["links"], gains, dithers, directions, random)
        played = np.concatenate(list(map(Seat.play, seats, memories, offsets)))

        objectives, quantities = self._measure(played)
        observed = [
            objective + noise * random.normal(1)[0] if is_present(noise) else objective
            for objective, noise in zip(objectives, scenario.noises, strict=True)
        ]
        costs = [sign * objective for sign, objective in zip(game.signs.tolist(), observed, strict=True)]
        memories = list(map(Seat.learn, seats, memories, directions, costs, turns))
        for number, rule in self.rules.items():
            deceiver = game.index(scenario.leaks[number].deceiver)
            rules[number] = rule.step(rules[number], observed[deceiver], game.signs[deceiver], round)

        shown = {
            "action": np.concatenate(list(map(Seat.estimate, seats, memories))),
            "gain": stack([rule["gain"] for rule in rules.values()]),
        }
        if self.log or self.outcome is not None:
            shown["played"] = played
        if self.log:
            shown |= {
                "direction": np.concatenate(directions),
                "dither": np.concatenate(dithers),
                "refreshed": stack([memory["defence"].get("refreshed", 0.0) for memory in memories]),
                "observed": stack(observed),
            }
        return (
            {"seats": memories, "links": links, "rules": rules},
            shown,
            {"objective": objectives, "quantity": quantities},
        )

    @cached_property
    def _projections(self) -> list[Callable[[Any], Any]]:
        return self._project_for(self.scenario.gains)

    def _project_for(self, gains: Sequence[Any]) -> list[Callable[[Any], Any]]:
        return list(map(Seat.projection, self.seats, self.scenario.reaches_at(gains)))

    def first_links(self) -> list[State]:
        links = []
        for leak in self.scenario.leaks:
            shape, lag = self.scenario.shape(leak), self.seats[self.game.index(leak.victim)].defence.lag
            links.append({"leak": leak.init(shape), "on_the_way": [np.zeros(shape[0])] * lag})
        return links

    def inject(
        self,
        links: list[State],
        gains: Sequence[Any],
        dithers: Sequence[Any],
        directions: Sequence[Any],
        random: Random,
    ) -> tuple[list[State], list[Any]]:
        """Each player's offset from her iterate, in radii: her direction, plus what she plays back of her leaks."""
        links, offsets, luck = list(links), list(directions), dict[int, Any]()
        for number in self.scenario.order:
            leak, link = self.scenario.leaks[number], links[number]
            deceiver, victim = self.scenario.ends(leak)
            source = offsets[victim] if leak.source == "played" else dithers[victim]
            memory, signal = leak.step(link["leak"], source, self.scenario.shape(leak), random)
            if leak.shared and victim not in luck:
                luck[victim] = random.uniform()
            intercepted = luck[victim] < leak.probability if leak.shared else random.bernoulli(leak.probability)
            signals = [*link["on_the_way"], intercepted * signal]
            links[number] = {"leak": memory, "on_the_way": signals[1:]}
            offsets[deceiver] = offsets[deceiver] + amplify(gains[number], signals[0])
        return links, offsets

    def _measure(self, played: Any) -> tuple[Any, Any]:
        if isinstance(played, Symbolic) and self.outcome is None:
            return self.game.objectives(played), self.game.measure(played)
        values = self.game.check_defined(played) if self.outcome is None else self.outcome
        return values[: len(self.seats)], values[len(self.seats) :]
