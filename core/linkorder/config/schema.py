"""The JSON Schema of `linkorder.yaml`, from the dataclasses that the loader checks it against.

The schema checks each key by itself. Only the loader checks the rules between keys, and whether a
command can be split into arguments.
"""

import json
import re
from dataclasses import MISSING, Field, fields
from typing import Any

from linkorder import algorithms
from linkorder.config.model import Settings
from linkorder.config.value_types import Choice, Schema, in_any_case, type_of


def render_schema() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"


def config_schema() -> Schema:
    """The schema for the algorithms that are installed, those of plug-ins included."""
    names = algorithms.names()
    settings = _mapping_of(Settings)
    settings["properties"]["algorithm"] |= Choice([*names, *algorithms.ALIASES]).schema
    settings["allOf"] = [{"if": _chooses(name), "then": _takes_options_of(name)} for name in names]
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
            "configurations": settings["properties"]["configurations"],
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
    schema = {"description": field.metadata["doc"], **type_of(field).schema}
    if field.default not in (MISSING, None, ()):
        schema["default"] = field.default
    return schema


def _options_key(algorithm: str) -> str:
    return re.sub(r"\W", "_", algorithm.replace("+", "_plus")) + "_options"


def _chooses(algorithm: str) -> Schema:
    """Matches settings that choose this algorithm."""
    aliases = [alias for alias, name in algorithms.ALIASES.items() if name == algorithm]
    return _has("algorithm", in_any_case([algorithm, *aliases]))


def _has(key: str, value: Schema) -> Schema:
    return {"type": "object", "required": [key], "properties": {key: value}}


def _takes_options_of(algorithm: str) -> Schema:
    return {"properties": {"options": {"$ref": f"#/definitions/{_options_key(algorithm)}"}}}


def _inheriting(algorithm: str) -> Schema:
    """The rule that, if this is the default algorithm, entries that name none take its options."""
    is_default = _has("defaults", _chooses(algorithm))
    if algorithm == Settings.algorithm:
        is_default = {"anyOf": [is_default, {"not": _has("defaults", _has("algorithm", {}))}]}
    rule = {"if": _has("algorithm", {}), "else": _takes_options_of(algorithm)}
    return {
        "if": is_default,
        "then": {"properties": {"defaults": rule, "targets": {"additionalProperties": rule}}},
    }
