"""Each sensor's healthy history of trends. A block joins it once the next has passed in health."""

from stream_monitor.compiled import Array, Record, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import HOP, JITTER, SCALES, SERIES

JITTER_MEMORY = 2048  # hops
FORMATIVE = 3  # errors in this first share of the warm-up are a half-formed baseline's


@stage
@loop
def record(
    runs: Array, settings: Array, blocks: Array, baselines: Array, trends: Array, histories: Array
) -> None:
    for run in runs:
        block = blocks[run.row]
        for s in range(baselines.shape[1]):
            baseline, trend, history = (
                baselines[run.row, s],
                trends[run.row, s],
                histories[run.row, s],
            )
            if block.start < settings[0].warmup / FORMATIVE and not baseline.ready:
                for series in range(SERIES):
                    history.hops[series] = 0
            if history.waiting_from >= baseline.barred:
                _commit(trend, history, settings[0].memory)
            _queue(trend, history, block.start)
            if not baseline.ready:
                _commit(trend, history, settings[0].memory)
                _queue(trend, history, block.stop)


@loop
def _queue(trend: Record, history: Record, start: int) -> None:
    """Set this block's sums aside, to wait one block more."""
    history.waiting_from = start
    for series in range(SERIES):
        history.waiting_hops[series], trend.hops[series] = trend.hops[series], 0
        for k in range(SCALES):
            history.waiting_squares[series, k] = trend.squares[series, k]
            history.waiting_peak[series, k] = trend.peak[series, k]
            trend.squares[series, k] = trend.peak[series, k] = 0
    for k in range(SERIES - JITTER):
        history.waiting_sizes[k], trend.sizes[k] = trend.sizes[k], 0


@loop
def _commit(trend: Record, history: Record, memory: float) -> None:
    for series in range(SERIES):
        hops = history.waiting_hops[series]
        if not hops:
            continue
        history.hops[series] = min(history.hops[series] + hops, memory / HOP)
        share = hops / history.hops[series]
        for k in range(SCALES):
            variance = history.waiting_squares[series, k] / hops
            history.variance[series, k] += share * (variance - history.variance[series, k])
            faded = history.peak[series, k] * (1 - share)
            history.peak[series, k] = max(faded, history.waiting_peak[series, k])
        if series >= JITTER:
            k = series - JITTER
            trend.usual_hops[k] = min(trend.usual_hops[k] + hops, JITTER_MEMORY)
            trend.usual[k] += (history.waiting_sizes[k] - hops * trend.usual[k]) / trend.usual_hops[
                k
            ]
