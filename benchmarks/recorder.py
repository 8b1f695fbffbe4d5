"""The recorder's long checks. Each prints what it measured, and fails if a promise is broken.

python benchmarks/recorder.py threads [COUNT]
python benchmarks/recorder.py cpython [PYTHON]
python benchmarks/recorder.py overhead [PYTHON] [PAIRS]
python benchmarks/recorder.py growth [PYTHON] [SECONDS]
python benchmarks/recorder.py clang BIGCLANG

PYTHON is a CPython that has its symbol table and its `test` package; the default is this one.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from linkorder.compare.sample import Sample
from linkorder.profile.model import Profile
from linkorder.profile.store import save_profile
from linkorder.recorder.recording import describe, recorded_command, recorder_environment, recording
from linkorder.recorder.sampling import Sampling
from linkorder.support import messages
from programs import HERE, run
from timing import measure

MAX_SLOWDOWN = 1.1
MAX_PROFILE_BYTES = 3_000_000

# Four equally long phases, each with a function of the interpreter that only it calls.
PHASE_MARKERS = ("list_reverse", "list_count", "list_copy", "list_clear")
PHASES = """
import ast, sys, textwrap, time
text, rounds, seconds = open(textwrap.__file__).read(), int(sys.argv[1]), float(sys.argv[2])
for mark in (list.reverse, lambda x: x.count(0), list.copy, list.clear):
    end, done = time.monotonic() + seconds / 4, 0
    while (done := done + 1) <= rounds or time.monotonic() < end:
        for node in ast.walk(ast.parse(text)):
            repr(node), mark([1]), sorted(vars(node))
"""


Result = TypeVar("Result")


def timed(words: Sequence[str]) -> Sample:
    """A command that fails ends the check."""
    return measure(words, Path.cwd())


def observed(words: Sequence[str]) -> tuple[int, str]:
    """The exit status and all that was printed."""
    return subprocess.getstatusoutput(f"timeout 2h {shlex.join(words)} </dev/null")


def record(
    binary: Path,
    words: Sequence[str],
    start: Callable[[Sequence[str]], Result],
    sampling: Sampling | None = None,
) -> tuple[Result, Profile]:
    with recording(binary, sampling=sampling) as session:
        program, (_, *arguments) = recorded_command([session], words, Path.cwd())
        # Through `env`, or the meter's own Python would be recorded.
        variables = (f"{name}={value}" for name, value in recorder_environment([session]).items())
        return start(["env", *variables, program, *arguments]), session.profile()


def interpreter_binary(python: str) -> Path:
    """The file that holds the interpreter: the executable, or its shared library."""
    maps = run(Path.cwd(), python, "-c", "print(open('/proc/self/maps').read())")
    mapped = re.findall("/.*", maps)
    return Path(next((path for path in mapped if "libpython" in path), mapped[0]))


def threads(count: str = "200") -> bool:
    """Eight threads and a timer signal, with small windows and many pauses."""
    builds = ("-O2", "-O0 -static", "-Os -no-pie", "-O2 -fcf-protection")
    source = HERE.parent / "tests/recorder/programs/threads.c"
    changed = windows = 0
    for number, flags in enumerate(builds):
        run(Path.cwd(), "gcc", *flags.split(), source, "-o", "app", "-pthread")
        plain = observed(["./app", "3000"])
        for trial in range(number, int(count), len(builds)):
            sampling = Sampling(2 + trial % 50, 4, overhead=0.5, allowance=trial % 3 * 0.01)
            outcome, profile = record(Path("app"), ["./app", "3000"], observed, sampling)
            changed += outcome != plain
            windows += len(profile.windows)
    print(f"{count} recordings, {windows:,} windows: {changed} changed the output or the status")
    return changed == 0


def cpython(python: str = sys.executable) -> bool:
    suites = ("test_threading", "test_threadsignals", "test_signal", "test_subprocess")
    words = [python, "-m", "test", "-w", *suites]
    (status, output), profile = record(interpreter_binary(python), words, observed)
    print(output, describe(profile), sep="\n")
    return status == 0


def overhead(python: str = sys.executable, count: str = "3") -> bool:
    """Interleaved pairs of runs, of one long process and of many short ones."""
    binary = interpreter_binary(python)
    start = shlex.join([python, "-S", "-c", "pass"])
    workloads: dict[str, Callable[[int], list[str]]] = {
        "one process": lambda size: [python, "-c", PHASES, str(size), "0"],
        "short processes": lambda size: ["sh", "-c", f"for i in $(seq {size}); do {start}; done"],
    }
    passed = True
    for name, command in workloads.items():
        words = command(round(50 * 11 / timed(command(50)).cpu_seconds))
        pairs = [(timed(words), record(binary, words, timed)[0]) for _ in range(int(count))]
        wall = statistics.median(after.seconds / before.seconds for before, after in pairs)
        cpu = statistics.median(after.cpu_seconds / before.cpu_seconds for before, after in pairs)
        print(f"{name}, {pairs[0][0].cpu_seconds:.1f} s of CPU: {wall=:.2f}x, {cpu=:.2f}x")
        passed &= cpu <= MAX_SLOWDOWN
    return passed


def growth(python: str = sys.executable, seconds: str = "3600") -> bool:
    """The log's size after a long run, and how the windows' weight spreads over its quarters."""
    os.environ[messages.VERBOSE_VARIABLE] = "1"  # Prints the number of events.
    _, profile = record(interpreter_binary(python), [python, "-c", PHASES, "0", seconds], timed)
    windows = profile.windows
    names = [profile.functions[function].name for function in windows.site_functions]
    weights = dict.fromkeys(PHASE_MARKERS, 0.0)
    for number, weight in enumerate(windows.weights):
        members = windows.members[windows.starts[number] : windows.starts[number + 1]]
        for name in weights.keys() & {names[site] for site in members}:
            weights[name] += weight
    shares = [weight / sum(weights.values()) for weight in weights.values()]
    print(describe(profile), "- weight by quarter:", *(f"{share:.0%}" for share in shares))
    return min(shares) > 0.1 and fits(profile)


def clang(bigclang: str) -> bool:
    words = [bigclang, "-O2", "-c", str(HERE / "clang/train.cpp")]
    plain = timed(words)
    once, _ = record(Path(bigclang), words, timed, Sampling(window_functions=1 << 30))
    start = time.process_time()
    full, profile = record(Path(bigclang), words, timed)
    print(
        f"CPU seconds: plain {plain.cpu_seconds:.2f}, first calls only {once.cpu_seconds:.2f}, "
        f"recorded {full.cpu_seconds:.2f}, and {time.process_time() - start:.2f} in linkorder"
    )
    added = full.cpu_seconds - once.cpu_seconds
    print(f"{sum(profile.samples):,} hits, {added / sum(profile.samples) * 1e9:.0f} ns each")
    return fits(profile)


def fits(profile: Profile) -> bool:
    save_profile(Path("profile"), profile)
    print(f"the profile takes {os.path.getsize('profile'):,} bytes")
    return os.path.getsize("profile") < MAX_PROFILE_BYTES


def main() -> int:
    checks: dict[str, Callable[..., bool]] = {
        check.__name__: check for check in (threads, cpython, overhead, growth, clang)
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    words = [os.path.abspath(word) if os.sep in word else word for word in arguments.words]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return 0 if checks[arguments.check](*words) else 1


if __name__ == "__main__":
    sys.exit(main())
