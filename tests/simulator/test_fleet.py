from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_monitor.config import Config
from stream_monitor.errors import InputError
from stream_monitor.simulator import CHANNELS, KINDS, SENSORS, Fault, Fleet, independent_draws

TYPICAL, SPREAD = np.array([4.2, 85, 32, 3600, 72, 15.2]), np.array([0.8, 5, 2, 50, 3, 1.1])
DEGRADED = np.array([7.8, 98, 29, 3580, 81, 17.8])


def values(fleet, size=50_000):
    return np.vstack([batch.values for batch in fleet.batches(size)])


def with_and_without(fault):
    return (Fleet(1, 4000, 3, faults, stops=False).frame() for faults in ([fault], []))


def test_healthy_running_has_the_typical_values():
    frame = Fleet(10, 52_560, faults=()).frame()
    running = frame.loc[frame.load_pct > 0, list(SENSORS)]
    assert Config().channels == CHANNELS
    assert not frame.label.any()
    assert (abs(running.mean() - TYPICAL) < 0.15 * SPREAD).all()
    np.testing.assert_allclose(running.std(), SPREAD, rtol=0.15)
    assert running.vibration_rms.kurt() > 0.2
    assert running.vibration_rms.corr(running.acoustic_db) > 0.7


@settings(max_examples=15)
@given(st.integers(1, 9), st.integers(0, 1000), st.integers(20, 900))
def test_the_run_does_not_depend_on_the_batch_size(turbines, seed, size):
    fleet = Fleet(turbines, 400, seed, warmup=50)
    np.testing.assert_array_equal(values(fleet), values(fleet, size))
    labels = np.concatenate([fleet.labels(batch) for batch in fleet.batches(size)])
    np.testing.assert_array_equal(labels > 0, fleet.frame().label)


def test_seeds_differ():
    assert (values(Fleet(1, 50, seed=1)) != values(Fleet(1, 50, seed=2))).mean() > 0.9


def test_the_default_run_has_every_kind_after_the_warm_up():
    fleet = Fleet()
    frame = fleet.frame()
    assert frame.timestamp.is_monotonic_increasing
    assert sorted(fault.kind for fault in fleet.faults) == sorted(KINDS)
    for fault in fleet.faults:
        labelled = np.flatnonzero(frame.label[frame.turbine_id == fault.turbine_id])
        assert 1000 < fault.start == labelled[0] <= labelled[-1] < fault.end < 5000


def test_an_endless_fleet_keeps_having_faults():
    fleet = Fleet(2, None)
    assert all(fleet.labels(batch).any() for batch in islice(fleet.batches(), 4))


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_changes_only_its_sensors_and_its_time(kind):
    [fault] = Fleet(1, 4000, 3, [Fault(0, kind, 500)]).faults
    faulty, healthy = with_and_without(fault)
    changed = faulty[list(CHANNELS)] != healthy[list(CHANNELS)]
    assert set(changed.columns[changed.any()]) == set(fault.sensors)
    assert not changed[: fault.start].any(axis=None)
    assert not changed[fault.end + 150 :].any(axis=None)  # once it has cooled
    assert np.flatnonzero(faulty.label).tolist() == list(range(fault.start, fault.end))


def test_wear_grows_to_the_degraded_bearing():
    faulty, healthy = with_and_without(Fault(0, "bearing_wear", 500, 3500, SENSORS, size=1))
    rise = (faulty[list(SENSORS)] - healthy[list(SENSORS)]) / SPREAD
    np.testing.assert_allclose(rise[3400:3500].mean(), (DEGRADED - TYPICAL) / SPREAD, atol=0.4)
    assert (abs(rise[500:800].mean()) < 0.05).all()


def test_a_broken_correlation_keeps_the_sensors_range():
    faulty, healthy = with_and_without(Fault(0, "broken_correlation", 0, 4000, ("current_amp",)))
    assert abs(faulty.current_amp.corr(faulty.load_pct)) < 0.1
    assert healthy.current_amp.corr(healthy.load_pct) > 0.8
    assert faulty.current_amp.std() == pytest.approx(healthy.current_amp.std(), rel=0.15)


def test_a_stuck_sensor_repeats_its_last_value():
    faulty, healthy = with_and_without(Fault(0, "stuck_sensor", 500, 900, ("pressure_bar",)))
    assert set(faulty.pressure_bar[500:900]) == {healthy.pressure_bar[499]}


def test_a_stopped_turbine_cools_and_warms_again_with_a_lag():
    frame = Fleet(1, 8000, faults=()).frame()
    stop, restart = np.flatnonzero(np.diff(frame.load_pct == 0))[:2] + 1
    heat = frame.temperature_c
    assert (frame.rotation_rpm[stop:restart] == 0).all()
    assert heat[stop - 1] > heat[stop] > heat[restart - 1] + 25
    assert heat[restart] + 20 < heat[restart + 20]


def test_turbines_age_until_they_are_repaired():
    repaired, neglected = (Fleet(1, 27_000, faults=(), stops=False, repairs=r) for r in (1, 0))
    [(_, number)] = repaired.repairs
    gain = (values(neglected) - values(repaired))[:, SENSORS.index("acoustic_db")]
    assert not gain[:number].any()
    np.testing.assert_allclose(gain[number:], 1.2, atol=0.011)


@pytest.mark.parametrize("fault", ["fire", Fault(5, "step", 0), Fault(0, "step", 0, 9, ("x",))])
def test_an_impossible_fault_is_refused(fault):
    with pytest.raises(InputError):
        Fleet(2, faults=[fault])


def test_independent_draws():
    batch, degraded = independent_draws(20_000)
    assert degraded.sum() == 160
    assert (abs(batch.values[~degraded, :6].mean(0) - TYPICAL) < 0.05 * SPREAD).all()
    assert (abs(batch.values[degraded, :6].mean(0) - DEGRADED) < 0.5 * SPREAD).all()
    assert np.isnan(batch.values[:, 6:]).all()
