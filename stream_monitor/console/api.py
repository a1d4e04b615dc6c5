"""The console's data, as JSON and CSV."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response

from stream_monitor.console import charts
from stream_monitor.console.fleet import fleet, freshness
from stream_monitor.console.listing import Filter, export
from stream_monitor.console.site import CurrentSite
from stream_monitor.console.verdicts import Answer

router = APIRouter()


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


@router.get("/healthz")
def alive() -> Response:
    return _json({"alive": True})


@router.get("/api/fleet")
def turbines(site: CurrentSite) -> Response:
    now = datetime.now(UTC)
    state = freshness(site.store, site.settings.stale_after, now).state
    feed = {"state": "stale" if site.link.trouble else state, "trouble": site.link.trouble}
    return _json({"feed": feed, "turbines": fleet(site.store, now)})


@router.get("/api/incidents")
def incidents(site: CurrentSite, wanted: Annotated[Filter, Query()]) -> Response:
    return _json(wanted.select(site.store))


@router.get("/incidents.csv")
def incidents_as_csv(site: CurrentSite, wanted: Annotated[Filter, Query()]) -> Response:
    download = {"Content-Disposition": 'attachment; filename="incidents.csv"'}
    return Response(export(site.store, wanted.select(site.store)), 200, download, "text/csv")


@router.get("/api/incident")
def incident(site: CurrentSite, id: str) -> Response:
    return _json(msgspec.to_builtins(site.incident(id)) | {"events": site.store.events(id)})


@router.get("/api/chart")
def chart(
    site: CurrentSite,
    turbine: str,
    sensor: str,
    period: charts.Period = "recent",
    incident: str | None = None,
    difference: bool = False,
) -> Response:
    health = site.store.health(turbine)
    if not health:
        raise HTTPException(404, f"No readings of {turbine!r} are stored.")
    around = site.incident(incident) if incident else period
    return _json(charts.chart(site.store, health, sensor, around, difference))


@router.post("/api/feedback")
def feedback(site: CurrentSite, answer: Answer) -> Response:
    """Accepted means sent. It is applied when the incident's events hold its `feedback_id`."""
    message = answer.feedback(site.incident(answer.incident_id))
    site.link.send(message)
    site.store.add([(message, message.timestamp.timestamp())])
    return _json(message, 202)
