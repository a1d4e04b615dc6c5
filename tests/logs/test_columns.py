"""Which columns are taken for what, and how the config is fitted to them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_monitor.config import Config
from stream_monitor.logs import open_log, read_table
from tests.logs.support import SENSORS, assert_same, clean, frame_of, opened, read, saved

CLEAN = clean()
MARKS = np.arange(len(CLEAN)) % 10 == 0


def turbinetech(names):
    return CLEAN[["timestamp", "turbine_id"]].assign(**dict.fromkeys(names, CLEAN.tilt))


@pytest.mark.parametrize(
    "names",
    [
        Config().channels[::-1],
        list(Config().sensors),
        [" Vibration RMS", "TEMPERATURE_C", "rotation_rpm (rpm)"],
    ],
)
def test_turbinetech_columns_keep_the_default_config(tmp_path, names):
    log = opened(saved(tmp_path / "log.csv", turbinetech(names)))
    assert log.config.model_dump_json() == Config().model_dump_json()
    assert len(log.present) == len(names)


def test_turbinetech_columns_keep_their_settings_beside_others(tmp_path):
    names = ["oil", "rotation_rpm", "vibration_rms", "load_pct"]
    config = opened(saved(tmp_path / "log.csv", turbinetech(names))).config
    assert config.channels == ("vibration_rms", "rotation_rpm", "oil", "load_pct")
    assert config.sensors["vibration_rms"].harmful == "rise"
    assert config.running is None


@pytest.mark.parametrize(
    ("rows", "given", "warmup"),
    [(2000, {}, 330), (3000, {}, 1000), (2000, {"detection": {"warmup": 1000}}, 1000)],
)
def test_a_short_log_gets_a_short_warmup(tmp_path, rows, given, warmup):
    log = open_log([saved(tmp_path / "log.csv", clean(rows))], Config(**given))
    assert log.config.detection.warmup == warmup


def test_a_config_that_names_sensors_is_followed(tmp_path):
    path = saved(tmp_path / "log.csv", CLEAN)
    log = open_log([path], Config(sensors=["Tilt", "OIL TEMP", "gone"]))
    assert frame_of(log)["OIL TEMP"].equals(CLEAN.oil_temp)
    assert log.missing == {"gone": len(CLEAN)}
    assert dict(log.describe()).items() >= {("absent", "gone"), ("unused", "speed")}


@pytest.mark.parametrize("speed", ["speed", "SPEED", "sp*", "4", "4-4"])
def test_flags_take_names_globs_and_numbers(tmp_path, speed):
    path = saved(tmp_path / "log.csv", CLEAN)
    config = opened(path, context=[speed], rising=["*"], ignore="tilt").config
    assert (list(config.sensors), list(config.context)) == (["oil_temp"], ["speed"])
    assert config.sensors["oil_temp"].harmful == "rise"


@pytest.mark.parametrize("label", [None, "anomaly", "changepoint"])
def test_labels_never_become_sensors(tmp_path, label):
    frame = CLEAN.assign(anomaly=MARKS * 1.0, changepoint=~MARKS * 1.0, fault_current=CLEAN.tilt)
    log = opened(saved(tmp_path / "log.csv", frame), label=label)
    assert list(log.config.sensors) == [*SENSORS, "fault_current"]
    assert frame_of(log).label.tolist() == (frame[label or "anomaly"] == 1).tolist()


def test_a_label_is_withheld_even_if_the_config_calls_it_a_sensor(tmp_path):
    config = Config(sensors=SENSORS, logs={"label": "tilt"})
    assert open_log([saved(tmp_path / "log.csv", CLEAN)], config).config.channels == (*SENSORS[:2],)


@pytest.mark.parametrize(("yes", "no"), [("True", "FALSE"), ("wear", ""), ("Attack", "Normal")])
def test_labels_in_words(tmp_path, yes, no):
    path = saved(tmp_path / "log.csv", CLEAN.assign(verdict=np.where(MARKS, yes, no)))
    assert read(path, label="verdict").label.tolist() == MARKS.tolist()


def test_units_and_cycles_with_no_header(tmp_path):
    rows = [(unit, cycle) for unit in (1, 2, 3) for cycle in range(1, 41)]
    text = "".join(f"{u} {c} {x} 100.0  \n" for (u, c), x in zip(rows, CLEAN.tilt, strict=False))
    path = saved(tmp_path / "train.txt", text)
    got = read(path)
    assert list(got)[2:] == ["column_3", "column_4"]
    assert list(zip(got.turbine_id.astype(int), got.timestamp.dt.second, strict=True)) == rows
    assert got.equals(read(path, turbine=1, time=2))


def test_one_turbine_however_it_is_spelled(tmp_path):
    ids = ["Süd", "7", "SÜD ", "7.0", "Su\u0308d", "7"] * 40
    got = read(saved(tmp_path / "log.csv", CLEAN.assign(turbine_id=ids)))
    assert got.turbine_id.tolist() == ["Süd", "7"] * 120


@pytest.mark.parametrize("text", ["Bad Input", "I/O Timeout", "#N/A", "Unit Down", ""])
@pytest.mark.parametrize("rows", [slice(0, 0), slice(100, 102), slice(0, 199)])
def test_historian_text_is_missing_and_the_column_stays(tmp_path, small_blocks, text, rows):
    frame, wanted = CLEAN.astype({"speed": object}), CLEAN.copy()
    frame.loc[rows, "speed"], wanted.loc[rows, "speed"] = text, np.nan
    log = opened(saved(tmp_path / "log.csv", frame))
    assert_same(frame_of(log), wanted)
    count = wanted.speed.isna().sum()
    assert (log.missing, log.text["speed"]) == ({"speed": count}, count if text else 0)


@pytest.mark.parametrize("first", ["Bad Input", "#N/A", ""])
def test_a_first_row_with_no_values_is_no_header(tmp_path, first):
    text = f"time,a,b\n2026-01-01 00:00,{first},{first}\n2026-01-01 00:10,1.5,2\n"
    assert read(saved(tmp_path / "log.csv", text)).a.fillna(-1).tolist() == [-1, 1.5]


def test_sentinels_reach_the_monitor_as_they_are(tmp_path):
    frame = CLEAN.copy()
    frame.loc[[0, 9], "speed"] = 3.4e38, -9999
    assert_same(read(saved(tmp_path / "log.csv", frame)), frame)


def test_a_json_key_that_appears_late_is_a_sensor(tmp_path, small_blocks):
    parts = CLEAN[:-1].drop(columns="tilt"), CLEAN[-1:]
    text = "".join(part.to_json(orient="records", lines=True, date_format="iso") for part in parts)
    assert_same(read(saved(tmp_path / "log.jsonl", text)), pd.concat(parts))


def test_a_whole_table_keeps_text_and_row_order(tmp_path):
    text = "Customer ID;Plan;Spend;Joined;label\n9;gold;1,5;20/01/2026;1\n\n4;;n/a;;0\n"
    text += "7;basic;2,25;02/01/2026;0\nTotal;;3,75;;1\n"
    table = read_table(saved(tmp_path / "t.csv", text))
    assert (table.roles.numbers, table.roles.texts) == (("Spend",), ("Plan",))
    assert table.frame.Spend.fillna(-1).tolist() == [1.5, -1, 2.25]
    assert table.frame.Plan.fillna("-").tolist() == ["gold", "-", "basic"]
    assert table.times.astype("datetime64[D]").astype(str).tolist() == [
        *("2026-01-20", "NaT", "2026-01-02")
    ]
    assert table.labels.tolist() == [True, False, False]
    assert [(row.position, row.reason) for row in table.rejected] == [(6, "it holds totals")]


def test_a_table_of_text_alone(tmp_path):
    table = read_table(saved(tmp_path / "t.csv", "incident_id,verdict\nT1:17-1,confirm\n"))
    assert table.frame.to_dict("records") == [{"incident_id": "T1:17-1", "verdict": "confirm"}]


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/logs.md").read_text(encoding="utf-8")
    frame = clean(2000, ["T07"]).rename(columns={"speed": "Grid_Pwr_Avg", "oil_temp": "Oil_Temp"})
    frame.loc[1500:, "Oil_Temp"] += 50
    frame.to_csv(tmp_path / "T07.csv.gz")
    monkeypatch.chdir(tmp_path)
    exec(manual.split("```python")[1].split("```")[0])
    assert "Oil_Temp" in capsys.readouterr().out
