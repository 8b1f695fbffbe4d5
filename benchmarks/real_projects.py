"""Fetches and builds other people's projects."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timing import LINKORDER


def fetch_debian_source(package: str, destination: Path) -> None:
    """Unpack a source package, with package lists of our own so that the system's don't change."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(_source_entries())
        settings = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": folder / "lists",
            "Dir::Cache": folder,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", package], cwd=folder, check=True)
        (unpacked,) = folder.glob("*/debian")
        shutil.move(unpacked.parent, destination)


def linkorder_build(source: Path, build: Path, config: Path, arguments: Sequence[str] = ()) -> None:
    command = [LINKORDER, "build", str(source), "-B", str(build), "-j1"]
    subprocess.run([*command, f"--config={config}", "--", *arguments], check=True)


def _source_entries() -> str:
    """A `deb-src` twin of each of the system's Debian entries."""
    entry = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    query = ["apt-get", "indextargets", "--format", entry, "Identifier: Packages", "Origin: Debian"]
    lines = set(subprocess.check_output(query, text=True).splitlines())
    if not lines:
        sys.exit("apt knows no Debian archive; run `apt-get update` first")
    return "\n".join(sorted(lines)) + "\n"
