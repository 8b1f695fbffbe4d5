"""Reads a configured project through CMake's file API."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from linkorder.support.files import decode

_API = Path(".cmake/api/v1")
_CLIENT = "client-linkorder"
_OBJECTS = ("codemodel-v2", "toolchains-v1")


def request(build: Path) -> None:
    """Ask the next configure step for a description."""
    folder = build / _API / "query" / _CLIENT
    folder.mkdir(parents=True, exist_ok=True)
    for name in _OBJECTS:
        (folder / name).touch()


class Reply:
    def __init__(self, build: Path) -> None:
        self._folder = build / _API / "reply"
        index = self._read(max(self._folder.glob("index-*.json")).name)["reply"][_CLIENT]
        model, self._toolchains = (self._read(index[name]["jsonFile"]) for name in _OBJECTS)
        self.configuration: str = model["configurations"][0]["name"]
        self.targets: list[dict[str, Any]] = [
            self._read(target["jsonFile"])
            for configuration in model["configurations"]
            for target in configuration["targets"]
        ]
        self._groups = [
            group
            for target in self.targets
            for group in target.get("compileGroups", ())
            if group["language"] in ("C", "CXX")
        ]

    def compilers(self) -> tuple[tuple[str, ...], ...]:
        """The C and C++ compilers that have sources to compile. CMake also lists unused ones."""
        used = {group["language"] for group in self._groups}
        return tuple(
            (toolchain["compiler"]["path"],)
            for toolchain in self._toolchains["toolchains"]
            if toolchain["language"] in used
        )

    def compile_flags(self) -> tuple[str, ...]:
        return _words(
            one for group in self._groups for one in group.get("compileCommandFragments", ())
        )

    def _read(self, name: str) -> Any:
        return json.loads(decode((self._folder / name).read_bytes()))


def link_words(targets: list[dict[str, Any]], role: str) -> tuple[str, ...]:
    """The words of these targets' link commands whose role is `flags`, say, or `libraries`."""
    links = [target["link"] for target in targets if "link" in target]
    return _words(
        one for link in links for one in link.get("commandFragments", ()) if one["role"] == role
    )


def _words(fragments: Iterable[dict[str, str]]) -> tuple[str, ...]:
    """The different words in these pieces of commands, sorted."""
    texts = {fragment["fragment"] for fragment in fragments}
    return tuple(sorted({word for text in texts for word in _split(text)}))


def _split(fragment: str) -> list[str]:
    try:
        return shlex.split(fragment)
    except ValueError:
        return fragment.split()  # Its quotes are unbalanced, which the build will report.
