"""The config as users give it: a YAML file, then the environment, then flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import structlog
from pydantic import ValidationError

from stream_monitor.config.document import Document, Key, as_text, child, is_text, kinds
from stream_monitor.config.root import Config
from stream_monitor.errors import InputError

ENVIRONMENT_PREFIX = "STREAM_MONITOR_"
MAX_CONFIG_BYTES = 1_000_000  # far above any config, and far below a log given by mistake
_CHANNELS = ("sensors", "context")

log = structlog.get_logger()


def load_config(
    path: str | Path | None = None, overrides: Mapping[str, object] | None = None
) -> Config:
    """Read and check the settings. Later sources win.

    A variable such as STREAM_MONITOR_DETECTION__WARMUP sets one key. `overrides` has dotted keys,
    such as `detection.warmup`; those whose value is None are skipped.
    """
    places: dict[Key, str] = {}
    data = {} if path is None else _read(Path(path), places)
    for variable, text in sorted(os.environ.items()):
        if variable.startswith(ENVIRONMENT_PREFIX) and text:
            _apply_variable(data, variable, text, places)
    for dotted, value in (overrides or {}).items():
        if value is not None:
            holder, key, _ = _find(data, dotted.split("."), "the command line", places)
            holder[key[-1]] = value
    return _validate(data, places)


def _read(path: Path, places: dict[Key, str]) -> dict[str, Any]:
    try:
        with path.expanduser().open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Is it the config file?")
    places[()] = str(path)
    data = Document.read(text, str(path), Config, (), places)
    if not isinstance(data, dict | None):
        raise InputError(f"{path} is not a config: it should hold lines such as `sensors: ...`.")
    return data or {}


def _apply_variable(data: dict[str, Any], variable: str, text: str, places: dict[Key, str]) -> None:
    parts = variable.removeprefix(ENVIRONMENT_PREFIX).split("__")
    if len(parts) == 1 and parts[0].lower() not in Config.model_fields:
        # Not an error: Kubernetes sets such names for a service called stream-monitor.
        if parts[0].lower().partition("_")[0] in Config.model_fields:
            log.warning("Ignored a variable: put two underscores after the section", name=variable)
        return
    holder, key, annotation = _find(data, parts, variable, places)
    if is_text(annotation) or (str in kinds(annotation) and not text.startswith("[")):
        holder[key[-1]] = as_text(annotation, text)
    else:
        holder[key[-1]] = Document.read(text, variable, annotation, key, places)


def _find(
    data: dict[str, Any], parts: list[str], where: str, places: dict[Key, str]
) -> tuple[dict[str, Any], Key, Any]:
    """The mapping that holds a setting, with the setting's key and type."""
    group = parts[0].lower()
    if group in _CHANNELS and len(parts) > 1 and group not in data:
        # A change to one default channel keeps the others.
        channels = {name: data[name] for name in _CHANNELS if name in data}
        data[group] = _validate(channels, places).model_dump()[group]
    holder, annotation = data, Config
    key: Key = ()
    for part in parts:
        if key:
            if not isinstance(holder.get(key[-1]), dict):
                holder[key[-1]] = {}
            holder = holder[key[-1]]
        name, annotation = child(annotation, key, part, where)
        if name not in holder and where.startswith(ENVIRONMENT_PREFIX):
            # Variables are upper case by custom, whatever the case of the name that they mean.
            name = next((known for known in holder if known.lower() == name.lower()), name)
            if name not in holder and key[-1:] == (group,) and group in _CHANNELS:
                raise InputError(f"{where}: {name} is not one of the {group}: {', '.join(holder)}.")
            name = name if name in holder or not name.isupper() else name.lower()
        key = (*key, name)
    places[key] = where
    return holder, key, annotation


def _validate(data: dict[str, Any], places: dict[Key, str]) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        lines = []
        for problem in error.errors():  # values are never shown: one could be a password
            key = tuple(map(str, problem["loc"]))
            known = (key[:n] for n in range(len(key), -1, -1) if key[:n] in places)
            where = places.get(next(known, ()), "The config")
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] in ("model_type", "dict_type"):
                message = "should hold `key: value` lines, with a space after each colon"
            lines.append(": ".join(filter(None, (where, ".".join(key), message))))
        raise InputError("\n".join(lines)) from None
