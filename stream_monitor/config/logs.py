"""How log files are read."""

import codecs
from datetime import timedelta
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator

from stream_monitor.config.limits import MAX_ID_LENGTH
from stream_monitor.config.section import Duration, Section

DateOrder = Literal["day-first", "month-first", "year-first"]
EACH_FILE = "file"


def _name(value: object) -> object:
    return str(value) if type(value) is int else value


def _names(value: object) -> object:
    if isinstance(value, str | int):
        return [name.strip() for name in str(value).split(",") if name.strip()]
    return () if value is None else value


Column = Annotated[str, BeforeValidator(_name)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_names)]


class Logs(Section):
    """How log files are read. What is not set is found from the file.

    A column is given by its name or its number, counted from 1.
    """

    time: Columns = ()
    """The time column, or several to be joined, such as a date and a time of day."""
    turbine: Column | None = None
    """The column that names the turbine, or `file` if each file is one turbine."""
    turbine_id: Column | None = Field(default=None, min_length=1, max_length=MAX_ID_LENGTH)
    """Take all rows as readings of one turbine with this id."""
    label: Column | None = None
    """The column that marks known anomalies. It is used for scoring, never for detection."""
    ignore: Columns = ()
    """Columns to leave out. Globs such as `*_Min` work."""
    tag: Column | None = None
    """In a log with one value a row, the column that names the sensor."""
    value: Column | None = None
    """In such a log, the column that holds the value."""
    columns: Columns = ()
    """Names for all columns, in order, for a file with no header."""
    timezone: str | None = None
    """The zone of times that state none, such as `Europe/Berlin`. Otherwise they are UTC."""
    date_order: DateOrder | None = None
    """How to read a date such as 03/04/2026, when no date in the log settles it."""
    interval: Duration = timedelta(seconds=1)
    """The time between rows with no time, and the unit of a time column that counts from zero."""
    decimal: Literal["point", "comma"] | None = None
    """How to read a number such as 1,234, when no number in the log settles it."""
    separator: str | None = Field(default=None, pattern=r"^[\t -~]$")
    """The character between cells, or `tab` or `space`."""
    encoding: str | None = None
    """The text encoding, such as `cp1251` or `shift_jis`."""
    sheet: Column | None = None
    """The sheet of a workbook. Otherwise the one with the most cells is read."""

    @field_validator("separator", mode="before")
    @classmethod
    def _separator_by_name(cls, value: object) -> object:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), value)

    @field_validator("timezone")
    @classmethod
    def _zone_is_known(cls, value: str | None) -> str | None:
        if value is None:
            return None
        zones = {zone.lower(): zone for zone in available_timezones()}
        if value.lower() not in zones:
            raise ValueError(f"{value!r} is not a time zone; one looks like Europe/Berlin")
        return zones[value.lower()]

    @field_validator("encoding")
    @classmethod
    def _encoding_is_known(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"{value!r} is not a text encoding; one looks like cp1252") from None
        return value and codecs.lookup(value).name
