"""Times the algorithms on the call graph of benchmarks/clang, beside lld's own sorts.

Then it times them at ten times that size, and on stars. It needs `linkorder[fast]`, and measures
with Numba and without. Figures are CPU seconds.
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numba.extending

import peers
import programs
from layouts import order_by
from linkorder.algorithms.problem import Problem
from linkorder.ordering.evidence import gather_evidence
from linkorder.profile.model import Call
from linkorder.program.model import program_of_binary
from timing import measure

NAMES = ["cdsort", "hfsort", "hfsort+", "pettis-hansen", "exec-count", "random", "startup"]
COMPILABLE = ["cdsort", "hfsort+", "startup"]


def timed_order(name: str, problem: Problem, *, with_numba: bool) -> tuple[float, list[int]]:
    # Python refuses to import a module whose entry is None.
    sys.modules["numba.extending"] = numba.extending if with_numba else None  # type: ignore[assignment]
    start = time.process_time()
    order = order_by(name, problem)
    return time.process_time() - start, order


def print_row(label: str, times: Sequence[float]) -> None:
    print(f"| {label} | {' | '.join(f'{seconds:.2f}' for seconds in times)} |", flush=True)


def link_times(command: Sequence[str], folder: Path) -> tuple[float, float]:
    """The link's CPU time, and the part of it that lld's own trace gives to sorting sections."""
    options = ["-Wl,--threads=1,--time-trace=trace.json", "-o", "timed"]
    seconds = measure([*command, *options], folder).cpu_seconds
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    wall = {event["name"]: event["dur"] for event in events if "dur" in event}
    return seconds, seconds * wall.get("Total Sort sections", 0) / wall["Total ExecuteLinker"]


def lld_times(built: programs.Built, graph: Path) -> dict[str, tuple[float, float]]:
    """For each sort, what it adds to the link with reading the graph, and the sort alone."""
    times: dict[str, list[tuple[float, float]]] = {"none": [], "cdsort": [], "hfsort": []}
    for _ in range(5):
        for name, found in times.items():
            command = [*built.link, *peers.call_graph_options(graph, name)]
            found.append(link_times(command, built.link_folder))
    plain = min(times.pop("none"))[0]
    return {name: (min(t)[0] - plain, min(sort for _, sort in t)) for name, t in times.items()}


def with_runs(sizes: list[int], calls: list[Call]) -> Problem:
    """Gives `startup` four runs, each of most of the nodes, in roughly one order."""
    random = Random(0)
    runs = [
        sorted(random.sample(range(len(sizes)), len(sizes) * 3 // 4), key=lambda node: node // 50)
        for _ in range(4)
    ]
    return Problem(sizes, calls=calls, runs=runs)


def enlarged(problem: Problem, copies: int) -> Problem:
    """One connected graph: a tenth of each copy's calls go to another copy's callee."""
    random, count = Random(0), len(problem.sizes)
    calls = []
    for copy in range(copies):
        for caller, callee, weight in problem.calls:
            target = random.randrange(copies) if random.random() < 0.1 else copy
            calls.append(Call(copy * count + caller, target * count + callee, weight))
    return with_runs(problem.sizes * copies, calls)


def star(count: int) -> Problem:
    """Every function calls one."""
    random = Random(0)
    calls = [Call(node, 0, random.randint(1, 1000)) for node in range(1, count)]
    return with_runs([16 * random.randint(1, 40) for _ in range(count)], calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the build and the graph, which are reused")
    folder = parser.parse_args().folder.resolve()
    built = programs.build("clang", folder)
    binary, graph = built.home / "bigclang", folder / "graph.txt"
    if not graph.exists():
        peers.exact_call_graph(built.train, binary, graph)
    problem = gather_evidence(program_of_binary(binary), [graph], binary).binding.problem
    print(f"{len(problem.sizes):,} functions, {len(problem.calls):,} edges")
    for name, (added, sorting) in lld_times(built, graph).items():
        print(f"lld's {name} adds {added:.2f} s to the link, of which {sorting:.2f} s is sorting")

    count = len(problem.sizes)
    problems = [enlarged(problem, 1), enlarged(problem, 10), star(count), star(10 * count)]
    print("| Algorithm | Graph | Ten times | Star | Ten times |")
    for name in NAMES:
        plain = [timed_order(name, one, with_numba=False) for one in problems]
        print_row(f"`{name}`", [seconds for seconds, _ in plain])
        if name in COMPILABLE:
            timed_order(name, problems[0], with_numba=True)  # Compiles it.
            fast = [timed_order(name, one, with_numba=True) for one in problems]
            if [order for _, order in fast] != [order for _, order in plain]:
                raise SystemExit(f"Numba changes the order of {name}")
            print_row(f"`{name}` with Numba", [seconds for seconds, _ in fast])


if __name__ == "__main__":
    main()
