"""All that the rest of the package asks of a Kafka client.

Every call ends in bounded time, and fails with BrokerError or RefusedError.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

from stream_monitor.config.kafka import Kafka
from stream_monitor.errors import MonitorError

CONNECT_SECONDS = 5
CALL_SECONDS = 20
TRANSACTION_SECONDS = 30  # a dead worker's transaction is fenced long before this
DELIVERY_SECONDS = 120  # a plain producer rides out a broker's restart
POLL_GAP_SECONDS = 120  # a member that is not polled for this long loses its partitions
FETCH_WAIT_MS = 50  # a fetch that waits on an idle partition holds up the busy ones
FETCH_BYTES = 8 << 20  # with POLL_RECORDS, bounds a batch and so the memory of an alert storm
POLL_RECORDS = 50_000
BATCH_BYTES = 900_000  # under the broker's default limit


class BrokerError(MonitorError):
    """A call failed, and may work on a new connection."""


class RefusedError(MonitorError):
    """A call failed, and trying again will not help."""


class Partition(NamedTuple):
    topic: str
    number: int


class Topic(NamedTuple):
    partitions: int
    id: str
    """Differs after the topic is deleted and made again."""


class Mark(NamedTuple):
    """A group's committed offset."""

    offset: int
    note: str = ""


class Records(NamedTuple):
    """Consecutive records of one partition, as columns. Never empty."""

    partition: Partition
    offsets: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]
    times: list[float]
    """Timestamps, in seconds since 1970. Only the first, unless the reader is timed."""

    def cut(self, start: int, stop: int) -> "Records":
        rows = slice(start, stop)
        columns = self.offsets[rows], self.keys[rows], self.values[rows], self.times[rows]
        return Records(self.partition, *columns)


class Assignment(NamedTuple):
    partitions: list[int]
    proof: object
    """The group's generation when they were assigned. The broker refuses a stale one."""


class Closing(ABC):
    @abstractmethod
    def close(self) -> None:
        """Let go of connections. Never fails."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Reader(Closing):
    """Reads committed records from the partitions it is told to."""

    @abstractmethod
    def assign(self, starts: Mapping[Partition, int]) -> None: ...

    @abstractmethod
    def poll(self, seconds: float) -> list[Records]:
        """What has arrived, waiting only if nothing has. An expired offset is a BrokerError."""

    @abstractmethod
    def positions(self) -> dict[Partition, int]:
        """The next offsets to read. They also move past transaction markers."""


class Bookmarks(Closing):
    """A group's committed offsets, for a caller that need not be a member."""

    @abstractmethod
    def get(self, partitions: Collection[Partition]) -> dict[Partition, Mark]: ...

    @abstractmethod
    def put(self, marks: Mapping[Partition, Mark]) -> None: ...


class Membership(Closing):
    """A place in a consumer group. It shares out one topic's partitions and reads nothing."""

    assignment: Assignment | None = None

    @abstractmethod
    def poll(self) -> Assignment | None:
        """Follow rebalances: None during one, then a new object. Waits briefly only during one."""


class Producer(Closing):
    """Sends records in order and without repeats. They are stamped with the time of sending."""

    @abstractmethod
    def send(self, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        """Queue (partition, key, value) triples, in bounded memory."""

    @abstractmethod
    def flush(self) -> None:
        """Wait until all that was sent is stored."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def commit(self, marks: Mapping[Partition, Mark], assignment: Assignment) -> None:
        """Commit the transaction with these offsets. After a failure, only `close` is left."""


class Client(Closing):
    """A cluster: its topics, and the makers of the other parts."""

    name: str

    def __init__(self, settings: Kafka) -> None:
        self.settings = settings

    @abstractmethod
    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        """Those of these topics that exist."""

    @abstractmethod
    def create_topic(self, name: str, partitions: int, options: Mapping[str, str]) -> None:
        """Create it with the broker's default replication, unless someone else just has."""

    @abstractmethod
    def grow_topic(self, name: str, partitions: int) -> None: ...

    @abstractmethod
    def delete(self, topics: Sequence[str], group: str) -> None:
        """Delete these topics, and the group if it exists and is empty."""

    @abstractmethod
    def offsets(
        self, partitions: Collection[Partition], edge: Literal["first", "stable", "end"]
    ) -> dict[Partition, int]:
        """The `stable` edge is the end, or the start of a transaction that is still open."""

    @abstractmethod
    def reader(self, *, timed: bool = False) -> Reader: ...

    @abstractmethod
    def bookmarks(self, group: str, *, settled: bool = False) -> Bookmarks:
        """With `settled`, `get` waits for transactions that hold offsets to end."""

    @abstractmethod
    def join(self, group: str, topic: str) -> Membership: ...

    @abstractmethod
    def producer(self, transactional_id: str | None = None) -> Producer:
        """Making one with an id aborts and fences the last producer that had the id."""

    def unreachable(self, detail: str) -> BrokerError:
        return BrokerError(
            f"Cannot reach Kafka at {self.settings.bootstrap_servers} ({detail}). "
            "Check that it is running, and check --kafka and kafka.security."
        )
