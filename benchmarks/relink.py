"""Times the launcher against each linker's plain link, on benchmarks/clang and on a tiny program.

    python benchmarks/relink.py WORK_FOLDER [--linkers lld mold] [--rounds 5]

The edits go into a member of a copy of libclangSema.a, the archive with the most profiled code.
"""

import argparse
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from linkorder.compare.sample import Sample, median_sample
from linkorder.link.history import read_history
from programs import HERE, run
from timing import BARE_PYTHON, LINKORDER, measure

SOURCE = HERE / "clang"
EDITED = """
volatile int sink;
void never_runs(void) {{ {cold} }}
__attribute__((constructor)) static void always_runs(void) {{ {hot} }}
"""


def launched(link: Sequence[str]) -> list[str]:
    return [LINKORDER, "link", "--", *link]


def check_ordered(folder: Path, target: str) -> None:
    outcome = next(record for record in read_history(folder) if record.target == target).outcome
    if not outcome.ordered:
        sys.exit(f"{target}: {outcome.summary()}")


class Clang:
    def __init__(self, folder: Path, algorithm: str) -> None:
        self.folder = folder
        self._cold = self._hot = 1
        self._added = ""
        options = [
            "-GNinja",
            "-DCMAKE_CXX_COMPILER=clang++-19",
            "-DCMAKE_CXX_FLAGS=-ffunction-sections",
        ]
        run(self.folder, "cmake", "-S", str(SOURCE), "-B", ".", *options)
        run(self.folder, "ninja", "CMakeFiles/bigclang.dir/main.cpp.o")
        line = run(self.folder, "ninja", "-t", "commands", "bigclang").splitlines()[-1]
        words = shlex.split(line.split("&&")[1])
        (sema,) = [word for word in words if word.endswith("/libclangSema.a")]
        shutil.copy(sema, folder)
        self._words = [word if word != sema else "libclangSema.a" for word in words]
        shutil.copy(SOURCE / "train.cpp", folder)
        settings = (SOURCE / "linkorder.yaml").read_text()
        (folder / "linkorder.yaml").write_text(f"{settings}    algorithm: {algorithm}\n")
        self.edit()

    def edit(self, cold: int = 0, hot: int = 0) -> None:
        """Adds statements to a function that training never runs, or to one that it does."""
        self._cold += cold
        self._hot += hot
        text = EDITED.format(cold="sink++;" * self._cold, hot="sink++;" * self._hot)
        (self.folder / "edited.c").write_text(text + self._added)
        run(self.folder, "clang-19", "-O2", "-fPIC", "-ffunction-sections", "-c", "edited.c")
        run(self.folder, "ar", "rs", "libclangSema.a", "edited.o")

    def add_function(self) -> None:
        self._added += f"__attribute__((retain)) void added{len(self._added)}(void) {{}}\n"
        self.edit()

    def double_hot_function(self) -> None:
        self.edit(hot=self._hot + 100)

    def link(self, linker: str, ordered: bool) -> Sample:
        words = [*self._words, f"-fuse-ld={linker}", "-u", "never_runs"]
        if linker == "mold":
            words.append("-Wl,--no-fork")  # Or its CPU time and memory would go uncounted.
        if not ordered:
            return measure(words, self.folder)
        cost = measure(launched(words), self.folder)
        check_ordered(self.folder, "bigclang")
        return cost

    def forget(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def check(self) -> None:
        run(self.folder, "./bigclang", "-O2", "-c", str(SOURCE / "unseen.cpp"), "-o", os.devnull)


def time_clang(clang: Clang, linker: str, rounds: int, cases: Sequence[str]) -> None:
    changes: dict[str, Callable[[], None]] = {
        "training": lambda: clang.forget(".linkorder", "profiles"),
        "first": lambda: clang.forget(".linkorder"),
        "relink": lambda: clang.edit(cold=1),
        "resized": lambda: clang.edit(hot=1),
        "added": clang.add_function,
        "doubled": clang.double_hot_function,
    }
    if cases[0] not in ("training", "first"):
        clang.link(linker, ordered=True)
    for case in cases:
        plain, ordered = [], []
        for _ in range(rounds):
            changes[case]()
            plain.append(clang.link(linker, ordered=False))
            ordered.append(clang.link(linker, ordered=True))
        clang.check()
        base, cost = median_sample(plain), median_sample(ordered)
        print(
            f"{linker:5} {case:9} {cost.seconds:6.2f} s, {cost.seconds / base.seconds:5.2f} x "
            f"plain ({base.seconds:.2f} s); CPU {cost.cpu_seconds:5.2f} s, "
            f"{cost.cpu_seconds / base.cpu_seconds:5.2f} x; {cost.peak_bytes / 2**20:.0f} MB",
            flush=True,
        )


def time_small(folder: Path, rounds: int) -> None:
    """What the launcher adds, in starts of a bare Python."""
    folder.mkdir(exist_ok=True)
    functions = "".join(f"int f{n}(int x) {{ return x + {n}; }}\n" for n in range(50))
    (folder / "main.c").write_text(functions + "int main(void) { return f9(-16) + f7(0); }\n")
    (folder / "linkorder.yaml").write_text('targets:\n  app:\n    train: "{target}"\n')
    run(folder, "gcc", "-ffunction-sections", "-c", "main.c")
    plain = ["gcc", "main.o", "-o", "app"]
    measure(launched(plain), folder)
    check_ordered(folder, "app")
    commands: dict[str, Sequence[str]] = {
        "python": BARE_PYTHON,
        "plain": plain,
        "first": launched(plain),
        "relink": launched(plain),
        "unmatched": launched([*plain, "-o", "other"]),
    }
    costs: dict[str, list[Sample]] = {name: [] for name in commands}
    for _ in range(rounds):
        shutil.rmtree(folder / ".linkorder")
        for name, command in commands.items():
            costs[name].append(measure(command, folder))
    python, link = median_sample(costs.pop("python")), median_sample(costs.pop("plain"))
    for name, cost in zip(costs, map(median_sample, costs.values()), strict=True):
        print(
            f"small {name:9} {(cost.seconds - link.seconds) / python.seconds:5.1f} Python starts "
            f"of {python.seconds * 1000:.0f} ms more than plain; by CPU "
            f"{(cost.cpu_seconds - link.cpu_seconds) / python.cpu_seconds:.1f}"
        )


def main() -> None:
    cases = ["training", "first", "relink", "resized", "added", "doubled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--linkers", nargs="*", default=["lld", "mold", "gold", "bfd"])
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    time_small(folder / "small", 10 * arguments.rounds)
    if arguments.linkers:
        clang = Clang(folder, arguments.algorithm)
        for linker in arguments.linkers:
            time_clang(clang, linker, arguments.rounds, arguments.cases)


if __name__ == "__main__":
    main()
