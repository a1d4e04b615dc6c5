"""Charts of one turbine's readings, for the backtest report."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis import charts
from stream_monitor.analysis.charts import Figure
from stream_monitor.analysis.clock import extent
from stream_monitor.analysis.incidents import Incident
from stream_monitor.analysis.recorder import Findings
from stream_monitor.analysis.traces import Trace
from stream_monitor.events.times import to_microseconds

SLICES = 220  # of a chart's width; each shows its lowest and highest reading
AVERAGED = 4  # kept readings, at least, in a point of the average
SURROUNDINGS = 40  # kept readings that show at least, before an incident and after it
SCORE_TICKS = [1, 3, 10, 30, 100, 300]
HEAT_SCALE = [[0, "#2166ac"], [0.45, "#7d879422"], [0.55, "#7d879422"], [1, "#d6202a"]]


class Evidence:
    def __init__(self, findings: Findings, turbine_id: str, trace: Trace) -> None:
        self._findings, self._trace, self._clock = findings, trace, findings.clock
        self._incidents = [i for i in findings.incidents if i.turbine_id == turbine_id]
        self._rebaselines = [e for e in findings.rebaselines if e.turbine_id == turbine_id]

    def sensor(self, incident: Incident, name: str) -> list[Figure]:
        """The sensor around an incident, and the same with the expected value taken away."""
        trace, sensors = self._trace, self._findings.config.sensors
        end, column = self._findings.end_of(incident), list(sensors).index(name)
        start, stop = np.searchsorted(trace.time, [incident.onset, end], "right")
        room = (end - incident.onset) // 2
        before, after = np.searchsorted(trace.time, [incident.onset - room, end + room // 2])
        rows = slice(max(min(before, start - SURROUNDINGS), 0), max(after, stop + SURROUNDINGS))
        time, expected, margin = (
            trace.time[rows], trace.expected[rows, column], trace.margin[rows, column]
        )  # fmt: skip
        if not len(time):
            return []
        observed = _without_wild_values(trace.observed[rows, column], trace.faulty[rows, column])
        deviation = observed - expected
        marks = [
            moment
            for event in self._rebaselines
            if time[0] <= (moment := to_microseconds(event.timestamp)) <= time[-1]
            and any(blame.name == name for blame in event.sensors)
        ]

        def chart(title: str, values: NDArray[np.float32], centre: NDArray[np.float32]) -> Figure:
            shown = _extremes(np.where(np.isnan(deviation), 0 * observed, deviation))
            middle, half = centre[shown], margin[shown]
            return charts.sensor_chart(
                time[shown], values[shown], middle, middle - half, middle + half,
                name=title, unit=sensors[name].unit, marks=marks, clock=self._clock,
                spans=[(incident.opened, end, incident.worst.severity)],
            )  # fmt: skip

        figures = [chart(name, observed, expected)]
        if incident.first.kind == "machine" and not np.isnan(deviation).all():
            figures.append(chart("Observed minus expected", deviation, 0 * expected))
            self._add_average(figures[-1], time, deviation)
        return figures

    def _add_average(
        self, figure: Figure, time: NDArray[np.int64], deviation: NDArray[np.float32]
    ) -> None:
        """Wear is often smaller than the scatter of single readings, and shows only in this."""
        known = np.flatnonzero(np.isfinite(deviation))
        points = min(max(len(known) // AVERAGED, 1), SLICES // 3)
        edges = np.linspace(0, len(known), points + 1).astype(int)
        middles = self._clock.axis(time[known[(edges[:-1] + edges[1:]) // 2]])
        means = np.add.reduceat(deviation[known], edges[:-1], dtype=np.float64) / np.diff(edges)
        for trace in figure["data"]:
            trace["showlegend"] = False
        figure["data"][-1]["opacity"] = 0.35
        figure["data"].append(charts.line(middles, means, "average", charts.BLUE, 2.5))
        figure["layout"]["showlegend"] = True

    def history(self) -> list[Figure]:
        """The score over the whole log, and under it how far each sensor was from expected."""
        trace, clock = self._trace, self._clock
        if np.isnan(trace.score).all():
            return []
        start, end = extent(trace.time)
        rows = np.flatnonzero((trace.time >= start) & (trace.time <= end))
        edges = np.linspace(start, end + 1, min(SLICES, len(rows) // 2 + 1) + 1)
        slices = np.searchsorted(edges, trace.time[rows], "right") - 1
        x = clock.axis((edges[:-1] + edges[1:]) / 2)
        names = list(self._findings.config.sensors)
        shared = {
            "xaxis": {"type": clock.axis_type, "range": clock.axis([start, end])},
            "margin": {"l": 30 + 7 * min(max(map(len, names)), charts.LONGEST_NAME)},
            "showlegend": False,
        }

        peaks = np.full(len(x), np.nan, np.float32)
        np.fmax.at(peaks, slices, trace.score[rows])
        threshold = self._findings.config.detection.threshold
        spans = [(i.opened, self._findings.end_of(i), i.worst.severity) for i in self._incidents]
        marks = [to_microseconds(event.timestamp) for event in self._rebaselines]
        lines = [
            charts.line(clock.axis([start, end]), [threshold] * 2, "threshold", charts.INK, 1),
            charts.line(x, peaks, "score", charts.BLUE),
        ]
        highest = float(np.nanmax(peaks, initial=2 * threshold))
        reach = np.log10([threshold / 8, 1.2 * highest]).tolist()
        score = charts.figure(
            lines, 170, "Highest score, with incidents shaded and re-baselines dotted",
            yaxis={"type": "log", "range": reach, "tickvals": SCORE_TICKS},
            shapes=charts.event_shapes(spans, marks, clock), **shared,
        )  # fmt: skip

        with np.errstate(all="ignore"):
            away = (trace.observed[rows] - trace.expected[rows]) / trace.margin[rows]
        away[trace.faulty[rows]] = np.nan
        heat = {
            "type": "heatmap",
            "x": x,
            "z": [charts.numbers(means, 2) for means in _means(away.T, slices, len(x))],
            "zmin": -1,
            "zmax": 1,
            "colorscale": HEAT_SCALE,
            "showscale": False,
            "hoverongaps": False,
            "hovertemplate": "%{x}<br>%{z} of the way to the band's edge<extra></extra>",
        }
        title = "Each sensor above (red) or below (blue) what was expected"
        height = 60 + 16 * len(names)
        return [score, charts.figure([heat], height, title, yaxis=charts.rows(names), **shared)]


def _extremes(values: NDArray[np.float32]) -> NDArray[np.int64]:
    """Where to look so that a thinned line keeps every peak."""
    if len(values) <= 2 * SLICES:
        return np.arange(len(values))
    width = -(-len(values) // SLICES)
    table = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    lowest = np.nan_to_num(table, nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(table, nan=-np.inf).argmax(axis=1)
    return np.unique(np.array([lowest, highest]) + width * np.arange(len(table)))


def _without_wild_values(
    values: NDArray[np.float32], faulty: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Leave out a broken sensor's -9999, which would flatten the rest of the chart."""
    sound = values[~faulty & np.isfinite(values)]
    if not len(sound):
        return values
    reach = 2 * np.abs(sound).max()
    return np.where(faulty & (np.abs(values) > reach), np.nan, values)


def _means(
    series: NDArray[np.float32], slices: NDArray[np.int64], count: int
) -> Sequence[NDArray[np.float64]]:
    with np.errstate(invalid="ignore"):
        return [
            np.bincount(slices[known], values[known].clip(-3, 3), count)
            / np.bincount(slices[known], minlength=count)
            for values, known in zip(series, np.isfinite(series), strict=True)
        ]
