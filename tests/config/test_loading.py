import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor.config import Config
from stream_monitor.config.loading import load_config
from stream_monitor.errors import InputError

ROOT = Path(__file__).parents[2]
SECRET = "hunter2secret"
CLEAN = """\
sensors:
  Gear.Temp: {unit: °C, angle: false}
  NO: {}
detection:
  warmup: 1000
  detectors: [zscore, iqr]
  accept_after: 2h
"""
EXPECTED = Config(
    sensors={"Gear.Temp": {"unit": "°C"}, "NO": {}},
    detection={"detectors": ("zscore", "iqr"), "accept_after": timedelta(hours=2)},
)


@pytest.fixture
def load(tmp_path):
    def from_text(text, overrides=None):
        path = tmp_path / "site.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, overrides)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n{CLEAN}kafka:\n  # prefix: x\n...\n",
        *(CLEAN.replace("1000", n) for n in ("'1000'", "1_000", "01000", "1e3", "1000.0")),
        *(CLEAN.replace("false", word) for word in ("no", "Off", "'false'")),
        *(CLEAN.replace("2h", time) for time in ("7200", "'7200'", "120 min", "PT2H", "02:00:00")),
        CLEAN.replace("[zscore, iqr]", "zscore, iqr"),
        CLEAN.replace("accept_after", "Accept-After"),
        CLEAN.replace(" {}", ""),
        CLEAN + "  drift: ADWIN",
        CLEAN.replace("  Gear", "- Gear").replace("  NO: {}", "- NO"),
        CLEAN.replace("{unit: °C,", "{<<: {unit: K, angle: true}, unit: °C,"),
    ],
    ids=lambda _: "",
)
def test_usual_spellings_give_the_same_config(load, text):
    assert load(text) == EXPECTED


def test_no_file_and_an_empty_file_give_the_defaults(load):
    assert load_config() == load("# nothing yet\n") == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detection:\n  warmpu: 5", "line 2: detection.warmpu .* mean detection.warmup"),
        ("warmup: 500", "line 1: warmup .* mean detection.warmup"),
        ("sensors:\n  a: {units: K}", "sensors.a.units .* mean sensors.a.unit"),
        ("zzz: 1", "settings here are sensors, context"),
        ("kafka: {}\nlogs: {}\nkafka: {}", "line 3: kafka is already set on line 1"),
        ("kafka: {}\nKafka: {}", "line 2: kafka is already set"),
        ("sensors:\n- a: {unit: K}\n- a", "line 3: a is already"),
        ("detection:\n  warmup: 3", "line 2: detection.warmup: .*20"),
        ("detection:\n  warmup: 1:30", "line 2: detection.warmup: .*integer"),
        ("detection:\n  warmup: yes", "line 2: detection.warmup"),
        ("detection:\n  warmup:500", "detection: .*space after each colon"),
        ("detection:\n\twarmup: 500", "line 2: .*tab"),
        ("sensors: [a]\nrunning: {channel: b, above: 0}", "site.yaml: running.channel"),
        ("detection:\n  warmup:\xa0500\n  votes: 1", "non-breaking spaces"),
        ("time,a\n1,2", "is not a config"),
        ("sensors: {a: {unit: °C}}".encode("cp1252"), "Save it as UTF-8"),
        ("kafka: {prefix: !env PREFIX}", "starts with ! in quotes"),
        ("sensors: &a [*a]", "nested too deeply"),
        ("#" * 2_000_000, "over 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_errors_say_what_and_where(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    "entry",
    [
        "password: *%s",
        "password: !%s",
        "password: [%s]",
        'password: "%s',
        "pasword: %s",
        "password:%s: 1",
        "{password: %s, username: me}",
    ],
)
def test_errors_never_show_a_secret(load, entry):
    with pytest.raises(InputError) as error:
        load(f"kafka:\n  security:\n    {entry % SECRET}")
    assert SECRET not in str(error.value)


def test_the_environment_beats_the_file_and_flags_beat_both(load, monkeypatch):
    monkeypatch.setenv("STREAM_MONITOR_KAFKA__PREFIX", "007")
    monkeypatch.setenv("STREAM_MONITOR_DETECTION__WARMUP", "200")
    monkeypatch.setenv("STREAM_MONITOR_DETECTION__VOTES", "")
    monkeypatch.setenv("STREAM_MONITOR_SENSORS__GEAR.TEMP__VALID_RANGE", "[0, 200]")
    monkeypatch.setenv("STREAM_MONITOR_SERVICE_HOST", "set by Kubernetes")
    config = load(CLEAN + "kafka: {prefix: file}", {"detection.warmup": 300, "kafka.prefix": None})
    assert (config.kafka.prefix, config.detection.warmup) == ("007", 300)
    assert config.detection.detectors == ("zscore", "iqr")
    assert config.sensors["Gear.Temp"].valid_range == (0, 200)


def test_a_variable_for_one_default_sensor_keeps_the_others(monkeypatch):
    monkeypatch.setenv("STREAM_MONITOR_SENSORS__TEMPERATURE_C__TRIP_ABOVE", "110")
    config = load_config()
    assert config.channels == Config().channels
    assert config.sensors["temperature_c"].trip_above == 110
    assert config.sensors["temperature_c"].unit == "°C"


@pytest.mark.parametrize("name", ["KAFKA__PREFX", "SENSORS__TEMP__UNIT", "DETECTION__WARMUP"])
def test_a_wrong_variable_is_named(monkeypatch, name):
    monkeypatch.setenv(f"STREAM_MONITOR_{name}", "x")
    with pytest.raises(InputError, match=f"STREAM_MONITOR_{name}"):
        load_config()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_secret_in_the_environment_is_taken_as_it_stands(secret):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREAM_MONITOR_CONSOLE__TOKEN", secret)
        assert load_config().console.token.get_secret_value() == secret


def test_a_dumped_config_loads_as_it_was(load):
    assert load(yaml.safe_dump(EXPECTED.model_dump(mode="json"))) == EXPECTED


def test_the_examples_load(load, monkeypatch):
    assert load_config(ROOT / "configs/turbinetech.yaml") == Config()
    winding = load_config(ROOT / "configs/wind-turbine.yaml").sensors["stator_winding_c"]
    assert (winding.harmful, winding.trip_above) == ("rise", 155)
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/config.md").read_text(), re.S)
    assert load(example).channels == ("gearbox_c", "oil_bar", "power_kw", "ambient_c")
    monkeypatch.setenv("STREAM_MONITOR_KAFKA__SECURITY__PASSWORD", SECRET)
    production = load_config(ROOT / "configs/production.yaml")
    assert production.kafka.security.password.get_secret_value() == SECRET
    assert SECRET not in repr(production)
