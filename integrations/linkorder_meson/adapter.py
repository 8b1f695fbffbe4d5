"""Drives Meson for `linkorder build` and `linkorder init`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Toolchain
from linkorder.support.files import decode
from linkorder.support.tools import run_tool
from linkorder_meson.enable import choose_config, describe, enable
from linkorder_meson.introspection import Introspection
from linkorder_meson.manifest import Manifest, escape_path
from linkorder_meson.python_package import python_tests, wheel_arguments

# These tell the postconf script of an opted-in project which YAML to use, or to do nothing.
CONFIG_VARIABLE = "LINKORDER_MESON_CONFIG"
DISABLE_VARIABLE = "LINKORDER_MESON_DISABLE"
_OPTION = "(buildtype|optimization)"
# An argument, a line of a machine file, or a default option in either of its spellings.
_CHOICE = re.compile(
    rf"\A(-D|--)?{_OPTION}(=|\Z)|^{_OPTION}\s*=\s*'|^[^#\n]*'{_OPTION}(\s*=|'\s*:)", re.M
)


class MesonAdapter(Adapter):
    name = "Meson"
    project_files = ("meson.build",)
    stores_arguments = True
    rank = 1  # A project with both usually keeps CMake as its second system.

    def __init__(self) -> None:
        self.commands = {
            "meson-enable": "linkorder_meson.enable_command",
            "meson-native-file": "linkorder_meson.native_file_command",
            "meson-link": "linkorder_meson.link_command",
        }

    def claims(self, build: Path, arguments: tuple[str, ...]) -> bool:
        options = ("--buildtype", "-Dbuildtype", "--cross-file", "--native-file", "--wrap-mode")
        return _is_configured(build) or any(word.startswith(options) for word in arguments)

    def configure(self, project: Project) -> Toolchain:
        wanted = project.configuration.lower()
        if _is_configured(project.build):
            arguments = ["--reconfigure", *project.arguments]
            if wanted and wanted != Introspection(project.build).configuration:
                arguments.append(f"--buildtype={wanted}")
        else:
            arguments = _first_arguments(project.source, project.arguments, wanted)
        command = ["meson", "setup", str(project.build), str(project.source), *arguments]
        run_tool(command, environment={CONFIG_VARIABLE: str(project.config)})
        choose_config(project.build, project.config)
        enable(project.build)
        return Introspection(project.build).toolchain()

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        goals = list(project.goals) if project.is_partial else ["all", *project.goals]
        options = ["-j", str(project.jobs), f"--ninja-args={goals!r}"]
        run_tool(["meson", "compile", "-C", project.build, *options], environment=environment)

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        # An opted-in project must configure before it has a linkorder.yaml.
        run_tool(
            ["meson", "setup", scratch / "build", source, *_first_arguments(source, arguments)],
            environment={DISABLE_VARIABLE: "1"},
            capture=True,
        )
        introspection = Introspection(scratch / "build")
        build = introspection.build
        graph = describe(Manifest(build), introspection)
        outputs = {escape_path(output): build / output for output in introspection.targets()}
        installed = set(map(escape_path, introspection.installed()))
        tests = [*introspection.tests(), *python_tests(introspection)]
        return Inventory(graph, build, outputs, tests, installed)


def _first_arguments(source: Path, given: Sequence[str], build_type: str = "") -> list[str]:
    """The arguments for a new build folder, which is a release one unless something else chooses.

    The choice may be in the arguments, in a machine file or in meson.build, which a wheel build
    overrides. Meson can't be asked, because its own default, `debug`, looks like any other choice.
    """
    for_wheel = wheel_arguments(source)
    arguments = [*for_wheel, *given]
    files = [Path(word.partition("=")[2] or word) for word in arguments]
    files += [] if for_wheel else [source / "meson.build"]
    texts = arguments + [decode(path.read_bytes()) for path in files if os.path.isfile(path)]
    if build_type or not any(map(_CHOICE.search, texts)):
        arguments.append(f"--buildtype={build_type or 'release'}")
    return arguments


def _is_configured(build: Path) -> bool:
    return (build / "meson-private/coredata.dat").is_file()
