"""`stream-monitor state`"""

import sys
from typing import Annotated

import typer

from stream_monitor.cli.log_options import LogOptions, LogsArgument, with_log_options, with_progress
from stream_monitor.cli.options import ConfigOption, KafkaOption, PrefixOption, settings
from stream_monitor.cli.terminal import printable
from stream_monitor.errors import InputError, MonitorError

IDS_SHOWN = 5

state = typer.Typer(
    help="Inspect, reset or warm-start what the monitor has learned.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@state.command()
def show(
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Check the snapshots, and show offsets and lag."""
    from datetime import UTC, datetime

    import msgspec

    from stream_monitor.kafka.maintenance import inspect

    standings = inspect(settings(config, kafka, prefix).kafka)
    if not json:
        print("partition   committed        lag  turbines  snapshot")
    for each in standings:
        snapshot = "unusable" if each.problem else "none"
        if each.snapshot_time:
            taken = datetime.fromtimestamp(each.snapshot_time, UTC)
            snapshot = (
                f"{each.snapshot_bytes / 1e6:.1f} MB at offset {each.snapshot_offset}, "
                f"{taken:%Y-%m-%d %H:%M:%S}Z"
            )
        committed = "-" if each.committed is None else each.committed
        row = f"{each.partition:9} {committed:>11} {each.lag:10} {each.turbines:9}  {snapshot}"
        print(msgspec.json.encode(each).decode() if json else row)
    if problems := [each.problem for each in standings if each.problem]:
        raise MonitorError("\n".join(problems))


@state.command()
def reset(
    turbine: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this turbine. May be repeated.")
    ] = None,
    partition: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this partition. May be repeated.")
    ] = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Also judge the readings topic again.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Discard baselines and open incidents. Stop the workers first."""
    from stream_monitor.kafka import maintenance

    if turbine and (partition or from_start):
        raise InputError("--turbine goes with neither --partition nor --from-start.")
    chosen = settings(config, kafka, prefix).kafka
    named = turbine or [f"partition {number}" for number in partition or ()] or ["every turbine"]
    what = printable(f"what {chosen.prefix} has learned of {', '.join(named)}")
    if not yes:
        if not sys.stdin.isatty():
            raise InputError(f"This discards {what}. Add --yes to go ahead.")
        typer.confirm(f"Discard {what}?", abort=True, err=True)
    if turbine:
        maintenance.forget(chosen, set(turbine))
    else:
        maintenance.reset(chosen, partition or (), from_start=from_start)
    print(f"Discarded {what}.")


@state.command()
@with_log_options
def warm_start(
    logs: LogsArgument,
    log_options: LogOptions,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also for turbines that have state already.")
    ] = False,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Learn from logs, so that `run` judges from its first reading. Stop the workers first."""
    from stream_monitor.kafka import maintenance

    log = log_options.open(logs, log_options.settings(config, kafka, prefix))
    batches = (chunk.batch for chunk in with_progress(log, "Learning"))
    names = maintenance.warm_start(log.config, batches, replace=replace)
    shown = ", ".join(names[:IDS_SHOWN]) + (", ..." if len(names) > IDS_SHOWN else "")
    print(printable(f"Learned from {log.readings:,} readings. Turbines ({len(names):,}): {shown}"))


@state.command()
def repartition(
    config: ConfigOption = None, kafka: KafkaOption = None, prefix: PrefixOption = None
) -> None:
    """Move baselines after partitions were added. Stop the workers first."""
    from stream_monitor.kafka import maintenance

    moved = maintenance.repartition(settings(config, kafka, prefix).kafka)
    print(f"Turbines moved to another partition: {moved:,}")
