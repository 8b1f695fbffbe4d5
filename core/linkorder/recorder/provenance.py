"""Lets a profile remember which `train` commands recorded it, so that a change is noticed."""

import hashlib
import json

from linkorder.config import Settings
from linkorder.errors import InputError
from linkorder.profile.store import load_profile
from linkorder.support.files import has_content

_LABEL = "commands"


def commands_digest(settings: Settings) -> str:
    """Identifies a target's workload. Placeholders stay unfilled, so every checkout agrees."""
    commands = [settings.train, settings.server, settings.env, settings.cwd]
    return hashlib.sha256(json.dumps(commands, sort_keys=True).encode()).hexdigest()[:16]


def command_labels(settings: Settings) -> dict[str, str]:
    """A profile keeps only the digest, because it is committed and a command may hold a secret."""
    return {_LABEL: commands_digest(settings)}


def changed_commands(settings: Settings) -> list[str]:
    """Returns a warning if the target's profile was trained with other commands than today's."""
    if not settings.is_trained or not has_content(path := settings.profile[0]):
        return []
    try:
        trained_with = load_profile(path).labels.get(_LABEL)
    except InputError:  # It is in another tool's format.
        return []
    if trained_with in (None, commands_digest(settings)):
        return []
    return [
        f"the `train` commands have changed since {path.name} was recorded; "
        "`linkorder train` renews it"
    ]
