"""Time columns as microseconds since 1970, UTC."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream_monitor.config.logs import DateOrder, Logs
from stream_monitor.errors import InputError
from stream_monitor.events.times import MICROSECOND, SECOND, to_microseconds
from stream_monitor.events.wire import FIRST_YEAR, LAST_YEAR
from stream_monitor.logs.dates import DAY, NO_TIME, read_dates
from stream_monitor.logs.names import split_unit, words
from stream_monitor.logs.numbers import Numbers, as_text

Times = NDArray[np.int64]
EARLIEST_EPOCH = 1e8  # 1973; smaller numbers count from the start of the log
_EARLIEST = to_microseconds(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC))  # as on the readings topic
_LATEST = to_microseconds(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)) - 1
_LOOK = 50  # rows that tell how a column writes its times
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051  # a spreadsheet's day numbers
_SECONDS_IN = {"us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "seconds": 1, "min": 60, "minutes": 60}
_SECONDS_IN |= {"h": 3600, "hours": 3600, "d": 86_400, "days": 86_400}


class Style(Enum):
    WRITTEN = auto()
    EPOCH = auto()
    SERIAL = auto()
    ELAPSED = auto()


def written(columns: Sequence[pa.Array]) -> pa.Array:
    """The text of one time column, or of several joined."""
    texts = [as_text(c.cast(pa.int64(), safe=False) if c.type == "double" else c) for c in columns]
    if len(texts) == 1:
        return texts[0]
    texts[0] = pc.replace_substring_regex(texts[0], r"[ T]00:00:00(\.0+)?$", "")
    return as_text(pc.binary_join_element_wise(*texts, " "))


def style_of(name: str, column: pa.Array, numbers: Numbers) -> Style:
    values = (
        numbers.read(column[:_LOOK])[0] if not pa.types.is_temporal(column.type) else np.empty(0)
    )
    values = values[np.isfinite(values)]
    if 2 * len(values) <= min(len(column), _LOOK):
        return Style.WRITTEN
    typical = np.median(values)
    if any(19_700_101 <= typical / 10**digits < 21_000_000 for digits in (0, 4, 6)):
        return Style.WRITTEN  # 20260131, with or without hours, minutes and seconds
    if typical >= EARLIEST_EPOCH:
        return Style.EPOCH
    dated = "date" in words(name) or "stamp" in words(name) or bool(np.any(values % 1))
    return Style.SERIAL if dated and _SERIAL_1970 < typical < _SERIAL_2100 else Style.ELAPSED


@dataclass
class Clock:
    """How one file writes times."""

    names: tuple[str, ...]
    style: Style
    numbers: Numbers
    settings: Logs
    order: DateOrder = "day-first"

    def read(self, table: pa.RecordBatch) -> tuple[Times, NDArray[np.bool_] | bool]:
        """Each row's time or NO_TIME, and whether that is UTC already and not local."""
        columns = [table[name] for name in self.names]
        zoned: NDArray[np.bool_] | bool
        if self.style is Style.WRITTEN:
            time, zoned = self._written(columns)
        else:
            time, zoned = self._counted(columns[0], self.style), self.style is not Style.SERIAL
        if len(time) and not _EARLIEST <= time.min() <= time.max() <= _LATEST:
            time = np.where((time < _EARLIEST) | (time > _LATEST), NO_TIME, time)
        return time, zoned

    def _written(self, columns: list[pa.Array]) -> tuple[Times, NDArray[np.bool_] | bool]:
        if len(columns) == 1 and (stamps := _as_timestamps(columns[0])) is not None:
            return stamps.view(pa.int64()).fill_null(NO_TIME).to_numpy(), bool(stamps.type.tz)
        text = written(columns)
        dates = read_dates(text, self.order)
        if len(unread := np.flatnonzero(dates.time == NO_TIME)):  # a topic's dump mixes the two
            dates.time[unread] = self._counted(text.take(unread), Style.EPOCH)
            dates.zoned[unread] = True
        return dates.time, dates.zoned

    def _counted(self, column: pa.Array, style: Style) -> Times:
        values = self.numbers.read(column)[0]
        with np.errstate(invalid="ignore", over="ignore"):
            if style is Style.EPOCH:  # seconds, or thousandths of the unit before
                scale = np.select([values < top for top in (1e11, 1e14, 1e17)], [1e6, 1e3, 1], 1e-3)
                time = np.where(values < EARLIEST_EPOCH, np.nan, values * scale)
            elif style is Style.SERIAL:  # spreadsheets keep milliseconds
                time = np.rint((values - _SERIAL_1970) * (DAY / 1000)) * 1000
            else:
                name = self.names[0]
                unit = _SECONDS_IN.get(split_unit(name)[1] or words(name).rpartition(" ")[2])
                time = values * (unit * SECOND if unit else self.settings.interval / MICROSECOND)
            return np.where(abs(time) < _LATEST, np.rint(time).astype(np.int64), NO_TIME)


