"""Reads profile files of any supported format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from linkorder.profile.file import ProfileFile
from linkorder.profile.formats import HEAD_BYTES, reader_for
from linkorder.profile.model import Profile
from linkorder.profile.store import MAGIC, load_profile
from linkorder.support import messages


def read_profiles(
    paths: Sequence[Path],
    binary: Path | None = None,
    *,
    binary_ran: bool = False,
    warn: Callable[[str], None] = messages.warn,
) -> Profile:
    """The files merged into one profile. The other arguments are the fields of `ProfileFile`."""
    profiles = (read_profile(ProfileFile(path, binary, binary_ran, warn)) for path in paths)
    if len(paths) == 1:
        return next(profiles)
    from linkorder.profile.merge import merge_profiles

    return merge_profiles((profile, 1) for profile in profiles)


def read_profile(file: ProfileFile) -> Profile:
    # `perf record --threads` writes a folder, whose file `data` has the header.
    path = file.path / "data" if (file.path / "data").is_file() else file.path
    if path.exists() and not path.is_file():
        raise file.error("a profile has to be a regular file")
    with open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    if head.startswith(MAGIC):
        return load_profile(file.path)
    profile = reader_for(file, head)(file)
    if not profile.functions:
        raise file.error("it names no functions; was the binary stripped, or the run too short?")
    return profile
