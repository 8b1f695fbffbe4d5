"""Edits the build.ninja that Meson wrote. Whatever isn't edited stays as it is, byte for byte.

Paths are relative to the build folder, and escaped as in the file.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.support.files import decode, write_atomically

FILE_NAME = "build.ninja"
MARK = "# linkorder: "
"""The start of the comments that we put at the top of the file, one for each edit."""

_EDGE = re.compile(r"build ((?:[^$:]|\$.)+): (\S+)")
_PATH = re.compile(r"(?:[^$ ]|\$.)+")


@dataclass
class Statement:
    """A line and the variables indented under it."""

    head: str
    variables: list[str]

    def edit(self, name: str, before: str = "", after: str = "") -> None:
        """Put text around a variable's value."""
        start = f" {name} = "
        for index, line in enumerate(self.variables):
            if line.startswith(start):
                self.variables[index] = f"{start}{before}{line[len(start) :]}{after}"
                return
        self.variables.append(f"{start}{before}{after}")

    def has(self, name: str) -> bool:
        return any(line.startswith(f" {name} = ") for line in self.variables)


class Edge:
    def __init__(self, statement: Statement, match: re.Match[str]) -> None:
        self.statement = statement
        self.outputs = _paths(match[1])
        self.rule = match[2]
        self._inputs_at = match.end()

    @cached_property
    def inputs(self) -> list[str]:
        """Explicit ones first, then implicit ones. Order-only inputs are left out."""
        return _paths(self.statement.head[self._inputs_at :].partition(" || ")[0])

    def depend_on(self, paths: Iterable[str]) -> None:
        head, bars, order_only = self.statement.head.partition(" || ")
        bar = "" if " | " in head[self._inputs_at :] else " |"
        self.statement.head = f"{head}{bar} {' '.join(paths)}{bars}{order_only}"

    def add_arguments(self, variable: str, words: Iterable[str]) -> None:
        self.statement.edit(variable, after=f" {command_text(words)}")


class Manifest:
    def __init__(self, build: Path) -> None:
        self.path = build / FILE_NAME
        if not self.path.is_file():
            raise LinkOrderError(f"{self.path} is missing; linkorder needs Meson's Ninja back end")
        self.rules: dict[str, Statement] = {}
        self.edges: dict[str, Edge] = {}
        """By output."""
        self._statements: list[Statement] = []
        for line in decode(self.path.read_bytes()).removesuffix("\n").split("\n"):
            if line.startswith(" "):
                self._statements[-1].variables.append(line)
            else:
                self.add(line)

    def add(self, head: str, **variables: str) -> None:
        statement = Statement(head, [f" {name} = {value}" for name, value in variables.items()])
        self._statements.append(statement)
        if head.startswith("rule "):
            self.rules[head.removeprefix("rule ")] = statement
        elif match := _EDGE.match(head):
            edge = Edge(statement, match)
            self.edges |= dict.fromkeys(edge.outputs, edge)

    def allow_missing(self, paths: Iterable[str]) -> None:
        """Make Ninja treat these files as changed when they are missing, and not stop."""
        for path in paths:
            if path not in self.edges:
                self.add(f"build {path}: phony")

    def mark(self, label: str) -> bool:
        """Note in the file that the edit called `label` is being made. False if it was already."""
        line = MARK + ascii(label)
        if any(statement.head == line for statement in self._statements):
            return False
        self._statements.insert(0, Statement(line, []))
        return True

    def save(self) -> None:
        write_atomically(self.path, "".join(f"{line}\n" for line in self._lines()))

    def _lines(self) -> Iterator[str]:
        for statement in self._statements:
            yield statement.head
            yield from statement.variables


def escape_path(path: str) -> str:
    return re.sub(r"[$ :]", r"$\g<0>", path)


def command_text(words: Iterable[str]) -> str:
    return shlex.join(words).replace("$", "$$")


def _paths(text: str) -> list[str]:
    return [path for path in _PATH.findall(text) if path != "|"]
