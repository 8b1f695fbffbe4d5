"""Reads a configured build through the files in meson-info."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Kind, Test, Toolchain
from linkorder.build.platforms import platform_of, this_platform
from linkorder.errors import LinkOrderError
from linkorder.support.files import decode, write_atomically

_KINDS: dict[str, Kind] = {
    "executable": "executable",
    "shared library": "shared",
    "shared module": "module",
}
# Meson adds this to an extension module's name. One entry and profile serve every Python.
_PYTHON_TAG = re.compile(r"\.(?:abi3|cpython-|pypy|graalpy)[\w-]*$")


@dataclass(frozen=True)
class LinkedTarget:
    name: str
    """As linkorder.yaml knows it."""
    kind: Kind
    output: str
    """Relative to the build folder."""


class Introspection:
    def __init__(self, build: Path) -> None:
        self._folder = build / "meson-info"
        if not (self._folder / "intro-targets.json").is_file():
            raise LinkOrderError(f"{build} is not a configured Meson build folder")
        folders = self._read("meson-info")["directories"]
        self.source, self.build = Path(folders["source"]), Path(folders["build"])
        self._targets: list[dict[str, Any]] = self._read("intro-targets")
        self._compiles = [
            group
            for target in self._targets
            for group in target["target_sources"]
            if group.get("language") in ("c", "cpp") and group.get("machine") != "build"
        ]

    @cached_property
    def cross(self) -> bool:
        options = (self.build / "meson-private/cmd_line.txt").read_bytes()
        return bool(re.search(rb"^cross_file = ", options, re.MULTILINE))

    @property
    def elf(self) -> bool:
        found = [platform_of(group["compiler"], group["parameters"]) for group in self._compiles]
        return all(platform.elf for platform in found or [this_platform()])

    def linked_targets(self, under: Path | None = None) -> list[LinkedTarget]:
        """A library that has the name of a program goes by `lib` and that name."""
        rows = [row for row in self._defined(under) if row["type"] in _KINDS]
        programs = {row["name"] for row in rows if row["type"] == "executable"}
        targets = []
        for row in rows:
            name, kind = row["name"], _KINDS[row["type"]]
            if kind == "module":
                name = _PYTHON_TAG.sub("", name)
            if kind != "executable" and name in programs:
                name = f"lib{name}"
            targets.append(
                LinkedTarget(name, kind, os.path.relpath(row["filename"][0], self.build))
            )
        return targets

    def archives(self, under: Path | None = None) -> list[str]:
        return [row["name"] for row in self._defined(under) if row["type"] == "static library"]

    def toolchain(self) -> Toolchain:
        groups = self._compiles
        return Toolchain(
            compilers=tuple(sorted({tuple(group["compiler"]) for group in groups})),
            flags=tuple(sorted({flag for group in groups for flag in group["parameters"]})),
            cross=self.cross,
            elf=self.elf,
        )

    def tests(self) -> list[Test]:
        names = {
            str(self.build / target.output): f"{{target:{target.name}}}"
            for target in self.linked_targets()
        }
        tests = []
        for test in (*self._read("intro-benchmarks"), *self._read("intro-tests")):
            folder = Path(test["workdir"] or self.build)
            words = tuple(self._portable(word, folder, names) for word in test["cmd"])
            tests.append(
                Test(test["name"], words, None if folder.is_relative_to(self.build) else folder)
            )
        return tests

    def add_run_target(self, name: str) -> None:
        """`meson compile` and editors know only the targets that are listed here."""
        if all(target["name"] != name for target in self._targets):
            lists = ("target_sources", "extra_files", "dependencies", "depends")
            self._targets.append(
                {
                    "name": name,
                    "id": f"{name}@run",
                    "type": "run",
                    "defined_in": str(self.source / "meson.build"),
                    "filename": [str(self.build / name)],
                    "build_by_default": False,
                    "installed": False,
                    "subproject": None,
                    **{key: [] for key in lists},
                }
            )
            write_atomically(self._folder / "intro-targets.json", json.dumps(self._targets))

    def _portable(self, word: str, folder: Path, names: dict[str, str]) -> str:
        """Meson gives a test's files relative to the folder that it runs in."""
        path = os.path.normpath(folder / word)
        if path in names and ("/" in word or folder == self.build):
            return names[path]
        if "../" in word and os.path.exists(path):
            word = path
        return word.replace(str(self.build), "{build}")

    def _defined(self, under: Path | None) -> list[dict[str, Any]]:
        if under in (None, self.source):
            return self._targets
        return [row for row in self._targets if under in Path(row["defined_in"]).parents]

    def _read(self, name: str) -> Any:
        return json.loads(decode((self._folder / f"{name}.json").read_bytes()))
