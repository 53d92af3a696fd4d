"""Lay out a game, its payments and its learners for the kernels."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.games.auction import MOST_MONEY, Auction
from cajole.games.finite import FiniteGame
from cajole.games.payment import Transfer, net_table
from cajole.learners.no_regret.kernels import expected, programs, spread
from cajole.learners.no_regret.kernels.compiler import compiled
from cajole.learners.no_regret.kernels.lanes import LANES
from cajole.learners.no_regret.kernels.ledger import HEADER, PLAYED, SLOPE, STATIC, is_sound, vectors_of, width_for
from cajole.learners.no_regret.kernels.numerics import NEVER
from cajole.learners.no_regret.kernels.records import ARENA, ROLE, SEAT, TERM, Heap, aligned, records
from cajole.learners.no_regret.kernels.rounds import play, play_default_auction
from cajole.learners.no_regret.kernels.rules import compiled_rule, ledger_size, new_ledger, set_scale
from cajole.learners.no_regret.learner import FiniteLearner as Learner
from cajole.learners.no_regret.terms import Record, Tabulator
from cajole.results import check_recorded_bytes

Game = Auction | FiniteGame
MOST_JOINT_PROFILES = 250_000
MOST_PROFILES_VISITED = 4096
MOST_EXPECTED_PROFILES = 10_000_000


class Layout:
    """The parts of a simulation that its threads share. `start` is the state in which each run begins."""

    def __init__(self, game: Game, transfers: Sequence[Transfer], learners: Sequence[Learner], rounds: int) -> None:
        self.game, self.transfers, self.learners, self.heap = game, transfers, learners, Heap()
        self.tabulator = Tabulator(game.shape, self.heap)
        players = len(game.shape)
        self.width = width_for(max(game.shape))
        self.has_joint = math.prod(game.shape) <= MOST_JOINT_PROFILES and players <= 32
        self.total_count = 2 * players + 1 + len(transfers)
        self.roles = self._roles()
        self.start = aligned(self.roles[-1][-1]["end"])
        self.net = _net_payoffs(game, transfers) if isinstance(game, FiniteGame) else None
        seats = [self._seat(player) for player in range(players)]
        self.seats, self.rivals = records(SEAT, seats), [seat["rivals"] for seat in seats]
        self.fields = self._fields()
        default = isinstance(game, Auction) and game.ties == "first" and self.seats["lazy"].all()
        self.kernel = compiled(play_default_auction if default else play)
        desk = Desk(self)
        self.spreads = [0.0] * players
        for player, roles in enumerate(self.roles):
            for index, role in enumerate(roles):
                gap, highest = self._scale(desk, player, index)
                set_scale(
                    self.start[role["offset"] : role["end"]], learners[player], gap, highest, rounds * role["chance"]
                )
                self.spreads[player] = max(self.spreads[player], gap)

    def holds(self, states: np.ndarray) -> bool:
        """Whether saved states, one in each row, are safe to go on from."""
        return states.shape[1:] == self.start.shape and all(
            is_sound(states[:, role["offset"] : role["end"]], role["actions"]) for roles in self.roles for role in roles
        )

    def marginals(self, states: np.ndarray) -> np.ndarray:
        """How often each player has played each action, in each run."""
        counts = np.zeros((len(states), len(self.roles), max(self.game.shape)))
        for player, roles in enumerate(self.roles):
            for role in roles:
                first, actions = role["offset"] + HEADER + PLAYED * width_for(role["actions"]), role["actions"]
                counts[:, player, :actions] += states[:, first : first + actions]
        return counts

    def _roles(self) -> list[list[Record]]:
        """Each player's ledgers, one for each value that she may have."""
        game, end, roles = self.game, width_for(self.total_count), []
        for player, learner in enumerate(self.learners):
            draws = [(0.0, 1.0, game.shape[player])]
            if isinstance(game, Auction):
                drawn = game.distributions[player]
                draws = list(zip(drawn.values, drawn.probabilities, map(game.bid_count, drawn.values), strict=True))
            own, reached = [], 0.0
            for value, chance, actions in draws:
                offset, end, reached = end, end + ledger_size(learner, actions), reached + chance
                place = {"offset": offset, "end": end, "actions": actions}
                own.append({"value": value, "chance": chance, "cumulative_chance": reached, **place})
            roles.append(own)
        check_recorded_bytes(8 * end)
        return roles

    def _seat(self, player: int) -> Record:
        learner, shape = self.learners[player], self.game.shape
        # A bandit and a user's agent are told true payoffs. The other rules see only differences between actions.
        whole = learner.feedback == "bandit"
        static, terms = np.zeros(shape[player]), []
        if self.net is not None:
            terms.append(self.tabulator.rows_of_table(self.net[player], player, whole))
        else:
            for transfer in self.transfers:
                if player in (transfer.payer, transfer.payee):
                    fixed, moved = self.tabulator.rows_of_transfer(transfer, player, whole)
                    static, terms = static + fixed, terms + moved
        if learner.feedback == "expected":
            _check_expectation(shape, terms)
        for role in self.roles[player]:
            self._fill_ledger(learner, role, static[: role["actions"]])
        seat: Record = {"lazy": learner.name == "hedge", "expects": learner.feedback == "expected"}
        if not seat["lazy"]:
            seat["choose"], seat["update"] = (step.address for step in compiled_rule(learner.name))
        return seat | {
            "roles": self.heap.records(ROLE, self.roles[player]),
            "role_count": len(self.roles[player]),
            "terms": self.heap.records(TERM, terms),
            "term_count": len(terms),
            "rivals": {rival for term in terms for rival in term["rival_list"]},
            "joint_stride": math.prod(shape[player + 1 :]) if self.has_joint else 0,
        }

    def _fill_ledger(self, learner: Learner, role: Record, static: np.ndarray) -> None:
        memory, game, actions = self.start[role["offset"] : role["end"]], self.game, role["actions"]
        memory[:] = new_ledger(learner, actions)
        if isinstance(game, Auction):
            first_price = game.format == "first-price"
            slope = role["value"] - game.prices[:actions] if first_price else np.ones(actions)
            vectors_of(memory)[[STATIC, SLOPE], :actions] = static, slope
            winning = np.append(static + first_price * slope, NEVER)
            role["before"] = self.heap.keep(np.maximum.accumulate(np.append(NEVER, static)))
            role["after"] = self.heap.keep(np.maximum.accumulate(winning[::-1])[::-1])

    def _fields(self) -> Record:
        game, tabulator, players = self.game, self.tabulator, len(self.game.shape)
        tables = game.payoffs if isinstance(game, FiniteGame) else ()
        terms = [tabulator.total_of_table(table, player) for player, table in enumerate(tables)]
        fees: list[list[Record]] = [[] for _ in range(players)]
        for slot, transfer in enumerate(self.transfers, 2 * players + 1):
            if len(transfer.players) > 1:
                terms += tabulator.total_of_transfer(transfer, slot)
            else:
                player = max(transfer.players, default=0)
                fees[player].append(tabulator.fee(transfer, player, slot))
        self.seats["fees"] = [self.heap.records(TERM, own) for own in fees]
        self.seats["fee_count"] = list(map(len, fees))
        fields: Record = {
            "players": players,
            "width": self.width,
            "terms": self.heap.records(TERM, terms),
            "term_count": len(terms),
            "total_count": self.total_count,
            "state_size": len(self.start),
            "interpret": compiled(programs.interpret).address if tabulator.stack_rows else 0,
        }
        if isinstance(game, Auction):
            fields |= {
                "is_auction": True,
                "second_price": game.format == "second-price",
                "random_ties": game.ties == "random",
                "reserve_ticks": game.reserve_ticks,
                "prices": self.heap.keep(np.append(game.prices, np.zeros(LANES))),
                "has_random_values": game.has_random_values,
                "least_amount": -game.resolution,
            }
        if self.seats["expects"].any():
            points, weights = np.polynomial.legendre.leggauss((players + 1) // 2 if fields.get("random_ties") else 1)
            nodes = self.heap.keep(np.column_stack([(points + 1) / 2, weights / 2]))
            fields |= {"expect": compiled(expected.expect).address, "nodes": nodes, "node_count": len(points)}
        return fields

    def _scale(self, desk: "Desk", player: int, role: int) -> tuple[float, float]:
        """Her spread and her highest payoff. A bandit cannot tell her rivals' doing from hers, so it all counts."""
        bandit = self.learners[player].feedback == "bandit"
        if self.net is not None:
            table = self.net[player]
            return np.ptp(table) if bandit else np.ptp(table, axis=player).max(), table.max()
        seat = desk.seats[player]
        seat["role"] = seat["roles"] + role * ROLE.itemsize
        seat["ledger"] = self.start.ctypes.data + 8 * self.roles[player][role]["offset"]
        if not bandit:
            return self._widest(desk, player, 1, 1), 0.0
        highest = self._widest(desk, player, 1, 0)
        return highest + self._widest(desk, player, 0, 1), highest

    def _widest(self, desk: "Desk", player: int, best_weight: float, worst_weight: float) -> float:
        shape, widen, found = self.game.shape, compiled(spread.widen).call, []
        unnamed = [rival for rival in range(len(shape)) if rival not in self.rivals[player]]
        # The rivals that no payment names matter only as the best rival bid, from before her or after her.
        sides = [[rival for rival in unnamed if rival < player], [rival for rival in unnamed if rival > player]]
        rivals = sorted(self.rivals[player] | {max(side, key=shape.__getitem__) for side in sides if side}) or [player]
        move = records(spread.MOVE, [{"player": player, "best_weight": best_weight, "worst_weight": worst_weight}])
        if self.rivals[player] and math.prod(shape[rival] for rival in rivals) <= MOST_PROFILES_VISITED:
            *outer, inner = sorted(rivals, key=shape.__getitem__)
            desk.profile[:], move["rival"], move["bids"], move["widest"] = 0, inner, shape[inner], NEVER
            for bids in np.ndindex(*(shape[rival] for rival in outer)):
                desk.profile[outer] = bids
                widen(desk.address, move.ctypes.data)
            return float(move["widest"][0])
        for from_top in range(1 + (len(self.rivals[player]) > 1)):
            desk.profile[:] = 0
            desk.profile[rivals] = [from_top * (shape[rival] - 1) for rival in rivals]
            move["widest"], settled, turns = NEVER, 0, cycle(rivals)
            while settled < len(rivals):
                move["rival"] = rival = next(turns)
                move["bids"] = shape[rival]
                settled = 1 if widen(desk.address, move.ctypes.data) else settled + 1
            found.append(float(move["widest"][0]))
        return max(found)


class Desk:
    """One thread's arena, with the scratch space that it points to."""

    def __init__(self, layout: Layout, **fields: Any) -> None:
        players, width, self.heap = len(layout.game.shape), layout.width, Heap()
        self.seats = _private(layout.seats)
        self.profile, self.suspect = aligned(2, players).view(np.int64)
        self.joint = aligned(*layout.game.shape) if layout.has_joint else aligned(1)
        scratch = {
            "seats": self.seats,
            "profile": self.profile,
            "suspect": self.suspect,
            "joint": self.joint,
            "payoffs": aligned(width),
            "stack": aligned(layout.tabulator.stack_rows, width),
            "beliefs": aligned(players if "expect" in layout.fields else 0, width + LANES),
        }
        addresses = {name: self.heap.keep(array) for name, array in scratch.items()}
        arena = _private(records(ARENA, [layout.fields | addresses | fields]))
        self.arena, self.address = arena[0], self.heap.keep(arena)


def _private(shared: np.ndarray) -> np.ndarray:
    copy = aligned(shared.nbytes // 8).view(shared.dtype)
    copy[:] = shared
    return copy


def _net_payoffs(game: FiniteGame, transfers: Sequence[Transfer]) -> np.ndarray:
    if (largest := np.abs(game.payoffs).max()) > MOST_MONEY:
        raise InputError(f"simulation takes payoffs within ±{MOST_MONEY:g}, got {largest:g}. Use larger units.")
    return net_table(game, transfers).payoffs


def _check_expectation(shape: Sequence[int], terms: list[Record]) -> None:
    profiles = sum(math.prod(shape[rival] for rival in term["rival_list"]) for term in terms)
    if profiles > MOST_EXPECTED_PROFILES:
        raise InputError(
            f"expected-hedge would average over about 10^{math.log10(profiles):.0f} profiles of rivals in each round, "
            f"and the limit is {MOST_EXPECTED_PROFILES:,}. Use hedge, which samples them."
        )
