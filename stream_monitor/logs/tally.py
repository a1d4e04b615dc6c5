"""Keeping track of the names, values and unusable rows that a pass over a log meets."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream_monitor.config.limits import MAX_ID_LENGTH
from stream_monitor.events import Rejected
from stream_monitor.logs.numbers import BLANKS, as_text, distinct
from stream_monitor.logs.rows import Whole

NO_NAME = -1


class Names:
    """Gives turbines, or tags, numbers in the order in which they appear."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._codes: dict[str, int] = {}
        self._cells: dict[str, int] = {}

    def code(self, name: str) -> int:
        """Names that differ only in letter case are one, in its first spelling."""
        folded = unicodedata.normalize("NFKC", name).casefold()
        if folded not in self._codes:
            self._codes[folded] = len(self.names)
            self.names.append(unicodedata.normalize("NFC", name))
        return self._codes[folded]

    def codes(self, column: pa.Array) -> Whole:
        """NO_NAME where a cell is blank or too long."""
        cells, index = distinct(column)
        for cell in cells:
            if cell not in self._cells:
                name = re.sub(r"^(\d+)\.0$", r"\1", cell)  # a whole number saved as a float
                usable = name not in BLANKS and len(name) <= MAX_ID_LENGTH
                self._cells[cell] = self.code(name) if usable else NO_NAME
        return np.array([self._cells[cell] for cell in cells], np.int64).take(index)


@dataclass
class Tally:
    """What one pass over a log has met so far."""

    turbines: Names = field(default_factory=Names)
    values: Counter[str] = field(default_factory=Counter)
    text: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejected] = field(default_factory=list)
    """Since they were last handed on."""


def blank_rows(table: pa.RecordBatch) -> NDArray[np.bool_]:
    rows = np.arange(len(table))
    for column in table.columns:
        column = column.take(rows)
        empty = column.is_null() if column.type == "double" else pc.equal(as_text(column), "")
        rows = rows[empty.to_numpy(zero_copy_only=False)]
    blank = np.zeros(len(table), bool)
    blank[rows] = True
    return blank


def totals(table: pa.RecordBatch) -> NDArray[np.bool_]:
    """Rows that a spreadsheet's user added below the data."""
    if not table.num_columns or table.column(0).type != "string":
        return np.zeros(len(table), bool)
    pattern = r"^\s*(grand )?(totals?|sum|average|mean):?\s*$"
    found = pc.match_substring_regex(table.column(0), pattern, ignore_case=True)
    return np.asarray(found.fill_null(False))
