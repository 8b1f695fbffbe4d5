"""Drives CMake for `linkorder build` and `linkorder init`."""

import argparse
import json
import os
from collections.abc import Mapping
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Query, Test, Toolchain
from linkorder.build.graph import Kind, Node
from linkorder.build.rules import SELF_COMMAND, installed_files, write_if_changed
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support.tools import run_tool
from linkorder_cmake import fileapi
from linkorder_cmake.syntax import call, quote

_MODULE = Path(__file__).with_name("cmake") / "LinkOrder.cmake"
PLATFORM_FILE = "cmake-platform.json"
KINDS: dict[str, Kind] = {
    "EXECUTABLE": "executable",
    "SHARED_LIBRARY": "shared",
    "MODULE_LIBRARY": "module",
    "STATIC_LIBRARY": "archive",
    "OBJECT_LIBRARY": "archive",
}


class CMakeAdapter(Adapter):
    name = "CMake"
    project_files = ("CMakeLists.txt",)

    def __init__(self) -> None:
        self.queries = {
            "--cmakedir": Query("print the folder of LinkOrderConfig.cmake", _package_folder()),
            "--cmake-module": Query(argparse.SUPPRESS, str(_MODULE)),
        }
        self.commands = {"cmake-rules": "linkorder_cmake.rules_command"}

    def claims(self, build: Path, arguments: tuple[str, ...]) -> bool:
        return (build / "CMakeCache.txt").is_file() or any(
            word.startswith(("-DCMAKE_", "-G", "--preset", "--toolchain")) for word in arguments
        )

    def default_jobs(self) -> int:
        level = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
        return int(level) if level.isdecimal() else super().default_jobs()

    def configure(self, project: Project) -> Toolchain:
        platform = project.build / STATE_FOLDER / PLATFORM_FILE
        platform.unlink(missing_ok=True)
        fileapi.request(project.build)
        folders = ["-S", str(project.source), "-B", str(project.build)]
        # Our script comes last, so that it can add to variables that the user's arguments set.
        run_tool(["cmake", *folders, *project.arguments, "-C", _write_injection(project)])
        if not platform.is_file():
            raise LinkOrderError(
                "CMake didn't load linkorder, because the project sets the variables that would "
                "include it; call linkorder_enable() in the project"
            )
        reply = fileapi.Reply(project.build)
        return Toolchain(
            reply.compilers(),
            reply.compile_flags(),
            link_flags=reply.link_flags(),
            **json.loads(platform.read_bytes()),
        )

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        run_tool(
            ["cmake", "--build", project.build, "--parallel", str(project.jobs)],
            environment=environment,
        )

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        # An opted-in project must configure before it has a linkorder.yaml.
        stub = scratch / "LinkOrderConfig.cmake"
        stub.write_text("function(linkorder_enable)\nendfunction()\n")
        build = scratch.resolve() / "build"
        fileapi.request(build)
        command = ["cmake", "-S", str(source), "-B", str(build), f"-DLinkOrder_DIR={scratch}"]
        run_tool([*command, *arguments], capture=True)
        reply = fileapi.Reply(build)
        graph, outputs = {}, {}
        for target in reply.targets:
            node = graph[target["name"]] = Node(KINDS.get(target["type"], "other"), target["name"])
            if node.is_linked:
                outputs[build / target["artifacts"][0]["path"]] = node.name
        return Inventory(graph, _list_tests(build, reply.configuration, outputs))


def _package_folder() -> str:
    """The folder of LinkOrderConfig.cmake.

    The copy under share/ is preferred, because it can always find the program relative to itself.
    """
    shared = installed_files("share/cmake/LinkOrder/LinkOrderConfig.cmake")
    return str((shared[0] if shared else _MODULE).parent)


def _write_injection(project: Project) -> Path:
    """An initial-cache script that makes CMake enable linkorder, now and in later runs."""
    folder = project.build / STATE_FOLDER
    enable, cache = folder / "enable.cmake", folder / "cache.cmake"
    config = quote(f"--config={project.config}")
    write_if_changed(
        enable,
        call("set_property", "GLOBAL", "PROPERTY", "_LINKORDER_COMMAND", *SELF_COMMAND)
        + call("include", _MODULE)
        + f'_linkorder_add_project("${{CMAKE_SOURCE_DIR}}" {config})\n',
    )
    write_if_changed(
        cache,
        f"set(includes ${{CMAKE_PROJECT_TOP_LEVEL_INCLUDES}} {quote(enable)})\n"
        "list(REMOVE_DUPLICATES includes)\n"
        'set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${includes}" CACHE STRING "" FORCE)\n'
        "unset(includes)\n"
        # A project may overwrite that variable, so this one is set too, unless it is in use.
        + call("set", "CMAKE_PROJECT_INCLUDE_BEFORE", enable, "CACHE", "FILEPATH", "")
        + call("set", "LinkOrder_DIR", _MODULE.parent, "CACHE", "PATH", "", "FORCE"),
    )
    return cache


def _list_tests(build: Path, configuration: str, outputs: dict[Path, str]) -> list[Test]:
    # CTest leaves out the command of a test whose program doesn't exist.
    for output in outputs:
        if output.is_relative_to(build):
            output.parent.mkdir(parents=True, exist_ok=True)
            output.touch(0o755)
    chosen = ["-C", configuration] if configuration else []
    listing = run_tool(["ctest", "--show-only=json-v1", *chosen], folder=build, capture=True)
    names = {str(output): f"{{target:{name}}}" for output, name in outputs.items()}
    tests = []
    for test in json.loads(listing)["tests"]:
        if "command" in test:
            properties = {entry["name"]: entry["value"] for entry in test.get("properties", ())}
            folder = Path(properties.get("WORKING_DIRECTORY", build))
            command = tuple(
                names.get(word) or word.replace(str(build), "{build}") for word in test["command"]
            )
            tests.append(
                Test(test["name"], command, None if folder.is_relative_to(build) else folder)
            )
    return tests