def _as_timestamps(column: pa.Array) -> pa.Array | None:
    """The quick ways: a column that is typed, or ISO 8601 throughout."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    for zone in ("UTC", None) if column.type == "string" else ():
        with suppress(pa.ArrowInvalid):
            column[:1].cast(pa.timestamp("us", zone))  # a cast that fails on every row is slow
            return column.cast(pa.timestamp("us", zone))
    return None


def date_order(
    text: pa.Array, given: DateOrder | None, where: object
) -> tuple[DateOrder | None, bool, str]:
    """The order of day and month if it is given or these dates show it; whether that is still
    open; and if so, a date that reads differently each way."""
    day = read_dates(text, "day-first")
    if not day.marks:
        return given, False, ""
    times: dict[DateOrder, Times] = {"day-first": day.time}
    times |= {order: read_dates(text, order).time for order in ("month-first", "year-first")}
    unread = {order: np.count_nonzero(time == NO_TIME) for order, time in times.items()}
    fits = [order for order in times if unread[order] == min(unread.values())]
    if given and given not in fits:
        example = text[int(np.argmax(times[given] == NO_TIME))].as_py()
        raise InputError(f"In {where}, {example!r} is not {given}. Change --date-order.")
    if given or len(fits) == 1:
        return given or fits[0], False, ""
    # 26/01/13 and 26/01/14 are a day apart, not a year.
    read = {order: times[order][times[order] != NO_TIME] for order in fits}
    years = {order: np.ptp(time) // (365 * DAY) if len(time) else 0 for order, time in read.items()}
    if "year-first" in fits and years.pop("year-first") < min(years.values()):
        return "year-first", False, ""
    if len(years) == 1 or day.marks == {b"."}:  # no country puts the month first with dots
        return fits[0], False, ""
    differ = np.flatnonzero(times["day-first"] != times["month-first"])
    return None, True, text[int(differ[0])].as_py() if len(differ) else ""


@dataclass
class LocalTime:
    """Turns one file's local times to UTC. The order of rows tells the repeated hour apart."""

    zone: str
    newest_first: bool = False
    hourly: bool = False
    """Rows are so far apart that the same time twice is the repeated hour, not a repeated row."""
    _passes: dict[tuple[int, int], tuple[int, bool]] = field(default_factory=dict)

    def to_utc(self, local: Times, series: NDArray[np.int64]) -> Times:
        """NO_TIME for a time that the clocks skipped. `series` tells turbines and tags apart."""
        stamps = pa.array(np.where(local == NO_TIME, 0, local), pa.timestamp("us"))
        early, late = (
            pc.assume_timezone(stamps, self.zone, ambiguous=which, nonexistent=which)
            .view(pa.int64())
            .to_numpy()
            for which in ("earliest", "latest")
        )
        first, second = (late, early) if self.newest_first else (early, late)
        utc = np.where((local == NO_TIME) | (late - early == 1), NO_TIME, first)
        for row in np.flatnonzero(late - early > 1).tolist():
            change = (int(series[row]), round(local[row] / DAY))
            now = int(-local[row] if self.newest_first else local[row])
            before, again = self._passes.get(change, (now - 1, False))
            again = again or now < before or (now == before and self.hourly)
            self._passes[change] = (now, again)
            if again:
                utc[row] = second[row]
        return utc
