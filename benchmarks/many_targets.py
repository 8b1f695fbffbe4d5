"""What linkorder adds to each link of a project with 200 small programs, in bare Python starts.

    python benchmarks/many_targets.py [--targets N] [SYSTEM...]

The project is built without linkorder, with an entry for one program, and with entries for all.
The programs are then deleted and linked again, in turns, and the median CPU times are compared.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from linkorder.state import find_records, state_folder
from systems import System, load_systems

ROUNDS = 3
FUNCTIONS = "".join(f"int f{n}(int x) {{ return x * {n + 2}; }}\n" for n in range(20))
PROGRAM = FUNCTIONS + "int main(void) { return f3(f17(f9(0))); }\n"
ENTRY = 'targets:\n  "%s":\n    train: "{target}"\n    profile: all.profile\n    on_error: fail\n'


@dataclass
class Variant:
    system: System
    names: list[str]
    source: Path

    @property
    def build(self) -> Path:
        return self.source / "build"

    def set_up(self, entry: str | None) -> float:
        """Returns the time that configuring took."""
        assert self.system.project_files and self.system.configure
        files = self.system.project_files(self.names, entry is not None)
        files |= {f"{name}.c": PROGRAM for name in self.names}
        files["linkorder.yaml"] = ENTRY % entry
        self.source.mkdir()
        for name, text in files.items():
            (self.source / name).write_text(text)
        seconds = cpu_time(self.system.configure(self.source, self.build), self.source)
        self.link()
        return seconds

    def link(self, *, remember: bool = True) -> float:
        assert self.system.build
        for name in self.names:
            (self.build / name).unlink(missing_ok=True)
        if not remember:
            for record in find_records(self.source):
                shutil.rmtree(state_folder(Path(record.state_root), Path(record.output)))
        return cpu_time(self.system.build(self.source, self.build), self.source)

    def ordered(self) -> int:
        return sum(record.outcome.ordered for record in find_records(self.source))


def main() -> None:
    systems = {name: system for name, system in load_systems().items() if system.project_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=200)
    parser.add_argument("names", nargs="*", metavar="SYSTEM", help=", ".join(systems))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - systems.keys():
        parser.error(f"unknown system {unknown.pop()}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in arguments.names or systems:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}, {arguments.targets} programs")
            measure(systems[name], arguments.targets, Path(folder))


def measure(system: System, count: int, folder: Path) -> None:
    names = [f"program{number}" for number in range(count)]
    plain, one, every = (Variant(system, names, folder / name) for name in ("plain", "one", "all"))
    configuring = plain.set_up(None), one.set_up(names[0]), every.set_up("program*")
    rounds = [
        (python_start(), plain.link(), one.link(), every.link(remember=False), every.link())
        for _ in range(ROUNDS)
    ]
    assert (one.ordered(), every.ordered()) == (1, count)
    start, base, with_one, fresh, again = map(statistics.median, zip(*rounds, strict=True))
    unmatched = (with_one - base - (again - base) / count) / (count - 1)
    print(
        "  configuring: {:.2f} s plain, {:.2f} s with one entry, {:.2f} s with all".format(
            *configuring
        )
    )
    print(
        f"  a bare Python start: {start * 1000:.1f} ms; a plain link: {base / count * 1000:.1f} ms"
    )
    for label, seconds in [
        ("an unmatched target", unmatched),
        ("an ordered target, first link", (fresh - base) / count),
        ("an ordered target, later links", (again - base) / count),
    ]:
        print(f"  {label}: {seconds * 1000:+.1f} ms, {seconds / start:.1f} starts")


def python_start() -> float:
    return statistics.mean(cpu_time([sys.executable, "-c", ""], Path.cwd()) for _ in range(50))


def cpu_time(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    main()
