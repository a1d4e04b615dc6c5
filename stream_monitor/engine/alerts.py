"""Alerts as JSON, written column by column so that a storm of them stays cheap."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from stream_monitor.compiled import Array, kernel, loop
from stream_monitor.config import Config
from stream_monitor.engine.arrays import Arrays
from stream_monitor.events import ReadingBatch
from stream_monitor.events.times import SECOND

POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly
WORD = 8  # bytes
MOST_BLAMED = 4
MOST_SCORE = 999.0  # no finite residual comes near it
STANDS_OUT = 2.5  # spreads, or a score, from which a sensor is named after the first


def blamed(sheet: Arrays, at: Array) -> Array:
    """For each of these readings, the sensors most to blame, padded with -1."""
    return _rank(at, sheet["sensors"], sheet["evidence"], sheet["standard"], sheet["residuals"])


@kernel
def _rank(at: Array, sensors: Array, evidence: Array, standard: Array, residuals: Array) -> Array:
    ranked = np.empty((len(at), min(MOST_BLAMED, len(sensors))), np.int64)
    blame = np.empty(len(sensors))
    for a, i in enumerate(at):
        for s in range(len(sensors)):
            harmful = not np.isnan(residuals[i, s]) and standard[i, s] * sensors[s].harm >= 0
            blame[s] = max(evidence[i, s], min(abs(standard[i, s]), 3.0) if harmful else 0.0)
            blame[s] += 1e-6 * abs(standard[i, s]) if harmful else 0.0
        for place in range(ranked.shape[1]):
            worst = 0
            for s in range(len(sensors)):
                worst = s if blame[s] > blame[worst] else worst
            ranked[a, place] = worst if place == 0 or blame[worst] >= STANDS_OUT else -1
            blame[worst] = -1.0
    return ranked


def encode(config: Config, batch: ReadingBatch, sheet: Arrays, readings: Array) -> bytes:
    """JSON Lines of `events.Alert` for these readings of the batch."""
    at = sheet["place"][readings].astype(np.int64)
    time, marks, scores, values = (
        sheet[name].take(at, axis=0) for name in ("time", "incident", "detector_scores", "values")
    )
    text, ranked = _Text(), blamed(sheet, at)
    turbines, turbine = np.unique(batch.turbine[readings], return_inverse=True)
    ids = text.words([_quoted(batch.turbine_ids[t])[:-1] for t in turbines.tolist()])[turbine]
    times, when = np.unique(time, return_inverse=True)  # a fleet shares them
    in_incident, numbers = marks["incident"] != 0, text.numbers(values)
    columns: list[Any] = [
        *('{"schema_version":1,"alert_id":', ids, ":", text.numbers(times // SECOND)[when]),
        *("-r", text.numbers(sheet["serial"][at]), '","turbine_id":', ids, '","timestamp":'),
        *(text.numbers(times.astype("datetime64[us]"), unquote=True)[when], 'Z","score":'),
        text.scores(sheet["score"][at]),
        text.words([f',"severity":"{s}","incident_id":' for s in ("warning", "critical")])[
            sheet["critical"][at].view(np.uint8)
        ],
        np.where(in_incident, ids, text.words(["null"])),
        *text.only(in_incident, ":", text.numbers(marks["opened"] // SECOND * in_incident), "-m"),
        *text.only(in_incident, text.numbers(marks["incident"]), '"'),
    ]
    votes = text.words([',"vote":false}', ',"vote":true}'])[
        (scores >= np.float32(config.detection.threshold)).view(np.uint8)
    ]
    opinions = text.scores(scores)
    for d, name in enumerate(config.detection.detectors):
        lead = "," if d else ',"detectors":{'
        columns += [f'{lead}{_quoted(name)}:{{"score":', opinions[:, d], votes[:, d]]
    names = text.words([f'{{"name":{_quoted(name)},"observed":' for name in config.sensors])
    units = text.words([f',"unit":{_quoted(sensor.unit)}}}' for sensor in config.sensors.values()])
    columns.append('},"sensors":[')
    for place, s in enumerate(ranked.T):
        if (named := s >= 0).any():
            expected = np.zeros(len(at), np.int64)
            expected[named] = text.numbers(significant(sheet["expected"][at[named], s[named]]))
            observed = numbers[np.arange(len(at)), s]
            parts = "," * (place > 0), names[s], observed, ',"expected":', expected, units[s]
            columns += text.only(named, *parts)
    for c, name in enumerate(config.channels):
        lead = "," if c else '],"reading":{'
        columns += [f"{lead}{_quoted(name)}:", numbers[:, c]]
    return text.join([*columns, "}}\n"], len(at))


def _quoted(word: str) -> str:
    return msgspec.json.encode(word).decode()


def significant(values: Array) -> Array:
    """Seven digits, as in incident events."""
    scale = POWERS[-1 - np.searchsorted(POWERS[1:] / 1e16, abs(values), "right")]
    rounded: Array = np.rint(values * scale) / scale
    return rounded


class _Text:
    """A pool of pieces of text. A column is an array of their numbers; piece 0 is empty."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._bounds = [np.zeros((1, 2), np.int64)]
        self._size, self._count = 0, 1

    def words(self, words: Sequence[str]) -> Array:
        encoded = [word.encode() for word in words]
        stops = np.cumsum([len(word) for word in encoded])
        return self._add(b"".join(encoded), np.stack([np.append(0, stops[:-1]), stops], axis=1))

    def numbers(self, values: Array, unquote: bool = False) -> Array:
        """A piece for each value, as msgspec writes it. `unquote` drops a closing quote."""
        listed = msgspec.json.encode(values.ravel().tolist())
        bounds = _items(np.frombuffer(listed, np.uint8), values.size)
        bounds[:, 1] -= unquote
        return self._add(listed, bounds).reshape(values.shape)

    def scores(self, scores: Array) -> Array:
        """The same to two decimals. There are few of those, so each is written once."""
        codes = np.nan_to_num(np.rint(scores.clip(0, MOST_SCORE) * np.float64(100)) + 1).astype(int)
        pieces = np.bincount(codes.ravel())
        used = np.flatnonzero(pieces)
        pieces[used] = self.numbers(np.where(used > 0, (used - 1) / 100, np.nan))
        written: Array = pieces[codes]
        return written

    def only(self, where: Array, *columns: str | Array) -> list[Array]:
        return [self._column(column) * where for column in columns]

    def join(self, columns: list[str | Array], rows: int) -> bytes:
        pieces = np.empty((len(columns), rows), np.uint32)
        for k, column in enumerate(columns):
            pieces[k] = self._column(column)
        pool, bounds = bytearray().join([*self._chunks, bytes(WORD)]), np.concatenate(self._bounds)
        size = _size(bounds, pieces)
        text = np.empty(size + WORD, np.uint8)
        _concatenate(_words(pool), bounds, pieces, _words(text))
        return text[:size].tobytes()

    def _column(self, column: str | Array) -> Array:
        if not isinstance(column, str):
            return column
        encoded = column.encode()
        return self._add(encoded, np.array([[0, len(encoded)]]))

    def _add(self, chunk: bytes, bounds: Array) -> Array:
        self._chunks.append(chunk)
        self._bounds.append(bounds + self._size)
        self._size += len(chunk)
        self._count += len(bounds)
        return np.arange(self._count - len(bounds), self._count)


