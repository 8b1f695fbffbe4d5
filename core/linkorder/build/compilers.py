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

_CHOOSES_LINKER = ("-fuse-ld=", "--ld-path=", "-B/")


@dataclass(frozen=True)
class Compiler(ABC):
    command: tuple[str, ...]
    version: str

    def optimises(self, flags: Sequence[str]) -> bool:
        return any(flag.startswith("-O") and flag != "-O0" for flag in flags)

    @abstractmethod
    def check_pgo(self) -> None:
        """Raises if a tool that PGO needs is missing, so that no build is wasted."""

    @abstractmethod
    def instrument_flags(self, counts: Path) -> list[str]:
        """Flags for a program that writes its counts in the folder `counts`."""

    @abstractmethod
    def merge(self, counts: Path, merged: Path) -> None:
        """Turn the folder of counts into `merged`, a file or folder."""

    @abstractmethod
    def use_flags(self, merged: Path) -> list[str]:
        """Flags that apply the profile. They must accept an outdated one, even under -Werror."""

    @abstractmethod
    def check_lto(self, link_flags: Sequence[str]) -> None:
        """Raises if the linker that the project's flags choose can't do this compiler's LTO."""

    @abstractmethod
    def lto_flags(self) -> list[str]:
        """Flags that compile for link-time optimisation."""

    def lto_link_flags(self) -> list[str]:
        return self.lto_flags()

    def check_blocks(self) -> None:
        """Raises if `block_flags` won't work. The stage itself knows how to drive Clang."""
        raise LinkOrderError("this compiler can't lay out blocks")

    def block_flags(self, layout: Path) -> list[str]:
        """Flags that compile with an address map, and name the stored layout."""
        return []


class CCompiler(Compiler):
    """What GCC and Clang have in common."""

    def check_pgo(self) -> None:
        if self._error_with("-fprofile-generate"):
            raise LinkOrderError(
                f"{self.command[-1]} can't link an instrumented program; install its profiling "
                "runtime (for Clang on Debian, libclang-rt-<version>-dev)"
            )

    def check_lto(self, link_flags: Sequence[str]) -> None:
        if error := self._error_with(*self.lto_flags(), *linker_choice(link_flags)):
            raise LinkOrderError(
                f"{self.command[-1]} can't do LTO with this linker; link GCC's code with GNU ld, "
                f"gold or mold, and Clang's with -fuse-ld=lld\n{error}"
            )

    def links_with_lld(self, link_flags: Sequence[str]) -> bool:
        command = [*self.command, *linker_choice(link_flags), "-Wl,--version"]
        return bool(re.search(r"\bLLD \d", run_tool(command, capture=True)))

    def _error_with(self, *flags: str) -> ToolError | None:
        """Why a test program can't be built with these flags, if it can't."""
        with tempfile.TemporaryDirectory() as name:
            Path(name, "probe.c").write_text("int main(void) { return 0; }\n")
            try:
                run_tool([*self.command, *flags, "probe.c"], folder=Path(name), capture=True)
            except ToolError as error:
                return error
        return None


class Gcc(CCompiler):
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

    def lto_flags(self) -> list[str]:
        return ["-flto=auto"]

    def lto_link_flags(self) -> list[str]:
        # Seeing across files, GCC finds new warnings. They mustn't break a build that worked.
        return [*self.lto_flags(), "-ffunction-sections", "-Wno-error"]


class Clang(CCompiler):
    def check_pgo(self) -> None:
        super().check_pgo()
        self._profdata()

    def instrument_flags(self, counts: Path) -> list[str]:
        return [f"-fprofile-generate={counts}", "-fprofile-update=atomic"]

    def merge(self, counts: Path, merged: Path) -> None:
        run_tool([self._profdata(), "merge", "-o", merged, counts], capture=True)

    def use_flags(self, merged: Path) -> list[str]:
        flags = [f"-fprofile-use={merged}", "-Wno-backend-plugin"]
        split = "-fsplit-machine-functions"  # Clang has it only for some processors.
        return flags if self._error_with(split) else [*flags, split]

    def lto_flags(self) -> list[str]:
        return ["-flto=thin"]

    def _profdata(self) -> str:
        """This compiler's own llvm-profdata, since the format of counts differs by version."""
        name = run_tool([*self.command, "-print-prog-name=llvm-profdata"], capture=True).strip()
        if not shutil.which(name):
            raise LinkOrderError(
                f"{self.command[-1]} has no llvm-profdata; install it (on Debian, llvm-<version>)"
            )
        return name


def linker_choice(link_flags: Sequence[str]) -> list[str]:
    """The flags that say which linker to run."""
    return [flag for flag in link_flags if flag.startswith(_CHOOSES_LINKER)]


def identify(commands: Sequence[tuple[str, ...]]) -> CCompiler:
    """The one compiler behind a project's C and C++ commands."""
    compilers = [_identify(command) for command in commands]
    if not compilers:
        raise LinkOrderError("the project has no C or C++")
    if len({(type(compiler), compiler.version) for compiler in compilers}) > 1:
        names = " and ".join(compiler.command[-1] for compiler in compilers)
        raise LinkOrderError(f"{names} aren't the same compiler; set CC and CXX to one compiler")
    return compilers[0]


def _identify(command: tuple[str, ...]) -> CCompiler:
    macros = run_tool([*command, "-dM", "-E", "-x", "c", os.devnull], capture=True)
    version = re.search(r"#define __VERSION__ (.*)", macros)
    if not version or "__GNUC__" not in macros:
        raise LinkOrderError(f"{command[-1]} is neither GCC nor Clang")
    return (Clang if "#define __clang__ " in macros else Gcc)(command, version[1])
