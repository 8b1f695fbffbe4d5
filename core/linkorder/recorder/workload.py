"""Runs a target's `server`, `ready` and `train` commands."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.recorder.processes import ProcessGroup, describe_status, wait_for
from linkorder.support import messages

Words = Sequence[str]
Launch = Callable[[Words, Path], tuple[str, Words]]
"""Gives the program and the arguments that stand for a command in a folder."""

_SERVER_PATIENCE, _LEFTOVER_PATIENCE = 30.0, 1.0  # Seconds from SIGTERM to SIGKILL.
_CLEAN_STOPS = (0, -signal.SIGTERM, 128 + signal.SIGTERM)
_SHOWN_BYTES, _SHOWN_LINES = 8192, 40


@dataclass(frozen=True)
class Workload:
    """Commands with their placeholders filled in. `server` and `ready` may be empty."""

    folder: Path
    commands: Sequence[Words]
    server: Words
    ready: Words
    timeout: float
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that every command needs, `ready` included."""
    library_folders: Sequence[str] = ()
    """Folders to put in front of `LD_LIBRARY_PATH`."""
    may_fail: Collection[tuple[str, ...]] = ()
    """The commands whose exit status doesn't matter."""

    def variables(self) -> dict[str, str]:
        """What to add to our own environment."""
        variables = dict(self.environment)
        if self.library_folders:
            variables |= with_folders_in_front("LD_LIBRARY_PATH", self.library_folders, variables)
        return variables


class Finished(NamedTuple):
    """A command that has ended by itself."""

    failure: str
    """Names the command and its exit status. It is empty if the command succeeded."""
    output: str
    """The end of the command's output, in a form to append to a message."""


@cache  # `compare` runs a command many times, and one warning is enough.
def warn_of_allowed(failure: str) -> None:
    messages.warn(f"{failure}, which `allow_failure` permits")


def with_folders_in_front(
    name: str, folders: Sequence[str], variables: Mapping[str, str]
) -> dict[str, str]:
    """Returns the search path `name`, from `variables` or else our own, with `folders` first."""
    rest = variables.get(name, os.environ.get(name))
    return {name: os.pathsep.join([*dict.fromkeys(folders), *filter(None, [rest])])}


def _as_written(words: Words, folder: Path) -> tuple[str, Words]:
    return words[0], words


class Runner:
    """One run of a workload, with `environment` added to ours.

    `on_done` is told of each command that has ended, and of a server that is ready.
    """

    def __init__(
        self,
        workload: Workload,
        environment: Mapping[str, str],
        launch: Launch = _as_written,
        on_done: Callable[[Words], None] = lambda words: None,
    ) -> None:
        self._workload, self._environment, self._launch = workload, environment, launch
        self._on_done = on_done

    def run(self) -> None:
        with self.started() as group:
            for words in self._workload.commands:
                failure, output = self.run_command(group, words)
                if failure and tuple(words) not in self._workload.may_fail:
                    raise LinkOrderError(failure + output)
                if failure:
                    warn_of_allowed(failure)

    @contextmanager
    def started(self) -> Iterator[ProcessGroup]:
        """Starts the server, if there is one, and yields the group to run the commands in."""
        if not self._workload.folder.is_dir():
            raise LinkOrderError(f"the commands' folder {self._workload.folder} doesn't exist")
        with self._group() as group, self._server(group):
            yield group

    def run_command(self, group: ProcessGroup, words: Words) -> Finished:
        """Raises if the command can't start, or doesn't end in time."""
        with self._job(group, words) as job:
            status = wait_for(job.process, self._workload.timeout)
            if status is None:
                job.process.terminate()  # Other targets' commands may still have to run.
                raise job.error(f"timed out after {self._workload.timeout:g} s")
            self._on_done(words)
            failure = f"`{shlex.join(words)}` {describe_status(status)}" if status else ""
            return Finished(failure, job.output())

    @contextmanager
    def _group(self) -> Iterator[ProcessGroup]:
        group = ProcessGroup(self._workload.folder)
        try:
            yield group
        finally:
            group.stop(_LEFTOVER_PATIENCE)

    @contextmanager
    def _job(self, group: ProcessGroup, words: Words, watched: bool = True) -> Iterator["_Job"]:
        messages.detail(shlex.join(words))
        launch = self._launch if watched else _as_written
        found = None
        if os.sep not in words[0] and (path := self._workload.environment.get("PATH")):
            found = shutil.which(words[0], path=path)  # `launch` would search our own PATH.
        program, arguments = launch([found or words[0], *words[1:]], self._workload.folder)
        environment = {**self._workload.variables(), **(self._environment if watched else {})}
        with tempfile.TemporaryFile() as log:
            try:
                process = group.start(program, arguments, environment, log)
            except OSError as error:
                raise LinkOrderError(f"can't run {words[0]}: {error.strerror}") from None
            yield _Job(words, process, log.fileno())

    @contextmanager
    def _server(self, clients: ProcessGroup) -> Iterator[None]:
        if not self._workload.server:
            yield
            return
        with self._group() as group, self._job(group, self._workload.server) as server:
            try:
                self._await_ready(clients, server)
                yield
            except LinkOrderError as error:
                status = server.process.poll()
                report = server.error(describe_status(status) if status else "printed:")
                raise LinkOrderError(f"{error}\nthe server {report}") from None
            if not group.stop(_SERVER_PATIENCE):
                messages.warn(f"`{shlex.join(server.words)}` ignored SIGTERM, and was killed")
            elif server.process.returncode not in _CLEAN_STOPS:
                raise server.error(describe_status(server.process.returncode))

    def _await_ready(self, group: ProcessGroup, server: "_Job") -> None:
        deadline = time.monotonic() + self._workload.timeout
        delay = 0.01
        while self._workload.ready:
            with self._job(group, self._workload.ready, watched=False) as check:
                if wait_for(check.process, deadline - time.monotonic()) == 0:
                    self._on_done(server.words)
                    return
                if server.process.poll():  # A server that detaches has status 0.
                    raise LinkOrderError("the server ended before it was ready")
                if time.monotonic() + delay >= deadline:
                    raise check.error(f"didn't succeed within {self._workload.timeout:g} s")
            time.sleep(delay)
            delay = min(2 * delay, 0.5)


@dataclass(frozen=True)
class _Job:
    words: Words
    process: "subprocess.Popen[bytes]"
    log: int

    def output(self) -> str:
        start = max(0, os.fstat(self.log).st_size - _SHOWN_BYTES)
        lines = os.pread(self.log, _SHOWN_BYTES, start).decode(errors="replace").splitlines()
        return "".join(f"\n  {line}" for line in lines[-_SHOWN_LINES:])

    def error(self, problem: str) -> LinkOrderError:
        return LinkOrderError(f"`{shlex.join(self.words)}` {problem}{self.output()}")
