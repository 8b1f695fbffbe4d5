"""Runs the stages that are due, and builds the project with their flags.

A stage that fails follows `on_error`. With `warn` the build goes on, with the stage's last result
if there is one that suits the present compiler and linker.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from linkorder.build.flags import (
    Flags,
    StageFlags,
    save_flags,
    save_stage_failures,
    saved_flags,
    temporary_flags_file,
)
from linkorder.build.stages.blocks import Blocks
from linkorder.build.stages.lto import Lto
from linkorder.build.stages.pgo import Pgo
from linkorder.build.stages.stage import Build, MeasuringStage, Stage, digest_of
from linkorder.errors import ConfigError, LinkOrderError, TrainingError
from linkorder.link.history import read_history
from linkorder.link.launcher import RETRAIN_VARIABLE, TRAIN_LATER_VARIABLE
from linkorder.link.status import TEMPORARY, status_of
from linkorder.recorder.permission import TRAINING_IS_OFF, is_training_allowed
from linkorder.support import messages
from linkorder.support.files import remove

STAGES: tuple[type[Stage], ...] = (Pgo, Lto, Blocks)
"""In the order in which they run. Each works on the code that those before it produce."""

TRAIN_LATER = {TRAIN_LATER_VARIABLE: "1"}
"""Keeps links from training, which waits until everything that it may need has been built."""


class Result(NamedTuple):
    flags: Flags
    """What the project has been built with."""
    repeated: list[str]
    """The stages that ran."""
    training_failed: bool


def build_with_stages(build: Build, *, retrain: bool) -> Result:
    """Builds the project, whether or not it has stages. With `retrain`, every stage is due."""
    try:
        result = _Sequence(build, retrain).run()
    finally:
        _delete_temporary_binaries(build.project.build)
    if not build.project.is_partial:  # Otherwise other targets may still be instrumented.
        temporary_flags_file(build.project.build).unlink(missing_ok=True)
    for kind in STAGES:
        if kind.setting not in result.flags:
            remove(kind(build).folder)
    return result


class _Sequence:
    def __init__(self, build: Build, retrain: bool) -> None:
        self._build, self._retrain, self._folder = build, retrain, build.project.build
        self._configured: Flags | None = saved_flags(self._folder)
        """The flags that the build system has been given. None stands for temporary ones."""
        self._last: Flags = {}
        """The results of earlier runs that can still be used."""
        self._failures: dict[str, str] = {}
        self._training_failed = False

    def run(self) -> Result:
        # A build of a few targets keeps the results that the others use.
        kept = saved_flags(self._folder) if self._build.project.is_partial else {}
        stages = [
            stage
            for kind in STAGES
            if (stage := kind(self._build)).is_wanted() or kind.setting in kept
        ]
        save_stage_failures(self._folder, {})
        self._check(stages)
        save_flags(self._folder, self._last)
        if result := self._build_with_new_results(stages):
            return result
        self._build_with(self._last, is_new=False)
        return Result(self._last, [], self._training_failed)

    def _build_with_new_results(self, stages: list[Stage]) -> Result | None:
        """None if no stage has a new result, or if the project doesn't build with them."""
        repeated: list[Stage] = []
        flags: Flags = {}
        with self._allowing_failure(repeated), ExitStack() as running:
            for stage in stages:
                own = self._last.get(stage.setting)
                if stage.setting not in self._failures and self._is_due(stage, flags):
                    with self._allowing_failure([stage]):
                        own = self._run_stage(stage, flags, running)
                        repeated.append(stage)
                if own:
                    flags[stage.setting] = own
            if repeated:
                messages.say(f"building with {_listed(list(flags))}")
                self._build_with(flags, is_new=True)
                return Result(flags, [stage.setting for stage in repeated], self._training_failed)
        return None

    def _check(self, stages: list[Stage]) -> None:
        """Finds the results that are still usable, and the stages that can't run."""
        saved = saved_flags(self._folder)
        due: list[str] = []
        for stage in stages:
            with self._allowing_failure([stage]):
                earlier, own = dict(self._last), saved.get(stage.setting)
                if own and own.result and digest_of(Path(own.result)) != own.digest:
                    remove(Path(own.result))  # It is damaged, and its name may be used again.
                elif own and own.tools == stage.tools():
                    self._last[stage.setting] = own
                if not self._may_run(stage):
                    if stage.entries and stage.setting not in self._last:
                        stage.say(f"left out, because {TRAINING_IS_OFF}")
                # A stage that runs may change the inputs of all that follow it.
                elif due or self._is_due(stage, earlier):
                    stage.check()
                    due.append(stage.setting)
        if len(due) > 1:
            messages.say(f"stages to run: {_listed(due)}")

    def _may_run(self, stage: Stage) -> bool:
        is_forbidden = isinstance(stage, MeasuringStage) and not is_training_allowed()
        return bool(stage.entries) and not is_forbidden

    def _is_due(self, stage: Stage, earlier: Flags) -> bool:
        if not self._may_run(stage):
            return False
        last = self._last.get(stage.setting)
        if self._retrain or not last:
            return True
        # Under `--target`, keep the whole project's result even if its inputs have changed.
        return not self._build.project.is_partial and last.inputs != _inputs_digest(stage, earlier)

    def _run_stage(self, stage: Stage, earlier: Flags, running: ExitStack) -> StageFlags:
        if isinstance(stage, MeasuringStage):
            self._configured = None
        own = running.enter_context(stage.run(earlier))
        own = replace(
            own,
            digest=digest_of(Path(own.result)) if own.result else "",
            tools=stage.tools(),
            inputs=_inputs_digest(stage, earlier),
        )
        # Saved at once, so that it isn't lost if a later stage is interrupted.
        save_flags(self._folder, self._last | earlier | {stage.setting: own})
        return own

    def _build_with(self, flags: Flags, *, is_new: bool) -> None:
        adapter, project = self._build.adapter, self._build.project
        save_flags(self._folder, flags)
        if flags != self._configured:
            self._configured = flags
            adapter.configure(project)
        environment: Mapping[str, str] = TRAIN_LATER
        if is_new or self._retrain:  # A profile that no longer fits is about to be replaced.
            environment = TRAIN_LATER | {RETRAIN_VARIABLE: "1"}
        adapter.build(project, environment)

    @contextmanager
    def _allowing_failure(self, stages: list[Stage]) -> Iterator[None]:
        """Blames an error on `stages`, and raises it again or warns, as their `on_error` says."""
        try:
            yield
        except LinkOrderError as error:
            if isinstance(error, ConfigError | _Stop) or not stages:
                raise
            self._failures |= {stage.setting: str(error) for stage in stages}
            save_stage_failures(self._folder, self._failures)
            names = _listed([stage.setting for stage in stages])
            entries = [settings for stage in stages for settings in stage.entries.values()]
            if any(settings.on_error == "fail" for settings in entries):
                raise _Stop(f"{names}: {error}") from error
            messages.trace(error)
            has_last = all(stage.setting in self._last for stage in stages)
            how = f"with the last result of {names}" if has_last else f"without {names}"
            messages.warn(f"building {how}: {error}")
            self._training_failed |= isinstance(error, TrainingError)


class _Stop(LinkOrderError):
    """A stage has failed under `on_error: fail`."""


def _inputs_digest(stage: Stage, earlier: Flags) -> str:
    return hashlib.sha256(ascii(stage.inputs(earlier)).encode()).hexdigest()


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _delete_temporary_binaries(build: Path) -> None:
    """They would be linked again anyway. Deleted, they can't be run or copied by mistake."""
    for link in read_history(build):
        if link.outcome.reason == TEMPORARY and status_of(link).reason == TEMPORARY:
            os.unlink(link.output)
