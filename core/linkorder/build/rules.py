"""What an adapter installs in a build: flags, a launcher and dependencies for each target."""

import os
import re
import shlex
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from linkorder import __version__
from linkorder.build.flags import PgoFlags
from linkorder.config import Settings, load_config
from linkorder.link.history import STATE_FOLDER
from linkorder.recorder.training import other_targets
from linkorder.support import messages
from linkorder.support.files import encode, write_atomically

SELF_COMMAND = (sys.executable, str(Path(__file__).parent.with_name("launch.py")))
"""Runs this linkorder, whatever the working folder and PATH."""
COMPILE_FLAGS = ("-ffunction-sections",)
"""For the C and C++ of an ordered target, and of the static and object libraries that it links."""
TRAIN_TARGET = "linkorder-train"
NOT_ELF = "this platform doesn't use ELF, so the build goes on unordered"


@dataclass(frozen=True)
class TargetRules:
    """A target whose link goes through the launcher."""

    name: str
    settings: Settings
    launcher: tuple[str, ...]
    """Goes before the link command."""
    inputs: tuple[Path, ...]
    """The link depends on these and on our version. Profiles and order files may not exist yet."""
    folder: Path
    """For the target's own files in the build tree. Its name needs no quoting."""

    @property
    def ordered(self) -> bool:
        return self.settings.algorithm != "none"

    def write_script(self) -> Path:
        """The launcher as one executable file, which changes only with it or with our version."""
        script = self.folder / "link"
        write_if_changed(
            script,
            f'#!/bin/sh\n# linkorder {__version__}\nexec {shlex.join(self.launcher)} "$@"\n',
            executable=True,
        )
        return script

    def write_placeholder(self) -> None:
        """Create the profile that training will write, empty, so that a build can depend on it."""
        if self.settings.is_trained:
            profile = self.settings.profile[0]
            try:
                if not profile.exists():
                    profile.parent.mkdir(parents=True, exist_ok=True)
                    profile.touch()
            except OSError as error:
                messages.warn(f"{self.name}: can't create {profile}: {error.strerror}")

    def write_aliases(self, suffix: str = "") -> list[Path]:
        """Aliases of the inputs that exist."""
        return [write_alias(path, self.folder, suffix) for path in self.inputs if path.exists()]

    def write_dependencies(self, suffix: str = "") -> list[Path]:
        """Every file for the link to depend on: the script, the aliases, and a list of those."""
        aliases = self.write_aliases(suffix)
        # Losing a dependency, or gaining an old one, is no reason for a build tool to relink.
        listing = self.folder / f"inputs{suffix}"
        write_if_changed(listing, "".join(f"{alias.name}\n" for alias in aliases))
        return [self.write_script(), listing, *aliases]


class BuildRules:
    """One `linkorder.yaml` applied to one build folder."""

    def __init__(self, config: Path, build: Path, *, cross: bool = False) -> None:
        self.config = load_config(config)
        self.build = Path(os.path.abspath(build))
        self.state = self.build / STATE_FOLDER
        self.cross = cross
        entries = self.config.targets.values()
        self.wants_pgo = any(settings.pgo for settings in entries)
        self.pgo = PgoFlags.load(self.build) if self.wants_pgo else PgoFlags()
        self.named_in_commands = {name for settings in entries for name in other_targets(settings)}

    def target(self, name: str) -> TargetRules | None:
        """None for a target to leave alone."""
        config, settings = self.config.path, self.config.settings_for(name)
        if settings is None:
            if name not in self.named_in_commands:
                return None
            # Training finds `{target:NAME}` through the record that the launcher leaves.
            config, settings = self.state / "unordered.yaml", Settings(algorithm="none")
            write_if_changed(config, 'targets:\n  "*":\n    algorithm: none\n')
        options = [f"--config={config}", f"--target={name}", f"--state-dir={self.state}"]
        return TargetRules(
            name,
            settings,
            launcher=(*SELF_COMMAND, "link", *options, *["--cross"] * self.cross, "--"),
            inputs=(config, *settings.files()),
            folder=self.state / "targets" / _plain_name(name, name),
        )

    def config_alias(self) -> Path:
        return write_alias(self.config.path, self.state)

    def training_needs(self, target: TargetRules) -> bool:
        return bool(target.settings.train) or target.name in self.named_in_commands

    def train_command(self) -> tuple[str, ...]:
        """What the build's `linkorder-train` target runs, once the programs are built."""
        return (*SELF_COMMAND, "train", "-B", str(self.build))

    def report_unmatched(self, targets: Collection[str], archives: Collection[str] = ()) -> None:
        """Warn of the entries that match none of the linked `targets`."""
        for entry in self.config.targets:
            if entry in archives and entry not in targets:
                messages.warn(
                    f"{self.config.path.name}: '{entry}' isn't linked on its own; "
                    "give the entry to a program or shared library that uses it"
                )
        named_archives = [name for name in archives if name in self.config.targets]
        for message in self.config.unmatched_entries([*targets, *named_archives]):
            messages.warn(message)


def installation_files() -> list[Path]:
    """Files that change or vanish when another linkorder is installed: configure again then."""
    # An installer may keep old modification times, but the metadata's path holds the version.
    return [Path(__file__).parent.parent / "__init__.py", *installed_files("METADATA")]


def installed_files(pattern: str) -> list[Path]:
    """The files that were installed with linkorder, and whose paths end in `pattern`."""
    from importlib.metadata import files

    found = [file.locate() for file in files("linkorder") or () if file.match(pattern)]
    return [Path(os.path.abspath(path)) for path in found if os.path.exists(path)]


def write_if_changed(path: Path, text: str, *, executable: bool = False) -> None:
    """Leave the modification time alone unless the text differs."""
    if not path.is_file() or path.read_bytes() != encode(text):
        write_atomically(path, text)
    if executable and not os.access(path, os.X_OK):
        path.chmod(0o755)


def write_alias(path: Path, folder: Path, suffix: str = "") -> Path:
    """A symbolic link to `path`, under a name that any build file can hold."""
    alias = folder / f"{_plain_name(path.name, str(path))}{suffix}"
    if not alias.is_symlink():
        folder.mkdir(parents=True, exist_ok=True)
        alias.symlink_to(path)
    return alias


def _plain_name(name: str, identity: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:64]}-{zlib.crc32(encode(identity)):08x}"
