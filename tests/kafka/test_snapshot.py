from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor import Config
from stream_monitor.engine import Outcome, State
from stream_monitor.kafka import snapshot as form
from stream_monitor.kafka.snapshot import StateError
from tests.kafka.support import empty_shard, readings, records_of

SAMPLES = Path(__file__).with_name("samples")


def sample(version=form.VERSION):
    return [(SAMPLES / f"v{version}.{part}").read_bytes() for part in ("manifest", "chunk")]


@pytest.mark.parametrize("version", range(1, form.VERSION + 1))
def test_the_stored_sample_of_each_version_goes_on_where_it_was(version):
    record, chunk = sample(version)
    manifest = form.decode_manifest(record)
    state = form.decode_state({manifest.snapshot.key(0): chunk}, manifest.snapshot)
    shard = empty_shard(form.config_of(manifest.snapshot))
    assert shard.restore(state) == []
    if version == form.VERSION:  # other arrays need a new version, and a way from the old
        assert shard.state().arrays.keys() == state.arrays.keys()
    result = shard.judge(records_of(readings(450, 470, ["T-1", "T-2"]))).result
    assert (result.outcome == Outcome.JUDGED).all()
    assert result.flagged[::2].all()
    assert not result.flagged[1::2].any()
    assert {a.incident_id for a in result.alerts()} == {manifest.verdicts[0].feedback.incident_id}


def test_a_large_state_is_cut_into_records_that_fit():
    snapshot, _ = empty_shard().snapshot()
    noise = np.random.default_rng(0).random((2, 150_000))
    state = State(["ü", ""], {"noise": noise, "none": np.zeros((2, 0), bool)}, {"axis": ["a"]})
    chunks = form.encode_state(state, snapshot)
    assert len(chunks) == 3
    assert max(map(len, chunks.values())) < 1_000_000
    back = form.decode_state(chunks, snapshot)
    assert (back.turbine_ids, back.layout) == (state.turbine_ids, state.layout)
    np.testing.assert_equal(back.arrays, state.arrays)
    del chunks[snapshot.key(1)]
    with pytest.raises(StateError, match=r"chunk 1 .* missing"):
        form.decode_state(chunks, snapshot)


@given(st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_any_changed_or_missing_byte_is_refused(place, change, cut):
    def damaged(data):
        at = place % len(data)
        return data[:at] if cut else data[:at] + bytes([data[at] ^ change]) + data[at + 1 :]

    record, chunk = sample()
    with pytest.raises(StateError):
        form.decode_manifest(damaged(record))
    snapshot = form.decode_manifest(record).snapshot
    with pytest.raises(StateError, match="damaged"):
        form.decode_state({snapshot.key(0): damaged(chunk)}, snapshot)


def test_objects_are_never_stored():
    state = State(["a"], {"code": np.array([print], object)}, {})
    with pytest.raises(ValueError, match="pickle"):
        form.encode_state(state, empty_shard().snapshot()[0])


@pytest.mark.parametrize("more", [{}, {"running": None}, {"sensors": ["b", "a"], "context": ["c"]}])
def test_the_stored_config_holds_what_was_learned_under_and_no_secret(more):
    security = {"protocol": "SASL_SSL", "username": "user-x", "password": "word-x"}
    config = Config(kafka={"security": security}, console={"token": "token-x" * 3}, **more)
    snapshot, _ = empty_shard(config).snapshot()
    assert "-x" not in snapshot.config
    assert form.learning_config(form.config_of(snapshot)) == form.learning_config(config)
