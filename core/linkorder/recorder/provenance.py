"""Lets a profile remember which `train` commands recorded it, so that a change is noticed."""

import hashlib
import json
from pathlib import Path

from linkorder.config import Settings
from linkorder.errors import InputError
from linkorder.profile.store import load_labels
from linkorder.support.files import has_content

_LABEL = "commands"


def commands_digest(settings: Settings) -> str:
    """Identifies a target's workload. Placeholders stay unfilled, so every checkout agrees."""
    commands = [settings.train, settings.server, settings.env, settings.cwd]
    return hashlib.sha256(json.dumps(commands, sort_keys=True).encode()).hexdigest()[:16]


def command_labels(settings: Settings) -> dict[str, str]:
    """A profile keeps only the digest, because it is committed and a command may hold a secret."""
    return {_LABEL: commands_digest(settings)}


def labels_of(profile: Path) -> dict[str, str]:
    """Returns no labels for a profile that is missing, unreadable or in another tool's format."""
    try:
        return load_labels(profile) if has_content(profile) else {}
    except InputError:
        return {}


def changed_commands(settings: Settings) -> list[str]:
    """Returns a warning if the target's profile was trained with other commands than today's."""
    trained_with = labels_of(settings.profile[0]).get(_LABEL) if settings.is_trained else None
    if trained_with in (None, commands_digest(settings)):
        return []
    name = settings.profile[0].name
    return [f"the `train` commands have changed since {name} was recorded; run `linkorder train`"]
