"""The engine beside a plain River loop, and its trees beside River's and dSalmon's.

    python benchmarks/engine_speed.py [--sweep] [--dsalmon PYTHON]

Times are CPU time on one core, after the warm-up, with learning and alerts included.
"""

import argparse
import subprocess
import time
from itertools import pairwise

import numpy as np
from plain import PlainRiver
from river.anomaly import HalfSpaceTrees

from stream_monitor import Config, Monitor, ReadingBatch
from stream_monitor.detectors.half_space_trees import river_scores
from stream_monitor.engine import compile_kernels
from stream_monitor.simulator import Fleet

SEED = 4242
WARMUP = Config().detection.warmup
DSALMON = """
import time, numpy as np
from dSalmon.outlier import HSTrees
points = np.random.default_rng(0).beta(8, 8, (500_000, 6))
times = []
for _ in range(3):
    trees, start = HSTrees(250, 10, 8, 25, seed=0, n_jobs=1), time.process_time()
    trees.fit_predict(points)
    times.append(time.process_time() - start)
print(min(times) / len(points) * 1e6)
"""


def micros(work, count):
    start = time.process_time()
    work()
    return (time.process_time() - start) / count * 1e6


def plain(sensors):
    names = [str(s) for s in range(sensors)]
    rows = np.random.default_rng(SEED).normal(size=(60_000 // sensors, sensors)).tolist()
    readings = [dict(zip(names, row, strict=True)) for row in rows]
    loops = [PlainRiver(names) for _ in range(3)]
    return min(micros(lambda p=p: list(map(p.step, readings)), len(rows)) for p in loops)


def feed(turbines, readings, sensors, storm):
    """Simulated batches in time order. More than six sensors are noisy mixes of those."""
    random = np.random.default_rng(SEED)
    mix = random.normal(size=(6, sensors - 6)) / [[0.8], [5], [2], [50], [3], [1.1]]
    fleet = Fleet(turbines, readings, SEED, faults=())
    for batch in fleet.batches(max(50_000, turbines)):
        values = batch.values
        more = values[:, :6] @ mix + random.normal(size=(len(batch), sensors - 6))
        values[:, 0] += 10 * storm * (batch.time >= fleet.time_of(WARMUP))
        values = np.hstack([values[:, :6], more, values[:, 6:]])
        yield ReadingBatch(batch.turbine_ids, batch.turbine, batch.time, values)


def engine(turbines, judged, size, sensors=6, storm=False):
    """Microseconds a reading, over `judged` readings of each turbine in batches of `size`."""
    names = Config().sensors | {f"extra_{s}": {} for s in range(sensors - 6)}
    monitor, seen, spent = Monitor(Config(sensors=names, detection={"accept_after": "999w"})), 0, 0
    for batch in feed(turbines, WARMUP + judged, sensors, storm):
        warming = min(max(WARMUP * turbines - seen, 0), len(batch))
        seen += len(batch)
        monitor.process(batch[:warming])
        for start, stop in pairwise([*range(warming, len(batch), size), len(batch)]):
            piece = batch[start:stop]
            spent += micros(lambda p=piece: sum(map(len, monitor.process(p).alert_lines())), 1)
    return spent / (turbines * judged)


def trees(dsalmon):
    points = np.random.default_rng(0).beta(8, 8, (500_000, 6))
    ours = min(micros(lambda: river_scores(points, 250), len(points)) for _ in range(4))
    forest, some = HalfSpaceTrees(seed=0), [dict(enumerate(p)) for p in points[:10_000].tolist()]

    def river():
        for point in some:
            forest.score_one(point)
            forest.learn_one(point)

    report(
        "Half-space trees against River's", ours, min(micros(river, len(some)) for _ in "123"), 150
    )
    if dsalmon:
        theirs = float(subprocess.check_output([dsalmon, "-c", DSALMON]))
        report("Half-space trees against dSalmon's", ours, theirs, 2)


def report(name, ours, theirs, target=None):
    verdict = f"{target:g}x: {'met' if theirs / ours >= target else 'MISSED'}" if target else ""
    print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g}x | {verdict} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true", help="also try other sizes and shapes")
    parser.add_argument("--dsalmon", metavar="PYTHON", help="an interpreter that has dSalmon")
    options = parser.parse_args()
    compile_kernels(Config())
    print("| path | µs a reading | peer's | ratio | target |\n|---|---|---|---|---|")
    trees(options.dsalmon)
    loop, healthy = plain(6), engine(100, 20_000, 50_000)
    report("Engine, 100 turbines, batches of 50,000", healthy, loop, 50)
    report(
        "Engine, 10,000 turbines, one reading each a batch", engine(10_000, 1280, 10_000), loop, 20
    )
    report(
        "Alert storm against healthy, 100 turbines",
        engine(100, 20_000, 50_000, storm=True),
        healthy,
        0.25,
    )
    if options.sweep:
        report("Engine, 100 turbines, ten times the readings", engine(100, 200_000, 50_000), loop)
        report("Engine, 1 turbine, batches of 50,000", engine(1, 1_000_000, 50_000), loop)
        for size in (1000, 100, 10, 1):
            report(
                f"Engine, 100 turbines, batches of {size:,}",
                engine(100, min(100 * size, 5000), size),
                loop,
            )
        report("Engine, 100 turbines of 50 sensors", engine(100, 5000, 50_000, 50), plain(50))


if __name__ == "__main__":
    main()
