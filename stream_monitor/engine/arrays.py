"""Named arrays, and kernels that ask for them by name."""

import inspect
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np

from stream_monitor.compiled import Array, Table

Arrays: TypeAlias = dict[str, Any]
Returned = TypeVar("Returned")


def stage(kernel: Callable[..., Returned]) -> Callable[[Arrays], Returned]:
    """Call a kernel with the arrays that its parameters name. `tables.py` lists them all."""
    pick = itemgetter(*inspect.signature(kernel).parameters)
    return lambda arrays: kernel(*pick(arrays))


def allocator(
    tables: Mapping[str, Table], axes: Mapping[str, list[str]], make: Callable[..., Array]
) -> Callable[[int], Arrays]:
    """A function that makes these tables, with so many rows each."""
    plans = [
        (
            name,
            [len(axes[a]) if isinstance(a, str) else a for a in table.axes],
            np.dtype(table.dtype),
        )
        for name, table in tables.items()
    ]
    return lambda rows: {name: make([rows, *shape], dtype) for name, shape, dtype in plans}
