"""What leaks do to players who dither: how far their play reaches, and how it follows the dithers of others."""

import graphlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.checks import require
from cajole.engine.symbolic import stack
from cajole.errors import InputError
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import Leak, amplify, is_present, operator_norm

if TYPE_CHECKING:
    from cajole.games.sets import ActionSet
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
    """By player and coordinate, the farthest that she plays from her iterate in radii, with these gains on the leaks.

    In a box, each coordinate needs room only for its own row of a matrix gain. Other sets need it for the whole.
    """
    norms = list(map(operator_norm, gains))
    rows = [np.linalg.norm(gain, axis=1) if np.ndim(gain) else norm for gain, norm in zip(gains, norms, strict=True)]
    return offset_lengths_for(scenario, norms, rows)


def offset_lengths_for(scenario: "Scenario", norms: Sequence[Any], row_norms: Sequence[Any]) -> list[Any]:
    """`offset_lengths`, from each gain's operator norm and the lengths of its rows."""
    sets, learners = scenario.played.sets, scenario.learners
    whole: list[Any] = [learner.dither_bound for learner in learners]
    lengths: list[Any] = [np.full(actions.dimension, bound) for actions, bound in zip(sets, whole, strict=True)]
    for number in scenario.order:
        leak = scenario.leaks[number]
        deceiver, victim = scenario.ends(leak)
        signal = leak.bound(
            scenario.shape(leak), whole[victim] if leak.source == "played" else learners[victim].dither_bound
        )
        by_rows = not sets[deceiver].finite and sets[deceiver].separable
        whole[deceiver] = whole[deceiver] + norms[number] * signal
        lengths[deceiver] = lengths[deceiver] + (row_norms if by_rows else norms)[number] * signal
    return lengths


def coupling_matrices(scenario: "Scenario") -> dict[tuple[int, int], Any] | None:
    """The matrices of `Scenario.couplings`, in the units of the actions."""
    if (couplings := couplings_in_radii(scenario)) is None:
        return None
    for mover, learner in couplings:
        free, radii = scenario.game.sets[learner].free, scenario.radii
        # A fixed coordinate has the radius 0, and nothing follows it.
        ratios = radii[mover].reshape(-1, 1) * (free / (radii[learner] + 1.0 * ~free))
        couplings[mover, learner] = ratios * couplings[mover, learner]
    return couplings


def couplings_in_radii(scenario: "Scenario") -> dict[tuple[int, int], Any] | None:
    """The matrices of `Scenario.couplings`, were all radii 1."""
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
                # One draw of her defence serves a whole cycle. Any two draws are independent.
                surviving = 1.0 if lag < scenario.learners[learner].cycle else surviving**2
            played = as_played(matrix, scenario.played.sets[mover])
            couplings[mover, learner] = couplings.get((mover, learner), 0.0) + surviving * remembered * played
    return couplings


def as_played(coupling: Any, actions: "ActionSet") -> Any:
    """A coupling whose offsets, which are its columns, keep to the plane of the mover's `actions`."""
    return np.array(list(map(actions.along, np.eye(actions.dimension)))) @ coupling if actions.flat else coupling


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


def check_room(scenario: "Scenario") -> None:
    """Refuse a stated radius whose probes would leave their set. Defaults make way by themselves."""
    if all(radius is None for radii in scenario.stated_radii for radius in radii):
        return
    for player, lengths in enumerate(offset_lengths(scenario, scenario.largest_gains)):
        actions = scenario.played.sets[player]
        if not actions.finite:
            radii = stack([0.0 if radius is None else radius for radius in scenario.stated_radii[player]])
            require((radii * lengths < actions.room)[actions.free], partial(_no_room, scenario, player, radii, lengths))


def _no_room(scenario: "Scenario", player: int, radii: np.ndarray, lengths: np.ndarray) -> str:
    game, reaches = scenario.game, radii * lengths
    actions, coordinates = game.sets[player], game.coordinates[game.slices[player]]
    tightest = max(np.flatnonzero(actions.free), key=lambda each: reaches[each] / actions.room[each])
    radius, reach, room = radii[tightest], reaches[tightest], actions.room[tightest]
    where = f" in {coordinates[tightest]}" if len(coordinates) > 1 else ""
    own = radius * scenario.learners[player].dither_bound
    message = (
        f"players.{game.names[player]}: tests reach {reach:.6g} from the iterate{where}, and the action set "
        f"has room for less than {room:.6g}. Use a radius below {radius * room / reach:.6g}"
    )
    if own >= room:
        return f"{message}."
    gains = [leak.gain for leak in scenario.leaks if leak.deceiver == game.names[player]]
    scale = (room - own) / (reach - own)
    if len(gains) == 1 and not isinstance(gains[0], GainRule):
        return f"{message}, or a strength (`gain`) below {scale * operator_norm(gains[0]):.6g}."
    return f"{message}, or strengths (`gain`) below {scale:.6g} times these."
