"""Write the script that applies linkorder.yaml to a CMake project's targets.

linkorder_enable() runs this while CMake configures, once it has listed the targets in a file.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.build.graph import Graph, Node
from linkorder.build.platforms import Platform
from linkorder.build.rules import TRAIN_TARGET, BuildRules, Changes
from linkorder.config import find_config
from linkorder.support.files import decode, write_atomically
from linkorder_cmake.adapter import KINDS, PLATFORM_FILE
from linkorder_cmake.syntax import call, glob_for, options_for

EXAMPLES = """
  linkorder cmake-rules --build=build --near=.
"""


class Listing(NamedTuple):
    graph: Graph
    """By target name."""
    own: list[str]
    """The targets of the project that called linkorder_enable()."""
    defaults: list[str]
    """The programs and libraries that `all` builds."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--near", type=Path, help="look for linkorder.yaml from this folder up")
    parser.add_argument("--cross", action="store_true")
    parser.add_argument("--not-elf", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    rules = BuildRules(arguments.config or find_config(arguments.near), arguments.build)
    platform = Platform(arguments.cross, elf=not arguments.not_elf)
    write_atomically(rules.state / PLATFORM_FILE, json.dumps(platform._asdict()))
    listing = _read_listing(rules.state / "cmake-targets.txt", platform)
    rules.report_mistakes(listing.graph, listing.own)
    changes = rules.changes(listing.graph, listing.own)
    write_atomically(rules.state / "cmake-rules.cmake", "".join(_script(rules, changes, listing)))
    return 0


def _read_listing(path: Path, platform: Platform) -> Listing:
    graph, own, defaults = {}, [], []
    for line in decode(path.read_bytes()).splitlines():
        cmake_type, membership, scope, name, inputs, passes_on = line.split("\t")
        kind = KINDS.get(cmake_type, "other")
        graph[name] = Node(kind, name, inputs.split(), passes_on.split(), kind != "other", platform)
        if scope == "own":
            own.append(name)
        if membership == "all" and kind != "other":
            defaults.append(name)
    return Listing(graph, own, defaults)


def _script(rules: BuildRules, changes: Changes, listing: Listing) -> Iterator[str]:
    for name, target in changes.targets.items():
        yield call("_linkorder_launch", name, target.script, target.stamp)
    for name, flags in changes.compile_flags.items():
        yield _append(name, "COMPILE_OPTIONS", options_for("$<COMPILE_LANGUAGE:C,CXX>", flags))
    for name, words in changes.compile_launchers.items():
        yield call("_linkorder_launch_compiles", name, *words)
    for name, flags in changes.link_flags.items():
        yield _append(name, "LINK_OPTIONS", options_for("1", flags))

    watched = rules.write_aliases(changes.watched)
    yield call(
        "set_property", "DIRECTORY", "APPEND", "PROPERTY", "CMAKE_CONFIGURE_DEPENDS", *watched
    )
    for path in changes.awaited:
        yield call("file", "GLOB", "ignored", "CONFIGURE_DEPENDS", glob_for(path))

    yield call("_linkorder_note_complete_build", *listing.defaults)

    # A train command may run any program of the build, by its path.
    needed = sorted({*listing.defaults, *changes.training_needs})
    yield call("_linkorder_add_train_target", TRAIN_TARGET, rules.write_train_script(), *needed)


def _append(target: str, name: str, value: str) -> str:
    return call("set_property", "TARGET", target, "APPEND", "PROPERTY", name, value)
