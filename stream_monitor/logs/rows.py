"""Parsed rows on their way from a file to the monitor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Whole = NDArray[np.int64]
NO_CHANNEL = -1
_PIVOT_CELLS = 1 << 20


@dataclass(frozen=True)
class Rows:
    """Whole readings, or, where `channel` is set, single values of readings."""

    turbine: Whole
    time: Whole
    label: NDArray[np.bool_]
    values: NDArray[np.float64]
    channel: Whole | None = None

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Whole | NDArray[np.bool_]) -> Rows:
        channel = None if self.channel is None else self.channel[rows]
        return Rows(
            self.turbine[rows], self.time[rows], self.label[rows], self.values[rows], channel
        )

    def melt(self, channels: Sequence[int]) -> Rows:
        """Readings as single values of these channels."""
        each = (np.repeat(a, len(channels)) for a in (self.turbine, self.time, self.label))
        turbine, time, label = each
        values = self.values[:, list(channels)].reshape(-1, 1)
        return Rows(turbine, time, label, values, np.tile(channels, len(self)))  # type: ignore[arg-type]

    def pack(self, key: Whole) -> Whole:
        """One matrix, with a sort key in its first column."""
        channel = np.zeros_like(key) if self.channel is None else self.channel
        marks = channel * 2 + self.label
        return np.column_stack([key, self.turbine, self.time, marks, self.values.view(np.int64)])

    @staticmethod
    def unpack(packed: Whole, single: bool) -> Rows:
        turbine, time, marks = np.ascontiguousarray(packed[:, 1:4].T)
        values = np.ascontiguousarray(packed[:, 4:]).view(np.float64)
        return Rows(turbine, time, (marks & 1) == 1, values, marks >> 1 if single else None)


def rank(groups: Whole) -> Whole:
    """For each entry, how many of its group came before it."""
    order = np.argsort(groups, kind="stable")
    places = np.arange(len(groups))
    starts = np.where(np.diff(groups[order], prepend=-1) != 0, places, 0)
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(starts)
    return ranks


def whole_moments(blocks: Iterable[Whole]) -> Iterator[Whole]:
    """Sorted packed blocks, cut anew so that no key is in two of them."""
    held = None
    for block in blocks:
        held = block if held is None else np.concatenate([held, block])
        if cut := np.searchsorted(held[:, 0], held[-1, 0]):
            yield held[:cut]
            held = held[cut:]
    if held is not None:
        yield held


def pivot(single: Rows, width: int) -> Iterator[Rows]:
    """Gather values, sorted by time, into readings. A tag's second value starts a second one."""
    assert single.channel is not None
    moment = np.cumsum(np.diff(single.time, prepend=single.time[:1]) != 0)
    reading = moment * (single.turbine.max() + 1) + single.turbine
    again = rank(reading * (width + 1) + single.channel + 1) * (single.channel != NO_CHANNEL)
    reading = reading * (again.max() + 1) + again
    _, first, row = np.unique(reading, return_index=True, return_inverse=True)
    label = np.zeros(len(first), bool)
    label[row[single.label]] = True
    size = _PIVOT_CELLS // width  # tags that are logged at their own times give sparse readings
    for start in range(0, len(first), size):
        here = first[start : start + size]
        cells = (row >= start) & (row < start + size) & (single.channel != NO_CHANNEL)
        values = np.full((len(here), width), np.nan)
        values[row[cells] - start, single.channel[cells]] = single.values[cells, 0]
        yield Rows(single.turbine[here], single.time[here], label[start : start + size], values)
