"""Reads a configured build through the files in meson-info."""

import ast
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Test, Toolchain
from linkorder.build.graph import Kind, Node, keys_by_name
from linkorder.build.platforms import Platform, platform_of, this_platform
from linkorder.errors import LinkOrderError
from linkorder.support.files import decode, write_atomically
from linkorder.support.variant import Variant
from linkorder_meson.cross_files import exe_wrapper

_KINDS: dict[str, Kind] = {
    "executable": "executable",
    "shared library": "shared",
    "shared module": "module",
    "static library": "archive",
}
# Meson adds this to an extension module's name. We drop it, so that one entry suits every Python.
_PYTHON_TAG = re.compile(r"\.(?:abi3|cpython-|pypy|graalpy)[\w-]*$")
# The values of `optimization` and `debug` that each build type stands for.
_BUILD_TYPES = {
    ("plain", False): "plain",
    ("0", False): "plain",
    ("0", True): "debug",
    ("g", True): "debug",
    ("2", True): "debugoptimized",
    ("3", False): "release",
    ("s", True): "minsize",
}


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
    def configuration(self) -> str:
        """`buildtype` itself may still say `debug` after `optimization` has been raised."""
        options = {row["name"]: row["value"] for row in self._read("intro-buildoptions")}
        return _BUILD_TYPES.get((options["optimization"], options["debug"]), "custom")

    @property
    def declared_platform(self) -> Platform:
        """What the options and cross files say. It runs no compiler."""
        options = decode((self.build / "meson-private/cmd_line.txt").read_bytes())
        match = re.search(r"^cross_file = (.*)", options, re.MULTILINE)
        emulator = exe_wrapper(ast.literal_eval(match[1]), self.source) if match else ()
        return Platform(bool(match), emulator=emulator).in_configuration(self.configuration)

    @cached_property
    def platform(self) -> Platform:
        """With the file format and the architecture, which the compilers are asked for."""
        found = [platform_of(group["compiler"], group["parameters"]) for group in self._compiles]
        asked = min(found or [this_platform()], key=lambda one: one.elf)
        variant = Variant(self.configuration, asked.variant.architecture)
        return self.declared_platform._replace(elf=asked.elf, variant=variant)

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

    def installed(self) -> list[str]:
        """The files in the build of the targets that are installed."""
        rows = [row for row in self._targets if row["installed"] and row["type"] in _KINDS]
        return [os.path.relpath(row["filename"][0], self.build) for row in rows]

    def install_plan(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each kind of installed file, and each file of that kind, its `destination`."""
        return dict(self._read("intro-install_plan"))

    def project(self) -> dict[str, str]:
        """The project's `name` and `version`."""
        facts = self._read("intro-projectinfo")
        return {"name": facts["descriptive_name"], "version": facts["version"]}

    def toolchain(self) -> Toolchain:
        groups = self._compiles
        links = [one for row in self._targets for one in row["target_sources"] if "linker" in one]
        return Toolchain(
            compilers=tuple(sorted({tuple(group["compiler"]) for group in groups})),
            flags=tuple(sorted({flag for group in groups for flag in group["parameters"]})),
            platform=self.platform,
            link_flags=tuple(sorted({flag for link in links for flag in link["parameters"]})),
            configurations=(self.platform.variant.configuration,),
            targets=keys_by_name(self.targets()),
        )

    def tests(self) -> list[Test]:
        """Those that need nothing but the default targets and the programs in their commands."""
        left_out = {row["id"]: row for row in self._targets if not row["build_by_default"]}
        tests = []
        for test in (*self._read("intro-benchmarks"), *self._read("intro-tests")):
            names = {os.path.basename(word) for word in test["cmd"]}
            needs = [left_out[key] for key in test.get("depends", ()) if key in left_out]
            if all(
                row["type"] == "static library"
                or (row["type"] in _KINDS and os.path.basename(row["filename"][0]) in names)
                for row in needs
            ):
                folder = Path(test["workdir"] or self.build)
                # Meson doesn't say which tests should fail, and any may skip itself with status 77.
                tests.append(Test(tuple(test["cmd"]), folder, test["env"], may_fail=True))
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

    def _read(self, name: str) -> Any:
        return json.loads(decode((self._folder / f"{name}.json").read_bytes()))
