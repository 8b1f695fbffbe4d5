"""CMake."""

import subprocess
from functools import partial
from pathlib import Path

from real_projects import fetch_debian_source, linkorder_build
from systems import RealProject, System

_CPPCHECK_CONFIG = """\
targets:
  cppcheck:
    train:
      - ["{target}", --quiet, --enable=all, "@SOURCE@/samples", "@SOURCE@/lib/path.cpp"]
    on_error: fail
"""


def _build_cppcheck(source: Path, build: Path, config: Path) -> list[Path]:
    linkorder_build(source, build, config, ["-GNinja", "-DCMAKE_BUILD_TYPE=Release"])
    return [build / "bin/cppcheck"]


def _check_cppcheck(source: Path, build: Path) -> None:
    unseen = build / "unseen.c"
    unseen.write_text("int f(int n) { int zero = 0; return n / zero; }\n")
    result = subprocess.run([build / "bin/cppcheck", unseen], capture_output=True, check=True)
    assert b"[zerodiv]" in result.stderr, result.stderr


def _project_files(names: list[str], opted_in: bool) -> dict[str, str]:
    lines = ["cmake_minimum_required(VERSION 3.24)", "project(many C)"]
    if opted_in:
        lines += ["find_package(LinkOrder CONFIG REQUIRED)", "linkorder_enable()"]
    lines += [f"add_executable({name} {name}.c)" for name in names]
    return {"CMakeLists.txt": "\n".join(lines)}


SYSTEM = System(
    projects=[
        RealProject(
            "cppcheck",
            partial(fetch_debian_source, "cppcheck"),
            _build_cppcheck,
            _CPPCHECK_CONFIG,
            _check_cppcheck,
        )
    ],
    project_files=_project_files,
    configure=lambda source, build: ["cmake", "-GNinja", "-S", str(source), "-B", str(build)],
    build=lambda source, build: ["cmake", "--build", str(build), "--parallel", "1"],
)
