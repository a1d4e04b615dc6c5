"""Charts of the whole fleet, for the backtest report."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from stream_monitor.analysis import charts
from stream_monitor.analysis.charts import Figure, Trace
from stream_monitor.analysis.recorder import Findings
from stream_monitor.analysis.tally import BIN_WIDTHS
from stream_monitor.events.times import to_microseconds

MAX_MARKS = 2000  # of one kind; more would only be a smear
MAX_BARS = 130
SENSOR_COLOUR = "#3aa6b9"
Stretch = tuple[str, int, int, str]
"""A turbine, a start, an end and a note."""


def timeline(findings: Findings, turbines: Sequence[str]) -> Figure:
    """A lane for each of these turbines, with its incidents, re-baselines and failures."""
    summary, tally, clock = findings.summary, findings.tally, findings.clock
    lanes = {name: lane for lane, name in enumerate(turbines)}
    start, end = to_microseconds(summary.start), to_microseconds(summary.end)
    thinnest = (end - start) // 400  # so that a short incident in a long log still shows

    def bars(name: str, colour: str, width: int, stretches: Iterable[Stretch]) -> Trace:
        shown = [stretch for stretch in stretches if stretch[0] in lanes][:MAX_MARKS]
        ends = [clock.axis([a, max(b, a + thinnest)]) for _, a, b, _ in shown]
        y = [lane for turbine, *_ in shown for lane in (lanes[turbine], lanes[turbine], np.nan)]
        notes = [charts.text(note) for *_, note in shown for _ in range(3)]
        x = [place for pair in ends for place in (*pair, None)]
        return charts.line(x, y, name, colour, width) | {"text": notes, "hoverinfo": "x+text"}

    def marks(name: str, colour: str, symbol: str, lift: float, at: Iterable[Stretch]) -> Trace:
        shown = [stretch for stretch in at if stretch[0] in lanes][:MAX_MARKS]
        x = clock.axis([time for _, time, _, _ in shown])
        return charts.line(x, [lanes[turbine] - lift for turbine, *_ in shown], name, colour) | {
            "mode": "markers",
            "marker": {"color": colour, "symbol": symbol, "size": 8 if lift < 0 else 12},
            "text": [charts.text(note) for *_, note in shown],
            "hoverinfo": "x+text",
        }

    def incidents(kind: str, *severities: str) -> list[Stretch]:
        return [
            (i.turbine_id, i.opened, findings.end_of(i), i.worst.summary)
            for i in findings.incidents
            if i.first.kind == kind and i.worst.severity in severities
        ]

    phases = [
        (name, max(tally.first[row], start), min(tally.first_judged[row], last), last)
        for name in turbines
        for row, last in [(tally.rows[name], min(tally.end_of(name), end))]
    ]
    rebaselines = [
        (event.turbine_id, to_microseconds(event.timestamp), 0, event.summary)
        for event in findings.rebaselines
    ]
    failures = [
        (name, to_microseconds(f.timestamp), 0, f"{f.component} {f.remarks}")
        for f in (summary.logbook.failures if summary.logbook else ())
        for name in ([f.turbine_id] if f.turbine_id else turbines)
    ]
    colours = charts.SEVERITY_COLOURS
    traces = [
        bars("warm-up", "#7d879466", 3, [(t, a, b, "warm-up") for t, a, b, _ in phases]),
        bars("judged", "#2a9d7830", 14, [(t, b, c, "judged") for t, _, b, c in phases if c > b]),
        bars("sensor fault", SENSOR_COLOUR, 6, incidents("sensor", *colours)),
        bars("warning", colours["warning"], 14, incidents("machine", "info", "warning")),
        bars("critical", colours["critical"], 14, incidents("machine", "critical")),
        marks("re-baseline", charts.VIOLET, "triangle-up", -0.3, rebaselines),
        marks("failure", "#b5179e", "triangle-down", 0.3, failures),
    ]
    return charts.figure(
        [trace for trace in traces if trace["x"]],
        70 + len(lanes) * (48 if len(lanes) < 6 else 24 if len(lanes) < 20 else 18),
        xaxis={"type": clock.axis_type, "range": clock.axis([start, end + thinnest])},
        yaxis=charts.rows(turbines),
        showlegend=True,
    )


def alarm_load(findings: Findings) -> list[Figure]:
    """Incidents opened, and alerts, in equal slices of time."""
    clock, alerts = findings.clock, findings.tally.alerts
    start, end = to_microseconds(findings.summary.start), to_microseconds(findings.summary.end)
    fitting = (width for width in BIN_WIDTHS if end - start <= MAX_BARS * width)
    width = max(next(fitting, BIN_WIDTHS[-1]), alerts.width)
    opened = Counter(incident.opened // width * width for incident in findings.incidents)

    def bars(title: str, counts: Counter[int], colour: str) -> Figure:
        middles = clock.axis([time + width // 2 for time in counts])
        trace: Trace = {"type": "bar", "x": middles, "y": list(counts.values()), "name": ""}
        trace |= {"marker": {"color": colour}, "width": 0.85 * width / (clock.step or 1000)}
        return charts.figure(
            [trace],
            200,
            f"{title} per {clock.duration(width).removeprefix('1 ')}",
            xaxis={"type": clock.axis_type, "range": clock.axis([start - width, end + width])},
            yaxis={"rangemode": "nonnegative"},
        )

    return [
        bars("Incidents opened", opened, charts.SEVERITY_COLOURS["warning"]),
        bars("Alerts", alerts.widened(width), charts.BLUE),
    ]
