"""Putting rows in order through temporary files, in memory that does not grow with the log."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from stream_monitor.compiled import kernel
from stream_monitor.logs.rows import Rows, Whole

RUN_BYTES = 1 << 24  # what is sorted, or merged, in memory at a time
BLOCK_BYTES = 1 << 22


class Spool:
    """Matrices of one width, put aside."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115 - closed by __exit__
        self.ends = [0]
        self.width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, matrix: Whole) -> None:
        self._file.write(np.ascontiguousarray(matrix).data)
        self.ends.append(self.ends[-1] + len(matrix))
        self.width = matrix.shape[1]

    def read(self, start: int, end: int) -> Whole:
        matrix = np.empty((end - start, self.width), np.int64)
        self._file.seek(int(start) * self.width * 8)
        self._file.readinto(matrix.data)
        return matrix


class Sorter(Spool):
    """A stable merge sort of matrix rows by their first column."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[Whole] = []
        self._bytes = self.rows = 0

    def add(self, matrix: Whole) -> None:
        self._waiting.append(matrix)
        self._bytes += matrix.nbytes
        self.rows += len(matrix)
        if self._bytes >= RUN_BYTES:
            self._end_run()

    def _end_run(self) -> None:
        if self._bytes:
            self.append(_in_order(self._waiting))
        self._waiting, self._bytes = [], 0

    def sorted(self) -> Iterator[Whole]:
        """All rows, in blocks of about BLOCK_BYTES."""
        self._end_run()
        ready: list[Whole] = []
        for matrix in self._merged() if self.rows else ():
            ready.append(matrix)
            if (size := sum(part.nbytes for part in ready)) >= BLOCK_BYTES:
                yield from np.array_split(np.concatenate(ready), size // BLOCK_BYTES or 1)
                ready = []
        if ready:
            yield np.concatenate(ready)

    def _merged(self) -> Iterator[Whole]:
        at, ends = np.array(self.ends[:-1]), np.array(self.ends[1:])
        window = max(RUN_BYTES // 2 // (self.width * 8 * len(at)), 1)
        heads, tails = np.empty((2, len(at)), np.int64)
        moved, spent = np.arange(len(at)), np.iinfo(np.int64).max
        while True:
            for run in moved:
                last = min(at[run] + window, ends[run]) - 1
                for keys, row in ((heads, at[run]), (tails, last)):
                    keys[run] = self.read(row, row + 1)[0, 0] if at[run] < ends[run] else spent
            # All that sorts up to the end of the earliest window is within the windows.
            earliest = tails.argmin()
            if tails[earliest] == spent:
                return
            bounds = tails[earliest] + (np.arange(len(at)) <= earliest)
            moved, parts = np.flatnonzero(heads < bounds), []
            for run in moved:
                part = self.read(at[run], min(at[run] + window, ends[run]))
                parts.append(part[: np.searchsorted(part[:, 0], bounds[run])])
                at[run] += len(parts[-1])
            yield _in_order(parts)


def _in_order(parts: list[Whole]) -> Whole:
    matrix = np.concatenate(parts)
    keys = matrix[:, 0].copy()
    if np.all(keys[1:] >= keys[:-1]):
        return matrix
    return matrix.take(np.argsort(keys, kind="stable"), axis=0)


class InFileOrder(Spool):
    """One file's rows, given sort keys that keep each turbine's rows in the file's own order.

    A key is the latest time so far. Times outside the turbine's first and last in the file do not
    count, so a stray date or a clock that steps back moves no row.
    """

    def __init__(self, newest_first: bool) -> None:
        super().__init__()
        self._newest_first = newest_first
        self._spans = np.empty((0, 3), np.int64)

    def add(self, rows: Rows) -> None:
        if (more := int(rows.turbine.max()) + 1 - len(self._spans)) > 0:
            self._spans = np.pad(self._spans, ((0, more), (0, 0)))
        _note_spans(rows.turbine, rows.time, self._spans)
        self.append(rows.pack(rows.time))

    def keyed(self) -> Iterator[Whole]:
        latest, last = self._spans[:, 1:].min(axis=1), self._spans[:, 1:].max(axis=1)
        step = -1 if self._newest_first else 1
        for start, end in list(zip(self.ends, self.ends[1:], strict=False))[::step]:
            packed = np.ascontiguousarray(self.read(start, end)[::step])
            _set_keys(packed, latest, last)
            yield packed


@kernel
def _note_spans(turbine: Whole, time: Whole, spans: Whole) -> None:
    """Keep, for each turbine: whether it was seen, its first time and its last."""
    for i in range(len(time)):
        seen, first = spans[turbine[i], 0], spans[turbine[i], 1]
        spans[turbine[i], 0] = 1
        spans[turbine[i], 1] = first if seen else time[i]
        spans[turbine[i], 2] = time[i]


@kernel
def _set_keys(packed: Whole, latest: Whole, last: Whole) -> None:
    for i in range(len(packed)):
        time, turbine = packed[i, 0], packed[i, 1]
        if latest[turbine] < time <= last[turbine]:
            latest[turbine] = time
        packed[i, 0] = latest[turbine]
