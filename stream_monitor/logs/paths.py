"""What file names say about a log's files and their turbines."""

import os
import re
from collections.abc import Iterable, Sequence
from glob import glob
from pathlib import Path

from stream_monitor.config.limits import MAX_ID_LENGTH
from stream_monitor.errors import InputError
from stream_monitor.logs.dates import MONTHS

ONE_TURBINE = "turbine"
_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|dat|log|parquet|pq|jsonl?|ndjson|xls[xmb]?|ods|gz|bz2|xz|zst|zip))+$", re.I
)
_PERIOD = re.compile(  # words that tell one stretch of a log from the next
    rf"(?<![a-z\d])((19|20)\d\d([-_.t ]?\d\d){{0,5}}|(\d\d[-_.]){{1,2}}20\d\d|q[1-4]|h[12]|copy"
    rf"|({'|'.join(MONTHS)})[-_ ]?(\d\d){{0,2}}|part-\d+-.*|\(\d+\)"
    r"|(part|chunk|piece|export|batch|page|year|month|week|day)[-_ =]?\d*)(?![a-z\d])",
    re.IGNORECASE,
)
_MACHINE = re.compile(
    r"(?<![a-z])(t|wt|wtg|wea|gt|turbine|unit|machine|pump|engine|asset)[-_ ]?\d+[a-z]?(?![a-z])",
    re.IGNORECASE,
)


def expand(paths: Iterable[str | Path]) -> list[Path]:
    """The files meant, each once, in an order that does not depend on the order given."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            found = [p for p in path.rglob("*") if p.is_file() and _SUFFIXES.search(p.name)]
            found = [
                p for p in found if not re.search(r"(^|/)[._~]", p.relative_to(path).as_posix())
            ]
            if not found:
                raise InputError(f"The folder {path} holds no log files.")
        elif not path.exists():  # Windows' shells leave globs to the program
            found = [Path(name) for name in glob(str(path))] or found  # noqa: PTH207
        files |= {file.resolve(): file for file in found}
    if not files:
        raise InputError("No log file was given.")
    return [files[path] for path in sorted(files, key=_natural)]


def _natural(path: Path) -> tuple[list[tuple[int, str]], str]:
    """Sorts part2 before part10, and jan before feb."""
    tokens = re.findall(r"\d+|[^\W\d_]+", str(path).lower())
    return [(int(t), "") if t.isdecimal() else (MONTHS.get(t, 13), t) for t in tokens], str(path)


def file_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name with no ending, after those of its folders that not all files share."""
    whole = [path.absolute() for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    names = [_SUFFIXES.sub("", path.relative_to(shared).as_posix()) for path in whole]
    return [name.encode(errors="replace").decode()[-MAX_ID_LENGTH:] for name in names]


def turbine_names(paths: Sequence[Path]) -> list[str]:
    """The same, without dates and part numbers: `T07_2026-01.csv` is of `T07`."""
    folders = [_PERIOD.sub("", name).split("/") for name in file_names(paths)]
    parts = [[part.rpartition("=")[2].strip("-_. ") for part in name] for name in folders]
    return ["/".join(filter(None, name)) or ONE_TURBINE for name in parts]


def machine_in(name: str) -> str | None:
    """`T07` for `T07_temperatures`. What stands before it, such as a site, is kept."""
    match = _MACHINE.search(name)
    return name[: match.end()] if match else None
