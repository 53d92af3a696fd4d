"""Games as PettingZoo parallel environments, for reinforcement learning. They need the `pettingzoo` extra."""

from typing import Any

from cajole.errors import CajoleError

ROUNDS = 1000


def parallel_env(game: Any, *, rounds: int = ROUNDS) -> Any:
    """The repeated `game`, with its payments or leaks, cut off after `rounds`. It is anything that `load` accepts."""
    try:
        import pettingzoo  # noqa: F401
    except ImportError:
        raise CajoleError("environments need PettingZoo. Install it: pip install 'cajole[pettingzoo]'.") from None
    from cajole.api import load
    from cajole.environments.parallel import RepeatedGame

    return RepeatedGame(load(game), rounds)
