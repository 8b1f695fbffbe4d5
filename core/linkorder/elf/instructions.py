"""Recognises a few kinds of x86 and AArch64 machine code, without decoding it."""

import re

from linkorder.elf.file import EM_386, EM_AARCH64, EM_X86_64

MAX_INSTRUCTION_SIZE = 8
"""The length of the longest instruction that `can_fall_through` looks for."""

_X86_EMPTY = re.compile(
    rb"""(?sx) (?: \xf3\x0f\x1e[\xfa\xfb]  # endbr
                 | \x55 \x48?\x89\xe5 | \x5d  # a frame, set up and taken down
                 | [\x66\x2e]* \x0f\x1f (?:\x00|\x40.|\x44..|\x80....|\x84.....)  # long nops
                 | \x66?\x90 | \xcc | \xf3?\xc3 )*  # nop, int3, ret
    """
)
_AARCH64_EMPTY = re.compile(rb"(?s)(?:.[\x20-\x2f]\x03\xd5|\xc0\x03\x5f\xd6)*")  # hints, ret

_X86_LAST = re.compile(
    rb"""(?sx) (?: (?<![\x29\x31\x39\x85\x89\x8b])  # The next byte would be an operand.
                   [\xc3\xcc\xf4] | \xc2..  # ret, int3, hlt
                 | \x0f\x0b | \x0f\xb9..?  # traps
                 | \xeb. | [\xe8\xe9]....\x90?  # direct jumps and calls
                 | \xff (?: [\x10-\x17\x20-\x27\xd0-\xd7\xe0-\xe7]  # indirect ones
                          | [\x14\x24\x50-\x57\x60-\x67]. | [\x54\x64]..
                          | [\x15\x25\x90-\x97\xa0-\xa7].... | [\x14\x24\x94\xa4]..... )
               ) \Z
    """
)
_AARCH64_LAST = re.compile(rb"(?s)[\x14-\x17\x94-\x97\xd4\xd6\xd7]\Z")  # b, bl, brk, br, blr, ret


def does_nothing(code: bytes, machine: int) -> bool:
    """Whether a function with this code just returns."""
    if machine in (EM_386, EM_X86_64):
        return bool(_X86_EMPTY.fullmatch(code))
    if machine == EM_AARCH64:
        return bool(_AARCH64_EMPTY.fullmatch(code))
    return len(code) <= 4  # It has room for little but a return.


def can_fall_through(last_bytes: bytes, machine: int) -> bool:
    """Whether code that ends like this can fall through into whatever lies after it.

    A call counts as an end, since compilers put nothing after one that never returns. For other
    machines the answer is always no.
    """
    if machine in (EM_386, EM_X86_64):
        return not _X86_LAST.search(last_bytes)
    return machine == EM_AARCH64 and not _AARCH64_LAST.search(last_bytes)
