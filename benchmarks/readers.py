"""Speed and peak memory of the profile readers, on generated files of a large program.

python benchmarks/readers.py [--megabytes 1000] [FORMAT...]
"""

import argparse
import random
from collections.abc import Callable, Iterator
from itertools import accumulate, count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import LINKORDER, measure

FUNCTIONS = 20_000
CALLEES = 4
MODULE = "(/usr/local/bin/server)"


class Program:
    """A random call graph, in which a few functions take most of the time."""

    def __init__(self) -> None:
        self.chance = chance = random.Random(1)
        self._weights = list(accumulate(1 / rank for rank in range(1, FUNCTIONS + 1)))
        self.names = [f"server::Module{n % 97}::handle_request_{n}" for n in range(FUNCTIONS)]
        self._callees = [chance.sample(range(FUNCTIONS), CALLEES) for _ in range(FUNCTIONS)]

    def walk(self, length: int) -> list[tuple[int, int]]:
        """Each function of a chain of calls, with the offset of its call."""
        (function,) = self.chance.choices(range(FUNCTIONS), cum_weights=self._weights)
        steps = []
        for _ in range(length):
            choice = min(int(self.chance.expovariate(1.5)), CALLEES - 1)
            steps.append((function, 24 + 40 * choice))
            function = self._callees[function][choice]
        return steps

    def frame(self, function: int, offset: int) -> str:
        return f"{0x1000 + 512 * function + offset:16x} {self.names[function]}+{offset:#x} {MODULE}"


def _heads() -> Iterator[str]:
    return (f"server 4711 {100 + n / 4000:12.6f}:     250000 cycles:u: " for n in count())


def plain_samples(program: Program) -> Iterator[str]:
    for head in _heads():
        yield f"{head} {program.frame(program.walk(1)[0][0], program.chance.randrange(40) * 4)}\n"


def call_chains(program: Program) -> Iterator[str]:
    for head in _heads():
        frames = "".join(f"\t{program.frame(*step)}\n" for step in reversed(program.walk(20)))
        yield f"{head}\n{frames}\n"


def branch_stacks(program: Program) -> Iterator[str]:
    names = program.names
    for head in _heads():
        steps = program.walk(33)
        branches = [
            f"{names[caller]}+{offset:#x}{MODULE}/{names[callee]}+0x0{MODULE}/P/-/-/0/ "
            for (caller, offset), (callee, _) in pairwise(steps)
        ]
        yield f"{head} {program.frame(*steps[-1])}{''.join(reversed(branches))}\n"


def fdata(program: Program) -> Iterator[str]:
    while True:
        (caller, offset), (callee, _) = program.walk(2)
        yield f"1 _ZN6server14handle_{caller}Ev {offset:x} 1 _ZN6server14handle_{callee}Ev 0 0 7\n"


def call_graph(program: Program) -> Iterator[str]:
    while True:
        (caller, _), (callee, _) = program.walk(2)
        yield f"_ZN6server14handle_{caller}Ev _ZN6server14handle_{callee}Ev 7\n"


FORMATS: dict[str, Callable[[Program], Iterator[str]]] = {
    write.__name__: write
    for write in (plain_samples, call_chains, branch_stacks, fdata, call_graph)
}


def time_reader(name: str, size: int, folder: Path) -> str:
    path = folder / name
    with open(path, "w") as file:
        written = 0
        for text in FORMATS[name](Program()):
            written += file.write(text)
            if written >= size:
                break
    cost = measure([LINKORDER, "merge", "-o", "out", name], folder)
    path.unlink()
    speed, peak = size / 1e6 / cost.cpu_seconds, cost.peak_bytes / 1e6
    return f"{cost.cpu_seconds:6.1f} s {speed:6.0f} MB/s {peak:6.0f} MB peak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in arguments.formats or FORMATS:
            print(
                f"{name:14}",
                time_reader(name, arguments.megabytes * 10**6, Path(folder)),
                flush=True,
            )


if __name__ == "__main__":
    main()
