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
    from cajole.environments.parallel import AuctionEnvironment, ContinuousEnvironment, FiniteEnvironment
    from cajole.games.auction import Auction
    from cajole.payments.scenario import PaymentScenario

    scenario = load(game)
    if not isinstance(scenario, PaymentScenario):
        return ContinuousEnvironment(scenario, rounds)
    return (AuctionEnvironment if isinstance(scenario.game, Auction) else FiniteEnvironment)(scenario, rounds)
