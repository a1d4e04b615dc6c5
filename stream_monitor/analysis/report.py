"""The backtest report: what the monitor would have said, when, and how far to trust it."""

from functools import cache

from stream_monitor.analysis import charts, overview
from stream_monitor.analysis.charts import Figure
from stream_monitor.analysis.clock import DAY
from stream_monitor.analysis.evidence import Evidence
from stream_monitor.analysis.incidents import Incident
from stream_monitor.analysis.logbook import NOTICE, RECOVERY
from stream_monitor.analysis.pages import render
from stream_monitor.analysis.recorder import Findings
from stream_monitor.analysis.traces import Traces
from stream_monitor.events.times import to_microseconds

# Limits that keep the page under 10 MB. The result files hold everything.
LISTED = 500
CHARTED = 120
CHARTED_IN_FULL = 20  # these also chart the sensors that are blamed second and third
LANES = 40
HISTORIES = 8


def backtest_report(findings: Findings, traces: Traces) -> str:
    summary = findings.summary

    @cache
    def evidence(turbine_id: str) -> Evidence:
        return Evidence(findings, turbine_id, traces.of(findings.tally.rows[turbine_id]))

    def incident_charts(incident: Incident, rank: int) -> list[Figure]:
        wanted = 3 if rank <= CHARTED_IN_FULL else 1 if rank <= CHARTED else 0
        names = [blame.name for blame in incident.worst.sensors[:wanted]]
        return [f for name in names for f in evidence(incident.turbine_id).sensor(incident, name)]

    by_flags = sorted(summary.turbines, key=lambda name: -summary.turbines[name].flagged)
    worst_first = list(dict.fromkeys([*(i.turbine_id for i in findings.incidents), *by_flags]))
    curve = None
    if findings.ranking and summary.labels and summary.labels.roc_auc is not None:
        curve = charts.precision_recall({"as the threshold moves": findings.ranking}, 260)
        chosen = charts.line([summary.labels.recall], [summary.labels.precision or 0], "as set", "")
        curve["data"].append(chosen | {"mode": "markers", "marker": {"size": 10}, "line": {}})
    listed = findings.incidents[:LISTED]
    return render(
        "backtest.html",
        findings=findings,
        summary=summary,
        clock=findings.clock,
        moment=lambda time: findings.clock.moment(to_microseconds(time)),
        timeline=overview.timeline(
            findings, sorted(worst_first[:LANES], key=lambda n: (len(n), n))
        ),
        lanes=LANES,
        incidents=[(i, incident_charts(i, rank)) for rank, i in enumerate(listed, 1)],
        ranks={incident.first.incident_id: rank for rank, incident in enumerate(listed, 1)},
        listed=LISTED,
        charted=CHARTED,
        histories={name: evidence(name).history() for name in worst_first[:HISTORIES]},
        load=overview.alarm_load(findings),
        curve=curve,
        day=DAY,
        notice=NOTICE,
        recovery=RECOVERY,
        thinned_to=2**traces.lowest_rank,
    )
