import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor.config.limits import MAX_RECORD_BYTES
from stream_monitor.events import ReadingBatch
from stream_monitor.events.wire import MAX_DEPTH, Decoder, encode

NOON = 1_798_891_200_000_000  # 2027-01-02T12:00:00Z


def record(turbine='"T"', time='"2027-01-02T12:00:00Z"', rest='"a": 1, "b": 2'):
    return f'{{"turbine_id": {turbine}, "timestamp": {time}, {rest}}}'.encode()


def decode(*values, keys=None, required=False):
    return Decoder(["a", "b"]).decode(values, keys or [None] * len(values), required)


def readings(batch):
    ids = [batch.turbine_ids[i] for i in batch.turbine]
    return list(zip(ids, batch.time.tolist(), map(repr, batch.values.tolist()), strict=True))


@pytest.mark.parametrize(
    ("time", "after_noon"),
    [
        ('"2027-01-02T14:00:00.000001+02:00"', 1),
        ('"2027-01-02 12:00:00"', 0),
        ("1798891200", 0),
        ("1798891200.000007", 7),
        ("1798891200123", 123_000),
        ('"1798891200"', 0),
    ],
)
def test_forms_of_time(time, after_noon):
    assert decode(record(), record(time=time)).batch.time.tolist() == [NOON, NOON + after_noon]


@pytest.mark.parametrize(
    "bad", ['"Bad Input"', "NaN", "-Infinity", "1e999", "9" * 5000, '{"x": 1}', "[1]", "true"]
)
def test_one_bad_value_costs_only_that_sensor(bad):
    decoded = decode(record(rest=f'"a": {bad}, "b": 2'))
    assert readings(decoded.batch) == [("T", NOON, "[nan, 2.0]")]
    assert (decoded.bad_values, decoded.rejects) == (1, [])


@pytest.mark.parametrize("rest", ['"b": 2', '"a": null, "b": "2"', '"b": 2, "c": {"d": [NaN]}'])
def test_absent_values_and_unknown_fields_are_not_errors(rest):
    decoded = decode(record(rest=rest))
    assert (readings(decoded.batch), decoded.bad_values) == ([("T", NOON, "[nan, 2.0]")], 0)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b"[]", "no readings"),
        (b"\xff\x00\x01", "malformed"),
        (record()[:-1], "malformed"),
        (record() + record(), "malformed"),
        (b"42", "JSON object"),
        (b'{"timestamp": 1}', "turbine_id is missing"),
        (record(turbine='""'), "turbine_id is missing"),
        (record(turbine="true"), "text or a whole number"),
        (record(turbine='"\\ud800"'), "text or a whole number"),
        (record(turbine=f'"{"x" * 201}"'), "longer than 200"),
        (b'{"turbine_id": "U"}', "timestamp is missing"),
        (record(time='"yesterday"'), "RFC 3339"),
        (record(time="NaN"), "RFC 3339"),
        (record('"U"', time="1798891200000000"), "years 1900 to 2199"),
        (record(time="1e308"), "years"),
        (record(time='"0001-01-01T00:00:00+05:00"'), "years"),
        (record(rest=f'"c": "{"x" * MAX_RECORD_BYTES}"'), "oversized"),
        (record(rest='"c": ' + "[" * MAX_DEPTH + "]" * MAX_DEPTH), "nested"),
        (record(rest='"c": ' + '{"}":' * 300 + "1" + "}" * 300), "nested"),
        (b"[" * 100_000, "nested"),
        (b"[" + record() + b", 7]", "reading 2 of the array"),
        (b"[" + record() + b"," + record('"U"') + b"]", "several turbines"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_rejected_and_its_neighbours_are_kept(value, reason):
    decoded = decode(record(), value, b"[" + record() + b"," + record() + b"]")
    [(index, given_reason)] = decoded.rejects
    assert index == 1
    assert reason in given_reason
    assert decoded.record.tolist() == [0, 2, 2]
    assert decoded.batch.turbine_ids == ["T"]
    assert readings(decoded.batch) == [("T", NOON, "[1.0, 2.0]")] * 3


def test_brackets_in_text_are_not_nesting():
    assert decode(record(rest=f'"note": "\\"{"[" * 900}"')).rejects == []


def test_keys():
    values, keys = [record("17"), record('"17"'), record(), record()], [b"17", b"17", None, b"U"]
    assert [i for i, _ in decode(*values, keys=keys).rejects] == [3]
    strict = decode(*values, keys=keys, required=True)
    assert [i for i, _ in strict.rejects] == [2, 3]
    assert strict.batch.turbine_ids == ["17"]


def test_no_records():
    assert decode().batch.values.shape == (0, 2)


@given(
    ids=st.lists(st.text(min_size=1, max_size=5), min_size=3, max_size=3, unique=True),
    channels=st.lists(st.text(max_size=4), min_size=2, max_size=2, unique=True),
    rows=st.lists(
        st.tuples(
            st.integers(0, 2),
            st.integers(-2 * 10**15, 7 * 10**15),
            st.tuples(*[st.floats(allow_infinity=False)] * 2),
        ),
        min_size=1,
    ),
    per_record=st.integers(1, 4),
)
def test_round_trip_is_exact_and_in_order(ids, channels, rows, per_record):
    batch = ReadingBatch(ids, *map(np.array, zip(*rows, strict=True)))
    keys, values = encode(batch, channels, per_record)
    decoded = Decoder(channels).decode(values, keys, keys_required=True)
    by_turbine = [sorted(readings(b), key=lambda r: r[0]) for b in (batch, decoded.batch)]
    assert by_turbine[0] == by_turbine[1]


def test_packed_records_stay_under_the_limit():
    zeros = np.zeros(30_000, np.int64)
    batch = ReadingBatch(["T"], zeros, zeros, np.full((len(zeros), 2), -1 / 3e200))
    _, values = encode(batch, ["a", "b"], per_record=10**6)
    assert max(map(len, values)) < MAX_RECORD_BYTES
    assert sum(len(json.loads(value)) for value in values) == len(batch)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=3,
)
odd_readings = st.fixed_dictionaries(
    {"turbine_id": st.just("T") | anything, "timestamp": st.just(1) | anything, "a": anything}
)


@given(st.lists(odd_readings.map(lambda r: json.dumps(r).encode()) | st.binary(), max_size=6))
def test_every_record_is_used_or_rejected_as_it_would_be_alone(values):
    together, alone = decode(*values), [decode(value) for value in values]
    assert readings(together.batch) == [r for one in alone for r in readings(one.batch)]
    assert together.rejects == [(i, r) for i, one in enumerate(alone) for _, r in one.rejects]
    accounted = [*together.record.tolist(), *(i for i, _ in together.rejects)]
    assert sorted(accounted) == list(range(len(values)))
