"""Games as PettingZoo parallel environments, for reinforcement learning. They need the `pettingzoo` extra."""

from typing import TYPE_CHECKING

from cajole.errors import CajoleError

if TYPE_CHECKING:
    from cajole.api import Source
    from cajole.environments.parallel import RepeatedGame

ROUNDS = 1000


def parallel_env(game: "Source", *, rounds: int = ROUNDS) -> "RepeatedGame":
    """A repeated game, with its payments or leaks, as a PettingZoo environment.

    Args:
        game: Anything that `load` accepts.
        rounds: The round after which an episode is cut off.

    Returns:
        The parallel environment, with an agent for each player.

    Raises:
        CajoleError: If PettingZoo is not installed.
    """
    try:
        import pettingzoo  # noqa: F401
    except ImportError:
        raise CajoleError(
            "environments need the pettingzoo extra. In a clone of cajole, run: pip install '.[pettingzoo]'"
        ) from None
    from cajole.api import load
    from cajole.environments.parallel import RepeatedGame

    return RepeatedGame(load(game), rounds)
