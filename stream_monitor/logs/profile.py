"""What a whole log looks like, from one pass in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_monitor.events.times import SECOND
from stream_monitor.logs.log import Chunk

_KEPT_ROWS = 20_000


@dataclass(frozen=True)
class Profile:
    values: dict[str, NDArray[np.float64]]
    """For each channel, the same rows, drawn evenly from the whole log."""
    totals: set[str]
    """Channels that grow and never fall, such as energy or running hours."""
    turbines: int
    readings: int
    """Of the typical turbine."""
    cadence: float
    """The usual seconds between a turbine's readings; 0 if there are not two."""

    def finite(self, channel: str) -> NDArray[np.float64]:
        values = self.values[channel]
        return values[np.isfinite(values)]


def profile(chunks: Iterable[Chunk], channels: Sequence[str]) -> Profile:
    random = np.random.default_rng(0)  # every nth row could be the same turbine or hour each time
    kept, lots = np.empty((0, len(channels))), np.empty(0)
    counts, cadences = Counter[str](), []
    rises, falls = np.zeros((2, len(channels)), np.int64)
    steps = 0
    for batch in (chunk.batch for chunk in chunks if len(chunk.batch)):
        counts.update(
            dict(zip(batch.turbine_ids, np.bincount(batch.turbine).tolist(), strict=True))
        )
        some = batch[np.argsort(batch.turbine, kind="stable")[:_KEPT_ROWS]]
        same = np.diff(some.turbine) == 0
        changes, gaps = np.diff(some.values, axis=0)[same], np.diff(some.time)[same]
        rises += (changes > 0).sum(axis=0)
        falls += (changes < 0).sum(axis=0)
        steps += len(changes)
        cadences += [np.median(gaps[gaps > 0])] if (gaps > 0).any() else []
        kept = np.concatenate([kept, batch.values])
        lots = np.concatenate([lots, random.random(len(batch))])
        if len(lots) > _KEPT_ROWS:
            drawn = np.sort(np.argpartition(lots, _KEPT_ROWS)[:_KEPT_ROWS])
            kept, lots = kept[drawn], lots[drawn]
    grows = (rises > max(steps / 10, 20)) & (1000 * falls < rises)
    return Profile(
        dict(zip(channels, kept.T, strict=True)),
        {channel for channel, total in zip(channels, grows, strict=True) if total},
        len(counts),
        int(np.median(list(counts.values()))),
        float(np.median(cadences or 0)) / SECOND,
    )
