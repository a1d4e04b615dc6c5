"""`backtest`: what the monitor would have said of some logs."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_monitor.cli.log_options import LogOptions, LogsArgument, with_log_options, with_progress
from stream_monitor.cli.options import ConfigOption
from stream_monitor.cli.terminal import printable

if TYPE_CHECKING:
    from stream_monitor.analysis.recorder import Findings

SHOWN = 5
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for results.")]


@with_log_options
def backtest(
    logs: LogsArgument,
    out: OutOption,
    log_options: LogOptions,
    config: ConfigOption = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip report.html.")] = False,
    failures: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A logbook of real failures, to measure warnings by."),
    ] = None,
    horizon: Annotated[
        float,
        typer.Option(metavar="DAYS", min=1e-6, help="How long before a failure a warning counts."),
    ] = 60,
) -> None:
    """Run the monitor over logs, and report what it would have found."""
    from stream_monitor.analysis import backtest as analysis
    from stream_monitor.analysis.clock import DAY
    from stream_monitor.analysis.logbook import Logbook, read_failures

    log, logbook = log_options.open(logs, log_options.settings(config)), None
    if failures:
        logged = read_failures(failures, log.config.logs)
        logbook = Logbook(logged, log.config.sensors, horizon * DAY)
    chunks = with_progress(log, "Backtest")
    findings = analysis.backtest(log, out, logbook=logbook, report=not no_report, chunks=chunks)
    _show(findings)
    print(f"\nResults: {out}" if no_report else f"\nReport: {out / 'report.html'}")


def _show(findings: Findings) -> None:
    for sentence in findings.summary.findings(findings.clock):
        print(wrapped(sentence))
    if findings.incidents:
        print("\nThe gravest incidents:" if len(findings.incidents) > SHOWN else "\nIncidents:")
    for incident in findings.incidents[:SHOWN]:
        length = findings.clock.duration(findings.end_of(incident) - incident.opened)
        state = f"open after {length}" if incident.closed is None else f"lasted {length}"
        opened = findings.clock.moment(incident.opened)
        print(wrapped(f"{incident.turbine_id}  {opened}  {incident.worst.severity}, {state}", 2))
        print(wrapped(incident.worst.summary, 4))
    for caution in findings.summary.cautions():
        print(wrapped(f"Warning: {caution}"), file=sys.stderr)


def wrapped(text: str, indent: int = 0) -> str:
    lines = textwrap.fill(printable(text), 100 - indent, break_on_hyphens=False)
    return textwrap.indent(lines, " " * indent)
