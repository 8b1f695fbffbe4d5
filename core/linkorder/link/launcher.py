"""The launcher runs in place of a target's link command, and leaves the ordered binary.

`run_link` holds the steps. Whenever they can't order the target, the build's own command runs
unchanged, so linkorder never breaks a build that would have worked.
"""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from linkorder.config import Config, Settings
from linkorder.elf.file import is_elf
from linkorder.errors import LinkOrderError, TrainingError
from linkorder.link.command import LinkCommand
from linkorder.link.history import LastLink, Outcome, create_state_root, state_folder
from linkorder.link.lto import without_temporaries
from linkorder.link.plain import run_plain
from linkorder.link.staging import Staging, open_staging
from linkorder.link.stamp import note_training
from linkorder.link.status import TEMPORARY, code_digest_of
from linkorder.link.steps import Request, link_for_training, link_in_order
from linkorder.link.symbols import copy_symbols, link_with_symbols
from linkorder.support import messages
from linkorder.support.files import check_not_an_input, has_content
from linkorder.support.variant import Variant

if TYPE_CHECKING:
    from linkorder.link.probe import ProbeLink

TRAIN_LATER_VARIABLE = "LINKORDER_TRAIN_LATER"
PLAIN_VARIABLE = "LINKORDER_PLAIN"
RETRAIN_VARIABLE = "LINKORDER_RETRAIN"
TEMPORARY_VARIABLE = "LINKORDER_TEMPORARY_FLAGS"
"""Set while `linkorder build` makes a binary only to measure it. It names the file of the flags."""

_NOT_ELF = "its output isn't an ELF file"
_ALGORITHM_NONE = "it has `algorithm: none`"
_PLAIN = f"it was linked under {PLAIN_VARIABLE}"
_TRAINED_LATER = "it was linked before it had a profile"
_NO_PROFILE_YET = "it has no profile yet; run `linkorder train`, then build again"
_UNSURPRISING = (_ALGORITHM_NONE, _PLAIN, _TRAINED_LATER, TEMPORARY)
"""Reasons for a plain link that the user or `linkorder build` asked for. They aren't printed."""

_OWN_ORDER_OPTIONS = (
    "symbol-ordering-file",
    "section-ordering-file",
    "call-graph-ordering-file",
    "bp-startup-sort",
    "bp-compression-sort",
    "shuffle-sections",
    "reverse-sections",
)


@dataclass(frozen=True)
class Link:
    """One link that the build has asked for."""

    target: str
    config: Config
    settings: Settings
    words: list[str]
    """The command exactly as the build gave it."""
    command: LinkCommand
    """The same with response files expanded, and without names that differ on every run."""
    state_root: Path
    variant: Variant
    cross: bool
    emulator: list[str]
    stamp: Path | None

    @cached_property
    def output(self) -> Path:
        return self.command.output

    @cached_property
    def folder(self) -> Path:
        """For this output's own files."""
        return state_folder(self.state_root, self.output.absolute())

    @property
    def symbols(self) -> Path:
        """A copy of the binary with its symbol table, which the link or a later step may strip."""
        return self.folder / "symbols"

    @cached_property
    def history(self) -> LastLink:
        """What the link history will say of this link, still without its outcome."""
        return LastLink(
            target=self.target,
            config=str(self.config.path),
            output=os.path.abspath(self.output),
            command=list(self.command.words),
            folder=os.getcwd(),
            symbols=str(self.symbols),
            state_root=str(self.state_root),
            cross=self.cross,
            variant=self.variant,
            emulator=self.emulator,
        )


def run_link(link: Link) -> int:
    """Links the target, and returns the exit status for the build."""
    check_not_an_input(link.output, [link.config.path, *link.settings.files()])
    _check_still_wanted()
    if _is_in_use_by_its_training(link):
        return 0
    with suppress(OSError):  # The link then fails to write its own files too, and says so.
        create_state_root(link.state_root)
    link = _with_current_block_layout(link)
    if reason := _reason_not_to_order(link):
        return _link_plainly(link, reason)
    try:
        link.folder.mkdir(parents=True, exist_ok=True)
        with open_staging(link.command) as staging:
            probe = _train(link, staging) if _is_untrained(link) else None
            outcome = link_in_order(staging, _request_for(link), probe)
            copy_symbols(link.command, staging.binary, link.symbols)
            _save_history(link, outcome, staging.binary)
            staging.publish()
    except Exception as error:  # Even a bug of ours must not break the build. It is reported.
        return _fall_back(link, error)
    staging.show_messages()
    for warning in outcome.warnings:
        messages.warn(f"{link.target}: {warning}")
    messages.say(f"{link.target}: {outcome.summary()}")
    return 0


def profile_files(config: Config, target: str, settings: Settings | None = None) -> list[Path]:
    """The files to order by. With an empty list, the objects' profile sections are used."""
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


def _with_current_block_layout(link: Link) -> Link:
    """Under LTO the link lays the blocks out, and has to leave out functions that were edited."""
    if not any("basic-block-sections=" in word for word in link.command.words):
        return link
    from linkorder.blocks.ageing import with_current_layout

    try:
        words = with_current_layout(link.words)
    except Exception as error:  # The command as it stands is safe: it lays nothing out.
        messages.trace(error)
        messages.warn(f"{link.target}: its blocks aren't laid out: {_describe(error)}")
        return link
    return replace(link, words=words, command=without_temporaries(LinkCommand.parse(words)))


