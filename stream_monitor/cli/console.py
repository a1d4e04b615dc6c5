"""`stream-monitor console`: the operator's web page."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from stream_monitor.cli.options import (
    ConfigOption,
    KafkaOption,
    PrefixOption,
    settings,
    stop_on_signals,
)

HEAD_START_SECONDS = 5  # so that the first page is whole, unless there is a long way to read

PortOption = Annotated[
    int | None,
    typer.Option(metavar="P", help="The console's port; 0 takes a free one.  [default: 8050]"),
]


def console(
    port: PortOption = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Where to listen. Any but loopback needs STREAM_MONITOR_CONSOLE__TOKEN.",
        ),
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for its copy of the topics.  [default: your application folder]",
        ),
    ] = None,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Serve the operator's web page: the fleet, its incidents, and verdicts."""
    from stream_monitor.console.feed import Feed
    from stream_monitor.console.guard import Guard
    from stream_monitor.console.server import serving
    from stream_monitor.console.site import Site

    chosen = settings(config, kafka, prefix, {"console.port": port, "console.host": host})
    Guard(chosen.console)  # unsafe settings are refused before anything is reached or written
    folder = (store or Path(typer.get_app_dir("stream-monitor"))).expanduser()
    with stop_on_signals() as stop, closing(Feed(chosen, folder)) as feed:
        feed.catch_up(HEAD_START_SECONDS)
        with serving(Site(chosen.console, feed.store, feed)) as address:
            print(f"The console is at {address}", flush=True)
            feed.follow(stop)
