"""rustc's flags for the stages of `linkorder build`."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.build.compilers import Compiler
from linkorder.errors import LinkOrderError
from linkorder.support.tools import ToolError, run_tool

_ADDRESS_MAP = "-Cllvm-args=-basic-block-address-map"


@dataclass(frozen=True)
class Rustc(Compiler):
    source: Path
    """rustup chooses the toolchain by the folder that rustc runs in."""

    def optimises(self, flags: Sequence[str]) -> bool:
        return "--profile=dev" not in flags

    def check_pgo(self) -> None:
        self._profdata()
        if error := self._probe("-Cprofile-generate")[0]:
            raise LinkOrderError(f"rustc can't link an instrumented program\n{error}")

    def instrument_flags(self, counts: Path) -> list[str]:
        return [f"-Cprofile-generate={counts}"]

    def merge(self, counts: Path, merged: Path) -> None:
        run_tool([self._profdata(), "merge", "-o", merged, counts], capture=True)

    def use_flags(self, merged: Path) -> list[str]:
        return [f"-Cprofile-use={merged}"]

    def check_lto(self, link_flags: Sequence[str]) -> None:
        """rustc does LTO by itself, so any linker will do."""

    def lto_flags(self) -> list[str]:
        return ["-Cembed-bitcode=yes"]

    def lto_link_flags(self) -> list[str]:
        return ["-Clto=thin"]

    def check_blocks(self) -> None:
        """These are options of LLVM's, which older versions of rustc refuse or ignore."""
        if b".llvm_bb_addr_map" not in self._probe("--emit=obj", _ADDRESS_MAP)[1]:
            raise LinkOrderError(
                "this rustc doesn't pass LLVM's options for basic-block sections on, as Rust 1.95 "
                "does. With it, `pgo: true` with `lto: true` gains the most"
            )

    def block_flags(self, layout: Path) -> list[str]:
        return [_ADDRESS_MAP, f"-Cllvm-args=-basic-block-sections={layout}"]

    def _probe(self, *options: str) -> tuple[ToolError | None, bytes]:
        """Compiles a test program, and returns the error or else the output."""
        with tempfile.TemporaryDirectory() as name:
            Path(name, "probe.rs").write_text("fn main() {}\n")
            try:
                self._run(*options, f"-o{name}/probe", f"{name}/probe.rs")
            except ToolError as error:
                return error, b""
            return None, Path(name, "probe").read_bytes()

    def _run(self, *arguments: str) -> str:
        return run_tool([*self.command, *arguments], folder=self.source, capture=True)

    def _profdata(self) -> str:
        """The llvm-profdata of rustc's own LLVM, since the format of counts differs by version."""
        major = "".join(re.findall(r"LLVM version: (\d+)", self._run("-vV")))
        rustup_tools = Path(self._run("--print=target-libdir").strip()).with_name("bin")
        for name in (rustup_tools / "llvm-profdata", f"llvm-profdata-{major}", "llvm-profdata"):
            path = shutil.which(name)
            if path and f"version {major}." in run_tool([path, "merge", "--version"], capture=True):
                return path
        raise LinkOrderError(
            f"rustc needs the llvm-profdata of LLVM {major}; "
            f"run `rustup component add llvm-tools`, or on Debian install llvm-{major}"
        )
