"""The console's copy of the incidents, health and feedback topics."""

import hashlib
import math
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json, msgpack

from stream_monitor.console.database import connect
from stream_monitor.console.incidents import STATE_OF_KIND, Incident, fold
from stream_monitor.errors import MonitorError
from stream_monitor.events import Feedback, Health, IncidentEvent
from stream_monitor.events.times import to_microseconds

MAX_SAMPLES = 800  # per turbine: about one a pixel in a chart
THIN_EVERY = MAX_SAMPLES // 5
MAX_CLOSED_INCIDENTS = 200_000
FADE = 20  # an outage counts towards a turbine's usual pause for a twentieth of its length

Message = IncidentEvent | Health | Feedback
Positions = Mapping[tuple[str, int], int]
Levels = tuple[float | None, float | None, float | None, float | None]

_incident = json.Decoder(Incident).decode
_bands = msgpack.Decoder(dict[str, Levels]).decode


class Sample(NamedTuple):
    time: int
    bands: dict[str, Levels]
    """Each sensor's observed, expected, low and high value."""


class Store:
    """Safe to share between threads. Reading a record again changes nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = connect(path)
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def add(
        self, messages: Iterable[tuple[Message, float]], positions: Positions | None = None
    ) -> None:
        """Keep messages, each with when it was published, and how far the topics are read."""
        with self._transaction() as db:
            for message, heard in messages:
                match message:
                    case Health():
                        self._add_health(message, heard)
                    case IncidentEvent():
                        self._add_event(message, heard)
                    case Feedback():
                        db.execute(
                            "INSERT OR IGNORE INTO feedback VALUES (?, ?, ?, ?)",
                            (message.feedback_id, message.incident_id, heard, json.encode(message)),
                        )
            db.executemany(
                "REPLACE INTO positions VALUES (?, ?, ?)",
                [(*partition, offset) for partition, offset in (positions or {}).items()],
            )

    def prune(self, retention: timedelta, now: datetime) -> None:
        """Forget what is old. An open incident stays for as long as its turbine is heard of."""
        old = {"old": now.timestamp() - retention.total_seconds(), "most": MAX_CLOSED_INCIDENTS}
        for rows in (
            "turbines WHERE heard < :old",
            "samples WHERE heard < :old",
            """incidents WHERE heard < :old
               AND (status != 'open' OR turbine_id NOT IN (SELECT turbine_id FROM turbines))""",
            """incidents WHERE rowid IN (SELECT rowid FROM incidents WHERE status != 'open'
                                         ORDER BY heard DESC LIMIT -1 OFFSET :most)""",
            """feedback WHERE heard < :old
               AND incident_id NOT IN (SELECT incident_id FROM incidents)""",
        ):
            with self._transaction() as db:
                db.execute(f"DELETE FROM {rows}", old)

    def positions(self) -> dict[tuple[str, int], int]:
        return {(t, p): offset for t, p, offset in self._rows("SELECT * FROM positions")}

    def conditions(self) -> dict[str, str]:
        """What each turbine last reported."""
        return dict(self._rows("SELECT turbine_id, condition FROM turbines"))

    def health(self, turbine_id: str) -> Health | None:
        rows = self._rows("SELECT health FROM turbines WHERE turbine_id = ?", turbine_id)
        return json.decode(rows[0][0], type=Health) if rows else None

    def samples(self, turbine_id: str) -> list[Sample]:
        query = "SELECT time, bands FROM samples WHERE turbine_id = ? ORDER BY time"
        return [Sample(time, _bands(bands)) for time, bands in self._rows(query, turbine_id)]

    def pulse(self) -> tuple[float | None, float | None]:
        """When the fleet was last heard of, and the median pause between a turbine's reports."""
        ((heard, pause),) = self._rows(
            """SELECT max(heard), (SELECT pause FROM turbines WHERE pause NOT NULL ORDER BY pause
                                   LIMIT 1 OFFSET (SELECT count(pause) / 2 FROM turbines))
               FROM turbines"""
        )
        return heard, pause

    def incident(self, incident_id: str) -> Incident | None:
        rows = self._rows("SELECT incident FROM incidents WHERE incident_id = ?", incident_id)
        return _incident(rows[0][0]) if rows else None

    def incidents(
        self, where: str = "TRUE", values: Sequence[object] = (), limit: int = -1, offset: int = 0
    ) -> list[Incident]:
        """Those that meet an SQL condition: the open ones first, then the newest."""
        query = f"""SELECT incident FROM incidents WHERE {where}
                    ORDER BY status = 'open' DESC, onset DESC, incident_id LIMIT ? OFFSET ?"""
        return [_incident(row) for (row,) in self._rows(query, *values, limit, offset)]

    def lately_over(self, limit: int) -> list[Incident]:
        """The closed incidents and re-baselines that changed last."""
        query = "SELECT incident FROM incidents WHERE status != 'open' ORDER BY heard DESC LIMIT ?"
        return [_incident(row) for (row,) in self._rows(query, limit)]

    def count(self, where: str = "TRUE", values: Sequence[object] = ()) -> int:
        return int(self._rows(f"SELECT count(*) FROM incidents WHERE {where}", *values)[0][0])

    def events(self, incident_id: str) -> list[IncidentEvent]:
        query = "SELECT event FROM events WHERE incident_id = ? ORDER BY rowid"
        return [json.decode(row, type=IncidentEvent) for (row,) in self._rows(query, incident_id)]

    def feedback(self, incident_id: str) -> dict[str, Feedback]:
        """The verdicts sent, applied or not, by their id."""
        query = "SELECT feedback_id, feedback FROM feedback WHERE incident_id = ? ORDER BY rowid"
        return {key: json.decode(row, type=Feedback) for key, row in self._rows(query, incident_id)}

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield self._db
        except sqlite3.OperationalError as error:
            raise MonitorError(
                f"The console cannot write to its store ({error}). Make room, or name another "
                "folder with --store."
            ) from error

    def _add_event(self, event: IncidentEvent, heard: float) -> None:
        encoded = json.encode(event)
        # An event that is published anew counts: judging a topic again reopens the same incidents.
        row = (event.incident_id, hashlib.sha256(b"%f" % heard + encoded).digest()[:16], encoded)
        if not self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", row).rowcount:
            return
        now = fold(self.incident(event.incident_id), event)
        words = " ".join([now.incident_id, now.summary, *(s.name for s in now.sensors)]).casefold()
        self._db.execute(
            """INSERT INTO incidents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
               ON CONFLICT DO UPDATE SET status = ?3, kind = ?4, severity = ?5, verdict = ?6,
                                         onset = ?7, heard = ?8, words = ?9, incident = ?10""",
            (
                *(now.incident_id, now.turbine_id, now.status, now.kind, now.severity, now.verdict),
                *(to_microseconds(now.onset), heard, words, json.encode(now)),
            ),
        )
        dismissed = now.kind == "silence" and now.verdict in ("false-alarm", "new-normal")
        if event.status == "closed" and dismissed:  # no report will come to replace its last
            self._db.execute(
                "UPDATE turbines SET condition = 'stopped' WHERE turbine_id = ? AND heard < ?",
                (event.turbine_id, heard),
            )
        elif event.status == "closed":  # the next health report may be many minutes away
            self._db.execute(
                """UPDATE turbines SET condition = 'healthy'
                   WHERE turbine_id = ? AND condition = ? AND heard <= ?""",
                (event.turbine_id, STATE_OF_KIND.get(now.kind), heard),
            )

    def _add_health(self, health: Health, heard: float) -> None:
        # The newest report is the last published: one reading dated years ahead must not stick.
        # `pause` is the longest of late. It fades with time and not with each report, so that it
        # outlasts a burst of them.
        updated = self._db.execute(
            """INSERT INTO turbines (turbine_id, condition, heard, health) VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET
                   condition = excluded.condition, health = excluded.health, heard = excluded.heard,
                   pause = max(abs(excluded.heard - heard),
                               ifnull(pause, 0) - ? * abs(excluded.heard - heard)),
                   unthinned = (unthinned + 1) % ?
               RETURNING unthinned""",
            (health.turbine_id, health.condition, heard, json.encode(health), FADE, THIN_EVERY),
        ).fetchone()
        # A stop is kept as a gap: its values would flatten the rest of a chart.
        running = health.sensors if health.condition != "stopped" else []
        bands = {b.name: (b.observed, b.expected, b.low, b.high) for b in running}
        self._db.execute(
            "INSERT OR IGNORE INTO samples VALUES (?, ?, ?, ?)",
            (health.turbine_id, to_microseconds(health.timestamp), heard, msgpack.encode(bands)),
        )
        if updated == (0,):
            self._thin(health.turbine_id)

    def _thin(self, turbine_id: str) -> None:
        """Make room by dropping the samples that leave the least gap for their age."""
        query = "SELECT time FROM samples WHERE turbine_id = ? ORDER BY time"
        times = [time for (time,) in self._rows(query, turbine_id)]
        spare = sorted(
            range(1, len(times) - 1, 2),
            key=lambda i: (times[i + 1] - times[i - 1]) / math.sqrt(times[-1] - times[i]),
        )
        self._db.executemany(
            "DELETE FROM samples WHERE turbine_id = ? AND time = ?",
            [
                (turbine_id, times[i])
                for i in spare[: max(len(times) + THIN_EVERY - MAX_SAMPLES, 0)]
            ],
        )
