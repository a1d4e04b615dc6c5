"""Writing snapshots to the state topic."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from stream_monitor.engine import State
from stream_monitor.kafka.clients.port import Closing
from stream_monitor.kafka.lease import Lease
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.snapshot import encode_state

REPLAY_READINGS = 400_000  # a worker that takes over the whole fleet replays these in seconds
YOUNGEST, OLDEST = 5, 600  # seconds; the second keeps a replay well inside the topic's retention
REST = 5  # times a snapshot's own cost before the next, so a backlog is still cleared quickly
LIVE_CHUNKS, BULK_CHUNKS = 2, 16  # in one transaction, which alerts may be waiting on


class _Draft:
    """A snapshot on its way out. It counts only once its manifest is committed."""

    def __init__(self, lease: Lease, shard: Shard, pool: ThreadPoolExecutor) -> None:
        self._lease, self._shard = lease, shard
        self._readings, self._verdicts = shard.unsaved, len(shard.manifest.verdicts)
        partition = lease.partition("state", shard.partition.number)
        first = lease.client.offsets([partition], "end")[partition]
        began = time.thread_time()
        self._snapshot, state = shard.snapshot()
        self._snapshot.first = first
        self.cost = time.thread_time() - began
        self.chunks = pool.submit(self._encode, state)

    def _encode(self, state: State) -> list[tuple[int, bytes, bytes]]:
        began, number = time.thread_time(), self._shard.partition.number
        chunks = [(number, *chunk) for chunk in encode_state(state, self._snapshot).items()]
        self.cost += time.thread_time() - began
        return chunks

    def send(self, count: int) -> bool:
        """Add some chunks to the open transaction. Returns whether they were the last."""
        chunks = self.chunks.result()
        self._lease.send("state", chunks[:count])
        del chunks[:count]
        return not chunks

    def finish(self, *, reopen: bool = False) -> None:
        """Have the next commit put it in place of the stored snapshot."""
        shard = self._shard
        shard.manifest.snapshot, shard.amended = self._snapshot, True
        shard.unsaved -= self._readings
        del shard.manifest.verdicts[: self._verdicts]
        if reopen:
            shard.manifest.capacity = None


class Saver(Closing):
    """Saves one shard at a time, compressing on another thread while judging goes on."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._pool = ThreadPoolExecutor(1)
        self._draft: _Draft | None = None
        self._rested = 0.0

    def step(self, *, behind: bool) -> None:
        """Start a snapshot if one is due, or add to the open transaction. The caller commits."""
        if self._draft is None:
            if time.monotonic() > self._rested and (due := self._due()):
                self._draft = _Draft(self._lease, max(due, key=lambda s: s.unsaved), self._pool)
        elif self._draft.chunks.done() and self._draft.send(BULK_CHUNKS if behind else LIVE_CHUNKS):
            self._draft.finish()
            self._rested = time.monotonic() + REST * self._draft.cost
            self._draft = None

    def _due(self) -> list[Shard]:
        due = []
        for shard in self._lease.shards.values():
            if stale(shard) and shard.manifest.snapshot:
                age = abs(time.time() - shard.manifest.snapshot.taken)
                long = shard.unsaved * shard.manifest.partitions > REPLAY_READINGS
                if age > (YOUNGEST if long else OLDEST):
                    due.append(shard)
        return due

    def save(self, shards: Iterable[Shard], *, reopen: bool = False) -> None:
        """Save these now, all or none, and commit. With `reopen` they take new turbines again."""
        self._draft, lease = None, self._lease
        drafts, sent = [], 0
        for shard in shards:
            drafts.append(draft := _Draft(lease, shard, self._pool))
            done = False
            while not done:
                done, sent = draft.send(1), sent + 1
                if sent % BULK_CHUNKS == 0:
                    lease.commit()
        for draft in drafts:
            draft.finish(reopen=reopen)
        lease.commit()

    def close(self) -> None:
        self._pool.shutdown()


def stale(shard: Shard) -> bool:
    """Whether a restore would have anything to replay."""
    stored = shard.manifest.snapshot
    return not stored or stored.offset != shard.position or bool(shard.manifest.verdicts)
