"""Checks a project's configuration, its profiles and its last build."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from linkorder.build.adapter import Adapter, load_adapters
from linkorder.build.flags import saved_flags, stage_failures, wanted_stages
from linkorder.config import Config, Settings, find_config, load_config
from linkorder.doctor import Finding
from linkorder.doctor.binaries import find_binary, has_debug_information
from linkorder.errors import ConfigError, LinkOrderError
from linkorder.link.history import LastLink, history_files, read_link
from linkorder.link.status import linked_targets, status_of
from linkorder.profile.fit import STALE_BELOW
from linkorder.profile.read import read_profiles
from linkorder.report.wording import percent
from linkorder.support.files import has_content
from linkorder.support.messages import count
from linkorder.support.tools import tool_path


def check_project(source: Path, config_path: Path | None, build: Path) -> Iterator[Finding]:
    yield from _check_build_systems(source)
    try:
        config_path = config_path or find_config(source)
    except ConfigError:
        yield Finding("note", "configuration", "there is none yet", "run `linkorder init`")
        return
    try:
        config = load_config(config_path)
    except ConfigError as error:
        yield Finding("problem", "configuration", str(error), "correct the file")
        return
    yield Finding("ok", "configuration", f"{os.path.relpath(config.path)} is valid")
    for path in history_files(build):
        if read_link(path) is None:
            text = f"{path} is damaged, or from another release or folder"
            yield Finding("problem", "link history", text, "run `linkorder build`")
    linked = [link for link, _ in linked_targets(build, config)]
    for entry in config.targets:
        links = [link for link in linked if config.entry_for(link.target) == entry]
        yield from _check_entry(config, entry, links)
        if links or config.targets[entry].algorithm == "none":
            continue
        if binary := find_binary(build, entry):
            yield _check_foreign_binary(config, entry, binary)
        elif linked:
            fix = "check the entry's name, and build it"
            yield Finding("note", entry, f"nothing under {build} was linked for it", fix)
    yield from _check_stages(config, build, is_built=bool(linked))


def unapplied_stages(source: Path, config_path: Path | None, build: Path) -> set[str]:
    """The stages that will need the C compiler's tools, and have no result in the build yet."""
    own_compilers = (type(one).identify_compiler for one in load_adapters() if one.detects(source))
    if any(method is not Adapter.identify_compiler for method in own_compilers):
        return set()
    try:
        config = load_config(config_path or find_config(source))
    except ConfigError:  # `check_project` reports it.
        return set()
    stages = set(wanted_stages(config)) - set(saved_flags(build))
    if not any(settings.blocks and settings.train for settings in config.targets.values()):
        stages.discard("blocks")  # Files of branch counts need no Valgrind.
    return stages


def _check_stages(config: Config, build: Path, is_built: bool) -> Iterator[Finding]:
    failures, applied = stage_failures(build), saved_flags(build)
    for name in wanted_stages(config):
        if name in failures:
            fix = "remove that cause, and run `linkorder build`"
            yield Finding("problem", name, f"it failed in the last build: {failures[name]}", fix)
        elif name in applied:
            yield Finding("ok", name, f"{build} is configured with it")
        elif is_built:
            yield Finding("note", name, f"{build} is built without it", "run `linkorder build`")


def _check_build_systems(source: Path) -> Iterator[Finding]:
    for adapter in load_adapters():
        if adapter.detects(source):
            if program := shutil.which(adapter.name.lower(), path=tool_path(os.environ)):
                yield Finding("ok", "build system", f"{adapter.name} is {program}")
            else:
                text = f"the project has {adapter.name} files, but it isn't on PATH"
                yield Finding("note", "build system", text, f"install {adapter.name}")


def _check_entry(config: Config, entry: str, links: list[LastLink]) -> Iterator[Finding]:
    if config.targets[entry].algorithm == "none":
        return
    is_glob = not set("*?[").isdisjoint(entry)
    settings = config.settings_for(entry, links[0].variant if links else None) or Settings()
    if is_glob and not config.targets[entry].profile:  # Each target has its own default profile.
        settings = config.targets[entry]
    yield from _check_commands(entry, settings, config.path.parent)
    binary = Path(links[0].symbols) if links else None
    for path in settings.files():
        is_default = path == config.default_profile(entry)
        if has_content(path):
            yield from _check_file(entry, path, binary)
        elif settings.is_trained and path == settings.profile[0]:
            yield Finding("ok", entry, "`linkorder build` will train it")
        elif not is_default:
            yield Finding("problem", entry, f"{path} is missing or empty", "correct the path")
        elif not links:
            fix = "add a `train` command, unless Clang's PGO compiles it"
            yield Finding("note", entry, "it has no profile and no `train` command", fix)
    yield from map(_check_link, links)


def _check_commands(entry: str, settings: Settings, folder: Path) -> Iterator[Finding]:
    if (
        settings.cwd or "PATH" in settings.env
    ):  # These may lead into the build, so only training can tell.
        return
    commands = filter(None, [*settings.train, settings.server, settings.ready])
    for program in dict.fromkeys(words[0] for words in commands if "{" not in words[0]):
        if not shutil.which(folder / program if os.sep in program else program):
            # A path may be that of a file which the build has yet to make.
            text = f"its command `{program}` is missing, or not executable"
            fix = f"install it, or give its path from {folder}"
            yield Finding("note" if os.sep in program else "problem", entry, text, fix)


def _check_file(entry: str, path: Path, binary: Path | None) -> Iterator[Finding]:
    warnings: list[str] = []
    try:
        profile = read_profiles([path], binary, warn=warnings.append)
    except (LinkOrderError, OSError) as error:
        yield Finding("problem", entry, str(error), "replace the file, or delete it and train")
        return
    yield Finding("ok", entry, f"{path.name} names {count(len(profile.functions), 'function')}")
    yield from (Finding("note", entry, warning, f"see {path}") for warning in warnings)


def _check_foreign_binary(config: Config, entry: str, binary: Path) -> Finding:
    """A binary linked without us is a problem if it has a profile and no debug information."""
    settings = config.settings_for(entry) or config.targets[entry]
    is_problem = any(map(has_content, settings.files())) and not has_debug_information(binary)
    text = f"it is not ordered: {binary} was linked without linkorder"
    return Finding("problem" if is_problem else "note", entry, text, "run `linkorder build`")


def _check_link(link: LastLink) -> Finding:
    outcome = status_of(link)
    if not outcome.ordered:
        fix = "remove that cause, and run `linkorder build`"
        return Finding("problem", link.target, f"it is {outcome.summary()}", fix)
    if failure := link.training_failure():
        text = f"it keeps its old profile, because training failed: {failure}"
        return Finding("problem", link.target, text, "remove that cause, and run `linkorder train`")
    if outcome.match_share < STALE_BELOW:
        text = f"only {percent(outcome.match_share)} of {outcome.source} still matches"
        return Finding("note", link.target, text, "run `linkorder train`, and build again")
    return Finding("ok", link.target, outcome.summary())
