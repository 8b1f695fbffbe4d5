"""Drives CMake for `linkorder build` and `linkorder init`."""

import argparse
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from linkorder.build.adapter import Adapter, Inventory, Project, Query, Toolchain
from linkorder.build.graph import Node, keys_by_name
from linkorder.build.rules import SELF_COMMAND, installed_files, write_if_changed
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support.files import decode
from linkorder.support.tools import run_tool
from linkorder_cmake import fileapi
from linkorder_cmake.build_type import BuildType
from linkorder_cmake.ctest import list_tests
from linkorder_cmake.facts import KINDS, Facts, platform_file, read_facts
from linkorder_cmake.syntax import call, quote

_MODULE = Path(__file__).with_name("cmake") / "LinkOrder.cmake"


class CMakeAdapter(Adapter):
    name = "CMake"
    project_files = ("CMakeLists.txt",)
    stores_arguments = True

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

    def default_build(self, source: Path, arguments: tuple[str, ...]) -> Path:
        """CMake is asked for a preset's folder, which may be inherited and hold macros."""
        if not any(word.startswith(("--preset", "-B")) for word in arguments):
            return super().default_build(source, arguments)
        with tempfile.TemporaryDirectory() as scratch:
            script, answer = Path(scratch, "ask.cmake"), Path(scratch, "answer")
            script.write_text(
                'file(WRITE "${CMAKE_CURRENT_LIST_DIR}/answer" "${CMAKE_BINARY_DIR}")'
            )
            # With -N, CMake runs the script and configures nothing.
            run_tool(["cmake", "-S", source, *arguments, "-N", "-C", script], capture=True)
            folder = Path(decode(answer.read_bytes()))
        # CMake falls back on the working folder if the preset names none.
        return (
            super().default_build(source, arguments) if folder.resolve() == Path.cwd() else folder
        )

    def default_jobs(self) -> int:
        level = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
        return int(level) if level.isdecimal() else super().default_jobs()

    def configure(self, project: Project) -> Toolchain:
        build_type = BuildType(project)
        facts = _run_cmake(project, *build_type.first_options())
        if options := build_type.second_options(facts):
            facts = _run_cmake(project, *options)
        reply = fileapi.Reply(project.build)
        return Toolchain(
            reply.compilers(),
            reply.compile_flags(),
            link_flags=fileapi.link_words(reply.targets, "flags"),
            platform=facts.platform,
            configurations=facts.configurations,
            targets=keys_by_name(facts.graph),
        )

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        goals = project.goals if project.is_partial else ("all", *project.goals)
        options = ["--parallel", str(project.jobs), "--config", project.configuration]
        run_tool(
            ["cmake", "--build", project.build, *options, "--target", *goals],
            environment=environment,
        )

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        # An opted-in project must configure before it has a linkorder.yaml.
        stub = scratch / "LinkOrderConfig.cmake"
        stub.write_text("function(linkorder_enable)\nendfunction()\n")
        shutil.copy(_MODULE.with_name("LinkOrderConfigVersion.cmake"), scratch)
        build = scratch.resolve() / "build"
        fileapi.request(build)
        command = ["cmake", "-S", str(source), *arguments, "-B", str(build)]
        run_tool([*command, f"-DLinkOrder_DIR={scratch}"], capture=True)
        reply = fileapi.Reply(build)
        targets = {target["name"]: target for target in reversed(reply.targets)}
        outputs = {
            name: build / target["artifacts"][0]["path"]
            for name, target in targets.items()
            if KINDS.get(target["type"], "archive") != "archive"
        }
        names = {path.name: name for name, path in outputs.items()}
        graph = {}
        for name in outputs:
            # A link names a library's file with its version, as in libz.so.1.3.
            files = [
                re.sub(r".*/|(\.\d+)+$", "", word)
                for word in fileapi.link_words([targets[name]], "libraries")
            ]
            inputs = [names[file] for file in files if file in names]
            graph[name] = Node(KINDS[targets[name]["type"]], name, inputs)
        tests = list_tests(build, reply.configuration, outputs.values())
        installed = {name for name in outputs if "install" in targets[name]}
        return Inventory(graph, build, outputs, tests, installed)


def _run_cmake(project: Project, *options: str) -> Facts:
    platform_file(project.build).unlink(missing_ok=True)
    fileapi.request(project.build)
    command = ["cmake", "-S", str(project.source), *project.arguments, "-B", str(project.build)]
    # Our script comes last, so that it can add to variables that the user's arguments set.
    run_tool([*command, *options, "-C", _write_injection(project)])
    if not platform_file(project.build).is_file():
        raise LinkOrderError(
            "CMake didn't load linkorder, because the project overwrites "
            "CMAKE_PROJECT_TOP_LEVEL_INCLUDES and CMAKE_PROJECT_INCLUDE_BEFORE; "
            "call linkorder_enable() in the project"
        )
    return read_facts(project.build)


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
