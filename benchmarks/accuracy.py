"""Every accuracy trial: the monitor beside two rivals, and with each detector left out or added.

    python benchmarks/accuracy.py --data DIR [--quick | --extras]

DIR holds skab/, edp/, ims/ and cmapss/, as docs/accuracy.md describes.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from methods import Method, monitor, pca, plain_river
from trials import TRIALS, Figure, edp_failures, edp_wear, ims, lone_readings, skab

from stream_monitor import Config
from stream_monitor.detectors.estimators import FITTERS

QUICK = (skab, edp_failures, edp_wear, ims, lone_readings)
# Where a figure is at or short of its target, rounding on another processor can tip an incident.
# These are how far each may slip before the quick run fails.
WORST = {
    "SKAB F1": 0.81,
    "SKAB false alarm rate, %": 8.5,
    "EDP failures warned, of 9": 4,
    "EDP wear: last 10 days flagged, %": 88,
}
Trial = Callable[[Method, Path], Iterable[Figure]]


def shown(figure: Figure) -> str:
    return f"{figure.value:.3g}" + ("" if figure.met else " (missed)")


def table(methods: dict[str, Method], trials: Iterable[Trial], data: Path) -> list[Figure]:
    """Print a column for each method. Returns the first one's figures."""
    print("\n| Figure | Target |", " | ".join(methods), "|\n|---|---|" + "---|" * len(methods))
    firsts = []
    for trial in trials:
        for row in zip(*(trial(method, data) for method in methods.values()), strict=True):
            cells = row[0].name, row[0].wanted, shown(row[0]), *(f"{f.value:.3g}" for f in row[1:])
            print("|", " | ".join(cells), "|", flush=True)
            firsts.append(row[0])
    return firsts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--quick", action="store_true", help="the defaults only; fails on a slip")
    part.add_argument("--extras", action="store_true", help="add each optional detector in turn")
    options, defaults = parser.parse_args(), Config().detection.detectors
    ours = {"Defaults": monitor()}
    if options.quick:
        figures = table(ours, QUICK, options.data)
        slipped = [f.name for f in figures if not f.holds(f.value, WORST.get(f.name, f.target))]
        sys.exit(f"Accuracy has slipped: {'; '.join(slipped)}" if slipped else 0)
    if options.extras:
        added = {f"+ {name}": monitor((*defaults, name)) for name in FITTERS}
        table(ours | added, (skab, edp_failures, ims, lone_readings), options.data)
        return
    table(ours | {"Plain River": plain_river, "PCA T² + Q": pca}, TRIALS, options.data)
    fewer = {f"no {out}": monitor([d for d in defaults if d != out]) for out in defaults}
    table(ours | fewer, TRIALS, options.data)


if __name__ == "__main__":
    main()
