"""Telling formats apart by their content, and the ones that state their own columns."""

import csv
import json
import re
import weakref
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from stream_monitor.config.logs import Logs
from stream_monitor.errors import InputError
from stream_monitor.events import Rejected
from stream_monitor.logs.names import listed, select, unique
from stream_monitor.logs.source import MAX_COLUMNS, SAMPLE_ROWS, Piece, Source, reading
from stream_monitor.logs.text import BLOCK, SMALL_BLOCK, TextFile

_PARQUET_CELLS = 1 << 19  # per piece


def open_source(path: Path, settings: Logs) -> Source:
    with reading(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Save the log to a file first.")
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return Parquet(path)
        if magic == b"\xd0\xcf\x11\xe0" or (magic == b"PK\x03\x04" and _is_workbook(path)):
            return _sheet(path, settings)
        text = TextFile(path, settings.encoding)
        if re.match(r'\s*((#|//).*\n\s*)*(\[\s*)?\{\s*["}]', text.start()):
            return JsonLines(text)
        from stream_monitor.logs.delimited import Delimited  # its sniffer is slow to import

        return Delimited(path, text, settings)


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self.path = path
        stored = pq.read_schema(path).names
        self.names = unique(stored)
        self._stored = dict(zip(self.names, stored, strict=True))

    def _pieces(
        self, names: Sequence[str], numbers: Collection[str], mark: str, small: bool
    ) -> Iterator[Piece]:
        import pyarrow.parquet as pq

        stored, done = [self._stored[name] for name in names], 0
        size = SAMPLE_ROWS if small else max(SAMPLE_ROWS, _PARQUET_CELLS // max(len(names), 8))
        texts = [f.name for f in pq.read_schema(self.path) if "string" in str(f.type)[-6:]]
        # Buffered, so that memory does not grow with the size of a row group.
        with pq.ParquetFile(
            self.path, pre_buffer=False, buffer_size=1 << 16, read_dictionary=texts
        ) as file:
            for batch in file.iter_batches(size, columns=stored, use_threads=False):
                positions = np.arange(done + 1, done + 1 + len(batch))
                done += len(batch)
                table = batch.select(stored).rename_columns(names)
                yield Piece(table, positions, done / max(file.metadata.num_rows, 1))


class JsonLines(Source):
    """An object, or an array of objects, on each line. One array over many lines works too."""

    def __init__(self, file: TextFile) -> None:
        self.path, self._file = file.path, file
        first = file.start().lstrip().partition("\n")[0].strip()
        self._one_array = first.startswith("[") and not first.endswith("]")
        keys: dict[str, Any] = {}
        for rows, *_ in self._objects(BLOCK // 4):  # a sensor may first appear on the last line
            for row in rows:
                keys |= row
            if len(keys) > MAX_COLUMNS:
                raise InputError(f"{self.path} has over {MAX_COLUMNS:,} different keys.")
        self.names = unique(map(_encodable, keys))
        self._keys = dict(zip(self.names, keys, strict=True))

    def _objects(
        self, size: int
    ) -> Iterator[tuple[list[dict[str, Any]], list[int], float, list[Rejected]]]:
        blocks, position = self._file.blocks(size), 0
        if self._one_array:
            blocks = iter([("".join(block for block, _ in blocks).replace("\n", " "), 1.0)])
        decode = msgspec.json.Decoder(dict[str, Any]).decode
        for block, progress in blocks:
            rows, positions, rejected = [], [], []
            for line in block.removesuffix("\n").split("\n"):
                position += 1
                try:
                    rows.append(decode(line))
                    positions.append(position)
                except (msgspec.DecodeError, RecursionError):
                    if (found := _loose_objects(line)) is None:
                        rejected.append(self.reject(position, "it is not a JSON object", line))
                    rows += found or ()
                    positions += [position] * len(found or ())
            yield rows, positions, progress, rejected

    def _pieces(
        self, names: Sequence[str], numbers: Collection[str], mark: str, small: bool
    ) -> Iterator[Piece]:
        keys = [self._keys[name] for name in names]
        for rows, lines, progress, rejected in self._objects(SMALL_BLOCK if small else BLOCK // 4):
            table = pa.record_batch(
                [_column([row.get(key) for row in rows]) for key in keys], names
            )
            yield Piece(table, np.array(lines, np.int64), progress, rejected)


def _loose_objects(line: str) -> list[dict[str, Any]] | None:
    """What the quick decoder refuses: arrays, blank and comment lines, and Python's NaN."""
    if not line.strip() or line.lstrip().startswith(("#", "//")):
        return []
    try:
        value = json.loads(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return None
    rows = value if isinstance(value, list) else [value]
    return rows if all(isinstance(row, dict) for row in rows) else None


def _column(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):  # mixed types
        return pa.array(["" if cell is None else _encodable(str(cell)) for cell in cells])


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def _sheet(path: Path, settings: Logs) -> Source:
    """A sheet, saved as CSV: it has the same titles, units and stray text as any export."""
    from python_calamine import CalamineError, CalamineWorkbook

    from stream_monitor.logs.delimited import Delimited

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = select(settings.sheet or "*", book.sheet_names)
            if not names:
                raise InputError(
                    f"{path} has no sheet {settings.sheet!r}, only {listed(book.sheet_names)}."
                )
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {path} ({error}). Save it again.") from None
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    with NamedTemporaryFile("w", encoding="utf-8", newline="", delete=False) as out:
        file_text = TextFile(Path(out.name), "utf-8")
        weakref.finalize(file_text, file_text.path.unlink, missing_ok=True)
        for row in sheet.iter_rows() if sheet.height else ():
            csv.writer(out).writerow(int(c) if type(c) is float and c % 1 == 0 else c for c in row)
    source = Delimited(path, file_text, settings.model_copy(update={"separator": ","}))
    if len(sheets) > 1:
        source.remark = f"{sheet.name}, the largest of {listed(names)} (choose with --sheet)"
    return source
