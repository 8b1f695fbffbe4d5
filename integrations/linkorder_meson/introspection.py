"""Reads a configured build through the files in meson-info."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Test, Toolchain
from linkorder.build.graph import Kind, Node, target_names
from linkorder.build.platforms import Platform, platform_of, this_platform
from linkorder.errors import LinkOrderError
from linkorder.support.files import decode, write_atomically

_KINDS: dict[str, Kind] = {
    "executable": "executable",
    "shared library": "shared",
    "shared module": "module",
    "static library": "archive",
}
# Meson adds this to an extension module's name. We drop it, so that one entry suits every Python.
_PYTHON_TAG = re.compile(r"\.(?:abi3|cpython-|pypy|graalpy)[\w-]*$")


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

    @property
    def cross(self) -> bool:
        options = (self.build / "meson-private/cmd_line.txt").read_bytes()
        return bool(re.search(rb"^cross_file = ", options, re.MULTILINE))

    @cached_property
    def platform(self) -> Platform:
        """This runs the project's compilers."""
        found = [platform_of(group["compiler"], group["parameters"]) for group in self._compiles]
        return Platform(self.cross, all(platform.elf for platform in found or [this_platform()]))

    def targets(self, under: Path | None = None) -> dict[str, Node]:
        """The programs and libraries defined under a source folder, by their files in the build."""
        nodes = {}
        for row in self._targets:
            is_under = under in (None, self.source) or under in Path(row["defined_in"]).parents
            if is_under and (kind := _KINDS.get(row["type"])):
                name = _PYTHON_TAG.sub("", row["name"]) if kind == "module" else row["name"]
                output = os.path.relpath(row["filename"][0], self.build)
                nodes[output] = Node(kind, name)
        return nodes

    def toolchain(self) -> Toolchain:
        groups = self._compiles
        links = [one for row in self._targets for one in row["target_sources"] if "linker" in one]
        return Toolchain(
            compilers=tuple(sorted({tuple(group["compiler"]) for group in groups})),
            flags=tuple(sorted({flag for group in groups for flag in group["parameters"]})),
            cross=self.cross,
            elf=self.platform.elf,
            link_flags=tuple(sorted({flag for link in links for flag in link["parameters"]})),
        )

    def tests(self) -> list[Test]:
        names = {
            str(self.build / output): f"{{target:{name}}}"
            for output, name in target_names(self.targets()).items()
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
        """List a target of ours, because `meson compile` and editors accept only listed ones."""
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
        """A word of a test's command, with placeholders for the paths of this build folder.

        Meson gives a test's files relative to `folder`, where the test runs.
        """
        path = os.path.normpath(folder / word)
        if path in names and ("/" in word or folder == self.build):
            return names[path]
        if "../" in word and os.path.exists(path):
            word = path
        return word.replace(str(self.build), "{build}")

    def _read(self, name: str) -> Any:
        return json.loads(decode((self._folder / f"{name}.json").read_bytes()))
