"""Reads what LinkOrder.cmake has written down about a build while CMake configured it."""

from pathlib import Path
from typing import NamedTuple

from linkorder.build.graph import Graph, Kind, Node
from linkorder.build.platforms import Platform, platform_of
from linkorder.link.history import STATE_FOLDER
from linkorder.support.files import decode
from linkorder.support.variant import NO_CONFIGURATION, find_configuration

KINDS: dict[str, Kind] = {
    "EXECUTABLE": "executable",
    "SHARED_LIBRARY": "shared",
    "MODULE_LIBRARY": "module",
    "STATIC_LIBRARY": "archive",
    "OBJECT_LIBRARY": "archive",
}
_STANDARD_TYPES = ("Release", "RelWithDebInfo", "MinSizeRel", "Debug")


class Facts(NamedTuple):
    platform: Platform
    configurations: tuple[str, ...]
    """The project's default comes first, and then Release."""
    is_multi_config: bool
    graph: Graph
    """By target name."""
    own: list[str]
    """The targets of the project that called linkorder_enable()."""
    defaults: list[str]
    """The programs and libraries that `all` builds."""


def platform_file(build: Path) -> Path:
    return build / STATE_FOLDER / "cmake-platform.txt"


def read_facts(build: Path) -> Facts:
    facts = {row[0]: row[1] for row in _rows(platform_file(build), 2)}
    rows = _rows(build / STATE_FOLDER / "cmake-targets.txt", 7)
    # Only programs have an emulator of their own, but libraries are trained through programs.
    emulators = [facts["emulator"], *(emulator for *_, emulator in rows)]
    found = platform_of([facts["compiler"]], facts["flags"].split())
    platform = Platform(bool(facts["cross"]), bool(facts["elf"]), found.variant)
    if platform.cross:
        platform = platform._replace(emulator=_items(next(filter(None, emulators), "")))

    graph, own, defaults = {}, [], []
    for cmake_type, membership, scope, name, inputs, passes_on, emulator in rows:
        kind = KINDS.get(cmake_type, "other")
        own_platform = platform._replace(emulator=_items(emulator) or platform.emulator)
        graph[name] = Node(
            kind, name, inputs.split(), passes_on.split(), kind != "other", own_platform
        )
        if scope == "own":
            own.append(name)
        if membership == "all" and kind != "other":
            defaults.append(name)
    return Facts(
        platform, _configurations(facts), bool(facts["configurations"]), graph, own, defaults
    )


def _configurations(facts: dict[str, str]) -> tuple[str, ...]:
    """CMake ignores letter case, but `{config}` needs one spelling of each standard name."""
    names = _items(facts["configurations"]) or (facts["build_type"] or NO_CONFIGURATION,)
    names = tuple(find_configuration(name, _STANDARD_TYPES) or name for name in names)
    default = facts["build_type"].lower()
    return tuple(sorted(names, key=lambda name: (name.lower() != default, name != "Release")))


def _rows(path: Path, columns: int) -> list[list[str]]:
    lines = decode(path.read_bytes()).split("\n")
    return [line.split("\t", columns - 1) for line in lines if "\t" in line]


def _items(cmake_list: str) -> tuple[str, ...]:
    return tuple(filter(None, cmake_list.split(";")))
