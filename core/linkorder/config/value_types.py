"""The types that a setting can have.

A setting's type annotation chooses one of the classes here. Each class says how its value is read
from the YAML, what the JSON Schema allows for it, and what the manual calls it.

A scalar is always read from its text, because YAML's own guesses make `off` false, `1e-3` a string
and `010` eight.
"""

import math
import re
import shlex
from collections.abc import Iterable
from dataclasses import Field
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from linkorder.config.model import Command
from linkorder.config.values import Value

Schema = dict[str, Any]

_ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
_EMPTY_COMMAND = "the command is empty"
_SHELL_OPERATORS = ("|", "<", ">", ">>", "2>", "&&", "||", "2>&1")


class ValueType:
    """Any text that isn't empty. The other types refine this one."""

    description = "text"
    schema: Schema = _ANY_SCALAR | {"minLength": 1}

    def read(self, value: Value) -> Any:
        return value.text() or value.fail("the value is missing")


class _Path(ValueType):
    description = "path"

    def read(self, value: Value) -> Any:
        return value.file.parent / super().read(value)


class _Number(ValueType):
    def __init__(self, kind: type, minimum: float | None, maximum: float | None) -> None:
        self.kind, self.minimum, self.maximum = kind, minimum, maximum
        self.noun = self.description = "whole number" if kind is int else "number"
        self.schema = {"type": "integer" if kind is int else "number"}
        if minimum is not None:
            self.schema["minimum"] = minimum
            self.description += f", at least {minimum}" if maximum is None else f", {minimum} to"
        if maximum is not None:
            self.schema["maximum"] = maximum
            self.description += f", at most {maximum}" if minimum is None else f" {maximum}"

    def read(self, value: Value) -> Any:
        text = super().read(value)
        try:
            number = self.kind(text)
        except ValueError:
            number = math.nan
        if not abs(number) < 2**63:
            value.fail(f"expected a {self.noun}, not '{text}'")
        if self.minimum is not None and number < self.minimum:
            value.fail(f"must be at least {self.minimum}")
        if self.maximum is not None and number > self.maximum:
            value.fail(f"must be at most {self.maximum}")
        return number


class Choice(ValueType):
    """One of a few words, in any letter case."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)
        self.description = " or ".join(f"`{word}`" for word in self.words)
        # Editors offer the enum for completion.
        self.schema = {"anyOf": [{"enum": self.words}, in_any_case(self.words)]}

    def read(self, value: Value) -> Any:
        text = super().read(value)
        if text.lower() not in self.words:
            value.fail(f"expected {' or '.join(self.words)}, not '{text}'")
        return text.lower()


class _Boolean(ValueType):
    description = "`true` or `false`"

    def __init__(self) -> None:
        # Editors read YAML 1.2, in which `yes` is text.
        self.schema = {"anyOf": [{"type": "boolean"}, in_any_case(_BOOLEANS)]}

    def read(self, value: Value) -> Any:
        text = super().read(value)
        if text.lower() not in _BOOLEANS:
            value.fail(f"expected true or false, not '{text}'")
        return _BOOLEANS[text.lower()]


class _Command(ValueType):
    description = "command"

    def __init__(self) -> None:
        words = {"type": "array", "minItems": 1, "items": _ANY_SCALAR}
        self.schema = {"anyOf": [ValueType.schema, words]}

    def read(self, value: Value) -> Any:
        if value.is_list:
            return Command(item.text() for item in value.items()) or value.fail(_EMPTY_COMMAND)
        try:
            arguments = shlex.split(value.text())
        except ValueError as error:
            value.fail(f"can't split the command: {str(error).lower()}")
        unquoted = value.text().split()
        for operator in _SHELL_OPERATORS:
            if operator in arguments and operator in unquoted:
                value.fail(f"no shell runs, so '{operator}' has no effect; use `sh -c '...'`")
        return Command(arguments) or value.fail(_EMPTY_COMMAND)


class _Optional(ValueType):
    def __init__(self, inner: ValueType) -> None:
        self.inner, self.description = inner, inner.description
        self.schema = {"anyOf": [inner.schema, {"type": "null"}]}

    def read(self, value: Value) -> Any:
        return None if value.is_null else self.inner.read(value)


class _List(ValueType):
    """A list, for which a single item may stand."""

    def __init__(self, item: ValueType) -> None:
        self.item, self.description = item, f"{item.description}, or a list of them"
        # A list of words is read as several commands, so a single command has to be text.
        single = ValueType.schema if isinstance(item, _Command) else item.schema
        self.schema = {"anyOf": [single, {"type": "array", "items": item.schema}, {"type": "null"}]}

    def read(self, value: Value) -> Any:
        return tuple(self.item.read(item) for item in value.items())


class _Mapping(ValueType):
    """Names with a text each, which may be empty. The names have to suit an environment."""

    description = "mapping"

    def __init__(self) -> None:
        texts = {"type": [*_ANY_SCALAR["type"], "null"]}
        self.schema = {
            "type": ["object", "null"],
            "propertyNames": {"pattern": "^[^=]+$"},
            "additionalProperties": texts,
        }

    def read(self, value: Value) -> Any:
        items = value.mapping()
        for name, item in items.items():
            if not name or "=" in name:
                item.fail("a name can't be empty or hold '='; write `NAME: value`")
        return {name: item.text() for name, item in items.items()}


def type_of(field: "Field[Any]") -> ValueType:
    """The type of a dataclass field that was declared with `linkorder.fields.setting`."""

    def for_annotation(annotation: Any) -> ValueType:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is UnionType:
            return _Optional(for_annotation(arguments[0]))
        if origin is tuple:
            return _List(for_annotation(arguments[0]))
        if origin is Literal:
            return Choice(arguments)
        if annotation in (int, float):
            return _Number(annotation, field.metadata.get("minimum"), field.metadata.get("maximum"))
        simple = {str: ValueType, Path: _Path, bool: _Boolean, Command: _Command, dict: _Mapping}
        return simple[origin or annotation]()

    return for_annotation(field.type)


def in_any_case(words: Iterable[str]) -> Schema:
    """A schema for one of `words`. JSON Schema has no flag to ignore case, so `a` is `[aA]`."""

    def character_class(match: re.Match[str]) -> str:
        return f"[{match[0]}{match[0].upper()}]" if match[0].isalpha() else f"[{match[0]}]"

    choices = "|".join(re.sub("[a-z.+]", character_class, word) for word in words)
    return {"type": "string", "pattern": f"^({choices})$"}
