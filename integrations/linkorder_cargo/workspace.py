"""What Cargo knows of a project: its targets, its folders and its configuration."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

from linkorder.build.graph import Graph, Kind, Node
from linkorder.build.platforms import Platform, platform_of_triple, this_platform
from linkorder.support.tools import run_tool

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_KINDS: dict[str, Kind] = {"bin": "executable", "cdylib": "shared"}


class Target(NamedTuple):
    package: str
    kind: str
    """`bin` or `cdylib`."""
    name: str

    @property
    def key(self) -> str:
        return " ".join(self)

    @property
    def file_name(self) -> str:
        return self.name if self.kind == "bin" else f"lib{self.name}.so"


class Workspace:
    def __init__(self, folder: Path) -> None:
        # Without its dependencies, this takes no lock, so it can run during a build.
        command = [os.environ.get("CARGO", "cargo"), "metadata", "--no-deps", "--format-version=1"]
        metadata = json.loads(run_tool(command, folder=folder, capture=True))
        packages = metadata["packages"]
        self.target_folder = Path(metadata["target_directory"])
        self.intermediates = Path(metadata.get("build_directory", self.target_folder))
        """Where rustc writes. Cargo then links the finished files into `target_folder`."""
        defaults = metadata.get("workspace_default_members", metadata["workspace_members"])
        self.default_packages = [one["name"] for one in packages if one["id"] in defaults]
        found = (
            Target(package["name"], kind, own["name"] if kind == "bin" else _crate_name(own))
            for package in packages
            for own in package["targets"]
            for kind in own["kind"]
            if kind in _KINDS
        )
        self.targets = {target.key: target for target in found}

    def graph(self, platform: Platform) -> Graph:
        """It has no inputs, because rustc gives each function a section without being asked."""
        targets = self.targets.items()
        return {key: Node(_KINDS[one.kind], one.name, platform=platform) for key, one in targets}


def platform_for(triple: str, profile_folder: str, source: Path) -> Platform:
    """An empty `triple` stands for this machine."""
    platform = platform_of_triple(triple) if triple else this_platform()
    if platform.cross and (runner := cargo_setting(source, "target", triple, "runner")):
        words = shlex.split(runner) if isinstance(runner, str) else runner
        platform = platform._replace(emulator=tuple(words))
    return platform.in_configuration(profile_folder)


def cargo_setting(source: Path, *keys: str) -> Any:
    """One of Cargo's settings, from its variable or else the nearest file. None if it isn't set."""
    variable = "_".join(["CARGO", *keys]).upper().replace("-", "_")
    if variable in os.environ:
        return os.environ[variable]
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for folder in [*(parent / ".cargo" for parent in [source, *source.parents]), home]:
        for path in filter(Path.is_file, [folder / "config", folder / "config.toml"]):
            value: Any = tomllib.loads(path.read_text("utf-8-sig"))
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            if isinstance(value, str) and keys[-1].startswith("rustc") and "/" in value:
                return str(folder.parent / value)  # A program's path is relative to the project.
            if value is not None:
                return value
    return None


def _crate_name(target: dict[str, Any]) -> str:
    """Older versions of Cargo leave the package's dashes in a library's name."""
    return str(target["name"]).replace("-", "_")
