"""Run one of Meson's link commands through the launcher. The native file's scripts run this."""

import argparse
import contextlib
import os
from pathlib import Path

from linkorder.build.rules import SELF_COMMAND, BuildRules
from linkorder.cli import main
from linkorder.link.command import LinkCommand
from linkorder_meson.introspection import Introspection

EXAMPLES = """
  linkorder meson-link --config=../linkorder.yaml -- cc -o app app.p/main.c.o
"""

_LONG_AGO = 400_000_000  # A zip file holds no date before 1980.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    words: list[str] = arguments.command
    introspection = Introspection(Path.cwd())
    plan = BuildRules(arguments.config, introspection.build, cross=introspection.cross)
    names = {Path(target.output): target.name for target in introspection.linked_targets()}
    output = LinkCommand.parse(words).output
    if output not in names:
        os.execvp(words[0], words)

    plan.state.mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):  # Only the first link reports.
        (plan.state / "meson-reported").touch(exist_ok=False)
        plan.report_unmatched(list(names.values()), introspection.archives())
    target = plan.target(names[output])
    if target is None:
        os.execvp(words[0], words)
    status = main([*target.launcher[len(SELF_COMMAND) :], *words])
    if status == 0 and target.ordered:
        # Ninja doesn't know of the profile. In a build folder that is kept, it must link again.
        os.utime(output, (_LONG_AGO, _LONG_AGO))
    return status
