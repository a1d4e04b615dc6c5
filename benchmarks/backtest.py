"""`stream-monitor backtest` beside the plain River loop: speed, memory and start-up.

    python benchmarks/backtest.py [--readings 2000000]

Each row runs the real command in a new process, on 100 simulated turbines. Speed is CPU time over
all threads, so it is per core. Memory is compared at `--readings` and at ten times as many.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TURBINES = 100
WARMUP = 1000
PLAIN_READINGS = 20_000
SMALL_READINGS = 5000


@dataclass(frozen=True)
class Run:
    readings: int
    flagged_share: float
    cpu: float
    wall: float
    peak_mb: float


def write_log(path: Path, turbines: int, readings: int, storm: bool = False) -> Path:
    import numpy as np
    import pyarrow.csv
    import pyarrow.parquet

    from stream_monitor.simulator.fleet import Fleet

    writer, done = None, 0
    opener = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    for table in Fleet(turbines, readings // turbines, faults=(), stops=not storm).tables():
        table = table.drop_columns("label")
        if storm:  # a level that keeps growing is never accepted as normal
            late = np.maximum(np.arange(done, done + len(table)) // turbines - WARMUP, 0)
            hot = table["temperature_c"].to_numpy() + (late > 0) * (40 + late / 500)
            table = table.drop_columns("temperature_c").append_column("temperature_c", [hot])
        writer = writer or opener(path, table.schema)
        writer.write_table(table)
        done += len(table)
    assert writer
    writer.close()
    return path


def plain_seconds() -> float:
    """The CPU time of one reading in the plain loop."""
    from plain import PlainRiver

    from stream_monitor.config import Config
    from stream_monitor.simulator.fleet import Fleet

    names = list(Config().sensors)
    readings = Fleet(1, PLAIN_READINGS, faults=()).frame()[names].to_dict("records")
    plain, started = PlainRiver(names), time.process_time()
    for reading in readings:
        plain.step(reading)
    return (time.process_time() - started) / len(readings)


def run(log: Path, *flags: str) -> Run:
    with tempfile.TemporaryDirectory(dir=log.parent) as out, tempfile.TemporaryFile() as said:
        command = [sys.executable, "-m", "stream_monitor", "backtest", log, "--out", out, *flags]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, status
        if status:
            said.seek(0)
            sys.exit(said.read().decode())
        summary = json.loads(Path(out, "summary.json").read_bytes())
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    flagged = summary["flagged"] / summary["judged"]
    return Run(summary["readings"], flagged, usage.ru_utime + usage.ru_stime, wall, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--readings", type=int, default=2_000_000)
    readings = parser.parse_args().readings
    # A child's peak memory starts from its parent's, so the heavy work is kept out of this process.
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as helper:

        def log(name: str, turbines: int, readings: int, storm: bool = False) -> Path:
            return helper.submit(write_log, Path(folder, name), turbines, readings, storm).result()

        def show(name: str, result: Run, start_up: Run, target: str = "") -> float:
            whole, each = (
                result.cpu / result.readings,
                (result.cpu - start_up.cpu) / result.readings,
            )
            print(
                f"{name:<30}{each * 1e6:>11.2f}{plain / each:>9.1f}{plain / whole:>15.1f}"
                f"{result.peak_mb:>9.0f}{result.flagged_share:>9.1%}  {target}"
            )
            return each

        small = log("small.csv", 1, SMALL_READINGS)
        run(small)  # compiles
        start, bare_start = (
            min((run(small, *flags) for _ in range(3)), key=lambda result: result.wall)
            for flags in ((), ("--no-report",))
        )
        plain = helper.submit(plain_seconds).result()
        print(f"Plain River: {plain * 1e6:.1f} us a reading. Logs of {readings:,} readings.\n")
        print(f"{'':<30} us/reading  x plain  with start-up  peak MB  flagged  target")
        parquet = log("usual.parquet", TURBINES, readings)
        usual = run(parquet)
        show("Parquet", usual, start, "30 x plain")
        healthy = show("Parquet, no report", run(parquet, "--no-report"), bare_start, "30 x plain")
        csv = log("usual.csv", TURBINES, readings)
        show("CSV", run(csv), start, "20 x plain")
        show("CSV, no report", run(csv, "--no-report"), bare_start, "20 x plain")
        stormy = run(log("storm.parquet", TURBINES, readings, storm=True), "--no-report")
        storm = show("Alert storm, no report", stormy, bare_start)
        long = run(log("long.parquet", TURBINES, 10 * readings))
        show("Parquet, ten times as long", long, start, "30 x plain")
    print(f"\nAlert storm: {healthy / storm:.2f} of the healthy rate (target 0.25)")
    print(f"Memory at ten times the length: {long.peak_mb / usual.peak_mb:.2f} x (target: flat)")
    print(f"A small backtest with its report: {start.wall:.1f} s (target 3 s)")


if __name__ == "__main__":
    main()
