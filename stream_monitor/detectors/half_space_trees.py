"""River's half-space trees, run compiled."""

from functools import cache
from typing import Any

import numpy as np

from stream_monitor.compiled import RUN, Array, Table, inlined, kernel, loop, record
from stream_monitor.detectors.base import WINDOW, Detector, Tables

TREES, HEIGHT = 10, 8  # River's defaults
LEAVES = 2**HEIGHT
SPARSE = 0.1  # River stops at a node that holds less than this share of the window
REACH = 6.0  # standard deviations each way that are spread over the trees' range of 0 to 1
TRIALS = 50_000  # Gaussian readings, enough to show one in 10,000
SPLIT = record(threshold="f8", sensor="u4")


class HalfSpaceTrees(Detector):
    """How little of the last window fell where this reading falls, in random axis-aligned cells.

    It needs no assumption about the shape of normal. A far outlier scores no higher than one
    just outside, so it backs up other detectors more often than it decides alone. The score is
    -log(1 - River's). Tan, Ting and Liu, "Fast anomaly detection for streaming data" (2011).
    """

    def tables(self) -> dict[str, Table]:
        return {"worth": Table("f4", (TREES, LEAVES)), "window": Table("i4")}

    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        leaves = self._leaves(runs, residuals)
        _fold(runs, leaves, state["worth"], state["window"])

    def score(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(runs, self._leaves(runs, residuals), state["worth"], state["window"], scores)

    def gaussian_quantile(self, tail: float) -> float:
        return float(np.quantile(_gaussian_scores(self.sensors), 1 - tail))

    def _leaves(self, runs: Array, residuals: Array) -> Array:
        return _walk(grow(self.sensors), runs, residuals, 0.5, 0.5 / REACH)


@cache
def grow(sensors: int, seed: int = 0) -> Array:
    """Have River grow the trees. The root is node 1, and node n has children 2n and 2n + 1."""
    from river.anomaly import HalfSpaceTrees as RiverTrees

    forest = RiverTrees(n_trees=TREES, height=HEIGHT, seed=seed)
    forest.learn_one(dict.fromkeys(range(sensors), 0.5))
    splits = np.zeros((TREES, LEAVES), SPLIT)
    for tree, root in enumerate(forest.trees):
        nodes: list[Any] = [None, root]
        for n in range(1, LEAVES):
            splits[tree, n] = nodes[n].threshold, nodes[n].feature
            nodes += nodes[n].children
    return splits


@cache
def _gaussian_scores(sensors: int) -> Array:
    """No formula gives these, so they are tried."""
    draws = np.random.default_rng(0).standard_normal((TRIALS, sensors), np.float32)
    runs = _windows(np.append(np.arange(0, TRIALS, WINDOW), TRIALS))
    scores = _stream(runs, _walk(grow(sensors), runs, draws, 0.5, 0.5 / REACH))
    return np.sort(-np.log1p(-scores[WINDOW:]))


def _windows(edges: Array) -> Array:
    runs = np.zeros(len(edges) - 1, RUN)
    runs["start"], runs["stop"] = edges[:-1], edges[1:]
    return runs


def river_scores(rows: Array, window: int, seed: int = 0, reference: Array | None = None) -> Array:
    """What River scores rows in the range 0 to 1, with NaN where it has no window yet.

    Each window of rows is judged by the one before it, or all rows by `reference` if given.
    """
    stacked = rows if reference is None else np.concatenate([reference, rows])
    if reference is None:
        edges = np.append(np.arange(0, len(rows), window), len(rows))
    else:
        edges = np.array([0, len(reference), len(stacked)])
    runs = _windows(edges)
    leaves = _walk(grow(rows.shape[1], seed), runs, np.ascontiguousarray(stacked), 0.0, 1.0)
    return _stream(runs, leaves)[len(stacked) - len(rows) :]


@kernel
def _walk(splits: Array, runs: Array, rows: Array, centre: float, scale: float) -> Array:
    """The leaf of each tree that each of the runs' rows falls into."""
    leaves = np.empty((len(rows), TREES), np.uint8)
    point, nodes = np.empty(rows.shape[1]), np.empty(TREES, np.uint64)
    for run in runs:
        for i in range(run.start, run.stop):
            for s in range(len(point)):
                point[s] = centre + scale * rows[i, s]
            for tree in range(TREES):
                nodes[tree] = 1
            for _ in range(HEIGHT):  # a level at a time, so that the trees' steps overlap
                for tree in range(TREES):
                    node, split = nodes[tree], splits[tree, nodes[tree]]
                    nodes[tree] = node + node + np.uint64(point[split.sensor] >= split.threshold)
            for tree in range(TREES):
                leaves[i, tree] = nodes[tree] - np.uint64(LEAVES)
    return leaves


@kernel
def _fold(runs: Array, leaves: Array, worth: Array, window: Array) -> None:
    """Count each run into the leaves, then sum along every path what River adds as it walks."""
    mass, total = np.empty(2 * LEAVES, np.float32), np.empty(2 * LEAVES, np.float32)
    for run in runs:
        window[run.row] = run.stop - run.start
        least = SPARSE * window[run.row]
        for tree in range(TREES):
            for node in range(LEAVES, 2 * LEAVES):
                mass[node] = 0
            for i in range(run.start, run.stop):
                mass[LEAVES + leaves[i, tree]] += 1
            for node in range(LEAVES - 1, 0, -1):
                mass[node] = mass[2 * node] + mass[2 * node + 1]
            total[1] = mass[1]
            for depth in range(1, HEIGHT + 1):
                for parent in range(1 << (depth - 1), 1 << depth):
                    # Mass only falls along a path, so all below a sparse node is cut off too.
                    weight = np.float32((1 << depth) * (mass[parent] >= least))
                    total[2 * parent] = total[parent] + weight * mass[2 * parent]
                    total[2 * parent + 1] = total[parent] + weight * mass[2 * parent + 1]
            for leaf in range(LEAVES):
                worth[run.row, tree, leaf] = total[LEAVES + leaf]


@inlined
def _share(leaves: Array, i: int, worth: Array, window: Array, row: int) -> float:
    """A reading's mass as a share of the most there can be; NaN before the first window."""
    total = 0.0
    for tree in range(TREES):
        total += worth[row, tree, leaves[i, tree]]
    return float(total / (TREES * window[row] * (2 * LEAVES - 1)))


@loop
def _score(runs: Array, leaves: Array, worth: Array, window: Array, scores: Array) -> None:
    for run in runs:
        for i in range(run.start, run.stop):
            scores[i] = _share(leaves, i, worth, window, run.row)
    for run in runs:  # apart, so that the look-ups above overlap their waits for memory
        for i in range(run.start, run.stop):
            scores[i] = -np.log(scores[i])


@kernel
def _stream(runs: Array, leaves: Array) -> Array:
    scores = np.empty(len(leaves))
    worth, window = np.zeros((1, TREES, LEAVES), np.float32), np.zeros(1, np.int32)
    for k, run in enumerate(runs):
        for i in range(run.start, run.stop):
            scores[i] = 1 - _share(leaves, i, worth, window, run.row)
        _fold(runs[k : k + 1], leaves, worth, window)
    return scores
