"""`stream-monitor replay`"""

import math
import sys
from typing import Annotated

import typer

from stream_monitor.cli.log_options import LogOptions, LogsArgument, with_log_options, with_progress
from stream_monitor.cli.options import ConfigOption, KafkaOption, PrefixOption, stop_on_signals
from stream_monitor.errors import InputError

SpeedOption = Annotated[
    str, typer.Option(metavar="X|max", help="Times the readings' own pace, or flat out.")
]


def parse_speed(text: str) -> float | None:
    """None means flat out."""
    if text.lower() == "max":
        return None
    try:
        speed = float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not 0 < speed < math.inf:
        raise InputError(f"--speed takes a number above 0, or max, not {text!r}.")
    return speed


@with_log_options
def replay(
    logs: LogsArgument,
    log_options: LogOptions,
    speed: SpeedOption = "1",
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Send logs to the readings topic, paced by their timestamps."""
    from stream_monitor.kafka.sending import send_readings

    pace = parse_speed(speed)
    log = log_options.open(logs, log_options.settings(config, kafka, prefix))
    if pace == 1:
        print("Sending at the log's own pace; `--speed max` sends it at once.", file=sys.stderr)
    with stop_on_signals() as stop:
        chunks = with_progress(log, "Replay", by_time=pace is not None)
        sent = send_readings(log.config, (chunk.batch for chunk in chunks), pace, stop)
    ending = ", then stopped" if stop.is_set() else ""
    print(f"Sent {sent:,} readings to {log.config.kafka.topic('readings')}{ending}.")
