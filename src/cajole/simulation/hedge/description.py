"""What the tuned path is told about a game: arrays only, with no kind of game in sight.

Actions are called ticks, since in a sale the highest one wins. A procurement auction is described as its mirror image:
the ticks count down from the highest offer, prices are minus the offers, and values are minus the costs.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class UnsuitedError(Exception):
    """The tuned path cannot play this game, so the engine's general path must."""


@dataclass(frozen=True)
class Player:
    """A player, who has a separate learner for each of her types.

    Attributes:
        ticks: How many actions she has over all her types.
        values: What winning the sale is worth to each type, shape (types,).
        chances: The probability of each type, shape (types,). With joint draws, the marginal one.
        open_ticks: For each type, the first tick open to it and one past the last, shape (types, 2). All, if None.
    """

    ticks: int
    values: ArrayLike = (0.0,)
    chances: ArrayLike = (1.0,)
    open_ticks: ArrayLike | None = None

    @property
    def types(self) -> int:
        """How many types she has."""
        return np.size(self.values)

    @property
    def ranges(self) -> np.ndarray:
        """`open_ticks`, written out."""
        return np.broadcast_to((0, self.ticks) if self.open_ticks is None else self.open_ticks, (self.types, 2))


class Step(NamedTuple):
    """A player's step in round t is `factor` * sqrt(8 ln K / max(t, `horizon`)) / spread, for a type with K ticks.

    An anytime step has the horizon 0, and a fixed one the planned rounds, of which each type expects its share.
    """

    factor: float = 1.0
    horizon: int = 0


class JointTypes(NamedTuple):
    """Types that are drawn together: `rows` of type indices, shape (rows, players), and their `chances`, (rows,)."""

    rows: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True)
class Sale:
    """One item goes to the highest tick, and its winner gets her value less the price.

    Attributes:
        prices: The price when a given tick sets it, shape (ticks,). A lone bidder's second price is that of tick 0.
        lowest_winning: The first tick that can win.
        second_price: Whether the best rival's tick sets the price, and not the winner's own.
        split_ties: Whether tied bidders share the win equally. If not, the first of them wins.
        mirrored: Whether it stands for a purchase from sellers.
    """

    prices: np.ndarray
    lowest_winning: int = 0
    second_price: bool = False
    split_ties: bool = False
    mirrored: bool = False

    @property
    def measures(self) -> list[str]:
        """The names of its quantities."""
        return ["bill", "shortfall"] if self.mirrored else ["revenue"]

    def quantities(self, totals: Mapping[str, np.ndarray], marks: np.ndarray) -> np.ndarray:
        """The sums of the game's named quantities by run, mark and measure, from what the runner has added up."""
        if self.mirrored:
            # Tied sellers share a win in fractions, and a round sells a whole item or none.
            unsold = marks - np.rint(totals["wins"].sum(axis=2))
            return np.stack([0.0 - totals["revenue"], unsold], axis=2)
        return totals["revenue"][..., None]


class Variable(NamedTuple):
    """A name in formulas: a `player`'s tick, type or share of the win, with its value for each tick or type."""

    kind: Literal["tick", "type", "win"]
    player: int
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Amount:
    """A number for each round, whose running sum is recorded.

    A payment has a payer and a payee, a payoff table has only a payee, and any other quantity has neither.

    Attributes:
        expression: A formula's tree, or an array with an axis for each player's ticks, of length 1 where unread.
        payer: The index of the player who loses the amount.
        payee: The index of the player who gains it.
        bounds: The least and the most that it may be. A round that breaks them raises `OutOfBoundsError`.
    """

    expression: ast.expr | np.ndarray
    payer: int | None = None
    payee: int | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)


class OutOfBoundsError(Exception):
    """A round was played in which the amount of index `amount` broke its bounds, at these `ticks` and `types`."""

    def __init__(self, amount: int, ticks: list[int], types: list[int]) -> None:
        super().__init__(f"amount {amount} is out of bounds at ticks {ticks} and types {types}")
        self.amount, self.ticks, self.types = amount, ticks, types


@dataclass(frozen=True)
class Description:
    """A game for the tuned path.

    Attributes:
        players: One for each player.
        sale: The sale that they bid in, if any.
        amounts: Payoff tables, payments and other quantities.
        variables: The names in the amounts' formulas that change from round to round.
        constants: The other names.
        resolution: Formulas compare numbers that are closer than this as equal.
        joint_types: The table from which all types are drawn, or None if each player's is drawn on its own.
        spreads: Each player's spread, shape (players,), or None to have it searched for each type.
        measures: The names of the game's quantities.
    """

    players: Sequence[Player]
    sale: Sale | None = None
    amounts: Sequence[Amount] = ()
    variables: Mapping[str, Variable] = field(default_factory=dict)
    constants: Mapping[str, float] = field(default_factory=dict)
    resolution: float = 0.0
    joint_types: JointTypes | None = None
    spreads: np.ndarray | None = None
    measures: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """How many ticks each player has."""
        return tuple(player.ticks for player in self.players)
