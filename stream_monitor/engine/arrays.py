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


def allocate(
    tables: Mapping[str, Table],
    axes: Mapping[str, list[str]],
    rows: int,
    make: Callable[..., Array] = np.zeros,
) -> Arrays:
    return {
        name: make(
            (rows, *[len(axes[axis]) if isinstance(axis, str) else axis for axis in table.axes]),
            table.dtype,
        )
        for name, table in tables.items()
    }
