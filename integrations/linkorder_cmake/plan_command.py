"""Write the script that applies linkorder.yaml to a CMake project's targets.

linkorder_enable() runs this while CMake configures.
"""

import argparse
import json
import shlex
from collections.abc import Iterator

from linkorder.build.flags import flags_file
from linkorder.build.rules import (
    COMPILE_FLAGS,
    NOT_ELF,
    TRAIN_TARGET,
    BuildRules,
    TargetRules,
    installation_files,
    write_if_changed,
)
from linkorder.cli.options import add_plan_options
from linkorder.config import find_config
from linkorder.support import messages
from linkorder.support.files import decode, write_atomically
from linkorder_cmake.adapter import KINDS, PLATFORM_FILE
from linkorder_cmake.syntax import call, glob_for, options_for

EXAMPLES = """
  linkorder cmake-plan --build=build --near=.
"""

_C_OR_CXX = "$<COMPILE_LANGUAGE:C,CXX>"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)
    parser.add_argument("--not-elf", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    config = arguments.config or find_config(arguments.near)
    plan = BuildRules(config, arguments.build, cross=arguments.cross)
    platform = {"cross": arguments.cross, "elf": not arguments.not_elf}
    write_atomically(plan.state / PLATFORM_FILE, json.dumps(platform))
    if arguments.not_elf:
        messages.say(NOT_ELF)
        script = f"if(NOT TARGET {TRAIN_TARGET})\nadd_custom_target({TRAIN_TARGET})\nendif()\n"
    else:
        script = "".join(_script(plan))
    write_atomically(plan.state / "cmake-plan.cmake", script)
    return 0


def _script(plan: BuildRules) -> Iterator[str]:
    listing = decode((plan.state / "cmake-targets.txt").read_bytes())
    rows = [line.split(" ", 3) for line in listing.splitlines()]
    linked = {name: membership for kind, membership, _, name in rows if kind in KINDS}
    own = [name for kind, _, scope, name in rows if kind in KINDS and scope == "own"]
    archives = [name for kind, *_, name in rows if kind in ("STATIC_LIBRARY", "OBJECT_LIBRARY")]
    plan.report_unmatched(linked, archives)
    targets = [target for name in own if (target := plan.target(name))]

    yield call("_linkorder_configure_depends", plan.config_alias(), *installation_files())
    for target in targets:
        yield from _launch(target)
    ordered = [target.name for target in targets if target.ordered]
    yield call(
        "_linkorder_compile_with", "SECTIONS", options_for(_C_OR_CXX, [*COMPILE_FLAGS]), *ordered
    )
    if plan.pgo.compile:
        yield call("_linkorder_configure_depends", flags_file(plan.build))
        with_pgo = [target.name for target in targets if target.settings.pgo]
        options = options_for(_C_OR_CXX, plan.pgo.compile)
        yield call("_linkorder_compile_with", "PGO", options, *with_pgo)
        yield call("_linkorder_link_with", options_for("1", plan.pgo.link), *linked)

    script = plan.state / "train"
    write_if_changed(
        script, f"#!/bin/sh\nexec {shlex.join(plan.train_command())}\n", executable=True
    )
    # A train command may run any program of the build, by its path.
    needed = {name for name, membership in linked.items() if membership == "all"}
    needed |= {target.name for target in targets if target.settings.train}
    needed |= plan.named_in_commands & linked.keys()
    yield call("_linkorder_add_train_target", TRAIN_TARGET, script, *sorted(needed))


def _launch(target: TargetRules) -> Iterator[str]:
    target.write_placeholder()
    script, listing, *aliases = target.write_dependencies()
    yield call("_linkorder_launch", target.name, script, listing, *aliases)
    # A link can't depend on a missing file, so CMake runs again when one comes or goes.
    yield call("_linkorder_configure_depends", *aliases)
    for path in target.inputs:
        if not path.exists():
            yield call("_linkorder_await", glob_for(path))
