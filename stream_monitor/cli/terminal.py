"""Logs and other text for stderr."""

import sys
from collections.abc import MutableMapping
from typing import Any


def printable(text: str) -> str:
    """Spell out control characters, so that a name from the input cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def set_up_logging(*, verbose: bool = False) -> None:
    """Send our logs and our libraries' to stderr: readable on a terminal, JSON otherwise."""
    import logging

    import structlog

    class CurrentStderr(logging.Handler):
        # Looked up for each line, because a progress bar swaps it to keep logs above the bar.
        def emit(self, record: logging.LogRecord) -> None:
            print(self.format(record) + "\n", end="", file=sys.stderr, flush=True)

    on_terminal = sys.stderr.isatty()
    stamp: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S" if on_terminal else "iso", utc=not on_terminal),
        structlog.processors.format_exc_info,
    ]
    render: list[structlog.typing.Processor] = (
        [_keep_text_as_text, structlog.dev.ConsoleRenderer(sort_keys=False)]
        if on_terminal
        else [structlog.processors.JSONRenderer(default=str)]
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = CurrentStderr()
    handler.setFormatter(
        formatter(foreign_pre_chain=stamp, processors=[formatter.remove_processors_meta, *render])
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    ours = logging.getLogger("stream_monitor")
    ours.setLevel(logging.DEBUG if verbose else logging.INFO)
    structlog.configure(
        processors=[*stamp, formatter.wrap_for_formatter],
        logger_factory=lambda *_: ours,
        wrapper_class=structlog.make_filtering_bound_logger(ours.level),
    )


def _keep_text_as_text(_: object, __: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
    return {
        key: printable(value) if isinstance(value, str) and key != "exception" else value
        for key, value in event.items()
    }
