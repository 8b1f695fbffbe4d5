"""What stays of a function's name from one build to the next."""

import re

from linkorder.messages import count
from linkorder.profile.model import FunctionId

_COLD_PART = re.compile(r"\.(?:cold|eh)(?:\.|$)")
_NUMBERED = re.compile(r"([^/]+)/(?:(.*)/)?([1-9][0-9]{0,8})(?:\(\*\d+\))?")

# Functions that unrelated programs share: start-up code, the names that C reserves for its
# implementation, and the C++ standard library, mangled or not.
_COMMON = re.compile(
    r"(?:main|frame_dummy|(?:de)?register_tm_clones|call_weak_fn|atexit|etext)(?:\.|$)"
    r"|_[_a-z]|_IO_|_Unwind_|_GLOBAL__sub_I_main\b|_Z\d+__static_initialization"
    r"|_ZZ?N?[KVRO]*(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1)|_Z[nd][wal]"
    r"|(?:[^(<]* )?(?:std|__gnu_cxx)::[^ ]*(?:[<(]|$)|operator (?:new|delete)"
)


def stem(name: str) -> str:
    """`name` without the suffixes of LTO and cloning, such as `.llvm.123` and `.isra.0`."""
    return name.partition(".")[0]


def lasting_name(name: str) -> tuple[str, bool]:
    """The stem, and whether this is a function's split-off cold part."""
    return stem(name), "." in name and bool(_COLD_PART.search(name))


def is_demangled(name: str) -> bool:
    return "(" in name or "::" in name or "<" in name or "[abi:" in name


def is_common(name: str) -> bool:
    return bool(_COMMON.match(name, 0, 1000))


def numbered_function(name: str) -> FunctionId:
    """Reads BOLT's names for static functions, `name/1` and `name/file.c/1`, and plain ones."""
    if match := "/" in name and _NUMBERED.fullmatch(name):
        return FunctionId(match[1], (match[2] or "").rpartition("/")[2], int(match[3]))
    return FunctionId(name)


def function_in(module: str, name: str, file: str = "") -> FunctionId | None:
    """From a whole-process profiler's words. None for stubs and for what it couldn't name."""
    if not name or name.startswith(("0x", "[", "???", "(below main)")) or module.startswith("["):
        return None
    name, _, version = name.partition("@")
    if version.lower() == "plt":
        return None
    module = module.removesuffix(" (deleted)").rpartition("/")[2]
    return FunctionId(name, file.rpartition("/")[2], module=module or "?")


def some_of(names: list[str], noun: str) -> str:
    """Any number of names as a count and three examples."""
    shown = [name if name.isprintable() else ascii(name) for name in names[:3]]
    return f"{count(len(names), noun)}: {', '.join(shown)}{', ...' if names[3:] else ''}"