def _check_still_wanted() -> None:
    """Stops a build tool that outlives a killed `linkorder build` from linking instrumented code.

    Its link could otherwise replace the binary of the user's next build.
    """
    flags = os.environ.get(TEMPORARY_VARIABLE)
    if flags and not os.path.exists(flags):
        raise LinkOrderError("the `linkorder build` that started this build has ended")


def _is_in_use_by_its_training(link: Link) -> bool:
    """Whether a `train` command such as `make check` has come to link the program that it trains.

    That program is up to date. It only looks out of date because training dates it 1970.
    """
    if not (_is_untrained(link) and link.output.exists() and link.output.stat().st_mtime_ns == 0):
        return False
    from linkorder.recorder.training import is_being_trained

    return is_being_trained(link.history)


def _reason_not_to_order(link: Link) -> str | None:
    if os.environ.get(TEMPORARY_VARIABLE):
        return TEMPORARY
    if link.settings.algorithm == "none":
        return _ALGORITHM_NONE
    if os.environ.get(PLAIN_VARIABLE, "0") not in ("", "0"):
        return _PLAIN
    if sys.platform in ("darwin", "win32", "cygwin") and not link.cross:
        return _NOT_ELF
    for option in _OWN_ORDER_OPTIONS:
        if link.command.values_of(option):
            return f"the link has its own --{option}"
    if _is_untrained(link):
        from linkorder.recorder.permission import TRAINING_IS_OFF, is_training_allowed
        from linkorder.recorder.placeholders import needs_other_targets
        from linkorder.recorder.training import is_being_trained, is_inside_workload

        if not is_training_allowed():
            return f"it has no profile, and {TRAINING_IS_OFF}"
        if link.cross and not link.emulator:
            return None  # It can never be trained here, which `_train` reports as an error.
        if os.environ.get(TRAIN_LATER_VARIABLE):
            return _TRAINED_LATER
        if link.cross or link.command.is_shared or needs_other_targets(link.settings):
            return _NO_PROFILE_YET
        if is_inside_workload() or is_being_trained(link.history):  # It would recurse.
            return _NO_PROFILE_YET
    return None


def _is_untrained(link: Link) -> bool:
    return link.settings.is_trained and not has_content(link.settings.profile[0])


def _train(link: Link, staging: Staging) -> "ProbeLink":
    """Records the target's first profile, on a plain link. Returns that link, to be used again."""
    from linkorder.recorder.training import train

    if link.cross:
        missing = link.settings.profile[0]
        raise LinkOrderError(
            f"{missing} is missing, and a cross build can't train without an emulator"
        )
    probe = link_for_training(staging, link.symbols)
    copy_symbols(link.command, staging.binary, link.symbols)
    # The program has to run from its real place. It is dated 1970, so that a build which is
    # killed meanwhile links it again.
    os.utime(staging.binary, (0, 0))
    staging.publish()
    try:
        profile = train(link.history, link.settings)
    except LinkOrderError as error:
        raise TrainingError(f"training failed: {error}") from error
    if link.stamp:
        note_training(link.stamp, profile, link.state_root)
    return probe._replace(binary=link.output)


def _request_for(link: Link) -> Request:
    profiles = profile_files(link.config, link.target, link.settings)
    return Request(link.settings, profiles, link.config.path, link.folder, link.symbols)


def _link_plainly(link: Link, reason: str) -> int:
    if status := run_plain(link.words, link.output):
        return status
    _note_plain_link(link, reason)
    if reason not in _UNSURPRISING:
        messages.say(f"{link.target}: not ordered: {reason}")
    return 0


def _fall_back(link: Link, error: Exception) -> int:
    """Runs the build's own command after `error` has stopped the ordered link.

    If that fails too, the error was the project's, and the linker has explained it.
    """
    messages.trace(error)
    shutil.rmtree(link.folder / "copies", ignore_errors=True)  # The disk may be full.
    if status := run_plain(link.words, link.output):
        return status
    if not is_elf(link.output):
        _note_plain_link(link, _NOT_ELF)
        messages.say(f"{link.target}: not ordered: {_NOT_ELF}")
        return 0
    reason = _describe(error)
    is_retraining = bool(link.settings.train and os.environ.get(RETRAIN_VARIABLE))
    if link.settings.on_error == "fail" and not is_retraining:
        link.output.unlink()
        raise LinkOrderError(f"{link.target}: {reason}") from None
    _note_plain_link(link, reason)
    messages.warn(f"{link.target}: not ordered: {reason}")
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, LinkOrderError | OSError):
        return str(error)
    return f"internal error: {error!r}; {messages.VERBOSE_VARIABLE}=1 shows where"


def _note_plain_link(link: Link, reason: str) -> None:
    """Leaves what training needs: the link history, and the binary's symbols."""
    try:
        _save_history(link, Outcome(reason=reason), link.output)
        link.symbols.unlink(missing_ok=True)
        if link.settings.algorithm == "none" and not link.settings.train:
            return
        if is_elf(link.output):
            copy_symbols(link.command, link.output, link.symbols)
            if link.command.strips and link.settings.train:
                link_with_symbols(link.command, link.symbols)
    except (LinkOrderError, OSError) as error:
        report = messages.warn if link.settings.train else messages.detail
        report(f"{link.target}: can't note the link for `linkorder train`: {error}")


def _save_history(link: Link, outcome: Outcome, binary: Path) -> None:
    code = code_digest_of(binary) if is_elf(binary) else None
    replace(link.history, outcome=outcome, code=code).save()
    if outcome.reason not in (_TRAINED_LATER, _NO_PROFILE_YET):
        link.history.note_training(None)  # An earlier failure no longer explains anything.
