"""CPU time and peak memory of reading logs, as ratios from one run.

python benchmarks/reading.py            # time, beside pandas, in about a minute
python benchmarks/reading.py --memory   # peak memory at 2 and 20 million rows; 8 GB of disk
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from stream_monitor.config.plant import TURBINETECH_SENSORS
from stream_monitor.logs import open_log

PIECE = 100_000
FLAT = 1.25  # the most that peak memory may grow over ten times the rows


def readings(start, rows, turbines=100):
    numbers = np.arange(start, start + rows)
    values = np.random.default_rng(start).normal(50, 5, (6, rows)).round(3)
    return pa.table(
        {
            "turbine_id": pa.array([f"T-{n:03}" for n in range(turbines)]).take(numbers % turbines),
            "timestamp": pa.array(
                1_768_300_000 + numbers // turbines * 60, pa.timestamp("s", "UTC")
            ),
            **dict(zip(TURBINETECH_SENSORS, values, strict=True)),
        }
    )


def write(path, tables, separator=","):
    writer = None
    for table in tables:
        if path.suffix == ".parquet":
            writer = writer or pq.ParquetWriter(path, table.schema)
        else:
            options = pa.csv.WriteOptions(delimiter=separator, quoting_style="none")
            writer = writer or pa.csv.CSVWriter(path, table.schema, write_options=options)
        writer.write_table(table)
    writer.close()
    return [path]


def forms(folder, rows):
    """The same readings as one file, newest first, and as many files."""
    starts = range(0, rows, PIECE)
    for name in ("clean.parquet", "clean.csv"):
        yield name, write(folder / name, (readings(start, PIECE) for start in starts))
    backwards = (readings(start, PIECE)[::-1] for start in reversed(starts))
    yield "newest first, parquet", write(folder / "newest.parquet", backwards)
    parts = [write(folder / f"part{start}.csv", [readings(start, PIECE)])[0] for start in starts]
    yield f"a csv per {PIECE:,} rows", parts


def awkward_forms(folder, rows):
    yield "10,000 turbines, parquet", write(folder / "fleet.parquet", [readings(0, rows, 10_000)])
    table = readings(0, rows)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    commas = {
        n: pc.replace_substring(columns[n].cast("str"), ".", ",") for n in TURBINETECH_SENSORS
    }
    dotted = pc.strftime(table["timestamp"], "%d.%m.%Y %H:%M:%S")
    german = pa.table(columns | commas | {"timestamp": dotted})
    yield "dotted dates, decimal commas", write(folder / "german.csv", [german], ";")
    cells = pc.if_else(np.arange(rows) % 999 == 0, "Bad Input", table["acoustic_db"].cast("str"))
    yield "text in cells", write(folder / "text.csv", [pa.table(columns | {"acoustic_db": cells})])
    frame = table.to_pandas()
    long = frame.melt(["turbine_id", "timestamp"], var_name="tag")
    yield "long form", write(folder / "long.csv", [pa.Table.from_pandas(long)])
    frame.to_json(folder / "log.jsonl", orient="records", lines=True, date_format="iso")
    yield "json lines", [folder / "log.jsonl"]


def read(paths):
    return sum(len(chunk.batch) for chunk in open_log(paths).chunks())


def cpu(work, *arguments, **options):
    times = []
    for _ in range(2):
        start = time.process_time()
        work(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def speed(folder, rows):
    print(f"{'six sensors':<30}{'µs a reading':>14}{'pandas over ours':>18}")
    for name, paths in (*forms(folder, rows), *awkward_forms(folder, rows)):
        ours = cpu(read, paths)
        if name == "clean.csv":
            theirs = cpu(pd.read_csv, paths[0], parse_dates=["timestamp"])
        elif name == "clean.parquet":
            theirs = cpu(pd.read_parquet, paths[0])
        ratio = f"{theirs / ours:>18.1f}" if name.startswith("clean") else ""
        print(f"{name:<30}{ours / rows * 1e6:>14.2f}{ratio}", flush=True)


def peak(paths):
    command = [sys.executable, __file__, "--peak-of", *paths]
    return int(subprocess.run(command, check=True, capture_output=True).stdout) / 1024


def memory(folder, rows):
    small, large = ({name: peak(p) for name, p in forms(folder, n)} for n in (rows, 10 * rows))
    print(f"{'peak MB at rows':<30}{rows:>12,}{10 * rows:>12,}   ratio (target ≤ {FLAT})")
    for name in small:
        print(
            f"{name:<30}{small[name]:>12.0f}{large[name]:>12.0f}{large[name] / small[name]:>8.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--rows", type=int, help="1 million, or 2 million with --memory")
    parser.add_argument("--peak-of", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak_of:
        read(options.peak_of)
        # Not getrusage, which starts from the parent's peak.
        print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        return
    with TemporaryDirectory() as folder:
        if options.memory:
            memory(Path(folder), options.rows or 2_000_000)
        else:
            speed(Path(folder), options.rows or 1_000_000)


if __name__ == "__main__":
    main()
