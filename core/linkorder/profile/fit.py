"""How well a profile fits a program.

Only the program's own functions count. Any two programs share their start-up code and much of
the C and C++ libraries, and a profile of a whole process also holds other files' functions.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import STT_GNU_IFUNC, ElfFile, string_at
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import LinkOrderError
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import ANY_MODULE, base_name, is_common, is_library
from linkorder.program.model import Program
from linkorder.program.objects import open_sources, read_objects
from linkorder.support.files import decode

Matches = list[list[Function]]
"""For each function of a profile, the program's functions that it stands for."""

FOREIGN_BELOW = 0.2
STALE_BELOW = 0.9

_TOOLCHAIN_OBJECT = re.compile(
    r"(?:^|/)(?:[Srg]?crt\w*\.o$|lib(?:c|c_nonshared|m|m-[\d.]+|mvec|pthread|dl|rt|gcc|gcc_eh"
    r"|stdc\+\+|supc\+\+|c\+\+|c\+\+abi|unwind|clang_rt\.[\w.-]+)\.a\()"
)


class Fit(NamedTuple):
    found: int
    counted: int

    @property
    def share(self) -> float:
        return self.found / self.counted if self.counted else 0.0

    @property
    def is_foreign(self) -> bool:
        """One match proves nothing: many programs have an `init` or a `usage`."""
        return self.share < 0.5 and self.found - 1 < FOREIGN_BELOW * self.counted


def own_modules(profile: Profile, matches: Matches, program: Program) -> set[str]:
    """The module that fits best, and those that seem to be it under another name."""
    found: Counter[str] = Counter()
    common: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    for wanted, functions in zip(profile.functions, matches, strict=True):
        if wanted.module and _is_own(wanted, functions, program):
            found[wanted.module] += bool(functions)
            counted[wanted.module] += 1
        elif wanted.module and functions:
            common[wanted.module] += 1
    fits = {module: Fit(found[module], counted[module]) for module in [*counted, *common]}
    if not fits:
        return {""}
    best = max(fits, key=lambda name: (not fits[name].is_foreign, found[name], common[name]))
    return {"", best} | {
        module
        for module, fit in fits.items()
        if fit.found > fits[best].found / 2 and fit.share >= 0.5
    }


def measure_fit(profile: Profile, matches: Matches, program: Program, binary: Path | None) -> Fit:
    pairs = list(zip(profile.functions, matches, strict=True))
    modules = {wanted.module for wanted, functions in pairs if functions}
    if "main" in program.by_name and not any(modules):
        modules = {wanted.module for wanted in profile.functions if not is_library(wanted.module)}
    pairs = [pair for pair in pairs if not pair[0].module or pair[0].module in modules] or pairs
    own = [
        (base_name(found[0].name if found else wanted.name), bool(found))
        for wanted, found in pairs
        if _is_own(wanted, found, program)
    ]
    if _fit(own).share < STALE_BELOW:
        files = [ElfFile.open(binary)] if binary else (e for _, e in open_sources(program.sources))
        imported = _resolved_at_run_time(files)
        own = [(name, found) for name, found in own if found or name not in imported]
    # Without a link's sources, only the standard libraries can say which names are theirs.
    hides_libc = not program.sources and "__libc_start_main" in program.by_name
    lists_libc = any(w.name.startswith("__libc_start") or w.module == ANY_MODULE for w, _ in pairs)
    if hides_libc or (lists_libc and _fit(own).share < STALE_BELOW):
        is_cpp = any(name.startswith("_Z") for name, _ in own)
        theirs = _names_in("libc.a") | _names_in("libstdc++.a") if is_cpp else _names_in("libc.a")
        own = [(name, found) for name, found in own if name not in theirs]
    return _fit(own or [(wanted.name, bool(found)) for wanted, found in pairs])


def _fit(names: list[tuple[str, bool]]) -> Fit:
    return Fit(sum(found for _, found in names), len(names))


def _is_own(wanted: FunctionId, found: list[Function], program: Program) -> bool:
    if is_common(found[0].name if found else wanted.name):
        return False
    unit = program.section_at(found[0].address) if found and program.sources else None
    return not (unit and _TOOLCHAIN_OBJECT.search(unit.source))


def _resolved_at_run_time(files: Iterable[ElfFile]) -> set[str]:
    return {
        string_at(elf.symbol_names, name).partition("@")[0]
        for elf in files
        for name, info, _, section, _, _ in elf.symbols
        if (info >> 4 and not section) or info & 15 == STT_GNU_IFUNC
    }


@cache
def _names_in(library: str) -> frozenset[str]:
    """The functions of one of the system's static libraries; none if it isn't installed."""
    from linkorder.profile.formats.tools import output_of

    try:
        with output_of(["cc", f"-print-file-name={library}"], f"finding {library}") as output:
            archive = decode(output.read()).strip()
        return frozenset(
            base_name(f.name) for elf in read_objects(archive) for f in read_functions(elf)
        )
    except (LinkOrderError, OSError):
        return frozenset()
