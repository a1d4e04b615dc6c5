"""Result files that appear whole or not at all."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from stream_monitor.errors import InputError

SCORES, SUMMARY, REPORT = "scores.parquet", "summary.json", "report.html"


@contextmanager
def staged(out: Path, names: Collection[str], inputs: Iterable[Path]) -> Iterator[Path]:
    """A folder to write `names` in. They replace those in `out` only if the block ends well.

    A name that was not written is removed from `out`, where it would describe another run.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder for the results.")
    targets = {(out / name).resolve() for name in names}
    for path in [*inputs, *filter(Path.is_dir, targets)]:
        if path.resolve() in targets:
            raise InputError(f"The results would replace {path}. Give another folder as --out.")
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=out) as temporary:
        folder = Path(temporary)
        yield folder
        for name in names:
            if (folder / name).exists():
                (folder / name).replace(out / name)
            else:
                (out / name).unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
