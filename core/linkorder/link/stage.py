"""Runs a link's commands so that nothing reaches the output's place until it is finished."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.link.command import LinkCommand
from linkorder.link.lto import Lto, lto_of
from linkorder.support import messages
from linkorder.support.files import decode, encode, write_atomically

_MAX_COMMAND_BYTES = 100_000
_SCRATCH = ".scratch"
# With these the driver compiles, and names files after its output, such as `app-main.dwo`.
_COMPILES = r"-flto.*|-gsplit-dwarf.*|--?save-temps.*|[^-].*\.(?:[cCsSfFm]|cc|cpp|cxx|[fF]\d\d|rs)"


@contextmanager
def open_stage(command: LinkCommand) -> Iterator["Stage"]:
    """A folder beside the output, so that a rename can move the binary into place."""
    for number in count():
        folder = command.output.with_name(f".{command.output.name}.linkorder{number or ''}")
        folder.mkdir(exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        if _try_lock(lock):
            break
        os.close(lock)
    try:
        # The linker inherits the lock: if it outlives a killed launcher, the next keeps clear.
        os.set_inheritable(lock, True)
        for entry in folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        yield Stage(command, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(lock)


def _try_lock(descriptor: int) -> bool:
    import fcntl  # Windows has none, and must get as far as saying that it isn't ELF.

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


class Stage:
    def __init__(self, command: LinkCommand, folder: Path) -> None:
        self.command = command
        self.binary = folder / command.output.name
        """Of the output's own name, which linkers may embed."""
        self.scratch = folder.absolute() / _SCRATCH
        self.scratch.mkdir()
        self.lto: Lto = lto_of(command, self.scratch)
        self.printed = (b"", b"")
        """The last run's standard output and standard error."""

    def run(self, command: LinkCommand, problem: str, **environment: str) -> None:
        command = self._redirected(self.lto.prepare(command))
        messages.detail(" ".join(command.words))
        words = list(command.words)
        if sum(map(len, words)) > _MAX_COMMAND_BYTES:
            from linkorder.link.response_files import write_response_file

            at = command.first_link_word
            write_response_file(self.scratch / "link.rsp", words[at:])
            words[at:] = [f"@{self.scratch / 'link.rsp'}"]
        self.binary.unlink(missing_ok=True)
        # Not pipes: mold reports success early, and would hold them while it cleans up.
        with open(self.scratch / "out", "w+b") as out, open(self.scratch / "err", "w+b") as err:
            # Inherited descriptors carry the build's jobserver to an LTO link.
            status = subprocess.call(
                words, stdout=out, stderr=err, close_fds=False, env=os.environ | environment
            )
        self.printed = (self.scratch / "out").read_bytes(), (self.scratch / "err").read_bytes()
        if status:
            raise LinkOrderError(f"{problem}: {_cause(self.printed[1]) or f'exit status {status}'}")

    def restore_names(self, originals: Mapping[str, str]) -> None:
        """Makes messages, maps and dependency files name the build's files instead of ours."""
        originals = {**originals, f"{self.binary.parent}/": _folder_prefix(self.command.output)}
        self.printed = _replaced(self.printed[0], originals), _replaced(self.printed[1], originals)
        escaped = {
            _in_dependency_file(ours): _in_dependency_file(theirs)
            for ours, theirs in originals.items()
        }
        for name in self.command.values_of("Map") + self.command.values_of("dependency-file"):
            if os.path.isfile(name) and not name.startswith(("/dev/", "/proc/")):
                text = Path(name).read_bytes()
                write_atomically(Path(name), _replaced(text, escaped | originals))

    def publish(self) -> None:
        """Moves the binary into place, after whatever the linker wrote beside it."""
        for entry in self.binary.parent.iterdir():
            place = self.command.output.with_name(entry.name)
            if entry.is_dir() and entry.name != _SCRATCH:
                shutil.copytree(entry, place, dirs_exist_ok=True)
            elif entry.is_file() and entry != self.binary:
                os.replace(entry, place)
        os.replace(self.binary, self.command.output)

    def show_messages(self) -> None:
        for stream, text in zip((sys.stdout, sys.stderr), self.printed, strict=True):
            stream.buffer.write(text)
            stream.flush()

    def _redirected(self, command: LinkCommand) -> LinkCommand:
        compiles = any(map(re.compile(_COMPILES).fullmatch, command.words[1:]))
        if compiles and not command.is_bare_linker:
            return command.with_options("-o", str(self.binary))
        return command.with_output(self.binary)


def _cause(errors: bytes) -> str:
    lines = decode(errors).strip().splitlines()
    telling = (line for line in lines if re.search("error|fatal|undefined|cannot|unrecog", line))
    return next(telling, lines[-1] if lines else "")


def _folder_prefix(path: Path) -> str:
    return str(path).removesuffix(path.name)


def _in_dependency_file(path: str) -> str:
    return path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")


def _replaced(text: bytes, replacements: Mapping[str, str]) -> bytes:
    if not text:
        return text
    table = {encode(old): encode(new) for old, new in replacements.items()}
    pattern = b"|".join(map(re.escape, sorted(table, key=len, reverse=True)))
    return re.sub(pattern, lambda match: table[match[0]], text)
