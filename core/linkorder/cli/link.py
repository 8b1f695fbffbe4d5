"""Run a link command, with the functions ordered as linkorder.yaml says."""

import argparse
import gc
import os
import shlex
from itertools import takewhile
from pathlib import Path

from linkorder.config import find_config, load_config
from linkorder.errors import UsageError
from linkorder.link.command import LinkCommand
from linkorder.support.variant import NO_CONFIGURATION, THIS_ARCHITECTURE, Variant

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
    parser.add_argument("--cross", action="store_true", help="the target is for another machine")
    parser.add_argument(
        "--emulator",
        type=shlex.split,
        default=[],
        metavar="COMMAND",
        help="with --cross, lets `linkorder train` run the target",
    )
    parser.add_argument(
        "--configuration", default=NO_CONFIGURATION, metavar="NAME", help="for {config}"
    )
    parser.add_argument("--arch", metavar="NAME", help="for {arch}; default: the compiler's")
    parser.add_argument("--stamp", type=Path, help=argparse.SUPPRESS)  # See link/stamp.py.


def run(arguments: argparse.Namespace) -> int:
    words: list[str] = arguments.command
    if not words:
        raise UsageError("give the link command after `--`")
    gc.disable()  # Tables of symbols hold no cycles, and passes over them would double the time.
    config = load_config(arguments.config or find_config(Path.cwd()))
    command = LinkCommand.parse(words)
    target = arguments.target or command.output.name
    variant = Variant(arguments.configuration, _architecture(arguments, words))
    settings = config.settings_for(target, variant)
    if settings is None or not command.is_final_link:
        os.execvp(words[0], words)

    from linkorder.link.history import STATE_FOLDER
    from linkorder.link.launcher import Link, run_link
    from linkorder.link.lto import without_temporaries
    from linkorder.link.pipes import capturing_pipes

    state_root = Path(os.path.abspath(arguments.state_dir or command.output.parent / STATE_FOLDER))
    with capturing_pipes(command) as captured:
        if captured != command:  # It names our copy of a named pipe.
            words, command = list(captured.words), captured
        link = Link(
            target,
            config,
            settings,
            words,
            without_temporaries(command),
            state_root,
            variant,
            arguments.cross,
            arguments.emulator,
            arguments.stamp,
        )
        return run_link(link)


def _architecture(arguments: argparse.Namespace, words: list[str]) -> str:
    if arguments.arch or not arguments.cross:
        return str(arguments.arch or THIS_ARCHITECTURE)
    from linkorder.build.platforms import platform_of

    compiler = takewhile(lambda word: not word.startswith(("-", "@")), words)
    return platform_of(list(compiler), words).variant.architecture
