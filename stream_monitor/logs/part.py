"""One file of a log, as parsed rows."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream_monitor.config.limits import MAX_ID_LENGTH
from stream_monitor.config.logs import DateOrder, Logs
from stream_monitor.errors import InputError
from stream_monitor.events.times import SECOND
from stream_monitor.logs.clock import Clock, LocalTime, Style, date_order, style_of, written
from stream_monitor.logs.dates import NO_TIME
from stream_monitor.logs.numbers import Numbers, as_text, distinct
from stream_monitor.logs.paths import ONE_TURBINE
from stream_monitor.logs.roles import Roles, labels_of
from stream_monitor.logs.rows import NO_CHANNEL, Rows, Whole
from stream_monitor.logs.source import Piece, Source
from stream_monitor.logs.tally import NO_NAME, Names, Tally, blank_rows, totals

_HOUR = 3600 * SECOND
_DISORDER = 0.1  # more steps against the flow than this are no clock change or stray date


class Order(Enum):
    OLDEST_FIRST = "oldest first"
    NEWEST_FIRST = "newest first"
    SHUFFLED = "in no order"


class Part:
    """A file whose columns have their roles."""

    def __init__(self, source: Source, roles: Roles, settings: Logs) -> None:
        self.source, self.roles, self._settings = source, roles, settings
        sample = source.sample()
        self.numbers = Numbers.of(sample, settings.decimal, source.path)
        self.turbine_id = settings.turbine_id or ONE_TURBINE
        self.columns: dict[str, str] = {}
        """For each channel that the file has, its column or tag."""
        self.order, self._step = Order.OLDEST_FIRST, 0.0
        self.clock: Clock | None = None
        self.date_order: DateOrder | None = settings.date_order
        self.unsure = False
        """Whether the first rows leave open if day or month comes first."""
        if roles.time:
            style = style_of(roles.time[0], sample[roles.time[0]], self.numbers)
            style = style if len(roles.time) == 1 else Style.WRITTEN
            self.clock = Clock(roles.time, style, self.numbers, settings)
            if style is Style.WRITTEN:
                found = date_order(self._time_text(sample), settings.date_order, source.path)
                self.date_order, self.unsure = found[:2]
            if not self.unsure:
                self.settle(self.date_order, sample)

    def _time_text(self, table: pa.RecordBatch) -> pa.Array:
        return written([table[name] for name in self.roles.time])

    def time_texts(self) -> Iterator[pa.Array]:
        return (self._time_text(piece.table) for piece in self.source.pieces(self.roles.time))

    def settle(self, order: DateOrder | None, sample: pa.RecordBatch) -> None:
        """Fix the order of day and month, and with it find the order of the rows."""
        assert self.clock
        self.date_order, self.clock.order = order, order or "day-first"
        keys = [name for name in (self.roles.turbine, self.roles.tag) if name]
        further = (piece.table for piece in self.source.pieces([*self.roles.time, *keys]))
        for table in chain([sample], further):  # a large fleet's first rows have one time each
            time, series = self.clock.read(table)[0], np.zeros(len(table), np.int64)
            for name in keys:
                series = series << 32 | distinct(table[name])[1]
            series, time = series[time != NO_TIME], time[time != NO_TIME]
            if table is sample and not len(time):
                raise InputError(
                    f"{self.source.path}: cannot read {self._time_text(sample)[0].as_py()!r} in "
                    f"{' + '.join(self.roles.time)} as a time. Name the time column with --time, "
                    "check --date-order, or write times like 2026-01-31 14:30:00."
                )
            grouped = np.argsort(series, kind="stable")
            steps = np.diff(time[grouped])[np.diff(series[grouped]) == 0]
            if not steps.any():
                steps = np.diff(time)
            if len(steps := steps[steps != 0]):
                back, allowed = np.count_nonzero(steps < 0), max(_DISORDER * len(steps), 1)
                if min(back, len(steps) - back) > allowed:
                    self.order = Order.SHUFFLED
                elif 2 * back > len(steps):
                    self.order = Order.NEWEST_FIRST
                self._step = float(np.median(abs(steps)))
                return

    def span(self) -> tuple[int, int]:
        """About when the file starts and ends, whatever stray dates it has."""
        assert self.clock
        times = (self.clock.read(p.table)[0] for p in self.source.pieces(self.roles.time))
        valid = (time[time != NO_TIME] for time in times)
        ends = np.array([np.quantile(t, (0.01, 0.99), method="nearest") for t in valid if len(t)])
        return int(ends.min()), int(ends.max())

    def tags(self) -> dict[str, bool]:
        """Every tag of a log in long form, and whether it ever has a number."""
        assert self.roles.tag and self.roles.value
        tags, numeric = Names(), set[int]()
        names = [self.roles.tag, self.roles.value]
        for piece in self.source.pieces(names, names[1:], self.numbers.mark):
            codes = tags.codes(piece.table[self.roles.tag])
            values = self.numbers.read(piece.table[self.roles.value])[0]
            numeric.update(np.unique(codes[np.isfinite(values)]).tolist())
        return {tag: code in numeric for code, tag in enumerate(tags.names)}

    def local_time(self) -> LocalTime | None:
        zone = self._settings.timezone
        return (
            LocalTime(zone, self.order is Order.NEWEST_FIRST, self._step >= _HOUR) if zone else None
        )

    def times(self, table: pa.RecordBatch, series: Whole, local: LocalTime | None) -> Whole:
        if not self.clock:
            return np.zeros(len(table), np.int64)
        time, zoned = self.clock.read(table)
        if local and not np.all(zoned):
            time = np.where(zoned, time, local.to_utc(np.where(zoned, NO_TIME, time), series))
        return time

    def rows(self, channels: Sequence[str], tally: Tally) -> Iterator[tuple[Rows, float]]:
        """The usable rows in the file's order, each piece with the share of the file read."""
        roles, local, tags = self.roles, self.local_time(), Names()
        measured = [roles.value] if roles.value else list(self.columns.values())
        label = roles.label if roles.label in self.source.names else None
        names = [*roles.time, *filter(None, (roles.turbine, roles.tag, label)), *measured]
        counted = roles.time if self.clock and self.clock.style is not Style.WRITTEN else ()
        numeric = {*measured, *counted, *([label] if label else ())}
        for piece in self.source.pieces(names, numeric, self.numbers.mark):
            table = piece.table
            if roles.turbine:
                turbine = tally.turbines.codes(table[roles.turbine])
            else:
                turbine = np.full(len(table), tally.turbines.code(self.turbine_id))
            tag = tags.codes(table[roles.tag]) if roles.tag else np.zeros_like(turbine)
            time = self.times(table, turbine << 32 | tag & 0xFFFFFFFF if local else turbine, local)
            tally.rejected += piece.rejected
            if (usable := self._usable(piece, turbine, tag, time, tally)) is not None:
                table, turbine, tag, time = (
                    table.filter(usable),
                    *(array[usable] for array in (turbine, tag, time)),
                )
            marks = labels_of(table[label], self.numbers) if label else np.zeros(len(table), bool)
            if roles.tag:
                values, channel = self._single(table, tag, tags.names, channels, marks, tally)
                yield Rows(turbine, time, marks, values, channel), piece.progress
            else:
                yield (
                    Rows(turbine, time, marks, self._whole(table, channels, tally)),
                    piece.progress,
                )

    def _read(self, column: pa.Array, channel: str, tally: Tally) -> NDArray[np.float64]:
        values, texts = self.numbers.read(column)
        tally.text[channel] += len(texts)
        finite = np.isfinite(values)
        tally.values[channel] += (count := int(np.count_nonzero(finite)))
        values = values + 0.0  # not every format keeps the sign of zero
        return values if count == len(values) else np.where(finite, values, np.nan)

    def _whole(
        self, table: pa.RecordBatch, channels: Sequence[str], tally: Tally
    ) -> NDArray[np.float64]:
        values = np.empty((len(channels), len(table)))
        for row, channel in zip(values, channels, strict=True):
            column = self.columns.get(channel)
            row[:] = self._read(table[column], channel, tally) if column else np.nan
        return np.ascontiguousarray(values.T)

    def _single(
        self,
        table: pa.RecordBatch,
        tag: Whole,
        tags: list[str],
        channels: Sequence[str],
        marks: NDArray[np.bool_],
        tally: Tally,
    ) -> tuple[NDArray[np.float64], Whole]:
        values, channel = np.full((len(table), 1), np.nan), np.full(len(table), NO_CHANNEL)
        cells, codes = table[self.roles.value], {name: code for code, name in enumerate(tags)}
        for number, name in enumerate(channels):
            rows = np.flatnonzero(tag == codes.get(self.columns.get(name, ""), NO_NAME))
            values[rows, 0], channel[rows] = self._read(cells.take(rows), name, tally), number
        rows = np.flatnonzero(tag == codes.get(self.roles.label or "", NO_NAME))
        marks[rows] = labels_of(cells.take(rows), self.numbers)
        return values, channel

    def _usable(
        self, piece: Piece, turbine: Whole, tag: Whole, time: Whole, tally: Tally
    ) -> NDArray[np.bool_] | None:
        """Which rows to keep, or None for all. Blank rows go quietly; others are rejected."""
        unusable: NDArray[np.bool_] = (time == NO_TIME) | (turbine == NO_NAME) | (tag == NO_NAME)
        if not self.clock:
            unusable |= blank_rows(piece.table) | totals(piece.table)
        if not unusable.any():
            return None
        rows = np.flatnonzero(unusable)
        rows = rows[~blank_rows(piece.table.take(rows))]
        table = piece.table.take(rows)
        cells: Mapping[str, list[str]] = {
            n: as_text(table[n]).to_pylist() for n in table.schema.names
        }
        for i, row in enumerate(rows):
            if time[row] == NO_TIME:
                stamp = " ".join(cells[name][i] for name in self.roles.time).strip()
                zone = f" in {self._settings.timezone}" if self._settings.timezone else ""
                reason = f"{stamp[:60]!r} is not a time{zone}" if stamp else "it has no time"
            elif NO_NAME in (turbine[row], tag[row]):
                name = self.roles.turbine if turbine[row] == NO_NAME else self.roles.tag
                reason = f"its {name} is blank, or over {MAX_ID_LENGTH} characters"
            else:
                reason = "it holds totals"
            text = msgspec.json.encode({name: column[i] for name, column in cells.items()}).decode()
            tally.rejected.append(self.source.reject(int(piece.positions[row]), reason, text))
        tally.rejected.sort(key=lambda rejected: rejected.position)
        return ~unusable


def settle_dates(parts: Sequence[Part]) -> None:
    """Give files whose first dates could be read either way the order that the others show."""
    unsure = [part for part in parts if part.unsure]
    known = {part.date_order for part in parts} - {None}
    order, example = known.pop() if len(known) == 1 else None, ""
    for part in () if order else unsure:
        for text in part.time_texts():
            order, _, either = date_order(text, None, part.source.path)
            example = example or (either and f"In {part.source.path}, {either!r}")
            if order:
                break
        if order:
            break
    if example and not order:
        raise InputError(
            f"{example} is ambiguous: its day or its month could come first, and no other date "
            "settles it. Add --date-order day-first or --date-order month-first."
        )
    for part in unsure:
        part.settle(order, part.source.sample())
