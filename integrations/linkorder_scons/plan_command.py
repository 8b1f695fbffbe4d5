"""Say how linkorder.yaml applies to an SCons project's links. linkorder_scons runs this.

The links come as JSON on standard input, and the plan goes to standard output.
"""

import argparse
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from linkorder import __version__
from linkorder.build.platforms import platform_of
from linkorder.build.rules import COMPILE_FLAGS, NOT_ELF, TRAIN_TARGET, BuildRules, TargetRules
from linkorder.cli.options import add_plan_options
from linkorder.config import find_config
from linkorder.link.history import state_folder
from linkorder.support import messages
from linkorder.support.files import has_content
from linkorder_scons.protocol import DRIVEN_VARIABLE

EXAMPLES = """
  echo '{"links": [], "archives": []}' | linkorder scons-plan --build=. --near=.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)


def run(arguments: argparse.Namespace) -> int:
    question = json.load(sys.stdin)
    links = question["links"]
    config = arguments.config or find_config(arguments.near)
    # One build may have a compiler for this machine and one for another.
    plan, cross_plan = (BuildRules(config, arguments.build, cross=cross) for cross in (False, True))
    targets, platforms = [], set()
    for link in links:
        target = plan.target(link["name"])
        if target:
            found = platform_of(link["linker"], link["flags"], link["path"])
            found = found._replace(cross=found.cross or arguments.cross)
            platforms.add(found)
            if not found.elf:
                target = None
            elif found.cross:
                # Its script must not be that of a native target of the same name.
                target = cross_plan.target(link["name"])
                target = target and replace(target, folder=target.folder / "cross")
        targets.append(target and _describe(plan, target, Path(link["output"])))

    elf = all(found.elf for found in platforms)
    if DRIVEN_VARIABLE not in os.environ:
        plan.report_unmatched([link["name"] for link in links], question["archives"])
        if not elf:
            messages.say(NOT_ELF)
    answer = {
        "targets": targets,
        "compile": {"ordered": COMPILE_FLAGS, "pgo": plan.pgo.compile},
        "link": plan.pgo.link,
        "train": {"name": TRAIN_TARGET, "command": plan.train_command()},
        "wants_pgo": plan.wants_pgo,
        "cross": any(found.cross for found in platforms),
        "elf": elf,
    }
    json.dump(answer, sys.stdout)
    return 0


def _describe(plan: BuildRules, target: TargetRules, output: Path) -> dict[str, Any]:
    settings = target.settings
    return {
        "script": str(target.write_script()),
        "inputs": list(map(str, target.inputs)),
        "stamp": __version__,
        "ordered": target.ordered,
        "pgo": settings.pgo,
        "on_error": settings.on_error,
        "untrained": settings.is_trained and not has_content(settings.profile[0]),
        "in_training": plan.training_needs(target),
        "recorded": state_folder(plan.state, output).is_dir(),
    }
