"""Every speed target in one run, each path beside its rival. It takes about ten minutes.

    python benchmarks/speed.py [--dsalmon PYTHON] [--quix-python PYTHON]

Run nothing else meanwhile. docs/benchmarks.md says how to install the two optional peers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
COMPILE = "import stream_monitor as s, stream_monitor.engine as e; e.compile_kernels(s.Config())"


def seconds(*arguments: str, **environment: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def start_up() -> None:
    helping = min(seconds("-m", "stream_monitor", "--help") for _ in range(5))
    print(f"--help: {helping:.2f} s (target 0.3 s)")
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (seconds("-c", COMPILE, NUMBA_CACHE_DIR=empty) for _ in range(2))
    print(f"The first compile: {cold - warm:.1f} s more than a later start (target 30 s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsalmon", metavar="PYTHON", help="an interpreter that has dSalmon")
    parser.add_argument("--quix-python", default=sys.executable, help="has quixstreams and river")
    options = parser.parse_args()
    start_up()
    for script, *flags in (
        (
            "engine_speed.py",
            "--sweep",
            *(["--dsalmon", options.dsalmon] if options.dsalmon else []),
        ),
        ("detectors.py",),
        ("backtest.py",),
        ("kafka_speed.py", "--quix-python", options.quix_python),
    ):
        print(f"\n== {script}", flush=True)
        subprocess.run([sys.executable, HERE / script, *flags], check=True)


if __name__ == "__main__":
    main()
