"""Cells as numbers. Every spelling of a number gives the same bits: the nearest double."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream_monitor.errors import InputError

BLANKS = ("", "NaN", "nan", "NAN", "null", "NULL", "None")
"""How programs write "no value". Anything else that is no number is counted as text."""
NO_VALUE = re.compile(
    r"^(#.*|-+|\?+|n/?a|nan|null|none|[+-]?inf\w*)$|\b(bad|time ?out|no (good )?data|error|invalid"
    r"|fail(ed)?|shutdown|scan off|off ?line|configure|pt created|not connect\w*|missing)\b",
    re.IGNORECASE,
)
"""What historians and spreadsheets put in a number's place."""
UNIT = re.compile(
    r"(°|º|deg\.? ?)[cfk]?|[cfk%-]|[kmµμu]?(m|g|v|a|w|wh|va|var|varh|pa|bar[ag]?|hz|n·?m|n|s|l|t)"
    r"|(mm|m|km|in|kg|l|t|m[3³]|nm[3³]|mg|w|1|r|rad)/(s[2²]?|h|min|m[23²³])|rpm|db\(?a?\)?|psi[ag]?"
    r"|hpa|ppm|gpm|mph|pct|percent|degrees?|celsius|amps?|volts?|%rh|utc",
    re.IGNORECASE,
)

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a decimal or a thousands mark
_WRITTEN = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[.,' ])\d{3}((?P=group)\d{3})*)"
    r"((?!(?P=group))(?P<mark>[.,])(?P<part>\d*))?(?P<power>[eE][+-]?\d+)?",
    re.ASCII,
)
_WITH_UNIT = re.compile(r".*\d\s*(\D.*?)")
_TRUTH = {"true": 1.0, "false": 0.0}
_MARKS = str.maketrans("\u2212\u2013\u2019", "--'")


def is_text(column: pa.Array) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary())


def as_text(column: pa.Array) -> pa.Array:
    """Any column as trimmed text, with "" where it is blank."""
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        text = pa.array([str(cell or "") for cell in column.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(text).fill_null("")


def distinct(column: pa.Array) -> tuple[list[str], NDArray[np.int32]]:
    """The different texts of a column, and which of them each row has."""
    coded = column.dictionary_encode() if is_text(column) else as_text(column).dictionary_encode()
    texts: list[str] = [*as_text(coded.dictionary).to_pylist(), ""]
    return texts, coded.indices.fill_null(len(texts) - 1).to_numpy()


def _spelled(text: str) -> re.Match[str] | None:
    text = unicodedata.normalize("NFKC", text).translate(_MARKS).strip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + (text[:-1] if text.endswith("-") else text[1:-1])
    if (unit := _WITH_UNIT.fullmatch(text)) and UNIT.fullmatch(unit[1]):
        text = text[: unit.start(1)].rstrip()
    elif unit := re.fullmatch(r"(\S*\d)\s+(\S+)", text):  # a unit with a digit, such as m3/h
        text = unit[1] if UNIT.fullmatch(unit[2]) else text
    match = _WRITTEN.fullmatch(text)
    return match if match and (match["whole"] or match["part"]) else None


def number(text: str, mark: str = ".") -> float:
    """One cell as people write it, or NaN. `mark` matters only for the likes of 1,234."""
    if len(text) > 100 or not (match := _spelled(text)):
        return _TRUTH.get(text.strip().lower(), np.nan)
    if _EITHER.fullmatch(match[0]) and mark not in match[0]:
        return float(re.sub("[.,]", "", match[0]))
    whole = re.sub(r"\D", "", match["whole"])
    return float(f"{match['sign']}{whole}.{match['part'] or 0}{match['power'] or ''}")


@dataclass(frozen=True)
class Numbers:
    """How one file writes numbers."""

    mark: str = "."

    @classmethod
    def of(cls, sample: pa.RecordBatch, decimal: str | None, where: object) -> Self:
        """Find the decimal mark, unless it is given."""
        if decimal:
            return cls("," if decimal == "comma" else ".")
        texts = [as_text(column) for column in sample.columns if is_text(column)]
        if not any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts):
            return cls()
        votes, unsure = Counter[str](), None
        for text in texts:
            marked = text.filter(pc.match_substring_regex(text, r"^.{0,20}\d[.,]\d.{0,40}$"))
            for match in filter(None, map(_spelled, marked.unique()[:300].to_pylist())):
                if not _EITHER.fullmatch(match[0]):
                    votes[match["mark"] or {".": ",", ",": "."}.get(match["group"], ".")] += 1
                elif "," in match[0]:
                    unsure = match[0]
        if unsure and not votes:
            raise InputError(
                f"In {where}, {unsure} could be {unsure.replace(',', '.')} or "
                f"{unsure.replace(',', '')}. Add --decimal comma for the first, or "
                "--decimal point for the second."
            )
        return cls("," if votes[","] > votes["."] else ".")

    def read(self, column: pa.Array) -> tuple[NDArray[np.float64], list[str]]:
        """A column's values, NaN where there is none, and the cells that held text instead."""
        if not column.type.equals(pa.float64()):
            kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
            if not any(kind(column.type) for kind in kinds):
                return self._parse(as_text(column))
            column = column.cast(pa.float64(), safe=False)
        return column.to_numpy(zero_copy_only=False), []

    def _parse(self, text: pa.Array) -> tuple[NDArray[np.float64], list[str]]:
        swapped = text
        if self.mark == ",":
            swapped = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
        plain = pc.match_substring_regex(swapped, _PLAIN)
        values = np.full(len(text), np.nan)
        quick = plain.to_numpy(zero_copy_only=False)
        values[quick] = swapped.filter(plain).cast(pa.float64()).to_numpy()
        cells, codes = distinct(text.filter(pc.invert(plain)))
        rest = np.array([number(cell, self.mark) for cell in cells])
        values[~quick] = rest[codes]
        wordy = np.isnan(rest) & np.array([cell not in BLANKS for cell in cells])
        return values, [cells[code] for code in codes[wordy[codes]].tolist()]
