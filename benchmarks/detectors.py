"""What each detector finds and costs when it runs alone, and the forest beside scikit-learn's.

    python benchmarks/detectors.py [NAME...]

Costs are CPU time. A name may be any that the config takes, such as LODA.
"""

import argparse
import time
from functools import partial

import numpy as np

from stream_monitor import Config, Monitor
from stream_monitor.detectors import BUILT_IN, create, estimators
from stream_monitor.detectors.base import WINDOW
from stream_monitor.detectors.checks import Bench, healthy
from stream_monitor.simulator import Fleet, independent_draws

SENSORS = 6
FOREST_TARGET = 3


def seconds(work, repeats=5):
    """The least CPU time of a few calls, which leaves compiling out."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def taught(name, sensors=SENSORS):
    return Bench(partial(create, name), sensors).learn((0, healthy(WINDOW, 0, sensors)))


def alone(name):
    return Monitor(Config(detection={"detectors": [name]}))


def describe(name):
    bench, rows = taught(name), healthy(20_000 if name in BUILT_IN else 200, 1, SENSORS)
    scoring = seconds(lambda: bench.score((0, rows))) / len(rows)
    learning = seconds(lambda: taught(name).score((0, rows[:1])))
    state = sum(map(len, bench.stored(0)))

    batch, degraded = independent_draws(20_000)
    result = alone(name).process(batch)
    judged = np.isfinite(result.score)
    found = result.flagged[judged & degraded].mean()
    false = result.flagged[judged & ~degraded].mean()
    print(
        f"| `{name}` | {scoring * 1e6:.2f} | {learning * 1e3:.1f} | {state / 1000:.1f} "
        f"| {found:.0%} | {false * 10_000:.1f} |"
    )


def forest_beside_scikit_learn(sensors):
    bench, rows = taught("isolation_forest", sensors), healthy(50_000, 1, sensors)
    theirs = estimators.fit_isolation_forest(healthy(WINDOW, 0, sensors), 0)
    return seconds(lambda: theirs.score_samples(rows)) / seconds(lambda: bench.score((0, rows)))


def forest_in_the_engine(turbines, readings):
    """The whole engine with the forest as its detector, fits included, against scoring alone."""
    batches = list(Fleet(turbines, readings, faults=()).batches())
    rows = healthy(50_000, 1, SENSORS)
    theirs = estimators.fit_isolation_forest(healthy(WINDOW, 0, SENSORS), 0)

    def run():
        monitor = alone("isolation_forest")
        for batch in batches:
            monitor.process(batch)

    ours = seconds(run, 2) / (turbines * readings)
    return seconds(lambda: theirs.score_samples(rows)) / len(rows) / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BUILT_IN))
    names = parser.parse_args().names
    print(
        "| Detector | Score, µs | Learn, ms | State, kB | Lone degraded found | False in 10,000 |"
    )
    print("|---|---|---|---|---|---|")
    for name in names:
        describe(name)
    if "isolation_forest" not in names:
        return
    print(f"\nIsolation forest against scikit-learn's batch scoring (target {FOREST_TARGET}x):")
    for sensors in (SENSORS, 50):
        print(f"  scoring, {sensors} sensors: {forest_beside_scikit_learn(sensors):.1f}x")
    for turbines, readings in ((1, 1_000_000), (20, 20_000)):
        ratio = forest_in_the_engine(turbines, readings)
        print(f"  whole engine with its fits, {turbines} x {readings:,} readings: {ratio:.1f}x")


if __name__ == "__main__":
    main()
