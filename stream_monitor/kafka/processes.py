"""Workers as processes of their own: one in this process, or several under it."""

import gc
import multiprocessing
import signal
import threading
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import structlog

from stream_monitor.config import Config
from stream_monitor.errors import MonitorError
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.metrics import serving
from stream_monitor.kafka.topics import ensure_topics
from stream_monitor.kafka.worker import Worker

log = structlog.get_logger()

YOUNG_OBJECTS = 200_000  # a poll makes tens of thousands of objects that need no collecting


def run_one(config: Config, stop: threading.Event, drain: bool) -> Counter[str]:
    """Run a worker with its endpoints. Returns its counts."""
    worker, thresholds = Worker(config), gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        with serving(worker.metrics, config.kafka.metrics_host, config.kafka.metrics_port):
            worker.run(stop, drain=drain)
    finally:
        gc.set_threshold(*thresholds)
    return worker.metrics.totals


def run_many(
    config: Config, stop: threading.Event, drain: bool, count: int, set_up: Callable[[], None]
) -> Counter[str]:
    """Run workers in processes that call `set_up` first.

    One that is killed is replaced. If one fails, all stop.
    """
    with connect(config.kafka) as client:
        ensure_topics(client)
    context = multiprocessing.get_context("spawn")
    running: dict[Connection, tuple[int, BaseProcess]] = {}

    def start(number: int) -> None:
        ours, theirs = context.Pipe()
        process = context.Process(target=_child, args=(config, drain, number, set_up, theirs))
        process.start()
        theirs.close()
        running[ours] = number, process

    for number in range(count):
        start(number)
    totals, failures, told = Counter[str](), list[MonitorError](), False
    try:
        while running:
            if (stop.is_set() or failures) and not told:
                for _, process in running.values():
                    process.terminate()
                told = True
            ended = wait(list(running), 0.2)
            for pipe in [pipe for pipe in running if pipe in ended]:
                number, process = running.pop(pipe)
                try:
                    outcome = pipe.recv()
                except EOFError:
                    outcome = None
                process.join()
                if isinstance(outcome, Counter):
                    totals += outcome
                elif outcome or (process.exitcode == 1 and not stop.is_set()):
                    failures.append(outcome or MonitorError(f"Worker {number} failed; see above."))
                elif not (told or stop.is_set()):
                    log.warning("A worker was killed; starting another", status=process.exitcode)
                    start(number)
    finally:
        for _, process in running.values():
            process.kill()
    if failures:
        raise failures[0]
    return totals


def _child(
    config: Config, drain: bool, number: int, set_up: Callable[[], None], parent: Connection
) -> None:
    set_up()
    structlog.contextvars.bind_contextvars(worker=number)
    stop = threading.Event()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())

    def outlive_no_parent() -> None:
        parent.poll(None)
        stop.set()

    threading.Thread(target=outlive_no_parent, daemon=True).start()
    outcome: object
    try:
        outcome = run_one(config, stop, drain)
    except MonitorError as error:
        outcome = error
    if not parent.poll():
        parent.send(outcome)
