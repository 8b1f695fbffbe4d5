"""Chooses the configuration and the targets that one `linkorder build` builds."""

from collections.abc import Sequence
from dataclasses import replace

from linkorder.build.adapter import Project, Toolchain
from linkorder.config import Config
from linkorder.errors import UsageError, nearest
from linkorder.recorder.placeholders import other_targets
from linkorder.support.variant import find_configuration, is_debug


def choose_configuration(project: Project, config: Config, toolchain: Toolchain) -> str:
    """The one that the user asked for, or else that the YAML lists first, or else the first that
    isn't for debugging."""
    available = toolchain.configurations
    if project.configuration:
        if found := find_configuration(project.configuration, available):
            return found
        raise UsageError(
            f"the build has no configuration '{project.configuration}', only {', '.join(available)}"
        )
    for settings in config.targets.values():
        for listed in settings.configurations or ():
            if found := find_configuration(listed, available):
                return found
    return min(available, key=is_debug)


def narrow_config(config: Config, toolchain: Toolchain, names: Sequence[str]) -> Config:
    """`config` with entries only for the targets that the user named, if they named any."""
    entries = {}
    for name in names:
        if name not in toolchain.targets:
            raise UsageError(
                f"the project links no target '{name}'{nearest(name, toolchain.targets)}"
            )
        if entry := config.entry_for(name):
            entries[name] = config.targets[entry]
    return replace(config, targets=entries) if names else config


def choose_goals(config: Config, toolchain: Toolchain, names: Sequence[str]) -> tuple[str, ...]:
    """The keys of the named targets, and of all that the `train` commands need.

    A glob may match many targets that the project leaves out of its default build on purpose, so
    a target is built for its own training only if it has an entry of its own.
    """
    wanted = set(names)
    for entry, settings in config.targets.items():
        if settings.train:
            wanted |= {entry, *other_targets(settings)}
    return tuple(key for name in sorted(wanted) for key in toolchain.targets.get(name, ()))
