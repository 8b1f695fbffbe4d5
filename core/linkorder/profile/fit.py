"""Measures the share of a profile that a program still has, to notice a stale or foreign profile.

Only the program's own functions count. Any two programs share their start-up code and much of
the standard libraries, which would make a foreign profile seem to fit. A profile of a whole
process also holds the functions of shared libraries, which would make a fresh one seem stale.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import STT_GNU_IFUNC, ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import LinkOrderError
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import UNKNOWN_MODULE, base_name, is_library
from linkorder.program.model import Program
from linkorder.program.objects import open_sources, read_objects
from linkorder.support import messages
from linkorder.support.files import decode

Matches = list[list[Function]]
"""For each function of a profile, the program's functions that it stands for."""

FOREIGN_BELOW = 0.2
STALE_BELOW = 0.9

_COMMON_NAME = re.compile(
    r"""
    (?:main|frame_dummy|(?:de)?register_tm_clones|call_weak_fn|atexit|etext)(?:\.|$)  # start-up
    | _GLOBAL__sub_I_main\b | _Z\d+__static_initialization
    | 0x | _[_a-z] | _IO_ | _Unwind_  # addresses, and the names that C reserves for its library
    | _ZZ?N?[KVRO]*(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1) | _Z[nd][wal]  # C++'s library, mangled
    | (?:[^(<]*[ ])?(?:std|__gnu_cxx)::[^ ]*(?:[<(]|$) | operator[ ](?:new|delete)  # and demangled
    | _ZN(?:3std|4core|5alloc).*17h[0-9a-f]{16}E  # Rust's library, in both manglings
    | _R\w{1,20}?Cs\w{1,12}?_(?:3std|4core|5alloc|7___rustc)
    | (?:_ZN\d+_\$LT\$|<)(?:std|core|alloc)(?:\.\.|::)  # and its trait implementations
    """,
    re.VERBOSE,
)
_TOOLCHAIN_OBJECT = re.compile(
    r"/lib/rustlib/|(?:^|/)(?:[Srg]?crt\w*\.o$|lib(?:c|c_nonshared|m|m-[\d.]+|mvec|pthread|dl|rt|gcc|gcc_eh"
    r"|stdc\+\+|supc\+\+|c\+\+|c\+\+abi|unwind|clang_rt\.[\w.-]+)\.a\()"
)


class Fit(NamedTuple):
    """Of `counted` profiled functions, the program has `found`."""

    found: int
    counted: int

    @property
    def share(self) -> float:
        return self.found / self.counted if self.counted else 0.0

    @property
    def is_foreign(self) -> bool:
        """Whether the profile seems to be of another program.

        It does if under 20% match. One match is put down to chance, since many programs have an
        `init` or a `usage`. But a profile of one or two functions needs that one, so half will do.
        """
        return self.share < 0.5 and self.found - 1 < FOREIGN_BELOW * self.counted


class _Lookup(NamedTuple):
    """The outcome for one profiled function."""

    name: str
    is_found: bool


def own_modules(profile: Profile, matches: Matches, program: Program) -> set[str]:
    """Which of the executables and libraries that a profile covers are this program.

    That is the one that fits best, and any that fits nearly as well: a merged profile may hold
    one program under several file names. The empty name always means the program itself.
    """
    found: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    common: Counter[str] = Counter()  # Functions that any program may have only break a tie.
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
    alike = (name for name in fits if found[name] > found[best] / 2 and fits[name].share >= 0.5)
    return {"", best, *alike}


def measure_fit(profile: Profile, matches: Matches, program: Program, binary: Path | None) -> Fit:
    pairs = _in_this_program(profile, matches, program)
    own = [
        _Lookup(base_name(found[0].name if found else wanted.name), bool(found))
        for wanted, found in pairs
        if _is_own(wanted, found, program)
    ]
    # The two corrections below read more files, so they are made only where they could matter.
    if _fit(own).share < STALE_BELOW:
        objects = (elf for _, elf in open_sources(program.sources))
        imported = _resolved_at_run_time([ElfFile.open(binary)] if binary else objects)
        own = [lookup for lookup in own if lookup.is_found or lookup.name not in imported]
    # Neither a static binary nor a profile without modules says which functions are libc's.
    is_static_binary = not program.sources and "__libc_start_main" in program.by_name
    profile_has_libc = any(
        wanted.name.startswith("__libc_start") or wanted.module == UNKNOWN_MODULE
        for wanted, _ in pairs
    )
    if is_static_binary or (profile_has_libc and _fit(own).share < STALE_BELOW):
        standard = _functions_of_library("libc.a")
        if any(lookup.name.startswith("_Z") for lookup in own):
            standard |= _functions_of_library("libstdc++.a")
        own = [lookup for lookup in own if lookup.name not in standard]
    return _fit(own or [_Lookup(wanted.name, bool(found)) for wanted, found in pairs])


def _in_this_program(
    profile: Profile, matches: Matches, program: Program
) -> list[tuple[FunctionId, list[Function]]]:
    """The profiled functions with their matches, less those of the process's other modules."""
    pairs = list(zip(profile.functions, matches, strict=True))
    modules = {wanted.module for wanted, found in pairs if found}
    if "main" in program.by_name and not any(modules):
        modules = {wanted.module for wanted in profile.functions if not is_library(wanted.module)}
    modules.add("")
    return [(wanted, found) for wanted, found in pairs if wanted.module in modules] or pairs


def _fit(lookups: list[_Lookup]) -> Fit:
    return Fit(sum(lookup.is_found for lookup in lookups), len(lookups))


def _is_own(wanted: FunctionId, found: list[Function], program: Program) -> bool:
    """False for a function that comes from the toolchain, by its name or by its object."""
    name = found[0].name if found else wanted.name
    if _COMMON_NAME.match(name[:1000]):  # The pattern would be slow on a name of megabytes.
        return False
    section = program.section_at(found[0].address) if found and program.sources else None
    return not (section and _TOOLCHAIN_OBJECT.search(section.source))


def _resolved_at_run_time(files: Iterable[ElfFile]) -> set[str]:
    """Undefined and indirect functions, which a profile may name though they have no code here."""
    return {
        elf.symbol_name(symbol).partition("@")[0]
        for elf in files
        for symbol in elf.symbols
        if (symbol.binding and not symbol.section) or symbol.type == STT_GNU_IFUNC
    }


@cache
def _functions_of_library(library: str) -> frozenset[str]:
    """The base names in one of the system's static libraries; none if it isn't installed."""
    from linkorder.profile.tools import output_of

    try:
        with output_of(["cc", f"-print-file-name={library}"], f"finding {library}") as output:
            archive = decode(output.read()).strip()
        return frozenset(
            base_name(f.name) for elf in read_objects(archive) for f in read_functions(elf)
        )
    except (LinkOrderError, OSError) as error:
        messages.detail(f"the functions of {library} count as the program's own: {error}")
        return frozenset()
