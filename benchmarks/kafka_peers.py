"""The rivals from Kafka to Kafka, exactly once: PEER BROKER TOPIC COUNT.

Prints the CPU and wall seconds from the first record to the last. It does not import the monitor,
so Quix Streams may be in an environment of its own.
"""

import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime

from plain import PlainRiver

SENSORS = [
    *("vibration_rms", "temperature_c", "pressure_bar"),
    *("rotation_rpm", "acoustic_db", "current_amp"),
]
NO_TELEMETRY = {"enable.metrics.push": False}  # its client's; Quix Streams 3.28 has none of its own


class Stopwatch:
    def __init__(self, count: int) -> None:
        self.count, self.seen = count, 0

    def tick(self) -> bool:
        """Count a record. Returns whether the last has been seen."""
        self.seen += 1
        if self.seen == 1:
            self.began = time.process_time(), time.perf_counter()
        elif self.seen == self.count:
            print(time.process_time() - self.began[0], time.perf_counter() - self.began[1])
        return self.seen >= self.count


def obvious(broker: str, topic: str, watch: Stopwatch) -> None:
    """kafka-python, pydantic and River, with a transaction for each poll."""
    import kafka
    import pydantic

    fields = dict.fromkeys(SENSORS, (float, ...))
    reading_type = pydantic.create_model(
        "Reading", turbine_id=(str, ...), timestamp=(datetime, ...), **fields
    )
    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=broker,
        group_id="obvious",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        max_poll_records=10_000,
    )
    producer = kafka.KafkaProducer(bootstrap_servers=broker, transactional_id="obvious")
    producer.init_transactions()
    models, done = defaultdict(lambda: PlainRiver(SENSORS)), False
    while not done:
        if not (fetched := consumer.poll(1000)):
            continue
        producer.begin_transaction()
        for records in fetched.values():
            for record in records:
                reading = reading_type.model_validate_json(record.value)
                if models[reading.turbine_id].step(vars(reading)):
                    producer.send(f"{topic}-out", reading.model_dump_json().encode(), record.key)
                done = watch.tick()
        offsets = {p: kafka.OffsetAndMetadata(r[-1].offset + 1) for p, r in fetched.items()}
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.commit_transaction()
    consumer.close()


def quix(broker: str, topic: str, watch: Stopwatch, *, detect: bool) -> None:
    """Quix Streams, with River's models kept in memory, or with a count kept in its state."""
    from quixstreams import Application

    def judge(reading):
        if watch.tick():
            app.stop()
        return models[reading["turbine_id"]].step(reading)

    def count(_, state):
        if watch.tick():
            app.stop()
        state.set("count", seen := state.get("count", 0) + 1)
        return seen % 1000 == 0

    models = defaultdict(lambda: PlainRiver(SENSORS))
    with tempfile.TemporaryDirectory() as state:
        app = Application(
            broker_address=broker,
            consumer_group=f"quix-{detect}",
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            state_dir=f"{state}/state",
            loglevel="ERROR",
            consumer_extra_config=NO_TELEMETRY,
            producer_extra_config=NO_TELEMETRY,
        )
        frame = app.dataframe(app.topic(topic))
        frame = frame.filter(judge) if detect else frame.filter(count, stateful=True)
        frame.to_topic(app.topic(f"{topic}-out"))
        app.run()


if __name__ == "__main__":
    peer, broker, topic, count = sys.argv[1:]
    if peer == "obvious":
        obvious(broker, topic, Stopwatch(int(count)))
    else:
        quix(broker, topic, Stopwatch(int(count)), detect=peer == "quix-plain")
