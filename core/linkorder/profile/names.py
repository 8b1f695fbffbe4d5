"""What stays of a function's name from one build to the next."""

import re

from linkorder.profile.model import FunctionId
from linkorder.support.messages import count

ANY_MODULE = "?"
"""Where a profile covers a whole process, but doesn't say which file a function is in."""

# What LTO and cloning append, with numbers in between. Other dots belong to the name.
_COLD_SUFFIXES = {"cold", "eh"}
_SUFFIXES = _COLD_SUFFIXES | {
    *("llvm", "__uniq", "__part", "specialized", "argprom", "argelim", "retelim", "content"),
    *("lto_priv", "isra", "constprop", "part", "clone", "localalias"),
}
_NUMBERED = re.compile(r"([^/]+)/(?:(.*)/)?([1-9][0-9]{0,8})(?:\(\*\d+\))?")

# Functions that unrelated programs share: start-up code, the names that C reserves for its
# implementation, and the C++ standard library, mangled or not.
_COMMON = re.compile(
    r"(?:main|frame_dummy|(?:de)?register_tm_clones|call_weak_fn|atexit|etext)(?:\.|$)"
    r"|0x|_[_a-z]|_IO_|_Unwind_|_GLOBAL__sub_I_main\b|_Z\d+__static_initialization"
    r"|_ZZ?N?[KVRO]*(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1)|_Z[nd][wal]"
    r"|(?:[^(<]* )?(?:std|__gnu_cxx)::[^ ]*(?:[<(]|$)|operator (?:new|delete)"
)


def base_name(name: str) -> str:
    """The start of `name` that no LTO or cloning changes."""
    return name.partition(".")[0]


def split_suffixes(name: str) -> tuple[str, list[str]]:
    """`f.constprop.0.isra.0` gives `f`, and the words `constprop` and `isra`."""
    parts = name.split(".")
    words = []
    while len(parts) > 1 and (parts[-1] in _SUFFIXES or parts[-1].isdigit()):
        words.append(parts.pop())
    return ".".join(parts), [word for word in reversed(words) if not word.isdigit()]


def lasting_name(name: str) -> tuple[str, bool]:
    """The name without its suffixes, and whether this is a function's split-off cold part."""
    if "." not in name:
        return name.partition("@")[0], False
    base, words = split_suffixes(name.partition("@")[0])
    return base, not _COLD_SUFFIXES.isdisjoint(words)


def is_demangled(name: str) -> bool:
    return "(" in name or "::" in name or name.find("<") > 0 or "[abi:" in name


def is_common(name: str) -> bool:
    return bool(_COMMON.match(name, 0, 1000))


def is_library(module: str) -> bool:
    return module.endswith(".so") or ".so." in module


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
    return FunctionId(name, file.rpartition("/")[2], module=module or ANY_MODULE)


def some_of(names: list[str], noun: str) -> str:
    """Any number of names as a count and three examples."""
    shown = [name if name.isprintable() else ascii(name) for name in names[:3]]
    return f"{count(len(names), noun)}: {', '.join(shown)}{', ...' if names[3:] else ''}"
