"""Builds other people's projects, unmodified, and checks that they are ordered and still work.

    python benchmarks/projects.py FOLDER [PROJECT...]

FOLDER gets each project's source, NAME-build and NAME-config. A second run reuses them.
"""

import argparse
import subprocess
import time
from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from linkorder.build.rules import write_if_changed
from linkorder.profile.store import load_profile
from systems import RealProject, load_systems, parse_with_names

LEAST_TOGETHER = 0.8  # Start-up code and prebuilt objects can't always move.


def main() -> None:
    projects = {one.name: one for system in load_systems().values() for one in system.projects}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parse_with_names(parser, "PROJECT", projects)
    for name in arguments.names:
        run_project(projects[name], arguments.folder.resolve())


def run_project(project: RealProject, folder: Path) -> None:
    source, build = folder / project.name, folder / f"{project.name}-build"
    config = folder / f"{project.name}-config/linkorder.yaml"
    if not source.exists():
        project.fetch(source)
    text = project.config.replace("@SOURCE@", str(source))
    write_if_changed(config, text)
    start = time.monotonic()
    binaries = project.build(source, build, config)
    print(f"{project.name}: built in {time.monotonic() - start:.0f} s")
    project.check(source, build)
    for binary in binaries:
        check_order(binary, config)


def check_order(binary: Path, config: Path) -> None:
    """By `nm` alone: the functions that training ran must lie together."""
    listing = subprocess.check_output(["nm", "-n", "--defined-only", binary], text=True)
    rows = [line.split(maxsplit=2) for line in listing.splitlines()]
    code = [(address, name) for address, kind, name in rows if kind in "tTwW"]
    profiles = [hot_names(path) for path in config.parent.glob("profiles/*.profile")]
    hot = max(profiles, key=lambda names: sum(name in names for _, name in code))
    # A name that several static functions share doesn't say which of them ran.
    uses = Counter(name for _, name in code)
    ran = [
        any(name in hot for _, name in aliases)
        for _, aliases in groupby((row for row in code if uses[row[1]] == 1), itemgetter(0))
    ]
    longest = max(sum(stretch) for _, stretch in groupby(ran))
    print(
        f"  {binary.name}: {sum(ran):,} of {len(ran):,} functions ran in training, "
        f"and {longest:,} of them lie in one unbroken stretch"
    )
    if not longest or longest < LEAST_TOGETHER * sum(ran):
        raise SystemExit(f"{binary} isn't ordered")


def hot_names(profile: Path) -> set[str]:
    return {function.name for function in load_profile(profile).functions}


if __name__ == "__main__":
    main()
