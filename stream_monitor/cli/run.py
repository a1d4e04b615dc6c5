"""`stream-monitor run`"""

from functools import partial
from typing import Annotated

import typer

from stream_monitor.cli.options import (
    ConfigOption,
    KafkaOption,
    PrefixOption,
    settings,
    stop_on_signals,
)
from stream_monitor.cli.terminal import set_up_logging
from stream_monitor.errors import InputError


def run(
    context: typer.Context,
    workers: Annotated[
        int,
        typer.Option(metavar="N", min=1, max=256, help="Processes that share the partitions."),
    ] = 1,
    drain: Annotated[
        bool, typer.Option("--drain", help="Exit once all that is on the topic is committed.")
    ] = False,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    prefix: PrefixOption = None,
) -> None:
    """Judge the readings topic, and publish alerts and incidents exactly once."""
    with stop_on_signals() as stop:
        from stream_monitor.kafka.processes import run_many, run_one

        chosen = settings(config, kafka, prefix)
        if workers == 1:
            totals = run_one(chosen, stop, drain)
        else:
            verbose = context.find_root().params["verbose"]
            totals = run_many(
                chosen, stop, drain, workers, partial(set_up_logging, verbose=verbose)
            )
    always = ("readings", "alerts", "incident_events")
    names = [*always, *(name for name in totals if name not in always)]
    print(", ".join(f"{name.replace('_', ' ')}: {totals[name]:,}" for name in names))
    if drain and totals["empty_readings"] == totals["readings"] - totals["repeats"] > 0:
        raise InputError(
            f"No reading held a value for a configured sensor ({', '.join(chosen.sensors)}). "
            "Write a config with `stream-monitor init LOG`, run `stream-monitor state reset "
            "--from-start`, and run again with --config."
        )
