"""A sensor's chart, from the stored health reports."""

from bisect import bisect_left, bisect_right
from datetime import timedelta
from typing import Literal

import numpy as np

from stream_monitor.analysis.charts import Figure, sensor_chart
from stream_monitor.console.incidents import Incident
from stream_monitor.console.store import Sample, Store
from stream_monitor.events import Health
from stream_monitor.events.times import MICROSECOND, to_microseconds

Period = Literal["recent", "day", "week", "month", "all"]
_DAYS = {"day": 1, "week": 7, "month": 30}
RECENT_SAMPLES = 300
LEAD_IN_SAMPLES = 60  # enough to see what normal looked like before an incident
MAX_MARKS = 200


def chart(
    store: Store, latest: Health, sensor: str, around: Period | Incident, difference: bool
) -> Figure:
    """Periods count back from the turbine's last reading, not from the wall clock.

    With `difference`, the expected value is taken off, so that load and weather hide no wear.
    """
    samples = _window(store.samples(latest.turbine_id), to_microseconds(latest.timestamp), around)
    times = [sample.time for sample in samples]
    rows = [sample.bands.get(sensor, (None,) * 4) for sample in samples]
    levels = np.array(rows, np.float64).reshape(-1, 4).T
    spans, marks = [], []
    if times:
        where = "turbine_id = ? AND onset <= ?"
        for incident in store.incidents(where, [latest.turbine_id, times[-1]], MAX_MARKS):
            start, end = _span(incident, times[-1])
            if incident.status == "notice" and times[0] <= end <= times[-1]:
                marks.append(end)
            elif incident.status != "notice" and times[0] <= end:
                spans.append((max(start, times[0]), min(end, times[-1]), incident.severity))
    observed, expected, low, high = levels - levels[1] if difference else levels
    name = f"{sensor} minus expected" if difference else sensor
    unit = next((band.unit for band in latest.sensors if band.name == sensor), "")
    return sensor_chart(
        times, observed, expected, low, high, name=name, unit=unit, spans=spans, marks=marks
    )


def _span(incident: Incident, latest: int) -> tuple[int, int]:
    end = incident.closed or incident.opened or incident.onset
    start = to_microseconds(incident.onset)
    return start, latest if incident.status == "open" else to_microseconds(end)


def _window(samples: list[Sample], latest: int, around: Period | Incident) -> list[Sample]:
    times = [sample.time for sample in samples]
    last = bisect_right(times, latest)
    match around:
        case "all":
            return samples
        case "recent":
            return samples[max(last - RECENT_SAMPLES, 0) : last]
        case Incident():
            start, end = _span(around, latest)
            first = max(bisect_left(times, start) - LEAD_IN_SAMPLES, 0)
            return samples[first : min(bisect_right(times, end) + LEAD_IN_SAMPLES, last)]
        case _:
            start = latest - timedelta(days=_DAYS[around]) // MICROSECOND
            return samples[bisect_left(times, start) : last]
