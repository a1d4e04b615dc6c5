"""A log saved in any usual way gives the clean log's readings, bit for bit."""

import csv
import json
import re
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.logs.support import SENSORS, assert_same, clean, frame_of, opened, read, saved

CLEAN = clean()
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
SECONDS = CLEAN.timestamp.astype("int64") // 10**6


def dated(pattern):
    return CLEAN.to_csv(index=False, date_format=pattern)


def timed(times):
    return CLEAN.assign(timestamp=times).to_csv(index=False)


def spelled(spell, separator=","):
    cells = {name: CLEAN[name].map(spell) for name in SENSORS}
    return CLEAN.assign(**cells).to_csv(index=False, sep=separator)


def split_times(**patterns):
    parts = {name: CLEAN.timestamp.dt.strftime(pattern) for name, pattern in patterns.items()}
    return pd.DataFrame(parts).join(CLEAN.drop(columns="timestamp")).to_csv(index=False)


def long(**names):
    return CLEAN.melt(["timestamp", "turbine_id"], var_name="tag").rename(columns=names)


TEXTS = {
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "aligned": CLEAN.assign(timestamp=SECONDS).to_string(index=False),
    "spaces, splitting the time": CSV.replace(",", "  "),
    "space after comma": CSV.replace(",", " , "),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "quoted and padded": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands commas": spelled("{:,}".format),
    "thousands points": spelled(lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")), ";"),
    "thousands spaces": spelled(lambda x: f"{x:,}".translate(str.maketrans(",.", "\xa0,")), ";"),
    "exponents": spelled("{:.9E}".format),
    "typographic minus": spelled(lambda x: str(x).replace("-", "\u2212")),
    "units in cells": spelled("{} m3/h".format),
    "windows line ends": CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": f"Plant report, March\n\n{CSV}",
    "padded title": f"Plant report,,,,\nExported,2026-04-01 10:00,,,\n,,,,\n{CSV}",
    "comments": f"# Exported: 2026-04-01\n# a, b, c, d, e\n{CSV}# end, of, the, long, export\n",
    "commented header": f"# Site 4\n# {CSV}",
    "excel's separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "units row": f"{HEADER}\nUTC,,°C,rpm,furlongs\n{BODY}",
    "descriptions row": f"{HEADER}\nwhen,which,sump,main shaft,tower\n{BODY}",
    "group row": f",,Gearbox,,Tower\n{CSV}",
    "blank rows": "\n" + CSV.replace("\n", "\n\n", 9) + "  \n,,,,\n\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "time and turbine in other words": f" Date Time ,WTG,oil_temp ,speed, tilt\n{BODY}",
    "time and turbine in unknown words": f"hora,molino,oil_temp,speed,tilt\n{BODY}",
    "index": CLEAN.to_csv(),
    "filtered index": CLEAN.set_axis(CLEAN.index**2).to_csv(),
    "index saved twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "index with no header cell": CLEAN.to_csv(index_label=False),
    "counter": CLEAN.reset_index(names="n").to_csv(index=False),
    "ids and remarks": CLEAN.assign(record_id=SECONDS % 977, note='a, "b"\nc').to_csv(index=False),
    "newest first": CLEAN[::-1].to_csv(index=False),
    "shuffled": CLEAN.sample(frac=1, random_state=1).to_csv(index=False),
    "by turbine": CLEAN.sort_values(["turbine_id", "timestamp"]).to_csv(index=False),
    "iso with zone": dated("%Y-%m-%dT%H:%M:%SZ"),
    "nanoseconds": dated("%Y-%m-%d %H:%M:%S.000000000 UTC"),
    "offset": timed(CLEAN.timestamp.dt.tz_localize("UTC").dt.tz_convert("America/St_Johns")),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "no leading zeros": re.sub(r"(?m)(^|/| )0(\d)", r"\1\2", dated("%m/%d/%y %H:%M")),
    "short year first": dated("%y/%m/%d %H:%M"),
    "dotted": dated("%d.%m.%Y %H:%M:%S"),
    "dots throughout": dated("%Y.%m.%d.%H.%M.%S"),
    "spaces throughout": dated("%d %m %Y %H:%M"),
    "month names": dated("%d-%b-%y %H:%M:%S"),
    "written out": dated("%A, %B %d, %Y %H:%M"),
    "digits only": dated("%Y%m%d%H%M%S"),
    "midnight left out": dated("%d/%m/%Y %H:%M").replace(" 00:00", ""),
    "epoch seconds": timed(SECONDS),
    "epoch milliseconds": timed(SECONDS * 1000),
    "epoch nanoseconds": timed(SECONDS * 10**9),
    "spreadsheet days": timed((SECONDS / 86400 + 25569).round(10)),
    "date and time": split_times(Date="%d/%m/%Y", Time="%H:%M:%S"),
    "time and date": split_times(Uhrzeit="%H:%M", Datum="%d.%m.%Y"),
    "calendar columns": split_times(Year="%Y", Month="%m", Day="%d", Hour="%H"),
    "long, by tag": long().to_csv(index=False),
    "long, by time": long().sort_values("timestamp", kind="stable").to_csv(index=False),
    "long, a historian's": long(tag="TagName", value="Value")
    .assign(Quality="Good", Unit="x")
    .to_csv(index=False, sep=";", decimal=","),
    "long, with unknown names": long(tag="Messstelle", value="Messwert").to_csv(index=False),
    "by a turbine column of unknown name": CLEAN.sort_values(["turbine_id", "timestamp"])
    .rename(columns={"turbine_id": "site"})
    .to_csv(index=False),
    "a long preamble": "# note\n" * 500 + CSV,
    "json lines": CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "json lines, epoch": CLEAN.assign(timestamp=SECONDS).to_json(orient="records", lines=True),
    "json array": CLEAN.to_json(orient="records", date_format="iso", indent=2),
    "json lines of arrays": "\n".join(
        json.dumps(rows.to_dict("records"), default=str) for _, rows in CLEAN.groupby("timestamp")
    ),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_forms(tmp_path, small_blocks, form):
    log = opened(saved(tmp_path / "log.txt", TEXTS[form]))
    assert_same(frame_of(log), CLEAN)
    assert (log.rejected, log.text, log.missing) == (0, {}, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(tmp_path, encoding):
    frame = CLEAN.rename(columns={"oil_temp": "Öl (°C)"}).replace({"T1": "Süd"})
    log = opened(saved(tmp_path / "log.csv", frame, encoding))
    assert_same(frame_of(log), frame)
    assert log.config.sensors["Öl (°C)"].unit == "°C"


def test_another_code_page_can_be_named(tmp_path):
    frame = CLEAN.rename(columns={"oil_temp": "Масло"})
    assert_same(read(saved(tmp_path / "log.csv", frame, "cp1251"), encoding="cp1251"), frame)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_compressed(tmp_path, ending):
    CLEAN.to_csv(tmp_path / f"log.csv.{ending}", index=False)
    assert_same(read(tmp_path / f"log.csv.{ending}"), CLEAN)


def test_zstandard(tmp_path):
    with pa.output_stream(tmp_path / "log.csv.zst") as out:
        out.write(CSV.encode())
    assert_same(read(tmp_path / "log.csv.zst"), CLEAN)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN,
        CLEAN[::-1],
        CLEAN.set_index("timestamp"),
        CLEAN.set_axis(CLEAN.index**2),
        CLEAN.astype(str),
        CLEAN.astype({"turbine_id": "category", "timestamp": "datetime64[ns]"}),
        CLEAN.assign(timestamp=CLEAN.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        CLEAN.assign(timestamp=CLEAN.timestamp.dt.date, time=CLEAN.timestamp.dt.time),
        CLEAN.assign(speed=CLEAN.speed.astype(str).map(Decimal), spectrum=[[1, 2]] * len(CLEAN)),
        long(),
    ],
)
def test_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=50)
    assert_same(read(tmp_path / "log.parquet"), CLEAN)


def test_workbook_with_notes_and_an_offset_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported in April"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        CLEAN[:50].to_excel(book, sheet_name="Early", index=False)
    log = opened(tmp_path / "log.xlsx")
    assert_same(frame_of(log), CLEAN)
    assert dict(log.describe())["sheet"].startswith("Data, the largest of Notes, Data, Early")
    assert_same(read(tmp_path / "log.xlsx", sheet="early"), CLEAN[:50])


def test_no_header(tmp_path):
    path = saved(tmp_path / "log.csv", BODY)
    numbered = CLEAN.rename(columns={name: f"column_{i}" for i, name in enumerate(SENSORS, 3)})
    assert_same(read(path), numbered)
    assert_same(read(path, columns=HEADER), CLEAN)


def test_one_column_with_decimal_commas(tmp_path):
    path = saved(tmp_path / "log.csv", "level\n1,5\n2,25\n3,5\n")
    assert read(path).level.tolist() == [1.5, 2.25, 3.5]


def test_a_units_row_gives_units(tmp_path):
    log = opened(saved(tmp_path / "log.csv", TEXTS["units row"]))
    assert [sensor.unit for sensor in log.config.sensors.values()] == ["°C", "rpm", "furlongs"]
