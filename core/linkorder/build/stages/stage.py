"""What a stage implements, and the build that it works on."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from linkorder.build.adapter import Adapter, Project, Toolchain
from linkorder.build.compilers import Compiler, linker_choice
from linkorder.build.flags import Flags, StageFlags, stages_folder, temporary_flags
from linkorder.config import Config, Settings
from linkorder.errors import LinkOrderError, TrainingError
from linkorder.link.history import LastLink, read_history
from linkorder.link.launcher import TEMPORARY_VARIABLE
from linkorder.link.status import linked_targets
from linkorder.recorder.placeholders import workload_of
from linkorder.recorder.provenance import commands_digest
from linkorder.recorder.sharing import merge_workloads, sharing_groups
from linkorder.recorder.workload import Runner, Workload
from linkorder.support import messages
from linkorder.support.files import encode


@dataclass(frozen=True)
class Build:
    """A project that has been configured."""

    adapter: Adapter
    project: Project
    config: Config
    toolchain: Toolchain

    @cached_property
    def compiler(self) -> Compiler:
        return self.adapter.identify_compiler(self.toolchain)

    @property
    def linker(self) -> str:
        """The flags that choose the linker, if there are any."""
        return " ".join(linker_choice(self.toolchain.link_flags))

    @property
    def optimisation_levels(self) -> list[str]:
        return sorted({flag for flag in self.toolchain.flags if flag.startswith("-O")})


class Stage(ABC):
    setting: ClassVar[str]
    """The setting that asks for the stage. Messages use it as the stage's name."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.folder = stages_folder(build.project.build) / self.setting
        self.entries = {
            entry: settings
            for entry, settings in build.config.targets.items()
            if getattr(settings, self.setting)
        }

    def is_wanted(self) -> bool:
        return bool(self.entries)

    @abstractmethod
    def check(self) -> None:
        """Raises quickly if the stage can't succeed. All checks come before the first build."""

    def tools(self) -> str:
        """Names the tools that the stage's flags would be for."""
        return self.build.compiler.version

    @abstractmethod
    def inputs(self, earlier: Flags) -> object:
        """Plain values that change whenever the stage has to be repeated with the same tools.

        `earlier` has the flags of the stages before this one. The source code is never an input,
        because a result stays safe to use after an edit.
        """

    @abstractmethod
    def run(self, earlier: Flags) -> AbstractContextManager[StageFlags]:
        """Does the stage's work, and gives its flags. The project is then built inside the context.

        Files of the last result must stay until the context ends without an error.
        """

    def say(self, step: str) -> None:
        messages.say(f"{self.setting}: {step}")


class MeasuringStage(Stage):
    """A stage that builds the targets with temporary flags, and runs their `train` commands."""

    def check(self) -> None:
        if not self.build.toolchain.platform.can_run:
            raise LinkOrderError("a cross build can't run its targets")
        if not any(settings.train for settings in self.entries.values()):
            raise LinkOrderError(f"no entry with `{self.setting}: true` has `train` commands")

    def inputs(self, earlier: Flags) -> object:
        commands = {entry: commands_digest(settings) for entry, settings in self.entries.items()}
        return self.build.optimisation_levels, sorted(commands.items())

    @contextmanager
    def temporary_build(self, flags: Flags) -> Iterator[Mapping[str, str]]:
        """Builds with flags that must not ship.

        Yields the variables for the `train` commands, which may run the build tool again.
        """
        adapter, project = self.build.adapter, self.build.project
        with temporary_flags(project.build, flags) as path:
            environment = {TEMPORARY_VARIABLE: str(path)}
            adapter.configure(project)
            adapter.build(project, environment)
            yield environment

    def targets(self) -> list[tuple[LastLink, Settings]]:
        """The linked targets that have the stage's setting."""
        linked = linked_targets(self.build.project.build, self.build.config)
        return [(link, settings) for link, settings in linked if getattr(settings, self.setting)]

    def workloads(self) -> list[Workload]:
        """The targets' commands. Those that several targets share are listed once."""
        others = read_history(self.build.project.build)
        workloads = {
            link.target: workload_of(link, settings, others)
            for link, settings in self.targets()
            if settings.train
        }
        if not workloads:
            raise LinkOrderError(
                f"the build linked no target with `{self.setting}: true` and `train` commands"
            )
        groups = sharing_groups(workloads)
        return [merge_workloads({name: workloads[name] for name in names}) for names in groups]


def run_training(runner: Runner) -> None:
    try:
        runner.run()
    except LinkOrderError as error:
        raise TrainingError(f"training failed: {error}") from error


def digest_of(path: Path) -> str:
    """A digest of a file's content, or of the names and contents of a folder's files."""
    digest = hashlib.sha256()
    for file in files_in(path):
        digest.update(encode(f"{file.relative_to(path)}\0") + file.read_bytes())
    return digest.hexdigest()[:16]


def files_in(path: Path) -> list[Path]:
    """The files under a folder, or the file itself."""
    return [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*")))
