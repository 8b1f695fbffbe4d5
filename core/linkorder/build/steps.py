"""`linkorder build`, step by step."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace

from linkorder.build.adapter import Adapter, Project
from linkorder.build.baseline import remember_project
from linkorder.build.flags import saved_flags, stage_failures
from linkorder.build.recordings import Recordings
from linkorder.build.rules import BuildRules
from linkorder.build.selection import choose_configuration, choose_goals, narrow_config
from linkorder.build.stages.sequence import TRAIN_LATER, build_with_stages
from linkorder.build.stages.stage import Build
from linkorder.errors import ConfigError, LinkOrderError, TrainingError, UsageError
from linkorder.link.history import (
    CONFIGURATION_VARIABLE,
    HISTORY_FILE,
    Outcome,
    create_state_root,
    read_link,
)
from linkorder.link.launcher import PLAIN_VARIABLE
from linkorder.link.status import REPLACED, has_kept_symbols, linked_targets, status_of
from linkorder.recorder.permission import (
    TRAINING_IS_OFF,
    is_training_allowed,
    warn_of_debug_profile,
)
from linkorder.recorder.training import train_targets
from linkorder.support import messages
from linkorder.support.files import has_content
from linkorder.support.variant import is_debug


def build_project(
    adapter: Adapter, project: Project, targets: Sequence[str] = (), *, retrain: bool = False
) -> None:
    """Builds `targets`, or else the whole project.

    Raises if training fails or nothing gets ordered, even where the build has gone on.
    """
    if not is_training_allowed() and retrain:
        raise UsageError(f"--retrain can't work, because {TRAINING_IS_OFF}")
    rules = BuildRules(project.config, project.build)
    if not rules.config.targets:
        raise ConfigError(f"{project.config} has no entry under `targets`")
    create_state_root(rules.state)
    _relink_what_is_not_ordered(rules)
    build = _configure(adapter, project, rules, targets)
    if not build.toolchain.platform.elf:
        adapter.build(build.project, {})
        return
    stages = build_with_stages(build, retrain=retrain)
    remember_project(adapter, build.project)
    recordings = Recordings(project.build, stages)
    can_train = is_training_allowed() and build.toolchain.platform.can_run
    has_trained = not can_train or _train_and_relink(build, recordings, retrain)
    statuses = _summarise(build)
    if stages.training_failed or not has_trained:
        raise TrainingError("training failed; its message is above")
    if not os.environ.get(PLAIN_VARIABLE):
        _check_ordered(build, statuses)
    if any(status.ordered for status in statuses.values()):
        _name_next_step(build)


def _configure(
    adapter: Adapter, project: Project, rules: BuildRules, targets: Sequence[str]
) -> Build:
    """Configures the project, and settles which configuration and targets to build."""
    toolchain = adapter.configure(project)
    configuration = choose_configuration(project, rules.config, toolchain)
    if len(toolchain.configurations) > 1:
        os.environ[CONFIGURATION_VARIABLE] = configuration
    if is_debug(configuration):
        messages.warn(f"ordering {configuration} as asked, though only a release build gains much")
    if rules.request(configuration):
        toolchain = adapter.configure(project)
    config = narrow_config(rules.config, toolchain, targets)
    goals = choose_goals(config, toolchain, targets)
    project = replace(project, configuration=configuration, goals=goals, is_partial=bool(targets))
    return Build(adapter, project, config, toolchain)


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
    targets = linked_targets(build.project.build, build.config)
    waiting = {
        link.target: settings
        for link, settings in targets
        if settings.is_trained and (retrain or recordings.is_due(link.target, settings))
    }
    if not waiting:
        return True
    succeeded = True
    try:
        with recordings.noting(waiting.values()):
            train_targets(build.project.build, list(waiting))
    except TrainingError as error:
        for link, settings in targets:
            if link.target in waiting and settings.on_error == "fail" and link.training_failure():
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
    for link, settings in targets:
        warn_of_debug_profile(link, settings)
    return statuses


def _check_ordered(build: Build, statuses: dict[str, Outcome]) -> None:
    config = build.config
    if not is_training_allowed():  # Only the targets that have a profile are to be ordered.
        targets = linked_targets(build.project.build, config)
        expected = {link.target: own for link, own in targets if any(map(has_content, own.files()))}
        config = replace(config, targets=expected)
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
    words = ["linkorder", "report", "-B", os.path.relpath(build.project.build)]
    if len(build.toolchain.configurations) > 1:
        words += ["--configuration", build.project.configuration]
    messages.say(f"next: {shlex.join(words)}")
