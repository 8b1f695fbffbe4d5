"""Enables linkorder in a project that hasn't opted in. `linkorder build` loads this into SCons.

There is no call to `generate` here to give us an environment. So, unlike the rest of the package,
this module wraps a private function of SCons: the one that starts the build.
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
    ours = hook.current = hook.Hook(command, build, hook.Choice(config))
    build_targets = SCons.Script.Main._build_targets

    def apply_and_build(*arguments: Any) -> Any:
        env = SCons.Script.Environment(tools=[])
        if path := os.environ.get(LIST_VARIABLE):
            files = graph.built_files(env)
            nodes = {key: graph.describe(node) for key, node in files.items()}
            _answer(path, {"nodes": nodes, "tests": list_tests(env, files, build)})
        if path := os.environ.get(DESCRIBE_VARIABLE):
            _answer(path, _toolchain(ours, env))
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


def _toolchain(ours: hook.Hook, env: Any) -> dict[str, Any]:
    """The fields of a `linkorder.build.adapter.Toolchain`, and whether the project has opted in."""
    files = graph.built_files(env)
    answers = ours.ask(files)
    compilers, flags, link_flags = set(), set(), set()
    if any(answer["has_stages"] for answer in answers):  # Expanding them all takes time.
        for node in files.values():
            if language := graph.language_of(node):
                shared = "SH" if getattr(node.attributes, "shared", False) else ""
                compiler = "CC" if language == "C" else "CXX"
                compilers.add(tuple(graph.expand(node, f"${shared}{compiler}")))
                flags.update(graph.compile_flags(node))
            elif variable := graph.link_variable(node):
                link_flags.update(graph.expand(node, f"${variable.removesuffix('COM')}FLAGS"))
    return {
        "compilers": sorted(compilers),
        "flags": sorted(flags),
        "link_flags": sorted(link_flags),
        "cross": any(answer["cross"] for answer in answers),
        "elf": all(answer["elf"] for answer in answers),
        "configurations": [name for answer in answers for name in answer["configurations"]],
        "targets": {name: keys for answer in answers for name, keys in answer["keys"].items()},
        "opted_in": any(hook.CHOICE_VARIABLE in node.get_build_env() for node in files.values()),
    }


def _answer(path: str, answer: object) -> None:
    """Give the adapter what it asked for, and stop before anything is built."""
    Path(path).write_text(json.dumps(answer))
    sys.exit(0)
