"""Drives Meson for `linkorder build` and `linkorder init`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Toolchain
from linkorder.support.files import decode
from linkorder.support.tools import run_tool
from linkorder_meson.enable import choose_config, describe, enable
from linkorder_meson.introspection import Introspection
from linkorder_meson.manifest import Manifest, escape_path
from linkorder_meson.python_package import python_tests, with_wheel_arguments

# These tell the postconf script of an opted-in project which YAML to use, or to do nothing.
CONFIG_VARIABLE = "LINKORDER_MESON_CONFIG"
DISABLE_VARIABLE = "LINKORDER_MESON_DISABLE"
# A default option in either of its spellings, or a line of a machine file.
_CHOICE = re.compile(
    r"^[^#\n]*'(buildtype|optimization)(\s*=|'\s*:)|^(buildtype|optimization)\s*=\s*'", re.MULTILINE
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
        again = ["--reconfigure"] * _is_configured(project.build)
        if not again:
            arguments = with_wheel_arguments(
                project.source, project.arguments, project.configuration
            )
            project = replace(project, arguments=tuple(arguments))
        command = ["meson", "setup", str(project.build), str(project.source), *again]
        environment = {CONFIG_VARIABLE: str(project.config)}
        wanted = project.configuration.lower()
        if not again and not wanted and not _chooses_build_type(project):
            wanted = "release"
        if wanted and not (again and wanted == Introspection(project.build).configuration):
            command.append(f"--buildtype={wanted}")
        run_tool([*command, *project.arguments], environment=environment)
        choose_config(project.build, project.config)
        enable(project.build)
        return Introspection(project.build).toolchain()

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        goals = list(project.goals) if project.is_partial else ["all", *project.goals]
        options = ["-j", str(project.jobs), f"--ninja-args={goals!r}"]
        run_tool(
            ["meson", "compile", "-C", project.build, *options],
            environment=environment,
        )

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        # An opted-in project must configure before it has a linkorder.yaml.
        run_tool(
            ["meson", "setup", scratch / "build", source, *with_wheel_arguments(source, arguments)],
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


def _chooses_build_type(project: Project) -> bool:
    """Whether the arguments, a machine file among them or the project's default options do.

    Meson can't be asked, because its own default, `debug`, looks like any other choice.
    """
    if any(re.match(r"(-D|--)?(buildtype|optimization)(=|$)", word) for word in project.arguments):
        return True
    files = [project.source / "meson.build"]
    files += [Path(word.partition("=")[2] or word) for word in project.arguments]
    texts = (decode(path.read_bytes()) for path in files if os.path.isfile(path))
    return any(_CHOICE.search(text) for text in texts)


def _is_configured(build: Path) -> bool:
    return (build / "meson-private/coredata.dat").is_file()
