"""Finding the roles of a file's columns, from their names and their first rows."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream_monitor.config.logs import EACH_FILE, Logs
from stream_monitor.errors import InputError
from stream_monitor.logs.clock import Clock, Style, style_of
from stream_monitor.logs.dates import parts_of
from stream_monitor.logs.names import key, listed, no_such_column, pair, select, split_unit, words
from stream_monitor.logs.numbers import Numbers, as_text, distinct
from stream_monitor.logs.roles import (
    INDEX,
    LABEL,
    TAG,
    TIME,
    TURBINE,
    VALUE,
    Kind,
    Roles,
    is_label,
    is_measurement,
    kind_of,
)
from stream_monitor.logs.source import Source

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_FEW_TEXTS = 100  # a column with more kinds of text than this is no sensor


class Survey:
    """A look at files that share a header. `channels` are names that the config has spoken for."""

    def __init__(
        self, sources: Sequence[Source], settings: Logs, channels: Iterable[str] = ()
    ) -> None:
        self._sources, self._settings = sources, settings
        self._sample, self._names = sources[0].sample(), sources[0].names
        self._numbers = Numbers.of(self._sample, settings.decimal, sources[0].path)
        self._kinds = {name: kind_of(self._sample[name], self._numbers) for name in self._names}
        self._channels = set(pair(channels, self._names).values())
        ignored = {name for pattern in settings.ignore for name in select(pattern, self._names)}
        self._free = [name for name in self._names if name not in ignored | self._channels]
        self._ignored = ignored

    def roles(self, is_log: bool = True) -> Roles:
        """A table that is no log has no tags, and may have any text in a column called `time`."""
        settings = self._settings
        time = tuple(self._given("time", name) for name in settings.time)
        each_file = settings.turbine == EACH_FILE and not select(EACH_FILE, self._names)
        turbine = settings.turbine and not each_file and self._given("turbine", settings.turbine)
        # A healthy run may lack the label that the others have.
        label = self._take(select(settings.label, self._names)) if settings.label else None
        tag = settings.tag and self._given("tag", settings.tag)
        value = settings.value and self._given("value", settings.value)
        time = time or self._find_time()
        if is_log:
            unreadable = [name for name in self._named(TIME) if self._kinds[name] is Kind.TEXT]
            time = time or tuple(unreadable[:1])  # reading it will say what is wrong
            tag, value = self._find_long_form(time, tag, value)
        if not (settings.turbine or settings.turbine_id):
            turbine = self._find_turbine(time, tag)
        if not time and (cycle := self._find_cycle(turbine or None)):
            turbine, time = cycle[0], cycle[1:]
        if not settings.label:
            label = self._take(n for n in self._named(LABEL) if self._is_plain_label(n))
        self._drop_indexes()
        self._look_further()
        kept = [n for n in self._names if n in self._free or n in self._channels - self._ignored]
        numbers = [n for n in kept if self._kinds[n] is Kind.NUMBER or n in self._channels]
        texts = [n for n in self._free if self._kinds[n] is Kind.TEXT]
        return Roles(
            time, turbine or None, label, (*numbers,), (*texts,), tag or None, value or None
        )

    def is_numeric(self, name: str) -> bool:
        return self._kinds[name] is Kind.NUMBER

    def _take(self, names: Iterable[str]) -> str | None:
        name = next(iter(names), None)
        self._free = [other for other in self._free if other != name]
        self._channels.discard(name or "")
        return name

    def _given(self, flag: str, pattern: str) -> str:
        if name := self._take(select(pattern, self._names)):
            return name
        raise no_such_column(flag, pattern, self._names, self._sources[0].path)

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self._free if pattern.fullmatch(words(name))]

    def _values(self, name: str) -> NDArray[np.float64]:
        values = self._numbers.read(self._sample[name])[0]
        return values[np.isfinite(values)]

    def _distinct(self, *names: str) -> int:
        cells = (as_text(self._sample[name]).to_pylist() for name in names)
        return len(set(zip(*cells, strict=True)))

    def _is_whole(self, name: str) -> bool:
        return self.is_numeric(name) and not np.any(self._values(name) % 1)

    def _counts(self, name: str) -> bool:
        """Whether a column goes 1, 2, 3, or back down, apart from a few new starts."""
        steps = np.diff(self._values(name)) if self._is_whole(name) else np.empty(0)
        return len(steps) > 2 and max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9

    def _find_time(self) -> tuple[str, ...]:
        parts = {
            name: set().union(*map(parts_of, as_text(self._sample[name][:50]).to_pylist()))
            for name in self._free
            if self._kinds[name] is Kind.TIME
        }
        parts |= {name: {"day"} for name in self._free if self._is_numeric_time(name)}
        dates = [name for name in parts if "day" in parts[name]]
        dates.sort(key=lambda n: (key(n) != "timestamp", not TIME.fullmatch(words(n))))
        dates.sort(key=lambda n: self.is_numeric(n) and self._style(n) is Style.ELAPSED)
        clocks = [name for name in parts if parts[name] == {"hour"}]
        calendar = pair(_CALENDAR, self._free)
        if tuple(calendar)[:3] == _CALENDAR[:3] and not dates:
            found = [*calendar.values(), *clocks[: len(calendar) == 3]]
        elif dates and clocks and self._distinct(dates[0], clocks[0]) > self._distinct(dates[0]):
            found = [dates[0], clocks[0]]
        else:
            finest = [name for name in dates if "hour" in parts[name]]
            found = (dates if dates and self.is_numeric(dates[0]) else finest or dates or clocks)[
                :1
            ]
        for name in [*found, *parts]:
            self._take([name])
        return tuple(found)

    def _style(self, name: str) -> Style:
        return style_of(name, self._sample[name], self._numbers)

    def _is_numeric_time(self, name: str) -> bool:
        named = TIME.fullmatch(words(name)) or split_unit(name)[0] == "t"
        if not self.is_numeric(name) or not (named or name in self._names[:2]):
            return False
        values = self._values(name)
        steps = np.diff(values)
        steady = len(steps) > 0 and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9
        if named:
            return bool(steady) or "stamp" in words(name) or self._style(name) is not Style.ELAPSED
        recent = any(1e9 < np.median(values) / 1000**power < 3e9 for power in range(4))
        return bool(steady and recent and is_measurement(name))

    def _find_long_form(
        self, time: tuple[str, ...], tag: str | None, value: str | None
    ) -> tuple[str | None, str | None]:
        numeric = [n for n in self._free if self.is_numeric(n) and is_measurement(n)]
        numeric = [n for n in numeric if not (TURBINE.fullmatch(words(n)) or self._counts(n))]
        values = [value] if value else self._named(VALUE) or (numeric if len(numeric) == 1 else [])
        tags = [tag] if tag else [name for name in self._named(TAG) if name not in values]
        turbines = tuple(self._named(TURBINE))
        if (
            not tags
            and values
            and (value or self._named(VALUE) or turbines or "column_3" in values)
        ):
            texts = [n for n in self._free if self._kinds[n] is Kind.TEXT and is_measurement(n)]
            texts = [name for name in texts if name not in turbines]
            tags = [name for name in texts if value or self._tells_apart(name, time, turbines)]
        if time and tags and values:
            return self._take(tags), self._take(values)
        if tag or value:
            raise InputError(
                f"A log with one value a row needs --time, --tag and --value. "
                f"The columns of {self._sources[0].path} are {listed(self._names)}."
            )
        return None, None

    def _tells_apart(self, name: str, time: tuple[str, ...], keys: tuple[str, ...]) -> bool:
        """Whether rows with the same time and keys differ in this column."""
        if not time:
            return False
        if self._distinct(*time, *keys) <= 0.6 * len(self._sample):
            return self._distinct(name, *time, *keys) >= 0.95 * len(self._sample)
        return self._kinds[name] is Kind.TEXT and self._restarts_time(name, time)

    def _restarts_time(self, name: str, time: tuple[str, ...]) -> bool:
        """Whether time starts again where this column first changes, however late that is."""
        style = self._style(time[0]) if len(time) == 1 else Style.WRITTEN
        clock = Clock(time, style, self._numbers, self._settings)
        cells, times = pa.array([], pa.string()), np.empty(0, np.int64)
        for piece in self._sources[0].pieces([name, *time]):
            cells = pa.concat_arrays([cells[-1:], as_text(piece.table[name])])
            times = np.concatenate([times[-1:], clock.read(piece.table)[0]])
            if len(changes := np.flatnonzero(np.diff(distinct(cells)[1]))):
                steps = np.sign(np.diff(times))
                return bool(steps.sum() and np.all(steps[changes] == -np.sign(steps.sum())))
        return False

    def _find_turbine(self, time: tuple[str, ...], tag: str | None) -> str | None:
        ids = [n for n in self._free if self._kinds[n] is Kind.TEXT or self._is_whole(n)]
        ids = [n for n in ids if not (tag and key(n) == "unit" and not self.is_numeric(n))]
        named = [n for n in self._named(TURBINE) if n in ids]
        sure = [n for n in self._free if key(n) == "turbineid" and self._kinds[n] is not Kind.EMPTY]
        sure += [name for name in named if "turbine" in key(name)]
        likely = [n for n in named if 2 * self._distinct(n) <= len(self._sample) or " " in words(n)]
        unnamed = (
            name
            for name in ids
            if not self.is_numeric(name) or INDEX.fullmatch(words(name)) or name in self._names[:2]
            if 2 * self._distinct(name) <= len(self._sample)
            if self._tells_apart(name, time, (tag,) if tag else ())
        )
        return self._take(sure or likely or unnamed)

    def _find_cycle(self, turbine: str | None) -> tuple[str, str] | None:
        """A counter that starts again just when the column before it changes, as unit and cycle."""
        for unit, cycle in zip(self._names[:3], self._names[1:], strict=False):
            unit = turbine or unit
            may_be_unit = turbine or (unit in self._free and not self._settings.turbine_id)
            if may_be_unit and cycle in self._free and self._counts(cycle):
                restarts = np.abs(np.diff(self._numbers.read(self._sample[cycle])[0])) > 1
                changes = np.diff(distinct(self._sample[unit])[1]) != 0
                if restarts.any() and np.array_equal(restarts, changes):
                    self._take([unit])
                    self._take([cycle])
                    return unit, cycle
        return None

    def _is_plain_label(self, name: str) -> bool:
        others = np.count_nonzero(~np.isin(self._values(name), (0, 1)))
        return is_label(name) and self.is_numeric(name) and int(others) <= 1  # a row of totals

    def _drop_indexes(self) -> None:
        self._free = [n for n in self._free if is_measurement(n) and key(n) != "timestamp"]
        for name in [name for name in self._free if self.is_numeric(name)]:
            steps = np.diff(self._values(name))
            unnamed = name == "column_1" and self._names[1:2] != ["column_2"]
            filtered = self._is_whole(name) and (unnamed or (len(steps) > 20 and all(steps > 0)))
            if not (self._counts(name) or (filtered and name == self._names[0])):
                break  # an index stands before the measurements
            self._take([name])

    def _look_further(self) -> None:
        """Read on where a column has said one thing so far: a sensor may be down for months."""
        unsure = [n for n in self._free if self._kinds[n] is Kind.EMPTY or self._is_one_text(n)]
        for source in self._sources:
            for piece in source.pieces(unsure) if unsure else ():
                for name in list(unsure):
                    cells = pa.array(distinct(piece.table[name])[0])
                    if (kind := kind_of(cells, self._numbers)) is not Kind.EMPTY:
                        self._kinds[name] = kind
                    if kind is Kind.NUMBER or len(cells) > _FEW_TEXTS:
                        unsure.remove(name)
                if not unsure:
                    return

    def _is_one_text(self, name: str) -> bool:
        return self._kinds[name] is Kind.TEXT and self._distinct(name) <= 2  # or a blank
