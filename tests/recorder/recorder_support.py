"""Builds small programs and records them in this process."""

import os
import subprocess
from pathlib import Path

from linkorder.recorder.recording import recorded_command, recorder_environment, recording
from linkorder.recorder.sampling import Sampling
from support import run, write

PROGRAMS = Path(__file__).with_name("programs")

# Every third hit closes a window, and every fourth window starts a short pause.
TIGHT = Sampling(window_functions=2, burst_windows=4, overhead=0.1, allowance=0)


def build(folder, source, compiler="gcc -O1", name="app", flags=()):
    """`source` is a path, or the text of a C file."""
    if isinstance(source, str):
        write(folder, {f"{name}.c": source})
        source = folder / f"{name}.c"
    run(*compiler.split(), source, "-o", folder / name, "-pthread", *flags)
    return folder / name


def execute(words, program=None, environment=None):
    """The exit status and both outputs."""
    result = subprocess.run(
        words,
        executable=program,
        env=os.environ | (environment or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return result.returncode, result.stdout, result.stderr


def record(binary, *command, sampling=None):
    """What `execute` gives for the recorded command, and the profile."""
    with recording(binary, sampling=sampling) as session:
        program, words = recorded_command(
            [session], [str(word) for word in command or [binary]], Path.cwd()
        )
        return execute(words, program, recorder_environment([session])), session.profile()


def assert_unchanged(binary, *command, sampling=TIGHT):
    """The command does the same recorded and unrecorded. Returns the profile."""
    outcome, profile = record(binary, *command, sampling=sampling)
    assert outcome == execute([str(word) for word in command])
    return profile


def names(profile):
    return {function.name for function in profile.functions}


def call_names(profile):
    """Each call's caller and callee."""
    return [(profile.functions[a].name, profile.functions[b].name) for a, b, _ in profile.calls]


def window_names(profile):
    """For each window, the functions that were entered in it."""
    windows = profile.windows
    entered = [
        None if offset else profile.functions[function].name
        for function, offset in zip(windows.site_functions, windows.site_offsets, strict=True)
    ]
    return [
        [entered[site] for site in windows.members[start:end] if entered[site]]
        for start, end in zip(windows.starts, windows.starts[1:], strict=False)
    ]
