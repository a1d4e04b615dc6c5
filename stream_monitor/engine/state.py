"""What a monitor has learned: tables with a row per turbine, and their plain form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from stream_monitor.compiled import Array, Table
from stream_monitor.engine.arrays import Arrays, allocator


@dataclass(frozen=True)
class State:
    """Everything needed to go on exactly where some turbines left off."""

    turbine_ids: list[str]
    arrays: dict[str, Array]
    """Numeric arrays, each with a row per turbine."""
    layout: dict[str, list[str]]
    """Names along the arrays' other axes, so that a changed config keeps what still applies."""


class Fleet:
    """Gives each turbine a row in every table."""

    def __init__(self, tables: Mapping[str, Table], axes: dict[str, list[str]]) -> None:
        self.tables, self.axes = tables, axes
        self.turbine_ids: list[str] = []
        self.row_of: dict[str, int] = {}
        self._allocate = allocator(tables, axes, np.zeros)
        self.arrays: Arrays = self._allocate(0)
        self._capacity = 0

    def rows(self, turbine_ids: Sequence[str]) -> Array:
        """These turbines' rows, made for those that are new."""
        known = self.row_of
        try:
            return np.fromiter(map(known.__getitem__, turbine_ids), np.uint32, len(turbine_ids))
        except KeyError:
            used = len(known)
            rows = [known.setdefault(name, len(known)) for name in turbine_ids]
        self.turbine_ids.extend(islice(known, used, None))
        if len(known) > self._capacity:
            # Rows that are never written cost no memory, so room to grow is free.
            self._capacity = 2 * len(known)
            for name, grown in self._allocate(self._capacity).items():
                grown[:used] = self.arrays[name][:used]
                self.arrays[name] = grown
        return np.array(rows, np.uint32)

    def export(self, turbine_ids: list[str]) -> State:
        rows = np.array([self.row_of[name] for name in turbine_ids], np.intp)
        return State(turbine_ids, {key: plain[rows] for key, _, plain in self._plain()}, self.axes)

    def adopt(self, state: State, without: Sequence[str] = ()) -> Array:
        """Copy in what matches by name, but for tables whose names begin as in `without`."""
        known = [self.row_of[name] for name in state.turbine_ids if name in self.row_of]
        rows = self.rows(state.turbine_ids)
        for key, table, plain in self._plain():
            plain[known] = 0
            if key not in state.arrays or key.startswith(tuple(without)):
                continue
            if all(state.layout[a] == self.axes[a] for a in table.axes if isinstance(a, str)):
                plain[rows] = state.arrays[key]
                continue
            mine, theirs = [rows], [np.arange(len(rows))]
            for axis in table.axes:
                new, old = self._names(axis, self.axes), self._names(axis, state.layout)
                shared = [name for name in new if name in old]
                mine.append(np.array([new.index(name) for name in shared], np.intp))
                theirs.append(np.array([old.index(name) for name in shared], np.intp))
            plain[np.ix_(*mine)] = state.arrays[key][np.ix_(*theirs)]
        return rows

    @staticmethod
    def _names(axis: int | str, layout: dict[str, list[str]]) -> list[str]:
        return layout[axis] if isinstance(axis, str) else [str(k) for k in range(axis)]

    def _plain(self) -> Iterator[tuple[str, Table, Array]]:
        for name, table in self.tables.items():
            array = self.arrays[name]
            for field in array.dtype.names or ():
                yield f"{name}.{field}", table, array[field]
            if not array.dtype.names:
                yield name, table, array
