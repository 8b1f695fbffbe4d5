"""Records binaries over any number of commands.

Open a `recording` for each binary. Start each command as `recorded_command` gives it, with
`recorder_environment` added, and call `end_command` after it. One command can serve several
recordings. At the end, take each one's `profile`.
"""

import errno
import os
import platform
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from linkorder.errors import InputError, LinkOrderError
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.store import MAGIC
from linkorder.recorder.binary import Binary, CannotRecord, identity_of
from linkorder.recorder.compiler import LIBRARY_PREFIX, runtime_library, scratch_folder
from linkorder.recorder.convert import to_profile
from linkorder.recorder.log import FIRST_CALL, FUNCTION_BITS, WHAT, Log
from linkorder.recorder.opens import OpenCounter
from linkorder.recorder.sampling import Sampling
from linkorder.recorder.static import write_copy
from linkorder.support import messages

_LOGS_VARIABLE = "LINKORDER_RECORDING"
_NOTABLE_UNWATCHED_SHARE = 0.02
_UNSEEN = (
    "it only read the file, or ran it out of the recorder's reach, for example as another user "
    'or in another namespace (see "Limits" in docs/recording.md)'
)


class NothingRecorded(LinkOrderError):
    """No function of the binary ran in a recorded process."""


class Recording:
    def __init__(self, binary: Binary, sampling: Sampling, cleanup: ExitStack) -> None:
        self.binary, self._sampling = binary, sampling
        self.is_emulated = binary.machine != platform.machine()
        self.log = Log(binary, sampling, self.is_emulated)
        cleanup.callback(self.log.close)
        scratch = Path(cleanup.enter_context(scratch_folder()))
        self.runtime = runtime_library(binary.machine, scratch)
        self.copy: Path | None = None
        """What runs in place of a static executable."""
        if binary.needs_copy:
            # Beside the original, the copy finds the files that the original would.
            home = binary.path.resolve().parent
            self.copy = (home if os.access(home, os.W_OK) else scratch) / f".{scratch.name}"
            cleanup.callback(self.copy.unlink, missing_ok=True)
            write_copy(binary, self.runtime, self.log.path, self.copy)
            self.log.name_copy(self.copy)
        self._opens = OpenCounter(filter(None, [binary.path, self.copy]))
        cleanup.callback(self._opens.close)
        self._processes_so_far = self._loads_so_far = 0
        self._reached: set[int] = set()
        self._unseen_commands: list[str] = []
        """Those that recorded nothing, though they opened the binary."""
        self._idle_commands: list[str] = []
        """Those that recorded nothing, and didn't even open it."""
        self._partly_seen_commands: list[str] = []
        """Those that opened it more often than recorded processes loaded it."""

    def end_command(self, words: Sequence[str], *, is_expected_to_run: bool = True) -> None:
        """Notes whether the command recorded anything. A server's clients needn't."""
        opens, loads = self._opens.new_opens(), self.log["load_count"] - self._loads_so_far
        if self.log["process_count"] == self._processes_so_far:
            if opens:
                self._unseen_commands.append(shlex.join(words))
            elif is_expected_to_run:
                self._idle_commands.append(shlex.join(words))
        elif opens > loads:
            self._partly_seen_commands.append(shlex.join(words))
        self._processes_so_far = self.log["process_count"]
        self._loads_so_far += loads

    def newly_reached(self) -> list[FunctionId]:
        """The functions that have run for the first time since the last call of this method."""
        what = self.log.events()[:, WHAT]
        reached = set((what[what & FIRST_CALL != 0] & FUNCTION_BITS).tolist())
        new, self._reached = reached - self._reached, reached
        return self.binary.identify(sorted(new))

    def has_lost_binary(self) -> bool:
        """Whether a command recorded nothing, perhaps because the file has been replaced."""
        path = self.binary.path
        is_replaced = path.exists() and identity_of(path) != self.binary.identity
        return is_replaced and bool(self._unseen_commands or self._idle_commands)

    def profile(self) -> Profile:
        self.log.finish()
        profile = to_profile(self.log.events(), self.binary, self._sampling)
        if not profile.functions:
            raise self._why_empty()
        self._report_gaps()
        return profile

    def _report_gaps(self) -> None:
        log, name = self.log, self.binary.path.name
        for command in self._unseen_commands:
            messages.warn(f"{name}: `{command}` recorded nothing: {_UNSEEN}")
        for command in self._idle_commands:
            messages.say(f"{name}: `{command}` recorded nothing, since it didn't use {name}")
        for command in self._partly_seen_commands:
            messages.say(f"{name}: `{command}` also opened it without being recorded: {_UNSEEN}")
        if log["escaped"] and not self._unseen_commands:
            messages.warn(
                f"{name}: some programs started as another user or in another namespace, "
                "where nothing is recorded"
            )
        if log["missed"]:
            messages.warn(
                f"{name}: {log['missed']:,} of its long processes went unrecorded, after many "
                "short ones; give them a command of their own"
            )
        if log["error"]:
            messages.warn(f"{name}: some of its processes went unrecorded: {self._process_error()}")
        if log["event_count"] > log["event_capacity"]:
            messages.warn(f"{name}: the log filled up before the run ended")
        if unwatched := log["unwatched"]:
            functions = len(self.binary.offsets)
            is_notable = unwatched > _NOTABLE_UNWATCHED_SHARE * functions + 10
            (messages.warn if is_notable else messages.say)(
                f"{name}: {unwatched:,} of {functions:,} functions are too short to be recorded"
            )
        messages.detail(f"{log['event_count']:,} events from {log['process_count']:,} processes")

    def _why_empty(self) -> LinkOrderError:
        path = self.binary.path
        if self.log["error"]:
            return CannotRecord(path, self._process_error())
        if self.log["unwatched"] == len(self.binary.offsets):
            return CannotRecord(path, "there is no free memory near its code")
        if self.log["process_count"]:
            return NothingRecorded(f"{path} was loaded, but none of its functions ran")
        if self.has_lost_binary():
            return NothingRecorded(f"{path} was replaced by another build while it was recorded")
        if self._unseen_commands or self._opens.new_opens():
            commands = " and ".join(f"`{command}`" for command in self._unseen_commands)
            return NothingRecorded(
                f"{commands or 'the command'} recorded nothing of {path}: {_UNSEEN}"
            )
        return NothingRecorded(f"{path} never ran")

    def _process_error(self) -> str:
        if self.log["error"] == errno.ENOMEM:
            return "its memory limit leaves no room for the recorder"
        cause = os.strerror(self.log["error"])
        return f"this system doesn't let it change its own code ({cause})"


