"""Time and memory of the default algorithm on a recorded profile, and on ten copies of it."""

import argparse
import multiprocessing
import pickle
import resource
import time
from array import array
from pathlib import Path

import numpy as np

from linkorder.algorithms.auto import choose
from linkorder.algorithms.problem import Problem
from linkorder.ordering.binding import bind
from linkorder.profile.model import Call, Windows
from linkorder.profile.store import load_profile
from linkorder.program.model import program_of_binary


def repeated(problem: Problem, copies: int) -> Problem:
    """A program with that many times the functions, each copy running in its turn."""
    windows, nodes = problem.windows, len(problem.sizes)

    def shifted(column: "array[int]", step: int) -> "array[int]":
        table = array("I")
        for copy in range(copies):
            table.frombytes((np.asarray(column) + np.uint32(copy * step)).tobytes())
        return table

    firsts = range(0, copies * nodes, nodes)
    return Problem(
        sizes=problem.sizes * copies,
        samples=problem.samples * copies,
        calls=[Call(at + a, at + b, weight) for at in firsts for a, b, weight in problem.calls],
        runs=[[at + node for at in firsts for node in run] for run in problem.runs],
        windows=Windows(
            site_functions=shifted(windows.site_functions, nodes),
            site_offsets=windows.site_offsets * copies,
            members=shifted(windows.members, len(windows.site_functions)),
            starts=array("I", [0]) + shifted(windows.starts[1:], len(windows.members)),
            weights=windows.weights * copies,
            continues=windows.continues * copies,
        ),
    )


def pickled_problem(binary: Path, profile: Path) -> bytes:
    return pickle.dumps(bind(load_profile(profile), program_of_binary(binary)).problem)


def measure(pickled: bytes, copies: int) -> str:
    problem = repeated(pickle.loads(pickled), copies)
    start = time.process_time()
    choice, _ = choose(problem)
    seconds, usage = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * 1024 / 1e6
    return f"{len(problem.sizes):,} functions: {choice}, {seconds:.1f} s of CPU, {peak:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("profile", type=Path)
    arguments = parser.parse_args()
    # A process for each step keeps their peaks apart.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pickled = pool.apply(pickled_problem, (arguments.binary, arguments.profile))
        for copies in (1, 10):
            print(pool.apply(measure, (pickled, copies)), flush=True)


if __name__ == "__main__":
    main()
