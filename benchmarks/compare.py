"""`stream-monitor compare` against the Isolation Forest paper, and its time on the largest set.

    python benchmarks/compare.py --data DIR

DIR/tabular holds the sets of Liu, Ting and Zhou (2008), as ADBench publishes them, in Parquet.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from stream_monitor.analysis.compare.methods import METHODS
from stream_monitor.analysis.compare.problem import Normal, pose
from stream_monitor.analysis.metrics import Ranking
from stream_monitor.config import Config
from stream_monitor.logs import read_table

PAPER = {"http": 1, "smtp": 0.88, "shuttle": 1, "pima": 0.67, "breastw": 0.99, "ionosphere": 0.85}
SEEDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data / "tabular"
    print(f"Isolation forest, ROC AUC over {SEEDS} seeds (target: within 0.03 of the paper)")
    for name, published in PAPER.items():
        path = folder / f"{name}.parquet"
        problem = pose(path, read_table(path), Normal(), Config())
        rows = problem.features.scaled
        runs = (METHODS["isolation_forest"].run(rows, rows, seed) for seed in range(SEEDS))
        auc = mean(Ranking.of(problem.labels, scores).metrics().roc_auc for scores in runs)
        print(f"  {name:<12}{auc:.3f}  paper {published:.2f}  {auc - published:+.3f}")
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "stream_monitor", "compare", folder / "http.parquet", "--out", out]
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
    print(f"Every method on http: {time.perf_counter() - started:.0f} s (target: 120 s)")


if __name__ == "__main__":
    main()
