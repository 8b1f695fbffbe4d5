"""A build as its adapter describes it: what it makes, and from what.

A node is whatever the build system lets us give flags to. That may be a whole target, or a single
object file. The adapter chooses the keys of the graph, and gets them back in `rules.Changes`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from linkorder.build.platforms import Platform

Kind = Literal["executable", "shared", "module", "archive", "other"]
"""A module is a shared library that is only loaded at run time. An archive is a static library, or
any other named group of objects."""


@dataclass(frozen=True)
class Node:
    kind: Kind
    name: str = ""
    """The build system's name for it, without a prefix such as `lib`, a suffix or a version."""
    inputs: Sequence[str] = ()
    """The keys of the objects and libraries that it is made from. Unknown keys are ignored."""
    passes_on: Sequence[str] = ()
    """The keys of further libraries, which whatever links this node has to link too."""
    compiles: bool = False
    """Whether it can take flags for compiling C and C++."""
    platform: Platform = field(default_factory=Platform)

    @property
    def is_linked(self) -> bool:
        return self.kind in ("executable", "shared", "module")


Graph = Mapping[str, Node]


def target_names(graph: Graph) -> dict[str, str]:
    """The name in linkorder.yaml of each linked node, by key.

    A library that has the same name as a program gets the prefix `lib`.
    """
    programs = {node.name for node in graph.values() if node.kind == "executable"}
    names = {}
    for key, node in graph.items():
        if node.is_linked:
            is_ambiguous = node.kind != "executable" and node.name in programs
            names[key] = f"lib{node.name}" if is_ambiguous else node.name
    return names


def keys_by_name(graph: Graph) -> dict[str, list[str]]:
    """The inverse of `target_names`. Variants of a target, or subprojects, may share a name."""
    keys: dict[str, list[str]] = {}
    for key, name in target_names(graph).items():
        keys.setdefault(name, []).append(key)
    return keys


def compiled_into(graph: Graph, links: Iterable[str]) -> Iterator[str]:
    """The keys of the nodes that compile the code of these links, each once.

    That includes static libraries at any depth. It leaves out the code of shared libraries, which
    stays in files of their own.
    """
    roots = set(links)
    waiting, seen = list(roots), set(roots)
    while waiting:
        key = waiting.pop()
        node = graph[key]
        following = list(node.passes_on)
        if key in roots or not node.is_linked:
            following += node.inputs
            if node.compiles:
                yield key
        for other in following:
            if other in graph and other not in seen:
                seen.add(other)
                waiting.append(other)
