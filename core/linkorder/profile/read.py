"""Reads profile files, recognising each format by its content."""

from collections.abc import Sequence
from pathlib import Path

from linkorder.profile.model import Profile
from linkorder.profile.store import load_profile


def read_profiles(paths: Sequence[Path], binary: Path | None = None) -> Profile:
    """The files as one profile. `binary` is the program that they are meant for, if linked."""
    (path,) = paths
    return load_profile(path)
