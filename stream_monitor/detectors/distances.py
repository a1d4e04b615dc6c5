"""Distances to remembered readings."""

from stream_monitor.compiled import Array, loop


@loop
def squared_distances(columns: Array, count: int, point: Array, out: Array) -> None:
    """From a point to the first `count` readings, held a column each so that this vectorises."""
    for j in range(count):
        out[j] = 0
    for s in range(len(point)):
        value, others = point[s], columns[s]
        for j in range(count):
            out[j] += (others[j] - value) * (others[j] - value)
