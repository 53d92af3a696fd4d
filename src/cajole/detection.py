"""`detect`: from a log as it was saved to a verdict on who follows the dither."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from cajole import progress
from cajole.checks import as_list
from cajole.deception.detection import blocks
from cajole.deception.detection.detector import DecoyDetector, Detector, Radius, as_radii
from cajole.deception.detection.estimates import BLOCK
from cajole.deception.detection.flaws import observed_price
from cajole.deception.detection.result import Detection
from cajole.errors import InputError, at
from cajole.files.log import Log, OutOfOrder, Rounds
from cajole.files.tables import TableSource, key, source_place

if TYPE_CHECKING:
    from cajole.deception.detection.price import Parties
    from cajole.games.game import Game
    from cajole.simulation.scenario import Scenario

Columns = str | Sequence[str]
"""Names of columns, in a list or separated by commas."""


@progress.shown("Detecting")
def detect(
    log: TableSource,
    *,
    dither: Columns,
    suspect: Columns | Mapping[str, Columns] | None = None,
    radius: Radius | None = None,
    cost: str | None = None,
    decoy: Columns | None = None,
    refreshed: str | None = None,
    order: Columns | None = None,
    firm: str | None = None,
    block: str | None = None,
    alpha: float = 0.05,
    game: "Game | Scenario | None" = None,
    victim: str | None = None,
) -> Detection:
    """Whether a suspect follows a dither that the victim randomised herself. Observed prices cannot stand in for one.

    Args:
        log: A CSV, Excel or Parquet file, a data frame, or a dictionary of columns.
        dither: The victim's dither as she drew it, as a direction or as an offset.
        suspect: A suspect's played action, or a dictionary of several by name. In a long log the names are those of
            firms, and columns without a name stand for every rival.
        radius: How far the victim probes from her action: one number, or one for each column of `dither`.
        cost: In place of `suspect`, for a victim with only her own records: her cost or payoff.
        decoy: With `cost`: the dither as first drawn.
        refreshed: With `cost`: 1 where she replaced it before play.
        order: The columns of rounds or times, coarsest first, or "" for none. By default their headings tell.
        firm: In a log with a row for each round and firm, the column of firms. By default its heading tells.
        block: If each dither was held for a block of rounds, the column that names the block. Blocks of equal length
            are found without it.
        alpha: The chance of ever raising a false alarm.
        game: The game, to price the coupling. A scenario also supplies the `radius`.
        victim: Her name in the game and in a long log, if the columns do not tell.

    Returns:
        The alarm, the estimates, following at a lag, and any flaw that voids the bound on false alarms.

    Raises:
        InputError: With the place in the log, the cause and the fix.
    """
    own = [cost, decoy, refreshed]
    stated = sum(given is not None for given in own)
    if stated != (len(own) if suspect is None else 0):
        raise InputError("give either the suspect's columns, or all three of cost, decoy and refreshed.")
    suspects = {} if suspect is None else _suspects(suspect)
    roles = _Roles(_names(dither), suspects, [_names(columns) for columns in own if columns is not None])
    with at(source_place(log)):
        opened = Log(log, list(dict.fromkeys(roles.columns)), None if order is None else _names(order), firm, block)
        if firms := opened.firms():
            victim = victim or _only_ditherer(opened, roles.dithers)
            roles = roles.by_firm(victim, firms)
    roles.check_distinct()
    parties = None if game is None else _parties(game, victim, roles)
    radius = _radius_in(game, parties) if radius is None else radius
    test = _Test(roles, radius, alpha)
    # BLAS's threads would only take the cores that read the next rows.
    with (
        at(source_place(log)),
        threadpool_limits(1, "blas"),
        progress.task("Reading the log", opened.length) as advance,
    ):
        result = test.run(opened, block is not None, advance)
    result = replace(result, notes=opened.notes)
    return replace(result, price=parties.price(result)) if parties else result


@dataclass(frozen=True)
class _Roles:
    """Which columns are the dither, the suspects' actions, and the victim's cost, decoy and flag of refreshing.

    `victim` is set for a long log, in which the suspects' names are firms.
    """

    dithers: list[str]
    suspects: dict[str, list[str]]
    own: list[list[str]]
    victim: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.dithers, *chain(*self.own), *chain(*self.suspects.values())]

    def by_firm(self, victim: str, firms: Sequence[str]) -> "_Roles":
        suspects: dict[str, list[str]] = {}
        for name, columns in self.suspects.items():
            unnamed = _names(name) == columns and name not in firms
            suspects |= {firm: columns for firm in firms if firm != victim} if unnamed else {name: columns}
        if victim in suspects:
            raise InputError(f"{victim} is both the victim and a suspect. Name a rival.")
        return replace(self, suspects=suspects, victim=victim)

    def check_distinct(self) -> None:
        columns = self.columns if self.victim is None else [*self.dithers, *chain(*self.own)]
        for name, count in Counter(map(key, columns)).items():
            if count > 1:
                raise InputError(f"the column {name!r} is named twice. Give each column one role.")

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """The arguments of a detector's `observe`."""
        return np.split(values, np.cumsum([len(self.dithers), *map(len, self.own[:-1])]), axis=1)

    def drawn(self, values: np.ndarray) -> np.ndarray:
        """What the victim drew at random: all of her columns but the cost."""
        dither, _, *decoy_and_flag = self.split(values)
        return np.hstack([dither, *decoy_and_flag])


