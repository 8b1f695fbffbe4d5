"""The orders and binaries that linkorder is measured against."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from programs import Workload

_CALLGRIND_LINE = re.compile(r"(c?fn)=\((\d+)\)(?: (.*))?|calls=(\d+)")


def exact_call_graph(workload: Workload, binary: Path, output: Path) -> None:
    """Writes the workload's exact call counts, from callgrind, as lld's call-graph text."""
    log = output.with_suffix(".callgrind")
    options = ["--demangle=no", "--separate-recs=1", f"--callgrind-out-file={log}"]
    workload.run(binary, ["valgrind", "-q", "--tool=callgrind", *options])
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


def startup_sort_options(runs: Sequence[Sequence[str]], folder: Path) -> list[str]:
    """For lld 22 itself: balanced partitioning, given each run's first calls."""
    names = dict.fromkeys(name for calls in runs for name in calls)
    lines = [":ir", ":temporal_prof_traces", str(len(runs)), str(len(runs))]
    for calls in runs:
        lines += ["1", ",".join(calls)]
    lines += [f"\n{name}\n1\n1\n1" for name in names]
    text, data = folder / "startup.proftext", folder / "startup.profdata"
    text.write_text("".join(f"{line}\n" for line in lines))
    whole_runs = f"--temporal-profile-max-trace-length={len(names)}"
    subprocess.run(["llvm-profdata-19", "merge", whole_runs, text, "-o", data], check=True)
    return [f"--irpgo-profile={data}", "--bp-startup-sort=function"]


def bolt_commands(binary: Path, counting: Path, output: Path) -> tuple[list[str], list[str]]:
    """The commands that instrument `binary`, and that rewrite it once `counting` has run."""
    counts = f"{counting}.fdata"
    # BOLT breaks computed gotos in position-independent code; CPython's own build skips these too.
    skipped = "_PyEval_EvalFrameDefault.*,sre_ucs._match.*,ExecInterpExpr.*"
    bolt = [
        "/usr/lib/llvm-19/bin/llvm-bolt",
        str(binary),
        f"-skip-funcs={skipped}",
    ]
    passes = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions"]
    passes += ["-split-all-cold", "-split-eh", "-icf=1"]
    return (
        [*bolt, "-instrument", f"-instrumentation-file={counts}", "-o", str(counting)],
        [*bolt, f"-data={counts}", *passes, "-o", str(output)],
    )
