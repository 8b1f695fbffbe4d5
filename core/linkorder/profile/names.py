"""What stays of a function's name from one build to the next."""

import re

_COLD_PART = re.compile(r"\.(?:cold|eh)(?:\.|$)")

# Functions that unrelated programs share: start-up code and the C++ standard library.
_COMMON = re.compile(
    r"(?:main|_start|_init|_fini|frame_dummy|(?:de)?register_tm_clones|call_weak_fn)$"
    r"|__|_ZN?K?S[tabsiod]|_ZNK?9__gnu_cxx|_Z[nd][wal]|std::"
)


def stem(name: str) -> str:
    """`name` without the suffixes of LTO and cloning, such as `.llvm.123` and `.isra.0`."""
    return name.partition(".")[0]


def lasting_name(name: str) -> tuple[str, bool]:
    """The stem, and whether this is a function's split-off cold part."""
    return stem(name), "." in name and bool(_COLD_PART.search(name))


def is_demangled(name: str) -> bool:
    return "(" in name or "::" in name or "<" in name


def is_common(name: str) -> bool:
    return bool(_COMMON.match(name))
