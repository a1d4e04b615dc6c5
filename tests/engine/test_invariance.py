"""Output depends on a turbine's readings and the config, and on nothing else."""

import io
from functools import cache
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_monitor import Config, Monitor, ReadingBatch
from stream_monitor.engine import State
from stream_monitor.simulator import Fault, Fleet

CONFIG = Config(detection={"warmup": 300, "accept_after": "2d"})
READINGS = 2500
quick = settings(max_examples=15, deadline=None, derandomize=True)


@cache
def eventful():
    """Three turbines with faults, stops, repeats, late readings and bad values."""
    faults = [
        Fault(0, "step", 600, READINGS, ("pressure_bar",), 4),
        Fault(1, "bearing_wear", 500, 1800),
        Fault(2, "stuck_sensor", 700, 900),
        Fault(2, "rattle", 1200, 1500),
    ]
    batch = ReadingBatch.from_frame(Fleet(3, READINGS, 1, faults).frame(), CONFIG.channels)
    random = np.random.default_rng(0)
    for bad in (np.nan, -9999, np.inf):
        batch.values[random.random(batch.values.shape) < 0.0005] = bad
    batch.time[random.random(len(batch)) < 0.002] -= 10**12
    return batch[np.sort(np.append(np.arange(len(batch)), random.integers(len(batch), size=30)))]


def by_turbine(results):
    """All that was said of each turbine."""
    said = {}
    for result in results:
        for t, name in enumerate(result.batch.turbine_ids):
            mine, (scores, alerts, events) = (
                result.batch.turbine == t,
                said.setdefault(name, ([], [], [])),
            )
            scores += map(repr, result.score[mine].tolist())
            alerts += [alert for alert in result.alerts() if alert.turbine_id == name]
            events += [event for event in result.incidents if event.turbine_id == name]
    return said


@cache
def whole():
    return by_turbine([Monitor(CONFIG).process(eventful())])


def pieces(batch, cuts):
    return [batch[a:b] for a, b in pairwise([0, *sorted(cuts), len(batch)])]


cuts = st.lists(st.integers(0, 3 * READINGS), max_size=8)


def test_the_trial_has_every_kind_of_event():
    said = {(e.kind, e.status) for _, _, events in whole().values() for e in events}
    assert said >= {("machine", "opened"), ("machine", "closed"), ("sensor", "opened")}
    assert ("rebaseline", "notice") in said


@quick
@given(cuts)
def test_batch_cuts_change_nothing(cuts):
    monitor = Monitor(CONFIG)
    assert by_turbine(map(monitor.process, pieces(eventful(), cuts))) == whole()


def test_one_reading_at_a_time_changes_nothing():
    batch, monitor = eventful(), Monitor(CONFIG)
    results = [monitor.process(piece) for piece in pieces(batch, range(1, 2400))]
    at_once = Monitor(CONFIG).process(batch)
    np.testing.assert_array_equal(np.concatenate([r.score for r in results]), at_once.score)
    assert [event for r in results for event in r.incidents] == at_once.incidents


@quick
@given(st.integers(0, 2**32), cuts)
def test_interleaving_changes_nothing(seed, cuts):
    batch, monitor = eventful(), Monitor(CONFIG)
    pace = np.random.default_rng(seed).exponential(size=3)[batch.turbine]
    shuffled = batch[np.argsort(np.arange(len(batch)) * pace, kind="stable")]
    assert by_turbine(map(monitor.process, pieces(shuffled, cuts))) == whole()


@quick
@given(cuts)
def test_a_restart_changes_nothing(cuts):
    results, monitor = [], Monitor(CONFIG)
    for piece in pieces(eventful(), cuts):
        results.append(monitor.process(piece))
        state, stored = monitor.state(reversed(monitor.turbine_ids)), io.BytesIO()
        np.savez(stored, **state.arrays)
        arrays = dict(np.load(io.BytesIO(stored.getvalue()), allow_pickle=False))
        monitor = Monitor(CONFIG)
        assert monitor.restore(State(state.turbine_ids, arrays, state.layout)) == []
    assert by_turbine(results) == whole()


@quick
@given(st.integers(0, 2**32), st.sampled_from([1e-9, 1.0, 1e12]), st.floats(0, 0.9))
def test_wild_input_never_poisons_a_score(seed, scale, missing):
    random = np.random.default_rng(seed)
    values = scale * random.standard_cauchy((1500, 8)).round(random.integers(3))
    values[random.random(values.shape) < missing] = np.nan
    time = np.cumsum(random.integers(-(10**6), 10**8, 1500))
    config = Config(running=None, detection={"warmup": 100})
    result = Monitor(config).process(ReadingBatch(["T"], np.zeros(1500, np.int64), time, values))
    judged = result.outcome == 0
    assert np.isfinite(result.score[judged]).all()
    assert np.isnan(result.score[~judged]).all()
    assert len(list(result.alerts())) == result.flagged.sum()
