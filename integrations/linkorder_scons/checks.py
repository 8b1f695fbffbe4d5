"""Finds a project's tests for `linkorder init`. SCons has no notion of a test.

By convention, a target, alias or builder with a name like `test` or `check` runs them. Its shell
commands are taken as they are. If a Python function does its work, the test programs that it
depends on are taken, without arguments.
"""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

import SCons.Node.Alias  # type: ignore[import-untyped]

from linkorder_scons import graph
from linkorder_scons.graph import Node

_NAME = re.compile(r"(run[-_]?|unit[-_]?)?(test|check|bench|benchmark)s?", re.IGNORECASE)
_NEEDS_SHELL = re.compile(r"[|&;<>*$`(]|^\w+=|^cd ")
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PYTHONPATH")


def list_tests(env: Any, files: dict[str, Node], build: str) -> list[dict[str, Any]]:
    """The fields of a `linkorder.build.adapter.Test` for each test."""
    # A test's own output goes here, where it can't be mistaken for the build's.
    output = env.fs.File(os.path.join(build, ".linkorder", "test-output"))
    candidates = [*SCons.Node.Alias.default_ans.values(), *files.values()]
    waiting = [node for node in candidates if _NAME.fullmatch(node.name) or _has_test_builder(node)]
    shared = [node for node in files.values() if graph.link_variable(node) == "SHLINKCOM"]
    libraries = sorted({node.dir.abspath for node in shared})
    tests, seen, defaults = [], set(waiting), env["ENV"]
    for node in waiting:  # It grows meanwhile.
        if not node.has_builder() or graph.link_variable(node) or graph.language_of(node):
            continue
        following = [child for child in (*node.sources, *node.depends) if child not in seen]
        seen.update(following)
        waiting += following
        variables = node.get_build_env()["ENV"]
        # Other variables are often copied from the user's environment, and may be private.
        environment = {
            name: os.pathsep.join(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in variables.items()
            if name not in defaults and (name in _SEARCH_PATHS or name not in os.environ)
        }
        if libraries and not _shell_actions(node):
            # SCons gives programs no RPATH, so the function that runs them probably sets this.
            environment.setdefault("LD_LIBRARY_PATH", os.pathsep.join(libraries))
        for command in _commands(node, output):
            tests.append({"command": command, "environment": environment})
    return tests


def _has_test_builder(node: Node) -> bool:
    return node.has_builder() and bool(_NAME.fullmatch(node.builder.get_name(node.get_build_env())))


def _shell_actions(node: Node) -> list[Any]:
    return [action for action in graph.actions_of(node) if hasattr(action, "cmd_list")]


def _commands(node: Node, output: Node) -> Iterator[list[str]]:
    inputs = [source for source in node.sources if hasattr(source, "abspath")]
    programs = [one for one in inputs if one.has_builder() and graph.link_variable(one)]
    if any(one.has_builder() for one in inputs if one not in programs):
        return  # It needs generated files, which the default build may not make.
    sources = [one if one in programs else one.srcnode() for one in inputs]
    lines = []
    for action in _shell_actions(node):
        lines += node.get_build_env().subst_list(action.cmd_list, target=[output], source=sources)
    for words in filter(None, lines):
        line = " ".join(shlex.quote(str(word)) if " " in str(word) else str(word) for word in words)
        line = line.lstrip("@- ")
        yield ["sh", "-c", line] if _NEEDS_SHELL.search(line) else shlex.split(line)
    if not lines:
        for program in programs:
            if graph.link_variable(program) == "LINKCOM" and _NAME.search(program.name):
                yield [program.abspath]
