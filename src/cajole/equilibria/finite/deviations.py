"""What players gain by deviating: the matrix behind correlated equilibria, applied without ever being built.

The matrix has a row for each deviation and a column for each profile. These classes only add and multiply, so they
serve floats and exact numbers alike.
"""

import numpy as np


class FixedDeviations:
    """Each player may commit to one action in advance. Rows run over players, then their actions.

    Attributes:
        owners: For each row, the player who deviates.
        starts: For each player, her first row; and at the end, the number of rows.
    """

    def __init__(self, payoffs: np.ndarray) -> None:
        self.payoffs = payoffs
        self.shape = payoffs.shape[1:]
        counts = [self._row_count(actions) for actions in self.shape]
        self.starts = np.cumsum([0, *counts])
        self.owners = np.repeat(np.arange(len(counts)), counts)
        self._sizes = np.array(self.shape)
        # How far one step in each player's action moves the index into the flattened table.
        self._strides = self._sizes.prod() // self._sizes.cumprod()

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """A value for each row, as an array for each player."""
        return np.split(rows, self.starts[1:-1])

    def destinations(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        """The profile to which each deviation leads from each profile. Profiles index the flattened table."""
        owners = self.owners[rows, None]
        sizes, strides = self._sizes[owners], self._strides[owners]
        played = profiles // strides % sizes
        chosen = self._chosen(rows[:, None] - self.starts[owners], played, sizes)
        return profiles + (chosen - played) * strides

    def block(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        """Some rows of the matrix at some profiles."""
        owners, tables = self.owners[rows, None], self.payoffs.reshape(len(self.shape), -1)
        return tables[owners, self.destinations(rows, profiles)] - tables[owners, profiles]

    def regrets(self, distribution: np.ndarray) -> np.ndarray:
        """The mean gain of each deviation: the matrix times `distribution`."""
        parts = []
        for player in range(len(self.shape)):
            play = by_action(distribution, player)
            # Equilibria use few profiles, so most columns can be skipped.
            met = np.flatnonzero(play.any(axis=0))
            parts.append(self._regrets(player, play[:, met], met))
        return np.concatenate(parts)

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of the gains at each profile: `weights` times the matrix."""
        total = np.zeros(self.shape, dtype=self.payoffs.dtype)
        for player, own in enumerate(self.split(weights)):
            if own.any():
                view = np.moveaxis(total, player, 0)
                view += self._weighted(player, own).reshape(view.shape)
        return total

    def _row_count(self, actions: int) -> int:
        return actions

    def _chosen(self, deviations: np.ndarray, played: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The action that a player takes in place of `played`. Her `deviations` are numbered from 0."""
        return deviations

    def _regrets(self, player: int, play: np.ndarray, columns: np.ndarray) -> np.ndarray:
        table = by_action(self.payoffs[player], player)[:, columns]
        return table @ play.sum(axis=0) - (table * play).sum()

    def _weighted(self, player: int, weights: np.ndarray) -> np.ndarray:
        table, used = by_action(self.payoffs[player], player), np.flatnonzero(weights)
        return weights[used] @ table[used] - weights.sum() * table


class SwapDeviations(FixedDeviations):
    """Each player may replace one advised action by another. Rows run over players, advice, then replacements."""

    def _row_count(self, actions: int) -> int:
        return actions**2

    def _chosen(self, deviations: np.ndarray, played: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        advised, replacement = np.divmod(deviations, sizes)
        return np.where(played == advised, replacement, played)

    def _regrets(self, player: int, play: np.ndarray, columns: np.ndarray) -> np.ndarray:
        earned = play @ by_action(self.payoffs[player], player)[:, columns].T
        return (earned - earned.diagonal()[:, None]).ravel()

    def _weighted(self, player: int, weights: np.ndarray) -> np.ndarray:
        table = by_action(self.payoffs[player], player)
        swaps = weights.reshape(len(table), -1)
        return swaps @ table - swaps.sum(axis=1, keepdims=True) * table


class RobustDeviations(FixedDeviations):
    """Fixed deviations, each with the least that it gains in any table within `error` of the payoffs.

    A deviation that changes the profile loses the errors at both ends. A negative error gives the most that it gains.
    """

    def __init__(self, payoffs: np.ndarray, error: np.ndarray) -> None:
        super().__init__(payoffs)
        self.error = error

    def block(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        owners, errors = self.owners[rows, None], self.error.reshape(len(self.shape), -1)
        destinations = self.destinations(rows, profiles)
        losses = errors[owners, destinations] + errors[owners, profiles]
        return super().block(rows, profiles) - np.where(destinations == profiles, 0, losses)

    def _regrets(self, player: int, play: np.ndarray, columns: np.ndarray) -> np.ndarray:
        error = by_action(self.error[player], player)[:, columns]
        where_unchanged = (error * play).sum(axis=1)
        losses = error @ play.sum(axis=0) + where_unchanged.sum() - 2 * where_unchanged
        return super()._regrets(player, play, columns) - losses

    def _weighted(self, player: int, weights: np.ndarray) -> np.ndarray:
        error, used = by_action(self.error[player], player), np.flatnonzero(weights)
        losses = weights[used] @ error[used] + (weights.sum() - 2 * weights[:, None]) * error
        return super()._weighted(player, weights) - losses


def fixed_deviations(payoffs: np.ndarray, error: np.ndarray | None) -> FixedDeviations:
    """The fixed deviations of a table that may have an error."""
    return FixedDeviations(payoffs) if error is None else RobustDeviations(payoffs, error)


def by_action(table: np.ndarray, player: int) -> np.ndarray:
    """`table` with a row for each of the player's actions and a column for each profile of the others."""
    return np.moveaxis(table, player, 0).reshape(table.shape[player], -1)
