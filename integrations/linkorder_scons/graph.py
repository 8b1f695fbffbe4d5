"""Reads SCons's dependency graph, and describes it as `linkorder.build.graph` does."""

import os
from typing import Any

# SCons has no type annotations to go by.
Node = Any

# For each variable that holds a link command: the kind of target that it makes, and how the
# variables for that target's prefix and suffix start.
_LINK_COMMANDS = {
    "LINKCOM": ("executable", "PROG"),
    "SHLINKCOM": ("shared", "SHLIB"),
    "LDMODULECOM": ("module", "LDMODULE"),
}
CHOICE_VARIABLE = "LINKORDER"
"""The construction variable in which `generate` leaves its arguments."""
_LANGUAGES = {".c": "C", **dict.fromkeys((".C", ".cc", ".cpp", ".cxx", ".c++", ".C++"), "CXX")}


def built_files(env: Any) -> dict[str, Node]:
    """The first target of every action in the build, by its absolute path."""
    files, waiting = {}, [env.Dir(os.sep)]
    while waiting:
        node = waiting.pop()
        if entries := getattr(node, "entries", None):
            waiting += [child for name, child in entries.items() if name not in (".", "..")]
        elif _is_built(node) and node.get_executor().get_all_targets()[0] is node:
            files[node.abspath] = node
    return dict(sorted(files.items()))


def describe(node: Node) -> dict[str, Any]:
    """The fields of a `linkorder.build.graph.Node`. Its key is the node's absolute path.

    A link also has `linker`, which says how to ask the compiler for its platform; `declared`, the
    arguments of `generate`; and the `compile_flags` of an object, which show its configuration.
    """
    variable = link_variable(node)
    if variable is None:
        return {
            "kind": "archive" if node.name.endswith(".a") else "other",
            "name": _base_name(node, "LIB") if node.name.endswith(".a") else "",
            "inputs": _keys(node.sources),
            "compiles": language_of(node) is not None,
        }
    kind, family = _LINK_COMMANDS[variable]
    linker = variable.removesuffix("COM")
    return {
        "kind": kind,
        "name": _base_name(node, family),
        "inputs": _keys([*node.sources, *node.depends, *_libraries(node)]),
        "linker": [expand(node, f"${linker}"), expand(node, f"${linker}FLAGS"), search_path(node)],
        "declared": node.get_build_env().get(CHOICE_VARIABLE, {}),
        "compile_flags": compile_flags(next(filter(_is_compiled, node.sources), node)),
    }


def link_variable(node: Node) -> str | None:
    """The construction variable that holds the node's link command, if it is linked."""
    for action in actions_of(node):
        if getattr(action, "var", None) in _LINK_COMMANDS:
            return str(action.var)
    return None


def actions_of(node: Node) -> list[Any]:
    """The actions that build the node, in order, with lists of actions flattened."""
    actions, waiting = [], list(node.get_executor().get_action_list())
    while waiting:
        action = waiting.pop(0)
        if hasattr(action, "list"):
            waiting[:0] = action.list
        else:
            actions.append(action)
    return actions


def language_of(node: Node) -> str | None:
    """`C` or `CXX` if the node is an object that is compiled from that language."""
    source = node.sources[0] if node.sources else None
    language = _LANGUAGES.get(getattr(source, "suffix", ""))
    return language if language and node.builder.source_scanner else None


def tool_of(node: Node) -> str:
    """The variable that holds the node's linker or compiler, such as `SHLINK` or `CXX`.

    With `COM` at its end, it is the variable that holds the whole command.
    """
    if variable := link_variable(node):
        return variable.removesuffix("COM")
    return _shared(node) + ("CC" if language_of(node) == "C" else "CXX")


def compile_flags(node: Node) -> list[str]:
    """The flags of an object. For any other node, those that its environment gives to C."""
    shared = _shared(node)
    return expand(node, f"${shared}{language_of(node) or 'C'}FLAGS ${shared}CCFLAGS $CPPFLAGS")


def expand(node: Node, text: str) -> list[str]:
    """The words that `text` would become in the node's command."""
    lines = node.get_build_env().subst_list(text, target=[node], source=node.sources)
    return [str(word) for line in lines for word in line]


def search_path(node: Node) -> str:
    """The project's PATH, followed by the user's for the programs that `train` commands run."""
    own = node.get_build_env()["ENV"].get("PATH", [])
    folders = [own] if isinstance(own, str) else list(map(str, own))
    return os.pathsep.join([*folders, *os.get_exec_path()])


def _is_built(node: Node) -> bool:
    """False for a source file, and for the files of Configure's checks."""
    return node.has_builder() and not node.is_conftest()


def _shared(node: Node) -> str:
    return "SH" if getattr(node.attributes, "shared", False) else ""


def _is_compiled(node: Node) -> bool:
    return node.has_builder() and language_of(node) is not None


def _keys(nodes: list[Node]) -> list[str]:
    return [node.abspath for node in nodes if hasattr(node, "abspath") and node.has_builder()]


def _libraries(link: Node) -> list[Node]:
    """The files that the link's LIBS stand for."""
    scanner = link.builder.target_scanner
    if not scanner:
        return []
    return list(scanner(link, link.get_build_env(), link.get_build_scanner_path(scanner)))


def _base_name(node: Node, family: str) -> str:
    """The file's name without the prefix, suffix and version that SCons gave it."""
    env = node.get_build_env()
    name: str = node.name.removeprefix(env.subst(f"${family}PREFIX"))
    suffix = env.subst(f"${family}SUFFIX")
    if family != "PROG" and suffix and f"{suffix}." in name and not name.endswith(suffix):
        return name.rpartition(f"{suffix}.")[0]
    return name.removesuffix(suffix) or str(node.name)
