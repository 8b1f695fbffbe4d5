"""The JSON Schema of `linkorder.yaml`, from the dataclasses that the loader checks it against.

It judges each key by itself. Rules that span keys, and the splitting of commands, are the loader's.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import MISSING, Field, fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from linkorder import algorithms
from linkorder.config.model import Command, Settings

Schema = dict[str, Any]

# The loader reads a scalar's text, whatever type YAML would give it.
_TEXT: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}
_WORDS: Schema = {"type": "array", "minItems": 1, "items": {"type": _TEXT["type"]}}
_SIMPLE: dict[Any, Schema] = {
    str: _TEXT,
    Path: _TEXT,
    int: {"type": "integer"},
    float: {"type": "number"},
    Command: {"anyOf": [_TEXT, _WORDS]},
}


def render_schema() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"


def config_schema() -> Schema:
    """It covers the installed algorithms, those of other packages included."""
    names = algorithms.names()
    settings = _mapping_of(Settings)
    settings["properties"]["algorithm"] |= _one_of([*names, *algorithms.ALIASES])
    settings["allOf"] = [{"if": _names(name), "then": _takes_options_of(name)} for name in names]
    definitions = {"settings": settings}
    for name in names:
        definitions[_options_key(name)] = _mapping_of(algorithms.load(name).options)
    entry = {"$ref": "#/definitions/settings"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "linkorder.yaml",
        "type": ["object", "null"],
        "additionalProperties": False,
        "properties": {
            "defaults": {"description": "Settings for every entry of `targets`.", "allOf": [entry]},
            "targets": {
                "description": "The targets to order, by name or glob.",
                "type": ["object", "null"],
                "additionalProperties": entry,
            },
        },
        "allOf": [_inheriting(name) for name in names],
        "definitions": definitions,
    }


def _mapping_of(settings: type) -> Schema:
    return {
        "type": ["object", "null"],
        "additionalProperties": False,
        "properties": {field.name: _field(field) for field in fields(settings)},
    }


def _field(field: "Field[Any]") -> Schema:
    schema = {"description": field.metadata["doc"], **_of_type(field.type)}
    if field.default not in (MISSING, None, ()):
        schema["default"] = field.default
    limits = {limit: field.metadata[limit] for limit in ("minimum", "maximum")}
    return schema | {limit: value for limit, value in limits.items() if value is not None}


def _of_type(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return {"anyOf": [_of_type(arguments[0]), {"type": "null"}]}
    if origin is tuple:
        one = _TEXT if arguments[0] is Command else _of_type(arguments[0])
        return {
            "anyOf": [one, {"type": "array", "items": _of_type(arguments[0])}, {"type": "null"}]
        }
    if origin is dict:
        return {"type": ["object", "null"]}
    if origin is Literal:
        return _one_of(arguments)
    if kind is bool:  # To editors, which read YAML 1.2, `yes` is text.
        return {
            "anyOf": [{"type": "boolean"}, _any_case(["true", "false", "yes", "no", "on", "off"])]
        }
    return _SIMPLE[kind]


def _one_of(words: Iterable[str]) -> Schema:
    """Editors complete from the enum."""
    return {"anyOf": [{"enum": list(words)}, _any_case(words)]}


def _any_case(words: Iterable[str]) -> Schema:
    """A schema's patterns have no flags."""
    choices = "|".join(
        "".join(f"[{c}{c.upper()}]" if c.isalpha() else re.sub("[.+]", r"[\g<0>]", c) for c in word)
        for word in words
    )
    return {"type": "string", "pattern": f"^({choices})$"}


def _options_key(algorithm: str) -> str:
    return re.sub(r"\W", "_", algorithm.replace("+", "_plus")) + "_options"


def _names(algorithm: str) -> Schema:
    """Matches settings that choose this algorithm."""
    aliases = [alias for alias, name in algorithms.ALIASES.items() if name == algorithm]
    return _has("algorithm", _any_case([algorithm, *aliases]))


def _has(key: str, value: Schema) -> Schema:
    return {"type": "object", "required": [key], "properties": {key: value}}


def _takes_options_of(algorithm: str) -> Schema:
    return {"properties": {"options": {"$ref": f"#/definitions/{_options_key(algorithm)}"}}}


def _inheriting(algorithm: str) -> Schema:
    """Where this is the default algorithm, settings that name none take its options."""
    is_default = _has("defaults", _names(algorithm))
    if algorithm == Settings.algorithm:
        is_default = {"anyOf": [is_default, {"not": _has("defaults", _has("algorithm", {}))}]}
    rule = {"if": _has("algorithm", {}), "else": _takes_options_of(algorithm)}
    return {
        "if": is_default,
        "then": {"properties": {"defaults": rule, "targets": {"additionalProperties": rule}}},
    }
