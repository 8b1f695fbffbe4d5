"""Enables linkorder in a project that hasn't opted in. `linkorder build` loads this into SCons.

There is no call to `generate` here to give us an environment. So this module wraps a private
function of SCons: the one that starts the build.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import SCons.Script  # type: ignore[import-untyped]

from linkorder_scons import graph, hook
from linkorder_scons.checks import list_tests
from linkorder_scons.protocol import (
    DESCRIBE_VARIABLE,
    DRIVEN_VARIABLE,
    GOALS_VARIABLE,
    LIST_VARIABLE,
)


def enable(command: Sequence[str], build: str, config: str) -> None:
    ours = hook.current = hook.Hook(command, build, config)
    build_targets = SCons.Script.Main._build_targets

    def apply_and_build(*arguments: Any) -> Any:
        env = SCons.Script.Environment(tools=[])
        if path := os.environ.get(LIST_VARIABLE) or os.environ.get(DESCRIBE_VARIABLE):
            files = graph.built_files(env)
            nodes = {key: graph.describe(node) for key, node in files.items()}
            tests = list_tests(env, files, build) if LIST_VARIABLE in os.environ else []
            Path(path).write_text(json.dumps({"nodes": nodes, "tests": tests, **_compilers(files)}))
            sys.exit(0)
        if SCons.Script.BUILD_TARGETS:  # Otherwise SCons builds everything.
            SCons.Script.BUILD_TARGETS.extend(json.loads(os.environ.get(GOALS_VARIABLE, "[]")))
        ours.add_train_alias(env)
        ours.apply(env)
        if ours.temporary and DRIVEN_VARIABLE in os.environ:
            _forget_signatures(graph.built_files(env), ours.temporary)
        return build_targets(*arguments)

    SCons.Script.Main._build_targets = apply_and_build


def _forget_signatures(files: dict[str, graph.Node], temporary: set[str]) -> None:
    """Erases SCons's memory of the files that may be about to take in instrumented code.

    SCons saves what it has built only when it exits. If it were killed, the next build would take
    these files for the ordinary ones that they replaced.
    """
    affected = [
        node for key, node in files.items() if key in temporary or not graph.language_of(node)
    ]
    for node in affected:
        node.dir.sconsign().entries.pop(node.name, None)
        node.clear_memoized_values()
    folders = list({node.dir for node in affected})
    for folder in folders:
        folder.sconsign().dirty = True
        folder.sconsign().write(sync=folder is folders[-1])


def _compilers(files: dict[str, graph.Node]) -> dict[str, Any]:
    """The command of each C and C++ compiler in the build, and all their flags."""
    objects = filter(graph.language_of, files.values())
    # Expanding variables is slow, so one object stands for all that are compiled alike.
    samples = {(id(node.get_build_env()), graph.tool_of(node)): node for node in objects}
    return {
        "compilers": [graph.expand(node, f"${tool}") for (_, tool), node in samples.items()],
        "flags": [flag for node in samples.values() for flag in graph.compile_flags(node)],
    }
