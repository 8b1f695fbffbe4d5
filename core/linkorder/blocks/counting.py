"""Counts a workload's instructions and branches exactly, by running it under Valgrind's callgrind.

That needs no root and no hardware counters, and it follows threads and child processes.
"""

import filecmp
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from linkorder.blocks.edges import BlockIndex, Counts, Edge, count_edges
from linkorder.errors import LinkOrderError
from linkorder.support import messages
from linkorder.support.files import decode

SLOWDOWN = 50
"""About how many times longer a program takes while it is counted."""
INSTEAD = "`pgo: true` also moves cold blocks aside, and needs neither Valgrind nor Clang"

_OPTIONS = (
    "--command-line-only=yes",  # A user's .valgrindrc is meant for other tools.
    "--tool=callgrind",
    "--quiet",
    "--sigill-diagnostics=yes",
    "--vgdb=no",
    "--trace-children=yes",
    "--fair-sched=try",
    "--dump-instr=yes",
    "--dump-line=no",
    "--collect-jumps=yes",
    "--skip-plt=no",
    "--separate-recs=1",
    "--demangle=no",
    "--compress-pos=no",
    "--compress-strings=no",
    # Otherwise a child would repeat its parent's counts, and `exec` would lose them.
    "--dump-before=fork",
    "--dump-before=execve",
)
_UNKNOWN_INSTRUCTION = re.compile(
    r"(?:unhandled instruction|disInstr\(\w+\): unhandled).*?\bat 0x\w+: ([^\n]*)", re.DOTALL
)


class Session:
    """Gives the commands that count, and afterwards the counts."""

    def __init__(self, indices: dict[Path, BlockIndex], folder: Path) -> None:
        self._indices, self._folder = indices, folder
        self._commands = 0

    def command(self, words: Sequence[str], folder: Path) -> tuple[str, Sequence[str]]:
        """The program and the arguments that stand for one of the workload's commands."""
        self._commands += 1
        stem = str(self._folder).replace("%", "%%") + f"/{self._commands}-%p"
        outputs = [f"--callgrind-out-file={stem}.counts", f"--log-file={stem}.log"]
        return "valgrind", ["valgrind", *_OPTIONS, *outputs, *words]

    def counts(self) -> Counts:
        self.check_for_failures()
        tallies = {binary: _Tally() for binary in self._indices}

        @cache
        def tally_for(name: bytes) -> _Tally | None:
            path = Path(decode(name))
            return next((t for binary, t in tallies.items() if _is_copy(path, binary)), None)

        for path in sorted(self._folder.glob("*.counts*")):
            content = path.read_bytes()
            if b"\ntotals:" not in content[-200:]:
                continue  # Its process was killed before it had written everything.
            for part in content.split(b"\nob=")[1:]:  # Each is about one executable or library.
                name, _, lines = part.partition(b"\n")
                if tally := tally_for(name):
                    tally.add(lines.splitlines())
        counts = {
            binary: count_edges(self._indices[binary], tally.executed, tally.jumps)
            for binary, tally in tallies.items()
        }
        idle = [binary.name for binary in counts if not counts[binary].counted]
        if len(idle) == len(counts):
            raise LinkOrderError(
                f"{', '.join(idle)} left no counts; it has to run, as the same user, and must not "
                "be ended by SIGKILL"
            )
        for idle_name in idle:
            messages.warn(f"{idle_name} left no counts, so its blocks aren't laid out")
        return counts

    def check_for_failures(self) -> None:
        """Raises if Valgrind couldn't run some process, even one whose failure went unnoticed."""
        for path in self._folder.glob("*.log"):
            log = decode(path.read_bytes())
            if place := _UNKNOWN_INSTRUCTION.search(log):
                raise LinkOrderError(
                    f"Valgrind can't run an instruction in {place[1]}. It lacks AVX-512 and SVE; "
                    f"build without them (for example with -march=x86-64-v3). {INSTEAD}"
                )
            if "debuginfo reader" in log and "Giving up" in log:
                raise LinkOrderError(
                    "Valgrind can't read the debug information of a program or library that the "
                    "workload uses; strip that file, or install Valgrind 3.20 or later"
                )


@contextmanager
def counting(
    binaries: Iterable[Path], symbols: Mapping[Path, Path] | None = None
) -> Iterator[Session]:
    """Counts in executables and shared libraries. `symbols` has their unstripped twins."""
    check_valgrind()
    indices = {binary: BlockIndex(binary, (symbols or {}).get(binary)) for binary in binaries}
    with tempfile.TemporaryDirectory(prefix="linkorder-") as folder:
        session = Session(indices, Path(folder))
        try:
            yield session
        except LinkOrderError:
            session.check_for_failures()  # It names the cause better than an exit status does.
            raise


def check_valgrind() -> None:
    if not shutil.which("valgrind"):
        raise LinkOrderError(f"counting blocks needs Valgrind, which isn't on PATH. {INSTEAD}")


def _is_copy(path: Path, binary: Path) -> bool:
    """A workload may run an installed or renamed copy."""
    return path.is_file() and (path.samefile(binary) or filecmp.cmp(path, binary, shallow=False))


class _Tally:
    """The counts of one binary, by its own addresses."""

    def __init__(self) -> None:
        self.executed: Counter[int] = Counter()
        self.jumps: Counter[Edge] = Counter()

    def add(self, lines: Iterable[bytes]) -> None:
        """A line of a call or a jump gives its count and target, and the next line its source."""
        rest = iter(lines)
        for line in rest:
            if line.startswith(b"0x"):
                address, _, count = line.partition(b" ")
                self.executed[int(address, 16)] += int(count or 0)
            elif line.startswith((b"jump=", b"jcnd=")):
                counts, target = line[len(b"jump=") :].split()
                source = next(rest).split()[0]
                self.jumps[int(source, 16), int(target, 16)] += int(counts.partition(b"/")[0])
            elif line.startswith(b"calls="):
                next(rest)  # It has the cost of the whole call.
