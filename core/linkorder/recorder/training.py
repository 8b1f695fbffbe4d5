"""Runs a target's `train` commands, and writes its profile."""

import fcntl
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.errors import ConfigError, LinkOrderError, nearest
from linkorder.link.history import LastLink, choose_links, read_history
from linkorder.link.status import symbols_of
from linkorder.profile.model import Profile
from linkorder.profile.store import save_profile
from linkorder.recorder import libtool
from linkorder.recorder.processes import WORKLOAD_VARIABLE
from linkorder.recorder.sampling import Sampling
from linkorder.recorder.workload import Runner, Words, Workload
from linkorder.support import messages

PLACEHOLDER = re.compile(r"\{(target|target_dir|build|python|target:[^{}]+)\}")
_OTHER_TARGET = "target:"
_LOCK_FILE = "training.lock"


def train(
    link: LastLink,
    settings: Settings,
    others: Sequence[LastLink] = (),
    sampling: Sampling | None = None,
) -> Path:
    """Record the target's workload into its first profile. A failure keeps the old one."""
    from linkorder.recorder.recording import check_replaceable, describe

    path = settings.profile[0]
    check_replaceable(path)
    if is_being_trained(link):
        raise LinkOrderError(f"{link.target} is being trained already")
    workload = workload_of(link, settings, others)
    with _training_lock(link), libtool.early_wrapper(Path(link.output)):
        profile = _record(link, workload, sampling)
    save_profile(path, profile)
    messages.detail(f"{link.target}: recorded {describe(profile)}")
    return path


def _record(
    link: LastLink, workload: Workload, sampling: Sampling | None, may_repeat: bool = True
) -> Profile:
    from linkorder.recorder import recording as recorder

    with recorder.recording(Path(link.output), symbols=symbols_of(link), sampling=sampling) as own:

        def on_done(words: Words) -> None:
            own.end_command(words, is_expected_to_run=not workload.server)

        environment = recorder.recorder_environment([own], {**os.environ, **workload.environment})
        launch = partial(recorder.recorded_command, [own])
        output = Runner(workload, environment, launch, on_done).run()
        if not (may_repeat and own.has_lost_binary()):
            try:
                return own.profile()
            except recorder.NothingRecorded as error:
                raise recorder.NothingRecorded(f"{error}{output}") from None
    # A command such as `make check` has brought the target up to date, and then run the new one.
    return _record(link, workload, sampling, may_repeat=False)


def is_inside_workload() -> bool:
    """Whether a workload's command started this process. Training again might never end."""
    return WORKLOAD_VARIABLE in os.environ


def is_being_trained(link: LastLink) -> bool:
    """Whether some process is recording this output now, whatever became of the environment."""
    try:
        with open(link.state_folder / _LOCK_FILE, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def _training_lock(link: LastLink) -> Iterator[None]:
    link.state_folder.mkdir(parents=True, exist_ok=True)
    with open(link.state_folder / _LOCK_FILE, "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_workload(
    link: LastLink, settings: Settings, others: Sequence[LastLink], env: Mapping[str, str]
) -> None:
    """Run what `train` runs, without the recorder, and with `env` added to the environment."""
    Runner(workload_of(link, settings, others), env).run()


def train_targets(build: Path, names: Sequence[str]) -> list[Path]:
    """Train the named targets under `build`, or all that have `train` commands.

    A target that fails doesn't keep the others from training.
    """
    links = read_history(build)
    profiles, failures = [], []
    for link, settings in _trainable(choose_links(build, links, names), bool(names)):
        try:
            with messages.progress(f"training {link.target}"):
                profiles.append(train(link, settings, links))
        except ConfigError:
            raise
        except LinkOrderError as error:
            link.note_training(str(error))
            failures.append(f"{link.target}: training failed: {error}")
        else:
            link.note_training(None)
            messages.say(f"{link.target}: trained; wrote {profiles[-1]}")
    if failures:
        raise LinkOrderError("\n".join(failures))
    return profiles


def needs_other_targets(settings: Settings) -> bool:
    """True if training has to wait for the rest of the build."""
    return "build" in _placeholders(settings) or bool(other_targets(settings))


def other_targets(settings: Settings) -> set[str]:
    """The targets that the commands name as `{target:NAME}`."""
    named = (name for name in _placeholders(settings) if name.startswith(_OTHER_TARGET))
    return {name.removeprefix(_OTHER_TARGET) for name in named}


def _placeholders(settings: Settings) -> set[str]:
    commands = (*settings.train, settings.server or (), settings.ready or ())
    return {name for words in commands for word in words for name in PLACEHOLDER.findall(word)}


def _trainable(links: Sequence[LastLink], named: bool) -> list[tuple[LastLink, Settings]]:
    """The links to train. A target that the user named is trained even if it needs no profile."""
    config_at = cache(load_config)
    found = []
    for link in links:
        settings = config_at(Path(link.config)).settings_for(link.target)
        if settings and (settings.train if named else settings.is_trained):
            found.append((link, settings))
        elif named:
            raise LinkOrderError(f"{link.target} has no `train` commands in {link.config}")
    if not found:
        raise LinkOrderError("no ordered target has `train` commands")
    return found


def workload_of(link: LastLink, settings: Settings, others: Sequence[LastLink]) -> Workload:
    """The target's commands, with their placeholders filled in."""
    if link.cross:
        raise LinkOrderError(
            f"{link.target} is built for another machine, so it can't run here; "
            "`linkorder record` profiles it there, and `linkorder report` predicts its gain"
        )
    values = {
        "target": link.output,
        "target_dir": str(Path(link.output).parent),
        "build": str(Path(link.state_root).parent),
        "python": sys.executable,
    }

    def value_of(match: re.Match[str]) -> str:
        return values.get(match[1]) or _output_of(
            match[1].removeprefix(_OTHER_TARGET), link, others
        )

    def expand(words: Sequence[str] | None) -> list[str]:
        return [PLACEHOLDER.sub(value_of, word) for word in words or ()]

    hosts = [other for other in others if other.target in other_targets(settings)]
    return Workload(
        folder=Path(link.config).parent,
        commands=list(map(expand, settings.train)),
        server=expand(settings.server),
        ready=expand(settings.ready),
        timeout=settings.timeout,
        environment=libtool.library_path([link, *hosts]),
    )


def _output_of(name: str, link: LastLink, others: Sequence[LastLink]) -> str:
    """The output of the target `name`.

    A multi-config build has several. The one whose path is most like `link`'s is meant.
    """
    candidates = [other.output for other in (link, *others) if other.target == name]
    if not candidates:
        hint = nearest(name, (other.target for other in others))
        raise LinkOrderError(f"{{target:{name}}} names no target that has been linked{hint}")
    folders = set(Path(link.output).parent.parts)
    return max(candidates, key=lambda output: len(folders & set(Path(output).parent.parts)))
