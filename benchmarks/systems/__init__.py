"""The build systems' parts of projects.py and many_targets.py: one module each, with a `SYSTEM`."""

import argparse
import pkgutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class RealProject:
    """A project that we didn't write."""

    name: str
    fetch: Callable[[Path], None]
    """Creates the source folder that it is given."""
    build: Callable[[Path, Path, Path], list[Path]]
    """Given the source folder, the build folder and the YAML, builds; returns what it ordered."""
    config: str
    """The YAML. `@SOURCE@` stands for the source folder."""
    check: Callable[[Path, Path], None]
    """Given the source and build folders, raises an exception unless the project works."""


@dataclass(frozen=True)
class System:
    projects: Sequence[RealProject]
    project_files: Callable[[list[str], bool], dict[str, str]]
    """Build files for programs of these names, each from NAME.c, opted in or not."""
    configure: Callable[[Path, Path], list[str]]
    """The command for a source and a build folder. It runs in the source folder."""
    build: Callable[[Path, Path], list[str]]
    """Likewise, with one job. The programs end up directly in the build folder."""


def parse_with_names(
    parser: argparse.ArgumentParser, metavar: str, known: Collection[str]
) -> argparse.Namespace:
    """Adds `names`: any of `known`, and by default all. Python 3.10's `choices` can't say that."""
    parser.add_argument("names", nargs="*", default=known, metavar=metavar, help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := set(arguments.names).difference(known):
        parser.error(f"unknown {metavar.lower()} {unknown.pop()}")
    return arguments


def load_systems() -> dict[str, System]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: import_module(f"{__name__}.{name}").SYSTEM for name in names}
