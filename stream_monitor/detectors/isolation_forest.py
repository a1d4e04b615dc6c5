"""scikit-learn's isolation forest, run compiled."""

from typing import Any

import numpy as np

from stream_monitor.compiled import Array, Table, kernel, loop
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.estimators import TREE_SAMPLES, TREES, fit_isolation_forest
from stream_monitor.detectors.fitted import Fitted

HEIGHT = TREE_SAMPLES.bit_length() - 1
LEAVES = 2**HEIGHT
LANES = 256  # readings walked side by side


class IsolationForest(Fitted):
    """How few random cuts it takes to part a reading from the sample.

    Finds readings that are off on several sensors, whatever the shape of normal. A far outlier
    scores no higher than one just outside, and a spike on one sensor of many is seldom cut on.
    Liu, Ting and Zhou, "Isolation forest" (2008).
    """

    enough = TREE_SAMPLES
    widest = 1.25  # its score cannot go much higher

    def model_tables(self) -> dict[str, Table]:
        # Full trees: the root is node 1, and node n has children 2n and 2n + 1.
        shape = (TREES, LEAVES)
        return {"cut": Table("f4", shape), "sensor": Table("u1", shape), "path": Table("f4", shape)}

    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        forest = fit_isolation_forest(sample, seed)
        state["cut"][row], state["sensor"][row], state["path"][row] = _flatten(forest)

    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["cut"], state["sensor"], state["path"], runs, residuals, scores)


def _flatten(forest: Any) -> tuple[Array, Array, Array]:
    """Each node's cut and sensor, and each leaf's share of the forest's relative path length."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, feature, threshold, rows = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples")
    )
    # An early leaf becomes a subtree whose every leaf is that leaf.
    inner = left >= 0
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    children[~inner] = np.flatnonzero(~inner)[:, None]
    levels, depth = [roots[:, None]], np.zeros((TREES, 1))
    for _ in range(HEIGHT):
        depth = np.repeat(depth + inner[levels[-1]], 2, axis=1)
        levels.append(children[levels[-1]].reshape(TREES, -1))
    nodes = np.hstack([levels[0], *levels[:-1]])  # there is no node 0
    cut = threshold.astype(np.float32)
    cut = np.where(cut > threshold, np.nextafter(cut, -np.inf), cut)  # same side for any float32
    path = (depth + _mean_path(rows[levels[-1]])) / (TREES * _mean_path(forest.max_samples_))
    return cut[nodes], feature[nodes].clip(0), path


def _mean_path(rows: Array) -> Array:
    """The depth that a tree would go on to, on average, to isolate one of this many rows."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1)


@loop
def _descend(
    cut: Array, sensor: Array, path: Array, points: Array, nodes: Array, totals: Array
) -> None:
    """Walk all points down each tree a level at a time: no step then waits for the one before."""
    for lane in range(len(points)):
        totals[lane] = 0
    for tree in range(TREES):
        cuts, sensors, paths = cut[tree], sensor[tree], path[tree]
        for lane in range(len(points)):
            nodes[lane] = 1
        for _ in range(HEIGHT):
            for lane in range(len(points)):
                node = nodes[lane]
                nodes[lane] = node + node + np.uint64(points[lane, sensors[node]] > cuts[node])
        for lane in range(len(points)):
            totals[lane] += paths[nodes[lane] - np.uint64(LEAVES)]


@kernel
def _score(
    cut: Array, sensor: Array, path: Array, runs: Array, residuals: Array, scores: Array
) -> None:
    nodes, totals = np.empty(LANES, np.uint64), np.empty(LANES)
    for run in runs:
        for start in range(run.start, run.stop, LANES):
            points = residuals[start : min(start + LANES, run.stop)]
            _descend(cut[run.row], sensor[run.row], path[run.row], points, nodes, totals)
            for lane in range(len(points)):
                scores[start + lane] = 2 ** -totals[lane] if totals[lane] else np.nan
