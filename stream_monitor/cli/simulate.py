"""`simulate`: TurbineTech telemetry with known faults."""

from __future__ import annotations

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_monitor.cli.options import (
    ConfigOption,
    KafkaOption,
    PrefixOption,
    settings,
    stop_on_signals,
)
from stream_monitor.cli.replay import SpeedOption, parse_speed
from stream_monitor.errors import InputError, MonitorError

if TYPE_CHECKING:
    from stream_monitor.config import Config
    from stream_monitor.simulator import Fleet


def simulate(
    turbines: Annotated[
        int, typer.Option(metavar="N", min=1, max=1_000_000, help="The size of the fleet.")
    ] = 10,
    readings: Annotated[
        int, typer.Option(metavar="N", min=1, help="Readings of each turbine.")
    ] = 5000,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The same seed, the same run.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv, .parquet or .jsonl file, in place of Kafka."),
    ] = None,
    faults: Annotated[
        str, typer.Option(metavar="KINDS", help="all, none, or kinds with commas: spike,step.")
    ] = "all",
    start: Annotated[
        str, typer.Option(metavar="TIME", help="The first timestamp, or `now`.")
    ] = "2026-04-01",
    interval: Annotated[str, typer.Option(metavar="TIME", help="Between timestamps.")] = "10m",
    speed: SpeedOption = "max",
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Make telemetry with known faults, for Kafka or a file.

    Faults start after the warm-up. They are listed on stdout, as JSON Lines.
    """
    from stream_monitor.simulator import KINDS, Fleet

    if out and kafka:
        raise InputError("Give --out or --kafka. To have both, write the file and `replay` it.")
    chosen, pace = settings(config, kafka, prefix), parse_speed(speed)
    kinds = {"all": KINDS, "none": ()}.get(faults, [kind.strip() for kind in faults.split(",")])
    first, step = _clock(start, interval, readings)
    warmup = chosen.detection.warmup
    fleet = Fleet(turbines, readings, seed, kinds, warmup=warmup, interval=step, start=first)
    done = _write(fleet, out) if out else _send(fleet, chosen, pace)
    _list_faults(fleet)
    print(f"{done} Faults in the whole run: {len(fleet.faults):,}.", file=sys.stderr)
    if kinds and not fleet.faults:
        print(f"For faults, give more --readings than the warm-up's {warmup:,}.", file=sys.stderr)


def _clock(start: str, interval: str, readings: int) -> tuple[datetime, timedelta]:
    from pydantic import TypeAdapter

    from stream_monitor.config.section import Duration
    from stream_monitor.events.wire import FIRST_YEAR, LAST_YEAR

    try:
        step = TypeAdapter(Duration).validate_python(interval)
    except (ValueError, OverflowError):
        raise InputError("--interval must be a time such as 1s or 10m.") from None
    try:
        now = datetime.now(UTC).replace(microsecond=0)
        first = now if start == "now" else datetime.fromisoformat(start)
    except ValueError:
        raise InputError("--start must be `now`, or a time such as 2027-01-02T10:00Z.") from None
    first = first.replace(tzinfo=first.tzinfo or UTC)
    room = (datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC) - first) / step
    if first.year < FIRST_YEAR or readings > room:
        raise InputError(
            f"Timestamps must stay in the years {FIRST_YEAR} to {LAST_YEAR}. "
            "Change --start, or give a shorter --interval."
        )
    return first, step


def _write(fleet: Fleet, out: Path) -> str:
    from itertools import takewhile

    from stream_monitor.analysis.output import staged
    from stream_monitor.simulator.files import writer_for

    write = writer_for(out)
    with stop_on_signals() as stop, staged(out.parent, [out.name], ()) as folder:
        write(takewhile(lambda _: not stop.is_set(), fleet.tables()), folder / out.name)
        if stop.is_set():
            raise MonitorError(f"Stopped early, so {out} was not written.")
    return f"Wrote {fleet.turbines * (fleet.readings or 0):,} readings to {out}."


def _send(fleet: Fleet, config: Config, speed: float | None) -> str:
    from stream_monitor.config import Config
    from stream_monitor.kafka.sending import send_readings

    # The readings have TurbineTech's channels, whichever ones the config names.
    with stop_on_signals() as stop:
        sent = send_readings(Config(kafka=config.kafka), fleet.batches(), speed, stop)
    return f"Sent {sent:,} readings to {config.kafka.topic('readings')}."


def _list_faults(fleet: Fleet) -> None:
    import msgspec

    for fault in fleet.faults:
        start, end = (fleet.start + n * fleet.interval for n in (fault.start, fault.end or 0))
        truth = {"turbine_id": fault.turbine_id, "kind": fault.kind, "sensors": fault.sensors}
        times = {"start": start.astimezone(UTC), "end": end.astimezone(UTC)}
        print(msgspec.json.encode(truth | times).decode())
