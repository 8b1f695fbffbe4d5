"""`perf.data`, read through perf itself, which knows every version of its format.

The file holds addresses. perf names them from the binary with the recorded build ID, but from
whatever is at the recorded path where there is no ID, so those names aren't trusted.
"""

import os
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from linkorder.elf.file import ElfFile
from linkorder.profile.file import ProfileFile
from linkorder.profile.formats.perf.script import read_samples
from linkorder.profile.model import Profile
from linkorder.profile.names import is_library
from linkorder.profile.tools import output_of
from linkorder.support.files import decode

_SHT_NOTE, _NT_GNU_BUILD_ID = 7, 3
_PIPE_HEADER_SIZE = 16
_LISTED_FILE = re.compile(r"^([0-9a-f]*) +(/[^/].*)", re.MULTILINE)


def read_perf_data(file: ProfileFile) -> Profile:
    _check_length(file)
    listing = _ask_perf(file, "buildid-list", "--with-hits")
    build_ids = {path: build_id for build_id, path in _LISTED_FILE.findall(listing)}
    recorded = _paths_of_binary(file, build_ids)
    if file.binary and recorded:
        with TemporaryDirectory() as root:
            for path in recorded:
                link = Path(root + os.path.normpath(path))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.binary.absolute())
            return _read(replace(file, binary_ran=True), f"--symfs={root}")

    for path, build_id in build_ids.items():
        if not build_id and _is_wanted(file, path):
            raise file.error(
                f"{Path(path).name} had no build ID, so only the binary that ran can explain its "
                f"addresses; run `linkorder merge --binary BINARY -o PROFILE {file.path.name}`"
            )
    trusted = [Path(path).name for path, build_id in build_ids.items() if build_id]
    profile = _read(file, trusted=trusted)
    named = {function.module for function in profile.functions}
    for path in build_ids:
        if _is_wanted(file, path) and Path(path).name not in named:
            problem = (
                f"perf has no symbols for the build of {Path(path).name} that ran; give that file "
                f"to `linkorder merge --binary BINARY -o PROFILE {file.path.name}`"
            )
            if file.binary:
                raise file.error(problem)
            file.warn(f"{file.path.name}: {problem}")
    return profile


def _read(file: ProfileFile, *options: str, trusted: list[str] | None = None) -> Profile:
    fields = "time,ip,sym,symoff,dso"
    if "BRANCH_STACK" in _ask_perf(file, "evlist", "--verbose"):
        fields += ",brstacksym"
    command = _command(file, "script", "--no-demangle", "--no-inline", "-F", fields, *options)
    with output_of(command, f"reading {file.path}") as output:
        return read_samples(file, file.lines_of(output), trusted)


def _is_wanted(file: ProfileFile, path: str) -> bool:
    if file.binary:
        return Path(path).name == file.binary.name
    return not is_library(path) and not path.endswith((".map", ".ko", ".xz", ".zst"))


def _paths_of_binary(file: ProfileFile, build_ids: dict[str, str]) -> list[str]:
    """Where the recorded processes had `file.binary`."""
    if file.binary is None:
        return []
    own = _build_id(ElfFile.open(file.binary))
    # perf keeps 20 bytes, and pads a shorter ID with zeros in its older versions.
    paths = [p for p, id_ in build_ids.items() if own and id_.rstrip("0") == own[:40].rstrip("0")]
    if paths or not file.binary_ran:
        return paths
    without_id = [path for path, id_ in build_ids.items() if not id_]
    if any(_is_wanted(file, path) for path in build_ids):
        return [path for path in without_id if _is_wanted(file, path)]
    # It may have been renamed since.
    alike = [path for path in without_id if is_library(path) == is_library(file.binary.name)]
    return alike if len(alike) == 1 else []


def _build_id(elf: ElfFile) -> str:
    header = elf.layout("III4s")
    for section in elf.sections:
        if section.type == _SHT_NOTE and section.size > header.size:
            note = elf.contents(section)
            _, size, kind, owner = header.unpack_from(note)
            if (kind, owner) == (_NT_GNU_BUILD_ID, b"GNU\0"):
                return note[header.size : header.size + size].hex()
    return ""


def _check_length(file: ProfileFile) -> None:
    """Some versions of perf read what there is of a cut-off file, and report success."""
    with open(file.path, "rb") as stream:
        header = stream.read(56)
    header_size, start, size = (
        int.from_bytes(header[at : at + 8], "little" if header.startswith(b"PERF") else "big")
        for at in (8, 40, 48)
    )
    if header_size != _PIPE_HEADER_SIZE and (not size or start + size > file.path.stat().st_size):
        raise file.error("the file is cut off, or `perf record` didn't finish it")


def _ask_perf(file: ProfileFile, *arguments: str) -> str:
    with output_of(_command(file, *arguments), f"reading {file.path}") as output:
        return decode(output.read())


def _command(file: ProfileFile, *arguments: str) -> list[str]:
    # Without --force, perf reads only the files of its own user and root.
    return ["perf", *arguments, "--force", f"--input={file.path.absolute()}"]
