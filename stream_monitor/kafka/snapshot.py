"""The stored form of a partition's state: a manifest, and plain arrays in compressed chunks."""

import io
import struct
from collections.abc import Mapping

import msgspec
import numpy as np
import zstandard
from crc32c import crc32c
from msgspec import Struct, field
from numpy.lib import format as npy
from pydantic import ValidationError

from stream_monitor.config import Config
from stream_monitor.engine import State
from stream_monitor.errors import MonitorError
from stream_monitor.events import Feedback

VERSION = 1
MANIFEST_KEY = b"manifest"
CHUNK_BYTES = 900_000  # under the broker's default limit on a record

_MAGIC = b"SMST"
_HEADER = struct.Struct(">4sHI")  # magic, version, checksum of the rest


class StateError(MonitorError):
    """Stored state cannot be used as it is. Nothing has been written over it."""


class Snapshot(Struct, kw_only=True):
    """Describes the arrays, as they stood before one offset of the readings."""

    offset: int
    config: str
    """The settings that they were learned under, from `learning_config`."""
    turbines: int
    taken: float
    """Seconds since 1970."""
    slot: int
    """Snapshots take turns between two sets of keys, so a half-written one spoils nothing."""
    first: int = 0
    """No chunk lies before this offset of the state topic."""
    chunks: int = 0
    size: int = 0
    checksum: int = 0

    def key(self, chunk: int) -> bytes:
        return f"chunk/{self.slot}/{chunk}".encode()


class Applied(Struct):
    """A verdict, and the offset of the readings before which it took effect."""

    offset: int
    feedback: Feedback


class Silences(Struct, kw_only=True):
    """Open silence incidents. Turbines are given by their row in the snapshot and its replay."""

    open: list[int] = []
    dismissed: list[int] = []
    feed: tuple[int, int] | None = None
    """When the whole feed's silence began, and when it was reported."""


class Manifest(Struct, kw_only=True):
    """The latest snapshot, and all since then that a replay of the readings would not tell."""

    partitions: int
    topic_id: str
    snapshot: Snapshot | None = None
    committed: int = 0
    """Readings before this offset have had their alerts published."""
    verdicts: list[Applied] = []
    feedback_offsets: dict[int, int] = {}
    feedback_ids: list[str] = []
    """The latest, so that a verdict which is sent twice counts once."""
    silences: Silences = field(default_factory=Silences)
    capacity: int | None = None
    """Set once a turbine was turned away, so that a replay turns away the same ones."""
    warm: bool = False
    """Turbines were placed here by `state`, rather than by their readings."""


class _Contents(Struct):
    turbine_ids: list[str]
    layout: dict[str, list[str]]
    arrays: list[str]


def learning_config(config: Config) -> str:
    """All that the engine's output depends on, which leaves out every address and secret."""
    return config.model_dump_json(exclude={"logs", "kafka", "console"})


def config_of(snapshot: Snapshot) -> Config:
    try:
        return Config.model_validate_json(snapshot.config)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise StateError(f"has settings that this release cannot use ({where})") from error


def encode_manifest(manifest: Manifest) -> bytes:
    body = zstandard.compress(msgspec.json.encode(manifest))
    return _HEADER.pack(_MAGIC, VERSION, crc32c(body)) + body


def decode_manifest(record: bytes) -> Manifest:
    if len(record) < _HEADER.size or not record.startswith(_MAGIC):
        raise StateError("is damaged (its manifest is not one)")
    _, version, checksum = _HEADER.unpack_from(record)
    if version > VERSION:
        raise StateError(
            f"has format {version}, from a newer release; this one reads up to {VERSION}"
        )
    body = record[_HEADER.size :]
    if version < 1 or crc32c(body) != checksum:
        raise StateError("is damaged (its manifest fails the checksum)")
    try:
        return msgspec.json.decode(zstandard.decompress(body), type=Manifest)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise StateError(f"is damaged ({error})") from error


def encode_state(state: State, snapshot: Snapshot) -> dict[bytes, bytes]:
    """The chunks by key: a list of contents, then each array as .npy. Completes `snapshot`."""
    packed = io.BytesIO()
    contents = msgspec.json.encode(_Contents(state.turbine_ids, state.layout, list(state.arrays)))
    with zstandard.ZstdCompressor(level=1).stream_writer(packed, closefd=False) as stream:
        for array in (np.frombuffer(contents, np.uint8), *state.arrays.values()):
            npy.write_array(stream, array, allow_pickle=False)
    whole = packed.getbuffer()
    starts = range(0, len(whole), CHUNK_BYTES)
    snapshot.chunks, snapshot.size, snapshot.checksum = len(starts), len(whole), crc32c(whole)
    return {snapshot.key(n): bytes(whole[at : at + CHUNK_BYTES]) for n, at in enumerate(starts)}


def decode_state(records: Mapping[bytes | None, bytes | None], snapshot: Snapshot) -> State:
    chunks = [records.get(snapshot.key(n)) or b"" for n in range(snapshot.chunks)]
    if not all(chunks):
        raise StateError(f"is damaged (chunk {chunks.index(b'')} of its snapshot is missing)")
    whole = b"".join(chunks)
    if len(whole) != snapshot.size or crc32c(whole) != snapshot.checksum:
        raise StateError("is damaged (its snapshot fails the checksum)")
    try:
        with zstandard.ZstdDecompressor().stream_reader(whole) as stream:
            listing = npy.read_array(stream, allow_pickle=False).tobytes()
            contents = msgspec.json.decode(listing, type=_Contents)
            arrays = {name: npy.read_array(stream, allow_pickle=False) for name in contents.arrays}
    except (ValueError, zstandard.ZstdError, msgspec.DecodeError) as error:
        raise StateError(f"is damaged ({error})") from error
    return State(contents.turbine_ids, arrays, contents.layout)
