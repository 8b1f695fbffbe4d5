"""Checks that a wheel ships the binaries that a build ordered.

A binary doesn't say how it was linked, so each one in the wheel is compared with the build's link.
Only the machine code is compared: stripping, and a repair tool's edits to the RPATH, leave that be.
"""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from linkorder.errors import InputError
from linkorder.link.history import LastLink
from linkorder.link.status import has_code

_LARGEST_MEMBER = 4 << 30
_REPAIR_HASH = re.compile(r"-[0-9a-f]{8}(?=\.|$)")
"""auditwheel ships `libz.so.1` as `libz-1a2b3c4d.so.1`."""


class Wheel:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                self._members = archive.infolist()
        except zipfile.BadZipFile:
            raise InputError(path, "isn't a wheel") from None

    def has(self, link: LastLink) -> bool:
        return bool(self._members_named_like(link))

    def problem_with(self, link: LastLink) -> str:
        """Returns why the wheel's copy of a target isn't what `link` made, or "" if it is."""
        members = self._members_named_like(link)
        if not members:
            return f"{self.path.name} has no {Path(link.output).name}"
        if any(self._has_code_of(member, link) for member in members):
            return ""
        return (
            f"{members[0].filename} in {self.path.name} has other code than the build's ordered "
            "link, so the wheel was built without linkorder, or in another folder"
        )

    def _members_named_like(self, link: LastLink) -> Sequence[zipfile.ZipInfo]:
        name = Path(link.output).name
        return [
            member
            for member in self._members
            if not member.is_dir()
            and name in (own := PurePosixPath(member.filename).name, _REPAIR_HASH.sub("", own))
        ]

    def _has_code_of(self, member: zipfile.ZipInfo, link: LastLink) -> bool:
        if member.file_size > _LARGEST_MEMBER:
            raise InputError(self.path, f"{member.filename} is larger than the limit of 4 GiB")
        with tempfile.NamedTemporaryFile() as copy:
            try:
                with zipfile.ZipFile(self.path) as archive, archive.open(member) as packed:
                    shutil.copyfileobj(packed, copy)
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise InputError(self.path, f"{member.filename} is damaged ({error})") from None
            copy.flush()
            return link.code is not None and has_code(Path(copy.name), link.code)
