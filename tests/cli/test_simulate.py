import json

import numpy as np
import pandas as pd
import pytest
from kafka import KafkaConsumer, TopicPartition

from stream_monitor.config import Config
from stream_monitor.events import ReadingBatch
from stream_monitor.events.wire import Decoder
from stream_monitor.simulator import CHANNELS, Fleet

READERS = {
    "csv": lambda path: pd.read_csv(path, float_precision="round_trip"),
    "csv.gz": lambda path: pd.read_csv(path, float_precision="round_trip"),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
}


@pytest.mark.parametrize("ending", READERS)
def test_a_file_holds_the_run_and_stdout_its_faults(cli, tmp_path, ending):
    path, fleet = tmp_path / f"run.{ending}", Fleet(3, 1500, 7)
    done = cli("simulate", "--turbines", 3, "--readings", 1500, "--seed", 7, "--out", path)
    frame, [batch] = READERS[ending](path), fleet.batches()
    assert list(frame) == ["turbine_id", "timestamp", *CHANNELS, "label"]
    read = ReadingBatch.from_frame(frame, CHANNELS)
    np.testing.assert_array_equal(read.values, batch.values)
    np.testing.assert_array_equal(read.time, batch.time)
    onsets = frame[frame.label == 1].groupby("turbine_id").timestamp.first()
    listed = {f["turbine_id"]: f["start"] for f in map(json.loads, done.stdout.splitlines())}
    assert len(listed) == 3
    assert pd.to_datetime(pd.Series(listed)).to_dict() == pd.to_datetime(onsets).to_dict()


def test_kafka_gets_the_same_readings(cli, broker, prefix):
    done = cli("simulate", "--turbines", 1, "--readings", 50, "--kafka", broker, "--prefix", prefix)
    assert "Sent 50 readings" in done.stderr
    consumer = KafkaConsumer(
        bootstrap_servers=broker, auto_offset_reset="earliest", consumer_timeout_ms=20_000
    )
    consumer.assign(
        [TopicPartition(f"{prefix}.readings", p) for p in range(Config().kafka.partitions)]
    )
    records = [next(consumer) for _ in range(50)]
    consumer.close()
    decoded = Decoder(CHANNELS).decode([r.value for r in records], [r.key for r in records], True)
    np.testing.assert_array_equal(decoded.batch.values, next(Fleet(1, 50).batches()).values)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "run.txt"], ".parquet"),
        (["--faults", "fire"], "bearing_wear"),
        (["--turbines", 0], "--turbines"),
        (["--readings", 10**12], "2199"),
        (["--interval", "0s"], "--interval"),
        (["--start", "soon"], "--start"),
        (["--speed", "nan"], "--speed"),
    ],
)
def test_bad_flags_are_explained_and_write_nothing(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    done = cli("simulate", "--out", "run.csv", *flags)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr
