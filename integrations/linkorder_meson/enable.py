"""Applies linkorder.yaml to a build that Meson has just configured.

Meson has no link launcher, and no way to give a flag or a dependency to a target from outside its
definition. So these are added to build.ninja, to exactly the edges that need them.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from linkorder.build.flags import flags_file
from linkorder.build.rules import (
    COMPILE_FLAGS,
    NOT_ELF,
    SELF_COMMAND,
    TRAIN_TARGET,
    BuildRules,
    TargetRules,
    installation_files,
    write_alias,
    write_if_changed,
)
from linkorder.config import find_config
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support import messages
from linkorder.support.files import decode, encode, write_atomically
from linkorder_meson.introspection import Introspection
from linkorder_meson.manifest import FILE_NAME, Edge, Manifest, command_text, escape_path

_LINK_RULE = re.compile(r"(?:c|cpp|objc|objcpp|fortran)_LINKER")
_COMPILE_RULE = re.compile(r"(?:c|cpp)_(?:COMPILER|PCH)")
_ASSEMBLY = (".s", ".S", ".sx", ".asm")
_PARTS_OF_A_LINK = (".o", ".a", ".gch", ".pch")
_LAUNCHER = "LINKORDER"


def choose_config(build: Path, config: Path) -> None:
    """Make this file apply to the whole build from now on, whatever the project asks for."""
    write_atomically(_chosen_config_file(build), encode(str(config)))


def enable(build: Path, project: Path | None = None, config: Path | None = None) -> None:
    """Apply the chosen YAML, then that of the project in this folder. A target's first one wins."""
    introspection = Introspection(build)
    manifest = Manifest(introspection.build)
    try:
        if not introspection.elf:
            if manifest.mark("not ELF"):
                messages.say(NOT_ELF)
                manifest.allow_missing([TRAIN_TARGET])
                introspection.add_run_target(TRAIN_TARGET)
        else:
            _apply_projects(manifest, introspection, project, config)
    except (LinkOrderError, OSError):
        # Meson's own file would do for the next build, unordered and without a word.
        manifest.edges[FILE_NAME].depend_on(["PHONY"])
        raise
    finally:
        manifest.save()


def _apply_projects(
    manifest: Manifest, introspection: Introspection, project: Path | None, config: Path | None
) -> None:
    chosen = _chosen_config_file(introspection.build)
    if chosen.is_file() and manifest.mark(str(introspection.source)):
        again = command_text([*SELF_COMMAND, "meson-enable", "--again"])
        manifest.rules["REGENERATE_BUILD"].edit("command", after=f" && {again}")
        _apply(manifest, introspection, introspection.source, Path(decode(chosen.read_bytes())))
    if project and manifest.mark(str(project)):
        _apply(manifest, introspection, project, config or find_config(project))


def _apply(manifest: Manifest, introspection: Introspection, project: Path, config: Path) -> None:
    plan = BuildRules(config, introspection.build, cross=introspection.cross)
    links = [
        (target.name, edge)
        for target in introspection.linked_targets(project)
        if (edge := manifest.edges.get(escape_path(target.output))) and _LINK_RULE.match(edge.rule)
    ]
    plan.report_unmatched([name for name, _ in links], introspection.archives(project))
    targets = [
        (target, edge)
        for name, edge in links
        if not edge.statement.has(_LAUNCHER) and (target := plan.target(name))
    ]

    for target, edge in targets:
        _launch(manifest, plan, target, edge)
    _compile_with(manifest, COMPILE_FLAGS, (edge for target, edge in targets if target.ordered))
    if plan.pgo.compile:
        with_pgo = (edge for target, edge in targets if target.settings.pgo)
        _compile_with(manifest, plan.pgo.compile, with_pgo)
        for _, edge in links:
            edge.add_arguments("LINK_ARGS", plan.pgo.link)
    _configure_again_on_change(manifest, plan, [target for target, _ in targets])

    # A train command may run any program of the build, by its path.
    needed = [edge.outputs[0] for target, edge in targets if plan.training_needs(target)]
    if TRAIN_TARGET not in manifest.edges:
        command = command_text(plan.train_command())
        manifest.add("rule LINKORDER_TRAIN", command=command, description="Training")
        manifest.add(f"build {TRAIN_TARGET}: LINKORDER_TRAIN PHONY", pool="console")
        introspection.add_run_target(TRAIN_TARGET)
    manifest.edges[TRAIN_TARGET].depend_on(["all", *needed])


