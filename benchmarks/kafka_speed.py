"""Kafka to Kafka beside the rivals, the alert storm, latency, and `replay` beside a bare client.

Rates are readings per CPU second of the whole process, one reading a record. Ours include joining
the group and the closing snapshot; the rivals' run from their first record to their last.
"""

import json
import logging
import os
import resource
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime

import numpy as np
from kafka_rig import CLIENTS, HERE, Progress, Rig, parser, processes, rig, verdict, wait_for

from stream_monitor import Config
from stream_monitor.cli.terminal import set_up_logging
from stream_monitor.events import wire
from stream_monitor.events.times import to_microseconds
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.maintenance import reset, warm_start
from stream_monitor.kafka.processes import run_one
from stream_monitor.kafka.sending import Sender, send_readings
from stream_monitor.kafka.subscription import Subscription
from stream_monitor.kafka.topics import ensure_topics
from stream_monitor.logs import open_log
from stream_monitor.simulator import Fleet

TURBINES = 100
PEER_READINGS = 100_000
LIVE_RATE, LIVE_TURBINES, LIVE_STEP = 10_000, 1000, 100  # readings a second, fleet, readings a send
SPIKES = 0.01  # of live readings, so that nearly every step has an alert to commit


def apart(function, *arguments):
    """Call it in a fresh process, so that CPU time and peak memory are its own."""
    with ProcessPoolExecutor(1, processes, set_up_logging) as pool:
        return pool.submit(function, *arguments).result()


