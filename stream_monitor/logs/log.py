"""A log: any number of files, read as one stream of readings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stream_monitor.config import Config
from stream_monitor.events import ReadingBatch, Rejected
from stream_monitor.events.times import MICROSECOND
from stream_monitor.logs.clock import Style
from stream_monitor.logs.names import listed
from stream_monitor.logs.part import Order, Part
from stream_monitor.logs.roles import Roles
from stream_monitor.logs.rows import Rows, pivot, rank, whole_moments
from stream_monitor.logs.source import nothing_read
from stream_monitor.logs.table import describe_rejected
from stream_monitor.logs.tally import Tally

Stream = Iterator[tuple[Rows, float]]
_SORTING_SHARE = 0.5  # of the progress bar


@dataclass(frozen=True)
class Chunk:
    """The next readings of a log. The batch may be empty."""

    batch: ReadingBatch
    labels: NDArray[np.bool_] | None
    rejected: list[Rejected]
    progress: float
    """From 0 to 1."""


class Log:
    """Files that are ready to be read, any number of times. Made by `open_log`."""

    def __init__(self, parts: Sequence[Part], config: Config, roles: Roles, unused: list[str]):
        self._parts, self._unused = parts, unused
        self.paths: list[Path] = [part.source.path for part in parts]
        self.config = config
        """The config to judge these readings with."""
        self.roles = roles
        self.dated = all(part.clock and part.clock.style is not Style.ELAPSED for part in parts)
        """False where times only count rows, cycles or seconds from 1970."""
        self.date_order = next(filter(None, (part.date_order for part in parts)), None)
        self.present = [c for c in config.channels if any(c in part.columns for part in parts)]
        """The channels that some file has."""
        self._start_counts()

    def _start_counts(self) -> Tally:
        self._tally, self._first_rejected = Tally(), list[Rejected]()
        self.readings = self.rejected = 0
        return self._tally

    @property
    def text(self) -> Counter[str]:
        """For each channel, how many cells so far held text in place of a number."""
        return +self._tally.text

    @property
    def missing(self) -> Counter[str]:
        """For each channel, how many readings had no value, text included. Right after a pass."""
        return +Counter({c: self.readings - self._tally.values[c] for c in self.config.channels})

    def chunks(self, by_time: bool = False) -> Iterator[Chunk]:
        """The readings, each turbine's oldest first. `by_time` interleaves turbines by time."""
        tally = self._start_counts()
        for rows, progress in self._ordered(tally, by_time):
            rejected, tally.rejected = tally.rejected, []
            self._first_rejected = self._first_rejected or rejected[:1]
            self.readings += len(rows)
            self.rejected += len(rejected)
            seen = np.bincount(rows.turbine) > 0
            ids = [tally.turbines.names[code] for code in np.flatnonzero(seen).tolist()]
            turbine = rows.turbine if seen.all() else (np.cumsum(seen) - 1).take(rows.turbine)
            # Compiled code takes a read-only array for another type, and would compile again.
            time = np.require(rows.time, requirements=["C", "W"])
            batch = ReadingBatch(ids, turbine, time, rows.values)
            yield Chunk(batch, rows.label if self.roles.label else None, rejected, progress)
        if self._first_rejected and not self.readings:
            raise nothing_read(self._first_rejected[0])

    def _files(self, tally: Tally) -> Iterator[tuple[Part, Stream]]:
        sizes = np.array([path.stat().st_size for path in self.paths])
        counts = np.zeros(0, np.int64)

        def stream(part: Part, before: int, size: int) -> Stream:
            nonlocal counts
            for rows, share in part.rows(self.config.channels, tally):
                if not part.clock:
                    counts = np.pad(counts, (0, len(tally.turbines.names) - len(counts)))
                    number = counts[rows.turbine] + rank(rows.turbine)
                    counts += np.bincount(rows.turbine, minlength=len(counts))
                    rows = replace(rows, time=number * (self.config.logs.interval // MICROSECOND))
                yield rows, float(before + share * size) / float(sizes.sum())

        for part, end, size in zip(self._parts, sizes.cumsum(), sizes, strict=True):
            yield part, stream(part, end - size, size)

    def _ordered(self, tally: Tally, by_time: bool) -> Stream:
        first, *others = self._parts
        if others or first.roles.tag or first.order is not Order.OLDEST_FIRST:
            return self._sorted(tally)
        if by_time and first.roles.turbine:
            return self._sorted(tally)
        return next(self._files(tally))[1]

    def _sorted(self, tally: Tally) -> Stream:
        from stream_monitor.logs.sorting import InFileOrder, Sorter  # numba is slow to import

        channels, single = self.config.channels, self._gathers_values()
        none = np.zeros(0, np.int64)
        nothing = Rows(none, none, none > 0, np.zeros((0, len(channels))))
        with Sorter() as sorter:
            for part, stream in self._files(tally):
                with InFileOrder(part.order is Order.NEWEST_FIRST) as kept:
                    for rows, progress in stream:
                        if single and not part.roles.tag:
                            rows = rows.melt([channels.index(name) for name in part.columns])
                        if single or part.order is Order.SHUFFLED:
                            sorter.add(rows.pack(rows.time))
                        elif len(rows):
                            kept.add(rows)
                        yield nothing, progress * _SORTING_SHARE
                    for packed in kept.keyed():
                        sorter.add(packed)
            done = 0
            for packed in whole_moments(sorter.sorted()) if single else sorter.sorted():
                rows, done = Rows.unpack(packed, single), done + len(packed)
                progress = _SORTING_SHARE + (1 - _SORTING_SHARE) * done / sorter.rows
                for ready in pivot(rows, len(channels)) if single else [rows]:
                    yield ready, progress

    def _gathers_values(self) -> bool:
        """Whether one reading is spread over several rows, or over files with other columns."""
        layouts = {frozenset(part.columns) for part in self._parts}
        apart = any(one.isdisjoint(other) for one, other in combinations(layouts, 2))
        return apart or any(part.roles.tag for part in self._parts)

    def describe(self) -> list[tuple[str, str]]:
        """Which columns were taken for what, as topics and their text."""
        config, roles, parts = self.config, self.roles, self._parts
        time = [" + ".join(roles.time) or f"no column; rows are {config.logs.interval} apart"]
        time += filter(None, [self.date_order, config.logs.timezone])
        time += {f"rows {p.order.value}": 0 for p in parts if p.order is not Order.OLDEST_FIRST}
        named = dict.fromkeys(part.turbine_id for part in parts if not part.roles.turbine)
        lines = {
            "sheet": listed({part.source.remark: 0 for part in parts if part.source.remark}),
            "time": ", ".join(time),
            "turbine": roles.turbine or f"{listed(named, 12)} (no column names it)",
            "label": roles.label or "none",
            "tags": roles.tag and f"{roles.tag}, with values in {roles.value}",
            "context": self._held(config.context) or "none",
            "sensors": self._held(config.sensors),
            "warm-up": f"{config.detection.warmup:,} readings of each turbine",
            "absent": listed(name for name in config.sensors if name not in self.present),
            "unused": listed(self._unused),
        }
        return [(topic, text) for topic, text in lines.items() if text]

    def _held(self, names: Iterable[str]) -> str:
        return listed(name for name in names if name in self.present)

    def losses(self) -> list[tuple[str, str]]:
        """What the last pass could not read, likewise."""
        text = listed((f"{name} ({n:,})" for name, n in self.text.most_common()), 12)
        lines = {
            "text": text and f"cells that held text in place of a number are missing: {text}",
            "rejected": describe_rejected(self.rejected, self._first_rejected),
        }
        return [(topic, text) for topic, text in lines.items() if text]
