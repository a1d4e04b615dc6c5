import numpy as np
import pytest

from stream_monitor.analysis.clock import DAY, MINUTE
from stream_monitor.analysis.incidents import gather
from stream_monitor.analysis.logbook import Failure, Logbook, read_failures
from stream_monitor.config.logs import Logs
from stream_monitor.errors import InputError
from stream_monitor.events import Blame, IncidentEvent, ReadingBatch
from stream_monitor.events.times import to_datetime

SENSORS = ["Gear_Oil_Temp", "Gen_Bear_Temp", "HVTrafo_Phase1_Temp", "Bearing 1", "Bearing 2"]


def opened(day, sensor="Gear_Oil_Temp", turbine="A", kind="machine"):
    when = to_datetime(day * DAY)
    return IncidentEvent(
        incident_id=f"{turbine}:{day}-1", turbine_id=turbine, timestamp=when, onset=when, kind=kind,
        status="opened", severity="warning", sensors=[Blame(sensor, 1, 0)], summary="",
    )  # fmt: skip


def assess(*events, failure_day=200):
    """A year of ten-minute readings, of which the first 5 days are not judged."""
    logbook = Logbook([Failure("A", failure_day * DAY, "GEARBOX")], SENSORS)
    time = np.arange(0, 365 * DAY, 10 * MINUTE)
    batch = ReadingBatch(["A"], np.zeros(len(time), int), time, np.zeros((len(time), 0)))
    logbook.add(batch, time >= 5 * DAY, time < 10 * DAY)
    return logbook.assess(gather(events))


@pytest.mark.parametrize(
    ("event", "lead", "false"),
    [
        (opened(140), 60, 0),
        (opened(199), 1, 0),
        (opened(139), None, 1),
        (opened(199.5), None, 0),
        (opened(230), None, 0),
        (opened(231), None, 1),
        (opened(180, "Gen_Bear_Temp"), None, 0),
        (opened(180, turbine="B"), None, 1),
        (opened(180, kind="sensor"), None, 0),
        (opened(50, kind="sensor"), None, 0),
    ],
)
def test_what_warns_and_what_is_false(event, lead, false):
    result = assess(event)
    assert (result.failures[0].lead_days, result.false_incidents) == (lead, false)
    assert (result.judged, result.warned) == (1, lead is not None)


def test_rates_are_over_healthy_judged_time():
    result = assess(opened(20), opened(150), opened(170), opened(300))
    assert result.failures[0].lead_days == 50
    assert result.false_per_turbine_year == pytest.approx(2 / (270 / 365), rel=1e-3)
    assert result.healthy_flagged_share == pytest.approx(5 / 270, rel=1e-3)


def test_a_failure_in_the_warm_up_is_not_judged():
    assert assess(failure_day=4).judged == 0


@pytest.mark.parametrize(
    ("component", "sensors"),
    [
        ("GEARBOX", ("Gear_Oil_Temp",)),
        ("GENERATOR_BEARING", ("Gen_Bear_Temp",)),
        ("Transformer", ("HVTrafo_Phase1_Temp",)),
        ("bearing 2", ("Bearing 2",)),
        ("blade", ()),
        ("", ()),
    ],
)
def test_a_component_finds_its_sensors_by_name(component, sensors):
    assert Logbook([Failure("A", 0, component)], SENSORS).failures[0].sensors == sensors


def test_a_logbook_may_name_the_sensors(tmp_path):
    path = tmp_path / "failures.csv"
    path.write_text(
        "Turbine_ID;Component;Timestamp;Sensors;Remarks\n"
        "A;GEARBOX;1970-01-03T00:00:00+00:00;Bearing *, Gen_Bear_Temp;Pump damaged\n"
        "B;GEARBOX;1970-01-04T00:00:00+00:00;;\n"
    )
    failures = read_failures(path, Logs())
    assert Logbook(failures, SENSORS).failures == [
        Failure(
            "A", 2 * DAY, "GEARBOX", ("Bearing 1", "Bearing 2", "Gen_Bear_Temp"), "Pump damaged"
        ),
        Failure("B", 3 * DAY, "GEARBOX", ("Gear_Oil_Temp",)),
    ]
    with pytest.raises(InputError, match="names the sensor 'Bearing \\*'"):
        Logbook(failures, SENSORS[:2])


def test_a_logbook_needs_times(tmp_path):
    (tmp_path / "failures.csv").write_text("turbine_id,component\nA,gearbox\nB,gearbox\n")
    with pytest.raises(InputError, match="every failure needs a time"):
        read_failures(tmp_path / "failures.csv", Logs())
