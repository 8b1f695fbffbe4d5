"""Options that several commands share."""

import argparse
import shlex
from pathlib import Path


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-B", "--build", type=Path, help="default: ./build if it exists, or else this folder"
    )


def build_folder(arguments: argparse.Namespace, source: Path = Path()) -> Path:
    return arguments.build or (source / "build" if (source / "build").is_dir() else source)


def with_build_option(arguments: argparse.Namespace, *words: str) -> str:
    """Another linkorder command for the same build, to paste into a shell."""
    option = ["-B", str(arguments.build)] if arguments.build else []
    return shlex.join(["linkorder", *words, *option])
