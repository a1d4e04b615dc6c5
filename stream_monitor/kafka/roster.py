"""A row of numbers per turbine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Roster:
    """Gives each turbine a row of a structured array, in order of first appearance."""

    def __init__(self, fields: np.dtype[Any]) -> None:
        self.rows: dict[str, int] = {}
        self._table = np.zeros(0, fields)

    @property
    def table(self) -> NDArray[Any]:
        return self._table[: len(self.rows)]

    def enrol(self, turbine_ids: Sequence[str]) -> NDArray[np.int64]:
        """These turbines' rows. A new one's is all zeros."""
        rows = self.rows
        try:
            return np.fromiter(map(rows.__getitem__, turbine_ids), np.int64, len(turbine_ids))
        except KeyError:
            found = [rows.setdefault(name, len(rows)) for name in turbine_ids]
        if len(rows) > len(self._table):
            self._table = np.concatenate([self._table, np.zeros(len(rows), self._table.dtype)])
        return np.array(found, np.int64)
