"""Works out which of the stages' flags each compile and link of a build gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linkorder.blocks.flags import COMPILER_LAUNCHER
from linkorder.build.flags import current_flags, saved_flags
from linkorder.build.graph import Graph, compiled_into, target_names
from linkorder.config import Settings


class Assignment(NamedTuple):
    """Nodes are given by their keys in the graph."""

    compile_flags: dict[str, list[str]]
    compile_launchers: dict[str, list[str]]
    link_flags: dict[str, list[str]]
    temporary: set[str]


def assign_flags(build: Path, graph: Graph, targets: Mapping[str, Settings]) -> Assignment:
    """`targets` has the settings of each link that has an entry."""
    assigned = Assignment({}, {}, {}, set())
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
            assigned.compile_flags.setdefault(key, []).extend(stage.compile)
            if name == "blocks":
                assigned.compile_launchers[key] = list(COMPILER_LAUNCHER)
        for key in target_names(graph):
            flags = list(stage.link)
            if key in links and (key in with_lto or not stage.compile):
                flags += stage.lto_link
            if flags:
                assigned.link_flags.setdefault(key, []).extend(flags)
        if stage != saved.get(name):
            assigned.temporary.update(compiles, links)
    return assigned
