"""Runs the targets' `train` commands under the recorder, and writes their profiles."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkorder.config import Settings
from linkorder.errors import LinkOrderError, TrainingError
from linkorder.link.history import LastLink, choose_links, read_history
from linkorder.link.status import with_settings
from linkorder.profile.store import save_profile
from linkorder.recorder import libtool
from linkorder.recorder.permission import (
    TRAINING_IS_OFF,
    check_same_variant,
    is_training_allowed,
    variant_labels,
)
from linkorder.recorder.placeholders import workload_of
from linkorder.recorder.processes import WORKLOAD_VARIABLE
from linkorder.recorder.provenance import command_labels
from linkorder.recorder.sharing import sharing_groups
from linkorder.support import messages

if TYPE_CHECKING:
    from linkorder.recorder.shared_run import Recorded

_LOCK_FILE = "training.lock"


class Trainee(NamedTuple):
    """A target to train."""

    link: LastLink
    settings: Settings


def train(link: LastLink, settings: Settings, others: Sequence[LastLink] = ()) -> Path:
    """Records one target's workload into its first profile. A failure keeps the old profile."""
    [(_, error)] = _train_each([Trainee(link, settings)], others)
    if error:
        raise error
    return settings.profile[0]


def train_targets(build: Path, names: Sequence[str]) -> list[Path]:
    """Trains the named targets under `build`, or all that have `train` commands.

    A target that fails doesn't keep the others from training.
    """
    if not is_training_allowed():
        raise LinkOrderError(TRAINING_IS_OFF)
    links = read_history(build)
    trainees = choose_trainees(build, links, names)
    failures = {}
    with messages.progress(f"training {', '.join(link.target for link, _ in trainees)}"):
        for (link, settings), error in _train_each(trainees, links):
            link.note_training(str(error) if error else None)
            if error:
                failures[link.target] = f"training failed: {error}"
            else:
                messages.say(f"{link.target}: trained; wrote {settings.profile[0]}")
    if failures:
        raise TrainingError("\n".join(describe_problems(failures)))
    return [settings.profile[0] for _, settings in trainees]


def describe_problems(problems: Mapping[str, str]) -> list[str]:
    """Puts the targets' names before their problems. One that several share is told only once."""
    targets_with: dict[str, list[str]] = {}
    for target, problem in problems.items():
        targets_with.setdefault(problem, []).append(target)
    return [f"{', '.join(targets)}: {problem}" for problem, targets in targets_with.items()]


def _train_each(
    trainees: Sequence[Trainee], others: Sequence[LastLink]
) -> Iterator[tuple[Trainee, LinkOrderError | None]]:
    """Yields each target once its profile has been written, or else with the reason."""
    from linkorder.recorder.recording import check_replaceable, describe

    permitted = []
    for trainee in trainees:
        try:
            check_replaceable(trainee.settings.profile[0])
            check_same_variant(trainee.link, trainee.settings.profile[0])
            permitted.append(trainee)
        except LinkOrderError as error:
            yield trainee, error
    for trainee, recorded in record_each(permitted, others):
        if isinstance(recorded, LinkOrderError):
            yield trainee, recorded
            continue
        recorded.profile.labels |= variant_labels(trainee.link) | command_labels(trainee.settings)
        save_profile(trainee.settings.profile[0], recorded.profile)
        messages.detail(f"{trainee.link.target}: recorded {describe(recorded.profile)}")
        yield trainee, None


def record_each(
    trainees: Sequence[Trainee], others: Sequence[LastLink], *, by_command: bool = False
) -> Iterator[tuple[Trainee, "Recorded | LinkOrderError"]]:
    """Yields each target with its recording, or with the reason why it has none."""
    from linkorder.recorder.shared_run import allow_open_files, record_together

    by_name = {trainee.link.target: trainee for trainee in trainees}
    workloads = {}
    for name, trainee in by_name.items():
        try:
            if is_being_trained(trainee.link):
                raise LinkOrderError(f"{name} is being trained already")
            workloads[name] = workload_of(trainee.link, trainee.settings, others)
        except LinkOrderError as error:
            yield trainee, error
    for names in sharing_groups(workloads):
        links = [by_name[name].link for name in names]
        allow_open_files(len(links))
        with ExitStack() as held:
            for link in links:
                held.enter_context(_training_lock(link))
                held.enter_context(libtool.early_wrapper(Path(link.output)))
            results = record_together(links, workloads, by_command)
        for name in names:
            yield by_name[name], results[name]


def is_inside_workload() -> bool:
    """Whether a workload's command started this process. Training again might never end."""
    return WORKLOAD_VARIABLE in os.environ


def is_being_trained(link: LastLink) -> bool:
    """Whether another process is recording this output now, whatever became of the environment."""
    import fcntl  # Windows has none, and its builds import this module.

    try:
        with open(link.state_folder / _LOCK_FILE, "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def _training_lock(link: LastLink) -> Iterator[None]:
    import fcntl

    link.state_folder.mkdir(parents=True, exist_ok=True)
    with open(link.state_folder / _LOCK_FILE, "wb") as file:
        # This lock ends with our process. A child would inherit one from `flock`, and could
        # keep it after we are killed.
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


def choose_trainees(build: Path, links: Sequence[LastLink], names: Sequence[str]) -> list[Trainee]:
    """The targets to train. One that the user named is trained even if it needs no profile."""
    chosen = choose_links(build, links, names)
    trainees = [
        Trainee(link, settings)
        for link, settings in with_settings(chosen)
        if (settings.train if names else settings.is_trained)
    ]
    trainable = {trainee.link.target for trainee in trainees}
    for link in chosen if names else ():
        if link.target not in trainable:
            raise LinkOrderError(f"{link.target} has no `train` commands in {link.config}")
    if not trainees:
        raise LinkOrderError("no ordered target has `train` commands")
    return trainees
