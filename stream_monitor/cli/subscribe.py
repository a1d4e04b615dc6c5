"""`stream-monitor subscribe`"""

import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from stream_monitor.cli.options import (
    ConfigOption,
    KafkaOption,
    PrefixOption,
    settings,
    stop_on_signals,
)
from stream_monitor.cli.terminal import printable
from stream_monitor.errors import InputError

SENSORS_SHOWN = 3
QUOTE_LENGTH = 120


class Output(StrEnum):
    ALERTS = "alerts"
    INCIDENTS = "incidents"
    REJECTED = "rejected"


def _switch(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", help=text)


def subscribe(
    topic: Annotated[Output, typer.Argument(help="What to read.")] = Output.ALERTS,
    from_start: Annotated[bool, _switch("from-start", "Begin with the oldest message.")] = False,
    drain: Annotated[bool, _switch("drain", "Exit once all that is there is read.")] = False,
    json: Annotated[bool, _switch("json", "Print each message as one line of JSON.")] = False,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Go on from where this name last stopped.")
    ] = None,
    notify: Annotated[bool, _switch("notify", "Post incidents to console.webhook.url.")] = False,
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Post incidents to this address. To keep it out of the process list, set "
            "STREAM_MONITOR_CONSOLE__WEBHOOK__URL and use --notify.",
        ),
    ] = None,
    webhook_format: Annotated[
        str | None, typer.Option(metavar="FORM", help="json, slack or alertmanager.")
    ] = None,
    min_severity: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Post from info, warning or critical up.")
    ] = None,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Print the monitor's alerts, incidents or rejected records, or post incidents to a webhook."""
    posting = notify or webhook is not None
    if posting and topic != Output.INCIDENTS:
        raise InputError("Only incidents are posted: use `subscribe incidents`.")
    if not posting and (webhook_format or min_severity):
        raise InputError("--webhook-format and --min-severity need --webhook or --notify.")
    if posting and group:
        raise InputError("A webhook keeps its own place in the topic; leave out --group.")
    flags = {"url": webhook, "format": webhook_format, "min_severity": min_severity}
    chosen = settings(config, kafka, prefix, {f"console.webhook.{k}": v for k, v in flags.items()})
    if group == chosen.kafka.prefix:
        raise InputError(f"{group!r} is the workers' own group; give --group another name.")

    def show(*values: bytes | None) -> None:
        if json:
            lines = b"".join(_one_line(value) + b"\n" for value in values if value)
            sys.stdout.buffer.write(lines)
        else:
            sys.stdout.writelines(printable(_describe(topic, v)) + "\n" for v in values if v)
        sys.stdout.flush()

    with stop_on_signals() as stop:
        if posting:
            from stream_monitor.console.notify import relay

            relay(chosen, from_start=from_start, drain=drain, stop=stop, show=show)
            return
        from stream_monitor.kafka.subscription import Subscription

        # Draining from the end could never print anything.
        start = from_start or drain
        with Subscription(chosen.kafka, [topic.value], from_start=start, group=group) as messages:
            for records in messages.follow(stop, drain=drain):
                show(*records.values)


def _one_line(value: bytes) -> bytes:
    return value.replace(b"\n", b" ").replace(b"\r", b" ")


def _describe(topic: Output, value: bytes) -> str:
    import msgspec

    from stream_monitor.events import Alert, IncidentEvent, Rejected

    try:
        if topic == Output.REJECTED:
            record = msgspec.json.decode(value, type=Rejected)
            quote = (record.value or b"")[:QUOTE_LENGTH].decode(errors="replace")
            where = f"{record.source}[{record.partition}]@{record.position}"
            return f"{where}  {record.reason}  {quote}"
        message: Alert | IncidentEvent
        if topic == Output.INCIDENTS:
            message = msgspec.json.decode(value, type=IncidentEvent)
            detail = f"{message.kind} {message.status}  {message.summary}  [{message.incident_id}]"
        else:
            message = msgspec.json.decode(value, type=Alert)
            detail = f"score {message.score:.1f}  " + ", ".join(
                f"{s.name} {_number(s.observed)} (expected {_number(s.expected)})"
                for s in message.sensors[:SENSORS_SHOWN]
            )
    except (ValueError, RecursionError, msgspec.DecodeError):
        return f"Not a message of the monitor's: {value[:QUOTE_LENGTH].decode(errors='replace')}"
    when = f"{message.timestamp:%Y-%m-%d %H:%M:%S}Z"
    return f"{when}  {message.turbine_id}  {message.severity:8}  {detail}"


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.5g}"
