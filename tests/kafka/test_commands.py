import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from stream_monitor import Monitor
from tests.kafka.support import PLANT, alerts_of, by_turbine, readings, wait_for

ROOT = Path(__file__).parents[2]


def write_log(path, batch):
    frame = pd.DataFrame(batch.values, columns=PLANT["sensors"])
    frame.insert(0, "timestamp", pd.to_datetime(batch.time, unit="us"))
    frame.insert(0, "turbine_id", [batch.turbine_ids[index] for index in batch.turbine])
    frame.to_csv(path, index=False)
    return path


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_an_old_log_gives_the_backtests_alerts_even_after_a_run_without_its_config(
    plant, cli, tmp_path, monkeypatch
):
    for key, value in (("CLIENT", plant.kafka.client), ("PARTITIONS", "2"), ("METRICS_PORT", "0")):
        monkeypatch.setenv(f"STREAM_MONITOR_KAFKA__{key}", value)
    where = "--kafka", plant.kafka.bootstrap_servers, "--prefix", plant.kafka.prefix
    log, config = write_log(tmp_path / "log.csv", readings(0, 500)), tmp_path / "config.yaml"
    config.write_text(cli("init", log, "--warmup", 200).stdout)
    sent = cli("replay", log, "--speed", "max", "--config", config, *where)
    assert sent.stdout.startswith("Sent 2,500 readings")

    forgetful = cli("run", "--drain", *where)
    assert forgetful.returncode == 2
    assert "state reset --from-start" in forgetful.stderr
    assert cli("state", "reset", "--from-start", "--yes", *where).returncode == 0

    assert cli("run", "--drain", "--config", config, *where).stdout.startswith("readings: 2,500")
    cli("backtest", log, "--config", config, "--out", tmp_path / "out", "--no-report")
    for topic in ("alerts", "incidents"):
        heard = lines(cli("subscribe", topic, "--from-start", "--drain", "--json", *where).stdout)
        expected = lines((tmp_path / f"out/{topic}.jsonl").read_text())
        assert expected
        assert by_turbine(heard) == by_turbine(expected)
    assert re.search(r"T-1 .* heat 1\d\d", cli("subscribe", "--drain", *where).stdout)


def test_a_warm_start_judges_from_the_first_reading(plant, cli, flags, tmp_path):
    log = write_log(tmp_path / "log.csv", readings(0, 440))
    assert "Turbines (5)" in cli("state", "warm-start", log, *flags).stdout
    assert "--replace" in cli("state", "warm-start", log, *flags).stderr
    plant.send(readings(440, 470))
    plant.drain()
    monitor = Monitor(plant.config)
    monitor.process(readings(0, 440))
    alerts, expected = plant.read("alerts"), alerts_of(monitor.process(readings(440, 470)))
    assert [a["alert_id"] for a in alerts] == [a["alert_id"] for a in expected]
    opened = [e["incident_id"] for e in plant.read("incidents") if e["status"] == "opened"]
    assert opened == [alerts[0]["incident_id"]]

    assert cli("state", "reset", "--turbine", "T-9", "--yes", *flags).returncode == 2
    assert cli("state", "reset", "--turbine", "T-1", "--yes", *flags).returncode == 0
    assert sum(p["turbines"] for p in lines(cli("state", "show", "--json", *flags).stdout)) == 4
    last = plant.read("incidents")[-1]
    assert [last["incident_id"], last["status"]] == [*opened, "closed"]


def test_names_from_the_input_stay_text_on_a_terminal(plant, cli, flags):
    plant.put("alerts", (0, None, b"\x1b[2Jnot ours"))
    assert cli("subscribe", "--drain", *flags).stdout.endswith("\\x1b[2Jnot ours\n")


@pytest.mark.parametrize(
    "arguments",
    [
        ("replay", "log.csv", "--speed", "0"),
        ("replay", "log.csv", "--speed", "nan"),
        ("run", "--prefix", "a b"),
        ("run", "--kafka", "http://broker"),
        ("subscribe", "alerts", "--notify"),
        ("subscribe", "--group", "turbinetech"),
    ],
)
def test_bad_usage(cli, arguments):
    done = cli(*arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("Error:")


@pytest.mark.parametrize("client_name", ["auto"])
def test_several_workers_stop_cleanly_on_a_signal(plant, cli, flags):
    plant.send(readings(0, 450))
    entry = [sys.executable, "-c", "from stream_monitor.cli import main; main()"]
    command = [*entry, "run", "--workers", "2", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            judging = set()
            while len(judging) < 2:
                if (entry := json.loads(run.stderr.readline()))["event"] == "Judging":
                    judging.add(entry["worker"])
            show = "state", "show", "--json", *flags
            wait_for(lambda: not any(each["lag"] for each in lines(cli(*show).stdout)))
            assert "Stop them first" in cli("state", "reset", "--yes", *flags).stderr
        finally:
            run.send_signal(signal.SIGTERM)
        assert run.communicate(timeout=60)[0].startswith("readings: 2,250")
    assert run.returncode == 0
    plant.assert_alerts_as_from_a_file(readings(0, 450))


@pytest.mark.parametrize("client_name", ["kafka-python"])
def test_the_manuals_downstream_consumer(plant, monkeypatch, capsys):
    plant.send(readings(0, 450))
    plant.drain()
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.S)
    example = example.replace("localhost:9092", plant.kafka.bootstrap_servers)
    example = example.replace("turbinetech", plant.kafka.prefix).replace("60_000", "2000")
    capsys.readouterr()
    exec(example)
    assert re.match(r"T-1 opened .*heat", capsys.readouterr().out)
