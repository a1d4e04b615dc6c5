"""Text files, compressed or not, in blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet
import pyarrow as pa

from stream_monitor.config.limits import MAX_RECORD_BYTES
from stream_monitor.errors import InputError

BLOCK, SMALL_BLOCK = 1 << 22, 1 << 18  # characters
# A log has too few letters to tell one national code page from another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(f"{raw.name} has a password, or not exactly one file. Unzip it first.")
    return archive.open(members[0])


_UNPACK: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
    b"PK\x03\x04": _only_member,
}


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        if not encoding:
            with self._bytes() as (_, stream):
                start = stream.read(1 << 16)
            encoding = chardet.detect(start, include_encodings=_ENCODINGS)["encoding"]
        if not encoding:
            raise InputError(f"{path} is not a CSV, Parquet, JSON Lines or Excel file.")
        self.encoding = encoding

    @contextmanager
    def _bytes(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self.path.open("rb") as raw:
            start = raw.peek(8)
            unpack = next((f for magic, f in _UNPACK.items() if start.startswith(magic)), None)
            yield raw, unpack(raw) if unpack else raw

    def blocks(self, size: int, skip: int = 0, quote: str = "") -> Iterator[tuple[str, float]]:
        """Blocks after `skip` lines, each with the share of the file that has been read.

        Lines end in a line feed. A block does not end between a pair of `quote`.
        """
        total = self.path.stat().st_size
        with self._bytes() as (raw, stream):
            # A stray byte is spelled out, so it costs one cell and two names stay two.
            text = io.TextIOWrapper(stream, self.encoding, errors="backslashreplace")
            for _ in range(skip):
                self._line(text)
            while block := text.read(size):
                lines = [block, self._line(text)]
                quoted = quote and quote in block + lines[1] and "".join(lines).count(quote) % 2
                while quoted and len(lines) < 1000 and lines[-1]:
                    lines.append(self._line(text))
                    quoted ^= lines[-1].count(quote) % 2
                yield "".join(lines).removeprefix("\ufeff"), 1 if raw.closed else raw.tell() / total

    def _line(self, text: io.TextIOWrapper) -> str:
        line = text.readline(MAX_RECORD_BYTES)
        if len(line) == MAX_RECORD_BYTES:
            raise InputError(
                f"{self.path} has a line of over {MAX_RECORD_BYTES:,} characters. "
                "Save it with one row a line."
            )
        return line

    def start(self) -> str:
        return next((block for block, _ in self.blocks(SMALL_BLOCK)), "")
