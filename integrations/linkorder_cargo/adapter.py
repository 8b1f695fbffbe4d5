"""Drives Cargo for `linkorder build` and `linkorder init`."""

import argparse
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Toolchain
from linkorder.build.compilers import Compiler
from linkorder.build.flags import current_flags
from linkorder.build.graph import keys_by_name
from linkorder.build.platforms import Platform
from linkorder.build.rules import BuildRules
from linkorder.errors import UsageError
from linkorder.support.tools import run_tool
from linkorder_cargo.compiler import Rustc
from linkorder_cargo.invocation import compiled_libraries
from linkorder_cargo.stage_flags import discard_outdated_libraries
from linkorder_cargo.state import (
    ALL_CRATES_VARIABLE,
    WRAPPER,
    LastBuild,
    last_build,
    relink_trigger,
)
from linkorder_cargo.workspace import Workspace, cargo_setting, platform_for

_PROFILE_FOLDERS = {"dev": "debug", "test": "debug", "bench": "release"}
_NETWORK_OPTIONS = ("--locked", "--offline", "--frozen")
_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


@dataclass(frozen=True)
class _Toolchain(Toolchain):
    source: Path = Path()
    arguments: tuple[str, ...] = ()


class CargoAdapter(Adapter):
    name = "Cargo"
    project_files = ("Cargo.toml",)
    rank = -1  # Another build system beside Cargo usually drives it.

    def __init__(self) -> None:
        self.commands = {
            "cargo-compile": "linkorder_cargo.compile_command",
            "cargo-link": "linkorder_cargo.link_command",
        }

    def claims(self, build: Path, arguments: tuple[str, ...]) -> bool:
        return (build / ".rustc_info.json").is_file()

    def default_build(self, source: Path, arguments: tuple[str, ...]) -> Path:
        chosen = _parse(arguments)[0].target_dir
        return Path(os.path.abspath(source / chosen)) if chosen else Workspace(source).target_folder

    def configure(self, project: Project) -> Toolchain:
        workspace, rules = Workspace(project.source), BuildRules(project.config, project.build)
        profile, triple = _profile_of(project), _triple_of(project)
        folder_name = _PROFILE_FOLDERS.get(profile, profile)
        platform = platform_for(triple, folder_name, project.source)
        graph = workspace.graph(platform)
        targets = [workspace.targets[key] for key in rules.changes(graph).targets]

        # Cargo marks its folder as a cache only if it creates it, and we have got there first.
        if os.listdir(project.build) == [rules.state.name]:
            (project.build / "CACHEDIR.TAG").write_text(_CACHE_TAG)

        is_default_folder = workspace.intermediates == workspace.target_folder
        root = project.build if is_default_folder else workspace.intermediates
        folder, stages = root / Path(triple).stem / folder_name, current_flags(project.build)
        discard_outdated_libraries(folder, stages)
        for target in targets:
            # Adding the wrapper makes Cargo rebuild everything but cdylibs, so delete those.
            for library, lines in compiled_libraries(folder, f"lib{target.name}.so"):
                if relink_trigger(rules.state).name not in "".join(lines[:1]):
                    library.unlink()
        flags = " ".join(flag for stage in stages.values() for flag in stage.compile + stage.link)
        this = LastBuild(str(project.config), str(project.build), str(folder), flags)
        if this != last_build(root):
            rules.report_mistakes(graph)
            relink_trigger(rules.state).touch()
            this.save(root)

        return _Toolchain(
            flags=(f"--profile={profile}",),
            platform=platform,
            configurations=(folder_name,),
            targets=keys_by_name(graph),
            source=project.source,
            arguments=project.arguments,
        )

    def identify_compiler(self, toolchain: Toolchain) -> Compiler:
        """The crates' checksum goes in the version, so that new symbol hashes repeat the stages."""
        assert isinstance(toolchain, _Toolchain)
        source = toolchain.source
        rustc = os.environ.get("RUSTC") or cargo_setting(source, "build", "rustc") or "rustc"
        version = run_tool([rustc, "--version"], folder=source, capture=True).strip()
        network = [word for word in toolchain.arguments if word in _NETWORK_OPTIONS]
        tree = ["cargo", "tree", "--workspace", "--edges=normal", "--format={p} {f}", *network]
        crates = run_tool(tree, folder=source, capture=True), toolchain.flags, toolchain.arguments
        return Rustc((rustc,), f"{version}, crates {zlib.crc32(ascii(crates).encode()):x}", source)

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        variables = {**environment, "RUSTC_WORKSPACE_WRAPPER": WRAPPER}
        if current_flags(project.build):
            own = cargo_setting(project.source, "build", "rustc-wrapper")
            variables[ALL_CRATES_VARIABLE] = os.environ.get("RUSTC_WRAPPER", own or "")
            variables["RUSTC_WRAPPER"] = WRAPPER
        options, others = _parse(project.arguments)
        command = ["cargo", "build", f"--profile={_profile_of(project)}", f"--jobs={project.jobs}"]
        command += [f"--target-dir={project.build}", *(f"--target={one}" for one in options.target)]
        command += others + _selection(project, others)
        run_tool(command, folder=project.source, environment=variables)

    def advice(self, project: Project) -> str | None:
        if cargo_setting(project.source, "build", "rustc-workspace-wrapper") == WRAPPER:
            return None
        return (
            f'`cargo build` keeps the order with `build.rustc-workspace-wrapper = "{WRAPPER}"` '
            "in .cargo/config.toml"
        )

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        """Cargo's tests are programs of their own, so none of them can train a target."""
        return Inventory(Workspace(source).graph(Platform()), scratch)


def _parse(arguments: tuple[str, ...]) -> tuple[argparse.Namespace, list[str]]:
    """The options of `cargo build` that decide where it writes, and the other arguments."""
    parser = argparse.ArgumentParser("cargo build", add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    parser.add_argument("-r", "--release", dest="profile", action="store_const", const="release")
    parser.add_argument("--target", action="append", default=[])
    parser.add_argument("--target-dir")
    return parser.parse_known_args(arguments)


def _profile_of(project: Project) -> str:
    name: str = _parse(project.arguments)[0].profile or project.configuration or "release"
    return {"debug": "dev", "release": "release"}.get(name.lower(), name)


def _triple_of(project: Project) -> str:
    """Empty unless the user names one."""
    chosen = _parse(project.arguments)[0].target or cargo_setting(project.source, "build", "target")
    triples = [chosen] if isinstance(chosen, str) else chosen or [""]
    if len(triples) > 1:
        raise UsageError("choose one of the target triples, as in `linkorder build -- --target T`")
    return str(triples[0])


def _selection(project: Project, arguments: list[str]) -> list[str]:
    """The options that make Cargo build the packages of the YAML's targets, or only the goals."""
    if any(word.startswith(("-p", "--package", "--workspace")) for word in arguments):
        return []
    workspace = Workspace(project.source)
    if project.is_partial:
        goals = [workspace.targets[key] for key in project.goals]
        kinds = ["--lib" if goal.kind == "cdylib" else f"--bin={goal.name}" for goal in goals]
        return list(dict.fromkeys([*(f"--package={goal.package}" for goal in goals), *kinds]))
    config = BuildRules(project.config, project.build).config
    named = keys_by_name(workspace.graph(Platform())).items()
    keys = [*project.goals, *(key for name, own in named if config.entry_for(name) for key in own)]
    extra = {workspace.targets[key].package for key in keys} - set(workspace.default_packages)
    packages = sorted([*workspace.default_packages, *extra]) if extra else []
    return [f"--package={package}" for package in packages]


ADAPTER = CargoAdapter()
