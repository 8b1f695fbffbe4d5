"""`linkorder build`, step by step."""

import os
import shlex
import shutil

from linkorder.build.adapter import Adapter, Project
from linkorder.build.flags import saved_flags, stage_failures
from linkorder.build.recordings import Recordings
from linkorder.build.rules import BuildRules
from linkorder.build.stages.sequence import TRAIN_LATER, build_with_stages
from linkorder.build.stages.stage import Build
from linkorder.config import Config
from linkorder.errors import ConfigError, LinkOrderError, TrainingError
from linkorder.link.history import HISTORY_FILE, Outcome, read_link
from linkorder.link.launcher import PLAIN_VARIABLE
from linkorder.link.status import REPLACED, has_kept_symbols, linked_targets, status_of
from linkorder.recorder.training import train_targets
from linkorder.support import messages


def build_project(adapter: Adapter, project: Project, *, retrain: bool = False) -> None:
    """Raises if training fails or nothing gets ordered, even where the build has gone on."""
    rules = BuildRules(project.config, project.build)
    _relink_what_is_not_ordered(rules)
    build = Build(adapter, project, rules.config, adapter.configure(project))
    if not build.toolchain.elf:
        adapter.build(project, {})
        return
    stages = build_with_stages(build, retrain=retrain)
    recordings = Recordings(project.build, stages)
    has_trained = build.toolchain.cross or _train_and_relink(build, recordings, retrain)
    statuses = _summarise(build)
    if stages.training_failed or not has_trained:
        raise TrainingError("training failed; its message is above")
    if not os.environ.get(PLAIN_VARIABLE):
        _check_ordered(build.config, statuses)
    if any(status.ordered for status in statuses.values()):
        _name_next_step(build)


def _relink_what_is_not_ordered(rules: BuildRules) -> None:
    """To the build system these links are up to date, whatever kept them from being ordered."""
    good, bad = set(), set()
    for path in rules.state.glob(f"*/{HISTORY_FILE}"):
        link = read_link(path)
        if link and os.path.exists(link.output):
            status, settings = status_of(link), rules.config.settings_for(link.target)
            is_left_alone = settings is None or settings.algorithm == "none"
            is_whole = status.ordered and has_kept_symbols(link)
            if is_whole or (is_left_alone and status.reason != REPLACED):
                good.add(link.target)
                continue
            bad.add(link.target)
        shutil.rmtree(path.parent)
    rules.relink_all_but(good - bad)


def _train_and_relink(build: Build, recordings: Recordings, retrain: bool) -> bool:
    """Trains the targets that need it. False if that fails for one with `on_error: warn`."""
    waiting = {
        link.target: settings
        for link, settings in linked_targets(build.project.build, build.config)
        if settings.is_trained and (retrain or recordings.is_due(link.target, settings))
    }
    if not waiting:
        return True
    succeeded = True
    for on_error in ("fail", "warn"):
        group = {name: own for name, own in waiting.items() if own.on_error == on_error}
        try:
            if group:
                with recordings.noting(group.values()):
                    train_targets(build.project.build, list(group))
        except LinkOrderError as error:
            if on_error == "fail" or isinstance(error, ConfigError):
                raise
            messages.warn(str(error))
            succeeded = False
    build.adapter.build(build.project, TRAIN_LATER)
    return succeeded


def _summarise(build: Build) -> dict[str, Outcome]:
    """Prints the status of each target, and returns those of the ones to be ordered."""
    targets = linked_targets(build.project.build, build.config)
    statuses = {link.target: status_of(link) for link, own in targets if own.algorithm != "none"}
    ordered = sum(status.ordered for status in statuses.values())
    messages.say(f"{ordered} of {messages.count(len(statuses), 'target')} ordered")
    for target, status in statuses.items():
        messages.say(f"  {target}: {status.summary().splitlines()[0]}")
    for entry in build.config.unlinked_entries(link.target for link, _ in targets):
        messages.say(f"  {entry}: the build linked no target for this entry")
    failures = stage_failures(build.project.build)
    if applied := [name for name in saved_flags(build.project.build) if name not in failures]:
        messages.say(f"  built with {', '.join(applied)}")
    for name, failure in failures.items():
        messages.say(f"  {name} failed: {failure.splitlines()[0]}")
    return statuses


def _check_ordered(config: Config, statuses: dict[str, Outcome]) -> None:
    for target, status in statuses.items():
        settings = config.settings_for(target)
        if not status.ordered and settings and settings.on_error == "fail":
            raise LinkOrderError(f"{target}: {status.reason}")
    has_entries = any(settings.algorithm != "none" for settings in config.targets.values())
    if has_entries and not any(status.ordered for status in statuses.values()):
        raise LinkOrderError("no target was ordered")


def _name_next_step(build: Build) -> None:
    if advice := build.adapter.advice(build.project):
        messages.say(advice)
    messages.say(f"next: linkorder report -B {shlex.quote(os.path.relpath(build.project.build))}")
