"""Check the compilers, linkers, recorder and configuration, and name the fix for each problem.

CC, CXX and LDFLAGS choose the tools, as they do for a build.
"""

import argparse
import os
import tempfile
from itertools import chain
from pathlib import Path

from linkorder.errors import UsageError
from linkorder.support import messages

EXAMPLES = """
  linkorder doctor
  CC=clang CXX=clang++ linkorder doctor ~/src/app -B /tmp/app-build
"""

_STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", default=".", metavar="SOURCE", help="the project (default: here)")
    add("-B", "--build", type=Path, help="the build folder (default: SOURCE/build, or SOURCE)")
    add("--config", type=Path, metavar="FILE", help="default: the nearest linkorder.yaml")


def run(arguments: argparse.Namespace) -> int:
    from linkorder.cli.options import build_folder
    from linkorder.doctor.project import check_project, unapplied_stages
    from linkorder.doctor.toolchain import check_toolchain
    from linkorder.report.terminal import open_console

    source = Path(arguments.source)
    if not os.path.isdir(source):
        raise UsageError(f"{source} is not a folder")
    build = build_folder(arguments, source)
    console, problems, is_configured = open_console(), 0, False
    with tempfile.TemporaryDirectory() as scratch:
        for level, subject, text, fix in chain(
            check_toolchain(Path(scratch), unapplied_stages(source, arguments.config, build)),
            check_project(source, arguments.config, build),
        ):
            console.print(f"{level:<8}", style=_STYLES[level], end="")
            lines = [*f"{subject}: {text}".splitlines(), *([f"fix: {fix}"] if fix else [])]
            console.print(f"\n{'':<10}".join(map(messages.printable, lines)))
            problems += level == "problem"
            is_configured |= (level, subject) == ("ok", "configuration")
    if problems:
        messages.say(
            f"{messages.count(problems, 'problem')}; next: apply each fix, and check again"
        )
    else:
        messages.say(f"no problems; next: linkorder {'build' if is_configured else 'init'}")
    return int(bool(problems))