class _Test:
    """Feeds a log to the detector that suits its roles."""

    def __init__(self, roles: _Roles, radius: Radius, alpha: float) -> None:
        self._roles, self._radius, self._alpha = roles, radius, alpha
        # Made once before any reading, to refuse bad settings at once.
        self._detector()
        self._radii = as_radii(radius, len(roles.dithers))

    def run(self, log: Log, blocks_are_named: bool, advance: progress.Advance) -> Detection:
        roles = self._roles
        if roles.victim is not None:
            own = roles.victim, [*roles.dithers, *chain(*roles.own)]
            return self._at_once(log, log.aligned([own, *roles.suspects.items()]), blocks_are_named)
        found = None
        if not (blocks_are_named or log.firm):
            with suppress(OutOfOrder):
                chunks = log.as_it_comes()
                first = next(chunks)
                if not blocks.is_held(roles.drawn(first.values)):
                    found = self._feed(log, chain([first], chunks), advance)
        found = found or self._at_once(log, log.whole(), blocks_are_named)
        return self._with_observed_price(found, log)

    def _detector(self) -> Detector | DecoyDetector:
        roles = self._roles
        if roles.own:
            return DecoyDetector(roles.dithers, self._radius, self._alpha, cost=",".join(roles.own[0]))
        suspects = roles.suspects
        if roles.victim is not None:
            suspects = {firm: [f"{column} of {firm}" for column in columns] for firm, columns in suspects.items()}
        return Detector(roles.dithers, suspects, self._radius, self._alpha)

    def _feed(self, log: Log, chunks: Iterable[Rounds], advance: progress.Advance = lambda rows: None) -> Detection:
        detector, scales, alarm_at = self._detector(), None, None
        for values, sources in _in_blocks(chunks):
            scales = self._scales(values) if scales is None else scales
            rounds_before, had_alarm = detector.rounds, detector.alarm
            has_alarm = detector.observe(*self._roles.split(values if (scales == 1).all() else values / scales))
            if has_alarm and not had_alarm and log.order:
                alarm_at = _time_of(sources, (detector.first_alarm_round or 0) - rounds_before - 1, log.order)
            advance(len(values))
        return replace(detector.result(), first_alarm_at=alarm_at)

    def _scales(self, values: np.ndarray) -> np.ndarray:
        """What to divide each column by, so that dithers which were logged as offsets of unequal radii become even."""
        scales = np.ones((1, values.shape[1]))
        sizes = abs(values[:, : len(self._radii)]).mean(axis=0)
        # They are offsets if dividing by the radii removes over half of the spread of their sizes.
        if sizes.all() and np.ptp(np.log(sizes) - np.log(self._radii)) < np.ptp(np.log(sizes)) / 2:
            dither, *others = self._roles.split(scales)
            dither[:] = self._radii
            if self._roles.own and others[1].shape == dither.shape:
                others[1][:] = self._radii
        return scales

    def _at_once(self, log: Log, rounds: Rounds, blocks_are_named: bool) -> Detection:
        """Test rounds that are all in memory, by block if each dither is held for one."""
        starts = _block_starts(log, rounds, self._roles.drawn(rounds.values), blocks_are_named)
        if starts is None:
            return self._feed(log, [rounds])
        ends = np.append(starts[1:], len(rounds.values))
        means = Rounds(blocks.block_means(rounds.values, starts), rounds.times[ends - 1], rounds.table.rows(ends - 1))
        found, findings = self._feed(log, [means]), []
        dithers, watched, *_ = self._roles.split(rounds.values)
        widths = [len(finding.responses) for finding in found.findings]
        for finding, played in zip(found.findings, np.split(watched, np.cumsum(widths[:-1]), axis=1), strict=True):
            finding = replace(finding, rounds=ends[finding.rounds - 1])
            if finding.first_alarm_round:
                delay = None if self._roles.own else blocks.delay_in_block(played, dithers, starts)
                finding = replace(finding, first_alarm_round=int(ends[finding.first_alarm_round - 1]), delay=delay)
            findings.append(finding)
        return replace(found, findings=findings, rounds=len(rounds.values), blocks=len(starts))

    def _with_observed_price(self, found: Detection, log: Log) -> Detection:
        opening = log.opening
        tested = set(map(opening.column, self._roles.columns))
        untested = [place for place in range(len(opening.header)) if place not in tested and opening.is_numeric(place)]
        if not untested or any(flaw.kind == "an observed price" for flaw in found.flaws):
            return found
        dithers = np.array([opening.numbers_or_nan(name) for name in self._roles.dithers])
        others = {opening.header[place]: opening.numbers_or_nan(place) for place in untested}
        flaw = observed_price(dithers, others, self._radii)
        return replace(found, flaws=[*found.flaws, flaw]) if flaw else found


