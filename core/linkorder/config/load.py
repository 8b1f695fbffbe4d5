"""Finds, reads and checks `linkorder.yaml`."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from linkorder import algorithms
from linkorder.config.model import Config, Settings
from linkorder.config.value_types import type_of
from linkorder.config.values import NO_BREAK_SPACE, Value
from linkorder.errors import ConfigError, UsageError

FILE_NAME = "linkorder.yaml"
MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 1_000_000

_TYPES = {field.name: type_of(field) for field in fields(Settings)}


class _PythonLoader(yaml.SafeLoader):
    """For a PyYAML without libyaml. Like libyaml, it allows tabs after a key or a value."""

    def scan_to_next_token(self) -> None:
        while self.peek() in " \t" and (self.flow_level or not self.allow_simple_key):
            self.forward()
        super().scan_to_next_token()


_LOADER = getattr(yaml, "CSafeLoader", _PythonLoader)


def find_config(start: Path) -> Path:
    """The nearest `linkorder.yaml`, in `start` or above it."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
    raise ConfigError(f"no {FILE_NAME} in {start} or above it; `linkorder init` writes one")


def load_config(path: Path) -> Config:
    path = Path(os.path.abspath(path))
    try:
        root = _parse(path)
        return Config(path, _read_targets(Value(root, "", path)) if root else {})
    except RecursionError:
        raise ConfigError(f"{path}: a `<<` key refers to its own mapping") from None


def read_options(algorithm: str, options: Value) -> dict[str, Any]:
    """Checks `options` against those that the algorithm declares, and returns their values."""
    known = {field.name: type_of(field) for field in fields(algorithms.load(algorithm).options)}
    if not known and options.mapping():
        options.fail(f"the {algorithm} algorithm has no options")
    return {name: known[name].read(value) for name, value in options.mapping(known).items()}


def _parse(path: Path) -> yaml.Node | None:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        _check_limits(path, data)
        node: yaml.Node | None = yaml.compose(data, _LOADER)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_syntax_message(path, data, error)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: {error.reason}; save it as UTF-8") from None
    return node


def _check_limits(path: Path, data: bytes) -> None:
    """Refuses a file that is nested too deeply, or that its aliases make too large.

    Deep nesting would overflow libyaml's stack. Aliases of aliases let a few lines stand for
    billions of values, each of which we would visit.
    """
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(data, _LOADER):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if len(opened) > MAX_DEPTH:
            raise ConfigError(f"{path}: nested deeper than the limit of {MAX_DEPTH}")
        if values > MAX_VALUES:
            raise ConfigError(f"{path}: aliases expand it past the limit of {MAX_VALUES:,} values")


def _syntax_message(path: Path, data: bytes, error: yaml.MarkedYAMLError) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    line = b"".join(data.splitlines()[number : number + 1])
    hint = ""
    if b"\t" in line:
        hint = "; YAML is indented with spaces, not tabs"
    elif "\xa0".encode() in b"".join(data.splitlines()[: number + 1]):
        hint = NO_BREAK_SPACE
    elif line.startswith(b"```"):
        hint = "; remove the Markdown fence"
    elif b"{" in line or b"*" in line:
        hint = "; quote a value that starts with '{' or '*'"
    return f"{path}:{number + 1}: {error.problem}{hint}"


def _read_targets(root: Value) -> dict[str, Settings]:
    for name, value in root.mapping().items():
        if name in _TYPES and name != "configurations":
            value.fail("this key belongs under `defaults:` or a target")
    sections = root.mapping(("configurations", "defaults", "targets"))
    defaults = sections["defaults"].mapping(_TYPES) if "defaults" in sections else {}
    if "configurations" in sections:  # It is usually for the whole project, so it may stand here.
        defaults.setdefault("configurations", sections["configurations"])
    default_algorithm = _read_settings(defaults).algorithm
    targets = {}
    for name, entry in (sections["targets"].mapping() if "targets" in sections else {}).items():
        own = entry.mapping(_TYPES)
        values = defaults | own
        if "options" not in own and _read_algorithm(values) != default_algorithm:
            values.pop("options", None)  # The default options suit only the default algorithm.
        targets[name] = _read_settings(values)
        _check_together(entry, targets[name])
    return targets


def _read_settings(values: dict[str, Value]) -> Settings:
    algorithm = _read_algorithm(values)
    options = read_options(algorithm, values["options"]) if "options" in values else {}
    rest = {
        name: _TYPES[name].read(value)
        for name, value in values.items()
        if name not in ("algorithm", "options")
    }
    return Settings(algorithm, options, **rest)


def _read_algorithm(values: dict[str, Value]) -> str:
    if "algorithm" not in values:
        return Settings.algorithm
    try:
        return algorithms.canonical_name(_TYPES["algorithm"].read(values["algorithm"]))
    except UsageError as error:
        values["algorithm"].fail(str(error))


def _check_together(entry: Value, settings: Settings) -> None:
    """Checks the rules that involve more than one key."""
    if settings.algorithm == "user" and not settings.order:
        entry.fail("the user algorithm needs `order: FILE`")
    if settings.order and settings.algorithm not in ("user", "none"):
        entry.fail("`order` needs `algorithm: user`")
    if settings.server and not settings.train:
        entry.fail("`server` needs `train` commands as its clients")
    if settings.ready and not settings.server:
        entry.fail("`ready` needs a `server` to wait for")
