"""Finding the header and the first row of data among a file's first rows."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from stream_monitor.logs.dates import parts_of
from stream_monitor.logs.numbers import NO_VALUE, UNIT, number

Row = list[str]
_TIME_WORD = re.compile("time|date", re.IGNORECASE)
_BODY_ROWS = 12  # enough to see which columns hold data


@dataclass(frozen=True)
class Header:
    cells: Row
    """Blank where a column has no name. As many as `width`, unless the header does not fit."""
    width: int
    units: Row
    skip: int
    """How many rows stand above the data."""


def is_datum(cell: str) -> bool:
    return not math.isnan(number(cell)) or bool(parts_of(cell))


def is_remark(row: Row) -> bool:
    return (
        bool(row) and row[0].lstrip().startswith("#") and not re.match(r"#[A-Z/0]+[!?A]$", row[0])
    )


def find_header(rows: list[Row]) -> Header:
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [row for row in rows if any(row) and not is_remark(row)]
    if not filled:
        return Header([], 0, [], len(rows))
    lower = filled[len(filled) // 2 :]
    width = max(Counter(map(len, lower)).most_common(), key=lambda seen: seen[::-1])[0]
    body = [row for row in lower if len(row) == width][-_BODY_ROWS:]
    used = [c for c in range(width) if any(row[c] for row in body)]
    data = [c for c in used if 3 * sum(is_datum(row[c]) for row in body) > len(body)]
    dates = [
        c for c in data if any(parts_of(row[c]) and math.isnan(number(row[c])) for row in body)
    ]

    def data_in(row: Row, columns: list[int]) -> int:
        return sum(is_datum(row[c]) for c in columns if c < len(row))

    def is_data(row: Row) -> bool:
        if len(row) != width or is_remark(row) or _counts_columns(row):
            return False
        return bool(data_in(row, dates)) if dates else 2 * data_in(row, data) > len(data)

    def could_name(row: Row) -> bool:
        cells = [cell.lstrip("#") for cell in row if cell]
        if all(NO_VALUE.search(cell) or is_datum(cell) for cell in cells):
            return any(row) and _counts_columns(row)
        return 2 * (len(cells) + (len(row) == width and not row[0])) > len(used)

    start = next((i for i, row in enumerate(rows) if is_data(row)), len(rows))
    above = [i for i in range(start) if could_name(rows[i])]
    if not data:  # text throughout, so nothing but its place marks the header
        above = [i for i in above if len(rows[i]) == width][:1]
    if not above:
        return Header([""] * width, width, [], start if data else 0)
    top = max(above, key=lambda i: (*_likeness(rows[i], width), i))
    skip, units = top + 1, Row()
    while data and skip < start and not data_in(rows[skip], data) and not _is_gap(rows[skip]):
        units = units or (rows[skip] if _units_share(rows[skip]) else [])
        skip += 1
    cells = _names(rows[top], width, used, dates)
    return Header(cells, width, [unit.strip("[]()") for unit in units], skip)


def _counts_columns(row: Row) -> bool:
    """pandas names columns 0, 1, 2 when they have no names."""
    cells = row if row[0] else row[1:]
    return len(cells) > 2 and cells == [str(n) for n in range(len(cells))]


def _is_gap(row: Row) -> bool:
    """A row of data in which every value is missing."""
    return any(len(cell) > 3 and NO_VALUE.search(cell) for cell in row[1:])


def _units_share(row: Row) -> float:
    """How much of a row is units, if most of it is; else 0."""
    units = [bool(UNIT.fullmatch(cell) or cell[0] in "[(") for cell in row if cell]
    return sum(units) / len(units) if 2 * sum(units) > len(units) else 0


def _likeness(row: Row, width: int) -> tuple[float, ...]:
    """Sorts a header above titles, group names, units and descriptions."""
    cells = [cell for cell in row if cell and cell != "#"]
    return (
        -_units_share(row),
        min(len(cells), width),
        len(cells) <= width,
        any(_TIME_WORD.search(cell) for cell in cells),
        len(set(cells)),
        not is_remark(row),
    )


def _names(row: Row, width: int, used: list[int], dates: list[int]) -> Row:
    cells = [row[0].lstrip("#"), *row[1:]]
    if row[0] == "#" and len(cells) > width:
        del cells[0]
    if len(cells) == used[-1] and (1 in dates or not _TIME_WORD.search(cells[0])):
        cells.insert(
            0, ""
        )  # R's index has no name, nor has a date that a space parts from its time
    if len(cells) <= used[-1] or any(cells[width:]):
        return cells
    return (cells + [""] * width)[:width]
