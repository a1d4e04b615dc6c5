from dataclasses import replace

import kafka
import numpy as np
import pytest

from stream_monitor import Monitor
from stream_monitor.errors import InputError
from stream_monitor.kafka import maintenance
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.snapshot import MANIFEST_KEY, StateError
from tests.kafka.support import alerts_of, by_turbine, readings, wait_for


@pytest.fixture
def admin(broker):
    with kafka.KafkaAdminClient(bootstrap_servers=broker) as client:
        yield client


def test_a_crash_is_replayed_under_the_old_config_before_a_new_one_starts(plant):
    plant.send(readings(0, 420))
    plant.drain_and_crash()
    old = Monitor(plant.config)
    before = old.process(readings(0, 420))
    plant.configure(sensors=["new", "heat", "shake"], detection={"warmup": 200, "flag_one_in": 500})
    later = readings(420, 500)
    later = replace(later, values=np.insert(later.values, 0, 1.0, axis=1))
    for part in (later[:100], later[100:]):
        plant.send(part)
        plant.drain_and_crash()
    new = Monitor(plant.config)
    new.restore(old.state())
    after = new.process(later)
    assert after.flagged[0]
    assert by_turbine(plant.read("alerts")) == by_turbine(alerts_of(before, after))

    plant.configure(sensors=["other"])
    with pytest.raises(InputError, match="other sensors"):
        plant.drain()


def test_damaged_or_newer_state_is_refused_and_left_until_it_is_reset(plant, cli, flags):
    plant.configure({"partitions": 1})
    plant.send(readings(0, 300))
    plant.drain()
    table = {k: v for run in plant.records("state") for k, v in zip(*run[2:4], strict=True)}
    newer = table[MANIFEST_KEY][:4] + b"\0\x63" + table[MANIFEST_KEY][6:]
    chunks = [(0, key, value[:-1] + b"?") for key, value in table.items() if key != MANIFEST_KEY]
    for records, why in ((chunks, "checksum"), ([(0, MANIFEST_KEY, newer)], "newer release")):
        plant.put("state", *records)
        with pytest.raises(StateError, match=f"{why}.*state reset --partition 0"):
            plant.drain()
        assert plant.records("state")[-1].values[-1] == records[-1][2]
    assert cli("state", "show", *flags).returncode == 1
    assert cli("state", "reset", "--partition", 0, *flags).returncode == 2
    assert cli("state", "reset", "--partition", 0, "--yes", *flags).returncode == 0
    plant.send(readings(300, 310))
    assert plant.drain()["readings"] == 50


def test_offsets_that_are_moved_back_or_lost_repeat_nothing(plant, admin, logged):
    plant.send(readings(0, 420))
    plant.drain()
    plant.set_offsets(0)
    plant.send(readings(420, 440))
    plant.drain()
    assert "moved back" in logged()
    assert admin.delete_groups([plant.kafka.prefix]) == {plant.kafka.prefix: "OK"}
    plant.send(readings(440, 460))
    plant.drain()
    assert "offsets have expired" in logged()
    plant.assert_alerts_as_from_a_file(readings(0, 460))


def test_expired_readings_are_counted_and_judging_goes_on(plant, admin, logged):
    plant.configure({"partitions": 1})
    plant.send(readings(0, 300))
    plant.drain()
    plant.send(readings(300, 320))
    plant.drain_and_crash()
    plant.send(readings(320, 420))
    admin.delete_records({kafka.TopicPartition(plant.kafka.topic("readings"), 0): 350 * 5})
    totals = plant.drain_and_crash()
    assert totals["readings"] == 70 * 5
    assert totals["alerts"] >= 20
    assert "'lost_records': 150" in logged()
    assert "'lost_records': 100" in logged()
    plant.drain()
    assert logged().count("lost_records") == 2


def test_a_readings_topic_that_is_made_anew_keeps_the_state(plant, admin, logged):
    plant.send(readings(0, 220))
    plant.drain()
    admin.delete_topics([name := plant.kafka.topic("readings")])
    wait_for(lambda: name not in admin.list_topics())
    plant.send(readings(220, 500))  # longer than before, so only the topic's id tells
    plant.drain()
    assert "made anew" in logged()
    plant.assert_alerts_as_from_a_file(readings(0, 500))


def test_added_partitions_are_refused_until_the_state_is_moved(plant, cli, flags):
    plant.send(readings(0, 420))
    plant.drain_and_crash()
    with connect(plant.kafka) as client:
        client.grow_topic(name := plant.kafka.topic("readings"), 3)
        wait_for(lambda: client.topics([name])[name].partitions == 3)
    plant.send(readings(420, 450))
    with pytest.raises(StateError, match="has 3 partitions, but had 2"):
        plant.drain()
    moved = cli("state", "repartition", *flags)
    assert int(moved.stdout.split()[-1]) > 0
    plant.drain()
    assert sum(each.turbines for each in maintenance.inspect(plant.kafka)) == 5
    ids = [alert["alert_id"] for alert in plant.read("alerts")]
    expected = alerts_of(Monitor(plant.config).process(readings(0, 450)))
    assert sorted(ids) == sorted(alert["alert_id"] for alert in expected)


def test_turbines_that_were_turned_away_are_taken_once_there_is_room(plant):
    plant.configure({"max_turbines": 3})
    plant.send(readings(0, 10))
    assert plant.drain_and_crash()["rejects"] == 20
    plant.configure()
    plant.send(readings(10, 20))
    assert plant.drain()["rejects"] == 0
    assert sum(each.turbines for each in maintenance.inspect(plant.kafka)) == 5
