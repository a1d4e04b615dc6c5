#!/usr/bin/env python3
"""Write the config reference and the JSON Schemas from the models. Run it with .venv's Python."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from stream_monitor import events
from stream_monitor.config import Config
from stream_monitor.config.document import entries_of, kinds, section_of
from stream_monitor.config.limits import MAX_ID_LENGTH

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- scripts/reference.py writes everything below from the models. -->\n"
MESSAGES = {
    "alert": events.Alert,
    "incident": events.IncidentEvent,
    "feedback": events.Feedback,
    "health": events.Health,
    "rejected": events.Rejected,
}
TYPES = {
    "str": "text",
    "int": "whole number",
    "float": "number",
    "bool": "`true`, `false`",
    "timedelta": "duration",
    "Path": "path",
    "SecretStr": "secret",
    "HttpUrl": "URL",
}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def tables(section: type[BaseModel], key: str = "") -> Iterator[str]:
    rows, inner_tables = [], []
    for name, field in section.model_fields.items():
        path, text = f"{key}.{name}".lstrip("."), " ".join((field.description or "").split())
        named = entries_of(field.annotation, dict)
        if inner := section_of(named or field.annotation):
            heading = f"{path}.NAME" if named else path
            about = text or (inner.__doc__ or "").splitlines()[0]
            inner_tables += [f"\n### `{heading}`\n\n{about}\n", *tables(inner, heading)]
        else:
            rows.append(f"| `{name}` | {takes(field)} | {default(field)} | {text} |\n")
    if rows:
        yield "\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n" + "".join(rows)
    yield from inner_tables


def takes(field: FieldInfo) -> str:
    kind = kinds(field.annotation)[0]
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if get_origin(kind):
        return "mapping" if get_origin(kind) is dict else "list"
    bounds = [
        f"{sign} {getattr(limit, name)}"
        for limit in field.metadata
        for name, sign in BOUNDS.items()
        if isinstance(getattr(limit, name, None), int | float)
    ]
    return f"{TYPES[kind.__name__]} {', '.join(bounds)}".strip()


def default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if field.is_required():
        return "required"
    if isinstance(value, timedelta):
        seconds, units = value.total_seconds(), {"d": 86400, "h": 3600, "m": 60}
        unit = next((unit for unit, size in units.items() if seconds % size == 0), "s")
        value = f"{seconds / units.get(unit, 1):g}{unit}"
    if isinstance(value, tuple):
        value = ", ".join(value)
    return (
        ""
        if value in (None, "", {})
        else f"`{str(value).lower() if type(value) is bool else value}`"
    )


def reading() -> Any:
    turbine_id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
    channels = [(name, float | None, None) for name in Config().channels]
    one = msgspec.defstruct(
        "Reading", [("turbine_id", turbine_id), ("timestamp", datetime | float), *channels]
    )
    return one | Annotated[list[one], msgspec.Meta(min_length=1)]


def files() -> dict[Path, str]:
    """The text that each generated file should have."""
    kinds_of_message = {"reading": reading(), **MESSAGES}
    schemas = {name: msgspec.json.schema(kind) for name, kind in kinds_of_message.items()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    texts = {
        DOCS / "schemas" / f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }
    page = DOCS / "config.md"
    texts[page] = page.read_text("utf-8").partition(MARK)[0] + MARK + "".join(tables(Config))
    return texts


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")
