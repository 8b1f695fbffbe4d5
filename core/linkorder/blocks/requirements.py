"""Finds out quickly, before any long build, whether blocks can be laid out."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from linkorder.blocks.address_map import read_address_map
from linkorder.blocks.counting import INSTEAD, check_valgrind
from linkorder.blocks.notes import LIST_OPTION
from linkorder.elf.file import ElfFile
from linkorder.errors import InputError, LinkOrderError
from linkorder.support.tools import ToolError, run_tool

_OLDEST_CLANG = 19
_MACROS_BEYOND_VALGRIND = {"__AVX512F__": "AVX-512", "__ARM_FEATURE_SVE": "SVE"}
_SANITIZERS_BEYOND_VALGRIND = re.compile(r"-fsanitize=.*\b(?:(?:hw)?address|memory|thread|leak)\b")
_TARGET_FLAGS = ("-march=", "-mcpu=", "-mavx", "-mno-avx", "--target=", "-m32", "-m64")


def check_requirements(
    compiler: Sequence[str], flags: Sequence[str], needs_valgrind: bool = True
) -> None:
    """Raises an error that names the cause and the best alternative. `flags` are the project's."""
    command = [*compiler, *(flag for flag in flags if flag.startswith(_TARGET_FLAGS))]
    text = run_tool([*command, "-dM", "-E", "-x", "c", os.devnull], capture=True)
    macros = dict(re.findall(r"^#define (\w+) (.*)", text, re.MULTILINE))
    if int(macros.get("__clang_major__", 0)) < _OLDEST_CLANG:
        raise LinkOrderError(
            f"laying out blocks needs Clang {_OLDEST_CLANG} or later, but the compiler is "
            f"{compiler[-1]}. With it, `pgo: true` with `lto: true` gains the most"
        )
    try:  # Clang has block sections only for some processors, and a later one may change the map.
        flags_to_try = ["-c", "-fbasic-block-address-map", f"{LIST_OPTION}{os.devnull}"]
        read_address_map(_test_program([*command, *flags_to_try]))
    except (ToolError, InputError) as error:
        raise LinkOrderError(f"this Clang can't lay out blocks. {INSTEAD}\n{error}") from None
    if not needs_valgrind:
        return
    check_valgrind()
    for macro, extension in _MACROS_BEYOND_VALGRIND.items():
        if macro in macros:
            raise LinkOrderError(
                f"the project is compiled for {extension}, which Valgrind can't run; build "
                f"without it (for example with -march=x86-64-v3). {INSTEAD}"
            )
    if sanitizer := next(filter(_SANITIZERS_BEYOND_VALGRIND.match, flags), None):
        raise LinkOrderError(f"Valgrind can't run code that is built with {sanitizer}. {INSTEAD}")


def counting_link_flags(linker: Sequence[str]) -> list[str]:
    """For every link of the counting build. `linker` is the compiler with its choice of linker.

    They strip the debug information, since Valgrind before 3.20 can't read Clang's DWARF 5. If the
    linker would then drop the symbols too, as mold 1.10 does, they ask LTO for DWARF 4 instead.
    """
    strip = "-Wl,--strip-debug"
    keeps_symbols = _test_program([*linker, strip]).symbol_table is not None
    return [strip if keeps_symbols else "-Wl,-plugin-opt=-dwarf-version=4"]


def _test_program(command: Sequence[str]) -> ElfFile:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "probe.c").write_text("int main(void) { return 0; }\n")
        run_tool([*command, "-xc", "probe.c", "-o", "probe"], folder=Path(name), capture=True)
        return ElfFile.open(Path(name, "probe"))
