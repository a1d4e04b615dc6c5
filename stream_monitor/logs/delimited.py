"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from stream_monitor.config.logs import Logs
from stream_monitor.errors import InputError
from stream_monitor.logs.header import find_header, is_datum, is_remark
from stream_monitor.logs.names import unique
from stream_monitor.logs.numbers import BLANKS
from stream_monitor.logs.source import MAX_COLUMNS, Piece, Source
from stream_monitor.logs.text import BLOCK, SMALL_BLOCK, TextFile

_TOP_LINES = 400  # the header is looked for in the first half of these


def find_separator(lines: list[str]) -> str:
    """A space stands for any run of spaces and tabs."""
    if stated := re.match(r'"?sep=(.)', lines[0]):
        return stated[1]
    lines = [
        line[:2000].replace("\0", "") for line in lines if re.search(r"\w", line) and line[0] != "#"
    ]
    body = lines[len(lines) // 2 :][-8:]
    if body and "," not in lines[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", x) for x in lines[1:]):
        return ";"  # one column, with decimal commas
    # Spaces also stand inside dates and names, so they separate only where nothing else does.
    dialect = clevercsv.Detector().detect("".join(body), delimiters=list(",;\t|")) if body else None
    separator = (dialect and dialect.delimiter) or ","
    by_space, by_separator = (
        np.mean([is_datum(cell) for line in body for cell in line.split(mark)] or 0)
        for mark in (None, separator)
    )
    if not any(separator in line for line in body):
        return " " if by_space > by_separator else separator
    return " " if by_space > 0.75 and by_separator <= 0.5 else separator


class Delimited(Source):
    def __init__(self, path: Path, file: TextFile, settings: Logs) -> None:
        self.path, self._file = path, file
        start = file.start()
        comments = sum(1 for _ in takewhile(lambda line: line[0] == "#", io.StringIO(start)))
        lines = list(islice(io.StringIO(start), comments + _TOP_LINES)) or [""]
        self._separator = settings.separator or find_separator(lines)
        self._padded = bool(re.search(f'{re.escape(self._separator)} +"', start))
        rows, ends = [], [0]
        for row, end in self._rows(self._tidy("".join(lines)), strict=False):
            rows.append(row)
            ends.append(end)
        header = find_header(rows)
        if header.width > MAX_COLUMNS:
            raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Is each row a reading?")
        self.names = unique(settings.columns or header.cells)
        if len(self.names) != header.width:
            raise InputError(
                f"{'--columns' if settings.columns else 'The header'} gives {len(self.names)} "
                f"names, but {path} has {header.width} columns. If a name or a number holds the "
                f"separator {self._separator!r}, quote it; else see --separator and --columns."
            )
        self.units = dict(zip(self.names, header.units, strict=False))
        self._skip = ends[header.skip]

    def _tidy(self, block: str) -> str:
        """Remove the padding that the parser would take for cells, or for part of one."""
        if self._separator == " ":
            return "\n".join(" ".join(line.split()) for line in block.split("\n"))
        if self._padded:
            return re.sub(f'{re.escape(self._separator)} +"', f'{self._separator}"', block)
        return block

    def _rows(self, block: str, strict: bool, first: int = 1) -> Iterator[tuple[list[str], int]]:
        """Rows, each with the number of its last line. Slow, but it knows where it is."""
        reader = csv.reader(io.StringIO(block), delimiter=self._separator, strict=strict)
        end = first - 1
        try:
            for row in reader:
                end = first - 1 + reader.line_num
                yield row, end
        except csv.Error:
            raise InputError(
                f"{self.path}, line {end + 1}: a quote opens and does not close, so the rows "
                "after it cannot be told apart. Close or remove the quote."
            ) from None

    def _pieces(
        self, names: Sequence[str], numbers: Collection[str], mark: str, small: bool
    ) -> Iterator[Piece]:
        first = self._skip + 1
        for block, progress in self._file.blocks(SMALL_BLOCK if small else BLOCK, self._skip, '"'):
            if "#" in block:
                block = re.sub(r"(?m)^#(?= |$).*", "", block)
            block = self._tidy(block)
            data = (block if block.endswith("\n") else block + "\n").encode()
            try:
                table, misfits = self._parse(data, names, numbers, mark)
            except pa.ArrowInvalid:  # text among the numbers
                numbers = ()
                table, misfits = self._parse(data, names, numbers, mark)
            lines = len(table) + len(misfits)
            positions: NDArray[np.int64] = np.arange(first, first + lines)
            if '"' in block and lines != data.count(b"\n"):  # some cell holds a line break
                ends = [end for _, end in self._rows(block, True, first)]
                positions, lines = np.array([first - 1, *ends[:-1]]) + 1, ends[-1] - first + 1
            rejected = [
                self.reject(
                    int(positions[row.number - 1]),
                    f"it has {row.actual_columns} cells, not {row.expected_columns}",
                    row.text,
                )
                for row in misfits
                if re.search(r"\w", row.text) and not is_remark([row.text])
            ]
            positions = np.delete(positions, [row.number - 1 for row in misfits])
            first += lines
            yield Piece(table, positions, progress, rejected)

    def _parse(
        self, data: bytes, names: Sequence[str], numbers: Collection[str], mark: str
    ) -> tuple[pa.RecordBatch, list[pa.csv.InvalidRow]]:
        misfits = []

        def set_aside(row: pa.csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        types = {name: pa.float64() if name in numbers else pa.string() for name in names}
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data)),
            pa.csv.ParseOptions(
                delimiter=self._separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=names,
                null_values=BLANKS,
                decimal_point=mark,
            ),
        )
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        return pa.record_batch(columns, names), misfits
