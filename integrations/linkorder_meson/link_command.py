"""Run one of Meson's link commands through the launcher. The native file's scripts run this."""

import argparse
import contextlib
import os
from dataclasses import replace
from pathlib import Path

from linkorder.build.graph import target_names
from linkorder.build.rules import BuildRules
from linkorder.cli import main
from linkorder.link.command import LinkCommand
from linkorder.link.history import create_state_root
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
    rules, graph = BuildRules(arguments.config, introspection.build), introspection.targets()
    output = LinkCommand.parse(words).output
    name = target_names(graph).get(str(output))
    if name is None:
        os.execvp(words[0], words)

    # The compiler mustn't be asked for its platform: it is the script that runs this command.
    platform = introspection.declared_platform
    create_state_root(rules.state)
    with contextlib.suppress(FileExistsError):  # Only the first link reports.
        (rules.state / "meson-reported").touch(exist_ok=False)
        rules.report_mistakes(
            {key: replace(node, platform=platform) for key, node in graph.items()}
        )
    target = rules.target(name, platform)
    if target is None:
        os.execvp(words[0], words)
    status = main(["link", *target.options, "--", *words])
    if status == 0 and target.ordered:
        # Ninja doesn't know that the link depends on the profile. An old date makes every later
        # build in this folder link again, so that it can't miss a new profile.
        os.utime(output, (_LONG_AGO, _LONG_AGO))
    return status
