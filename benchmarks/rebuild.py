"""Compiles a program's objects again with other flags, from the commands of its plain build.

No flavour has to be configured, and all share one data folder. An object is named after its
command, so it is compiled only once.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import JOBS, USE_LLD, Built, Command, logged_commands, run

Flags = Callable[[Path], Sequence[str]]
"""Gives the extra compile flags for an object of the plain build."""

_GCC_DRIVERS = {"clang-19": "gcc", "clang++-19": "g++"}
_CLANG_ONLY = ("-W", "-Q", "-fbasic-block", USE_LLD)


def rebuild(built: Built, folder: Path, flags_for: Flags, *, gcc: bool = False) -> Built:
    """The same program, with a link command that takes the new objects."""
    commands = logged_commands(folder)
    objects = folder / "objects"
    objects.mkdir(exist_ok=True)

    def rebuilt(word: str) -> str:
        path = (built.link_folder / word).resolve()
        if word.endswith(".o"):
            return str(_compile(commands[path], flags_for(path), objects, gcc))
        if word.endswith(".a") and path.is_relative_to(folder.resolve()):
            members = [
                rebuilt(str(path.parent / name)) for name in run(folder, "ar", "t", path).split()
            ]
            archive = objects / f"{_digest(members)}.a"
            if not archive.exists():
                run(folder, "gcc-ar" if gcc else "llvm-ar-19", "rcs", archive, *members)
            return str(archive)
        return word

    with ThreadPoolExecutor(JOBS) as pool:
        link = list(pool.map(rebuilt, built.link))
    return built._replace(link=_for_gcc(link) if gcc else link)


def _compile(command: Command, flags: Sequence[str], objects: Path, gcc: bool) -> Path:
    if not flags and not gcc:
        return command.output
    words = [*(_for_gcc(command.words) if gcc else command.words), *flags]
    kept = objects / f"{_digest([str(command.folder), *words])}-{command.output.name}"
    if not kept.exists():
        # GCC names a file's counts after its object, so all flavours are written under one name.
        partial = objects / f"{_digest([str(command.output)])}.o"
        words[words.index("-o") + 1] = str(partial)
        run(command.folder, *words, "-w")
        os.replace(partial, kept)
    return kept


def _for_gcc(words: Sequence[str]) -> list[str]:
    kept = (word for word in words if word.startswith("-Wl,") or not word.startswith(_CLANG_ONLY))
    return [_GCC_DRIVERS.get(os.path.basename(word), word) for word in kept]


def _digest(words: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:16]
