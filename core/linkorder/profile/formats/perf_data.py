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
from linkorder.profile.formats.perf_script import read_samples
from linkorder.profile.formats.source import Source
from linkorder.profile.formats.tools import output_of
from linkorder.profile.model import Profile
from linkorder.profile.names import is_library
from linkorder.support.files import decode

_SHT_NOTE, _NT_GNU_BUILD_ID = 7, 3
_PIPE_HEADER_SIZE = 16
_LISTED_FILE = re.compile(r"^([0-9a-f]*) +(/[^/].*)", re.MULTILINE)


def read_perf_data(source: Source) -> Profile:
    _check_length(source)
    listing = _ask_perf(source, "buildid-list", "--with-hits")
    build_ids = {path: build_id for build_id, path in _LISTED_FILE.findall(listing)}
    recorded = _paths_of_binary(source, build_ids)
    if source.binary and recorded:
        with TemporaryDirectory() as root:
            for path in recorded:
                link = Path(root + os.path.normpath(path))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source.binary.absolute())
            return _read(replace(source, is_profiled=True), f"--symfs={root}")

    for path, build_id in build_ids.items():
        if not build_id and _is_wanted(source, path):
            raise source.error(
                f"{Path(path).name} had no build ID, so only the binary that ran can explain its "
                f"addresses; run `linkorder merge --binary BINARY -o PROFILE {source.path.name}`"
            )
    trusted = [Path(path).name for path, build_id in build_ids.items() if build_id]
    profile = _read(source, trusted=trusted)
    named = {function.module for function in profile.functions}
    for path in build_ids:
        if _is_wanted(source, path) and Path(path).name not in named:
            problem = (
                f"perf has no symbols for the build of {Path(path).name} that ran; give that file "
                f"to `linkorder merge --binary BINARY -o PROFILE {source.path.name}`"
            )
            if source.binary:
                raise source.error(problem)
            source.warn(f"{source.path.name}: {problem}")
    return profile


def _read(source: Source, *options: str, trusted: list[str] | None = None) -> Profile:
    fields = "time,ip,sym,symoff,dso"
    if "BRANCH_STACK" in _ask_perf(source, "evlist", "--verbose"):
        fields += ",brstacksym"
    command = _command(source, "script", "--no-demangle", "--no-inline", "-F", fields, *options)
    with output_of(command, f"reading {source.path}") as output:
        return read_samples(source, source.lines_of(output), trusted)


def _is_wanted(source: Source, path: str) -> bool:
    if source.binary:
        return Path(path).name == source.binary.name
    return not is_library(path) and not path.endswith((".map", ".ko", ".xz", ".zst"))


def _paths_of_binary(source: Source, build_ids: dict[str, str]) -> list[str]:
    """Where the recorded processes had `source.binary`."""
    if source.binary is None:
        return []
    own = _build_id(ElfFile.open(source.binary))
    # perf keeps 20 bytes, and pads a shorter ID with zeros in its older versions.
    paths = [p for p, id_ in build_ids.items() if own and id_.rstrip("0") == own[:40].rstrip("0")]
    if paths or not source.is_profiled:
        return paths
    without_id = [path for path, id_ in build_ids.items() if not id_]
    if any(_is_wanted(source, path) for path in build_ids):
        return [path for path in without_id if _is_wanted(source, path)]
    # It may have been renamed since.
    alike = [path for path in without_id if is_library(path) == is_library(source.binary.name)]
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


def _check_length(source: Source) -> None:
    """Some versions of perf read what there is of a cut-off file, and report success."""
    with open(source.path, "rb") as file:
        header = file.read(56)
    header_size, start, size = (
        int.from_bytes(header[at : at + 8], "little" if header.startswith(b"PERF") else "big")
        for at in (8, 40, 48)
    )
    if header_size != _PIPE_HEADER_SIZE and (not size or start + size > source.path.stat().st_size):
        raise source.error("the file is cut off, or `perf record` didn't finish it")


def _ask_perf(source: Source, *arguments: str) -> str:
    with output_of(_command(source, *arguments), f"reading {source.path}") as output:
        return decode(output.read())


def _command(source: Source, *arguments: str) -> list[str]:
    # Without --force, perf reads only the files of its own user and root.
    return ["perf", *arguments, "--force", f"--input={source.path.absolute()}"]
