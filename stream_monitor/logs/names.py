"""Finding columns by name, whatever their letter case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from stream_monitor.errors import InputError

_BRACKETED = re.compile(r"\s*[(\[\uff08]([^()\[\]]*)[)\]\uff09]\s*$")
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")


def key(name: str) -> str:
    """What two spellings of a name have in common."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def split_unit(name: str) -> tuple[str, str]:
    """`Power (kW)` as `Power` and `kW`."""
    match = _BRACKETED.search(name)
    return (name[: match.start()], match[1].strip()) if match and match.start() else (name, "")


def words(name: str) -> str:
    """`Amb_WindSpeed (m/s)` as `amb wind speed`."""
    return " ".join(_WORD.findall(split_unit(name)[0])).lower()


def numbered(number: int) -> str:
    """The name of a column that has none."""
    return f"column_{number}"


def unique(cells: Iterable[str]) -> list[str]:
    """Header cells as tidy names, none blank and no two the same."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = " ".join(unicodedata.normalize("NFC", cell).split()) or numbered(number)
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)


def pair(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """For each wanted name that is there, the column that it means. The closest spelling wins."""
    wanted, found = list(wanted), dict[str, str]()
    for spell_wanted, spell in ((str, str), (key, key), (key, lambda n: key(split_unit(n)[0]))):
        taken = set(found.values())
        free = {spell(name): name for name in reversed(names) if name not in taken}
        for name in wanted:
            if name not in found and spell_wanted(name) in free:
                found[name] = free.pop(spell_wanted(name))
    return {name: found[name] for name in wanted if name in found}


def select(pattern: str, names: Sequence[str]) -> list[str]:
    """The columns meant by a name, a glob, a number from 1, or a range such as `3-5`."""
    if pattern in names:
        return [pattern]
    glob = pattern.casefold()
    if matches := [name for name in names if fnmatchcase(name.casefold(), glob)]:
        return matches
    if span := re.fullmatch(r"([1-9]\d{0,5})(?:-(\d{1,6}))?", pattern):
        return list(names[int(span[1]) - 1 : int(span[2] or span[1])])
    return [] if re.search(r"[*?]", pattern) else list(pair([pattern], names).values())


def matching(patterns: Iterable[str], names: Sequence[str], flag: str, where: object) -> list[str]:
    """The columns that a flag's patterns select. A pattern that selects none is a mistake."""
    found = []
    for pattern in patterns:
        if not (columns := select(pattern, names)):
            raise no_such_column(flag, pattern, names, where)
        found += columns
    return list(dict.fromkeys(found))


def no_such_column(flag: str, pattern: str, names: Sequence[str], where: object) -> InputError:
    close = get_close_matches(pattern, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names)}."
    return InputError(f"--{flag} {pattern!r} matches no column of {where}. {hint}")


def listed(names: Iterable[object], most: int = 60) -> str:
    texts = [str(name)[:80] for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
