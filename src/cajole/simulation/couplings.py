"""What leaks do to players who dither: how far their play reaches, and how it follows the dithers of others."""

import graphlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.errors import InputError
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import Leak, amplify, is_present, operator_norm

if TYPE_CHECKING:
    from cajole.simulation.scenario import Scenario


def leak_order(leaks: Sequence[Leak]) -> tuple[int, ...]:
    """The leaks' numbers, each after those that shape the played action that it reads."""
    by_deceiver: dict[str, list[int]] = {}
    for number, leak in enumerate(leaks):
        by_deceiver.setdefault(leak.deceiver, []).append(number)
    needs = {
        number: by_deceiver.get(leak.victim, []) if leak.source == "played" else [] for number, leak in enumerate(leaks)
    }
    try:
        return tuple(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        names = " reads ".join(leaks[number].deceiver for number in reversed(error.args[1]))
        raise InputError(f'leaks of played actions form a cycle ({names}). Give one source = "dither".') from None


def offset_lengths(scenario: "Scenario", gains: Sequence[Any]) -> list[Any]:
    """For each player, the greatest length of her offset in radii, with these gains on the leaks."""
    lengths: list[Any] = [learner.dither_bound for learner in scenario.learners]
    for number in scenario.order:
        leak = scenario.leaks[number]
        deceiver, victim = scenario.ends(leak)
        seen = lengths[victim] if leak.source == "played" else scenario.learners[victim].dither_bound
        lengths[deceiver] = lengths[deceiver] + operator_norm(gains[number]) * leak.bound(scenario.shape(leak), seen)
    return lengths


def coupling_matrices(scenario: "Scenario") -> dict[tuple[int, int], Any] | None:
    """See `Scenario.couplings`."""
    couplings: dict[tuple[int, int], Any] = {}
    lengths = scenario.block_lengths
    if any(lengths[scenario.game.index(leak.deceiver)] > 1 for leak in scenario.leaks):
        return None  # She misses the dithers that come while she holds her action.
    for mover, terms in _followed(scenario).items():
        for (learner, lag, of_played), matrix in terms.items():
            if lag and lengths[learner] > 1:
                return None  # An old leak still shows a dither that is being held.
            own = scenario.game.slices[learner]
            surviving = scenario.defences[learner].surviving
            remembered = scenario.learners[learner].dither_memory(lag, range(own.start, own.stop))
            if surviving is None or remembered is None:
                return None
            if of_played:
                surviving = 1.0 if lag == 0 else surviving**2
            free = scenario.game.sets[learner].free
            ratio = scenario.radii[mover].reshape(-1, 1) * (free / (scenario.radii[learner] + 1.0 * ~free))
            couplings[mover, learner] = couplings.get((mover, learner), 0.0) + ratio * surviving * remembered * matrix
    return couplings


def _followed(scenario: "Scenario") -> dict[int, dict[tuple[int, int, bool], Any]]:
    """By mover, then by (learner, lag, whether it is her played direction and not her dither): the mean map."""
    follows: dict[int, dict[tuple[int, int, bool], Any]] = {}
    for number in scenario.order:
        leak = scenario.leaks[number]
        deceiver, victim = scenario.ends(leak)
        shape, played = scenario.shape(leak), leak.source == "played"
        seen = {(victim, 0, played): np.eye(shape[1]), **(follows.get(victim, {}) if played else {})}
        terms = follows.setdefault(deceiver, {})
        for (learner, lag, of_played), matrix in seen.items():
            passed = amplify(scenario.gains[number], leak.mean(shape) @ matrix)
            for extra, weight in enumerate([1.0, leak.echo] if is_present(leak.echo) else [1.0]):
                key = (learner, lag + extra + scenario.defences[victim].lag, of_played)
                terms[key] = terms.get(key, 0.0) + weight * passed
    return follows


def no_room(scenario: "Scenario", player: int) -> str:
    """The message for a player whose probes would leave her set."""
    game, reaches = scenario.game, scenario.reaches[player]
    actions, coordinates = game.sets[player], game.coordinates[game.slices[player]]
    tightest = max(np.flatnonzero(actions.free), key=lambda each: reaches[each] / actions.room[each])
    radius, reach, room = scenario.radii[player][tightest], reaches[tightest], actions.room[tightest]
    where = f" in {coordinates[tightest]}" if len(coordinates) > 1 else ""
    own = radius * scenario.learners[player].dither_bound
    message = (
        f"players.{game.names[player]}: probes reach {reach:.6g} from the iterate{where}, and the action set "
        f"has room for less than {room:.6g}. Use a radius below {radius * room / reach:.6g}"
    )
    if own >= room:
        return f"{message}."
    gains = [leak.gain for leak in scenario.leaks if leak.deceiver == game.names[player]]
    scale = (room - own) / (reach - own)
    if len(gains) == 1 and not isinstance(gains[0], GainRule):
        return f"{message}, or a gain of size below {scale * operator_norm(gains[0]):.6g}."
    return f"{message}, or gains below {scale:.6g} times these."
