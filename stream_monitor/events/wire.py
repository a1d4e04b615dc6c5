"""Readings as Kafka records: JSON, keyed by turbine id.

Each record is decoded by itself, so a bad one cannot disturb its neighbours. Clean records take one
msgspec call each, and all else is done a column at a time. The rest take a slower, forgiving path.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate, chain, compress, count, repeat
from operator import attrgetter, floordiv, sub
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_monitor.config.limits import MAX_ID_LENGTH, MAX_RECORD_BYTES
from stream_monitor.events.batch import ReadingBatch
from stream_monitor.events.times import EPOCH, MICROSECOND, SECOND, to_microseconds

MAX_DEPTH = 200  # a stated limit, so that the verdict does not depend on the caller's stack
FIRST_YEAR, LAST_YEAR = 1900, 2199
MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, as milliseconds 1973

_EARLIEST = to_microseconds(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC))
_LATEST = to_microseconds(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_TurbineId = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]


@dataclass(frozen=True)
class Decoded:
    """What a list of records held. A record is used whole or rejected whole."""

    batch: ReadingBatch
    record: NDArray[np.int64]
    """For each reading, the index of its record."""
    rejects: list[tuple[int, str]]
    """The index of each rejected record, in order, with the reason."""
    bad_values: int
    """Values that were not finite numbers, and so count as missing."""


class _Unusable(Exception):
    """The reason that a record is rejected."""


class Decoder:
    """Turns records into a batch with these channels. Other fields are ignored."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = tuple(channels)
        self._reading = reading = _reading_type(self._channels)
        self._columns = [attrgetter(field) for field in reading.__struct_fields__]
        # With names that msgspec cannot match, nothing passes, and all takes the forgiving path.
        array = GenericAlias(list, reading)
        wanted = reading | array if _names_are_plain(self._channels) else _Unusable
        self._strict = msgspec.json.Decoder(wanted).decode

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        keys_required: bool = False,
    ) -> Decoded:
        """`keys_required` is for a topic of several partitions, where keys keep the order."""
        rejects: dict[int, str] = {}
        readings, record = self._parse(values, rejects)
        ids = list(map(str, map(self._columns[0], readings)))
        time = _times(list(map(self._columns[1], readings)))
        for i in record[~((time >= _EARLIEST) & (time < _LATEST))].tolist():
            rejects[i] = (
                f"timestamp is not in the years {FIRST_YEAR} to {LAST_YEAR}; "
                "a number must be epoch seconds or milliseconds"
            )
        _check_keys(ids, record.tolist(), keys, keys_required, rejects)
        if rejects:
            keep = ~np.isin(record, list(rejects))
            readings, ids = list(compress(readings, keep)), list(compress(ids, keep))
            record, time = record[keep], time[keep]

        table = np.empty((len(readings), len(self._channels)))
        for column, value_of in enumerate(self._columns[2:]):
            table[:, column] = np.fromiter(map(value_of, readings), np.float64, len(readings))
        bad = np.isinf(table)
        table[bad] = np.nan
        index = dict(zip(dict.fromkeys(ids), count()))
        turbine = np.fromiter(map(index.__getitem__, ids), np.int64, len(ids))
        batch = ReadingBatch(list(index), turbine, time.astype(np.int64), table)
        return Decoded(batch, record, sorted(rejects.items()), int(bad.sum()))

    def _parse(
        self, values: Sequence[bytes | None], rejects: dict[int, str]
    ) -> tuple[list[Any], NDArray[np.int64]]:
        """All readings, and the record that each came from."""
        screened: Sequence[Any] = values
        if max(map(len, filter(None, values)), default=0) > 2 * MAX_DEPTH:
            screened = [None if value and _excess(value) else value for value in values]
        parsed: list[Any] = []
        waiting = iter(screened)
        while len(parsed) < len(values):
            try:
                parsed.extend(map(self._strict, waiting))
            except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
                try:
                    parsed.append(self._forgiving(values[len(parsed)]))
                except _Unusable as reason:
                    rejects[len(parsed)] = str(reason)
                    parsed.append([])
        if set(map(type, parsed)) <= {self._reading}:
            return parsed, np.arange(len(parsed))
        groups = [[item] if type(item) is self._reading else item for item in parsed]
        sizes = np.fromiter(map(len, groups), np.int64, len(groups))
        for i in np.flatnonzero(sizes == 0).tolist():
            rejects.setdefault(i, "the array holds no readings")
        return list(chain.from_iterable(groups)), np.repeat(np.arange(len(groups)), sizes)

    def _forgiving(self, value: bytes | None) -> list[Any]:
        if not value:
            raise _Unusable("the record is empty")
        if reason := _excess(value):
            raise _Unusable(reason)
        try:
            # Unlike msgspec, this takes NaN and 1e999, which many producers write.
            content = json.loads(value, parse_int=lambda n: int(n) if len(n) < 300 else math.inf)
        except (ValueError, RecursionError) as error:
            raise _Unusable(f"malformed JSON: {error}") from None
        if not isinstance(content, list):
            return [self._salvage(content)]
        readings = []
        for number, item in enumerate(content, 1):
            try:
                readings.append(self._salvage(item))
            except _Unusable as reason:
                raise _Unusable(f"reading {number} of the array: {reason}") from None
        return readings

    def _salvage(self, item: object) -> Any:
        if not isinstance(item, dict):
            raise _Unusable("a reading must be a JSON object")
        numbers = map(_number, map(item.get, self._channels))
        return self._reading(_id(item.get("turbine_id")), _stamp(item.get("timestamp")), *numbers)


