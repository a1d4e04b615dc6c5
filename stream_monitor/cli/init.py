"""`init`: a commented config that fits a log."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import typer

from stream_monitor.cli.log_options import LogOptions, LogsArgument, with_log_options, with_progress
from stream_monitor.cli.options import ConfigOption
from stream_monitor.cli.terminal import printable

if TYPE_CHECKING:
    from stream_monitor.config import Channel
    from stream_monitor.logs import Log
    from stream_monitor.logs.profile import Profile
    from stream_monitor.logs.proposal import Proposal

_SPANS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


@with_log_options
def init(logs: LogsArgument, log_options: LogOptions, config: ConfigOption = None) -> None:
    """Print a commented config that fits a log.

    Save it, review it, and pass it to other commands with --config in place of flags.
    """
    from stream_monitor.logs.profile import profile
    from stream_monitor.logs.proposal import propose

    given = log_options.settings(config)
    log = log_options.open(logs, given)
    seen = profile(with_progress(log, "Reading"), log.config.channels)
    plan = propose(log, seen, given, not log_options.context, not log_options.rising)
    lines = [*_plant(log, seen, plan), *_detection(log, seen, plan), *_logs(log)]
    typer.echo("\n".join(map(printable, lines)).encode())  # UTF-8, as a config is read


def _plant(log: Log, seen: Profile, plan: Proposal) -> Iterator[str]:
    files = log.paths[0].name + (f" and {len(log.paths) - 1:,} more" if log.paths[1:] else "")
    fleet = f"{seen.turbines:,} turbines" if seen.turbines > 1 else "one turbine"
    yield f"# Proposed from {files}: {log.readings:,} readings of {fleet}."
    yield "# Roles and units are guessed from names and values. Review them."
    yield ""
    yield "# The channels to judge. With `harmful: rise`, a settled fall becomes the new normal."
    yield "sensors:"
    yield from _channels(plan.sensors, plan)
    if plan.left_out:
        yield "  # Left out, since they say little of the machine's health:"
        yield from _channels(plan.left_out, plan, "# ")
    yield ""
    yield "# Channels that explain the sensors, such as load and weather. They are not judged."
    yield "context:" if plan.context else "context: {}"
    yield from _channels(plan.context, plan)
    yield ""
    yield "# When the turbine counts as running. Other readings are not judged or learned."
    if plan.running:
        rule = _yaml(plan.running.model_dump())
        yield f"running: {rule}  # stopped in {plan.stopped:.0%} of this log"
    else:
        yield "running: null  # for example {channel: power, above: 50}"


def _channels(channels: Mapping[str, Channel], plan: Proposal, mark: str = "") -> Iterator[str]:
    for name, channel in channels.items():
        reason = f"  # {plan.reasons[name]}" if name in plan.reasons else ""
        yield f"  {mark}{_yaml(name)}: {_yaml(channel.model_dump(exclude_defaults=True))}{reason}"


def _detection(log: Log, seen: Profile, plan: Proposal) -> Iterator[str]:
    seconds = plan.warmup * seen.cadence
    unit, size = next((span for span in _SPANS if seconds >= 2 * span[1]), ("seconds", 1))
    span = f": about {seconds / size:.0f} {unit} of running" if log.dated and seconds else ""
    yield ""
    yield "detection:"
    yield f"  # Readings that are learned as healthy before any is judged{span}."
    yield f"  warmup: {plan.warmup}"
    given = log.config.detection.model_dump(mode="json", exclude_defaults=True, exclude={"warmup"})
    yield from (f"  {key}: {_yaml(value)}" for key, value in given.items())


def _logs(log: Log) -> Iterator[str]:
    given = log.config.logs.model_dump(mode="json", exclude_defaults=True)
    if log.date_order:  # a shorter export may not show it
        given["date_order"] = log.date_order
    found = {key: getattr(log.roles, key) for key in ("time", "turbine", "label", "tag", "value")}
    yield ""
    yield "# How to read logs. What is commented out was found, and is found anew for each log."
    yield "logs:" if given else "# logs:"
    yield from (f"  {key}: {_yaml(value)}" for key, value in given.items())
    yield from (
        f"  # {k}: {_yaml(value)}" for k, value in found.items() if value and k not in given
    )


def _yaml(value: object) -> str:
    """A value on one line, so that a comment can follow it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if isinstance(value, float):
        return f"{value:.0f}" if value % 1 == 0 else re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z°][\w ()/°.-]*(?<! )", value):
        plain = value.lower() not in ("no", "yes", "on", "off", "true", "false", "null", "none")
        return value if plain else f'"{value}"'
    return json.dumps(value, ensure_ascii=False)
