"""Chooses the symbols that get a tracepoint.

A tracepoint overwrites the bytes at its symbol, so it may only go where they are instructions.
That is certain for a symbol of type FUNC. A label without a type may also name a table that
assembly keeps among its code, so a label needs evidence.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linkorder.elf.file import EM_X86_64, STB_GLOBAL, STB_WEAK, ElfFile
from linkorder.elf.functions import Function
from linkorder.profile.names import stable_name
from linkorder.recorder.code import PT_GNU_EH_FRAME, CodeRange

Addresses = NDArray[np.int64]

_SIGNAL_RETURN = "__restore_rt"  # Unwinders recognise a signal frame by this function's bytes.
_MOLD_STUBS = ("$plt", "$pltgot", "$thunk")  # The linker makes and places these itself.
_BINDING_RANKS = {STB_GLOBAL: 0, STB_WEAK: 1}
_X86_CALL, _X86_CALL_SIZE = 0xE8, 5
_AARCH64_CALL = 0b100101  # The top six bits of `bl`. The other 26 count instructions.
# Version 1, and a table of 32-bit offsets from the header: the only form that linkers write.
_UNWIND_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
_UNWIND_TABLE_OFFSET = 12


def choose_entries(
    functions: Sequence[Function], code: Sequence[CodeRange], elf: ElfFile
) -> list[Function]:
    """One function for each address at which code is known to start, by address."""
    candidates = []
    for part in code:
        start, end = part.address, part.end
        candidates += [f for f in functions if start <= f.address < end]
    # Names such as `f.cold` and `f.__part.1` come from a compiler, which gives them only to code.
    doubtful = {f.address for f in candidates if f.is_label and not stable_name(f.name).part}
    if doubtful:
        doubtful -= _known_code(list(doubtful), code, elf)

    chosen: dict[int, Function] = {}
    for function in candidates:
        # An empty function has the address of whatever follows it, which may be a table too.
        may_be_data = function.address in doubtful and (function.is_label or not function.size)
        if may_be_data or function.name == _SIGNAL_RETURN or function.name.endswith(_MOLD_STUBS):
            continue
        rival = chosen.setdefault(function.address, function)
        if rival is not function and _rank(function) < _rank(rival):
            chosen[function.address] = function
    return [chosen[address] for address in sorted(chosen)]


def _rank(function: Function) -> tuple[bool, bool, int]:
    """Of the symbols at one address, the one that ranks lowest gives the code its name.

    Among those of size 0 a label wins: the others may be empty functions that precede it.
    """
    is_maybe_empty = not function.size and not function.is_label
    return not function.size, is_maybe_empty, _BINDING_RANKS.get(function.binding, 2)


def _known_code(addresses: list[int], code: Sequence[CodeRange], elf: ElfFile) -> set[int]:
    """Those `addresses` that are the entry point, have unwind information, or are called."""
    evidence = [np.array([elf.header.entry], np.int64), _unwind_starts(elf)]
    find_calls = _x86_call_targets if elf.machine == EM_X86_64 else _aarch64_call_targets
    evidence += map(find_calls, code)
    known = np.concatenate(evidence)
    return set(known[np.isin(known, addresses)].tolist())


def _unwind_starts(elf: ElfFile) -> Addresses:
    for segment in elf.segments:
        if segment.type != PT_GNU_EH_FRAME:
            continue
        data = elf.read(segment.offset, segment.file_size)
        if data.startswith(_UNWIND_HEADER):
            starts_and_descriptions = np.frombuffer(data[_UNWIND_TABLE_OFFSET:], "<i4")
            return starts_and_descriptions[::2].astype(np.int64) + segment.address
    return np.zeros(0, np.int64)


def _x86_call_targets(code: CodeRange) -> Addresses:
    """Takes every byte that looks like `call` for one. A false one leads to a random address."""
    content = np.frombuffer(code.content, np.uint8)
    calls = np.flatnonzero(content[: 1 - _X86_CALL_SIZE] == _X86_CALL)
    distances = content[calls[:, None] + np.arange(1, _X86_CALL_SIZE)].view("<i4").ravel()
    return np.asarray(code.address + calls + _X86_CALL_SIZE + distances)


def _aarch64_call_targets(code: CodeRange) -> Addresses:
    words = np.frombuffer(code.content, "<u4", len(code.content) // 4)
    calls = np.flatnonzero(words >> 26 == _AARCH64_CALL)
    signed_distances = (words[calls] << 6).view(np.int32) >> 6
    return np.asarray(code.address + 4 * (calls + signed_distances))
