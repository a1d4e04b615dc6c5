"""The console's pages. The browser fetches the open page again and again, and patches it."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, get_args
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse

from stream_monitor.console import wording
from stream_monitor.console.charts import Period
from stream_monitor.console.fleet import STATES, fleet, freshness, standing
from stream_monitor.console.listing import Filter
from stream_monitor.console.site import CurrentSite, Site
from stream_monitor.events import Band
from stream_monitor.kafka.topics import FEED

# More than these fits no screen. Each page says what it left out.
MAX_CARDS = 20
MAX_TILES = 1200
PAGE_ROWS = 100
MAX_EVIDENCE_CHARTS = 4
LATELY_ROWS = 6

router = APIRouter()


def _link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def _gauge(band: Band) -> float | None:
    """Where a value sits on a bar, in percent. The expected band fills its middle third."""
    if band.observed is None or band.low is None or band.high is None or band.high <= band.low:
        return None
    within = (band.observed - band.low) / (band.high - band.low)
    return round(min(max((1 + within) / 3 * 100, 1), 99), 1)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("stream_monitor.console"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.globals |= {"link": _link, "STATES": STATES, "PERIODS": get_args(Period)}
_templates.globals |= {"STATUSES": wording.STATUSES, "KINDS": wording.KINDS}
_templates.filters |= {
    "moment": wording.moment,
    "roughly": wording.roughly,
    "number": wording.number,
}
_templates.filters |= {"who": wording.who, "gauge": _gauge}


def _page(template: str, site: Site, **values: object) -> Response:
    now = datetime.now(UTC)
    feed = freshness(site.store, site.settings.stale_after, now)
    page = _templates.get_template(template)
    return HTMLResponse(page.render(source=site.link, feed=feed, now=now, **values))


def error(status: int, reason: str) -> Response:
    return HTMLResponse(_templates.get_template("error.html").render(reason=reason), status)


@router.get("/login")
def login() -> Response:
    return HTMLResponse(_templates.get_template("login.html").render())


@router.get("/")
def fleet_view(site: CurrentSite, state: str = "", q: str = "") -> Response:
    everyone = fleet(site.store, datetime.now(UTC))
    sought = q.strip().casefold()
    shown = [s for s in everyone if state in ("", s.state) and sought in s.turbine_id.casefold()]
    cards = [s for s in shown if s.incidents][:MAX_CARDS]
    carded = {s.turbine_id for s in cards}
    tiles = [s for s in shown if s.turbine_id not in carded]
    return _page(
        "fleet.html",
        site,
        state=state,
        q=q,
        counts=Counter(s.state for s in everyone if s.turbine_id != FEED),
        cards=[(s, site.store.health(s.turbine_id)) for s in cards],
        tiles=tiles[:MAX_TILES],
        lately=[] if state or q else site.store.lately_over(LATELY_ROWS),
        unshown=max(len(tiles) - MAX_TILES, 0),
    )


@router.get("/turbine")
def turbine_view(
    site: CurrentSite, id: str, period: Period = "recent", difference: bool = False
) -> Response:
    wanted = Filter(turbine=id, limit=PAGE_ROWS // 5)
    health, incidents = site.store.health(id), wanted.select(site.store) if id else []
    if not health and not incidents:
        raise HTTPException(404, f"No turbine called {id!r} has reported.")
    still_open = [incident for incident in incidents if incident.status == "open"]
    condition = site.store.conditions().get(id, "healthy")
    return _page(
        "turbine.html",
        site,
        turbine=standing(id, condition, still_open, datetime.now(UTC)),
        health=health,
        period=period,
        difference=difference,
        incidents=incidents,
        total=wanted.count(site.store),
    )


@router.get("/incidents")
def incident_list(site: CurrentSite, wanted: Annotated[Filter, Query()]) -> Response:
    page = wanted.model_copy(update={"limit": wanted.limit or PAGE_ROWS})
    return _page(
        "incidents.html",
        site,
        wanted=page,
        query=wanted.model_dump(exclude_none=True, exclude={"limit", "offset"}),
        incidents=page.select(site.store),
        total=wanted.count(site.store),
    )


@router.get("/incident")
def incident_view(site: CurrentSite, id: str) -> Response:
    incident = site.incident(id)
    events, sent = site.store.events(id), site.store.feedback(id)
    applied = {event.feedback_id for event in events}
    health = site.store.health(incident.turbine_id)
    charted = [sensor.name for sensor in incident.sensors or health.sensors] if health else []
    return _page(
        "incident.html",
        site,
        incident=incident,
        events=events,
        notes={key: feedback.note for key, feedback in sent.items()},
        waiting=[feedback for key, feedback in sent.items() if key not in applied],
        charted=charted[:MAX_EVIDENCE_CHARTS],
    )
