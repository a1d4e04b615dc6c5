"""A simulated run as a file."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from stream_monitor.errors import InputError
from stream_monitor.events.times import to_datetime

Writer = Callable[[Iterator[pa.Table], Path], None]


def _parquet(tables: Iterator[pa.Table], path: Path) -> None:
    for first in tables:
        with pyarrow.parquet.ParquetWriter(path, first.schema) as file:
            for table in chain([first], tables):
                file.write_table(table)


def _csv(tables: Iterator[pa.Table], path: Path) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with pa.output_stream(path) as file:
        for index, table in enumerate(_with_text_times(tables)):
            if index == 0:
                file.write(",".join(table.column_names).encode() + b"\n")
            pyarrow.csv.write_csv(table, file, options)


def _json_lines(tables: Iterator[pa.Table], path: Path) -> None:
    with pa.output_stream(path) as file:
        for table in _with_text_times(tables):
            row = msgspec.defstruct("Row", table.column_names, gc=False)
            columns = (column.to_numpy().tolist() for column in table.columns)
            file.write(msgspec.json.Encoder().encode_lines(map(row, *columns)))


def _with_text_times(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        times = table["timestamp"].combine_chunks().cast(pa.int64()).dictionary_encode()
        texts = pa.array(msgspec.to_builtins(list(map(to_datetime, times.dictionary.to_numpy()))))
        yield table.set_column(1, "timestamp", texts.take(times.indices))


WRITERS = {
    ".csv": _csv,
    ".csv.gz": _csv,
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".jsonl.gz": _json_lines,
    ".ndjson": _json_lines,
}


def writer_for(path: Path) -> Writer:
    for ending, writer in WRITERS.items():
        if path.name.lower().endswith(ending):
            return writer
    raise InputError(f"--out {path}: the name must end in one of {', '.join(WRITERS)}.")
