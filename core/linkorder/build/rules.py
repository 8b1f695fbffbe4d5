"""Decides what linkorder.yaml changes in a build: flags, launchers and dependencies.

An adapter describes its build as a `graph.Graph`, passes that to `BuildRules.changes`, and makes
the changes in its build system's own way.
"""

import os
import re
import shlex
import sys
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from linkorder import __version__
from linkorder.build.flags import flag_sources
from linkorder.build.graph import Graph, target_names
from linkorder.build.platforms import Platform
from linkorder.build.stages.assignment import Assignment, assign_flags
from linkorder.config import Settings, load_config
from linkorder.link.history import STATE_FOLDER, create_state_root
from linkorder.link.stamp import reconfigure_trigger, stamp_text
from linkorder.recorder.placeholders import other_targets
from linkorder.support import messages
from linkorder.support.files import decode, encode, write_atomically

SELF_COMMAND = (sys.executable, str(Path(__file__).parent.with_name("launch.py")))
"""Runs this installation of linkorder, whatever the working folder and PATH are."""
TRAIN_TARGET = "linkorder-train"
NOT_ELF = "this platform doesn't use ELF, so the build goes on unordered"


@dataclass(frozen=True)
class TargetRules:
    """A target whose link goes through the launcher."""

    name: str
    settings: Settings
    options: list[str]
    """The options of `linkorder link`."""
    inputs: tuple[Path, ...]
    """The YAML, then the profiles or the order file, which may not exist yet."""
    folder: Path
    """Holds the files below. Its path inside the build folder needs no quoting."""

    @property
    def ordered(self) -> bool:
        return self.settings.algorithm != "none"

    @property
    def script(self) -> Path:
        """The program to put before the link command. The link also depends on it."""
        return self.folder / "link"

    @property
    def stamp(self) -> Path:
        """A file for the link to depend on in place of `inputs`. See `link/stamp.py`."""
        return self.folder / "inputs"

    def write_files(self) -> None:
        command = shlex.join([*SELF_COMMAND, "link", *self.options, f"--stamp={self.stamp}", "--"])
        # The version is there so that an upgrade changes the file, which causes a relink.
        write_script(self.script, f'# linkorder {__version__}\nexec {command} "$@"')
        write_if_changed(self.stamp, stamp_text(self.inputs))


@dataclass(frozen=True)
class Changes:
    """What an adapter has to change. Nodes are given by their keys in the graph."""

    targets: dict[str, TargetRules]
    """The links that go through the launcher. Their files have been written."""
    flags: Assignment
    training_needs: list[str]
    """The links that training needs, even if the build leaves them out by default."""
    watched: list[Path]
    """Configure again when one of these files changes or vanishes."""
    awaited: list[Path]
    """Configure again when one of these files appears."""