@kernel
def _items(listed: Array, count: int) -> Array:
    """Where each item of a JSON list of numbers or times starts and stops."""
    bounds, item = np.empty((count, 2), np.int64), 0
    for at in range(1, len(listed) - 1):
        bounds[item, 1] = at
        item += listed[at] == ord(",")
    bounds[count - 1, 1] = len(listed) - 1
    for item in range(count):
        bounds[item, 0] = bounds[item - 1, 1] + 1 if item else 1
    return bounds


def _words(text: bytearray | Array) -> Array:
    """The text as a word at every byte, so that it is copied eight bytes at a time."""
    return np.ndarray(len(text) - WORD + 1, np.uint64, text, strides=(1,))


@loop
def _size(bounds: Array, pieces: Array) -> int:
    size = 0
    for k in range(len(pieces)):
        for row in range(pieces.shape[1]):
            size += bounds[pieces[k, row], 1] - bounds[pieces[k, row], 0]
    return size


@loop
def _concatenate(pool: Array, bounds: Array, pieces: Array, text: Array) -> None:
    at = 0
    for row in range(pieces.shape[1]):
        for k in range(len(pieces)):
            start, stop = bounds[pieces[k, row], 0], bounds[pieces[k, row], 1]
            while start < stop:  # the next piece overwrites any excess
                text[np.uint64(at)] = pool[np.uint64(start)]
                at, start = at + WORD, start + WORD
            at -= start - stop
