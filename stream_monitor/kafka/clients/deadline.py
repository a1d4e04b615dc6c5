"""Deadlines for library calls that have none, or may overstay their own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

import structlog

from stream_monitor.kafka.clients.port import BrokerError

T = TypeVar("T")

CLOSE_SECONDS = 3

log = structlog.get_logger()


def awaited(outcome: Future[T], seconds: float) -> T:
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise BrokerError(f"no answer in {seconds:.0f} s") from None


def within(seconds: float, call: Callable[..., T], *args: object, **options: object) -> T:
    """Make the call on a thread of its own, which is left behind if it takes longer."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(*args, **options))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return awaited(outcome, seconds)


def closing(call: Callable[..., object], **options: object) -> None:
    """Close something, whatever state it is in."""
    with suppress(Exception):
        try:
            within(CLOSE_SECONDS, call, **options)
        except BrokerError:
            log.info("Left behind a connection that would not close", call=call.__qualname__)
