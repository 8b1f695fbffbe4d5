"""Adds the runtime to a copy of an executable that glibc's loader doesn't start."""

import os
import shutil
import struct
from pathlib import Path

from elftools.construct import Container
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from linkorder.elf.file import PT_LOAD, ElfFile
from linkorder.recorder.binary import Binary, CannotRecord

_LARGEST_PAGE = 1 << 16
_EMBEDDED = struct.Struct("<QQ4095s")  # `embedded` in runtime/attach.c.


def write_copy(binary: Binary, runtime: Path, log: Path, copy: Path) -> None:
    """Writes a copy that has the runtime as one more segment, and that starts in the runtime.

    The table of program headers can't grow, so the new segment takes the entry of a note.
    """
    elf = ELFFile(ElfFile.open(binary.path).as_stream())
    segments = [segment.header for segment in elf.iter_segments()]
    note = next((segment for segment in segments if segment.p_type == "PT_NOTE"), None)
    if note is None:
        raise CannotRecord(binary.path, "it is static and has no note; link with -Wl,--build-id")
    segments.remove(note)

    image, symbols = _memory_image(runtime)
    added = Container(
        p_type="PT_LOAD",
        p_flags=P_FLAGS.PF_R | P_FLAGS.PF_W | P_FLAGS.PF_X,
        p_offset=_aligned(binary.path.stat().st_size),
        p_vaddr=_aligned(max(segment.p_vaddr + segment.p_memsz for segment in segments)),
        p_paddr=0,
        p_filesz=len(image),
        p_memsz=len(image),
        p_align=_LARGEST_PAGE,
    )
    last_load = max(index for index, row in enumerate(segments) if row.p_type == "PT_LOAD")
    segments.insert(last_load + 1, added)  # They have to be sorted by address.
    embedded = symbols["embedded"]
    _EMBEDDED.pack_into(image, embedded, added.p_vaddr + embedded, elf["e_entry"], os.fsencode(log))
    elf.header.e_entry = added.p_vaddr + symbols["enter_copy"]

    shutil.copyfile(binary.path, copy)
    copy.chmod(0o700)
    with open(copy, "r+b") as file:
        file.write(elf.structs.Elf_Ehdr.build(elf.header))
        file.seek(elf["e_phoff"])
        file.writelines(map(elf.structs.Elf_Phdr.build, segments))
        file.seek(added.p_offset)
        file.write(image)


def _memory_image(runtime: Path) -> tuple[bytearray, dict[str, int]]:
    """The runtime as it lies in memory, and its symbols' addresses. It needs no relocation."""
    elf = ElfFile.open(runtime)
    loads = [segment for segment in elf.segments if segment.type == PT_LOAD]
    image = bytearray(max(load.address + load.memory_size for load in loads))
    for load in loads:
        image[load.address : load.address + load.file_size] = elf.read(load.offset, load.file_size)
    return image, {elf.symbol_name(symbol): symbol.value for symbol in elf.symbols}


def _aligned(number: int) -> int:
    return -(-number // _LARGEST_PAGE) * _LARGEST_PAGE
