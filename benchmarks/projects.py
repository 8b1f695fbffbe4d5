"""Builds other people's projects, unmodified, and checks that they are ordered and still work.

    python benchmarks/projects.py FOLDER [PROJECT...]

FOLDER gets each project's source, NAME-build and NAME-config. A second run reuses them.
"""

import argparse
import subprocess
import time
from pathlib import Path

from linkorder.build.plan import write_if_changed
from linkorder.profile.store import load_profile
from systems import RealProject, load_systems

PAGE = 4096


def main() -> None:
    projects = {one.name: one for system in load_systems().values() for one in system.projects}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="PROJECT", help=", ".join(projects))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - projects.keys():
        parser.error(f"unknown project {unknown.pop()}")
    for name in arguments.names or projects:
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
    """By `nm` alone: the functions that training ran must fill the stretch that they lie in."""
    listing = subprocess.check_output(["nm", "-S", "--defined-only", binary], text=True)
    rows = [row for line in listing.splitlines() if len(row := line.split()) == 4]
    code = [(int(at, 16), int(size, 16), name) for at, size, kind, name in rows if kind in "tTwW"]
    profiles = [hot_names(path) for path in config.parent.glob("profiles/*.profile")]
    hot = max(profiles, key=lambda names: sum(name in names for _, _, name in code))
    places = sorted({(at, size) for at, size, name in code if name in hot})
    pages = {page for at, size in places for page in range(at // PAGE, (at + size) // PAGE + 1)}
    least = sum(size for _, size in places) / PAGE
    print(
        f"  {binary.name}: {len(places):,} of {len(code):,} functions ran in training; "
        f"they lie on {len(pages):,} pages and would fill {least:,.0f}"
    )
    if len(pages) > 1.15 * least + 4:
        raise SystemExit(f"{binary} isn't ordered")


def hot_names(profile: Path) -> set[str]:
    return {function.name for function in load_profile(profile).functions}


if __name__ == "__main__":
    main()
