"""Dates and times of day, as people write them."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream_monitor.config.logs import DateOrder
from stream_monitor.events.times import SECOND

NO_TIME = np.iinfo(np.int64).min  # numpy's NaT
DAY = 86_400 * SECOND
_MONTHS = (
    *("jan|january|januar|ene", "feb|february|februar", "mar|march|mrz", "apr|april|abr"),
    *("may|mai", "jun|june|juni", "jul|july|juli", "aug|august|ago", "sep|sept|september"),
    *("oct|october|okt|oktober", "nov|november", "dec|december|dez|dezember|dic"),
)
MONTHS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split("|")}

# Patterns match a cell's shape, in which every digit is 0. A column has few shapes, so the
# pattern runs a few times and numpy picks the digits out of all cells of one shape at once.
_TO_SHAPE = bytes.maketrans(b"123456789", b"000000000")
_NAME = rf"(?P<name>{'|'.join(MONTHS)})"
_YEAR = "(?P<year>0000|00)"
_DATES = (
    rf"(?P<year>0000)[-/. _]+(?:(?P<month>00?)|{_NAME})[-/. _]+(?P<day>00?)",
    rf"(?P<day>00?)(?P<either>[-/. _])\ ?(?P<month>00?)(?P=either)\ ?{_YEAR}",
    rf"(?P<day>00?)[-/. ]*{_NAME}[-/., ]*{_YEAR}",
    rf"{_NAME}[-/. ]+(?P<day>00?)[-/., ]+{_YEAR}",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
)
_SECONDS = r"(?P<second>00?)(?:[.,:](?P<part>0{1,6})0*)?"
_HALF = r"(?:(?:\s|\xe2\x80\xaf|\xc2\xa0)*(?P<half>[ap])\.?m\.?)?"  # also a no-break space
_ZONE = (
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<zone_hour>00?):?(?P<zone_minute>00)?)?(?: utc)?"
)
_CLOCKS = (
    "",
    rf"[t_ ,.:-]+(?P<hour>00?)(?:(?P<gap>[:. _-])(?P<minute>00?)(?:(?P=gap){_SECONDS})?)?{_HALF}",
    r"(?:[t_ -]|(?<=0{8}))(?P<hour>00)(?P<minute>00)(?:(?P<second>00)(?:\.(?P<part>0{1,6})0*)?)?",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_PATTERNS = [
    *(_WEEKDAY + date + clock + _ZONE * bool(clock) for date in _DATES for clock in _CLOCKS),
    rf"(?P<hour>00?):(?P<minute>00)(?::{_SECONDS})?{_HALF}{_ZONE}",
]
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "part", "zone_hour", "zone_minute")


@lru_cache(maxsize=1024)
def _match(shape: bytes) -> re.Match[bytes] | None:
    if not 4 <= len(shape) <= 64 or shape.count(b"0") < 3:
        return None
    matches = (re.fullmatch(pattern.encode(), shape, re.IGNORECASE) for pattern in _PATTERNS)
    return next(filter(None, matches), None)


def parts_of(cell: str) -> set[str]:
    """Which of `day` and `hour` a cell seems to state."""
    match = _match(cell.strip().encode().translate(_TO_SHAPE))
    return {part for part in ("day", "hour") if match and match.groupdict().get(part)}


@dataclass(frozen=True)
class Dates:
    """A column of text, read as times."""

    time: NDArray[np.int64]
    """Microseconds since 1970, or NO_TIME."""
    zoned: NDArray[np.bool_]
    """Whether the cell states its zone, which makes its time UTC."""
    marks: set[bytes]
    """The separators of those dates that do not show whether day or month comes first."""


def read_dates(text: pa.Array, order: DateOrder) -> Dates:
    """Read a column from `as_text`."""
    _, offsets, data = text.buffers()
    raw = data.to_pybytes() if data else b""
    buffers = [None, offsets, pa.py_buffer(raw.translate(_TO_SHAPE))]
    shapes = pa.Array.from_buffers(pa.binary(), len(text), buffers, offset=text.offset)
    shapes = shapes.dictionary_encode()
    starts = np.frombuffer(offsets, np.int32)[text.offset :].astype(np.int64)
    digits, shape_of = np.frombuffer(raw, np.uint8) - ord("0"), shapes.indices.to_numpy()
    dates = Dates(np.full(len(text), NO_TIME), np.zeros(len(text), bool), set())
    for code, shape in enumerate(shapes.dictionary.to_pylist()):
        if match := _match(shape):
            rows, found = np.flatnonzero(shape_of == code), match.groupdict()
            dates.time[rows] = _times(match, digits, starts[rows], order)
            dates.zoned[rows] = bool(found.get("utc") or found.get("sign"))
            dates.marks.update(filter(None, [found.get("either")]))
    return dates


def _times(
    match: re.Match[bytes], digits: NDArray[np.uint8], starts: NDArray[np.int64], order: DateOrder
) -> NDArray[np.int64]:
    found = {name: text.decode().lower() for name, text in match.groupdict().items() if text}

    def field(name: str) -> NDArray[np.int64]:
        value = np.zeros(len(starts), np.int64)
        for place in range(*match.span(name)) if name in found else ():
            value = value * 10 + digits[place:][starts]
        return value

    year, month, day, hour, minute, second, part, zone_hour, zone_minute = map(field, _FIELDS)
    short_year = found.get("year") == "00"
    if "name" in found:
        month += MONTHS[found["name"]]
    elif "year" not in found:  # a time of day alone
        year, month, day = year + 1970, month + 1, day + 1
    elif "either" in found and order == "month-first":
        month, day = day, month
    elif "either" in found and order == "year-first" and short_year:
        year, day = day, year
    if short_year:
        year += np.where(year < 69, 2000, 1900)  # POSIX's rule
    valid = (year > 0) & (month >= 1) & (month <= 12) & (minute < 60) & (second <= 60)
    if "half" in found:
        valid &= hour <= 12
        hour = hour % 12 + 12 * (found["half"] == "p")
    months = ((year - 1970) * 12 + month - 1).view("datetime64[M]")
    first, end = ((months + n).astype("datetime64[D]").view(np.int64) for n in (0, 1))
    seconds = (hour * 60 + minute) * 60 + second
    valid &= (day >= 1) & (day <= end - first) & (seconds <= 86_400)
    seconds -= (zone_hour * 60 + zone_minute) * (-60 if found.get("sign") == "-" else 60)
    part *= 10 ** (6 - len(found.get("part", "")))
    return np.where(valid, (first + day - 1) * DAY + seconds * SECOND + part, NO_TIME)
