"""Finds the targets of a build that a command is about."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink, choose_links, read_history


def choose_targets(build: Path, names: Sequence[str]) -> list[tuple[LastLink, Settings]]:
    """The newest link of each named target, or of all that the YAML asks to order."""
    config_at = cache(load_config)

    def settings_of(record: LastLink) -> Settings | None:
        return config_at(Path(record.config)).settings_for(record.target)

    targets = [
        (record, settings)
        for record in choose_links(build, filter(settings_of, read_history(build)), names)
        if (settings := settings_of(record)) and (names or settings.algorithm != "none")
    ]
    if not targets:
        raise LinkOrderError(f"every target under {build} has `algorithm: none`")
    return targets


def unlinked_entries(records: Sequence[LastLink]) -> list[str]:
    """The entries that ask for an order, and that none of these links came from."""
    entries = []
    for path in dict.fromkeys(record.config for record in records):
        linked = (record.target for record in records if record.config == path)
        entries += load_config(Path(path)).unlinked_entries(linked)
    return entries
