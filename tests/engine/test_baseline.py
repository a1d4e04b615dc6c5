"""Normal moves with the operating context; faults are found all the same."""

import numpy as np
import pytest

from stream_monitor.engine import Outcome
from tests.engine.rig import NAMES, config, events, lagged, reading_of, run, steady


def loaded(readings, seed=0, stops=(), lag=15):
    """Heat follows the load with a lag, shake its square. In a stop all fall to rest."""
    frame = steady(readings, seed)
    load = 70 + 60 * lagged(np.r_[0, np.random.default_rng(seed + 1).normal(size=readings - 1)], 20)
    stopped = np.zeros(readings, bool)
    for start, stop in stops:
        stopped[start:stop] = True
    load[stopped] = 0
    frame["heat"] += lagged(np.where(stopped, -60, 0.5 * (load - 70)), lag)
    frame["shake"] = np.where(stopped, 0.01 * frame.shake, frame.shake + 0.003 * load**2)
    frame.loc[stopped, "flow"] = 0
    return frame.assign(load=load)


def test_a_fault_smaller_than_the_swings_of_load_is_found():
    frame = loaded(4000)
    frame.loc[3000:, "shake"] += 2.5
    assert frame.shake[:3000].std() > 3
    (opened,) = events(run(frame, config(context=["load"])))
    assert 3000 < reading_of(opened.timestamp) < 3100
    assert "above expected for this load" in opened.summary


@pytest.mark.parametrize("lag", [5, 60])
@pytest.mark.parametrize("rule", [{"channel": "load", "above": 5}, None])
@pytest.mark.parametrize("first", [200, 1500])
def test_stops_and_restarts_raise_no_incident(first, rule, lag):
    stops = [(first, first + 100), (3000, 3030), (4500, 4900), (7000, 7100)]
    frame = loaded(9000, stops=stops, lag=lag)
    frame.loc[8500:, "flow"] += 6
    result = run(frame, config(context=["load"], running=rule, warmup=1000))
    opened = [e for e in result.incidents if e.status == "opened"]
    assert [(e.sensors[0].name, reading_of(e.timestamp) // 100) for e in opened] == [("flow", 85)]
    assert not rule or (result.outcome[4500:4900] == Outcome.STOPPED).all()


def test_a_stop_that_is_only_a_gap_in_the_log_raises_no_incident():
    frame = loaded(3000, stops=[(1500, 1700)])
    assert not events(run(frame[frame.load > 0], config(context=["load"])))


def test_a_fault_that_came_during_a_stop_is_found():
    frame = loaded(3000, stops=[(1500, 1600)])
    frame.loc[1600:, "flow"] += 8
    result = run(frame, config(context=["load"], running={"channel": "load", "above": 5}))
    assert [e.sensors[0].name for e in events(result)] == ["flow"]


def test_a_first_summer_is_learned_and_no_incident():
    frame = steady(12_000)
    frame["ambient"] = 15 - 12 * np.cos(np.arange(12_000) / 4000) + np.sin(np.arange(12_000) / 23)
    frame["heat"] += frame.ambient + 0.01 * frame.ambient**2
    frame.loc[11_000:, "heat"] += 5
    (opened,) = events(run(frame, config(context=["ambient"])))
    assert reading_of(opened.timestamp) > 11_000


def test_regimes_with_unrelated_levels_are_told_apart():
    frame = steady(3000)
    frame["mode"] = np.random.default_rng(1).integers(5, size=3000)
    frame["heat"] += np.array([0, 90, 20, 150, 40])[frame["mode"]]
    frame.loc[2500:, "heat"] += 4
    (opened,) = events(run(frame, config(context=["mode"])))
    assert 2500 < reading_of(opened.timestamp) < 2550


def test_losing_the_context_is_a_sensor_incident_only():
    frame = loaded(3000)
    frame.loc[1500:, "load"] = np.nan
    result = run(frame, config(context=["load"]))
    assert not events(result)
    assert [e.sensors[0].name for e in events(result, "sensor")] == ["load"]


def test_a_glitch_in_the_context_is_passed_over():
    frame = loaded(4000)
    frame.loc[[900, 2000], "load"] = 1e6
    frame.loc[2100:, "shake"] += 5
    (opened,) = events(run(frame, config(context=["load"])))
    assert 2100 < reading_of(opened.timestamp) < 2150


def test_a_spike_on_a_wandering_sensor_is_flagged():
    frame = steady(1500)
    frame["heat"] = 80 + 0.1 * np.random.default_rng(3).normal(size=1500).cumsum()
    frame.loc[700, "heat"] += 12
    result = run(frame)
    assert result.flagged[700]
    assert not events(result)


def test_units_and_offsets_do_not_matter():
    frame = loaded(3000)
    frame.loc[2500:, "shake"] += 4
    moved = frame.assign(heat=frame.heat * 1e-6, shake=frame.shake + 1e9, load=frame.load * 1e4)
    scores = [run(f, config(context=["load"])).score for f in (frame, moved)]
    np.testing.assert_allclose(*scores, atol=0.05)


def test_heavy_tails_are_soon_learned_and_an_extreme_reading_is_still_flagged():
    frame = steady(6000)
    gusts = np.sqrt(8 / np.random.default_rng(1).chisquare(8, (6000, 1)))
    frame[NAMES] = (frame[NAMES] - [80, 40, 20]) * gusts + [80, 40, 20]
    frame.loc[5999, "heat"] = 92
    result = run(frame)
    assert result.flagged[1000:].mean() < 0.002
    assert result.flagged[5999]
