"""Turns YAML nodes into values, as the fields of a settings dataclass direct.

Scalars are read from their text, because YAML's own guesses make `off` false, `1e-3` a string
and `010` eight.
"""

import dataclasses
import math
import shlex
from collections.abc import Collection
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from linkorder.config.model import Command
from linkorder.errors import ConfigError, nearest

NO_BREAK_SPACE = "; it has a no-break space, which YAML doesn't take for a space"

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SHELL_OPERATORS = ("|", "<", ">", ">>", "2>", "&&", "||", "2>&1")
_TEXT = "tag:yaml.org,2002:str"
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclasses.dataclass(frozen=True)
class Value:
    """A node, with what an error about it has to name."""

    node: Node
    key: str
    file: Path

    def fail(self, problem: str) -> NoReturn:
        key = f"{self.key}: " if self.key else ""
        if isinstance(self.node, ScalarNode) and "\xa0" in self.node.value:
            problem += NO_BREAK_SPACE
        line = f":{self.node.start_mark.line + 1}" if self.node.start_mark else ""
        raise ConfigError(f"{self.file}{line}: {key}{problem}")

    def mapping(self, valid: Collection[str] | None = None) -> dict[str, "Value"]:
        if self.node.tag == _NULL:
            return {}
        if not isinstance(self.node, MappingNode):
            self.fail("expected `key: value` pairs")
        inherited: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = self._at(key_node)
            if key_node.tag == _MERGE:
                for base in self._at(node).items():
                    inherited = base.mapping(valid) | inherited
                continue
            name = key.text()
            if name in own:
                key.fail(f"the key '{name}' is repeated")
            if valid is not None and name not in valid:
                key.fail(f"unknown key '{name}'{nearest(name, valid)}")
            own[name] = Value(node, f"{self.key}.{name}" if self.key else name, self.file)
        return inherited | own

    def items(self) -> list["Value"]:
        """A list's items. One value stands for a list of one."""
        if isinstance(self.node, SequenceNode):
            return [self._at(node) for node in self.node.value]
        return [] if self.node.tag == _NULL else [self]

    def text(self) -> str:
        if isinstance(self.node, MappingNode):
            self.fail("expected text; quote a value that starts with '{' or holds ': '")
        if not isinstance(self.node, ScalarNode):
            self.fail("expected one value, not a list")
        if "\0" in self.node.value:
            self.fail("text can't hold a NUL character")
        return str(self.node.value)

    def read_field(self, field: "dataclasses.Field[Any]") -> Any:
        value = self._read(field.type)
        minimum, maximum = field.metadata.get("minimum"), field.metadata.get("maximum")
        if value is not None and minimum is not None and value < minimum:
            self.fail(f"must be at least {minimum}")
        if value is not None and maximum is not None and value > maximum:
            self.fail(f"must be at most {maximum}")
        return value

    def _at(self, node: Node) -> "Value":
        return Value(node, self.key, self.file)

    def _read(self, kind: Any) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is UnionType:
            return None if self.node.tag == _NULL else self._read(arguments[0])
        if origin is tuple:
            return tuple(item._read(arguments[0]) for item in self.items())
        if kind is Command:
            return self._command()
        text = self.text()
        if not text:
            self.fail("the value is missing")
        if origin is Literal:
            if text.lower() not in arguments:
                self.fail(f"expected {' or '.join(arguments)}, not '{text}'")
            return text.lower()
        if kind is bool:
            if text.lower() not in _BOOLEANS:
                self.fail(f"expected true or false, not '{text}'")
            return _BOOLEANS[text.lower()]
        if kind is Path:
            return self.file.parent / text
        return text if kind is str else self._number(kind, text)

    def _number(self, kind: type, text: str) -> Any:
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if not abs(number) < 2**63:
            self.fail(f"expected {'a whole number' if kind is int else 'a number'}, not '{text}'")
        return number

    def _command(self) -> Command:
        if isinstance(self.node, SequenceNode):
            arguments = [item.text() for item in self.items()]
        else:
            try:
                arguments = shlex.split(self.text())
            except ValueError as error:
                self.fail(f"can't split the command: {str(error).lower()}")
            unquoted = self.text().split()
            for operator in (w for w in _SHELL_OPERATORS if w in arguments and w in unquoted):
                self.fail(f"no shell runs, so '{operator}' has no effect; use `sh -c '...'`")
        if not arguments:
            self.fail("the command is empty")
        return Command(arguments)


def assigned_values(assignments: list[str], option: str) -> Value:
    """The `KEY=VALUE` words of a command-line option, as the mapping that the YAML would hold."""
    pairs = []
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        pairs.append((ScalarNode(_TEXT, key.strip()), ScalarNode(_TEXT, text.strip())))
    return Value(MappingNode("", pairs), "", Path(option))
