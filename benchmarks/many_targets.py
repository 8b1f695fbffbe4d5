"""What linkorder adds to each link of a project with 200 small programs, in bare Python starts.

    python benchmarks/many_targets.py [--targets N] [SYSTEM...]

The project is built without linkorder, with an entry for one program, and with entries for all.
The programs are then deleted and linked again, in turns, and the median CPU times are compared.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from linkorder.link.history import read_history
from systems import System, load_systems, parse_with_names
from timing import BARE_PYTHON, measure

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
        files = self.system.project_files(self.names, entry is not None)
        files |= {f"{name}.c": PROGRAM for name in self.names}
        files["linkorder.yaml"] = ENTRY % entry
        self.source.mkdir()
        for name, text in files.items():
            (self.source / name).write_text(text)
        seconds = measure(self.system.configure(self.source, self.build), self.source).cpu_seconds
        self.link()
        return seconds

    def link(self, *, remember: bool = True) -> float:
        for record in [] if remember else read_history(self.source):
            shutil.rmtree(record.state_folder)
        for name in self.names:
            (self.build / name).unlink(missing_ok=True)
        return measure(self.system.build(self.source, self.build), self.source).cpu_seconds

    def ordered(self) -> int:
        return sum(record.outcome.ordered for record in read_history(self.source))


def main() -> None:
    systems = load_systems()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=200)
    arguments = parse_with_names(parser, "SYSTEM", systems)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}, {arguments.targets} programs")
            time_system(systems[name], arguments.targets, Path(folder))


def time_system(system: System, count: int, folder: Path) -> None:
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
    return statistics.mean(measure(BARE_PYTHON, Path.cwd()).cpu_seconds for _ in range(50))


if __name__ == "__main__":
    main()
