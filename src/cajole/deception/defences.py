"""How a defence against deception is judged and told, whether its learners dither or pick from menus."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from cajole.auditing.attack import Remedy, in_words
from cajole.auditing.estimate import Estimate

R = TypeVar("R", bound=Remedy)


DRAFT, PUBLIC = "a leaked draft", "a public action"
_RANKS = {"works": 0, "helps": 1, "unclear": 2, "fails": 3}
_ACTIONS = {
    "refresh": "Have {learners} redraw its test just before playing it (the 'refresh' defence).",
    "mask": "Have {learners} flip its test by a private coin just before playing it (the 'mask' defence).",
    "adjust": "Have {learners} allow for what rivals played when it judges a test (the 'adjust' defence).",
    "delay": "Ask the operator of the market to hold back the actions of {players} for a round (the 'delay' defence).",
    "explore-only": (
        "Replace {learners} by one that judges actions only by random tests, drawn at the last moment "
        "(epsilon-greedy with explore_only, and the 'refresh' defence)."
    ),
    "explore-only with delay": (
        "Replace {learners} by one that judges actions only by random tests (epsilon-greedy with explore_only), and "
        "ask the operator of the market to hold back the actions of {players} for a round (the 'delay' defence)."
    ),
}


def action_for(defence: str, victims: Sequence[str] | None) -> str:
    """The order to adopt a defence. Without `victims` it is for all, as whoever is left out is the next victim."""
    if victims is None:
        return _ACTIONS[defence].format(learners="each learner", players="every player")
    players = in_words(victims)
    return _ACTIONS[defence].format(
        learners=f"{'the' if len(victims) == 1 else 'each'} learner of {players}", players=players
    )


def best_first(remedies: Iterable[R]) -> list[R]:
    """Those that work lead. Equals keep their order."""
    return sorted(remedies, key=lambda remedy: _RANKS[remedy.outcome])


def total_change(before: np.ndarray, after: np.ndarray, players: Sequence[int]) -> Estimate:
    """How much better off `players` are together, from payoffs by run and player."""
    return Estimate.of_change(before[:, players].sum(axis=1), after[:, players].sum(axis=1))


def defence_summary(remedy: Remedy) -> dict[str, Any]:
    """A remedy as an entry of the JSON key `defences`."""
    summary = remedy.summary()
    keys = {"defence": "name", "benefit": "attacker_gain", "victim_benefit": "protected_gain", "outcome": "outcome"}
    return {key: summary[name] for key, name in keys.items()}
