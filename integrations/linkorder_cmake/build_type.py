"""Decides the build type of a build folder, which is Release unless something else chooses.

A project may choose a build type of its own when none is set, and only configuring shows whether it
does. But configuring without one takes time, and some projects refuse it. So that is tried only if
the arguments, the environment or a CMake file may set a build type.
"""

import os
import re
from pathlib import Path

from linkorder.build.adapter import Project
from linkorder.support.variant import NO_CONFIGURATION, find_configuration
from linkorder_cmake.facts import Facts

_DEFAULT = "Release"
_MAY_CHOOSE = re.compile(r"BUILD_TYPE|Multi-Config|TOOLCHAIN|^--(preset|toolchain)|^-C")
_SETS_BUILD_TYPE = re.compile(rb"(?i:set\s*\(|CACHE)\s*CMAKE_BUILD_TYPE\b")


class BuildType:
    """Gives the options for one or two runs of CMake. Create it before the first."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._is_empty = not (project.build / "CMakeCache.txt").exists()
        # A configure step that failed leaves a cache, but not this file.
        self._is_new = not (project.build / "CMakeFiles/TargetDirectories.txt").exists()

    def first_options(self) -> list[str]:
        if not self._is_empty or self._has_other_choice():
            return []
        return [f"-DCMAKE_BUILD_TYPE={self._project.configuration or _DEFAULT}"]

    def second_options(self, facts: Facts) -> list[str]:
        """Empty if the first run, which found `facts`, has left the right build type."""
        wanted = self._project.configuration
        is_explicit = any("CMAKE_BUILD_TYPE" in word for word in self._project.arguments)
        if self._is_new and facts.configurations == (NO_CONFIGURATION,) and not is_explicit:
            wanted = wanted or _DEFAULT
        if not wanted or facts.is_multi_config or find_configuration(wanted, facts.configurations):
            return []
        # The first run may have cached options whose defaults depend on the build type.
        return [f"-DCMAKE_BUILD_TYPE={wanted}", *["--fresh"] * self._is_empty]

    def _has_other_choice(self) -> bool:
        variables = ("CMAKE_BUILD_TYPE", "CMAKE_TOOLCHAIN_FILE", "CMAKE_GENERATOR")
        words = [f"{name}={os.environ[name]}" for name in variables if os.environ.get(name)]
        if any(map(_MAY_CHOOSE.search, [*words, *self._project.arguments])):
            return True
        return not self._project.configuration and _sets_build_type(self._project.source)


def _sets_build_type(source: Path) -> bool:
    for folder, subfolders, names in os.walk(source):
        if "CMakeCache.txt" in names and "CMakeLists.txt" not in names:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in names:
            path = Path(folder, name)
            is_script = name == "CMakeLists.txt" or name.endswith(".cmake")
            if (
                is_script
                and os.access(path, os.R_OK)
                and _SETS_BUILD_TYPE.search(path.read_bytes())
            ):
                return True
    return False
