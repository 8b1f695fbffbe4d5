"""Compile a binary or a cdylib, with its link ordered. The wrapper runs this for Cargo."""

import argparse
import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from linkorder.build.graph import target_names
from linkorder.build.rules import SELF_COMMAND, BuildRules, TargetRules, write_script
from linkorder.config import find_config
from linkorder.errors import ConfigError
from linkorder.link.launcher import PLAIN_VARIABLE, TEMPORARY_VARIABLE, TRAIN_LATER_VARIABLE
from linkorder.support import messages
from linkorder.support.tools import ToolError
from linkorder.support.variant import is_debug
from linkorder_cargo.block_layout import current_layout
from linkorder_cargo.invocation import Invocation
from linkorder_cargo.link_command import messages_file
from linkorder_cargo.stage_flags import flags_for, note_for, stages_for
from linkorder_cargo.state import last_build, relink_trigger
from linkorder_cargo.workspace import Target, Workspace, platform_for
from linkorder_cargo.wrapper import compile_library, run_rustc

EXAMPLES = """
  linkorder cargo-compile -- rustc --crate-name app --crate-type bin src/main.rs
"""

_ALWAYS_CHANGED = Path(os.devnull, "linkorder-waits-for-a-file")
"""An input that can't exist, which makes Cargo compile the crate on every build."""
_LTO_ERROR = re.compile(rb'"message":"[^"]*\b(?:LTO|lto)\b')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s -- RUSTC_COMMAND"


def run(arguments: argparse.Namespace) -> int:
    command: list[str] = arguments.command
    invocation = Invocation(command)
    assert invocation.profile_folder
    package, root = Path(os.environ["CARGO_MANIFEST_DIR"]), invocation.build_root
    last, own = last_build(root), _target_of(invocation)
    try:
        workspace = Workspace(package)
        config = Path(last.config) if last else find_config(package)
    except (ToolError, ConfigError) as error:
        messages.warn(f"{own.name}: not ordered: {error}")
        status = run_rustc(command).returncode
        if status == 0:
            invocation.note_inputs([_ALWAYS_CHANGED], [])
        return status
    if own.key not in workspace.targets or invocation.out_dir.name == "examples":
        return compile_library(command, invocation, last)

    # Cargo doesn't tell us of `--target-dir`. It shows only in where rustc is to write.
    build = workspace.target_folder if root == workspace.intermediates else root
    build = Path(last.target_folder) if last else build
    rules = BuildRules(config, build)
    platform = platform_for(invocation.value("--target"), invocation.profile_folder.name, package)
    graph = workspace.graph(platform)
    # Cargo repeats our messages on every build, so debug builds stay quiet. If `linkorder build`
    # has run here, it has told the user already.
    if not last and not is_debug(platform.variant.configuration):
        rules.report_mistakes(graph)
    alone = {own.key: replace(graph[own.key], name=target_names(graph)[own.key])}
    changes, stages = rules.changes(alone), stages_for(invocation, last)

    target = changes.targets.get(own.key)
    if target is None:
        is_library_too = len(invocation.crate_types) > 1
        with current_layout(command, flags_for(invocation, stages) * is_library_too) as flags:
            status = run_rustc(command + flags).returncode
    else:
        output = build / invocation.profile_folder.relative_to(root) / own.file_name
        with current_layout(command, flags_for(invocation, stages, target.settings)) as flags:
            status = _compile([*command, _linker_option(invocation, target, output)], flags, target)
        for path in filter(Path.exists, changes.awaited):
            _date_as_before_the_build(path, invocation)
    if status:
        return status

    changes = rules.changes(alone)  # The link may have trained a profile.
    # Cargo takes any input that is newer than the start of this run for a change.
    ours = [relink_trigger(rules.state), *([target.script, target.stamp] if target else [])]
    for path in ours[1:]:
        os.utime(path, (0, 0))
    watched = [path for path in changes.watched if not path.is_relative_to(rules.state)]
    # Watch a missing profile's folder, since Cargo rebuilds for as long as an input is missing.
    awaited = [path.parent if path.parent.exists() else _ALWAYS_CHANGED for path in changes.awaited]
    variables = [PLAIN_VARIABLE, TEMPORARY_VARIABLE]
    invocation.note_inputs([*ours, *watched, *awaited], variables, note_for(stages))
    return 0


def _target_of(invocation: Invocation) -> Target:
    package = os.environ["CARGO_PKG_NAME"]
    if "bin" in invocation.crate_types:
        return Target(package, "bin", os.environ.get("CARGO_BIN_NAME", ""))
    return Target(package, "cdylib", invocation.crate_name)


def _linker_option(invocation: Invocation, target: TargetRules, output: Path) -> str:
    """Writes a script for rustc to run in place of the linker, and returns the option for it."""
    is_bare_metal = "-none" in invocation.value("--target")
    linker = invocation.codegen.get("linker") or ("rust-lld" if is_bare_metal else "cc")
    # rustc tells from a linker's name which options it takes.
    script = target.folder / "linker" / os.path.basename(linker)
    words = [*SELF_COMMAND, "cargo-link", f"--launcher={target.script}", f"--output={output}"]
    write_script(script, f'exec {shlex.join([*words, "--", linker])} "$@"')
    return f"-Clinker={script}"


def _compile(command: list[str], flags: list[str], target: TargetRules) -> int:
    """Runs rustc, and shows the launcher's messages, which rustc would hide."""
    _postpone_training_that_needs_cargo(target)
    log = messages_file(target.script)
    log.unlink(missing_ok=True)
    without_lto = [flag for flag in flags if not flag.startswith("-Clto")]
    result = run_rustc(command + flags, capture=flags != without_lto)
    if result.returncode and flags != without_lto and _LTO_ERROR.search(result.stderr):
        messages.warn(
            f"{target.name}: building without lto, which rustc refuses if the crate is an rlib "
            "too, or if a dependency wasn't compiled by `linkorder build`"
        )
        result = run_rustc(command + without_lto)
    sys.stderr.buffer.write(result.stderr or b"")
    sys.stderr.buffer.write(log.read_bytes() if log.exists() else b"")
    return result.returncode


def _postpone_training_that_needs_cargo(target: TargetRules) -> None:
    """Such a command would wait for the lock that this build holds."""
    settings = target.settings
    needs_cargo = any("cargo" in " ".join(words).split() for words in settings.train)
    if needs_cargo and TRAIN_LATER_VARIABLE not in os.environ and not settings.profile[0].exists():
        os.environ[TRAIN_LATER_VARIABLE] = "1"
        messages.say(f"{target.name}: not ordered: run `linkorder train`, then build again")


def _date_as_before_the_build(profile: Path, invocation: Invocation) -> None:
    """Keeps a link that trained `profile`, and was then ordered by it, from being repeated."""
    assert invocation.profile_folder
    unit = f"{os.environ['CARGO_PKG_NAME']}{invocation.codegen.get('extra-filename', '')}"
    start = invocation.profile_folder / ".fingerprint" / unit / "invoked.timestamp"
    if start.exists():
        os.utime(profile, ns=(start.stat().st_mtime_ns,) * 2)
