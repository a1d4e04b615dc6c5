"""The monitor as a member of a consumer group.

Join, recover the assigned partitions, then judge until the group rebalances. After any failure,
memory may be ahead of the log, so the worker drops everything and starts again as after a crash.
"""

import gc
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import structlog

from stream_monitor.config import Config
from stream_monitor.engine import Monitor, compile_kernels
from stream_monitor.events import wire
from stream_monitor.kafka.clients import BrokerError, Client, Partition, connect
from stream_monitor.kafka.health import HealthPicker
from stream_monitor.kafka.lease import Interrupted, Lease
from stream_monitor.kafka.metrics import Metrics
from stream_monitor.kafka.recovery import recover
from stream_monitor.kafka.saving import Saver
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.shift import Shift
from stream_monitor.kafka.silence import Silence
from stream_monitor.kafka.topics import ensure_topics, partitions_of

log = structlog.get_logger()

RETRY_SECONDS = 0.5
DRAIN_SECONDS = 0.2  # between looks at the other workers' progress


class Worker:
    """Publishes each reading's alerts exactly once, whatever fails."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.metrics = Metrics()
        self._held: dict[int, Shard] = {}

    @property
    def ready(self) -> bool:
        return self.metrics.ready

    def run(self, stop: threading.Event | None = None, *, drain: bool = False) -> None:
        """Work until `stop` or, with `drain`, until all that is on the topics now is committed.

        A broker that is unreachable at the start is an error. Later, it is waited for.
        """
        stop, settings = stop or threading.Event(), self.config.kafka
        with connect(settings) as client:
            topics = ensure_topics(client)
            log.info("Connected", kafka=settings.bootstrap_servers, client=client.name)
            compile_all(self.config)  # before joining, since the group would wait for it
            inputs = [
                partition
                for stream in ("readings", "feedback")
                for partition in partitions_of(settings.topic(stream), topics[stream])
            ]
            goal = client.offsets(inputs, "stable") if drain else None
        while not stop.is_set():
            self.metrics.beat()
            try:
                with connect(settings) as client:
                    self._take_part(client, stop, goal)
                return
            except BrokerError as error:
                log.warning("Starting again from what is committed", reason=str(error))
                self.metrics.add(Counter(reconnects=1))
            finally:
                self._held = {}
            gc.collect()  # the error's traceback holds all of the dropped state in a cycle
            stop.wait(RETRY_SECONDS)

    def _take_part(
        self, client: Client, stop: threading.Event, goal: dict[Partition, int] | None
    ) -> None:
        settings = self.config.kafka
        ensure_topics(client)
        with client.join(settings.prefix, settings.topic("readings")) as membership:
            while not stop.is_set():
                self.metrics.beat()  # a join lasts for as long as the broker is away
                if not membership.poll():
                    continue
                with suppress(Interrupted), Lease(client, membership, stop) as lease:
                    try:
                        self._work(lease, stop, goal)
                        return
                    finally:
                        self._held, self.metrics.ready = lease.shards, False

    def _work(self, lease: Lease, stop: threading.Event, goal: dict[Partition, int] | None) -> None:
        with lease.client.reader() as reader, Saver(lease) as saver:
            if due := recover(self.config, lease, reader, self._held):
                saver.save(due, reopen=True)
            shift = Shift(lease, reader, saver, self.metrics, silences=goal is None)
            shift.commit()
            self._report(lease)
            drained = _drained(lease, shift, goal) if goal is not None else lambda: False
            try:
                while not drained():
                    lease.check()
                    shift.step()
                    self.metrics.beat()
            except Interrupted:
                if not stop.is_set():
                    raise
            shift.finish()

    def _report(self, lease: Lease) -> None:
        seconds, turbines = time.monotonic() - lease.began, sum(map(len, lease.shards.values()))
        self.metrics.restore.set(seconds)
        self.metrics.partitions.set(len(lease.shards))
        self.metrics.turbines.set(turbines)
        self.metrics.ready = True
        log.info(
            "Judging" if lease.shards else "Standing by: there are more workers than partitions",
            partitions=sorted(lease.shards),
            turbines=turbines,
            restore_seconds=round(seconds, 2),
        )


def _drained(lease: Lease, shift: Shift, goal: dict[Partition, int]) -> Callable[[], bool]:
    """A worker stays until the others are done too, in case it has to take over from one."""
    readings = lease.settings.topic("readings")
    others = [p for p in goal if p.topic == readings and p not in lease.partitions and goal[p]]
    looked = 0.0

    def drained() -> bool:
        nonlocal looked
        if not shift.has_read(goal) or time.monotonic() - looked < DRAIN_SECONDS:
            return False
        shift.commit()
        if not others:
            return True
        with lease.client.bookmarks(lease.settings.prefix) as bookmarks:
            marks = bookmarks.get(others)
        looked = time.monotonic()
        return all(p in marks and marks[p].offset >= goal[p] for p in others)

    return drained


def compile_all(config: Config) -> None:
    compile_kernels(config)
    batch = wire.Decoder(config.channels).decode([], [], keys_required=False).batch
    Silence(config.kafka.silence_after).hear(batch)
    HealthPicker().pick(Monitor(config).process(batch), 0.0)
