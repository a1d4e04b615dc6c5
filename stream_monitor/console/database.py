"""The console's SQLite file: its schema, and opening it safely."""

import sqlite3
from pathlib import Path

from stream_monitor.errors import InputError

APPLICATION_ID = 0x534D4F4E  # "SMON", so that another program's database is never written to
VERSION = 1

# `heard` is when a message was published, in seconds on the wall clock. `time` and `onset` are
# reading times in microseconds, and may be years from it.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE positions (
    topic TEXT, partition INTEGER, next_offset INTEGER NOT NULL, PRIMARY KEY (topic, partition)
);
CREATE TABLE turbines (
    turbine_id TEXT PRIMARY KEY, condition TEXT NOT NULL, heard REAL NOT NULL, pause REAL,
    unthinned INTEGER NOT NULL DEFAULT 1, health BLOB NOT NULL
);
CREATE TABLE samples (
    turbine_id TEXT REFERENCES turbines ON DELETE CASCADE, time INTEGER, heard REAL NOT NULL,
    bands BLOB NOT NULL, PRIMARY KEY (turbine_id, time)
) WITHOUT ROWID;
CREATE TABLE incidents (
    incident_id TEXT PRIMARY KEY, turbine_id TEXT NOT NULL, status TEXT NOT NULL,
    kind TEXT NOT NULL, severity TEXT NOT NULL, verdict TEXT, onset INTEGER NOT NULL,
    heard REAL NOT NULL, words TEXT NOT NULL, incident BLOB NOT NULL
);
CREATE INDEX incidents_by_turbine ON incidents (turbine_id, onset);
CREATE INDEX incidents_by_status ON incidents (status, onset);
CREATE INDEX incidents_by_heard ON incidents (heard);
CREATE TABLE events (
    incident_id TEXT NOT NULL, digest BLOB NOT NULL, event BLOB NOT NULL,
    UNIQUE (incident_id, digest),
    FOREIGN KEY (incident_id) REFERENCES incidents ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
CREATE TABLE feedback (
    feedback_id TEXT PRIMARY KEY, incident_id TEXT NOT NULL, heard REAL NOT NULL,
    feedback BLOB NOT NULL
);
CREATE INDEX feedback_by_incident ON feedback (incident_id);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def connect(path: Path | None) -> sqlite3.Connection:
    """Open the database, or make it. With no path it is kept in memory."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(path or ":memory:", check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot open {path}: {error}. Name another folder with --store."
        ) from None
    try:
        problem = _prepare(db)
    except sqlite3.OperationalError as error:
        problem = f"cannot be used ({error})"
    except sqlite3.DatabaseError as error:
        problem = f"is damaged or is no database ({error})"
    if problem:
        db.close()
        raise InputError(
            f"{path} {problem}, and was left as it is. Move it away, or name another folder with "
            "--store: the console then rebuilds its store from the topics."
        )
    return db


def _prepare(db: sqlite3.Connection) -> str | None:
    """Make the database ready for use, or say what is wrong with it."""

    def value(query: str) -> object:
        return db.execute(query).fetchone()[0]

    if not value("SELECT count(*) FROM sqlite_schema"):
        db.executescript(_SCHEMA)
    if value("PRAGMA application_id") != APPLICATION_ID:
        return "belongs to another program"
    if (version := value("PRAGMA user_version")) != VERSION:
        return f"was written by a newer Stream Monitor (format {version}; this one reads {VERSION})"
    if value("PRAGMA quick_check(1)") != "ok":
        return "is damaged"
    # A power cut may cost the last writes, and their positions with them, so they are read again.
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON")
    return None
