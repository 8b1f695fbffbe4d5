"""Runs a link's commands in a staging folder, so that only a finished binary reaches the build."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.link.command import LinkCommand
from linkorder.link.driver import linker_command
from linkorder.link.lto import lto_of
from linkorder.link.pipes import run_command
from linkorder.support import messages
from linkorder.support.files import decode, encode, map_file, remove

_MAX_COMMAND_BYTES = 100_000
# With these the driver compiles, and names files after its output, such as `app-main.dwo`.
_COMPILES = r"-flto.*|-gsplit-dwarf.*|--?save-temps.*|[^-].*\.(?:[cCsSfFm]|cc|cpp|cxx|[fF]\d\d|rs)"


class Printed(NamedTuple):
    stdout: bytes = b""
    stderr: bytes = b""


@contextmanager
def open_staging(command: LinkCommand) -> Iterator["Staging"]:
    """The staging folder lies beside the output, so that a rename can move the binary there."""
    name = command.output.name.replace("%", "_")  # lld would replace it with a random letter.
    for number in count():
        folder = command.output.with_name(f".{name}.linkorder{number or ''}")
        folder.mkdir(exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        if _try_lock(lock):
            break
        os.close(lock)
    try:
        # The linker inherits the lock. If it outlives a killed launcher, the next launcher
        # finds the folder still locked, and takes another.
        os.set_inheritable(lock, True)
        remove(*folder.iterdir())
        with _scratch_folder(folder) as scratch:
            yield Staging(command, folder, scratch)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(lock)


@contextmanager
def _scratch_folder(staging_folder: Path) -> Iterator[Path]:
    scratch = staging_folder.absolute() / ".scratch"
    if "%" not in str(scratch):  # GCC would expand it in `-B`, and GNU ld in `-Map`.
        scratch.mkdir()
        yield scratch
        return
    import tempfile

    with tempfile.TemporaryDirectory(suffix=".linkorder") as folder:
        yield Path(folder)


class Staging:
    def __init__(self, command: LinkCommand, folder: Path, scratch: Path) -> None:
        self.command = command
        """The build's command."""
        self.binary = folder / command.output.name
        """The last link's output. It has the real output's name, which linkers may record."""
        self.scratch = scratch
        """A new folder for our own temporary files."""
        self.started = self.scratch.stat().st_ctime_ns
        """When the link began, by the clock that dates files."""
        self.linker_command = linker_command(self._redirected(command))
        self.lto = lto_of(self.linker_command, self.scratch)
        self.printed = Printed()
        """What the last link printed."""
        self.links_in_place = False
        """The linker writes to the real output, which we then move to the staging folder."""

    def run(self, command: LinkCommand, problem: str, **environment: str) -> None:
        """Links to `binary`. If that fails, raises an error that starts with `problem`.

        Some links record their output's path, or write more files beside it. Those are repeated
        in place, so that the staging folder leaves no trace.
        """
        self._link(command, problem, environment)
        if not self.links_in_place and (self._side_files() or self._binary_names_folder()):
            messages.detail("the link depends on its output's path, so it runs again in place")
            self.links_in_place = True
            remove(*self._side_files())
            self.lto.forget_objects()
            self._link(command, problem, environment)
        if self.links_in_place and self._binary_names_folder():
            raise LinkOrderError(
                "the binary embeds its link command, which linkorder has to change"
            )

    def publish(self) -> None:
        os.replace(self.binary, self.command.output)

    def show_messages(self) -> None:
        for stream, text in zip((sys.stdout, sys.stderr), self.printed, strict=True):
            stream.buffer.write(text)
            stream.flush()

    def _link(self, command: LinkCommand, problem: str, environment: dict[str, str]) -> None:
        command = self.lto.prepare(command)
        # A new file each time, since we may still have the last one mapped.
        self.binary.unlink(missing_ok=True)
        if not self.links_in_place:
            status = self._call(self._redirected(command), environment)
        else:
            self.command.output.unlink(missing_ok=True)
            try:
                status = self._call(command, environment)
            finally:
                if self.command.output.exists():
                    os.replace(self.command.output, self.binary)
        if status:
            cause = _cause(self.printed.stderr) or f"exit status {status}"
            raise LinkOrderError(f"{problem}: {cause}")

    def _call(self, command: LinkCommand, environment: dict[str, str]) -> int:
        words = list(command.words)
        messages.detail(" ".join(words))
        if sum(map(len, words)) > _MAX_COMMAND_BYTES:
            from linkorder.link.response_files import write_response_file

            at = command.first_link_word
            write_response_file(self.scratch / "link.rsp", words[at:])
            words[at:] = [f"@{self.scratch / 'link.rsp'}"]
        # Files and not pipes: mold exits early, and its child would hold pipes open.
        out, err = self.scratch / "out", self.scratch / "err"
        with open(out, "wb") as stdout, open(err, "wb") as stderr:
            status = run_command(words, stdout, stderr, os.environ | environment)
        self.printed = Printed(out.read_bytes(), err.read_bytes())
        return status

    def _redirected(self, command: LinkCommand) -> LinkCommand:
        compiles = any(map(re.compile(_COMPILES).fullmatch, command.words[1:]))
        if compiles and not command.is_bare_linker:
            return command.with_options("-o", str(self.binary))
        return command.with_output(self.binary)

    def _side_files(self) -> list[Path]:
        own = (self.binary.name, self.scratch.name)
        return [path for path in self.binary.parent.iterdir() if path.name not in own]

    def _binary_names_folder(self) -> bool:
        return map_file(self.binary).find(encode(f"{self.binary.parent.name}/")) >= 0


def _try_lock(descriptor: int) -> bool:
    import fcntl  # Windows has none, and must get as far as saying that it isn't ELF.

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


def _cause(errors: bytes) -> str:
    """The line of a failed link's messages that best explains it."""
    lines = decode(errors).strip().splitlines()
    telling = (line for line in lines if re.search("error|fatal|undefined|cannot|unrecog", line))
    return next(telling, lines[-1] if lines else "")