@contextmanager
def recording(
    path: Path, *, symbols: Path | None = None, sampling: Sampling | None = None
) -> Iterator[Recording]:
    """`symbols` is the file that `path` was stripped from, if it was."""
    binary = Binary(path, symbols or path)
    with ExitStack() as cleanup:
        yield Recording(binary, sampling or Sampling(), cleanup)


def recorded_command(
    recordings: Sequence[Recording], words: Sequence[str], folder: Path
) -> tuple[str, list[str]]:
    """The program to start in `folder`, and its arguments, the first of which is its name.

    A static executable's copy also takes its place among another program's arguments, for
    launchers that the runtime can't enter, such as an emulator.
    """

    def substitute(word: str) -> str:
        path = folder / word
        for each in recordings:
            if each.copy and os.path.exists(path) and identity_of(path) == each.binary.identity:
                return str(each.copy)
        return word

    for each in recordings:
        each.log.renew_allowance()
    program = words[0] if os.sep in words[0] else shutil.which(words[0]) or words[0]
    if (stand_in := substitute(program)) != program:
        return stand_in, list(words)
    return program, [words[0], *map(substitute, words[1:])]


def recorder_environment(
    recordings: Sequence[Recording], base: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """The variables to add to a command's environment, which is otherwise `base`."""
    variables = {_LOGS_VARIABLE: ":".join(str(each.log.path) for each in recordings)}
    for each in recordings:
        if each.is_emulated:  # The emulator's own loader would refuse the library.
            settings = [base.get("QEMU_SET_ENV"), f"LD_PRELOAD={each.runtime}"]
            variables["QEMU_SET_ENV"] = ",".join(filter(None, settings))
        else:
            inherited = base.get("LD_PRELOAD", "").replace(":", " ").split()
            others = [library for library in inherited if LIBRARY_PREFIX not in library]
            variables["LD_PRELOAD"] = ":".join([*others, str(each.runtime)])
        if each.binary.has_asan_options:  # They displace the runtime's; see runtime/attach.c.
            variables["ASAN_OPTIONS"] = f"{base.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return variables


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
