import threading

import httpx
import pytest

from stream_monitor.config import Config
from stream_monitor.console.demo import plants
from stream_monitor.console.demo.scenario import Scenario
from stream_monitor.console.server import serving
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.topics import STREAMS, ensure_topics
from tests.console.support import eventually


def topics(config):
    with connect(config.kafka) as client:
        return client.topics([config.kafka.topic(stream) for stream in STREAMS])


def test_the_demo_finds_faults_and_exits_by_itself(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("stream_monitor.console.demo.scenario.STEP_SECONDS", 0)
    monkeypatch.setattr("stream_monitor.cli.demo.UNATTENDED_SECONDS", 2)
    (other_plant := tmp_path / "config.yaml").write_text("sensors: [flow, head]")
    done = cli("demo", "--config", other_plant)
    assert done.returncode == 0
    assert "The console is at http://127.0.0.1:" in done.stdout
    assert "T-007  machine incident opened" in done.stdout
    assert "T-007  step                found after" in done.stdout


@pytest.mark.parametrize("through_kafka", [False, True])
def test_a_verdict_from_the_demos_console_is_applied(through_kafka, request, prefix, monkeypatch):
    monkeypatch.setattr("stream_monitor.console.demo.scenario.STEP_SECONDS", 0)
    kafka = {"bootstrap_servers": request.getfixturevalue("broker")} if through_kafka else {}
    config = Config(kafka=kafka | {"prefix": prefix, "partitions": 2}, console={"port": 0})
    scenario, stop, events = Scenario(config), threading.Event(), []
    running = (
        plants.through_kafka(config, events.append, stop, keep=False)
        if through_kafka
        else plants.in_process(config, events.append)
    )
    with running as plant, serving(plant.site) as address:
        for batch in scenario.past():
            plant.take(batch)
        for _, batch in zip(range(60), scenario.present(stop), strict=False):
            plant.take(batch)
        listing = f"{address}/api/incidents?turbine=T-007&kind=machine"
        key = eventually(lambda: httpx.get(f"{listing}&status=open").json())[0]["incident_id"]
        answer = {"incident_id": key, "verdict": "new-normal", "by": "Ana"}
        httpx.post(f"{address}/api/feedback", json=answer).raise_for_status()
        eventually(lambda: any(e.incident_id == key and e.status == "closed" for e in events))
    if through_kafka:
        eventually(lambda: not topics(config))


def test_the_demo_stays_out_of_existing_topics(cli, broker, prefix):
    config = Config(kafka={"bootstrap_servers": broker, "prefix": prefix, "partitions": 1})
    with connect(config.kafka) as client:
        ensure_topics(client, ["readings"])
    before = topics(config)
    refused = cli("demo", "--kafka", broker, "--prefix", prefix)
    assert (refused.returncode, f"{prefix}.readings exists" in refused.stderr) == (2, True)
    assert topics(config) == before
