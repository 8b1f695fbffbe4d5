"""The settings of `linkorder.yaml`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from linkorder.errors import nearest
from linkorder.fields import setting
from linkorder.support.variant import Variant, find_configuration, is_debug


class Command(tuple[str, ...]):
    """A command's arguments. In the YAML: a list, or a string split as a shell would split it."""


@dataclass(frozen=True)
class Settings:
    """The keys under `defaults` and under each entry of `targets`."""

    algorithm: str = setting("auto", "The ordering algorithm, in any letter case.")
    options: dict[str, Any] = setting({}, "The algorithm's parameters.")
    profile: tuple[Path, ...] = setting(
        (),
        "One profile or several, in any supported format. Training writes the first. "
        "The default is `profiles/<target>.profile`. `{config}` and `{arch}` stand for the "
        "build's configuration and architecture.",
    )
    order: Path | None = setting(None, "The order list of the `user` algorithm.")
    train: tuple[Command, ...] = setting((), "Commands that give the target a typical workload.")
    server: Command | None = setting(
        None, "A command that runs while the `train` commands do, and is then sent SIGTERM."
    )
    ready: Command | None = setting(
        None, "A command that is repeated until it succeeds, to wait for `server`."
    )
    env: dict[str, str] = setting({}, "Variables to add to the commands' environment.")
    cwd: str | None = setting(
        None, "The folder that the commands run in. The default is the YAML's."
    )
    allow_failure: bool = setting(False, "Keep the recording when a `train` command fails.")
    timeout: float = setting(3600.0, "Seconds that each training command may take.", minimum=0.001)
    pgo: bool = setting(False, "Let `linkorder build` apply the compiler's own PGO first.")
    lto: bool = setting(False, "Let `linkorder build` apply ThinLTO, or GCC's LTO.")
    blocks: bool = setting(
        False, "Let `linkorder build` lay out the basic blocks of hot functions. It needs Clang."
    )
    configurations: tuple[str, ...] | None = setting(
        None,
        "The build configurations whose ordinary builds are ordered, in any letter case. "
        "The default is all but debug ones.",
    )
    on_error: Literal["warn", "fail"] = setting(
        "warn", "When a target can't be ordered: link it plainly and say so, or stop the build."
    )

    @property
    def is_trained(self) -> bool:
        """Whether the order comes from a profile that the `train` commands write."""
        return bool(self.train) and self.algorithm not in ("none", "user")

    def covers(self, configuration: str) -> bool:
        """Whether ordinary builds of this configuration are ordered."""
        if self.configurations is None:
            return not is_debug(configuration)
        return find_configuration(configuration, self.configurations) is not None

    def files(self) -> tuple[Path, ...]:
        """The profiles or the order file that the order comes from. They may not exist yet."""
        if self.algorithm == "none":
            return ()
        return (self.order,) if self.algorithm == "user" and self.order else self.profile


@dataclass(frozen=True)
class Config:
    """A loaded `linkorder.yaml`. An entry is a key under `targets`: a name or a glob."""

    path: Path
    """Absolute, as are the paths in the settings."""
    targets: dict[str, Settings] = field(default_factory=dict)
    """Each entry's settings, with the defaults filled in."""

    def entry_for(self, target: str) -> str | None:
        """The entry with the target's own name, or else the first glob that matches it."""
        if target in self.targets:
            return target
        return next((entry for entry in self.targets if fnmatchcase(target, entry)), None)

    def settings_for(self, target: str, variant: Variant | None = None) -> Settings | None:
        """The target's settings, with the paths of its profiles for one variant of the build."""
        entry = self.entry_for(target)
        if entry is None:
            return None
        settings = self.targets[entry]
        profiles = tuple(self._for_variant(path, variant or Variant()) for path in settings.profile)
        return replace(settings, profile=profiles or (self.default_profile(target),))

    def _for_variant(self, profile: Path, variant: Variant) -> Path:
        folder = self.path.parent  # Braces in its own name aren't placeholders.
        text = str(profile.relative_to(folder) if profile.is_relative_to(folder) else profile)
        text = text.replace("{arch}", variant.architecture)
        return folder / text.replace("{config}", variant.configuration)

    def default_profile(self, target: str) -> Path:
        return self.path.parent / "profiles" / f"{target}.profile"

    def unlinked_entries(self, linked: Iterable[str]) -> list[str]:
        """The entries that ask for an order, but apply to none of the `linked` targets."""
        used = set(map(self.entry_for, linked))
        return [
            entry
            for entry, settings in self.targets.items()
            if entry not in used and settings.algorithm != "none"
        ]

    def unmatched_entries(self, targets: list[str]) -> list[str]:
        """A message for each entry that matches none of a project's targets."""
        return [
            f"{self.path.name}: '{entry}' matches no target{nearest(entry, targets)}"
            for entry in self.targets
            if entry not in targets and not any(fnmatchcase(name, entry) for name in targets)
        ]
