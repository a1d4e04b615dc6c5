"""Numbers and times, one cell at a time."""

import math
from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_monitor.logs.dates import NO_TIME, read_dates
from stream_monitor.logs.numbers import Numbers, number

QUICK = settings(max_examples=60, derandomize=True, deadline=None)
MOMENTS = st.datetimes(datetime(1970, 1, 1), datetime(2200, 1, 1))


@QUICK
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_every_path_gives_a_number_the_same_bits(values):
    texts = [repr(value) for value in values]
    commas = [text.replace(".", ",") for text in texts]
    assert Numbers(".").read(pa.array(texts))[0].tolist() == values
    assert Numbers(",").read(pa.array(commas))[0].tolist() == values
    assert [number(text, ",") for text in commas] == values


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("1,5", ".", 1.5),
        ("1.234.567", ".", 1234567),
        ("1'234.5", ".", 1234.5),
        ("(4.5)", ".", -4.5),
        ("4.5-", ".", -4.5),
        ("85 °C", ".", 85),
        ("12%", ".", 12),
        ("TRUE", ".", 1),
    ],
)
def test_numbers_as_people_write_them(text, mark, value):
    assert Numbers(mark).read(pa.array([text]))[0].tolist() == [value]


@pytest.mark.parametrize("text", ["about 12", "12 (bad)", "<0.1", "1,23,4", "1.2.3", "-", "1_000"])
def test_what_is_not_quite_a_number_is_text(text):
    values, texts = Numbers().read(pa.array([text]))
    assert math.isnan(values[0])
    assert texts == [text]


@QUICK
@given(
    st.lists(MOMENTS, min_size=1),
    st.sampled_from(["%d/%m/%Y", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]),
    st.sampled_from([" %H:%M:%S.%f", "T%H.%M.%S,%f", " %I:%M:%S.%f %p"]),
)
def test_dates_agree_with_the_standard_library(moments, date, clock):
    text = pa.array([moment.strftime(date + clock) for moment in moments])
    assert read_dates(text, "day-first").time.view("datetime64[us]").tolist() == moments


@pytest.mark.parametrize(
    "text", ["30/02/2026 10:00", "2026-13-01", "2026-01-01 25:00", "1/1/2026 13:00 PM", "soon", ""]
)
def test_impossible_dates_do_not_roll_over(text):
    assert read_dates(pa.array([text]), "day-first").time.tolist() == [NO_TIME]
