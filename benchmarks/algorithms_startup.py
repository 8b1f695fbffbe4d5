"""Compares `startup` with lld 22's balanced partitioning, on several runs of benchmarks/clang.

lld gets the same runs as a temporal profile, and an object whose functions have the same sizes.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import peers
from layouts import PAGE, order_by, starts_of
from linkorder.algorithms.problem import Problem
from linkorder.ordering.binding import bind
from linkorder.profile.store import load_profile
from linkorder.program.model import program_of_binary
from programs import HERE, run
from timing import LINKORDER

SOURCES = HERE / "clang"
FLAGS = [
    "-O2",
    "-O0 -g",
    "-Os -std=c++20",
    "-O1 -fsanitize=address",
    "-O3 -march=x86-64-v4 -Wall",
    "-O2 --target=aarch64-linux-gnu",
]
CHECKPOINTS = (1, 10, 25, 50, 100)


def record(binary: Path, folder: Path) -> tuple[list[int], list[list[int]]]:
    """Function sizes, and the runs: those on train.cpp, and then those on unseen.cpp."""
    program = program_of_binary(binary)
    number: dict[tuple[int, int], int] = {}
    runs = []
    for source in ("train.cpp", "unseen.cpp"):
        for index, flags in enumerate(FLAGS):
            profile = folder / f"{source}.{index}.profile"
            if not profile.exists():
                recorder = [LINKORDER, "record", "--binary", str(binary)]
                run(SOURCES, *recorder, "-o", profile, "--", binary, *flags.split(), source)
            binding = bind(load_profile(profile), program)
            places = [(s.address, s.size) for s in binding.sections_of(binding.problem.runs[:1])]
            runs.append([number.setdefault(place, len(number)) for place in places])
    return [size + -size % 16 for _, size in number], runs


def balanced_partitioning(problem: Problem, folder: Path) -> list[int]:
    nodes = sorted({node for calls in problem.runs for node in calls})
    code = [f'.section .text.{n},"ax"\nf{n}: .zero {problem.sizes[n]}\n.size f{n},1' for n in nodes]
    (folder / "a.s").write_text("\n".join([*code, ""]))
    options = peers.startup_sort_options(
        [[f"f{n}" for n in calls] for calls in problem.runs], folder
    )
    run(folder, "as", "a.s", "-o", "a.o")
    run(folder, "ld.lld-22", "-e0", "a.o", *options)
    order = [int(name[1:]) for name in run(folder, "nm", "-nj", "a.out").split()]
    if order == nodes:
        raise SystemExit("lld ignored the profile")
    return order


def pages_touched(sizes: list[int], order: list[int], calls: list[int]) -> list[int]:
    """After each first call. Functions that training never saw are left out: no order has them."""
    start = starts_of(sizes, order)
    pages: set[int] = set()
    curve = []
    for node in calls:
        if node in start:
            pages.update(range(start[node] // PAGE, (start[node] + sizes[node] - 1) // PAGE + 1))
        curve.append(len(pages))
    return curve


def summary(sizes: list[int], order: list[int], runs: Iterable[list[int]]) -> str:
    curves = [pages_touched(sizes, order, calls) for calls in runs]
    figures = [fmean(c[(len(c) - 1) * percent // 100] for c in curves) for percent in CHECKPOINTS]
    return "".join(f"{figure:8.1f}" for figure in [*figures, fmean(map(fmean, curves))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a plain build of benchmarks/clang")
    parser.add_argument("folder", type=Path, help="for the profiles, which are reused")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    sizes, runs = record(arguments.binary.resolve(), folder)
    heading = "".join(f"{percent:7}%" for percent in CHECKPOINTS) + "    mean"
    for count in (2, len(FLAGS)):
        problem = Problem(sizes, runs=runs[:count])
        orders = {
            "startup": order_by("startup", problem),
            "balanced partitioning": balanced_partitioning(problem, folder),
            "first-call order": list(dict.fromkeys(n for calls in problem.runs for n in calls)),
        }
        for kind, scored in [("training", problem.runs), ("unseen", runs[len(FLAGS) :][:count])]:
            print(f"{f'pages, {count} {kind} runs':26}{heading}")
            for name, order in orders.items():
                print(f"  {name:24}{summary(sizes, order, scored)}")


if __name__ == "__main__":
    main()
