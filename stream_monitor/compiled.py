"""How kernels are compiled, and the shapes of the arrays that they share."""

import gc
import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.types.misc import unliteral
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of an array of records; compiled code reads it by attribute
Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. No fastmath: results must repeat exactly."""
    return _compiled(function, _nrt=True)


def loop(function: Function) -> Function:
    """A kernel that allocates nothing. With no references to count it builds and runs faster."""
    return _compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A loop that is written out where it is called: for what runs on every reading."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def _compiled(function: Function, **options: bool) -> Function:
    # Numba's cache notices edits to a kernel's own file only, not to what it calls.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename)):08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba would build a function anew for each constant that it is called with.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, named: typed(tuple(map(unliteral, args)), named)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder can be written
        compiled.enable_caching()
    return cast(Function, compiled)


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine: about 30 seconds, only once.")


class _Compiling(event.Listener):  # type: ignore[misc]  # numba is untyped
    """Says why the first run is slow, and pauses the garbage collector, which slows it further."""

    def __init__(self) -> None:
        self._collecting: list[bool] = []

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("stream_monitor.engine"):
            _announce()
        self._collecting.append(gc.isenabled())
        gc.disable()

    def on_end(self, ended: Any) -> None:
        if self._collecting.pop():
            gc.enable()


event.register("numba:compile", _Compiling())


@cache
def _fingerprint(path: Path) -> int:
    """A checksum of a module, and of the modules of this package that it imports names from."""
    source = path.read_bytes()
    modules = re.findall(r"^from stream_monitor\.([\w.]+) import", source.decode(), re.MULTILINE)
    files = [Path(__file__).parent / f"{module.replace('.', '/')}.py" for module in modules]
    return zlib.crc32(source + str([_fingerprint(f) for f in files if f.exists()]).encode())


def record(**fields: DTypeLike) -> np.dtype[np.void]:
    """A dtype whose fields a kernel reads by name."""
    return np.dtype(list(fields.items()), align=True)


# Unsigned, so that compiled code need not test each index for being negative.
RUN = record(row="u4", start="u4", stop="u4")
"""One turbine's readings `start:stop`, and its row in the state."""


@dataclass(frozen=True)
class Table:
    """An array with one row per turbine or reading. `axes` are the further ones: sizes or names."""

    dtype: DTypeLike
    axes: tuple[int | str, ...] = ()
