"""Say what linkorder.yaml changes in an SCons build. linkorder_scons runs this.

Standard input is a JSON list: the YAML, or else the folder to look for it from; the build folder;
the graph's nodes; and the links that the YAML is for. The changes go to standard output.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from linkorder import __version__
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
    config, near, build, nodes, links = json.load(sys.stdin)
    rules = BuildRules(Path(config or find_config(Path(near))), Path(build))
    graph = read_graph(nodes)
    own = links + [key for key, node in graph.items() if node.kind == "archive"]
    if DRIVEN_VARIABLE not in os.environ:
        rules.report_mistakes(graph, own)
    changes = rules.changes(graph, own)
    answer = {
        "targets": {key: _describe(rules, one, Path(key)) for key, one in changes.targets.items()},
        "flags": changes.flags.compile | changes.flags.link,
        "compile_launchers": changes.flags.compile_launchers,
        "links": links,
        "training_needs": changes.training_needs,
        "train_script": str(rules.write_train_script()) if changes.targets else "",
        "temporary": sorted(changes.flags.temporary),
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
