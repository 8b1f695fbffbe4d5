"""Drives Meson for `linkorder build` and `linkorder init`."""

from collections.abc import Mapping
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Toolchain
from linkorder.support.tools import run_tool
from linkorder_meson.enable import choose_config, enable
from linkorder_meson.introspection import Introspection

# These tell the postconf script of an opted-in project which YAML to use, or to do nothing.
CONFIG_VARIABLE = "LINKORDER_MESON_CONFIG"
DISABLE_VARIABLE = "LINKORDER_MESON_DISABLE"


class MesonAdapter(Adapter):
    name = "Meson"
    project_files = ("meson.build",)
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
        command = ["meson", "setup", str(project.build), str(project.source), *again]
        environment = {CONFIG_VARIABLE: str(project.config)}
        run_tool([*command, *project.arguments], environment=environment)
        choose_config(project.build, project.config)
        enable(project.build)
        return Introspection(project.build).toolchain()

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        run_tool(
            ["meson", "compile", "-C", project.build, "-j", str(project.jobs)],
            environment=environment,
        )

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        # An opted-in project must configure before it has a linkorder.yaml.
        run_tool(
            ["meson", "setup", scratch / "build", source, *arguments],
            environment={DISABLE_VARIABLE: "1"},
            capture=True,
        )
        introspection = Introspection(scratch / "build")
        return Inventory(introspection.targets(), introspection.tests())


def _is_configured(build: Path) -> bool:
    return (build / "meson-private/coredata.dat").is_file()
