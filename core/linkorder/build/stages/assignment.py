"""Works out which flags each compile and link of a build gets, for ordering and for the stages."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linkorder.blocks.flags import COMPILER_LAUNCHER
from linkorder.build.flags import current_flags, saved_flags
from linkorder.build.graph import Graph, compiled_into, target_names
from linkorder.config import Settings

COMPILE_FLAGS = ("-ffunction-sections",)
"""For all the C and C++ that ends up in an ordered target."""


class Assignment(NamedTuple):
    """Nodes are given by their keys in the graph."""

    compile: dict[str, list[str]]
    """To add to a node's flags for C and C++."""
    compile_launchers: dict[str, list[str]]
    """Words to put before a node's C and C++ compiles, and before a compile cache too."""
    link: dict[str, list[str]]
    temporary: set[str]
    """The nodes that have flags which last only while `linkorder build` runs. See `flags.py`."""


def assign_flags(build: Path, graph: Graph, targets: Mapping[str, Settings]) -> Assignment:
    """`targets` has the settings of each link that has an entry."""
    ordered = [key for key, settings in targets.items() if settings.algorithm != "none"]
    sections = {key: list(COMPILE_FLAGS) for key in compiled_into(graph, ordered)}
    assigned = Assignment(sections, {}, {}, set())
    saved = saved_flags(build)
    with_lto: set[str] = set()
    for name, stage in current_flags(build).items():
        links = {key for key, settings in targets.items() if getattr(settings, name)}
        if not links:
            continue
        compiles = set(compiled_into(graph, links)) if stage.compile else set()
        if name == "lto":
            with_lto = compiles | links
        if stage.lto_link:
            compiles -= with_lto

        for key in sorted(compiles):
            assigned.compile.setdefault(key, []).extend(stage.compile)
            if name == "blocks":
                assigned.compile_launchers[key] = list(COMPILER_LAUNCHER)
        for key in target_names(graph):
            flags = list(stage.link)
            if key in links and (key in with_lto or not stage.compile):
                flags += stage.lto_link
            if flags:
                assigned.link.setdefault(key, []).extend(flags)
        if stage != saved.get(name):
            assigned.temporary.update(compiles, links)
    return assigned
