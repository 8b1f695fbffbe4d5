"""Write a starting linkorder.yaml, from a project's targets and tests.

A copy of the project is configured in a temporary folder, with any arguments after `--`. Nothing is
built, no other file is written, and an existing one is never replaced.
"""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from linkorder.build.adapter import Adapter, find_adapter
from linkorder.build.source_copy import copy_source
from linkorder.build.starter import Draft, draft_config
from linkorder.config import FILE_NAME
from linkorder.errors import LinkOrderError
from linkorder.support import messages
from linkorder.support.files import encode
from linkorder.support.tools import ToolError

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
    with messages.progress(f"asking {adapter.name}"), tempfile.TemporaryDirectory() as name:
        draft = _draft(adapter, source.resolve(), Path(name).resolve(), configure_arguments)
    with open(path, "xb") as file:
        file.write(encode(draft.text))

    targets = messages.count(len(draft.trained), "target")
    messages.say(f"wrote {path}, with {targets} that the project's tests train")
    if draft.untrained:
        messages.say(f"commented out, since no test runs them: {', '.join(draft.untrained)}")
    edit = "" if draft.trained else "uncomment an entry and give it a `train` command, then "
    messages.say(f"next: {edit}{_build_command(arguments)}")
    return 0


def _draft(adapter: Adapter, source: Path, scratch: Path, arguments: tuple[str, ...]) -> Draft:
    root = scratch / "copy"
    copy = copy_source(source, root, lambda folder: adapter.claims(folder, ()))
    (scratch / "work").mkdir()
    try:
        inventory = adapter.inventory(copy, scratch / "work", arguments)
    except ToolError as error:  # The user knows the files by their real paths.
        raise ToolError(str(error).replace(str(root), "")) from None
    if not any(node.is_linked for node in inventory.graph.values()):
        raise LinkOrderError(f"{source} links no executable, shared library or module")
    sources = {copy: "{source}", source: "{source}"}
    for depth, parent in enumerate(copy.parents, 1):
        if parent.is_relative_to(root):
            sources[parent] = "{source}" + "/.." * depth
    return draft_config(inventory, sources)


def _build_command(arguments: argparse.Namespace) -> str:
    words = ["linkorder", "build"]
    words += [arguments.source] if arguments.source != "." else []
    words += ["--system", arguments.system] if arguments.system else []
    words += ["--", *arguments.command] if arguments.command else []
    return shlex.join(words)
