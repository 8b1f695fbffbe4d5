"""The orders and binaries that linkorder is measured against."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

_CALLGRIND_LINE = re.compile(r"(c?fn)=\((\d+)\)(?: (.*))?|calls=(\d+)")


def exact_call_graph(command: Sequence[str], folder: Path, output: Path) -> None:
    """Writes the command's exact call counts, from callgrind, as lld's call-graph text."""
    log = output.with_suffix(".callgrind")
    options = ["--demangle=no", "--separate-recs=1", f"--callgrind-out-file={log}"]
    subprocess.run(
        ["valgrind", "-q", "--tool=callgrind", *options, *command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    output.write_text(call_graph_text(log))


def call_graph_text(log: Path) -> str:
    """Kept apart from linkorder's own reader, so that a fault of ours can't weaken the peer."""
    names: dict[str, str] = {}
    current = {"fn": "", "cfn": ""}
    calls: Counter[tuple[str, str]] = Counter()
    with open(log) as lines:
        for match in filter(None, map(_CALLGRIND_LINE.match, lines)):
            key, number, name, count = match.groups()
            if key:
                current[key] = names.setdefault(number, name)
            else:
                calls[current["fn"], current["cfn"]] += int(count)
    return "".join(
        f"{caller} {callee} {count}\n"
        for (caller, callee), count in calls.items()
        if " " not in caller + callee
    )


def call_graph_options(graph: Path, algorithm: str) -> list[str]:
    """For the compiler driver: lld's `cdsort` or `hfsort` on that graph."""
    return [
        f"-Wl,--call-graph-ordering-file={graph}",
        f"-Wl,--call-graph-profile-sort={algorithm}",
        "-Wl,--no-warn-symbol-ordering",
    ]
