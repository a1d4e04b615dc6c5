"""The options and messages of every command that reads files."""

from __future__ import annotations

import functools
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_monitor.cli.options import settings
from stream_monitor.cli.terminal import printable

if TYPE_CHECKING:
    from stream_monitor.config import Config
    from stream_monitor.logs import Chunk, Log, Table

LogsArgument = Annotated[
    list[Path],
    typer.Argument(metavar="LOG...", help="CSV, Parquet, JSON Lines or Excel files, or folders."),
]
Text = str | None


def _flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=text)


@dataclass(frozen=True)
class LogOptions:
    """The flags that say how to read a log. Most set the key of their name under `logs`."""

    time: Annotated[Text, _flag("time", "COL", "The time column, or DATE,TIME.")] = None
    turbine: Annotated[
        Text, _flag("turbine", "COL", "The turbine column, or `file` for a turbine a file.")
    ] = None
    label: Annotated[Text, _flag("label", "COL", "The column that marks known anomalies.")] = None
    warmup: Annotated[
        int | None, _flag("warmup", "READINGS", "Readings to learn before judging any.")
    ] = None
    context: Annotated[
        list[str] | None, _flag("context", "COLS", "Columns or globs that explain the sensors.")
    ] = None
    ignore: Annotated[list[str] | None, _flag("ignore", "COLS", "Columns to leave out.")] = None
    rising: Annotated[
        list[str] | None, _flag("rising", "COLS", "Sensors on which only a rise is harmful.")
    ] = None
    turbine_id: Annotated[Text, _flag("turbine-id", "ID", "All rows are of this turbine.")] = None
    tag: Annotated[Text, _flag("tag", "COL", "With one value a row: the sensor's name.")] = None
    value: Annotated[Text, _flag("value", "COL", "With one value a row: the value.")] = None
    columns: Annotated[Text, _flag("columns", "NAMES", "Names, if there is no header.")] = None
    timezone: Annotated[Text, _flag("timezone", "ZONE", "For local times: Europe/Berlin.")] = None
    date_order: Annotated[
        Text, _flag("date-order", "ORDER", "day-first, month-first or year-first.")
    ] = None
    interval: Annotated[Text, _flag("interval", "TIME", "Between rows with no time: 10m.")] = None
    decimal: Annotated[Text, _flag("decimal", "MARK", "point or comma.")] = None
    separator: Annotated[Text, _flag("separator", "CHAR", "A character, tab or space.")] = None
    encoding: Annotated[Text, _flag("encoding", "NAME", "The text encoding: cp1251.")] = None
    sheet: Annotated[Text, _flag("sheet", "NAME", "The sheet of a workbook.")] = None

    def settings(self, config: Path | None, kafka: Text = None, prefix: Text = None) -> Config:
        """The config that the shared options and these flags give."""
        flags = vars(self) | {"ignore": ",".join(self.ignore) if self.ignore else None}
        overrides = {"detection.warmup": flags.pop("warmup")}
        del flags["context"], flags["rising"]  # these need the log's columns
        overrides |= {f"logs.{name}": value for name, value in flags.items()}
        return settings(config, kafka, prefix, overrides)

    def open(self, paths: Sequence[Path], config: Config) -> Log:
        """Open logs under a config from `settings`, and say which columns were taken for what."""
        from stream_monitor.logs import open_log

        log = open_log(paths, config, split_names(self.context), split_names(self.rising))
        _say(log.describe())
        return log

    def table(self, path: Path, config: Config) -> Table:
        """The same for a whole table."""
        from stream_monitor.logs import read_table

        table = read_table(path, config.logs)
        _say(table.describe())
        return table


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of LogOptions, in place of its `log_options` parameter."""
    flags = inspect.signature(LogOptions, eval_str=True).parameters
    own = inspect.signature(command, eval_str=True).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        log_options = LogOptions(**{name: given.pop(name) for name in flags})
        command(**given, log_options=log_options)

    parameters = [p for p in (*own.values(), *flags.values()) if p.name != "log_options"]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def with_progress(
    log: Log, doing: str, by_time: bool = False, quiet: bool = False
) -> Iterator[Chunk]:
    """The log's chunks, under a progress bar on a terminal. Then says what could not be read."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(doing, total=1)
            for chunk in log.chunks(by_time):
                yield chunk
                bar.update(task, completed=chunk.progress)
    else:
        yield from log.chunks(by_time)
    _say([] if quiet else log.losses())


def split_names(lists: list[str] | None) -> list[str]:
    """The names in a flag that takes commas and may be repeated."""
    return [name.strip() for names in lists or () for name in names.split(",") if name.strip()]


def _say(lines: list[tuple[str, str]]) -> None:
    for topic, text in lines:
        lead = f"{topic}:".ljust(10)
        indents: dict[str, Any] = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
        wrapped = textwrap.fill(printable(text), 100, break_long_words=False, **indents)
        print(wrapped, file=sys.stderr)
