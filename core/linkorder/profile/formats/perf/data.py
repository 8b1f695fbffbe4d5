"""`perf.data`, read through perf itself, which knows every version and mode of its format.

The file holds addresses. Where it has a binary's build ID, perf takes their names from that very
build. Where it has none, as after `perf record -z`, perf takes them from whatever file is at the
recorded path now, so we trust those names only if the file can't have changed.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from linkorder.elf.file import ElfFile
from linkorder.elf.runtime_tables import read_build_id
from linkorder.profile.file import ProfileFile
from linkorder.profile.formats.perf.script import read_samples
from linkorder.profile.model import Profile
from linkorder.profile.names import is_library
from linkorder.profile.tools import output_of
from linkorder.support.files import decode

_HEADER = "8xQ24xQQ"  # The header's size, and the offset and size of the samples.
_PIPE_HEADER_SIZE = 16
_LISTED_FILE = re.compile(r"^([0-9a-f]*) +(/[^/].*)", re.MULTILINE)
_BUILD_ID_DIGITS = 40


def read_perf_data(file: ProfileFile) -> Profile:
    _check_complete(file)
    listing = _ask_perf(file, "buildid-list", "--with-hits")
    build_ids = {path: build_id for build_id, path in _LISTED_FILE.findall(listing)}
    if file.binary and (paths := _recorded_paths(file, file.binary, build_ids)):
        # perf looks for symbols in a tree that has our binary under the recorded paths.
        with TemporaryDirectory() as root:
            for path in paths:
                link = Path(root + os.path.normpath(path))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.binary.absolute())
            return _read(replace(file, binary_ran=True), f"--symfs={root}")

    convert = f"`linkorder merge --binary BINARY -o PROFILE {file.path.name}`"
    trusted = [path for path in build_ids if build_ids[path] or _is_unchanged(file, path)]
    programs = [path for path in build_ids if _is_program(file, path)]
    for path in programs:
        if path not in trusted:
            raise file.error(
                f"{Path(path).name} had no build ID, so only the binary that ran can explain its "
                f"addresses; run {convert}"
            )
    profile = _read(file, modules=[Path(path).name for path in trusted])
    named = {function.module for function in profile.functions}
    for name in (Path(path).name for path in programs):
        if name not in named:
            problem = f"perf has no symbols for the build of {name} that ran; give it to {convert}"
            if file.binary:
                raise file.error(problem)
            file.warn(f"{file.path.name}: {problem}")
    return profile


def has_branch_stacks(file: ProfileFile) -> bool:
    return "BRANCH_STACK" in _ask_perf(file, "evlist", "--verbose")


def script_lines(file: ProfileFile, fields: str, *options: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that `perf script` prints, with mangled names."""
    command = _command(file, "script", "--no-demangle", "--no-inline", "-F", fields, *options)
    with output_of(command, f"reading {file.path}") as output:
        yield from file.lines_of(output)


def _read(file: ProfileFile, *options: str, modules: list[str] | None = None) -> Profile:
    fields = "event,ip,sym,symoff,dso"  # Every recording has these. Some have no times.
    fields += ",brstacksym" if has_branch_stacks(file) else ""
    return read_samples(file, script_lines(file, fields, *options), modules)


def _is_program(file: ProfileFile, path: str) -> bool:
    """Whether a recorded file is the one that the user is after, as far as we can tell."""
    if file.binary:
        return Path(path).name == file.binary.name
    return not is_library(path) and not path.endswith((".map", ".ko", ".xz", ".zst"))


def _is_unchanged(file: ProfileFile, path: str) -> bool:
    """Whether the file at a recorded path is older than the recording.

    That is only asked when converting. A link would be about to replace the file.
    """
    is_converting = file.binary_ran and not file.binary
    # Unlike the modification time, this one can't be set back, as `cp -p` and `tar` do.
    changed = os.path.getctime
    return is_converting and os.path.isfile(path) and changed(path) <= changed(file.path)


def _recorded_paths(file: ProfileFile, binary: Path, build_ids: dict[str, str]) -> list[str]:
    """The paths under which the recorded processes had `binary`."""
    # perf keeps 20 bytes of an ID, and its older versions pad a shorter one with zeros.
    own = read_build_id(ElfFile.open(binary))[:_BUILD_ID_DIGITS].rstrip("0")
    paths = [path for path in build_ids if own and build_ids[path].rstrip("0") == own]
    if paths or not file.binary_ran:
        return paths
    without_id = [path for path in build_ids if not build_ids[path]]
    if any(_is_program(file, path) for path in build_ids):
        return [path for path in without_id if _is_program(file, path)]
    # It may have been renamed since.
    alike = [path for path in without_id if is_library(path) == is_library(binary.name)]
    return alike if len(alike) == 1 else []


def _check_complete(file: ProfileFile) -> None:
    """Some versions of perf read what there is of a cut-off file, and report success."""
    if file.path.is_dir():
        return  # The samples are in files of their own, and no header gives their size.
    with open(file.path, "rb") as stream:
        header = stream.read(struct.calcsize(_HEADER)).ljust(struct.calcsize(_HEADER), b"\0")
    byte_order = "<" if header.startswith(b"PERF") else ">"
    header_size, start, size = struct.unpack(byte_order + _HEADER, header)
    if header_size != _PIPE_HEADER_SIZE and (not size or start + size > file.path.stat().st_size):
        raise file.error("the file is cut off, or `perf record` didn't finish it")


def _ask_perf(file: ProfileFile, *arguments: str) -> str:
    with output_of(_command(file, *arguments), f"reading {file.path}") as output:
        return decode(output.read())


def _command(file: ProfileFile, *arguments: str) -> list[str]:
    # Without --force, perf reads only the files of its own user and root.
    return ["perf", *arguments, "--force", f"--input={file.path.absolute()}"]
