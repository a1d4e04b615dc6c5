"""The two ways to run the demo. Each fills a store, and is the console's link."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

from stream_monitor.config import Config
from stream_monitor.console.feed import Feed
from stream_monitor.console.site import Site
from stream_monitor.console.store import Store
from stream_monitor.engine import Monitor
from stream_monitor.errors import InputError
from stream_monitor.events import Feedback, IncidentEvent, ReadingBatch
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.health import HealthPicker
from stream_monitor.kafka.sending import Sender
from stream_monitor.kafka.topics import STREAMS, delete_topics
from stream_monitor.kafka.worker import Worker

Watch = Callable[[IncidentEvent], None]


class Plant(NamedTuple):
    site: Site
    take: Callable[[ReadingBatch], None]
    """Has these readings monitored."""


class _Direct:
    """A monitor that writes straight to the store."""

    name = "demo"
    trouble: str | None = None

    def __init__(self, config: Config, store: Store, watch: Watch) -> None:
        self._monitor, self._store, self._watch = Monitor(config), store, watch
        self._picker = HealthPicker()
        self._turn = threading.Lock()  # verdicts come from the web server's threads

    def take(self, batch: ReadingBatch) -> None:
        with self._turn:
            result = self._monitor.process(batch)
            self._publish(result.incidents)
            reports = self._picker.pick(result, time.monotonic())
            self._store.add((health, time.time()) for health in reports)

    def send(self, feedback: Feedback) -> None:
        with self._turn:
            self._publish(self._monitor.apply(feedback))

    def _publish(self, events: list[IncidentEvent]) -> None:
        self._store.add((event, time.time()) for event in events)
        for event in events:
            self._watch(event)


@contextmanager
def in_process(config: Config, watch: Watch) -> Iterator[Plant]:
    with closing(Store()) as store:
        direct = _Direct(config, store, watch)
        yield Plant(Site(config.console, store, direct), direct.take)


@contextmanager
def through_kafka(
    config: Config, watch: Watch, stop: threading.Event, *, keep: bool
) -> Iterator[Plant]:
    """A producer, a worker and the console on topics of their own, deleted unless `keep`."""
    _refuse_topics_in_use(config)
    try:
        with (
            closing(Feed(config, None, watch)) as feed,
            Sender(config) as sender,
            ThreadPoolExecutor() as threads,
        ):
            try:
                worker = Worker(config)
                jobs = [threads.submit(worker.run, stop), threads.submit(feed.follow, stop)]
                for job in jobs:
                    job.add_done_callback(lambda _: stop.set())
                while not worker.ready and not stop.wait(0.05):
                    pass
                yield Plant(Site(config.console, feed.store, feed), sender.send)
            finally:
                stop.set()
            for job in jobs:
                job.result()
    finally:
        if not keep:
            delete_topics(config.kafka)


def _refuse_topics_in_use(config: Config) -> None:
    with connect(config.kafka) as client:
        if found := client.topics([config.kafka.topic(stream) for stream in STREAMS]):
            raise InputError(
                f"The topic {min(found)} exists, and the demo's readings must not mix with real "
                "ones. Choose a new --prefix, or leave it out."
            )
