"""Run one of rustc's links through the launcher. rustc runs this in place of the linker.

rustc links temporary objects into a file with a hash in its name. `report` and `compare` have to
repeat the link later, and users know the file by the name that Cargo gives it afterwards. So the
objects are kept, and the launcher links to that final name.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from linkorder.link.response_files import expand_response_files, write_response_file

EXAMPLES = """
  linkorder cargo-link --launcher=link --output=target/release/app -- cc app.o -o app-1a2b3c
"""

_TEMPORARY_FOLDER = re.compile(r"/.*/rustc[A-Za-z0-9]{6}(?=/)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--launcher", type=Path, required=True, metavar="SCRIPT")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")


def messages_file(launcher: Path) -> Path:
    """Where the messages of a successful link are left, since rustc would hide them."""
    return launcher.with_name("messages")


def run(arguments: argparse.Namespace) -> int:
    linker, *given = arguments.command
    kept = arguments.launcher.with_name("objects")
    words = expand_response_files([linker, *given])[1:]
    is_too_long = words != given
    words = _with_kept_inputs(words, kept)
    place = len(words) - words[::-1].index("-o")
    wanted, words[place] = Path(words[place]), str(arguments.output)
    if is_too_long:
        write_response_file(kept / "arguments", words)
        words = [f"@{kept / 'arguments'}"]

    # The old file is a hard link to one of Cargo's, which must not be written over.
    arguments.output.unlink(missing_ok=True)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    # rustc adds its own folders to PATH, which a repeated link won't have.
    command = [arguments.launcher, shutil.which(linker) or linker, *words]
    result = subprocess.run(command, stderr=subprocess.PIPE, close_fds=False)
    if result.returncode:
        sys.stderr.buffer.write(result.stderr)
        return 1
    messages_file(arguments.launcher).write_bytes(result.stderr)
    wanted.unlink(missing_ok=True)
    _link_or_copy(arguments.output, wanted)
    return 0


def _with_kept_inputs(words: list[str], kept: Path) -> list[str]:
    """The command, with every file that rustc is going to delete replaced by a lasting one."""
    shutil.rmtree(kept, ignore_errors=True)
    temporary = next(filter(None, map(_TEMPORARY_FOLDER.match, words)), None)
    if temporary:  # It has the list of exported symbols, and archives that rustc has changed.
        shutil.copytree(temporary[0], kept, copy_function=_link_or_copy)
        words = [word.replace(temporary[0], str(kept)) for word in words]
    kept.mkdir(exist_ok=True)
    for position, word in enumerate(words):
        if word.endswith(".rcgu.o") and not word.startswith(str(kept)) and os.path.isfile(word):
            words[position] = str(kept / os.path.basename(word))
            _link_or_copy(word, words[position])
    return words


def _link_or_copy(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination)
    except OSError:  # They are on different file systems, or on one without hard links.
        shutil.copy2(source, destination)
