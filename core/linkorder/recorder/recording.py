"""One recording of one binary, over any number of commands."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from linkorder.errors import InputError, LinkOrderError
from linkorder.profile.model import Profile
from linkorder.profile.store import MAGIC
from linkorder.recorder.binary import Binary, CannotRecord
from linkorder.recorder.compiler import LIBRARY_PREFIX, runtime_library
from linkorder.recorder.convert import to_profile
from linkorder.recorder.log import Log
from linkorder.recorder.sampling import Sampling
from linkorder.recorder.static import write_copy
from linkorder.support import messages

_LOG_VARIABLE = "LINKORDER_RECORDING"
_NOTABLE_UNWATCHED_SHARE = 0.02


class NeverRan(LinkOrderError):
    """No recorded process ran the binary of interest."""


class Recording:
    """Run each command as `command` gives it, with `environment` added, and then take `profile`."""

    def __init__(self, binary: Binary, sampling: Sampling, cleanup: ExitStack) -> None:
        self._binary, self._sampling = binary, sampling
        self._emulated = binary.machine != platform.machine()
        self._log = Log(binary, sampling, self._emulated)
        cleanup.callback(self._log.close)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="linkorder-")))
        runtime = runtime_library(binary.machine, scratch)
        self._copy: Path | None = None
        self.environment: dict[str, str] = {}
        if binary.needs_copy:
            # Beside the original, the copy finds the files that the original would.
            home = binary.path.resolve().parent
            self._copy = (home if os.access(home, os.W_OK) else scratch) / f".{scratch.name}"
            cleanup.callback(self._copy.unlink, missing_ok=True)
            write_copy(binary, runtime, self._log.path, self._copy)
        else:
            self.environment = self._audit_variables(runtime) | {_LOG_VARIABLE: str(self._log.path)}

    def command(self, words: Sequence[str], folder: Path) -> tuple[str, list[str]]:
        """The program to start in `folder`, and its arguments, the first of which is its name."""
        self._log.renew_allowance()
        program = words[0] if os.sep in words[0] else shutil.which(words[0]) or words[0]
        program, *arguments = (self._substitute(word, folder) for word in (program, *words[1:]))
        return program, [words[0], *arguments]

    def profile(self) -> Profile:
        log, binary = self._log, self._binary
        log.finish()
        profile = to_profile(log.events(), binary, self._sampling)
        if not profile.functions:
            raise self._why_empty()
        if log["event_count"] > log["event_capacity"]:
            messages.warn(f"{binary.path.name}: the log filled up before the run ended")
        report = messages.detail
        if log["unwatched"] > _NOTABLE_UNWATCHED_SHARE * len(binary.offsets) + 10:
            report = messages.warn
        report(
            f"{binary.path.name}: {log['unwatched']:,} of {len(binary.offsets):,} functions "
            "had no room for a tracepoint and weren't watched"
        )
        messages.detail(f"{log['event_count']:,} events from {log['process_count']:,} processes")
        return profile

    def _substitute(self, word: str, folder: Path) -> str:
        path = folder / word
        if self._copy and os.path.exists(path) and path.samefile(self._binary.path):
            return str(self._copy)
        return word

    def _audit_variables(self, library: Path) -> dict[str, str]:
        if self._emulated:  # The emulator's own loader would refuse the library.
            settings = [os.environ.get("QEMU_SET_ENV"), f"LD_AUDIT={library}"]
            return {"QEMU_SET_ENV": ",".join(filter(None, settings))}
        inherited = os.environ.get("LD_AUDIT", "").split(":")
        others = [name for name in inherited if name and LIBRARY_PREFIX not in name]
        return {"LD_AUDIT": ":".join([*others, str(library)])}

    def _why_empty(self) -> LinkOrderError:
        path = self._binary.path
        if self._log["error"]:
            cause = os.strerror(self._log["error"])
            return CannotRecord(path, f"this system doesn't let it change its own code ({cause})")
        if self._log["unwatched"] == len(self._binary.offsets):
            return CannotRecord(path, "there is no free memory near its code")
        if self._log["process_count"]:
            return NeverRan(f"{path} was loaded, but none of its functions ran")
        if self._copy:
            return NeverRan(
                f"{path} never ran; a static executable has to be the command or an argument of it"
            )
        return NeverRan(
            f"{path} never ran, or ran without the recorder's variables "
            f"({', '.join(self.environment)}), or out of its reach; `env -i`, `sudo`, setuid and "
            "`unshare` all do that"
        )


@contextmanager
def recording(
    path: Path, *, symbols: Path | None = None, sampling: Sampling | None = None
) -> Iterator[Recording]:
    """`symbols` is the file that `path` was stripped from, if it was."""
    binary = Binary(path, symbols or path)
    with ExitStack() as cleanup:
        yield Recording(binary, sampling or Sampling(), cleanup)


def check_replaceable(path: Path) -> None:
    """Only our own profiles can be made again by recording, so nothing else is overwritten."""
    if path.is_dir():
        raise InputError(path, "is a folder, not a profile")
    if path.is_file():
        with open(path, "rb") as file:
            if file.read(len(MAGIC)) not in (b"", MAGIC):
                raise InputError(
                    path, "isn't a linkorder profile, so it was left alone; name another file"
                )


def describe(profile: Profile) -> str:
    functions, windows = len(profile.functions), len(profile.windows)
    return f"{messages.count(functions, 'function')}, {messages.count(windows, 'window')}"
