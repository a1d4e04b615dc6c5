"""`tune`: choose the threshold from history."""

from __future__ import annotations

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_monitor.cli.log_options import LogOptions, LogsArgument, with_log_options, with_progress
from stream_monitor.cli.options import ConfigOption
from stream_monitor.errors import InputError, MonitorError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from stream_monitor.analysis.tune.goals import Goal
    from stream_monitor.logs import Chunk


class Count(StrEnum):
    reviews = "reviews"
    incidents = "incidents"
    alerts = "alerts"


def _amount(metavar: str, text: str, above: float = 0, most: float = math.inf) -> Any:
    def check(value: float | None) -> float | None:
        if value is not None and not (above < value <= most and math.isfinite(value)):
            limit = f" and at most {most:g}" if math.isfinite(most) else ""
            raise typer.BadParameter(f"it must be above {above:g}{limit}.")
        return value

    return typer.Option(metavar=metavar, help=text, callback=check)


@with_log_options
def tune(
    logs: LogsArgument,
    log_options: LogOptions,
    config: ConfigOption = None,
    capacity: Annotated[
        float | None, _amount("N", "Goal: up to N a day to review, for the whole fleet.")
    ] = None,
    count: Annotated[
        Count,
        typer.Option(
            help="What --capacity counts. A review is an incident, or an alert outside any."
        ),
    ] = Count.reviews,
    contamination: Annotated[
        float | None, _amount("SHARE", "Goal: flag this share of readings, such as 0.01.", most=0.5)
    ] = None,
    tail: Annotated[
        float | None, _amount("N", "Goal: flag one healthy reading in N.  [default: 10000]", 1)
    ] = None,
    precision: Annotated[
        float | None, _amount("P", "Goal: this precision, by labels or verdicts.", most=1)
    ] = None,
    miss_cost: Annotated[
        float | None, _amount("COST", "Goal: the least cost, by labels or verdicts.")
    ] = None,
    false_alarm_cost: Annotated[
        float | None, _amount("COST", "Goes with --miss-cost.  [default: 1]")
    ] = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The console's CSV export, or incident events as JSON."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the whole tuned config here.")
    ] = None,
) -> None:
    """Choose the threshold for one goal, and print the config change.

    It tunes on the first 70% of the log, and reports the result on the rest.
    """
    from stream_monitor.analysis.clock import Clock
    from stream_monitor.analysis.output import staged
    from stream_monitor.analysis.tune import advice, goals
    from stream_monitor.analysis.tune.search import Search
    from stream_monitor.analysis.tune.verdicts import read_verdicts
    from stream_monitor.config import Detection

    given: list[Goal] = [
        *([goals.Capacity(capacity, count.value)] if capacity else []),
        *([goals.Contamination(contamination)] if contamination else []),
        *([goals.HealthyTail(tail)] if tail else []),
        *([goals.Precision(precision)] if precision else []),
        *([goals.Costs(miss_cost, false_alarm_cost or 1)] if miss_cost else []),
    ]
    if len(given) > 1:
        raise InputError(
            "Give one goal: --capacity, --contamination, --tail, --precision or --miss-cost."
        )
    goal = given[0] if given else goals.HealthyTail(Detection().flag_one_in)
    needs_truth = precision or miss_cost
    if (false_alarm_cost and not miss_cost) or (count != Count.reviews and not capacity):
        raise InputError("--false-alarm-cost goes with --miss-cost, and --count with --capacity.")
    if verdicts and not needs_truth:
        raise InputError("Say what to do with --verdicts: give --precision or --miss-cost.")
    if out and (out.is_dir() or out.suffix.lower() not in (".yaml", ".yml")):
        raise InputError(f"--out {out} must name a config file, such as tuned.yaml.")

    log = log_options.open(logs, log_options.settings(config))
    if needs_truth and not (verdicts or log.roles.label):
        raise InputError("This goal needs the truth: give --label COL or --verdicts FILE.")
    if capacity and not log.dated and "interval" not in log.config.logs.model_fields_set:
        raise InputError("The log has no dates, so it has no days. Give --interval, such as 10m.")

    def chunks(doing: str) -> Iterable[Chunk]:
        quiet = log.readings > 0  # what could not be read was said after the first pass
        return (chunk for chunk in with_progress(log, doing, quiet=quiet) if len(chunk.batch))

    search = Search(
        log.config, chunks, read_verdicts(verdicts) if verdicts else (), settled=bool(capacity)
    )
    chosen = goal.choose(search)
    reasons = advice.reasons(goal, search, chosen, Clock() if capacity else Clock.of(log))
    print(reasons, end="")
    if chosen is None:
        raise MonitorError("No setting meets the goal. The table shows what can be reached.")
    print(advice.change(chosen), end="")
    if out:
        with staged(out.parent, [out.name], log.paths) as folder:
            (folder / out.name).touch(0o600)  # it may copy a password
            text = reasons + advice.whole_config(log.config, chosen, config)
            (folder / out.name).write_text(text, encoding="utf-8")
