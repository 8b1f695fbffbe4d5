"""Keeps input that can be read only once, such as standard input, for all the links that need it.

An inherited descriptor is read to its end and then pointed at a temporary file, so the command
stays as it is. A named pipe is replaced in the command by a temporary file of the same name.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

from linkorder.link.command import SIDE_FILE_OPTIONS, Argument, LinkCommand

_DESCRIPTOR_PATH = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/(\d+)")
_OUTPUT_OPTIONS = {*SIDE_FILE_OPTIONS, "o", "output", "MF"}
_PIPES_FOLDER = "linkorder-pipes-"

_captured: set[int] = set()
"""The descriptors of this process that now stand for temporary files."""


@contextmanager
def capturing_pipes(command: LinkCommand) -> Iterator[LinkCommand]:
    """Gives a command that can run any number of times, through `run_command`."""
    with ExitStack() as stack:

        def capture(argument: Argument) -> str:
            path = _path_read_by(argument)
            if capture_descriptor(path) or not _is_named_pipe(path):
                return argument.text
            import tempfile

            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=_PIPES_FOLDER))
            copy = os.path.join(folder, os.path.basename(path))
            with open(path, "rb") as pipe, open(copy, "wb") as file:
                shutil.copyfileobj(pipe, file)
            return argument.text.removesuffix(path) + copy

        captured = command.edited(capture)
        yield command if captured == command else LinkCommand.parse(captured.words)


def capture_descriptor(path: str) -> bool:
    """Makes a descriptor such as `/dev/fd/63` a regular file. False if `path` names none."""
    match = _DESCRIPTOR_PATH.fullmatch(path)
    if not match:
        return False
    descriptor = int(match[1] or 0)
    if descriptor in _captured or not _is_open_for_reading(descriptor):
        return True
    import tempfile

    with tempfile.TemporaryFile() as file:
        with open(descriptor, "rb", closefd=False) as pipe:
            shutil.copyfileobj(pipe, file)
        file.seek(0)
        os.dup2(file.fileno(), descriptor)
    _captured.add(descriptor)
    return True


def reads_pipes(command: LinkCommand) -> bool:
    """Whether the command needs input that only the process which first ran it had."""
    paths = map(_path_read_by, command.arguments)
    return any(_DESCRIPTOR_PATH.fullmatch(path) or _PIPES_FOLDER in path for path in paths)


def run_command(
    words: Sequence[str],
    stdout: IO[bytes] | None = None,
    stderr: IO[bytes] | None = None,
    environment: Mapping[str, str] | None = None,
) -> int:
    """Runs a link command, with the captured input rewound. Returns its exit status."""
    for descriptor in _captured:
        os.lseek(descriptor, 0, os.SEEK_SET)
    # Inherited descriptors also carry the build's jobserver to an LTO link.
    return subprocess.call(words, stdout=stdout, stderr=stderr, close_fds=False, env=environment)


def _path_read_by(argument: Argument) -> str:
    """The part of an argument that may be the path of a file to read."""
    if (argument.value_of or argument.option) in _OUTPUT_OPTIONS:
        return ""
    if argument.text.startswith("-T") and "=" not in argument.text:
        return argument.text.removeprefix("-T")
    if argument.option:
        return argument.text.partition("=")[2]
    return argument.text.removeprefix("@")


def _is_named_pipe(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def _is_open_for_reading(descriptor: int) -> bool:
    import fcntl

    try:
        return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    except OSError:
        return False
