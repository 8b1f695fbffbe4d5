"""`rustc.linkorder`, the program that Cargo runs in place of rustc.

As `rustc-workspace-wrapper` it sees the project's own crates, and orders their links. For stages
such as `pgo`, `linkorder build` also makes it the `rustc-wrapper`, which sees every crate. Most
runs have nothing to do, so they become rustc before the rest of linkorder is imported.
"""

import os
import subprocess
import sys

from linkorder_cargo.invocation import Invocation
from linkorder_cargo.state import ALL_CRATES_VARIABLE, WRAPPER, LastBuild, last_build


def main() -> int:
    command = sys.argv[1:]
    is_own_crate = ALL_CRATES_VARIABLE not in os.environ
    if command and os.path.basename(command[0]) == WRAPPER:  # We are both of Cargo's wrappers.
        command, is_own_crate = command[1:], True
    if not command or command[0].startswith("-"):  # sccache takes us for rustc, and asks about it.
        command.insert(0, "rustc")
    invocation = Invocation(command[1:])
    users_wrapper = os.environ.get(ALL_CRATES_VARIABLE, "")
    if os.path.basename(users_wrapper) not in ("", WRAPPER):
        command.insert(0, users_wrapper)

    if invocation.generates_code and not invocation.runs_during_build:
        if is_own_crate and {"bin", "cdylib"}.intersection(invocation.crate_types):
            from linkorder.cli import main as linkorder

            return linkorder(["cargo-compile", "--", *command])
        build = last_build(invocation.build_root)
        if build and build.flags and "--test" not in command:
            return compile_library(command, invocation, build)
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        sys.exit(f"linkorder: error: {command[0]} was not found")


def compile_library(command: list[str], invocation: Invocation, build: LastBuild | None) -> int:
    from linkorder.blocks.flags import layout_named_in
    from linkorder.link.launcher import TEMPORARY_VARIABLE
    from linkorder_cargo.block_layout import current_layout
    from linkorder_cargo.stage_flags import ANY_FLAGS, flags_for, note_for, stages_for

    stages = stages_for(invocation, build)
    if not invocation.is_optimised:
        flags, variables, note = [], [], ANY_FLAGS
    else:
        # If `linkorder build` is killed, the variable is gone, and Cargo compiles the crate again.
        flags, note = flags_for(invocation, stages), note_for(stages)
        variables = [TEMPORARY_VARIABLE] if flags else []
    if "lto" in stages or "linker-plugin-lto" in invocation.codegen:
        flags = [flag for flag in flags if not layout_named_in([flag])]  # The link makes the code.
    with current_layout(command, flags) as flags:
        status = run_rustc(command + flags).returncode
    if status == 0:
        invocation.note_inputs([], variables, note)
    return status


def run_rustc(command: list[str], *, capture: bool = False) -> "subprocess.CompletedProcess[bytes]":
    # Cargo's job server reaches rustc through inherited descriptors.
    return subprocess.run(command, stderr=subprocess.PIPE if capture else None, close_fds=False)
