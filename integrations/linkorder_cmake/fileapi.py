"""Reads a configured project through CMake's file API."""

import json
import shlex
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

    def linked_files(self, target: dict[str, Any]) -> list[str]:
        """The libraries in the target's link command, as it writes them."""
        fragments = target.get("link", {}).get("commandFragments", ())
        libraries = [one["fragment"] for one in fragments if one["role"] == "libraries"]
        return [word for fragment in libraries for word in _split(fragment)]

    def compilers(self) -> tuple[tuple[str, ...], ...]:
        """The C and C++ compilers that have sources to compile. CMake also lists unused ones."""
        used = {group["language"] for group in self._groups}
        return tuple(
            (toolchain["compiler"]["path"],)
            for toolchain in self._toolchains["toolchains"]
            if toolchain["language"] in used
        )

    def compile_flags(self) -> tuple[str, ...]:
        fragments = {
            fragment["fragment"]
            for group in self._groups
            for fragment in group.get("compileCommandFragments", ())
        }
        return tuple(sorted({flag for fragment in fragments for flag in _split(fragment)}))

    def link_flags(self) -> tuple[str, ...]:
        fragments = {
            fragment["fragment"]
            for target in self.targets
            for fragment in target.get("link", {}).get("commandFragments", ())
            if fragment["role"] == "flags"
        }
        return tuple(sorted({flag for fragment in fragments for flag in _split(fragment)}))

    def _read(self, name: str) -> Any:
        return json.loads(decode((self._folder / name).read_bytes()))


def _split(fragment: str) -> list[str]:
    try:
        return shlex.split(fragment)
    except ValueError:
        return fragment.split()  # Its quotes are unbalanced, which the build will report.
