import socket

import pytest

from stream_monitor.kafka import subscription
from stream_monitor.kafka.clients import BrokerError, Mark, Partition, connect
from stream_monitor.kafka.subscription import Subscription
from stream_monitor.kafka.topics import delete_topics, ensure_topics
from tests.kafka.support import wait_for


def test_readers_see_nothing_of_a_stale_or_fenced_writer(plant):
    group, source, alerts = plant.kafka.prefix, *map(plant.kafka.topic, ("readings", "alerts"))
    marks = {Partition(source, 0): Mark(7, "note")}
    with connect(plant.kafka) as client:
        ensure_topics(client)
        with client.join(group, source) as member:
            stale = wait_for(member.poll)
        with client.join(group, source) as member:
            current = wait_for(member.poll)
            for value, assignment in ((b'"stale"', stale), (b'"fenced"', current)):
                with client.producer(group) as producer:
                    producer.begin()
                    producer.send(alerts, [(0, None, value)])
                    producer.flush()
                    if assignment is current:
                        client.producer(group).close()
                    with pytest.raises(BrokerError):
                        producer.commit(marks, assignment)
            with client.producer(group) as producer:
                producer.begin()
                producer.send(alerts, [(0, None, b'"good"')])
                producer.commit(marks, current)
        with client.bookmarks(group, settled=True) as bookmarks:
            assert bookmarks.get([Partition(source, 0), Partition(source, 1)]) == marks
    assert wait_for(lambda: plant.read("alerts")) == ["good"]


def test_a_note_reads_the_same_with_either_client(plant):
    marks = {Partition(plant.kafka.topic("readings"), 0): Mark(3, "n" * 47)}
    plant.put("readings")
    with connect(plant.kafka) as client, client.bookmarks(plant.kafka.prefix) as bookmarks:
        bookmarks.put(marks)
    for name in ("kafka-python", "auto"):
        plant.configure({"client": name})
        with connect(plant.kafka) as client, client.bookmarks(plant.kafka.prefix) as bookmarks:
            assert all(bookmarks.get(marks) == marks for _ in range(20))


def test_a_group_goes_on_after_the_last_records_that_it_handled(plant):
    def first_run(stop_early):
        with Subscription(plant.kafka, ["incidents"], group="g" + plant.kafka.prefix) as messages:
            for records in messages.follow(drain=True):
                if stop_early:
                    return records.values
        return None

    plant.put("incidents", (0, None, b"1"))
    assert first_run(stop_early=True) == [b"1"]
    assert first_run(stop_early=True) == [b"1"]
    first_run(stop_early=False)
    plant.put("incidents", (0, None, b"2"))
    assert first_run(stop_early=True) == [b"2"]


def test_a_groups_place_is_renewed_while_nothing_comes(plant, monkeypatch):
    monkeypatch.setattr(subscription, "RENEW_SECONDS", 0)
    group, partition = "g" + plant.kafka.prefix, Partition(plant.kafka.topic("incidents"), 0)
    place, lost = {partition: Mark(1, "note")}, {partition: Mark(0)}
    plant.put("incidents", (0, None, b"1"))
    with connect(plant.kafka) as client, client.bookmarks(group) as bookmarks:
        bookmarks.put(place)
        with Subscription(plant.kafka, ["incidents"], group=group) as messages:
            bookmarks.put(lost)
            assert messages.poll() == []
        assert bookmarks.get(place) == place


def test_draining_ends_when_its_topic_is_made_anew(plant):
    plant.put("incidents", (0, None, b"1"))
    with Subscription(plant.kafka, ["incidents"]) as messages:
        messages.close()
        delete_topics(plant.kafka)
        wait_for(lambda: messages.poll() is not None and messages.drained, 20)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_records_are_read(plant, codec):
    from kafka import KafkaProducer

    plant.put("rejected")
    address = plant.kafka.bootstrap_servers
    with KafkaProducer(bootstrap_servers=address, compression_type=codec) as producer:
        producer.send(plant.kafka.topic("rejected"), b'"' + b"x" * 5000 + b'"')
    assert plant.read("rejected") == ["x" * 5000]


@pytest.fixture
def quick_to_give_up(monkeypatch):
    monkeypatch.setattr("stream_monitor.kafka.clients.port.CONNECT_SECONDS", 1)


def test_an_unreachable_broker_is_one_line_with_its_address(
    cli, client_name, monkeypatch, quick_to_give_up
):
    monkeypatch.setenv("STREAM_MONITOR_KAFKA__CLIENT", client_name)
    monkeypatch.setenv("STREAM_MONITOR_KAFKA__METRICS_PORT", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = cli("run", "--kafka", address)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"Error: Cannot reach Kafka at {address}")
