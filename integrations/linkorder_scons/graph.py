"""Finds links and compiles in SCons's dependency graph, and changes single ones."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

# SCons has no type annotations to go by.
Node = Any

# A link's action: what it makes, and the start of the names of its variables.
_LINK_ACTIONS = {
    "LINKCOM": ("executable", "PROG"),
    "SHLINKCOM": ("shared", "SHLIB"),
    "LDMODULECOM": ("module", "LDMODULE"),
}
_COMPILERS = {".c": "C", **dict.fromkeys((".C", ".cc", ".cpp", ".cxx", ".c++", ".C++"), "CXX")}
# Where the link starts in a shell line. SCons itself reads a leading `@` or `-`.
_LINK_START = re.compile(r"(?:\A[\s@-]*|(?:&&|;|\n)\s*)(?=[^;&\n]*\$\{?\w*(?:SOURCE|COM\b))")
_ASSIGNMENT = re.compile(r"\w+=")


@dataclass
class Link:
    node: Node
    name: str
    kind: str
    variable: str
    """The construction variable that holds its command."""

    @property
    def linker_variable(self) -> str:
        return self.variable.removesuffix("COM")


def built_files(fs: Any) -> Iterator[Node]:
    """The first target of each action, less those of Configure's checks."""
    waiting = list(fs.Root.values())
    seen = set()
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if entries := getattr(node, "entries", None):
            waiting += entries.values()
        elif _is_built(node) and node.get_executor().get_all_targets()[0] is node:
            yield node


def find_links(files: Iterable[Node]) -> list[Link]:
    """A library that has the name of a program goes by `lib` and that name."""
    links = []
    for node in files:
        if variable := _link_variable(node):
            kind, family = _LINK_ACTIONS[variable]
            links.append(Link(node, _stem(node, family), kind, variable))
    programs = {link.name for link in links if link.kind == "executable"}
    for link in links:
        if link.kind != "executable" and link.name in programs:
            link.name = f"lib{link.name}"
    return sorted(links, key=lambda link: link.node.abspath)


def find_archives(files: Iterable[Node]) -> list[str]:
    return [_stem(node, "LIB") for node in files if node.name.endswith(".a")]


def compiles_inside(links: Iterable[Link]) -> Iterator[Node]:
    """The C and C++ objects of these links, and of the static libraries that they use."""
    waiting = [node for link in links for node in _inputs(link.node)]
    seen = set()
    while waiting:
        node = waiting.pop()
        if id(node) in seen or not _is_built(node) or _link_variable(node):
            continue
        seen.add(id(node))
        if language_of(node):
            yield node
        else:
            waiting += node.sources


def language_of(node: Node) -> str | None:
    """`C` or `CXX`, for an object."""
    source = node.sources[0] if node.sources else None
    language = _COMPILERS.get(getattr(source, "suffix", ""))
    return language if language and node.builder.source_scanner else None


def expand(node: Node, text: str) -> list[str]:
    """The words that `text` has in the node's command."""
    lines = node.get_build_env().subst_list(text, executor=node.get_executor())
    return [str(word) for line in lines for word in line]


def override(node: Node, **variables: Any) -> None:
    """Set construction variables for this node's action alone."""
    executor = node.get_executor()
    executor.env = node.get_build_env().Override(variables)
    executor.overridelist = []
    executor.cleanup()
    node.clear_memoized_values()


def with_launcher(link: Link, command: Any, launcher: str) -> Any:
    """`command` is a line or a list of actions. None if no link shows in it."""
    if isinstance(command, list):
        for index, action in enumerate(command):
            if (launched := with_launcher(link, action, launcher)) is not None:
                return [*command[:index], launched, *command[index + 1 :]]
    start = _LINK_START.search(command) if isinstance(command, str) else None
    if start is None:
        return None
    before, rest = command[: start.end()], command[start.end() :]
    linker = " ".join(expand(link.node, f"${link.linker_variable}"))
    assigns = _ASSIGNMENT.match(rest) or _ASSIGNMENT.match(linker)
    return f"{before}{launcher} {'env ' if assigns else ''}{rest}"


def literal_words(node: Node, variable: str, words: Sequence[str]) -> str:
    """Text for a command, which gives the shell exactly these words."""
    from SCons.Subst import Literal  # type: ignore[import-untyped]

    # SCons's own quoting leaves backticks alive.
    escape = node.get_build_env()["ESCAPE"]
    override(
        node,
        ESCAPE=lambda word: shlex.quote(word) if word in words else escape(word),
        **{variable: [Literal(word) for word in words]},
    )
    return f"${variable}"


def _is_built(node: Node) -> bool:
    return node.has_builder() and not node.is_conftest()


def _link_variable(node: Node) -> str | None:
    actions = list(node.get_executor().get_action_list())
    while actions:
        action = actions.pop()
        actions += getattr(action, "list", ())
        if getattr(action, "var", None) in _LINK_ACTIONS:
            return str(action.var)
    return None


def _inputs(link: Node) -> list[Node]:
    scanner, libraries = link.builder.target_scanner, []
    if scanner:
        path = link.get_build_scanner_path(scanner)
        libraries = scanner(link, link.get_build_env(), path)
    return [*link.sources, *link.depends, *libraries]


def _stem(node: Node, family: str) -> str:
    """The file's name without the prefix, suffix and version that SCons gave it."""
    env = node.get_build_env()
    name: str = node.name.removeprefix(env.subst(f"${family}PREFIX"))
    suffix = env.subst(f"${family}SUFFIX")
    if family != "PROG" and suffix and f"{suffix}." in name and not name.endswith(suffix):
        return name.rpartition(f"{suffix}.")[0]
    return name.removesuffix(suffix) or str(node.name)
