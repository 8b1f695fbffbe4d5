"""Turns a target's settings into a workload, by filling in placeholders such as `{target}`."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from linkorder.config import Settings
from linkorder.errors import LinkOrderError, nearest
from linkorder.link.history import LastLink
from linkorder.recorder import libtool
from linkorder.recorder.workload import Workload, with_folders_in_front

PLACEHOLDER = re.compile(
    r"\{(target|target_dir|build|source|python|emulator|target:[^{}]+|env:[^{}]+)\}"
)
PYTHON_FOLDER = "python"
"""An adapter may lay out a project's Python packages in this folder of the state folder."""

_VARIABLE = "env:"
_OTHER_TARGET = "target:"


def needs_other_targets(settings: Settings) -> bool:
    """True if training has to wait for the rest of the build."""
    return "build" in _placeholders(settings) or bool(other_targets(settings))


def other_targets(settings: Settings) -> set[str]:
    """The targets that the commands name as `{target:NAME}`."""
    named = (name for name in _placeholders(settings) if name.startswith(_OTHER_TARGET))
    return {name.removeprefix(_OTHER_TARGET) for name in named}


def _placeholders(settings: Settings) -> set[str]:
    texts = [settings.cwd or "", *settings.env.values()]
    for words in (*settings.train, settings.server or (), settings.ready or ()):
        texts += words
    return {name for text in texts for name in PLACEHOLDER.findall(text)}


def workload_of(link: LastLink, settings: Settings, others: Sequence[LastLink]) -> Workload:
    """The target's commands, with their placeholders filled in."""
    if link.cross and not link.emulator:
        raise LinkOrderError(
            f"{link.target} is built for another machine, and the project names no emulator; "
            "`linkorder record` profiles it there, and `linkorder report` predicts its gain"
        )
    values = {
        "target": link.output,
        "target_dir": str(Path(link.output).parent),
        "build": str(Path(link.state_root).parent),
        "source": str(Path(link.config).parent),
        "python": sys.executable,
        "emulator": shlex.join(link.emulator),
    }

    def value_of(match: re.Match[str]) -> str:
        if match[1].startswith(_VARIABLE):
            return os.environ.get(match[1].removeprefix(_VARIABLE), "")
        if match[1] in values:
            return values[match[1]]
        return _output_of(match[1].removeprefix(_OTHER_TARGET), link, others)

    def expand(words: Sequence[str] | None) -> list[str]:
        return [PLACEHOLDER.sub(value_of, word) for word in _with_emulator(words or (), link)]

    environment = {name: PLACEHOLDER.sub(value_of, text) for name, text in settings.env.items()}
    if (packages := Path(link.state_root, PYTHON_FOLDER)).is_dir():
        environment |= with_folders_in_front("PYTHONPATH", [str(packages)], environment)
    host_names = other_targets(settings)
    hosts = [other for other in others if other.target in host_names]
    commands = list(map(expand, settings.train))
    folder = Path(link.config).parent / PLACEHOLDER.sub(value_of, settings.cwd or "")
    return Workload(
        folder=Path(os.path.realpath(folder)) if settings.cwd else folder,
        commands=commands,
        server=expand(settings.server),
        ready=expand(settings.ready),
        timeout=settings.timeout,
        environment=environment,
        library_folders=libtool.library_folders([link, *hosts]),
        may_fail=set(map(tuple, commands)) if settings.allow_failure else (),
    )


def _with_emulator(words: Sequence[str], link: LastLink) -> list[str]:
    """Puts the emulator's words before a program of the build, and in place of `{emulator}`."""
    is_built = bool(words) and re.match(r"\{target(:.+)?\}$", words[0])
    result = list(link.emulator) if is_built else []
    for word in words:
        result += link.emulator if word == "{emulator}" else [word]
    return result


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
