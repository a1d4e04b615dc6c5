import json

import msgspec
import numpy as np
import pandas as pd
import pytest
import yaml

from stream_monitor.analysis.tune.verdicts import Verdict, read_verdicts
from stream_monitor.config import Config
from stream_monitor.config.loading import load_config
from stream_monitor.engine import Monitor
from stream_monitor.errors import InputError
from stream_monitor.simulator.fleet import Fleet

SENSORS = ["gear_heat", "oil_pressure"]
FAULTS = {1500: 30, 2500: 2, 3500: 30, 4500: 2, 5500: 30, 6500: 2, 7500: 30, 8500: 2}


@pytest.fixture(scope="module")
def episodes():
    """Steps of 100 readings: large ones, which are labelled, and small ones, which are not."""
    random, step = np.random.default_rng(1), np.zeros(9500)
    for start, size in FAULTS.items():
        step[start : start + 100] = size
    columns = {
        "turbine_id": "A",
        "timestamp": pd.date_range("2026-01-01", periods=9500, freq="10min", tz="UTC"),
        "gear_heat": random.normal(80, 1, 9500) + step,
        "oil_pressure": random.normal(30, 2, 9500),
    }
    return pd.DataFrame(columns).assign(label=(step > 10).astype(int))


@pytest.fixture
def tuned(cli, saved):
    def run(frame, *flags):
        done = cli("tune", saved(frame), *flags)
        assert done.returncode == 0, done.stderr
        assert "On later data" in done.stdout
        return yaml.safe_load(done.stdout)["detection"]["flag_one_in"]

    return run


def judged(frame, flag_one_in):
    return Monitor(Config(sensors=SENSORS, detection={"flag_one_in": flag_one_in})).process(frame)


def test_a_capacity_holds_on_the_simulators_later_data(cli, saved, tmp_path, out):
    frame, config = Fleet(20, 12_000, seed=1).frame(), tmp_path / "tuned.yaml"
    cli("tune", saved(frame[:160_000]), "--capacity", 20, "--out", config)
    cli("backtest", saved(frame), "--config", config, "--out", out, "--no-report")
    alerts, events = (
        [json.loads(line) for line in (out / name).read_bytes().splitlines()]
        for name in ("alerts.jsonl", "incidents.jsonl")
    )
    reviews = [a for a in alerts if not a["incident_id"]]
    reviews += [e for e in events if e["status"] == "opened"]
    later = pd.to_datetime([review["timestamp"] for review in reviews]) >= frame.timestamp[160_000]
    assert 20 / 1.5 <= later.sum() / (4000 / 144) <= 20 * 1.5


def test_contamination_is_the_share_flagged(tuned, episodes):
    result = judged(episodes, tuned(episodes, "--contamination", 0.12))
    assert result.flagged[1000:6950].mean() == pytest.approx(0.12, abs=0.02)


def test_the_tail_is_that_of_healthy_readings(tuned, plant):
    result = judged(plant, tuned(plant, "--tail", 50))
    healthy = ~np.isnan(result.score) & ~result.in_incident & (plant["label"] == 0)
    assert 0.01 < result.flagged[healthy].mean() < 0.04
    assert tuned(plant, "--tail", 50) < tuned(plant) < tuned(plant, "--tail", 1e6)


def test_labels_set_it_by_precision_or_by_costs(tuned, episodes):
    flagged = judged(episodes, tuned(episodes, "--precision", 0.9)).flagged[:6950]
    assert episodes["label"][:6950][flagged].mean() >= 0.9
    assert flagged[episodes["label"][:6950] == 1].mean() > 0.9
    small_too = episodes.assign(label=np.isin(episodes.index // 100 * 100, list(FAULTS)) * 1)
    assert tuned(small_too, "--miss-cost", 200) < tuned(small_too, "--miss-cost", 0.01)


def test_later_data_plays_no_part_in_the_choice(tuned, episodes):
    changed = episodes.assign(gear_heat=episodes["gear_heat"] + 50 * (episodes.index > 7000))
    assert tuned(changed, "--capacity", 3) == tuned(episodes, "--capacity", 3)


def test_verdicts_silence_false_alarms_and_keep_real_ones(tuned, episodes, tmp_path):
    events = judged(episodes, 10_000).incidents
    for event in [event for event in events if event.status == "opened"]:
        real = event.sensors[0].observed > 90
        events.append(msgspec.structs.replace(event, status="confirm" if real else "false-alarm"))
    assert {"confirm", "false-alarm"} <= {event.status for event in events}
    (tmp_path / "verdicts.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    unlabelled = episodes.drop(columns="label")
    setting = tuned(unlabelled, "--verdicts", tmp_path / "verdicts.jsonl", "--precision", 1)
    opened = [event for event in judged(episodes, setting).incidents if event.status == "opened"]
    assert [event.sensors[0].observed > 90 for event in opened][:3] == [True] * 3


def test_the_consoles_export_is_read(tmp_path):
    path = tmp_path / "incidents.csv"
    path.write_text(
        "incident_id,turbine_id,kind,onset,opened,closed,summary,verdict\n"
        "'=A:5-m1,'=A,machine,1970-01-01T00:00:05Z,1970-01-01T00:00:06Z,1970-01-01T00:00:09Z,x,confirm\n"
        "007:1-m1,007,machine,1970-01-01T00:00:01Z,1970-01-01T00:00:02Z,,y,false-alarm\n"
        "B:1-m2,B,machine,1970-01-01T00:00:01Z,1970-01-01T00:00:02Z,,z,\n"
        "B:1-m3,B,machine,1970-01-01T00:00:01Z,1970-01-01T00:00:02Z,,z,new-normal\n",
        encoding="utf-8-sig",
    )
    still_open, confirmed = read_verdicts(path)
    assert (still_open.turbine_id, still_open.fault) == ("007", False)
    assert confirmed == Verdict("=A", 5_000_000, 9_000_000, True)
    path.write_text('{"turbine_id": "A"}\n')
    with pytest.raises(InputError, match="line 1: not an incident event"):
        read_verdicts(path)


def test_the_written_config_keeps_flags_and_other_sections(cli, plant, saved, tmp_path):
    path = tmp_path / "plant.yaml"
    path.write_text("kafka:\n  prefix: 0123\ndetection:\n  accept_after: 10d\n")
    flags = ("--warmup", 500, "--rising", "gear_heat", "--config", path, "--out", path)
    done = cli("tune", saved(plant), *flags)
    config = load_config(path)
    assert config.detection.flag_one_in == yaml.safe_load(done.stdout)["detection"]["flag_one_in"]
    assert (config.detection.warmup, config.detection.accept_after.days) == (500, 10)
    assert (config.sensors["gear_heat"].harmful, config.kafka.prefix) == ("rise", "0123")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (("--capacity", 5, "--tail", 100), 2, "one goal"),
        (("--capacity", 0), 2, "above 0"),
        (("--contamination", 5), 2, "at most 0.5"),
        (("--precision", 0.9), 2, "--label COL or --verdicts"),
        (("--warmup", 5000), 2, "Too little is judged"),
        (("--out", "log.csv"), 2, "must name a config file"),
    ],
)
def test_bad_input_is_explained(cli, plant, saved, flags, status, message):
    done = cli("tune", saved(plant.drop(columns="label")), *flags)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
