import csv
import io
from datetime import timedelta

import pytest

from stream_monitor.config.console import Console
from stream_monitor.console.guard import Guard
from stream_monitor.errors import InputError
from tests.console.support import ODD_NAME, action, event, health, minute, publish

TOKEN = "0123456789abcdef"
ANSWER = {"incident_id": "T-1:100-1", "verdict": "confirm", "by": "Ana"}
AS_PAGE = {"Accept": "text/html"}


def test_incidents_are_listed_and_filtered(store, web):
    assert web.get("/api/incidents").json() == []
    publish(
        store,
        event(turbine="A", severity="critical", summary="100% Überlast."),
        event(turbine="B", kind="sensor", onset=minute(3000)),
        event("closed", turbine="B"),
        action("false-alarm", "B"),
        event("notice", turbine="C"),
    )
    for query, expected in {
        "status=&kind=&since=": "ABC",
        "status=open": "A",
        "kind=sensor": "B",
        "severity=critical": "A",
        "verdict=none": "AC",
        "verdict=false-alarm": "B",
        "turbine=C": "C",
        "q=%25": "A",
        "q=TEMPERATURE+%C3%BCber": "A",
        "q=%27+OR+1--": "",
        "since=2016-03-03": "B",
        "until=2016-03-01": "AC",
        "limit=1&offset=1": "B",
    }.items():
        found = web.get(f"/api/incidents?{query}").json()
        assert "".join(incident["turbine_id"] for incident in found) == expected, query
        assert web.get(f"/incidents?{query}").status_code == 200
    assert "status" in web.get("/api/incidents?status=late").json()["error"]
    assert "stauts" in web.get("/api/incidents?stauts=open").json()["error"]


def test_the_export_holds_verdicts_and_keeps_names_as_text(store, outbox, web):
    publish(store, event(turbine=ODD_NAME), event("closed", turbine=ODD_NAME))
    answer = {"incident_id": f"{ODD_NAME}:100-1", "by": "@ana", "note": "-5 °C,\nnew seal"}
    web.post("/api/feedback", json=ANSWER | answer)
    publish(store, action("confirm", ODD_NAME, by="@ana", feedback_id=outbox[0].feedback_id))
    (row,) = csv.DictReader(io.StringIO(web.get("/incidents.csv").content.decode("utf-8-sig")))
    assert (row["turbine_id"], row["onset"]) == (f"'{ODD_NAME}", "2016-03-01T00:05:00Z")
    assert (row["verdict"], row["verdict_by"]) == ("confirm", "'@ana")
    assert row["note"] == "'-5 °C,\nnew seal"


def test_a_chart_counts_back_from_the_last_reading_and_marks_events(store, web):
    publish(store, health(at=10**7), *(health(at=n) for n in range(0, 3000, 10)))
    publish(store, event(), event("closed", at=90), event("notice", serial=2, at=2000))

    def chart(**query):
        query |= {"turbine": "T-1", "sensor": "temperature_c"}
        figure = web.get("/api/chart", params=query).json()
        return figure["data"][-1]["x"], [shape["type"] for shape in figure["layout"]["shapes"]]

    times, shapes = chart(period="day")
    assert (len(times), times[-1], shapes) == (145, "2016-03-03T01:50:00", ["line"])
    assert chart(period="week")[1] == ["rect", "line"]
    times, shapes = chart(incident="T-1:100-1")
    assert (times[0], shapes) == ("2016-03-01T00:00:00", ["rect"])


def test_a_verdict_shows_as_waiting_until_the_monitor_applies_it(store, outbox, web):
    publish(store, event())
    reply = web.post("/api/feedback", json=ANSWER | {"verdict": "shelve", "duration": "2h"})
    (sent,) = outbox
    assert (reply.status_code, sent.turbine_id, sent.by) == (202, "T-1", "Ana")
    assert sent.until - sent.timestamp == timedelta(hours=2)
    assert "not applied it yet" in web.get("/incident?id=T-1:100-1").text
    publish(store, action("shelve", feedback_id=sent.feedback_id, until=sent.until))
    assert "not applied it yet" not in web.get("/incident?id=T-1:100-1").text
    assert web.get("/api/fleet").json()["turbines"][0]["state"] == "shelved"


def test_a_verdict_that_does_not_fit_is_refused_with_the_reason(store, outbox, web):
    publish(store, event(), event("notice", serial=2), event("closed", serial=3))
    for changes, reason in [
        ({"incident_id": "T-1:100-9"}, "no incident 'T-1:100-9'"),
        ({"incident_id": "T-1:100-2"}, "notice"),
        ({"incident_id": "T-1:100-3", "verdict": "shelve"}, "has closed"),
        ({"verdict": "shelve", "duration": "31d"}, "30d at most"),
        ({"duration": "1h"}, "Only shelve"),
        ({"verdict": "maybe"}, "false-alarm"),
        ({"by": " "}, "by"),
        ({"note": "x" * 40_000}, "at most"),
    ]:
        reply = web.post("/api/feedback", json=ANSWER | changes)
        assert reply.is_client_error
        assert reason in reply.json()["error"]
    assert not outbox


def test_other_sites_and_other_host_names_are_refused(store, outbox, web):
    publish(store, event())
    for headers, status in [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Host": "[::1"}, 400),
    ]:
        assert web.post("/api/feedback", json=ANSWER, headers=headers).status_code == status
    assert not outbox
    assert web.get("/api/incidents", headers={"Host": "other.example"}).status_code == 400
    assert web.get("/api/incidents", headers={"Host": "localhost:9"}).status_code == 200


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        {"host": "plant.example", "token": "short"},
        {"url": "https://console.example"},
    ],
)
def test_any_address_but_loopback_needs_a_token(settings):
    with pytest.raises(InputError, match="STREAM_MONITOR_CONSOLE__TOKEN"):
        Guard(Console(**settings))


def test_a_token_guards_every_page_and_all_data(store, serve):
    publish(store, event(), health())
    web = serve(token=TOKEN, url="http://console.example")
    paths = ["/", "/incidents", "/incidents.csv", "/turbine?id=T-1", "/incident?id=T-1:100-1"]
    paths += ["/api/incidents", "/api/fleet", "/api/chart?turbine=T-1&sensor=a"]
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "console.example"}
    for path in paths:
        assert web.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert web.get(path, headers=AS_PAGE).headers["Location"].startswith("/login")
        assert web.get(path, headers=right).status_code == 200
    assert web.post("/api/feedback", json=ANSWER).status_code == 401
    assert web.get("/healthz").status_code == 200
    assert web.post("/login", json={"token": "é"}).status_code == 401
    assert TOKEN not in web.post("/login", json={"token": TOKEN}).headers["Set-Cookie"]
    assert web.post("/api/feedback", json=ANSWER).status_code == 202
