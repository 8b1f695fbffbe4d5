"""`linkorder build`, stage by stage."""

import os
import shlex
from collections.abc import Collection

from linkorder import messages, state
from linkorder.build.adapter import Adapter, Project
from linkorder.config import Config, Settings, load_config
from linkorder.errors import ConfigError, LinkOrderError

# Programs are trained once everything that they may need is built.
TRAIN_LATER = {"LINKORDER_TRAIN_LATER": "1"}


def build_project(adapter: Adapter, project: Project, *, retrain: bool = False) -> None:
    config = load_config(project.config)
    toolchain = adapter.configure(project)
    adapter.build(project, TRAIN_LATER)
    if not toolchain.elf:
        return
    if not toolchain.cross and _train(project, config, config.targets if retrain else ()):
        adapter.build(project, TRAIN_LATER)
    _summarise(project, config)


def linked_targets(
    project: Project, config: Config
) -> dict[str, tuple[state.LinkRecord, Settings]]:
    """The newest link of each target that has an entry."""
    return {
        record.target: (record, settings)
        for record in reversed(state.find_records(project.build))
        if record.config == str(config.path) and (settings := config.settings_for(record.target))
    }


def _train(project: Project, config: Config, again: Collection[str]) -> bool:
    """Train the targets that have no profile, or an entry in `again`. True if any was trained."""
    from linkorder import training

    trained = False
    for name, (_, settings) in sorted(linked_targets(project, config).items()):
        if not settings.train or settings.algorithm in ("none", "user"):
            continue
        profile = settings.profile[0]
        if profile.is_file() and profile.stat().st_size and config.entry_for(name) not in again:
            continue
        try:
            training.train_targets(project.build, [name])
            trained = True
        except LinkOrderError as error:
            if settings.on_error == "fail" or isinstance(error, ConfigError):
                raise
            messages.warn(str(error))
    return trained


def _summarise(project: Project, config: Config) -> None:
    targets = {
        name: record.outcome
        for name, (record, settings) in sorted(linked_targets(project, config).items())
        if settings.algorithm != "none"
    }
    ordered = sum(outcome.ordered for outcome in targets.values())
    messages.say(f"{ordered} of {messages.count(len(targets), 'target')} ordered")
    for name, outcome in targets.items():
        messages.say(f"  {name}: {outcome.summary()}")
    if ordered:
        messages.say(f"next: linkorder report -B {shlex.quote(os.path.relpath(project.build))}")
