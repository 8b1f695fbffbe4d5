"""Times the algorithms on the call graph of benchmarks/clang, beside lld's own sorts.

Then it times them at ten times that size, and on stars. Figures are CPU seconds, the least of a
few repeats.
"""

import argparse
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

import peers
import programs
from linkorder import algorithms
from linkorder.algorithms.problem import Problem
from linkorder.ordering.evidence import gather_evidence
from linkorder.profile.model import Call
from linkorder.program.model import program_of_binary
from timing import measure

NAMES = ["cdsort", "hfsort", "hfsort+", "pettis-hansen", "exec-count", "random", "startup"]
FIRST_CALL = """
import pickle, sys, time
from linkorder import algorithms
with open(sys.argv[2], "rb") as file:
    problem = pickle.load(file)
start = time.process_time()
algorithm = algorithms.load(sys.argv[1])
algorithm.order(problem, algorithm.options())
print(time.process_time() - start)
"""


def compute_time(name: str, problem: Problem, repeats: int) -> float:
    algorithm = algorithms.load(name)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        algorithm.order(problem, algorithm.options())
        times.append(time.process_time() - start)
    return min(times)


def first_call_time(name: str, problem_file: Path) -> float:
    """In a new process, so with the imports and the loading of compiled code."""
    command = [sys.executable, "-c", FIRST_CALL, name, str(problem_file)]
    return min(float(subprocess.check_output(command)) for _ in range(5))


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
    for _ in range(9):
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
    (folder / "problem.pickle").write_bytes(pickle.dumps(problem))

    print(f"{len(problem.sizes):,} functions, {len(problem.calls):,} edges")
    print(f"{'':14}{'ours':>12}{'first call':>12}{'lld adds':>12}{'lld sorts':>12}")
    for name, theirs in lld_times(built, graph).items():
        ours = compute_time(name, problem, 9), first_call_time(name, folder / "problem.pickle")
        print(f"{name:14}" + "".join(f"{seconds:12.3f}" for seconds in (*ours, *theirs)))

    count = len(problem.sizes)
    shapes = [(enlarged(problem, 1), enlarged(problem, 10)), (star(count), star(10 * count))]
    headings = ["graph", "10 graphs", "growth", "star", "10 stars", "growth"]
    print(f"{'':14}" + "".join(f"{heading:>12}" for heading in headings))
    for name in NAMES:
        times = [(compute_time(name, a, 2), compute_time(name, b, 2)) for a, b in shapes]
        print(f"{name:14}" + "".join(f"{a:12.3f}{b:12.3f}{b / a:12.1f}" for a, b in times))


if __name__ == "__main__":
    main()
