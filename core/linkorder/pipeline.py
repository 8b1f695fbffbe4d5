"""The launcher: one target's link, from the build's command to a checked, ordered binary."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from linkorder import __version__, messages
from linkorder.config import Config, Settings
from linkorder.errors import LinkOrderError
from linkorder.files import decode, encode, write_atomically
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.survey import Survey, check_link, survey_link
from linkorder.plan import Plan, digest, forget_plan, load_plan
from linkorder.state import LinkRecord, Outcome, state_folder

TRAIN_LATER_VARIABLE = "LINKORDER_TRAIN_LATER"
PLAIN_VARIABLE = "LINKORDER_PLAIN"
_OWN_ORDER_OPTIONS = ("symbol-ordering-file", "section-ordering-file", "call-graph-ordering-file")


@dataclass
class Link:
    target: str
    config: Config
    settings: Settings
    words: list[str]
    """The command exactly as the build gave it."""
    command: LinkCommand
    state_root: Path
    cross: bool

    def __post_init__(self) -> None:
        output = self.command.output
        self.folder = state_folder(self.state_root, output.absolute())
        # Beside the output, to move there atomically; of its name, which linkers may embed.
        self.staged = output.with_name(f".{output.name}.linkorder") / output.name
        self.strips = self.command.with_symbols() != self.command.edited(lambda word, _: word)
        self.record = LinkRecord(
            target=self.target,
            config=str(self.config.path),
            output=os.path.abspath(output),
            command=list(self.command.words),
            folder=os.getcwd(),
            symbols=os.path.abspath(self.folder / "symbols" if self.strips else output),
            state_root=str(self.state_root),
            cross=self.cross,
        )


def run_link(link: Link) -> int:
    """Returns the exit status for the build."""
    try:
        reason = _reason_to_leave_alone(link)
        if reason is not None:
            return _link_plainly(link, reason)
        try:
            link.record.outcome = _link_ordered(link)
        except Exception as error:  # Not even a fault of ours may break the build.
            return _fall_back(link, error)
        for warning in link.record.outcome.warnings:
            messages.warn(f"{link.target}: {warning}")
        messages.say(f"{link.target}: {link.record.outcome.summary()}")
        _save_record(link)
        return 0
    finally:
        shutil.rmtree(link.staged.parent, ignore_errors=True)


def _link_ordered(link: Link) -> Outcome:
    link.folder.mkdir(parents=True, exist_ok=True)
    link.staged.parent.mkdir(exist_ok=True)
    survey = _train(link) if _is_untrained(link) else None
    files = profile_files(link.config, link.target)
    key = digest(
        [
            encode(repr((__version__, link.settings, link.command, os.getcwd()))),
            *(path.read_bytes() for path in files),
        ]
    )
    plan, output = _reuse_plan(link, key) or _make_plan(link, key, files, survey)
    if link.strips:
        shutil.move(link.staged, link.record.symbols)
        output = _run(link, LinkCommand(tuple(plan.command)))
    _restore_dependency_file(link, plan)
    os.replace(link.staged, link.command.output)
    sys.stdout.buffer.write(output.stdout)
    sys.stderr.buffer.write(output.stderr)
    return plan.outcome


def profile_files(config: Config, target: str) -> list[Path]:
    """The files to order by. None means the objects' profile sections."""
    settings = config.settings_for(target) or Settings()
    files = list(settings.files())
    missing = [path for path in files if not _has_content(path)]
    if missing == files == [config.default_profile(target)]:
        return []
    if missing:
        raise LinkOrderError(f"{missing[0]} is missing or empty")
    return files


def _reason_to_leave_alone(link: Link) -> str | None:
    if link.settings.algorithm == "none" or os.environ.get(PLAIN_VARIABLE):
        return ""
    if sys.platform in ("darwin", "win32", "cygwin") and not link.cross:
        return "this platform doesn't use ELF"
    for option in _OWN_ORDER_OPTIONS:
        if link.command.values_of(option):
            return f"the link has its own --{option}"
    if _is_untrained(link) and not link.cross:
        from linkorder.training import needs_other_targets

        if os.environ.get(TRAIN_LATER_VARIABLE):
            return ""
        if link.command.is_shared or needs_other_targets(link.settings):
            return "it has no profile yet; run `linkorder train`, then build again"
    return None


