"""One file as columns of raw cells, whatever its format."""

import lzma
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream_monitor.config.limits import MAX_RECORD_BYTES
from stream_monitor.errors import InputError
from stream_monitor.events import Rejected

SAMPLE_ROWS = 4096
MAX_COLUMNS = 16_384  # a spreadsheet's own limit
_DAMAGE = (pa.ArrowException, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Piece:
    """The next rows of a file."""

    table: pa.RecordBatch
    positions: NDArray[np.int64]
    """Each row's line or row number, from 1."""
    progress: float
    rejected: list[Rejected] = field(default_factory=list)


class Source(ABC):
    """A file that can be read any number of times. It holds no rows and no open file."""

    path: Path
    names: list[str]
    units: Mapping[str, str] = {}
    remark = ""
    """Which sheet was taken, where there was a choice."""

    @abstractmethod
    def _pieces(
        self, names: Sequence[str], numbers: Collection[str], mark: str, small: bool
    ) -> Iterator[Piece]: ...

    def pieces(
        self, names: Sequence[str], numbers: Collection[str] = (), mark: str = "."
    ) -> Iterator[Piece]:
        """These columns, in bounded pieces. Those in `numbers` come parsed where that is quick."""
        with reading(self.path):
            yield from self._pieces(list(dict.fromkeys(names)), numbers, mark, small=False)

    def sample(self) -> pa.RecordBatch:
        """The first rows."""
        rejected: list[Rejected] = []
        with reading(self.path):
            for piece in self._pieces(self.names, (), ".", small=True) if self.names else ():
                if len(piece.table):
                    return piece.table[:SAMPLE_ROWS]
                rejected = rejected or piece.rejected
        if rejected:
            raise nothing_read(rejected[0])
        return pa.record_batch({})

    def reject(self, position: int, reason: str, text: str) -> Rejected:
        value = text.encode(errors="backslashreplace")[:MAX_RECORD_BYTES]
        return Rejected(reason=reason, source=str(self.path), position=position, value=value)


def nothing_read(first: Rejected) -> InputError:
    return InputError(
        f"No row of {first.source} can be read. Row {first.position}: {first.reason}."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into one message."""
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {reason}.") from None
        raise InputError(f"{path} is damaged or cut short ({error}). Export it again.") from None