def encode(
    batch: ReadingBatch, channels: Sequence[str], per_record: int = 1
) -> tuple[list[bytes], list[bytes]]:
    """The keys and values of a batch's records. A missing value is null.

    With `per_record` above 1, a record is an array of up to that many readings of one turbine.
    """
    rows = batch.turbine.tolist()
    ids = map(batch.turbine_ids.__getitem__, rows)
    times = map(EPOCH.__add__, batch.time.astype("timedelta64[us]").tolist())
    columns: list[Iterable[object]] = [ids, times, *batch.values.T.tolist()]
    names = ("turbine_id", "timestamp", *channels)
    readings: Iterable[object] = (
        map(_reading_type(tuple(channels)), *columns)
        if _names_are_plain(channels)
        else (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    )
    if per_record > 1:
        longest = len(msgspec.json.encode(names)) + 32 * len(names) + 6 * MAX_ID_LENGTH
        room = max(1, min(per_record, MAX_RECORD_BYTES // 2 // longest))
        rows, readings = _pack(rows, readings, room)
    keys = map(str.encode, map(batch.turbine_ids.__getitem__, rows))
    return list(keys), list(map(msgspec.json.Encoder().encode, readings))


def _pack(rows: list[int], readings: Iterable[object], room: int) -> tuple[list[int], list[object]]:
    owners: list[int] = []
    arrays: list[object] = []
    filling: dict[int, list[object]] = {}
    for row, reading in zip(rows, readings, strict=True):
        array = filling.get(row)
        if array is None or len(array) == room:
            array = filling[row] = []
            owners.append(row)
            arrays.append(array)
        array.append(reading)
    return owners, arrays


def _names_are_plain(channels: Sequence[str]) -> bool:
    """Whether msgspec can match them: it takes no name that JSON has to escape."""
    return not re.search(r'["\\\x00-\x1f]', "".join(channels))


@lru_cache(maxsize=16)
def _reading_type(channels: tuple[str, ...]) -> Any:
    fields = {f"channel{i}": name for i, name in enumerate(channels)}
    return msgspec.defstruct(
        "Reading",
        [
            ("turbine_id", _TurbineId | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]),
            ("timestamp", datetime | float),
            *((field, float | None, math.nan) for field in fields),
        ],
        rename=fields if _names_are_plain(channels) else None,
        gc=False,
    )


def _excess(value: bytes) -> str | None:
    if len(value) > MAX_RECORD_BYTES:
        return f"oversized: {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}"
    outline = value.translate(None, _NOT_STRUCTURE).replace(b'""', b"").replace(b"{}", b"")
    if len(outline) > MAX_DEPTH:  # flat readings leave almost nothing
        brackets = _STRING.sub(b"", value).translate(None, _NOT_STRUCTURE)
        if max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > MAX_DEPTH:
            return f"too deeply nested: the limit is {MAX_DEPTH} levels"
    return None


def _id(value: object) -> str:
    if value is None or value == "":
        raise _Unusable("turbine_id is missing")
    if type(value) not in (str, int) or re.search("[\ud800-\udfff]", str(value)):
        raise _Unusable("turbine_id must be text or a whole number")
    if len(str(value)) > MAX_ID_LENGTH:
        raise _Unusable(f"turbine_id is longer than {MAX_ID_LENGTH} characters")
    return str(value)


def _stamp(value: object) -> datetime | float:
    if value is None:
        raise _Unusable("timestamp is missing")
    if math.isfinite(epoch := _number(value)):
        return epoch
    try:
        return msgspec.convert(value, datetime)
    except (ValueError, msgspec.ValidationError):
        raise _Unusable("timestamp must be RFC 3339, or epoch seconds or milliseconds") from None


def _number(value: Any) -> float:
    """NaN if absent, and infinite if bad, so that bad values can be counted."""
    if value is None:
        return math.nan
    try:
        number = math.inf if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return math.inf
    return math.inf if math.isnan(number) else number


def _times(stamps: list[Any]) -> NDArray[np.float64]:
    """Microseconds, which a float holds exactly for every year that is allowed."""
    try:
        since = map(floordiv, map(sub, stamps, repeat(EPOCH)), repeat(MICROSECOND))
        return np.fromiter(since, np.float64, len(stamps))
    except TypeError:  # some are numbers, or have no zone
        return np.rint(np.fromiter(map(_microseconds, stamps), np.float64, len(stamps)))


def _microseconds(stamp: datetime | float) -> float:
    if isinstance(stamp, datetime):
        return to_microseconds(stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC))
    return stamp * (SECOND if abs(stamp) < MILLISECONDS_FROM else SECOND // 1000)


def _check_keys(
    ids: list[str],
    records: list[int],
    keys: Sequence[bytes | None],
    required: bool,
    rejects: dict[int, str],
) -> None:
    wanted = list(map(str.encode, ids))
    if wanted == list(map(keys.__getitem__, records)):
        return
    owners: dict[int, bytes] = {}
    for i, turbine in zip(records, wanted, strict=True):
        if owners.setdefault(i, turbine) != turbine:
            rejects[i] = "the array holds readings of several turbines; send a record for each"
        elif keys[i] and keys[i] != turbine:
            rejects.setdefault(i, "the record's key is not its turbine_id")
        elif required and not keys[i]:
            rejects.setdefault(i, "no key, on a topic of several partitions; key it by turbine_id")
