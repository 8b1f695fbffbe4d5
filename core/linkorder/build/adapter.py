"""What `linkorder build` and `linkorder init` need from a build system.

A package registers an instance of `Adapter` in the `linkorder.adapters` entry-point group.
Every adapter is imported just to ask whether a project is its own, so it must be cheap to import.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkorder.build.compilers import Compiler, identify
from linkorder.build.graph import Graph
from linkorder.build.platforms import Platform
from linkorder.errors import LinkOrderError, UsageError, nearest
from linkorder.support import messages
from linkorder.support.variant import NO_CONFIGURATION

ENTRY_POINT_GROUP = "linkorder.adapters"


@dataclass(frozen=True)
class Project:
    """One run of `linkorder build`. Paths are absolute."""

    source: Path
    build: Path
    config: Path
    arguments: tuple[str, ...] = ()
    """The user's arguments for the configure step."""
    jobs: int = 1
    configuration: str = ""
    """The configuration to build. Until the first configure step, it is empty unless the user has
    named one. A new build folder is then made a release one, if nothing else chooses."""
    goals: tuple[str, ...] = ()
    """Targets to build besides the default ones, by their keys in `Toolchain.targets`."""
    is_partial: bool = False
    """Build only the goals, and not the default targets."""


@dataclass(frozen=True)
class Toolchain:
    """The compilers and flags that the configure step chose."""

    compilers: tuple[tuple[str, ...], ...] = ()
    """The command of each C and C++ compiler that the project uses."""
    flags: tuple[str, ...] = ()
    """Every compile flag that any target has. It may include linkorder's own."""
    platform: Platform = field(default_factory=Platform)
    link_flags: tuple[str, ...] = ()
    """Every flag that any link has. The stages look here for the choice of linker."""
    configurations: tuple[str, ...] = (NO_CONFIGURATION,)
    """Those that the build folder can build, with the best one to train first."""
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The keys of the linked targets, as `graph.keys_by_name` gives them."""


@dataclass(frozen=True)
class Test:
    """A test as the build system would run it, with the real paths of its files."""

    command: tuple[str, ...]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    may_fail: bool = False
    """The test may pass, or be skipped, with an exit status other than 0."""
    loads: tuple[Path, ...] = ()
    """Targets that it loads without naming them, as Python does with extension modules."""


@dataclass(frozen=True)
class Inventory:
    """A project's targets and tests, from which `linkorder init` drafts the YAML."""

    graph: Graph
    """Its inputs show which shared libraries each program loads."""
    build: Path
    outputs: Mapping[str, Path] = field(default_factory=dict)
    """The file of each linked node, by its key."""
    tests: list[Test] = field(default_factory=list)
    """Those that can run by themselves, once the targets in their commands are built."""
    installed: Collection[str] = ()
    """The keys of the targets that the project installs, if the build system says."""


@dataclass(frozen=True)
class Query:
    """An option of `linkorder` that prints a value and exits."""

    help: str
    value: str


class Adapter(ABC):
    name: str
    project_files: tuple[str, ...]
    """A source folder with one of these is a project of this build system."""
    rank: int = 0
    """In a project with several build systems, the adapter with the highest rank is used."""
    stores_arguments: bool = False
    """Whether the build folder remembers the configure arguments, so they needn't be repeated."""
    queries: Mapping[str, Query] = {}
    """Options to add to `linkorder` itself, by their names, such as `--folder`."""
    commands: Mapping[str, str] = {}
    """Hidden commands for the adapter's own use. Each names a module like those in cli/."""

    def detects(self, source: Path) -> bool:
        return any((source / name).is_file() for name in self.project_files)

    def claims(self, build: Path, arguments: tuple[str, ...]) -> bool:
        """Whether the build folder or the arguments are clearly this build system's."""
        return False

    def default_build(self, source: Path, arguments: tuple[str, ...]) -> Path:
        return source / "build"

    def default_jobs(self) -> int:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def identify_compiler(self, toolchain: Toolchain) -> Compiler:
        """The compiler that the stages of `linkorder build` get their flags from."""
        return identify(toolchain.compilers)

    def advice(self, project: Project) -> str | None:
        """A line to print after an ordered build, if the user has to know something."""
        return None

    @abstractmethod
    def configure(self, project: Project) -> Toolchain:
        """Configure the build with the changes that `rules.BuildRules` asks for.

        This has to work whether or not the project has opted in. It is called again whenever the
        rules' flags change. If nothing has changed, it must leave nothing to rebuild.
        """

    @abstractmethod
    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        """Build what `project` says. The variables in `environment` have to reach the launcher."""

    @abstractmethod
    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        """List the targets and tests without printing anything.

        `source` is a copy of the project, and `scratch` is an empty folder.
        """


def load_adapters() -> list[Adapter]:
    from importlib.metadata import entry_points

    adapters: list[Adapter] = [point.load() for point in entry_points(group=ENTRY_POINT_GROUP)]
    return sorted(adapters, key=lambda adapter: (-adapter.rank, adapter.name))


def find_adapter(
    source: Path,
    build: Path | None = None,
    arguments: tuple[str, ...] = (),
    name: str | None = None,
) -> Adapter:
    """The adapter for the project in `source`; the one called `name`, if given."""
    adapters = load_adapters()
    if name is not None:
        by_name = {adapter.name.lower(): adapter for adapter in adapters}
        if name.lower() not in by_name:
            raise UsageError(f"unknown build system '{name}'{nearest(name, by_name)}")
        adapters = [by_name[name.lower()]]
    if not os.path.isdir(source):
        raise UsageError(f"{source} is not a folder")
    found = [adapter for adapter in adapters if adapter.detects(source)]
    if not found:
        files = ", ".join(file for adapter in adapters for file in adapter.project_files)
        raise LinkOrderError(
            f"{source} has none of {files}; other builds can call `linkorder link` themselves"
        )
    claiming = [
        one for one in found if one.claims(build or one.default_build(source, ()), arguments)
    ]
    if len(found) > 1 and not claiming:
        messages.say(f"using {found[0].name}; the project also has {found[1].name} files")
    return (claiming or found)[0]
