"""YAML text to plain data, read as the config's models expect it.

Plain YAML guesses types: a sensor named NO becomes false and the password 0123 becomes 83. Here a
setting's own type decides.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, SecretStr

from stream_monitor.errors import InputError

Key = tuple[str, ...]
_NULL = "tag:yaml.org,2002:null"


def kinds(annotation: Any) -> list[Any]:
    """The types that an annotation allows, None aside."""
    if get_origin(annotation) is Annotated:
        return kinds(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for arm in get_args(annotation) for kind in kinds(arm)]
    return [] if annotation is NoneType else [annotation]


def section_of(annotation: Any) -> type[BaseModel] | None:
    models = (k for k in kinds(annotation) if isinstance(k, type) and issubclass(k, BaseModel))
    return next(models, None)


def entries_of(annotation: Any, *containers: type) -> Any:
    """The type of the entries, if the annotation is one of these containers; else None."""
    for kind in kinds(annotation):
        if get_origin(kind) in containers:
            return get_args(kind)[get_origin(kind) is dict]
    return None


def child(annotation: Any, parent: Key, written: str, where: str) -> tuple[str, Any]:
    """The name and type of the setting that a key means. Users' own names keep their spelling."""
    section = section_of(annotation)
    if section is None:
        return written, entries_of(annotation, dict) or Any
    name = re.sub(r"[-\s]", "_", written.strip().lower())
    if name in section.model_fields:
        return name, section.model_fields[name].annotation
    known = list(_keys(section))
    near = get_close_matches(name, [key[-1] for key in known], n=1)
    if near:
        meant = min((key for key in known if key[-1] == near[0]), key=len)
        advice = f"Did you mean {'.'.join((*parent, *meant))}?"
    else:
        advice = f"The settings here are {', '.join(section.model_fields)}."
    # `password:secret`, with no space, is read as a key: show only what can be a name.
    shown = re.split("[:=]", written)[0]
    raise InputError(f"{where}: {'.'.join((*parent, shown))} is not a setting. {advice}")


def _keys(section: type[BaseModel]) -> Iterator[Key]:
    for name, field in section.model_fields.items():
        yield (name,)
        if inner := section_of(field.annotation):
            yield from ((name, *key) for key in _keys(inner))


def is_text(annotation: Any) -> bool:
    return all(
        kind in (str, SecretStr, Path)
        or (get_origin(kind) is Literal and isinstance(get_args(kind)[0], str))
        for kind in kinds(annotation)
    )


def as_text(annotation: Any, written: str) -> str:
    """Text as it stands, or the choice that it names in any letter case."""
    choices = (c for k in kinds(annotation) if get_origin(k) is Literal for c in get_args(k))
    return next((c for c in choices if c.lower() == written.lower()), written)


def _number(text: str) -> float | str:
    """Not by YAML's rules, under which 010 is 8, 1:30 is 90 and 1e3 is text."""
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return text


class Document(yaml.SafeLoader):
    """One YAML text. `places` gains, for each key read, where it was written."""

    def __init__(self, text: str | bytes, source: str, places: dict[Key, str]) -> None:
        self.source, self.places = source, places
        super().__init__(text)

    @classmethod
    def read(
        cls, text: str | bytes, source: str, annotation: Any, key: Key, places: dict[Key, str]
    ) -> Any:
        try:
            document = cls(text, source, places)
            node = document.get_single_node()
            return None if node is None else document._value(node, annotation, key)
        except yaml.MarkedYAMLError as error:
            # Quoted pieces of the text are left out: one could be a password.
            problem = re.sub(r" '(?!<[a-z ]+>')[^']{3,}'", "", error.problem or "")
            if "'\\t'" in problem:
                problem = "found a tab; use spaces"
            if "\xa0" in (getattr(error.problem_mark, "buffer", None) or ""):
                problem += "; replace the file's non-breaking spaces with plain ones"
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{source}, line {line}: not valid YAML: {problem}.") from None
        except yaml.YAMLError:
            raise InputError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise InputError(f"{source} is nested too deeply to be a config.") from None

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # Checked here, before merges (`<<`) bring in keys that may be overridden.
        node = super().compose_mapping_node(anchor)
        first_lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self._where(key)}: a key must be a name; put it in quotes.")
            if key.value in first_lines:
                raise InputError(
                    f"{self._where(key)}: {key.value} is already set on line "
                    f"{first_lines[key.value]}. Keep one, or merge them."
                )
            first_lines[key.value] = key.start_mark.line + 1
        return node

    def _where(self, node: yaml.Node) -> str:
        return f"{self.source}, line {node.start_mark.line + 1}"

    def _value(self, node: yaml.Node, annotation: Any, key: Key) -> Any:
        item = entries_of(annotation, tuple, list, frozenset, set)
        named = entries_of(annotation, dict)
        if isinstance(node, yaml.MappingNode) and (named or section_of(annotation)):
            return self._mapping(node, annotation, key)
        if node.tag == _NULL:
            return None
        if node.tag not in self.yaml_constructors:
            raise InputError(f"{self._where(node)}: put a value that starts with ! in quotes.")
        if isinstance(node, yaml.ScalarNode):
            if set(kinds(annotation)) <= {int, float, timedelta}:
                return _number(node.value)
            if is_text(annotation) or str in kinds(annotation):
                return as_text(annotation, node.value)
            if item or named:
                names = [part.strip() for part in node.value.split(",") if part.strip()]
                return {name: {} for name in names} if named else names
        elif isinstance(node, yaml.SequenceNode) and named:
            entries: dict[str, Any] = {}
            for entry in node.value:
                more = self._value(entry, annotation, key) or {}
                for name in entries.keys() & more:
                    raise InputError(f"{self._where(entry)}: {name} is already listed. Keep one.")
                entries |= more
            return entries
        elif isinstance(node, yaml.SequenceNode) and item:
            return [self._value(v, item, (*key, str(i))) for i, v in enumerate(node.value)]
        try:
            return self.construct_object(node, deep=True)
        except ValueError:  # looks like a date or a number, and is none
            return node.value

    def _mapping(self, node: yaml.MappingNode, annotation: Any, parent: Key) -> dict[str, Any]:
        self.flatten_mapping(node)
        data: dict[str, Any] = {}
        spellings: dict[str, str] = {}
        for key, value in node.value:
            where = self._where(key)
            name, inner = child(annotation, parent, key.value, where)
            if spellings.setdefault(name, key.value) != key.value:
                raise InputError(f"{where}: {name} is already set, as {spellings[name]}. Keep one.")
            self.places[(*parent, name)] = where
            data[name] = self._value(value, inner, (*parent, name))
            if data[name] is None and section_of(inner) and NoneType not in get_args(inner):
                data[name] = {}  # a heading with everything under it commented out
        return data
