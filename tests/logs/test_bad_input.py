"""What cannot be read is named: a row is rejected, or the run stops with the cause."""

import gzip
import random

import pytest

from stream_monitor.config import Config
from stream_monitor.errors import InputError
from stream_monitor.logs import open_log
from tests.logs.support import assert_same, clean, frame_of, opened, read, saved

CLEAN = clean()
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def rejected_in(log):
    return [(row.position, row.reason) for chunk in log.chunks() for row in chunk.rejected]


def test_bad_rows_are_rejected_with_their_line(tmp_path, small_blocks):
    lines = ["Title", *CSV.splitlines()]
    lines[20:20] = ['"so\non",T1,1,2,3', "", "2026-03-12 00:00:00,,1,2,3"]
    lines[150:150] = [lines[1], ",T1,1,2,3", "2026-03-12 00:00:00,T1,1,2,3,4"]
    log = opened(saved(tmp_path / "log.csv", "\n".join([*lines, "2026-03-21 00:00:00,T1,6"])))
    assert rejected_in(log) == [
        (21, r"'so\non' is not a time"),
        (24, "its turbine_id is blank, or over 200 characters"),
        (152, "'timestamp' is not a time"),
        (153, "it has no time"),
        (154, "it has 6 cells, not 5"),
        (250, "it has 3 cells, not 5"),
    ]
    assert_same(frame_of(log), CLEAN)
    assert dict(log.losses())["rejected"].startswith("6 rows. The first is row 21 of")


def test_years_that_the_live_monitor_refuses_are_rejected(tmp_path):
    years = (2026, 1899, 1900, 2199, 2200, 2027)
    text = "time,x\n" + "".join(f"{year}-06-01,1.5\n" for year in years)
    assert [row for row, _ in rejected_in(opened(saved(tmp_path / "log.csv", text)))] == [3, 6]


def test_bad_json_lines_are_rejected(tmp_path):
    good = '{"timestamp": "2026-01-01T00:00:00Z", "x": 1.5}\n'
    text = good + '{"timestamp": 1767225660, "x": NaN}\n[1]\n' + "[" * 9999 + '\n{"x": 2}\n{"time'
    log = opened(saved(tmp_path / "log.jsonl", text))
    assert [position for position, _ in rejected_in(log)] == [3, 4, 5, 6]
    assert frame_of(log).timestamp.dt.minute.tolist() == [0, 1]


def test_an_ambiguous_date_asks(tmp_path):
    frame = clean(start="2026-04-03", step="5min")
    path = saved(tmp_path / "log.csv", frame.to_csv(index=False, date_format="%d/%m/%Y %H:%M"))
    with pytest.raises(InputError, match=r"'03/04/2026 00:00' is ambiguous.*--date-order"):
        opened(path)
    assert_same(read(path, date_order="day-first"), frame)
    assert set(read(path, date_order="month-first").timestamp.dt.month) == {3}


def test_a_later_row_or_another_file_settles_the_dates(tmp_path, small_blocks):
    frame = clean(start="2026-04-03")
    frame.loc[238:, "timestamp"] = frame.timestamp[239].replace(day=13)
    texts = (
        f.to_csv(index=False, date_format="%m/%d/%Y %H:%M") for f in (frame, frame[:99], frame[99:])
    )
    whole, *halves = (saved(tmp_path / f"{n}.csv", text) for n, text in enumerate(texts))
    assert_same(read(whole), frame)
    assert_same(read(*halves), frame)


def test_an_ambiguous_number_asks(tmp_path):
    path = saved(tmp_path / "log.csv", "a;b\n1,234;7\n2,500;5\n")
    with pytest.raises(InputError, match=r"could be 2\.500 or 2500.*--decimal"):
        opened(path)
    assert read(path, decimal="comma").a.tolist() == [1.234, 2.5]
    assert read(path, decimal="point").a.tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"time": "timestmp"}, "--time 'timestmp' matches no column.*Did you mean 'timestamp'"),
        ({"time": "turbine_id"}, "cannot read 'T1' in turbine_id as a time"),
        ({"turbine": "site"}, "--turbine 'site' matches no column"),
        ({"label": "truth"}, "--label 'truth' matches no column"),
        ({"ignore": "x*"}, "--ignore 'x.' matches no column"),
        ({"context": ["timestamp"]}, "matches only timestamp"),
        ({"rising": ["9"]}, "--rising '9' matches no column"),
        ({"ignore": "3-5"}, "no numeric column to judge"),
        ({"columns": "a,b"}, "gives 2 names, but .* has 5 columns"),
        ({"date_order": "month-first"}, "'13/03/2026 00:00' is not month-first"),
    ],
)
def test_flags_that_do_not_fit(tmp_path, flags, message):
    text = CLEAN.to_csv(index=False, date_format="%d/%m/%Y %H:%M")
    with pytest.raises(InputError, match=message):
        opened(saved(tmp_path / "log.csv", text), **flags)


def test_a_config_for_another_plant(tmp_path):
    with pytest.raises(InputError, match="none of the config's sensors"):
        open_log([saved(tmp_path / "log.csv", CLEAN)], Config(sensors=["flow"]))


BROKEN = {
    "no rows of data": b"",
    "has no rows": b"time,x\n",
    "cut short": gzip.compress(CSV.encode())[:-200],
    "damaged": b"PAR1" + bytes(50),
    "is damaged": b"PK\x03\x04" + bytes(50),
    "Cannot read the workbook": b"\xd0\xcf\x11\xe0" + bytes(600),
    "not a CSV, Parquet": b"\x89PNG\r\n\x1a\n" + bytes(9) + random.Random(1).randbytes(5000),
    "a line of over": b"1," * 1_000_000,
    "line 4: a quote opens": CSV.replace("02:00:00,T1", '02:00:00,"T1', 1).encode(),
    "the limit is 256": (",".join(["0.5"] * 300) + "\n").encode() * 3,
    "gives 2 names, but .* has 3": b"time,x\n" + b"2026-01-01 10:00,1,5\n" * 3,
    "gives 4 names, but .* has 3": b"run oil temp speed\n" + b"1 60.5 1500\n" * 3,
    "as a time": b"timestamp,x\nnoon,1.5\nlater,2.5\n",
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_files(tmp_path, message):
    (tmp_path / "log").write_bytes(BROKEN[message])
    with pytest.raises(InputError, match=message):
        read(tmp_path / "log")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv: No such file"):
        opened(tmp_path / "gone.csv")


@pytest.mark.parametrize("seed", range(4))
def test_damage_never_gives_a_traceback_or_loses_rows_quietly(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(15):
        data = bytearray(CSV[:3000].rpartition("\n")[0].encode())
        rows = data.count(b"\n")
        for _ in range(3):
            data.insert(chance.randrange(len(data)), chance.choice(b'\0\xff",;\t -.:e9x'))
        (tmp_path / "log.csv").write_bytes(data)
        try:
            log = opened(tmp_path / "log.csv")
            frame_of(log)
        except InputError:
            continue
        assert log.readings + log.rejected == rows
