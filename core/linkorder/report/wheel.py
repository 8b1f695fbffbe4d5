"""Checks that a wheel ships the binaries that a build ordered.

A binary doesn't say how it was linked, so each one in the wheel is compared with the build's link.
Only the machine code is compared, since stripping and edits to the RPATH don't change it.
"""

import re
import tempfile
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from linkorder.config import Settings
from linkorder.errors import InputError, LinkOrderError
from linkorder.link.history import LastLink, read_history
from linkorder.link.status import has_code
from linkorder.support import messages

_LARGEST_MEMBER = 4 << 30
_REPAIR_HASH = re.compile(r"-[0-9a-f]{8}(?=\.|$)")
"""auditwheel ships `libz.so.1` as `libz-1a2b3c4d.so.1`."""


class Wheel:
    def __init__(self, path: Path, build: Path) -> None:
        if not read_history(build):
            raise LinkOrderError(
                f"linkorder has linked nothing under {build}, so it can't vouch for {path.name}; "
                "build it with linkorder and -Cbuild-dir=FOLDER, and name that folder with -B"
            )
        self._path = path
        try:
            with ZipFile(path) as archive:
                self._members = [member for member in archive.infolist() if not member.is_dir()]
        except BadZipFile:
            raise InputError(path, "isn't a wheel") from None

    def shipped(self, targets: list[tuple[LastLink, Settings]]) -> list[tuple[LastLink, Settings]]:
        """Returns the targets that the wheel has a file for, and names the others."""
        found = [(link, settings) for link, settings in targets if self._copies_of(link)]
        if not found:
            raise LinkOrderError(f"{self._path.name} has none of the targets of this build")
        for link, _ in targets:
            if not self._copies_of(link):
                messages.say(f"{link.target} isn't in {self._path.name}, and is left out")
        return found

    def problem_with(self, link: LastLink) -> str:
        """Returns why the wheel's copy of a target isn't what `link` made, or "" if it is."""
        members = self._copies_of(link)
        if not members:
            return f"{self._path.name} has no {Path(link.output).name}"
        if any(self._has_code_of(member, link) for member in members):
            return ""
        return (
            f"{members[0].filename} in {self._path.name} has other code than the build's ordered "
            "link, so the wheel was built without linkorder, or in another folder"
        )

    def _copies_of(self, link: LastLink) -> list[ZipInfo]:
        name = _REPAIR_HASH.sub("", Path(link.output).name)
        return [m for m in self._members if _REPAIR_HASH.sub("", Path(m.filename).name) == name]

    def _has_code_of(self, member: ZipInfo, link: LastLink) -> bool:
        if member.file_size > _LARGEST_MEMBER:
            raise InputError(self._path, f"{member.filename} is larger than the limit of 4 GiB")
        try:
            with tempfile.TemporaryDirectory() as folder, ZipFile(self._path) as archive:
                copy = Path(archive.extract(member, folder))
                return link.code is not None and has_code(copy, link.code)
        except (BadZipFile, zlib.error, EOFError) as error:
            raise InputError(self._path, f"{member.filename} is damaged ({error})") from None
