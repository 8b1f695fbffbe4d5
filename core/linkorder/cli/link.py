"""Run a link command, with the functions ordered as linkorder.yaml says."""

import argparse
import gc
import os
from pathlib import Path

from linkorder.config import find_config, load_config
from linkorder.errors import UsageError
from linkorder.link.command import LinkCommand

EXAMPLES = """
  linkorder link -- cc -o app main.o util.o
  linkorder link --config ../linkorder.yaml --target app -- c++ -o app-1.2 main.o
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- LINK_COMMAND"
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="default: the nearest linkorder.yaml"
    )
    parser.add_argument("--target", metavar="NAME", help="default: the output's file name")
    parser.add_argument(
        "--state-dir",
        type=Path,
        metavar="DIR",
        help="a .linkorder folder for generated files; default: beside the output",
    )
    parser.add_argument("--cross", action="store_true", help="never run the target")
    parser.add_argument("--stamp", type=Path, help=argparse.SUPPRESS)  # See link/stamp.py.


def run(arguments: argparse.Namespace) -> int:
    words: list[str] = arguments.command
    if not words:
        raise UsageError("give the link command after `--`")
    gc.disable()  # Tables of symbols hold no cycles, and passes over them would double the time.
    config = load_config(arguments.config or find_config(Path.cwd()))
    command = LinkCommand.parse(words)
    target = arguments.target or command.output.name
    settings = config.settings_for(target)
    if settings is None or not command.is_final_link:
        os.execvp(words[0], words)

    from linkorder.link.history import STATE_FOLDER
    from linkorder.link.launcher import Link, run_link
    from linkorder.link.pipes import capturing_pipes

    state_root = Path(os.path.abspath(arguments.state_dir or command.output.parent / STATE_FOLDER))
    with capturing_pipes(command) as captured:
        if captured != command:  # It names our copy of a named pipe.
            words, command = list(captured.words), captured
        return run_link(
            Link(
                target,
                config,
                settings,
                words,
                command,
                state_root,
                arguments.cross,
                arguments.stamp,
            )
        )