class BuildRules:
    """One `linkorder.yaml` applied to one build folder."""

    def __init__(self, config: Path, build: Path) -> None:
        self.config = load_config(config)
        self.build = Path(os.path.abspath(build))
        self.state = self.build / STATE_FOLDER
        entries = self.config.targets.values()
        self._named_in_commands = {name for entry in entries for name in other_targets(entry)}
        self._request = self.state / "requested-configuration"
        self._requested = decode(self._request.read_bytes()) if self._request.exists() else ""

    def request(self, configuration: str) -> bool:
        """Order this configuration in this folder from now on, even if the YAML leaves it out.

        That is what `linkorder build` asks for. Returns True if the build has to configure again.
        """
        is_covered = all(entry.covers(configuration) for entry in self.config.targets.values())
        before, self._requested = self._requested, "" if is_covered else configuration
        if self._requested != before:
            write_atomically(self._request, self._requested)
        return self._requested != before

    def changes(self, graph: Graph, own: Collection[str] | None = None) -> Changes:
        """`own` has the keys of the nodes that the YAML is for. By default it is for them all."""
        targets = {}
        for key, name in target_names(_subgraph(graph, own)).items():
            if target := self.target(name, graph[key].platform):
                create_state_root(self.state)
                target.write_files()
                targets[key] = target

        inputs = {self.config.path, *_installation_files()}
        inputs.update(path for target in targets.values() for path in target.inputs)
        if targets:
            inputs.add(reconfigure_trigger(self.state))
        inputs.update(flag_sources(self.build))
        return Changes(
            targets,
            assign_flags(self.build, graph, {key: one.settings for key, one in targets.items()}),
            training_needs=[
                key
                for key, target in targets.items()
                if target.settings.train or target.name in self._named_in_commands
            ],
            watched=sorted(path for path in inputs if path.exists()),
            awaited=sorted(path for path in inputs if not path.exists()),
        )

    def target(self, name: str, platform: Platform) -> TargetRules | None:
        """The rules for one link, or None if it is to be left alone."""
        configuration, architecture = platform.variant
        config, settings = self.config.path, self.config.settings_for(name, platform.variant)
        if settings is None and name not in self._named_in_commands:
            return None
        entries = [settings] if settings else self.config.targets.values()
        if not platform.elf or not any(self._orders(entry, configuration) for entry in entries):
            return None
        if settings is None:
            # It isn't ordered, but training looks `{target:NAME}` up in the link history, which
            # only the launcher writes.
            config, settings = self.state / "unordered.yaml", Settings(algorithm="none")
            write_if_changed(config, 'targets:\n  "*":\n    algorithm: none\n')
        options = [f"--config={config}", f"--target={name}", f"--state-dir={self.state}"]
        options += [f"--configuration={configuration}", f"--arch={architecture}"]
        if platform.cross:
            options += ["--cross", f"--emulator={shlex.join(platform.emulator)}"]
        folder = self._folder_of(name) / _plain_name("link", shlex.join(options))
        return TargetRules(name, settings, options, (config, *settings.files()), folder)

    def relink_all_but(self, names: Iterable[str]) -> None:
        """Make the next build link every other target that goes through the launcher."""
        spared = set(map(self._folder_of, names))
        for script in self.state.glob("targets/*/*/link"):
            if script.parent.parent not in spared:
                script.touch()

    def report_mistakes(self, graph: Graph, own: Collection[str] | None = None) -> None:
        """Tell the user of the entries that can have no effect on this build."""
        graph = _subgraph(graph, own)
        names = target_names(graph)
        linked = list(names.values())
        archives = {node.name for node in graph.values() if node.kind == "archive"}
        misplaced = [entry for entry in self.config.targets if entry in archives - set(linked)]
        for entry in misplaced:
            messages.warn(
                f"{self.config.path.name}: '{entry}' isn't linked on its own; "
                "give the entry to a program or shared library that uses it"
            )
        for message in self.config.unmatched_entries(linked + misplaced):
            messages.warn(message)
        if any(not graph[key].platform.elf and self.config.entry_for(names[key]) for key in names):
            messages.say(NOT_ELF)
        elif names and self.config.targets:
            configurations = sorted({graph[key].platform.variant.configuration for key in names})
            pairs = product(self.config.targets.values(), configurations)
            if not any(self._orders(entry, configuration) for entry, configuration in pairs):
                messages.say(
                    f"ordinary {configurations[0]} builds are left unordered; "
                    f"`configurations` in {self.config.path.name} can change that"
                )

    def write_train_script(self) -> Path:
        """The program that the build's `linkorder-train` target runs once all else is built.

        Its arguments go to `linkorder train`.
        """
        command = shlex.join([*SELF_COMMAND, "train", "-B", str(self.build)])
        targets = shlex.quote(str(self.state / "targets"))
        # The folder is missing if no link has a launcher, as in a debug build.
        write_script(self.state / "train", f'test ! -d {targets} || exec {command} "$@"')
        return self.state / "train"

    def write_aliases(self, paths: Iterable[Path]) -> list[Path]:
        """Symbolic links to `paths`, under names that need no quoting in any build file."""
        create_state_root(self.state)
        aliases = []
        for path in paths:
            aliases.append(self.state / _plain_name(path.name, str(path)))
            if not aliases[-1].is_symlink():
                aliases[-1].symlink_to(path)
        return aliases

    def _orders(self, settings: Settings, configuration: str) -> bool:
        return settings.covers(configuration) or configuration == self._requested

    def _folder_of(self, target: str) -> Path:
        return self.state / "targets" / _plain_name(target, target)


def installed_files(pattern: str) -> list[Path]:
    """The files that were installed with linkorder, and whose paths end in `pattern`."""
    from importlib.metadata import files

    found = [file.locate() for file in files("linkorder") or () if file.match(pattern)]
    return [Path(os.path.abspath(path)) for path in found if os.path.exists(path)]


def write_if_changed(path: Path, text: str) -> None:
    """Write the file unless it has this text already, so that nothing is rebuilt for it."""
    if not path.is_file() or path.read_bytes() != encode(text):
        write_atomically(path, text)


def write_script(path: Path, commands: str) -> None:
    write_if_changed(path, f"#!/bin/sh\n{commands}\n")
    if not os.access(path, os.X_OK):
        path.chmod(0o755)


def _subgraph(graph: Graph, keys: Collection[str] | None) -> Graph:
    return graph if keys is None else {key: graph[key] for key in keys}


def _installation_files() -> list[Path]:
    """Files that change or vanish when another version of linkorder is installed."""
    # An installer may keep old modification times, but the metadata's path holds the version.
    return [Path(__file__).parent.parent / "__init__.py", *installed_files("METADATA")]


def _plain_name(name: str, identity: str) -> str:
    """A file name that resembles `name`, needs no quoting, and differs for each `identity`."""
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:64]}-{zlib.crc32(encode(identity)):08x}"