def _block_starts(log: Log, rounds: Rounds, drawn: np.ndarray, named: bool) -> np.ndarray | None:
    """The first row of each block, from the log's column of blocks or else from the dithers."""
    if log.block:
        labels = np.array(rounds.table.labels(log.block))
        starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        row = blocks.first_change_within(drawn, starts)
        if row is None:
            return starts if len(starts) < len(drawn) else None
        if named:
            raise InputError(
                f"{rounds.table.place(row)}: the dither changes within the block {str(labels[row])!r}. "
                "Name a column that changes whenever a dither is drawn."
            )
    return blocks.find_blocks(drawn, rounds.times)


def _in_blocks(chunks: Iterable[Rounds]) -> Iterator[tuple[np.ndarray, list[Rounds]]]:
    """The values in the detector's own blocks, which spares it a copy, each with the parts that it is made of."""
    parts: list[Rounds] = []
    room = BLOCK
    for chunk in chunks:
        while len(chunk.values) >= room:
            parts.append(chunk.rows(slice(room)))
            yield np.hstack([part.values.T for part in parts]).T, parts
            chunk, parts, room = chunk.rows(slice(room, None)), [], BLOCK
        parts.append(chunk)
        room -= len(chunk.values)
    if room < BLOCK:
        yield np.hstack([part.values.T for part in parts]).T, parts


def _time_of(parts: Sequence[Rounds], row: int, order: Sequence[str]) -> str:
    for part in parts:
        if row < len(part.values):
            break
        row -= len(part.values)
    table = part.table.rows(slice(row, row + 1))
    return ", ".join(f"{name} {table.texts(name)[0]}" for name in order)


def _only_ditherer(log: Log, dithers: Sequence[str]) -> str:
    firms = log.firms_with(dithers)
    if len(firms) != 1:
        raise InputError(f"{len(firms)} firms have a dither. Name the victim (--victim).")
    return firms[0]


def _parties(game: "Game | Scenario", victim: str | None, roles: _Roles) -> "Parties":
    from cajole.deception.detection.price import Parties
    from cajole.games.continuous import as_continuous

    with at("game"):
        continuous = as_continuous(game)
    return Parties.of(continuous, victim, roles.dithers, roles.suspects)


def _radius_in(given: "Game | Scenario | None", parties: "Parties | None") -> Radius:
    """The victim's radius in a scenario. A bare game does not say how she really tested."""
    from cajole.simulation.radii import shared_radius
    from cajole.simulation.scenario import as_scenario

    if given is None or parties is None or (scenario := as_scenario(given)) is not given:
        raise InputError("the victim's radius is missing. Give how far her tests go from her action (--radius).")
    radii = np.concatenate(scenario.radii)[parties.dithers]
    return shared_radius(radii) or np.where(radii > 0, radii, radii.max())


def _suspects(given: Columns | Mapping[str, Columns]) -> dict[str, list[str]]:
    """Each suspect's columns. Text such as `south=a,b` carries her name."""
    suspects = {}
    by_name = given if isinstance(given, Mapping) else {",".join(_names(given)): given}
    for name, columns in by_name.items():
        if isinstance(columns, str) and "=" in columns:
            name, columns = columns.split("=", 1)
        if name in suspects:
            raise InputError(f"two suspects are named {name!r}. Give each her own name.")
        suspects[name] = _names(columns)
    return suspects


def _names(columns: Columns) -> list[str]:
    names = columns.split(",") if isinstance(columns, str) else map(str, as_list(columns, "the names of columns"))
    return [name.strip() for name in names if name.strip()]
