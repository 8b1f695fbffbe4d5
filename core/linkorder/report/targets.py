"""Finds the targets of a build that a command is about."""

from collections.abc import Sequence
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink, choose_links, read_history
from linkorder.link.status import with_settings


def choose_targets(build: Path, names: Sequence[str]) -> list[tuple[LastLink, Settings]]:
    """The newest link of each named target, or of all that the YAML asks to order."""
    with_entries = [link for link, _ in with_settings(read_history(build))]
    targets = with_settings(choose_links(build, with_entries, names))
    if not names:
        targets = [(link, settings) for link, settings in targets if settings.algorithm != "none"]
    if not targets:
        raise LinkOrderError(f"every target under {build} has `algorithm: none`")
    return targets


def unlinked_entries(links: Sequence[LastLink]) -> list[str]:
    """The entries of the YAML that ask for an order, but that match none of these links."""
    entries = []
    for path in dict.fromkeys(link.config for link in links):
        linked = (link.target for link in links if link.config == path)
        entries += load_config(Path(path)).unlinked_entries(linked)
    return entries
