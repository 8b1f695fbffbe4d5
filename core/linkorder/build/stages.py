"""`linkorder build`, stage by stage."""

import os
import shlex

from linkorder.build.adapter import Adapter, Project
from linkorder.build.flags import flags_file
from linkorder.build.pgo import apply_pgo
from linkorder.build.targets import BEFORE_RETRAINING, TRAIN_LATER, linked_targets
from linkorder.config import Config, Settings, load_config
from linkorder.errors import ConfigError, LinkOrderError
from linkorder.recorder.training import train_targets
from linkorder.support import messages
from linkorder.support.files import has_content


def build_project(adapter: Adapter, project: Project, *, retrain: bool = False) -> None:
    config = load_config(project.config)
    toolchain = adapter.configure(project)
    if not toolchain.elf:
        adapter.build(project, {})
        return
    if not apply_pgo(adapter, project, config, toolchain, retrain=retrain):
        adapter.build(project, BEFORE_RETRAINING if retrain else TRAIN_LATER)
    if not toolchain.cross and _train(project, config, retrain):
        adapter.build(project, TRAIN_LATER)
    _summarise(adapter, project, config)


def _train(project: Project, config: Config, retrain: bool) -> bool:
    """False if there was nothing to train."""
    waiting = [
        (record.target, settings.on_error)
        for record, settings in linked_targets(project, config)
        if settings.is_trained and (retrain or not _has_profile(project, settings))
    ]
    if required := [name for name, on_error in waiting if on_error == "fail"]:
        train_targets(project.build, required)
    if optional := [name for name, on_error in waiting if on_error == "warn"]:
        try:
            train_targets(project.build, optional)
        except ConfigError:
            raise
        except LinkOrderError as error:
            messages.warn(str(error))
    return bool(waiting)


def _has_profile(project: Project, settings: Settings) -> bool:
    profile, flags = settings.profile[0], flags_file(project.build)
    if not has_content(profile):
        return False
    # PGO inlines and splits functions, so an earlier recording is of another program.
    return not (settings.pgo and flags.exists() and profile.stat().st_mtime < flags.stat().st_mtime)


def _summarise(adapter: Adapter, project: Project, config: Config) -> None:
    targets = linked_targets(project, config)
    records = [record for record, settings in targets if settings.algorithm != "none"]
    ordered = sum(record.outcome.ordered for record in records)
    messages.say(f"{ordered} of {messages.count(len(records), 'target')} ordered")
    for record in records:
        messages.say(f"  {record.target}: {record.outcome.summary()}")
    for entry in config.unlinked_entries(record.target for record, _ in targets):
        messages.say(f"  {entry}: the build linked no target for this entry")
    if ordered:
        if advice := adapter.advice(project):
            messages.say(advice)
        messages.say(f"next: linkorder report -B {shlex.quote(os.path.relpath(project.build))}")