def drain(config: Config) -> dict[str, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    totals = run_one(config, threading.Event(), drain=True)
    return {
        "rate": totals["readings"] / (time.process_time() - cpu),
        "wall": totals["readings"] / (time.perf_counter() - wall),
        "flagged": totals["alerts"] / totals["readings"],
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
    }


def ours(config: Config, name: str) -> dict[str, float]:
    reset(config.kafka, from_start=True)
    found = apart(drain, config)
    print(
        f"  {name}: {found['rate']:,.0f} a CPU second, {found['wall']:,.0f} a second, "
        f"{found['flagged']:.1%} flagged, peak {found['megabytes']:.0f} MB"
    )
    return found


def peer(python: str, name: str, config: Config) -> float:
    where = [config.kafka.bootstrap_servers, config.kafka.topic("readings"), str(PEER_READINGS)]
    # Quix's own variables would point it at its cloud.
    local = {key: value for key, value in os.environ.items() if not key.upper().startswith("QUIX")}
    command = [python, HERE / "kafka_peers.py", name, *where]
    said = subprocess.run(
        command, env=local, stdout=subprocess.PIPE, check=True, timeout=300
    ).stdout
    cpu, wall = (PEER_READINGS / float(seconds) for seconds in said.split())
    print(f"  {name}: {cpu:,.0f} a CPU second, {wall:,.0f} a second")
    return cpu


def throughput(bench: Rig, clients: list[str], readings: int, quix: str) -> None:
    source = bench.config("healthy")
    send_readings(source, Fleet(TURBINES, readings // TURBINES, faults=(), stops=False).batches())
    with connect(source.kafka) as client:
        client.create_topic(f"{source.kafka.topic('readings')}-out", source.kafka.partitions, {})
    # A fixed limit below every value flags every reading, through the warm-up too.
    storm = Config().model_dump(include={"sensors"})
    storm["sensors"]["temperature_c"]["warn_above"] = -100
    send_readings(bench.config("storm"), Fleet(TURBINES, 3000, faults=(), stops=False).batches())
    for client in clients:
        rate = ours(bench.config("healthy", client), client)["rate"]
        if client == "kafka-python":
            rivals = [(sys.executable, "obvious", "kafka-python + pydantic + plain", 5)]
        elif subprocess.run([quix, "-c", "import quixstreams"], capture_output=True).returncode:
            rivals = []
            print("  Quix Streams is not installed: see --quix-python")
        else:
            rivals = [
                (quix, "quix-plain", "Quix Streams + plain", 12),
                (quix, "quix-count", "Quix Streams, one trivial step", 2),
            ]
        for python, name, title, target in rivals:
            ratio = rate / peer(python, name, source)
            verdict(f"{client} / {title}", f"{ratio:.1f}x", f">= {target}x", ratio >= target)
        share = ours(bench.config("storm", client, **storm), f"{client}, storm")["rate"] / rate
        verdict(f"{client}: alert storm / healthy", f"{share:.2f}", ">= 0.25", share >= 0.25)


def latency(bench: Rig, client: str, seconds: int) -> None:
    config, outside = bench.config(f"live-{client}", client), bench.config(f"live-{client}")
    history = config.detection.warmup + 100
    fleet = Fleet(
        LIVE_TURBINES, history + seconds * LIVE_RATE // LIVE_TURBINES, faults=(), stops=False
    )
    batches = fleet.batches(100 * LIVE_TURBINES)
    warm_start(outside, (next(batches) for _ in range(history // 100)), replace=False)
    live, random, sent, delays = list(batches), np.random.default_rng(0), {}, []
    worker, done = bench.start(config), threading.Event()
    wait_for(lambda: worker.events("Judging"))

    def listen(alerts: Subscription) -> None:
        for records in alerts.follow(done):
            now = time.monotonic()
            for alert in map(json.loads, records.values):
                moment = to_microseconds(datetime.fromisoformat(alert["timestamp"]))
                step = fleet.turbine_ids.index(alert["turbine_id"]) // LIVE_STEP
                delays.append(now - sent[moment, step])

    with (
        Subscription(outside.kafka, ["alerts"]) as alerts,
        Sender(outside) as sender,
        ThreadPoolExecutor(1) as pool,
        Progress(config) as progress,
    ):
        listening, due = pool.submit(listen, alerts), time.monotonic()
        try:
            for batch in live:
                batch.values[random.random(len(batch)) < SPIKES, 1] += 60
                for start in range(0, len(batch), LIVE_STEP):
                    due += LIVE_STEP / LIVE_RATE
                    time.sleep(max(due - time.monotonic(), 0))
                    step = int(batch.turbine[start]) // LIVE_STEP
                    sent[int(batch.time[start]), step] = time.monotonic()
                    sender.send(batch[start : start + LIVE_STEP])
            sender.flush()
            wait_for(lambda: not progress.lag())
            time.sleep(0.5)
        finally:
            done.set()
        listening.result()
    worker.process.terminate()
    worker.process.join()
    median, p99 = np.percentile(delays, [50, 99]) * 1000
    print(f"  {len(delays):,} alerts, median {median:.0f} ms")
    name = f"{client}: sent to alert visible at {LIVE_RATE:,} a second, p99"
    verdict(name, f"{p99:.0f} ms", "<= 150 ms", p99 <= 150)


def bare(config: Config, path, encoding: bool) -> tuple[float, float]:
    """The client alone, sending ready records, or dicts that it passes through `json.dumps`."""
    records = []
    for chunk in open_log([path], config).chunks():
        records += zip(*wire.encode(chunk.batch, config.channels), strict=True)
    if encoding:
        rows = [(key, json.loads(value)) for key, value in records]
        records = ((key, json.dumps(row).encode()) for key, row in rows)
    address, topic = config.kafka.bootstrap_servers, config.kafka.topic("readings")
    began = time.process_time(), time.perf_counter()
    if config.kafka.client == "confluent":
        from confluent_kafka import Producer

        options = {"enable.idempotence": True, "partitioner": "murmur2_random"}
        producer = Producer(
            {"bootstrap.servers": address, "queue.buffering.max.messages": 0, **options}
        )
        producer.list_topics(topic)
        for key, value in records:
            producer.produce(topic, value, key)
    else:
        from kafka import KafkaProducer

        logging.getLogger("kafka").setLevel(logging.ERROR)  # it complains of its own slowness
        producer = KafkaProducer(bootstrap_servers=address, batch_size=900_000, linger_ms=5)
        for key, value in records:
            producer.send(topic, value, key)
    producer.flush()
    return time.process_time() - began[0], time.perf_counter() - began[1]


def replayed(config: Config, path) -> tuple[float, float]:
    log = open_log([path], config)
    began = time.process_time(), time.perf_counter()
    send_readings(log.config, (chunk.batch for chunk in log.chunks()))
    return time.process_time() - began[0], time.perf_counter() - began[1]


def replay(bench: Rig, client: str) -> None:
    config, path = bench.config(f"replay-{client}", client), bench.home / "replay.parquet"
    count = 600_000 if client == "confluent" else 120_000
    frame = Fleet(TURBINES, count // TURBINES).frame()
    frame[["turbine_id", "timestamp", *config.channels]].to_parquet(path)
    with connect(config.kafka) as connected:
        ensure_topics(connected, ["readings"])
    cpu, wall = apart(replayed, config, path)
    print(f"  replay: {count / wall:,.0f} a second. Ratios are by the clock, then by CPU.")
    for encoding, rival in ((False, "ready records"), (True, "json.dumps")):
        bare_cpu, bare_wall = apart(bare, config, path, encoding)
        shares = bare_wall / wall, bare_cpu / cpu
        shown = ", ".join(f"{share:.2f}" for share in shares)
        verdict(f"{client}: replay / bare client, {rival}", shown, ">= 0.8", min(shares) >= 0.8)


if __name__ == "__main__":
    parts = ["throughput", "latency", "replay"]
    options = parser(__doc__)
    options.add_argument("--only", choices=parts, action="append")
    options.add_argument("--readings", type=int, default=1_000_000)
    options.add_argument("--seconds", type=int, default=60, help="of live readings")
    options.add_argument("--quix-python", default=sys.executable, help="has quixstreams and river")
    given = options.parse_args()
    clients, parts = given.client or CLIENTS, given.only or parts
    with rig() as bench:
        if "throughput" in parts:
            throughput(bench, clients, given.readings, given.quix_python)
        for client in clients:
            if "latency" in parts:
                latency(bench, client, given.seconds)
            if "replay" in parts:
                replay(bench, client)
