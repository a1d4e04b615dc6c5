"""Options and set-up that commands share."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from stream_monitor.config import Config

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        envvar="STREAM_MONITOR_CONFIG",
        help="YAML settings. The defaults are TurbineTech's.",
    ),
]
KafkaOption = Annotated[
    str | None,
    typer.Option("--kafka", metavar="HOST:PORT", help="The broker, or several with commas."),
]
PrefixOption = Annotated[
    str | None,
    typer.Option(
        "--prefix", metavar="NAME", help="Names the topics and the group.  [default: turbinetech]"
    ),
]


def settings(
    config: Path | None,
    kafka: str | None = None,
    prefix: str | None = None,
    overrides: Mapping[str, object] | None = None,
) -> Config:
    """The config that the shared options give. `overrides` holds other flags, by dotted key."""
    from stream_monitor.config.loading import load_config

    flags = {"kafka.bootstrap_servers": kafka, "kafka.prefix": prefix, **(overrides or {})}
    return load_config(config, flags)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that SIGINT or SIGTERM sets. A second Ctrl-C interrupts at once."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        # The interrupted code may hold the event's lock, so another thread takes it.
        threading.Thread(target=stop.set).start()

    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    before = {number: signal.signal(number, ask_to_stop) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
