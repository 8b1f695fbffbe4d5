"""Write a starting linkorder.yaml, from a project's targets and tests.

The project is configured in a temporary folder, with any arguments after `--`. Nothing is built,
and an existing file is never replaced.
"""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from linkorder.build.adapter import find_adapter
from linkorder.build.starter import draft_config
from linkorder.config import FILE_NAME
from linkorder.errors import LinkOrderError
from linkorder.support import messages
from linkorder.support.files import encode

EXAMPLES = """
  linkorder init
  linkorder init ~/src/app -- -DWITH_GUI=OFF
  linkorder init --schema > linkorder.schema.json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", default=".", metavar="SOURCE", help="the project (default: here)")
    add("--system", metavar="NAME", help="the build system, for a project that has several")
    add("--schema", action="store_true", help="only print the file's JSON Schema, for editors")


def run(arguments: argparse.Namespace) -> int:
    if arguments.schema:
        from linkorder.config.schema import render_schema

        sys.stdout.write(render_schema())
        return 0
    source, path = Path(os.path.abspath(arguments.source)), Path(arguments.source, FILE_NAME)
    if os.path.lexists(path):
        raise LinkOrderError(f"{path} exists, and was left alone; `linkorder doctor` checks it")
    configure_arguments = tuple(arguments.command)
    adapter = find_adapter(source, None, configure_arguments, arguments.system)
    with messages.progress(f"asking {adapter.name}"), tempfile.TemporaryDirectory() as scratch:
        inventory = adapter.inventory(source, Path(scratch), configure_arguments)
    if not any(node.is_linked for node in inventory.graph.values()):
        raise LinkOrderError(f"{source} links no executable, shared library or module")
    draft = draft_config(inventory, source)
    with open(path, "xb") as file:
        file.write(encode(draft.text))

    targets = messages.count(len(draft.trained + draft.untrained), "target")
    messages.say(f"wrote {path}, with {targets}; tests train {len(draft.trained)}")
    edit = f"give {', '.join(draft.untrained)} a `train` command there, then "
    messages.say(f"next: {edit if draft.untrained else ''}{_build_command(arguments)}")
    return 0


def _build_command(arguments: argparse.Namespace) -> str:
    words = ["linkorder", "build"]
    words += [arguments.source] if arguments.source != "." else []
    words += ["--system", arguments.system] if arguments.system else []
    words += ["--", *arguments.command] if arguments.command else []
    return shlex.join(words)
