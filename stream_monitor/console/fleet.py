"""How each turbine stands, and whether the feed that says so can be trusted."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from stream_monitor.console.incidents import RANK, STATE_OF_KIND, Incident
from stream_monitor.console.store import Store
from stream_monitor.kafka.topics import FEED

# Worst first.
STATES = {
    "incident": "In an incident",
    "sensor_fault": "Sensor fault",
    "silent": "Silent",
    "shelved": "Shelved",
    "warming_up": "Warming up",
    "stopped": "Stopped",
    "healthy": "Healthy",
}
_ORDER = {state: place for place, state in enumerate(STATES)}

MISSED_REPORTS = 2.5  # one late report is not an outage
SHORTEST_PATIENCE = timedelta(seconds=30)  # longer than a worker's takeover
PATIENCE_AT_UNKNOWN_PACE = timedelta(minutes=25)  # SCADA commonly reports every ten minutes


@dataclass(slots=True)
class Standing:
    turbine_id: str
    state: str
    incidents: list[Incident]
    """Its open incidents, worst first."""


def standing(turbine_id: str, condition: str, incidents: list[Incident], now: datetime) -> Standing:
    """Open incidents outrank the last health report, which is thinned and so may be older."""
    if not incidents:
        return Standing(turbine_id, condition, [])
    incidents = sorted(incidents, key=lambda incident: _urgency(incident, now))
    return Standing(turbine_id, _state(incidents[0], now), incidents)


def fleet(store: Store, now: datetime) -> list[Standing]:
    """Every turbine, worst first."""
    open_incidents = defaultdict(list)
    for incident in store.incidents("status = 'open'"):
        open_incidents[incident.turbine_id].append(incident)
    conditions = store.conditions()
    standings = [
        standing(name, conditions.get(name, ""), open_incidents.get(name, []), now)
        for name in sorted(conditions.keys() | open_incidents.keys(), key=_natural)
    ]
    return sorted(
        standings,
        key=lambda s: _urgency(s.incidents[0], now) if s.incidents else (_ORDER[s.state], 1, True),
    )


def _state(incident: Incident, now: datetime) -> str:
    return "shelved" if incident.shelved(now) else STATE_OF_KIND.get(incident.kind, "incident")


def _urgency(incident: Incident, now: datetime) -> tuple[int, int, bool]:
    place = -1 if incident.turbine_id == FEED else _ORDER[_state(incident, now)]
    return place, -RANK[incident.severity], bool(incident.acknowledged_by)


@lru_cache(maxsize=2**17)
def _natural(name: str) -> str:
    """Sorts T-2 before T-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) + f"\0{name}"


@dataclass(frozen=True)
class Freshness:
    state: Literal["waiting", "live", "stale"]
    age: timedelta | None


def freshness(store: Store, stale_after: timedelta | None, now: datetime) -> Freshness:
    """Judged by when messages were published, as a replay's reading times may be years away."""
    heard, pause = store.pulse()
    if heard is None:
        return Freshness("waiting", None)
    age = timedelta(seconds=max(now.timestamp() - heard, 0))
    usual = PATIENCE_AT_UNKNOWN_PACE if pause is None else timedelta(seconds=pause * MISSED_REPORTS)
    patience = stale_after or max(usual, SHORTEST_PATIENCE)
    silent = store.count("turbine_id = ? AND status = 'open' AND kind = 'silence'", [FEED])
    return Freshness("stale" if silent or age > patience else "live", age)
