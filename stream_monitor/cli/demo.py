"""`stream-monitor demo`: a simulated fleet, monitored live."""

from __future__ import annotations

import os
import secrets
import sys
import time
import webbrowser
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from stream_monitor.cli.console import PortOption
from stream_monitor.cli.options import ConfigOption, settings, stop_on_signals
from stream_monitor.cli.terminal import printable

if TYPE_CHECKING:
    from rich.text import Text

    from stream_monitor.config import Config
    from stream_monitor.console.demo.scenario import Scenario
    from stream_monitor.console.site import Site
    from stream_monitor.events import IncidentEvent

UNATTENDED_SECONDS = 15
_COLOURS = {"info": "cyan", "warning": "yellow", "critical": "bold red"}


def demo(
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="N",
            help="How long to run after the warm-up.  "
            f"[default: until Ctrl-C on a terminal, else {UNATTENDED_SECONDS}]",
        ),
    ] = None,
    port: PortOption = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Do not open the console in a browser.")
    ] = False,
    config: ConfigOption = None,
    kafka: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Run through this broker, not in one process."),
    ] = None,
    prefix: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Names new topics that are kept.  [default: topics deleted afterwards]",
        ),
    ] = None,
) -> None:
    """Watch a simulated fleet's faults being found, here and in the console."""
    from rich.console import Console
    from rich.live import Live

    from stream_monitor.console.demo import plants
    from stream_monitor.console.demo.scenario import TURBINES, Scenario
    from stream_monitor.engine import compile_kernels

    # Never the configured prefix: those are a real deployment's topics.
    given = settings(
        config, kafka, prefix or f"demo-{secrets.token_hex(3)}", {"console.port": port}
    )
    chosen = _for_simulated_turbines(given)
    out = Console(soft_wrap=True)
    attended = sys.stdout.isatty()
    if seconds is None:
        seconds = float("inf") if attended else UNATTENDED_SECONDS

    def watch(event: IncidentEvent) -> None:
        out.print(_line(event))

    print(f"Simulating {TURBINES} turbines, and learning what is normal for each.", file=sys.stderr)
    print("The very first run also compiles, for about half a minute.", file=sys.stderr)
    compile_kernels(chosen)
    scenario = Scenario(chosen)
    with stop_on_signals() as stop, ExitStack() as stack:
        plant = stack.enter_context(
            plants.through_kafka(chosen, watch, stop, keep=bool(prefix))
            if kafka
            else plants.in_process(chosen, watch)
        )
        address = _serve(stack, plant.site, any_port=port is None)
        through = f", through the topics {chosen.kafka.prefix}.* at {kafka}" if kafka else ""
        print(f"The console is at {address}{through}", flush=True)
        for batch in scenario.past():
            plant.take(batch)
        if attended and not no_browser and _has_desktop():
            webbrowser.open(address)
        if attended:
            stack.enter_context(Live(console=out, get_renderable=lambda: _tally(plant.site)))
        end = time.monotonic() + seconds
        for batch in scenario.present(stop):
            plant.take(batch)
            if time.monotonic() > end:
                break
        report = _report(scenario, plant.site)
    print(report)


def _for_simulated_turbines(config: Config) -> Config:
    """The simulator has TurbineTech's channels, whatever plant the config describes."""
    usual = type(config)()
    plant = {name: getattr(usual, name) for name in ("sensors", "context", "running")}
    return config.model_copy(update=plant)


def _serve(stack: ExitStack, site: Site, *, any_port: bool) -> str:
    from dataclasses import replace

    from stream_monitor.console.server import PortError, serving

    try:
        return stack.enter_context(serving(site))
    except PortError:
        if not any_port:
            raise
    free = site.settings.model_copy(update={"port": 0})
    return stack.enter_context(serving(replace(site, settings=free)))


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over the demo's output."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


def _line(event: IncidentEvent) -> Text:
    from rich.text import Text

    from stream_monitor.console.wording import moment

    alarm = event.status in ("opened", "escalated")
    return Text.assemble(
        (f"{moment(event.timestamp)}  ", "dim"),
        (f"{event.turbine_id}  ", "bold"),
        (f"{event.kind} incident {event.status}", _COLOURS[event.severity])
        if alarm
        else (event.status, "green"),
        f"  {printable(event.summary)}",
    )


def _tally(site: Site) -> Text:
    from rich.text import Text

    from stream_monitor.console.fleet import STATES, fleet

    counts = Counter(STATES[turbine.state] for turbine in fleet(site.store, datetime.now(UTC)))
    tally = " · ".join(f"{state}: {count}" for state, count in counts.items())
    return Text(f"\n{tally} · Ctrl-C stops", "dim")


def _report(scenario: Scenario, site: Site) -> str:
    from stream_monitor.console.wording import roughly

    incidents = site.store.incidents("status != 'notice'")
    unexplained = {incident.incident_id for incident in incidents}
    lines = ["", "The faults that the simulator put in, which the monitor was not told of:"]
    for fault in scenario.faults():
        delays = {
            i.incident_id: d for i in incidents if (d := scenario.delay(fault, i)) is not None
        }
        unexplained -= delays.keys()
        found = f"found after {roughly(min(delays.values()))}" if delays else "no incident so far"
        lines.append(f"  {fault.turbine_id}  {fault.kind.replace('_', ' '):<18}  {found}")
    return "\n".join([*lines, f"Other incidents: {len(unexplained)}. Times are the plant's."])
