"""Applies linkorder.yaml to a build that Meson has just configured.

Meson has no link launcher, and no way to give a flag or a dependency to a target from outside its
definition. So these are added to build.ninja, to exactly the edges that need them.
"""

import os
import re
import shlex
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from linkorder.build.graph import Graph, Node
from linkorder.build.rules import (
    SELF_COMMAND,
    TRAIN_TARGET,
    BuildRules,
    Changes,
    write_if_changed,
)
from linkorder.config import find_config
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support.files import decode, encode, write_atomically
from linkorder_meson.introspection import Introspection
from linkorder_meson.manifest import FILE_NAME, Manifest, command_text, escape_path
from linkorder_meson.python_package import link_python_package

_LINK_RULE = re.compile(r"(?:c|cpp|objc|objcpp|fortran)_LINKER")
_COMPILE_RULE = re.compile(r"(?:c|cpp)_(?:COMPILER|PCH)")
_ASSEMBLY = (".s", ".S", ".sx", ".asm")
_PARTS_OF_A_LINK = (".o", ".a", ".gch", ".pch", ".symbols")
"""A link depends on a shared library through the list of its symbols."""
_LAUNCHER = "LINKORDER"


def choose_config(build: Path, config: Path) -> None:
    """Make this file apply to the whole build from now on, whatever the project asks for."""
    write_atomically(_chosen_config_file(build), encode(str(config)))


def enable(build: Path, project: Path | None = None, config: Path | None = None) -> None:
    """Apply the YAML that `linkorder build` chose, then that of the project in folder `project`.

    A target that several YAML files name follows the first.
    """
    introspection = Introspection(build)
    manifest = Manifest(introspection.build)
    source, chosen = introspection.source, _chosen_config_file(introspection.build)
    try:
        link_python_package(introspection)
        if chosen.is_file() and manifest.mark(str(source)):
            again = command_text([*SELF_COMMAND, "meson-enable", "--again"])
            manifest.rules["REGENERATE_BUILD"].edit("command", after=f" && {again}")
            _apply(manifest, introspection, source, Path(decode(chosen.read_bytes())))
        if project and manifest.mark(str(project)):
            _apply(manifest, introspection, project, config or find_config(project))
    except (LinkOrderError, OSError):
        # Otherwise the next build would use Meson's unedited file, and silently be unordered.
        manifest.edges[FILE_NAME].depend_on(["PHONY"])
        raise
    finally:
        manifest.save()


def _apply(manifest: Manifest, introspection: Introspection, project: Path, config: Path) -> None:
    rules = BuildRules(config, introspection.build)
    graph = describe(manifest, introspection)
    own = [path for path in map(escape_path, introspection.targets(project)) if path in graph]
    rules.report_mistakes(graph, own)
    changes = rules.changes(graph, own)

    for output, target in changes.targets.items():
        script, stamp = _relative(rules, [target.script, target.stamp])
        if _put_before(manifest, output, script):
            manifest.edges[output].depend_on([script, stamp])
            manifest.allow_missing([script, stamp])
    for output, flags in changes.flags.compile.items():
        manifest.edges[output].add_arguments("ARGS", flags)
    for output, words in changes.flags.compile_launchers.items():
        _put_before(manifest, output, command_text(words))
    for output, flags in changes.flags.link.items():
        manifest.edges[output].add_arguments("LINK_ARGS", flags)
    _configure_again_on_change(manifest, rules, changes)

    command = command_text([str(rules.write_train_script())])
    if TRAIN_TARGET not in manifest.edges:
        manifest.add("rule LINKORDER_TRAIN", command=command, description="Training")
        manifest.add(f"build {TRAIN_TARGET}: LINKORDER_TRAIN PHONY", pool="console")
        introspection.add_run_target(TRAIN_TARGET)
    # A train command may run any program of the build, by its path.
    manifest.edges[TRAIN_TARGET].depend_on(["all", *changes.training_needs])


def describe(manifest: Manifest, introspection: Introspection) -> Graph:
    """The links and their parts, by their outputs as build.ninja writes them."""
    targets = {escape_path(output): node for output, node in introspection.targets().items()}
    graph = {}
    for output, edge in manifest.edges.items():
        if output.endswith(_PARTS_OF_A_LINK) or (output in targets and _LINK_RULE.match(edge.rule)):
            # Clang would warn that flags for C are of no use on assembly.
            is_c = _COMPILE_RULE.match(edge.rule) and not edge.inputs[0].endswith(_ASSEMBLY)
            node = targets.get(output, Node("other"))
            graph[output] = replace(
                node, inputs=edge.inputs, compiles=bool(is_c), platform=introspection.platform
            )
    return graph


def _put_before(manifest: Manifest, output: str, launcher: str) -> bool:
    """Puts `launcher` before the command that makes `output`. False if it has one already."""
    edge = manifest.edges[output]
    if edge.statement.has(_LAUNCHER):
        return False
    # The variable is empty for other edges, so their commands don't change.
    if manifest.mark(edge.rule):
        manifest.rules[edge.rule].edit("command", before=f"${{{_LAUNCHER}}}")
    edge.statement.edit(_LAUNCHER, f"{launcher}$ ")
    return True


def _configure_again_on_change(manifest: Manifest, rules: BuildRules, changes: Changes) -> None:
    triggers = _relative(rules, rules.write_aliases(changes.watched))
    manifest.allow_missing(triggers)
    if changes.awaited:
        triggers.append(_await(manifest, rules, changes.awaited))
    manifest.edges[FILE_NAME].depend_on(triggers)


def _await(manifest: Manifest, rules: BuildRules, paths: list[Path]) -> str:
    """Returns a file that the build touches once any of `paths` has appeared.

    Ninja can't wait for a missing file. So it watches the folder that the file would appear in,
    and runs a script that looks for the file whenever that folder changes.
    """
    awaited = sorted(set(map(_first_missing, paths)))
    tests = "".join(f"test ! -e {shlex.quote(str(path))} &&\n" for path in awaited)
    script = rules.state / f"await-{zlib.crc32(encode(tests)):08x}"
    signal = script.with_suffix(".appeared")
    write_if_changed(script, f'{tests}true || touch "$1"\n')
    signal.touch()
    os.utime(signal, (1, 1))  # Older than build.ninja, which is then up to date.

    if manifest.mark("watch"):
        manifest.add(
            "rule LINKORDER_WATCH",
            command="sh $script $out",
            description="Checking for new profiles",
            generator="1",
            restat="1",
        )
    folders = _relative(rules, rules.write_aliases(sorted({path.parent for path in awaited})))
    script_path, signal_path = _relative(rules, [script, signal])
    if signal_path not in manifest.edges:
        manifest.add(
            f"build {signal_path}: LINKORDER_WATCH {' '.join(folders)}", script=script_path
        )
    manifest.allow_missing(folders)
    return signal_path


def _first_missing(path: Path) -> Path:
    """The outermost folder of `path` that doesn't exist, or else `path` itself."""
    return path if path.parent.exists() else _first_missing(path.parent)


def _relative(rules: BuildRules, paths: Iterable[Path]) -> list[str]:
    """Paths of our own files as build.ninja needs them. None of them has to be escaped."""
    return [str(path.relative_to(rules.build)) for path in paths]


def _chosen_config_file(build: Path) -> Path:
    return build / STATE_FOLDER / "meson-config"
