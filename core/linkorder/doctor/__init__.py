"""Checks a machine and a project, and names the fix for each problem."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    """A note is about something that linkorder can do without."""
    subject: str
    text: str
    fix: str = ""