def _is_untrained(link: Link) -> bool:
    settings = link.settings
    uses_profile = settings.algorithm != "user"
    return bool(settings.train) and uses_profile and not _has_content(settings.profile[0])


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _train(link: Link) -> Survey:
    from linkorder.training import train

    if link.cross:
        raise LinkOrderError(
            f"{link.settings.profile[0]} is missing, and a cross build can't train"
        )
    survey = survey_link(link.command, link.staged, link.folder)
    # The program has to run from its own place. Dated 1970, no build takes it for finished.
    os.utime(link.staged, (0, 0))
    os.replace(link.staged, link.command.output)
    if link.strips:
        shutil.copy(link.command.output, link.record.symbols)
    profile = train(link.record, link.settings)
    # The link depends on the profile, so the profile must not look newer than the link.
    os.utime(profile, ns=(link.config.path.stat().st_mtime_ns,) * 2)
    return survey._replace(binary=link.command.output)


Linked = tuple[Plan, "subprocess.CompletedProcess[bytes]"]


def _reuse_plan(link: Link, key: str) -> Linked | None:
    plan = load_plan(link.folder, key)
    if plan is None:
        return None
    try:
        output = _run(link, LinkCommand(tuple(plan.command)).with_symbols())
    except LinkOrderError:
        return None
    return (plan, output) if plan.layout_of(plan.functions_in(link.staged)) == plan.layout else None


def _make_plan(link: Link, key: str, files: list[Path], survey: Survey | None) -> Linked:
    from linkorder.ordering import gather_evidence
    from linkorder.planning import check_plan, make_plan

    forget_plan(link.folder)
    survey = survey or survey_link(link.command, link.staged, link.folder)
    evidence = gather_evidence(survey.program, files, survey.binary)
    plan = make_plan(link.command, survey, evidence, link.settings, link.folder)
    output = _run(link, LinkCommand(tuple(plan.command)).with_symbols())
    check_plan(plan, evidence, link.staged)
    plan.key = key
    plan.save(link.folder)
    return plan, output


def _run(link: Link, command: LinkCommand) -> "subprocess.CompletedProcess[bytes]":
    command = command.with_output(link.staged)
    messages.detail(f"{link.target}: {' '.join(command.words)}")
    result = command.run(link.folder)
    check_link(result.returncode, result.stderr, "the ordered link failed")
    return result


def _restore_dependency_file(link: Link, plan: Plan) -> None:
    """Makes the linker's dependency file name the real output and inputs."""
    originals = {copy: original for original, copy in plan.copies.items()}
    originals[str(link.staged)] = str(link.command.output)
    for path in map(Path, link.command.values_of("dependency-file")):
        text = decode(path.read_bytes())
        for ours, theirs in originals.items():
            text = text.replace(ours, theirs)
            text = text.replace(ours.replace(" ", "\\ "), theirs.replace(" ", "\\ "))
        write_atomically(path, text)


def _link_plainly(link: Link, reason: str) -> int:
    status = _run_original(link)
    if status == 0:
        _note_plain_link(link, reason)
        if reason:
            messages.say(f"{link.target}: {link.record.outcome.summary()}")
    return status


def _fall_back(link: Link, error: Exception) -> int:
    """The build's own command decides whether this is a real link error."""
    if status := _run_original(link):
        return status
    is_expected = isinstance(error, LinkOrderError | OSError)
    reason = str(error) if is_expected else f"internal error: {error!r}"
    if link.settings.on_error == "fail":
        link.command.output.unlink(missing_ok=True)
        raise LinkOrderError(f"{link.target}: {reason}") from error
    _note_plain_link(link, reason)
    messages.warn(f"{link.target}: {link.record.outcome.summary()}")
    return 0


def _run_original(link: Link) -> int:
    status = subprocess.call(link.words, close_fds=False)
    if status and link.command.output.exists() and link.command.output.stat().st_mtime == 0:
        link.command.output.unlink()
    return status if status >= 0 else 128 - status


def _note_plain_link(link: Link, reason: str) -> None:
    link.record.outcome = Outcome(reason=reason or "it was linked plainly")
    _save_record(link)
    if link.strips and link.settings.train and link.folder.exists():
        link.command.with_symbols().with_output(Path(link.record.symbols)).run(link.folder)


def _save_record(link: Link) -> None:
    try:
        link.record.save()
    except OSError as error:
        messages.warn(f"{link.target}: can't note the link for `train` and `report`: {error}")
