from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor.analysis.clock import DAY, YEAR, extent
from stream_monitor.analysis.tally import MAX_BINS, TimeBins
from stream_monitor.analysis.traces import Traces


def kept(readings, flagged, pieces):
    traces = Traces(1, capacity=1000)
    for time in np.array_split(np.arange(readings), pieces):
        values, marks = time[:, None].astype(float), np.isin(time, flagged)
        result = SimpleNamespace(
            batch=SimpleNamespace(time=time, values=values),
            score=values[:, 0], flagged=marks, in_incident=marks,
            expected=values, margin=values, faulty=values < 0,
        )  # fmt: skip
        traces.add(result, np.zeros(len(time), np.int64))
    return traces.of(0)


@given(st.integers(0, 49_000), st.integers(1, 20))
def test_a_full_store_keeps_short_trouble_whole_and_the_rest_evenly(start, pieces):
    trace = kept(50_000, np.arange(start, start + 30), pieces)
    assert set(range(start, start + 30)) <= set(trace.time)
    assert np.diff([0, *trace.time, 50_000]).max() <= 64
    assert (trace.observed[:, 0] == trace.time).all()


def test_a_storm_is_thinned_too():
    trace = kept(50_000, np.arange(50_000), 7)
    assert 300 < len(trace.time) <= 1000
    assert trace.time[-1] > 49_000


def test_time_bins_widen_and_lose_nothing():
    bins, times = TimeBins(), np.random.default_rng(0).integers(0, YEAR, 20_000)
    for part in np.array_split(times, 5):
        bins.add(part)
    assert len(bins.counts) <= MAX_BINS
    assert bins.widened(DAY)[0] == (times < DAY).sum()
    assert bins.counts.total() == len(times)


def test_a_stray_date_does_not_stretch_the_log():
    assert extent(np.array([*range(0, 100 * DAY, DAY), 30 * YEAR])) == (0, 99 * DAY)
