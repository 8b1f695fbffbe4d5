"""The launcher: one target's link, from the build's command to a checked, ordered binary."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from linkorder.config import Config, Settings
from linkorder.elf.file import MAGIC
from linkorder.errors import LinkOrderError
from linkorder.link.command import LinkCommand
from linkorder.link.history import LastLink, Outcome, state_folder
from linkorder.link.lto import without_temporaries
from linkorder.link.plain import keep_symbols, run_plain
from linkorder.link.stage import Stage, open_stage
from linkorder.link.steps import Request, link_for_training, link_in_order
from linkorder.support import messages
from linkorder.support.files import has_content, map_file

if TYPE_CHECKING:
    from linkorder.link.probe import ProbeLink

TRAIN_LATER_VARIABLE = "LINKORDER_TRAIN_LATER"
PLAIN_VARIABLE = "LINKORDER_PLAIN"
RETRAIN_VARIABLE = "LINKORDER_RETRAIN"

_NOT_ELF = "its output isn't an ELF file"
_OWN_ORDER_OPTIONS = (
    "symbol-ordering-file",
    "section-ordering-file",
    "call-graph-ordering-file",
    "bp-startup-sort",
    "bp-compression-sort",
    "shuffle-sections",
    "reverse-sections",
)


class Link:
    def __init__(
        self,
        target: str,
        config: Config,
        settings: Settings,
        words: list[str],
        command: LinkCommand,
        state_root: Path,
        cross: bool,
    ) -> None:
        self.target, self.config, self.settings, self.cross = target, config, settings, cross
        self.words = words
        """The command exactly as the build gave it."""
        self.command = without_temporaries(command)
        self.output, self.strips = command.output, command.strips
        self.folder = state_folder(state_root, self.output.absolute())
        self.record = LastLink(
            target=target,
            config=str(config.path),
            output=os.path.abspath(self.output),
            command=list(self.command.words),
            folder=os.getcwd(),
            symbols=os.path.abspath(self.folder / "symbols" if self.strips else self.output),
            state_root=str(state_root),
            cross=cross,
        )


def run_link(link: Link) -> int:
    """Returns the exit status for the build."""
    try:
        reason = _reason_to_leave_alone(link)
        if reason is None:
            with open_stage(link.command) as stage:
                _link_ordered(link, stage)
    except Exception as error:  # Not even a fault of ours may break the build.
        return _fall_back(link, error)
    if reason is not None:
        return _link_plainly(link, reason)
    stage.show_messages()
    for warning in link.record.outcome.warnings:
        messages.warn(f"{link.target}: {warning}")
    messages.say(f"{link.target}: {link.record.outcome.summary()}")
    return 0


def _link_ordered(link: Link, stage: Stage) -> None:
    link.folder.mkdir(parents=True, exist_ok=True)
    probe = _train(link, stage) if _is_untrained(link) else None
    files = profile_files(link.config, link.target)
    request = Request(
        link.settings, files, link.config.path, link.folder, Path(link.record.symbols)
    )
    link.record.outcome = link_in_order(stage, request, probe)
    link.record.save()
    stage.publish()


def profile_files(config: Config, target: str, settings: Settings | None = None) -> list[Path]:
    """The files to order by. None means the objects' profile sections."""
    settings = settings or config.settings_for(target) or Settings()
    files = list(settings.files())
    missing = [path for path in files if not has_content(path)]
    if missing and missing[0].is_dir():
        raise LinkOrderError(f"{missing[0]} is a folder")
    if missing == files == [config.default_profile(target)]:
        return []
    if missing:
        raise LinkOrderError(f"{missing[0]} is missing or empty")
    return files


def _reason_to_leave_alone(link: Link) -> str | None:
    if link.settings.algorithm == "none" or os.environ.get(PLAIN_VARIABLE):
        return ""
    if sys.platform in ("darwin", "win32", "cygwin") and not link.cross:
        return _NOT_ELF
    for option in _OWN_ORDER_OPTIONS:
        if link.command.values_of(option):
            return f"the link has its own --{option}"
    if _is_untrained(link) and not link.cross:
        from linkorder.recorder.training import needs_other_targets

        if os.environ.get(TRAIN_LATER_VARIABLE):
            return ""
        if link.command.is_shared or needs_other_targets(link.settings):
            return "it has no profile yet; run `linkorder train`, then build again"
    return None


def _is_untrained(link: Link) -> bool:
    return link.settings.is_trained and not has_content(link.settings.profile[0])


def _train(link: Link, stage: Stage) -> "ProbeLink":
    from linkorder.recorder.training import train

    if link.cross:
        missing = link.settings.profile[0]
        raise LinkOrderError(f"{missing} is missing, and a cross build can't train")
    probe = link_for_training(stage, Path(link.record.symbols))
    # The program has to run from its own place. Dated 1970, no build takes it for finished.
    os.utime(stage.binary, (0, 0))
    stage.publish()
    profile = train(link.record, link.settings)
    # The link depends on the profile, so the profile must not look newer than the link.
    os.utime(profile, ns=(link.config.path.stat().st_mtime_ns,) * 2)
    return probe._replace(binary=link.output)


def _link_plainly(link: Link, reason: str) -> int:
    status = run_plain(link.words, link.output)
    if status == 0:
        _note_plain_link(link, reason)
        if reason:
            messages.say(f"{link.target}: {link.record.outcome.summary()}")
    return status


def _fall_back(link: Link, error: Exception) -> int:
    """The build's own command decides whether this is a real link error."""
    shutil.rmtree(link.folder / "copies", ignore_errors=True)  # The disk may be full.
    if status := run_plain(link.words, link.output):
        return status
    if not link.output.is_file() or map_file(link.output)[:4] != MAGIC:
        _note_plain_link(link, _NOT_ELF)
        messages.say(f"{link.target}: {link.record.outcome.summary()}")
        return 0
    is_expected = isinstance(error, LinkOrderError | OSError)
    reason = str(error) if is_expected else f"internal error: {error!r}"
    is_retraining = bool(link.settings.train and os.environ.get(RETRAIN_VARIABLE))
    if link.settings.on_error == "fail" and not is_retraining:
        link.output.unlink()
        raise LinkOrderError(f"{link.target}: {reason}") from error
    _note_plain_link(link, reason)
    messages.warn(f"{link.target}: {link.record.outcome.summary()}")
    return 0


def _note_plain_link(link: Link, reason: str) -> None:
    link.record.outcome = Outcome(reason=reason or "it was linked plainly")
    try:
        link.record.save()
        if link.strips and reason != _NOT_ELF:
            _keep_symbols(link)
    except OSError as error:
        if link.settings.train:
            messages.warn(f"{link.target}: can't note the link for `linkorder train`: {error}")


def _keep_symbols(link: Link) -> None:
    """Training a stripped program needs its twin with symbols."""
    Path(link.record.symbols).unlink(missing_ok=True)
    if link.settings.train:
        keep_symbols(link.command, Path(link.record.symbols))
