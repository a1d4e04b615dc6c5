import numpy as np
import pandas as pd
import pytest

from stream_monitor.config import Config, Running
from stream_monitor.config.loading import load_config
from stream_monitor.logs import open_log


def wind(rows):
    random = np.random.default_rng(3)
    speed = random.weibull(2, rows) * 8
    power = np.clip((speed - 3) / 9, 0, 1) ** 2 * 2000
    return pd.DataFrame(
        {
            "Time": pd.date_range("2026-01-01", periods=rows, freq="10min"),
            "WindSpeed_Max": speed * 1.4,
            "WindSpeed": speed,
            "Wind Direction (°)": random.uniform(0, 360, rows),
            "ActivePower [kW]": power,
            "ReactivePower": random.normal(0, 50, rows),
            "OutdoorTemp": random.normal(10, 5, rows),
            "GearBearingTemp": 40 + power / 100 + random.normal(0, 1, rows),
            "oil_bar": random.normal(3, 0.1, rows),
            "Energy": power.cumsum(),
            "Firmware": 12,
        }
    )


@pytest.fixture
def proposed(cli, tmp_path):
    def run(frame, *flags, **saving):
        frame.to_csv(tmp_path / "log.csv", index=False, **saving)
        result = cli("init", tmp_path / "log.csv", *flags)
        assert result.returncode == 0, result.stderr
        (tmp_path / "config.yaml").write_text(result.stdout, encoding="utf-8")
        return load_config(tmp_path / "config.yaml")

    return run


def test_a_wind_turbine(proposed):
    config = proposed(wind(40_000))
    sensors = {name: (sensor.unit, sensor.harmful) for name, sensor in config.sensors.items()}
    assert sensors == {"GearBearingTemp": ("°C", "rise"), "oil_bar": ("bar", "both")}
    assert {name: (c.unit, c.angle) for name, c in config.context.items()} == {
        "ActivePower [kW]": ("kW", False),
        "WindSpeed": ("m/s", False),
        "OutdoorTemp": ("°C", False),
        "Wind Direction (°)": ("°", True),
    }
    assert config.running == Running(channel="ActivePower [kW]", above=50)
    assert config.detection.warmup == 60 * 144


def test_a_short_log_warms_up_on_a_third_of_its_running(proposed):
    frame = wind(900)
    running = (frame["ActivePower [kW]"] > 50).sum()
    assert 0.3 * running < proposed(frame).detection.warmup <= running / 3


def test_with_nothing_else_power_is_the_sensor(proposed):
    config = proposed(wind(900)[["Time", "WindSpeed", "ActivePower [kW]"]])
    assert config.channels == ("ActivePower [kW]", "WindSpeed")


def test_turbinetech_keeps_its_defaults(proposed):
    frame = wind(4000)[["Time"]].assign(
        **dict.fromkeys(Config().channels, wind(4000).oil_bar * 999)
    )
    assert proposed(frame).model_dump_json() == Config().model_dump_json()


def test_the_config_replaces_the_flags(proposed, tmp_path):
    flags = ["--date-order", "day-first", "--timezone", "Europe/Oslo", "--interval", "10m"]
    flags += ["--context", "Out*", "--rising", "oil_bar", "--ignore", "Wind*", "--warmup", "55"]
    config = proposed(wind(900), *flags, date_format="%d/%m/%Y %H:%M")
    assert list(config.context) == ["OutdoorTemp"]
    assert [name for name, s in config.sensors.items() if s.harmful == "rise"] == ["oil_bar"]
    assert config.detection.warmup == 55
    [chunk] = open_log([tmp_path / "log.csv"], config).chunks()
    assert str(chunk.batch.time[-1].view("datetime64[us]")).startswith("2026-01-07T04:50")


def test_any_name_stays_text(proposed):
    names = ["NO", "1e3", "a: b #c", "*x", "{y}", "- z", "ünï 温度", "e\x1b[31m", 'q"\\', "010"]
    frame = wind(100)[["Time"]].assign(**dict.fromkeys(names, wind(100).oil_bar))
    assert list(proposed(frame).sensors) == names


def test_it_says_which_columns_it_took(cli, tmp_path):
    wind(100).assign(unit="A\x1b", anomaly=0).to_csv(tmp_path / "log.csv")
    said = cli("init", tmp_path / "log.csv", "--context", "OutdoorTemp").stderr
    for line in ("time:     Time", "turbine:  unit", "label:    anomaly", "context:  OutdoorTemp"):
        assert line in said.splitlines()
