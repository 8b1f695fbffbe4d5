"""Configure, build, train and relink a project, with no edit to it.

A new build folder gets a release configuration, unless you or the project choose another.
Arguments after `--` go to the build system's configure step. Targets that already have a profile
aren't trained again. If the build system stores its configuration, its ordinary build command
then keeps the order. The status is 1 if training fails, or if no target gets ordered.
"""

import argparse
import os
from pathlib import Path

from linkorder.build.adapter import Project, find_adapter
from linkorder.build.steps import build_project
from linkorder.config import find_config
from linkorder.errors import UsageError

EXAMPLES = """
  linkorder build
  linkorder build ~/src/app -B /tmp/app-build --config app.yaml -- -DWITH_GUI=OFF
  linkorder build --target app --retrain
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", default=".", metavar="SOURCE", help="the project (default: here)")
    add("-B", "--build", metavar="BUILD", help="the build folder (default: SOURCE/build)")
    add("--config", metavar="FILE", help="default: the nearest linkorder.yaml, from SOURCE up")
    add("--system", metavar="NAME", help="the build system, for a project that has several")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="build only this target, and what its training needs; may be repeated",
    )
    add(
        "--configuration",
        default="",
        metavar="NAME",
        help="the build configuration, such as Release",
    )
    add("-j", "--jobs", type=int, metavar="N", help="parallel jobs (default: one a processor)")
    add("--retrain", action="store_true", help="replace the profiles, PGO's included")


def run(arguments: argparse.Namespace) -> int:
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UsageError("--jobs must be at least 1")
    source = _absolute(arguments.source)
    build = _absolute(arguments.build) if arguments.build else None
    configure_arguments = tuple(arguments.command)
    adapter = find_adapter(source, build, configure_arguments, arguments.system)
    project = Project(
        source,
        build or adapter.default_build(source, configure_arguments),
        _absolute(arguments.config) if arguments.config else find_config(source),
        configure_arguments,
        arguments.jobs or adapter.default_jobs(),
        arguments.configuration,
    )
    build_project(adapter, project, arguments.target, retrain=arguments.retrain)
    return 0


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))
