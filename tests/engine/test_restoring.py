"""A changed config keeps what was learned wherever it can."""

import numpy as np
import pytest

from stream_monitor import Monitor
from tests.engine.rig import config, events, reading_of, steady


def carried_over(frame, before, after, at=1500):
    old, new = Monitor(before), Monitor(after)
    earlier = old.process(frame[:at])
    return earlier, new.restore(old.state()), new.process(frame[at:])


@pytest.mark.parametrize(
    "after",
    [
        config(flag_one_in=100_000),
        config(["flow", "heat"]),
        config(detectors=["mahalanobis", "trend"]),
        config(warmup=5000),
    ],
)
def test_judging_goes_on_at_once(after):
    frame = steady(2000)
    frame.loc[1510:, "heat"] += 5
    _, notes, later = carried_over(frame, config(detectors=["zscore", "trend"]), after)
    assert all("no longer watched" in note for note in notes)
    assert np.isfinite(later.score).all()
    assert [reading_of(e.timestamp) // 30 for e in events(later)] == [50]


def test_an_added_sensor_warms_up_while_an_incident_goes_on():
    frame = steady(5000)
    frame.loc[1400:2999, "heat"] += 5
    frame.loc[4500:, "shake"] += 5
    earlier, notes, later = carried_over(frame, config(["heat", "flow"]), config())
    assert notes == ["shake is new, and warms up while the other sensors are judged."]
    assert later.flagged[:1500].all()
    assert events(later, status="closed")[0].incident_id == events(earlier)[0].incident_id
    assert [e.sensors[0].name for e in events(later)] == ["shake"]


@pytest.mark.parametrize("after", [config(["shake", "flow"]), config(context=["load"])])
def test_an_incident_that_can_no_longer_be_followed_still_closes(after):
    frame = steady(3000).assign(load=50.0)
    frame.loc[1400:, "heat"] += 5
    earlier, notes, later = carried_over(frame, config(), after)
    assert notes
    assert events(later, status="closed")[0].incident_id == events(earlier)[0].incident_id
