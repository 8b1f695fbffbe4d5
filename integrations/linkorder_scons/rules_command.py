"""Say what linkorder.yaml changes in an SCons build. linkorder_scons runs this.

The build's graph comes as JSON on standard input, and the changes go to standard output.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from linkorder import __version__
from linkorder.build.graph import keys_by_name
from linkorder.build.rules import BuildRules, TargetRules
from linkorder.config import find_config
from linkorder.link.history import state_folder
from linkorder.support.files import has_content
from linkorder_scons.adapter import read_graph
from linkorder_scons.protocol import DRIVEN_VARIABLE

EXAMPLES = """
  linkorder scons-rules < question.json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> int:
    question = json.load(sys.stdin)
    config = Path(question["config"] or find_config(Path(question["near"])))
    rules = BuildRules(config, Path(question["build"]))
    graph, links = read_graph(question["nodes"]), question["links"]
    own = links + [key for key, node in graph.items() if node.kind == "archive"]
    if DRIVEN_VARIABLE not in os.environ:
        rules.report_mistakes(graph, own)
    changes = rules.changes(graph, own)
    # One build may have a compiler for this machine and one for another.
    platforms = [graph[key].platform for key in changes.targets or links]
    answer = {
        "targets": {key: _describe(rules, one, Path(key)) for key, one in changes.targets.items()},
        "flags": changes.compile_flags | changes.link_flags,
        "compile_launchers": changes.compile_launchers,
        "links": links,
        "training_needs": changes.training_needs,
        "train_script": str(rules.write_train_script()) if changes.targets else "",
        "has_stages": bool(rules.stages),
        "temporary": sorted(changes.temporary),
        "cross": any(not platform.can_run for platform in platforms),
        "configurations": [graph[key].platform.variant.configuration for key in links],
        "keys": keys_by_name({key: graph[key] for key in links}),
        "elf": all(platform.elf for platform in platforms),
    }
    json.dump(answer, sys.stdout)
    return 0


def _describe(rules: BuildRules, target: TargetRules, output: Path) -> dict[str, Any]:
    settings = target.settings
    return {
        "name": target.name,
        "script": str(target.script),
        "inputs": list(map(str, target.inputs)),
        "version": __version__,
        "on_error": settings.on_error,
        "untrained": settings.is_trained and not has_content(settings.profile[0]),
        "has_history": state_folder(rules.state, output).is_dir(),
    }
