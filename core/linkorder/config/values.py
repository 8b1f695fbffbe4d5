"""Walks over parsed YAML, and reports a mistake with its file, line and key."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, NoReturn

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from linkorder.errors import ConfigError, nearest

NO_BREAK_SPACE = "; it has a no-break space, which YAML doesn't take for a space"

_TEXT = "tag:yaml.org,2002:str"
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


class Value(NamedTuple):
    """A YAML node, with the dotted key and the file that an error about it has to name."""

    node: Node
    key: str
    file: Path

    @property
    def is_null(self) -> bool:
        return self.node.tag == _NULL

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, SequenceNode)

    def fail(self, problem: str) -> NoReturn:
        key = f"{self.key}: " if self.key else ""
        if isinstance(self.node, ScalarNode) and "\xa0" in self.node.value:
            problem += NO_BREAK_SPACE
        line = f":{self.node.start_mark.line + 1}" if self.node.start_mark else ""
        raise ConfigError(f"{self.file}{line}: {key}{problem}")

    def mapping(self, valid: Collection[str] | None = None) -> dict[str, "Value"]:
        """The values by key, with `<<` keys merged in. Any key outside `valid` is an error."""
        if self.is_null:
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
        """A list's items. Any other value counts as a list of one."""
        if self.is_list:
            return [self._at(node) for node in self.node.value]
        return [] if self.is_null else [self]

    def text(self) -> str:
        if isinstance(self.node, MappingNode):
            self.fail("expected text; quote a value that starts with '{' or holds ': '")
        if not isinstance(self.node, ScalarNode):
            self.fail("expected one value, not a list")
        if "\0" in self.node.value:
            self.fail("text can't hold a NUL character")
        return str(self.node.value)

    def _at(self, node: Node) -> "Value":
        return Value(node, self.key, self.file)


def assigned_values(assignments: list[str], option: str) -> Value:
    """The `KEY=VALUE` words of a command-line option, as the mapping that the YAML would hold."""
    pairs = []
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        pairs.append((ScalarNode(_TEXT, key.strip()), ScalarNode(_TEXT, text.strip())))
    return Value(MappingNode("", pairs), "", Path(option))
