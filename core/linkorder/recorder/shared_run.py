"""Records several targets in one run of the commands that they share.

Each command is recorded only for the targets that list it. A command that fails stops the training
of those targets, and the others go on.
"""

import os
import resource
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink
from linkorder.link.status import symbols_of
from linkorder.profile.model import FunctionId, Profile
from linkorder.recorder.processes import ProcessGroup
from linkorder.recorder.recording import (
    NothingRecorded,
    Recording,
    recorded_command,
    recorder_environment,
    recording,
)
from linkorder.recorder.sharing import merge_commands, merge_workloads
from linkorder.recorder.workload import Runner, Words, Workload, warn_of_allowed

_FILES_PER_RECORDING, _FILES_BESIDES = 8, 64


class Recorded(NamedTuple):
    profile: Profile
    added_by_command: list[list[FunctionId]]
    """If asked for: the functions that each command was the first to run.

    A server with a `ready` command comes first, with what it ran until it was ready.
    """


def allow_open_files(recordings: int) -> None:
    """The usual limit of 1,024 is too low for a suite that trains hundreds of targets."""
    needed = _FILES_PER_RECORDING * recordings + _FILES_BESIDES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, needed), hard), hard))


def record_together(
    links: Sequence[LastLink],
    workloads: Mapping[str, Workload],
    by_command: bool,
    may_repeat: bool = True,
) -> dict[str, Recorded | LinkOrderError]:
    """Returns, for each target of a sharing group, its recording or the reason why it has none."""
    results: dict[str, Recorded | LinkOrderError] = {}
    replaced = []
    with ExitStack() as cleanup:
        recordings = {}
        for link in links:
            try:
                own = recording(Path(link.output), symbols=symbols_of(link))
                recordings[link.target] = cleanup.enter_context(own)
            except LinkOrderError as error:
                results[link.target] = error
        if not recordings:
            return results
        run = _SharedRun(recordings, {name: workloads[name] for name in recordings}, by_command)
        results |= run.run()
        for link in links:
            if link.target in results:
                continue
            if may_repeat and recordings[link.target].has_lost_binary():
                replaced.append(link)
            else:
                results[link.target] = run.result_of(link.target)
    # A command such as `make check` has brought these up to date, and then run the new files.
    if replaced:
        results |= record_together(replaced, workloads, by_command, may_repeat=False)
    return results


class _SharedRun:
    def __init__(
        self, recordings: dict[str, Recording], workloads: dict[str, Workload], by_command: bool
    ) -> None:
        self._recordings, self._workloads, self._by_command = recordings, workloads, by_command
        self._merged = merge_workloads(workloads)
        self._last_output: dict[str, str] = {}
        self._reached: dict[str, list[list[FunctionId]]] = {target: [] for target in recordings}
        """For each target and each command that has ended, the functions that it added."""

    def run(self) -> dict[str, LinkOrderError]:
        """Runs all the commands, and returns the error of each target that failed."""
        errors: dict[str, LinkOrderError] = {}
        commands = merge_commands({name: own.commands for name, own in self._workloads.items()})
        try:
            with self._runner(list(self._recordings)).started() as group:
                for words, sharers in commands:
                    targets = [target for target in sharers if target not in errors]
                    failed = self._run_command(group, words, targets) if targets else {}
                    if len(errors) + len(failed) == len(self._recordings):
                        raise next(iter(failed.values()))  # The server adds its own output.
                    errors |= failed
        except LinkOrderError as error:
            return dict.fromkeys(self._recordings, error) | errors
        return errors

    def result_of(self, target: str) -> Recorded | LinkOrderError:
        try:
            profile = self._recordings[target].profile()
        except NothingRecorded as error:
            return NothingRecorded(f"{error}{self._last_output.get(target, '')}")
        except LinkOrderError as error:
            return error
        return Recorded(profile, self._reached[target])

    def _run_command(
        self, group: ProcessGroup, words: tuple[str, ...], targets: list[str]
    ) -> dict[str, LinkOrderError]:
        """Returns an error for each of `targets` that can't go on."""
        try:
            failure, output = self._runner(targets).run_command(group, words)
        except LinkOrderError as error:
            return dict.fromkeys(targets, error)
        self._last_output |= dict.fromkeys(targets, output)
        if not failure:
            return {}
        strict = [target for target in targets if words not in self._workloads[target].may_fail]
        if strict != targets:
            warn_of_allowed(failure)
        return dict.fromkeys(strict, LinkOrderError(failure + output))

    def _runner(self, targets: list[str]) -> Runner:
        """Returns a runner whose commands are recorded for these targets."""
        recordings = [self._recordings[target] for target in targets]

        def on_done(words: Words) -> None:
            for target, own in zip(targets, recordings, strict=True):
                own.end_command(words, is_expected_to_run=not self._merged.server)
                if self._by_command:
                    self._reached[target].append(own.newly_reached())

        timeout = max(self._workloads[target].timeout for target in targets)
        environment = recorder_environment(recordings, {**os.environ, **self._merged.variables()})
        launch = partial(recorded_command, recordings)
        return Runner(replace(self._merged, timeout=timeout), environment, launch, on_done)
