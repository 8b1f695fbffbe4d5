"""Tries the compilers, the linkers and the recorder on a small program."""

import os
import shlex
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from linkorder.blocks.requirements import check_requirements
from linkorder.build.compilers import identify
from linkorder.build.platforms import platform_of, this_platform
from linkorder.config import FILE_NAME, load_config
from linkorder.doctor import Finding
from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink
from linkorder.link.replay import replay_link
from linkorder.recorder.training import train
from linkorder.support.tools import run_tool

_PROGRAM = """\
#ifdef __cplusplus
extern "C" {
#endif
int first(int x) { return x + 1; }
int second(int x) { return x * 2; }
int third(int x) { return x - 2; }
#ifdef __cplusplus
}
#endif
int main(void) { return third(second(first(0))); }
"""
_FILES = {
    "trial.c": _PROGRAM,
    "trial.cpp": _PROGRAM,
    "trial.order": "third\nmain\nfirst\n",
    FILE_NAME: "targets:\n  trial: {algorithm: user, order: trial.order, train: ['{target}']}\n",
}
_LINKERS = {"bfd": "binutils", "gold": "binutils", "lld": "lld", "mold": "mold"}
_OTHER_PROFILES = "or name a profile from perf or callgrind under `profile:`"


def check_toolchain(scratch: Path, needed_stages: Collection[str] = ()) -> Iterator[Finding]:
    """A stage that can't run is only a note, unless its setting is among `needed_stages`."""
    if not this_platform().elf:
        yield Finding("problem", "platform", "its programs aren't ELF", "build on or for Linux")
        return
    for name, text in _FILES.items():
        (scratch / name).write_text(text)
    yield _check_compiler("C++ compiler", "CXX", ["c++", "g++", "clang++"], scratch)[0]
    finding, compiler = _check_compiler("C compiler", "CC", ["cc", "gcc", "clang"], scratch)
    yield finding
    if compiler:
        yield from _check_linkers(compiler, scratch)
        yield _check_recorder(compiler, scratch)
        yield from _check_stages(compiler, needed_stages)
    if not shutil.which("c++filt"):
        yield Finding("note", "c++filt", "not found, so names stay mangled", "install binutils")


def _check_compiler(
    subject: str, variable: str, defaults: list[str], scratch: Path
) -> tuple[Finding, tuple[str, ...]]:
    """Returns the finding, and the compiler's command, which is empty unless it works."""
    chosen = os.environ.get(variable, "").strip()
    name = chosen or next(filter(shutil.which, defaults), defaults[0])
    try:
        command = tuple(shlex.split(name))
        compiler = identify([command])
        source = "trial.c" if variable == "CC" else "trial.cpp"
        flags = ["-ffunction-sections", "-c", source, "-o", f"{source}.o"]
        run_tool([*command, *flags], folder=scratch, capture=True)
    except (LinkOrderError, OSError, ValueError) as error:
        fix = f"correct {variable}, or unset it" if chosen else "install GCC or Clang"
        is_needed = chosen or variable == "CC"
        return Finding("problem" if is_needed else "note", subject, str(error), fix), ()
    version = compiler.version.strip('"')
    family = "" if "clang" in version.lower() else f"{type(compiler).__name__.upper()} "
    return Finding("ok", subject, f"{name} is {family}{version}"), command


def _check_linkers(compiler: tuple[str, ...], scratch: Path) -> Iterator[Finding]:
    try:
        default = _link_ordered(compiler, scratch)
        yield Finding("ok", "linker", f"{default}, the default, follows an order")
    except LinkOrderError as error:
        default = ""
        fix = "install the C library's development files, and one of GNU ld, gold, lld and mold"
        yield Finding("problem", "linker", str(error), f"{fix}; check LDFLAGS")
    for name, package in _LINKERS.items():
        if shutil.which(f"ld.{name}"):
            option = f"-fuse-ld={name}"
            try:
                if (linker := _link_ordered(compiler, scratch, option)) != default:
                    yield Finding("ok", "linker", f"{linker}, with {option}, follows an order")
            except LinkOrderError as error:
                yield Finding("note", "linker", f"{option}: {error}", f"update {package} to use it")


def _link_command(compiler: tuple[str, ...], *options: str) -> list[str]:
    return [*compiler, *_flags_in("LDFLAGS"), *options, "trial.c.o", "-o", "trial"]


def _history_of(scratch: Path, command: list[str]) -> LastLink:
    output, config = str(scratch / "trial"), str(scratch / FILE_NAME)
    return LastLink("trial", config, output, command, str(scratch), output, str(scratch))


def _link_ordered(compiler: tuple[str, ...], scratch: Path, *options: str) -> str:
    """Links the test program in a given order, and returns the linker's name."""
    link = _history_of(scratch, _link_command(compiler, *options))
    settings = load_config(Path(link.config)).targets["trial"]
    return replay_link(link, settings, scratch / "ordered").linker


def _check_recorder(compiler: tuple[str, ...], scratch: Path) -> Finding:
    if platform_of(compiler, ()).cross:
        fix = "run `linkorder record` on that machine, and commit the profile"
        return Finding("note", "recorder", "CC builds for another machine", fix)
    link = _history_of(scratch, [])
    try:
        run_tool([*compiler, "trial.c.o", "-o", "trial"], folder=scratch, capture=True)
        settings = load_config(Path(link.config)).settings_for("trial")
        assert settings
        train(link, settings)
    except (LinkOrderError, OSError) as error:
        return Finding("problem", "recorder", str(error), f"remove that cause, {_OTHER_PROFILES}")
    return Finding("ok", "recorder", "it recorded a test program")


def _check_stages(command: tuple[str, ...], needed: Collection[str]) -> Iterator[Finding]:
    compiler = identify([command])
    checks: list[tuple[str, str, Callable[[], None]]] = [
        ("PGO", "pgo", compiler.check_pgo),
        ("LTO", "lto", lambda: compiler.check_lto(_flags_in("LDFLAGS"))),
        ("blocks", "blocks", lambda: check_requirements(command, _flags_in("CFLAGS"))),
    ]
    for subject, setting, check in checks:
        try:
            check()
        except LinkOrderError as error:
            if setting in needed:
                fix = (
                    f"install what is missing, or remove `{setting}: true`; CC chooses the compiler"
                )
                yield Finding("problem", subject, str(error), fix)
            else:
                yield Finding(
                    "note", subject, str(error), f"this matters only with `{setting}: true`"
                )
        else:
            yield Finding("ok", subject, f"`{setting}: true` has its tools")


def _flags_in(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise LinkOrderError(f"{variable}: {error}") from None
