"""What the stages of `linkorder build` need from a compiler, and how GCC and Clang provide it.

An adapter for another language brings its own `Compiler`, through `Adapter.identify_compiler`.
"""

import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.support.tools import ToolError, run_tool


@dataclass(frozen=True)
class Compiler(ABC):
    command: tuple[str, ...]
    version: str

    def check_pgo(self) -> None:
        """Raises if a tool that PGO needs is missing, so that no build is wasted."""
        if not self._accepts("-fprofile-generate"):
            raise LinkOrderError(
                f"{self.command[-1]} can't link an instrumented program; install its profiling "
                "runtime (for Clang on Debian, libclang-rt-<version>-dev)"
            )

    def optimises(self, flags: Sequence[str]) -> bool:
        return any(flag.startswith("-O") and flag != "-O0" for flag in flags)

    @abstractmethod
    def instrument_flags(self, counts: Path) -> list[str]:
        """Flags for a program that writes its counts in the folder `counts`."""

    @abstractmethod
    def merge(self, counts: Path, merged: Path) -> None:
        """Turn the folder of counts into `merged`, a file or folder."""

    @abstractmethod
    def use_flags(self, merged: Path) -> list[str]:
        """Flags that apply the profile. They must accept an outdated one, even under -Werror."""

    def _accepts(self, flag: str) -> bool:
        with tempfile.TemporaryDirectory() as name:
            Path(name, "probe.c").write_text("int main(void) { return 0; }\n")
            try:
                run_tool([*self.command, flag, "probe.c"], folder=Path(name), capture=True)
            except ToolError:
                return False
        return True


class Gcc(Compiler):
    def instrument_flags(self, counts: Path) -> list[str]:
        return [f"-fprofile-generate={counts}", "-fprofile-update=prefer-atomic"]

    def merge(self, counts: Path, merged: Path) -> None:
        counts.rename(merged)  # Each run has added its counts to the same files.

    def use_flags(self, merged: Path) -> list[str]:
        return [
            f"-fprofile-use={merged}",
            "-fprofile-correction",
            "-freorder-blocks-and-partition",
            "-Wno-missing-profile",
            "-Wno-coverage-mismatch",
        ]


class Clang(Compiler):
    def check_pgo(self) -> None:
        super().check_pgo()
        self._profdata()

    def instrument_flags(self, counts: Path) -> list[str]:
        return [f"-fprofile-generate={counts}", "-fprofile-update=atomic"]

    def merge(self, counts: Path, merged: Path) -> None:
        run_tool([self._profdata(), "merge", "-o", merged, counts], capture=True)

    def use_flags(self, merged: Path) -> list[str]:
        split = "-fsplit-machine-functions"
        return [f"-fprofile-use={merged}", *[split] * self._accepts(split), "-Wno-backend-plugin"]

    def _profdata(self) -> str:
        """This compiler's own llvm-profdata, since the format of counts differs by version."""
        name = run_tool([*self.command, "-print-prog-name=llvm-profdata"], capture=True).strip()
        if not shutil.which(name):
            raise LinkOrderError(
                f"{self.command[-1]} has no llvm-profdata; install it (on Debian, llvm-<version>)"
            )
        return name


def identify(commands: Sequence[tuple[str, ...]]) -> Compiler:
    """The one compiler behind a project's C and C++ commands."""
    compilers = [_identify(command) for command in commands]
    if not compilers:
        raise LinkOrderError("the project has no C or C++")
    if len({(type(compiler), compiler.version) for compiler in compilers}) > 1:
        names = " and ".join(compiler.command[-1] for compiler in compilers)
        raise LinkOrderError(f"{names} can't share a profile; set CC and CXX to one compiler")
    return compilers[0]


def _identify(command: tuple[str, ...]) -> Compiler:
    macros = run_tool([*command, "-dM", "-E", "-x", "c", os.devnull], capture=True)
    version = re.search(r"#define __VERSION__ (.*)", macros)
    if not version or "__GNUC__" not in macros:
        raise LinkOrderError(f"{command[-1]} is neither GCC nor Clang")
    return (Clang if "#define __clang__ " in macros else Gcc)(command, version[1])
