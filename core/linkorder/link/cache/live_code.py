"""The names of all the code in the last binary, kept to notice code that an edit brings back.

Under `--gc-sections`, a new call in one object can revive a section of another, unchanged one.
That section has never been examined, and may be a marker or fall through into hot code.
"""

from collections import Counter
from operator import eq
from pathlib import Path

from linkorder.elf.file import STT_SECTION, ElfFile
from linkorder.elf.functions import is_assembler_label, is_linker_stub
from linkorder.support.files import decode, write_atomically

_FILE = "live-code"


def code_names(elf: ElfFile) -> list[bytes]:
    """The name of each symbol that lies in code."""
    names, code = elf.symbol_names, elf.code_sections
    return [
        names[start : names.find(0, start)]
        for start, info, _, section, _, _ in elf.symbols
        if section in code and info != STT_SECTION
    ]


def save_live_code(folder: Path, names: list[bytes]) -> str:
    """Returns the file's path."""
    write_atomically(folder / _FILE, b"\0".join(names))
    return str(folder / _FILE)


def new_code(folder: Path, names: list[bytes]) -> list[bytes] | None:
    """Those of `names` that the last binary lacked. None if the two have the very same names."""
    saved = (folder / _FILE).read_bytes()
    if saved == b"\0".join(names):
        return None
    last = saved.split(b"\0")
    # An edit leaves most of both lists alike, and skipping is much quicker than counting.
    start = _count_equal(names, last)
    names, last = names[start:][::-1], last[start:][::-1]
    start = _count_equal(names, last)
    added = Counter(names[start:]) - Counter(last[start:])
    return [n for n in added if not (is_linker_stub(decode(n)) or is_assembler_label(decode(n)))]


def _count_equal(first: list[bytes], second: list[bytes]) -> int:
    """How many names at the start of the two lists are the same."""
    return [*map(eq, first, second), False].index(False)
