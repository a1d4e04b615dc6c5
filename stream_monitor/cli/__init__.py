"""The command line. A command is the function of its name in the module of its name.

Command modules import heavy packages inside the command, so that `--help` is quick.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from stream_monitor.cli.terminal import printable, set_up_logging
from stream_monitor.errors import MonitorError

YOUNG_OBJECTS = 100_000
COMMANDS = (
    *("demo", "init", "backtest", "compare", "tune"),
    *("simulate", "replay", "run", "subscribe", "console", "feedback", "state"),
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stream-monitor {version('stream-monitor')}")
        raise typer.Exit


def _start(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log more detail.")] = False,
) -> None:
    """Find wear and faults in turbine telemetry, from Kafka or from log files."""
    set_up_logging(verbose=verbose)


app = typer.Typer(
    callback=_start,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts sooner, and brackets in it stay text
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    _command = getattr(import_module(f"{__name__}.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 failed, 2 bad usage, config or input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # °C must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing the numeric libraries makes many lasting objects; sweeping them costs half a second.
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    try:
        app(args=arguments, prog_name="stream-monitor")
    except MonitorError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:  # a full disk or a missing permission; typer ends a broken pipe
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(status)