def _launch(manifest: Manifest, plan: BuildRules, target: TargetRules, edge: Edge) -> None:
    target.write_placeholder()
    script, *inputs = _relative(plan, target.write_dependencies())
    # The variable is empty for other targets, so their commands don't change.
    if manifest.mark(edge.rule):
        manifest.rules[edge.rule].edit("command", before=f"${{{_LAUNCHER}}}")
    edge.statement.edit(_LAUNCHER, f"{script}$ ")
    edge.depend_on([script, *inputs])
    manifest.allow_missing([script, *inputs])
    manifest.edges[FILE_NAME].depend_on([script])


def _compile_with(manifest: Manifest, flags: Sequence[str], links: Iterable[Edge]) -> None:
    for edge in _edges_inside(manifest, links):
        # Clang would warn that it has no use for them.
        if _COMPILE_RULE.match(edge.rule) and not edge.inputs[0].endswith(_ASSEMBLY):
            edge.add_arguments("ARGS", flags)


def _edges_inside(manifest: Manifest, links: Iterable[Edge]) -> Iterator[Edge]:
    """Those that make the objects and static libraries of these links."""
    waiting, seen = list(links), set()
    while waiting:
        for path in waiting.pop().inputs:
            edge = manifest.edges.get(path)
            if edge and edge not in seen and path.endswith(_PARTS_OF_A_LINK):
                seen.add(edge)
                waiting.append(edge)
                yield edge


def _configure_again_on_change(
    manifest: Manifest, plan: BuildRules, targets: list[TargetRules]
) -> None:
    """That is, of the YAML or our version, or when a profile or an order file comes or goes."""
    alias = plan.config_alias()
    files = [*installation_files(), *[flags_file(plan.build)] * bool(plan.pgo.compile)]
    triggers = _relative(plan, [alias, *(write_alias(path, plan.state) for path in files)])

    # A link can't depend on a missing file, so the folder that it would appear in is watched.
    inputs = {path for target in targets for path in target.inputs}
    present = {path for path in inputs if path.exists()}
    awaited = {_first_missing(path) for path in inputs - present}
    watched = sorted(present | {path.parent for path in awaited})
    stamp, script = alias.with_suffix(".stamp"), alias.with_suffix(".watch")
    lines = [f"test -e {shlex.quote(str(path))} &&\n" for path in sorted(present)]
    lines += [f"test ! -e {shlex.quote(str(path))} &&\n" for path in sorted(awaited)]
    write_if_changed(script, f'{"".join(lines)}true || touch "$1"\n')
    stamp.touch()
    os.utime(stamp, (1, 1))  # Older than what Ninja has noted of build.ninja.
    stamp_path, script_path, *aliases = _relative(
        plan, [stamp, script, *(write_alias(path, plan.state) for path in watched)]
    )

    if manifest.mark("watch"):
        manifest.add(
            "rule LINKORDER_WATCH",
            command="sh $script $out",
            description="Checking for new profiles",
            generator="1",
            restat="1",
        )
    if stamp_path not in manifest.edges:
        manifest.add(f"build {stamp_path}: LINKORDER_WATCH {' '.join(aliases)}", script=script_path)
    manifest.allow_missing([*triggers, *aliases])
    manifest.edges[FILE_NAME].depend_on([*triggers, stamp_path])


def _first_missing(path: Path) -> Path:
    return path if path.parent.exists() else _first_missing(path.parent)


def _relative(plan: BuildRules, paths: Iterable[Path]) -> list[str]:
    """Our files have names that need no quoting, below the build folder."""
    return [str(path.relative_to(plan.build)) for path in paths]


def _chosen_config_file(build: Path) -> Path:
    return build / STATE_FOLDER / "meson-config"
