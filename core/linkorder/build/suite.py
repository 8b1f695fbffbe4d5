"""Turns a project's tests into `train` commands.

The YAML gets committed, so every path of this checkout and build folder becomes a placeholder.
"""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linkorder.build.adapter import Inventory, Test
from linkorder.build.graph import target_names

_PATH_CHARACTER = r"[^\s=:;,'\"|&<>()]"
_PLACEHOLDER = r"(?<!\$)\{(?:source|build|target:[^{}]+)\}"
_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")
_SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"]


class SuiteCommand(NamedTuple):
    """A test, with placeholders for its paths."""

    words: tuple[str, ...]
    folder: str
    environment: Mapping[str, str]
    may_fail: bool
    runs: frozenset[str]
    """The names of the targets that it mentions, and of the shared libraries that those link."""


class Converter:
    def __init__(self, inventory: Inventory, sources: Mapping[Path, str]) -> None:
        """`sources` has the text that stands for the source folder, and for those around it."""
        self._graph, self._names = inventory.graph, target_names(inventory.graph)
        self._build = str(inventory.build)
        folders = {**sources, inventory.build: "{build}"}
        self._folders = {str(path): text for path, text in folders.items()}
        longest_first = sorted(map(re.escape, self._folders), key=len, reverse=True)
        self._folder = re.compile(f"(?:{'|'.join(longest_first)})(?![\\w.+-])")
        self._keys = {
            _VERSION.sub("", self._with_placeholders(str(path))): key
            for key, path in inventory.outputs.items()
            if key in self._names
        }
        # Within a longer word, a path ends at a space, unless it is known to hold one.
        spaced = [re.escape(path) for path in self._keys if " " in path]
        self._path = re.compile(f"(?:{'|'.join([*spaced, _PATH_CHARACTER])})+")

    def convert(self, test: Test) -> SuiteCommand:
        folder = self._with_placeholders(os.path.normpath(test.folder))
        mentioned: set[str] = set()

        def name_target(text: str) -> str:
            path = os.path.normpath(text if text.startswith("{") else os.path.join(folder, text))
            key = self._keys.get(_VERSION.sub("", path)) if text else None
            if key is None:
                return text
            mentioned.add(key)
            return f"{{target:{self._names[key]}}}"

        def convert_word(word: str) -> str:
            # A relative path from the build folder to the sources holds only for this build folder.
            path = os.path.normpath(test.folder / word)
            if "../" in word and (os.path.exists(path) or path.startswith(self._build)):
                word = path
            word = self._with_placeholders(word)
            if (whole := name_target(word)) != word:
                return whole
            return self._path.sub(lambda at: name_target(at[0]) if "/" in at[0] else at[0], word)

        for path in test.loads:
            name_target(self._with_placeholders(str(path)))
        program, *arguments = map(convert_word, test.command)
        environment = {
            name: _portable_program(convert_word(value)) for name, value in test.environment.items()
        }
        if "PATH" in environment:  # It may be only an addition, or hold this user's own folders.
            own = [entry for entry in environment["PATH"].split(":") if entry.startswith("{")]
            environment["PATH"] = ":".join(own + _SYSTEM_PATH)
        words = _safe_for_shell((_portable_program(program), *arguments))
        return SuiteCommand(words, folder, environment, test.may_fail, self._loaded_by(mentioned))

    def _with_placeholders(self, text: str) -> str:
        return self._folder.sub(lambda match: self._folders[match[0]], text)

    def _loaded_by(self, keys: set[str]) -> frozenset[str]:
        seen, waiting = set(keys), list(keys)
        while waiting:
            for key in self._graph[waiting.pop()].inputs:
                # A program among a link's inputs is a tool, or has a module linked against it.
                if key in self._graph and key not in seen and self._graph[key].kind != "executable":
                    seen.add(key)
                    waiting.append(key)
        return frozenset(self._names[key] for key in seen if key in self._names)


def _portable_program(program: str) -> str:
    name = os.path.basename(program)
    if re.fullmatch(r"python[\d.]*", name) and Path(program).parent == Path(sys.executable).parent:
        return "{python}"
    return name if shutil.which(name) == program else program


def _safe_for_shell(words: tuple[str, ...]) -> tuple[str, ...]:
    """Passes the placeholders of `sh -c SCRIPT` as arguments, since their paths may hold spaces."""
    if len(words) != 3 or words[:2] != ("sh", "-c"):
        return words
    placeholders: list[str] = []

    def as_argument(match: re.Match[str]) -> str:
        if match[0] not in placeholders:
            placeholders.append(match[0])
        argument = f"${{{placeholders.index(match[0]) + 1}}}"
        before = match.string[: match.start()]
        if before.count("'") % 2:
            return f"'\"{argument}\"'"
        return argument if before.count('"') % 2 else f'"{argument}"'

    script = re.sub(f"'({_PLACEHOLDER})'", r"\1", words[2])  # It gets quotes of its own.
    script = re.sub(_PLACEHOLDER, as_argument, script)
    return ("sh", "-c", script, "sh", *placeholders) if placeholders else words
