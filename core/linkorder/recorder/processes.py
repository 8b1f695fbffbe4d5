"""Starts a workload's processes, and leaves none behind."""

import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

WORKLOAD_VARIABLE = "LINKORDER_WORKLOAD"
"""Set in every process of a workload, to a value that tells its group."""
# This shell kills the group when its input closes, which happens even if linkorder gets SIGKILL.
_GUARD = ("/bin/sh", "-c", "trap '' TERM HUP; read line; kill -KILL 0")
_POLL_SECONDS = 0.02
_WAKE_SECONDS = 0.2


class ProcessGroup:
    """Processes that are stopped together.

    A daemon leaves its process group, so they also inherit a random variable to find them by.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mark = os.urandom(16).hex()
        self._started: list[subprocess.Popen[bytes]] = []
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=os.setpgrp,
        )

    def start(
        self, program: str, words: Sequence[str], environment: Mapping[str, str], output: IO[bytes]
    ) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            words,
            executable=program,
            cwd=self._folder,
            env={
                **os.environ,
                **environment,
                "PWD": str(self._folder),
                WORKLOAD_VARIABLE: self._mark,
            },
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: os.setpgid(0, self._guard.pid),
        )
        self._started.append(process)
        return process

    def stop(self, patience: float) -> bool:
        """Send SIGTERM, and SIGKILL after `patience` seconds. True if the first was enough."""
        if self._guard.returncode is not None:
            return True
        self._signal(signal.SIGTERM)
        deadline = time.monotonic() + patience
        while (running := bool(self._members())) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        self._signal(signal.SIGKILL)
        os.killpg(self._guard.pid, signal.SIGKILL)
        for process in self._started:
            process.wait()
        self._guard.communicate()
        return not running

    def _signal(self, number: int) -> None:
        for pid in self._members():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def _members(self) -> set[int]:
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        started = {process.pid for process in self._started if process.poll() is None}
        return started | {pid for pid in pids if pid != self._guard.pid and self._is_member(pid)}

    def _is_member(self, pid: int) -> bool:
        try:
            state, _, group = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:3]
            if state == b"Z":
                return False
            mark = f"{WORKLOAD_VARIABLE}={self._mark}".encode()
            return (
                int(group) == self._guard.pid or mark in Path(f"/proc/{pid}/environ").read_bytes()
            )
        except (OSError, ValueError):  # It has ended, or is someone else's.
            return False


def wait_for(process: "subprocess.Popen[bytes]", seconds: float = math.inf) -> int | None:
    """The exit status, or None if the process still runs."""
    # `wait(timeout)` polls, which would blur the times that `linkorder compare` takes.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    deadline = time.monotonic() + seconds
    # A signal that one of NumPy's threads catches is only handled once this one wakes.
    while waiter.is_alive() and (left := deadline - time.monotonic()) > 0:
        waiter.join(min(left, _WAKE_SECONDS))
    return process.returncode


def describe_status(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with status {status}"
