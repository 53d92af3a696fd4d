"""What players gain by deviating: the matrix behind correlated equilibria, applied without ever being built.

The matrix has a row for each deviation and a column for each profile. These classes only add and multiply, so they
serve floats and exact numbers alike.
"""

import numpy as np


class FixedDeviations:
    """Each player may commit to one action in advance. Rows run over players, then their actions."""

    def __init__(self, payoffs: np.ndarray) -> None:
        self.payoffs = payoffs
        self.shape = payoffs.shape[1:]
        counts = [self._count(actions) for actions in self.shape]
        self.starts = np.cumsum([0, *counts])
        self.owners = np.repeat(np.arange(len(counts)), counts)
        self._strides = np.cumprod([1, *self.shape[:0:-1]])[::-1]

    @staticmethod
    def _count(actions: int) -> int:
        return actions

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """A value for each row, as an array for each player."""
        return np.split(rows, self.starts[1:-1])

    def block(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        """Some rows of the matrix at some profiles, which are indices into the flattened table."""
        owners = self.owners[rows][:, None]
        counts, strides = np.array(self.shape)[owners], self._strides[owners]
        numbers = rows[:, None] - self.starts[owners]
        played = profiles // strides % counts
        table = self.payoffs.reshape(len(self.shape), -1)
        gains = table[owners, profiles + (numbers % counts - played) * strides] - table[owners, profiles]
        return self._where_open(gains, numbers // counts, played)

    @staticmethod
    def _where_open(gains: np.ndarray, advised: np.ndarray, played: np.ndarray) -> np.ndarray:
        return gains

    def regrets(self, distribution: np.ndarray) -> np.ndarray:
        """The mean gain of each deviation: the matrix times `distribution`."""
        parts = []
        for player, table in enumerate(self.payoffs):
            table, play = by_action(table, player), by_action(distribution, player)
            seen = np.flatnonzero(play.any(axis=0))
            parts.append(self._regrets(table[:, seen], play[:, seen]))
        return np.concatenate(parts)

    @staticmethod
    def _regrets(table: np.ndarray, play: np.ndarray) -> np.ndarray:
        return table @ play.sum(axis=0) - (table * play).sum()

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of the gains at each profile: `weights` times the matrix."""
        total = np.zeros(self.shape, dtype=self.payoffs.dtype)
        for player, own in enumerate(self.split(weights)):
            if own.any():
                view = np.moveaxis(total, player, 0)
                view += self._weighted(by_action(self.payoffs[player], player), own).reshape(view.shape)
        return total

    @staticmethod
    def _weighted(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        return weights[used] @ table[used] - weights.sum() * table


class SwapDeviations(FixedDeviations):
    """Each player may replace one advised action by another. Rows run over players, advice, then replacements."""

    @staticmethod
    def _count(actions: int) -> int:
        return actions**2

    @staticmethod
    def _where_open(gains: np.ndarray, advised: np.ndarray, played: np.ndarray) -> np.ndarray:
        return gains * (advised == played)

    @staticmethod
    def _regrets(table: np.ndarray, play: np.ndarray) -> np.ndarray:
        earned = play @ table.T
        return (earned - earned.diagonal()[:, None]).ravel()

    @staticmethod
    def _weighted(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        swaps = weights.reshape(len(table), -1)
        return swaps @ table - swaps.sum(axis=1, keepdims=True) * table


class DearDeviations(FixedDeviations):
    """Fixed deviations that cost each player a fee whenever they change her action."""

    def __init__(self, payoffs: np.ndarray, fees: np.ndarray) -> None:
        super().__init__(payoffs)
        self.fees = fees[self.owners]

    def block(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        owners = self.owners[rows]
        played = np.array(np.unravel_index(profiles, self.shape))[owners]
        return super().block(rows, profiles) - self.fees[rows, None] * (played != (rows - self.starts[owners])[:, None])

    def regrets(self, distribution: np.ndarray) -> np.ndarray:
        kept = np.concatenate([by_action(distribution, player).sum(axis=1) for player in range(len(self.shape))])
        return super().regrets(distribution) - self.fees * (distribution.sum() - kept)

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        return super().weighted(weights) - sum(np.ix_(*(own.sum() - own for own in self.split(weights * self.fees))))


def by_action(table: np.ndarray, player: int) -> np.ndarray:
    """`table` with a row for each of the player's actions and a column for each profile of the others."""
    return np.moveaxis(table, player, 0).reshape(table.shape[player], -1)
